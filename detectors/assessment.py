"""Runs the baseline, every detector and the decision over new periods of series that share their rules."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from forenote.core.verdicts import Direction
from forenote.detectors.base import Evidence
from forenote.detectors.baseline import Baseline, Grid, measure
from forenote.detectors.capacity import Load, load
from forenote.detectors.decision import Decision, decide
from forenote.detectors.memory import Memory
from forenote.detectors.rules import Rules


@dataclass(frozen=True)
class Assessment:
    grid: Grid
    rules: Rules
    context: bool
    """The series are events or searches, not counts of people."""
    baseline: Baseline
    evidence: Mapping[str, Evidence]
    decisions: Mapping[Direction, Decision]
    load: Load | None


def assess(grid: Grid, rules: Rules, context: bool, memory: Memory) -> Assessment:
    # NaN stands for "unknown" throughout, and passing it on is no fault.
    with np.errstate(invalid="ignore", divide="ignore"):
        baseline = measure(grid, memory)
        evidence = {detector.name: detector.weigh(baseline, memory) for detector in rules.detectors}
        decisions = {direction: decide(baseline, evidence, direction, rules, context) for direction in rules.directions}
        figures = np.where(grid.excluded, np.nan, grid.values)
        limit = load(figures, grid.partial, rules.capacity, baseline.scale, memory) if rules.capacity else None
    return Assessment(grid, rules, context, baseline, evidence, decisions, limit)
