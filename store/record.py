"""The record over time: which releases were stored, and every version of every figure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import BigInteger, ColumnElement, Connection, Row, func, select, type_coerce

from forenote.core.records import Observations, Series, Status
from forenote.store import episodes, figures, sources
from forenote.store.episodes import Episode
from forenote.store.tables import decisions, monitor
from forenote.store.tables.forecasts import forecasts

AnyRow = Row[*tuple[Any, ...]]

_series, _versions, _frames = monitor.series.c, monitor.observations.c, monitor.frames.c
_MICROSECONDS = type_coerce(_versions.known_at, BigInteger)
_SERIES_AT_ONCE = 900
_DAY = timedelta(days=1) // timedelta(microseconds=1)


@dataclass(frozen=True)
class StoredRelease:
    id: str
    source: str
    known_at: datetime
    added: int
    revised: int


def stored_releases(connection: Connection, source: str | None, limit: int) -> list[StoredRelease]:
    """The latest that changed a figure, the latest first."""
    return _releases(connection, limit, *([_frames.source == source] if source else []))


def release_by_id(connection: Connection, start: str) -> list[StoredRelease]:
    """Those whose id starts so."""
    return _releases(connection, 2, _frames.release_id.startswith(start, autoescape=True))


def stray_future(connection: Connection, today: int) -> list[Observations]:
    """By source, the figures that were stored before their period began, where it still has not.

    With them come the zeros that they implied after the source's last real figure.
    """
    progress, found = monitor.progress.c, []
    premature = select(_versions.period).where(
        _versions.series_number == _series.number,
        _versions.period == progress.period,
        _versions.period >= _MICROSECONDS // _DAY + 2,
    )
    ahead = select(_series.dataset).where(_series.id == progress.series_id, progress.period > today, premature.exists())
    for dataset in connection.scalars(ahead.distinct()):
        own = sources.series_of(connection, dataset)
        stored = figures.as_of(connection, own)
        implied, blank = stored.status == Status.IMPLIED, stored.status == Status.MISSING
        last = stored.period[~implied & ~blank & (stored.period <= today)].max(initial=-1)
        found.append(stored.take(~blank & (stored.period > last)))
    return [table for table in found if len(table)]


def versions(connection: Connection, chosen: Sequence[Series], when: datetime) -> Iterator[Sequence[Any]]:
    """Series id, period, value, status, flag and microseconds of each version up to `when`, as they were stored."""
    query = select(_series.id, _versions.period, _versions.value, _versions.status, _versions.flag, _MICROSECONDS)
    query = query.where(_versions.series_number == _series.number, _versions.known_at <= when)
    query = query.order_by(_series.id, _versions.period, _versions.serial)
    ids = sorted(series.id for series in chosen)
    for start in range(0, len(ids), _SERIES_AT_ONCE):  # PostgreSQL's driver holds a whole answer in memory.
        yield from connection.execute(query.where(_series.id.in_(ids[start : start + _SERIES_AT_ONCE])))


def episodes_by_id(connection: Connection, start: str) -> list[Episode]:
    """Up to two whose id starts so."""
    return episodes.find(connection, decisions.episodes.c.id.startswith(start, autoescape=True), limit=2)


def episodes_of(connection: Connection, series: Series) -> list[Episode]:
    return episodes.find(connection, decisions.episodes.c.series_id == series.id)


def last_forecasts(connection: Connection, when: datetime) -> Sequence[AnyRow]:
    """The rows of each series' latest forecast by `when`."""
    latest = select(forecasts.c.series_id, func.max(forecasts.c.issued_at).label("at"))
    last = latest.where(forecasts.c.issued_at <= when).group_by(forecasts.c.series_id).subquery()
    same = (last.c.series_id == forecasts.c.series_id) & (last.c.at == forecasts.c.issued_at)
    return connection.execute(select(forecasts).join(last, same).order_by(forecasts.c.horizon)).all()


def _releases(connection: Connection, limit: int, *conditions: ColumnElement[bool]) -> list[StoredRelease]:
    keys = (_frames.release_id, _frames.source, _frames.known_at)
    added, revised = func.sum(_frames.added), func.sum(_frames.revised)
    query = select(*keys, added, revised).where(*conditions).group_by(*keys).having(added + revised > 0)
    rows = connection.execute(query.order_by(_frames.known_at.desc()).limit(limit))
    return [StoredRelease(key, source, at, int(new), int(changed)) for key, source, at, new, changed in rows]
