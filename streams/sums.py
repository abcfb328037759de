"""Keeping the derived sums in step with their parts.

A frame only notes which periods it changed. Once its release is complete, those periods are summed: from the figures
that the transaction has at hand, and otherwise from the store, where the parts of every partition meet. The sums are
stored and judged like any series. Taking the note and storing the sums are one transaction, so a crash neither loses
nor doubles anything.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from itertools import chain, compress, takewhile
from uuid import uuid4

import numpy as np

from forenote.core import flows, periods
from forenote.core.periods import Frequency
from forenote.core.records import Bools, Observations, Release, Series, Status
from forenote.core.rollups import Rollup, RollupSettings, Summation, plan
from forenote.core.rollups.summing import reach
from forenote.core.verdicts import Event
from forenote.store import Connection, exclusions, figures, lives, releases, rollups, series
from forenote.store.database import Store
from forenote.store.releases import Arrival
from forenote.store.rollups import LockedPlan, Outline, Unsummed
from forenote.store.series import NO_FIGURE
from forenote.streams.at_hand import AtHand
from forenote.streams.intake import FrameChange, Intake
from forenote.streams.processor import Processor

AUTHOR = "Forenote"
"""Of the exclusions that a sum takes over from its parts."""

LULL = timedelta(seconds=1)
"""Inbox messages are summed once none has come for this long, so that a burst is summed whole."""
LONGEST_BURST = timedelta(minutes=1)
LONGEST_WAIT = timedelta(minutes=5)
"""For a frame that does not come, or for workers that do not catch up."""

_FIGURES_AT_ONCE = 300_000
_HISTORY_PERIODS = 1000
_HALF_WEEK = 3
_RUN = 100

Window = tuple[int, int]
_EVERYTHING: Window = (-(1 << 30), 1 << 30)


def unsummed(change: FrameChange, position: int) -> Iterator[Unsummed]:
    """What a frame leaves for the sums to take in."""
    changed, members = change.figures, dict[str, Bools]()
    for (dataset, _, summable), own in changed.families.items():
        if summable:
            members[dataset] = own | members.get(dataset, False)
    for dataset, own in members.items():
        days = np.unique(changed.period[own[changed.row]]).tolist()
        fresh = [changed.ids[at] for at in np.flatnonzero(own & change.fresh).tolist()]
        yield Unsummed(change.release.id, position, dataset, change.release.known_at, days, fresh, change.redescribed)


class LiveSums:
    """It remembers each dataset's plan, and checks with the store that this still holds."""

    def __init__(self, processor: Processor) -> None:
        self._processor = processor
        self._plans: dict[str, tuple[str, list[Rollup]]] = {}

    def take_in(
        self,
        connection: Connection,
        dataset: str,
        release_ids: Iterable[str],
        now: datetime,
        latest: str | None = None,
        at_hand: AtHand | None = None,
    ) -> list[Event]:
        """Sum what these releases changed. The events count as the `latest` one's, by default as the last known's."""
        locked = rollups.lock_plan(connection, dataset)
        update = self._update(connection, locked, release_ids, now, latest, at_hand)
        return update.store(update.release.id) if update else []

    def catch_up(self, store: Store, now: datetime, lagging: bool = True, at_hand: AtHand | None = None) -> None:
        """For workers: take in each release that is complete, in order. `lagging` says that messages may be waiting."""
        with store.read() as connection:
            queues, arrivals = _queues(connection)
        for dataset, queue in queues.items():
            while due := _due(queue, arrivals, now, lagging):
                with store.write() as connection:
                    if arrivals[due[0]].frames:
                        locked = rollups.lock_plan(connection, dataset)
                        if at_hand:
                            at_hand.check(connection)
                        due = self._take_in_turn(connection, locked, due, now, at_hand)
                    else:
                        self.take_in(connection, dataset, due, now)
                del queue[: len(due)]

    def catch_up_at_once(self, connection: Connection, at_hand: AtHand, now: datetime) -> None:
        """Take in the releases that this transaction has completed. Whatever it leaves is for `catch_up`.

        It waits for no lock, since whoever has that may be waiting for the series that this transaction has locked.
        """
        datasets = {note.dataset for note in at_hand.notes}
        queues, arrivals = _queues(connection) if datasets else ({}, {})
        for dataset in sorted(datasets):
            queue = list(takewhile(lambda key: arrivals[key].frames, queues.get(dataset, ())))
            while (due := _due(queue, arrivals, now, True)) and (locked := rollups.lock_free_plan(connection, dataset)):
                del queue[: len(self._take_in_turn(connection, locked, due, now, at_hand))]

    def follow_exclusion(self, connection: Connection, part: Series, days: Iterable[int], now: datetime) -> list[Event]:
        """Leave a period out of the sums that the part distorts in it, and put back what it no longer does."""
        totals = rollups.totals_of(connection, [part.id]).get(part.id)
        if not totals:
            return []
        current = self._plan(connection, rollups.lock_plan(connection, part.dataset))
        update = _Update(connection, self._processor, Release("", part.dataset, now, 0), now, as_of_release=False)
        update.add([rollup for rollup in current if rollup.series.id in totals], days)
        return update.store(None)

    def configure(self, store: Store, settings: RollupSettings, now: datetime) -> int:
        """Put settings in force for every process. Sums that are new bring their past quietly. Gives how many."""
        with store.write() as connection:
            rollups.save_settings(connection, settings.model_dump_json(by_alias=True, exclude_defaults=True))
            datasets, reached = rollups.unplanned(connection), releases.reach(connection)
        count = 0
        for dataset in datasets:
            with store.write() as connection:
                rollups.lock_plan(connection, dataset)
                known_at = max((extent.changed_at for extent in reached.get(dataset, ())), default=now)
                update = _Update(
                    connection, self._processor, Release("", dataset, known_at, 0), now, as_of_release=False
                )
                anew = self._replan(update, set())[1]
                ids = {rollup.series.id for rollup in anew}
                born = ids - releases.latest_periods(connection, ids).keys()
                update.add(anew, None)
                update.store(None)
                rollups.mark_notified(connection, born)
                count += len(born)
        return count

    def _take_in_turn(
        self,
        connection: Connection,
        locked: LockedPlan,
        release_ids: list[str],
        now: datetime,
        at_hand: AtHand | None = None,
    ) -> list[str]:
        """Take in the first release, and with it those after it that only bring later periods. Gives them all.

        A sum depends on no later period, so they are summed at once and then cut apart by period.
        """
        dataset, noted = locked.dataset, defaultdict(list)
        for unsummed in rollups.peek_unsummed(connection, dataset, release_ids) if len(release_ids) > 1 else ():
            noted[unsummed.release_id].append(unsummed)
        if len(release_ids) > 1 and (done := list(takewhile(lambda key: key not in noted, release_ids))):
            return done  # Another worker has taken them in meanwhile.
        turns: list[tuple[Release, int]] = []
        sums = [rollup.series for rollup in self._plan(connection, locked)] if noted else []
        margin = _HALF_WEEK * any(total.frequency is Frequency.WEEK for total in sums)
        lasts = releases.latest_periods(connection, [total.id for total in sums]) if sums else {}
        reached = max((period + margin for period in lasts.values()), default=0)
        for key in release_ids:
            days = [day for change in noted[key] for day in change.periods]
            replans = any(change.new_series or change.redescribed for change in noted[key])
            if not days or replans or (turns and min(days) <= reached):
                break
            reached = max(reached, max(days) + margin)
            turns.append((Release(key, dataset, noted[key][0].known_at, 0), reached))
        taken = [release.id for release, _ in turns] or release_ids[:1]
        if update := self._update(connection, locked, taken, now, taken[-1], at_hand):
            update.store(update.release.id, turns[:-1])
        return taken

    def _update(
        self,
        connection: Connection,
        locked: LockedPlan,
        release_ids: Iterable[str],
        now: datetime,
        latest: str | None,
        at_hand: AtHand | None,
    ) -> "_Update | None":
        """None if another worker has taken them in meanwhile."""
        dataset, settings = locked.dataset, locked.settings
        if not (taken := rollups.take_unsummed(connection, dataset, release_ids)):
            return None
        last = max(taken, key=lambda unsummed: (unsummed.release_id == latest, unsummed.known_at))
        fresh = {key for unsummed in taken for key in unsummed.new_series}
        update = _Update(connection, self._processor, Release(last.release_id, dataset, last.known_at, 0), now)
        if at_hand and at_hand.take_notes(dataset, {unsummed.release_id for unsummed in taken}):
            update.at_hand = at_hand
        anew: list[Rollup] = []
        if fresh or any(unsummed.redescribed for unsummed in taken) or settings != rollups.settings(connection):
            current, anew = self._replan(update, fresh)
        else:
            current = self._plan(connection, locked)
        whole, days = {rollup.series.id for rollup in anew}, {day for unsummed in taken for day in unsummed.periods}
        update.add(anew, None)
        update.add([rollup for rollup in current if rollup.series.id not in whole], days)
        return update

    def _plan(self, connection: Connection, locked: LockedPlan) -> list[Rollup]:
        dataset, version = locked.dataset, locked.version
        if not version or self._plans.get(dataset, ("",))[0] != version:
            self._plans[dataset] = (
                version,
                [rollup for rollup in rollups.of_dataset(connection, dataset) if rollup.addends],
            )
        return self._plans[dataset][1]

    def _replan(self, update: "_Update", fresh: set[str]) -> tuple[list[Rollup], list[Rollup]]:
        """Gives the sums, and those among them that need their whole history summed. `fresh` series have no past."""
        connection, dataset = update.connection, update.release.source
        settings, known = rollups.settings(connection), rollups.summable_series(connection, dataset)
        current, stored = (
            plan(known, RollupSettings.model_validate_json(settings)),
            rollups.stored_plan(connection, dataset),
        )
        ids = {total.key: total.id for total in known if total.derived}  # A renamed sum keeps its id.
        current = [
            replace(rollup, series=rollup.series.with_id(ids.get(rollup.series.key, rollup.series.id)))
            for rollup in current
        ]
        outlines = {rollup.series.id: Outline.of(rollup) for rollup in current}
        different = [rollup for rollup in current if outlines[rollup.series.id] != stored.get(rollup.series.id)]
        rollups.save(connection, different, stored.keys() - outlines.keys())
        update.retire(
            [member for member in known if member.derived and member.id in stored and member.id not in outlines]
        )
        version, sums = uuid4().hex, [rollup for rollup in current if rollup.addends]
        rollups.save_plan(connection, dataset, settings, version)
        self._plans[dataset] = version, sums
        before = {key: outline.addends for key, outline in stored.items()}
        fresh = fresh - lives.beginnings(connection, dataset).keys()
        return sums, [
            rollup
            for rollup in different
            if rollup.addends and outlines[rollup.series.id].addends - fresh != before.get(rollup.series.id)
        ]


@dataclass
class _Update:
    """The sums' figures as they should be, gathered so that they are stored and judged in one step."""

    connection: Connection
    processor: Processor
    release: Release
    now: datetime
    as_of_release: bool = True
    at_hand: AtHand = field(default_factory=AtHand)

    def __post_init__(self) -> None:
        self._figures: list[Observations] = []
        self._exclusions_changed: dict[Series, int] = {}

    def add(self, sums: Sequence[Rollup], days: Iterable[int] | None) -> None:
        """Sum what a change in these periods can affect, or everything."""
        changed = None if days is None else sorted(days)
        for frequency in dict.fromkeys(rollup.series.frequency for rollup in sums):
            own = [rollup for rollup in sums if rollup.series.frequency is frequency]
            for window in [_EVERYTHING] if changed is None else _windows(changed, reach(frequency)):
                self._sum(own, frequency, window)

    def retire(self, sums: Sequence[Series]) -> None:
        """A sum that nobody was told of is removed. Any other keeps its past, and its open alert is withdrawn."""
        told = rollups.told_since(self.connection, [total.id for total in sums]) if sums else {}
        series.remove(self.connection, [total.id for total in sums if total.id not in told])
        for total in sums:
            if (since := told.get(total.id)) is not None:
                self._figures.append(figures.as_of(self.connection, [total], since=since).blanked())

    def store(self, release_id: str | None, earlier: Sequence[tuple[Release, int]] = ()) -> list[Event]:
        """`earlier` are releases before this one, each with the last period that counts as its own."""
        table = flows.marked(Observations.concat(self._figures))
        if not len(table) and not self._exclusions_changed:
            return []
        intake = Intake(self.connection, [total.id for total in table.series], None, self.processor.cache)
        turn = np.searchsorted([last for _, last in earlier], table.period)
        own = [*(release for release, _ in earlier), self.release]
        changes = [intake.take(table.take(turn == at), release) for at, release in enumerate(own)]
        found = self.processor.changes(
            self.connection, intake, changes, [*(release.id for release in own[:-1]), release_id]
        )
        events = [event for part in found for event in part]
        for total, day in self._exclusions_changed.items():
            events += self.processor.anew(self.connection, [total], day, self.now)
        return events

    def _sum(self, sums: Sequence[Rollup], frequency: Frequency, window: Window) -> None:
        own = [rollup.series for rollup in sums]
        progress = releases.latest_periods(self.connection, [total.id for total in own])
        weekdays = {key: period for key, period in progress.items() if period != NO_FIGURE}
        begins = lives.beginnings(self.connection, self.release.source)
        summation = Summation(sums, weekdays, begins, lives.retired(self.connection))
        parts = dict(chain.from_iterable(zip(rollup.addend_ids, rollup.addends, strict=True) for rollup in sums))
        for table, left_out in self._parts(list(parts.values()), window):
            summation.add(table, left_out)
        found, excluded = summation.result()
        margin = _HALF_WEEK * (frequency is Frequency.WEEK)
        first, last = window[0] - margin, window[1] + margin
        inside = (found.period >= first) & (found.period <= last)
        # Most releases only bring later periods, in which no sum has a figure to withdraw.
        reaching = [total for total in own if progress.get(total.id, first - 1) >= first]
        found, stored = found.take(inside), figures.as_of(self.connection, reaching, since=first, until=last)
        self._figures += [found, stored.take(found.locate(stored) < 0).blanked()]
        self._follow_exclusions(own, found, excluded[inside], (first, last), progress)

    def _parts(self, parts: Sequence[Series], window: Window) -> Iterator[tuple[Observations, Bools]]:
        """Their figures in the window, and which are left out. A part that is incomplete in it brings earlier ones."""
        frequency, (first, last) = parts[0].frequency, window
        only = rollups.summable_figures(self.release.source, self.release.known_at if self.as_of_release else None)
        last += 2 * _HALF_WEEK * (frequency is Frequency.WEEK)
        newest = max(first, min(last, rollups.last_period(self.connection, self.release.source, frequency)))
        size = _FIGURES_AT_ONCE // min(_HISTORY_PERIODS, (newest - first) // frequency.days + 1)
        for start in range(0, len(parts), size):
            block = parts[start : start + size]
            table, rest = self.at_hand.split(block, first, last)
            table = Observations.concat(
                [table, figures.as_of(self.connection, rest, since=first, until=last, only=only)]
            )
            left_out = exclusions.mask(self.connection, table)
            # Where no part has a figure there is no sum. But a week that starts just before the window may count in it.
            is_void = len(parts) <= size and frequency is not Frequency.WEEK and (table.status == Status.MISSING).all()
            if window != _EVERYTHING and not is_void:
                # Parts in other blocks may reach further. Within one block, the figures themselves say how far.
                end = int(table.period.max(initial=first)) if len(parts) <= size else newest
                complete = _complete(table, left_out, frequency, (first, end))
                if lacking := [part for part in block if part.id not in complete]:
                    since = first - reach(frequency)
                    earlier = figures.as_of(self.connection, lacking, since=since, until=first - 1, only=only)
                    table = Observations.concat([earlier, table])
                    left_out = exclusions.mask(self.connection, table)
            yield table, left_out

    def _follow_exclusions(
        self, sums: Sequence[Series], found: Observations, excluded: Bools, window: Window, stored: Mapping[str, object]
    ) -> None:
        own = {total.id: total for total in sums}
        wanted = {
            (found.series[at].id, day)
            for at, day in zip(found.row[excluded], found.period[excluded].tolist(), strict=True)
        }
        present = exclusions.by_author(self.connection, AUTHOR)
        present = {(key, day) for key, day in present if key in own and window[0] <= day <= window[1]}
        for key, day in sorted(wanted ^ present):
            if (key, day) in wanted:
                exclusions.add(self.connection, key, [day], AUTHOR, "A part of this sum was left out.", self.now)
            else:
                exclusions.lift(self.connection, key, [day], self.now)
            if key in stored:
                self._exclusions_changed[own[key]] = min(day, self._exclusions_changed.get(own[key], day))


def _queues(connection: Connection) -> tuple[dict[str, list[str]], dict[str, Arrival]]:
    """By dataset, the releases that its sums do not hold yet, the earliest first, and how far each has arrived."""
    queues = {dataset: [key for key, _ in own] for dataset, own in rollups.unsummed_releases(connection).items()}
    return queues, releases.arrivals(connection, chain(*queues.values())) if queues else {}


def _due(queue: Sequence[str], arrivals: Mapping[str, Arrival], now: datetime, lagging: bool) -> list[str]:
    """From the head of the queue: the releases that have arrived, or else a burst of inbox messages that is over."""
    burst = list(takewhile(lambda key: not arrivals[key].frames, queue))
    if not burst:
        waited = {key for key in queue[:_RUN] if now - arrivals[key].last_at >= LONGEST_WAIT}
        return list(
            takewhile(lambda key: 0 < arrivals[key].frames <= arrivals[key].stored or key in waited, queue[:_RUN])
        )
    first, last = (end(arrivals[key].last_at for key in burst) for end in (min, max))
    over = abs(now - last) >= LULL or now - first >= LONGEST_BURST
    return burst if (over and not lagging) or len(burst) < len(queue) or now - first >= LONGEST_WAIT else []


def _windows(days: Sequence[int], reach: int) -> list[Window]:
    """The stretches that changes in these sorted periods can affect."""
    windows: list[Window] = []
    for day in days:
        joins = windows and day - reach <= windows[-1][1]
        windows.append((windows.pop()[0] if joins else day, day + reach))
    return windows


def _complete(table: Observations, excluded: Bools, frequency: Frequency, window: Window) -> set[str]:
    """The series that have a final figure for every period of the window."""
    final = table.complete & ~excluded
    first, last = periods.ordinal(frequency, window).tolist()
    whole = np.bincount(table.row[final], minlength=len(table.series)) == last - first + 1
    whole &= (table.first_periods == window[0]) & (table.last_periods == window[1])
    return set(compress(table.ids, whole.tolist()))
