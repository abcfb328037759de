"""Series × time: where figures stood against their expected range."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from markupsafe import Markup

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Bools, Floats, Ints, Measure
from forenote.reports.chart import Chart, date_ticks
from forenote.reports.language import _
from forenote.reports.pages import render
from forenote.reports.titles import title_of

AS_EXPECTED = 2

_WIDTH, _NAMES, _ROW, _AXIS = 900, 270, 15, 22
_LEAST_PEOPLE = 10
"""A smaller gap per 30 days stays uncoloured, or the smallest series would be the loudest."""


@dataclass(frozen=True)
class JudgedCells:
    """Each covers those of its figures that could be judged, and is NaN if none could."""

    expected: Floats
    excess: Floats
    low: Floats
    high: Floats
    shade: Ints
    """A position in `shades()`, or -1."""


@dataclass(frozen=True)
class _HeatRow:
    title: str
    link: str
    paths: dict[int, str]
    """By shade."""


def shades() -> list[str]:
    """What each shade means, from the lowest figures to the highest."""
    return [
        _("under half"),
        _("below the range"),
        _("within the range"),
        _("above the range"),
        _("twice or more"),
        _("four times or more"),
    ]


def heatmap(charts: Sequence[Chart], links: Sequence[str] = ()) -> Markup:
    """One row a chart, each linked if `links` are given. The page must include `templates/style.css`."""
    first = min(int(chart.periods[0]) for chart in charts)
    last = max(periods.after(chart.series.frequency, int(chart.periods[-1])) for chart in charts)
    scale = (_WIDTH - _NAMES) / (last - first)
    rows = [
        _HeatRow(title_of(chart.series), links[at] if links else "", _paths(chart, first, scale, at * _ROW))
        for at, chart in enumerate(charts)
    ]
    finest = min((chart.series.frequency for chart in charts), key=lambda frequency: frequency.days)
    dates = [(round(_NAMES + (day - first) * scale, 1), text) for day, text in date_ticks(first, last - 1, 8, finest)]
    size = {"width": _WIDTH, "names": _NAMES, "row_height": _ROW, "height": len(rows) * _ROW + _AXIS}
    return Markup(render("heatmap.html", rows=rows, dates=dates, shades=shades(), **size))


def judged_cells(
    frequency: Frequency,
    value: Floats,
    expected: Floats,
    low: Floats,
    high: Floats,
    partial: Bools,
    measure: Measure = Measure.FLOW,
) -> JudgedCells:
    """Periods run along the last axis. Days are summed by sevens, and their margins then add as squares.

    A stock or a rate gives the mean of its days.
    """
    size = frequency.calendar.unit
    # A partial figure can only grow, so it is no evidence of a fall.
    known = ~np.isnan(value + expected) & (~partial | (value > expected))
    columns = (value, expected, (expected - low) ** 2, (high - expected) ** 2, known)
    starts = np.arange(0, value.shape[-1], size)
    *sums, count = (np.add.reduceat(np.where(known, column, 0.0), starts, axis=-1) for column in columns)
    value, expected, below, above = (np.where(count > 0, column, np.nan) for column in sums)
    least = _LEAST_PEOPLE * size * frequency.calendar.monthly_days / 30
    if measure is not Measure.FLOW:
        value, expected, below, above = (column / np.maximum(count, 1) for column in (value, expected, below, above))
        least = _LEAST_PEOPLE if measure is Measure.STOCK else 0
    over, under = (
        gap > np.maximum(np.sqrt(margin), least)
        for gap, margin in ((value - expected, above), (expected - value, below))
    )
    tests = [
        count == 0,
        over & (value >= 4 * expected),
        over & (value >= 2 * expected),
        over,
        under & (2 * value < expected),
        under,
    ]
    shade = np.select(tests, [-1, 5, 4, 3, 0, 1], AS_EXPECTED)
    return JudgedCells(expected, value - expected, expected - np.sqrt(below), expected + np.sqrt(above), shade)


def _paths(chart: Chart, first: int, scale: float, top: int) -> dict[int, str]:
    frequency = chart.series.frequency
    shade = judged_cells(
        frequency, chart.value, chart.expected, chart.low, chart.high, chart.partial, chart.series.measure
    ).shade
    edges = np.append(chart.periods[:: frequency.calendar.unit], periods.after(frequency, int(chart.periods[-1])))
    x = (_NAMES + (edges - first) * scale).tolist()
    runs = [0, *(np.flatnonzero(np.diff(shade)) + 1).tolist(), len(shade)]
    paths: dict[int, str] = {}
    for start, stop in pairwise(runs):
        if (which := int(shade[start])) >= 0:
            paths[which] = paths.get(which, "") + f"M{x[start]:.1f},{top}H{x[stop]:.1f}v{_ROW - 1}H{x[start]:.1f}z"
    return paths
