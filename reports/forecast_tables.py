"""The tables of `forenote forecast`. Each function gives the rows about one series, without its labels."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from forenote.core import periods
from forenote.core.forecasts import Opinion, Passage, Track
from forenote.core.records import Floats, Measure, Series
from forenote.forecasting.drivers import driver_title
from forenote.forecasting.experts import Judgement, judge
from forenote.forecasting.leads import DriverLead, Usage, usage
from forenote.forecasting.results import TableForecast
from forenote.forecasting.scenarios import SCENARIOS, scenarios
from forenote.reports.replay_tables import Labels

Rows = Iterator[Sequence[object]]


@dataclass(frozen=True, eq=False)
class ForecastDetails:
    """A table's forecast with what only files and reports show. The mappings are by the series' row."""

    result: TableForecast
    opinions: Mapping[str, Sequence[Opinion]] = field(default_factory=dict)
    as_issued: Mapping[str, tuple[Track, ...]] = field(default_factory=dict)
    """These two are by series id."""

    def scenarios(self, row: int) -> Floats | None:
        table = self.result.table
        return (
            scenarios(table, row, self.result.request.horizon) if table.last[row] == self.result.origin[row] else None
        )

    @cached_property
    def leads(self) -> dict[int, list[DriverLead]]:
        found = defaultdict(list)
        for lead in self.result.leads:
            found[lead.row].append(lead)
        return dict(found)

    @cached_property
    def usage(self) -> dict[int, Usage]:
        with threadpool_limits(limits=1):
            return {row: usage(self.result.panel, self.result.drivers, row) for row in self.leads}

    @cached_property
    def judgements(self) -> dict[int, Judgement]:
        table = self.result.table
        asked = (row for row in self.result.rows if table.series[row].id in self.opinions)
        return {row: judge(table, row, self.opinions[table.series[row].id]) for row in asked}

    @cached_property
    def period_labels(self) -> list[str]:
        frequency, days = self.result.table.dated
        return list(periods.labels(frequency, np.add(self.result.calendar, days)).tolist())


def _written(details: ForecastDetails, figures: Floats) -> list[Any]:
    """People are whole numbers, and rates keep their tenths of a point."""
    return list((figures if details.result.table.measure is Measure.RATE else figures.astype(np.int64)).tolist())


def _bands(details: ForecastDetails, row: int, totals: bool = False) -> Rows:
    result, names = details.result, details.period_labels
    past = result.backtest
    if totals and result.table.measure is not Measure.FLOW:
        return
    bands = past.totals if totals else past.periods
    columns = np.flatnonzero(past.made[row]) if result.request.backtest else np.empty(0, np.int64)
    if row in result.forecasts:
        columns = np.union1d(columns, [result.origin[row] - past.first])
    for column, steps in zip((columns + past.first).tolist(), _written(details, bands[row, columns]), strict=True):
        for step, three in enumerate(steps, start=1):
            yield names[column], step, names[column + step], *three, result.model_at(row, column, step)


def _record(details: ForecastDetails, row: int) -> Rows:
    for track in details.result.forecasts[row].backtest:
        total = (track.total_cases, track.total_held / track.total_cases if track.total_cases else None)
        yield track.horizon, track.cases, track.held / track.cases, track.error_ratio, *total


def _chances(details: ForecastDetails, row: int) -> Rows:
    forecast, names = details.result.forecasts[row], details.period_labels[details.result.origin[row] :]
    for step in forecast.steps:
        events = (
            ("above capacity", forecast.capacity, step.chance),
            ("total above capacity", forecast.total_capacity, step.total_chance),
            ("surge starts", None, forecast.surge_risk if step is forecast.steps[-1] else None),
        )
        yield from ((names[0], step.horizon, names[step.horizon], *event) for event in events if event[-1] is not None)


def _scenarios(details: ForecastDetails, row: int) -> Rows:
    paths, names = details.scenarios(row), details.period_labels[details.result.origin[row] :]
    for step, values in enumerate([] if paths is None else _written(details, paths), start=1):
        yield names[0], step, names[step], *values


def _nowcasts(details: ForecastDetails, row: int) -> Rows:
    for nowcast in details.result.forecasts[row].nowcasts:
        yield (
            periods.label(nowcast.frequency, nowcast.period),
            nowcast.frequency.value,
            nowcast.reported,
            nowcast.q10,
            nowcast.q50,
            nowcast.q90,
            nowcast.basis,
        )


def _leads(details: ForecastDetails, row: int) -> Rows:
    if row in details.leads:
        use = zip(details.usage[row].frequency.tolist(), details.usage[row].mean_importance.tolist(), strict=True)
        for lead, own in zip(details.leads[row], use, strict=True):
            tests = (lead.lag or None, lead.correlation, lead.chance, lead.other_countries, lead.error_ratio)
            yield driver_title(lead.driver), "yes" if lead.is_leading else "no", lead.finding.value, *tests, *own


def _judgements(details: ForecastDetails, row: int) -> Rows:
    if judgement := details.judgements.get(row):
        about = (periods.label(details.result.table.frequency, judgement.start), len(judgement.opinions))
        yield *about, "prior", 0, *judgement.prior.tolist()
        yield *about, "updated", judgement.seen, *judgement.updated.tolist()


def _links(passages: Sequence[Passage]) -> Rows:
    yield ["upstream", "downstream", "origin", "found", "lag", "cases", "error_ratio", "response", "level"]
    for passage in passages:
        found, lag, response = ("yes", passage.lag, passage.response) if passage.found else ("no", None, None)
        yield (
            passage.upstream,
            passage.downstream,
            passage.origin,
            found,
            lag,
            passage.cases,
            passage.error_ratio,
            response,
            passage.level,
        )


def _destinations(passages: Sequence[Passage]) -> Rows:
    yield ["downstream", "origin", "destination", "share"]
    yield from dict.fromkeys(
        (passage.downstream, passage.origin, *share) for passage in passages for share in passage.shares
    )


@dataclass(frozen=True)
class _TableKind:
    header: str
    rows: Callable[[ForecastDetails, int], Rows]
    derived: bool | None = False
    """Whether it is about derived sums. None for a table that nobody would add up, which holds both."""


_OF_LINKS = {"links": _links, "destinations": _destinations}
_BANDS = "made_at horizon period q10 q50 q90 model"
_OF_BOTH: dict[str, tuple[str, Callable[[ForecastDetails, int], Rows]]] = {
    "forecasts": (_BANDS, _bands),
    "totals": (_BANDS, partial(_bands, totals=True)),
    "record": ("horizon cases held error_ratio total_cases total_held", _record),
    "chances": ("made_at horizon period event capacity chance", _chances),
}
TABLES = {
    **{name: _TableKind(*kind) for name, kind in _OF_BOTH.items()},
    **{f"rollup_{name}": _TableKind(*kind, derived=True) for name, kind in _OF_BOTH.items()},
    "scenarios": _TableKind(
        "made_at horizon period " + " ".join(f"p{share}" for share in SCENARIOS.values()), _scenarios
    ),
    "nowcasts": _TableKind("period frequency reported q10 q50 q90 basis", _nowcasts, None),
    "leads": _TableKind(
        "driver leading finding lag correlation adjusted_p other_countries_beaten error_ratio chosen importance", _leads
    ),
    "judgement": _TableKind("from experts stage periods_seen q10 q50 q90", _judgements, None),
}


def table_rows(tables: Sequence[ForecastDetails], series: Sequence[Series], name: str) -> Rows:
    """A table by its name, the header first. `series` are all that were read, and decide the label columns."""
    if name in _OF_LINKS:
        yield from _OF_LINKS[name](
            [passage for details in tables for passage in details.result.passages if passage.origin]
        )
        return
    kind = TABLES[name]
    labels = Labels(series, kind.header.split())
    yield [*labels.header, *kind.header.split()]
    for details in tables:
        result = details.result
        # A series that has ended is still in a backtest.
        ended = result.request.backtest and kind.header == _BANDS
        for row, member in enumerate(result.table.series):
            if kind.derived in (None, member.derived) and (
                row in result.forecasts or (ended and result.request.wanted(member))
            ):
                own = labels.of(member)
                yield from ([*own, *cells] for cells in kind.rows(details, row))
