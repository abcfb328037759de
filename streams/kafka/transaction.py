"""Judging batches, exactly once. It is all one transaction:

1. Lock each partition's offset in the store. A worker that has lost the partition unawares takes its turn here.
2. Drop the messages before that offset. If the batch begins beyond it, leave it out: Faust must go back.
3. Hand the frames to the runner, which ignores any that it has had. Set aside what cannot be read.
4. Bring the sums up to date for the releases that are complete now.
5. Move the offsets, and commit.

A crash before the commit leaves no trace, and the batches come again. After it, step 2 drops them.
"""

import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, tzinfo
from itertools import groupby
from operator import attrgetter

import numpy as np

from forenote.core.records import Frame
from forenote.store import Connection, dead_letters, offsets
from forenote.store.database import Store
from forenote.store.dead_letters import DeadLetter
from forenote.store.offsets import Partition
from forenote.streams.at_hand import AtHand
from forenote.streams.kafka import decoding
from forenote.streams.kafka.decoding import Refused, Relayed
from forenote.streams.kafka.messages import Reason
from forenote.streams.kafka.partitions import Batch, Gap, Received
from forenote.streams.kafka.singles import Singles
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
    at_hand: AtHand


def process(
    store: Store,
    runner: Runner,
    batches: Sequence[Batch],
    inbox_topic: str,
    now: datetime,
    zone: tzinfo = UTC,
    sums: bool = True,
) -> JudgedBatch:
    """Without `sums`, step 4 is left to the caller."""
    started = time.perf_counter()
    with store.write() as connection:
        work = _BatchReader(connection, now, zone)
        work.read(batches)
        at_hand, released = AtHand(), any(frame.release.frames for frame in work.frames)
        applied = runner.apply(connection, work.frames, now, at_hand)
        if released and sums:
            runner.sums.catch_up_at_once(connection, at_hand, now)
        work.refuse_weeks({cell for result in applied for cell in result.refusals}, inbox_topic)
        offsets.advance(connection, work.offsets)
        offsets.save_relayed(connection, work.relayed)
        refused = dead_letters.add(connection, work.refused)
    sizes, seconds = [len(frame.observations) for frame in work.frames], time.perf_counter() - started
    total = sum(sizes)
    return JudgedBatch([(size, seconds * size / total) for size in sizes], refused, released, work.gaps, at_hand)


@dataclass
class _BatchReader:
    connection: Connection
    now: datetime
    zone: tzinfo
    frames: list[Frame] = field(default_factory=list)
    refused: list[DeadLetter] = field(default_factory=list)
    offsets: dict[Partition, int] = field(default_factory=dict)
    gaps: dict[Partition, int] = field(default_factory=dict)
    """The offset to go back to, where a partition's last batch left a gap."""
    relayed: dict[Partition, dict[tuple[str, int], int]] = field(default_factory=dict)
    """As `offsets.relayed`."""
    singles: list[Relayed] = field(default_factory=list)
    joined: int = 0
    """How many of them are in frames already."""

    def read(self, batches: Sequence[Batch]) -> None:
        stored = offsets.lock(self.connection, {batch.partition for batch in batches})
        for partition, own in groupby(sorted(batches, key=attrgetter("partition")), attrgetter("partition")):
            for batch in own:
                place = partition, batch.topic_id
                try:
                    unread = batch.unread(stored.get(place))
                except Gap as gap:
                    self.gaps[partition] = gap.offset
                    continue
                self.gaps.pop(partition, None)
                for message in unread:
                    self._take(batch, message)
                stored[place] = self.offsets[partition] = max(stored[place], batch.stop)
            self._join_singles()

    def refuse_weeks(self, cells: Collection[tuple[str, int]], inbox_topic: str) -> None:
        """Set aside the inbox's messages for these series and periods."""
        for source, own in self.singles if cells else ():
            for row, period, offset in zip(own.row.tolist(), own.period.tolist(), own.offset.tolist(), strict=True):
                if (own.series[row].id, period) in cells:
                    said = Reason.INVALID.value, _WRONG_WEEKDAY
                    self.refused.append(DeadLetter(*source, offset, inbox_topic, *said, self.now))

    def _take(self, batch: Batch, message: Received) -> None:
        try:
            decoded = decoding.internal(message.value, self.zone)
        except Refused as error:
            self.refused.append(batch.dead_letter(message.offset, error, self.now))
            return
        if isinstance(decoded, Frame):
            self._join_singles()
            self.frames.append(decoded)
            return
        if batch.partition not in self.relayed:
            self.relayed[batch.partition] = offsets.relayed(self.connection, batch.partition)
        (source, figures), reached = decoded, self.relayed[batch.partition]
        due = np.maximum.accumulate(np.concatenate([[reached.get(source, 0)], figures.offset + 1]))
        if (new := figures.offset >= due[:-1]).any():
            self.singles.append(Relayed(source, figures if new.all() else figures.take(new)))
            reached[source] = int(due[-1])

    def _join_singles(self) -> None:
        if waiting := self.singles[self.joined :]:
            self.frames += Singles.concat([figures for _, figures in waiting]).frames()
            self.joined = len(self.singles)
