"""One series with its expected range, its episodes and perhaps a forecast, and that drawn as inline SVG."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Self

import numpy as np
import pandas as pd
from markupsafe import Markup
from numpy.typing import ArrayLike

from forenote.core import periods
from forenote.core.periods import Days, Frequency
from forenote.core.records import Bools, Floats, Series, Status
from forenote.core.verdicts import Direction, Event, Kind, Note, Verdicts
from forenote.detectors.ledger import by_episode
from forenote.reports.pages import render

WIDTH, HEIGHT = 900, 250
LEFT, RIGHT, TOP, BOTTOM = 62, 14, 22, 26


@dataclass(frozen=True)
class Fan:
    """A forecast's 80% range and centre for each coming period."""

    periods: Days
    low: Floats
    centre: Floats
    high: Floats


@dataclass(frozen=True)
class Span:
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
    def spans(self) -> list[Span]:
        """The episodes that stand and reach into these periods."""
        first, last = int(self.periods[0]), int(self.periods[-1])
        found = []
        for events in by_episode(self.events):
            until = events[-1].period if events[-1].kind is Kind.CLOSED else last
            if events[0].since <= last and until >= first:
                alerts = tuple(event for event in events if event.is_alert and first <= event.period <= last)
                found.append(Span(events[0].direction, max(events[0].since, first), min(until, last), alerts))
        return found

    @property
    def week_mean(self) -> Floats | None:
        """For a daily series, the mean of the last seven days: the line that the eye can follow."""
        if self.series.frequency is not Frequency.DAY:
            return None
        mean = pd.Series(self.value).rolling(7, min_periods=4).mean()
        return mean.to_numpy(np.float64)


@dataclass(frozen=True)
class Axes:
    """From periods and figures to the SVG's coordinates."""

    first: int
    last: int
    top: float
    step: float

    @classmethod
    def of(cls, chart: Chart) -> Self:
        fan = chart.fan
        # One wide range must not flatten the figures, so the band may run off the top.
        highest = np.nanmax([1.0, *chart.value, *(fan.high if fan else ())])
        highest = max(highest, min(np.nanmax([1.0, *chart.high]), 1.3 * highest))
        power = 10 ** math.floor(math.log10(highest / 4))
        step = max(1, next(times * power for times in (1, 2, 5, 10) if highest / (times * power) <= 5))
        last = int((fan.periods if fan else chart.periods)[-1])
        return cls(int(chart.periods[0]), max(last, int(chart.periods[0]) + 1), math.ceil(highest / step) * step, step)

    def x(self, days: ArrayLike) -> Floats:
        share = (np.asarray(days, np.float64) - self.first) / (self.last - self.first)
        return np.asarray(LEFT + share * (WIDTH - LEFT - RIGHT)).round(1)

    def y(self, values: ArrayLike) -> Floats:
        share = np.minimum(np.asarray(values, np.float64) / self.top, 1)
        return np.asarray(HEIGHT - BOTTOM - share * (HEIGHT - TOP - BOTTOM)).round(1)

    @property
    def levels(self) -> list[float]:
        return [self.step * at for at in range(round(self.top / self.step) + 1)]

    @property
    def dates(self) -> list[tuple[int, str]]:
        """Up to ten round dates, each with its label."""
        start, stop = periods.to_date(self.first), periods.to_date(self.last)
        if self.last - self.first < 75:
            days = range(self.first, self.last + 1, max(1, (self.last - self.first) // 6))
            return [(day, f"{periods.to_date(day):%d %b %Y}") for day in days]
        months = range(start.year * 12 + start.month - (start.day == 1), stop.year * 12 + stop.month)
        every = next((step for step in (1, 2, 3, 6, 12, 24, 60) if len(months) / step <= 10), 240)
        marks = [date(month // 12, month % 12 + 1, 1) for month in months if month % every == 0]
        return [(periods.from_date(mark), f"{mark:%Y}" if every >= 12 else f"{mark:%b %Y}") for mark in marks]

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


def svg(chart: Chart) -> Markup:
    """The page must include `templates/style.css`."""
    size = {
        "width": WIDTH,
        "height": HEIGHT,
        "left": LEFT,
        "right": WIDTH - RIGHT,
        "top": TOP,
        "bottom": HEIGHT - BOTTOM,
    }
    return Markup(render("chart.svg", chart=chart, axes=Axes.of(chart), **size))
