"""Judging a batch of one partition, exactly once. It is all one transaction:

1. Lock the partition's offset in the store. A worker that has lost the partition unawares takes its turn here.
2. Drop the messages before that offset. If the batch begins beyond it, stop: Faust must go back.
3. Hand each frame to the runner, which ignores one that it has had. Set aside what cannot be read.
4. Move the offset, and commit.

A crash before the commit leaves no trace, and the batch comes again. After it, step 2 drops the batch.
"""

import time
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import Connection

from forenote.core.records import Frame
from forenote.detectors.rules import Policy
from forenote.store import dead_letters, series
from forenote.store.database import Store
from forenote.store.dead_letters import SetAside
from forenote.streams import changes
from forenote.streams.kafka import decoding, loose, positions
from forenote.streams.kafka.batches import Batch, Received
from forenote.streams.kafka.decoding import Refused
from forenote.streams.kafka.loose import Loose
from forenote.streams.kafka.messages import Reason, RelayedMessage
from forenote.streams.runner import apply_frame

_WRONG_WEEKDAY = "period: the week starts on another weekday than the rest of its series"


@dataclass(frozen=True)
class Judged:
    frames: list[tuple[int, float]]
    """The figures in each, and the seconds that it took."""
    set_aside: list[SetAside]


def judge(store: Store, policy: Policy, batch: Batch, inbox: str, now: datetime) -> Judged:
    with store.write() as connection:
        unread = batch.unread(positions.lock(connection, batch.partition, batch.topic_id))
        work = _Work(connection, policy, batch, inbox, now)
        for message in unread:
            work.take(message)
        work.apply_loose()
        positions.save_relayed(connection, batch.partition, work.reached)
        positions.advance(connection, batch.partition, batch.stop)
        return Judged(work.frames, dead_letters.add(connection, work.refused))


@dataclass
class _Work:
    connection: Connection
    policy: Policy
    batch: Batch
    inbox: str
    now: datetime
    frames: list[tuple[int, float]] = field(default_factory=list)
    refused: list[SetAside] = field(default_factory=list)
    reached: dict[tuple[str, int], int] = field(default_factory=dict)
    waiting: list[tuple[Loose, tuple[str, int, int]]] = field(default_factory=list)
    """Relayed figures, each with its place in the inbox. They are judged together, which is much quicker."""

    def take(self, message: Received) -> None:
        try:
            decoded = decoding.internal(message.value)
            if isinstance(decoded, RelayedMessage):
                self._collect(decoded)
                return
        except Refused as error:
            self.refused.append(self.batch.set_aside(message.offset, error, self.now))
            return
        self.apply_loose()
        self._apply(decoded)

    def apply_loose(self) -> None:
        waiting, self.waiting = self.waiting, []
        for frame in loose.frames([figure for figure, _ in waiting]):
            if self._apply(frame):
                given = frame.observations
                progress = series.lock_progress(self.connection, (one.id for one in given.series))
                left = given.take(changes.misaligned(given, progress))
                wrong = {(left.series[row].id, day) for row, day in zip(left.row, left.period.tolist(), strict=True)}
                self.refused += [
                    SetAside(*place, self.inbox, Reason.INVALID.value, _WRONG_WEEKDAY, self.now)
                    for figure, place in waiting
                    if (figure.series.id, figure.period) in wrong
                ]

    def _collect(self, message: RelayedMessage) -> None:
        figures = [(loose.figure(one.observation, one.known_at), one.offset) for one in message.observations]
        self.reached = self.reached or positions.relayed(self.connection, self.batch.partition)
        source = (message.inbox, message.partition)
        for figure, offset in figures:
            if offset >= self.reached.get(source, 0):
                self.waiting.append((figure, (*source, offset)))
                self.reached[source] = offset + 1

    def _apply(self, frame: Frame) -> int:
        """Gives how many figures the runner left out."""
        started = time.perf_counter()
        applied = apply_frame(self.connection, frame, self.policy, self.now)
        self.frames.append((len(frame.observations), time.perf_counter() - started))
        return applied.refused
