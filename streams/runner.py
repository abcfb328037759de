"""Runs the engine against the store. The embedded service and the Kafka workers both come through here.

`Runner.apply` does all of this in its caller's one transaction, so a frame counts wholly or not at all:

1. Pass over the frames that are stored already.
2. Lock their series, and add those figures that are new or revised.
3. Judge what changed, and write verdicts, events and episodes.
4. Note each frame, and what it leaves for the derived sums to take in.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import repeat
from operator import le

import numpy as np

from forenote.core import flows
from forenote.core.records import Frame, Series
from forenote.core.rollups import RollupSettings
from forenote.core.verdicts import Event, Note, Wording
from forenote.detectors.rules import Policy
from forenote.store import (
    Connection,
    confirmations,
    exclusions,
    figures,
    releases,
    renames,
    rollups,
    series,
    states,
    verdicts,
)
from forenote.store.database import Store
from forenote.store.releases import StoredFrame
from forenote.store.rollups import Unsummed
from forenote.streams import sums
from forenote.streams.at_hand import AtHand
from forenote.streams.intake import FrameChange, Intake
from forenote.streams.processor import Processor, fingerprints

_REFRESH_SERIES = 300
_JOINED_FIGURES = 100_000


@dataclass(frozen=True)
class Applied:
    """What a frame changed."""

    new_series: int = 0
    added: int = 0
    revised: int = 0
    refusals: Sequence[tuple[str, int]] = ()
    """The series' id and the period of each weekly figure whose week starts on another weekday than the rest."""
    events: list[Event] = field(default_factory=list)
    sum_events: list[Event] = field(default_factory=list)
    """Of the derived sums, where this frame completed its release."""

    @property
    def refused(self) -> int:
        return len(self.refusals)


class Runner:
    """Keep one for as long as figures keep coming: it remembers the engine's states, which makes it quicker."""

    def __init__(self, policy: Policy, word: Wording) -> None:
        self.processor = Processor(policy, word)
        self.sums = sums.LiveSums(self.processor)

    def apply(
        self, connection: Connection, frames: Sequence[Frame], now: datetime, at_hand: AtHand | None = None
    ) -> list[Applied]:
        """Frames that only carry their series further are judged in one step. The sums are left to `sums`."""
        had = releases.stored_frames(connection, (frame.release.id for frame in frames if frame.release.frames))
        new = {}
        for at, frame in enumerate(frames):
            if (frame.release.id, frame.index) not in had:
                had.add((frame.release.id, frame.index))
                new[at] = frame
        for at, frame in new.items() if renames.are_any(connection) else ():
            new[at] = replace(frame, observations=renames.resolve(connection, frame.observations))
        applied = [Applied() for _ in frames]
        for run in _runs(new):
            ids = set().union(*(new[at].observations.ids for at in run))
            intake = Intake(connection, ids, now, self.processor.cache)
            changes = [intake.take(new[at].observations, new[at].release) for at in run]
            found = self.processor.changes(connection, intake, changes, [change.release.id for change in changes])
            for at, change, events in zip(run, changes, found, strict=True):
                applied[at] = _applied(change, events)
            done = [(new[at], change, applied[at]) for at, change in zip(run, changes, strict=True)]
            notes = _note(connection, done, now)
            if at_hand:
                at_hand.add(intake, changes, notes)
        return applied

    def apply_and_sum(self, connection: Connection, frame: Frame, now: datetime) -> Applied:
        """For a writer that stores a release's frames one after another. The last brings the sums up to date."""
        at_hand = AtHand()
        (applied,), release = self.apply(connection, [frame], now, at_hand), frame.release
        if release.frames > 1 and len(releases.stored_frames(connection, [release.id])) < release.frames:
            return applied
        datasets, events = {member.dataset for member in frame.observations.series}, []
        for dataset, waiting in rollups.unsummed_releases(connection).items():
            if dataset in datasets or release.id in dict(waiting):
                events += self.sums.take_in(connection, dataset, dict(waiting), now, release.id, at_hand)
        return replace(applied, sum_events=events)

    def exclude(
        self, connection: Connection, chosen: Series, periods: Sequence[int], author: str, reason: str, now: datetime
    ) -> list[Event]:
        """Leave periods out of a series' baseline and the sums that they distort. Alerts on them are retracted."""
        exclusions.add(connection, chosen.id, periods, author, reason, now)
        return self._follow_exclusion(connection, chosen, periods, now)

    def include(self, connection: Connection, chosen: Series, periods: Sequence[int], now: datetime) -> list[Event]:
        """Undo `exclude`."""
        exclusions.lift(connection, chosen.id, periods, now)
        return self._follow_exclusion(connection, chosen, periods, now)

    def confirm(self, connection: Connection, chosen: Series, periods: Sequence[int], now: datetime) -> list[Event]:
        """Vouch for these periods' figures, and for the sums that are doubted because of them."""
        events = []
        totals = series.by_id(connection, rollups.totals_of(connection, [chosen.id]).get(chosen.id, ()))
        own = figures.as_of(connection, [chosen], since=min(periods), until=max(periods))
        own = own.take(np.isin(own.period, periods) & ~np.isnan(own.value))
        stored = verdicts.load(connection, list(totals.values()), min(periods))
        sums_of = stored.observations
        part = np.array([dict(zip(own.period, own.value, strict=True)).get(day, np.nan) for day in sums_of.period])
        doubted = sums_of.take((stored.note & Note.SUSPECT > 0) & (2 * part >= sums_of.value))
        for vouched in filter(len, (own, doubted)):
            confirmations.add(connection, vouched, now)
            events += self.processor.anew(connection, vouched.series, int(vouched.period.min()), now)
        return events

    def refresh(self, store: Store, now: datetime, settings: RollupSettings | None = None) -> int:
        """Bring every series under today's rules and version, without raising past alerts. Gives how many needed it.

        `settings` decide the derived sums from now on, for every process. Without them, the stored ones stay.
        """
        with store.read() as connection:
            known, marks = series.find(connection), states.fingerprints(connection)
            settings = settings or RollupSettings.model_validate_json(rollups.settings(connection))
        stale = [
            member
            for member, mark in zip(known, fingerprints(known, self.processor.policy), strict=True)
            if marks.get(member.id) != mark
        ]
        for start in range(0, len(stale), _REFRESH_SERIES):
            with store.write() as connection:
                self.processor.anew(connection, stale[start : start + _REFRESH_SERIES], None, now)
                series.save(connection, stale[start : start + _REFRESH_SERIES])  # A new version may word titles anew.
        added = self.sums.configure(store, settings, now)
        self.sums.catch_up(store, now)  # A release may have been cut short when the last process ended.
        return len(stale) + added

    def _follow_exclusion(
        self, connection: Connection, chosen: Series, periods: Sequence[int], now: datetime
    ) -> list[Event]:
        events = self.processor.anew(connection, [chosen], min(periods), now)
        return events + self.sums.follow_exclusion(connection, chosen, periods, now)


def _runs(frames: dict[int, Frame]) -> list[list[int]]:
    """A frame that goes back over what an earlier one of the run gave starts a new run."""
    runs: list[list[int]] = []
    reached: dict[str, int] = {}
    size = _JOINED_FIGURES
    for at, frame in frames.items() if len(frames) > 1 else ():
        table = frame.observations
        back = any(map(le, table.first_periods.tolist(), map(reached.get, table.ids, repeat(series.NEVER))))
        if back or size >= _JOINED_FIGURES:
            runs.append([])
            reached, size = {}, 0
        runs[-1].append(at)
        reached.update(zip(table.ids, table.last_periods.tolist(), strict=True))
        size += len(table)
    return runs or [[at] for at in frames]


def _applied(change: FrameChange, events: list[Event]) -> Applied:
    left = change.refused
    refusals = [(left.series[row].id, day) for row, day in zip(left.row.tolist(), left.period.tolist(), strict=True)]
    return Applied(int(change.fresh.sum()), len(change.figures) - change.revised, change.revised, refusals, events)


def _note(connection: Connection, done: Sequence[tuple[Frame, FrameChange, Applied]], now: datetime) -> list[Unsummed]:
    """Gives what the frames leave for the sums."""
    rows = []
    for frame, _, applied in done:
        release, counts = frame.release, (applied.new_series, applied.added, applied.revised, applied.refused)
        rows.append(
            StoredFrame(release.id, frame.index, release.frames, release.source, release.known_at, now, *counts)
        )
    releases.add_spans(connection, [(frame, flows.spans(change.figures)) for frame, change, _ in done])
    releases.add_frames(connection, rows)
    notes = [unsummed for frame, change, _ in done for unsummed in sums.unsummed(change, frame.index)]
    rollups.add_unsummed(connection, notes)
    return notes
