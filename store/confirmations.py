"""Doubted figures that an analyst vouched for. A confirmation holds for that figure, and not for its revision."""

from datetime import datetime

import numpy as np
from sqlalchemy import Connection, insert, select

from forenote.core.records import Bools, Observations
from forenote.store.tables.decisions import confirmations as table


def mask(connection: Connection, figures: Observations, when: datetime | None = None) -> Bools:
    """Which of these figures are confirmed now, or were at `when`."""
    query = select(table.c.series_id, table.c.period, table.c.value)
    position = {one.id: at for at, one in enumerate(figures.series)}
    marked = np.zeros(len(figures), bool)
    for series_id, period, value in connection.execute(query.where(table.c.known_at <= when) if when else query):
        if (at := position.get(series_id)) is not None:
            own = slice(figures.bounds[at], figures.bounds[at + 1])
            marked[own] |= (figures.period[own] == period) & (figures.value[own] == value)
    return marked


def add(connection: Connection, figures: Observations, now: datetime) -> None:
    """Confirming a figure again changes nothing."""
    new = figures.take(~mask(connection, figures))
    for row, period, value in zip(new.row.tolist(), new.period.tolist(), new.value.tolist(), strict=True):
        connection.execute(insert(table).values(series_id=new.series[row].id, period=period, value=value, known_at=now))
