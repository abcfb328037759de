"""The report of a forecast: one offline page, whose size does not grow with the number of series."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from markupsafe import Markup

from forenote.core import countries
from forenote.core.forecasts import Forecast, LeadFinding, Nowcast, Step
from forenote.core.records import Floats, Series
from forenote.forecasting.attribution import Influence
from forenote.forecasting.drivers import driver_title
from forenote.forecasting.experts import Judgement
from forenote.forecasting.forecaster import forecasters
from forenote.forecasting.leads import DriverLead
from forenote.forecasting.results import TableForecast
from forenote.forecasting.scenarios import SCENARIOS
from forenote.reports import forecast_words, upstream
from forenote.reports.chart import Chart, Fan, svg
from forenote.reports.forecast_tables import ForecastDetails
from forenote.reports.language import N_, _, ngettext
from forenote.reports.pages import render
from forenote.reports.words import length, number, signed

LARGEST = 15
PRINTED_SERIES = 5
SHORT_LIST = 8
MOST_SECTIONS = 40
MOST_DRIVERS = 8
MOST_WINDOWS = 40
INFLUENCES = {
    Influence.RECENT: N_("The latest ups and downs"),
    Influence.LONG_RUN: N_("The pull of the longer-run level"),
    Influence.SEASON: N_("The season, as in earlier years"),
    Influence.OTHER_SERIES: N_("Recent moves in other series"),
}


@dataclass(frozen=True)
class DriverRow:
    title: str
    lead: DriverLead
    frequency: float
    importance: float
    windows: list[float]


@dataclass(frozen=True, eq=False)
class SeriesSection:
    series: Series
    forecast: Forecast
    chart: Markup
    parts: int
    """How many series it is the sum of, or 0."""
    weights: list[tuple[str, float]]
    influences: list[tuple[str, float]]
    scenarios: Floats | None
    judgement: Judgement | None
    drivers: list[DriverRow]
    """The leading ones first, then those the elastic net used most."""
    windows: list[int]
    """The periods of the drivers' `windows`."""


def on_drivers(leads: Sequence[DriverLead]) -> str:
    leading = sum(lead.is_leading for lead in leads)
    tested = sum(lead.finding is not LeadFinding.TOO_SHORT for lead in leads)
    if not tested:
        return _("No driver has enough history in common with its series to be tested.")
    if leading:
        text = ngettext(
            "Drivers: %(tested)s tested against their series, %(count)s leading.",
            "Drivers: %(tested)s tested against their series, %(count)s leading.",
            leading,
        )
    else:
        text = _(
            "Drivers: %(tested)s tested against their series, none leading. "
            "None both beat its placebos and improved forecasts out of sample."
        )
    return text % {"tested": number(tested), "count": number(leading)}


def number_of(results: Sequence[TableForecast], derived: bool = False) -> int:
    """The series, or the derived sums, that have a forecast."""
    return sum(result.table.series[row].derived == derived for result in results for row in result.rows)


def summary(results: Sequence[TableForecast], left_out: int) -> str:
    """The largest series of each table in words."""
    lines, indicators = [], {series.indicator for result in results for series in result.table.series}
    for result in results:
        for row in result.largest[:PRINTED_SERIES]:
            own = result.forecasts[row]
            sentences = (forecast_words.describe(own), *map(forecast_words.so_far, own.nowcasts))
            series = result.table.series[row]
            # Two columns of one file have the same labels.
            apart = len(indicators) > 1 and series.title != series.indicator
            title = f"{series.title} ({series.indicator})" if apart else series.title
            lines += [title, *(f"  {sentence}" for sentence in sentences)]
        if result.leads:
            lines.append(on_drivers(result.leads))
        lines += [upstream.finding(passage) for passage in result.passages if not passage.origin]
    return "\n".join([*lines, _extent(number_of(results), number_of(results, derived=True), left_out)])


def _extent(series: int, sums: int, left_out: int) -> str:
    if sums:
        made = ngettext(
            "Forecast %(series)s series and %(sums)s sum.", "Forecast %(series)s series and %(sums)s sums.", sums
        )
    else:
        made = ngettext("Forecast %(series)s series.", "Forecast %(series)s series.", series)
    made %= {"series": number(series), "sums": number(sums)}
    if not left_out:
        return made
    left = ngettext(
        "The other %(count)s has ended or is too short.", "The other %(count)s have ended or are too short.", left_out
    )
    return " ".join([made, left % {"count": number(left_out)}])


def _late(forecast: Forecast) -> list[Nowcast]:
    """The estimates for those periods of a sum that some of its parts have yet to report."""
    return [
        nowcast
        for nowcast in forecast.nowcasts
        if nowcast.frequency is forecast.frequency and nowcast.period <= forecast.made_at
    ]


def _chart(result: TableForecast, row: int) -> Markup:
    """The figures, the range that was forecast for each one period before, and the fan."""
    table, past = result.table, result.backtest
    shown = slice(int(np.argmax(table.age[row] > 0)), int(table.last[row]) + 1)
    said = np.full((len(table.periods), 3), np.nan)
    said[past.first + 1 :] = past.periods[row, :-1, 0]
    low, high = said[shown, 0], said[shown, 2]
    series, doubted = replace(table.series[row], frequency=table.frequency), table.doubted[row, shown]
    days = table.periods[shown] + table.dated[1]
    chart = Chart(series, days, table.published[row, shown], low * np.nan, low, high, doubted & False, doubted)
    forecast, last = result.forecasts[row], int(table.last[row])
    if late := [nowcast for nowcast in _late(forecast) if nowcast.period > table.periods[last]]:
        # The fan starts from the last whole figure, and runs through the periods that are still being reported.
        steps = (
            tuple(Step(0, nowcast.period, *[nowcast.q10, nowcast.q50, nowcast.q90] * 2) for nowcast in late)
            + forecast.steps
        )
        forecast = replace(forecast, made_at=int(table.periods[last]), last=float(table.counts[row, last]), steps=steps)
    fan = Fan.of(forecast, table.frequency)
    fan = replace(fan, periods=fan.periods + table.dated[1])
    return svg(replace(chart, fan=fan).last(table.months(table.frequency.calendar.forecast.chart_months)))


def _drivers(details: ForecastDetails, row: int) -> list[DriverRow]:
    if row not in details.leads:
        return []
    usage = details.usage[row]
    figures = (usage.frequency, usage.mean_importance, usage.importance[:, -MOST_WINDOWS:])
    rows = [
        DriverRow(driver_title(lead.driver), lead, *own)
        for lead, *own in zip(details.leads[row], *(values.tolist() for values in figures), strict=True)
    ]
    return sorted(rows, key=lambda driver: (not driver.lead.is_leading, -driver.frequency * driver.importance))


def _influences(result: TableForecast, row: int) -> list[tuple[str, float]]:
    """The steps from the latest figure to the forecast. The last is whatever the named ones leave over."""
    forecast, ranked = (
        result.forecasts[row],
        [(_(INFLUENCES[influence]), people) for influence, people in result.influences(row)],
    )
    rest = round(forecast.steps[0].q50) - round(forecast.last) - sum(people for text, people in ranked)
    return [*ranked, (_("Everything else"), rest)] if ranked else []


def _section(details: ForecastDetails, row: int) -> SeriesSection:
    result = details.result
    series, weights = result.table.series[row], {} if row in result.parts else result.ensemble.weights
    shares = [(forecasters()[name].title, float(share[row])) for name, share in weights.items()]
    return SeriesSection(
        series,
        replace(result.forecasts[row], as_issued=details.as_issued.get(series.id, ())),
        _chart(result, row),
        len(result.parts.get(row, ())),
        sorted((pair for pair in shares if pair[1] >= 0.005), key=lambda pair: -pair[1]),
        _influences(result, row),
        details.scenarios(row),
        details.judgements.get(row),
        _drivers(details, row),
        details.usage[row].periods[-MOST_WINDOWS:].tolist() if row in details.usage else [],
    )


def _part(details: ForecastDetails, most: int) -> dict[str, object]:
    result = details.result
    forecasts, series = result.forecasts, result.table.series
    sums = [row for row in result.largest if row in result.parts][:LARGEST]
    largest = [row for row in result.largest if row not in result.parts][:LARGEST]
    at_risk = (row for row, forecast in forecasts.items() if forecast.surge_risk is not None)
    riskiest = sorted(at_risk, key=lambda row: -(forecasts[row].surge_risk or 0))[:SHORT_LIST]
    leading = sorted((lead for lead in result.leads if lead.is_leading), key=lambda lead: lead.error_ratio)
    order = [
        *result.largest[:1],
        *details.judgements,
        *sums[:SHORT_LIST],
        *largest,
        *riskiest,
        *(lead.row for lead in leading),
    ]
    late = [(series[row], nowcast) for row in sums for nowcast in _late(forecasts[row])]
    return {
        "result": result,
        "unit": result.table.frequency,
        "sections": {row: _section(details, row) for row in list(dict.fromkeys(order))[:most]},
        "sums": sums,
        "estimated": {row for row in sums if _late(forecasts[row])},
        "links": [passage for passage in result.passages if not passage.origin],
        "passages": sorted(
            (passage for passage in result.passages if passage.origin), key=lambda passage: -passage.upstream_level
        )[:LARGEST],
        "largest": largest,
        "riskiest": riskiest,
        "leading": leading[:LARGEST],
        "late": sorted(late, key=lambda pair: (-pair[1].period, -pair[1].q50))[:SHORT_LIST],
    }


def html(tables: Sequence[ForecastDetails], left_out: int, title: str, credits: Sequence[str]) -> str:
    shown = [details for details in tables if details.result.forecasts]
    return render(
        "forecast/report.html",
        title=title,
        credits=credits,
        parts=[_part(details, max(MOST_SECTIONS // len(shown), 1)) for details in shown],
        left_out=left_out,
        words=forecast_words,
        on_drivers=on_drivers,
        upstream=upstream,
        country=countries.name,
        driver_title=driver_title,
        scenario_names=SCENARIOS,
        most_drivers=MOST_DRIVERS,
        signed=signed,
        length=length,
        isnan=math.isnan,
    )
