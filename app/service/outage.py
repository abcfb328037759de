"""Tells the channels that the store is full, locked or away. Every other message needs the store to get out."""

import threading
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING
from uuid import uuid4

from forenote.alerts import compose, delivery
from forenote.alerts.settings import Topic
from forenote.reports.language import speaking
from forenote.service import assembly, outage_marks
from forenote.service.assembly import Clock
from forenote.service.outage_marks import BEGUN, TOLD
from forenote.service.tasks import Tasks, explained
from forenote.settings.config import Config
from forenote.store import sources
from forenote.store.database import AWAY, Store, StoreUnavailable
from forenote.store.messages import Content

if TYPE_CHECKING:
    from forenote.alerts.channels import Target

PATIENCE = timedelta(minutes=1)
"""A database that restarts troubles nobody. A full disk is told at once."""
CALM = timedelta(minutes=3)
"""Without a failure, before the store counts as working. Each kind of write is tried again within this time."""
LAST_CHANCE_SECONDS = 120


@dataclass
class _Waiting:
    id: str
    content: Content
    created_at: datetime
    due_at: datetime
    attempts: int = 0


class OutageWatch:
    def __init__(self, config: Config, targets: Sequence["Target"], clock: Clock) -> None:
        self._folder, self._clock, self._messaging = config.folder, clock, assembly.messaging(config, targets)
        templates = {
            audience.name: audience.templates
            for audience in self._messaging.audiences
            if any(Topic.NOTICE in route.kinds and not route.approve for route in audience.routes)
        }
        self._targets = {target: templates[target.channel] for target in targets if target.channel in templates}
        self._tasks, self._lock = Tasks(), threading.Lock()
        self._waiting: dict[Target, _Waiting] = {}
        self._since = outage_marks.get(self._folder, BEGUN)
        self._announced = outage_marks.get(self._folder, TOLD) is not None
        self._failed_at, self._cause, self._is_full = clock(), "", False

    def failed(self, error: Exception) -> None:
        """Any thread may report any error. Only those of the store count."""
        if isinstance(error, AWAY):
            with self._lock:
                self._failed_at, self._cause = self._clock(), explained(error, "the store")
                self._since = self._since or self._failed_at
                self._is_full = isinstance(error, StoreUnavailable) and error.is_full

    def attend(self, store: Store) -> None:
        """For each round of a running service. It waits for no channel."""
        now = self._clock()
        if self._since and abs(now - self._failed_at) >= CALM and self._has_recovered(store):
            self._end(now)
        elif self._since and (self._is_full or abs(self._failed_at - self._since) >= PATIENCE):
            self._announce(now)
        self._send(now)

    def conclude(self, error: Exception | None = None) -> None:
        """For a process that is about to end, having tried all its work once or been stopped by an error."""
        if error:
            self.failed(error)
        now = self._clock()
        if self._cause:
            self._announce(now)
        elif self._since and not error:
            self._end(now)
        self._cause = ""
        self._send(now)
        self._tasks.join(LAST_CHANCE_SECONDS)

    def _has_recovered(self, store: Store) -> bool:
        """A nearly full disk may take the record of a failed poll, and no release."""
        with suppress(*AWAY), store.read() as connection:
            states = sources.states(connection).values()
            return not any(state.failure == self._cause and not state.retired for state in states)
        return False

    def _announce(self, now: datetime) -> None:
        if self._cause and not self._announced:
            self._announced = True
            outage_marks.put(self._folder, BEGUN, self._since or now)
            self._waiting = self._notices(list(self._targets), self._cause, now)

    def _end(self, now: datetime) -> None:
        # Whoever has not had the bad news yet needs neither.
        told = [target for target in self._targets if target not in self._waiting] if self._announced else []
        self._waiting = self._notices(told, "", now)
        with self._lock:
            self._since, self._cause, self._is_full, self._announced = None, "", False, False
        outage_marks.clear(self._folder)

    def _notices(self, targets: Sequence["Target"], cause: str, now: datetime) -> dict["Target", _Waiting]:
        key, since = uuid4().hex[:16], self._since or now
        languages, notices = {audience.name: audience.language for audience in self._messaging.audiences}, {}
        for target in targets:
            with speaking(languages[target.channel]):
                content = compose.outage(cause, since, self._messaging, self._targets[target])
            notices[target] = _Waiting(key, content, now, now)
        return notices

    def _send(self, now: datetime) -> None:
        for target, notice in list(self._waiting.items()):
            if notice.due_at <= now:
                self._tasks.start(f"channel {target.name}", partial(self._hand_over, self._waiting, target, notice))

    def _hand_over(self, waiting: dict["Target", _Waiting], target: "Target", notice: _Waiting) -> None:
        if waiting.get(target) is not notice:  # Its last thread has sent it meanwhile.
            return
        failure = delivery.hand_over(target, notice.id, notice.content, notice.created_at)
        if failure and not failure.unconfirmed:
            notice.attempts += 1
            notice.due_at = self._clock() + delivery.wait_after(failure, notice.attempts, 0)
            return
        del waiting[target]
        if notice.content.data["begun"] and waiting is self._waiting:
            outage_marks.put(self._folder, TOLD, self._clock())


def open_store(config: Config) -> Store:
    """For `forenote run`. On a full disk SQLite may not even open, and nobody reads what a scheduler's job prints."""
    try:
        return config.open_store()
    except StoreUnavailable as error:
        OutageWatch(config, assembly.targets_of(config.channels, config.folder), assembly.utc_now).conclude(error)
        raise
