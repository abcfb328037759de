"""Where each partition is to be read next. The store decides this, not Kafka."""

import logging
from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy import ColumnElement, Connection, Table, delete, select, text, update

from forenote.core.errors import ForenoteError
from forenote.store import bulk
from forenote.store.database import Store
from forenote.store.tables.kafka import kafka_offsets, kafka_relayed
from forenote.streams.kafka.cluster import Cluster, Topic
from forenote.streams.kafka.topics import Partition, Topics

log = logging.getLogger(__name__)


class TopicsChanged(ForenoteError):
    """Kafka no longer holds what the store expects, so going on might skip messages."""


@dataclass(frozen=True)
class Position:
    topic_id: str
    spread: int
    offset: int


@dataclass(frozen=True)
class Survey:
    """The consumed topics and the store's place in them, found to agree."""

    topics: Mapping[str, Topic]
    offsets: Mapping[Partition, int]
    lag: Mapping[Partition, int]


def survey(store: Store, cluster: Cluster, accept_changes: bool = False) -> Survey:
    """Compare the store with Kafka. New partitions start at zero, and any other difference must be accepted."""
    # In this order, so that a worker's progress in between cannot look like a position beyond the end.
    with store.read() as connection:
        stored = load(connection)
    existing = cluster.ensure_topics(grow=accept_changes)
    topics = {name: existing[name] for name in cluster.topics.consumed}
    extents = cluster.extents(topics.values())
    fresh = {one: Position(topics[one.topic].id, cluster.settings.partitions, 0) for one in extents}
    positions = {one: stored.get(one, fresh[one]) for one in extents}
    changes = {one: said for one in extents if (said := discord(one, positions[one], fresh[one], extents[one]))}
    causes = " ".join(dict.fromkeys(changes.values()))
    if changes and not accept_changes:
        raise TopicsChanged(
            f"{causes} Nothing was skipped. To go on with what Kafka holds now, start one worker with "
            "--accept-changes, and then send again whatever may be missing."
        )
    if changes:
        log.warning("Accepted: %s", causes)
        with store.write() as connection:
            _accept(connection, cluster.topics, {one: positions[one] for one in changes}, fresh, extents)
        return survey(store, cluster)
    if new := {one: fresh[one] for one in extents if one not in stored}:
        _add(store, new, cluster.topics)
    offsets = {one: position.offset for one, position in positions.items()}
    return Survey(topics, offsets, {one: extents[one].stop - offset for one, offset in offsets.items()})


def discord(partition: Partition, stored: Position, now: Position, held: range) -> str | None:
    """Why reading cannot simply go on from the stored position."""
    if stored.topic_id != now.topic_id:
        return f"The topic {partition.topic} was deleted and created again, so unread messages may be lost."
    if stored.offset < held.start:
        return f"Kafka deleted {held.start - stored.offset:,} messages of {partition} that this database has not read."
    if stored.offset > held.stop:
        return f"Kafka lost messages: {partition} ends at {held.stop:,}, but was read up to {stored.offset:,}."
    if stored.spread != now.spread:
        return f"[kafka] partitions changed from {stored.spread} to {now.spread}, which moves series between them."
    return None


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


def _add(store: Store, new: Mapping[Partition, Position], topics: Topics) -> None:
    with store.write() as connection:
        if not store.is_sqlite:
            connection.execute(text("LOCK TABLE kafka_offsets IN EXCLUSIVE MODE"))  # Workers often start together.
        present = load(connection)
        _save(connection, {one: position for one, position in new.items() if one not in present})
    for name in sorted({one.topic for one in new if one.number >= topics.sizes[one.topic]}):
        log.warning("%s has more partitions than Forenote writes to. They are read too, and no series moves.", name)


def _accept(
    connection: Connection,
    topics: Topics,
    changed: Mapping[Partition, Position],
    fresh: Mapping[Partition, Position],
    extents: Mapping[Partition, range],
) -> None:
    """Read again from the start wherever the stored position has no meaning any more. Repeats change nothing."""
    offsets, relay_again = {}, False
    for one, old in changed.items():
        intact = old.topic_id == fresh[one].topic_id and extents[one].start <= old.offset <= extents[one].stop
        offsets[one] = old.offset if intact else extents[one].start
        relay_again |= not intact and old.spread == fresh[one].spread and one.topic != topics.inbox
        if one.topic == topics.inbox and old.topic_id == fresh[one].topic_id and old.offset > extents[one].stop:
            # Its offsets will be given out a second time, to other messages.
            reused = (kafka_relayed.c.inbox_id == old.topic_id, kafka_relayed.c.inbox_partition == one.number)
            connection.execute(delete(kafka_relayed).where(*reused))
    if relay_again:
        # What was lost on its way from the inbox may still be in the inbox.
        offsets |= {one: held.start for one, held in extents.items() if one.topic == topics.inbox}
    _save(connection, {one: Position(fresh[one].topic_id, fresh[one].spread, at) for one, at in offsets.items()})


def _save(connection: Connection, positions: Mapping[Partition, Position]) -> None:
    rows = [(*one, at.topic_id, at.spread, at.offset) for one, at in sorted(positions.items())]
    bulk.upsert(connection, kafka_offsets, rows)


def _own(table: Table, partition: Partition) -> tuple[ColumnElement[bool], ...]:
    return table.c.topic == partition.topic, table.c.partition == partition.number
