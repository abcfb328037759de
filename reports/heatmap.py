"""Series × time: where figures stood against their expected range."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from markupsafe import Markup

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.reports.chart import Chart, date_ticks
from forenote.reports.pages import render

SHADES = ("under half", "below the range", "as expected", "above the range", "twice or more", "four times or more")

_WIDTH, _NAMES, _ROW, _AXIS = 900, 270, 15, 22
_LEAST_PEOPLE = 10
"""A smaller gap per 30 days stays uncoloured, or the smallest series would be the loudest."""


@dataclass(frozen=True)
class _Row:
    title: str
    link: str
    paths: dict[int, str]
    """By shade."""


def heatmap(charts: Sequence[Chart], links: Sequence[str] = ()) -> Markup:
    """One row a chart, each linked if `links` are given. The page must include `templates/style.css`."""
    first = min(int(chart.periods[0]) for chart in charts)
    last = max(periods.after(chart.series.frequency, int(chart.periods[-1])) for chart in charts)
    scale = (_WIDTH - _NAMES) / (last - first)
    rows = [
        _Row(chart.series.title, links[at] if links else "", _paths(chart, first, scale, at * _ROW))
        for at, chart in enumerate(charts)
    ]
    dates = [(round(_NAMES + (day - first) * scale, 1), text) for day, text in date_ticks(first, last, 8)]
    size = {"width": _WIDTH, "names": _NAMES, "row_height": _ROW, "height": len(rows) * _ROW + _AXIS}
    return Markup(render("heatmap.html", rows=rows, dates=dates, shades=SHADES, **size))


def _paths(chart: Chart, first: int, scale: float, top: int) -> dict[int, str]:
    frequency = chart.series.frequency
    size = 7 if frequency is Frequency.DAY else 1
    starts = np.arange(0, len(chart.periods), size)
    known = ~np.isnan(chart.value + chart.expected)
    columns = (
        chart.value,
        chart.expected,
        (chart.expected - chart.low) ** 2,
        (chart.high - chart.expected) ** 2,
        known,
    )
    value, expected, below, above, count = (np.add.reduceat(np.where(known, one, 0.0), starts) for one in columns)
    least = _LEAST_PEOPLE * size * frequency.days / 30
    high = value - expected > np.maximum(np.sqrt(above), least)
    low = expected - value > np.maximum(np.sqrt(below), least)
    tests = [
        count == 0,
        high & (value >= 4 * expected),
        high & (value >= 2 * expected),
        high,
        low & (2 * value < expected),
        low,
    ]
    shade = np.select(tests, [-1, 5, 4, 3, 0, 1], 2)
    edges = np.append(chart.periods[starts], periods.after(frequency, int(chart.periods[-1])))
    x = (_NAMES + (edges - first) * scale).tolist()
    runs = [0, *(np.flatnonzero(np.diff(shade)) + 1).tolist(), len(shade)]
    paths: dict[int, str] = {}
    for start, stop in pairwise(runs):
        if (which := int(shade[start])) >= 0:
            paths[which] = paths.get(which, "") + f"M{x[start]:.1f},{top}H{x[stop]:.1f}v{_ROW - 1}H{x[start]:.1f}z"
    return paths
