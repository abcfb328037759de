"""The stretches of partitions that Faust hands over, and whether Kafka still holds what the store expects."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import msgspec

from forenote.core.errors import ForenoteError
from forenote.store import Connection, offsets
from forenote.store.database import Store
from forenote.store.dead_letters import DeadLetter
from forenote.store.offsets import Partition, Position
from forenote.streams.kafka.cluster import BrokerTopic, Cluster, Topics
from forenote.streams.kafka.decoding import Refused


class Received(msgspec.Struct, gc=False):
    """It is made for every message, in a fifth of a named tuple's time."""

    offset: int
    value: bytes | None
    appended_ms: int | None
    """When it arrived, by the broker's clock. None if the topic keeps the sender's time instead."""


@dataclass(frozen=True)
class Batch:
    """Every message from offset `start` up to `stop`. An offset without one held a marker of a Kafka transaction."""

    partition: Partition
    topic_id: str
    start: int
    stop: int
    messages: list[Received]
    more: bool = False
    """The partition held further messages, for which the fetch had no room."""

    @cached_property
    def size(self) -> int:
        return sum([len(received.value or b"") for received in self.messages])

    def unread(self, stored: int | None) -> list[Received]:
        """The messages from the stored offset on."""
        if stored is None or stored < self.start:
            raise Gap(stored or 0)
        return [received for received in self.messages if received.offset >= stored]

    def dead_letter(self, offset: int, refused: Refused, now: datetime) -> DeadLetter:
        topic, number = self.partition
        return DeadLetter(self.topic_id, number, offset, topic, refused.reason.value, str(refused), now)


def size_of(batches: Iterable[Batch]) -> int:
    """In bytes."""
    return sum(batch.size for batch in batches)


class Gap(Exception):
    """A batch begins beyond the stored offset, as after a rebalance or a restore. Read again from `offset`."""

    def __init__(self, offset: int) -> None:
        self.offset = offset


log = logging.getLogger(__name__)


class TopicsChanged(ForenoteError):
    """Kafka no longer holds what the store expects, so going on might skip messages."""


@dataclass(frozen=True)
class TopicPositions:
    """The consumed topics and the store's place in them, found to agree."""

    topics: Mapping[str, BrokerTopic]
    offsets: Mapping[Partition, int]
    lag: Mapping[Partition, int]


def read_positions(store: Store, cluster: Cluster, accept_changes: bool = False) -> TopicPositions:
    """Compare the store with Kafka. New partitions start at zero, and any other difference must be accepted."""
    # In this order, so that a worker's progress in between cannot look like a position beyond the end.
    with store.read() as connection:
        stored = offsets.load(connection)
    existing = cluster.ensure_topics(grow=accept_changes)
    topics = {name: existing[name] for name in cluster.topics.consumed}
    extents = cluster.extents(topics.values())
    fresh = {partition: Position(topics[partition.topic].id, cluster.settings.partitions, 0) for partition in extents}
    positions = {partition: stored.get(partition, fresh[partition]) for partition in extents}
    changes = {
        partition: said
        for partition in extents
        if (said := mismatch(partition, positions[partition], fresh[partition], extents[partition]))
    }
    causes = " ".join(dict.fromkeys(changes.values()))
    if changes and not accept_changes:
        raise TopicsChanged(
            f"{causes} Nothing was skipped. To go on with what Kafka holds now, start one worker with "
            "--accept-changes, and then send again whatever may be missing."
        )
    if changes:
        log.warning("Accepted: %s", causes)
        with store.write() as connection:
            _accept(
                connection, cluster.topics, {partition: positions[partition] for partition in changes}, fresh, extents
            )
        return read_positions(store, cluster)
    if new := {partition: fresh[partition] for partition in extents if partition not in stored}:
        with store.write() as connection:
            offsets.add(connection, new)
        for name in sorted(
            {partition.topic for partition in new if partition.number >= cluster.topics.sizes[partition.topic]}
        ):
            log.warning("%s has more partitions than Forenote writes to. They are read too, and no series moves.", name)
    starts = {partition: position.offset for partition, position in positions.items()}
    return TopicPositions(
        topics, starts, {partition: extents[partition].stop - offset for partition, offset in starts.items()}
    )


def mismatch(partition: Partition, stored: Position, now: Position, held: range) -> str | None:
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


def _accept(
    connection: Connection,
    topics: Topics,
    changed: Mapping[Partition, Position],
    fresh: Mapping[Partition, Position],
    extents: Mapping[Partition, range],
) -> None:
    """Read again from the start wherever the stored position has no meaning any more. Repeats change nothing."""
    starts, relay_again = {}, False
    for partition, old in changed.items():
        intact = (
            old.topic_id == fresh[partition].topic_id
            and extents[partition].start <= old.offset <= extents[partition].stop
        )
        starts[partition] = old.offset if intact else extents[partition].start
        relay_again |= not intact and old.spread == fresh[partition].spread and partition.topic != topics.inbox
        if (
            partition.topic == topics.inbox
            and old.topic_id == fresh[partition].topic_id
            and old.offset > extents[partition].stop
        ):
            # Its offsets will be given out a second time, to other messages.
            offsets.forget_relayed(connection, old.topic_id, partition.number)
    if relay_again:
        # What was lost on its way from the inbox may still be in the inbox.
        starts |= {moved: held.start for moved, held in extents.items() if moved.topic == topics.inbox}
    offsets.save(
        connection, {moved: Position(fresh[moved].topic_id, fresh[moved].spread, at) for moved, at in starts.items()}
    )
