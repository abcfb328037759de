"""Series, and how far each has been reported."""

import json
from collections.abc import Collection, Iterable, Sequence
from functools import lru_cache
from itertools import chain, starmap
from sys import intern
from typing import Any

import numpy as np
import orjson
from sqlalchemy import ColumnElement, Connection, Text, cast, delete, select

from forenote.core.periods import Frequency
from forenote.core.records import Bools, Description, Ints, Measure, Role, Series
from forenote.store import bulk
from forenote.store.tables import schema
from forenote.store.tables.monitor import observations, progress, series

NO_FIGURE = 0
"""The `period` of a series whose figures have all been withdrawn."""
NEVER = -(1 << 30)
"""Earlier than any period."""

COLUMNS = (
    *series.c["id", "dataset", "indicator", "frequency"],
    cast(series.c.labels, Text),
    *(series.c[name] for name in Description._fields),
)
"""What `from_row` reads."""

_FREQUENCIES = {member.value: member for member in Frequency}
_ROLES = {member.value: member for member in Role}
_MEASURES = {member.value: member for member in Measure}
_PROGRESS = np.dtype(
    [(column.name, object if isinstance(column.type, Text) else np.int64) for column in progress.columns]
)


def numbers(ids: Iterable[str]) -> Ints:
    """The keys under which these series' figures are stored. Each is its id's 64 bits, and they sort as the ids do."""
    unsigned = np.frombuffer(bytes.fromhex("".join(ids)), ">u8")
    signed: Ints = (unsigned ^ np.uint64(1 << 63)).astype(np.int64)
    return signed


def has_series(connection: Connection, column: ColumnElement[int], ids: Iterable[str]) -> ColumnElement[bool]:
    """A column of such numbers holds one of these series."""
    return bulk.among(connection, column, numbers(ids).tolist())


def positions(ids: Iterable[str], found: Ints) -> Ints:
    """For each of the numbers that a query has `found`, the place of its series among the `ids` that it asked for."""
    own = numbers(ids)
    order = np.argsort(own)
    return order[np.searchsorted(own[order], found)]


class SeriesProgress:
    """Rows of the `progress` table as columns, which is much quicker for a large release. Times are microseconds.

    No other transaction can change these series until this one ends. One without a row has the serial 0.
    """

    def __init__(self, connection: Connection, ids: Collection[str]) -> None:
        query = select(progress).where(bulk.among(connection, progress.c.series_id, ids))
        found = list(chain.from_iterable(bulk.rows(connection, query.order_by(progress.c.series_id).with_for_update())))
        absent = sorted(set(ids).difference(row[0] for row in found))
        self._table = np.array(found + [(key, 0, NO_FIGURE, 0, 0, 0, NEVER, "", 0, "") for key in absent], _PROGRESS)
        self.ids: list[str] = self._table["series_id"].tolist()
        self.position = {key: at for at, key in enumerate(self.ids)}
        (self.serial, self.period, self.known_at, self.changed_at, self.given_from, self.given_to, self.given_digest,
         self.version, self.fingerprint) = (self._table[name] for name in progress.c.keys()[1:])  # fmt: skip

    def rows(self, ids: Collection[str]) -> Ints:
        return np.fromiter(map(self.position.__getitem__, ids), np.int64, len(ids))

    def save(self, connection: Connection, which: Bools) -> None:
        bulk.upsert(connection, progress, self._table[which].tolist(), distinct=True)


def from_row(row: Sequence[Any]) -> Series:
    """From a row that begins with COLUMNS."""
    key, dataset, indicator, frequency, labels, role, origin, place, total, derived, new, measure = row[:12]
    names = intern(dataset), intern(indicator), _FREQUENCIES[frequency], tuple(starmap(_label, orjson.loads(labels)))
    return Series(
        *names, _ROLES[role], origin, place, bool(total), bool(derived), bool(new), _MEASURES[measure], (names, key)
    )


@lru_cache(1 << 12)
def _label(column: str, value: str) -> tuple[str, str]:
    """Thousands of series share each label, and so its memory."""
    return column, value


def find(connection: Connection, *conditions: ColumnElement[bool]) -> list[Series]:
    """All series, or those that meet conditions on the `series` table, by dataset and title."""
    query = select(*COLUMNS).where(*conditions).order_by(series.c.dataset, series.c.title, series.c.id)
    return [from_row(row) for rows in bulk.rows(connection, query) for row in rows]


def by_id(connection: Connection, ids: Iterable[str]) -> dict[str, Series]:
    query = select(*COLUMNS).where(bulk.among(connection, series.c.id, ids)).order_by(series.c.id)
    return {row[0]: from_row(row) for rows in bulk.rows(connection, query) for row in rows}


def of_dataset(connection: Connection, dataset: str) -> list[Series]:
    return find(connection, series.c.dataset == dataset)


def descriptions(connection: Connection, ids: Collection[str]) -> dict[str, Description]:
    columns = (series.c[name] for name in Description._fields)
    query = select(series.c.id, *columns).where(bulk.among(connection, series.c.id, ids))
    return {row[0]: Description(*row[1:]) for row in connection.execute(query).all()} if ids else {}


def save(connection: Connection, given: Sequence[Series]) -> None:
    rows = [
        (own.id, own.dataset, own.indicator, own.frequency.value, json.dumps(own.labels), own.title, *own.description,
         number)
        for own, number in zip(given, numbers(member.id for member in given).tolist(), strict=True)
    ]  # fmt: skip
    bulk.upsert(connection, series, rows, distinct=True)


def remove(connection: Connection, ids: Collection[str]) -> None:
    """Leave no trace of these series. Only a derived sum is ever removed."""
    if not ids:
        return
    connection.execute(delete(observations).where(has_series(connection, observations.c.series_number, ids)))
    for table in schema().tables.values():
        key = series.c.id if table is series else table.c.get("series_id")
        if key is not None:
            connection.execute(delete(table).where(bulk.among(connection, key, ids)))


def lock_progress(connection: Connection, ids: Collection[str]) -> None:
    """No other transaction can change these series until this one ends."""
    SeriesProgress(connection, ids)
