"""The service. Its loop only decides what is due: polls, deliveries and forecasts each run in a thread of their own."""

import logging
import threading
import time
from collections.abc import Set
from datetime import datetime, timedelta
from functools import partial
from typing import Self

from forenote.alerts import channels, delivery, digest, notifier
from forenote.alerts.digest_message import write_digest
from forenote.alerts.notifier import Moment
from forenote.core.errors import ForenoteError
from forenote.core.metrics import Metrics
from forenote.ingest.sources.base import Poll
from forenote.service import assembly, heartbeat
from forenote.service.assembly import Clock
from forenote.service.outage import OutageWatch
from forenote.service.polling import HUNG_AFTER, Poller
from forenote.service.tasks import Tasks, explained
from forenote.settings.config import Config
from forenote.store import faults, freshness, marks, outbox, sources
from forenote.store.database import Store
from forenote.store.faults import Trouble
from forenote.store.leadership import Leadership
from forenote.streams import submission
from forenote.streams.engine import collect_garbage_rarely
from forenote.streams.publishing import InProcess, Publisher

log = logging.getLogger(__name__)

TICK_SECONDS = 0.5
STOP_SECONDS = 8
"""For work under way to finish. Whatever is cut short is done again at the next start."""
STANDBY_SECONDS = 60
RETRY_SECONDS = 30
REVIEW_EVERY = timedelta(minutes=1)
GATHER = timedelta(minutes=2)
"""How long a first summary or a catch-up waits for a source that gives no sign of life."""
LULL = timedelta(minutes=1)
"""A poll that has been still for this long no longer holds back what it has brought."""
FORECAST_WAIT = timedelta(minutes=10)
"""After a start, a digest that is due waits this long for the forecasts."""
STALLED_AFTER = timedelta(minutes=10)
CLOCK_STEP = timedelta(seconds=5)


class Service:
    def __init__(self, config: Config, store: Store, clock: Clock = assembly.utc_now) -> None:
        self.config, self.store, self.clock = config, store, clock
        self.metrics, self.stopping, self._tasks = Metrics(), threading.Event(), Tasks()
        targets = channels.targets(config.channels, config.folder)
        self._couriers = {target.name: delivery.Courier(store, target, clock) for target in targets}
        self._messaging = assembly.messaging(config, targets)
        self._outage = OutageWatch(config, targets, clock)
        store.on_failure = self._outage.failed
        self._heartbeat = heartbeat.address(config)
        if config.kafka is None:
            collect_garbage_rarely()
            self._publisher: Publisher = InProcess(store, config.runner(), clock, metrics=self.metrics)
        else:
            from forenote.streams.kafka.publisher import KafkaPublisher

            self._publisher = KafkaPublisher(config.kafka, config.folder, stop=self.stopping.is_set)
        self._pollers = {
            f"source {source.name}": Poller(source, config, store, self._publisher, clock, self.stopping)
            for source in config.sources
        }
        self._done: dict[str, datetime] = {}
        """When each recurring job last began."""
        self._answers: list[datetime | None] = []
        self._hung: set[str] = set()
        self._began, self._refreshed, self._forecasted = clock(), False, not config.forecast.enabled
        self._refresher = config.refresher(store)
        self._lead = Leadership(store)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._tasks.join(STOP_SECONDS)
        self._publisher.close()
        self._lead.release()

    def stop(self) -> None:
        """Any thread may call this."""
        self.stopping.set()
        self._tasks.ended.set()

    def run(self) -> None:
        """Until stopped. While the database is away it waits, and the watchdog shows that."""
        state = None
        self.metrics.watchdog.beat("service", STALLED_AFTER)
        while not self.stopping.is_set():
            try:
                activity = "Watching." if self.tick() else "Another `forenote run` is at work. Standing by."
                self.metrics.watchdog.beat("service", STALLED_AFTER)
            except Exception as error:
                self._outage.failed(error)
                activity = f"Waiting: {explained(error, 'the service')}"
                self.stopping.wait(5)
            if activity != state:
                log.info("%s", state := activity)
            self._tasks.wait(TICK_SECONDS)

    def tick(self) -> bool:
        """Start whatever is due, and wait for none of it. False while another service has the lead."""
        self._outage.attend(self.store)
        if not self._lead.held():
            return False
        now = self.clock()
        self._prepare(now)
        for name, poller in self._pollers.items():
            if poller.due_at is None or poller.due_at <= now:
                self._poll(name, poller)
        told = self._notify(last_chance=False)
        self._deliver(self.clock())
        if told and not self._moment().polling:
            self._tasks.start("forecasts", self._forecast)
        if self._heartbeat and not self.metrics.watchdog.stalled() and self._is_due("heartbeat", heartbeat.EVERY, now):
            self._tasks.start("heartbeat", self._beat)
        return True

    def settle(self) -> None:
        """Wait for the work that is under way, apart from polls that hang."""
        while len(self._tasks) > len(self._hung) and not self.stopping.is_set():
            self._tasks.wait(TICK_SECONDS)

    def once(self) -> list[str]:
        """Poll every source, tell what there is to tell, and give what went wrong."""
        try:
            troubles = self._once()
        except Exception as error:
            self._outage.conclude(error)
            raise
        self._outage.conclude()
        return troubles

    def _once(self) -> list[str]:
        deadline, failures = time.monotonic() + STANDBY_SECONDS, self._tasks.failures
        while not self._lead.held():
            if time.monotonic() > deadline or self.stopping.wait(TICK_SECONDS):
                raise ForenoteError(f"Another `forenote run` is at work on the {self.store.name}.")
        self._prepare(self.clock())
        for name, poller in self._pollers.items():
            poller.due_at = None
            self._poll(name, poller)
        tried: set[str] = set()
        while any(name in self._tasks and name not in self._hung for name in self._pollers):
            if self.stopping.is_set():
                return ["Stopped before every source had answered."]
            self._tasks.wait(TICK_SECONDS)
            self._watch_polls()
            if any(name in self._tasks for name in self._pollers):
                self._notify(last_chance=False)
                tried |= self._deliver(self.clock(), skip=tried)
        # Alerts go before the forecasts. The second round has the digest, and any notice of a dead channel.
        for name, work in (("forecasts", self._forecast), ("heartbeat", self._beat)):
            self._notify(last_chance=True)
            self.settle()
            tried |= self._deliver(self.clock() + delivery.EARLY_RETRY, skip=tried)
            self.settle()
            self._tasks.start(name, work)
            self.settle()
        return self._troubles() + ["Some work failed; see above."] * (self._tasks.failures > failures)

    def _prepare(self, now: datetime) -> None:
        if not self._refreshed:
            with self.store.write() as connection:
                for source in self.config.sources:
                    sources.register(connection, source.name, source.kind, source.credit, source.delay)
                sources.retire_all_but(connection, [one.name for one in self.config.sources])
            if not self.config.kafka and (count := self.config.runner().refresh(self.store, now, self.config.rollups)):
                log.info("Judged %s series anew under the present settings.", f"{count:,}")
            self._refreshed = True
            self._mend_future(now)
            self._retry_before_judging(now)
        if (
            not -CLOCK_STEP < now - self._done.get("tick", now) <= notifier.AWAY
        ):  # The computer slept, or its clock was set.
            self._mend_future(now)
            for poller in self._pollers.values():
                poller.due_at = None
        self._done["tick"] = now

    def _retry_before_judging(self, now: datetime) -> None:
        """A channel that failed before the start would otherwise be called dead just as it takes the message."""
        with self.store.read() as connection:
            suspects = delivery.nearly_dead(connection)
        if suspects:
            self._deliver(now + delivery.EARLY_RETRY)
            self._tasks.join(RETRY_SECONDS)

    def _mend_future(self, now: datetime) -> None:
        """What a mistyped date, or a clock that was ahead, left in the store."""
        with self.store.write() as connection:
            marks.pull_back(connection, now)
            today = Poll(now, self.config.folder).today
            for name, count in submission.withdraw_future(connection, today, self.config.runner(), now).items():
                log.warning("%s: withdrew %s figures that rested on periods that have not begun", name, f"{count:,}")

    def _poll(self, name: str, poller: Poller) -> None:
        if name not in self._tasks:
            poller.last_active_at = self.clock()
            self._tasks.start(name, poller.poll)

    def _watch_polls(self) -> None:
        """A thread cannot be ended, so a poll that hangs is reported and left to answer when it will."""
        self._hung = {name for name in self._hung if name in self._tasks}
        for name, poller in self._pollers.items():
            if name in self._tasks and name not in self._hung and not self._was_active(poller, HUNG_AFTER):
                self._hung.add(name)
                poller.finish(
                    f"it has not answered for {HUNG_AFTER.seconds // 60} minutes", since=poller.last_active_at
                )

    def _was_active(self, poller: Poller, within: timedelta) -> bool:
        return poller.publishing or (
            poller.last_active_at is not None and abs(self.clock() - poller.last_active_at) < within
        )

    def _moment(self, last_chance: bool = False) -> Moment:
        active = [poller for name, poller in self._pollers.items() if name in self._tasks]
        return Moment(
            self.clock(),
            {poller.source.name for poller in active if self._was_active(poller, LULL)},
            any(
                poller.due_at is None and not poller.source.context and self._was_active(poller, GATHER)
                for poller in active
            ),
            forecasting=not self._forecasted and abs(self.clock() - self._began) < FORECAST_WAIT,
            last_chance=last_chance,
            workers=self.config.kafka is not None,
        )

    def _notify(self, last_chance: bool) -> bool:
        """A round of the notifier, if there may be something to tell. Gives whether there was one."""
        self._watch_polls()
        moment, answers = self._moment(last_chance), [poller.due_at for poller in self._pollers.values()]
        with self.store.read() as connection:
            events = notifier.ready(connection, self._messaging, moment)
            since, digest_at = digest.since(connection, moment.now), marks.get(connection, marks.DIGEST)
        if not (self._is_due("review", REVIEW_EVERY, moment.now) or events or last_chance or answers != self._answers):
            return False
        with self.store.write() as connection:
            notifier.notify(connection, self._messaging, moment)
            sent_digest = marks.get(connection, marks.DIGEST) != digest_at
        self._answers = answers
        if sent_digest:
            folder = self.config.folder / self.config.digest.folder
            self._tasks.start(
                "digest files", partial(write_digest, self.store, self._messaging, since, moment.now, folder)
            )
        return True

    def _deliver(self, due_by: datetime, skip: Set[str] = frozenset()) -> set[str]:
        """Starts on each target with something due, except one in `skip` that has failed. Gives those started."""
        names = delivery.due(self.store, self._couriers, due_by)
        if names & skip:
            with self.store.read() as connection:
                names -= {one.target for one in outbox.pending(connection) if one.attempts and one.target in skip}
        for name in names:
            self._tasks.start(f"channel {name}", partial(self._couriers[name].deliver, self.stopping.is_set))
        return names

    def _is_due(self, job: str, every: timedelta, now: datetime) -> bool:
        if job in self._done and timedelta(0) <= now - self._done[job] < every:
            return False
        self._done[job] = now
        return True

    def _forecast(self) -> None:
        try:
            self._refresher.run(self.clock(), stop=self.stopping.is_set)
        finally:
            self._forecasted = True

    def _beat(self) -> None:
        with self.store.read() as connection:
            dead = {fault.subject for fault in faults.current(connection, Trouble.CHANNEL)}
        # With every channel dead, a missing heartbeat is the only way left to say so.
        if self._heartbeat and not (self._couriers and dead >= self._couriers.keys()):
            heartbeat.beat(self._heartbeat, self.clock())

    def _troubles(self) -> list[str]:
        with self.store.read() as connection:
            listing, pending = freshness.listing(connection, self.clock()), outbox.pending(connection)
        lead = {"failing": "", "held": "a release is held (see `forenote releases`). "}
        failing = [
            f"Source {status.name}: {lead[status.condition]}{status.detail}"
            for status in listing
            if status.condition in lead
        ]
        stuck = {one.target: one.error for one in pending if one.error and one.target in self._couriers}
        return failing + [f"Channel {name}: {error}. It will be tried again." for name, error in stuck.items()]
