"""The outbox: each message's way to each target."""

import re
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, select, update

from forenote.core import phrases
from forenote.store.tables.service import messages, outbox

_UNCONFIRMED = re.compile(r" \((?P<earlier>earlier )?unconfirmed copies: (?P<count>\d+)\)$")
"""Ends the `error` of a delivery that may have arrived, for people and for the retries alike."""


class Progress(StrEnum):
    HELD = "held"
    PENDING = "pending"
    SENT = "sent"
    DROPPED = "dropped"


@dataclass(frozen=True)
class Delivery:
    """A row of the `outbox` table."""

    message_id: str
    target: str
    channel: str
    state: Progress
    attempts: int
    due_at: datetime
    failed_at: datetime | None
    error: str | None
    sent_at: datetime | None
    recipient: str

    @property
    def unconfirmed(self) -> int:
        """How often the whole message was handed over without an answer."""
        found = _UNCONFIRMED.search(self.error or "")
        return int(found["count"]) if found else 0

    @property
    def is_unconfirmed(self) -> bool:
        """That is how its last attempt ended."""
        found = _UNCONFIRMED.search(self.error or "")
        return found is not None and not found["earlier"]


@dataclass(frozen=True)
class Tally:
    """Of one channel's deliveries, over all time."""

    held: int
    pending: int
    sent: int
    dropped: int
    failed_attempts: int


def find(connection: Connection, *conditions: ColumnElement[bool]) -> list[Delivery]:
    """The deliveries that meet conditions on the `outbox` table, in the order of their messages."""
    query = select(outbox).join(messages, messages.c.id == outbox.c.message_id).where(*conditions)
    rows = connection.execute(query.order_by(messages.c.number, outbox.c.target))
    return [_delivery(**row._asdict()) for row in rows]


def _delivery(state: str, error: str, facts: phrases.Facts | None, **values: Any) -> Delivery:
    return Delivery(state=Progress(state), error=phrases.of(error, facts), **values)


def pending(connection: Connection, target: str | None = None) -> list[Delivery]:
    return find(connection, outbox.c.state == Progress.PENDING.value, *([outbox.c.target == target] if target else []))


def of_message(connection: Connection, message_id: str) -> list[Delivery]:
    return find(connection, outbox.c.message_id == message_id)


def tallies(connection: Connection) -> dict[str, Tally]:
    """By channel."""
    counts = [func.count().filter(outbox.c.state == state.value).label(state.value) for state in Progress]
    query = select(outbox.c.channel, func.sum(outbox.c.attempts).label("attempts"), *counts).group_by(outbox.c.channel)
    return {
        row.channel: Tally(row.held, row.pending, row.sent, row.dropped, row.attempts - row.sent)
        for row in connection.execute(query)
    }


def sent(connection: Connection, delivery: Delivery, now: datetime) -> None:
    _change(connection, delivery, state=Progress.SENT.value, attempts=outbox.c.attempts + 1, sent_at=now)


def failed(
    connection: Connection, delivery: Delivery, error: str, now: datetime, retry_at: datetime, unconfirmed: bool = False
) -> None:
    first = delivery.failed_at or now
    if copies := delivery.unconfirmed + unconfirmed:
        note = phrases.gettext("(unconfirmed copies: %(count)s)", count=copies)
        earlier = phrases.gettext("(earlier unconfirmed copies: %(count)s)", count=copies)
        error = phrases.join(" ", [error, note if unconfirmed else earlier])
    _change(connection, delivery, attempts=outbox.c.attempts + 1, failed_at=first, error=error, due_at=retry_at)


def drop(connection: Connection, delivery: Delivery, why: str) -> None:
    _change(connection, delivery, state=Progress.DROPPED.value, error=why)


def _change(connection: Connection, delivery: Delivery, **values: Any) -> None:
    if "error" in values:
        values["facts"] = phrases.facts_of(values["error"])
    this = (outbox.c.message_id == delivery.message_id, outbox.c.target == delivery.target)
    connection.execute(update(outbox).where(*this).values(**values))
