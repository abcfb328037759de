"""How large each source usually is. A rise is weighed against that, since a unit's means are sized for its total."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

import numpy as np

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import NO_FIGURES, Measure, Observations, Role, Series


class Table(NamedTuple):
    """The series of a source that count the same thing."""

    dataset: str
    indicator: str
    frequency: Frequency
    measure: Measure

    @classmethod
    def of(cls, series: Series) -> "Table":
        return cls(series.dataset, series.indicator, series.frequency, series.measure)


Totals = Mapping[int, float]
"""A table's total, by period."""


def totals(figures: Observations) -> Iterator[tuple[Table, dict[int, float]]]:
    """The sum of each table's parts, or the publisher's largest total where that is more."""
    members = defaultdict(list)
    for row, series in enumerate(figures.series):
        if series.role is Role.COUNT and series.measure is not Measure.RATE and not series.derived:
            members[series.dataset, series.indicator, series.frequency, series.measure].append(row)
    is_total = np.array([series.total for series in figures.series], bool)[figures.row]
    for table, rows in members.items():
        own = np.isin(np.arange(len(figures.series)), rows)[figures.row] & ~np.isnan(figures.value)
        if not own.any():
            continue
        first, parts, wholes = int(figures.period[own].min()), own & ~is_total, own & is_total
        counts = np.bincount(figures.period[own] - first)
        sums = np.bincount(figures.period[parts] - first, figures.value[parts], len(counts)).astype(np.float64)
        np.maximum.at(sums, figures.period[wholes] - first, figures.value[wholes])
        days = np.flatnonzero(counts)
        yield Table(*table), dict(zip((days + first).tolist(), sums[days].tolist(), strict=True))


class SourceSizes:
    def __init__(self, look_up: Callable[[Table], Totals | None]) -> None:
        """`look_up` is asked once for each table that has a rise to weigh."""
        self._look_up, self._known = look_up, dict[Table, Totals]()
        self._usual: dict[tuple[Table, int], float] = {}

    @classmethod
    def of(cls, figures: Observations) -> "SourceSizes":
        return cls(dict(totals(figures)).get)

    def usual(self, series: Series, period: int) -> float:
        """The mean total of the series' table over the year that ends a month before the period. Zero if unknown."""
        if (key := (Table.of(series), period)) not in self._usual:
            self._usual[key] = self._mean_before(*key)
        return self._usual[key]

    def _mean_before(self, table: Table, period: int) -> float:
        frequency, calendar = table.frequency, table.frequency.calendar
        if table not in self._known:
            self._known[table] = self._look_up(table) or {}
        stop = periods.after(frequency, period, 1 - calendar.month)
        start = periods.after(frequency, stop, -calendar.baseline)
        past = [total for day, total in self._known[table].items() if start <= day < stop]
        return sum(past) / len(past) if past else 0.0


NO_SIZES = SourceSizes.of(NO_FIGURES)
