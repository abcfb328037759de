"""A worker: it judges the partitions that Faust gives it, relays the inbox, and waits out whatever is away."""

import contextlib
import gc
import logging
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from concurrent import futures
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime, timedelta, tzinfo
from pathlib import Path
from typing import TypeVar

import psycopg

from forenote.core.errors import StoreError
from forenote.core.garbage import collect_garbage_rarely
from forenote.core.metrics import Metrics
from forenote.core.periods import Frequency
from forenote.core.records import Observations, Series
from forenote.core.rollups import RollupSettings
from forenote.detectors.rules import Policy
from forenote.ingest.tables import labels
from forenote.store import DBAPIError
from forenote.store.database import AWAY, Store
from forenote.store.dead_letters import DeadLetter
from forenote.store.offsets import Partition
from forenote.streams import engine
from forenote.streams.at_hand import AtHand
from forenote.streams.kafka import partitions, publisher
from forenote.streams.kafka.cluster import BrokerAway, Cluster
from forenote.streams.kafka.delivery import JUDGE, RELAY, Subscription
from forenote.streams.kafka.inbox import relay
from forenote.streams.kafka.partitions import Batch, Gap, TopicPositions, size_of
from forenote.streams.kafka.settings import KafkaSettings
from forenote.streams.kafka.transaction import JudgedBatch, process
from forenote.streams.runner import Runner

UNHEALTHY_AFTER = timedelta(minutes=2)

_HALVED_BYTES = 1_000_000
"""A larger step takes two transactions, so that PostgreSQL writes for one while the worker computes the other."""
_THREADS = 4
"""For the relay, the two halves of a step and the sums. SQLite takes only one writer."""
_TICK_SECONDS = 0.25
_CHECK_SECONDS = 2
_SUM_SECONDS = 10
_RETRY_SECONDS = 1
_REMINDER_SECONDS = 60
_REJOIN_SECONDS = 60
"""Faust is started anew when messages have waited this long with none delivered."""

Result = TypeVar("Result")

log = logging.getLogger(__name__)


class _WorkerStopped(Exception):
    pass


class Worker:
    def __init__(
        self,
        settings: KafkaSettings,
        folder: Path,
        open_store: Callable[[], Store],
        runner: Runner,
        metrics: Metrics,
        clock: Callable[[], datetime] = lambda: datetime.now(UTC),
        rollups: RollupSettings | None = None,
        zone: tzinfo = UTC,
    ) -> None:
        self._open_store, self._metrics, self._clock = open_store, metrics, clock
        self._runner, self._rollups, self._zone = runner, rollups, zone
        # One for relaying batches, and one for the thread that watches.
        self._relaying, self._cluster = Cluster(settings, folder), Cluster(settings, folder)
        self._stopping = threading.Event()
        self._busy, self._handled_at = set[str](), time.monotonic()
        self._fault: Exception | None = None

    def run(self, accept_changes: bool = False) -> None:
        """Until `stop` or an interrupt. Raises ForenoteError where going on needs a person's decision."""
        self._beat("kafka and database")
        with contextlib.suppress(_WorkerStopped), contextlib.ExitStack() as stack:
            self._store = stack.enter_context(self._patiently(self._open_store))
            stack.callback(self._cluster.close)
            stack.callback(self._relaying.close)
            threads = 1 if self._store.is_sqlite else _THREADS
            self._pool = stack.enter_context(ThreadPoolExecutor(threads, "batches"))
            stack.callback(self.stop)
            self._read_positions(accept_changes)
            self._notice_restore()
            self._metrics.watchdog.rest("kafka and database")
            if stale := self._patiently(lambda: self._runner.refresh(self._store, self._clock(), self._rollups)):
                log.info("Judged %s series anew under the present settings.", f"{stale:,}")
            self._patiently(lambda: self._relaying.send([]))
            _warm_up(self._runner.processor.policy)
            self._beat("delivery")
            while not self._stopping.is_set():
                self._attend(Subscription(self._cluster, self._read_positions(), self._handle, self._pool))

    def stop(self) -> None:
        self._stopping.set()

    def _attend(self, subscription: Subscription) -> None:
        try:
            self._watch(subscription)
        finally:
            subscription.stop()
        if self._fault:
            raise self._fault
        if not self._stopping.wait(_RETRY_SECONDS):
            log.warning("Joining the group again after: %r", subscription.failure or "a stall")

    def _watch(self, subscription: Subscription) -> None:
        """Returns when Faust has failed or stalled, or the worker is stopping."""
        checked_at = moving_at = summed_at = time.monotonic()
        shown: frozenset[Partition] | None = None
        summing: Future[None] | None = None
        while subscription.alive and not self._stopping.wait(_TICK_SECONDS):
            own = subscription.partitions
            if own is not None and own != shown:
                log.info("Working on %d of %d partitions.", len(shown := own), len(subscription.positions.offsets))
            # Exactly one worker has this partition, which makes it the one to speak for all.
            if speaks := bool(own and Partition(self._cluster.topics.inbox, 0) in own):
                self._patiently(lambda: publisher.send_waiting(self._store, self._cluster))
            if time.monotonic() - checked_at < _CHECK_SECONDS:
                continue
            before, positions = subscription.positions, self._read_positions()
            if any(topic.id != before.topics[name].id for name, topic in positions.topics.items()):
                return
            # A step that is under way has its figures at hand, and would sum its releases more cheaply.
            has_turn = JUDGE not in self._busy or time.monotonic() - summed_at > _SUM_SECONDS
            if speaks and has_turn and (summing is None or summing.done()):
                summed_at = time.monotonic()
                if summing:
                    summing.result()
                summing = self._pool.submit(self._sum, self._clock(), lagging=any(positions.lag.values()))
            lag = {partition: positions.lag.get(partition, 0) for partition in own or ()}
            self._metrics.set_lag({(partition.topic, partition.number): waiting for partition, waiting in lag.items()})
            idle = not self._busy and self._handled_at < checked_at
            stuck = idle and any(waiting and before.lag.get(partition) for partition, waiting in lag.items())
            subscription.update(positions, seek=stuck)
            checked_at = time.monotonic()
            if own is not None and not stuck:
                moving_at = checked_at
                self._beat("delivery")
            elif checked_at - moving_at > _REJOIN_SECONDS:
                return

    def _handle(self, lane: str, batches: Sequence[Batch]) -> Mapping[Partition, int]:
        self._busy.add(lane)
        try:
            with self._metrics.watchdog.working(lane, UNHEALTHY_AFTER):
                return self._patiently(lambda: self._relay(batches) if lane == RELAY else self._judge(batches))
        except _WorkerStopped:
            raise
        except Exception as error:
            # Skipping a batch would lose it. It stays in Kafka, for a worker that can handle it.
            log.error("Stopping at %s.", ", ".join(f"offset {batch.start} of {batch.partition}" for batch in batches))
            self._fault = error
            raise
        finally:
            self._handled_at = time.monotonic()
            self._busy.discard(lane)

    def _sum(self, now: datetime, lagging: bool) -> None:
        """Take in the inbox's figures, and any release whose last worker died before it could."""
        self._patiently(lambda: self._runner.sums.catch_up(self._store, now, lagging))

    def _relay(self, batches: Sequence[Batch]) -> dict[Partition, int]:
        gaps: dict[Partition, int] = {}
        for batch in batches:
            try:
                self._report(relay(self._store, self._relaying, batch, self._clock(), self._zone))
                gaps.pop(batch.partition, None)
            except Gap as gap:
                gaps[batch.partition] = gap.offset
        return gaps

    def _judge(self, batches: Sequence[Batch]) -> dict[Partition, int]:
        first, second = (batches, []) if self._store.is_sqlite else _halves(batches)
        other = [self._pool.submit(self._process, second, False)] if second else []
        try:
            judged = [self._process(first, whole=not second)]
        finally:
            futures.wait(other)
        judged += [done.result() for done in other]
        if any(half.released for half in judged):
            at_hand = AtHand.joined([half.at_hand for half in judged])
            self._runner.sums.catch_up(self._store, self._clock(), at_hand=at_hand)
        return {partition: offset for half in judged for partition, offset in half.gaps.items()}

    def _process(self, batches: Sequence[Batch], whole: bool) -> JudgedBatch:
        inbox = self._cluster.topics.inbox
        judged = process(self._store, self._runner, batches, inbox, self._clock(), self._zone, sums=whole)
        self._report(judged.dead_letters)
        for figures, seconds in judged.frames:
            self._metrics.frame_done(figures, seconds)
        return judged

    def _report(self, refused: Sequence[DeadLetter]) -> None:
        for letter in refused:
            self._metrics.message_rejected(letter.reason)
        if refused:
            first, more = refused[0], f" (and {len(refused) - 1:,} more)" * (len(refused) > 1)
            log.warning("Set aside offset %d of %s%s: %s", first.offset, first.topic, more, first.detail)

    def _read_positions(self, accept_changes: bool = False) -> TopicPositions:
        positions = self._patiently(lambda: partitions.read_positions(self._store, self._cluster, accept_changes))
        self._beat("kafka and database")
        return positions

    def _notice_restore(self) -> None:
        with contextlib.suppress(BrokerAway):
            confirmed = self._cluster.confirmed()
            offsets = self._read_positions().offsets
            if again := sum(max(0, confirmed.get(partition, 0) - offset) for partition, offset in offsets.items()):
                log.warning(
                    "The database is behind Kafka, as after a restore. Reading %s messages again.", f"{again:,}"
                )

    def _patiently(self, work: Callable[[], Result]) -> Result:
        """Try until the broker and the database are back. Each piece of work is safe to repeat."""
        said_at = None
        while not self._stopping.is_set():
            try:
                result = work()
            except (BrokerAway, DBAPIError, psycopg.Error, *AWAY) as error:
                if said_at is None or time.monotonic() - said_at > _REMINDER_SECONDS:
                    log.warning("Waiting: %s", _cause(error))
                    said_at = time.monotonic()
                self._stopping.wait(_RETRY_SECONDS)
            else:
                if said_at is not None:
                    log.info("Going on.")
                return result
        raise _WorkerStopped

    def _beat(self, task: str) -> None:
        self._metrics.watchdog.beat(task, UNHEALTHY_AFTER)


def _halves(batches: Sequence[Batch]) -> tuple[Sequence[Batch], Sequence[Batch]]:
    """Each partition keeps to one. The second is empty unless the step is large."""
    own = sorted({batch.partition for batch in batches})
    second = own[1::2] if size_of(batches) > _HALVED_BYTES else []
    return [each for each in batches if each.partition not in second], [
        each for each in batches if each.partition in second
    ]


def _warm_up(policy: Policy) -> None:
    """Libraries and countries' names load on first use, which takes seconds. No real figure should wait for that."""
    labels.describe([Series("", "", Frequency.MONTH, (("origin", "Nowhere"),))])
    engine.step({}, Observations.of(Series("", "", Frequency.MONTH), [0], [0]), policy)
    collect_garbage_rarely()
    sys.setswitchinterval(0.0005)  # A lane that has PostgreSQL's answer would wait 5 ms for each turn.
    gc.freeze()  # Or the collector walks those libraries' million objects again during every large frame.


def _cause(error: Exception) -> str:
    if isinstance(error, BrokerAway | StoreError):
        return str(error)
    said = str(error.orig if isinstance(error, DBAPIError) else error).partition("\n")[0]
    return f"the database says: {said}"
