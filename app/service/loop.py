"""The service. Its loop only decides what is due: polls, deliveries and forecasts each run in a thread of their own."""

import logging
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial
from typing import Self

from forenote.actions.configuring import record_edit_by_hand
from forenote.alerts import delivery, digest, notifier
from forenote.alerts.digest_message import write_digest
from forenote.alerts.notifier import Moment
from forenote.core.errors import ForenoteError
from forenote.core.garbage import collect_garbage_rarely
from forenote.core.metrics import Metrics
from forenote.core.phrases import gettext
from forenote.ingest.sources.base import Poll
from forenote.service import assembly, heartbeat, monthly
from forenote.service.assembly import Clock
from forenote.service.parts import Parts
from forenote.service.polling import HUNG_AFTER, Poller
from forenote.service.tasks import Tasks, explained
from forenote.settings.config import Config
from forenote.store import faults, freshness, marks, outbox, sources
from forenote.store.database import Store
from forenote.store.faults import Trouble
from forenote.store.leadership import Leadership
from forenote.store.pending_notifications import Backlog
from forenote.streams import submission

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
"""A poll that has been still for this long no longer holds back what it has brought, nor a delivery the forecasts."""
FORECAST_WAIT = timedelta(minutes=10)
"""A digest that is due waits this long for the polls under way, and the forecasts that follow them."""
OUTLOOK_SECONDS = 10
"""Alerts wait this long for the forecasts and the watchlist that they quote, and then go without."""
REPORT_EVERY = timedelta(hours=1)
"""How often to see whether the monthly report is due, and has its figures."""
STALLED_AFTER = timedelta(minutes=10)
CLOCK_STEP = timedelta(seconds=5)


class Service:
    def __init__(self, config: Config, store: Store, clock: Clock = assembly.utc_now) -> None:
        collect_garbage_rarely()
        self.store, self.clock = store, clock
        self.metrics, self.stopping, self._tasks = Metrics(), threading.Event(), Tasks()
        self.parts = Parts(config, store, clock, self.metrics, self.stopping)
        self._done: dict[str, datetime] = {}
        """When each recurring job last began."""
        self._under_way: dict[str, datetime] = {}
        """When each task began. Only a tick changes it, so all of that tick's decisions rest on one view."""
        self._hung: set[str] = set()
        self._unanswered: set[str] = set()
        """The polls that have not ended once since the service began, or woke."""
        self._tried: set[str] | None = None
        """The tasks that `once` has started. None in a service that keeps running."""
        self._refreshed, self._forecasts_due = False, False
        self._outdated_at: datetime | None = None
        """Since when the forecasts may be behind the figures."""
        self._outlooks_began: float | None = None
        """Since when alerts have waited for their outlooks, by `time.monotonic`."""
        self._awaited: dict[str, object] = {}
        """By source, the releases whose events last waited."""
        self._lead = Leadership(store)

    @property
    def config(self) -> Config:
        return self.parts.config

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._tasks.join(STOP_SECONDS)
        self.parts.publisher.close()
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
                self.follow_settings()
                activity = "Watching." if self.tick() else "Another `forenote run` is at work. Standing by."
                self.metrics.watchdog.beat("service", STALLED_AFTER)
            except Exception as error:
                self.parts.outage.failed(error)
                activity = f"Waiting: {explained(error, 'the service')}"
                self.stopping.wait(5)
            if activity != state:
                log.info("%s", state := activity)
            self._tasks.wait(TICK_SECONDS)

    def follow_settings(self) -> None:
        """Take up an edit of the settings file. The next tick judges anew what it changes."""
        old = self.config
        if not self.parts.follow_settings():
            return
        self._refreshed = False
        self._done.pop("review", None)
        if self._lead.held():
            with self.store.write() as connection:
                record_edit_by_hand(connection, old, self.config, self.clock())

    def tick(self) -> bool:
        """Start whatever is due, and wait for none of it. False while another service has the lead.

        The order is polls, the alerts' outlooks, alerts, forecasts and the watchlist, then the digest and the messages
        that rest on those.
        """
        self.parts.outage.attend(self.store)
        if not self._lead.held():
            return False
        now = self.clock()
        self._prepare(now)
        ended = self._collect_ended()
        for name, poller in self.parts.pollers.items():
            if poller.due_at is None:
                self._unanswered.add(name)
            if (poller.due_at is None or poller.due_at <= now) and self._may_start(name):
                poller.last_active_at = self.clock()
                self._start(name, poller.poll)
            elif name in self._under_way:
                poller.report_progress()
        self._notify(ended)
        self._deliver(early=self._tried is not None)
        if self._forecasts_due and not self._alerts_under_way():
            self._forecasts_due = False
            self._refresh_watchlist()
            self._start("forecasts", lambda: self.parts.refresher.run(self.clock(), stop=self.stopping.is_set))
        self._report_monthly(now)
        if self.parts.heartbeat and self._may_start("heartbeat") and self._is_heartbeat_due(now):
            self._start("heartbeat", self._beat)
        return True

    def settle(self) -> None:
        """Wait for the work that is under way, apart from polls that hang."""
        while len(self._tasks) > len(self._hung) and not self.stopping.is_set():
            self._tasks.wait(TICK_SECONDS)

    def drain(self) -> list[str]:
        """Tick until nothing is left to do, apart from polls that hang. Gives what went wrong."""
        self._tasks.broken.clear()
        deadline = time.monotonic() + STANDBY_SECONDS
        while True:
            if self.tick():
                if self._is_idle():
                    break
                deadline = time.monotonic() + STANDBY_SECONDS
            elif time.monotonic() > deadline or self.stopping.is_set():
                raise ForenoteError(f"Another `forenote run` is at work on the {self.store.name}.")
            self._tasks.wait(TICK_SECONDS)
            if self.stopping.is_set() and self._under_way:
                if self._awaits_polls():
                    return ["Stopped before every source had answered."]
                break
        return self._troubles() + ["Some work failed; see above."] * bool(self._tasks.broken)

    def once(self) -> list[str]:
        """Poll every source, tell what there is to tell, and give what went wrong. What fails is not tried again."""
        self._tried = set()
        self._done.pop("review", None)
        for poller in self.parts.pollers.values():
            poller.due_at = None
        try:
            troubles = self.drain()
        except Exception as error:
            self.parts.outage.conclude(error)
            raise
        finally:
            self._tried = None
        self.parts.outage.conclude()
        return troubles

    def _prepare(self, now: datetime) -> None:
        # A release that is being stored may still be judged under the settings before an edit.
        if not self._refreshed and not any(poller.publishing for poller in self.parts.pollers.values()):
            with self.store.write() as connection:
                for source in self.config.sources:
                    sources.register(connection, source.name, source.kind, source.credit, source.delay)
                sources.retire_all_but(connection, [source.name for source in self.config.sources])
                if self.config.kafka:
                    marks.put_judging(connection, self.config.judging, now)
            if not self.config.kafka and (count := self.config.runner().refresh(self.store, now, self.config.rollups)):
                log.info("Judged %s series anew under the present settings.", f"{count:,}")
            self._refreshed = True
            self._mend_future(now)
            self._retry_before_judging()
        # The computer slept, or its clock was set.
        if not -CLOCK_STEP < now - self._done.get("tick", now) <= notifier.AWAY:
            self._mend_future(now)
            for poller in self.parts.pollers.values():
                poller.due_at = None
        self._done["tick"] = now

    def _retry_before_judging(self) -> None:
        """A channel that failed before the start would otherwise be called dead just as it takes the message."""
        with self.store.read() as connection:
            suspects = delivery.nearly_dead(connection)
        if suspects:
            self._deliver(early=True)
            self._tasks.join(RETRY_SECONDS)

    def _mend_future(self, now: datetime) -> None:
        """What a mistyped date, or a clock that was ahead, left in the store."""
        with self.store.write() as connection:
            marks.pull_back(connection, now)
            today = Poll(now, self.config.folder).today
            for name, count in submission.withdraw_future(connection, today, self.config.runner(), now).items():
                log.warning("%s: withdrew %s figures that rested on periods that have not begun", name, f"{count:,}")

    def _may_start(self, name: str) -> bool:
        return name not in self._under_way and name not in (self._tried or ())

    def _start(self, name: str, work: Callable[[], object]) -> None:
        if self._tried is not None:
            self._tried.add(name)
        if self._tasks.start(name, work):
            self._under_way[name] = self.clock()

    def _collect_ended(self) -> set[str]:
        """The tasks that ended since the last tick, and the polls that began to hang.

        A thread cannot be ended, so a poll that hangs is reported and left to answer when it will.
        """
        ended = {name for name in self._under_way if name not in self._tasks}
        self._under_way = {name: began for name, began in self._under_way.items() if name not in ended}
        self._hung -= ended
        for name, poller in self.parts.pollers.items():
            if name in self._tasks and name not in self._hung and not self._was_active(poller, HUNG_AFTER):
                self._hung.add(name)
                ended.add(name)
                poller.finish(
                    gettext("it has not answered for %(count)s minutes", count=HUNG_AFTER.seconds // 60),
                    since=poller.last_active_at,
                )
        self._unanswered -= ended
        return ended

    def _is_idle(self) -> bool:
        return self._under_way.keys() <= self._hung

    def _awaits_polls(self) -> bool:
        return any(name in self._under_way and name not in self._hung for name in self.parts.pollers)

    def _alerts_under_way(self) -> bool:
        """Figures are coming in, or messages going out. `once` forecasts only once, so it waits for a slow poll too."""
        if self._moment().polling or (self._tried is not None and self._awaits_polls()):
            return True
        return self._outlooks_began is not None or self._just_began(f"channel {name}" for name in self.parts.couriers)

    def _just_began(self, names: Iterable[str]) -> bool:
        return any(name in self._under_way and abs(self.clock() - self._under_way[name]) < LULL for name in names)

    def _was_active(self, poller: Poller, within: timedelta) -> bool:
        return poller.publishing or (
            poller.last_active_at is not None and abs(self.clock() - poller.last_active_at) < within
        )

    def _moment(self) -> Moment:
        now, active = (
            self.clock(),
            {name: poller for name, poller in self.parts.pollers.items() if name in self._under_way},
        )
        return Moment(
            now,
            {poller.source.name for poller in active.values() if self._was_active(poller, LULL)},
            any(
                name in self._unanswered and not poller.source.context and self._was_active(poller, GATHER)
                for name, poller in active.items()
            ),
            forecasting=self._outdated_at is not None and abs(now - self._outdated_at) < FORECAST_WAIT,
            last_chance=self._tried is not None and not self._awaits_polls(),
            workers=self.config.kafka is not None,
        )

    def _notify(self, ended: set[str]) -> None:
        """A round of the notifier, if there may be something to tell."""
        moment = self._moment()
        with self.store.read() as connection:
            events = notifier.ready(connection, self.parts.messaging, moment)
            since, digest_at = digest.since(connection, moment.now), marks.get(connection, marks.DIGEST)
        # A poll that has just begun will soon bring a round of its own, on newer figures.
        soon = self._just_began(self.parts.pollers)
        news = (
            (not soon and self._is_due("review", REVIEW_EVERY, moment.now))
            or events
            or ended & self.parts.pollers.keys()
        )
        if (news or moment.polling) and "forecasts" not in (self._tried or ()):
            self._forecasts_due = True
        if self._forecasts_due or self._under_way.keys() & {"forecasts", "watchlist"}:
            self._outdated_at = self._outdated_at or moment.now
        else:
            self._outdated_at = None
        if self._awaits_outlooks(events):
            return
        if not news and (soon or ended <= {"heartbeat", "digest files"}):
            return
        # A poll that has ended since then has had no outlook made, and brings a round of its own.
        moment = replace(now := self._moment(), polling={*now.polling, *moment.polling})
        with self.store.write() as connection:
            notifier.notify(connection, self.parts.messaging, moment)
            sent_digest = marks.get(connection, marks.DIGEST) != digest_at
        if sent_digest:
            folder = self.config.folder / self.config.digest.folder
            self._start(
                "digest files", partial(write_digest, self.store, self.parts.messaging, since, moment.now, folder)
            )

    def _awaits_outlooks(self, backlogs: Sequence[Backlog]) -> bool:
        """A round with something to tell first has its outlooks and the watchlist made. No event waits twice.

        A source whose events come during the wait gets its outlooks too, in the time that is left.
        """
        alerting = {own.source for own in backlogs if self._awaited.get(own.source) != own.releases}
        if alerting and "outlooks" not in self._under_way:
            self._awaited |= {own.source: own.releases for own in backlogs}
            if self._outlooks_began is None:
                self._outlooks_began = time.monotonic()
                if self.config.has_signals:
                    self._refresh_watchlist()
            if self.config.forecast.enabled:
                self._start("outlooks", partial(self._make_outlooks, alerting))
        if self._outlooks_began is None:
            return False
        if self._under_way.keys() & {"outlooks", "watchlist"}:
            if time.monotonic() - self._outlooks_began < OUTLOOK_SECONDS:
                return True
            log.warning("The alerts go without an outlook, which took over %s seconds.", OUTLOOK_SECONDS)
        self._outlooks_began = None
        return False

    def _report_monthly(self, now: datetime) -> None:
        """After the polls, and the forecasts and watchlist that it quotes."""
        if not self.config.report.channels or not self._may_start("report"):
            return
        is_busy = self._alerts_under_way() or self._under_way.keys() & {"forecasts", "watchlist"}
        if not is_busy and self._is_due("report", REPORT_EVERY, now):
            self._start("report", partial(monthly.send_if_due, self.store, self.config, self.parts.messaging, now))

    def _refresh_watchlist(self) -> None:
        self._start("watchlist", lambda: self.parts.watchlist.run(self.clock()))

    def _make_outlooks(self, alerting: set[str]) -> None:
        try:
            self.parts.refresher.outlooks(alerting, self.clock())
        except Exception as error:  # The refresh follows, and reports a lasting fault.
            log.warning("The alerts go without an outlook: %s", explained(error, "the outlook"))

    def _deliver(self, early: bool) -> None:
        """Start on each target with something due. `once` does not go back to one that has failed."""
        due_by = self.clock() + delivery.EARLY_RETRY * early
        for name in delivery.due(self.store, self.parts.couriers, due_by):
            task = f"channel {name}"
            if self._may_start(task) or not (task in self._under_way or self._has_failed(name, task)):
                self._start(task, partial(self.parts.couriers[name].deliver, self.stopping.is_set))

    def _has_failed(self, target: str, task: str) -> bool:
        with self.store.read() as connection:
            return task in self._tasks.broken or any(row.attempts for row in outbox.pending(connection, target))

    def _is_heartbeat_due(self, now: datetime) -> bool:
        if self._tried is not None:
            return self._is_idle()
        return not self.metrics.watchdog.stalled() and self._is_due("heartbeat", heartbeat.EVERY, now)

    def _is_due(self, job: str, every: timedelta, now: datetime) -> bool:
        if job in self._done and timedelta(0) <= now - self._done[job] < every:
            return False
        self._done[job] = now
        return True

    def _beat(self) -> None:
        with self.store.read() as connection:
            dead = {fault.subject for fault in faults.current(connection, Trouble.CHANNEL)}
        # With every channel dead, a missing heartbeat is the only way left to say so.
        if self.parts.heartbeat and not (self.parts.couriers and dead >= self.parts.couriers.keys()):
            heartbeat.beat(self.parts.heartbeat, self.clock())

    def _troubles(self) -> list[str]:
        with self.store.read() as connection:
            listing, pending = freshness.listing(connection, self.clock()), outbox.pending(connection)
        lead = {"failing": "", "held": "a release is held (see `forenote releases`). "}
        failing = [
            f"Source {status.name}: {lead[status.condition]}{status.detail}"
            for status in listing
            if status.condition in lead
        ]
        stuck = {row.target: row.error for row in pending if row.error and row.target in self.parts.couriers}
        return failing + [f"Channel {name}: {error}. It will be tried again." for name, error in stuck.items()]
