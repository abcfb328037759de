"""What the pages are drawn from, and one snapshot of the store for each request."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import datetime

from flask import current_app, g

from forenote.core.metrics import Metrics
from forenote.core.records import Series
from forenote.settings.config import Config
from forenote.settings.live import LiveSettings
from forenote.settings.web import WebSettings
from forenote.situation import Situation, stored
from forenote.store import Connection, current, freshness
from forenote.store.database import Store
from forenote.web.logins import Logins
from forenote.web.sessions import Sessions

_KEPT_SECONDS = 900
"""Another process may judge the same figures under new settings, which leaves no other trace."""
_KEPT_AFTER_EDIT = 3


@dataclass(frozen=True)
class Site:
    live: LiveSettings
    store: Store
    metrics: Metrics
    clock: Callable[[], datetime]
    logins: Logins
    sessions: Sessions
    _situations: dict[object, Situation] = field(default_factory=dict)
    _gathering: threading.Lock = field(default_factory=threading.Lock)

    @property
    def config(self) -> Config:
        return self.live.config

    @property
    def settings(self) -> WebSettings:
        return self.config.web

    def situation(self) -> Situation:
        """Gathering it takes longer than the rest of a page, so it is cached until the store changes."""
        now = self.clock()
        sources = [(source.name, source.condition, source.detail) for source in freshness.listing(snapshot(), now)]
        kept = _KEPT_AFTER_EDIT if self.live.seconds_since_edit < _KEPT_SECONDS else _KEPT_SECONDS
        key = (current.version(snapshot()), *sources, now.timestamp() // kept)
        with self._gathering:
            if key not in self._situations:
                self._situations.clear()
                self._situations[key] = stored.gather(snapshot(), now)
            return self._situations[key]

    def thresholds(self, series: Series) -> dict[str, float | None]:
        """The threshold of each detector that judges this series, by the detector's name."""
        return {each.name: getattr(each, "threshold", None) for each in self.config.policy(series).detectors}


def site() -> Site:
    found: Site = current_app.extensions["forenote"]
    return found


def snapshot() -> Connection:
    """Every part of a page shows the same moment, however much is being stored meanwhile."""
    if "snapshot" not in g:
        g.cleanup = ExitStack()
        g.snapshot = g.cleanup.enter_context(site().store.read())
    connection: Connection = g.snapshot
    return connection


def release_snapshot(_: BaseException | None) -> None:
    if "cleanup" in g:
        g.cleanup.close()
