"""The steps of one round of the notifier: each decides who gets a kind of message, and queues it."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import Connection, delete, select

from forenote.alerts import compose, digest, news, routing
from forenote.alerts.digest_message import digest_message
from forenote.alerts.health import Turn
from forenote.alerts.news import Story
from forenote.alerts.routing import Send
from forenote.alerts.settings import Audience, Messaging, Route, Topic
from forenote.core.verdicts import Event
from forenote.store import actions, bulk, episodes, faults, forecasts, messages, series, silences
from forenote.store.faults import Fault, Trouble
from forenote.store.messages import Approval, Content
from forenote.store.tables import monitor
from forenote.store.tables.service import deferred, told

Sends = Mapping[Audience, Sequence[tuple[Story, Send]]]


@dataclass
class Dispatch:
    connection: Connection
    messaging: Messaging
    now: datetime
    held: int = 0
    reached: set[str] = field(default_factory=set)
    """The channels that were sent something without approval."""

    def route(self, stories: Sequence[Story]) -> Sends:
        in_force = silences.active(self.connection, self.now)
        stories = [*stories, *self._undeferred(stories, in_force)]
        tellings = messages.tellings(self.connection, (story.episode for story in stories))
        leading = forecasts.leading_drivers(self.connection) if stories else set()
        sends: dict[Audience, list[tuple[Story, Send]]] = defaultdict(list)
        hushed = []
        for story in stories:
            silenced = silences.covering(in_force, story.series) is not None
            if silenced and story.is_open and any(event.is_alert for event in story.new):
                hushed.append(story.episode)
            last = {one.channel: story.event(one.event_id) for one in tellings[story.episode]}
            for audience in self.messaging.audiences:
                chosen = routing.to_tell(
                    story, audience.routes, last.get(audience.name), silenced, story.series.id in leading
                )
                sends[audience] += [(story, send) for send in chosen]
        known = set(self.connection.scalars(select(deferred.c.episode)))
        bulk.insert(self.connection, deferred, [(episode,) for episode in set(hushed) - known])
        return sends

    def _undeferred(self, fresh: Sequence[Story], in_force: Sequence[silences.Silence]) -> list[Story]:
        """Episodes that are still open when their silence ends."""
        alerting = {story.episode for story in fresh if any(event.is_alert for event in story.new)}
        found = []
        for history in news.histories(self.connection, self.connection.scalars(select(deferred.c.episode)).all()):
            story = Story(history, [])
            if story.is_open and silences.covering(in_force, story.series):
                continue
            self.connection.execute(delete(deferred).where(deferred.c.episode == story.episode))
            if story.is_open and story.episode not in alerting:
                found.append(story)
        heard = messages.tellings(self.connection, (story.episode for story in found))
        untold = (
            Story(story.history, [one for one in story.standing if one.number > _last_number(story, heard)])
            for story in found
        )
        return [story for story in untold if story.new]

    def withdraw_held(self, stories: Sequence[Story]) -> None:
        """A held message that says nothing true any more must not be approved by mistake."""
        retracted = {story.episode for story in stories if not story.standing}
        for message in messages.held(self.connection) if retracted else ():
            about = self.connection.scalars(select(told.c.episode).where(told.c.message_id == message.id)).all()
            histories = news.histories(self.connection, about)
            gone = retracted.intersection(about) and not any(Story(one, []).standing for one in histories)
            if gone and message.kind in ("alert", "summary"):
                messages.settle(self.connection, message.id, Approval.WITHDRAWN, None, self.now)

    def alerts(self, sends: Sends) -> None:
        """One message for each source, and one summary for all that came with a first load."""
        wanted = []
        for audience, pairs in sends.items():
            parts = defaultdict(list)
            for story, send in pairs:
                summary = story.inherited and send.event.is_alert
                parts["" if summary else story.series.dataset, send.held].append(send.event)
            for (source, held), events in sorted(parts.items(), key=lambda part: part[0]):
                wanted.append((audience, "alert" if source else "summary", events, held))
        self._post_alerts(wanted)

    def reminders(self) -> None:
        if self.messaging.settings.remind is None:
            return
        standing = episodes.open_now(self.connection)
        handled, in_force = actions.handled(self.connection, standing), silences.active(self.connection, self.now)
        standing = [
            one for one in standing if one.id not in handled and not silences.covering(in_force, one.alert.series)
        ]
        tellings = messages.tellings(self.connection, (one.id for one in standing))
        wanted = []
        for audience in self.messaging.audiences:
            due = [
                one.alert
                for one in standing
                if any(not route.approve and route.match(one.alert.series) for route in audience.routes)
                and routing.reminder_due(
                    [each for each in tellings[one.id] if each.channel == audience.name],
                    one.alert,
                    self.messaging.settings,
                    self.now,
                )
            ]
            if due:
                wanted.append((audience, "reminder", due, False))
        self._post_alerts(wanted)

    def _post_alerts(self, wanted: Iterable[tuple[Audience, str, list[Event], bool]]) -> None:
        """Channels that get the same words share one message, and so one approval."""
        alike = defaultdict(list)
        for audience, kind, events, held in wanted:
            alike[kind, tuple(event.id for event in events), held, audience.templates].append((audience, events))
        for (kind, _, held, templates), members in sorted(alike.items(), key=lambda pair: pair[0][0] != "summary"):
            audiences, events = [audience for audience, _ in members], members[0][1]
            mail = any(one.mail for one in audiences)
            content = compose.alert(self.connection, kind, events, self.messaging, self.now, templates, mail)
            self._post(content, audiences, events, held)

    def digests(self) -> None:
        for audience in self.messaging.audiences:
            if routes := _routes_for(audience, Topic.DIGEST):
                self._post_digest("digest", audience, routes, digest.since(self.connection, self.now), ())

    def catch_up(self, sends: Sends, turn: Turn, away_since: datetime, digest_due: bool) -> None:
        since = min(away_since, digest.since(self.connection, self.now))
        others = []
        for audience in self.messaging.audiences:
            events = [send.event for _, send in sends.get(audience, ())]
            routes = _routes_for(audience, Topic.DIGEST) if self.messaging.digest.enabled else []
            if not (routes and (events or digest_due)):
                others.append(audience)
            else:
                self._post_digest("catch-up", audience, routes, since, events)
            # What the digest's routes do not cover goes as one ordinary message.
            rest = [send for _, send in sends.get(audience, ()) if not _covers(routes, send.event)]
            if rest:
                held = any(send.held for send in rest)
                self._post_alerts([(audience, "alert", [send.event for send in rest], held)])
        self.notices(turn, others)

    def _post_digest(
        self, kind: str, audience: Audience, routes: Sequence[Route], since: datetime, events: Sequence[Event]
    ) -> None:
        made = digest.gather(self.connection, self.messaging, since, self.now, [route.match for route in routes])
        content = digest_message(self.connection, kind, made, self.messaging, audience.templates, audience.mail)
        held = any(route.approve for route in routes)
        self._post(content, [audience], [event for event in events if _covers(routes, event)], held)

    def notices(self, turn: Turn, audiences: Sequence[Audience] | None = None) -> None:
        if not (turn.begun or turn.ended or self.held):
            return
        dead = {one.subject for one in faults.current(self.connection) if one.kind is Trouble.CHANNEL}
        for audience in self.messaging.audiences if audiences is None else audiences:
            routes = [route for route in _routes_for(audience, Topic.NOTICE) if not route.approve]
            begun, ended = ([one for one in part if self._concerns(one, routes)] for part in (turn.begun, turn.ended))
            awaiting = self.held if routes and audience.name not in self.reached else 0
            about = {one.subject for one in (*begun, *ended) if one.kind is Trouble.CHANNEL}
            only_channels = not awaiting and all(one.kind is Trouble.CHANNEL for one in (*begun, *ended))
            targets = {one: audience.name for one in audience.targets if not (only_channels and one in dead | about)}
            if (begun or ended or awaiting) and targets:
                content = compose.notice(Turn(begun, ended), awaiting, self.messaging, audience.templates)
                messages.add(self.connection, content, targets, (), False, self.now)

    def _concerns(self, fault: Fault, routes: Sequence[Route]) -> bool:
        if fault.kind is Trouble.CHANNEL or not routes or any(not route.match.root for route in routes):
            return bool(routes)
        table = monitor.series.c
        about = series.find(
            self.connection,
            table.id == fault.subject if fault.kind is Trouble.SILENT else table.dataset == fault.source,
        )
        # A source that has never loaded could hold anybody's series.
        return not about or any(route.match(one) for route in routes for one in about)

    def _post(self, content: Content, audiences: Sequence[Audience], events: Sequence[Event], held: bool) -> None:
        targets = {target: audience.name for audience in audiences for target in audience.targets}
        messages.add(self.connection, content, targets, events, held, self.now)
        self.held += held
        self.reached |= set() if held else set(targets.values())


def _routes_for(audience: Audience, topic: Topic) -> list[Route]:
    return [route for route in audience.routes if topic in route.kinds]


def _covers(routes: Sequence[Route], event: Event) -> bool:
    return any(route.match(event.series) for route in routes)


def _last_number(story: Story, tellings: Mapping[str, Sequence[messages.Telling]]) -> int:
    return max((story.event(one.event_id).number for one in tellings[story.episode]), default=0)
