"""The CSV files of `forenote forecast`. Each function gives one file's rows: a series, then the other cells."""

import csv
import math
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np

from forenote.core import periods
from forenote.core.records import Floats, Ints, Series
from forenote.core.spreadsheet import as_text
from forenote.forecasting.calibration import HIGH, LOW, MIDDLE
from forenote.forecasting.drivers import driver_title
from forenote.forecasting.leads import LeadFinding
from forenote.forecasting.results import SCENARIOS, Study
from forenote.reports.replay_tables import Labels

Rows = Iterator[tuple[Series, Sequence[object]]]


def _fans(study: Study, quantiles: Callable[[Ints, Ints], Floats]) -> Rows:
    outlook = study.briefing.outlook
    panel = outlook.panel
    days = periods.shift(panel.frequency, panel.periods[0], np.arange(len(panel.periods) + outlook.horizon))
    names = periods.labels(panel.frequency, days).tolist()
    backtest = study.briefing.question.backtest
    for row in range(len(panel.series)) if backtest else outlook.current.tolist():
        columns = np.flatnonzero(outlook.made[row]) if backtest else panel.last[[row]]
        given = quantiles(np.full(len(columns), row), columns)[:, :, [LOW, MIDDLE, HIGH]].astype(np.int64).tolist()
        for column, steps in zip(columns.tolist(), given, strict=True):
            for step, three in enumerate(steps, start=1):
                model = outlook.model_at(row, column, step)
                yield panel.series[row], (names[column], step, names[column + step], *three, model)


def _forecasts(study: Study) -> Rows:
    return _fans(study, study.briefing.outlook.quantiles)


def _totals(study: Study) -> Rows:
    return _fans(study, study.briefing.outlook.total_quantiles)


def _record(study: Study) -> Rows:
    for row, forecast in study.briefing.forecasts.items():
        for track in forecast.backtest:
            cells = (track.horizon, track.cases, track.held / track.cases, track.error_ratio)
            yield study.briefing.panel.series[row], cells


def _chances(study: Study) -> Rows:
    for row, forecast in study.briefing.forecasts.items():
        series, made_at = study.briefing.panel.series[row], periods.label(forecast.frequency, forecast.made_at)
        for step in forecast.steps:
            when = (made_at, step.horizon, periods.label(forecast.frequency, step.period))
            events = (
                ("above capacity", forecast.capacity, step.chance),
                ("total above capacity", forecast.total_capacity, step.total_chance),
                ("surge starts", None, forecast.surge_risk if step is forecast.steps[-1] else None),
            )
            yield from ((series, (*when, *event)) for event in events if event[-1] is not None)


def _scenarios(study: Study) -> Rows:
    for row, paths in study.scenarios.items():
        forecast = study.briefing.forecasts[row]
        for step, values in zip(forecast.steps, paths.tolist(), strict=True):
            made_at, period = (periods.label(forecast.frequency, day) for day in (forecast.made_at, step.period))
            yield study.briefing.panel.series[row], (made_at, step.horizon, period, *values)


def _nowcasts(study: Study) -> Rows:
    for series, one in study.briefing.nowcasts:
        period = periods.label(one.frequency, one.period)
        yield series, (period, one.frequency, one.reported, one.q10, one.q50, one.q90, one.basis)


def _leads(study: Study) -> Rows:
    use = {
        (row, driver.id): figures
        for row, usage in study.usage.items()
        for driver, *figures in zip(
            usage.drivers, usage.frequency.tolist(), usage.mean_importance.tolist(), strict=True
        )
    }
    for lead in study.briefing.leads:
        tests = (lead.lag or None, lead.correlation, lead.chance, lead.other_countries, lead.error_ratio)
        leading = "yes" if lead.finding is LeadFinding.LEADING else "no"
        cells = (driver_title(lead.driver), leading, lead.finding, *tests, *use[lead.row, lead.driver.id])
        yield study.briefing.panel.series[lead.row], cells


def _judgements(study: Study) -> Rows:
    panel = study.briefing.panel
    for row, one in study.judgements.items():
        about = (periods.label(panel.frequency, one.start), len(one.opinions))
        yield panel.series[row], (*about, "prior", 0, *one.prior.tolist())
        yield panel.series[row], (*about, "updated", one.seen, *one.updated.tolist())


_FAN = "made_at horizon period q10 q50 q90 model"
TABLES: dict[str, tuple[str, Callable[[Study], Rows]]] = {
    "forecasts.csv": (_FAN, _forecasts),
    "totals.csv": (_FAN, _totals),
    "record.csv": ("horizon cases held error_ratio", _record),
    "chances.csv": ("made_at horizon period event capacity chance", _chances),
    "scenarios.csv": ("made_at horizon period " + " ".join(f"p{one}" for one in SCENARIOS.values()), _scenarios),
    "nowcasts.csv": ("period frequency reported q10 q50 q90 basis", _nowcasts),
    "leads.csv": (
        "driver leading finding lag correlation adjusted_p other_countries_beaten error_ratio chosen importance",
        _leads,
    ),
    "judgement.csv": ("from experts stage periods_seen q10 q50 q90", _judgements),
}


def write_tables(folder: Path, studies: Sequence[Study], series: Sequence[Series]) -> None:
    """Every file is written, with a header alone if need be, so that none is left over from an earlier run."""
    for name, (header, rows) in TABLES.items():
        labels = Labels(series, header.split())
        named = {one.id: labels.of(one) for one in series}
        with (folder / name).open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow([*labels.header, *header.split()])
            for study in studies:
                writer.writerows(
                    [*(named.get(one.id) or labels.of(one)), *map(_cell, cells)] for one, cells in rows(study)
                )


def _cell(value: object) -> object:
    if isinstance(value, float):
        return "" if math.isnan(value) else f"{value:.4f}".rstrip("0").rstrip(".")
    return as_text(value) if isinstance(value, str) else value
