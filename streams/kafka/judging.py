"""Judging a batch of one partition, exactly once. It is all one transaction:

1. Lock the partition's offset in the store. A worker that has lost the partition unawares takes its turn here.
2. Drop the messages before that offset. If the batch begins beyond it, stop: Faust must go back.
3. Hand the frames to the runner, which ignores any that it has had. Set aside what cannot be read.
4. Move the offset, and commit.

A crash before the commit leaves no trace, and the batch comes again. After it, step 2 drops the batch.
"""

import time
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo

from forenote.core.records import Frame
from forenote.store import Connection, dead_letters, offsets
from forenote.store.database import Store
from forenote.store.dead_letters import DeadLetter
from forenote.streams.kafka import decoding, inbox
from forenote.streams.kafka.decoding import Refused
from forenote.streams.kafka.inbox import InboxFigure
from forenote.streams.kafka.messages import Reason, RelayedMessage
from forenote.streams.kafka.partitions import Batch, Received
from forenote.streams.runner import Runner

_WRONG_WEEKDAY = "period: the week starts on another weekday than the rest of its series"


@dataclass(frozen=True)
class JudgedBatch:
    frames: list[tuple[int, float]]
    """The figures in each, and the seconds that it took."""
    dead_letters: list[DeadLetter]
    released: bool
    """Some belong to a release, whose sums may be due now."""


def judge(
    store: Store, runner: Runner, batch: Batch, inbox_topic: str, now: datetime, zone: tzinfo = UTC
) -> JudgedBatch:
    started = time.perf_counter()
    with store.write() as connection:
        work = _BatchReader(connection, batch, now, zone)
        for message in batch.unread(offsets.lock(connection, batch.partition, batch.topic_id)):
            work.take(message)
        work.join_singles()
        applied = runner.apply(connection, work.frames, now)
        wrong = {cell for one in applied for cell in one.refusals}
        work.refused += [
            DeadLetter(*place, inbox_topic, Reason.INVALID.value, _WRONG_WEEKDAY, now)
            for figure, place in (work.singles if wrong else ())
            if (figure.series.id, figure.period) in wrong
        ]
        offsets.save_relayed(connection, batch.partition, work.reached)
        offsets.advance(connection, batch.partition, batch.stop)
        refused = dead_letters.add(connection, work.refused)
    sizes, seconds = [len(one.observations) for one in work.frames], time.perf_counter() - started
    released = any(one.release.frames for one in work.frames)
    return JudgedBatch([(size, seconds * size / sum(sizes)) for size in sizes], refused, released)


@dataclass
class _BatchReader:
    connection: Connection
    batch: Batch
    now: datetime
    zone: tzinfo
    frames: list[Frame] = field(default_factory=list)
    refused: list[DeadLetter] = field(default_factory=list)
    reached: dict[tuple[str, int], int] = field(default_factory=dict)
    singles: list[tuple[InboxFigure, tuple[str, int, int]]] = field(default_factory=list)
    """Relayed figures, each with its place in the inbox."""
    joined: int = 0
    """How many of them are in frames already."""

    def take(self, message: Received) -> None:
        try:
            decoded = decoding.internal(message.value)
            if isinstance(decoded, RelayedMessage):
                self._collect(decoded)
                return
        except Refused as error:
            self.refused.append(self.batch.dead_letter(message.offset, error, self.now))
            return
        self.join_singles()
        self.frames.append(decoded)

    def join_singles(self) -> None:
        self.frames += inbox.frames([figure for figure, _ in self.singles[self.joined :]])
        self.joined = len(self.singles)

    def _collect(self, message: RelayedMessage) -> None:
        figures = [(inbox.figure(one.observation, one.known_at, self.zone), one.offset) for one in message.observations]
        self.reached = self.reached or offsets.relayed(self.connection, self.batch.partition)
        source = (message.inbox, message.partition)
        for figure, offset in figures:
            if offset >= self.reached.get(source, 0):
                self.singles.append((figure, (*source, offset)))
                self.reached[source] = offset + 1
