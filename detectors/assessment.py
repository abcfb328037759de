"""Runs the baseline, every detector and the decision over new periods of series that share their rules."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from forenote.core.periods import Frequency
from forenote.core.verdicts import Direction
from forenote.detectors import lasting
from forenote.detectors.baseline import Grid, measure
from forenote.detectors.capacity import Load, load
from forenote.detectors.decision import Decision, Findings, decide
from forenote.detectors.memory import Memory
from forenote.detectors.rules import Rules


@dataclass(frozen=True)
class Assessment(Findings):
    grid: Grid
    rules: Rules
    decisions: Mapping[Direction, Decision]
    load: Load | None

    def under(self, rules: Rules, curves: lasting.Curves | None = None) -> "Assessment":
        """Decided again with another sensitivity, minimum excess, direction or trigger."""
        decisions = {direction: decide(self, direction, rules, curves) for direction in rules.directions}
        return replace(self, rules=rules, decisions=decisions)


def assess(grid: Grid, rules: Rules, context: bool, memory: Memory) -> Assessment:
    # NaN stands for "unknown" throughout, and passing it on is no fault.
    with np.errstate(invalid="ignore", divide="ignore"):
        baseline = measure(grid, memory)
        evidence = {detector.name: detector.weigh(baseline, memory) for detector in rules.detectors}
        monthly_counts = grid.frequency is Frequency.MONTH and not context
        signs = lasting.signs(baseline, evidence, memory) if monthly_counts else None
        figures = np.where(grid.excluded, np.nan, grid.values)
        limit = load(figures, grid.partial, rules.capacity, baseline.scale, memory) if rules.capacity else None
    return Assessment(baseline, evidence, signs, context, grid, rules, {}, limit).under(rules)
