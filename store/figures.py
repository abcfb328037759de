"""Observations: only ever added, and read as of any time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import repeat

import numpy as np
from sqlalchemy import Connection, func, select

from forenote.core.records import Observations, Series, Status
from forenote.store import bulk
from forenote.store.tables import microseconds
from forenote.store.tables.monitor import observations as table


@dataclass(frozen=True)
class Version:
    """One thing that was said about a period."""

    period: int
    known_at: datetime
    value: float | None
    status: Status
    flag: str


def as_of(connection: Connection, series: Sequence[Series], when: datetime | None = None) -> Observations:
    """What was known of these series at `when`, or what is known now."""
    position = {one.id: at for at, one in enumerate(series)}
    query = select(table.c.series_id, table.c.period, table.c.value, table.c.status, table.c.flag)
    query = query.order_by(table.c.series_id, table.c.period, table.c.known_at, table.c.serial)
    if when is not None:
        query = query.where(table.c.known_at <= when)
    parts = []
    for chunk in bulk.chunks(position):
        if rows := connection.execute(query.where(table.c.series_id.in_(chunk))).all():
            ids, period, value, status, flag = zip(*rows, strict=True)
            row = np.array([position[one] for one in ids])
            parts.append((row, np.array(period), np.array(value, float), np.array(status), np.array(flag, object)))
    if not parts:
        return Observations.concat([])
    return Observations.build(series, *(np.concatenate(column) for column in zip(*parts, strict=True)))


def versions(connection: Connection, series_id: str, revised_only: bool = False) -> list[Version]:
    """Everything that was ever said about a series, by period and then as it became known."""
    own = table.c.series_id == series_id
    query = select(table).where(own).order_by(table.c.period, table.c.known_at, table.c.serial)
    if revised_only:
        revised = select(table.c.period).where(own).group_by(table.c.period).having(func.count() > 1)
        query = query.where(table.c.period.in_(revised))
    return [
        Version(row.period, row.known_at, row.value, Status(row.status), row.flag) for row in connection.execute(query)
    ]


def add(connection: Connection, figures: Observations, known_at: datetime, serials: Mapping[str, int]) -> None:
    ids = np.array([one.id for one in figures.series], object)[figures.row].tolist()
    serial = np.array([serials[one.id] for one in figures.series], np.int64)[figures.row].tolist()
    values = bulk.nullable(figures.value)
    stamp = repeat(microseconds(known_at))
    rows = zip(ids, figures.period.tolist(), serial, stamp, values, figures.status.tolist(), figures.flag, strict=False)
    bulk.insert(connection, table, list(rows))
