"""Every version of every figure. They are only ever added, and can be read as of any time."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby, takewhile
from operator import itemgetter
from typing import NamedTuple

import numpy as np
from sqlalchemy import BigInteger, ColumnElement, Connection, cast, exists, func, select, true, type_coerce, update
from sqlalchemy.dialects.postgresql import distinct_on

from forenote.core.records import NO_FIGURES, Ints, Measure, Observations, Series, Status
from forenote.store import bulk, columns
from forenote.store.columns import Columns
from forenote.store.series import has_series, numbers, positions
from forenote.store.tables import microseconds, monitor
from forenote.store.tables.monitor import observations as table

_FIELDS = [("series", "i8"), ("period", "i8"), ("value", "f8"), ("status", "i1"), ("flag", "O"), ("base", "f8")]


@dataclass(frozen=True)
class Version:
    """One thing that was said about a period."""

    period: int
    known_at: datetime
    value: float | None
    status: Status
    flag: str


class Addition(NamedTuple):
    """Figures that became known at one time."""

    figures: Observations
    known_at: datetime
    serials: Ints
    """One for each of their series."""


def is_of(series_id: str) -> ColumnElement[bool]:
    """About a row of the observations: it belongs to this series."""
    return table.c.series_number == int(numbers([series_id])[0])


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
    ids, said = [each.id for each in series], [table.c.value, table.c.status, table.c.flag]
    if any(each.measure is Measure.RATE for each in series):
        said.append(table.c.base)
    bounds = (when, table.c.known_at.__le__), (since, table.c.period.__ge__), (until, table.c.period.__le__)
    conditions = [test(bound) for bound, test in bounds if bound is not None] + ([] if only is None else [only])
    if connection.dialect.name == "sqlite":  # Of the versions of a figure, `build` keeps the last.
        query = select(table.c.series_number, table.c.period, *said).order_by(*table.primary_key)
        query = query.where(has_series(connection, table.c.series_number, ids), *conditions)
    else:  # Looking up each series by itself spares PostgreSQL a sort.
        wanted = bulk.listed(numbers(ids).tolist())
        number = cast(wanted.c.value, BigInteger)
        latest = select(table.c.period, *said).where(table.c.series_number == number, *conditions)
        latest = latest.ext(distinct_on(table.c.period)).order_by(table.c.period.desc(), table.c.serial.desc())
        each = latest.correlate(wanted).lateral()
        query = select(number, each).join_from(wanted, each, true())
    if not len(cells := bulk.array(connection, query, _FIELDS[: 2 + len(said)])):
        return NO_FIGURES
    flag, base = cells["flag"] if any(cells["flag"]) else None, cells["base"] if len(said) > 3 else None
    row = positions(ids, cells["series"])
    return Observations.build(series, row, cells["period"], cells["value"], cells["status"], flag, base)


def said_at(
    connection: Connection, series: Sequence[Series], times: Iterable[datetime], since: int, until: int
) -> Observations:
    """What the releases of these times last said of the periods from `since` to `until`."""
    chosen = bulk.among(connection, type_coerce(table.c.known_at, BigInteger), map(microseconds, times))
    return as_of(connection, series, since=since, until=until, only=chosen)


def by_release(connection: Connection, series: Sequence[Series]) -> dict[datetime, Observations]:
    """What became known of these series at each time, the earliest first."""
    ids, column = [member.id for member in series], table.c
    query = select(column.known_at, column.series_number, column.period, column.value, column.status, column.flag)
    query = query.add_columns(column.base).order_by(column.known_at, column.serial)
    rows, found = connection.execute(query.where(has_series(connection, column.series_number, ids))), {}
    for known_at, own in groupby(rows, itemgetter(0)):
        _, keys, period, value, *said = zip(*own, strict=True)
        row = positions(ids, np.array(keys, np.int64))
        found[known_at] = Observations.build(series, row, period, np.array(value, float), *said)
    return found


def sources_changed(connection: Connection, since: datetime, last: int) -> set[str]:
    """Those with a figure, for a period up to `last`, that has come or changed after that time."""
    own, series = table.c, monitor.series.c
    changed = exists().where(own.series_number == series.number, own.period <= last, own.known_at > since)
    touched = select(monitor.progress.c.series_id).where(monitor.progress.c.changed_at > since)
    return set(connection.scalars(select(series.dataset).where(series.id.in_(touched), changed).distinct()))


def versions(connection: Connection, series_id: str, revised_only: bool = False) -> list[Version]:
    """Everything that was ever said about a series, by period and then as it became known."""
    own = is_of(series_id)
    query = (
        select(*table.c["period", "known_at", "value", "status", "flag"])
        .where(own)
        .order_by(table.c.period, table.c.serial)
    )
    if revised_only:
        revised = select(table.c.period).where(own).group_by(table.c.period).having(func.count() > 1)
        query = query.where(table.c.period.in_(revised))
    return [
        Version(row.period, row.known_at, row.value, Status(row.status), row.flag) for row in connection.execute(query)
    ]


def changes(connection: Connection, series_id: str, count: int) -> list[datetime]:
    """The last times that a figure of the series was added or revised, the latest first."""
    query = select(table.c.known_at).where(is_of(series_id)).distinct()
    return list(connection.scalars(query.order_by(table.c.known_at.desc()).limit(count)))


def first_known(connection: Connection, series_id: str) -> datetime:
    first: datetime = connection.execute(select(func.min(table.c.known_at)).where(is_of(series_id))).scalar_one()
    return first


def add(connection: Connection, additions: Sequence[Addition]) -> None:
    """Store figures that have no verdict yet. `verdicts.save` stores those that have."""
    if additions:
        columns.insert(connection, table, as_columns(additions))


def as_columns(additions: Sequence[Addition]) -> Columns:
    """In the order of the table's key, in which it takes them in half the time."""
    parts = [
        {
            "series_number": numbers(figures.ids)[figures.row],
            "period": figures.period,
            "serial": serials[figures.row],
            "known_at": np.full(len(figures), microseconds(known_at)),
            "value": figures.value,
            "status": figures.status,
        }
        for figures, known_at, serials in additions
    ]
    joined = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    tables = [addition.figures for addition in additions]
    if any(figures.has_flags for figures in tables):
        joined["flag"] = np.concatenate([figures.flag for figures in tables])
    if any(figures.has_bases for figures in tables):
        joined["base"] = np.concatenate([figures.base for figures in tables])
    order = np.lexsort((joined["period"], joined["series_number"]))
    return {name: cells[order] for name, cells in joined.items()}


def add_earlier(
    connection: Connection, figures: Observations, known_at: datetime, serials: Mapping[str, int]
) -> dict[str, int]:
    """Like `add`, but versions that became known later stay the later ones. Gives each series' highest serial."""
    highest = dict(serials)
    query = select(table.c.period, table.c.serial, table.c.known_at).order_by(table.c.period, table.c.serial.desc())
    for at, series in enumerate(figures.series):
        wanted, own = set(figures.period[figures.row == at].tolist()), is_of(series.id)
        rows = connection.execute(query.where(own, table.c.period.between(min(wanted), max(wanted)))).all()
        for period, cell in groupby((row for row in rows if row.period in wanted), lambda row: row.period):
            later = list(takewhile(lambda row: row.known_at > known_at, cell))
            for serial, row in enumerate(reversed(later), serials[series.id] + 1):
                this = (own, table.c.period == period, table.c.serial == row.serial)
                connection.execute(update(table).where(*this).values(serial=serial))
                highest[series.id] = max(highest[series.id], serial)
    add(connection, [Addition(figures, known_at, np.array([serials[key] for key in figures.ids], np.int64))])
    return highest
