"""Is anything unusual, is the data fresh, and did the messages go?"""

from collections.abc import Iterator
from datetime import datetime

from sqlalchemy import Connection

from forenote.alerts import freshness
from forenote.alerts.settings import Messaging
from forenote.core import periods
from forenote.reports import words
from forenote.reports.terminal import aligned
from forenote.reports.titles import name_of
from forenote.reports.words import plain
from forenote.service.lookup import SHORT_ID, describe
from forenote.store import (
    actions,
    dead_letters,
    episodes,
    faults,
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
    yield from _episodes(connection, messaging, now, most)
    yield from _sources(connection, messaging, now, everything)
    if silent := [one for one in faults.current(connection) if one.kind is Trouble.SILENT]:
        yield f"\nOverdue series: {len(silent)}"
        yield from aligned([one.source, one.text] for one in silent[:most])
    if aside := dead_letters.tally(connection):
        counts = ", ".join(f"{count:,} {why}" for why, count in aside.items())
        yield f"\nKafka messages set aside: {counts}. The latest:"
        latest = dead_letters.latest(connection, _LISTED if everything else _LISTED_REJECTS)
        yield from aligned([f"{one.topic}[{one.partition}] at {one.offset}", one.detail] for one in latest)
    yield from _outbox(connection, messaging)
    yield from silence_lines(connection, messaging, now)


def _episodes(connection: Connection, messaging: Messaging, now: datetime, most: int | None) -> Iterator[str]:
    watched = freshness.lines(connection, messaging, now)
    standing = [one for one in episodes.open_now(connection) if one.alert.series.dataset in watched]
    standing.sort(key=lambda one: -one.alert.level.rank)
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
    lines, states = freshness.lines(connection, messaging, now), sources.states(connection)
    yield "\nSources"
    rows = [("name", "state", "series", "figures to", "last change", "last poll")]
    for name, line in lines.items():
        times = (line.received, states[name].polled_at if name in states else None)
        changed, polled = (f"{one.astimezone(messaging.zone):%Y-%m-%d %H:%M}" if one else "never" for one in times)
        rows.append((name, line.condition, f"{line.series:,}", str(line.last_day or "none"), changed, polled))
    yield from aligned(rows, right=[2])
    for state in (states[name] for name in lines if name in states):
        if state.failure:
            yield f"  {state.name} is failing: {plain(state.failure)}"
        if everything:
            yield from (f"  {state.name}: {plain(note)}" for note in state.notes)
        if state.rejected:
            shown = sources.rejects(connection, state.name)[: None if everything else _LISTED_REJECTS]
            yield f"  {state.name} set aside {state.rejected:,}{', among them' if len(shown) < state.rejected else ''}:"
            yield from (f"    {plain(place)}: {plain(reason)}" for place, reason in shown)
    yield f"  Source: {plain('; '.join(dict.fromkeys(line.credit for line in lines.values())))}"


def _outbox(connection: Connection, messaging: Messaging) -> Iterator[str]:
    if tallies := outbox.tallies(connection):
        yield "\nMessages"
        rows = [(name, one.sent, one.pending, one.held, one.dropped) for name, one in sorted(tallies.items())]
        yield from aligned([("channel", "sent", "waiting", "held", "not sent"), *rows], right=range(1, 5))
    for one in {one.target: one for one in reversed(outbox.pending(connection)) if one.error}.values():
        yield f"  {one.target}: {one.error}. Tried {one.attempts} times; next on {words.moment(one.due_at, messaging.zone)}."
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
    return aligned([one.id[:SHORT_ID], periods.label(one.frequency, latest[one.id]), describe(one)] for one in known)
