"""`forenote check`: tries every part of the settings, and keeps nothing."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from uuid import uuid4

from forenote.alerts import channels, samples
from forenote.alerts.channels import Target
from forenote.alerts.settings import Channel, Topic
from forenote.core import periods
from forenote.core.errors import ForenoteError
from forenote.core.records import Series
from forenote.ingest.http import host_of
from forenote.ingest.sources.base import Poll, Source
from forenote.reports.language import speaking
from forenote.service import assembly, heartbeat
from forenote.service.tasks import explained
from forenote.settings.config import Config
from forenote.settings.messaging import heartbeat_address
from forenote.store import freshness, series

_NAMED_REJECTS = 10


@dataclass(frozen=True)
class CheckResult:
    verdict: str
    """ok, note or FAILED."""
    subject: str
    lines: Sequence[str]


@dataclass
class Checkup:
    config: Config
    now: datetime
    send: bool
    hosts: list[str] = field(default_factory=list)
    _series: list[Series] = field(default_factory=list)
    _doubted: list[CheckResult] = field(default_factory=list)

    def findings(self) -> Iterator[CheckResult]:
        config = self.config
        parts: list[tuple[str, Callable[[], list[str]]]] = [("store", self._store), ("templates", self._templates)]
        parts += [("kafka", self._kafka)] if config.kafka else []
        parts += [(f"source {source.name}", partial(self._source, source)) for source in config.sources]
        parts += [(f"channel {channel.name}", partial(self._channel, channel)) for channel in config.channels]
        parts += [("heartbeat", self._heartbeat)] if config.heartbeat else []
        yield CheckResult("ok", "settings", [f"{config.path}, in time zone {config.zone}"])
        for subject, attempt in parts:
            try:
                yield CheckResult("ok", subject, attempt())
            except Exception as error:
                yield CheckResult("FAILED", subject, [explained(error, subject)])
        yield from self._doubted
        yield from self._doubts()

    def _store(self) -> list[str]:
        location = self.config.store_location()
        if isinstance(location, Path) and not location.exists():
            TemporaryFile(dir=location.parent).close()
            return [f"{location} will be made at the first run"]
        with self.config.open_store() as store, store.read() as connection:
            self._series += series.find(connection)
            for status in freshness.listing(connection, self.now):
                if status.condition == "held":
                    self._doubted.append(
                        CheckResult("FAILED", f"release of {status.name}", [f"it is held: {status.detail}"])
                    )
                elif status.condition == "rejected":
                    self._doubted.append(CheckResult("note", f"source {status.name}", [status.detail]))
            self.hosts += [store.engine.url.host] if store.engine.url.host else []
            return [f"{store.name} holds {len(self._series):,} series"]

    def _templates(self) -> list[str]:
        messaging = assembly.messaging(self.config)
        folders = {
            messaging.templates,
            *(assembly.templates_in(self.config, channel.templates) for channel in self.config.channels),
        }
        for folder in filter(None, folders):
            samples.try_templates(messaging, folder, self.now)
        return [", ".join(sorted(str(folder) for folder in folders if folder)) or "built in"]

    def _kafka(self) -> list[str]:
        from forenote.streams.kafka.publisher import KafkaPublisher

        assert self.config.kafka
        self.hosts += self.config.kafka.bootstrap
        publisher = KafkaPublisher(self.config.kafka, self.config.folder)
        try:
            publisher.check()
        finally:
            publisher.close()
        return [f"{self.config.kafka.name} has the topics"]

    def _source(self, source: Source) -> list[str]:
        self.hosts += source.hosts()
        lines = []
        for reading in source.poll(Poll(self.now, self.config.folder, dry_run=True)):
            table = reading.observations
            self._series += [replace(member, dataset=source.name) for member in table.series]
            if len(table):
                last = periods.label(table.series[table.row[table.period.argmax()]].frequency, int(table.period.max()))
                lines.append(f"{len(table):,} figures of {len(table.series):,} series, up to {last}")
            lines += reading.notes
            lines += [f"Rejected {reject.where}: {reject.reason}" for reject in reading.rejects[:_NAMED_REJECTS]]
            if len(reading.rejects) > _NAMED_REJECTS:
                lines.append(f"{len(reading.rejects) - _NAMED_REJECTS:,} more were rejected.")
        return lines or ["it answers, with no figures yet"]

    def _channel(self, channel: Channel) -> list[str]:
        targets = channels.targets([channel], self.config.folder)
        self.hosts += targets[0].hosts()
        if targets[0].is_retired():
            advice = "Teams no longer takes messages at logic.azure.com: copy the workflow's new https address"
            self._doubted.append(CheckResult("note", f"channel {channel.name}", [advice]))
        if not self.send:
            return [*self._probe(targets), *(f"to {target.recipient}" for target in targets if target.recipient)]
        failures = [f"{target.name}: {failure}" for target in targets if (failure := self._test(target))]
        if failures:
            raise ForenoteError("; ".join(failures))
        return [f"a test message went to {target.recipient or target.name}" for target in targets]

    def _probe(self, targets: Sequence[Target]) -> list[str]:
        """The first fault ends it: to repeat a refused login for each recipient could lock the account."""
        said = []
        for target in targets:
            try:
                said.append(target.probe(self.now))
            except ForenoteError as error:
                raise ForenoteError(f"{target.name}: {error}" if len(targets) > 1 else str(error)) from None
        return list(dict.fromkeys(said))

    def _test(self, target: Target) -> str | None:
        (audience,) = (messaging := assembly.messaging(self.config, [target])).audiences
        try:
            with speaking(audience.language):
                content = samples.test_message(messaging, audience.templates, self.now)
            target.send(uuid4().hex[:16], content, self.now)
        except ForenoteError as error:
            return str(error)
        return None

    def _heartbeat(self) -> list[str]:
        url = heartbeat_address(self.config) or ""
        self.hosts.append(host_of(url))
        if self.send:
            heartbeat.beat(url, self.now)
        return ["it answers" if self.send else "the URL is valid; --send tries it"]

    def _doubts(self) -> Iterator[CheckResult]:
        """Settings that are valid, but can hardly be what was meant."""
        config = self.config
        if not config.sources and not config.kafka:
            yield CheckResult("FAILED", "sources", ["there is no [[source]], so nothing is watched"])
        told = {
            name
            for route in config.routes
            if Topic.NOTICE in route.kinds and not route.approve
            for name in route.channels
        }
        if not config.channels:
            yield CheckResult("note", "channels", ["there is no [[channel]], so nobody is told"])
        elif not told and {channel.name for channel in config.channels} <= {
            name for route in config.routes for name in route.channels
        }:
            yield CheckResult("note", "routes", ["no route takes notices, so nobody is told of a dead source"])
        matches = [("rule", match) for match, _ in config.policy.layers] + [
            ("route", route.match) for route in config.routes
        ]
        for kind, match in matches if self._series else ():
            if not any(map(match, self._series)):
                yield CheckResult("note", kind, [f"{match} matches no series so far: {match.why_none(self._series)}"])
