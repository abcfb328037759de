"""The relay: from the public inbox to each series' own partition.

It sends before it moves its offset, so a crash in between relays a message twice. Each carries its inbox offset,
and `judging` drops those that it has had.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from forenote.store import dead_letters
from forenote.store.database import Store
from forenote.store.dead_letters import SetAside
from forenote.streams.kafka import decoding, loose, positions
from forenote.streams.kafka.batches import Batch
from forenote.streams.kafka.cluster import Cluster, Record
from forenote.streams.kafka.decoding import MAX_FRAME_BYTES, Refused
from forenote.streams.kafka.messages import VERSION, RelayedMessage, Stamped
from forenote.streams.kafka.topics import Partition


def relay(store: Store, cluster: Cluster, batch: Batch, now: datetime) -> list[SetAside]:
    """Gives the messages that it set aside."""
    with store.read() as connection:
        stored = positions.load(connection).get(batch.partition)
    accepted: dict[Partition, list[Stamped]] = defaultdict(list)
    refused = []
    for one in batch.unread(stored.offset if stored else None):
        known_at = now if one.appended_ms is None else datetime.fromtimestamp(one.appended_ms / 1000, UTC)
        try:
            message = decoding.observation(one.value)
            home = cluster.topics.of(loose.figure(message, known_at).series)
        except Refused as error:
            refused.append(batch.set_aside(one.offset, error, now))
        else:
            accepted[home].append(Stamped(offset=one.offset, known_at=known_at, observation=message))
    queues = {home: _envelopes(batch, stamped) for home, stamped in accepted.items()}
    # One envelope a partition at a time: were a later one to arrive and an earlier one not, that would count as had.
    while turn := [Record(home.topic, text, home.number) for home, rest in queues.items() if (text := next(rest, b""))]:
        cluster.send(turn)
    with store.write() as connection:
        batch.unread(positions.lock(connection, batch.partition, batch.topic_id))  # A restore meanwhile is a gap.
        positions.advance(connection, batch.partition, batch.stop)
        return dead_letters.add(connection, refused)


def _envelopes(batch: Batch, stamped: Sequence[Stamped]) -> Iterator[bytes]:
    envelope = RelayedMessage(
        version=VERSION,
        type="relayed",
        inbox=batch.topic_id,
        partition=batch.partition.number,
        observations=list(stamped),
    )
    text = envelope.model_dump_json(exclude_defaults=True).encode()
    if len(text) <= MAX_FRAME_BYTES:
        yield text
    else:
        yield from _envelopes(batch, stamped[: len(stamped) // 2])
        yield from _envelopes(batch, stamped[len(stamped) // 2 :])
