"""The public inbox, and the relay of its single observations to each series' own partition.

The relay sends before it moves its offset, so a crash in between relays a figure twice. Each carries its inbox
offset, and `transaction` drops those that it has had.
"""

from collections.abc import Sequence
from datetime import datetime, tzinfo

from forenote.store import dead_letters, microseconds, offsets
from forenote.store.database import Store
from forenote.store.dead_letters import DeadLetter
from forenote.streams.kafka import decoding, encoding
from forenote.streams.kafka.cluster import Cluster, KafkaRecord
from forenote.streams.kafka.decoding import Refused
from forenote.streams.kafka.messages import Reason
from forenote.streams.kafka.partitions import Batch, Received
from forenote.streams.kafka.singles import Singles


def relay(store: Store, cluster: Cluster, batch: Batch, now: datetime, zone: tzinfo) -> list[DeadLetter]:
    """Gives the messages that it set aside."""
    with store.read() as connection:
        stored = offsets.load(connection).get(batch.partition)
    figures, refused = read(batch.unread(stored.offset if stored else None), now, zone)
    queues = {
        home: encoding.relayed(batch.topic_id, batch.partition.number, own)
        for home, own in figures.by(cluster.topics.of).items()
    }
    # One message a partition at a time: were a later one to arrive and an earlier one not, that would count as had.
    while turn := [
        KafkaRecord(home.topic, text, home.number) for home, rest in queues.items() if (text := next(rest, b""))
    ]:
        cluster.send(turn)
    with store.write() as connection:
        locked = offsets.lock(connection, [batch.partition])
        batch.unread(locked.get((batch.partition, batch.topic_id)))  # A restore meanwhile is a gap.
        offsets.advance(connection, {batch.partition: batch.stop})
        return dead_letters.add(connection, [batch.dead_letter(*letter, now) for letter in sorted(refused.items())])


def read(received: Sequence[Received], now: datetime, zone: tzinfo) -> tuple[Singles, dict[int, Refused]]:
    """The figures, and by its offset each message that cannot be used."""
    messages, refused = [], {}
    for each in received:
        try:
            messages.append(decoding.observation(each.value))
        except Refused as error:
            refused[each.offset] = error
    usable, stamp = [each for each in received if each.offset not in refused], microseconds(now)
    times = [stamp if each.appended_ms is None else each.appended_ms * 1000 for each in usable]
    figures = Singles.read(messages, [each.offset for each in usable], times, zone)
    if (early := figures.early).any():
        refused |= dict.fromkeys(figures.offset[early].tolist(), Refused(Reason.INVALID, decoding.NOT_BEGUN))
        figures = figures.take(~early)
    return figures, refused
