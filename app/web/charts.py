"""The shared chart on the page: in two sizes, with the words that its script reads out."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
from markupsafe import Markup

from forenote.core import periods
from forenote.core.forecasts import Forecast
from forenote.core.periods import Frequency
from forenote.core.records import Series
from forenote.core.verdicts import Direction, Event, Kind
from forenote.reports import captions
from forenote.reports.chart import NARROW, WIDE, Axes, Chart, Fan, spark, sparkline, svg
from forenote.reports.language import N_, _
from forenote.reports.reasons import reworded
from forenote.store import series, spans, verdicts
from forenote.store.listings.figures import FigureRow
from forenote.web.captions import amount, figure, span
from forenote.web.site import snapshot

_ALERTS = {
    (Direction.UP, Kind.OPENED): N_("rise opened"),
    (Direction.UP, Kind.ESCALATED): N_("rise escalated"),
    (Direction.DOWN, Kind.OPENED): N_("fall opened"),
    (Direction.DOWN, Kind.ESCALATED): N_("fall escalated"),
}
BOXES = {"wide": WIDE, "narrow": NARROW}
"""A chart is drawn twice, since text in a scaled-down drawing cannot be read."""
_SPARK_PERIODS = {frequency: frequency.calendar.sparkline for frequency in Frequency}


def interactive(
    subject: Series, rows: Sequence[FigureRow], events: Sequence[Event], forecast: Forecast | None = None
) -> dict[str, object] | None:
    """What `tables.html` needs to draw these rows, so that they can be read by pointer and by keyboard."""
    if not rows:
        return None
    days = [periods.parse(row.period) for row in rows]
    events = [reworded(event) for event in events]
    chart = Chart.of(verdicts.load(snapshot(), [subject], days[0]), 0, events).between(days[0], days[-1])
    alerts = {event.period: event for episode in chart.spans for event in episode.alerts}
    points = [(day, row.value, _readout(row, subject, alerts.get(day))) for day, row in zip(days, rows, strict=True)]
    latest = points[-1]
    if forecast and forecast.steps[-1].period > days[-1]:  # Otherwise the figures have overtaken it.
        fan = Fan.of(forecast, subject.frequency, subject.measure)
        chart = replace(chart, fan=fan)
        for step, day, centre in zip(forecast.steps, fan.periods[1:].tolist(), fan.centre[1:].tolist(), strict=True):
            text = _("%(period)s: forecast about %(centre)s, 80%% range %(range)s") % {
                "period": captions.period_heading(*forecast.dated(step.period)),
                "centre": amount(step.q50, subject.measure),
                "range": span(step.q10, step.q90, subject.measure),
            }
            points.append((day, centre, text))
    axes = Axes.of(chart)
    return {
        "title": captions.title(subject),
        "drawings": {name: (box, svg(chart, box)) for name, box in BOXES.items()},
        "points": [
            (round((day - axes.first) / (axes.last - axes.first), 5), value and round(value / axes.top, 4), text)
            for day, value, text in sorted(points, key=lambda point: point[0])
        ],
        "latest": latest[2],
        "start": sum(point[0] < latest[0] for point in points),
        "chart": chart,
    }


def sparklines(ids: Iterable[str]) -> dict[str, Markup]:
    """By series id."""
    judged = verdicts.over(snapshot(), spans.latest(snapshot(), series.by_id(snapshot(), ids).values(), _SPARK_PERIODS))
    return {drawn.id: sparkline(Chart.of(judged, at)) for at, drawn in enumerate(judged.observations.series)}


def trace(statistics: Sequence[float | None], threshold: float | None) -> Markup:
    """A detector's statistic, between its thresholds for a rise and for a fall."""
    values, limit = np.array(statistics, float), threshold or 0.0
    reach = 2 * limit or float(np.nanmax([1.0, *np.abs(values)]))
    low, high = (np.full(len(values), reach + side * limit) for side in (-1, 1))
    return spark(np.arange(len(values)), values + reach, (low, high), 2 * reach)


def _readout(row: FigureRow, subject: Series, alert: Event | None) -> str:
    judged = row.expected is not None
    text = (
        _("%(period)s: %(figure)s, usual level %(usual)s (range %(range)s)") if judged else _("%(period)s: %(figure)s")
    )
    places = {
        "period": captions.period_heading(subject.frequency, row.period),
        "figure": figure(row.value, row.status, subject.measure),
        "usual": amount(row.expected, subject.measure),
        "range": span(row.low, row.high, subject.measure),
    }
    remarks = [captions.flags([flag]) for flag in (row.flag, *row.notes)]
    remarks += [_("not judged")] * (row.value is not None and not judged)
    alerted = _(_ALERTS[alert.direction, alert.kind]) if alert else ""
    return " · ".join(filter(None, [text % places, *remarks, alerted]))
