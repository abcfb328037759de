"""One source's polls: its readings become releases, and its state and memory are kept."""

import copy
import logging
import threading
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from pathlib import Path
from time import monotonic
from typing import Any

from forenote.core.errors import ForenoteError
from forenote.core.records import Observations
from forenote.ingest.reading import Reading
from forenote.ingest.sources.base import Poll, Source
from forenote.ingest.spellings import adopt_spellings
from forenote.service.assembly import Clock
from forenote.service.tasks import explained
from forenote.store import context, releases, series, sources
from forenote.store.context import Report
from forenote.store.database import Store
from forenote.store.tables import monitor
from forenote.streams.publishing import Publisher

log = logging.getLogger(__name__)

FIRST_RETRY = timedelta(minutes=2)
HUNG_AFTER = timedelta(minutes=15)
"""A poll that gives no sign of life for this long counts as failed."""
WORKERS_WAIT_SECONDS = 60.0
"""For the next frame to be stored, where workers do that."""


class _Stopped(Exception):
    """The service is stopping."""


@dataclass
class Poller:
    source: Source
    folder: Path
    store: Store
    publisher: Publisher
    clock: Clock
    stop: threading.Event
    due_at: datetime | None = None
    """None until it has answered once since the service began, or woke."""
    stirred_at: datetime | None = None
    """The last sign of life of the poll under way."""
    publishing: bool = False
    _sooner: list[timedelta] = field(default_factory=list)

    def poll(self) -> None:
        name, self._sooner = self.source.name, []
        with self.store.read() as connection:
            state, saved = sources.state(connection, name), sources.memory(connection, name)
        self.due_at = self.due_at and self.clock() + FIRST_RETRY  # It holds if the database goes away meanwhile.
        memory, failure, release = copy.deepcopy(saved), None, state.release_id
        poll = Poll(self.clock(), self.folder, memory, self._progress, again_in=self._sooner.append, sleep=self._sleep)
        faults: list[ForenoteError] = []
        try:
            for reading in self._readings(poll, faults):
                release = self._publish(reading, memory) or release
                self._sleep(0)
            # Only now is it sure that everything the memory describes was published.
            with self.store.write() as connection:
                sources.save(connection, name, kind=self.source.kind, memory=memory)
            self._await(release)
            failure = str(faults[0]) if faults else None
        except _Stopped:
            return
        except Exception as error:
            failure = explained(error, f"source {name}")
        self.finish(failure)

    def finish(self, failure: str | None, since: datetime | None = None) -> None:
        name, now = self.source.name, self.clock()
        with self.store.write() as connection:
            state = sources.state(connection, name)
            failures = state.failures + 1 if failure else 0
            sources.save(
                connection,
                name,
                kind=self.source.kind,
                polled_at=now,
                succeeded_at=state.succeeded_at if failure else now,
                loaded_at=state.loaded_at or (now if state.release_id else None),
                failure=failure,
                failures=failures,
                failing_since=(state.failing_since or since or now) if failure else None,
                credit=self.source.credit or state.credit,
            )
        if failure and failure != state.failure:
            log.warning("%s: %s", name, failure)
        retry = [FIRST_RETRY * (1 << min(failures - 1, 16))] if failure else []
        self.due_at = now + min([self.source.every, *self._sooner, *retry])

    def _readings(self, poll: Poll, faults: list[ForenoteError]) -> Iterator[Reading]:
        """A source's own fault ends its readings. A fault in publishing them is not caught here."""
        try:
            yield from self.source.poll(poll)
        except ForenoteError as error:
            faults.append(error)

    def _publish(self, reading: Reading, memory: dict[str, Any]) -> str | None:
        name, values = self.source.name, dict[str, Any]()
        if len(reading.observations):
            self.publishing = True
            try:
                values["release_id"] = self.publisher.publish(name, self.clock(), self._filed(reading.observations)).id
            finally:
                self.stirred_at, self.publishing = self.clock(), False
            figures, count = len(reading.observations), len(reading.observations.series)
            log.info("%s: read %s figures of %s series", name, f"{figures:,}", f"{count:,}")
        if reading.rejects:
            first = reading.rejects[0]
            log.warning("%s: %d set aside, first %s: %s", name, len(reading.rejects), first.where, first.reason)
        given = {"credit": self.source.credit or reading.credit, "published_at": reading.published_at}
        values |= {key: value for key, value in given.items() if value}
        with self.store.write() as connection:
            notes, rejected = list(reading.notes), len(reading.rejects)
            sources.save(
                connection, name, kind=self.source.kind, memory=memory, notes=notes, rejected=rejected, **values
            )
            sources.replace_rejects(connection, name, ((one.where, one.reason) for one in reading.rejects))
            reports = (Report(one.country, one.day, one.group, one.url, one.weight) for one in reading.links)
            context.save_reports(connection, reports)
        return values.get("release_id")

    def _filed(self, given: Observations) -> Observations:
        name = self.source.name
        if any(one.dataset != name for one in given.series):
            given = given.renamed([replace(one, dataset=name) for one in given.series])
        with self.store.read() as connection:
            return adopt_spellings(given, series.find(connection, monitor.series.c.dataset == name))

    def _await(self, release: str | None) -> None:
        """In one process a release is stored when it is published. On Kafka the poll lasts until workers store it."""
        stored, deadline = 0, monotonic() + WORKERS_WAIT_SECONDS
        while release:
            with self.store.read() as connection:
                arrival = releases.arrivals(connection, [release]).get(release)
            if arrival and arrival.complete:
                return
            if arrival and arrival.stored > stored:
                stored, deadline = arrival.stored, monotonic() + WORKERS_WAIT_SECONDS
            if monotonic() > deadline:
                raise ForenoteError("its figures are in Kafka, but were not stored: is `forenote worker` running?")
            self._sleep(0.1)

    def _progress(self, text: str) -> None:
        log.info("%s: %s", self.source.name, text)
        self._sleep(0)

    def _sleep(self, seconds: float) -> None:
        self.stirred_at = self.clock()
        if self.stop.wait(seconds):
            raise _Stopped
