"""How far releases have arrived, and how recent each source's figures are."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from typing import NamedTuple

from sqlalchemy import Connection, exists, func, select

from forenote.core.flows import Spans
from forenote.core.periods import Frequency
from forenote.core.records import Frame, Release
from forenote.store import bulk
from forenote.store.series import NO_FIGURE
from forenote.store.tables import microseconds
from forenote.store.tables.monitor import frames, progress, series, spans
from forenote.store.tables.rollups import unsummed


@dataclass(frozen=True)
class Arrival:
    stored: int
    frames: int
    """Zero for a single inbox message."""
    last_at: datetime
    summed: bool
    """The derived sums hold all that its stored frames changed."""

    @property
    def complete(self) -> bool:
        return self.stored >= self.frames and self.summed


@dataclass(frozen=True)
class Reach:
    """Of one source's series of one frequency."""

    frequency: Frequency
    series: int
    period: int
    """The latest."""
    changed_at: datetime


class StoredFrame(NamedTuple):
    """A row of the `frames` table."""

    release_id: str
    position: int
    frames: int
    source: str
    known_at: datetime
    stored_at: datetime
    new_series: int
    added: int
    revised: int
    refused: int


def stored_frames(connection: Connection, ids: Iterable[str]) -> set[tuple[str, int]]:
    """The release and position of each frame that these releases have in the store."""
    query = select(frames.c.release_id, frames.c.position)
    return {(key, at) for key, at in connection.execute(query.where(bulk.among(connection, frames.c.release_id, ids)))}


def add_frames(connection: Connection, new: Sequence[StoredFrame]) -> None:
    rows = [(*frame[:4], microseconds(frame.known_at), microseconds(frame.stored_at), *frame[6:]) for frame in new]
    bulk.insert(connection, frames, rows)


def add_spans(connection: Connection, found: Sequence[tuple[Frame, Spans]]) -> None:
    new: dict[tuple[str, str, int, int], tuple[str, int, int]] = {}
    for frame, own in found:
        for (name, frequency), span in own.items():
            stamp = frame.release.id, frame.index, microseconds(frame.release.known_at)
            new.setdefault((name, frequency.value, *span), stamp)
    if new:
        names, frequencies, _, lasts = (set(column) for column in zip(*new, strict=True))
        query = select(spans.c.dataset, spans.c.frequency, spans.c.first_period, spans.c.last_period)
        alike = spans.c.dataset.in_(names), spans.c.frequency.in_(frequencies), spans.c.last_period >= min(lasts)
        had = {tuple(row) for row in connection.execute(query.where(*alike))}
        rows = [(*key[:2], key[3], *stamp, key[2]) for key, stamp in new.items() if key not in had]
        bulk.insert(connection, spans, rows)


def spans_before(connection: Connection, release: Release, datasets: Iterable[str]) -> Spans:
    """How far the releases before this one took these datasets."""
    keys = (spans.c.dataset, spans.c.frequency)
    query = select(*keys, func.min(spans.c.first_period), func.max(spans.c.last_period)).group_by(*keys)
    earlier = (spans.c.release_id != release.id, spans.c.known_at <= release.known_at)
    rows = connection.execute(query.where(spans.c.dataset.in_(list(datasets)), *earlier))
    return {(name, Frequency(frequency)): (first, last) for name, frequency, first, last in rows}


def arrivals(connection: Connection, ids: Iterable[str]) -> dict[str, Arrival]:
    """Of those releases that have a frame stored."""
    summed = ~exists().where(unsummed.c.release_id == frames.c.release_id)
    query = select(frames.c.release_id, func.count(), func.max(frames.c.frames), func.max(frames.c.stored_at), summed)
    query = query.where(bulk.among(connection, frames.c.release_id, ids)).group_by(frames.c.release_id)
    return {row[0]: Arrival(*row[1:]) for row in connection.execute(query)}


def last_stored(connection: Connection, source: str) -> datetime | None:
    found: datetime | None = connection.scalar(select(func.max(frames.c.stored_at)).where(frames.c.source == source))
    return found


def reach(connection: Connection) -> dict[str, list[Reach]]:
    """By source, the shortest frequency first."""
    keys = (series.c.dataset, series.c.frequency)
    query = select(*keys, func.count(), func.max(progress.c.period), func.max(progress.c.changed_at))
    found: dict[str, list[Reach]] = {}
    query = query.where(~series.c.derived, progress.c.period != NO_FIGURE)
    rows = connection.execute(query.join(progress, progress.c.series_id == series.c.id).group_by(*keys))
    for source, frequency, count, period, changed_at in sorted(rows, key=lambda row: (row[0], Frequency(row[1]).days)):
        found.setdefault(source, []).append(Reach(Frequency(frequency), count, period, changed_at))
    return found


def latest_periods(connection: Connection, series_ids: Iterable[str]) -> dict[str, int]:
    query = select(progress.c.series_id, progress.c.period)
    found = bulk.rows(connection, query.where(bulk.among(connection, progress.c.series_id, series_ids)))
    return dict(chain.from_iterable(found))


def revised(connection: Connection, since: datetime) -> dict[str, int]:
    """How many figures each source has revised."""
    query = select(frames.c.source, func.sum(frames.c.revised)).where(frames.c.known_at > since)
    return {source: int(count) for source, count in connection.execute(query.group_by(frames.c.source))}
