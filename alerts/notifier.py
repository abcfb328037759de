"""The one notifier. It turns events, faults and the calendar into outbox rows.

A round is one transaction, so an event is marked as dealt with exactly when its messages are queued.
"""

import logging
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection

from forenote.alerts import digest, health, news
from forenote.alerts.dispatch import Dispatch
from forenote.alerts.news import Waiting
from forenote.alerts.settings import Messaging
from forenote.store import marks, messages, releases

log = logging.getLogger(__name__)

AWAY = timedelta(days=8)
"""After a longer stop, everything goes into one catch-up digest. A weekly `run --once` is no stop."""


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


def ready(connection: Connection, messaging: Messaging, moment: Moment) -> list[Waiting]:
    """The sources whose events can be told now. It only reads, and is cheap when there are none."""
    found = []
    for batch in news.waiting(connection):
        loose = any(one.frames == 0 for one in batch.arrivals.values())
        last_loose = releases.last_stored(connection, batch.source) if loose else None
        quiet = timedelta(0) if moment.last_chance and not loose else messaging.settings.quiet
        polling = batch.source in moment.polling
        arriving = (moment.workers or polling) and news.is_arriving(batch, moment.now)
        wait = arriving or news.more_may_come(batch, moment.now, quiet, polling, last_loose)
        if not wait and not (moment.gathering and batch.only_first_load):
            found.append(batch)
    return found


def notify(connection: Connection, messaging: Messaging, moment: Moment) -> None:
    """One round, in the caller's write transaction."""
    messages.lock(connection)
    now, ran = moment.now, marks.get(connection, marks.RAN)
    away_since = ran if ran and now - ran > AWAY else None
    if away_since and moment.gathering:
        return
    work = Dispatch(connection, messaging, now)
    stories = [story for batch in ready(connection, messaging, moment) for story in news.take(connection, batch)]
    work.withdraw_held(stories)
    sends = work.route(stories)
    turn = health.review(connection, messaging, now, timedelta(0) if moment.last_chance else health.PATIENCE)
    early = moment.gathering or (moment.forecasting and not away_since)
    digest_due = not early and digest.is_due(connection, messaging, now)
    if away_since:
        work.catch_up(sends, turn, away_since, digest_due)
    else:
        work.alerts(sends)
        work.reminders()
        digest_due = digest_due and _send_digests(work)
        work.notices(turn)
    if digest_due:
        marks.put(connection, marks.DIGEST, now)
    marks.put(connection, marks.RAN, now)


def _send_digests(work: Dispatch) -> bool:
    """A digest that cannot be made is tried again in the next round, and holds up no alert."""
    try:
        with work.connection.begin_nested():
            work.digests()
    except Exception:
        log.exception("The digest could not be made")
        return False
    return True
