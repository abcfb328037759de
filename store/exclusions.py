"""Periods that an analyst left out of the baseline."""

from collections.abc import Iterable
from datetime import datetime

from sqlalchemy import Connection, insert, or_, select, update

from forenote.core.records import Bools, Observations
from forenote.store.tables.monitor import exclusions as table


def mask(connection: Connection, figures: Observations, when: datetime | None = None) -> Bools:
    """Which of these figures are left out now, or were at `when`."""
    query = select(table.c.series_id, table.c.period)
    if when is None:
        query = query.where(table.c.lifted_at.is_(None))
    else:
        query = query.where(table.c.known_at <= when, or_(table.c.lifted_at.is_(None), table.c.lifted_at > when))
    return figures.among(connection.execute(query))


def add(
    connection: Connection, series_id: str, periods: Iterable[int], author: str, reason: str, now: datetime
) -> None:
    present = select(table.c.period).where(table.c.series_id == series_id, table.c.lifted_at.is_(None))
    for period in sorted(set(periods) - set(connection.scalars(present))):
        row = {"series_id": series_id, "period": period, "known_at": now, "author": author, "reason": reason}
        connection.execute(insert(table), row)


def lift(connection: Connection, series_id: str, periods: Iterable[int], now: datetime) -> None:
    chosen = (table.c.series_id == series_id, table.c.period.in_(list(periods)), table.c.lifted_at.is_(None))
    connection.execute(update(table).where(*chosen).values(lifted_at=now))


def by_author(connection: Connection, author: str) -> set[tuple[str, int]]:
    """The series and periods that this author left out, and that still are."""
    query = select(table.c.series_id, table.c.period).where(table.c.author == author, table.c.lifted_at.is_(None))
    return {(row.series_id, row.period) for row in connection.execute(query)}
