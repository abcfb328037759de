"""Judged figures over chosen spans of periods, without the detectors' statistics, which are slow to read."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, select

from forenote.core.records import Observations, Series
from forenote.core.verdicts import Verdicts
from forenote.store import bulk
from forenote.store.tables.monitor import verdicts as table

ALWAYS = (-(10**6), 10**6)


def load(connection: Connection, spans: Iterable[tuple[Sequence[Series], int, int]]) -> Verdicts:
    """Each span is some series with a first and a last period. They may overlap."""
    names = ("series_id", "period", "value", "status", "expected", "low", "high", "note")
    known: dict[str, Series] = {}
    rows: list[Any] = []
    for series, first, last in spans:
        known |= (own := {one.id: one for one in series})
        query = select(*(table.c[name] for name in names)).where(table.c.period.between(first, last))
        for chunk in bulk.chunks(own):
            rows += connection.execute(query.where(table.c.series_id.in_(chunk))).all()
    ids, *columns = zip(*rows, strict=True) if rows else [()] * len(names)
    position = {key: at for at, key in enumerate(known)}
    row, numbers = np.array([position[key] for key in ids], np.int64), np.array(columns, float)
    _, kept = np.unique((row << 32) + numbers[0].astype(np.int64), return_index=True)
    period, value, status, expected, low, high, note = numbers[:, kept]
    figures = Observations.build(list(known.values()), row[kept], period, value, status)
    return Verdicts(figures, expected, low, high, note.astype(np.int64), {})
