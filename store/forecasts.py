"""Forecasts: stored as issued, and scored when the truth arrives."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import astuple, dataclass, fields, replace
from datetime import datetime
from itertools import groupby
from typing import Any

import numpy as np
from sqlalchemy import ColumnElement, Connection, Row, Select, bindparam, delete, func, insert, or_, select, update

from forenote.core.forecasts import Forecast, Nowcast, Step, Track
from forenote.core.periods import Frequency
from forenote.core.records import Measure, Observations, Role, Series
from forenote.store import bulk, figures
from forenote.store.series import find
from forenote.store.tables import microseconds
from forenote.store.tables.decisions import confirmations
from forenote.store.tables.forecasts import forecast_runs, forecasts, latest_forecasts, leads, nowcasts
from forenote.store.tables.monitor import exclusions, observations, progress, series, verdicts

AnyRow = Row[*tuple[Any, ...]]

_IS_CURRENT = (progress.c.series_id == latest_forecasts.c.series_id) & (progress.c.serial == latest_forecasts.c.serial)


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


def latest(connection: Connection, series_ids: Iterable[str], overtaken: bool = False) -> dict[str, Forecast]:
    """The current forecast of those series that have one, with its nowcasts and track records.

    One that newer figures have overtaken is not given: until the refresh ends, it would show calm beside a rise.
    `overtaken` gives it all the same, to a caller that marks it as out of date.
    """
    found = {}
    ids = list(series_ids)
    same = (latest_forecasts.c.series_id == forecasts.c.series_id) & (
        latest_forecasts.c.issued_at == forecasts.c.issued_at
    )
    query = select(forecasts, latest_forecasts.c.backtest, latest_forecasts.c.doubted).join(latest_forecasts, same)
    query = query.add_columns(series.c.measure, series.c.frequency.label("reported"))
    query = query.join(series, series.c.id == latest_forecasts.c.series_id)
    query = query.where(bulk.among(connection, latest_forecasts.c.series_id, ids))
    query = query if overtaken else query.join(progress, _IS_CURRENT)
    scored = as_issued(connection, ids)
    partly = defaultdict(list)
    for row in _nowcast_rows(connection, bulk.among(connection, nowcasts.c.series_id, ids)):
        partly[row.series_id].append(_nowcast(row))
    for rows in _issues(connection, query):
        series_id = rows[0].series_id
        found[series_id] = replace(
            _forecast(rows),
            backtest=tuple(Track(*track) for track in rows[0].backtest),
            nowcasts=tuple(partly[series_id]),
            as_issued=scored.get(series_id, ()),
            doubted=rows[0].doubted,
            measure=Measure(rows[0].measure),
            daily=rows[0].reported == Frequency.DAY,
        )
    return found


def issued_from(
    connection: Connection, series_id: str, first: int, last: int, known_at: datetime | None
) -> Forecast | None:
    """The latest, issued by then, whose last period seen lies from `first` to `last`. It has no track record."""
    query = select(forecasts).where(forecasts.c.series_id == series_id, forecasts.c.made_at.between(first, last))
    issues = _issues(connection, query.where(forecasts.c.issued_at <= known_at) if known_at else query)
    return _forecast(issues[-1]) if issues else None


def late_totals(connection: Connection) -> list[tuple[str, str, Nowcast]]:
    """Dataset, title and nowcast of each total for which some places have not yet reported, the largest first."""
    current = select(latest_forecasts.c.series_id).join(progress, _IS_CURRENT)
    totals = _nowcast_rows(connection, nowcasts.c.basis.contains(" series") & nowcasts.c.series_id.in_(current))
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


def as_issued(connection: Connection, series_ids: Iterable[str]) -> dict[str, tuple[Track, ...]]:
    """The record of the issued forecasts. One that was replaced is not counted beside the one that replaced it."""
    cases: dict[tuple[str, int], dict[int, list[Any]]] = defaultdict(dict)
    scored = bulk.among(connection, forecasts.c.series_id, series_ids), forecasts.c.outcome.is_not(None)
    for rows in _issues(connection, select(forecasts).where(*scored).execution_options(yield_per=10_000)):
        for number, row in enumerate(rows, start=1):
            total = sum(step.outcome for step in rows[:number]) if number == row.horizon else math.nan
            error, naive = (abs(math.log1p(step) - math.log1p(row.outcome)) for step in (row.q50, row.last))
            # A week is forecast anew with each of its days, which "same as last week" cannot know of.
            earlier = cases[row.series_id, row.horizon].get(row.made_at)
            error = earlier[1] if earlier and earlier[2] == naive else error
            held, total_held = row.q10 <= row.outcome <= row.q90, row.total_q10 <= total <= row.total_q90
            cases[row.series_id, row.horizon][row.made_at] = [held, error, naive, total == total, total_held]
    tracks: dict[str, tuple[Track, ...]] = defaultdict(tuple)
    for (series_id, horizon), issued in sorted(cases.items()):
        held, error, naive, *totals = map(sum, zip(*issued.values(), strict=True))
        tracks[series_id] += (Track(horizon, len(issued), held, error / naive if naive else None, *totals),)
    return tracks


def datasets(connection: Connection) -> list[str]:
    """The sources that hold counts."""
    return sorted(connection.scalars(select(series.c.dataset).where(series.c.role == Role.COUNT.value).distinct()))


def counts_of(connection: Connection, dataset: str) -> list[Series]:
    return find(connection, series.c.dataset == dataset, series.c.role == Role.COUNT.value)


def counts_since(
    connection: Connection, own: Sequence[Series], read: Observations, seen: Mapping[str, int]
) -> Observations:
    """Today's figures of these series, from those `read` when their serials were as `seen`, and what has come since."""
    # A derived sum can be removed and made anew, and its serial then starts again.
    since = {member.id: 0 if member.derived else seen.get(member.id, 0) for member in own}
    position = {member.id: at for at, member in enumerate(own)}
    parts = [read.select([since.get(member.id, 0) > 0 for member in read.series])]
    for serial, ids in bulk.by_value(since).items():
        later = observations.c.serial > serial if serial else None
        parts.append(figures.as_of(connection, [own[position[key]] for key in ids], only=later))
    rows = [np.array([position[member.id] for member in part.series], np.int64)[part.row] for part in parts]
    columns = ([getattr(part, name) for part in parts] for name in ("period", "value", "status", "flag"))
    base = np.concatenate([part.base for part in parts]) if any(part.has_bases for part in parts) else None
    row, period, value, status, flag = map(np.concatenate, (rows, *columns))
    return Observations.build(own, row, period, value, status, flag, base)


def stocks(connection: Connection) -> list[Series]:
    return find(connection, series.c.measure == Measure.STOCK.value)


def holds_fewer(connection: Connection, dataset: str, most: int) -> bool:
    """Figures, each counted once however often it was revised. It reads no more than that many."""
    own = select(series.c.number).where(series.c.dataset == dataset)
    held = select(verdicts.c.period).where(verdicts.c.series_number.in_(own)).limit(most).subquery()
    return connection.execute(select(func.count()).select_from(held)).scalar_one() < most


def about(connection: Connection, origins: Sequence[str], dataset: str) -> list[Series]:
    """The series about these countries of origin, other than the counts of `dataset`."""
    foreign = (series.c.dataset != dataset) | (series.c.role != Role.COUNT.value)
    return find(connection, series.c.origin.in_(origins), foreign)


def dataset_marks(connection: Connection) -> tuple[Sequence[AnyRow], list[int]]:
    """What moves when anything that a forecast reads does.

    For each dataset and role, the smallest first: its series, their changes, its newest period and its series with an
    origin. Then the exclusions made and lifted, and the figures confirmed.
    """
    marks = (func.count(), func.sum(progress.c.serial), func.max(progress.c.period), func.count(series.c.origin))
    query = select(series.c.dataset, series.c.role, *marks).join(progress, progress.c.series_id == series.c.id)
    rows = connection.execute(query.group_by(series.c.dataset, series.c.role).order_by(marks[0], series.c.dataset))
    left_out = connection.execute(select(func.count(), func.count(exclusions.c.lifted_at))).one()
    return rows.all(), [*left_out, connection.execute(select(func.count()).select_from(confirmations)).scalar_one()]


def fingerprints(connection: Connection) -> dict[str, str]:
    """By dataset, what its forecasts were last refreshed from."""
    return {row.dataset: row.fingerprint for row in connection.execute(select(forecast_runs))}


def inputs(connection: Connection, dataset: str) -> dict[str, str]:
    """By series, a digest of what its current forecast was made from."""
    query = select(latest_forecasts.c.series_id, latest_forecasts.c.inputs).where(
        latest_forecasts.c.series_id.in_(_ids_of(dataset))
    )
    return {row.series_id: row.inputs for row in connection.execute(query)}


def outcomes(connection: Connection, dataset: str) -> dict[tuple[str, int], set[float | None]]:
    """By series and forecast period, the outcomes on record."""
    query = select(forecasts.c.series_id, forecasts.c.period, forecasts.c.outcome).distinct()
    found = defaultdict(set)
    for series_id, period, outcome in connection.execute(query.where(forecasts.c.series_id.in_(_ids_of(dataset)))):
        found[series_id, period].add(outcome)
    return found


def serials(connection: Connection, dataset: str) -> dict[str, int]:
    """By series, how often its figures have changed."""
    query = select(progress.c.series_id, progress.c.serial).where(progress.c.series_id.in_(_ids_of(dataset)))
    return {row.series_id: row.serial for row in connection.execute(query)}


def _ids_of(dataset: str) -> Select[str]:
    return select(series.c.id).where(series.c.dataset == dataset)


def issue(connection: Connection, made: Sequence[Forecast], digests: Mapping[str, str], now: datetime) -> None:
    """Add forecasts, and make each its series' current one."""
    stamp = microseconds(now)
    rows = [
        (forecast.series_id, stamp, *_cells(step), forecast.frequency.value, forecast.made_at, forecast.last,
         forecast.model,
         forecast.capacity, forecast.total_capacity, forecast.surge_risk, None)
        for forecast in made for step in forecast.steps
    ]  # fmt: skip
    # Two issues of one instant cannot be told apart, so the later one stands.
    connection.execute(
        delete(forecasts).where(
            bulk.among(connection, forecasts.c.series_id, (forecast.series_id for forecast in made)),
            forecasts.c.issued_at == now,
        )
    )
    bulk.insert(connection, forecasts, rows)
    current = [
        (
            forecast.series_id,
            stamp,
            digests[forecast.series_id],
            json.dumps([_cells(track) for track in forecast.backtest]),
            None,
            forecast.doubted,
        )
        for forecast in made
    ]
    bulk.upsert(connection, latest_forecasts, current)


def _cells(record: Step | Track) -> list[object]:
    return list(vars(record).values())  # `astuple` copies deeply, and takes ten times as long.


def confirm(connection: Connection, serials: Mapping[str, int]) -> None:
    """These series' latest forecasts stand for their figures as they were at these serials."""
    if serials:
        own = update(latest_forecasts).where(latest_forecasts.c.series_id == bindparam("of"))
        connection.execute(
            own.values(serial=bindparam("seen")), [{"of": key, "seen": at} for key, at in serials.items()]
        )


def retire(connection: Connection, series_ids: Iterable[str]) -> None:
    """These series have no current forecast or drivers any more. What was issued stays."""
    ids = list(series_ids)
    connection.execute(delete(latest_forecasts).where(bulk.among(connection, latest_forecasts.c.series_id, ids)))
    connection.execute(delete(leads).where(bulk.among(connection, leads.c.series_id, ids)))


def score(connection: Connection, truths: Mapping[tuple[str, int], float | None]) -> None:
    """Record outcomes, by series and period. None takes one back."""
    if truths:
        same = (forecasts.c.series_id == bindparam("of"), forecasts.c.period == bindparam("at"))
        rows = [{"of": series_id, "at": period, "truth": truth} for (series_id, period), truth in truths.items()]
        connection.execute(update(forecasts).where(*same).values(outcome=bindparam("truth")), rows)


def replace_leads(connection: Connection, series_ids: Iterable[str], found: Sequence[StoredLead]) -> None:
    connection.execute(delete(leads).where(bulk.among(connection, leads.c.series_id, series_ids)))
    bulk.insert(connection, leads, [astuple(lead) for lead in found])


def replace_nowcasts(
    connection: Connection, dataset: str, made: Sequence[tuple[Series, Nowcast]], only: Iterable[str] | None = None
) -> None:
    """All those of the dataset, or `only` those of some of its series."""
    which = nowcasts.c.dataset == dataset if only is None else bulk.among(connection, nowcasts.c.series_id, only)
    connection.execute(delete(nowcasts).where(which))
    rows = [
        vars(nowcast) | {"series_id": subject.id, "dataset": dataset, "title": subject.title}
        for subject, nowcast in made
    ]
    if rows:
        connection.execute(insert(nowcasts), rows)


def refreshed(connection: Connection, dataset: str, fingerprint: str, now: datetime) -> None:
    bulk.upsert(connection, forecast_runs, [(dataset, fingerprint, microseconds(now))])
