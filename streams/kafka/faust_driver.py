"""Faust's Kafka consumer, changed in four ways. All that relies on Faust's or aiokafka's insides is here.

- After a rebalance it goes to the store's offsets, not to those committed to Kafka.
- It delivers each fetch of a partition as one `Batch`, which says where it began. Faust drops messages around
  a rebalance, and that is how the gap is noticed. It also saves Faust's overhead on every single message.
- It waits less long for a fetch that brings nothing.
- It leaves out what a sender's Kafka transaction aborted.
"""

import contextlib
import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from aiokafka import TopicPartition
from aiokafka.errors import KafkaError, NoOffsetForPartitionError
from aiokafka.structs import ConsumerRecord
from faust.transport.drivers import aiokafka as driver

from forenote.store.offsets import Partition
from forenote.streams.kafka.partitions import Batch, Received, TopicPositions

_LOG = logging.getLogger("faust.consumer")  # By default these subclasses would log as Forenote.
_BROKER_TIME = 1
_FETCH_WAIT_MS = 100
"""A fetch leaves out the partitions whose last batch is not yet delivered, and holds them up for this long."""
# Faust drops whatever lies before the last offset it saw, even after a seek. So every batch has the same one.
_CARRIER = ConsumerRecord("", 0, 0, 0, 0, None, None, None, 0, 0, ())


class BatchThread(driver.AIOKafkaConsumerThread):
    """Its methods run in the consumer's own thread, so a seek never falls between a fetch and its bookkeeping."""

    logger = _LOG
    read_positions: Callable[[], TopicPositions]
    _starts: dict[TopicPartition, int]
    _starts_hold_for: Any = None

    async def go_to(self, offsets: Mapping[Partition, int]) -> None:
        """Read on from these offsets. Assigned partitions that have no start yet begin at zero."""
        if (assignment := self._assignment()) is None:
            return
        if assignment is not self._starts_hold_for:
            self._starts, self._starts_hold_for = {}, assignment
            offsets = {
                **dict.fromkeys(map(Partition._make, assignment.tps), 0),
                **self.read_positions().offsets,
                **offsets,
            }
        for partition in assignment.tps:
            if (offset := offsets.get(Partition(*partition))) is not None:
                self._ensure_consumer().seek(partition, offset)
                self._starts[partition] = offset

    async def confirm(self, offsets: Mapping[Partition, int]) -> None:
        """Tell Kafka how far the store has come, for the sake of tools that watch a group's lag."""
        assignment = self._assignment()
        own = {
            partition: offsets[Partition(*partition)]
            for partition in (assignment.tps if assignment else ())
            if partition in offsets
        }
        with contextlib.suppress(KafkaError):
            if own:
                await self._ensure_consumer().commit(own)

    def _create_worker_consumer(self, transport: Any) -> Any:
        consumer = super()._create_worker_consumer(transport)
        consumer._isolation_level, consumer._fetch_max_wait_ms = "read_committed", _FETCH_WAIT_MS
        return consumer

    async def _fetch_records(self, consumer: Any, active_partitions: Any, *args: Any, **options: Any) -> Any:
        try:
            fetched: Any = await super()._fetch_records(consumer, active_partitions, *args, **options)
        except NoOffsetForPartitionError:
            fetched = {}  # Kafka knows no offset, and `go_to` is about to give one.
        assignment = self._assignment()
        if assignment is None or assignment is not self._starts_hold_for:
            return {}
        batches = {}
        for partition, start in self._starts.items():
            if (stop := assignment.state_value(partition).position) > start:
                messages = [
                    Received(got.offset, got.value, got.timestamp if got.timestamp_type == _BROKER_TIME else None)
                    for got in fetched.get(partition, ())
                ]
                batch = Batch(
                    Partition(*partition), self.read_positions().topics[partition.topic].id, start, stop, messages
                )
                batches[partition] = [
                    replace(_CARRIER, topic=partition.topic, partition=partition.partition, value=batch)
                ]
                self._starts[partition] = stop
        return batches

    def _assignment(self) -> Any:
        subscription = self._ensure_consumer()._subscription.subscription
        return subscription and subscription.assignment


class BatchConsumer(driver.Consumer):
    logger = _LOG
    _thread: BatchThread

    def follow(self, read_positions: Callable[[], TopicPositions]) -> None:
        """`read_positions` gives the latest. Their offsets may be a little old, since each batch is checked anyway."""
        self._thread.read_positions = read_positions

    async def perform_seek(self) -> None:
        await self.go_to(self._thread.read_positions().offsets)

    async def go_to(self, offsets: Mapping[Partition, int]) -> None:
        await self._thread.call_thread(self._thread.go_to, offsets)

    async def confirm(self, offsets: Mapping[Partition, int]) -> None:
        await self._thread.call_thread(self._thread.confirm, offsets)

    def verify_event_path(self, now: float, tp: Any) -> None:
        """The worker watches for stalls itself. Faust's check would complain that it never commits."""

    def _new_consumer_thread(self) -> BatchThread:
        return BatchThread(self, loop=self.loop, beacon=self.beacon)


class Transport(driver.Transport):
    Consumer = BatchConsumer
