"""One Faust app, in a thread: it joins the workers' group, and hands the batches of its partitions to a function."""

import asyncio
import contextlib
import logging
import tempfile
import threading
from collections.abc import Callable, Coroutine, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, cast

import faust
from faust.app.base import BootStrategy

from forenote.store.offsets import Partition
from forenote.streams.kafka.cluster import Cluster
from forenote.streams.kafka.faust_driver import BatchConsumer, Transport
from forenote.streams.kafka.partitions import Batch, TopicPositions

RELAY = "relay"
Handler = Callable[[str, Sequence[Batch]], Mapping[Partition, int]]

_STOP_SECONDS = 10
_QUEUED = 8
_LARGE_BYTES, _LINGER_SECONDS = 10_000, 0.06
"""A large message seldom comes alone, and waiting this long for the rest costs less than another step."""
_AMPLE_BYTES = 200_000
"""The more a step holds beyond this, the less its fixed cost counts, and the shorter the wait."""
_RELAYING_SECONDS = 0.25
"""While a backlog of the inbox is being relayed, more is sure to come."""
_BATCH_MESSAGES, _BATCH_BYTES = 25_000, 4_000_000
"""The more of a backlog is judged in one step, the less each figure costs."""


class _ConsumeOnly(BootStrategy):
    enable_kafka_producer = False
    enable_web = False


class _App(faust.App):
    BootStrategy = _ConsumeOnly
    logger = logging.getLogger("faust.app")

    def _new_transport(self) -> Transport:
        return Transport(self.conf.broker_consumer, self)


class Subscription:
    """Runs until it is stopped or fails. Each partition keeps to one of the `lanes`, and the inbox to `RELAY`.

    `handle` is called for one lane's batches at a time, and gives the offsets to read again from.
    """

    def __init__(
        self,
        cluster: Cluster,
        positions: TopicPositions,
        handle: Handler,
        pool: ThreadPoolExecutor,
        lanes: Sequence[str],
    ):
        self.positions = positions
        self.partitions: frozenset[Partition] | None = None
        """This worker's share. None while the group is being formed."""
        self.failure: BaseException | None = None
        self._cluster, self._handle, self._pool, self._lanes = cluster, handle, pool, lanes
        self._sizes: dict[str, int] = {}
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
        self._consumer.follow(lambda: self.positions)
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
        session = settings.session_timeout.total_seconds()
        app = _App(
            settings.group,
            broker=[f"kafka://{address}" for address in settings.bootstrap],
            broker_client_id="forenote",
            broker_credentials=self._credentials(),
            broker_session_timeout=session,
            broker_heartbeat_interval=min(1, session / 5),
            broker_rebalance_timeout=max(30, session),
            broker_request_timeout=max(30, session) + 10,
            broker_max_poll_records=_BATCH_MESSAGES,
            consumer_auto_offset_reset="none",  # An offset that Kafka no longer has is an error, never a jump.
            consumer_max_fetch_size=_BATCH_BYTES,
            consumer_metadata_max_age_ms=10_000,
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
        topics = app.topic(*self._cluster.topics.consumed, schema=_Untouched(), acks=False)
        app.agent(topics, name="batches")(self._agent)
        app.on_partitions_assigned.connect(self._assigned)
        app.on_partitions_revoked.connect(self._revoked)
        return app

    def _credentials(self) -> Any:
        cluster, settings = self._cluster, self._cluster.settings
        if cluster.password is None:
            return cluster.tls
        return faust.SASLCredentials(
            username=settings.username, password=cluster.password, mechanism=settings.mechanism, ssl_context=cluster.tls
        )

    async def _agent(self, batches: Any) -> None:
        lanes: dict[Partition, str] = {}
        queues = {name: asyncio.Queue[Batch](_QUEUED) for name in (RELAY, *self._lanes)}
        async with asyncio.TaskGroup() as group:
            for name, queue in queues.items():
                group.create_task(self._drive(name, queue))
            async for batch in batches:
                if batch.partition.topic == self._cluster.topics.inbox:
                    await queues[RELAY].put(batch)
                else:
                    lane = lanes.setdefault(batch.partition, self._lanes[len(lanes) % len(self._lanes)])
                    await queues[lane].put(batch)

    async def _drive(self, lane: str, queue: asyncio.Queue[Batch]) -> None:
        """Hand over at once all that waits in the lane."""
        while not self.failure:
            taken = [await queue.get()]
            self._sizes[lane] = taken[0].size
            with contextlib.suppress(TimeoutError):
                while self._sizes[lane] < _BATCH_BYTES and ((wait := self._linger(lane)) or not queue.empty()):
                    taken.append(await asyncio.wait_for(queue.get(), wait or None))
                    self._sizes[lane] += taken[-1].size
            try:
                if gaps := await self._loop.run_in_executor(self._pool, self._handle, lane, taken):
                    await self._consumer.go_to(gaps)
            except Exception as error:
                self.failure = error  # Faust itself would restart the agent and carry on with the next batch.
            self._sizes[lane] = 0

    def _linger(self, lane: str) -> float:
        """How long to wait for more, since much of a step's cost is fixed. A lone small message never waits."""
        if lane == RELAY:
            return 0
        if self._sizes.get(RELAY, 0) > _AMPLE_BYTES:
            return _RELAYING_SECONDS
        size = self._sizes[lane]
        return _LINGER_SECONDS * min(1, _AMPLE_BYTES / size) if size > _LARGE_BYTES else 0

    async def _assigned(self, _: Any, /, *given: Any, **__: Any) -> None:
        self.partitions = frozenset(Partition(*partition) for partition in given[0])

    async def _revoked(self, *_: object, **__: object) -> None:
        self.partitions = None


class _Untouched(faust.Schema[bytes, Batch]):
    """Batches pass as they are. Forenote decodes each message itself, so that a bad one is set aside."""

    def loads_value(self, app: Any, message: Any, **_: Any) -> Any:
        return message.value
