"""Arrays that one refresh of the forecasts leaves for the next. It is only a cache, and may be emptied at any time."""

import io
from collections.abc import Collection, Iterator, Mapping, MutableMapping
from typing import Any, NamedTuple

import numpy as np
from cramjam import DecompressionError, zstd
from numpy.typing import NDArray
from sqlalchemy import ColumnElement, Connection, delete, select

from forenote.store import bulk
from forenote.store.tables.forecasts import forecast_cache as table

Array = NDArray[Any]


class Group(NamedTuple):
    """Entries that are read together: a source's figures, or the backtest of one of its tables."""

    dataset: str
    kind: str
    weekday: int = 0
    """On which the table's weeks begin."""


class Entries(MutableMapping[str, Array]):
    """They stay packed in memory. One that cannot be unpacked counts as absent."""

    def __init__(self, packed: Mapping[str, bytes] | None = None) -> None:
        self._packed = dict(packed or {})
        self.used: set[str] = set()
        """The keys that were read."""
        self.new: dict[str, bytes] = {}

    def __getitem__(self, key: str) -> Array:
        try:
            values = np.load(io.BytesIO(zstd.decompress(self._packed[key])), allow_pickle=False)
        except (DecompressionError, ValueError, EOFError):
            raise KeyError(key) from None
        self.used.add(key)
        return np.asarray(values)

    def __setitem__(self, key: str, values: Array) -> None:
        np.save(buffer := io.BytesIO(), np.ascontiguousarray(values), allow_pickle=False)
        self._packed[key] = self.new[key] = bytes(zstd.compress(buffer.getbuffer(), level=1))

    def __delitem__(self, key: str) -> None:
        del self._packed[key]
        self.used.discard(key)
        self.new.pop(key, None)

    def clear(self) -> None:
        self._packed, self.used, self.new = {}, set(), {}

    def __iter__(self) -> Iterator[str]:
        return iter(self._packed)

    def __len__(self) -> int:
        return len(self._packed)


def load(connection: Connection, group: Group) -> Entries:
    rows = connection.execute(select(table.c.key, table.c.content).where(_is_of(group)))
    return Entries({key: bytes(content) for key, content in rows})


def save(connection: Connection, group: Group, entries: Entries) -> None:
    """Add the new ones, and delete the group's others that were not used."""
    connection.execute(delete(table).where(_is_of(group), ~bulk.among(connection, table.c.key, entries.used)))
    bulk.upsert(connection, table, [(*group, key, content) for key, content in entries.new.items()])


def keep_kinds(connection: Connection, dataset: str, kinds: Collection[str]) -> None:
    """Other weekdays of a kind stay, since the weeks of a daily stock or rate come round to each of them again."""
    connection.execute(delete(table).where(table.c.dataset == dataset, table.c.kind.not_in(kinds)))


def clear(connection: Connection) -> None:
    connection.execute(delete(table))


def _is_of(group: Group) -> ColumnElement[bool]:
    return (table.c.dataset == group.dataset) & (table.c.kind == group.kind) & (table.c.weekday == group.weekday)
