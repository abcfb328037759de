"""What the service works with under the present settings, and how an edit of those is taken up."""

import threading
from typing import TYPE_CHECKING

from forenote.alerts.delivery import Courier
from forenote.core.errors import ForenoteError
from forenote.core.metrics import Metrics
from forenote.service import assembly
from forenote.service.assembly import Clock
from forenote.service.outage import OutageWatch
from forenote.service.polling import Poller
from forenote.settings.config import Config
from forenote.settings.live import LoggedSettings
from forenote.settings.messaging import heartbeat_address
from forenote.store.database import Store
from forenote.streams.publishing import InProcess, Publisher

if TYPE_CHECKING:
    from forenote.alerts.channels import Target


class Parts:
    """Whatever an edit leaves alone goes on undisturbed, work under way included."""

    def __init__(self, config: Config, store: Store, clock: Clock, metrics: Metrics, stopping: threading.Event) -> None:
        self.config, self._settings = config, LoggedSettings(config)
        self._store, self._clock, self._metrics, self._stopping = store, clock, metrics, stopping
        self.couriers: dict[str, Courier] = {}
        """By target."""
        self._send_to(assembly.targets_of(config.channels, config.folder), config)
        self.heartbeat = heartbeat_address(config)
        self.publisher = self._publisher(config)
        self.pollers: dict[str, Poller] = {}
        """By the name of their task."""
        self._follow_sources(config)
        self.refresher, self.watchlist = config.refresher(store), config.watchlist_keeper(store)

    def follow_settings(self) -> bool:
        """Take up an edit of the settings file. False if there is none, or it cannot be used."""
        old, new = self.config, self._settings.refresh()
        if new is old:
            return False
        try:
            self._follow_channels(old, new)
        except ForenoteError as error:  # A secret's file has gone since the edit was checked.
            self._settings.go_back(old, str(error))
            return False
        if new.rules != old.rules and not new.kafka:
            self.publisher = self._publisher(new)
        if (new.rules, new.forecast, new.plans) != (old.rules, old.forecast, old.plans):
            self.refresher = new.refresher(self._store)
        self.watchlist = new.watchlist_keeper(self._store)
        self._follow_sources(new)
        self.config = new
        return True

    def _publisher(self, config: Config) -> Publisher:
        if config.kafka is None:
            return InProcess(self._store, config.runner(), self._clock, metrics=self._metrics)
        from forenote.streams.kafka.publisher import KafkaPublisher

        return KafkaPublisher(config.kafka, config.folder, stop=self._stopping.is_set)

    def _follow_channels(self, old: Config, new: Config) -> None:
        """It changes nothing if it fails."""
        kept = {channel.name for channel in new.channels if channel in old.channels}
        targets = [courier.target for courier in self.couriers.values() if courier.target.channel in kept]
        targets += assembly.targets_of([channel for channel in new.channels if channel.name not in kept], new.folder)
        address = self.heartbeat if new.heartbeat == old.heartbeat else heartbeat_address(new)
        self._send_to(targets, new)
        self.heartbeat = address

    def _send_to(self, targets: list["Target"], config: Config) -> None:
        self.messaging = assembly.messaging(config, targets)
        self.couriers = {
            target.name: known
            if (known := self.couriers.get(target.name)) and known.target is target
            else Courier(self._store, target, self._clock)
            for target in targets
        }
        self.outage = OutageWatch(config, targets, self._clock)
        self._store.on_failure = self.outage.failed

    def _follow_sources(self, config: Config) -> None:
        """A source that is unchanged keeps its turn, so that an edit costs the publishers no request."""
        for poller in self.pollers.values():
            poller.config, poller.publisher = config, self.publisher
        pollers = {}
        for source in config.sources:
            known = self.pollers.get(name := f"source {source.name}")
            fresh = Poller(source, config, self._store, self.publisher, self._clock, self._stopping)
            fresh.last_active_at = known.last_active_at if known else self._clock()
            pollers[name] = known if known and known.source == source else fresh
        self.pollers = pollers
