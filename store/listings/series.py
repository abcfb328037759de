"""Series with their latest figure, and searching them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from sqlalchemy import ColumnElement, Connection, Row, Select, case, func, select

from forenote.core import countries, periods
from forenote.core.periods import Frequency
from forenote.core.records import Role, Status
from forenote.core.settings import Settings
from forenote.core.verdicts import Level
from forenote.store import bulk, current
from forenote.store.current import IS_OPEN
from forenote.store.tables.decisions import episodes
from forenote.store.tables.monitor import progress, series, verdicts

_WITH_LATEST = series.join(progress, progress.c.series_id == series.c.id).outerjoin(
    verdicts, (verdicts.c.series_id == progress.c.series_id) & (verdicts.c.period == progress.c.period)
)
_MOST_LABELS = 16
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
    """The highest of its open episodes."""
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


def source_names(connection: Connection) -> list[str]:
    """Of the sources that have a series."""
    return sorted(connection.scalars(select(series.c.dataset).distinct()))


def by_id(connection: Connection, ids: Iterable[str]) -> dict[str, SeriesRow]:
    found: dict[str, SeriesRow] = {}
    for chunk in bulk.chunks(ids):
        highest = _highest(connection, chunk)
        rows = connection.execute(_with_latest().where(series.c.id.in_(chunk)))
        found |= {row.id: _record(row, highest) for row in rows}
    return found


def in_order(connection: Connection, ids: Sequence[str]) -> list[SeriesRow]:
    found = by_id(connection, ids)
    return [found[key] for key in ids]


def search(connection: Connection, wanted: SeriesFilter, limit: int | None = None) -> list[str]:
    """The ids, in the order asked for. Words are compared here and not in SQL, which would not ignore accents."""
    query = _ordered(wanted)
    if not (typed := wanted.q.strip()):
        return list(connection.scalars(query.limit(limit)))
    words, country = _fold(typed).split(), countries.resolve(typed)
    text = series.c.title + " " + series.c.dataset + " " + series.c.indicator
    return [
        key
        for key, about, *codes in connection.execute(query.add_columns(text, series.c.origin, series.c.place))
        if typed == key
        or (country and country in codes)
        or (all(word in _fold(about) for word in words) if words else typed in about)
    ][:limit]


def label_value(column: str) -> ColumnElement[str]:
    """A series' value for a label, or empty. Senders need not agree on the order of their labels."""
    pairs = ([series.c.labels[at, part].as_string() for part in (0, 1)] for at in range(_MOST_LABELS))
    return case(*((name == column, value) for name, value in pairs), else_="")


def _ordered(wanted: SeriesFilter) -> Select[str]:
    ranked = current.of_open(episodes.c.series_id, func.row_number().over(order_by=current.GRAVEST_FIRST).label("rank"))
    places = ranked.subquery()
    opened = select(places.c.series_id, func.min(places.c.rank).label("rank")).group_by(places.c.series_id).subquery()
    query = select(series.c.id).select_from(_WITH_LATEST).outerjoin(opened, opened.c.series_id == series.c.id)
    for column, value in ((series.c.dataset, wanted.source), (series.c.indicator, wanted.indicator)):
        query = query.where(column == value) if value else query
    if wanted.label:
        query = query.where(label_value(wanted.label) == wanted.value)
    if wanted.show != "all":
        query = query.where(opened.c.rank > 0 if wanted.show == "open" else series.c.role == wanted.show)
    # The expected figure changes slowly, so the order does not jump about with each release.
    size = (func.coalesce(verdicts.c.expected, verdicts.c.value, 0) / current.DAYS).desc()
    context = series.c.role != Role.COUNT.value
    orders: dict[str, tuple[ColumnElement[Any], ...]] = {
        "unusual": (context, opened.c.rank.nulls_last(), size),
        "largest": (context, size),
        "name": (func.lower(series.c.title),),
    }
    return query.order_by(*orders[wanted.sort], series.c.id)


def _with_latest() -> Select[*tuple[Any, ...]]:
    figure = (verdicts.c[name] for name in ("value", "status", "expected", "low", "high"))
    return select(series, progress.c.period, *figure).select_from(_WITH_LATEST)


def _highest(connection: Connection, ids: list[str]) -> dict[str, tuple[str, str]]:
    query = select(episodes.c.series_id, episodes.c.level, episodes.c.direction)
    query = query.where(IS_OPEN, episodes.c.series_id.in_(ids))
    rows = sorted(connection.execute(query), key=lambda row: (Level(row.level).rank, row.direction == "up"))
    return {row.series_id: (row.level, row.direction) for row in rows}


def _record(row: Row[*tuple[Any, ...]], highest: dict[str, tuple[str, str]]) -> SeriesRow:
    status = Status.MISSING if row.status is None else Status(row.status)
    return SeriesRow(
        row.id, row.dataset, row.indicator, row.title, dict(row.labels), row.frequency, row.role, row.origin,
        row.place, row.total, periods.label(Frequency(row.frequency), row.period), row.value, status.text,
        row.expected, row.low, row.high, *highest.get(row.id, (None, None)),
    )  # fmt: skip
