"""Observations: only ever added, and read as of any time."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby, repeat, takewhile
from operator import itemgetter

import numpy as np
from sqlalchemy import BigInteger, ColumnElement, Connection, cast, func, select, true, type_coerce, update
from sqlalchemy.dialects.postgresql import distinct_on

from forenote.core.records import NO_FIGURES, Ints, Measure, Observations, Series, Status
from forenote.store import bulk
from forenote.store.tables import microseconds
from forenote.store.tables.monitor import observations as table

_KINDS = (np.int64, np.int64, np.float64, np.int8, object, np.float64)


@dataclass(frozen=True)
class Version:
    """One thing that was said about a period."""

    period: int
    known_at: datetime
    value: float | None
    status: Status
    flag: str


def as_of(
    connection: Connection,
    series: Sequence[Series],
    when: datetime | None = None,
    since: int | None = None,
    until: int | None = None,
    only: ColumnElement[bool] | None = None,
) -> Observations:
    """What was known of these series at `when`, or what is known now, for the periods from `since` to `until`."""
    if not series:
        return NO_FIGURES
    position, said = {each.id: at for at, each in enumerate(series)}, [table.c.value, table.c.status, table.c.flag]
    if any(each.measure is Measure.RATE for each in series):
        said.append(table.c.base)
    bounds = (when, table.c.known_at.__le__), (since, table.c.period.__ge__), (until, table.c.period.__le__)
    conditions = [test(bound) for bound, test in bounds if bound is not None] + ([] if only is None else [only])
    if by_id := connection.dialect.name == "sqlite":  # Beside max(), it takes the other columns from that very row.
        cell, own = (table.c.series_id, table.c.period), bulk.among(connection, table.c.series_id, position)
        query = select(*cell, *said, func.max(table.c.serial)).where(own, *conditions).group_by(*cell)
    else:  # Looking up each series by itself spares PostgreSQL a sort.
        wanted = bulk.listed(connection, [member.id for member in series])
        latest = select(table.c.period, *said).where(table.c.series_id == wanted.c.value, *conditions)
        latest = latest.ext(distinct_on(table.c.period)).order_by(table.c.period.desc(), table.c.serial.desc())
        each = latest.correlate(wanted).lateral()
        query = select(wanted.c.key - 1, each).join_from(wanted, each, true())
    parts = []
    for rows in bulk.rows(connection, query):
        columns = [list(map(itemgetter(at), rows)) for at in range(2 + len(said))]
        columns[0] = list(map(position.__getitem__, columns[0])) if by_id else columns[0]
        parts.append(list(map(np.array, columns, _KINDS)))
    return Observations.build(series, *map(np.concatenate, zip(*parts, strict=True))) if parts else NO_FIGURES


def said_at(
    connection: Connection, series: Sequence[Series], times: Iterable[datetime], since: int, until: int
) -> Observations:
    """What the releases of these times last said of the periods from `since` to `until`."""
    stamps = bulk.listed(connection, map(microseconds, times))
    chosen = type_coerce(table.c.known_at, BigInteger).in_(select(cast(stamps.c.value, BigInteger)))
    return as_of(connection, series, since=since, until=until, only=chosen)


def by_release(connection: Connection, series: Sequence[Series]) -> dict[datetime, Observations]:
    """What became known of these series at each time, the earliest first."""
    position, column = {member.id: at for at, member in enumerate(series)}, table.c
    query = select(column.known_at, column.series_id, column.period, column.value, column.status, column.flag)
    query = query.add_columns(column.base).order_by(column.known_at, column.serial)
    rows, found = connection.execute(query.where(bulk.among(connection, column.series_id, position))), {}
    for known_at, own in groupby(rows, itemgetter(0)):
        _, ids, period, value, *said = zip(*own, strict=True)
        found[known_at] = Observations.build(
            series, [position[key] for key in ids], period, np.array(value, float), *said
        )
    return found


def versions(connection: Connection, series_id: str, revised_only: bool = False) -> list[Version]:
    """Everything that was ever said about a series, by period and then as it became known."""
    own = table.c.series_id == series_id
    query = select(table).where(own).order_by(table.c.period, table.c.serial)
    if revised_only:
        revised = select(table.c.period).where(own).group_by(table.c.period).having(func.count() > 1)
        query = query.where(table.c.period.in_(revised))
    return [
        Version(row.period, row.known_at, row.value, Status(row.status), row.flag) for row in connection.execute(query)
    ]


def changes(connection: Connection, series_id: str, count: int) -> list[datetime]:
    """The last times that a figure of the series was added or revised, the latest first."""
    query = select(table.c.known_at).where(table.c.series_id == series_id).distinct()
    return list(connection.scalars(query.order_by(table.c.known_at.desc()).limit(count)))


def add(connection: Connection, parts: Iterable[tuple[Observations, datetime, Sequence[int] | Ints]]) -> None:
    """Each part is figures, when they became known, and a serial for each of their series."""
    rows: list[tuple[object, ...]] = []
    for figures, known_at, serials in parts:
        ids = np.array(figures.ids, object)[figures.row].tolist()
        serial, stamp = np.array(serials, np.int64)[figures.row].tolist(), repeat(microseconds(known_at))
        said = bulk.nullable(figures.value), figures.status.tolist(), figures.flag.tolist()
        base = bulk.nullable(figures.base) if figures.has_bases else repeat(None)
        rows += zip(ids, figures.period.tolist(), serial, stamp, *said, base, strict=False)
    rows.sort(key=itemgetter(0))  # An index takes a series' rows together in half the time.
    bulk.insert(connection, table, rows)


def add_earlier(
    connection: Connection, figures: Observations, known_at: datetime, serials: Mapping[str, int]
) -> dict[str, int]:
    """Like `add`, but versions that became known later stay the later ones. Gives each series' highest serial."""
    highest = dict(serials)
    query = select(table.c.period, table.c.serial, table.c.known_at).order_by(table.c.period, table.c.serial.desc())
    for at, series in enumerate(figures.series):
        wanted, own = set(figures.period[figures.row == at].tolist()), table.c.series_id == series.id
        rows = connection.execute(query.where(own, table.c.period.between(min(wanted), max(wanted)))).all()
        for period, cell in groupby((row for row in rows if row.period in wanted), lambda row: row.period):
            later = list(takewhile(lambda row: row.known_at > known_at, cell))
            for serial, row in enumerate(reversed(later), serials[series.id] + 1):
                this = (own, table.c.period == period, table.c.serial == row.serial)
                connection.execute(update(table).where(*this).values(serial=serial))
                highest[series.id] = max(highest[series.id], serial)
    add(connection, [(figures, known_at, [serials[member.id] for member in figures.series])])
    return highest
