"""One source's polls: its readings become releases, and its state and memory are kept."""

import copy
import logging
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import takewhile
from time import monotonic
from typing import Any

from forenote.actions.releases.finding import gate_of
from forenote.core.errors import ForenoteError
from forenote.core.phrases import gettext
from forenote.core.records import Observations
from forenote.ingest.reading import Reading
from forenote.ingest.sources.base import Poll, Source
from forenote.service.assembly import Clock
from forenote.service.tasks import explained
from forenote.settings.config import Config
from forenote.store import context, freshness, publications, release_log, releases, sources
from forenote.store.context import Report
from forenote.store.database import Store
from forenote.store.publications import Publication
from forenote.streams.publishing import Publisher
from forenote.streams.receiving import receive

log = logging.getLogger(__name__)

FIRST_RETRY = timedelta(minutes=2)
HUNG_AFTER = timedelta(minutes=15)
"""A poll that gives no sign of life for this long counts as failed."""
WORKERS_WAIT_SECONDS = 60.0
"""For the next frame to be stored, where workers do that."""
PROGRESS_SECONDS = 10.0
"""How often the log says how far a large release is stored."""
RESEND_SECONDS = 3600.0
"""A publication that workers have not stored by then is sent again, in case Kafka has lost it."""


class _Stopped(Exception):
    """The service is stopping."""


@dataclass
class Poller:
    source: Source
    config: Config
    store: Store
    publisher: Publisher
    clock: Clock
    stop: threading.Event
    due_at: datetime | None = None
    """None until it has answered once since the service began, or woke."""
    last_active_at: datetime | None = None
    """The last sign of life of the poll under way."""
    publishing: bool = False
    _sooner: list[timedelta] = field(default_factory=list)
    _sent: dict[str, tuple[float, str]] = field(default_factory=dict)
    """For each publication that waits, when it was sent and the id of its frames."""
    _reported_at: float = 0.0

    def poll(self) -> None:
        name, self._sooner, self._reported_at = self.source.name, [], monotonic()
        with self.store.read() as connection:
            saved, logged = sources.memory(connection, name), release_log.file_names(connection, name)
        self.due_at = self.due_at and self.clock() + FIRST_RETRY  # It holds if the database goes away meanwhile.
        memory, failure = copy.deepcopy(saved), None
        poll = Poll(
            self.clock(),
            self.config.folder,
            memory,
            self._progress,
            again_in=self._sooner.append,
            sleep=self._sleep,
            zone=self.config.zone,
            logged=logged,
        )
        faults: list[ForenoteError] = []
        try:
            self._send_waiting()
            for reading in self._readings(poll, faults):
                self._receive(reading, memory, poll.today)
                del reading  # A large table is in the log now, and storing it needs the memory.
                self._send_waiting()
                self._sleep(0)
            declared = [series.labels for series in self.source.declared()]
            with self.store.write() as connection:
                sources.save(connection, name, kind=self.source.kind, memory=memory, declared=declared)
            self._await_waiting()
            failure = str(faults[0]) if faults else None
        except _Stopped:
            return
        except Exception as error:
            failure = explained(error, f"source {name}")
        self.finish(failure)

    def report_progress(self) -> None:
        """From another thread than the poll's, which may be busy storing."""
        if monotonic() - self._reported_at >= PROGRESS_SECONDS:
            self._reported_at = monotonic()
            with self.store.read() as connection:
                share = publications.stored_shares(connection).get(self.source.name)
            if share:
                log.info("%s: %s", self.source.name, freshness.storing(share))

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

    def _receive(self, reading: Reading, memory: dict[str, Any], today: int) -> None:
        """One transaction logs the reading and saves the memory that describes it."""
        name, now = self.source.name, self.clock()
        said = {"credit": self.source.credit or reading.credit, "published_at": reading.published_at}
        values = {key: value for key, value in said.items() if value}
        with self._busy(), self.store.write() as connection:
            sources.save(connection, name, kind=self.source.kind, memory=memory, notes=list(reading.notes), **values)
            received = receive(gate_of(connection, self.config, name), reading, today, now)
            if received.submitted.publication.is_waiting:
                sources.save(connection, name, release_id=received.submitted.publication.id)
            reports = (Report(link.country, link.day, link.group, link.url, link.weight) for link in reading.links)
            context.save_reports(connection, reports)
        if given := reading.observations:
            log.info("%s: read %s figures of %s series", name, f"{len(given):,}", f"{len(given.series):,}")
        for release in received.held:
            log.warning("%s: a release is held. %s", name, " ".join(text for _, text in release.findings))
        if rejects := received.rejects:
            log.warning("%s: %d rejected, first %s: %s", name, len(rejects), rejects[0].where, rejects[0].reason)

    def _send_waiting(self) -> list[Publication]:
        """Hand the source's publications to the publisher, in their order. Gives those that are not stored yet."""
        with self.store.read() as connection:
            waiting = publications.waiting(connection, self.source.name)
        for publication in waiting:
            if publication.id not in self._sent or monotonic() - self._sent[publication.id][0] >= RESEND_SECONDS:
                with self._busy():
                    self._sent[publication.id] = monotonic(), self._send(publication)
        with self.store.read() as connection:
            arrivals = releases.arrivals(connection, (key for _, key in self._sent.values()))
        stored = {key for key, arrival in arrivals.items() if arrival.complete}
        if done := list(takewhile(lambda publication: self._sent[publication.id][1] in stored, waiting)):
            with self.store.write() as connection:
                release_log.lock(connection, self.source.name)  # A decision either sees them stored, or is seen here.
                for publication in done:
                    publications.mark_stored(connection, publication)
                waiting = publications.waiting(connection, self.source.name)
            self._sent = {key: sent for key, sent in self._sent.items() if key not in {each.id for each in done}}
        return waiting

    def _send(self, publication: Publication) -> str:
        """Gives the id of its frames."""
        source, known_at = publication.source, publication.known_at
        with self.store.read() as connection:
            begun = releases.arrivals(connection, [publication.id]).get(publication.id)
        sent = self.publisher.publish(source, known_at, self._figures_of(publication), publication.id)
        if begun and begun.frames != sent.frames:
            # It was begun in one process and goes on through Kafka, or the other way round. Those cut it differently.
            sent = self.publisher.publish(source, known_at, self._figures_of(publication))
        return sent.id

    def _figures_of(self, publication: Publication) -> Observations:
        """Only the publisher holds them, so that it can let go of a large table early."""
        with self.store.read() as connection:
            return publications.figures_of(connection, publication)

    def _await_waiting(self) -> None:
        """In one process a release is stored when it is published. On Kafka the poll lasts until workers store it."""
        reached, deadline = None, 0.0
        while self._send_waiting():
            with self.store.read() as connection:
                last_stored = releases.last_stored(connection, self.source.name)
            if last_stored != reached or not deadline:
                reached, deadline = last_stored, monotonic() + WORKERS_WAIT_SECONDS
            if monotonic() > deadline:
                raise ForenoteError(
                    gettext("its figures are in Kafka, but were not stored: is `forenote worker` running?")
                )
            self._sleep(0.1)

    @contextmanager
    def _busy(self) -> Iterator[None]:
        self.publishing = True
        try:
            yield
        finally:
            self.last_active_at, self.publishing = self.clock(), False

    def _progress(self, text: str) -> None:
        log.info("%s: %s", self.source.name, text)
        self._sleep(0)

    def _sleep(self, seconds: float) -> None:
        self.last_active_at = self.clock()
        if self.stop.wait(seconds):
            raise _Stopped
