"""Series × consecutive periods: the form in which detectors, forecasts and scoring take figures."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from forenote.core import periods
from forenote.core.periods import Days, Frequency
from forenote.core.records import Bools, Floats, Ints, Observations, Series, Status


@dataclass(frozen=True, eq=False)
class Matrix:
    """A period without a figure is missing, and its value is NaN."""

    frequency: Frequency
    series: tuple[Series, ...]
    first: Days
    """Each row's first period."""
    values: Floats
    status: NDArray[np.int8]
    excluded: Bools
    """An analyst left the figure out."""
    confirmed: Bools
    """An analyst vouched for the figure."""
    base: Floats | None = field(default=None, kw_only=True)
    """The denominators of rates, if any is known."""

    @staticmethod
    def of(table: Observations) -> "Matrix":
        """From series of one frequency. Every row starts at the table's first period."""
        return Layout(table).matrix()

    @staticmethod
    def of_counts(
        frequency: Frequency, series: Sequence[Series], first: int, values: Floats, status: ArrayLike = Status.OK
    ) -> "Matrix":
        """From rows that all start at the period `first`."""
        statuses, none = np.broadcast_to(np.asarray(status, np.int8), values.shape), np.zeros(values.shape, bool)
        return Matrix(frequency, tuple(series), np.full(len(series), first), values, statuses, none, none)

    @cached_property
    def periods(self) -> Days:
        """The period of each cell."""
        return periods.shift(self.frequency, self.first[:, None], np.arange(self.values.shape[1]))

    @cached_property
    def calendar(self) -> Days:
        """The period of each column, where all rows start together."""
        return periods.shift(self.frequency, self.first[0], np.arange(self.values.shape[1]))

    def column(self, period: int) -> int:
        """The column of a period. It may lie outside the matrix."""
        return periods.number(self.frequency, period) - periods.number(self.frequency, int(self.first[0]))

    @cached_property
    def partial(self) -> Bools:
        return np.asarray(self.status == Status.PARTIAL)

    @cached_property
    def withheld(self) -> Bools:
        return np.asarray(self.status == Status.WITHHELD)

    @cached_property
    def new_flow(self) -> Bools:
        """By series: it began when its source already had a history."""
        return np.array([series.new_flow for series in self.series], bool)

    def rows(self, which: Ints) -> Self:
        own = {each.name: getattr(self, each.name) for each in fields(self)}
        chosen: dict[str, Any] = {name: array[which] for name, array in own.items() if isinstance(array, np.ndarray)}
        return replace(self, series=tuple(self.series[row] for row in which.tolist()), **chosen)


class Layout:
    """Where a table's figures lie in a matrix, and so the way there and back."""

    def __init__(
        self, table: Observations, rows: Ints | None = None, first: ArrayLike | None = None, length: int | None = None
    ) -> None:
        """`rows` chooses series of one frequency. `first` is the first period of each, or of all.

        By default the matrix holds the whole table. Figures outside `length` periods from `first` are left out.
        """
        rows = np.arange(len(table.series)) if rows is None else rows
        self._table, self._series = table, tuple(table.series[row] for row in rows.tolist())
        self._first = np.broadcast_to(np.asarray(table.period.min() if first is None else first, np.int64), len(rows))
        frequency, sizes = self._series[0].frequency, table.bounds[rows + 1] - table.bounds[rows]
        row = np.repeat(np.arange(len(rows)), sizes)
        figures = np.arange(len(row)) + (table.bounds[rows] - np.cumsum(sizes) + sizes)[row]
        column = periods.ordinal(frequency, table.period[figures]) - periods.ordinal(frequency, self._first)[row]
        self._shape = len(rows), int(column.max()) + 1 if length is None else length
        inside = slice(None) if length is None else (column >= 0) & (column < length)
        self.figures, self.cells = figures[inside], (row[inside], column[inside])
        """The positions of the figures in the table, and their rows and columns in the matrix."""

    def matrix(self, excluded: Bools | None = None, confirmed: Bools | None = None) -> Matrix:
        """The two masks have an entry for each figure of the table."""
        values, status = self._spread(self._table.value, np.nan), self._spread(self._table.status, Status.MISSING)
        excluded, confirmed = (
            np.zeros(self._shape, bool) if mask is None else self._spread(mask, False) for mask in (excluded, confirmed)
        )
        base = self._spread(self._table.base, np.nan) if self._table.has_bases else None
        return Matrix(
            self._series[0].frequency, self._series, self._first, values, status, excluded, confirmed, base=base
        )

    def _spread(self, column: NDArray[Any], blank: float) -> NDArray[Any]:
        spread = np.full(self._shape, blank, column.dtype)
        spread[self.cells] = column[self.figures]
        return spread


def by_calendar(table: Observations) -> list[Observations]:
    """Split by frequency, shortest first, and weekly series also by the day on which their weeks start."""
    members: dict[tuple[int, int], list[int]] = defaultdict(list)
    for row, (series, first) in enumerate(zip(table.series, table.first_periods.tolist(), strict=True)):
        members[series.frequency.days, first % 7 if series.frequency is Frequency.WEEK else 0].append(row)
    return [table.select(np.isin(np.arange(len(table.series)), rows)) for _, rows in sorted(members.items())]
