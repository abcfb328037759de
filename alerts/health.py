"""Watches the monitor itself: failing and overdue sources, series that stop, and channels that take nothing."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import numpy as np
from sqlalchemy import Connection, select

from forenote.alerts import freshness
from forenote.alerts.settings import Messaging
from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Role, Series, Status
from forenote.reports import words
from forenote.reports.titles import name_of
from forenote.store import faults, outbox, releases, series, silences, sources, verdicts
from forenote.store.faults import Fault, Trouble
from forenote.store.releases import Reach
from forenote.store.sources import SourceState
from forenote.store.tables import monitor

PATIENCE = timedelta(minutes=10)
"""A running service retries for this long before it troubles anyone with a failure."""
DEAD_AFTER_ATTEMPTS = 3
BEHIND_DAYS = {Frequency.DAY: 7, Frequency.WEEK: 14, Frequency.MONTH: 59}
"""A series is overdue once its source has gone on this far without it."""
REGULAR_PERIODS, REGULAR_SHARE = 14, 0.6

Known = Mapping[tuple[Trouble, str], Fault]


@dataclass(frozen=True)
class Turn:
    """What went wrong and what came right since the last look."""

    begun: Sequence[Fault] = ()
    ended: Sequence[Fault] = ()


def review(connection: Connection, messaging: Messaging, now: datetime, patience: timedelta) -> Turn:
    """Bring the stored faults up to date."""
    known = {one.key: one for one in faults.current(connection)}
    states, reaches = sources.states(connection), releases.reach(connection)
    present = list(_dead_targets(connection, messaging, now, patience))
    watched = set()
    for name in {*states, *reaches}:
        state = states.get(name, SourceState(name))
        if freshness.is_watched(state, messaging):
            watched.add(name)
            _note_changes(connection, state, reaches.get(name, []), messaging, now)
            present += _source_faults(connection, state, reaches.get(name, []), known, messaging, now, patience)
    keys = {one.key for one in present}
    begun, ended = [one for one in present if one.key not in known], [known[key] for key in known if key not in keys]
    faults.change(connection, begun, ended)
    for changed, since in ((ended, None), (begun, now)):
        for one in changed:
            if one.kind is Trouble.OVERDUE:
                sources.save(connection, one.source, overdue_since=since)
    targets = {target for audience in messaging.audiences for target in audience.targets}
    # What was merely taken out of the settings has not recovered.
    recovered = [
        one for one in ended if (one.subject in targets if one.kind is Trouble.CHANNEL else one.source in watched)
    ]
    return Turn(sorted(begun, key=lambda one: (one.source, one.text)), recovered)


def _note_changes(
    connection: Connection, state: SourceState, reaches: Sequence[Reach], messaging: Messaging, now: datetime
) -> None:
    changed_at = max((one.changed_at for one in reaches), default=None)
    if changed_at != state.changed_at:
        sources.save(connection, state.name, changed_at=changed_at)
    # Nobody polls what another system sends, so its first load ends with its first lull.
    if not state.kind and not state.loaded_at and changed_at and now - changed_at >= messaging.settings.quiet:
        sources.save(connection, state.name, loaded_at=changed_at)


def _source_faults(
    connection: Connection,
    state: SourceState,
    reaches: Sequence[Reach],
    known: Known,
    messaging: Messaging,
    now: datetime,
    patience: timedelta,
) -> Iterator[Fault]:
    name = state.name
    if state.failure and state.failing_since and state.polled_at:
        settled = state.polled_at - state.failing_since >= patience
        if settled or not state.succeeded_at or (Trouble.FAILING, name) in known:
            yield Fault(Trouble.FAILING, name, name, state.failure, state.failing_since)
    if not reaches or not (changes := releases.changes(connection, name, freshness.GAPS_REMEMBERED + 1)):
        return
    reach, before = reaches[0], known.get((Trouble.OVERDUE, name))
    # Only a poll that found nothing shows a source overdue. The monitor may itself have been away.
    looked = (state.succeeded_at if state.kind else now) or changes[0]
    if before and changes[0] <= before.since:
        yield before
    elif not state.failure and looked >= freshness.overdue_at(reach, changes, messaging.delays.get(name)):
        latest = periods.in_words(reach.frequency, reach.period)
        text = f"Nothing new since {words.moment(changes[0], messaging.zone)}. Its figures end with {latest}."
        yield Fault(Trouble.OVERDUE, name, name, text, now)
    for one in reaches:
        yield from _silent_series(connection, name, one, changes[0], known, now)


def _silent_series(
    connection: Connection, source: str, reach: Reach, changed_at: datetime, known: Known, now: datetime
) -> Iterator[Fault]:
    frequency, progress, table = reach.frequency, monitor.progress.c, monitor.series
    query = select(table, progress.period, progress.changed_at).join(monitor.progress, progress.series_id == table.c.id)
    alike = (table.c.dataset == source, table.c.frequency == frequency.value, table.c.role == Role.COUNT.value)
    candidates: dict[Series, int] = {}
    for row in connection.execute(query.where(*alike, progress.period <= reach.period - BEHIND_DAYS[frequency])):
        before, idle = known.get((Trouble.SILENT, row.id)), changed_at - row.changed_at
        # Some offices always report late, and some series had ended before the monitor first saw them.
        was_current = reach.period - row.period - idle.days <= 2 * BEHIND_DAYS[frequency]
        if before and row.changed_at <= before.since:
            yield before
        elif was_current and idle >= timedelta(days=BEHIND_DAYS[frequency] - 1):
            candidates[series.from_row(row)] = row.period
    in_force = silences.active(connection, now) if candidates else []
    for one in _regular(connection, candidates, frequency):
        if not silences.covering(in_force, one):
            text = f"{name_of(one)}: no figure after {periods.in_words(frequency, candidates[one])}"
            yield Fault(Trouble.SILENT, one.id, source, text, now)


def _regular(connection: Connection, last_periods: Mapping[Series, int], frequency: Frequency) -> list[Series]:
    """Those that had a figure in most of their last periods. One that comes now and then is never overdue."""
    if not last_periods:
        return []
    start = periods.after(frequency, min(last_periods.values()), -REGULAR_PERIODS)
    figures = verdicts.load(connection, list(last_periods), start).observations
    first = periods.shift(frequency, [last_periods[one] for one in figures.series], -REGULAR_PERIODS)
    recent = (figures.period > first[figures.row]) & (figures.status != Status.MISSING)
    counts = Counter(np.asarray(figures.row[recent]).tolist())
    return [one for at, one in enumerate(figures.series) if counts[at] >= REGULAR_SHARE * REGULAR_PERIODS]


def _dead_targets(connection: Connection, messaging: Messaging, now: datetime, patience: timedelta) -> Iterator[Fault]:
    targets = {target for audience in messaging.audiences for target in audience.targets}
    for one in outbox.pending(connection):
        if one.target in targets and one.attempts >= DEAD_AFTER_ATTEMPTS and now - (one.failed_at or now) >= patience:
            targets.remove(one.target)
            yield Fault(Trouble.CHANNEL, one.target, "", one.error or "", one.failed_at or now)
