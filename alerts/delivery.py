"""Empties the outbox, at least once and in order for each target.

1. Read the oldest pending message.
2. Send it, with no transaction open.
3. Record the result. A kill between 2 and 3 repeats that one message, with the same id.
"""

import logging
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from forenote.alerts.channels import Target
from forenote.core.errors import ForenoteError
from forenote.store import Connection, messages, outbox, untold
from forenote.store.database import Store
from forenote.store.outbox import Delivery

log = logging.getLogger(__name__)

FIRST_RETRY = timedelta(seconds=5)
LONGEST_RETRY = timedelta(minutes=15)
OVERTAKE_AFTER = 8
"""Attempts. The target may be refusing this one message, which must not block the rest for ever."""
ORPHANS_KEPT = timedelta(days=7)


def back_off(attempts: int) -> timedelta:
    return min(LONGEST_RETRY, FIRST_RETRY * (1 << min(attempts - 1, 16)))


def due(store: Store, names: Collection[str], now: datetime) -> set[str]:
    """The targets with something to send. What waits for a target that left the settings is given up in time."""
    with store.read() as connection:
        pending = outbox.pending(connection)
    if orphans := [one for one in pending if one.target not in names and now - one.due_at > ORPHANS_KEPT]:
        with store.write() as connection:
            for one in orphans:
                outbox.drop(connection, one, "its channel or recipient is no longer in the settings")
    oldest = {one.target: one for one in reversed(pending)}
    return {name for name, one in oldest.items() if name in names and not now < one.due_at <= now + 2 * LONGEST_RETRY}


def _give_up_superseded(connection: Connection, sent: Delivery, overtaken: Sequence[Delivery]) -> None:
    """An older word on an episode must not arrive after a newer one. The rest of its message is decided again."""
    carried = messages.events_told(connection, (one.message_id for one in (sent, *overtaken))) if overtaken else {}
    for one in overtaken:
        if carried[one.message_id].keys() & carried[sent.message_id]:
            messages.lock(connection)
            outbox.drop(connection, one, "a later message about the same episode overtook it")
            untold.defer(connection, carried[one.message_id])


@dataclass
class Courier:
    """Delivers to one target."""

    store: Store
    target: Target
    clock: Callable[[], datetime]
    _taken: str | None = None
    """The last message that the target took. A full disk may keep that off the record, and must cause no flood."""

    def deliver(self, stopped: Callable[[], bool]) -> None:
        """Send what waits, until something fails."""
        with self.store.read() as connection:
            queue = outbox.pending(connection, self.target.name)
        overtaken: list[Delivery] = []
        for one in queue:
            if stopped():
                return
            if not self._attempt(one, overtaken):
                if one.attempts < OVERTAKE_AFTER:
                    return
                overtaken.append(one)

    def _attempt(self, delivery: Delivery, overtaken: Sequence[Delivery]) -> bool:
        cause = None if delivery.message_id == self._taken else self._send(delivery.message_id)
        with self.store.write() as connection:
            now = self.clock()
            if cause:
                outbox.failed(connection, delivery, cause, now, now + back_off(delivery.attempts + 1))
            else:
                outbox.sent(connection, delivery, now)
                _give_up_superseded(connection, delivery, overtaken)
        return cause is None

    def _send(self, message_id: str) -> str | None:
        """Gives the cause of a failure."""
        with self.store.read() as connection:
            content = messages.content(connection, message_id)
            message = messages.get(connection, message_id)
        try:
            self.target.send(message_id, content, message.created_at)
        except Exception as error:  # Whatever a plugin raises, the message must stay and be tried again.
            cause = str(error) if isinstance(error, ForenoteError) else f"unexpected {type(error).__name__}"
            log.warning("%s did not take message %s: %s", self.target.name, message_id, cause)
            return cause
        self._taken = message_id
        log.info("Sent to %s: %s", self.target.name, content.subject)
        return None
