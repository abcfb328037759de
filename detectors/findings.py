"""All that a decision weighs."""

from collections.abc import Mapping
from dataclasses import dataclass

from forenote.core.matrix import Matrix
from forenote.core.records import Floats, Measure
from forenote.detectors.base import Evidence
from forenote.detectors.baseline import Baseline
from forenote.detectors.movement import Movement
from forenote.detectors.rules import USUAL_MIN_EXCESS, USUAL_SENSITIVITY, Rules
from forenote.detectors.start import Start
from forenote.detectors.thresholds import THRESHOLDS


@dataclass(frozen=True)
class Findings:
    grid: Matrix
    baseline: Baseline
    evidence: Mapping[str, Evidence]
    """Of the detectors that judge every series."""
    drift: Mapping[str, Evidence]
    """Of the drift detector that the rules name, if any."""
    context: bool
    """The series are events or searches, so no bar in people applies."""
    earlier_highest: Floats
    """The highest figure before the last two."""
    movement: Movement
    start: Start

    def least_excess(self, rules: Rules) -> float:
        """The minimum excess, in people a month or in a stock's people."""
        return 0 if self.context or self.baseline.measure is Measure.RATE else rules.min_excess

    def gap_share(self, rules: Rules) -> float:
        """What the settings leave of a gap between square roots. A lower minimum excess asks for smaller rises too."""
        return float(strictness(rules) * min(1, self.least_excess(rules) / USUAL_MIN_EXCESS) ** 0.5)


def strictness(rules: Rules) -> float:
    """What the sensitivity leaves of the way from "as usual" to a trigger's bars."""
    return float(THRESHOLDS.per_sensitivity ** (rules.sensitivity - USUAL_SENSITIVITY))
