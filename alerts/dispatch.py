"""The steps of one round of the notifier: each decides who gets a kind of message, and queues it."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property, partial

from forenote.alerts import compose, digest, release_news, routing, watch_message, watches
from forenote.alerts.changes import Changes
from forenote.alerts.digest_message import digest_message, for_one_digest
from forenote.alerts.health import FaultChanges
from forenote.alerts.inhibition import Inhibition
from forenote.alerts.routing import Facts, Update
from forenote.alerts.settings import Audience, Messaging, Route, Topic
from forenote.alerts.watches import WatchState, WatchWord
from forenote.core.records import Series
from forenote.core.verdicts import Event, Kind, Level
from forenote.reports.language import ENGLISH, speaking
from forenote.reports.plans import describe
from forenote.reports.sentences import BARE
from forenote.situation import stored
from forenote.store import (
    Connection,
    actions,
    current,
    faults,
    forecasts,
    messages,
    outbox,
    pending_notifications,
    plans,
    recipients,
    series,
    silences,
)
from forenote.store.actions import Verb
from forenote.store.episodes import Episode
from forenote.store.faults import Fault, Trouble
from forenote.store.messages import DIGESTS, Content, Word

_EPISODES = {Topic.OPENED, Topic.ESCALATED, Topic.CLOSED}


@dataclass(frozen=True)
class Addressee:
    audience: Audience
    target: str
    id: str


Updates = Mapping[Addressee, Sequence[tuple[Update, bool]]]
"""With each update, whether it belongs in the summary of a first load."""


@dataclass
class Dispatch:
    connection: Connection
    messaging: Messaging
    now: datetime
    held: int = 0
    """How many messages with something new have been held."""
    reached: set[str] = field(default_factory=set)
    """The channels that were sent something without approval."""
    _offered: set[str] = field(default_factory=set)
    """The events of the held messages that are being written anew."""
    _corrected_in: dict[tuple[str, str], str] = field(default_factory=dict)
    """By episode and recipient, the language of the alert that is to be corrected."""

    @cached_property
    def _addressees(self) -> list[Addressee]:
        ids = recipients.ids(self.connection)
        return [
            Addressee(audience, target, ids[target])
            for audience in self.messaging.audiences
            for target in audience.targets
        ]

    @cached_property
    def _silences(self) -> list[silences.Silence]:
        return silences.active(self.connection, self.now)

    @cached_property
    def _open(self) -> list[Episode]:
        return current.open_episodes(self.connection)

    @cached_property
    def _marks(self) -> dict[str, actions.Action]:
        return actions.handled(self.connection, self._open)

    def _is_hushed(self, alert: Event) -> bool:
        mark = self._marks.get(alert.episode)
        return bool(silences.covering(self._silences, alert.series) or (mark and mark.verb is Verb.FALSE_ALARM))

    def withdraw_outdated(self, changes: Changes, unsettled: Collection[str]) -> None:
        """A held message is never brought up to date. It is withdrawn, and its episodes are decided again."""
        waiting, outdated = messages.undecided(self.connection), messages.outdated(self.connection)
        carried = messages.events_told(self.connection, (message.id for message in waiting))
        for message in waiting:
            own = carried[message.id]
            if changes.touched.isdisjoint(own):
                histories = pending_notifications.histories(
                    self.connection, own if message in outdated else ()
                ).values()
                if not histories or any(history[0].event.series.dataset in unsettled for history in histories):
                    continue
            messages.withdraw(self.connection, message.id, self.now)
            self._offered.update(own.values())
            changes.new = dict.fromkeys(own, message.kind == "summary") | changes.new

    def decide(self, facts: Mapping[str, Facts]) -> Updates:
        notifications = messages.notification_log(self.connection, facts)
        news = {key: about.standing[-1] for key, about in facts.items() if about.is_new and about.standing}
        hushed = {key for key, last in news.items() if self._is_hushed(last)}
        pending_notifications.defer(self.connection, (key for key in hushed if facts[key].alert))
        watches = {key for key, last in news.items() if last.level is Level.WATCH}
        leading = forecasts.leading_drivers(self.connection) if watches else set()
        muted = hushed | {key for key in watches if news[key].series.id not in leading}
        inhibition = Inhibition(self.connection, [facts[key] for key in news.keys() - muted], self._is_hushed)
        updates = defaultdict(list)
        for to in self._addressees:
            for key, about in facts.items():
                quiet = key in muted or inhibition.inhibits(about, to.audience.routes)
                if update := routing.update_for(about, notifications[key, to.id], to.audience.routes, quiet):
                    if update.event.kind is Kind.RETRACTED or update.replaces or update.restored:
                        self._note_language(key, to, notifications[key, to.id])
                    updates[to].append(
                        (update, about.inherited and update.event.is_alert and not notifications[key, to.id])
                    )
        return updates

    def _note_language(self, episode: str, to: Addressee, notifications: Sequence[messages.Notification]) -> None:
        if told := [notification for notification in notifications if not notification.declined]:
            self._corrected_in[episode, to.id] = messages.language_of(self.connection, told[-1].message_id) or ENGLISH

    def alerts(self, updates: Updates) -> None:
        """One message for each source, and one summary for all that came with a first load."""
        wanted = []
        for to, own in updates.items():
            parts = defaultdict(list)
            for update, summary in own:
                parts["" if summary else update.event.series.dataset, update.held].append(update)
            wanted += [(to, "alert" if key[0] else "summary", parts[key]) for key in sorted(parts)]
        self._post_alerts(wanted)

    def reminders(self, unsettled: Collection[str]) -> None:
        if self.messaging.settings.remind is None:
            return

        def is_dealt_with(alert: Event) -> bool:
            return alert.episode in self._marks or self._is_hushed(alert)

        alerts = [episode.alert for episode in self._open if episode.alert.series.dataset not in unsettled]
        histories = pending_notifications.histories(
            self.connection, (event.episode for event in alerts if not is_dealt_with(event))
        )
        facts = {key: Facts.of(history) for key, history in histories.items()}
        notifications = messages.notification_log(self.connection, facts)
        due = {
            to: [
                about
                for key, about in facts.items()
                if any(not route.approve and route.match(about.series) for route in to.audience.routes)
                and routing.reminder_due(about, notifications[key, to.id], self.messaging.settings, self.now)
            ]
            for to in self._addressees
        }
        inhibition = Inhibition(self.connection, [about for own in due.values() for about in own], is_dealt_with)
        self._post_alerts(
            (to, "reminder", [Update(about.standing[-1]) for about in own if not inhibition.inhibits(about, ())])
            for to, own in due.items()
        )

    def _post_alerts(self, wanted: Iterable[tuple[Addressee, str, list[Update]]]) -> None:
        """Recipients who get the same words share one message, and so one approval."""
        alike = defaultdict(list)
        for to, kind, every in wanted:
            by_language = defaultdict(list)
            for update in every:
                by_language[self._corrected_in.get((update.event.episode, to.id), to.audience.language)].append(update)
            for language, updates in by_language.items():
                held = any(update.held for update in updates)
                # What waits for approval must not slip into the opening of a message that does not.
                routes = [
                    route for route in to.audience.routes if (held or not route.approve) and route.kinds & _EPISODES
                ]
                scope = (
                    None
                    if any(not route.match.root for route in routes)
                    else tuple(str(route.match) for route in routes)
                )
                said = tuple(
                    (update.event.id, update.replaces and update.replaces.id, bool(update.doubt), update.restored)
                    for update in updates
                )
                alike[kind, said, held, to.audience.templates, language, scope].append((to, updates, routes))
        for (kind, _, held, templates, language, _), members in sorted(
            alike.items(), key=lambda pair: pair[0][0] != "summary"
        ):
            addressees, (_, updates, routes) = [to for to, *_ in members], members[0]
            mail = any(to.audience.mail for to in addressees)
            view = compose.View(templates, mail, partial(_covers, routes), self._is_hushed)
            with speaking(language):
                content = compose.alert(self.connection, kind, updates, self.messaging, self.now, view)
            content = _marked(content, language)
            events = [update.event for update in updates]
            self._post(content, addressees, events, held, is_new=not self._offered >= {event.id for event in events})

    def beds(self) -> None:
        """The same rule for each plan: whoever last heard otherwise is told how its beds stand."""
        found = {f"plan:{kept.name}": (kept.plan, kept.at_risk) for kept in plans.latest(self.connection) if kept.plan}
        for message in (held for held in messages.held(self.connection) if held.kind == "beds"):
            (key,) = (own := messages.events_told(self.connection, [message.id])[message.id])
            said = messages.content(self.connection, message.id).data["description"]
            if key not in found or said != describe(found[key][0]):
                messages.withdraw(self.connection, message.id, self.now)
                self._offered.add(key + own[key])
        notifications = messages.notification_log(self.connection, found)
        for key, (plan, at_risk) in found.items():
            if at_risk and silences.covering(self._silences, plan.series):
                continue
            alike, word = defaultdict(list), Word(key, routing.AT_RISK if at_risk else routing.SAFE)
            for to in self._addressees:
                if routes := routing.beds_due(plan.series, at_risk, notifications[key, to.id], to.audience.routes):
                    alike[all(route.approve for route in routes), to.audience.templates, to.audience.language].append(
                        to
                    )
            for (held, templates, language), members in alike.items():
                mail = any(to.audience.mail for to in members)
                with speaking(language):
                    content = compose.beds(self.connection, plan, at_risk, self.messaging, templates, mail)
                # In English, since it shows above whether a held message is out of date.
                content = replace(content, data={**content.data, "description": describe(plan)})
                self._post(content, members, [word], held, is_new=key + word.id not in self._offered)

    def watches(self) -> None:
        """One message for all the countries that have come on watch, and those whose watch no longer holds."""
        state = WatchState.read(self.connection, self.now)
        self._withdraw_held_watches(state)
        if state is None:
            return
        notifications = messages.notification_log(self.connection, map(watches.matter, state.stand_ins))
        alike = defaultdict(list)
        for to in self._addressees:
            by_approval = defaultdict(list)
            for country, about in state.stand_ins.items():
                word = state.due(country, notifications[watches.matter(country), to.id])
                silenced = bool(word and silences.covering(self._silences, about))
                if word and (routes := watches.routes_for(word, about, to.audience.routes, silenced)):
                    by_approval[all(route.approve for route in routes)].append(word)
            for held, said in by_approval.items():
                alike[tuple(said), held, to.audience.templates, to.audience.language].append(to)
        for (told, held, templates, language), members in alike.items():
            with speaking(language):
                values = watch_message.message_values(self.connection, state, told, self.messaging, self.now)
                content = compose.worded("watch", watches.KIND, values, self.messaging, templates)
            content = replace(content, data=watch_message.message_data(state, told, self.messaging))
            words = [word.word for word in told]
            self._post(content, members, words, held, is_new=not self._offered >= {word.episode for word in words})

    def _withdraw_held_watches(self, state: WatchState | None) -> None:
        """Those whose figures have changed. What is still to be told is then written anew."""
        for message in (held for held in messages.undecided(self.connection) if held.kind == watches.KIND):
            carried = messages.events_told(self.connection, [message.id])[message.id]
            said = [WatchWord.of(Word(*pair)) for pair in carried.items()]
            present = state and watch_message.message_data(state, said, self.messaging)
            if present != messages.content(self.connection, message.id).data:
                messages.withdraw(self.connection, message.id, self.now)
                self._offered.update(carried)

    def digests(self, due: bool, rewrite: bool) -> None:
        """A held digest that is out of date, or that the next one overtakes, is written anew from where it began."""
        starts: dict[str, datetime] = {}
        waiting = messages.undecided(self.connection) if due else messages.outdated(self.connection) if rewrite else []
        carried = messages.events_told(self.connection, (message.id for message in waiting))
        for message in (message for message in waiting if message.kind in DIGESTS and not carried[message.id]):
            since = messages.content(self.connection, message.id).data.get("since")
            start = datetime.fromisoformat(since) if since else message.created_at - digest.WEEK
            starts |= {delivery.channel: start for delivery in outbox.of_message(self.connection, message.id)}
            messages.withdraw(self.connection, message.id, self.now)
        for audience in self.messaging.audiences:
            if (due or audience.name in starts) and (routes := _routes_for(audience, Topic.DIGEST)):
                since = starts.get(audience.name) or digest.since(self.connection, self.now)
                content = self._digest(
                    "digest", audience, routes, since, for_one_digest(self.connection, self.messaging)
                )
                self._post(content, self._members(audience), (), any(route.approve for route in routes), is_new=due)

    def catch_up(self, updates: Updates, fault_changes: FaultChanges, away_since: datetime, digest_due: bool) -> None:
        """Alerts go in the digest where it covers them and needs no approval. The rest make one ordinary message."""
        since, others, rest = min(away_since, digest.since(self.connection, self.now)), [], []
        for audience in self.messaging.audiences:
            routes = _routes_for(audience, Topic.DIGEST) if self.messaging.digest.enabled else []
            held, alike = any(route.approve for route in routes), defaultdict(list)
            for to in self._members(audience):
                own = [update for update, _ in updates.get(to, ())]
                covered = [
                    update for update in own if not (held or update.held) and _covers(routes, update.event.series)
                ]
                covered = [update for update in covered if not isinstance(update.event, routing.Unwatched)]
                alike[tuple(update.event for update in covered)].append(to)
                rest += [
                    (to, "alert", [update for update in own if update not in covered and update.held is waits])
                    for waits in (False, True)
                ]
            if routes and (any(alike) or digest_due):
                messaging = for_one_digest(self.connection, self.messaging)
                content = self._digest("catch-up", audience, routes, since, messaging)
                for events, members in alike.items():
                    self._post(compose.with_events(content, events, messaging), members, events, held)
            else:
                others.append(audience)
        self._post_alerts(rest)
        self.notices(fault_changes, others)

    def _members(self, audience: Audience) -> list[Addressee]:
        return [addressee for addressee in self._addressees if addressee.audience is audience]

    def _digest(
        self, kind: str, audience: Audience, routes: Sequence[Route], since: datetime, messaging: Messaging
    ) -> Content:
        with speaking(audience.language):
            made = digest.gather(self.connection, messaging, since, self.now, [route.match for route in routes])
            content = digest_message(self.connection, kind, made, messaging, audience.templates, audience.mail)
        return _marked(content, audience.language)

    def notices(self, fault_changes: FaultChanges, audiences: Sequence[Audience] | None = None) -> None:
        if not (fault_changes.begun or fault_changes.ended or self.held):
            return
        dead = {fault.subject for fault in faults.current(self.connection, Trouble.CHANNEL)}
        others = [fault for fault in fault_changes.begun if fault.kind is not Trouble.RISE]
        risen = release_news.risen(self.connection) if len(others) < len(fault_changes.begun) else {}
        rises = [
            fault
            for fault in fault_changes.begun
            if fault.subject in risen and not silences.covering(self._silences, risen[fault.subject][0])
        ]
        for audience in self.messaging.audiences if audiences is None else audiences:
            routes = [route for route in _routes_for(audience, Topic.NOTICE) if not route.approve]
            begun, ended = (
                [fault for fault in part if self._concerns(fault, routes)] for part in (others, fault_changes.ended)
            )
            if any(fault.kind in BARE for fault in begun):
                begun = digest.without_figures(begun, stored.partly_taken(self._series, partial(_covers, routes)))
            begun = [fault for fault in rises if release_news.hears_of(audience.routes, *risen[fault.subject])] + begun
            awaiting = self.held if routes and audience.name not in self.reached else 0
            about = {fault.subject for fault in (*begun, *ended) if fault.kind is Trouble.CHANNEL}
            only_channels = not awaiting and all(fault.kind is Trouble.CHANNEL for fault in (*begun, *ended))
            targets = {to: audience.name for to in audience.targets if not (only_channels and to in dead | about)}
            if (begun or any(fault.text for fault in ended) or awaiting) and targets:
                messaging = self.messaging.for_one_message(self.connection)
                with speaking(audience.language):
                    content = compose.notice(FaultChanges(begun, ended), awaiting, messaging, audience.templates)
                messages.add(self.connection, content, targets, (), False, self.now)

    def _concerns(self, fault: Fault, routes: Sequence[Route]) -> bool:
        if fault.kind is Trouble.CHANNEL or not routes or any(not route.match.root for route in routes):
            return bool(routes)
        about = [
            known
            for known in self._series
            if (known.id == fault.subject if fault.kind is Trouble.SILENT else known.dataset == fault.source)
        ]
        # A source that has never loaded could hold anybody's series.
        return not about or any(_covers(routes, known) for known in about)

    @cached_property
    def _series(self) -> list[Series]:
        return series.find(self.connection)

    def _post(
        self, content: Content, to: Sequence[Addressee], events: Sequence[Event | Word], held: bool, is_new: bool = True
    ) -> None:
        targets = {addressee.target: addressee.audience.name for addressee in to}
        messages.add(self.connection, content, targets, events, held, self.now)
        self.held += held and is_new
        self.reached |= set() if held else set(targets.values())


def _marked(content: Content, language: str) -> Content:
    """So that a correction can follow in the same language, whatever the settings say by then."""
    return content if language == ENGLISH else replace(content, data={**content.data, "language": language})


def _routes_for(audience: Audience, topic: Topic) -> list[Route]:
    return [route for route in audience.routes if topic in route.kinds]


def _covers(routes: Sequence[Route], candidate: Series) -> bool:
    return any(route.match(candidate) for route in routes)
