"""The rules: when a country's figures in one table are a signal. All arrays are countries × months."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from forenote.core.records import Bools, Floats, Ints
from forenote.core.watchlist import HIGH_ATTENTION, SignalKind
from forenote.core.windows import lag, trailing_mean
from forenote.forecasting.watchlist.months import MonthlyTable


@dataclass(frozen=True)
class Rise:
    """The mean of the last `months` is `times` the mean of the `usual_months` before them, and `more` above it."""

    months: int
    usual_months: int
    fewest_usual: int
    times: float
    more: float

    def levels(self, values: Floats, span: int) -> tuple[Floats, Floats]:
        """The recent and the usual level, where the month itself has a figure."""
        months = max(self.months, span)
        recent = np.where(np.isnan(values), np.nan, trailing_mean(values, months, months - 1))
        usual = lag(trailing_mean(values, max(self.usual_months, span), self.fewest_usual), months)
        return recent.round(6), usual.round(6)

    def is_met(self, recent: Floats, usual: Floats) -> Bools:
        return (recent >= self.times * usual) & (recent - usual >= self.more)


CONFLICT = Rise(months=3, usual_months=36, fewest_usual=12, times=1.5, more=50)
"""Wars ebb and flow over years, so their usual level is a long one."""
UPSTREAM = Rise(months=2, usual_months=6, fewest_usual=4, times=2, more=150)
"""People pass on within months, so an older rise upstream has arrived already."""
ATTENTION = Rise(months=1, usual_months=12, fewest_usual=2, times=HIGH_ATTENTION, more=0)
LATE_MONTHS = 3
"""A table's last word on a country stands for this long while its next figure is awaited."""
SMALL_TOPIC = 0.1
"""This share of a country's mean topic is added to each of its topics, so that the smallest do not jump."""


@dataclass(frozen=True, eq=False)
class Grid:
    """The countries and months that all tables are laid on."""

    rows: Mapping[str, int]
    first: int
    last: int

    @property
    def months(self) -> Ints:
        return np.arange(self.first, self.last + 1)

    def lay(self, table: MonthlyTable) -> Floats:
        """A table that has one row for each of its countries."""
        values = np.full((len(self.rows), len(self.months)), np.nan)
        values[[self.rows[country] for country in table.countries]] = table.between(self.first, self.last)
        return values

    def last_known(self, values: Floats, span: int, longest: int) -> Ints:
        """For each cell, the column of the latest figure that was out by then and is at most that old, or -1."""
        columns = np.arange(len(self.months))
        is_out = np.isfinite(values) & ((self.months + 1) % span == 0)
        latest = np.maximum.accumulate(np.where(is_out, columns, -1), axis=1)
        return np.where(columns - latest <= longest, latest, -1)


def at_columns(values: Floats, columns: Ints) -> Floats:
    """Each row's values at these columns, with NaN for -1."""
    return np.where(columns >= 0, np.take_along_axis(values, columns.clip(0), axis=1), np.nan)


@dataclass(frozen=True, eq=False)
class Signal:
    kind: SignalKind
    source: str
    values: Floats
    """Deaths, people, or attention over its usual level."""
    months: int
    """How many `recent` is the mean of."""
    column: Ints
    """The month whose figures speak for each cell, or -1."""
    recent: Floats
    usual: Floats
    raised: Bools


def signal_of(table: MonthlyTable, grid: Grid) -> Signal:
    kind = table.selection.kind or SignalKind.UPSTREAM
    rule = ATTENTION if kind.is_attention else CONFLICT if kind is SignalKind.CONFLICT else UPSTREAM
    if kind.is_attention:
        values = by_country(table, topic_multiples(table, table.between(grid.first, grid.last), grid), grid)
        recent, usual = values, np.ones(values.shape)
    else:
        values = grid.lay(table)
        recent, usual = rule.levels(values, table.span)
    column = grid.last_known(recent + usual, table.span, LATE_MONTHS + table.span - 1)
    recent, usual = at_columns(recent, column), at_columns(usual, column)
    months = max(rule.months, table.span)
    return Signal(kind, table.selection.source, values, months, column, recent, usual, rule.is_met(recent, usual))


def topic_multiples(table: MonthlyTable, values: Floats, grid: Grid) -> Floats:
    """For each row of a table of attention, each month over the year before it. A change of scale changes nothing."""
    recent, usual = ATTENTION.levels(values, table.span)
    floor = SMALL_TOPIC * _country_means(table, usual, grid)[[grid.rows[country] for country in table.countries]]
    return np.asarray((recent + floor) / np.where(floor > 0, usual + floor, np.nan))


def by_country(table: MonthlyTable, multiples: Floats, grid: Grid) -> Floats:
    """The geometric mean of each country's topics, in which each weighs the same."""
    return np.exp(_country_means(table, np.log(multiples), grid)).round(6)


def _country_means(table: MonthlyTable, values: Floats, grid: Grid) -> Floats:
    rows, (total, known) = (
        [grid.rows[country] for country in table.countries],
        np.zeros((2, len(grid.rows), values.shape[1])),
    )
    np.add.at(total, rows, np.nan_to_num(values))
    np.add.at(known, rows, np.isfinite(values))
    return np.asarray(total / np.where(known > 0, known, np.nan))
