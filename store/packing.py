"""A table of figures as bytes, whole or as what differs from its next version. Stored rows depend on this layout."""

import io
import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from cramjam import zstd

from forenote.core.periods import Frequency
from forenote.core.records import Measure, Observations, Role, Series

Details = dict[str, Any]
"""What else is remembered of a table, as JSON values."""

_ABSENT = -1
"""In a delta, the status of a cell that only the next version has."""


def pack(table: Observations, details: Mapping[str, Any]) -> bytes:
    """NumPy arrays one after another, compressed, and never pickled."""
    flagged = np.flatnonzero(table.flag != "")
    flags: dict[str, int] = {}
    codes = np.array([flags.setdefault(flag, len(flags)) for flag in table.flag[flagged].tolist()], np.int32)
    described = [
        (each.key, each.dataset, each.indicator, each.frequency, each.labels, *each.description[:4])
        + (() if each.measure is Measure.FLOW else (each.measure,))
        for each in table.series
    ]
    head = np.frombuffer(json.dumps([described, list(flags), details]).encode(), np.uint8)
    steps, buffer = np.diff(table.period, prepend=0).astype(np.int32), io.BytesIO()
    for column in (head, table.bounds, steps, table.value, table.status, np.diff(flagged, prepend=0), codes):
        np.save(buffer, column, allow_pickle=False)
    if table.has_bases:
        np.save(buffer, table.base, allow_pickle=False)
    return bytes(zstd.compress(buffer.getbuffer(), level=1))


def unpack(packed: bytes) -> tuple[Observations, Details]:
    """Its series go by their names alone, since a rename can be taken back. `renames.resolve` gives them their ids."""
    buffer = io.BytesIO(zstd.decompress(packed))
    size = buffer.seek(0, io.SEEK_END)
    buffer.seek(0)
    head, bounds, steps, value, status, flagged, codes = (np.load(buffer) for _ in range(7))
    base = np.load(buffer) if buffer.tell() < size else value[:0]
    described, flags, details = json.loads(head.tobytes())
    series = tuple(
        Series(dataset, indicator, Frequency(frequency), tuple(map(tuple, labels)), Role(role), origin, place, total,
               measure=Measure(measure[0]) if measure else Measure.FLOW)
        for _, dataset, indicator, frequency, labels, role, origin, place, total, *measure in described
    )  # fmt: skip
    del buffer
    flag = np.broadcast_to(np.array("", object), len(value))  # Most tables have no flag, and this takes no memory.
    if flags:
        flag = flag.copy()
        flag[np.cumsum(flagged)] = np.array(flags, object)[codes]
    row = np.repeat(np.arange(len(series)), np.diff(bounds))
    return Observations(series, row, np.cumsum(steps, dtype=np.int64), value, status, flag, base), details


def delta(version: Observations, following: Observations) -> Observations:
    """What `patched` needs to get a version back from the one that follows it."""
    version, following = _by_name(version), _by_name(following)
    at, only_later = following.locate(version), np.ones(len(following), bool)
    only_later[at[at >= 0]] = False
    absent = following.take(only_later).blanked()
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
