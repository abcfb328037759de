"""The inputs of a forecast: series of one frequency as a matrix, with days summed to complete weeks.

This is the one place that decides which figures a forecast believes.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from forenote.core import periods
from forenote.core.errors import InputError
from forenote.core.periods import Days, Frequency
from forenote.core.records import Bools, Floats, Ints, Observations, Series, Status
from forenote.core.windows import carry_forward, lag, trailing_mean
from forenote.detectors.thresholds import THRESHOLDS

MONDAY = 4
"""1970-01-05, the first Monday."""

MAX_CELLS = 10_000_000
FEWEST_FIGURES = 4
"""Nothing is forecast from a shorter history."""


@dataclass(frozen=True, eq=False)
class Reported:
    """A panel's figures at the series' own frequency, from `start` on. They may reach past its last complete period."""

    frequency: Frequency
    start: int
    final: Floats
    """With the stand-ins for possible data errors."""
    partial: Floats
    withheld: Bools
    doubted: Floats
    """The possible data errors, and zero elsewhere."""

    def rows(self, which: Ints) -> Self:
        figures = (self.final[which], self.partial[which], self.withheld[which], self.doubted[which])
        return type(self)(self.frequency, self.start, *figures)

    def column(self, period: int) -> int:
        return int(periods.ordinal(self.frequency, period) - periods.ordinal(self.frequency, self.start))


@dataclass(frozen=True, eq=False)
class Panel:
    frequency: Frequency
    series: tuple[Series, ...]
    """As they were read: a daily series keeps its own frequency, and so its id, in a weekly panel."""
    periods: Days
    """Consecutive."""
    counts: Floats
    """Series × periods. NaN where the figure is unknown, withheld or partial. For a possible data error, the figure
    before it stands in."""
    published: Floats
    """The same without the stand-ins. Forecasts are scored against these."""
    reported: Reported

    @classmethod
    def of(cls, frequency: Frequency, series: Sequence[Series], starts: Days, counts: Floats) -> Self:
        """From complete weeks or months that are all to be believed."""
        none = np.zeros(counts.shape)
        reported = Reported(frequency, int(starts[0]), counts, none * np.nan, none > 0, none)
        return cls(frequency, tuple(series), starts, counts, counts, reported)

    @cached_property
    def doubted(self) -> Bools:
        return np.asarray(self.published > self.counts)

    @cached_property
    def settled(self) -> Floats:
        """`counts` with hindsight: a doubted figure counts where the next one is of its size."""
        return np.where(THRESHOLDS.doubt_times * lag(self.published, -1) > self.published, self.published, self.counts)

    @cached_property
    def logs(self) -> Floats:
        return np.log1p(self.counts)

    @cached_property
    def filled(self) -> Floats:
        """`logs`, with the figure before each gap in its place."""
        return carry_forward(self.logs)

    @cached_property
    def level(self) -> Floats:
        """The past year's mean count."""
        return trailing_mean(self.counts, self.frequency.per_year)

    @cached_property
    def age(self) -> Ints:
        """How many figures each series has had so far."""
        return np.asarray(np.isfinite(self.counts).cumsum(axis=1))

    @cached_property
    def last(self) -> Ints:
        """The column of each series' latest figure."""
        return np.asarray(self.age.argmax(axis=1))

    @cached_property
    def latest(self) -> Ints:
        """For each series and column, the column of its latest figure by then, or -1 if it has had none for a year."""
        columns = np.arange(len(self.periods))
        seen = np.maximum.accumulate(np.where(np.isfinite(self.counts), columns, -1), axis=1)
        return np.where(columns - seen <= self.frequency.per_year, seen, -1)

    @cached_property
    def current(self) -> Ints:
        """The series with enough figures to forecast, less those that have ended."""
        return np.flatnonzero((self.latest[:, -1] >= 0) & (self.age[:, -1] >= FEWEST_FIGURES))

    @cached_property
    def cells(self) -> Self:
        """Without the derived sums, which come last."""
        own = np.flatnonzero([not one.derived for one in self.series])
        return self if len(own) == len(self.series) else self.rows(own)

    def months(self, count: int) -> int:
        """About that many months, in periods."""
        return round(count * self.frequency.per_year / 12)

    def refits(self, months: int) -> Ints:
        """For each column, the one at which a model refitted that often was last fitted.

        The dates follow the calendar, so they do not move when the file grows or is cut.
        """
        since = periods.ordinal(self.frequency, self.periods) % self.months(months)
        return np.asarray(np.maximum(np.arange(len(self.periods)) - since, 0))

    def since(self, column: int) -> Self:
        kept = slice(column, None)
        return replace(self, periods=self.periods[kept], counts=self.counts[:, kept], published=self.published[:, kept])

    def rows(self, which: Ints) -> Self:
        series = tuple(self.series[at] for at in which.tolist())
        figures = (self.counts[which], self.published[which], self.reported.rows(which))
        return type(self)(self.frequency, series, self.periods, *figures)


def final(observations: Observations) -> Observations:
    """The figures that are known and complete."""
    return observations.take(np.isfinite(observations.value) & (observations.status != Status.PARTIAL))


def panels(observations: Observations, confirmed: Observations | None = None) -> list[Panel]:
    """One panel for days, one for months, and one for each weekday on which weeks start.

    `confirmed` are figures that an analyst vouched for, which are never doubted.
    """
    kinds: dict[tuple[Frequency, int], list[int]] = defaultdict(list)
    for at, series in enumerate(observations.series):
        weekday = int(observations.period[observations.bounds[at]]) % 7 if series.frequency is Frequency.WEEK else 0
        kinds[series.frequency, weekday].append(at)
    every = np.arange(len(observations.series))
    parts = (observations.select(np.isin(every, rows)) for _, rows in sorted(kinds.items()))
    made = (_panel(one, confirmed) for one in ([observations] if len(kinds) == 1 else parts))
    return [panel for panel in made if panel is not None]


def _panel(given: Observations, confirmed: Observations | None) -> Panel | None:
    own, first = given.series[0].frequency, int(given.period.min())
    frequency, width = (Frequency.WEEK, 7) if own is Frequency.DAY else (own, 1)
    first -= (first - MONDAY) % width
    column = periods.ordinal(own, given.period) - periods.ordinal(own, first)
    shape = (len(given.series), int(column.max()) // width + 1)
    if sum(not one.derived for one in given.series) * shape[1] > MAX_CELLS:
        raise InputError(
            f"{shape[0]:,} series over {shape[1]:,} {frequency}s, from {periods.label(frequency, first)}, are "
            f"more than the {MAX_CELLS:,} figures that one forecast takes: check the dates, or keep fewer labels"
        )
    values, status = np.full((shape[0], shape[1] * width), np.nan), np.zeros((shape[0], shape[1] * width), np.int8)
    values[given.row, column], status[given.row, column] = given.value, given.status
    partial = status == Status.PARTIAL
    if own is Frequency.DAY:
        # Some publishers never restate a day that was under way. As a gap it would cost its whole week.
        partial &= ~np.logical_or.accumulate((np.isfinite(values) & ~partial)[:, ::-1], axis=1)[:, ::-1]
    complete = np.where(partial, np.nan, values)
    believed = _believed(complete, own)
    if confirmed:
        at = given.locate(confirmed)
        believed[given.row[at[at >= 0]], column[at[at >= 0]]] = complete[given.row[at[at >= 0]], column[at[at >= 0]]]
    counts, published = (figures.reshape(*shape, width).sum(axis=2) for figures in (believed, complete))
    derived = np.array([one.derived for one in given.series])
    used = np.flatnonzero(np.isfinite(counts[~derived]).any(axis=0))
    if not len(used):
        return None
    span = np.arange(used[0], used[-1] + 1)
    unfinished, doubted = np.where(partial, values, np.nan), np.where(complete > believed, complete, 0)
    reported = Reported(own, first, believed, unfinished, status == Status.WITHHELD, doubted)
    starts = periods.shift(frequency, first, span)
    panel = Panel(frequency, given.series, starts, counts[:, span], published[:, span], reported)
    order = np.argsort(derived, kind="stable")
    return panel.rows(order[panel.age[order, -1] > 0])


def _believed(values: Floats, frequency: Frequency) -> Floats:
    """With the figure before it in the place of each possible data error: ten times the past year's record.

    A second figure of that size right after the first is believed. Only earlier figures decide, as in every forecast.
    """
    rows = np.flatnonzero((values >= THRESHOLDS.large_people).any(axis=1))
    large, days = values[rows], 7 if frequency is Frequency.DAY else 1

    def record(figures: Floats, length: int, fewest: int) -> Floats:
        return lag(pd.DataFrame(figures.T).rolling(length, min_periods=fewest).max().to_numpy().T, 1)

    alone = (large >= THRESHOLDS.large_people) & (
        large >= THRESHOLDS.doubt_times * record(carry_forward(large), days, 1)
    )
    jumps = np.flatnonzero(alone.any(axis=1))
    rows, large, alone = rows[jumps], large[jumps], alone[jumps]
    kept = large.copy()
    # One slip must not pass for the record, and so vouch for the next.
    while (
        found := alone & (kept >= THRESHOLDS.doubt_times * record(kept, frequency.per_year, days * FEWEST_FIGURES - 1))
    ).any():
        kept[found] = np.nan
    believed = values.copy()
    believed[rows] = np.where(np.isnan(large), np.nan, carry_forward(kept))
    return believed
