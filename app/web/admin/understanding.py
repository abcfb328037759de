"""How a source was understood, for someone who knows the table and no command line."""

import re
from dataclasses import dataclass
from functools import partial

import numpy as np

from forenote.core import periods, rollups
from forenote.core.records import Observations, Series
from forenote.ingest.tables.options import TableOptions
from forenote.reports.chart import Chart, svg
from forenote.reports.language import N_, _
from forenote.reports.phrases import said
from forenote.settings import questions
from forenote.web.admin.blocks import Section
from forenote.web.admin.controls import Field
from forenote.web.charts import BOXES

_DRAWN = 3
_COLUMNS = N_("One column's name on each line.")


def _choice(key: str, caption: str) -> Field:
    return Field(key, caption, words=partial(questions.meaning, key))


OPTIONS = Section(
    "options",
    "",
    "",
    "source",
    TableOptions,
    [
        Field("sheet", N_("Sheet")),
        Field("date", N_("Columns with the period"), _COLUMNS),
        Field("value", N_("Columns with counts"), _COLUMNS),
        Field("by", N_("Labels to keep"), N_("One column's name on each line. The others are added up.")),
        _choice("measure", N_("What the figures are")),
        _choice("frequency", N_("Length of a period")),
        Field("cumulative", N_("Running totals"), words=lambda said: questions.meaning("cumulative", said == "true")),
        _choice("absent", N_("Missing rows")),
        _choice("blank", N_("Empty cells")),
        _choice("repeats", N_("Repeated rows")),
        _choice("date_order", N_("Order in dates")),
        _choice("thousands", N_("Thousands")),
        _choice("week_dates", N_("Dates of weeks")),
        _choice("week_start", N_("Start of the week")),
        _choice("rate_unit", N_("Unit of rates")),
        Field("numerator", N_("Counts above a rate's line"), _COLUMNS),
        Field("denominator", N_("Counts that a rate is a share of"), _COLUMNS),
        Field("published", N_("Column that dates each report"), _COLUMNS),
        Field("year", N_("Year of dates that have none")),
        Field("time_zone", N_("Time zone")),
        Field("encoding", N_("Encoding")),
        Field("count_rows", N_("Each row is one case")),
    ],
)


@dataclass(frozen=True)
class Total:
    series: Series
    first: int
    last: int
    sum: float
    latest: float
    drawings: dict[str, str]


def in_page_words(text: str) -> str:
    """The reader names an option as the command line writes it. Here it gets the caption of its control."""
    captions = {f"--{own.key.replace('_', '-')}": f"“{_(own.caption)}”" for own in OPTIONS.fields}
    return re.sub(r"--[a-z][a-z-]*", lambda found: captions.get(found[0], found[0]), said(text))


def totals(table: Observations, settings: rollups.RollupSettings) -> list[Total]:
    """The largest sums of all, as the service would derive them. A table without one gives its largest series."""
    if not len(table):
        return []
    plan = rollups.plan(table.series, settings)
    every = Observations.concat([table, rollups.summed(table, plan)])
    grand = {own.series for own in plan if own.is_grand}
    covered = {part for own in plan for part in (own.series, *own.parts)}
    sizes = np.bincount(every.row, np.nan_to_num(every.value), len(every.series))
    known = np.bincount(every.row, ~np.isnan(every.value), len(every.series)) > 0
    rows = [at for at in np.argsort(-sizes).tolist() if known[at]]
    whole = [at for at in rows if every.series[at] in grand or every.series[at] not in covered]
    return [_total(every, at) for at in (whole or rows)[:_DRAWN]]


def _total(table: Observations, at: int) -> Total:
    series, own = table.series[at], (table.row == at) & ~np.isnan(table.value)
    days, values = table.period[own], table.value[own]
    steps = periods.ordinal(series.frequency, days)
    steps = steps - steps[0]
    drawn, unknown = np.full((2, steps[-1] + 1), np.nan)
    drawn[steps], unmarked = values, np.zeros(len(drawn), bool)
    calendar = periods.shift(series.frequency, days[0], np.arange(len(drawn)))
    chart = Chart(series, calendar, drawn, unknown, unknown, unknown, unmarked, unmarked)
    drawings: dict[str, str] = {name: svg(chart, box) for name, box in BOXES.items()}
    return Total(series, int(days[0]), int(days[-1]), float(values.sum()), float(values[-1]), drawings)
