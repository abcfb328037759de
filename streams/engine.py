"""The engine: one pure step from states and figures to states, verdicts and episode events.

It has no clock and no I/O. Replay, the embedded service and the Kafka workers all call it, so they cannot
disagree, and how figures are cut into steps never changes a result.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from forenote.core import periods
from forenote.core.periods import Days, Frequency
from forenote.core.records import Bools, Floats, Ints, Observations, Role, Status, digest
from forenote.core.verdicts import Event, Note, Rule, Verdicts
from forenote.detectors.assessment import Assessment, assess
from forenote.detectors.baseline import Grid
from forenote.detectors.capacity_episodes import follow_capacity
from forenote.detectors.corrections import correct
from forenote.detectors.course import Course
from forenote.detectors.episodes import follow_trend, triggers
from forenote.detectors.ledger import Ledger
from forenote.detectors.memory import Memory
from forenote.detectors.rules import DETECTORS, Policy, Rules

VERSION = 1
"""Raise it with any change to what is remembered or decided. Stored states are then rebuilt from the figures."""

_CELLS = 120_000
"""The size of one grid. It bounds memory, and keeps the arrays in the processor's cache."""


@dataclass(frozen=True)
class State:
    """All that is remembered of one series. It is a cache of its figures and events."""

    fingerprint: str
    period: int
    """The last one seen."""
    memory: bytes
    events: int
    latest: tuple[Event, ...]


@dataclass(frozen=True)
class Rebuild:
    """Asks for a series to be judged anew. The step must be given its whole history."""

    events: Sequence[Event]
    """What was decided before. It is corrected where needed, never rewritten."""
    changed: int | None
    """The first period whose figure is new or different. Nothing before it can raise an alert."""


@dataclass(frozen=True)
class Outcome:
    states: dict[str, State]
    verdicts: Verdicts
    events: list[Event]
    """By series, in the order of the observations, and then as they happened."""


@cache
def fingerprint(rules: Rules, role: Role) -> str:
    """A state fits only the version and the rules that made it."""
    return digest(VERSION, rules.model_dump_json(), role)


def step(
    states: Mapping[str, State],
    observations: Observations,
    policy: Policy,
    rebuilds: Mapping[str, Rebuild] | None = None,
    excluded: Bools | None = None,
) -> Outcome:
    """Judge figures that come after their series' state. `excluded` marks those that an analyst left out."""
    work = _Step(
        states, observations, rebuilds or {}, np.zeros(len(observations), bool) if excluded is None else excluded
    )
    for batch in work.batches(policy):
        work.judge(batch)
    expected, low, high, *statistics = work.columns
    verdicts = Verdicts(observations, expected, low, high, work.notes, dict(zip(DETECTORS, statistics, strict=True)))
    return Outcome(work.after, verdicts, [event for at in sorted(work.events) for event in work.events[at]])


def examine(observations: Observations, rules: Rules, excluded: Bools | None = None) -> Assessment:
    """Every intermediate figure for the whole history of series of one frequency and role, to explain or tune.

    Row `i` is `observations.series[i]`, and its columns are consecutive periods from its first.
    """
    work = _Step({}, observations, {}, np.zeros(len(observations), bool) if excluded is None else excluded)
    rows = np.arange(len(observations.series))
    first = observations.series[0]
    return work.assess(_Batch(first.frequency, rules, first.role, rows, *work.extent(first.frequency, rows)))[0]


@dataclass(frozen=True)
class _Batch:
    frequency: Frequency
    rules: Rules
    role: Role
    rows: Ints
    first: Days
    lengths: Ints


@dataclass
class _Step:
    before: Mapping[str, State]
    observations: Observations
    rebuilds: Mapping[str, Rebuild]
    excluded: Bools
    after: dict[str, State] = field(default_factory=dict)
    events: dict[int, list[Event]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        size = len(self.observations)
        self.columns: list[Floats] = [np.full(size, np.nan) for _ in range(3 + len(DETECTORS))]
        self.notes: Ints = np.zeros(size, np.int64)
        self.states = [None if one.id in self.rebuilds else self.before.get(one.id) for one in self.observations.series]

    def batches(self, policy: Policy) -> Iterator[_Batch]:
        """Series that can share a grid, with those of similar length together."""
        groups: dict[tuple[Frequency, Role, Rules], list[int]] = defaultdict(list)
        for at, series in enumerate(self.observations.series):
            groups[series.frequency, series.role, policy(series)].append(at)
        for (frequency, role, rules), members in groups.items():
            rows = np.array(members)
            first, lengths = self.extent(frequency, rows)
            order = np.argsort(-lengths, kind="stable")
            while len(order):
                size = max(1, _CELLS // (int(lengths[order[0]]) + frequency.per_year))
                part, order = order[:size], order[size:]
                yield _Batch(frequency, rules, role, rows[part], first[part], lengths[part])

    def extent(self, frequency: Frequency, rows: Ints) -> tuple[Days, Ints]:
        """Each series' first new period, and how many there are. Periods without a figure count."""
        table, states = self.observations, [self.states[at] for at in rows.tolist()]
        given = table.period[table.bounds[rows]]
        following = periods.shift(frequency, [state.period if state else 0 for state in states], 1)
        first = np.where([state is not None for state in states], following, given)
        if (given < first).any():
            raise ValueError("a figure lies at or before its series' state: rebuild the series")
        last = table.period[table.bounds[rows + 1] - 1]
        return first, periods.ordinal(frequency, last) - periods.ordinal(frequency, first) + 1

    def assess(self, batch: _Batch) -> tuple[Assessment, Memory, Ints, tuple[Ints, Ints]]:
        """Also gives the positions of the batch's figures, and their cells in the grid."""
        table, frequency = self.observations, batch.frequency
        sizes = table.bounds[batch.rows + 1] - table.bounds[batch.rows]
        row = np.repeat(np.arange(len(sizes)), sizes)
        figures = np.arange(len(row)) + (table.bounds[batch.rows] - np.cumsum(sizes) + sizes)[row]
        cells = row, periods.ordinal(frequency, table.period[figures]) - periods.ordinal(frequency, batch.first)[row]
        days = periods.shift(frequency, batch.first[:, None], np.arange(batch.lengths.max()))
        values, status = np.full(days.shape, np.nan), np.full(days.shape, Status.MISSING, np.int8)
        excluded = np.zeros(days.shape, bool)
        values[cells], status[cells], excluded[cells] = (
            table.value[figures],
            table.status[figures],
            self.excluded[figures],
        )
        grid = Grid(frequency, days, values, status == Status.PARTIAL, status == Status.WITHHELD, excluded)
        states = [self.states[at] for at in batch.rows.tolist()]
        memory = Memory([state.memory if state else b"" for state in states], batch.lengths)
        return assess(grid, batch.rules, batch.role is not Role.COUNT, memory), memory, figures, cells

    def judge(self, batch: _Batch) -> None:
        assessment, memory, figures, cells = self.assess(batch)
        baseline, point = assessment.baseline, assessment.baseline.point
        matrices = [point.expected, point.low, point.high, *(one.signed for one in assessment.evidence.values())]
        for column, matrix in zip(self.columns, matrices, strict=True):
            column[figures] = matrix[cells]
        notes = (
            baseline.learning * Note.LEARNING
            + baseline.suspect * Note.SUSPECT
            + assessment.grid.excluded * Note.EXCLUDED
        )
        self.notes[figures] = notes[cells]
        self._follow_episodes(batch, assessment, memory.dump())

    def _follow_episodes(self, batch: _Batch, assessment: Assessment, memories: list[bytes]) -> None:
        table, due, mark = self.observations, triggers(assessment), fingerprint(batch.rules, batch.role)
        stirred = np.any([np.zeros(len(batch.rows), bool), *(where.any(axis=1) for where in due.values())], axis=0)
        last = table.period[table.bounds[batch.rows + 1] - 1].tolist()
        for row, at in enumerate(batch.rows.tolist()):
            series, state = table.series[at], self.states[at]
            ledger = Ledger(state.events, {event.rule: event for event in state.latest}) if state else Ledger()
            rebuild = self.rebuilds.get(series.id)
            if stirred[row] or rebuild or assessment.load or ledger.open(Rule.TREND):
                own = slice(table.bounds[at], table.bounds[at + 1])
                flagged = table.flag[own] != ""
                remarks = dict(zip(table.period[own][flagged].tolist(), table.flag[own][flagged], strict=True))
                course = Course(series, assessment, row, int(batch.lengths[row]), remarks)
                if rebuild:
                    ledger = correct(course, rebuild.events, rebuild.changed)
                corrections = len(ledger.new)
                follow_trend(course, due, ledger, _resume(course, ledger, Rule.TREND, rebuild))
                if assessment.load:
                    follow_capacity(course, ledger, _resume(course, ledger, Rule.CAPACITY, rebuild))
                    ledger.interleave(corrections)
                self.events[at] = ledger.new
            self.after[series.id] = State(mark, last[row], memories[row], ledger.count, tuple(ledger.latest.values()))


def _resume(course: Course, ledger: Ledger, rule: Rule, rebuild: Rebuild | None) -> int:
    """The first column that may raise an event. A rebuild never reopens the past that it did not change."""
    if rebuild is None:
        return 0
    if rebuild.changed is None:
        # A newly set limit that is already exceeded is news.
        return course.length - 1 if rule is Rule.CAPACITY else course.length
    last = ledger.latest.get(rule)
    return max(0, course.column(max(rebuild.changed, last.period) if last else rebuild.changed))
