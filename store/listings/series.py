"""Series with their latest figure, and searching them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

from pydantic import Field
from sqlalchemy import ColumnElement, Connection, Select, case, func, select

from forenote.core import countries, periods
from forenote.core.countries import countries_meant
from forenote.core.records import Measure, Role
from forenote.core.settings import Settings
from forenote.core.verdicts import Level
from forenote.store import bulk, current
from forenote.store import series as stored
from forenote.store.tables.decisions import episodes, events
from forenote.store.tables.monitor import progress, series, verdicts
from forenote.store.tables.rollups import rollup_parts

Sums = Literal["without", "with", "only"]
"""Derived sums are left out unless they are asked for, so that a program which adds rows up counts nobody twice."""

_WITH_LATEST = series.join(progress, progress.c.series_id == series.c.id).outerjoin(
    verdicts, (verdicts.c.series_number == series.c.number) & (verdicts.c.period == progress.c.period)
)
_IS_UNJUDGED = verdicts.c.expected.is_(None) & (series.c.role == Role.COUNT.value) & current.IS_WATCHED
_MOST_LABELS = 16
_LONGEST_NAME = 6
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
    derived: bool
    new_level: str | None
    """`up` or `down`, while its last episode stands as a new level."""
    year_before: float | None
    measure: Measure
    easing: bool
    """That episode is easing."""
    judged: Literal["no", "young", "yes"]
    """Whether its latest period has a usual level. That of a young series rests on few figures."""


class SeriesFilter(Settings):
    q: str = Field("", max_length=200)
    source: str = ""
    indicator: str = ""
    origin: str = ""
    """A country's code."""
    label: str = ""
    value: str = ""
    """With `label`: only the series that have exactly this value in that column."""
    parts_of: str = ""
    """The id of a sum."""
    sums: Sums = "without"
    show: Literal["all", "open", "new_level", "unjudged", "count", "event", "search"] = "all"
    sort: Literal["unusual", "largest", "latest", "excess", "name"] = "unusual"


def sums_condition(sums: Sums) -> list[ColumnElement[bool]]:
    return [] if sums == "with" else [series.c.derived == (sums == "only")]


def source_names(connection: Connection) -> list[str]:
    """Of the sources that have a series."""
    return sorted(connection.scalars(select(series.c.dataset).distinct()))


def unjudged(connection: Connection) -> dict[str, int]:
    """By source, how many of its counts have no usual level for their latest period."""
    query = select(series.c.dataset, func.count()).select_from(_WITH_LATEST).group_by(series.c.dataset)
    query = query.where(_IS_UNJUDGED, ~series.c.derived, progress.c.period != stored.NO_FIGURE)
    return dict(connection.execute(query.order_by(series.c.dataset)).all())


def by_id(connection: Connection, ids: Iterable[str]) -> dict[str, SeriesRow]:
    known, found = stored.by_id(connection, ids), {}
    opened = current.of_open(episodes.c.series_id, episodes.c.level, episodes.c.direction, current.IS_EASING)
    rows = connection.execute(opened.where(bulk.among(connection, episodes.c.series_id, known)))
    highest = {
        row[0]: row[1:] for row in sorted(rows, key=lambda row: (not row[3], Level(row[1]).rank, row[2] == "up"))
    }
    settled = select(events.c.series_id, events.c.direction).where(bulk.among(connection, events.c.series_id, known))
    new_levels = {row[0]: row[1] for row in connection.execute(settled.where(current.IS_NEW_LEVEL))}
    for key, latest in current.latest_figures(connection, known.values()).items():
        own, (level, direction, easing) = latest.series, highest.get(key, (None, None, False))
        found[key] = SeriesRow(
            key, own.dataset, own.indicator, own.title, dict(own.labels), own.frequency, own.role, own.origin,
            own.place, own.total, periods.label(own.frequency, latest.period), latest.value, latest.status.text,
            latest.expected, latest.low, latest.high, level, direction, own.derived, new_levels.get(key),
            latest.year_before, own.measure, bool(easing),
            "no" if latest.expected is None else "young" if latest.is_young else "yes",
        )  # fmt: skip
    return found


def in_order(connection: Connection, ids: Sequence[str]) -> list[SeriesRow]:
    found = by_id(connection, ids)
    return [found[key] for key in ids]


def search(connection: Connection, wanted: SeriesFilter, limit: int | None = None) -> list[str]:
    """The ids, in the order asked for. Words are compared here and not in SQL, which would not ignore accents."""
    query = _ordered(wanted)
    if not (typed := wanted.q.strip()):
        return list(connection.scalars(query.limit(limit)))
    terms, text = list(_terms(typed.split())), series.c.title + " " + series.c.dataset + " " + series.c.indicator
    return [
        key
        for key, about, *codes in connection.execute(query.add_columns(text, series.c.origin, series.c.place)).all()
        if typed == key or all(_holds(term, meant, about, codes) for term, meant in terms)
    ][:limit]


def label_value(column: str) -> ColumnElement[str]:
    """A series' value for a label, or empty. Senders need not agree on the order of their labels."""
    pairs = ([series.c.labels[at, part].as_string() for part in (0, 1)] for at in range(_MOST_LABELS))
    return case(*((name == column, value) for name, value in pairs), else_="")


def _terms(words: Sequence[str]) -> Iterator[tuple[str, set[str]]]:
    """Each word, or longest run of words that names a country, with the countries that it may mean."""
    while words:
        runs = (" ".join(words[:count]) for count in range(min(len(words), _LONGEST_NAME), 0, -1))
        term, meant = next(((run, meant) for run in runs if (meant := countries_meant(run))), (words[0], set()))
        yield term, meant
        words = words[len(term.split()) :]


def _holds(term: str, meant: set[str], about: str, codes: Sequence[str | None]) -> bool:
    if not meant.isdisjoint(codes):
        return True
    if not (folded := _fold(term)):
        return term in about
    # Mali must not find Somalia.
    return f" {folded}" in f" {_fold(about)}" if meant else folded in _fold(about)


def _ordered(wanted: SeriesFilter) -> Select[str]:
    query = select(series.c.id).select_from(_WITH_LATEST).where(*sums_condition(wanted.sums))
    query = query.where(progress.c.period != stored.NO_FIGURE)
    exact = (series.c.dataset, wanted.source), (series.c.indicator, wanted.indicator), (series.c.origin, wanted.origin)
    query = query.where(*(column == value for column, value in exact if value))
    if wanted.label:
        query = query.where(label_value(wanted.label) == wanted.value)
    if wanted.parts_of:
        parts = select(rollup_parts.c.part_id).where(rollup_parts.c.total_id == wanted.parts_of, rollup_parts.c.is_part)
        query = query.where(series.c.id.in_(parts))
    if wanted.show == "open":
        query = query.where(series.c.id.in_(current.of_open(episodes.c.series_id).correlate(None)))
    elif wanted.show == "new_level":
        query = query.where(series.c.id.in_(select(events.c.series_id).where(current.IS_NEW_LEVEL)))
    elif wanted.show == "unjudged":
        query = query.where(_IS_UNJUDGED)
    elif wanted.show != "all":
        query = query.where(series.c.role == wanted.show)
    # The expected figure changes slowly, so the order does not jump about with each release.
    days = case((current.IS_FLOW, current.DAYS), else_=30)  # A stock ranks beside a month of a flow.
    size = (func.coalesce(verdicts.c.expected, verdicts.c.value, 0) / days).desc()
    excess = (func.coalesce(verdicts.c.value - func.coalesce(verdicts.c.expected, 0), 0) / days).desc()
    context = series.c.role != Role.COUNT.value
    orders: dict[str, tuple[ColumnElement[Any], ...]] = {
        "largest": (context, size),
        "latest": (context, progress.c.period.desc(), (func.coalesce(verdicts.c.value, 0) / days).desc()),
        "excess": (context, progress.c.period.desc(), excess),
        "name": (func.lower(series.c.title),),
    }
    if wanted.sort == "unusual":
        place = func.row_number().over(order_by=current.GRAVEST_FIRST).label("place")
        ranked = current.of_open(episodes.c.series_id, place).subquery()
        first = select(ranked.c.series_id, func.min(ranked.c.place).label("place")).group_by(ranked.c.series_id)
        opened = first.subquery()
        query = query.outerjoin(opened, opened.c.series_id == series.c.id)
        orders["unusual"] = (context, opened.c.place.nulls_last(), size)
    return query.order_by(*orders[wanted.sort], series.c.id)
