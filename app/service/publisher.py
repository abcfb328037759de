"""Where this service's releases go."""

import threading
import time
from collections.abc import Callable
from datetime import datetime

from forenote.config import Config
from forenote.core.metrics import Metrics
from forenote.core.records import Frame, Observations, Release
from forenote.service.assembly import Clock
from forenote.store.database import Store
from forenote.streams.engine import collect_garbage_rarely
from forenote.streams.publishing import InProcess, Publisher
from forenote.streams.runner import Applied

_TURN_SECONDS = 0.11
"""SQLite's waiting writers look for the lock every 0.1 s, and would never find it between two frames."""


def publisher_for(config: Config, store: Store, clock: Clock, metrics: Metrics, stop: Callable[[], bool]) -> Publisher:
    if config.kafka is None:
        return _Embedded(config, store, clock, metrics)
    from forenote.streams.kafka.publisher import KafkaPublisher

    return _OneAtATime(KafkaPublisher(config.kafka, config.folder, stop=stop))


class _Embedded:
    """Times each frame, and lets other threads write between the frames of a long release."""

    def __init__(self, config: Config, store: Store, clock: Clock, metrics: Metrics) -> None:
        self._store, self._metrics, self._thread = store, metrics, threading.local()
        collect_garbage_rarely()
        self._publisher = InProcess(store, config.policy, clock, self._frame_done)

    def publish(self, source: str, known_at: datetime, observations: Observations) -> Release:
        self._thread.began = time.perf_counter()
        return self._publisher.publish(source, known_at, observations)

    def _frame_done(self, frame: Frame, _: Applied) -> None:
        self._metrics.frame_done(len(frame.observations), time.perf_counter() - self._thread.began)
        if self._store.is_sqlite and frame.index + 1 < frame.release.frames:
            time.sleep(_TURN_SECONDS)
        self._thread.began = time.perf_counter()

    def close(self) -> None:
        """The store belongs to the caller."""


class _OneAtATime:
    """The sources' threads share one connection to the broker."""

    def __init__(self, publisher: Publisher) -> None:
        self._publisher, self._turn = publisher, threading.Lock()

    def publish(self, source: str, known_at: datetime, observations: Observations) -> Release:
        with self._turn:
            return self._publisher.publish(source, known_at, observations)

    def close(self) -> None:
        self._publisher.close()
