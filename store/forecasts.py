"""Forecasts: stored as issued, and scored when the truth arrives."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, fields, replace
from datetime import datetime
from itertools import groupby
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, bindparam, delete, func, insert, or_, select, update

from forenote.core.forecasts import Forecast, Nowcast, Step, Track
from forenote.core.periods import Frequency
from forenote.core.records import Role, Series
from forenote.store import bulk
from forenote.store.series import find
from forenote.store.tables import microseconds
from forenote.store.tables.forecasts import forecast_runs, forecasts, leads, nowcasts, outlooks
from forenote.store.tables.monitor import exclusions, progress, series

AnyRow = Row[*tuple[Any, ...]]


@dataclass(frozen=True)
class StoredLead:
    """A row of the `leads` table."""

    series_id: str
    driver_id: str
    is_leading: bool
    finding: str
    """In words, such as `no better than chance`."""
    lag: int
    """In periods of the series' forecast."""
    correlation: float | None
    error_ratio: float | None
    """The forecast error with the driver over the error without, where it got as far as that test."""


def latest(connection: Connection, series_ids: Iterable[str]) -> dict[str, Forecast]:
    """The current forecast of those series that have one, with its nowcasts and track records."""
    found = {}
    for chunk in bulk.chunks(series_ids):
        same = (outlooks.c.series_id == forecasts.c.series_id) & (outlooks.c.issued_at == forecasts.c.issued_at)
        query = select(forecasts, outlooks.c.backtest).join(outlooks, same).where(outlooks.c.series_id.in_(chunk))
        scored = _tracks(connection, chunk)
        partly = defaultdict(list)
        for row in _nowcast_rows(connection, nowcasts.c.series_id.in_(chunk)):
            partly[row.series_id].append(_nowcast(row))
        for rows in _issues(connection, query):
            series_id = rows[0].series_id
            found[series_id] = replace(
                _forecast(rows),
                backtest=tuple(Track(*track) for track in rows[0].backtest),
                nowcasts=tuple(partly[series_id]),
                as_issued=scored.get(series_id, ()),
            )
    return found


def history(connection: Connection, series_id: str, when: datetime | None = None) -> list[Forecast]:
    """Every forecast issued for a series, or those issued by `when`, the oldest first."""
    query = select(forecasts).where(forecasts.c.series_id == series_id)
    query = query if when is None else query.where(forecasts.c.issued_at <= when)
    return [_forecast(rows) for rows in _issues(connection, query)]


def late_totals(connection: Connection) -> list[tuple[str, str, Nowcast]]:
    """Dataset, title and nowcast of each total for which some places have not yet reported, the largest first."""
    totals = _nowcast_rows(connection, nowcasts.c.series_id.not_in(select(series.c.id)))
    return [(row.dataset, row.title, _nowcast(row)) for row in sorted(totals, key=lambda row: -row.q50)]


def leading_drivers(connection: Connection) -> set[str]:
    """The ids of the series that have earned the name "leading" for some count."""
    return set(connection.scalars(select(leads.c.driver_id).where(leads.c.is_leading)))


def leads_of(connection: Connection, series_id: str) -> list[StoredLead]:
    """What was found about a series' drivers, or about a driver's series. The leading ones come first."""
    query = select(leads).where(or_(leads.c.series_id == series_id, leads.c.driver_id == series_id))
    found = [StoredLead(*row) for row in connection.execute(query)]
    return sorted(found, key=lambda lead: (not lead.is_leading, -abs(lead.correlation or 0)))


def _issues(connection: Connection, query: Select[*tuple[Any, ...]]) -> list[list[AnyRow]]:
    rows = connection.execute(query.order_by(forecasts.c.series_id, forecasts.c.issued_at, forecasts.c.horizon))
    return [list(issue) for _, issue in groupby(rows, lambda row: (row.series_id, row.issued_at))]


def _forecast(rows: Sequence[AnyRow]) -> Forecast:
    first = rows[0]
    steps = tuple(Step(*(getattr(row, field.name) for field in fields(Step))) for row in rows)
    return Forecast(
        first.series_id, Frequency(first.frequency), first.made_at, first.last, first.model, steps,
        first.capacity, first.total_capacity, first.surge_risk, issued_at=first.issued_at,
    )  # fmt: skip


def _nowcast_rows(connection: Connection, condition: ColumnElement[bool]) -> Sequence[AnyRow]:
    return connection.execute(select(nowcasts).where(condition).order_by(nowcasts.c.frequency.desc())).all()


def _nowcast(row: AnyRow) -> Nowcast:
    return Nowcast(Frequency(row.frequency), row.period, row.reported, row.q10, row.q50, row.q90, row.basis)


def _tracks(connection: Connection, ids: Sequence[str]) -> dict[str, tuple[Track, ...]]:
    """A forecast that a revision replaced is not counted beside the one that replaced it."""
    query = select(forecasts).where(forecasts.c.series_id.in_(ids), forecasts.c.outcome.is_not(None))
    cases: dict[tuple[str, int], dict[int, AnyRow]] = defaultdict(dict)
    for row in connection.execute(query.order_by(forecasts.c.issued_at)):
        cases[row.series_id, row.horizon][row.made_at] = row
    tracks: dict[str, tuple[Track, ...]] = defaultdict(tuple)
    for (series_id, horizon), issued in sorted(cases.items()):
        rows = issued.values()
        error = sum(abs(math.log1p(row.q50) - math.log1p(row.outcome)) for row in rows)
        naive = sum(abs(math.log1p(row.last) - math.log1p(row.outcome)) for row in rows)
        held = sum(row.q10 <= row.outcome <= row.q90 for row in rows)
        tracks[series_id] += (Track(horizon, len(rows), held, error / naive if naive else None),)
    return tracks


def datasets(connection: Connection) -> list[str]:
    """The sources that hold counts."""
    return sorted(connection.scalars(select(series.c.dataset).where(series.c.role == Role.COUNT.value).distinct()))


def counts_of(connection: Connection, dataset: str) -> list[Series]:
    return find(connection, series.c.dataset == dataset, series.c.role == Role.COUNT.value)


def about(connection: Connection, origins: Sequence[str], dataset: str) -> list[Series]:
    """The series about these countries of origin, other than the counts of `dataset`."""
    foreign = (series.c.dataset != dataset) | (series.c.role != Role.COUNT.value)
    return find(connection, series.c.origin.in_(origins), foreign)


def dataset_marks(connection: Connection) -> tuple[Sequence[AnyRow], list[int]]:
    """What moves when anything that a forecast reads does.

    For each dataset and role, the smallest first: its series, their changes, its newest period and its series with an
    origin. Then the exclusions made and lifted.
    """
    marks = (func.count(), func.sum(progress.c.serial), func.max(progress.c.period), func.count(series.c.origin))
    query = select(series.c.dataset, series.c.role, *marks).join(progress, progress.c.series_id == series.c.id)
    rows = connection.execute(query.group_by(series.c.dataset, series.c.role).order_by(marks[0], series.c.dataset))
    return rows.all(), list(connection.execute(select(func.count(), func.count(exclusions.c.lifted_at))).one())


def fingerprints(connection: Connection) -> dict[str, str]:
    """By dataset, what its forecasts were last refreshed from."""
    return {row.dataset: row.fingerprint for row in connection.execute(select(forecast_runs))}


def inputs(connection: Connection, dataset: str) -> dict[str, str]:
    """By series, a digest of what its current forecast was made from."""
    query = select(outlooks.c.series_id, outlooks.c.inputs).where(outlooks.c.series_id.in_(_ids_of(dataset)))
    return {row.series_id: row.inputs for row in connection.execute(query)}


def outcomes(connection: Connection, dataset: str) -> dict[tuple[str, int], set[float | None]]:
    """By series and forecast period, the outcomes on record."""
    query = select(forecasts.c.series_id, forecasts.c.period, forecasts.c.outcome).distinct()
    found = defaultdict(set)
    for series_id, period, outcome in connection.execute(query.where(forecasts.c.series_id.in_(_ids_of(dataset)))):
        found[series_id, period].add(outcome)
    return found


def _ids_of(dataset: str) -> Select[str]:
    return select(series.c.id).where(series.c.dataset == dataset)


def issue(connection: Connection, made: Sequence[Forecast], digests: Mapping[str, str], now: datetime) -> None:
    """Add forecasts, and make each its series' current one."""
    stamp = microseconds(now)
    rows = [
        (one.series_id, stamp, *astuple(step), one.frequency.value, one.made_at, one.last, one.model,
         one.capacity, one.total_capacity, one.surge_risk, None)
        for one in made for step in one.steps
    ]  # fmt: skip
    for chunk in bulk.chunks(one.series_id for one in made):
        # Two issues of one instant cannot be told apart, so the later one stands.
        connection.execute(delete(forecasts).where(forecasts.c.series_id.in_(chunk), forecasts.c.issued_at == now))
    bulk.insert(connection, forecasts, rows)
    current = [
        (one.series_id, stamp, digests[one.series_id], json.dumps([astuple(track) for track in one.backtest]))
        for one in made
    ]
    bulk.upsert(connection, outlooks, current)


def retire(connection: Connection, series_ids: Iterable[str]) -> None:
    """These series have no current forecast or drivers any more. What was issued stays."""
    for chunk in bulk.chunks(series_ids):
        connection.execute(delete(outlooks).where(outlooks.c.series_id.in_(chunk)))
        connection.execute(delete(leads).where(leads.c.series_id.in_(chunk)))


def score(connection: Connection, truths: Mapping[tuple[str, int], float | None]) -> None:
    """Record outcomes, by series and period. None takes one back."""
    if truths:
        same = (forecasts.c.series_id == bindparam("of"), forecasts.c.period == bindparam("at"))
        rows = [{"of": series_id, "at": period, "truth": truth} for (series_id, period), truth in truths.items()]
        connection.execute(update(forecasts).where(*same).values(outcome=bindparam("truth")), rows)


def replace_leads(connection: Connection, series_ids: Iterable[str], found: Sequence[StoredLead]) -> None:
    for chunk in bulk.chunks(series_ids):
        connection.execute(delete(leads).where(leads.c.series_id.in_(chunk)))
    bulk.insert(connection, leads, [astuple(lead) for lead in found])


def replace_nowcasts(connection: Connection, dataset: str, made: Sequence[tuple[Series, Nowcast]]) -> None:
    connection.execute(delete(nowcasts).where(nowcasts.c.dataset == dataset))
    rows = [vars(nowcast) | {"series_id": one.id, "dataset": dataset, "title": one.title} for one, nowcast in made]
    if rows:
        connection.execute(insert(nowcasts), rows)


def refreshed(connection: Connection, dataset: str, fingerprint: str, now: datetime) -> None:
    bulk.upsert(connection, forecast_runs, [(dataset, fingerprint, microseconds(now))])
