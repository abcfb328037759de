"""Where releases go: straight into the store, or to Kafka. The service does not mind which."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol
from uuid import uuid4

import numpy as np

from forenote.core import flows
from forenote.core.metrics import Metrics
from forenote.core.records import Frame, Observations, Release
from forenote.store.database import Store
from forenote.streams.runner import Applied, Runner

FRAME_FIGURES = 50_000


class Publisher(Protocol):
    def publish(self, source: str, known_at: datetime, observations: Observations, key: str | None = None) -> Release:
        """Returns once the release is safe. Published again under the same `key`, it is still one release."""

    def close(self) -> None: ...


@dataclass
class InProcess:
    """The embedded default: each frame is judged and stored as it is published, and the last one brings the sums."""

    store: Store
    runner: Runner
    clock: Callable[[], datetime]
    on_frame: Callable[[Frame, Applied], None] = lambda frame, applied: None
    metrics: Metrics | None = None

    def publish(self, source: str, known_at: datetime, observations: Observations, key: str | None = None) -> Release:
        blocks = deque(flows.marked(observations).blocks(FRAME_FIGURES))
        release = Release(key or uuid4().hex, source, known_at, len(blocks))
        # The blocks are views of the whole table. The last is made a copy, so that the sums get the table's memory.
        del observations
        if len(blocks) > 1:
            blocks[-1] = blocks[-1].take(np.arange(len(blocks[-1])))
        for index in range(release.frames):
            frame, began = Frame(release, index, blocks.popleft()), time.perf_counter()
            with self.store.write() as connection:
                applied = self.runner.apply_and_sum(connection, frame, self.clock())
            self.on_frame(frame, applied)
            if self.metrics:
                self.metrics.frame_done(len(frame.observations), time.perf_counter() - began)
        return release

    def close(self) -> None:
        """The store belongs to the caller."""
