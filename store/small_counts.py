"""The counts that are small enough to be masked, in every version, with the time for which each stood."""

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from sqlalchemy import BigInteger, ColumnElement, Connection, func, select, type_coerce

from forenote.core.records import Role
from forenote.store import bulk
from forenote.store.tables.monitor import observations, series

FOR_EVER = 1 << 62


class SmallCount(NamedTuple):
    """One version of a reported figure. Times are microseconds."""

    series_id: str
    period: int
    value: float
    known_at: int
    replaced_at: int
    """`FOR_EVER` while it stands."""

    def stands_at(self, microseconds: int) -> bool:
        return self.known_at <= microseconds < self.replaced_at


def find(connection: Connection, dataset: str, below: int, first: int, last: int) -> Iterator[SmallCount]:
    """Those of the periods from `first` to `last`."""
    own, later = observations.c, observations.alias().c
    replaced_at = select(func.min(type_coerce(later.known_at, BigInteger))).where(
        later.series_number == own.series_number, later.period == own.period, later.serial > own.serial
    )
    query = select(series.c.id, own.period, own.value, own.known_at, replaced_at.scalar_subquery())
    for rows in bulk.rows(connection, query.where(*_small(dataset, below), own.period.between(first, last))):
        for series_id, period, value, known_at, until in rows:
            yield SmallCount(series_id, period, value, known_at, FOR_EVER if until is None else until)


def first_known(connection: Connection, dataset: str, below: int) -> datetime | None:
    """When the source first had one."""
    earliest: datetime | None = connection.scalar(
        select(func.min(observations.c.known_at)).where(*_small(dataset, below))
    )
    return earliest


def _small(dataset: str, below: int) -> list[ColumnElement[bool]]:
    reported = series.c.dataset == dataset, series.c.role == Role.COUNT.value, ~series.c.derived
    own = observations.c
    return [*reported, own.series_number == series.c.number, own.value > 0, own.value < below]
