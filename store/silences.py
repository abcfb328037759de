"""Silences hold back new alerts for a while. An end or a correction of what was already told still goes out."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from uuid import uuid4

from sqlalchemy import ColumnElement, Connection, insert, select, update

from forenote.core.errors import ForenoteError
from forenote.core.phrases import gettext
from forenote.core.records import Series
from forenote.core.selection import Match
from forenote.store import actions, messages, release_log, rollups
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
    further: frozenset[str] = frozenset()
    """The ids of the parts of the sums that it names by their ids, and of the series that it takes by a former name."""

    def covers(self, series: Series) -> bool:
        return series.id in self.further or self.match(series)


def add(connection: Connection, match: Match, author: str, reason: str, until: datetime, now: datetime) -> Silence:
    """Where the same silence is in force already, it gives that one and changes nothing."""
    if not now < until <= now + LONGEST:
        raise ForenoteError(gettext("A silence must end in the future, and within a year."))
    if existing := same(connection, match, until, now):
        return existing
    key = uuid4().hex[:8]
    actions.record(connection, Verb.SILENCED, key, author, reason, now, str(match))
    row = {"id": key, "author": author, "reason": reason, "created_at": now, "until": until}
    connection.execute(insert(silences), row | {"match": match.model_dump(mode="json")})
    return Silence(key, match, author, reason, now, until)


def same(connection: Connection, match: Match, until: datetime, now: datetime) -> Silence | None:
    """The silence in force with this match and this end. It needs a write transaction."""
    messages.lock(connection)
    return next(
        (silence for silence in active(connection, now) if (silence.match.root, silence.until) == (match.root, until)),
        None,
    )


def lift(connection: Connection, silence_id: str, author: str, now: datetime) -> bool:
    """False if it had ended already."""
    messages.lock(connection)
    if not (found := find(connection, silences.c.id == silence_id)):
        raise ForenoteError(gettext("There is no such silence. `forenote silence` lists those in force."))
    if found[0].lifted_at or found[0].until <= now:
        return False
    actions.record(connection, Verb.LIFTED, silence_id, author, "", now)
    connection.execute(update(silences).where(silences.c.id == silence_id).values(lifted_at=now))
    return True


def find(connection: Connection, *conditions: ColumnElement[bool]) -> list[Silence]:
    rows = connection.execute(select(silences).where(*conditions).order_by(silences.c.created_at, silences.c.id))
    return [Silence(row.id, Match.of(row.match), *row[2:]) for row in rows]


def active(connection: Connection, now: datetime) -> list[Silence]:
    found = find(connection, silences.c.until > now, silences.c.lifted_at.is_(None))
    former = release_log.former_names(connection) if found else []
    return [
        replace(silence, further=_parts(connection, silence.match) | {old.id for old in former if silence.match(old)})
        for silence in found
    ]


def _parts(connection: Connection, match: Match) -> frozenset[str]:
    """A label that takes a sum takes its parts by itself. Only `All` does not, and is a way to silence sums alone."""
    sums = rollups.find(connection, match.root.get("series", ())).values()
    return frozenset(part.id for rollup in sums if match(rollup.series) for part in rollup.parts)


def covering(in_force: Iterable[Silence], series: Series) -> Silence | None:
    """Of the silences that take this series, the one that lasts longest."""
    return max(
        (silence for silence in in_force if silence.covers(series)), key=lambda silence: silence.until, default=None
    )
