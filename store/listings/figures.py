"""One series in depth: its figures, the evidence, its revisions, its forecast and its context."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import pairwise

import numpy as np
from sqlalchemy import Connection, select

from forenote.core import periods
from forenote.core.forecasts import Forecast
from forenote.core.periods import Frequency
from forenote.core.records import Series, Status
from forenote.core.verdicts import NOTE_TEXT, Note
from forenote.store import bulk, context, figures, forecasts, verdicts
from forenote.store.listings import series
from forenote.store.series import has_series
from forenote.store.tables import monitor


@dataclass(frozen=True)
class FigureRow:
    period: str
    value: float | None
    status: str
    flag: str
    expected: float | None
    low: float | None
    high: float | None
    notes: tuple[str, ...]
    statistics: dict[str, float | None]
    base: float | None
    """A rate's denominator."""

    @property
    def doubted(self) -> bool:
        return NOTE_TEXT[Note.SUSPECT] in self.notes


@dataclass(frozen=True)
class EvidenceRow:
    detector: str
    period: str
    statistic: float | None
    threshold: float | None
    fires: str | None
    """`up` or `down`, where the statistic reaches the threshold."""


@dataclass(frozen=True)
class RevisionRow:
    period: str
    known_at: datetime
    value: float | None
    status: str
    flag: str
    earlier_known_at: datetime
    earlier_value: float | None
    earlier_status: str


@dataclass(frozen=True)
class ExclusionRow:
    series_id: str
    source: str
    title: str
    frequency: str
    period: str
    author: str
    reason: str
    at: datetime


@dataclass(frozen=True)
class ForecastRow:
    frequency: str
    made_at: str
    issued_at: datetime | None
    model: str
    horizon: int
    period: str
    q10: float
    q50: float
    q90: float
    chance: float | None
    """Of passing the capacity, where one is set."""
    backtest_cases: int
    backtest_held: int
    issued_cases: int
    issued_held: int


@dataclass(frozen=True)
class ContextRow(series.SeriesRow):
    finding: str | None
    """What the test of this series as a driver found."""
    leads_by: int | None


@dataclass(frozen=True)
class ReportRow:
    day: str
    topic: str
    url: str


def history(connection: Connection, subject: Series, first: int | None = None) -> list[FigureRow]:
    """Each period's current figure and today's verdict on it, from period `first` on."""
    judged = verdicts.load(connection, [subject], first)
    table, given = judged.observations, figures.as_of(connection, [subject], since=first)
    flags = dict(zip(given.period.tolist(), given.flag, strict=True))
    bases = dict(zip(given.period.tolist(), bulk.nullable(given.base), strict=True))
    value, expected, low, high = map(bulk.nullable, (table.value, judged.expected, judged.low, judged.high))
    statistics = {name: bulk.nullable(column) for name, column in judged.statistics.items()}
    return [
        FigureRow(
            periods.label(subject.frequency, day), value[at], Status(status).text, flags.get(day, ""), expected[at],
            low[at], high[at], tuple(text for note, text in NOTE_TEXT.items() if notes & note),
            {name: column[at] for name, column in statistics.items()}, bases.get(day),
        )
        for at, (day, status, notes) in enumerate(np.column_stack([table.period, table.status, judged.note]).tolist())
    ]  # fmt: skip


def evidence(figure: FigureRow, thresholds: Mapping[str, float | None]) -> list[EvidenceRow]:
    """One row for each detector that is given, with its threshold."""
    rows = []
    for name, threshold in thresholds.items():
        statistic = figure.statistics.get(name)
        reached = statistic is not None and threshold is not None and abs(statistic) >= threshold
        fires = ("up" if statistic > 0 else "down") if reached and statistic else None
        rows.append(EvidenceRow(name, figure.period, statistic, threshold, fires))
    return rows


def revisions(connection: Connection, subject: Series) -> list[RevisionRow]:
    """Each figure that replaced another, the latest first."""
    rows = [
        RevisionRow(
            periods.label(subject.frequency, new.period), new.known_at, new.value, new.status.text, new.flag,
            old.known_at, old.value, old.status.text,
        )
        for old, new in pairwise(figures.versions(connection, subject.id, revised_only=True))
        if old.period == new.period and (old.value, old.status, old.flag) != (new.value, new.status, new.flag)
    ]  # fmt: skip
    return sorted(rows, key=lambda row: (row.known_at, row.period), reverse=True)


def exclusions(connection: Connection, series_id: str | None = None) -> list[ExclusionRow]:
    """The periods that are left out of one series' baseline now, or of any. The latest period comes first."""
    table, named = monitor.exclusions, monitor.series
    query = select(table, named.c.dataset, named.c.title, named.c.frequency).where(table.c.lifted_at.is_(None))
    query = query.join(named, named.c.id == table.c.series_id).order_by(table.c.period.desc(), named.c.id)
    return [
        ExclusionRow(
            row.series_id, row.dataset, row.title, row.frequency, periods.label(Frequency(row.frequency), row.period),
            row.author, row.reason, row.known_at,
        )
        for row in connection.execute(query.where(table.c.series_id == series_id) if series_id else query)
    ]  # fmt: skip


def partial_periods(connection: Connection, series_ids: Iterable[str], before: int) -> list[int]:
    """The periods before that one in which any of the series has a partial figure, the latest first."""
    table = monitor.verdicts.c
    query = select(table.period).where(has_series(connection, table.series_number, series_ids), table.period < before)
    return sorted(connection.scalars(query.where(table.status == Status.PARTIAL.value).distinct()), reverse=True)


def steps(forecast: Forecast | None) -> list[ForecastRow]:
    if forecast is None:
        return []
    tested, issued = (
        {track.horizon: (track.cases, track.held) for track in tracks}
        for tracks in (forecast.backtest, forecast.as_issued)
    )
    frequency = forecast.dated(forecast.made_at)[0]

    def label(period: int) -> str:
        return periods.label(*forecast.dated(period))

    return [
        ForecastRow(
            frequency, label(forecast.made_at), forecast.issued_at, forecast.model, step.horizon,
            label(step.period), round(step.q10, 1), round(step.q50, 1), round(step.q90, 1),
            step.chance, *tested.get(step.horizon, (0, 0)), *issued.get(step.horizon, (0, 0)),
        )
        for step in forecast.steps
    ]  # fmt: skip


def surroundings(connection: Connection, subject: Series, last: int) -> tuple[list[ContextRow], list[ReportRow]]:
    """Events and searches about the series' origin, its tested drivers, and reports from around period `last`."""
    found = context.related(connection, subject, last, periods.after(subject.frequency, last, 2))
    leads = {
        lead.driver_id: lead for lead in forecasts.leads_of(connection, subject.id) if lead.series_id == subject.id
    }
    rows = []
    for row in series.by_id(connection, [*(other.id for other in found.series), *leads]).values():
        lead = leads.get(row.id)
        lag = lead.lag if lead and lead.is_leading else None
        rows.append(ContextRow(**vars(row), finding=lead.finding if lead else None, leads_by=lag))
    rows.sort(key=lambda row: (row.leads_by is None, row.level is None, row.source, row.title))
    return rows, report_rows(found.reports)


def report_rows(reports: Iterable[context.Report]) -> list[ReportRow]:
    """Only those whose address is safe to link to."""
    return [
        ReportRow(periods.to_date(report.day).isoformat(), report.topic, report.url)
        for report in reports
        if report.url.lower().startswith(("http://", "https://"))
    ]
