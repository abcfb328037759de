"""A table of any frequency as countries × months. No month holds a figure for a period that ends after it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from forenote.core import periods, rollups
from forenote.core.periods import Frequency
from forenote.core.records import Floats, Ints, Observations, Status
from forenote.core.rollups import Rollup
from forenote.core.watchlist import SignalKind, Unfit
from forenote.forecasting.watchlist.selection import Selection, UnfitTable

MONTH = Frequency.MONTH
FEWEST_DAYS = 21
"""Of a month's days must have figures. The others are taken to be like them."""
RUNNING_DAYS = 28


@dataclass(frozen=True, eq=False)
class MonthlyTable:
    selection: Selection
    first: int
    """The number of the first month, as `periods.number` gives it."""
    values: Floats
    """The selection's rows × months. A quarter or a year is spread evenly over its months."""
    span: int
    """The months that one figure covers. Only the last of them may be judged, since the others hold a later figure."""
    running: Floats | None
    """For attention by day or week: the last four weeks, where they reach into a month that is not over."""

    @property
    def last(self) -> int:
        return self.first + int(self.values.shape[1]) - 1

    @cached_property
    def countries(self) -> list[str]:
        return [row.country for row in self.selection.rows]

    def between(self, first: int, last: int) -> Floats:
        """`values` for these months, with NaN where the table has none."""
        columns = np.arange(first, last + 1) - self.first
        inside = (columns >= 0) & (columns < self.values.shape[1])
        return np.where(inside, self.values[:, columns.clip(0, self.values.shape[1] - 1)], np.nan)


def by_month(selection: Selection, figures: Observations) -> MonthlyTable:
    """`figures` hold the selection's series, or the addends of its sums. Raises UnfitTable."""
    kind, span = selection.kind, max(row.series.frequency.months or 1 for row in selection.rows)
    if kind is not None and span >= MONTH.per_year:
        raise UnfitTable(Unfit.YEARLY)
    is_attention, cells = kind is not None and kind.is_attention, _Cells.of(selection, figures)
    first, last = int(cells.month.min()) - span + 1, int(cells.month.max())
    values = cells.deaths(first, last) if kind is SignalKind.CONFLICT else cells.monthly(first, last, is_attention)
    if span > 1:
        last_of_period = np.arange(first, last + 1) // span * span + span - 1
        values = values[:, last_of_period.clip(max=last) - first]
    if cells.is_running:
        values = values[:, :-1]
    if not np.isfinite(values).any():
        raise UnfitTable(Unfit.NO_MONTH)
    return MonthlyTable(selection, first, values, span, cells.latest() if cells.is_running and is_attention else None)


@dataclass(frozen=True, eq=False)
class _Cells:
    """The complete figures of a selection, each with the row that it belongs to."""

    rows: int
    row: Ints
    value: Floats
    days: Ints
    months: Ints
    """How long its period is. Days and weeks have no months."""
    end: Ints
    """Its period's last day."""

    @classmethod
    def of(cls, selection: Selection, figures: Observations) -> Self:
        given, rows = set(figures.ids), {row.series.id: at for at, row in enumerate(selection.rows)}
        lacking = [row for row in selection.rows if row.series.id not in given]
        if selection.kind is SignalKind.CONFLICT:  # A region without a row is at peace, and not late.
            rows |= {addend.id: rows[row.series.id] for row in lacking for addend in row.addends}
            lacking = []
        sums = rollups.summed(figures, [Rollup(row.series, row.addends, row.addends) for row in lacking])
        table = Observations.concat([figures.select([key in rows for key in figures.ids]), sums])
        # A withheld figure is small. As a gap, it would hide the low level that a rise starts from.
        table = table.take(table.complete | (table.status == Status.WITHHELD))
        if not len(table):
            raise UnfitTable(Unfit.NO_MONTH)
        end, months = np.zeros((2, len(table)), np.int64)
        for frequency in {series.frequency for series in table.series}:
            alike = np.array([series.frequency is frequency for series in table.series])[table.row]
            end[alike], months[alike] = periods.shift(frequency, table.period[alike], 1) - 1, frequency.months
        row = np.array([rows[key] for key in table.ids])[table.row]
        return cls(len(selection.rows), row, np.nan_to_num(table.value), end + 1 - table.period, months, end)

    @cached_property
    def month(self) -> Ints:
        """The one in which each period ends."""
        return periods.ordinal(MONTH, self.end)

    @cached_property
    def is_running(self) -> bool:
        """The next day or week would still end in the latest month."""
        at = int(self.end.argmax())
        return not self.months[at] and periods.number(MONTH, int(self.end[at] + self.days[at])) == self.month[at]

    def monthly(self, first: int, last: int, is_level: bool) -> Floats:
        """Rows × months: the people of each month, or the mean of a level such as search interest."""
        width, value = last - first + 1, self.value
        if not is_level:
            lengths = np.diff(periods.shift(MONTH, 0, np.arange(first, last + 2)))[self.month - first]
            value = value * np.where(self.months > 0, 1 / self.months.clip(1), lengths / self.days)
        return _means(self.row * width + self.month - first, value, self.days, self.rows * width).reshape(-1, width)

    def deaths(self, first: int, last: int) -> Floats:
        """Rows × months. Tables of deaths have no rows for peace, so only a month that lacks all rows is unknown."""
        width, column = last - first + 1, self.month - first
        sums = np.bincount(self.row * width + column, self.value / self.months.clip(1), self.rows * width)
        return np.where(np.bincount(column, minlength=width) > 0, sums.reshape(-1, width), np.nan)

    def latest(self) -> Floats:
        """Each row's mean level in the last four weeks."""
        return _means(self.row, self.value, self.days * (self.end > self.end.max() - RUNNING_DAYS), self.rows)


def _means(group: Ints, values: Floats, days: Ints, groups: int) -> Floats:
    total, covered = (np.bincount(group, weights, groups) for weights in (values * days, days))
    return np.asarray(total / np.where(covered >= FEWEST_DAYS, covered, np.nan)).round(6)
