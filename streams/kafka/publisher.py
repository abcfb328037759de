"""What Forenote sends: releases to the workers, and episodes and rejections to other systems."""

import logging
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import asdict
from datetime import datetime, timedelta
from pathlib import Path
from uuid import uuid4

import numpy as np
import orjson

from forenote.core import flows
from forenote.core.records import Observations, Release
from forenote.store import dead_letters, offsets
from forenote.store.database import Store
from forenote.store.offsets import Partition
from forenote.streams.kafka import encoding
from forenote.streams.kafka.cluster import BrokerAway, Cluster, KafkaRecord, Topics
from forenote.streams.kafka.messages import VERSION, RejectedMessage
from forenote.streams.kafka.settings import KafkaSettings
from forenote.streams.publishing import FRAME_FIGURES

PATIENCE = timedelta(minutes=5)

_RETRY_SECONDS = 0.5
_FRAMES_AT_ONCE = 12
"""More could time out in the producer's queue, on a slow line."""
_NOTICES_AT_ONCE = 500

log = logging.getLogger(__name__)


class KafkaPublisher:
    """Sends each release as frames, and creates the topics if they are absent.

    While the broker is away, `publish` waits. After `patience`, or once `stop` says so, it raises `BrokerAway`,
    and the caller publishes the same figures again later. Paths in the settings are relative to `folder`.
    """

    def __init__(
        self,
        settings: KafkaSettings,
        folder: Path,
        patience: timedelta = PATIENCE,
        stop: Callable[[], bool] = lambda: False,
    ) -> None:
        self._cluster, self._patience, self._stop = Cluster(settings, folder), patience, stop
        self._ready, self._turn = False, threading.Lock()

    def check(self) -> None:
        """Reach the broker, log in and create the topics, or raise ForenoteError without waiting."""
        self._ready = False
        self._cluster.ensure_topics()
        self._ready = True

    def publish(self, source: str, known_at: datetime, observations: Observations, key: str | None = None) -> Release:
        release, records = frames(self._cluster.topics, source, known_at, observations, key)
        with self._turn:  # The sources' threads share one connection to the broker.
            self._send(records, source)
        return release

    def _send(self, records: list[KafkaRecord], source: str) -> None:
        deadline, warned = time.monotonic() + self._patience.total_seconds(), False
        while records:
            try:
                if not self._ready:
                    self.check()
                # After a failure they go again under the same release id, and workers ignore those they have.
                self._cluster.send(records[:_FRAMES_AT_ONCE])
                del records[:_FRAMES_AT_ONCE]
                deadline = time.monotonic() + self._patience.total_seconds()
            except BrokerAway as error:
                self._ready = False
                if self._stop() or time.monotonic() > deadline:
                    raise
                if not warned:
                    log.warning("%s Waiting to publish %s.", error, source)
                warned = True
                time.sleep(_RETRY_SECONDS)

    def close(self) -> None:
        self._cluster.close()


def frames(
    topics: Topics, source: str, known_at: datetime, observations: Observations, key: str | None = None
) -> tuple[Release, list[KafkaRecord]]:
    """A new release, and the records that carry it."""
    groups = [
        (partition, group)
        for partition, own in _by_partition(topics, flows.marked(observations))
        for block in own.blocks(FRAME_FIGURES)
        for group in encoding.frame_parts(block)
    ]
    release = Release(key or uuid4().hex, source, known_at, len(groups))
    return release, [
        KafkaRecord(partition.topic, encoding.frame(release, index, group), partition.number)
        for index, (partition, group) in enumerate(groups)
    ]


def _by_partition(topics: Topics, observations: Observations) -> Iterator[tuple[Partition, Observations]]:
    members = defaultdict(list)
    for at, series in enumerate(observations.series):
        members[topics.of(series)].append(at)
    for partition, rows in members.items():
        yield partition, observations.take(np.isin(observations.row, rows))


def send_waiting(store: Store, cluster: Cluster) -> int:
    """Send some of the events and rejections that wait, and then mark them: at least once, and in order."""
    with store.read() as connection:
        new = offsets.unpublished_events(connection, _NOTICES_AT_ONCE)
        refused = dead_letters.unpublished(connection, _NOTICES_AT_ONCE)
    records = [
        KafkaRecord(cluster.topics.episodes, encoding.episode(recorded), key=recorded.event.series.id.encode())
        for recorded in new
    ]
    for letter in refused:
        values = asdict(letter) | {"version": VERSION}
        notice = orjson.dumps({name: values[name] for name in RejectedMessage.__struct_fields__})
        records.append(KafkaRecord(cluster.topics.rejected, notice))
    if records:
        cluster.ensure_topics()  # Nothing else would bring back one of these two that was deleted.
        cluster.send(records)
        with store.write() as connection:
            offsets.mark_published(connection, [recorded.event.id for recorded in new])
            dead_letters.mark_published(connection, refused)
    return len(records)
