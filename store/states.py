"""What the engine needs to go on with a series: checkpoints of its memory, and where its episodes stand.

Both are caches of the figures and events. They are plain numbers and JSON, never pickles.
"""

import json
from collections.abc import Collection, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from cramjam import snappy
from sqlalchemy import Connection, delete, func, select, tuple_

from forenote.core.records import Series
from forenote.core.verdicts import Event
from forenote.store import bulk
from forenote.store.tables.monitor import checkpoints, ledgers, progress

LedgerHead = tuple[int, tuple[Event, ...]]
"""How many events a series has had, and the last standing one of each rule."""

_WORD = 8


class Checkpoint(NamedTuple):
    series_id: str
    period: int
    memory: bytes


def checkpoints_before(connection: Connection, periods: Mapping[str, int]) -> dict[str, Checkpoint]:
    """Each series' last checkpoint before the period given for it."""
    found = {}
    for period, ids in bulk.by_value(periods).items():
        last = select(checkpoints.c.series_id, func.max(checkpoints.c.period)).group_by(checkpoints.c.series_id)
        last = last.where(bulk.among(connection, checkpoints.c.series_id, ids), checkpoints.c.period < period)
        query = select(checkpoints).where(tuple_(checkpoints.c.series_id, checkpoints.c.period).in_(last))
        for key, day, memory in chain.from_iterable(bulk.rows(connection, query, 1000)):
            found[key] = Checkpoint(key, day, _unpacked(memory))
    return found


def add_checkpoints(connection: Connection, new: Sequence[Checkpoint], keep_from: Mapping[str, int]) -> None:
    """Those before `keep_from` make way, and so do any that a new one replaces. A series' new ones come in order."""
    first_new = {checkpoint.series_id: checkpoint.period for checkpoint in reversed(new)}
    for (first, stop), ids in bulk.by_value({key: (keep_from[key], day) for key, day in first_new.items()}).items():
        own, period = bulk.among(connection, checkpoints.c.series_id, ids), checkpoints.c.period
        connection.execute(delete(checkpoints).where(own, (period < first) | (period >= stop)))
    bulk.insert(connection, checkpoints, [(key, day, _packed(memory)) for key, day, memory in new])


def forget_checkpoints(connection: Connection, since: Mapping[str, int]) -> None:
    """Each series' checkpoints from the period given for it on."""
    for period, ids in bulk.by_value(since).items():
        own = bulk.among(connection, checkpoints.c.series_id, ids)
        connection.execute(delete(checkpoints).where(own, checkpoints.c.period >= period))


def ledger_heads(connection: Connection, series: Collection[Series]) -> dict[str, LedgerHead]:
    """Of those series that have had events."""
    known = {member.id: member for member in series}
    query = select(ledgers).where(bulk.among(connection, ledgers.c.series_id, known))
    return {
        key: (events, tuple(Event.from_plain(known[key], plain) for plain in json.loads(latest)))
        for key, events, latest in (connection.execute(query).all() if known else ())
    }


def save_ledger_heads(connection: Connection, new: Mapping[str, LedgerHead]) -> None:
    rows = [(key, events, json.dumps([event.plain() for event in latest])) for key, (events, latest) in new.items()]
    bulk.upsert(connection, ledgers, rows, distinct=True)


def fingerprints(connection: Connection) -> dict[str, str]:
    """Of the version and rules under which each series was last judged."""
    return {key: mark for key, mark in connection.execute(select(progress.c.series_id, progress.c.fingerprint))}  # noqa: C416


def _packed(memory: bytes) -> bytes:
    """The first bytes of all its numbers, then their second, and so on, which compresses a quarter better."""
    whole = len(memory) - len(memory) % _WORD
    planes = np.frombuffer(memory, np.uint8, whole).reshape(-1, _WORD).T.tobytes()
    return bytes(snappy.compress_raw(planes + memory[whole:]))


def _unpacked(packed: bytes) -> bytes:
    planes = bytes(snappy.decompress_raw(packed))
    whole = len(planes) - len(planes) % _WORD
    return np.frombuffer(planes, np.uint8, whole).reshape(_WORD, -1).T.tobytes() + planes[whole:]
