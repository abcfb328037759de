"""Runs the baseline, every detector and the decision over new periods of series that share their rules."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress

import numpy as np

from forenote.core import periods
from forenote.core.matrix import Matrix
from forenote.core.records import Bools, Floats, Measure, Series
from forenote.core.sizes import NO_SIZES, SourceSizes
from forenote.core.verdicts import NOTE_TEXT, PARTIAL_TEXT, Direction, Level, Note
from forenote.detectors.baseline import RECORD_YEARS, baseline_of
from forenote.detectors.capacity import Load, load
from forenote.detectors.findings import Findings
from forenote.detectors.memory import Memory
from forenote.detectors.movement import movement
from forenote.detectors.rules import Rules
from forenote.detectors.start import start_of
from forenote.detectors.triggers import Decision, decide
from forenote.detectors.window import Window

_FLAGS = (PARTIAL_TEXT, NOTE_TEXT[Note.EXCLUDED], NOTE_TEXT[Note.LEARNING], NOTE_TEXT[Note.SUSPECT])


@dataclass(frozen=True)
class Assessment(Findings):
    rules: Rules
    decisions: Mapping[Direction, Decision]
    load: Load | None
    extremes: Mapping[tuple[Direction, int], Floats]
    """By window: the highest earlier sum, or for falls the lowest with its sign changed."""
    first: Floats
    """Each series' first period with a figure."""

    @cached_property
    def marks(self) -> Bools:
        """Series × period × (a rise triggers, a fall triggers, the month is raised, an episode may end)."""
        rise, fall = self.decisions.get(Direction.UP), self.decisions.get(Direction.DOWN)
        none = np.zeros_like(self.grid.partial)
        triggered = (decision.width > 0 if decision else none for decision in (rise, fall))
        return np.stack([*triggered, rise.raised if rise else none, self.baseline.closable], axis=2)

    @cached_property
    def rates(self) -> Floats:
        """Series × period × people a month, or the level, in (the month, the quarter before, the shortest and the calm
        window), and the calm window's usual level."""
        baseline = self.baseline
        month, unit, calm = baseline.month, baseline.unit, baseline.windows[baseline.scale.calm]
        sums: list[tuple[Floats, int | Floats]] = [
            (month.observed, month.width), (baseline.quarter, 1), (unit.observed, unit.count),
            (calm.observed, calm.count), (calm.expected, calm.count),
        ]  # fmt: skip
        return np.stack([total * baseline.monthly(count) for total, count in sums], axis=2)

    @cached_property
    def fired(self) -> dict[Direction, Bools]:
        """Series × period × detector."""
        evidence = self.evidence.values()
        return {
            way: np.stack([found.towards(way) >= found.threshold for found in evidence], axis=2) for way in Direction
        }

    @cached_property
    def leaves_out(self) -> bool:
        """An analyst left out a figure that one of the windows holds."""
        return bool((self.baseline.left_out.values == 1).any())

    def under(self, rules: Rules) -> "Assessment":
        """Decided again with another sensitivity, minimum excess, direction or trigger."""
        return replace(self, rules=rules, decisions={way: decide(self, way, rules) for way in rules.directions})


def assess(grid: Matrix, rules: Rules, context: bool, memory: Memory) -> Assessment:
    # NaN stands for "unknown" throughout, and passing it on is no fault.
    with np.errstate(invalid="ignore", divide="ignore"):
        baseline = baseline_of(grid, memory.within("baseline"))
        evidence, drift = (
            {detector.name: detector.weigh(baseline, memory.within(detector.name)) for detector in detectors}
            for detectors in (rules.detectors, rules.drift_detectors)
        )
        figures = np.where(grid.excluded, np.nan, grid.values)
        limit = load(figures, grid.partial, rules.capacity, baseline, memory) if rules.capacity else None
        moves = movement(baseline, memory.within("movement"))
        start = start_of(baseline, memory.within("start"))
    extremes = {}
    for window in (baseline.windows[width] for width in baseline.widths):
        comparable = baseline.whole & (window.count > window.width / 2)
        for way, sums in (
            (Direction.UP, window.observed),
            (Direction.DOWN, np.where(comparable, -window.observed, np.nan)),
        ):
            extremes[way, window.width] = memory.highest(f"record {way} {window.width}", sums)
    first = memory.slot("first period", [np.nan])
    first[:] = np.fmin(first, np.where(np.isfinite(grid.values), grid.periods, np.inf).min(axis=1, keepdims=True))
    highest = memory.lagged("earlier highest", memory.highest("highest", figures), 1)
    findings = grid, baseline, evidence, drift, context, highest, moves, start
    return Assessment(*findings, rules, {}, limit, extremes, first[:, 0]).under(rules)


@dataclass(frozen=True)
class AssessedSeries:
    """One series' row of an assessment, as the episode rules read it."""

    series: Series
    assessment: Assessment
    row: int
    length: int
    remarks: Mapping[int, str]
    """The publisher's flags, by period."""
    sizes: SourceSizes = NO_SIZES
    _sums: dict[int, tuple[list[float], list[int]]] = field(default_factory=dict)

    def period(self, column: int) -> int:
        day: int = self.assessment.grid.periods.item(self.row, column)
        return day

    def column(self, period: int) -> int:
        """May lie before or beyond the row."""
        return periods.number(self.series.frequency, period) - self._start

    @cached_property
    def _start(self) -> int:
        return periods.number(self.series.frequency, self.period(0))

    @property
    def first_period(self) -> int:
        """The first that has a figure."""
        return int(self.assessment.first.item(self.row))

    def sums(self, window: Window, column: int) -> tuple[float, float, float, float]:
        """Observed, expected, low and high."""
        at = self.row, column
        return window.observed.item(at), window.expected.item(at), window.low.item(at), window.high.item(at)

    @property
    def least(self) -> float:
        """The minimum excess, in people a month or in a stock's people."""
        return self.assessment.least_excess(self.assessment.rules)

    def least_in(self, width: int) -> float:
        """The same for a window."""
        return float(self.least / self.assessment.baseline.monthly(width))

    @property
    def first_level(self) -> Level:
        return Level.WATCH if self.assessment.context else Level.WARNING

    def fired(self, column: int, direction: Direction) -> list[str]:
        return list(compress(self.assessment.evidence, self.assessment.fired[direction][self.row, column].tolist()))

    def holds_outlier(self, column: int, width: int) -> bool:
        return bool(self.assessment.baseline.outliers.within(width).item(self.row, column))

    def flags(self, column: int, width: int) -> tuple[str, ...]:
        """What a reader should know of the window that ends at this column."""
        baseline, at = self.assessment.baseline, (self.row, column)
        marks = (
            baseline.partial.item(at),
            self.assessment.leaves_out and 1 in baseline.left_out.trailing(*at, width),
            baseline.learning.item(at),
            self.holds_outlier(column, width),
        )
        remark = self.remarks.get(self.period(column)) if self.remarks else None
        texts = tuple(compress(_FLAGS, marks))
        return tuple(dict.fromkeys((remark, *texts))) if remark else texts

    def unmatched(self, column: int, width: int, direction: Direction) -> tuple[int, bool]:
        """How many periods back the last window as extreme ended, and whether this one is the series' record.

        Windows that overlap this one count too, so a trailing sum that has begun to come down is no record.
        """
        baseline, at, sign = self.assessment.baseline, (self.row, column), direction.sign
        if not sign * baseline.windows[width].observed.item(at) <= self.assessment.extremes[direction, width].item(at):
            return column - self.column(self.first_period), True
        reach = RECORD_YEARS * baseline.scale.year
        if baseline.measure is Measure.RATE and width > 1:
            return 0, False  # Only the periods' own rates are remembered, and they do not add up.
        if width not in self._sums:
            self._sums[width] = baseline.reported.every_sum(self.row, width)
        (sums, counts), least = self._sums[width], 0 if sign > 0 else width / 2
        here = baseline.reported.depth + column + 1 - width
        own = sign * sums[here]
        for back in range(1, reach + 1):
            if sign * sums[here - back] >= own and counts[here - back] > least:
                return back, False
        return reach + 1, False
