"""Watches the monitor itself: failing, held and overdue sources, series that stop, and channels that take nothing."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta

from forenote.alerts import release_news
from forenote.alerts.lateness import GAPS_REMEMBERED, Lateness, habit, never_reported
from forenote.alerts.pairs import drifts
from forenote.alerts.settings import Messaging
from forenote.core import periods, phrases
from forenote.reports import phrases as worded
from forenote.reports.sum_masking import SumMask
from forenote.store import Connection, faults, freshness, outbox, publications, release_log, releases, sources
from forenote.store.faults import Fault, Trouble
from forenote.store.releases import Reach
from forenote.store.sources import SourceState

PATIENCE = timedelta(minutes=10)
"""A running service retries for this long before it troubles anyone with a failure."""
DEAD_AFTER_ATTEMPTS = 3

Known = Mapping[tuple[Trouble, str], Fault]


@dataclass(frozen=True)
class FaultChanges:
    """What went wrong and what came right since the last look."""

    begun: Sequence[Fault] = ()
    ended: Sequence[Fault] = ()
    """With analysts' decisions on releases. A fault that ended without coming right has no text."""


def review(connection: Connection, messaging: Messaging, now: datetime, patience: timedelta) -> FaultChanges:
    """Bring the stored faults up to date."""
    known = {fault.key: fault for fault in faults.current(connection)}
    states, reaches = sources.states(connection), releases.reach(connection)
    present = list(_dead_targets(connection, messaging, now, patience))
    watched, held, holds = set(), freshness.held_sources(connection), release_log.held(connection)
    for name in {*states, *reaches}:
        state = states.get(name, SourceState(name))
        if not state.retired:
            watched.add(name)
            _note_changes(connection, state, reaches.get(name, []), messaging, now)
            own = [release for release in holds if release.source == name]
            present += _reading_faults(state, known, now, patience)
            present += release_news.rises(own, messaging.mask, now)
            if own:
                advice = phrases.gettext(
                    "None of it is stored. Mend it at the source, or decide with `forenote releases`."
                )
                text = phrases.join(" ", (held[name], advice))
                present.append(Fault(Trouble.HELD, name, name, text, now, release_news.page_of(own[0])))
            if name in reaches:
                present += _late_faults(connection, state, reaches[name], name in held, known, messaging, now)
    present += drifts(connection, messaging.settings.pairs, now)
    keys = {fault.key for fault in present}
    begun, ended = (
        [fault for fault in present if fault.key not in known],
        [known[key] for key in known if key not in keys],
    )
    # A fault is reported once, but the digest and the page say how it stands now.
    standing = {fault.key: replace(known.get(fault.key, fault), text=fault.text) for fault in present}
    if standing != known:
        faults.save(connection, standing.values())
    for changed, since in ((ended, None), (begun, now)):
        for fault in changed:
            if fault.kind is Trouble.OVERDUE:
                sources.save(connection, fault.source, overdue_since=since)
    targets = {target for audience in messaging.audiences for target in audience.targets}
    # What was merely taken out of the settings has not recovered.
    recovered = [
        fault
        for fault in ended
        if (fault.subject in targets if fault.kind is Trouble.CHANNEL else fault.source in watched)
    ]
    return _with_decisions(connection, sorted(begun, key=lambda fault: fault.source), recovered, present)


def _with_decisions(
    connection: Connection, begun: Sequence[Fault], ended: Sequence[Fault], present: Sequence[Fault]
) -> FaultChanges:
    """A hold that was decided, or whose file was taken away, has not recovered. The decision is told in its place."""
    decisions = list(release_news.take_decisions(connection))
    decided, alike = {decision.source for decision in decisions}, (Trouble.HELD, Trouble.INCOMPLETE)
    unmended = decided | {fault.source for fault in present if fault.kind in alike}
    ended = [
        replace(fault, text="") if fault.kind in alike and fault.source in unmended else fault
        for fault in ended
        if fault.kind is not Trouble.RISE
    ]
    begun = [fault for fault in begun if fault.kind is not Trouble.INCOMPLETE or fault.source not in decided]
    return FaultChanges(begun, [*decisions, *ended])


def _note_changes(
    connection: Connection, state: SourceState, reaches: Sequence[Reach], messaging: Messaging, now: datetime
) -> None:
    changed_at = max((reach.changed_at for reach in reaches), default=None)
    if changed_at != state.changed_at:
        sources.save(connection, state.name, changed_at=changed_at)
    # Nobody polls what another system sends, so its first load ends with its first lull.
    if not state.kind and not state.loaded_at and changed_at and now - changed_at >= messaging.settings.quiet:
        sources.save(connection, state.name, loaded_at=changed_at)


def _reading_faults(state: SourceState, known: Known, now: datetime, patience: timedelta) -> Iterator[Fault]:
    name = state.name
    if state.failure and state.failing_since and state.polled_at:
        settled = abs(state.polled_at - state.failing_since) >= patience
        if settled or not state.succeeded_at or (Trouble.FAILING, name) in known:
            yield Fault(Trouble.FAILING, name, name, state.failure, state.failing_since)
    if state.left_out:
        yield Fault(Trouble.INCOMPLETE, name, name, state.left_out, now, "/sources")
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
        text = phrases.gettext(
            "Nothing new since %(moment)s. Its figures end with %(period)s.",
            moment=worded.moment(changes[0], messaging.zone),
            period=phrases.period(reach.frequency, reach.period),
        )
        yield Fault(Trouble.OVERDUE, name, name, text, now)
    if publications.waiting(connection, name):  # While a release is being stored, some series only seem late.
        yield from (fault for fault in known.values() if (fault.kind, fault.source) == (Trouble.SILENT, name))
        return
    late = [Lateness(connection, name, each, now) for each in reaches]
    mask = SumMask.begin(connection, messaging.settings.mask_below, exact_sums=False)  # Any message may quote it.
    said = [*(each.lacking(mask) for each in late), never_reported(connection, name, state.declared)]
    if (lacking := phrases.join(" ", said) or None) != state.lacking:
        sources.save(connection, name, lacking=lacking)
    for each in late:
        yield from each.stopped(changes[0], known)


def _overdue_at(reach: Reach, changes: Sequence[datetime], delay: timedelta | None) -> datetime:
    """`changes` are the last times that the source brought something, the latest first."""
    patience = timedelta(days=reach.frequency.calendar.patience_days)
    usual = habit(changes)  # Daily figures may come once a week.
    if delay is None:
        return changes[0] + max(patience, usual)
    next_ends = freshness.end_of(reach.frequency, periods.after(reach.frequency, reach.period))
    return max(next_ends + delay + patience / 2, changes[0] + max(patience / 2, usual))


def _dead_targets(connection: Connection, messaging: Messaging, now: datetime, patience: timedelta) -> Iterator[Fault]:
    targets = {target for audience in messaging.audiences for target in audience.targets}
    for delivery in outbox.pending(connection):
        if (
            delivery.target in targets
            and delivery.attempts >= DEAD_AFTER_ATTEMPTS
            and now - (delivery.failed_at or now) >= patience
        ):
            targets.remove(delivery.target)
            yield Fault(Trouble.CHANNEL, delivery.target, "", delivery.error or "", delivery.failed_at or now)
