"""Faust's Kafka consumer, changed in three ways.

- After a rebalance it goes to the store's offsets, not to those committed to Kafka.
- It delivers each fetch of a partition as one `Batch`, which says where it began. Faust drops messages around
  a rebalance, and that is how the gap is noticed. It also saves Faust's overhead on every single message.
- Its aiokafka client has options that Faust does not pass on.

Two private methods of Faust are overridden, each of which only makes an object. All else that is used is public.
"""

import contextlib
import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError, NoOffsetForPartitionError
from aiokafka.structs import ConsumerRecord
from faust.transport.drivers import aiokafka as driver

from forenote.store.offsets import Partition
from forenote.streams.kafka.partitions import Batch, Received, TopicPositions

_LOG = logging.getLogger("faust.consumer")  # By default these subclasses would log as Forenote.
_BROKER_TIME = 1
# Faust drops whatever lies before the last offset it saw, even after a seek. So every batch has the same one.
_CARRIER = ConsumerRecord("", 0, 0, 0, 0, None, None, None, 0, 0, ())


class BatchThread(driver.AIOKafkaConsumerThread):
    """Its work runs in the consumer's own thread, so a seek never falls between a fetch and its bookkeeping."""

    logger = _LOG
    options: Mapping[str, Any]
    read_positions: Callable[[], TopicPositions]

    async def on_partitions_revoked(self, revoked: Any) -> None:
        self._starts.clear()
        await super().on_partitions_revoked(revoked)

    async def on_partitions_assigned(self, assigned: Any, generation_id: int = 0) -> None:
        self._starts = {TopicPartition(*partition): 0 for partition in assigned}
        await self.go_to({**dict.fromkeys(map(Partition._make, assigned), 0), **self.read_positions().offsets})
        await super().on_partitions_assigned(assigned, generation_id)

    async def getmany(self, active_partitions: Any, timeout: float) -> Any:
        return await self.call_thread(self.fetch, active_partitions, timeout)

    async def fetch(
        self, active_partitions: Any, seconds: float
    ) -> dict[TopicPartition, list[ConsumerRecord[Any, Any]]]:
        if not self.consumer.flow_active:
            return {}
        try:
            fetched = await self._client.getmany(
                *map(TopicPartition._make, active_partitions), timeout_ms=seconds * 1000
            )
        except NoOffsetForPartitionError:
            fetched = {}  # Kafka knew no offset before `go_to` gave one.
        batches = {}
        for partition in self._own():
            start, stop = self._starts[partition], await self._client.position(partition)  # It is known, so no wait.
            if stop > start:
                messages = [
                    Received(got.offset, got.value, got.timestamp if got.timestamp_type == _BROKER_TIME else None)
                    for got in fetched.get(partition, ())
                ]
                topic, end = self.read_positions().topics[partition.topic], self._client.last_stable_offset(partition)
                batch = Batch(Partition(*partition), topic.id, start, stop, messages, more=stop < (end or 0))
                batches[partition] = [replace(_CARRIER, topic=topic.name, partition=partition.partition, value=batch)]
                self._starts[partition] = stop
        return batches

    async def go_to(self, offsets: Mapping[Partition, int]) -> None:
        """Read on from these offsets."""
        for partition, offset in self._of_own(offsets).items():
            self._client.seek(partition, offset)
            self._starts[partition] = offset

    async def confirm(self, offsets: Mapping[Partition, int]) -> None:
        """Tell Kafka how far the store has come, for the sake of tools that watch a group's lag."""
        with contextlib.suppress(KafkaError):
            if own := self._of_own(offsets):
                await self._client.commit(own)

    def _own(self) -> list[TopicPartition]:
        """Nothing while the group is being formed."""
        assigned = self._client.assignment()
        return [partition for partition in self._starts if partition in assigned]

    def _of_own(self, offsets: Mapping[Partition, int]) -> dict[TopicPartition, int]:
        return {partition: offsets[Partition(*partition)] for partition in self._own() if partition in offsets}

    def _create_worker_consumer(self, transport: Any) -> AIOKafkaConsumer:
        self._client, self._starts = AIOKafkaConsumer(**self.options), {}
        return self._client


class BatchConsumer(driver.Consumer):
    logger = _LOG

    def follow(self, options: Mapping[str, Any], read_positions: Callable[[], TopicPositions]) -> None:
        """`options` are aiokafka's. The positions' offsets may be a little old, since each batch is checked anyway."""
        self._batches.options, self._batches.read_positions = options, read_positions

    async def perform_seek(self) -> None:
        await self.go_to(self._batches.read_positions().offsets)

    async def go_to(self, offsets: Mapping[Partition, int]) -> None:
        await self._batches.call_thread(self._batches.go_to, offsets)

    async def confirm(self, offsets: Mapping[Partition, int]) -> None:
        await self._batches.call_thread(self._batches.confirm, offsets)

    def verify_event_path(self, now: float, tp: Any) -> None:
        """The worker watches for stalls itself. Faust's check would complain that it never commits."""

    def _new_consumer_thread(self) -> BatchThread:
        self._batches = BatchThread(self, loop=self.loop, beacon=self.beacon)
        return self._batches


class Transport(driver.Transport):
    Consumer = BatchConsumer
