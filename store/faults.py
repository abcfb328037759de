"""What is wrong with the monitor itself, and has been reported."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import datetime
from enum import StrEnum

from sqlalchemy import Connection, delete, insert, select

from forenote.store.tables.service import faults


class Trouble(StrEnum):
    FAILING = "failing"
    OVERDUE = "overdue"
    HELD = "held"
    REJECTED = "rejected"
    """Some of a source's newest cells could not be read."""
    SILENT = "silent"
    """One series has stopped while the rest of its source goes on."""
    DRIFT = "drift"
    """Two sources that count the same thing have left their usual ratio."""
    CHANNEL = "channel"


@dataclass(frozen=True)
class Fault:
    kind: Trouble
    subject: str
    """A source's name, a series' id or a target."""
    source: str
    text: str
    since: datetime

    @property
    def key(self) -> tuple[Trouble, str]:
        return self.kind, self.subject


def current(connection: Connection, *kinds: Trouble) -> list[Fault]:
    """Those of these kinds, or all."""
    query = select(faults).where(faults.c.kind.in_([one.value for one in kinds or Trouble]))
    rows = connection.execute(query.order_by(faults.c.source, faults.c.kind, faults.c.text))
    return [Fault(Trouble(row.kind), row.subject, row.source, row.text, row.since) for row in rows]


def save(connection: Connection, present: Iterable[Fault]) -> None:
    """In place of all that are stored."""
    connection.execute(delete(faults))
    if rows := [asdict(one) | {"kind": one.kind.value} for one in present]:
        connection.execute(insert(faults), rows)
