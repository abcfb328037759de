"""The report of a forecast: one offline page, whose size does not grow with the number of series."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from markupsafe import Markup

from forenote.core.forecasts import Forecast
from forenote.core.records import Floats, Series
from forenote.forecasting.calibration import HIGH, LOW, MIDDLE
from forenote.forecasting.drivers import driver_title
from forenote.forecasting.experts import Judgement
from forenote.forecasting.forecaster import forecasters
from forenote.forecasting.leads import DriverLead, LeadFinding
from forenote.forecasting.results import SCENARIOS, Briefing, Study
from forenote.reports import forecast_words
from forenote.reports.chart import Chart, Fan, svg
from forenote.reports.pages import render

LARGEST = 15
SHORT_LIST = 8
MOST_SECTIONS = 40
MOST_DRIVERS = 8
MOST_WINDOWS = 40
CHART_MONTHS = {"week": 15, "month": 48}


@dataclass(frozen=True)
class DriverRow:
    title: str
    lead: DriverLead
    frequency: float
    importance: float
    windows: list[float]


@dataclass(frozen=True, eq=False)
class Section:
    series: Series
    forecast: Forecast
    chart: Markup
    weights: list[tuple[str, float]]
    scenarios: Floats | None
    judgement: Judgement | None
    drivers: list[DriverRow]
    """The leading ones first, then those the elastic net used most."""
    windows: list[int]
    """The periods of the drivers' `windows`."""


def on_drivers(leads: Sequence[DriverLead]) -> str:
    leading = sum(lead.finding is LeadFinding.LEADING for lead in leads)
    tested = sum(lead.finding is not LeadFinding.TOO_SHORT for lead in leads)
    if not tested:
        return "No driver has enough history in common with its series to be tested."
    found = f"Drivers: {tested:,} tested against their series, {leading or 'none'} leading."
    return found if leading else f"{found} None both beat its placebos and improved forecasts out of sample."


def _chart(briefing: Briefing, row: int) -> Markup:
    """The figures, the range that was forecast for each one period before, and the fan."""
    outlook, forecast = briefing.outlook, briefing.forecasts[row]
    panel = outlook.panel
    shown = slice(int(np.argmax(panel.age[row] > 0)), int(panel.last[row]) + 1)
    earlier = np.flatnonzero(outlook.made[row, :-1])
    said = np.full((len(panel.periods), 3), np.nan)
    said[earlier + 1] = outlook.periods[0].quantiles(np.full(len(earlier), row), earlier)[:, [MIDDLE, LOW, HIGH]]
    middle, low, high = said[shown].T
    points = [
        (forecast.made_at, *[forecast.last] * 3),
        *((one.period, one.q10, one.q50, one.q90) for one in forecast.steps),
    ]
    days, lows, centres, highs = np.array(points).T
    none = np.zeros(len(middle), bool)
    series = replace(panel.series[row], frequency=panel.frequency)
    chart = Chart(series, panel.periods[shown], panel.counts[row, shown], middle * np.nan, low, high, none, none)
    fan = Fan(days.astype(np.int64), lows, centres, highs)
    return svg(replace(chart, fan=fan).last(panel.months(CHART_MONTHS[panel.frequency])))


def _drivers(study: Study, row: int) -> list[DriverRow]:
    if row not in study.usage:
        return []
    usage, leads = study.usage[row], [lead for lead in study.briefing.leads if lead.row == row]
    figures = (usage.frequency, usage.mean_importance, usage.importance[:, -MOST_WINDOWS:])
    rows = [
        DriverRow(driver_title(lead.driver), lead, *own)
        for lead, *own in zip(leads, *(values.tolist() for values in figures), strict=True)
    ]
    return sorted(rows, key=lambda one: (one.lead.finding is not LeadFinding.LEADING, -one.frequency * one.importance))


def _section(study: Study, row: int) -> Section:
    briefing = study.briefing
    shares = [(forecasters()[name].title, float(share[row])) for name, share in briefing.outlook.weights.items()]
    return Section(
        briefing.panel.series[row],
        briefing.forecasts[row],
        _chart(briefing, row),
        sorted((pair for pair in shares if pair[1] >= 0.005), key=lambda pair: -pair[1]),
        study.scenarios.get(row),
        study.judgements.get(row),
        _drivers(study, row),
        study.usage[row].periods[-MOST_WINDOWS:].tolist() if row in study.usage else [],
    )


def _part(study: Study, most: int) -> dict[str, object]:
    briefing = study.briefing
    forecasts, largest = briefing.forecasts, briefing.largest[:LARGEST]
    at_risk = (row for row, one in forecasts.items() if one.surge_risk is not None)
    riskiest = sorted(at_risk, key=lambda row: -(forecasts[row].surge_risk or 0))[:SHORT_LIST]
    leading = [lead for lead in briefing.leads if lead.finding is LeadFinding.LEADING]
    leading.sort(key=lambda lead: lead.error_ratio)
    rows = list(dict.fromkeys([*study.judgements, *largest, *riskiest, *(lead.row for lead in leading)]))[:most]
    own = {series.id for series in briefing.panel.series}
    totals = [pair for pair in briefing.nowcasts if pair[0].id not in own]
    totals.sort(key=lambda pair: (-pair[1].period, -pair[1].q50))
    return {
        "briefing": briefing,
        "unit": briefing.panel.frequency,
        "sections": {row: _section(study, row) for row in rows},
        "largest": largest,
        "riskiest": riskiest,
        "leading": leading[:LARGEST],
        "totals": totals[:SHORT_LIST],
    }


def html(studies: Sequence[Study], series_read: int, title: str, credits: Sequence[str]) -> str:
    shown = [study for study in studies if study.briefing.forecasts]
    return render(
        "forecast/report.html",
        title=title,
        credits=credits,
        parts=[_part(study, max(MOST_SECTIONS // len(shown), 1)) for study in shown],
        left_out=series_read - sum(len(study.briefing.forecasts) for study in shown),
        words=forecast_words,
        on_drivers=on_drivers,
        driver_title=driver_title,
        scenario_names=SCENARIOS,
        most_drivers=MOST_DRIVERS,
        isnan=math.isnan,
    )
