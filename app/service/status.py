"""Is anything unusual, is the data fresh, and did the messages go?"""

from collections.abc import Iterator
from datetime import datetime

from forenote.alerts.settings import Messaging
from forenote.core import periods
from forenote.reports import sentences, words
from forenote.reports.terminal import aligned
from forenote.reports.titles import name_of
from forenote.reports.words import plain
from forenote.service.lookup import SHORT_ID, describe
from forenote.situation import stored
from forenote.store import (
    Connection,
    actions,
    current,
    dead_letters,
    faults,
    freshness,
    marks,
    messages,
    outbox,
    releases,
    series,
    silences,
    sources,
)
from forenote.store.faults import Trouble
from forenote.store.listings import series as listed_series

_LISTED = 20
_LISTED_REJECTS = 5


def overview(connection: Connection, messaging: Messaging, now: datetime, everything: bool) -> Iterator[str]:
    ran, most = marks.get(connection, marks.RAN), None if everything else _LISTED
    if ran:
        yield f"The service last ran on {words.moment(ran, messaging.zone)}."
    elif freshness.summary(connection, now).starting:
        yield "The service is loading its first figures."
    else:
        yield "The service has not run yet."
    yield from _episodes(connection, now, most)
    if unjudged := listed_series.unjudged(connection):
        counts = ", ".join(f"{count:,} of {plain(source)}" for source, count in unjudged.items())
        yield f"\nSeries with too few figures to be judged yet: {counts}."
    yield from _sources(connection, messaging, now, everything)
    if silent := faults.current(connection, Trouble.SILENT):
        yield f"\nOverdue series: {len(silent)}"
        yield from aligned(list(dict.fromkeys((fault.source, fault.text) for fault in silent))[:most])
    if drifts := faults.current(connection, Trouble.DRIFT):
        yield "\nDrifting apart"
        yield from aligned([fault.text] for fault in drifts)
    if aside := dead_letters.tally(connection):
        counts = ", ".join(f"{count:,} {why}" for why, count in aside.items())
        yield f"\nKafka messages set aside: {counts}. The latest:"
        latest = dead_letters.latest(connection, _LISTED if everything else _LISTED_REJECTS)
        yield from aligned(
            [f"{letter.topic}[{letter.partition}] at {letter.offset}", letter.detail] for letter in latest
        )
    yield from _outbox(connection, messaging)
    yield from silence_lines(connection, messaging, now)


def _episodes(connection: Connection, now: datetime, most: int | None) -> Iterator[str]:
    standing = current.open_episodes(connection)
    handled, in_force = actions.handled(connection, standing), silences.active(connection, now)
    yield f"\nOpen episodes: {len(standing) or 'none'}"
    if not standing:
        return
    opened = stored.gather(connection, now).open
    yield f"  {sentences.open_counts(opened)}"
    for episode in standing[:most]:
        alert, action = episode.alert, handled.get(episode.id)
        remarks = [f"{action.verb} by {action.author}"] if action else []
        remarks += ["easing"] if episode.id in opened.easing else []
        remarks += ["silenced"] if silences.covering(in_force, alert.series) else []
        title = f"{name_of(alert.series)} ({alert.series.dataset})"
        yield from aligned([[episode.id[:SHORT_ID], f"{alert.level}, {alert.direction}", title, ", ".join(remarks)]])
        yield f"    {plain(alert.reason)}"
    if most and len(standing) > most:
        yield f"  And {len(standing) - most} more: --all lists them."


def _sources(connection: Connection, messaging: Messaging, now: datetime, everything: bool) -> Iterator[str]:
    watched = freshness.watched(connection, now).values()
    yield "\nSources"
    rows = [("name", "state", "series", "figures to", "last change", "last poll")]
    for status in watched:
        # The last day of a quarter or year under way would read as a date far ahead.
        reach = str(status.period if status.frequency and status.frequency.months > 1 else status.last_day or "none")
        times = (status.changed_at, status.polled_at)
        changed, polled = (f"{at.astimezone(messaging.zone):%Y-%m-%d %H:%M}" if at else "never" for at in times)
        rows.append((status.name, status.condition, f"{status.series:,}", reach, changed, polled))
    yield from aligned(rows, right=[2])
    held = freshness.held_sources(connection)
    for status in watched:
        if status.failure:
            yield f"  {status.name} is failing: {plain(status.failure)}"
        if status.name in held:
            yield f"  {status.name} has a release held (see `forenote releases`). {plain(held[status.name])}"
        if status.condition == "incomplete":
            yield f"  {status.name} is incomplete. {plain(status.detail)}"
        elif status.stored_share:
            yield f"  {status.name}: {freshness.storing(status.stored_share)}"
        if everything:
            yield from (f"  {status.name}: {plain(note)}" for note in status.notes)
        if status.rejected:
            shown = sources.rejects(connection, status.name)[: None if everything else _LISTED_REJECTS]
            some = ", among them" if len(shown) < status.rejected else ""
            yield f"  {status.name} set aside {status.rejected:,}{some}:"
            yield from (f"    {plain(place)}: {plain(reason)}" for place, reason in shown)
    yield f"  Source: {plain('; '.join(dict.fromkeys(source.credit or source.name for source in watched)))}"


def _outbox(connection: Connection, messaging: Messaging) -> Iterator[str]:
    if tallies := outbox.tallies(connection):
        yield "\nMessages"
        rows = [(name, tally.sent, tally.pending, tally.held, tally.dropped) for name, tally in sorted(tallies.items())]
        yield from aligned([("channel", "sent", "waiting", "held", "not sent"), *rows], right=range(1, 5))
    for delivery in {
        waiting.target: waiting for waiting in reversed(outbox.pending(connection)) if waiting.error
    }.values():
        retry = words.moment(delivery.due_at, messaging.zone)
        yield f"  {delivery.target}: {delivery.error}. Tried {delivery.attempts} times; next on {retry}."
    if held := messages.held(connection):
        yield f"  Waiting for `forenote approve`: {len(held)}"


def silence_lines(connection: Connection, messaging: Messaging, now: datetime) -> Iterator[str]:
    if in_force := silences.active(connection, now):
        yield "\nSilences"
        yield from aligned(
            [
                silence.id,
                silence.match,
                f"until {words.moment(silence.until, messaging.zone)}",
                silence.author,
                silence.reason,
            ]
            for silence in in_force
        )


def series_lines(connection: Connection) -> list[str]:
    known = series.find(connection)
    latest = releases.latest_periods(connection, (member.id for member in known))
    return aligned(
        [member.id[:SHORT_ID], periods.label(member.frequency, latest[member.id]), describe(member)]
        for member in known
        if latest.get(member.id)
    )
