"""The one notifier. It turns events, faults and the calendar into outbox rows.

A round is one transaction, so an event is marked as dealt with exactly when its messages are queued.
"""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from forenote.alerts import digest, health
from forenote.alerts.changes import Changes
from forenote.alerts.dispatch import Dispatch
from forenote.alerts.routing import is_recent
from forenote.alerts.settings import Messaging
from forenote.store import Connection, marks, messages, pending_notifications, recipients, releases
from forenote.store.pending_notifications import Backlog
from forenote.store.recipients import Recipient

log = logging.getLogger(__name__)

AWAY = timedelta(days=8)
"""After a longer stop, everything goes into one catch-up digest. A weekly `run --once` is no stop."""
LONGEST_HOLD = timedelta(minutes=5)
"""Nothing waits longer for a frame that does not come, or for a lull that does not come."""
LONGEST_FIRST_LOAD = timedelta(hours=6)


@dataclass(frozen=True)
class Moment:
    """What the service knows and the store does not."""

    now: datetime
    polling: Collection[str] = ()
    """The sources that are bringing figures right now."""
    gathering: bool = False
    """Some source has yet to answer since the start, so a summary of them all should wait a little."""
    forecasting: bool = False
    """The forecasts are not up to date yet. The weekly digest waits for them; nothing else does."""
    last_chance: bool = False
    """`run --once`: what is not told now must wait for the next run."""
    workers: bool = False
    """Others store the frames. Without them, a release that is incomplete after its poll was cut short for good."""


def ready(connection: Connection, messaging: Messaging, moment: Moment) -> list[Backlog]:
    """The sources whose events can be told now. It only reads, and is cheap when there are none."""
    return [
        backlog
        for backlog in pending_notifications.backlogs(connection)
        if not _more_may_come(connection, backlog, messaging, moment)
    ]


def _more_may_come(connection: Connection, backlog: Backlog, messaging: Messaging, moment: Moment) -> bool:
    """The same release, poll, or burst of single figures or exclusions may bring more for the same message."""
    now, arrivals, polling = moment.now, backlog.arrivals.values(), backlog.source in moment.polling
    if moment.gathering and backlog.is_first_load(max(backlog.releases.values())):
        return True
    arriving = any(not arrival.complete and is_recent(arrival.last_at, LONGEST_HOLD, now) for arrival in arrivals)
    if arriving and (moment.workers or polling):
        return True
    first = min([arrival.last_at for arrival in arrivals] or backlog.releases.values())
    if not is_recent(first, LONGEST_HOLD if backlog.loaded_at else LONGEST_FIRST_LOAD, now):
        return False
    single = any(arrival.frames == 0 for arrival in arrivals)
    quiet = timedelta(0) if moment.last_chance and not single else messaging.settings.quiet
    latest = (releases.last_stored(connection, backlog.source) if single else None, backlog.releases.get(None))
    return polling or any(is_recent(then, quiet, now) for then in latest)


def notify(connection: Connection, messaging: Messaging, moment: Moment) -> None:
    """One round, in the caller's write transaction."""
    messages.lock(connection)
    now, ran = moment.now, marks.get(connection, marks.RAN)
    present = [
        Recipient(name, audience.name, to) for audience in messaging.audiences for name, to in audience.targets.items()
    ]
    returned = recipients.enrol(connection, present)
    away_since = ran if ran and now - ran > AWAY else None
    if away_since and moment.gathering:
        return
    # A series retires with a release, and a source with the settings.
    pending_notifications.defer_unwatched(connection)
    changes, work = Changes(connection), Dispatch(connection, messaging, now)
    for backlog in ready(connection, messaging, moment):
        changes.take(backlog)
    unsettled = {
        *moment.polling,
        *(backlog.source for backlog in pending_notifications.backlogs(connection)),
    } - changes.sources
    work.withdraw_outdated(changes, unsettled)
    absent = recipients.ids(connection).values() if away_since else returned
    updates = work.decide(changes.facts(messages.episodes_told(connection, absent), unsettled))
    if not moment.gathering:
        work.watches()
    fault_changes = health.review(connection, messaging, now, timedelta(0) if moment.last_chance else health.PATIENCE)
    early = moment.gathering or (moment.forecasting and not away_since)
    digest_due = not early and digest.is_due(connection, messaging, now)
    if away_since:
        work.beds()
        work.catch_up(updates, fault_changes, away_since, digest_due)
    else:
        work.alerts(updates)
        work.beds()
        work.reminders(unsettled)
        digest_due = _send_digests(work, digest_due, rewrite=not (early or unsettled)) and digest_due
        work.notices(fault_changes)
    if digest_due:
        marks.put(connection, marks.DIGEST, now)
    marks.put(connection, marks.RAN, now)


def _send_digests(work: Dispatch, due: bool, rewrite: bool) -> bool:
    """A digest that cannot be made is tried again in the next round, and holds up no alert."""
    try:
        with work.connection.begin_nested():
            work.digests(due, rewrite)
    except Exception:
        log.exception("The digest could not be made")
        return False
    return True
