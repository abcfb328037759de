"""The settings of a running process, which follow their file."""

import logging
import math
import threading
import time
from collections.abc import Callable
from dataclasses import replace

from forenote.core import phrases
from forenote.core.errors import SettingsError, system_fault
from forenote.core.phrases import gettext
from forenote.settings.config import Config, parse, read_text
from forenote.settings.messaging import heartbeat_address, templates_in

SETTLE_SECONDS = 1.0
"""An editor may write the file in pieces, and half of it can be valid. It is read once it has been left this long."""
_LISTENING = ("enabled", "host", "port", "url", "allowed_hosts")

log = logging.getLogger(__name__)


def check_usable(old: Config, new: Config) -> None:
    """What the file alone does not show. Unchanged parts are left out, since their secrets may be another process's."""
    from forenote.alerts import channels

    channels.targets([channel for channel in new.channels if channel not in old.channels], new.folder)
    for folder in {new.alerts.templates, *(channel.templates for channel in new.channels)}:
        templates_in(new, folder)
    if new.heartbeat and new.heartbeat != old.heartbeat:
        heartbeat_address(new)


class LiveSettings:
    """Any thread may use it. The store, Kafka and the page's address stay those that the process began with."""

    def __init__(self, config: Config, check: Callable[[Config, Config], None] = check_usable) -> None:
        self.config, self._check = config, check
        self.fault: str | None = None
        """Why the file is not in force."""
        self.awaiting_restart: list[str] = []
        self._first = parse(config.path, config.text)
        self._tried: str | None = config.text
        self._lock, self._edited_at = threading.Lock(), -math.inf

    @property
    def seconds_since_edit(self) -> float:
        return time.monotonic() - self._edited_at

    def refresh(self, at_once: bool = False) -> Config:
        """Take up the file if it has changed and is usable. `at_once` is for a caller that has written it whole."""
        with self._lock:
            text = None
            try:
                if not at_once and self._is_being_written():
                    return self.config
                if (text := read_text(self.config.path)) == self._tried:
                    return self.config
                self._take(text)
                self.fault = None
            except (SettingsError, OSError) as error:
                self.fault = (
                    phrases.about(error.filename, system_fault(error)) if isinstance(error, OSError) else str(error)
                )
            self._tried = text
            return self.config

    def _is_being_written(self) -> bool:
        try:
            return abs(time.time() - self.config.path.stat().st_mtime) < SETTLE_SECONDS
        except OSError:
            return False

    def _take(self, text: str) -> None:
        old, first = self.config, self._first
        if not text.strip():
            raise SettingsError(gettext("%(path)s is empty.", path=old.path.name))
        if text == old.text:
            return
        new = parse(old.path, text)
        self._check(old, new)
        self.awaiting_restart = [
            *(f"[{name}]" for name in ("database", "kafka") if getattr(new, name) != getattr(first, name)),
            *(f"[web] {key}" for key in _LISTENING if getattr(new.web, key) != getattr(first.web, key)),
        ]
        web = new.web.model_copy(update={key: getattr(old.web, key) for key in _LISTENING})
        self.config = replace(new, database=old.database, kafka=old.kafka, web=web)
        self._edited_at = time.monotonic()


class LoggedSettings(LiveSettings):
    """It says in the log what became of each edit."""

    def refresh(self, at_once: bool = False) -> Config:
        before, fault = self.config, self.fault
        config = super().refresh(at_once)
        if self.fault and self.fault != fault:
            log.warning("The earlier settings stay in force. %s", self.fault)
        elif config is not before or fault != self.fault:
            log.info("The settings in %s are in force.", config.path.name)
            if self.awaiting_restart:
                log.warning("These take effect only at the next start: %s.", ", ".join(self.awaiting_restart))
        return config

    def go_back(self, config: Config, fault: str) -> None:
        """For a process that could not take up the last edit after all."""
        self.config, self.fault = config, fault
        log.warning("The earlier settings stay in force. %s", fault)
