"""The shared chart in the sizes that the page needs, and the figures behind it for the chart's script."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from forenote.core import periods
from forenote.core.forecasts import Forecast
from forenote.core.periods import Frequency
from forenote.core.records import Floats, Series
from forenote.core.verdicts import NOTE_TEXT, Event, Note
from forenote.reports import pages
from forenote.reports.chart import Axes, Chart, Fan
from forenote.store.listings.figures import FigureRow
from forenote.web import wording


@dataclass(frozen=True)
class Box:
    """An SVG's size, and the edges of the plot within it."""

    width: int
    height: int
    left: int
    right: int
    top: int
    bottom: int


WIDE = Box(960, 300, 62, 946, 22, 274)
NARROW = Box(360, 250, 54, 352, 22, 224)
SPARK = Box(140, 34, 2, 137, 3, 31)


@dataclass(frozen=True)
class BoxAxes(Axes):
    box: Box

    @classmethod
    def fit(cls, chart: Chart, box: Box) -> Self:
        return cls(**vars(_axes(chart)), box=box)

    def x(self, days: ArrayLike) -> Floats:
        return np.asarray(np.interp(np.asarray(days), (self.first, self.last), (self.box.left, self.box.right))).round(
            1
        )

    def y(self, values: ArrayLike) -> Floats:
        return np.asarray(np.interp(np.asarray(values), (0, self.top), (self.box.bottom, self.box.top))).round(1)

    @property
    def dates(self) -> list[tuple[int, str]]:
        found, room = super().dates, self.box.width // 90
        return found[:: max(1, -(-len(found) // room))]


def chart_of(one: Series, rows: Sequence[FigureRow], events: Sequence[Event] = (), fan: Fan | None = None) -> Chart:
    given = [periods.parse(row.period) for row in rows]
    at = periods.ordinal(one.frequency, given) - periods.ordinal(one.frequency, given[0])
    numbers, marks = np.full((4, at[-1] + 1), np.nan), np.zeros((2, at[-1] + 1), bool)
    numbers[:, at] = np.array([(row.value, row.expected, row.low, row.high) for row in rows], float).T
    marks[:, at] = np.array([(row.status == "partial", NOTE_TEXT[Note.SUSPECT] in row.notes) for row in rows]).T
    days = periods.shift(one.frequency, given[0], np.arange(at[-1] + 1))
    return Chart(one, days, numbers[0], numbers[1], numbers[2], numbers[3], marks[0], marks[1], events, fan)


def fan_of(one: Series, forecast: Forecast | None, last: int) -> Fan | None:
    """A daily series is forecast by the week, which is drawn as its mean day, in the middle of that week.

    None where the figures, which reach period `last`, have overtaken the forecast.
    """
    if forecast is None or forecast.steps[-1].period <= last:
        return None
    days = 7 if one.frequency is Frequency.DAY else 1
    quantiles = np.array([(step.q10, step.q50, step.q90) for step in forecast.steps]).T / days
    return Fan(np.array([step.period + days // 2 for step in forecast.steps]), *quantiles)


def interactive(chart: Chart, rows: Sequence[FigureRow], forecast: Forecast | None = None) -> dict[str, object]:
    """What `parts.html` needs to draw a chart that can be read by pointer and by keyboard."""
    frequency, axes = chart.series.frequency, _axes(chart)
    alerts = {event.period: event for span in chart.spans for event in span.alerts}
    points = []
    for row in rows:
        day = periods.parse(row.period)
        points.append((day, row.value, wording.reading(row, frequency, alerts.get(day))))
    if forecast and chart.fan:
        for step, day, centre in zip(
            forecast.steps, chart.fan.periods.tolist(), chart.fan.centre.tolist(), strict=True
        ):
            points.append((day, centre, wording.forecast_reading(step, forecast.frequency)))
    shares = [
        (round((day - axes.first) / (axes.last - axes.first), 5), value and round(value / axes.top, 4), text)
        for day, value, text in points
    ]
    return {
        "title": chart.series.title,
        "drawings": {name: (box, _svg(chart, box)) for name, box in (("wide", WIDE), ("narrow", NARROW))},
        "points": sorted(shares, key=lambda point: point[0]),
        "latest": points[len(rows) - 1][2],
        "start": sum(point[0] < shares[len(rows) - 1][0] for point in shares),
        "fan_is_cut": chart.fan is not None and chart.fan.high.max() > axes.top,
        "chart": chart,
    }


def sparkline(chart: Chart) -> Markup:
    """The figures over their band, without axes. It repeats what its row says, so screen readers skip it."""
    means = chart.week_mean
    values = chart.value if means is None else means
    highest = float(np.nanmax([1.0, *values]))
    axes = BoxAxes(int(chart.periods[0]), max(int(chart.periods[-1]), int(chart.periods[0]) + 1), highest, 1, SPARK)
    return _small(axes.band(chart.periods, chart.low, chart.high), axes.line(chart.periods, values))


def trace(statistics: Sequence[float | None], threshold: float | None) -> Markup:
    """A detector's statistic, between its thresholds for a rise and for a fall."""
    values, limit = np.array(statistics, float), threshold or 0.0
    reach = 2 * limit or float(np.nanmax([1.0, *np.abs(values)]))
    axes, steps = BoxAxes(0, max(1, len(values) - 1), 2 * reach, 1, SPARK), np.arange(len(values))
    edges = [np.full(len(values), reach + side * limit) for side in (-1, 1)]
    return _small(axes.band(steps, *edges), axes.line(steps, values + reach))


def _small(band: str, line: str) -> Markup:
    return Markup(
        '<svg class="chart spark" viewBox="0 0 {} {}" aria-hidden="true"><path class="band" d="{}"/>'
        '<path class="value" d="{}"/></svg>'
    ).format(SPARK.width, SPARK.height, band, line)


def _axes(chart: Chart) -> Axes:
    """A wide forecast must not flatten the figures, so its range may run off the top. Its table gives it whole."""
    if chart.fan is None:
        return Axes.of(chart)
    room = 1.5 * np.nanmax([*chart.value, *chart.fan.centre])
    return Axes.of(replace(chart, fan=replace(chart.fan, high=np.minimum(chart.fan.high, room))))


def _svg(chart: Chart, box: Box) -> Markup:
    return Markup(pages.render("chart.svg", chart=chart, axes=BoxAxes.fit(chart, box), **vars(box)))
