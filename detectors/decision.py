"""The decision: is this period a break worth telling someone about?"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from forenote.core.records import Bools, Floats, Ints
from forenote.core.verdicts import Direction
from forenote.detectors.base import Evidence
from forenote.detectors.baseline import Baseline
from forenote.detectors.rules import USUAL_SENSITIVITY, Rules

PER_SENSITIVITY = 0.2


@dataclass(frozen=True)
class Decision:
    """For one direction."""

    width: Ints
    """The window that departs most clearly, of those outside their range by the minimum excess. Zero if none."""
    terms: Mapping[str, Floats]
    """What each piece of evidence adds to the score."""
    score: Floats
    """It triggers at zero or more."""

    @property
    def triggered(self) -> Bools:
        return (self.width > 0) & (self.score >= 0)


def decide(
    baseline: Baseline, evidence: Mapping[str, Evidence], direction: Direction, rules: Rules, context: bool
) -> Decision:
    sign, scale = direction.sign, baseline.scale
    best, width = np.full(baseline.year.shape, -np.inf), np.zeros(baseline.year.shape, np.int64)
    for window in (baseline.windows[size] for size in scale.windows):
        least = 0 if context else rules.min_excess * window.width * scale.frequency.days / 30
        outside = window.observed > window.high if sign > 0 else window.observed < window.low
        better = outside & (sign * (window.observed - window.expected) >= least) & (sign * window.z > best)
        best, width = np.where(better, sign * window.z, best), np.where(better, window.width, width)
    width[~(sign * baseline.unit.z > 0.5)] = 0
    if sign < 0:
        width[~baseline.whole] = 0
    terms = {"range": best, "bar": np.full(best.shape, -3 + PER_SENSITIVITY * (rules.sensitivity - USUAL_SENSITIVITY))}
    return Decision(width, terms, sum(terms.values(), np.zeros(best.shape)))
