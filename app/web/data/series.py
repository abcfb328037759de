"""Series with their latest figure, and searching them."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, Row, Select, select

from forenote.core import countries, periods
from forenote.core.periods import Frequency
from forenote.core.records import Status
from forenote.core.settings import Settings
from forenote.core.store import bulk
from forenote.core.store.episodes import Standing
from forenote.core.store.tables.monitor import episodes, progress, series, verdicts
from forenote.core.verdicts import Level

IS_OPEN = episodes.c.state == Standing.OPEN.value
IS_LATEST = (verdicts.c.series_id == progress.c.series_id) & (verdicts.c.period == progress.c.period)

_fold = lru_cache(maxsize=65_536)(countries.fold)


@dataclass(frozen=True)
class SeriesRow:
    id: str
    source: str
    indicator: str
    title: str
    labels: dict[str, str]
    frequency: str
    role: str
    origin: str | None
    place: str | None
    total: bool
    period: str
    value: float | None
    status: str
    expected: float | None
    low: float | None
    high: float | None
    level: str | None
    """Of its gravest open episode."""
    direction: str | None


class SeriesFilter(Settings):
    q: str = ""
    source: str = ""
    indicator: str = ""
    label: str = ""
    value: str = ""
    """With `label`: only the series that have exactly this value in that column."""
    show: Literal["all", "open", "count", "event", "search"] = "all"
    sort: Literal["unusual", "largest", "name"] = "unusual"


def by_id(connection: Connection, ids: Iterable[str]) -> dict[str, SeriesRow]:
    found = {}
    for chunk in bulk.chunks(ids):
        gravest = _gravest(connection, episodes.c.series_id.in_(chunk))
        rows = connection.execute(_with_latest().where(series.c.id.in_(chunk)))
        found |= {row.id: _record(row, gravest) for row in rows}
    return found


def search(connection: Connection, wanted: SeriesFilter) -> list[SeriesRow]:
    """Words are compared here and not in SQL, since neither database ignores accents by itself."""
    query = _with_latest()
    for column, value in ((series.c.dataset, wanted.source), (series.c.indicator, wanted.indicator)):
        query = query.where(column == value) if value else query
    if wanted.show == "open":
        query = query.where(series.c.id.in_(select(episodes.c.series_id).where(IS_OPEN)))
    elif wanted.show != "all":
        query = query.where(series.c.role == wanted.show)
    gravest = _gravest(connection)
    found = [_record(row, gravest) for row in connection.execute(query)]
    if wanted.label:
        found = [one for one in found if one.labels.get(wanted.label, "") == wanted.value]
    if text := wanted.q.strip():
        words, country = _fold(text).split(), countries.resolve(text)
        found = [one for one in found if _holds(one, text, words) or (country and country in (one.origin, one.place))]
    found.sort(key=lambda one: (_fold(one.title), one.source, one.id))
    if wanted.sort != "name":
        found.sort(key=_unusual if wanted.sort == "unusual" else _size, reverse=True)
    return found


def _holds(one: SeriesRow, typed: str, words: list[str]) -> bool:
    if not words:
        return typed in one.title
    text = " ".join(map(_fold, (one.title, one.source, one.indicator, *one.labels.values())))
    return typed == one.id or all(word in text for word in words)


def _size(one: SeriesRow) -> tuple[bool, float]:
    return one.role == "count", (one.value or 0) / Frequency(one.frequency).days


def _unusual(one: SeriesRow) -> tuple[bool, int, bool, float]:
    """Open rises, then open falls, then the rest; within each, the gravest and then the largest."""
    return one.direction == "up" and one.role == "count", Level(one.level).rank if one.level else -1, *_size(one)


def _with_latest() -> Select[*tuple[Any, ...]]:
    figure = (verdicts.c[name] for name in ("value", "status", "expected", "low", "high"))
    joined = series.join(progress, progress.c.series_id == series.c.id).outerjoin(verdicts, IS_LATEST)
    return select(series, progress.c.period, *figure).select_from(joined)


def _gravest(connection: Connection, *conditions: ColumnElement[bool]) -> dict[str, tuple[str, str]]:
    query = select(episodes.c.series_id, episodes.c.level, episodes.c.direction).where(IS_OPEN, *conditions)
    rows = sorted(connection.execute(query), key=lambda row: (Level(row.level).rank, row.direction == "up"))
    return {row.series_id: (row.level, row.direction) for row in rows}


def _record(row: Row[*tuple[Any, ...]], gravest: dict[str, tuple[str, str]]) -> SeriesRow:
    status = Status.MISSING if row.status is None else Status(row.status)
    return SeriesRow(
        row.id, row.dataset, row.indicator, row.title, dict(row.labels), row.frequency, row.role, row.origin,
        row.place, row.total, periods.label(Frequency(row.frequency), row.period), row.value, status.text,
        row.expected, row.low, row.high, *gravest.get(row.id, (None, None)),
    )  # fmt: skip
