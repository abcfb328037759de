"""How far the Kafka workers have read, and which events they have sent on. The store decides this, not Kafka."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from sqlalchemy import Connection, bindparam, delete, select, text, tuple_, update

from forenote.store import bulk, episodes
from forenote.store.episodes import Recorded
from forenote.store.tables.decisions import events
from forenote.store.tables.kafka import kafka_offsets, kafka_relayed

_KEY = kafka_offsets.c.topic, kafka_offsets.c.partition
_LOCK = select(kafka_offsets).where(tuple_(*_KEY).in_(bindparam("partitions"))).order_by(*_KEY).with_for_update()
_ADVANCE = (
    update(kafka_offsets)
    .where(_KEY[0] == bindparam("name"), _KEY[1] == bindparam("number"), kafka_offsets.c.position < bindparam("to"))
    .values(position=bindparam("to"))
)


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


def lock(connection: Connection, partitions: Iterable[Partition]) -> dict[tuple[Partition, str], int]:
    """The offsets, by partition and its topic's id. No other worker can take them until this transaction ends."""
    if connection.dialect.name == "postgresql":
        # A worker that is frozen or cut off must not hold its successor up for good.
        connection.execute(text("SET LOCAL idle_in_transaction_session_timeout = '2min'"))
    rows = connection.execute(_LOCK, {"partitions": list(partitions)})
    return {(Partition(row.topic, row.partition), row.topic_id): row.position for row in rows}


def advance(connection: Connection, reached: Mapping[Partition, int]) -> None:
    if reached:
        rows = [{"name": topic, "number": number, "to": offset} for (topic, number), offset in reached.items()]
        connection.execute(_ADVANCE, rows)


def relayed(connection: Connection, partition: Partition) -> dict[tuple[str, int], int]:
    """By the inbox's id and partition, the first offset that has not reached this partition yet."""
    own = kafka_relayed.c.topic == partition.topic, kafka_relayed.c.partition == partition.number
    return {
        (row.inbox_id, row.inbox_partition): row.position
        for row in connection.execute(select(kafka_relayed).where(*own))
    }


def save_relayed(connection: Connection, reached: Mapping[Partition, Mapping[tuple[str, int], int]]) -> None:
    rows = [(*partition, *inbox, offset) for partition, own in reached.items() for inbox, offset in own.items()]
    bulk.upsert(connection, kafka_relayed, rows)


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
