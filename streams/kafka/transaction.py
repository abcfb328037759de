"""Judging batches, exactly once. It is all one transaction:

1. Lock each partition's offset in the store. A worker that has lost the partition unawares takes its turn here.
2. Drop the messages before that offset. If the batch begins beyond it, leave it out: Faust must go back.
3. Hand the frames to the runner, which ignores any that it has had. Set aside what cannot be read.
4. Bring the sums up to date for the releases that are complete now.
5. Move the offsets, and commit.

A crash before the commit leaves no trace, and the batches come again. After it, step 2 drops them.
"""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from itertools import groupby
from operator import attrgetter

from forenote.core.records import Frame
from forenote.store import Connection, dead_letters, offsets
from forenote.store.database import Store
from forenote.store.dead_letters import DeadLetter
from forenote.store.offsets import Partition
from forenote.streams.at_hand import AtHand
from forenote.streams.kafka import decoding, inbox
from forenote.streams.kafka.decoding import Refused
from forenote.streams.kafka.inbox import InboxFigure, InboxReader
from forenote.streams.kafka.messages import Reason, RelayedMessage
from forenote.streams.kafka.partitions import Batch, Gap, Received
from forenote.streams.processor import COMPUTING
from forenote.streams.runner import Runner

_WRONG_WEEKDAY = "period: the week starts on another weekday than the rest of its series"


@dataclass(frozen=True)
class JudgedBatch:
    frames: list[tuple[int, float]]
    """The figures in each, and the seconds that it took."""
    dead_letters: list[DeadLetter]
    released: bool
    """Some belong to a release, whose sums may be due now."""
    gaps: dict[Partition, int]
    """The offsets to read again from."""


def process(
    store: Store, runner: Runner, batches: Sequence[Batch], inbox_topic: str, now: datetime, zone: tzinfo = UTC
) -> JudgedBatch:
    started, gaps = time.perf_counter(), {}
    with store.write() as connection:
        work = _BatchReader(connection, now, zone)
        for partition, own in groupby(
            sorted(batches, key=lambda batch: batch.partition), lambda batch: batch.partition
        ):
            if (gap := work.read(partition, own)) is not None:
                gaps[partition] = gap
        at_hand, released = AtHand(), any(frame.release.frames for frame in work.frames)
        applied = runner.apply(connection, work.frames, now, at_hand)
        if released:
            runner.sums.catch_up_at_once(connection, at_hand, now)
        wrong = {cell for result in applied for cell in result.refusals}
        work.refused += [
            DeadLetter(*source, offset, inbox_topic, Reason.INVALID.value, _WRONG_WEEKDAY, now)
            for figure, source, offset in (work.singles if wrong else ())
            if (figure.series.id, figure.period) in wrong
        ]
        for partition, offset in work.offsets.items():
            offsets.advance(connection, partition, offset)
        refused = dead_letters.add(connection, work.refused)
    sizes, seconds = [len(frame.observations) for frame in work.frames], time.perf_counter() - started
    total = sum(sizes)
    return JudgedBatch([(size, seconds * size / total) for size in sizes], refused, released, gaps)


@dataclass
class _BatchReader:
    connection: Connection
    now: datetime
    zone: tzinfo
    frames: list[Frame] = field(default_factory=list)
    refused: list[DeadLetter] = field(default_factory=list)
    offsets: dict[Partition, int] = field(default_factory=dict)
    singles: list[tuple[InboxFigure, tuple[str, int], int]] = field(default_factory=list)
    """Relayed figures, each with its place in the inbox."""
    joined: int = 0
    """How many of them are in frames already."""

    def read(self, partition: Partition, batches: Iterable[Batch]) -> int | None:
        """Gives the offset to go back to, if the last of them left a gap."""
        relayed: dict[tuple[str, int], int] = {}
        reached = dict(relayed)
        stored = gap = topic_id = None
        for batch in batches:
            if batch.topic_id != topic_id:
                stored, topic_id = offsets.lock(self.connection, partition, batch.topic_id), batch.topic_id
                relayed = offsets.relayed(self.connection, partition)
                reached = relayed | reached
            try:
                unread, gap = batch.unread(stored), None
            except Gap as error:
                gap = error.offset
                continue
            with COMPUTING:
                for message in unread:
                    self._take(batch, message, reached)
            stored = self.offsets[partition] = max(stored or 0, batch.stop)
        self._join_singles()
        if reached != relayed:
            offsets.save_relayed(self.connection, partition, reached)
        return gap

    def _take(self, batch: Batch, message: Received, reached: dict[tuple[str, int], int]) -> None:
        try:
            decoded = decoding.internal(message.value)
            if isinstance(decoded, RelayedMessage):
                self._collect(decoded, reached)
                return
        except Refused as error:
            self.refused.append(batch.dead_letter(message.offset, error, self.now))
            return
        self._join_singles()
        self.frames.append(decoded)

    def _join_singles(self) -> None:
        if self.joined < len(self.singles):
            self.frames += inbox.frames([figure for figure, _, _ in self.singles[self.joined :]])
            self.joined = len(self.singles)

    def _collect(self, message: RelayedMessage, reached: dict[tuple[str, int], int]) -> None:
        figures = []
        for known_at, together in groupby(message.observations, attrgetter("known_at")):
            reader = InboxReader(decoding.plausible(known_at), self.zone)
            figures += [(reader.figure(stamped.observation), stamped.offset) for stamped in together]
        source = (message.inbox, message.partition)
        due = reached.get(source, 0)
        for figure, offset in figures:
            if offset >= due:
                self.singles.append((figure, source, offset))
                due = reached[source] = offset + 1
