"""What is wrong with the monitor itself, and has been reported."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import datetime
from enum import StrEnum

from sqlalchemy import Connection, delete, insert, select, update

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


def current(connection: Connection) -> list[Fault]:
    rows = connection.execute(select(faults).order_by(faults.c.source, faults.c.kind, faults.c.text))
    return [Fault(Trouble(row.kind), row.subject, row.source, row.text, row.since) for row in rows]


def reword(connection: Connection, standing: Iterable[Fault]) -> None:
    """A fault is reported once, but the digest and the page say how it stands now."""
    for one in standing:
        this = (faults.c.kind == one.kind.value, faults.c.subject == one.subject)
        connection.execute(update(faults).where(*this).values(text=one.text))


def change(connection: Connection, begun: Iterable[Fault], ended: Iterable[Fault]) -> None:
    for one in ended:
        connection.execute(delete(faults).where(faults.c.kind == one.kind.value, faults.c.subject == one.subject))
    if rows := [asdict(one) | {"kind": one.kind.value} for one in begun]:
        connection.execute(insert(faults), rows)
