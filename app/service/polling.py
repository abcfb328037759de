"""One source's polls: its readings become releases, and its state and memory are kept."""

import copy
import logging
import threading
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from time import monotonic
from typing import Any

from forenote import release_actions
from forenote.config import Config
from forenote.core.errors import ForenoteError
from forenote.ingest.gate import renaming
from forenote.ingest.reading import Reading
from forenote.ingest.sources.base import Poll, Source
from forenote.service.assembly import Clock
from forenote.service.tasks import explained
from forenote.store import actions, context, holds, record, releases, sources
from forenote.store.actions import Verb
from forenote.store.context import Report
from forenote.store.database import Store
from forenote.streams.admission import Admission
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
    config: Config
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
            withheld = holds.withheld(connection, name)
        self.due_at = self.due_at and self.clock() + FIRST_RETRY  # It holds if the database goes away meanwhile.
        memory, failure, release = copy.deepcopy(saved), None, state.release_id
        poll = Poll(
            self.clock(),
            self.config.folder,
            memory,
            self._progress,
            again_in=self._sooner.append,
            sleep=self._sleep,
            withheld=withheld,
        )
        faults: list[ForenoteError] = []
        try:
            for reading in self._readings(poll, faults):
                release = self._publish(reading, memory, poll.today) or release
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

    def _publish(self, reading: Reading, memory: dict[str, Any], today: int) -> str | None:
        name, values = self.source.name, dict[str, Any]()
        self.publishing = True
        try:
            admission = self._admit(reading, today)
            if given := admission.figures:
                with self.store.read() as connection:
                    known_at = record.free_stamp(connection, name, self.clock())
                values["release_id"] = self.publisher.publish(name, known_at, given).id
                log.info("%s: read %s figures of %s series", name, f"{len(given):,}", f"{len(given.series):,}")
        finally:
            self.stirred_at, self.publishing = self.clock(), False
        for _, judgement in admission.held:
            log.warning("%s: a release is held. %s", name, " ".join(one.text for one in judgement.findings))
        if rejects := admission.rejects:
            log.warning("%s: %d rejected, first %s: %s", name, len(rejects), rejects[0].where, rejects[0].reason)
        said = {"credit": self.source.credit or reading.credit, "published_at": reading.published_at}
        values |= {key: value for key, value in said.items() if value}
        with self.store.write() as connection:
            sources.save(connection, name, kind=self.source.kind, memory=memory, notes=list(reading.notes), **values)
            admission.record(connection, self.clock())
            reports = (Report(one.country, one.day, one.group, one.url, one.weight) for one in reading.links)
            context.save_reports(connection, reports)
        return values.get("release_id")

    def _admit(self, reading: Reading, today: int) -> Admission:
        with self.store.read() as connection:
            gate = release_actions.gate_of(connection, self.config, self.source.name)
            if not (garbled := gate.garbled(reading)):
                return gate.admit(reading, today)
        with self.store.write() as connection:
            # Where that is refused, the series carry on under the names that they have.
            with suppress(ForenoteError):
                name, series = self.source.name, reading.observations.series
                release_actions.carry_on(connection, name, garbled, series, self.config)
                said = f"{name}: {renaming.listed(garbled)}"
                actions.record(
                    connection, Verb.RENAMED, name, "Forenote", "Read in the right code page", self.clock(), said
                )
            return release_actions.gate_of(connection, self.config, self.source.name).admit(reading, today)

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
