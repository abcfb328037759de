"""How far the Kafka workers have read, and which events they have sent on. The store decides this, not Kafka."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, Connection, Table, delete, select, text, update

from forenote.store import bulk, episodes
from forenote.store.episodes import Recorded
from forenote.store.tables.decisions import events
from forenote.store.tables.kafka import kafka_offsets, kafka_relayed


class Partition(NamedTuple):
    topic: str
    number: int

    def __str__(self) -> str:
        return f"{self.topic} partition {self.number}"


class Position(NamedTuple):
    topic_id: str
    spread: int
    offset: int


def load(connection: Connection) -> dict[Partition, Position]:
    return {Partition(*row[:2]): Position(*row[2:]) for row in connection.execute(select(kafka_offsets))}


def lock(connection: Connection, partition: Partition, topic_id: str) -> int | None:
    """The partition's offset, which no other worker can read or move until this transaction ends."""
    if connection.dialect.name == "postgresql":
        # A worker that is frozen or cut off must not hold its successor up for good.
        connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = '2min'"))
    query = select(kafka_offsets.c.position).where(*_own(kafka_offsets, partition))
    offset: int | None = connection.scalar(query.where(kafka_offsets.c.topic_id == topic_id).with_for_update())
    return offset


def advance(connection: Connection, partition: Partition, offset: int) -> None:
    behind = (*_own(kafka_offsets, partition), kafka_offsets.c.position < offset)
    connection.execute(update(kafka_offsets).where(*behind).values(position=offset))


def relayed(connection: Connection, partition: Partition) -> dict[tuple[str, int], int]:
    """By the inbox's id and partition, the first offset that has not reached this partition yet."""
    rows = connection.execute(select(kafka_relayed).where(*_own(kafka_relayed, partition)))
    return {(row.inbox_id, row.inbox_partition): row.position for row in rows}


def save_relayed(connection: Connection, partition: Partition, reached: Mapping[tuple[str, int], int]) -> None:
    bulk.upsert(connection, kafka_relayed, [(*partition, *inbox, offset) for inbox, offset in reached.items()])


def forget_relayed(connection: Connection, inbox_id: str, partition: int) -> None:
    own = (kafka_relayed.c.inbox_id == inbox_id, kafka_relayed.c.inbox_partition == partition)
    connection.execute(delete(kafka_relayed).where(*own))


def add(connection: Connection, new: Mapping[Partition, Position]) -> None:
    """Those that another worker has added meanwhile are left as they are."""
    for partition, at in sorted(new.items()):
        bulk.insert_absent(connection, kafka_offsets, dict(zip(kafka_offsets.c.keys(), (*partition, *at), strict=True)))


def save(connection: Connection, positions: Mapping[Partition, Position]) -> None:
    rows = [(*partition, at.topic_id, at.spread, at.offset) for partition, at in sorted(positions.items())]
    bulk.upsert(connection, kafka_offsets, rows)


def unpublished_events(connection: Connection, limit: int) -> list[Recorded]:
    """By series, and then as they happened."""
    first = select(events.c.id).where(events.c.published == False).order_by(events.c.series_id, events.c.number)  # noqa: E712
    ids = connection.scalars(first.limit(limit)).all()
    return episodes.find_events(connection, events.c.id.in_(ids), as_decided=True) if ids else []


def mark_published(connection: Connection, ids: Sequence[str]) -> None:
    connection.execute(update(events).where(events.c.id.in_(ids)).values(published=True))


def _own(table: Table, partition: Partition) -> tuple[ColumnElement[bool], ...]:
    return table.c.topic == partition.topic, table.c.partition == partition.number
