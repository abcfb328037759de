"""What is wrong with the monitor itself, and has been reported."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from sqlalchemy import Connection, delete, insert, select

from forenote.core import phrases
from forenote.store.tables.service import faults

_COLUMNS = [column.name for column in faults.c if column.name != "facts"]


class Trouble(StrEnum):
    FAILING = "failing"
    OVERDUE = "overdue"
    HELD = "held"
    REJECTED = "rejected"
    """Some of a source's newest cells could not be read."""
    INCOMPLETE = "incomplete"
    """A source's latest table does not count, or the file with its newest figures has gone."""
    RISE = "rise"
    """A held release shows one."""
    DECIDED = "decided"
    """No fault, and never stored: a notice says by it what an analyst did with a release."""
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
    """In English. `reports.phrases.said` words it for a reader."""
    since: datetime
    page: str = field(default="", compare=False)
    """The path that its notice links to. It is not stored."""

    @property
    def key(self) -> tuple[Trouble, str]:
        return self.kind, self.subject


def current(connection: Connection, *kinds: Trouble) -> list[Fault]:
    """Those of these kinds, or all."""
    query = select(faults).where(faults.c.kind.in_([trouble.value for trouble in kinds or Trouble]))
    rows = connection.execute(query.order_by(faults.c.source, faults.c.kind, faults.c.text))
    return [
        Fault(Trouble(row.kind), row.subject, row.source, phrases.of(row.text, row.facts), row.since) for row in rows
    ]


def save(connection: Connection, present: Iterable[Fault]) -> None:
    """In place of all that are stored."""
    connection.execute(delete(faults))
    if rows := [
        {name: getattr(fault, name) for name in _COLUMNS} | {"facts": phrases.facts_of(fault.text)} for fault in present
    ]:
        connection.execute(insert(faults), rows)
