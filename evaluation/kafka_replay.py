"""Replay through a broker and two workers, on topics and a store of its own that are removed afterwards."""

import contextlib
import logging
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

import numpy as np
from pydantic import ValidationError
from sqlalchemy import func, select

from forenote.core.errors import ForenoteError, SettingsError
from forenote.core.metrics import Metrics
from forenote.core.records import Floats, Observations
from forenote.core.settings import problems
from forenote.core.verdicts import Verdicts
from forenote.detectors.rules import DETECTORS, Rules, same_rules
from forenote.evaluation.replay import Block
from forenote.store import dead_letters, episodes, verdicts
from forenote.store.database import Store
from forenote.store.tables.monitor import frames
from forenote.streams.kafka.cluster import Cluster
from forenote.streams.kafka.publisher import KafkaPublisher
from forenote.streams.kafka.settings import KafkaSettings
from forenote.streams.kafka.worker import Worker
from forenote.streams.publishing import FRAME_FIGURES

_WORKERS = 2
_STALL_SECONDS = 300

log = logging.getLogger(__name__)


def replay(observations: Observations, rules: Rules, bootstrap: str, pace: float | None = None) -> Iterator[Block]:
    """With `pace`, each period is a release of its own, so many seconds after the one before."""
    settings = _settings(bootstrap)
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="forenote-replay-")))
        store = stack.enter_context(Store(folder / "replay.db"))
        publisher = stack.enter_context(contextlib.closing(KafkaPublisher(settings, folder)))
        publisher.check()
        stack.callback(_remove_topics, settings, folder)
        with _workers(settings, folder, rules) as running:
            sent = sum(
                publisher.publish("replay", datetime.now(UTC), part).frames for part in _paced(observations, pace)
            )
            _wait_for(sent, store, running)
        for block in observations.blocks(FRAME_FIGURES):
            with store.read() as connection:
                stored = verdicts.load(connection, block.series)
                events = episodes.events_of(connection, (one.id for one in block.series))
            yield _aligned(stored, block), [one.event for series in block.series for one in events[series.id]]


def _settings(bootstrap: str) -> KafkaSettings:
    own = {"prefix": f"forenote-replay-{uuid4().hex[:12]}", "partitions": _WORKERS, "retention": "1d"}
    try:
        return KafkaSettings.model_validate({"bootstrap": bootstrap, **own})
    except ValidationError as error:
        raise SettingsError(f"--kafka: {problems(error).removeprefix('bootstrap: ')}") from None


@contextlib.contextmanager
def _workers(settings: KafkaSettings, folder: Path, rules: Rules) -> Iterator[list[Future[None]]]:
    """In threads, so that none outlives an interrupted replay."""
    workers = [
        Worker(settings, folder, lambda: Store(folder / "replay.db"), same_rules(rules), Metrics())
        for _ in range(_WORKERS)
    ]
    with ThreadPoolExecutor(_WORKERS) as pool:
        try:
            yield [pool.submit(worker.run) for worker in workers]
        finally:
            for worker in workers:
                worker.stop()


def _paced(observations: Observations, pace: float | None) -> Iterator[Observations]:
    if pace is None:
        yield observations
        return
    for period in np.unique(observations.period):
        yield observations.take(observations.period == period)
        time.sleep(pace)


def _wait_for(sent: int, store: Store, running: Sequence[Future[None]]) -> None:
    stored, moved_at = 0, time.monotonic()
    while stored < sent:
        time.sleep(0.1)
        for worker in running:
            if worker.done():
                worker.result()
        with store.read() as connection:
            now = connection.scalar(select(func.count()).select_from(frames)) or 0
            if refused := dead_letters.latest(connection, 1):
                raise ForenoteError(f"A worker set a message of the replay aside: {refused[0].detail}")
        if now > stored:
            stored, moved_at = now, time.monotonic()
        elif time.monotonic() - moved_at > _STALL_SECONDS:
            raise ForenoteError(f"The replay stalled after {stored:,} of {sent:,} frames. Is the broker still there?")


def _aligned(stored: Verdicts, block: Observations) -> Verdicts:
    """A verdict for each figure of the block. The store keeps none for a blank."""
    at = stored.observations.locate(block)

    def spread(column: Floats | None) -> Floats:
        return np.full(len(block), np.nan) if column is None else np.append(column, np.nan)[at]

    statistics = {name: spread(stored.statistics.get(name)) for name in DETECTORS}
    band = (spread(stored.expected), spread(stored.low), spread(stored.high))
    return Verdicts(block, *band, np.append(stored.note, 0)[at], statistics)


def _remove_topics(settings: KafkaSettings, folder: Path) -> None:
    with contextlib.closing(Cluster(settings, folder)) as cluster:
        try:
            cluster.delete_topics()
        except ForenoteError as error:
            log.warning("The topics %s.* are left on the broker: %s", settings.prefix, error)
