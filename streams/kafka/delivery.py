"""One Faust app, in a thread: it joins the workers' group, and hands the batches of its partitions to a function."""

import asyncio
import contextlib
import logging
import tempfile
import threading
import time
from collections.abc import Callable, Coroutine, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from typing import Any, cast

import faust
from faust.app.base import BootStrategy

from forenote.store.offsets import Partition
from forenote.streams.kafka.cluster import Cluster
from forenote.streams.kafka.faust_driver import BatchConsumer, Transport
from forenote.streams.kafka.partitions import Batch, TopicPositions, size_of

RELAY, JUDGE = "relay", "batch"
"""The two lanes: the inbox, and all other partitions."""
Handler = Callable[[str, Sequence[Batch]], Mapping[Partition, int]]

_STOP_SECONDS = 10
_QUEUED = 8
_FETCH_MESSAGES, _FETCH_BYTES = 25_000, 4_000_000
_STEP_BYTES = 12_000_000
"""The more of a backlog is judged in one step, the less each figure costs."""
_LARGE_BYTES = 10_000
_SURE_SECONDS, _LIKELY_SECONDS = 0.3, 0.04
"""The longest wait for a batch that is sure to come, and for one that probably will."""
_SHARE_OF_AGE, _STALE_SECONDS = 0.25, 0.1
"""What has waited already can wait a quarter as long again, up to a limit."""
_RELAYING_SECONDS = 0.02
"""How often to look whether a backlog of the inbox is still being relayed."""
_GATHER_SECONDS = 1
"""The longest that a step waits in all."""


class _ConsumeOnly(BootStrategy):
    enable_kafka_producer = False
    enable_web = False


class _App(faust.App):
    BootStrategy = _ConsumeOnly
    logger = logging.getLogger("faust.app")


class Subscription:
    """Runs until it is stopped or fails.

    `handle` is called for one lane's batches at a time, and gives the offsets to read again from.
    """

    def __init__(self, cluster: Cluster, positions: TopicPositions, handle: Handler, pool: ThreadPoolExecutor) -> None:
        self.positions = positions
        self.partitions: frozenset[Partition] | None = None
        """This worker's share. None while the group is being formed."""
        self.failure: BaseException | None = None
        self._cluster, self._handle, self._pool = cluster, handle, pool
        self._taken: dict[str, list[Batch]] = {RELAY: [], JUDGE: []}
        self._inbox_has_more = False
        self._stopping = threading.Event()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._run, name="faust", daemon=True)
        self._thread.start()

    @property
    def alive(self) -> bool:
        return self._thread.is_alive() and self.failure is None

    def update(self, positions: TopicPositions, seek: bool) -> None:
        """Take note of the store's offsets. With `seek`, go back to them."""
        self.positions = positions
        if self.partitions and self.alive:
            self._submit(self._consumer.confirm(positions.offsets))
            if seek:
                self._submit(self._consumer.go_to(positions.offsets))

    def stop(self) -> None:
        """Leave the group, so that the others need not wait for a time-out."""
        self._stopping.set()
        self._thread.join(_STOP_SECONDS + 1)

    def _submit(self, work: Coroutine[Any, Any, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop)

    def _run(self) -> None:
        asyncio.set_event_loop(self._loop)
        try:
            with tempfile.TemporaryDirectory() as unused:  # Faust wants a folder, though it keeps nothing here.
                self._loop.run_until_complete(self._serve(unused))
        except Exception as error:
            self.failure = self.failure or error

    async def _serve(self, folder: str) -> None:
        app = self._app(folder)
        self._consumer = cast(BatchConsumer, app.consumer)
        self._consumer.follow(self._client_options(), lambda: self.positions)
        starting = asyncio.ensure_future(app.start())
        while not (self._stopping.is_set() or self.failure):
            await asyncio.sleep(0.1)
            self.failure = self.failure or app.crash_reason or (starting.exception() if starting.done() else None)
        self.partitions = None
        starting.cancel()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(app.stop(), _STOP_SECONDS)

    def _app(self, folder: str) -> faust.App:
        settings = self._cluster.settings
        app = _App(
            settings.group,
            broker=[f"kafka://{address}" for address in settings.bootstrap],
            broker_session_timeout=settings.session_timeout.total_seconds(),
            stream_buffer_maxsize=2,
            stream_recovery_delay=0,
            stream_wait_empty=False,
            table_standby_replicas=0,
            topic_allow_declare=False,
            topic_disable_leader=True,
            web_enabled=False,
            datadir=folder,
            loop=self._loop,
        )
        app.transport = Transport(app.conf.broker_consumer, app)
        topics = app.topic(*self._cluster.topics.consumed, schema=_Untouched(), acks=False)
        app.agent(topics, name="batches")(self._agent)
        app.on_partitions_assigned.connect(self._assigned)
        app.on_partitions_revoked.connect(self._revoked)
        return app

    def _client_options(self) -> dict[str, Any]:
        settings = self._cluster.settings
        session_ms = settings.session_timeout // timedelta(milliseconds=1)
        return self._cluster.security | {
            "bootstrap_servers": list(settings.bootstrap),
            "client_id": "forenote",
            "group_id": settings.group,
            "enable_auto_commit": False,
            "auto_offset_reset": "none",  # An offset that Kafka no longer has is an error, never a jump.
            "isolation_level": "read_committed",
            "max_poll_records": _FETCH_MESSAGES,
            "max_partition_fetch_bytes": _FETCH_BYTES,
            # A fetch leaves out the partitions whose last batch is not yet delivered, and holds them up for this long.
            "fetch_max_wait_ms": 100,
            "session_timeout_ms": session_ms,
            "heartbeat_interval_ms": min(1000, session_ms // 5),
            "rebalance_timeout_ms": max(30_000, session_ms),
            "request_timeout_ms": max(30_000, session_ms) + 10_000,
            "max_poll_interval_ms": 1_000_000,
            "metadata_max_age_ms": 10_000,
        }

    async def _agent(self, batches: Any) -> None:
        queues = {name: asyncio.Queue[Batch](_QUEUED) for name in (RELAY, JUDGE)}
        async with asyncio.TaskGroup() as group:
            for name, queue in queues.items():
                group.create_task(self._drive(name, queue))
            async for batch in batches:
                if batch.partition.topic == self._cluster.topics.inbox:
                    self._inbox_has_more = batch.more
                    await queues[RELAY].put(batch)
                else:
                    await queues[JUDGE].put(batch)

    async def _drive(self, lane: str, queue: asyncio.Queue[Batch]) -> None:
        """Hand over at once all that waits in the lane."""
        while not self.failure:
            self._taken[lane] = taken = [await queue.get()]
            if lane == JUDGE:
                await self._gather(queue)
            while size_of(taken) < _STEP_BYTES and not queue.empty():
                taken.append(queue.get_nowait())
            try:
                if gaps := await self._loop.run_in_executor(self._pool, self._handle, lane, taken):
                    await self._consumer.go_to(gaps)
            except Exception as error:
                self.failure = error  # Faust itself would restart the agent and carry on with the next batch.
            self._taken[lane] = []

    async def _gather(self, queue: asyncio.Queue[Batch]) -> None:
        """Wait for batches that are on their way, since much of a step's cost is fixed."""
        taken, deadline = self._taken[JUDGE], time.monotonic() + _GATHER_SECONDS
        while size_of(taken) < _STEP_BYTES and time.monotonic() < deadline:
            relaying = self._inbox_has_more or size_of(self._taken[RELAY]) > _LARGE_BYTES
            if not queue.empty():
                taken.append(queue.get_nowait())
            elif not (wait := _RELAYING_SECONDS if relaying else self._linger(taken)):
                return
            else:
                try:
                    taken.append(await asyncio.wait_for(queue.get(), wait))
                except TimeoutError:
                    if not relaying:
                        return

    def _linger(self, taken: Sequence[Batch]) -> float:
        """How long to wait for the next batch. A lone small message never waits."""
        latest = {batch.partition: batch for batch in taken}
        if any(batch.more for batch in latest.values()):
            return _SURE_SECONDS
        if size_of(taken) < _LARGE_BYTES:
            return 0
        # A fetch whose newest message is old was held up, by a busy worker or a slow line. The next may bring more.
        newest = max((received.appended_ms or 0 for batch in taken for received in batch.messages[-1:]), default=0)
        waited = time.time() - newest / 1000 if newest else 0
        # A large release has a frame for each partition of its topic.
        topics = {partition.topic for partition in latest}
        is_partial = any(own.topic in topics and own not in latest for own in self.partitions or ())
        return max(_LIKELY_SECONDS * is_partial, min(waited * _SHARE_OF_AGE, _STALE_SECONDS))

    async def _assigned(self, _: Any, /, *given: Any, **__: Any) -> None:
        self.partitions = frozenset(Partition(*partition) for partition in given[0])

    async def _revoked(self, *_: object, **__: object) -> None:
        self.partitions, self._inbox_has_more = None, False


class _Untouched(faust.Schema[bytes, Batch]):
    """Batches pass as they are. Forenote decodes each message itself, so that a bad one is set aside."""

    def loads_value(self, app: Any, message: Any, **_: Any) -> Any:
        return message.value
