"""How each source is doing, and what it remembers between polls."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from datetime import datetime
from itertools import islice
from typing import Any

from sqlalchemy import Connection, delete, insert, select, update

from forenote.store.tables.service import rejected_cells, sources

KEPT_REJECTS = 1000


@dataclass(frozen=True)
class SourceState:
    """A row of the `sources` table, without the source's memory."""

    name: str
    kind: str = ""
    credit: str = ""
    polled_at: datetime | None = None
    release_id: str | None = None
    succeeded_at: datetime | None = None
    loaded_at: datetime | None = None
    changed_at: datetime | None = None
    published_at: datetime | None = None
    failure: str | None = None
    failures: int = 0
    failing_since: datetime | None = None
    overdue_since: datetime | None = None
    rejected: int = 0
    notes: list[str] = field(default_factory=list)

    @property
    def condition(self) -> str:
        """`failing`, `overdue`, `waiting` (for its first figures) or `fresh`."""
        if self.failure:
            return "failing"
        return "overdue" if self.overdue_since else "fresh" if self.loaded_at else "waiting"


def states(connection: Connection) -> dict[str, SourceState]:
    """By name."""
    query = select(*(column for column in sources.columns if column.name != "memory")).order_by(sources.c.name)
    return {row.name: SourceState(**row._asdict()) for row in connection.execute(query)}


def state(connection: Connection, name: str) -> SourceState:
    return states(connection).get(name) or SourceState(name)


def credits(connection: Connection) -> dict[str, str]:
    """Whom to name for each dataset. A source without a credit goes by its name."""
    return {name: one.credit or name for name, one in states(connection).items()}


def save(connection: Connection, name: str, **values: Any) -> None:
    """Change some columns of a source, which need not exist yet."""
    if not connection.execute(update(sources).where(sources.c.name == name).values(**values)).rowcount:
        connection.execute(insert(sources), asdict(SourceState(name)) | {"memory": {}} | values)


def memory(connection: Connection, name: str) -> dict[str, Any]:
    return connection.scalar(select(sources.c.memory).where(sources.c.name == name)) or {}


def rejects(connection: Connection, name: str) -> list[tuple[str, str]]:
    """Where and why, for the first cells that the source's latest reading set aside."""
    query = select(rejected_cells).where(rejected_cells.c.source == name).order_by(rejected_cells.c.position)
    return [(row.place, row.reason) for row in connection.execute(query)]


def replace_rejects(connection: Connection, name: str, cells: Iterable[tuple[str, str]]) -> None:
    connection.execute(delete(rejected_cells).where(rejected_cells.c.source == name))
    kept = enumerate(islice(cells, KEPT_REJECTS))
    if rows := [{"source": name, "position": at, "place": place, "reason": why} for at, (place, why) in kept]:
        connection.execute(insert(rejected_cells), rows)
