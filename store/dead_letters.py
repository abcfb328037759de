"""Kafka messages that could not be used. Only their place and the reason are kept, never their content."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, Connection, func, select, update
from sqlalchemy.dialects import postgresql, sqlite

from forenote.store.tables.kafka import kafka_set_aside as table


@dataclass(frozen=True)
class DeadLetter:
    topic_id: str
    partition: int
    offset: int
    topic: str
    reason: str
    detail: str
    set_aside_at: datetime


_COLUMNS = [table.c[name] for name in DeadLetter.__dataclass_fields__]


def add(connection: Connection, messages: Iterable[DeadLetter]) -> list[DeadLetter]:
    """Gives those that were not set aside before."""
    rows = [asdict(letter) | {"published": False} for letter in messages]
    if not rows:
        return []
    insert = sqlite.insert if connection.dialect.name == "sqlite" else postgresql.insert
    statement = insert(table).on_conflict_do_nothing().returning(*_COLUMNS)
    return [DeadLetter(*row) for row in connection.execute(statement, rows)]


def latest(connection: Connection, limit: int = 20) -> list[DeadLetter]:
    query = select(*_COLUMNS).order_by(table.c.set_aside_at.desc(), table.c.offset.desc()).limit(limit)
    return [DeadLetter(*row) for row in connection.execute(query)]


def tally(connection: Connection, since: datetime | None = None) -> dict[str, int]:
    """How many, by reason."""
    query = select(table.c.reason, func.count()).group_by(table.c.reason)
    rows = connection.execute(query if since is None else query.where(table.c.set_aside_at >= since))
    return {reason: count for reason, count in rows}  # noqa: C416


def unpublished(connection: Connection, limit: int) -> list[DeadLetter]:
    query = select(*_COLUMNS).where(~table.c.published).order_by(*table.primary_key).limit(limit)
    return [DeadLetter(*row) for row in connection.execute(query)]


def mark_published(connection: Connection, messages: Iterable[DeadLetter]) -> None:
    for letter in messages:
        own: list[ColumnElement[bool]] = [column == getattr(letter, column.name) for column in table.primary_key]
        connection.execute(update(table).where(*own).values(published=True))
