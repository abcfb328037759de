"""The decision: is this period a break worth telling someone about?

A window must lie outside its expected range by the minimum excess. Then a score adds up the evidence, and the
period triggers at zero or more. There are two sums, and the higher counts: how unusual the figures are, and, for a
monthly rise in counts, how likely it is to last. Where neither triggers, a third looks for steady growth.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from forenote.core.periods import Frequency
from forenote.core.records import Bools, Floats, Ints
from forenote.core.verdicts import Direction
from forenote.detectors import lasting
from forenote.detectors.base import Evidence
from forenote.detectors.baseline import Baseline, Window
from forenote.detectors.rules import DETECTORS, USUAL_SENSITIVITY, Rules

UNUSUAL_BAR = {
    Direction.UP: {Frequency.DAY: 3.05, Frequency.WEEK: 3.05, Frequency.MONTH: 7.0},
    Direction.DOWN: {Frequency.DAY: 3.4, Frequency.WEEK: 3.8, Frequency.MONTH: 3.8},
}
"""What the standard score and the detectors must add up to. Monthly rises mostly come by the other sum."""
LASTING_BAR = 0.0
"""The log-odds of a surge at which a monthly rise triggers: an even chance."""
GROWTH_BAR = {Frequency.DAY: 2.9, Frequency.WEEK: 2.9, Frequency.MONTH: 2.5}
GROWTH_CHANGE = 1.7
"""Steady growth must have reached this many times the earlier level."""
GROWTH_MINIMA = 20
"""And it must come to this many times the minimum excess: a few more people over many months is no news."""
STEEP_CHANGE, STEEP_MINIMA = 5, 5
"""Growth to this many times the earlier level is news with fewer."""
PER_SENSITIVITY = 0.2
LEARNING_COST = 1.0
LEAST_CHANGE = 1.25
"""A window must be this many times its expected sum, or that sum this many times the window."""
LEARNING_CHANGE = 2.0
"""The same in the first year, when a change may be a season that has not been seen yet."""
_THRESHOLD_PER_SENSITIVITY = 0.85


@dataclass(frozen=True)
class Decision:
    """For one direction."""

    width: Ints
    """The window that departs most clearly, of those that depart enough. Zero if none does."""
    terms: Mapping[str, Floats]
    """What each piece of evidence adds to the score. Zero for one that plays no part there."""
    score: Floats
    growth: Bools
    """It triggers as steady growth alone. The window is then the baseline's slow one."""

    @property
    def triggered(self) -> Bools:
        return (self.width > 0) & (self.score >= 0)


@dataclass(frozen=True)
class Findings:
    """All that the decision weighs."""

    baseline: Baseline
    evidence: Mapping[str, Evidence]
    signs: Mapping[str, Floats] | None
    """For monthly counts, the signs that a rise will last."""
    context: bool
    """The series are events or searches, so no minimum in people applies."""


def decide(findings: Findings, direction: Direction, rules: Rules, curves: lasting.Curves | None = None) -> Decision:
    """`curves` stands in for the fitted ones while new ones are being tried."""
    width, z = clearest_window(findings, direction, rules)
    ones, keenness = np.ones_like(z), rules.sensitivity - USUAL_SENSITIVITY
    if rules.detector:
        one = findings.evidence[rules.detector]
        bar = one.neutral + (one.threshold - one.neutral) * _THRESHOLD_PER_SENSITIVITY**keenness
        terms = {rules.detector: one.towards(direction), "bar": -bar * ones}
        return Decision(width, terms, _total(terms), np.zeros(z.shape, bool))
    baseline = findings.baseline
    terms = {
        "range": z,
        **{name: DETECTORS[name].say * _strength(one, direction) for name, one in findings.evidence.items()},
        "still learning": -LEARNING_COST * baseline.learning,
        "bar": (PER_SENSITIVITY * keenness - UNUSUAL_BAR[direction][baseline.scale.frequency]) * ones,
    }
    if findings.signs is not None and direction is Direction.UP:
        curves = curves or lasting.fitted()
        odds = curves.terms(findings.signs) | {
            "bar": (curves.intercept + PER_SENSITIVITY * keenness - LASTING_BAR) * ones
        }
        higher = ~baseline.learning & (_total(odds) > _total(terms))
        terms = _either(higher, odds, terms)
    growth = np.zeros(z.shape, bool)
    if direction is Direction.UP:
        grown, steady = _growth(findings, rules)
        growth = grown & (_total(steady) >= 0) & ~((width > 0) & (_total(terms) >= 0))
        width, terms = np.where(growth, baseline.slow.width, width), _either(growth, steady, terms)
    return Decision(width, terms, _total(terms), growth)


def least_excess(rules: Rules, frequency: Frequency, context: bool) -> float:
    """The minimum excess for one period."""
    return 0 if context else rules.min_excess * frequency.days / 30


def growth_minima(slow: Window) -> Floats:
    """How many times the minimum excess steady growth must come to."""
    return np.where(slow.observed >= STEEP_CHANGE * slow.expected, float(STEEP_MINIMA), GROWTH_MINIMA)


def _either(where: Bools, these: Mapping[str, Floats], those: Mapping[str, Floats]) -> dict[str, Floats]:
    return {name: np.where(where, these.get(name, 0.0), those.get(name, 0.0)) for name in {**those, **these}}


def _growth(findings: Findings, rules: Rules) -> tuple[Bools, dict[str, Floats]]:
    """Growth that the baseline has followed step by step: where it is large enough to count, and its terms."""
    baseline, frequency = findings.baseline, findings.baseline.scale.frequency
    slow, unit = baseline.slow, baseline.unit
    earlier = slow.expected / slow.count
    least = np.maximum(1, growth_minima(slow) * least_excess(rules, frequency, findings.context) * slow.width)
    grown = ~baseline.learning & (slow.observed - slow.expected >= least)
    grown &= slow.observed > np.maximum(slow.high, GROWTH_CHANGE * slow.expected)
    # One spike is no growth: the latest figures and the rest of the window must both be up.
    grown &= unit.observed >= GROWTH_CHANGE * earlier * unit.count
    grown &= slow.observed - unit.observed >= LEAST_CHANGE * earlier * (slow.count - unit.count)
    bar = PER_SENSITIVITY * (rules.sensitivity - USUAL_SENSITIVITY) - GROWTH_BAR[frequency]
    return grown, {"growth": slow.z, "bar": np.full(grown.shape, bar)}


def _strength(evidence: Evidence, direction: Direction) -> Floats:
    """Nothing up to half of the detector's threshold, a half at the threshold, and at most 1.5."""
    share = (evidence.towards(direction) - evidence.neutral) / max(evidence.threshold - evidence.neutral, 0.01)
    return np.where(share > 0.5, np.minimum(share - 0.5, 1.5), 0)


def _total(terms: Mapping[str, Floats]) -> Floats:
    return np.asarray(sum(terms.values()))


def clearest_window(findings: Findings, direction: Direction, rules: Rules) -> tuple[Ints, Floats]:
    """The width of the window to report, and the standard score towards `direction` that goes with it."""
    baseline, sign = findings.baseline, direction.sign
    least = least_excess(rules, baseline.scale.frequency, findings.context)
    times = np.where(baseline.learning, LEARNING_CHANGE, LEAST_CHANGE)
    best, width = np.full(baseline.year.shape, -np.inf), np.zeros(baseline.year.shape, np.int64)
    for window in (baseline.windows[size] for size in baseline.scale.windows):
        enough = sign * (window.observed - window.expected) >= max(least * window.width, 1)
        if not rules.detector and sign > 0:
            enough &= window.observed > np.maximum(window.high, times * window.expected)
        elif not rules.detector:
            enough &= window.observed < np.minimum(window.low, window.expected / times)
        better = enough & (sign * window.z > best)
        best, width = np.where(better, sign * window.z, best), np.where(better, window.width, width)
    # A long window stays out of range after a spike has passed, so the latest figures must still depart.
    width[~(sign * baseline.unit.z > (0 if rules.detector else 0.5))] = 0
    if sign < 0:
        width[~baseline.whole] = 0
    return width, np.where(np.isinf(best), sign * baseline.unit.z, best)
