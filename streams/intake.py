"""Storing figures: those that are new or revised are added, and repeats are not."""

import secrets
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import NamedTuple

import numpy as np

from forenote.core import flows
from forenote.core.periods import Days, Frequency
from forenote.core.records import Bools, Observations, Release, Series, Status
from forenote.store import Connection, figures, instant, microseconds, releases, series
from forenote.store.series import NO_FIGURE, Description, SeriesProgress
from forenote.streams.changes import Digests, news
from forenote.streams.engine import State

_OUTVOTED = "its week starts on another weekday than the rest of its series"


class Cached(NamedTuple):
    """What a process remembers of a series. It holds while the store shows the same version."""

    version: int
    description: Description
    state: State


Cache = Mapping[str, Cached]


@dataclass(frozen=True)
class FrameChange:
    """What one frame did to the stored figures."""

    release: Release
    figures: Observations
    """Those that are current now and were not before."""
    before: list[SeriesProgress | None]
    """For each of their series. None for a new one."""
    revised: int
    refused: Observations
    """Weekly figures whose week starts on another weekday than the rest of their series."""
    redescribed: bool
    """A stored series is described differently, has lost all its figures or has one again."""

    @cached_property
    def reached(self) -> dict[str, int]:
        """The last period of each of its series that has, or just had, a figure."""
        lasts = self.figures.period[self.figures.bounds[1:] - 1].tolist()
        own = zip(self.figures.series, lasts, self.before, strict=True)
        return {one.id: max(last, old.period) if old else last for one, last, old in own}


class Intake:
    """Takes frames of the given series, which it locks, in one transaction. `flush` and `finish` write them."""

    def __init__(self, connection: Connection, ids: Collection[str], now: datetime | None, cache: Cache) -> None:
        """Without `now`, no release counts as late."""
        self._connection, self._now = connection, microseconds(now) if now else 0
        self.progress = series.load_progress(connection, ids, lock=True)
        self.cached = {
            key: one for key, row in self.progress.items() if (one := cache.get(key)) and one.version == row.version
        }
        """What this process remembers of the series that nobody else has changed since."""
        self.described = series.descriptions(connection, self.progress.keys() - self.cached.keys())
        self.described |= {key: one.description for key, one in self.cached.items()}
        self.version = secrets.randbits(62)
        """Each series that this transaction changes gets it, by which other processes know their states outdated."""
        self._touched: set[str] = set()
        self._taken: list[tuple[str, Observations]] = []
        self._unwritten: list[tuple[Observations, datetime, list[int]]] = []

    def take(self, given: Observations, release: Release) -> FrameChange:
        given, refused = self._aligned(given)
        before, stamp = [self.progress.get(one.id) for one in given.series], microseconds(release.known_at)
        # A later release that lies in the future came from a clock that was ahead, and is not really later.
        late = np.array([one is not None and stamp < one.known_at <= self._now for one in before], bool)
        changed, revised = self._take_timely(given.select(~late) if late.any() else given, release.known_at)
        if late.any():
            overdue, revisions = self._take_late(given.select(late), release.known_at)
            changed, revised = Observations.concat([changed, overdue]), revised + revisions
        if changed.series is not given.series:
            earlier = dict(zip((one.id for one in given.series), before, strict=True))
            before = [earlier[one.id] for one in changed.series]
        changed, redescribed = self._describe(changed, release)
        redescribed |= any(
            (old.period == NO_FIGURE) != (self.progress[old.series_id].period == NO_FIGURE) for old in before if old
        )
        return FrameChange(release, changed, before, revised, refused, redescribed)

    def flush(self) -> Connection:
        """Write the figures taken so far. Gives the connection, on which they can be read now."""
        figures.add(self._connection, self._unwritten)
        self._unwritten = []
        return self._connection

    def judged(self, fingerprints: Mapping[str, str]) -> None:
        """These series were judged in this transaction, under these rules."""
        for key, mark in fingerprints.items():
            if (row := self.progress[key]).fingerprint != mark or row.version != self.version:
                self.progress[key] = row._replace(version=self.version, fingerprint=mark)
                self._touched.add(key)

    def finish(self) -> None:
        series.save_progress(self._connection, [self.progress[key] for key in sorted(self._touched)])

    def _take_timely(self, given: Observations, known_at: datetime) -> tuple[Observations, int]:
        digests, before = Digests(given), [self.progress.get(one.id) for one in given.series]
        unseen = given.take(~digests.repeats(before))
        added, revised = news(unseen, self._stored_beside(unseen))
        changed = unseen.take(added | revised)
        serials = {one.id: old.serial + 1 if (old := self.progress.get(one.id)) else 1 for one in changed.series}
        self._unwritten.append((changed, known_at, list(serials.values())))
        reached, stamp = dict(zip(serials, self._last_periods(changed), strict=True)), microseconds(known_at)
        last = [
            reached.get(one.id, old.period if old else NO_FIGURE) for one, old in zip(given.series, before, strict=True)
        ]
        first, reach, digest = digests.up_to(np.array(last, np.int64))
        stretches = zip(first.tolist(), reach.tolist(), digest, strict=True)
        for one, old, period, stretch in zip(given.series, before, last, stretches, strict=True):
            if (key := one.id) in serials:
                judged = self.version, old.fingerprint if old else ""
                self.progress[key] = SeriesProgress(key, serials[key], period, stamp, stamp, *stretch, *judged)
            elif old:
                self.progress[key] = SeriesProgress(key, old.serial, period, stamp, old.changed_at, *stretch, *old[-2:])
            else:
                continue
            self._touched.add(key)
        return changed, int(revised.sum())

    def _take_late(self, given: Observations, known_at: datetime) -> tuple[Observations, int]:
        """Add a release that is older than one already stored. It goes into the record, but the later one wins."""
        connection = self.flush()
        current = figures.as_of(connection, given.series)
        older = given.take(np.logical_or(*news(given, figures.as_of(connection, given.series, known_at))))
        serials = {one.id: self.progress[one.id].serial + 1 for one in older.series}
        serials = figures.add_earlier(connection, older, known_at, serials)
        displaced = current.take(news(current, figures.as_of(connection, given.series))[1])
        for at, one in enumerate(displaced.series):
            # The later release repeated these figures, so they were not stored again. Now they need to be.
            last = self.progress[one.id]
            covered = (displaced.period >= last.given_from) & (displaced.period <= last.given_to)
            restated = displaced.take(covered & (displaced.row == at))
            figures.add(connection, [(restated, instant(last.known_at), [serials[one.id] + 1])])
        now = figures.as_of(connection, older.series)
        for one, period in zip(now.series, _last_figures(now).tolist(), strict=True):
            self.progress[one.id] = self.progress[one.id]._replace(
                serial=serials[one.id] + 1, period=period, given_digest=""
            )
            self._touched.add(one.id)
        added, revised = news(now, current)
        return now.take(added | revised), int(revised.sum())

    def _stored_beside(self, given: Observations) -> Observations:
        """The stored figures that these might revise."""
        by_start: dict[int, list[Series]] = defaultdict(list)
        for one, day in zip(given.series, given.period[given.bounds[:-1]].tolist(), strict=True):
            if (old := self.progress.get(one.id)) and day <= old.period:
                by_start[day].append(one)
        return read_from(self.flush() if by_start else self._connection, by_start)

    def _last_periods(self, changed: Observations) -> list[int]:
        """Of each series, once these are stored. It falls back where the last figures are withdrawn."""
        old = [before.period if (before := self.progress.get(one.id)) else NO_FIGURE for one in changed.series]
        last = np.maximum(_last_figures(changed), np.array(old, np.int64))
        last = np.where(np.equal(old, NO_FIGURE), _last_figures(changed), last)
        shortened = changed.row[(changed.status == Status.MISSING) & (changed.period == last[changed.row])]
        if len(shortened):
            last[shortened] = _last_figures(figures.as_of(self.flush(), [changed.series[at] for at in shortened]))
        return list(last.tolist())

    def _describe(self, changed: Observations, release: Release) -> tuple[Observations, bool]:
        """Store new series and new descriptions. Whether a series is a new flow is decided when it first comes."""
        known = self.described
        if fresh := {one.dataset for one in changed.series if one.id not in known}:
            spans = releases.spans_before(self._connection, release, fresh)
            for earlier in (table for other, table in self._taken if other != release.id):
                spans = flows.spans(earlier, spans)
            changed = flows.marked(changed, spans, known)
        self._taken.append((release.id, changed))
        own, different = list(changed.series), []
        for at, one in enumerate(own):
            old = known.get(one.id)
            if old and old.new_flow != one.new_flow:
                one = own[at] = replace(one, new_flow=old.new_flow)
            if old != (one.role, one.origin, one.place, one.total, one.derived, one.new_flow):
                different.append(one)
        redescribed = any(one.id in known for one in different)
        series.save(self._connection, different)
        known.update({one.id: Description.of(one) for one in different})
        return replace(changed, series=tuple(own)), redescribed

    def _aligned(self, given: Observations) -> tuple[Observations, Observations]:
        """The figures to store, and the weekly ones to refuse because their weeks start on the wrong day."""
        first = given.period[given.bounds[:-1]].tolist()
        anchors = [
            old.period if (old := self.progress.get(one.id)) and old.period != NO_FIGURE else day
            for one, day in zip(given.series, first, strict=True)
        ]
        weekly = np.array([one.frequency is Frequency.WEEK for one in given.series], bool)
        wrong: Bools = weekly[given.row] & ((given.period - np.array(anchors, np.int64)[given.row]) % 7 != 0)
        if not wrong.any():
            return given, given.take(wrong)
        amendments = []
        for at in np.unique(given.row[wrong]).tolist():
            own = slice(given.bounds[at], given.bounds[at + 1])
            weekday, amended = self._vote(given.take(own), anchors[at] % 7)
            wrong[own] = (given.period[own] % 7 != weekday) & (given.status[own] != Status.MISSING)
            amendments += amended
        return Observations.concat([*amendments, given.take(~wrong)]), given.take(wrong)

    def _vote(self, given: Observations, weekday: int) -> tuple[int, list[Observations]]:
        """The weekday on which one series' weeks start. It is fixed once two stored figures agree.

        Until then the majority decides, or else the newcomer, so that one mistake cannot block a series for good.
        A figure that is outvoted is withdrawn, and comes back if its weekday wins after all.
        """
        one, stored = given.series[0], figures.as_of(self.flush(), given.series)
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
            for old in figures.versions(self._connection, one.id)
            if old.period in outvoted and old.period % 7 == weekday and old.flag != _OUTVOTED
        ]
        return weekday, [Observations.build([one], [0] * len(rows), *zip(*rows, strict=True))] if rows else []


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
