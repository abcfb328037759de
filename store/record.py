"""The record over time: which releases were stored, what each changed, and every version of every figure."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

import numpy as np
from sqlalchemy import BigInteger, ColumnElement, Connection, Row, func, select, type_coerce

from forenote.core.records import Observations, Series, Status
from forenote.store import bulk, episodes, figures, sources
from forenote.store.episodes import Episode
from forenote.store.tables import decisions, monitor
from forenote.store.tables.forecasts import forecasts

AnyRow = Row[*tuple[Any, ...]]

_versions, _frames = monitor.observations.c, monitor.frames.c
_MICROSECONDS = type_coerce(_versions.known_at, BigInteger)
_ROWS_AT_ONCE, _SERIES_AT_ONCE = 50_000, 900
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


def lock_release(connection: Connection, release: StoredRelease) -> None:
    """No other transaction can undo it until this one ends."""
    connection.execute(select(_frames.position).where(_frames.release_id == release.id).with_for_update())


def free_stamp(connection: Connection, source: str, now: datetime) -> datetime:
    """A release's figures are known by its time, so no two releases of a source share one."""
    query = select(_frames.known_at).where(_frames.source == source, _frames.known_at >= now)
    taken = set(connection.scalars(query.where(_frames.known_at < now + timedelta(seconds=1))))
    while now in taken:
        now += timedelta(microseconds=1)
    return now


def changed_by(connection: Connection, release: StoredRelease) -> tuple[Observations, Observations]:
    """The figures of a release that still stand, and row for row what stood before them, which may be blank."""
    table, other = monitor.observations, monitor.observations.alias()
    same = (other.c.series_id == table.c.series_id, other.c.period == table.c.period)
    later = select(other.c.serial).where(*same, other.c.serial > table.c.serial).exists()
    prior = select(func.max(other.c.serial)).where(*same, other.c.serial < table.c.serial).scalar_subquery()
    old = table.alias()
    joined = (old.c.series_id == table.c.series_id) & (old.c.period == table.c.period) & (old.c.serial == prior)
    status = func.coalesce(old.c.status, int(Status.MISSING))
    columns = (_versions.value, _versions.status, _versions.flag, old.c.value, status, func.coalesce(old.c.flag, ""))
    query = select(_versions.series_id, _versions.period, *columns).select_from(table.outerjoin(old, joined))
    query = query.where(_versions.known_at == release.known_at, ~later)
    own = sources.series_of(connection, release.source)
    position = {one.id: at for at, one in enumerate(own)}
    parts = []
    for rows in connection.execute(query.where(bulk.among(connection, table.c.series_id, position))).partitions(
        _ROWS_AT_ONCE
    ):
        ids, *read = zip(*rows, strict=True)
        parts.append([np.array([position[key] for key in ids]), *map(np.array, read, (int, *(float, int, object) * 2))])
    row, period, *cells = [np.concatenate(column) for column in zip(*parts, strict=True)] or [np.zeros(0)] * 8
    return Observations.build(own, row, period, *cells[:3]), Observations.build(own, row, period, *cells[3:])


def stray_future(connection: Connection, today: int) -> list[Observations]:
    """By source, the figures that were stored before their period began, where it still has not.

    With them come the zeros that they implied after the source's last real figure.
    """
    progress, found = monitor.progress.c, []
    premature = select(_versions.series_id).where(
        _versions.series_id == progress.series_id,
        _versions.period == progress.period,
        _versions.period >= _MICROSECONDS // _DAY + 2,
    )
    ahead = select(progress.series_id).where(progress.period > today, premature.exists())
    for dataset in connection.scalars(
        select(monitor.series.c.dataset).where(monitor.series.c.id.in_(ahead)).distinct()
    ):
        own = sources.series_of(connection, dataset)
        stored = figures.as_of(connection, own)
        implied, blank = stored.status == Status.IMPLIED, stored.status == Status.MISSING
        last = stored.period[~implied & ~blank & (stored.period <= today)].max(initial=-1)
        found.append(stored.take(~blank & (stored.period > last)))
    return [one for one in found if len(one)]


def versions(connection: Connection, chosen: Sequence[Series], when: datetime) -> Iterator[Sequence[Any]]:
    """Series id, period, value, status, flag and microseconds of each version up to `when`, as they were stored."""
    query = select(
        _versions.series_id, _versions.period, _versions.value, _versions.status, _versions.flag, _MICROSECONDS
    )
    query = query.where(_versions.known_at <= when).order_by(_versions.series_id, _versions.period, _versions.serial)
    ids = sorted(one.id for one in chosen)
    for start in range(0, len(ids), _SERIES_AT_ONCE):  # PostgreSQL's driver holds a whole answer in memory.
        yield from connection.execute(query.where(_versions.series_id.in_(ids[start : start + _SERIES_AT_ONCE])))


def episodes_by_id(connection: Connection, start: str) -> list[Episode]:
    """Up to two whose id starts so."""
    return episodes.find(connection, decisions.episodes.c.id.startswith(start, autoescape=True), limit=2)


def episodes_of(connection: Connection, one: Series) -> list[Episode]:
    return episodes.find(connection, decisions.episodes.c.series_id == one.id)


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
