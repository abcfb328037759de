"""Storing figures: those that are new or revised are added, and repeats are not."""

import secrets
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from forenote.core import flows
from forenote.core.periods import Days, Frequency
from forenote.core.records import NO_FIGURES, Bools, Description, Ints, Observations, Release, Series, Status
from forenote.store import Connection, figures, instant, lives, microseconds, releases, series
from forenote.store.figures import Addition
from forenote.store.series import NO_FIGURE, SeriesProgress
from forenote.streams.changes import Checksums, news, remeasured
from forenote.streams.engine import State

_OUTVOTED = "its week starts on another weekday than the rest of its series"
_LOOKS_BACK = (7, 100, 1 << 30)
"""How many days back a series' last figure is looked for, in turn, once its latest has been withdrawn."""


class Cached(Struct, frozen=True, gc=False):
    """What a process remembers of a series. It holds while the store shows the same version."""

    version: int
    description: Description
    state: State


class _Members(NamedTuple):
    """The series of a frame. A backlog's frames often share them, and they are then looked up once."""

    series: tuple[Series, ...]
    rows: Ints
    """In the intake's `progress`."""
    are_described: bool
    """The store describes each of them as the frame does."""


Cache = Mapping[str, Cached]


@dataclass(frozen=True)
class FrameChange:
    """What one frame did to the stored figures."""

    release: Release
    figures: Observations
    """Those that are current now and were not before."""
    rows: Ints
    """Of each of their series, in its intake's `progress`."""
    fresh: Bools
    """For each of their series, whether it is new."""
    reached: Days
    """For each of their series, the last period that has, or just had, a figure."""
    revised: int
    refused: Observations
    """Weekly figures whose week starts on another weekday than the rest of their series."""
    redescribed: bool
    """A stored series is described differently, has lost all its figures or has one again."""


class Intake:
    """Takes frames of the given series, which it locks, in one transaction. `hand_over` and `finish` end it.

    No frame may go back over what an earlier one gave.
    """

    def __init__(self, connection: Connection, ids: Collection[str], now: datetime | None, cache: Cache) -> None:
        """Without `now`, no release counts as late."""
        self._connection, self._now = connection, microseconds(now) if now else 0
        self.progress = progress = SeriesProgress(connection, ids)
        self.stored, self.period_before = progress.serial > 0, progress.period.copy()
        """As the transaction found them."""
        found = zip(progress.ids, map(cache.get, progress.ids), progress.version.tolist(), strict=True)
        self.cached = {key: cached for key, cached, version in found if cached and cached.version == version}
        """What this process remembers of the series that nobody else has changed since."""
        self.described = series.descriptions(connection, progress.position.keys() - self.cached.keys())
        self.described |= {key: cached.description for key, cached in self.cached.items()}
        self._members_by_id: dict[int, _Members] = {}
        self.version = secrets.randbits(62)
        """Each series that this transaction changes gets it, by which other processes know their states outdated."""
        self._touched = np.zeros(len(progress.ids), bool)
        self._taken: list[tuple[str, Observations]] = []
        self._said: list[tuple[Ints, Checksums]] = []
        self._unwritten: list[Addition] = []

    def take(self, given: Observations, release: Release) -> FrameChange:
        progress, stamp = self.progress, microseconds(release.known_at)
        serial, period = progress.serial.copy(), progress.period.copy()
        given, refused = self._aligned(given, period[self._members(given).rows])
        rows = self._members(given).rows
        # A later release that lies in the future came from a clock that was ahead, and is not really later.
        late = (serial[rows] > 0) & (stamp < progress.known_at[rows]) & (progress.known_at[rows] <= self._now)
        changed, revised = self._take_timely(given.select(~late), release.known_at)
        if late.any():
            overdue, revisions = self._take_late(given.select(late), release.known_at)
            changed, revised = Observations.concat([changed, overdue]), revised + revisions
        rows = self._members(changed).rows
        changed, redescribed = self._describe(changed, release)
        fresh, before = serial[rows] == 0, period[rows]
        redescribed |= bool((~fresh & ((before == NO_FIGURE) != (progress.period[rows] == NO_FIGURE))).any())
        reached = np.where(fresh, changed.last_periods, np.maximum(changed.last_periods, before))
        return FrameChange(release, changed, rows, fresh, reached, revised, refused, redescribed)

    def flush(self) -> Connection:
        """Write the figures taken so far. Gives the connection, on which they can be read now."""
        figures.add(self._connection, self.hand_over())
        return self._connection

    def hand_over(self) -> list[Addition]:
        """The figures that are not written yet. The caller writes them, with their verdicts."""
        unwritten, self._unwritten = self._unwritten, []
        return [addition for addition in unwritten if len(addition.figures)]

    def finish(self, fingerprints: Mapping[str, str]) -> None:
        """These series were judged in this transaction, under these rules."""
        progress, rows = self.progress, self.progress.rows(fingerprints)
        progress.fingerprint[rows], progress.version[rows] = list(fingerprints.values()), self.version
        self._touched[rows] = True
        self._note_checksums()
        progress.save(self._connection, self._touched & (progress.serial > 0))

    def _members(self, table: Observations) -> _Members:
        if (found := self._members_by_id.get(id(table.series))) is None:
            same = list(map(self.described.get, table.ids)) == [member.description for member in table.series]
            found = self._members_by_id[id(table.series)] = _Members(table.series, self.progress.rows(table.ids), same)
        return found

    def _take_timely(self, given: Observations, known_at: datetime) -> tuple[Observations, int]:
        _, rows, are_described = self._members(given)
        progress, checksums, stamp = self.progress, Checksums(given), microseconds(known_at)
        unseen = given.take(~checksums.repeats(progress.given_to[rows], progress.given_digest[rows]))
        added, revised = news(unseen, self._stored_beside(unseen))
        changed = unseen.take(added | revised)
        if not are_described:
            measures = {key: known.measure for key in given.ids if (known := self.described.get(key))}
            changed = Observations.concat([changed, given.take(remeasured(given, measures))])
        own = self._members(changed).rows
        self._unwritten.append(Addition(changed, known_at, progress.serial[own] + 1))
        progress.period[own] = self._last_periods(changed, progress.period[own])
        progress.serial[own] += 1
        progress.changed_at[own], progress.version[own] = stamp, self.version
        progress.known_at[rows], progress.given_digest[rows], self._touched[rows] = stamp, "", True
        self._said.append((rows, checksums))
        return changed, int(revised.sum())

    def _note_checksums(self) -> None:
        """Only the last frame that held a series counts, so those before it in a backlog are never hashed."""
        progress, done = self.progress, np.zeros(len(self._touched), bool)
        for rows, checksums in reversed(self._said):
            if (due := ~done[rows]).any():
                columns = progress.given_from, progress.given_to, progress.given_digest
                for column, values in zip(columns, checksums.up_to(progress.period[rows]), strict=True):
                    column[rows[due]] = np.array(values, column.dtype)[due]
                done[rows] = True
        self._said = []

    def _take_late(self, given: Observations, known_at: datetime) -> tuple[Observations, int]:
        """Add a release that is older than one already stored. It goes into the record, but the later one wins."""
        connection, progress = self.flush(), self.progress
        self._note_checksums()
        current = figures.as_of(connection, given.series)
        older = given.take(np.logical_or(*news(given, figures.as_of(connection, given.series, known_at))))
        serials = dict(zip(older.ids, (progress.serial[progress.rows(older.ids)] + 1).tolist(), strict=True))
        serials = figures.add_earlier(connection, older, known_at, serials)
        displaced = current.take(news(current, figures.as_of(connection, given.series))[1])
        for at, key in enumerate(displaced.ids):
            # The later release repeated these figures, so they were not stored again. Now they need to be.
            row = progress.position[key]
            covered = (displaced.period >= progress.given_from[row]) & (displaced.period <= progress.given_to[row])
            restated = displaced.take(covered & (displaced.row == at))
            figures.add(
                connection, [Addition(restated, instant(int(progress.known_at[row])), np.array([serials[key] + 1]))]
            )
        now = figures.as_of(connection, older.series)
        rows = progress.rows(now.ids)
        progress.serial[rows], progress.period[rows] = [serials[key] + 1 for key in now.ids], _last_figures(now)
        progress.given_digest[rows], self._touched[rows] = "", True
        added, revised = news(now, current)
        return now.take(added | revised), int(revised.sum())

    def _stored_beside(self, given: Observations) -> Observations:
        """The stored figures that these might revise."""
        rows, first = self._members(given).rows, given.first_periods
        by_start: dict[int, list[Series]] = defaultdict(list)
        for at in np.flatnonzero((self.progress.serial[rows] > 0) & (first <= self.progress.period[rows])).tolist():
            by_start[int(first[at])].append(given.series[at])
        return read_from(self.flush(), by_start) if by_start else NO_FIGURES

    def _last_periods(self, changed: Observations, before: Days) -> Days:
        """Of each series, once these are stored. It falls back where the last figures are withdrawn."""
        last = _last_figures(changed)
        last = np.where(before == NO_FIGURE, last, np.maximum(last, before))
        shortened = changed.row[(changed.status == Status.MISSING) & (changed.period == last[changed.row])]
        withdrawn = last.copy()
        for days in _LOOKS_BACK:
            if len(shortened):
                own, since = [changed.series[at] for at in shortened], withdrawn[shortened].min() - days
                last[shortened] = _last_figures(figures.as_of(self.flush(), own, since=int(since)))
                shortened = shortened[last[shortened] == NO_FIGURE]
        return last

    def _describe(self, changed: Observations, release: Release) -> tuple[Observations, bool]:
        """Store new series and new descriptions. Whether a series is a new flow is decided when it first comes."""
        known = self.described
        if self._members(changed).are_described:
            self._taken.append((release.id, changed))
            return changed, False
        if fresh := {member.dataset for member in changed.series if member.id not in known}:
            spans = releases.spans_before(self._connection, release, fresh)
            for earlier in (table for other, table in self._taken if other != release.id):
                spans = flows.spans(earlier, spans)
            changed = flows.marked(changed, spans, known)
            if any(each.new_flow for each in changed.series):
                plain = set().union(*(lives.no_new_flows(self._connection, dataset) for dataset in fresh))
                unmarked = (replace(each, new_flow=False) if each.id in plain else each for each in changed.series)
                changed = replace(changed, series=tuple(unmarked))
        self._taken.append((release.id, changed))
        own = list(changed.series)
        for at, member in enumerate(own):
            if (old := known.get(member.id)) and old.new_flow != member.new_flow:
                own[at] = replace(member, new_flow=old.new_flow)
        different = [member for member in own if known.get(member.id) != member.description]
        redescribed = any(member.id in known for member in different)
        series.save(self._connection, different)
        known.update({member.id: member.description for member in different})
        if different:
            self._members_by_id.clear()
        return replace(changed, series=tuple(own)), redescribed

    def _aligned(self, given: Observations, stored: Days) -> tuple[Observations, Observations]:
        """The figures to store, and the weekly ones to refuse because their weeks start on the wrong day."""
        anchors = np.where(stored == NO_FIGURE, given.first_periods, stored)
        wrong: Bools = (given.period - anchors[given.row]) % 7 != 0
        for (_, frequency, _), own in given.families.items() if wrong.any() else ():
            wrong &= frequency is Frequency.WEEK or ~own[given.row]
        if not wrong.any():
            return given, NO_FIGURES
        amendments = []
        for at in np.unique(given.row[wrong]).tolist():
            span = slice(given.bounds[at], given.bounds[at + 1])
            weekday, amended = self._vote(given.take(span), int(anchors[at]) % 7)
            wrong[span] = (given.period[span] % 7 != weekday) & (given.status[span] != Status.MISSING)
            amendments += amended
        return Observations.concat([*amendments, given.take(~wrong)]), given.take(wrong)

    def _vote(self, given: Observations, weekday: int) -> tuple[int, list[Observations]]:
        """The weekday on which one series' weeks start. It is fixed once two stored figures agree.

        Until then the majority decides, or else the newcomer, so that one mistake cannot block a series for good.
        A figure that is outvoted is withdrawn, and comes back if its weekday wins after all.
        """
        member, stored = given.series[0], figures.as_of(self.flush(), given.series)
        withdrawn = given.take(given.status == Status.MISSING).locate(stored) >= 0
        standing = stored.take((stored.status != Status.MISSING) & ~withdrawn)
        offered = given.period[given.status != Status.MISSING].tolist()
        if len(standing) > 1 or not offered:
            return weekday, []
        outvoted = set(stored.period[stored.flag == _OUTVOTED].tolist())
        votes = Counter(day % 7 for day in dict.fromkeys([*offered, *outvoted, *standing.period.tolist()]))
        weekday = votes.most_common(1)[0][0]
        losers = standing.period[standing.period % 7 != weekday].tolist()
        rows = [(day, np.nan, Status.MISSING, _OUTVOTED) for day in losers]
        rows += [
            (old.period, np.nan if old.value is None else old.value, old.status, old.flag)
            for old in figures.versions(self._connection, member.id)
            if old.period in outvoted and old.period % 7 == weekday and old.flag != _OUTVOTED
        ]
        return weekday, [Observations.build([member], [0] * len(rows), *zip(*rows, strict=True))] if rows else []


def read_from(connection: Connection, by_start: Mapping[int, Sequence[Series]]) -> Observations:
    """The stored figures of each group of series, from its own first period on."""
    parts = [figures.as_of(connection, own, since=start) for start, own in by_start.items()]
    return parts[0] if len(parts) == 1 else Observations.concat(parts)


def _last_figures(table: Observations) -> Days:
    """Each series' last period that has a figure."""
    last = np.full(len(table.series), NO_FIGURE)
    given = table.status != Status.MISSING
    last[table.row[given]] = table.period[given]
    return last
