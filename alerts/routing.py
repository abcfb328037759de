"""Who is told what. Pure decisions."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from forenote.alerts.news import Story
from forenote.alerts.settings import AlertSettings, Route, Topic
from forenote.alerts.settings import routes_of as routes_of
from forenote.core.verdicts import Event, Kind, Level
from forenote.store.messages import Telling

_ALERTS = {Topic.OPENED, Topic.ESCALATED}


@dataclass(frozen=True)
class Send:
    event: Event
    held: bool


def to_tell(
    story: Story, routes: Sequence[Route], last_told: Event | None, silenced: bool, leading: bool
) -> list[Send]:
    """What one channel should hear of a story, given the last thing it heard. Usually one event or none."""
    own = [route for route in routes if route.match(story.series)]
    held = all(route.approve for route in own or routes)
    kept, sends = story.standing, []
    # Whoever was told is corrected, whatever the routes and silences say by now.
    if last_told and not (last_told.kind is Kind.RETRACTED and last_told.ends):
        retractions = [one for one in story.new if one.withdraws and one.withdraws <= last_told.number]
        if retractions:
            sends.append(Send(min(retractions, key=lambda one: one.withdraws or 0), held))
    fresh = [one for one in kept if one.id in {event.id for event in story.new}]
    alerts = [one for one in fresh if one.is_alert]
    if not story.is_open:
        # A rise that came and went between two looks is left to the digest. A figure that may be wrong is not.
        alerts = [] if story.inherited else [one for one in alerts if one.doubted]
    if alerts and not silenced and (leading or alerts[-1].level is not Level.WATCH):
        topics = {Topic(one.kind.value) for one in alerts}
        wanting = [route for route in own if route.kinds & topics and alerts[-1].level.rank >= route.level.rank]
        if wanting:
            sends.append(Send(alerts[-1], all(route.approve for route in wanting)))
    if fresh and fresh[-1].kind is Kind.CLOSED:
        closing, follows = fresh[-1], bool(sends) or bool(last_told and not _is_over(last_told))
        wanting = [
            route
            for route in own
            if Topic.CLOSED in route.kinds and (follows or _wants_ends_alone(route, story, closing))
        ]
        if wanting:
            sends.append(Send(closing, all(route.approve for route in wanting)))
    return sends


def _is_over(event: Event) -> bool:
    return event.kind is Kind.CLOSED or (event.kind is Kind.RETRACTED and event.ends)


def _wants_ends_alone(route: Route, story: Story, closing: Event) -> bool:
    return not route.kinds & _ALERTS and not story.inherited and closing.level.rank >= route.level.rank


def reminder_due(tellings: Sequence[Telling], alert: Event, settings: AlertSettings, now: datetime) -> bool:
    """From what one channel was told of an open episode that nobody has acknowledged."""
    own = [one for one in tellings if one.event_id == alert.id]
    if settings.remind is None or not own or own[0].kind == "summary":
        return False
    return len(own) <= settings.reminders and now - own[-1].at >= settings.remind
