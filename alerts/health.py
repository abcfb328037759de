"""Watches the monitor itself: failing, held and overdue sources, series that stop, and channels that take nothing."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import pairwise

import numpy as np

from forenote.alerts.pairs import drifts
from forenote.alerts.settings import Messaging
from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Series, Status
from forenote.reports import words
from forenote.reports.titles import name_of
from forenote.store import Connection, faults, freshness, outbox, releases, silences, sources, verdicts
from forenote.store.faults import Fault, Trouble
from forenote.store.releases import Reach
from forenote.store.sources import SourceState

PATIENCE = timedelta(minutes=10)
"""A running service retries for this long before it troubles anyone with a failure."""
DEAD_AFTER_ATTEMPTS = 3
BEHIND_DAYS = {Frequency.DAY: 7, Frequency.WEEK: 14, Frequency.MONTH: 59}
"""A series is overdue once its source has gone on this far without it."""
REGULAR_PERIODS, REGULAR_SHARE = 14, 0.6
TWO_PERIODS = {
    Frequency.DAY: timedelta(days=4),  # Two days would be every weekend.
    Frequency.WEEK: timedelta(weeks=2),
    Frequency.MONTH: timedelta(days=62),
}
GAPS_REMEMBERED = 8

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
    watched, held = set(), freshness.held_sources(connection)
    for name in {*states, *reaches}:
        state = states.get(name, SourceState(name))
        if not state.retired:
            watched.add(name)
            _note_changes(connection, state, reaches.get(name, []), messaging, now)
            present += _reading_faults(state, held.get(name), known, now, patience)
            if name in reaches:
                present += _late_faults(connection, state, reaches[name], name in held, known, messaging, now)
    present += drifts(connection, messaging.settings.pairs, now)
    keys = {one.key for one in present}
    begun, ended = [one for one in present if one.key not in known], [known[key] for key in known if key not in keys]
    # A fault is reported once, but the digest and the page say how it stands now.
    standing = {one.key: replace(known.get(one.key, one), text=one.text) for one in present}
    if standing != known:
        faults.save(connection, standing.values())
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


def _reading_faults(
    state: SourceState, held: str | None, known: Known, now: datetime, patience: timedelta
) -> Iterator[Fault]:
    name = state.name
    if state.failure and state.failing_since and state.polled_at:
        settled = abs(state.polled_at - state.failing_since) >= patience
        if settled or not state.succeeded_at or (Trouble.FAILING, name) in known:
            yield Fault(Trouble.FAILING, name, name, state.failure, state.failing_since)
    if held:
        advice = "None of it is stored. Mend it at the source, or decide with `forenote releases`."
        yield Fault(Trouble.HELD, name, name, f"{held} {advice}", now)
    if state.newest_rejected:
        yield Fault(Trouble.REJECTED, name, name, state.newest_rejected, now)


def _late_faults(
    connection: Connection,
    state: SourceState,
    reaches: Sequence[Reach],
    held: bool,
    known: Known,
    messaging: Messaging,
    now: datetime,
) -> Iterator[Fault]:
    name = state.name
    if not (changes := sources.changes(connection, name, now, GAPS_REMEMBERED + 1)):
        return
    reach, before = reaches[0], known.get((Trouble.OVERDUE, name))
    # Only a poll that found nothing shows a source overdue. The monitor may itself have been away.
    looked = min((state.succeeded_at if state.kind else now) or changes[0], now)
    if before and changes[0] <= before.since <= now:
        yield before
    elif not (state.failure or held) and looked >= _overdue_at(reach, changes, state.delay):
        latest = periods.in_words(reach.frequency, reach.period)
        text = f"Nothing new since {words.moment(changes[0], messaging.zone)}. Its figures end with {latest}."
        yield Fault(Trouble.OVERDUE, name, name, text, now)
    for one in reaches:
        yield from _silent_series(connection, name, one, changes[0], known, now)


def _overdue_at(reach: Reach, changes: Sequence[datetime], delay: timedelta | None) -> datetime:
    """`changes` are the last times that the source brought something, the latest first."""
    patience = TWO_PERIODS[reach.frequency]
    # Daily figures may come once a week. A gap that has come twice is a habit.
    gaps = sorted(later - earlier for later, earlier in pairwise(changes))
    habit = gaps[-2] * 1.5 if len(gaps) > 1 else timedelta(0)
    if delay is None:
        return changes[0] + max(patience, habit)
    next_ends = freshness.end_of(reach.frequency, periods.after(reach.frequency, reach.period))
    return max(next_ends + delay + patience / 2, changes[0] + max(patience / 2, habit))


def _silent_series(
    connection: Connection, source: str, reach: Reach, changed_at: datetime, known: Known, now: datetime
) -> Iterator[Fault]:
    frequency, candidates = reach.frequency, dict[Series, int]()
    for one, period, last_change in sources.behind(
        connection, source, frequency, reach.period - BEHIND_DAYS[frequency]
    ):
        before, idle = known.get((Trouble.SILENT, one.id)), changed_at - last_change
        # Some offices always report late, and some series had ended before the monitor first saw them.
        was_current = reach.period - period - idle.days <= 2 * BEHIND_DAYS[frequency]
        if before and last_change <= before.since <= now:
            yield before
        elif was_current and idle >= timedelta(days=BEHIND_DAYS[frequency] - 1):
            candidates[one] = period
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
