"""Doubted figures that an analyst vouched for. A confirmation holds for that figure, and not for its revision."""

from datetime import datetime

from sqlalchemy import Connection, insert, select

from forenote.core.records import Bools, Observations
from forenote.store.tables.decisions import confirmations as table


def mask(connection: Connection, figures: Observations, when: datetime | None = None) -> Bools:
    """Which of these figures are confirmed now, or were at `when`."""
    query = select(table.c.series_id, table.c.period, table.c.value)
    return figures.among(connection.execute(query.where(table.c.known_at <= when) if when else query))


def add(connection: Connection, figures: Observations, now: datetime) -> None:
    """Confirming a figure again changes nothing."""
    new = figures.take(~mask(connection, figures))
    for row, period, value in zip(new.row.tolist(), new.period.tolist(), new.value.tolist(), strict=True):
        connection.execute(insert(table).values(series_id=new.series[row].id, period=period, value=value, known_at=now))
