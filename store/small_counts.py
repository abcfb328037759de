"""The counts that are small enough to be masked, in every version, with the time for which each stood."""

from datetime import datetime

import numpy as np
from numpy.typing import NDArray
from sqlalchemy import BigInteger, ColumnElement, Connection, case, func, literal, select, type_coerce

from forenote.core.records import Role
from forenote.store import bulk
from forenote.store.tables.monitor import observations, series

FOR_EVER = 1 << 62


FIELDS = np.dtype(
    [("series", "i8"), ("period", "i8"), ("value", "f8"), ("known_at", "i8"), ("replaced_at", "i8"), ("cell", "i8")]
)
"""Of one version of a reported figure: its series' number, and times in microseconds.

It is replaced `FOR_EVER` while it stands. `cell` is left for the caller.
"""
Counts = NDArray[np.void]


def find(connection: Connection, dataset: str, below: int, first: int, last: int) -> Counts:
    """Those of the periods from `first` to `last`."""
    own, later = observations.c, observations.alias().c
    replaced_at = select(func.min(type_coerce(later.known_at, BigInteger))).where(
        later.series_number == own.series_number, later.period == own.period, later.serial > own.serial
    )
    # Only a current version has a verdict's note, which spares most rows the search for a later one.
    until = func.coalesce(case((own.note.is_(None), replaced_at.scalar_subquery())), literal(FOR_EVER, BigInteger))
    query = select(own.series_number, own.period, own.value, own.known_at, until, literal(0))
    found = bulk.rows(connection, query.where(*_small(dataset, below), own.period.between(first, last)))
    return np.concatenate([np.empty(0, FIELDS), *(np.array(rows, FIELDS) for rows in found)])


def numbers(connection: Connection, dataset: str) -> dict[str, int]:
    """By id, the series that can have one."""
    found = bulk.rows(connection, select(series.c.id, series.c.number).where(*_reported(dataset)))
    return {key: number for rows in found for key, number in rows}


def exist(connection: Connection, dataset: str, below: int) -> bool:
    return connection.scalar(select(observations.c.period).where(*_small(dataset, below)).limit(1)) is not None


def first_known(connection: Connection, dataset: str, below: int) -> datetime | None:
    """When the source first had one."""
    earliest: datetime | None = connection.scalar(
        select(func.min(observations.c.known_at)).where(*_small(dataset, below))
    )
    return earliest


def _small(dataset: str, below: int) -> list[ColumnElement[bool]]:
    own = observations.c
    return [*_reported(dataset), own.series_number == series.c.number, own.value > 0, own.value < below]


def _reported(dataset: str) -> list[ColumnElement[bool]]:
    return [series.c.dataset == dataset, series.c.role == Role.COUNT.value, ~series.c.derived]
