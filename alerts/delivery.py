"""Empties the outbox, at least once and in order for each target.

1. Read the oldest pending message.
2. Send it, with no transaction open.
3. Record the result. A kill between 2 and 3 repeats that one message, with the same id.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from forenote.alerts.failures import NotDelivered
from forenote.alerts.health import DEAD_AFTER_ATTEMPTS
from forenote.core.errors import ForenoteError
from forenote.core.phrases import gettext
from forenote.store import Connection, faults, messages, outbox, pending_notifications
from forenote.store.database import Store
from forenote.store.faults import Trouble
from forenote.store.messages import Content
from forenote.store.outbox import Delivery

if TYPE_CHECKING:
    from forenote.alerts.channels import Target

log = logging.getLogger(__name__)

FIRST_RETRY = timedelta(seconds=5)
LONGEST_RETRY = timedelta(minutes=15)
EARLY_RETRY = timedelta(minutes=1)
"""`run --once` makes a retry that is due this soon, since its next chance may be a day away."""
SHORT_PAUSE = timedelta(seconds=20)
"""A server that asks for no longer a pause is waited for on the spot."""
LONGEST_PAUSE = timedelta(days=1)
UNCONFIRMED_WAITS = (timedelta(minutes=10), timedelta(hours=1), LONGEST_PAUSE)
"""Before each repeat of a message that may have arrived. After the last repeat, it counts as sent."""
OVERTAKE_AFTER = 8
"""Attempts. The target may be refusing this one message, which must not block the rest for ever."""
ORPHANS_KEPT = timedelta(days=7)
_SHORT_PAUSES = 2


def back_off(attempts: int) -> timedelta:
    return min(LONGEST_RETRY, FIRST_RETRY * (1 << min(attempts - 1, 16)))


def wait_after(failure: NotDelivered, attempts: int, unconfirmed: int) -> timedelta:
    """`attempts` and `unconfirmed` count this failure too."""
    if failure.unconfirmed:
        return UNCONFIRMED_WAITS[unconfirmed - 1]
    if failure.pause is None:
        return back_off(attempts)
    return max(min(failure.pause, LONGEST_PAUSE) + EARLY_RETRY, back_off(attempts))


def is_due(delivery: Delivery, now: datetime) -> bool:
    """One that is further off than any wait was stamped by a clock that was ahead."""
    trusted = delivery.failed_at is not None and delivery.failed_at <= now
    return not now < delivery.due_at <= now + 2 * (LONGEST_PAUSE if trusted else LONGEST_RETRY)


def due(store: Store, names: Collection[str], now: datetime) -> set[str]:
    """The targets with something to send. What waits for a target that left the settings is given up in time."""
    with store.read() as connection:
        pending = outbox.pending(connection)
    if orphans := [
        delivery for delivery in pending if delivery.target not in names and now - delivery.due_at > ORPHANS_KEPT
    ]:
        with store.write() as connection:
            for delivery in orphans:
                outbox.drop(connection, delivery, gettext("its channel or recipient is no longer in the settings"))
    queues = defaultdict(list)
    for delivery in pending:
        # A message that has probably arrived holds up no other while it waits for its repeat.
        if delivery.target in names and (is_due(delivery, now) or not delivery.is_unconfirmed):
            queues[delivery.target].append(delivery)
    return {name for name, queue in queues.items() if is_due(queue[0], now)}


def nearly_dead(connection: Connection) -> set[str]:
    """The targets that the notifier would now call dead, though it has not yet."""
    known = {fault.subject for fault in faults.current(connection, Trouble.CHANNEL)}
    return {row.target for row in outbox.pending(connection) if row.attempts >= DEAD_AFTER_ATTEMPTS} - known


def hand_over(target: "Target", message_id: str, content: Content, created_at: datetime) -> NotDelivered | None:
    """Send one message, and log how that went. Gives the failure, if any."""
    for pauses in range(_SHORT_PAUSES + 1):
        try:
            target.send(message_id, content, created_at)
        except NotDelivered as error:
            failure = error
        except Exception as error:  # Whatever a plugin raises, the message must stay and be tried again.
            failure = NotDelivered(
                str(error)
                if isinstance(error, ForenoteError)
                else gettext("unexpected %(name)s", name=type(error).__name__)
            )
        else:
            log.info("Sent to %s: %s", target.name, content.subject)
            return None
        if failure.pause is None or failure.pause > SHORT_PAUSE or pauses == _SHORT_PAUSES:
            break
        time.sleep(failure.pause.total_seconds())
    outcome = "may or may not have" if failure.unconfirmed else "did not take"
    log.warning("%s %s message %s: %s", target.name, outcome, message_id, failure)
    return failure


def _give_up_superseded(connection: Connection, sent: Delivery, overtaken: Sequence[Delivery]) -> None:
    """An older word on an episode must not arrive after a newer one. The rest of its message is decided again."""
    carried = (
        messages.events_told(connection, (delivery.message_id for delivery in (sent, *overtaken))) if overtaken else {}
    )
    for delivery in overtaken:
        if carried[delivery.message_id].keys() & carried[sent.message_id]:
            messages.lock(connection)
            outbox.drop(connection, delivery, gettext("a later message about the same episode overtook it"))
            pending_notifications.defer(connection, carried[delivery.message_id])


@dataclass
class Courier:
    """Delivers to one target."""

    store: Store
    target: "Target"
    clock: Callable[[], datetime]
    _unrecorded: tuple[str, NotDelivered | None] | None = None
    """A message that the target has or may have. A full disk may keep that off the record, and must cause no flood."""

    def deliver(self, stopped: Callable[[], bool]) -> None:
        """Send what waits, until something fails."""
        with self.store.read() as connection:
            queue = outbox.pending(connection, self.target.name)
        overtaken: list[Delivery] = []
        for delivery in queue:
            if stopped():
                return
            if not is_due(delivery, self.clock() + EARLY_RETRY):
                if not delivery.is_unconfirmed and delivery.attempts < OVERTAKE_AFTER:
                    return
                overtaken.append(delivery)
            elif failure := self._attempt(delivery, overtaken):
                if failure.pause is not None or failure.unconfirmed or delivery.attempts < OVERTAKE_AFTER:
                    return
                overtaken.append(delivery)

    def _attempt(self, delivery: Delivery, overtaken: Sequence[Delivery]) -> NotDelivered | None:
        if self._unrecorded and self._unrecorded[0] == delivery.message_id:
            failure = self._unrecorded[1]
        else:
            with self.store.read() as connection:
                content = messages.content(connection, delivery.message_id)
                created_at = messages.get(connection, delivery.message_id).created_at
            failure = hand_over(self.target, delivery.message_id, content, created_at)
        if may_have_it := failure is None or failure.unconfirmed:
            self._unrecorded = delivery.message_id, failure
        with self.store.write() as connection:
            _record(connection, delivery, failure, self.clock())
            if may_have_it:
                _give_up_superseded(connection, delivery, overtaken)
        if may_have_it:
            self._unrecorded = None
        return failure


def _record(connection: Connection, delivery: Delivery, failure: NotDelivered | None, now: datetime) -> None:
    unconfirmed = delivery.unconfirmed + bool(failure and failure.unconfirmed)
    if failure is None or unconfirmed > len(UNCONFIRMED_WAITS):
        outbox.sent(connection, delivery, now)
    else:
        retry_at = now + wait_after(failure, delivery.attempts + 1, unconfirmed)
        outbox.failed(connection, delivery, str(failure), now, retry_at, failure.unconfirmed)
