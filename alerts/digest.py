"""The weekly digest: when it is due, and what goes in it. It comes in quiet weeks too."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta, tzinfo

from forenote.alerts import items
from forenote.alerts.items import Item, SeriesLine
from forenote.alerts.routing import is_restored
from forenote.alerts.settings import WEEKDAYS, DigestSettings, Messaging
from forenote.alerts.source_lines import SourceLine, source_lines
from forenote.alerts.watch_message import DigestWatchlist, for_digest
from forenote.core.records import Role, Series
from forenote.core.selection import Match
from forenote.core.verdicts import Cause, Event, Kind
from forenote.reports import sentences, words
from forenote.reports.language import _
from forenote.reports.sentences import BARE
from forenote.situation import Situation, stored
from forenote.store import (
    Connection,
    actions,
    current,
    episodes,
    faults,
    marks,
    pending_notifications,
    plans,
    releases,
    series,
    silences,
    sources,
)
from forenote.store.actions import Verb
from forenote.store.episodes import Episode, Recorded, Standing
from forenote.store.faults import Fault, Trouble
from forenote.store.plans import StoredPlan

WEEK = timedelta(weeks=1)
SECTIONS = ("new", "worsening", "continuing", "ended", "revised", "watch")
SETTLED = "settled"
_CLOCKS_DIFFER = timedelta(hours=1)
"""An event from further ahead was stamped by a wrong clock, and must not be new in every digest."""


def last_slot(settings: DigestSettings, zone: tzinfo, now: datetime) -> datetime:
    """The latest digest time up to `now`. It is found on the local calendar, so clock changes do not move it."""
    today = now.astimezone(zone).date()
    day = today - timedelta(days=(today.weekday() - WEEKDAYS.index(settings.day)) % 7)
    slots = (datetime.combine(slot_day, settings.at, zone).astimezone(UTC) for slot_day in (day, day - WEEK))
    return next(slot for slot in slots if slot <= now)


def is_due(connection: Connection, messaging: Messaging, now: datetime) -> bool:
    loads = [state.loaded_at for state in sources.states(connection).values() if state.loaded_at]
    if not messaging.digest.enabled or not loads:
        return False
    slot, last = last_slot(messaging.digest, messaging.zone, now), marks.get(connection, marks.DIGEST)
    return (
        slot > last if last else slot.astimezone(messaging.zone).date() > min(loads).astimezone(messaging.zone).date()
    )


def since(connection: Connection, now: datetime) -> datetime:
    """Where the next digest takes up."""
    return marks.get(connection, marks.DIGEST) or now - 2 * WEEK


@dataclass(frozen=True)
class Entry:
    event: Event
    item: Item
    latest: SeriesLine | None
    remarks: Sequence[str]

    @property
    def glance(self) -> SeriesLine | None:
        """The name of `latest` in the first release's templates, of which users have copies."""
        return self.latest


@dataclass(frozen=True)
class Digest:
    since: datetime
    now: datetime
    sections: Mapping[str, Sequence[Entry]]
    """Each has the gravest first. Derived sums are among them."""
    situation: Situation
    lines: Sequence[SeriesLine]
    """Every series of counts. Each source's totals come first, then its largest."""
    sources: Sequence[SourceLine]
    revised: Mapping[str, int]
    faults: Sequence[Fault]
    plans: Sequence[StoredPlan]
    whole: bool
    """No route narrows it."""
    watchlist: DigestWatchlist | None

    @property
    def unjudged(self) -> int:
        """How many reported series have too little history to be judged."""
        return sum(not line.is_judged for line in self.lines if not line.series.derived)


def gather(
    connection: Connection, messaging: Messaging, start: datetime, now: datetime, matches: Sequence[Match] = ()
) -> Digest:
    """What changed after `start`, among the series that any of `matches` takes."""
    whole = not matches or any(not match.root for match in matches)

    def takes(candidate: Series) -> bool:
        return whole or any(match(candidate) for match in matches)

    lines = source_lines(connection, messaging.zone, now)
    known = series.find(connection)
    partly = stored.partly_taken(known, takes)
    chosen = [taken for taken in known if taken.dataset in lines and takes(taken)]
    latest = {
        key: SeriesLine.of(figure, messaging.mask) for key, figure in current.latest_figures(connection, chosen).items()
    }
    ids, names = {taken.id for taken in chosen}, set(lines) if whole else {taken.dataset for taken in chosen}
    loaded = {name: state.loaded_at for name, state in sources.states(connection).items()}
    start, end = max(start, min(filter(None, loaded.values()), default=start)), now + _CLOCKS_DIFFER

    def is_recent(entry: Recorded) -> bool:
        return max(start, loaded.get(entry.event.series.dataset) or now) < entry.known_at <= end

    found = [*current.open_episodes(connection), *pending_notifications.ended_between(connection, start, end)]
    found = [episode for episode in found if episode.alert.series.id in ids]
    handled = actions.handled(connection, found)
    false = {key for key, action in handled.items() if action.verb is Verb.FALSE_ALARM}
    situation = stored.gather(connection, now, takes).without(lambda alert: alert.episode in false)
    recorded = episodes.events_of(connection, {episode.alert.series.id for episode in found})
    remark, sections = _remarks(connection, handled, messaging, now), defaultdict(list)
    for episode in found:
        history = [entry for entry in recorded[episode.alert.series.id] if entry.event.episode == episode.id]
        line = latest.get(episode.alert.series.id)
        for name, event in _places(episode, history, is_recent, line, now - start):
            item, remarks = items.brief(event, messaging, situation), remark(episode, name)
            if item.easing:
                remarks.insert(0, sentences.easing(situation.judged.since(event), messaging.mask))
            if name == "revised" and event.is_alert:
                remarks.insert(0, _("This alert had been withdrawn, and stands again."))
            sections[name].append(Entry(event, item, line, remarks))
    counts = [series_line for series_line in latest.values() if series_line.series.role is Role.COUNT]
    return Digest(
        start,
        now,
        {name: sections[name] for name in (*SECTIONS, SETTLED)},
        situation,
        sorted(counts, key=lambda line: (line.series.dataset, not line.series.total, -line.size)),
        [replace(line, detail="") if name in partly else line for name, line in lines.items() if name in names],
        {name: count for name, count in releases.revised(connection, start).items() if count and name in names},
        without_figures(
            [fault for fault in faults.current(connection) if whole or _concerns(fault, ids, names)], partly
        ),
        [
            stored_plan
            for stored_plan in plans.latest(connection)
            if (takes(stored_plan.plan.series) if stored_plan.plan else stored_plan.source in names)
        ],
        whole,
        for_digest(connection, takes, messaging),
    )


def without_figures(found: Iterable[Fault], partly_taken: Collection[str]) -> list[Fault]:
    """What is wrong with a release may name any series of its source."""
    return [
        replace(fault, text=_(BARE[fault.kind])) if fault.source in partly_taken and fault.kind in BARE else fault
        for fault in found
    ]


def _concerns(fault: Fault, ids: set[str], names: set[str]) -> bool:
    return fault.subject.split()[0] in ids if fault.kind in (Trouble.SILENT, Trouble.RISE) else fault.source in names


def _places(
    episode: Episode,
    history: Sequence[Recorded],
    is_recent: Callable[[Recorded], bool],
    line: SeriesLine | None,
    span: timedelta,
) -> Iterable[tuple[str, Event]]:
    """The sections that an episode goes in, each with the event to show there."""
    recent, alert = [recorded.event for recorded in history if is_recent(recorded)], episode.alert
    if alert.series.role is not Role.COUNT:
        if episode.state is Standing.OPEN:
            yield "watch", alert
        return
    events = [recorded.event for recorded in history]
    restored = [event for event in recent if is_restored(event, events[: events.index(event)])]
    if revisions := [event for event in recent if event.kind is Kind.RETRACTED or event in restored]:
        yield "revised", revisions[-1]
    if episode.state is Standing.OPEN:
        told = [event for event in recent if event.period <= alert.period and event not in restored]
        # A rise that is back after a lull continues its story.
        kinds = {Kind.ESCALATED if event.cause is Cause.RESUMED else event.kind for event in told}
        yield "new" if Kind.OPENED in kinds else "worsening" if Kind.ESCALATED in kinds else "continuing", alert
    elif episode.state is Standing.CLOSED and recent and recent[-1].kind is Kind.CLOSED:
        # A new series or a revision of old years brings episodes that ended long ago.
        lately = line and line.latest.period - recent[-1].period <= span.days + alert.series.frequency.days
        if lately or not is_recent(history[0]):
            yield SETTLED if recent[-1].cause is Cause.SETTLED else "ended", recent[-1]


def _remarks(
    connection: Connection, handled: Mapping[str, actions.Action], messaging: Messaging, now: datetime
) -> Callable[[Episode, str], list[str]]:
    in_force = silences.active(connection, now)
    late = {fault.subject for fault in faults.current(connection)}

    def remarks(episode: Episode, section: str) -> list[str]:
        own, texts = episode.alert.series, []
        if section == "ended" and episode.opened_at == episode.changed_at:  # It began and ended within one release.
            texts.append(_("At its height: %(reason)s") % {"reason": items.brief(episode.alert, messaging).reason})
        elif section != "ended" and late & {own.id, own.dataset}:
            texts.append(_("Awaiting data."))
        if action := handled.get(episode.id):
            texts.append(_handling(action))
        if silence := silences.covering(in_force, own):
            until = words.moment(silence.until, messaging.zone)
            places = {"author": silence.author, "until": until, "reason": silence.reason}
            texts.append(_("Silenced by %(author)s until %(until)s: %(reason)s") % places)
        return texts

    return remarks


def _handling(action: actions.Action) -> str:
    if action.verb is Verb.FALSE_ALARM:
        bare, with_reason = (
            _("Marked as a false alarm by %(author)s."),
            _("Marked as a false alarm by %(author)s: %(reason)s"),
        )
    else:
        bare, with_reason = _("Acknowledged by %(author)s."), _("Acknowledged by %(author)s: %(reason)s")
    return (with_reason if action.reason else bare) % {"author": action.author, "reason": action.reason}
