"""Series, and how far each has been reported."""

import json
from collections.abc import Collection, Iterable, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, Row, delete, select

from forenote.core.periods import Frequency
from forenote.core.records import Role, Series
from forenote.store import bulk
from forenote.store.tables import schema
from forenote.store.tables.monitor import progress, series

NO_FIGURE = 0
"""The `period` of a series whose figures have all been withdrawn."""


class SeriesProgress(NamedTuple):
    """A row of the `progress` table. Its times stay in microseconds, which is much quicker for a large release."""

    series_id: str
    serial: int
    period: int
    known_at: int
    changed_at: int
    given_from: int
    given_to: int
    given_digest: str
    version: int
    fingerprint: str


class Description(NamedTuple):
    """What is stored of a series beside its key."""

    role: str
    origin: str | None
    place: str | None
    total: bool
    derived: bool
    new_flow: bool

    @classmethod
    def of(cls, one: Series) -> "Description":
        return cls(one.role, one.origin, one.place, one.total, one.derived, one.new_flow)


def from_row(row: Row[*tuple[Any, ...]]) -> Series:
    """From a row that holds the columns of the `series` table."""
    names = row.dataset, row.indicator, Frequency(row.frequency), tuple((column, value) for column, value in row.labels)
    described = Role(row.role), row.origin, row.place, row.total, row.derived, row.new_flow
    return Series(*names, *described, renamed=(names, row.id))


def find(connection: Connection, *conditions: ColumnElement[bool]) -> list[Series]:
    """All series, or those that meet conditions on the `series` table, by dataset and title."""
    query = select(series).where(*conditions).order_by(series.c.dataset, series.c.title, series.c.id)
    return [from_row(row) for row in connection.execute(query)]


def by_id(connection: Connection, ids: Iterable[str]) -> dict[str, Series]:
    queries = (select(series).where(series.c.id.in_(chunk)) for chunk in bulk.chunks(ids))
    return {row.id: from_row(row) for query in queries for row in connection.execute(query)}


def of_dataset(connection: Connection, dataset: str) -> list[Series]:
    return find(connection, series.c.dataset == dataset)


def descriptions(connection: Connection, ids: Collection[str]) -> dict[str, Description]:
    columns = (series.c[name] for name in Description._fields)
    query = select(series.c.id, *columns).where(bulk.among(connection, series.c.id, ids))
    return {row[0]: Description._make(row[1:]) for row in connection.execute(query).all()} if ids else {}


def save(connection: Connection, given: Sequence[Series]) -> None:
    rows = [
        (one.id, one.dataset, one.indicator, one.frequency.value, json.dumps(one.labels), one.title,
         one.role.value, one.origin, one.place, one.total, one.derived, one.new_flow)
        for one in given
    ]  # fmt: skip
    bulk.upsert(connection, series, rows, distinct=True)


def remove(connection: Connection, ids: Collection[str]) -> None:
    """Leave no trace of these series. Only a derived sum is ever removed."""
    for table in schema().tables.values() if ids else ():
        key = series.c.id if table is series else table.c.get("series_id")
        if key is not None:
            connection.execute(delete(table).where(bulk.among(connection, key, ids)))


def load_progress(connection: Connection, ids: Collection[str], lock: bool = False) -> dict[str, SeriesProgress]:
    """Of those series that have any. With `lock`, no other transaction can change them until this one ends."""
    query = select(progress).where(bulk.among(connection, progress.c.series_id, ids))
    found = bulk.rows(connection, query.order_by(progress.c.series_id).with_for_update() if lock else query)
    return {row[0]: tuple.__new__(SeriesProgress, row) for rows in found for row in rows}


def lock_progress(connection: Connection, ids: Collection[str]) -> dict[str, SeriesProgress]:
    """No other transaction can change these series until this one ends."""
    return load_progress(connection, ids, lock=True)


def save_progress(connection: Connection, rows: Sequence[SeriesProgress]) -> None:
    bulk.upsert(connection, progress, rows, distinct=True)
