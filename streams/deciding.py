"""Judging what changed, from as late a state as still holds.

The engine's state is only a cache. Its latest state stays in this process's memory, and is used while the store
shows that nobody else has changed the series. A checkpoint of it is stored every few periods. After a restart, a
rebalance or a revision, the engine goes on from the last checkpoint before the change, with the stored figures.
"""

import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import lru_cache

import numpy as np

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Bools, Ints, Observations, Series, Status
from forenote.core.verdicts import Event
from forenote.detectors.rules import Policy
from forenote.store import Connection, confirmations, episodes, exclusions, states, verdicts
from forenote.store.episodes import Recorded
from forenote.store.series import SeriesProgress
from forenote.store.states import Checkpoint, LedgerHead
from forenote.streams import engine
from forenote.streams.engine import Rebuild, State
from forenote.streams.intake import FrameChange, Intake, read_from

CACHE_BYTES = 128_000_000
"""The most that one process keeps of the engine's states. Series beyond it go on from their checkpoints."""

_SPACING = {Frequency.DAY: 8, Frequency.WEEK: 6, Frequency.MONTH: 4}
"""The periods between two checkpoints."""
_KEPT = 3
_ENTRY_BYTES = 600
_BEGINNING = -(1 << 30)


class Judge:
    """One for each process that judges figures, or a new one for a single act. Threads may share it."""

    def __init__(self, policy: Policy, cache_bytes: int = CACHE_BYTES) -> None:
        self.policy = policy
        self._room, self._turn = cache_bytes, threading.Lock()
        self._cache: dict[str, tuple[int, State]] = {}

    def changes(
        self, connection: Connection, intake: Intake, changes: Sequence[FrameChange], release_ids: Sequence[str | None]
    ) -> list[list[Event]]:
        """Judge them in one step, and give each one's events. Only a series' first change may reach back."""
        given = changes[0].figures if len(changes) == 1 else Observations.concat(one.figures for one in changes)
        before: dict[str, SeriesProgress | None] = {}
        for change in reversed(changes):
            before.update(zip((one.id for one in change.figures.series), change.before, strict=True))
        firsts = given.period[given.bounds[:-1]].tolist()
        work = _Work(connection, self.policy, intake)
        work.prepare(given.series, firsts, [before[one.id] for one in given.series], self._cache)
        found: list[list[Event]] = [[] for _ in changes]
        recorded, at, previous = [], 0, None
        for event in work.run(given):
            key = event.series.id
            at, previous = _cause(changes, event, at if key == previous else 0), key
            found[at].append(event)
            recorded.append(self._recorded(event, changes[at].release.known_at, release_ids[at]))
        self._finish(work, recorded)
        return found

    def anew(self, connection: Connection, which: Sequence[Series], changed: int | None, now: datetime) -> list[Event]:
        """Judge series from their stored figures. Alerts from period `changed` on are corrected where needed."""
        intake = Intake(connection, [one.id for one in which], None)
        which = [one for one in which if one.id in intake.progress]
        work = _Work(connection, self.policy, intake)
        work.prepare(which, [changed] * len(which), [intake.progress[one.id] for one in which], {})
        events = work.run(Observations.concat([]))
        self._finish(work, [self._recorded(event, now, None) for event in events])
        return events

    def _recorded(self, event: Event, known_at: datetime, release_id: str | None) -> Recorded:
        return Recorded(event, known_at, release_id, self.policy(event.series).model_dump_json(exclude_defaults=True))

    def _finish(self, work: "_Work", recorded: Sequence[Recorded]) -> None:
        """If the transaction is rolled back, the store never shows this version, and the cached states go unused."""
        stirred = {one.event.series.id for one in recorded}
        earlier = work.earlier | episodes.events_of(work.connection, stirred & work.known - work.earlier.keys())
        episodes.record(work.connection, recorded, earlier)
        after = ((key, work.states[key]) for key in stirred | work.rebuilds.keys() if key in work.states)
        states.save_positions(work.connection, {key: (one.events, one.latest) for key, one in after if one.events})
        work.intake.judged(work.marks)
        work.intake.finish()
        with self._turn:
            self._remember(work.states, work.intake)

    def _remember(self, after: Mapping[str, State], intake: Intake) -> None:
        """Once it is full it takes no more: a release visits every series in turn, so eviction would only thrash."""
        for key, state in after.items():
            if old := self._cache.pop(key, None):
                self._room += len(old[1].memory) + _ENTRY_BYTES
            if state.period == intake.progress[key].period and self._room >= len(state.memory) + _ENTRY_BYTES:
                self._cache[key] = intake.version, state
                self._room -= len(state.memory) + _ENTRY_BYTES


def _cause(changes: Sequence[FrameChange], event: Event, earliest: int) -> int:
    """The first of the changes that took the event's series as far as its period."""
    for at in range(earliest, len(changes) - 1):
        if changes[at].reached.get(event.series.id, _BEGINNING) >= event.period:
            return at
    return max(at for at, change in enumerate(changes) if event.series.id in change.reached)


@dataclass
class _Work:
    connection: Connection
    policy: Policy
    intake: Intake
    states: dict[str, State] = field(default_factory=dict)
    marks: dict[str, str] = field(default_factory=dict)
    known: set[str] = field(default_factory=set)
    """The series that are not new."""
    resumed: dict[str, tuple[Series, int]] = field(default_factory=dict)
    """Those that go on from a checkpoint or their beginning, each with its first period that is judged again."""
    positions: dict[str, LedgerHead] = field(default_factory=dict)
    rebuilds: dict[str, Rebuild] = field(default_factory=dict)
    """Those among them whose events may need correcting."""
    earlier: dict[str, list[Recorded]] = field(default_factory=dict)

    def prepare(
        self,
        series: Sequence[Series],
        firsts: Sequence[int | None],
        before: Sequence[SeriesProgress | None],
        cache: Mapping[str, tuple[int, State]],
    ) -> None:
        """Find the state that each series starts from, and drop what is stored of the periods after it."""
        outdated: dict[str, int | None] = {}
        revised, uncached = {}, []
        for one, first, old in zip(series, firsts, before, strict=True):
            key = one.id
            mark = self.marks[key] = engine.fingerprint(self.policy(one), one.role)
            if old is None:
                continue
            self.known.add(key)
            version, state = cache.get(key, (None, None))
            if first is None or old.fingerprint != mark:
                outdated[key], revised[key], self.resumed[key] = first, _BEGINNING, (one, _BEGINNING)
            elif state and version == old.version and first > state.period:
                self.states[key] = state
            else:
                self.resumed[key] = one, first
                if first <= old.period:
                    revised[key] = first
                if state and version == old.version:
                    self.positions[key] = state.events, state.latest
                else:
                    uncached.append(one)
        self.positions |= states.positions(self.connection, uncached)
        for key, (_, latest) in self.positions.items():
            if any(event.period >= self.resumed[key][1] for event in latest):
                outdated[key], revised[key] = self.resumed[key][1], _BEGINNING
                self.resumed[key] = self.resumed[key][0], _BEGINNING
        self.earlier = episodes.events_of(self.connection, outdated)
        self.rebuilds = {key: Rebuild([one.event for one in self.earlier[key]], day) for key, day in outdated.items()}
        starts = {key: first for key, (_, first) in self.resumed.items() if key not in outdated}
        for key, (_, period, memory) in states.checkpoints_before(self.connection, starts).items():
            self.states[key] = State(self.marks[key], period, memory, *self.positions.get(key, (0, ())))
        states.forget_checkpoints(self.connection, revised)
        verdicts.forget(self.connection, revised)

    def run(self, given: Observations) -> list[Event]:
        """Judge in pieces that end where checkpoints are due. The events are by series, and then as they happened."""
        table = self._with_stored(given)
        if not len(table):
            return []
        marks = exclusions.mask(self.connection, table), confirmations.mask(self.connection, table)
        starts = [self.resumed[one.id][1] if one.id in self.resumed else _BEGINNING for one in table.series]
        repeated = table.period < np.array(starts)[table.row]
        cells, due = self._cells(table, repeated)
        events, done, saved = [], np.zeros(len(table), bool), []
        stored = {key: state.period for key, state in self.states.items() if key in self.resumed}
        for back in range(_KEPT - 1, -2, -1):
            piece = ~done if back < 0 else ~done & (cells < (due - back)[table.row])
            events += self._step(table, marks, piece & repeated, judged=False)
            events += self._step(table, marks, piece & ~repeated, judged=True)
            done |= piece
            saved += self._checkpoints(table, due - back, stored) if back >= 0 else []
        self._save(table.series, saved)
        order = {one.id: at for at, one in enumerate(table.series)} if events else {}
        return sorted(events, key=lambda event: order[event.series.id])

    def _with_stored(self, given: Observations) -> Observations:
        """A resumed series has all its figures after its state. Withdrawn ones at its end count only to correct."""
        if not self.resumed:
            return given
        by_start = defaultdict(list)
        for key, (one, _) in self.resumed.items():
            by_start[self.states[key].period + 1 if key in self.states else _BEGINNING].append(one)
        stored = read_from(self.connection, by_start)
        if (blank := stored.status == Status.MISSING).any():
            last = np.array([self.intake.progress[one.id].period for one in stored.series])[stored.row]
            weekly = np.array([one.frequency is Frequency.WEEK for one in stored.series])[stored.row]
            corrected = np.array([one.id in self.rebuilds for one in stored.series])[stored.row]
            # Weeks withdrawn for starting on another day give way to the nearest of the series' own.
            moved = np.where(blank & weekly, (last - stored.period + 3) % 7 - 3, 0)
            wanted = ~blank | corrected | ((stored.period <= last) & (moved == 0))
            blanks = replace(stored, period=stored.period + moved).take(blank & wanted)
            stored = Observations.concat([blanks, stored.take(~blank)])
        rest = [one.id not in self.resumed for one in given.series]
        return Observations.concat([given.select(rest), stored]) if any(rest) else stored

    def _cells(self, table: Observations, repeated: Bools) -> tuple[Ints, Ints]:
        """Which stretch between two checkpoints each figure lies in, and the last stretch that gets one before it.

        The latest figures get none while they are new or revised, since their publisher may well revise them again.
        """
        ordinals, spacing = np.zeros(len(table), np.int64), np.zeros(len(table.series), np.int64)
        for frequency, size in _SPACING.items():
            own = np.array([one.frequency is frequency for one in table.series])
            ordinals[own[table.row]], spacing[own] = periods.ordinal(frequency, table.period[own[table.row]]), size
        last = table.bounds[1:] - 1
        first = np.minimum(table.bounds[:-1] + np.bincount(table.row[repeated], minlength=len(last)), last)
        due = np.maximum(ordinals[first], ordinals[last] - spacing + 1) // spacing
        if self.rebuilds:
            due[[one.id in self.rebuilds for one in table.series]] = _BEGINNING
        return ordinals // spacing[table.row], due

    def _checkpoints(self, table: Observations, cell: Ints, stored: dict[str, int]) -> list[Checkpoint]:
        """Of the states that lie before each series' given stretch, and are not stored yet."""
        found = []
        for one, limit in zip(table.series, cell.tolist(), strict=True):
            state = self.states.get(one.id)
            if state and _cell(one.frequency, state.period) < limit and stored.get(one.id) != state.period:
                stored[one.id] = state.period
                found.append(Checkpoint(one.id, state.period, state.memory))
        return found

    def _save(self, series: Sequence[Series], new: Sequence[Checkpoint]) -> None:
        if new:
            days = {one.id: (_KEPT * _SPACING[one.frequency] - 1) * one.frequency.days for one in series}
            states.add_checkpoints(self.connection, new, {key: period - days[key] for key, period, _ in new})

    def _step(self, table: Observations, marks: Sequence[Bools], which: Bools, judged: bool) -> list[Event]:
        """Without `judged`, the figures were judged before, and only bring the memory up to date."""
        if not which.any():
            return []
        piece = table if which.all() else table.take(which)
        outcome = engine.step(self.states, piece, self.policy, self.rebuilds, *(mask[which] for mask in marks))
        if not judged:
            for key, state in outcome.states.items():
                self.states[key] = State(
                    state.fingerprint, state.period, state.memory, *self.positions.get(key, (0, ()))
                )
            return []
        self.states |= outcome.states
        last = np.array([self.intake.progress[one.id].period for one in piece.series])
        verdicts.add(self.connection, outcome.verdicts, piece.period <= last[piece.row])
        verdicts.set_doubts(self.connection, outcome.doubts)
        return outcome.events


@lru_cache(maxsize=4096)
def _cell(frequency: Frequency, period: int) -> int:
    return int(periods.ordinal(frequency, period)) // _SPACING[frequency]
