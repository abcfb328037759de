"""Releases that the gate holds, and each source's tables as they last passed it."""

import io
import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime
from enum import StrEnum
from typing import Any
from uuid import uuid4

import numpy as np
from cramjam import zstd
from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, update

from forenote.core.periods import Frequency
from forenote.core.records import Observations, Role, Series
from forenote.store import bulk
from forenote.store.series import NO_FIGURE
from forenote.store.tables import monitor
from forenote.store.tables.gate import holds, passed_tables

Details = dict[str, Any]
"""What else the gate remembers of a table, as JSON values."""

_LISTED = 100


class HoldState(StrEnum):
    HELD = "held"
    ACCEPTED = "accepted"
    DISCARDED = "discarded"
    MENDED = "mended"
    """A later version passed, or the file was taken away."""
    REPLACED = "replaced"
    """A later version was held in its turn."""


@dataclass(frozen=True)
class Hold:
    """A row of the `holds` table, without the figures."""

    id: str
    source: str
    name: str
    state: HoldState
    held_at: datetime
    findings: Sequence[Sequence[str]]
    renames: Sequence[Sequence[str]]
    decided_at: datetime | None
    decided_by: str | None

    @property
    def title(self) -> str:
        return f"{self.source}, {self.name}" if self.name else self.source


def standing(connection: Connection, source: str | None = None) -> list[Hold]:
    return _find(connection, holds.c.state == HoldState.HELD.value, *([holds.c.source == source] if source else []))


def decided(connection: Connection) -> list[Hold]:
    """The latest ones."""
    return _find(connection, holds.c.state != HoldState.HELD.value, limit=_LISTED)


def by_id(connection: Connection, start: str, lock: bool = False) -> list[Hold]:
    """Those whose id starts so. With `lock`, no other transaction can decide them until this one ends."""
    if lock:
        connection.execute(select(holds.c.id).where(holds.c.id.startswith(start, autoescape=True)).with_for_update())
    return _find(connection, holds.c.id.startswith(start, autoescape=True), limit=2)


def withheld(connection: Connection, source: str) -> set[str]:
    """The names of the source's tables whose last version is held or was discarded."""
    states = (HoldState.HELD.value, HoldState.DISCARDED.value)
    query = select(holds.c.name).where(
        holds.c.source == source, holds.c.state.in_(states), holds.c.figures.is_not(None)
    )
    return set(connection.scalars(query))


def add(
    connection: Connection,
    source: str,
    name: str,
    findings: Sequence[Sequence[str]],
    renames: Sequence[Sequence[str]],
    figures: Observations,
    details: Details,
    now: datetime,
) -> str:
    """It takes the place of the table's earlier hold."""
    supersede(connection, source, [name], HoldState.REPLACED, now)
    key = uuid4().hex[:16]
    row = {"id": key, "source": source, "name": name, "state": HoldState.HELD.value, "held_at": now}
    said = {"findings": findings, "renames": renames, "figures": _packed(figures, details)}
    connection.execute(insert(holds), row | said)
    return key


def figures_of(connection: Connection, hold: Hold) -> tuple[Observations, Details]:
    return _unpacked(connection.execute(select(holds.c.figures).where(holds.c.id == hold.id)).scalar_one())


def reword(
    connection: Connection, hold: Hold, findings: Sequence[Sequence[str]], renames: Sequence[Sequence[str]]
) -> None:
    connection.execute(update(holds).where(holds.c.id == hold.id).values(findings=findings, renames=renames))


def decide(connection: Connection, hold: Hold, state: HoldState, author: str, now: datetime) -> None:
    """A discarded table keeps its figures until its next version comes."""
    values = {"state": state.value, "decided_at": now, "decided_by": author}
    kept = {} if state is HoldState.DISCARDED else {"figures": None}
    connection.execute(update(holds).where(holds.c.id == hold.id).values(values | kept))


def supersede(connection: Connection, source: str, names: Iterable[str], state: HoldState, now: datetime) -> None:
    """These tables have a later version, or are gone."""
    these = update(holds).where(
        holds.c.source == source, bulk.among(connection, holds.c.name, names), holds.c.figures.is_not(None)
    )
    connection.execute(these.where(holds.c.state == HoldState.HELD.value).values(state=state.value, decided_at=now))
    connection.execute(these.values(figures=None))


def passed(connection: Connection, source: str, name: str) -> tuple[Observations, Details] | None:
    this = (passed_tables.c.source == source, passed_tables.c.name == name)
    found = connection.scalar(select(passed_tables.c.figures).where(*this))
    return _unpacked(found) if found else None


def save_passed(connection: Connection, source: str, name: str, figures: Observations, details: Details) -> None:
    bulk.upsert(connection, passed_tables, [(source, name, _packed(figures, details))])


def forget_passed(connection: Connection, source: str, but: Collection[str] = ()) -> None:
    own = passed_tables.c.source == source
    connection.execute(delete(passed_tables).where(own, ~bulk.among(connection, passed_tables.c.name, but)))


def last_periods(connection: Connection, source: str) -> tuple[dict[str, int], set[str]]:
    """Of the series that a source publishes, each one's last period, and the ids of those in its latest release."""
    progress, series = monitor.progress.c, monitor.series.c
    latest = progress.known_at == func.max(progress.known_at).over()
    query = select(progress.series_id, progress.period, latest).join(monitor.series, series.id == progress.series_id)
    rows = connection.execute(
        query.where(series.dataset == source, ~series.derived, progress.period != NO_FIGURE)
    ).all()
    return {key: period for key, period, _ in rows}, {key for key, _, is_latest in rows if is_latest}


def _find(connection: Connection, *conditions: ColumnElement[bool], limit: int | None = None) -> list[Hold]:
    query = select(*(holds.c[field.name] for field in fields(Hold))).where(*conditions)
    rows = connection.execute(query.order_by(holds.c.held_at.desc(), holds.c.name).limit(limit))
    return [replace(Hold(*row), state=HoldState(row.state)) for row in rows]


def _packed(table: Observations, details: Mapping[str, Any]) -> bytes:
    """NumPy arrays one after another, compressed, and never pickled. Stored rows depend on this layout."""
    flagged = np.flatnonzero(table.flag != "")
    flags: dict[str, int] = {}
    codes = np.array([flags.setdefault(flag, len(flags)) for flag in table.flag[flagged].tolist()], np.int32)
    series = [
        (one.id, one.dataset, one.indicator, one.frequency, one.labels, one.role, one.origin, one.place, one.total)
        for one in table.series
    ]
    head = np.frombuffer(json.dumps([series, list(flags), details]).encode(), np.uint8)
    steps, buffer = np.diff(table.period, prepend=0).astype(np.int32), io.BytesIO()
    for column in (head, table.bounds, steps, table.value, table.status, np.diff(flagged, prepend=0), codes):
        np.save(buffer, column, allow_pickle=False)
    return bytes(zstd.compress(buffer.getbuffer(), level=1))


def _unpacked(packed: bytes) -> tuple[Observations, Details]:
    buffer = io.BytesIO(zstd.decompress(packed))
    head, bounds, steps, value, status, flagged, codes = (np.load(buffer) for _ in range(7))
    described, flags, details = json.loads(head.tobytes())
    series = tuple(
        Series(dataset, indicator, Frequency(frequency), tuple(map(tuple, labels)), Role(role), *rest).with_id(key)
        for key, dataset, indicator, frequency, labels, role, *rest in described
    )
    del buffer
    flag = np.broadcast_to(np.array("", object), len(value))  # Most tables have no flag, and this takes no memory.
    if flags:
        flag = flag.copy()
        flag[np.cumsum(flagged)] = np.array(flags, object)[codes]
    row = np.repeat(np.arange(len(series)), np.diff(bounds))
    return Observations(series, row, np.cumsum(steps, dtype=np.int64), value, status, flag), details
