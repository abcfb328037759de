"""The engine: one pure step from states and figures to states, verdicts and episode events.

It has no clock and no I/O. Replay, the embedded service and the Kafka workers all call it, so they cannot
disagree, and how figures are cut into steps never changes a result.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property

import numpy as np
from msgspec import Struct

from forenote.core import periods
from forenote.core.matrix import Layout, Matrix
from forenote.core.periods import Days, Frequency
from forenote.core.records import Bools, Floats, Ints, Measure, Observations, Role, Series, digest
from forenote.core.sizes import NO_SIZES, SourceSizes
from forenote.core.verdicts import Event, Note, Rule, Verdicts
from forenote.detectors.assessment import AssessedSeries, Assessment, assess
from forenote.detectors.corrections import correct
from forenote.detectors.episodes import catch_up, follow_capacity, follow_trend
from forenote.detectors.ledger import Ledger
from forenote.detectors.memory import Memory
from forenote.detectors.rules import DETECTORS, Policy, Rules

VERSION = 4
"""Raise it with any change to what is remembered or decided. Stored states are then rebuilt from the figures."""

_CELLS = 120_000
"""The size of one grid. It bounds memory, and keeps the arrays in the processor's cache."""


class State(Struct, frozen=True, gc=False):
    """All that is remembered of one series. It is a cache of its figures and events.

    One is made for each series in each step, and a Struct takes a fifth of a named tuple's time.
    """

    fingerprint: str
    period: int
    """The last one seen."""
    memory: bytes
    """Empty for a series that starts from its beginning, with the events that it had."""
    events: int
    latest: tuple[Event, ...]


@dataclass(frozen=True)
class Rebuild:
    """Asks for a series to be judged anew. The step must be given its whole history, unless it resumes."""

    events: Sequence[Event]
    """What was decided before. It is corrected where needed, never rewritten."""
    changed: int | None
    """The first period whose figure is new or different. Nothing before it can raise an alert."""
    resume: bool = False
    """Start from the series' state, which must lie before `changed`."""


@dataclass(frozen=True)
class StepResult:
    states: dict[str, State]
    verdicts: Verdicts
    events: list[Event]
    """By series, in the order of the observations, and then as they happened. They have no `reason` yet."""
    doubts: dict[tuple[str, int], bool]
    """By series and period: whether a doubted figure of an earlier step still is, now that the next has come."""


@cache
def fingerprint(rules: Rules, role: Role, measure: Measure) -> str:
    """A state fits only the version and the rules that made it."""
    return digest(VERSION, rules.model_dump_json(), role, measure)


def step(
    states: Mapping[str, State],
    observations: Observations,
    policy: Policy,
    rebuilds: Mapping[str, Rebuild] | None = None,
    excluded: Bools | None = None,
    confirmed: Bools | None = None,
    since: Mapping[str, int] | None = None,
    sizes: SourceSizes = NO_SIZES,
) -> StepResult:
    """Judge figures that come after their series' state.

    `excluded` marks those that an analyst left out, and `confirmed` those that an analyst vouched for. A series'
    periods before its entry in `since` were judged before: they only bring its memory up to date, and raise no event.
    `sizes` decide only whether an alert is severe, and never whether there is one.
    """
    work = _Step(states, observations, rebuilds or {}, excluded, confirmed, since or {}, sizes)
    for batch in work.batches(policy):
        work.judge(batch)
    expected, low, high, *statistics = work.columns
    verdicts = Verdicts(observations, expected, low, high, work.notes, dict(zip(DETECTORS, statistics, strict=True)))
    events = [event for at in sorted(work.events) for event in work.events[at]]
    return StepResult(work.after, verdicts, events, work.doubts)


def examine(
    observations: Observations, rules: Rules, excluded: Bools | None = None, confirmed: Bools | None = None
) -> Assessment:
    """Every intermediate figure for the whole history of series of one frequency, role and measure, to explain or tune.

    Row `i` is `observations.series[i]`, and its columns are consecutive periods from its first.
    """
    work = _Step({}, observations, {}, excluded, confirmed)
    rows = np.arange(len(observations.series))
    first = observations.series[0]
    extent = work.extent(first.frequency, rows)
    return work.assess(_Batch(first.frequency, rules, first.role, first.measure, rows, *extent))[0]


@cache
def _layout(frequency: Frequency, measure: Measure, rules: Rules) -> np.dtype[np.void]:
    """The slots of a state, as the baseline and the detectors name them when they judge one unknown figure."""
    memory = Memory(np.ones(1, np.int64))
    grid = Matrix.of(Observations.of(Series("", "", frequency, measure=measure), [0], [np.nan]))
    assess(grid, rules, False, memory)
    return memory.layout


@dataclass(frozen=True)
class _Batch:
    frequency: Frequency
    rules: Rules
    role: Role
    measure: Measure
    rows: Ints
    first: Days
    lengths: Ints


@dataclass
class _Step:
    before: Mapping[str, State]
    observations: Observations
    rebuilds: Mapping[str, Rebuild]
    excluded: Bools | None
    confirmed: Bools | None
    since: Mapping[str, int] = field(default_factory=dict)
    sizes: SourceSizes = NO_SIZES
    doubts: dict[tuple[str, int], bool] = field(default_factory=dict)
    after: dict[str, State] = field(default_factory=dict)
    events: dict[int, list[Event]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        size = len(self.observations)
        self.columns: list[Floats] = [np.full(size, np.nan) for _ in range(3 + len(DETECTORS))]
        self.notes: Ints = np.zeros(size, np.int64)
        anew = {key for key, rebuild in self.rebuilds.items() if not rebuild.resume}
        self.states = [None if key in anew else self.before.get(key) for key in self.observations.ids]

    @cached_property
    def remarks(self) -> dict[int, dict[int, str]]:
        """The publisher's flags, by the series' position and the period."""
        table, found = self.observations, defaultdict[int, dict[int, str]](dict)
        own = np.flatnonzero(table.flag != "" if table.has_flags else ())
        for row, period, flag in zip(table.row[own].tolist(), table.period[own].tolist(), table.flag[own], strict=True):
            found[row][period] = flag
        return found

    def batches(self, policy: Policy) -> Iterator[_Batch]:
        """Series that can share a grid, with those of similar length together."""
        # Most series share one object of rules, and hashing it anew for each of them would be slow.
        alike: dict[tuple[Frequency, Role, Measure, int], tuple[Rules, list[int]]] = {}
        for at, series in enumerate(self.observations.series):
            rules = policy(series)
            alike.setdefault((series.frequency, series.role, series.measure, id(rules)), (rules, []))[1].append(at)
        groups: dict[tuple[Frequency, Role, Measure, Rules], list[int]] = defaultdict(list)
        for (frequency, role, measure, _), (rules, members) in alike.items():
            groups[frequency, role, measure, rules] += members
        for (frequency, role, measure, rules), members in groups.items():
            rows = np.array(members)
            first, lengths = self.extent(frequency, rows)
            order = np.argsort(-lengths, kind="stable")
            while len(order):
                size = max(1, _CELLS // (int(lengths[order[0]]) + frequency.per_year // 3))
                part, order = order[:size], order[size:]
                yield _Batch(frequency, rules, role, measure, rows[part], first[part], lengths[part])

    def extent(self, frequency: Frequency, rows: Ints) -> tuple[Days, Ints]:
        """Each series' first new period, and how many there are. Periods without a figure count."""
        table, states = self.observations, [self.states[at] for at in rows.tolist()]
        given = table.period[table.bounds[rows]]
        following = periods.shift(frequency, [state.period if state else 0 for state in states], 1)
        first = np.where([bool(state and state.memory) for state in states], following, given)
        if (given < first).any():
            raise ValueError("a figure lies at or before its series' state: rebuild the series")
        last = table.period[table.bounds[rows + 1] - 1]
        return first, periods.ordinal(frequency, last) - periods.ordinal(frequency, first) + 1

    def assess(self, batch: _Batch) -> tuple[Assessment, Memory, Ints, tuple[Ints, Ints]]:
        """Also gives the positions of the batch's figures, and their cells in the grid."""
        layout = Layout(self.observations, batch.rows, batch.first)
        grid = layout.matrix(self.excluded, self.confirmed)
        saved = [state.memory if (state := self.states[at]) else b"" for at in batch.rows.tolist()]
        slots = _layout(batch.frequency, batch.measure, batch.rules) if any(saved) else None
        memory = Memory(batch.lengths, saved, slots)
        return assess(grid, batch.rules, batch.role is not Role.COUNT, memory), memory, layout.figures, layout.cells

    def judge(self, batch: _Batch) -> None:
        assessment, memory, figures, cells = self.assess(batch)
        baseline, point = assessment.baseline, assessment.baseline.point
        matrices = [
            point.expected,
            point.low,
            point.high,
            *(evidence.signed for evidence in assessment.evidence.values()),
        ]
        for column, matrix in zip(self.columns, matrices, strict=True):
            column[figures] = matrix[cells]
        doubted = self._still_doubted(batch, assessment)
        notes = baseline.learning * Note.LEARNING + doubted * Note.SUSPECT + assessment.grid.excluded * Note.EXCLUDED
        self.notes[figures] = (notes + (baseline.young > 0) * Note.YOUNG)[cells]
        self._follow_episodes(batch, assessment, memory.dump())

    def _still_doubted(self, batch: _Batch, assessment: Assessment) -> Bools:
        """A figure that the next ones confirm loses its note. One from an earlier step goes into `doubts`."""
        outliers = assessment.baseline.outliers
        doubted = outliers.suspected
        for row, column in np.argwhere(outliers.raised.at(outliers.unit) > 0).tolist():
            still = not outliers.lifted.at(0)[row, column]
            if column >= batch.lengths[row]:
                continue
            key = self.observations.series[batch.rows[row]].id
            period = periods.after(batch.frequency, int(batch.first[row]), column - outliers.unit)
            if column >= outliers.unit:
                doubted[row, column - outliers.unit] = still
            if column < outliers.unit or period < self.since.get(key, period):
                self.doubts[key, period] = still
        return doubted

    def _follow_episodes(self, batch: _Batch, assessment: Assessment, memories: list[bytes]) -> None:
        table, mark = self.observations, fingerprint(batch.rules, batch.role, batch.measure)
        rows, ids, rebuilds = batch.rows.tolist(), table.ids, self.rebuilds
        signalled = np.full(len(rows), assessment.load is not None)
        for decision in assessment.decisions.values():
            signalled |= decision.width.any(axis=1)
        last = table.period[table.bounds[batch.rows + 1] - 1].tolist()
        for row, (at, moved, period, memory) in enumerate(zip(rows, signalled.tolist(), last, memories, strict=True)):
            key, state = ids[at], self.states[at]
            count, latest = (state.events, state.latest) if state else (0, ())
            rebuild = rebuilds.get(key)
            if rebuild and not rebuild.events:
                count, latest = 0, ()
            if moved or (rebuild and rebuild.events) or (latest and any(event.is_alert for event in latest)):
                length, remarks = int(batch.lengths[row]), self.remarks.get(at, {})
                assessed = AssessedSeries(table.series[at], assessment, row, length, remarks, self.sizes)
                ledger = _follow(
                    assessed, Ledger(count, {event.rule: event for event in latest}), rebuild, self.since.get(key)
                )
                self.events[at], count, latest = ledger.new, ledger.count, tuple(ledger.latest.values())
            self.after[key] = State(mark, period, memory, count, latest)


def _follow(assessed: AssessedSeries, ledger: Ledger, rebuild: Rebuild | None, since: int | None) -> Ledger:
    start = 0 if since is None else max(0, assessed.column(since))
    if start >= assessed.length and not rebuild:
        return ledger
    if rebuild:
        ledger = correct(assessed, rebuild.events, rebuild.changed)
    corrections = len(ledger.new)
    if rebuild and rebuild.changed is None:
        catch_up(assessed, ledger)
    else:
        follow_trend(assessed, ledger, _resume(assessed, ledger, Rule.TREND, rebuild) if rebuild else start)
    if assessed.assessment.load:
        follow_capacity(assessed, ledger, _resume(assessed, ledger, Rule.CAPACITY, rebuild) if rebuild else start)
        ledger.interleave(corrections)
    return ledger


def _resume(assessed: AssessedSeries, ledger: Ledger, rule: Rule, rebuild: Rebuild) -> int:
    """The first column that may raise an event. A rebuild never reopens the past that it did not change."""
    if rebuild.changed is None:
        return assessed.length - 1  # A newly set limit that is already exceeded is news.
    last = ledger.latest.get(rule)
    return max(0, assessed.column(max(rebuild.changed, last.period) if last else rebuild.changed))
