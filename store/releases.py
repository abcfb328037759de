"""How far releases have arrived, and how recent each source's figures are."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, func, select

from forenote.core.periods import Frequency
from forenote.store import bulk
from forenote.store.tables.monitor import frames, progress, series


@dataclass(frozen=True)
class Arrival:
    stored: int
    frames: int
    """Zero for a loose message."""
    last_at: datetime

    @property
    def complete(self) -> bool:
        return self.stored >= self.frames


@dataclass(frozen=True)
class Reach:
    """Of one source's series of one frequency."""

    frequency: Frequency
    series: int
    period: int
    """The latest."""
    changed_at: datetime


def arrivals(connection: Connection, ids: Iterable[str]) -> dict[str, Arrival]:
    """Of those releases that have a frame stored."""
    query = select(frames.c.release_id, func.count(), func.max(frames.c.frames), func.max(frames.c.stored_at))
    queries = (query.where(frames.c.release_id.in_(chunk)).group_by(frames.c.release_id) for chunk in bulk.chunks(ids))
    return {row[0]: Arrival(*row[1:]) for one in queries for row in connection.execute(one)}


def last_stored(connection: Connection, source: str) -> datetime | None:
    found: datetime | None = connection.scalar(select(func.max(frames.c.stored_at)).where(frames.c.source == source))
    return found


def reach(connection: Connection) -> dict[str, list[Reach]]:
    """By source, the shortest frequency first."""
    keys = (series.c.dataset, series.c.frequency)
    query = select(*keys, func.count(), func.max(progress.c.period), func.max(progress.c.changed_at))
    found: dict[str, list[Reach]] = {}
    rows = connection.execute(query.join(progress, progress.c.series_id == series.c.id).group_by(*keys))
    for source, frequency, count, period, changed_at in sorted(rows, key=lambda row: (row[0], Frequency(row[1]).days)):
        found.setdefault(source, []).append(Reach(Frequency(frequency), count, period, changed_at))
    return found


def latest_periods(connection: Connection, series_ids: Iterable[str]) -> dict[str, int]:
    query = select(progress.c.series_id, progress.c.period)
    queries = (query.where(progress.c.series_id.in_(chunk)) for chunk in bulk.chunks(series_ids))
    return {row.series_id: row.period for one in queries for row in connection.execute(one)}


def changes(connection: Connection, source: str, count: int) -> list[datetime]:
    """The last times that a source added or revised a figure, the latest first."""
    query = select(frames.c.known_at).where(frames.c.source == source, frames.c.added + frames.c.revised > 0)
    return list(connection.scalars(query.distinct().order_by(frames.c.known_at.desc()).limit(count)))


def revised(connection: Connection, since: datetime) -> dict[str, int]:
    """How many figures each source has revised."""
    query = select(frames.c.source, func.sum(frames.c.revised)).where(frames.c.known_at > since)
    return {source: int(count) for source, count in connection.execute(query.group_by(frames.c.source))}
