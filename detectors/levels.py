"""The triggers of stocks and rates. Their figures are levels, and move in steps: a quarter more, or ten points."""

from collections.abc import Iterator

import numpy as np

from forenote.core.records import Bools, Floats, Measure
from forenote.core.verdicts import CHANGE, LEVEL, Direction
from forenote.detectors.findings import Findings, strictness
from forenote.detectors.rules import Rules
from forenote.detectors.thresholds import THRESHOLDS as T
from forenote.detectors.window import Window


def steps(measure: Measure, figure: Floats | float, level: Floats | float) -> Floats:
    """How many steps the figure lies above the level. Negative below it."""
    if measure is Measure.STOCK:
        return np.asarray((np.log1p(figure) - np.log1p(level)) / np.log(T.stock_step))
    room = np.minimum(level, np.abs(100 - level))
    return np.asarray((figure - level) / np.clip(room, T.least_rate_step, T.rate_step))


def triggers(findings: Findings, window: Window, direction: Direction, rules: Rules) -> Iterator[tuple[str, Bools]]:
    baseline, sign, strict = findings.baseline, direction.sign, strictness(rules)
    moved = sign * steps(baseline.measure, window.observed, window.expected)
    bar = strict * np.where(baseline.young > 0, 1 + baseline.scale.unit / baseline.young, 1)
    away = (moved >= bar) & (sign * window.z >= T.clear_score * strict)
    if baseline.measure is Measure.RATE:
        # A long window stays high after a spike has passed.
        yield LEVEL, away & (sign * baseline.unit.z > 0)
        return
    if direction is Direction.UP:
        large = (moved >= 2 * np.minimum(bar, 1.5)) & (window.observed - window.expected >= T.large_people)
        away |= large | baseline.outliers.suspected
    yield LEVEL, away
    change, least = sign * findings.movement.latest, np.log(T.stock_change) * strict
    sudden = change >= np.maximum(least, T.change_score * strict * findings.movement.typical)
    yield CHANGE, sudden & (moved * np.log(T.stock_step) >= least)
