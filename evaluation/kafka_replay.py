"""Replay through a broker and two workers, on topics and a store of its own that are removed afterwards."""

import contextlib
import logging
import tempfile
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path
from uuid import uuid4

import numpy as np
from pydantic import ValidationError

from forenote.core import flows
from forenote.core.errors import ForenoteError, SettingsError
from forenote.core.metrics import Metrics
from forenote.core.records import Floats, Observations
from forenote.core.rollups import RollupSettings
from forenote.core.settings import problems
from forenote.core.verdicts import Verdicts
from forenote.detectors.rules import DETECTORS, Rules, same_rules
from forenote.evaluation.replay import Block
from forenote.reports.reasons import reason
from forenote.store import dead_letters, episodes, figures, releases, series, sizes, verdicts
from forenote.store.database import Store
from forenote.streams.kafka.cluster import Cluster
from forenote.streams.kafka.publisher import KafkaPublisher
from forenote.streams.kafka.settings import KafkaSettings
from forenote.streams.kafka.worker import Worker
from forenote.streams.publishing import FRAME_FIGURES
from forenote.streams.runner import Runner

_WORKERS = 2
_STALL_SECONDS = 300

log = logging.getLogger(__name__)


def replay(
    observations: Observations,
    rules: Rules,
    bootstrap: str,
    pace: float | None = None,
    sums: RollupSettings | None = None,
) -> Iterator[Block]:
    """With `pace`, each period is a release of its own, so many seconds after the one before.

    With `sums`, the workers derive sums too, and their blocks come last.
    """
    settings = _settings(bootstrap)
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="forenote-replay-")))
        store = stack.enter_context(Store(folder / "replay.db"))
        with store.write() as connection:
            sizes.save(connection, observations)
        publisher = stack.enter_context(contextlib.closing(KafkaPublisher(settings, folder)))
        publisher.check()
        stack.callback(_remove_topics, settings, folder)
        with _workers(settings, folder, rules, sums) as running:
            sent = [publisher.publish("replay", datetime.now(UTC), part) for part in _paced(observations, pace)]
            _wait_for([release.id for release in sent if release.frames], store, running)
        with store.read() as connection:
            derived = figures.as_of(connection, [member for member in series.find(connection) if member.derived])
        for block in chain(flows.marked(observations).blocks(FRAME_FIGURES), derived.blocks(FRAME_FIGURES)):
            with store.read() as connection:
                stored = verdicts.load(connection, block.series)
                events = episodes.events_of(connection, (member.id for member in block.series), as_decided=True)
            yield _aligned(stored, block), [told.event for member in block.series for told in events[member.id]]


def _settings(bootstrap: str) -> KafkaSettings:
    own = {"prefix": f"forenote-replay-{uuid4().hex[:12]}", "partitions": _WORKERS, "retention": "1d"}
    try:
        return KafkaSettings.model_validate({"bootstrap": bootstrap, **own})
    except ValidationError as error:
        raise SettingsError(f"--kafka: {problems(error).removeprefix('bootstrap: ')}") from None


@contextlib.contextmanager
def _workers(
    settings: KafkaSettings, folder: Path, rules: Rules, sums: RollupSettings | None
) -> Iterator[list[Future[None]]]:
    """In threads, so that none outlives an interrupted replay."""
    workers = [
        Worker(
            settings,
            folder,
            lambda: Store(folder / "replay.db"),
            Runner(same_rules(rules), reason),
            Metrics(),
            rollups=sums,
        )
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


def _wait_for(sent: Sequence[str], store: Store, running: Sequence[Future[None]]) -> None:
    """Until these releases are stored and summed."""
    before, moved_at = None, time.monotonic()
    while True:
        for worker in running:
            if worker.done():
                worker.result()
        with store.read() as connection:
            arrived = releases.arrivals(connection, sent)
            if refused := dead_letters.latest(connection, 1):
                raise ForenoteError(f"A worker set a message of the replay aside: {refused[0].detail}")
        if (done := sum(arrival.complete for arrival in arrived.values())) == len(sent):
            return
        if arrived != before:
            before, moved_at = arrived, time.monotonic()
        elif time.monotonic() - moved_at > _STALL_SECONDS:
            raise ForenoteError(f"The replay stalled after {done:,} of {len(sent):,} releases. Is the broker there?")
        time.sleep(0.1)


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
