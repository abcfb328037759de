"""Series of one frequency as a matrix, with days summed to complete weeks."""

from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from forenote.core import periods
from forenote.core.errors import InputError
from forenote.core.periods import Days, Frequency
from forenote.core.records import Floats, Ints, Observations, Series, Status
from forenote.core.windows import trailing_mean

MONDAY = 4
"""1970-01-05, the first Monday."""

MAX_CELLS = 10_000_000


@dataclass(frozen=True, eq=False)
class Panel:
    frequency: Frequency
    series: tuple[Series, ...]
    """As they were read: a daily series keeps its own frequency, and so its id, in a weekly panel."""
    periods: Days
    """Consecutive."""
    counts: Floats
    """Series × periods. NaN where the figure is unknown, withheld or partial."""

    @cached_property
    def logs(self) -> Floats:
        return np.log1p(self.counts)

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
        return replace(self, periods=self.periods[column:], counts=self.counts[:, column:])

    def rows(self, which: Ints) -> Self:
        return replace(self, series=tuple(self.series[at] for at in which.tolist()), counts=self.counts[which])


def final(observations: Observations) -> Observations:
    """The figures that are known and complete."""
    return observations.take(np.isfinite(observations.value) & (observations.status != Status.PARTIAL))


def panels(observations: Observations) -> list[Panel]:
    """One panel for months, and one for each weekday on which weeks start. Days become weeks from Monday."""
    known = final(observations)
    kinds: dict[tuple[Frequency, int], list[int]] = defaultdict(list)
    for at, series in enumerate(known.series):
        weekday = int(known.period[known.bounds[at]]) % 7 if series.frequency is Frequency.WEEK else MONDAY
        kinds[Frequency.MONTH if series.frequency is Frequency.MONTH else Frequency.WEEK, weekday].append(at)
    made = (
        _panel(known.select(np.isin(np.arange(len(known.series)), rows)), frequency)
        for (frequency, _), rows in sorted(kinds.items())
    )
    return [panel for panel in made if panel is not None]


def _panel(known: Observations, frequency: Frequency) -> Panel | None:
    daily = np.array([series.frequency is Frequency.DAY for series in known.series])
    start = np.where(daily[known.row], known.period - (known.period - MONDAY) % 7, known.period)
    column = periods.ordinal(frequency, start) - periods.ordinal(frequency, start.min())
    shape = (len(known.series), int(column.max()) + 1)
    if shape[0] * shape[1] > MAX_CELLS:
        raise InputError(
            f"{shape[0]:,} series over {shape[1]:,} {frequency}s, from {periods.label(frequency, start.min())}, are "
            f"more than the {MAX_CELLS:,} figures that one forecast takes: check the dates, or keep fewer labels"
        )
    sums, figures = (
        np.bincount(known.row * shape[1] + column, weights, shape[0] * shape[1]).reshape(shape)
        for weights in (known.value, None)
    )
    complete = figures == np.where(daily, 7, 1)[:, None]
    used = np.flatnonzero(complete.any(axis=0))
    if not len(used):
        return None
    span = np.arange(used[0], used[-1] + 1)
    counts = np.where(complete, sums, np.nan)[:, span]
    panel = Panel(frequency, known.series, periods.shift(frequency, start.min(), span), counts)
    return panel.rows(np.flatnonzero(complete.any(axis=1)))
