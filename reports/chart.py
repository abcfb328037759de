"""The one chart of a series: its figures, expected range, episodes and forecast. Pages draw it as inline SVG."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time
from functools import lru_cache
from typing import Self

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from forenote.core import periods
from forenote.core.forecasts import Forecast
from forenote.core.libraries import pd
from forenote.core.periods import Days, Frequency
from forenote.core.records import Bools, Floats, Measure, Series, Status
from forenote.core.verdicts import Direction, Event, Kind, Note, Verdicts
from forenote.detectors.ledger import by_episode
from forenote.reports.language import _
from forenote.reports.pages import render
from forenote.reports.words import amount, number, short_period


@dataclass(frozen=True)
class Box:
    """An SVG's size, and the edges of the plot within it."""

    width: int
    height: int
    left: int
    right: int
    top: int
    bottom: int


WIDE = Box(960, 290, 66, 946, 22, 264)
NARROW = Box(360, 250, 58, 352, 22, 224)
SPARK = Box(140, 34, 2, 137, 3, 31)


@dataclass(frozen=True)
class Fan:
    """A forecast's 80% range and centre. It starts from the last figure that the forecast saw."""

    periods: Days
    low: Floats
    centre: Floats
    high: Floats

    @classmethod
    def of(cls, forecast: Forecast, frequency: Frequency, measure: Measure = Measure.FLOW) -> Self:
        """For a chart of that frequency. Among days, a week's forecast is its mean day, in the middle of the week.

        That of a stock is its level on the week's last day.
        """
        days = forecast.frequency.days if frequency is Frequency.DAY else 1
        starts = np.array([forecast.made_at, *(step.period for step in forecast.steps)])
        figures = np.array([[forecast.last] * 3, *((step.q10, step.q50, step.q90) for step in forecast.steps)])
        return cls(
            starts + (days - 1 if measure is Measure.STOCK else days // 2),
            *figures.T / (days if measure is Measure.FLOW else 1),
        )


@dataclass(frozen=True)
class EpisodeSpan:
    """An episode on the time axis."""

    direction: Direction
    first: int
    last: int
    alerts: tuple[Event, ...]


@dataclass(frozen=True)
class Chart:
    """The arrays hold consecutive periods, with NaN where there is no figure."""

    series: Series
    periods: Days
    value: Floats
    expected: Floats
    low: Floats
    high: Floats
    partial: Bools
    suspect: Bools
    events: Sequence[Event] = ()
    fan: Fan | None = None

    @classmethod
    def of(cls, verdicts: Verdicts, at: int = 0, events: Sequence[Event] = (), fan: Fan | None = None) -> Self:
        """The chart of `verdicts.observations.series[at]`."""
        table = verdicts.observations
        series, own = table.series[at], slice(table.bounds[at], table.bounds[at + 1])
        steps = periods.ordinal(series.frequency, table.period[own])
        steps = steps - steps[0]
        columns = (table.value, verdicts.expected, verdicts.low, verdicts.high)
        numbers, marks = np.full((4, steps[-1] + 1), np.nan), np.zeros((2, steps[-1] + 1), bool)
        numbers[:, steps] = [column[own] for column in columns]
        marks[:, steps] = [table.status[own] == Status.PARTIAL, verdicts.note[own] & Note.SUSPECT > 0]
        days = periods.shift(series.frequency, table.period[own][0], np.arange(steps[-1] + 1))
        return cls(series, days, numbers[0], numbers[1], numbers[2], numbers[3], marks[0], marks[1], events, fan)

    def between(self, first: int, last: int) -> Self:
        kept = (self.periods >= first) & (self.periods <= last)
        names = ("periods", "value", "expected", "low", "high", "partial", "suspect")
        fan = self.fan if last >= self.periods[-1] else None
        return replace(self, fan=fan, **{name: getattr(self, name)[kept] for name in names})

    def last(self, count: int) -> Self:
        return self.between(int(self.periods[-count:][0]), int(self.periods[-1]))

    @property
    def spans(self) -> list[EpisodeSpan]:
        """The episodes that stand and reach into these periods."""
        first, last = int(self.periods[0]), int(self.periods[-1])
        found = []
        for events in by_episode(self.events):
            until = events[-1].period if events[-1].kind is Kind.CLOSED else last
            if events[0].since <= last and until >= first:
                alerts = tuple(event for event in events if event.is_alert and first <= event.period <= last)
                found.append(EpisodeSpan(events[0].direction, max(events[0].since, first), min(until, last), alerts))
        return found

    @property
    def week_mean(self) -> Floats | None:
        """For a daily series, the mean of the last seven days: the line that the eye can follow. A stock needs none."""
        if self.series.frequency is not Frequency.DAY or self.series.measure is Measure.STOCK:
            return None
        mean = pd.Series(self.value).rolling(7, min_periods=4).mean()
        return mean.to_numpy(np.float64)


def ticks(highest: float, most: int = 5, whole: bool = True) -> list[float]:
    """Round numbers from zero to the first that reaches `highest`."""
    from matplotlib.ticker import MaxNLocator  # Commands that draw nothing should not wait for matplotlib.

    found = MaxNLocator(most, steps=[1, 2, 5, 10], integer=whole).tick_values(0, highest)
    return [round(float(tick), 9) for tick in found]


def date_ticks(first: int, last: int, most: int = 10, of: Frequency = Frequency.DAY) -> list[tuple[int, str]]:
    """At most `most` round dates between two days, each with its label, for figures `of` a frequency."""
    if of.months > 1 and (count := periods.number(of, last) - periods.number(of, first) + 1) <= 2 * most:
        starts = periods.shift(of, first, np.arange(0, count, -(-count // most))).tolist()
        return [(start, short_period(of, start)) for start in starts]

    days = _round_days(first, last, most)
    found = {day: periods.to_date(day) for day in days[:: -(-len(days) // most) or 1]}
    if all((date.month, date.day) == (1, 1) for date in found.values()):
        return [(day, str(date.year)) for day, date in found.items()]
    frequency = Frequency.MONTH if all(date.day == 1 for date in found.values()) else Frequency.DAY
    return [(day, short_period(frequency, day)) for day in found]


@lru_cache(maxsize=64)
def _round_days(first: int, last: int, most: int) -> Sequence[int]:
    """A report's charts mostly share them."""
    from matplotlib import dates

    locator = dates.AutoDateLocator(UTC, minticks=3, maxticks=max(most, 8))  # type: ignore[no-untyped-call]
    # Figures are never finer than days, however short the chart.
    ends = (datetime.combine(periods.to_date(day), time(), UTC) for day in (first, max(last, first + 4)))
    return [int(day) for day in locator.tick_values(*ends) if first <= day <= last]  # type: ignore[no-untyped-call]


@dataclass(frozen=True)
class Axes:
    """From periods and figures to an SVG's coordinates."""

    first: int
    last: int
    levels: Sequence[float]
    """The grid lines. The last is the top of the plot."""
    box: Box = WIDE
    series: Series | None = None

    @classmethod
    def of(cls, chart: Chart, box: Box = WIDE) -> Self:
        # A wide range must not flatten the figures, so a band or a fan may run off the top.
        fan = chart.fan
        figures = np.nanmax([1.0, *chart.value, *(fan.centre if fan else ())])
        band, fan_top = np.nanmax([0.0, *chart.high]), fan.high.max() if fan else 0.0
        first, last = int(chart.periods[0]), int(max(chart.periods[-1], fan.periods[-1] if fan else 0))
        highest = max(figures, min(band, 1.3 * figures), fan_top if fan_top <= 2 * figures else 1.3 * figures)
        is_rate = chart.series.measure is Measure.RATE
        return cls(
            first,
            max(last, first + 1),
            ticks(min(highest, max(figures, 100)) if is_rate else highest),
            box,
            chart.series,
        )

    @property
    def top(self) -> float:
        return self.levels[-1]

    @property
    def dates(self) -> list[tuple[int, str]]:
        return date_ticks(
            self.first, self.last, self.box.width // 90, self.series.frequency if self.series else Frequency.DAY
        )

    def label(self, value: float) -> str:
        return amount(self.series, value) if self.series else number(value)

    def on_plot(self, values: Floats) -> Floats:
        """Blanks the values above the top of the plot, or their line would seem to run along it."""
        return np.where(values > self.top, np.nan, values)

    def cut_off(self, fan: Fan | None) -> str:
        """What to write above a fan that runs off the top."""
        if not fan or not fan.high.max() > self.top:
            return ""
        return _("range up to %(figure)s") % {"figure": self.label(fan.high.max())}

    def x(self, days: ArrayLike) -> Floats:
        return _scaled(days, (self.first, self.last), (self.box.left, self.box.right))

    def y(self, values: ArrayLike) -> Floats:
        return _scaled(values, (0, self.top), (self.box.bottom, self.box.top))

    def line(self, days: Days, values: Floats) -> str:
        """A path that breaks where a figure is missing. A lone figure shows as a dot."""
        return "".join(f"M{self._points(days[run], values[run])}h0" for run in _runs(values))

    def band(self, days: Days, low: Floats, high: Floats) -> str:
        return "".join(
            f"M{self._points(days[run], high[run])} {self._points(days[run][::-1], low[run][::-1])}Z"
            for run in _runs(low + high)
        )

    def _points(self, days: Days, values: Floats) -> str:
        return " ".join(f"{x:g},{y:.0f}" for x, y in zip(self.x(days).tolist(), self.y(values).tolist(), strict=True))


def _runs(values: Floats) -> list[slice]:
    edges = np.flatnonzero(np.diff(np.concatenate([[0], ~np.isnan(values), [0]]))).tolist()
    return [slice(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=True)]


def _scaled(values: ArrayLike, ends: tuple[float, float], edges: tuple[int, int]) -> Floats:
    return np.asarray(np.interp(np.asarray(values, np.float64), ends, edges)).round(1)


def svg(chart: Chart, box: Box = WIDE) -> Markup:
    """The page must include `templates/style.css`."""
    return Markup(render("chart.svg", chart=chart, axes=Axes.of(chart, box), **vars(box)))


def sparkline(chart: Chart) -> Markup:
    """The figures over their band, without axes. It repeats what its row says, so screen readers skip it."""
    means = chart.week_mean
    return spark(chart.periods, chart.value if means is None else means, (chart.low, chart.high))


def spark(
    days: Days,
    values: Floats,
    band: tuple[Floats, Floats] | None = None,
    top: float | None = None,
    start: int | None = None,
    alerts: Sequence[int] = (),
) -> Markup:
    """Any small line, perhaps over a band, with a rule at day `start` and a mark at each alert."""
    axes = Axes(int(days[0]), int(max(days[-1], days[0] + 1)), [top or float(np.nanmax([1.0, *values]))], SPARK)
    paths = [("band", axes.band(days, *band))] if band else []
    paths += [("expected", f"M{axes.x(start)},0v{SPARK.height}")] if start is not None else []
    paths += [("value", axes.line(days, values)), *(("mark up", f"M{axes.x(day)},0l4,7h-8z") for day in alerts)]
    shapes = Markup().join(Markup('<path class="{}" d="{}"/>').format(*path) for path in paths)
    return Markup('<svg class="chart spark" viewBox="0 0 {} {}" aria-hidden="true">{}</svg>').format(
        SPARK.width, SPARK.height, shapes
    )
