"""Series, and how far each has been reported."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, select

from forenote.core.periods import Frequency
from forenote.core.records import Role, Series
from forenote.store import bulk
from forenote.store.tables import microseconds
from forenote.store.tables.monitor import progress, series


@dataclass(frozen=True)
class Progress:
    """A row of the `progress` table."""

    series_id: str
    serial: int
    period: int
    known_at: datetime
    changed_at: datetime
    given_from: int
    given_to: int
    given_digest: str


def from_row(row: Row[*tuple[Any, ...]]) -> Series:
    """From a row that holds the columns of the `series` table."""
    labels = tuple((column, value) for column, value in row.labels)
    described = (Role(row.role), row.origin, row.place, row.total, row.derived, row.new_flow)
    return Series(row.dataset, row.indicator, Frequency(row.frequency), labels, *described)


def find(connection: Connection, *conditions: ColumnElement[bool]) -> list[Series]:
    """All series, or those that meet conditions on the `series` table, by dataset and title."""
    query = select(series).where(*conditions).order_by(series.c.dataset, series.c.title, series.c.id)
    return [from_row(row) for row in connection.execute(query)]


def by_id(connection: Connection, ids: Iterable[str]) -> dict[str, Series]:
    queries = (select(series).where(series.c.id.in_(chunk)) for chunk in bulk.chunks(ids))
    return {row.id: from_row(row) for query in queries for row in connection.execute(query)}


def save(connection: Connection, given: Sequence[Series]) -> None:
    """Write those that are new, or described differently now."""
    described = select(series.c.id, series.c.role, series.c.origin, series.c.place, series.c.total, series.c.derived)
    queries = (described.where(series.c.id.in_(chunk)) for chunk in bulk.chunks(one.id for one in given))
    stored = {tuple(row) for query in queries for row in connection.execute(query).all()}
    rows = [
        (one.id, one.dataset, one.indicator, one.frequency.value, json.dumps(one.labels), one.title,
         one.role.value, one.origin, one.place, one.total, one.derived, one.new_flow)
        for one in given
        if (one.id, one.role.value, one.origin, one.place, one.total, one.derived) not in stored
    ]  # fmt: skip
    bulk.upsert(connection, series, rows)


def lock_progress(connection: Connection, ids: Iterable[str]) -> dict[str, Progress]:
    """The progress of those series that have any. No other transaction can change them until this one ends."""
    query = select(progress).order_by(progress.c.series_id).with_for_update()
    queries = (query.where(progress.c.series_id.in_(chunk)) for chunk in bulk.chunks(ids))
    return {row[0]: Progress(*row) for query in queries for row in connection.execute(query)}


def save_progress(connection: Connection, rows: Iterable[Progress]) -> None:
    plain = [
        (row.series_id, row.serial, row.period, microseconds(row.known_at), microseconds(row.changed_at),
         row.given_from, row.given_to, row.given_digest)
        for row in rows
    ]  # fmt: skip
    bulk.upsert(connection, progress, plain)
