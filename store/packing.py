"""A table of figures as bytes, whole or as what differs from its next version. Stored rows depend on this layout."""

import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import compress
from typing import Any

import numpy as np
from cramjam import zstd
from numpy.typing import NDArray

from forenote.core.periods import Frequency
from forenote.core.records import Measure, Observations, Role, Series, no_flags
from forenote.core.scopes import ALL_TIME, Window, within

Details = dict[str, Any]
"""What else is remembered of a table, as JSON values."""

_ABSENT = -1
"""In a delta, the status of a cell that only the next version has."""
_SMALL_INTEGERS = (np.int8, np.int16, np.int32)
_SMALL_COUNTS = (np.uint8, np.uint16, np.float32)
_NARROWED_AT_ONCE = 1 << 16


def pack(table: Observations, details: Mapping[str, Any], with_keys: bool = True) -> bytes:
    """NumPy arrays one after another, each in the smallest type that holds it, compressed, and never pickled.

    The series' keys make it quicker to unpack. They do not compress, and would be most of a delta.
    """
    flagged = table.flagged
    flags: dict[str, int] = {}
    codes = np.array([flags.setdefault(flag, len(flags)) for flag in table.flag[flagged].tolist()], np.int32)
    described = [
        (
            each.key if with_keys else None,
            each.dataset,
            each.indicator,
            each.frequency,
            each.labels,
            *each.description[:4],
        )
        + (() if each.measure is Measure.FLOW else (each.measure,))
        for each in table.series
    ]
    head = np.frombuffer(json.dumps([described, list(flags), details]).encode(), np.uint8)
    steps = np.empty(len(table), np.int32)
    steps[:1] = table.period[:1]
    np.subtract(table.period[1:], table.period[:-1], out=steps[1:], casting="unsafe")
    steps, value = _smallest(steps, _SMALL_INTEGERS), _smallest(table.value, _SMALL_COUNTS)
    buffer = io.BytesIO()
    for column in (head, table.bounds, steps, value, table.status, np.diff(flagged, prepend=0), codes):
        np.save(buffer, column, allow_pickle=False)
    if table.has_bases:
        np.save(buffer, _smallest(table.base, _SMALL_COUNTS), allow_pickle=False)
    return bytes(zstd.compress(buffer.getbuffer(), level=1))


def _smallest(column: NDArray[Any], types: Sequence[type[np.generic]]) -> NDArray[Any]:
    """In the first of the types from which every bit comes back."""
    parts = [column[start : start + _NARROWED_AT_ONCE] for start in range(0, len(column), _NARROWED_AT_ONCE)]
    with np.errstate(invalid="ignore", over="ignore"):
        for small in types:
            if all(part.astype(small).astype(column.dtype).tobytes() == part.tobytes() for part in parts):
                return column.astype(small)
    return column


def unpack(packed: bytes, window: Window = (ALL_TIME,)) -> tuple[Observations, Details]:
    """The figures in the window, which alone take memory.

    Its series go by their names alone, since a rename can be taken back. `renames.resolve` gives them their ids.
    """
    buffer = zstd.decompress(packed)
    head, bounds, steps, value, status, flagged, codes = (np.load(buffer) for _ in range(7))
    base = np.load(buffer) if buffer.tell() < len(buffer) else value[:0]
    del buffer
    described, flags, details = json.loads(head.tobytes())
    period, flagged = np.cumsum(steps, dtype=np.int32), np.cumsum(flagged)
    if not (inside := within(period, window)).all():
        chosen = np.flatnonzero(inside)
        period, value, status, base = period[chosen], value[chosen], status[chosen], base[chosen] if len(base) else base
        bounds = np.searchsorted(chosen, bounds)
        flagged, codes = np.searchsorted(chosen, flagged[inside[flagged]]), codes[inside[flagged]]
    flag = no_flags(len(value))
    if len(flagged):
        flag = flag.copy()
        flag[flagged] = np.array(flags, object)[codes]
    lengths = np.diff(bounds)
    series = tuple([_series(*names) for names in compress(described, lengths.tolist())])
    row = np.repeat(np.arange(len(series)), lengths[lengths > 0])
    value, base = (column.astype(np.float64, copy=False) for column in (value, base))
    return Observations(series, row, period.astype(np.int64), value, status, flag, base), details


def _series(key: str | None, dataset: str, indicator: str, frequency: str, labels: list[Any], *more: Any) -> Series:
    series = _shared_series(dataset, indicator, frequency, tuple(map(tuple, labels)), *more)
    if key:
        vars(series)["key"] = key  # It takes longer to work out than all the rest.
    return series


@lru_cache(maxsize=1 << 16)
def _shared_series(
    dataset: str,
    indicator: str,
    frequency: str,
    labels: tuple[tuple[str, str], ...],
    role: str,
    origin: str | None,
    place: str | None,
    total: bool,
    measure: str = Measure.FLOW,
) -> Series:
    """A table's versions and a folder's files name the same series again and again."""
    return Series(
        dataset, indicator, Frequency(frequency), labels, Role(role), origin, place, total, measure=Measure(measure)
    )


def delta(version: Observations, following: Observations) -> Observations:
    """What `patched` needs to get a version back from the one that follows it."""
    version, following = _by_name(version), _by_name(following)
    at, only_later = following.locate(version), np.ones(len(following) + 1, bool)
    only_later[at] = False  # The last place takes the cells that were not found.
    absent = following.take(only_later[:-1]).blanked()
    absent = replace(absent, status=np.full(len(absent), _ABSENT, np.int8))
    return Observations.concat([version.take(~version.repeats(following, at)), absent])


def parts_of(packed_delta: Observations) -> tuple[Observations, Observations]:
    """The cells to take out, and then those to put in. A renamed series has some of each for the same periods."""
    absent = packed_delta.status == _ABSENT
    return packed_delta.take(absent), packed_delta.take(~absent)


def patched(following: Observations, parts: Sequence[Observations]) -> Observations:
    """An earlier version, from the `parts_of` each delta on the way back to it."""
    table = Observations.concat([following, *parts])
    return table.take(table.status != _ABSENT)


def _by_name(table: Observations) -> Observations:
    if all(series.id == series.key for series in table.series):
        return table
    return table.renamed([replace(series, renamed=None) for series in table.series])
