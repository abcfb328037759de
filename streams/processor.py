"""Judging what changed, from as late a state as still holds.

The engine's state is only a cache. Its latest state stays in this process's memory, and is used while the store
shows that nobody else has changed the series. A checkpoint of it is stored every few periods. After a restart, a
rebalance or a revision, the engine goes on from the last checkpoint before the change, with the stored figures.
"""

import threading
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import chain

import numpy as np

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import NO_FIGURES, Bools, Ints, Observations, Series, Status
from forenote.core.verdicts import Event, Verdicts, Wording, give_reasons
from forenote.detectors.rules import Policy
from forenote.store import Connection, confirmations, episodes, exclusions, kept_doubts, sizes, states, verdicts
from forenote.store.episodes import Recorded
from forenote.store.states import Checkpoint
from forenote.streams import engine
from forenote.streams.engine import Rebuild, State
from forenote.streams.intake import Cached, FrameChange, Intake, read_from

CACHE_BYTES = 256_000_000
"""The most that one process keeps of the engine's states. Series beyond it go on from their checkpoints."""

COMPUTING = threading.Lock()
"""Threads that compute at once only slow each other. In turns, one waits for the store while the other computes."""

_SPACING = {frequency: frequency.calendar.checkpoint_spacing for frequency in Frequency}
_KEPT = 2
"""Checkpoints of one series. The older is for revisions that reach behind the newer."""
_MANY = 1000
_ENTRY_BYTES = 600
_BEGINNING, _END = -(1 << 30), 1 << 30


class Processor:
    """Runs the engine on stored series, and caches their states. A process needs one, which its threads may share."""

    def __init__(self, policy: Policy, word: Wording, cache_bytes: int = CACHE_BYTES) -> None:
        self.policy, self.word = policy, word
        self._room, self._cache_lock = cache_bytes, threading.Lock()
        self.cache: dict[str, Cached] = {}

    def changes(
        self, connection: Connection, intake: Intake, changes: Sequence[FrameChange], release_ids: Sequence[str | None]
    ) -> list[list[Event]]:
        """Judge them in one step, and give each one's events. Only a series' first change may reach back."""
        given = changes[0].figures if len(changes) == 1 else Observations.concat(change.figures for change in changes)
        work = _Work(connection, self.policy, intake)
        work.prepare(given.series, given.first_periods.tolist())
        events, found = give_reasons(work.run(given), self.word), [list[Event]() for _ in changes]
        recorded = []
        for event, at in zip(events, _causes(intake, changes, events), strict=True):
            found[at].append(event)
            recorded.append(self._recorded(event, changes[at].release.known_at, release_ids[at]))
        self._finish(work, recorded)
        return found

    def anew(self, connection: Connection, which: Sequence[Series], changed: int | None, now: datetime) -> list[Event]:
        """Judge series from their stored figures. Alerts from period `changed` on are corrected where needed."""
        intake = Intake(connection, [series.id for series in which], None, {})
        which = [series for series in which if intake.stored[intake.progress.position[series.id]]]
        work = _Work(connection, self.policy, intake)
        work.prepare(which, [changed] * len(which))
        events = give_reasons(work.run(NO_FIGURES), self.word)
        self._finish(work, [self._recorded(event, now, None) for event in events])
        return events

    def _recorded(self, event: Event, known_at: datetime, release_id: str | None) -> Recorded:
        return Recorded(event, known_at, release_id, self.policy(event.series).model_dump_json(exclude_defaults=True))

    def _finish(self, work: "_Work", recorded: Sequence[Recorded]) -> None:
        """If the transaction is rolled back, the store never shows this version, and the cached states go unused."""
        with_events = {entry.event.series.id for entry in recorded}
        verdicts.save(work.connection, work.judged, work.intake.hand_over())
        verdicts.set_doubts(work.connection, work.doubts)
        unread = [
            entry.event
            for entry in recorded
            if entry.event.series.id in work.known and entry.event.series.id not in work.earlier
        ]
        earlier = [*chain.from_iterable(work.earlier.values()), *episodes.events_before(work.connection, unread)]
        episodes.record(work.connection, recorded, earlier)
        after = ((key, work.states[key]) for key in with_events | work.rebuilds.keys() if key in work.states)
        states.save_ledger_heads(
            work.connection, {key: (state.events, state.latest) for key, state in after if state.events}
        )
        work.intake.finish(work.marks)
        doubted = {entry.event.series.id for entry in chain(recorded, earlier) if entry.event.doubted}
        kept_doubts.review(work.connection, work.marks.keys(), doubted, self.word)
        with self._cache_lock:
            self._remember(work.states, work.intake)

    def _remember(self, after: Mapping[str, State], intake: Intake) -> None:
        """Once it is full it takes no more: a release visits every series in turn, so eviction would only thrash."""
        lasts = intake.progress.period[intake.progress.rows(after)].tolist()
        for (key, state), last in zip(after.items(), lasts, strict=True):
            if old := self.cache.pop(key, None):
                self._room += len(old.state.memory) + _ENTRY_BYTES
            size = len(state.memory) + _ENTRY_BYTES
            if state.memory and state.period == last and self._room >= size:
                self.cache[key] = Cached(intake.version, intake.described[key], state)
                self._room -= size


def _causes(intake: Intake, changes: Sequence[FrameChange], events: Sequence[Event]) -> Iterator[int]:
    """For each event, the first of the changes that took its series as far as its period, or else its last."""
    rows, steps = intake.progress.rows([event.series.id for event in events]), defaultdict(list)
    has_events = np.bincount(rows, minlength=len(intake.stored)) > 0
    for at, change in enumerate(changes):
        own = has_events[change.rows]
        for row, reached in zip(change.rows[own].tolist(), change.reached[own].tolist(), strict=True):
            steps[row].append((at, reached))
    for row, event in zip(rows.tolist(), events, strict=True):
        left = steps[row]
        while len(left) > 1 and left[0][1] < event.period:
            del left[0]
        yield left[0][0]


@dataclass
class _Work:
    connection: Connection
    policy: Policy
    intake: Intake
    states: dict[str, State] = field(default_factory=dict)
    marks: dict[str, str] = field(default_factory=dict)
    known: set[str] = field(default_factory=set)
    """The series that are not new."""
    resumed: dict[str, Series] = field(default_factory=dict)
    """Those that go on from a checkpoint or their beginning, with their stored figures."""
    since: dict[str, int] = field(default_factory=dict)
    """For each of them, the first period that is judged again."""
    rebuilds: dict[str, Rebuild] = field(default_factory=dict)
    """Those among them whose events may need correcting."""
    earlier: dict[str, list[Recorded]] = field(default_factory=dict)
    judged: list[tuple[Verdicts, Bools]] = field(default_factory=list)
    """Each step's verdicts, and which of them are to be stored."""
    doubts: dict[tuple[str, int], bool] = field(default_factory=dict)

    def prepare(self, series: Sequence[Series], firsts: Sequence[int | None]) -> None:
        """Find the state that each series starts from, and drop what is stored of the periods after it."""
        intake, ids = self.intake, [member.id for member in series]
        self.marks, rows = dict(zip(ids, fingerprints(series, self.policy), strict=True)), intake.progress.rows(ids)
        marks, lasts = intake.progress.fingerprint[rows].tolist(), intake.period_before[rows].tolist()
        outdated: dict[str, int | None] = {}
        revised, heads, uncached = {}, {}, []
        for at in np.flatnonzero(intake.stored[rows]).tolist():
            member, key, first = series[at], ids[at], firsts[at]
            self.known.add(key)
            state = cached.state if (cached := intake.cached.get(key)) else None
            if first is None or marks[at] != self.marks[key]:
                self.resumed[key], outdated[key], revised[key] = member, first, _BEGINNING
            elif state and first > state.period:
                self.states[key] = state
            else:
                self.resumed[key], self.since[key] = member, first
                if first <= lasts[at]:
                    revised[key] = first
                if state:
                    heads[key] = state.events, state.latest
                else:
                    uncached.append(member)
        heads |= states.ledger_heads(self.connection, uncached)
        touched = [
            key for key, (_, latest) in heads.items() if any(event.period >= self.since[key] for event in latest)
        ]
        outdated |= {key: self.since[key] for key in touched}
        self.earlier = episodes.events_of(self.connection, outdated, as_decided=True)
        for key, day in outdated.items():
            self.rebuilds[key] = Rebuild(
                [recorded.event for recorded in self.earlier[key]], day, resume=key in self.since
            )
        saved = states.checkpoints_before(self.connection, self.since)
        for key, (_, period, memory) in saved.items():
            self.states[key] = State(self.marks[key], period, memory, 0, ())
        for key, head in heads.items():
            self.states[key] = State(self.marks[key], *saved.get(key, (key, 0, b""))[1:], *head)
        states.forget_checkpoints(self.connection, revised)
        verdicts.forget(self.connection, revised)

    def run(self, given: Observations) -> list[Event]:
        """Judge in pieces that end where checkpoints are due. The events are by series, and then as they happened."""
        table = self._with_stored(given)
        if not len(table):
            return []
        ids = table.ids
        marks = exclusions.mask(self.connection, table), confirmations.mask(self.connection, table)
        repeated = table.period < np.array([self.since.get(key, _BEGINNING) for key in ids])[table.row]
        last = self._last_periods(table)
        wanted = ~repeated & (table.period <= last[table.row])
        stretches, current, due = self._stretches(table, repeated)
        stored = {key: self.states[key].period for key in self.resumed.keys() & self.states.keys()}
        began = {key: state.period for key, state in self.states.items() if state.memory}
        # One that only goes on from this process's memory needs no pieces: it gets its checkpoint at the end.
        onward = np.array([key in began and key not in self.resumed for key in ids])
        oldest = np.where(onward, -1, np.where([key in began for key in ids], 0, _KEPT - 1))
        events, saved, done = [], [], np.zeros(len(table), bool)

        def save(which: Bools) -> None:
            for at in np.flatnonzero(which).tolist():
                if (state := self.states.get(ids[at])) and state.memory and stored.get(ids[at]) != state.period:
                    stored[ids[at]] = state.period
                    saved.append((table.series[at].frequency, Checkpoint(ids[at], state.period, state.memory)))

        for back in range(int(oldest.max()), -1, -1):
            piece = ~done & ((stretches < (due - back)[table.row]) & (back <= oldest)[table.row])
            events += self._step(table, piece, marks, wanted, {})
            done |= piece
            reached = (current < due - back) | (np.bincount(table.row[piece], minlength=len(ids)) > 0)
            save(reached & (back <= oldest))
        events += self._step(table, ~done, marks, wanted, self.rebuilds)
        save(onward & (current < stretches[table.bounds[1:] - 1]))
        keep_from = {
            key: min(period, began.get(key, period) + _SPACING[each] * each.days)
            - (_KEPT * _SPACING[each] - 1) * each.days
            for each, (key, period, _) in saved
        }
        states.add_checkpoints(self.connection, [checkpoint for _, checkpoint in saved], keep_from)
        order = {key: at for at, key in enumerate(ids)} if events else {}
        return sorted(events, key=lambda event: order[event.series.id])

    def _last_periods(self, table: Observations) -> Ints:
        last: Ints = self.intake.progress.period[self.intake.progress.rows(table.ids)]
        return last

    def _with_stored(self, given: Observations) -> Observations:
        """A resumed series has all its figures after its state. Withdrawn ones at its end count only to correct."""
        if not self.resumed:
            return given
        by_start = defaultdict(list)
        for key, series in self.resumed.items():
            state = self.states.get(key)
            by_start[state.period + 1 if state and state.memory else _BEGINNING].append(series)
        is_resumed = np.array([key in self.resumed for key in given.ids], bool)
        stored = Observations.concat([read_from(self.connection, by_start), given.select(is_resumed)])
        if (blank := stored.status == Status.MISSING).any():
            last = self._last_periods(stored)[stored.row]
            weekly = np.array([member.frequency is Frequency.WEEK for member in stored.series])[stored.row]
            corrected = np.array([member.id in self.rebuilds for member in stored.series])[stored.row]
            # Weeks withdrawn for starting on another day give way to the next of the series' own.
            moved = np.where(blank & weekly, (last - stored.period) % 7, 0)
            wanted = corrected | ((stored.period <= last) & (moved == 0))
            blanks = replace(stored, period=stored.period + moved).take(blank & wanted)
            stored = Observations.concat([blanks, stored.take(~blank)])
        return Observations.concat([given.select(~is_resumed), stored])

    def _stretches(self, table: Observations, repeated: Bools) -> tuple[Ints, Ints, Ints]:
        """The stretch between checkpoints of each figure and of each state, and the last that gets one before it.

        The latest figures get none while they are new or revised, since their publisher may well revise them again.
        """
        last = table.bounds[1:] - 1
        first = np.minimum(table.bounds[:-1] + np.bincount(table.row[repeated], minlength=len(last)), last)
        starts = np.array([state.period if state else _END for state in map(self.states.get, table.ids)])
        # Events are corrected in the last step, which must hold every period that is judged again.
        needed = np.array([self.since.get(key, _BEGINNING) if key in self.rebuilds else _END for key in table.ids])
        stretches, current, due = np.zeros(len(table), np.int64), np.zeros_like(last), np.zeros_like(last)
        # In a large release each series has its own turn, or all checkpoints would fall on one day. A first load
        # comes in frames of a few series, which may well belong to a large source.
        takes_turn = (starts == _END) | (len(last) >= _MANY)
        turns = np.array([int(key[:2], 16) for key in table.ids]) * takes_turn
        frequencies = np.array([series.frequency.days for series in table.series])
        for frequency, size in _SPACING.items():
            if (own := frequencies == frequency.days).any():
                ordinals = periods.ordinal(frequency, table.period) + turns[table.row]
                stretches = np.where(own[table.row], ordinals // size, stretches)
                current[own] = (periods.ordinal(frequency, starts) + turns)[own] // size
                latest = np.maximum(ordinals[first], ordinals[last] - size // 2 + 1)
                due[own] = np.minimum(latest, periods.ordinal(frequency, needed) + turns)[own] // size
        return stretches, current, due

    def _step(
        self, table: Observations, which: Bools, marks: Sequence[Bools], wanted: Bools, rebuilds: Mapping[str, Rebuild]
    ) -> list[Event]:
        if not which.any():
            return []
        piece, (excluded, confirmed) = table.take(which), (mask[which] for mask in marks)
        usual = sizes.load(self.connection)
        with COMPUTING:
            result = engine.step(self.states, piece, self.policy, rebuilds, excluded, confirmed, self.since, usual)
        self.states |= result.states
        self.judged.append((result.verdicts, wanted[which]))
        self.doubts |= result.doubts
        return result.events


def fingerprints(series: Sequence[Series], policy: Policy) -> list[str]:
    """Most series share one object of rules, and hashing it anew for each of them would be slow."""
    rules, found = [policy(each) for each in series], {}
    keys = [(id(own), each.role, each.measure) for each, own in zip(series, rules, strict=True)]
    for key, own in zip(keys, rules, strict=True):
        if key not in found:
            found[key] = engine.fingerprint(own, *key[1:])
    return [found[key] for key in keys]
