"""Silences hold back new alerts for a while. An end or a correction of what was already told still goes out."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime, timedelta
from uuid import uuid4

from sqlalchemy import ColumnElement, Connection, insert, select, update

from forenote.core.errors import ForenoteError
from forenote.core.records import Series
from forenote.core.selection import Match
from forenote.store import actions
from forenote.store.actions import Verb
from forenote.store.tables.service import silences

LONGEST = timedelta(days=366)


@dataclass(frozen=True)
class Silence:
    id: str
    match: Match
    author: str
    reason: str
    created_at: datetime
    until: datetime
    lifted_at: datetime | None = None


def add(connection: Connection, match: Match, author: str, reason: str, until: datetime, now: datetime) -> Silence:
    if not now < until <= now + LONGEST:
        raise ForenoteError("A silence must end in the future, and within a year.")
    key = uuid4().hex[:8]
    actions.record(connection, Verb.SILENCED, key, author, reason, now, str(match))
    row = {"id": key, "author": author, "reason": reason, "created_at": now, "until": until}
    connection.execute(insert(silences), row | {"match": match.model_dump(mode="json")})
    return Silence(key, match, author, reason, now, until)


def lift(connection: Connection, silence_id: str, author: str, now: datetime) -> None:
    if silence_id not in {one.id for one in active(connection, now)}:
        raise ForenoteError("No such silence is in force. `forenote status` lists those that are.")
    actions.record(connection, Verb.LIFTED, silence_id, author, "", now)
    connection.execute(update(silences).where(silences.c.id == silence_id).values(lifted_at=now))


def find(connection: Connection, *conditions: ColumnElement[bool]) -> list[Silence]:
    rows = connection.execute(select(silences).where(*conditions).order_by(silences.c.created_at, silences.c.id))
    return [Silence(row.id, Match.of(row.match), *row[2:]) for row in rows]


def active(connection: Connection, now: datetime) -> list[Silence]:
    return find(connection, silences.c.until > now, silences.c.lifted_at.is_(None))


def covering(in_force: Iterable[Silence], series: Series) -> Silence | None:
    """Of the silences that take this series, the one that lasts longest."""
    return max((one for one in in_force if one.match(series)), key=lambda one: one.until, default=None)
