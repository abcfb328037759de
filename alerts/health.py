"""Watches the monitor itself: failing, held and overdue sources, series that stop, and channels that take nothing."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from forenote.alerts.lateness import GAPS_REMEMBERED, Lateness, habit, never_reported
from forenote.alerts.pairs import drifts
from forenote.alerts.settings import Messaging
from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.reports import words
from forenote.store import Connection, faults, freshness, outbox, publications, releases, sources
from forenote.store.faults import Fault, Trouble
from forenote.store.releases import Reach
from forenote.store.sources import SourceState

PATIENCE = timedelta(minutes=10)
"""A running service retries for this long before it troubles anyone with a failure."""
DEAD_AFTER_ATTEMPTS = 3
TWO_PERIODS = {
    Frequency.DAY: timedelta(days=4),  # Two days would be every weekend.
    Frequency.WEEK: timedelta(weeks=2),
    Frequency.MONTH: timedelta(days=62),
}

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
    if publications.waiting(connection, name):  # While a release is being stored, some series only seem late.
        yield from (fault for fault in known.values() if (fault.kind, fault.source) == (Trouble.SILENT, name))
        return
    late = [Lateness(connection, name, each, now) for each in reaches]
    said = [*(each.lacking(messaging.mask) for each in late), never_reported(connection, name, state.declared)]
    if (lacking := " ".join(filter(None, said)) or None) != state.lacking:
        sources.save(connection, name, lacking=lacking)
    for each in late:
        yield from each.stopped(changes[0], known)


def _overdue_at(reach: Reach, changes: Sequence[datetime], delay: timedelta | None) -> datetime:
    """`changes` are the last times that the source brought something, the latest first."""
    patience = TWO_PERIODS[reach.frequency]
    usual = habit(changes)  # Daily figures may come once a week.
    if delay is None:
        return changes[0] + max(patience, usual)
    next_ends = freshness.end_of(reach.frequency, periods.after(reach.frequency, reach.period))
    return max(next_ends + delay + patience / 2, changes[0] + max(patience / 2, usual))


def _dead_targets(connection: Connection, messaging: Messaging, now: datetime, patience: timedelta) -> Iterator[Fault]:
    targets = {target for audience in messaging.audiences for target in audience.targets}
    for one in outbox.pending(connection):
        if one.target in targets and one.attempts >= DEAD_AFTER_ATTEMPTS and now - (one.failed_at or now) >= patience:
            targets.remove(one.target)
            yield Fault(Trouble.CHANNEL, one.target, "", one.error or "", one.failed_at or now)
