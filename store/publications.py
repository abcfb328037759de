"""What each submission changes in the figures. It waits here until its frames are stored, and so outlasts a crash."""

from dataclasses import dataclass, fields, replace
from datetime import datetime, timedelta
from enum import StrEnum

from sqlalchemy import ColumnElement, Connection, func, insert, select, update

from forenote.core.records import Observations
from forenote.store import packing
from forenote.store.sources import CLOCK_SLACK
from forenote.store.tables.monitor import frames
from forenote.store.tables.releases import publications


class Outcome(StrEnum):
    """What a decision did with a release. The values are stored."""

    ACCEPTED = "accepted"
    RENAMED = "renamed"
    """It was accepted, with known series under its new names."""
    DISCARDED = "discarded"
    UNDONE = "undone"
    REOPENED = "reopened"
    """It is undecided again."""


@dataclass(frozen=True)
class Publication:
    """A row of the `publications` table, without the figures."""

    id: str
    source: str
    known_at: datetime
    place: int
    release_id: str | None = None
    outcome: Outcome | None = None
    author: str | None = None
    untold: bool = False
    is_waiting: bool = False


def free_stamp(connection: Connection, source: str, now: datetime) -> datetime:
    """Stored figures are known by their time, so a source's times never repeat, nor step back with a clock."""
    lasts = (
        select(func.max(table.c.known_at)).where(table.c.source == source, table.c.known_at < now + CLOCK_SLACK)
        for table in (frames, publications)
    )
    return max([now, *(last + timedelta(microseconds=1) for last in map(connection.scalar, lasts) if last)])


def add(connection: Connection, publication: Publication, figures: Observations) -> None:
    packed = packing.pack(figures, {}) if publication.is_waiting else None
    outcome = publication.outcome and publication.outcome.value
    connection.execute(insert(publications), vars(publication) | {"outcome": outcome, "figures": packed})


def waiting(connection: Connection, source: str) -> list[Publication]:
    """The earliest first."""
    return _find(connection, publications.c.source == source, publications.c.is_waiting == True)  # noqa: E712


def stored_shares(connection: Connection) -> dict[str, float]:
    """By source, the share that is stored of a publication whose frames have begun to arrive and are not all in."""
    stored, total = func.count(), func.max(frames.c.frames)
    query = select(publications.c.source, stored, total).join(frames, frames.c.release_id == publications.c.id)
    query = query.where(publications.c.is_waiting == True).group_by(publications.c.id)  # noqa: E712
    return {source: done / due for source, done, due in connection.execute(query.having(stored < total))}


def figures_of(connection: Connection, publication: Publication) -> Observations:
    query = select(publications.c.figures).where(publications.c.id == publication.id)
    return packing.unpack(connection.execute(query).scalar_one())[0]


def mark_stored(connection: Connection, publication: Publication) -> None:
    this = publications.c.id == publication.id
    connection.execute(update(publications).where(this).values(is_waiting=False, figures=None))


def by_id(connection: Connection, key: str) -> Publication | None:
    return next(iter(_find(connection, publications.c.id == key)), None)


def decisions_on(connection: Connection, release_id: str) -> list[Publication]:
    return _find(connection, publications.c.release_id == release_id)


def take_untold(connection: Connection) -> list[Publication]:
    """The decisions that no notice has spoken of. They count as told once the transaction commits."""
    found = _find(connection, publications.c.untold == True)  # noqa: E712  (SQLite uses the index only so.)
    if found:
        these = publications.c.id.in_([publication.id for publication in found])
        connection.execute(update(publications).where(these).values(untold=False))
    return found


def unlogged(connection: Connection, source: str) -> list[tuple[datetime, bool]]:
    """When each release came that reached the store as frames alone, and whether it was from the inbox."""
    logged = select(publications.c.id).where(publications.c.id == frames.c.release_id).exists()
    query = select(frames.c.known_at, frames.c.frames == 0).where(frames.c.source == source, ~logged)
    return [(known_at, bool(from_inbox)) for known_at, from_inbox in connection.execute(query.distinct())]


def _find(connection: Connection, *conditions: ColumnElement[bool]) -> list[Publication]:
    query = select(*(publications.c[column.name] for column in fields(Publication))).where(*conditions)
    rows = connection.execute(query.order_by(publications.c.place))
    return [replace(Publication(*row), outcome=row.outcome and Outcome(row.outcome)) for row in rows]
