"""Is anything unusual, is the data fresh, and did the messages go?"""

from collections.abc import Iterator
from datetime import datetime

from forenote.alerts.settings import Messaging
from forenote.core import periods
from forenote.reports import words
from forenote.reports.terminal import aligned
from forenote.reports.titles import name_of
from forenote.reports.words import plain
from forenote.service.lookup import SHORT_ID, describe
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

_LISTED = 20
_LISTED_REJECTS = 5


def overview(connection: Connection, messaging: Messaging, now: datetime, everything: bool) -> Iterator[str]:
    ran, most = marks.get(connection, marks.RAN), None if everything else _LISTED
    yield f"The service last ran on {words.moment(ran, messaging.zone)}." if ran else "The service has not run yet."
    yield from _episodes(connection, now, most)
    yield from _sources(connection, messaging, now, everything)
    if silent := faults.current(connection, Trouble.SILENT):
        yield f"\nOverdue series: {len(silent)}"
        yield from aligned(list(dict.fromkeys((fault.source, fault.text) for fault in silent))[:most])
    if drifts := faults.current(connection, Trouble.DRIFT):
        yield "\nDrifting apart"
        yield from aligned([one.text] for one in drifts)
    if aside := dead_letters.tally(connection):
        counts = ", ".join(f"{count:,} {why}" for why, count in aside.items())
        yield f"\nKafka messages set aside: {counts}. The latest:"
        latest = dead_letters.latest(connection, _LISTED if everything else _LISTED_REJECTS)
        yield from aligned([f"{one.topic}[{one.partition}] at {one.offset}", one.detail] for one in latest)
    yield from _outbox(connection, messaging)
    yield from silence_lines(connection, messaging, now)


def _episodes(connection: Connection, now: datetime, most: int | None) -> Iterator[str]:
    standing = current.open_episodes(connection)
    handled, in_force = actions.handled(connection, standing), silences.active(connection, now)
    yield f"\nOpen episodes: {len(standing) or 'none'}"
    for one in standing[:most]:
        alert, action = one.alert, handled.get(one.id)
        remarks = [f"{action.verb} by {action.author}"] if action else []
        remarks += ["silenced"] if silences.covering(in_force, alert.series) else []
        title = f"{name_of(alert.series)} ({alert.series.dataset})"
        yield from aligned([[one.id[:SHORT_ID], f"{alert.level}, {alert.direction}", title, ", ".join(remarks)]])
        yield f"    {plain(alert.reason)}"
    if most and len(standing) > most:
        yield f"  And {len(standing) - most} more: --all lists them."


def _sources(connection: Connection, messaging: Messaging, now: datetime, everything: bool) -> Iterator[str]:
    watched = freshness.watched(connection, now).values()
    yield "\nSources"
    rows = [("name", "state", "series", "figures to", "last change", "last poll")]
    for one in watched:
        times = (one.changed_at, one.polled_at)
        changed, polled = (f"{at.astimezone(messaging.zone):%Y-%m-%d %H:%M}" if at else "never" for at in times)
        rows.append((one.name, one.condition, f"{one.series:,}", str(one.last_day or "none"), changed, polled))
    yield from aligned(rows, right=[2])
    held = freshness.held_sources(connection)
    for one in watched:
        if one.failure:
            yield f"  {one.name} is failing: {plain(one.failure)}"
        if one.name in held:
            yield f"  {one.name} has a release held (see `forenote releases`). {plain(held[one.name])}"
        if one.condition == "incomplete":
            yield f"  {one.name} is incomplete. {plain(one.detail)}"
        if everything:
            yield from (f"  {one.name}: {plain(note)}" for note in one.notes)
        if one.rejected:
            shown = sources.rejects(connection, one.name)[: None if everything else _LISTED_REJECTS]
            yield f"  {one.name} set aside {one.rejected:,}{', among them' if len(shown) < one.rejected else ''}:"
            yield from (f"    {plain(place)}: {plain(reason)}" for place, reason in shown)
    yield f"  Source: {plain('; '.join(dict.fromkeys(one.credit or one.name for one in watched)))}"


def _outbox(connection: Connection, messaging: Messaging) -> Iterator[str]:
    if tallies := outbox.tallies(connection):
        yield "\nMessages"
        rows = [(name, one.sent, one.pending, one.held, one.dropped) for name, one in sorted(tallies.items())]
        yield from aligned([("channel", "sent", "waiting", "held", "not sent"), *rows], right=range(1, 5))
    for one in {one.target: one for one in reversed(outbox.pending(connection)) if one.error}.values():
        retry = words.moment(one.due_at, messaging.zone)
        yield f"  {one.target}: {one.error}. Tried {one.attempts} times; next on {retry}."
    if held := messages.held(connection):
        yield f"  Waiting for `forenote approve`: {len(held)}"


def silence_lines(connection: Connection, messaging: Messaging, now: datetime) -> Iterator[str]:
    if in_force := silences.active(connection, now):
        yield "\nSilences"
        yield from aligned(
            [one.id, one.match, f"until {words.moment(one.until, messaging.zone)}", one.author, one.reason]
            for one in in_force
        )


def series_lines(connection: Connection) -> list[str]:
    known = series.find(connection)
    latest = releases.latest_periods(connection, (one.id for one in known))
    return aligned(
        [one.id[:SHORT_ID], periods.label(one.frequency, latest[one.id]), describe(one)]
        for one in known
        if latest.get(one.id)
    )
