"""The engine's states in the store. They are plain numbers and JSON, never pickles.

Every new period rewrites its series' state, so the numbers are compressed, to about half.
"""

import json
from collections.abc import Mapping, Sequence

from cramjam import snappy
from sqlalchemy import Connection, select

from forenote.core.records import Series
from forenote.core.verdicts import Event
from forenote.detectors.rules import Policy
from forenote.store import bulk
from forenote.store.tables.monitor import states as table
from forenote.streams.engine import State, fingerprint


def load(connection: Connection, series: Sequence[Series], policy: Policy) -> dict[str, State]:
    """Those states that this version made under today's rules."""
    known, found = {one.id: one for one in series}, {}
    for chunk in bulk.chunks(known):
        for key, mark, period, events, latest, memory in connection.execute(
            select(table).where(table.c.series_id.in_(chunk))
        ):
            one = known[key]
            if mark == fingerprint(policy(one), one.role):
                last = tuple(Event.from_plain(one, plain) for plain in json.loads(latest))
                found[key] = State(mark, period, bytes(snappy.decompress_raw(memory)), events, last)
    return found


def save(connection: Connection, states: Mapping[str, State]) -> None:
    rows = [
        (
            key,
            one.fingerprint,
            one.period,
            one.events,
            json.dumps([event.plain() for event in one.latest]),
            bytes(snappy.compress_raw(one.memory)),
        )
        for key, one in states.items()
    ]
    bulk.upsert(connection, table, rows)


def stale(connection: Connection, series: Sequence[Series], policy: Policy) -> list[Series]:
    """The series whose state is absent, or was made by another version or under other rules."""
    marks = {key: mark for key, mark in connection.execute(select(table.c.series_id, table.c.fingerprint))}  # noqa: C416
    return [one for one in series if marks.get(one.id) != fingerprint(policy(one), one.role)]
