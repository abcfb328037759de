"""What Faust hands over: a stretch of one partition."""

from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from forenote.store.dead_letters import SetAside
from forenote.streams.kafka.decoding import Refused
from forenote.streams.kafka.topics import Partition


class Received(NamedTuple):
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

    def unread(self, stored: int | None) -> list[Received]:
        """The messages from the stored offset on."""
        if stored is None or stored < self.start:
            raise Gap(stored or 0)
        return [one for one in self.messages if one.offset >= stored]

    def set_aside(self, offset: int, refused: Refused, now: datetime) -> SetAside:
        topic, number = self.partition
        return SetAside(self.topic_id, number, offset, topic, refused.reason.value, str(refused), now)


class Gap(Exception):
    """A batch begins beyond the stored offset, as after a rebalance or a restore. Read again from `offset`."""

    def __init__(self, offset: int) -> None:
        self.offset = offset
