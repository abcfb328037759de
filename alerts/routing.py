"""Who is told what. One rule, as pure functions: each recipient's last word on each episode matches the store."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cached_property
from typing import Self

from msgspec.structs import astuple

from forenote.alerts.settings import AlertSettings, Route, Topic
from forenote.core.records import Series
from forenote.core.verdicts import Cause, Event, Kind, Level, standing
from forenote.store.episodes import Recorded
from forenote.store.messages import UNWATCHED, Notification

AT_RISK, SAFE = "at risk", "safe"
"""What can be told of a plan's beds."""
_ALERTS = {Topic.OPENED, Topic.ESCALATED}


class Unwatched(Event, frozen=True):
    """The last word on an open episode whose series has left the settings. It is no stored event, as it may return."""

    @classmethod
    def after(cls, alert: Event) -> Self:
        return cls(*astuple(alert)).replace(kind=Kind.CLOSED, cause=Cause.UNWATCHED, flags=(), doubted=False, ends=True)

    @property
    def id(self) -> str:
        return super().id + UNWATCHED


@dataclass(frozen=True)
class Facts:
    """What is true of one episode."""

    events: Sequence[Event]
    is_new: bool = False
    """It has just changed, or was put off. Otherwise only those who were told of it can have anything to hear."""
    inherited: bool = False
    """It came with the history of a source or series."""
    watched: bool = True
    """Its source, or the derived sum, is still in the settings."""

    @classmethod
    def of(
        cls, history: Sequence[Recorded], is_new: bool = False, inherited: bool = False, watched: bool = True
    ) -> Self:
        return cls([recorded.event for recorded in history], is_new, inherited, watched)

    @property
    def series(self) -> Series:
        return self.events[0].series

    @cached_property
    def standing(self) -> list[Event]:
        return standing(self.events)

    @property
    def alert(self) -> Event | None:
        """The last alert, if the episode is open."""
        return self.standing[-1] if _is_open(self.standing) else None


@dataclass(frozen=True)
class Update:
    """What brings one recipient up to date on one episode."""

    event: Event
    held: bool = False
    replaces: Event | None = None
    """An alert that the recipient was given and that no longer stands, where the event does not name it."""
    doubt: Event | None = None
    """With an end: an alert on a possible data error that came and went untold."""
    restored: bool = False
    """The recipient was given this alert, and then heard that it was withdrawn."""


def update_for(
    facts: Facts, notifications: Sequence[Notification], routes: Sequence[Route], muted: bool
) -> Update | None:
    """From all that one recipient was ever told of an episode. `muted` holds back news, never corrections or ends."""
    told, declined = (
        _events(facts, [notification for notification in notifications if bool(notification.declined) is no])
        for no in (False, True)
    )
    own = [route for route in routes if route.match(facts.series)]
    last = max((event.number for event in told), default=0)
    believed = standing(event for event in facts.events if event.number <= last)
    held = all(route.approve for route in own or routes)
    update = _correction(facts, believed, held) if told else None
    if update is None and facts.alert and told and facts.watched == isinstance(told[-1], Unwatched):
        wanting = [route for route in own if Topic.CLOSED in route.kinds] if own else routes
        word = facts.alert if facts.watched else Unwatched.after(facts.alert)
        update = Update(word, all(route.approve for route in wanting)) if wanting else None
    if update is None and facts.is_new and facts.watched and not muted:
        untold = [event for event in facts.standing if event.is_alert and event.number > last]
        update = _news(facts, [event for event in untold if not _among(event, [*believed, *declined])], own)
    if update is None and facts.standing and not facts.alert:
        update = _end(facts, believed, own, held)
    if update is None or _among(update.event, declined):
        return None
    return replace(update, restored=is_restored(update.event, told))


def is_restored(event: Event, earlier: Sequence[Event]) -> bool:
    """Whether an alert only brings back one of these events of its episode, the last of which withdrew it."""
    was_withdrawn = bool(earlier) and earlier[-1].kind is Kind.RETRACTED
    return event.is_alert and was_withdrawn and any(old.is_alert and old.period >= event.period for old in earlier)


def _correction(facts: Facts, believed: Sequence[Event], held: bool) -> Update | None:
    """Whoever was told something that no longer holds gets the present state, whatever the routes say by now."""
    wrong = [event for event in believed if event.is_alert and not _among(event, facts.standing)]
    is_back = bool(facts.standing) and not believed
    goes_on = facts.alert is not None and not _is_open(believed)
    # An end that was itself withdrawn along with its alert is covered by `wrong`.
    if not (wrong or is_back or goes_on):
        return None
    present = facts.events[-1]
    named = wrong and present.kind is Kind.RETRACTED and (present.period, present.reported) == _claim(wrong[-1])[:2]
    return Update(present, held, wrong[-1] if wrong and not named else None)


def _news(facts: Facts, alerts: Sequence[Event], own: Sequence[Route]) -> Update | None:
    if not facts.alert:
        # A rise that came and went between two looks is left to the digest. A figure that may be wrong is not.
        alerts = [] if facts.inherited else [event for event in alerts if event.doubted]
    elif not alerts or alerts[-1] is not facts.alert:
        return None
    topics = {Topic(event.kind.value) for event in alerts}
    wanting = [route for route in own if route.kinds & topics and alerts[-1].level.rank >= route.level.rank]
    if not wanting:
        return None
    return Update(
        facts.standing[-1], all(route.approve for route in wanting), doubt=None if facts.alert else alerts[-1]
    )


def _end(facts: Facts, believed: Sequence[Event], own: Sequence[Route], held: bool) -> Update | None:
    """An end follows its alert, unless the routes leave ends out. A route may also ask for ends alone."""
    closing, wanting = facts.standing[-1], [route for route in own if Topic.CLOSED in route.kinds]
    if not believed:
        alone = facts.is_new and not facts.inherited
        wanting = [
            route for route in wanting if alone and not route.kinds & _ALERTS and closing.level.rank >= route.level.rank
        ]
    elif not _is_open(believed) and believed[-1].cause is closing.cause:
        return None
    elif not own:
        return Update(closing, held)
    return Update(closing, all(route.approve for route in wanting)) if wanting else None


def reminder_due(facts: Facts, notifications: Sequence[Notification], settings: AlertSettings, now: datetime) -> bool:
    """For an open episode that nobody has acknowledged. Only an alert that the recipient was given is repeated."""
    told = [notification for notification in notifications if not notification.declined]
    alert, events = facts.alert, _events(facts, told)
    own = [telling for telling, event in zip(told, events, strict=True) if alert and _among(event, [alert])]
    if settings.remind is None or not own or own[0].kind == "summary" or len(own) > settings.reminders:
        return False
    believed = standing(earlier for earlier in facts.events if earlier.number <= max(event.number for event in events))
    return not _correction(facts, believed, False) and not is_recent(told[-1].at, settings.remind, now)


def beds_due(
    series: Series, at_risk: bool, notifications: Sequence[Notification], routes: Sequence[Route]
) -> list[Route]:
    """The routes by which a recipient is to hear that beds may run out, or no longer may. None if it knows."""
    told = [notification.event_id for notification in notifications if not notification.declined]
    believed = bool(told) and told[-1] == AT_RISK
    if believed == at_risk or (
        notifications and notifications[-1].declined and (notifications[-1].event_id == AT_RISK) == at_risk
    ):
        return []
    own = [route for route in routes if route.match(series)]
    if at_risk:
        return [route for route in own if Topic.OPENED in route.kinds and route.level.rank <= Level.WARNING.rank]
    return [route for route in own if Topic.CLOSED in route.kinds] if own else list(routes)


def is_recent(then: datetime | None, span: timedelta, now: datetime) -> bool:
    """A time far ahead comes from a wrong clock, and must not hold anything up."""
    return then is not None and abs(now - then) < span


def _events(facts: Facts, notifications: Sequence[Notification]) -> list[Event]:
    by_id = {event.id: event for event in facts.events}
    return [
        by_id.get(notification.event_id) or Unwatched.after(by_id[notification.event_id.removesuffix(UNWATCHED)])
        for notification in notifications
    ]


def _is_open(kept: Sequence[Event]) -> bool:
    return bool(kept) and kept[-1].is_alert


def _claim(event: Event) -> tuple[object, ...]:
    """What an event says. An alert that was withdrawn and raised again may say the same as before."""
    return (event.period, event.observed, event.level, event.doubted) if event.is_alert else (event.id,)


def _among(event: Event, events: Sequence[Event]) -> bool:
    return _claim(event) in map(_claim, events)
