"""Arrays that one refresh of the forecasts leaves for the next. It is only a cache, and may be emptied at any time."""

import io
from collections.abc import Collection, Iterator, Mapping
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


class _Arrays(Mapping[str, Array]):
    """Each is unpacked when it is asked for. One that cannot be read counts as absent."""

    def __init__(self, packed: Mapping[str, bytes]) -> None:
        self._packed = packed

    def __getitem__(self, key: str) -> Array:
        try:
            return np.asarray(np.load(io.BytesIO(zstd.decompress(self._packed[key])), allow_pickle=False))
        except (DecompressionError, ValueError, EOFError):
            raise KeyError(key) from None

    def __iter__(self) -> Iterator[str]:
        return iter(self._packed)

    def __len__(self) -> int:
        return len(self._packed)


def load(connection: Connection, group: Group) -> Mapping[str, Array]:
    rows = connection.execute(select(table.c.key, table.c.content).where(_is_of(group)))
    return _Arrays({key: bytes(content) for key, content in rows})


def packed(values: Array) -> bytes:
    """For `add`. It takes a while, so call it outside the transaction."""
    np.save(buffer := io.BytesIO(), np.ascontiguousarray(values), allow_pickle=False)
    return bytes(zstd.compress(buffer.getbuffer(), level=1))


def add(connection: Connection, group: Group, contents: Mapping[str, bytes]) -> None:
    bulk.upsert(connection, table, [(*group, key, content) for key, content in contents.items()])


def keep_only(connection: Connection, group: Group, keys: Collection[str]) -> None:
    connection.execute(delete(table).where(_is_of(group), ~bulk.among(connection, table.c.key, keys)))


def keep_kinds(connection: Connection, dataset: str, kinds: Collection[str]) -> None:
    """Other weekdays of a kind stay, since the weeks of a daily stock or rate come round to each of them again."""
    connection.execute(delete(table).where(table.c.dataset == dataset, table.c.kind.not_in(kinds)))


def clear(connection: Connection) -> None:
    connection.execute(delete(table))


def _is_of(group: Group) -> ColumnElement[bool]:
    return (table.c.dataset == group.dataset) & (table.c.kind == group.kind) & (table.c.weekday == group.weekday)
