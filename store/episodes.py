"""Episodes and their events."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from itertools import chain

from sqlalchemy import ColumnElement, Connection, select

from forenote.core.verdicts import NOTE_TEXT, Event, Kind, Note, standing
from forenote.store import bulk, series
from forenote.store.tables import microseconds
from forenote.store.tables.decisions import episodes, events, kept_doubts


class Standing(StrEnum):
    OPEN = "open"
    CLOSED = "closed"
    RETRACTED = "retracted"


@dataclass(frozen=True)
class Recorded:
    """An event, with when and how it was decided."""

    event: Event
    known_at: datetime
    release_id: str | None
    rules: str
    """The settings then in force, as JSON. Those left out had their defaults."""


@dataclass(frozen=True)
class Episode:
    id: str
    state: Standing
    alert: Event
    """Its latest standing alert, which gives the series, direction, level and first period."""
    until: int | None
    opened_at: datetime
    changed_at: datetime


def find_events(connection: Connection, *conditions: ColumnElement[bool], as_decided: bool = False) -> list[Recorded]:
    """The events that meet conditions on the `events` table, by series and then as they happened.

    An alert reads as doubted while a doubt on it is kept, unless the engine's own record is asked for.
    """
    rows = connection.execute(select(events).where(*conditions).order_by(events.c.series_id, events.c.number)).all()
    if not rows:
        return []
    known = series.by_id(connection, {row.series_id for row in rows})
    reasons = select(kept_doubts.c.event_id, kept_doubts.c.reason)
    doubted = {} if as_decided else dict(connection.execute(reasons).all())
    found = []
    for row in rows:
        event = Event.from_plain(known[row.series_id], row._asdict())
        if row.id in doubted:
            event = still_doubted(event).replace(reason=doubted[row.id])
        found.append(Recorded(event, row.known_at, row.release_id, row.rules))
    return found


def event_by_id(connection: Connection, event_id: str) -> Event | None:
    return next((recorded.event for recorded in find_events(connection, events.c.id == event_id)), None)


def still_doubted(alert: Event) -> Event:
    return alert.replace(doubted=True, same_release=True, cause=None, flags=(*alert.flags, NOTE_TEXT[Note.SUSPECT]))


def events_of(connection: Connection, series_ids: Iterable[str], as_decided: bool = False) -> dict[str, list[Recorded]]:
    found, ids = defaultdict(list), list(series_ids)
    if ids:
        for recorded in find_events(connection, bulk.among(connection, events.c.series_id, ids), as_decided=as_decided):
            found[recorded.event.series.id].append(recorded)
    return found


def events_before(connection: Connection, new: Sequence[Event]) -> list[Recorded]:
    """The stored events of the episodes that these belong to, as the engine decided them."""
    if not new:
        return []
    own = bulk.among(connection, events.c.series_id, {event.series.id for event in new})
    alike = bulk.among(connection, events.c.episode, {event.episode for event in new})
    return find_events(connection, own, alike, as_decided=True)


def events_around(connection: Connection, first: int, last: int, known_at: datetime | None) -> list[Recorded]:
    """The events, known by then, of every episode that may have been open between two days."""
    unended = episodes.c.until.is_(None) | (episodes.c.until >= first)
    unended |= (episodes.c.changed_at > known_at) if known_at else False
    chosen = select(episodes.c.id).where(episodes.c.since <= last, unended)
    return find_events(connection, events.c.episode.in_(chosen), *([events.c.known_at <= known_at] if known_at else []))


def find(connection: Connection, *conditions: ColumnElement[bool], limit: int | None = None) -> list[Episode]:
    """The episodes that meet conditions on the `episodes` table, the largest rise first."""
    query = select(episodes).where(*conditions).order_by(episodes.c.excess.desc(), episodes.c.id).limit(limit)
    rows = connection.execute(query).all()
    named = bulk.among(connection, events.c.id, (row.alert_id for row in rows))
    alerts = {recorded.event.id: recorded.event for recorded in find_events(connection, named)}
    return [
        Episode(row.id, Standing(row.state), alerts[row.alert_id], row.until, row.opened_at, row.changed_at)
        for row in rows
    ]


def by_id(connection: Connection, episode: str) -> Episode:
    (found,) = find(connection, episodes.c.id == episode)
    return found


def by_ids(connection: Connection, ids: Iterable[str]) -> dict[str, Episode]:
    return {episode.id: episode for episode in find(connection, bulk.among(connection, episodes.c.id, ids))}


def record(connection: Connection, new: Sequence[Recorded], earlier: Iterable[Recorded]) -> None:
    """Add events, and bring their episodes up to date. `earlier` holds at least the stored events of those."""
    bulk.insert(connection, events, [_event_row(entry) for entry in new])
    touched: dict[str, list[Recorded]] = {entry.event.episode: [] for entry in new}
    for entry in chain(earlier, new):
        if entry.event.episode in touched:
            touched[entry.event.episode].append(entry)
    bulk.upsert(connection, episodes, [_episode_row(history) for history in touched.values()], distinct=True)


def _event_row(recorded: Recorded) -> tuple[object, ...]:
    values = recorded.event.plain() | {
        "id": recorded.event.id,
        "series_id": recorded.event.series.id,
        "rate": None if math.isnan(recorded.event.rate) else recorded.event.rate,
        "rules": recorded.rules,
        "release_id": recorded.release_id,
        "known_at": microseconds(recorded.known_at),
        "notified": False,
        "published": False,
    }
    cells = (values[column.name] for column in events.columns)
    return tuple(
        json.dumps(cell) if isinstance(cell, tuple) else str(cell) if isinstance(cell, str) else cell for cell in cells
    )


def _episode_row(history: Sequence[Recorded]) -> tuple[object, ...]:
    kept = standing(recorded.event for recorded in history)
    alert = next((event for event in reversed(kept) if event.is_alert), history[0].event)
    closed = kept and kept[-1].kind is Kind.CLOSED
    state = Standing.CLOSED if closed else Standing.OPEN if kept else Standing.RETRACTED
    return (
        alert.episode,
        alert.series.id,
        state.value,
        alert.rule.value,
        alert.direction.value,
        alert.level.value,
        alert.since,
        kept[-1].period if closed else None,
        alert.id,
        alert.excess,
        microseconds(history[0].known_at),
        microseconds(history[-1].known_at),
    )
