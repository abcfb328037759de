"""A month's figure from figures of any frequency and measure."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Measure, Observations, Series, Status

_MIDDLE_OF_WEEK = 3


@dataclass(frozen=True)
class Figure:
    """What one or more series that share no people come to. It is NaN if none has a figure."""

    series: tuple[Series, ...]
    periods: tuple[int, ...]
    """Those that it should cover. A stock has one."""
    value: float
    reported: int
    """How many of those periods have a figure."""
    partial: bool
    """A period has no figure, or only a partial one."""
    base: float | None = None
    """A rate's denominator, where it is known."""

    @property
    def is_whole(self) -> bool:
        return not (self.partial or math.isnan(self.value))

    @property
    def weeks(self) -> int:
        """For a weekly flow, the weeks that it sums, and otherwise 1. Months of four and five weeks compare by it."""
        series = self.series[0]
        return len(self.periods) if (series.frequency, series.measure) == (Frequency.WEEK, Measure.FLOW) else 1


def month_after(month: int, steps: int = 1) -> int:
    return periods.after(Frequency.MONTH, month, steps)


def january_of(month: int) -> int:
    return periods.from_date(periods.to_date(month).replace(month=1))


@lru_cache(maxsize=4096)
def periods_of(frequency: Frequency, first: int, last: int, weekdays: frozenset[int]) -> tuple[int, ...]:
    """Those of the months from `first` to `last`, for figures that fall on these `weekdays`.

    A week cannot be split, so it counts in the month that holds most of its days. Quarters and years give the
    last one that has ended by then.
    """
    end = month_after(last)
    if frequency.months > 1:
        return (periods.after(frequency, end, -1),)
    if frequency is Frequency.MONTH:
        return tuple(day for day in range(first, end) if periods.to_date(day).day == 1)
    early = _MIDDLE_OF_WEEK if frequency is Frequency.WEEK else 0
    return tuple(day for day in range(first - early, end - early) if day % 7 in weekdays)


class Months:
    """Figures as they were read from the store, to be asked for by the month."""

    def __init__(self, table: Observations) -> None:
        table = table.take(table.status != Status.MISSING)
        self._table, bounds = table, table.bounds.tolist()
        self._own = {key: slice(bounds[at], bounds[at + 1]) for at, key in enumerate(table.ids)}
        self._weekdays: dict[str, frozenset[int]] = {}

    def has(self, series: Series) -> bool:
        return series.id in self._own

    def span(self, series: Series, first: int, last: int) -> tuple[int, ...]:
        """The periods that make this series' figure for the months from `first` to `last`."""
        span = periods_of(series.frequency, first, last, self._weekdays_of(series))
        if series.measure is not Measure.STOCK or len(span) < 2:
            return span
        own = self._own.get(series.id, slice(0))
        counted = set(self._table.period[own][self._table.status[own] != Status.WITHHELD].tolist())
        whole = counted - set(self._table.period[own][self._table.status[own] == Status.PARTIAL].tolist())
        return (max(whole.intersection(span) or counted.intersection(span) or span),)

    def figure(self, series: Sequence[Series], span: tuple[int, ...]) -> Figure:
        """Over the periods of a `span`. A rate of several periods needs its denominators, and is unknown without."""
        table, total, weight, reported, partial = self._table, 0.0, 0.0, 0, False
        pooled = series[0].measure is Measure.RATE and len(span) > 1
        # A part's week may start on another day than its sum's, and counts in the one that it overlaps most.
        slack = _MIDDLE_OF_WEEK if series[0].frequency is Frequency.WEEK else 0
        for member in series:
            own = self._own.get(member.id, slice(0, 0))
            start, stop = table.period[own].searchsorted((span[0] - slack, span[-1] + slack + 1)).tolist()
            cells = slice(own.start + start, own.start + stop)
            weights = table.base[cells].tolist() if pooled else [1.0] * (stop - start)
            known = [pair for pair in zip(table.value[cells].tolist(), weights, strict=True) if not math.isnan(pair[0])]
            total += sum(value * base for value, base in known)
            weight += sum(base for _, base in known)
            reported = max(reported, len(known))
            partial = partial or len(known) < self._due(member, span) or Status.PARTIAL in table.status[cells].tolist()
        value = math.nan if not weight > 0 else total / weight if pooled else total
        base = float(np.nansum(table.base[cells])) if series[0].measure is Measure.RATE else None
        return Figure(tuple(series), span, value, reported, partial, base or None)

    def _due(self, series: Series, span: tuple[int, ...]) -> int:
        if series.frequency is not Frequency.DAY or len(weekdays := self._weekdays_of(series)) == 7:
            return len(span)
        return sum(day % 7 in weekdays for day in span)

    def flags(self, series: Series, span: tuple[int, ...]) -> list[str]:
        """The publisher's remarks on these periods."""
        own = self._own.get(series.id, slice(0))
        return sorted(set(self._table.flag[own][np.isin(self._table.period[own], span)].tolist()) - {""})

    def _weekdays_of(self, series: Series) -> frozenset[int]:
        """The day on which its weeks start, or those on which it ever reports: an office may close at weekends."""
        if series.frequency.months:
            return frozenset()
        if series.id not in self._weekdays:
            days = self._table.period[self._own.get(series.id, slice(0))]
            if series.frequency is Frequency.WEEK:
                found = [int(days[-1]) % 7 if len(days) else periods.MONDAY]
            else:
                found = (days % 7).tolist() if len(days) and np.ptp(days) >= 28 else list(range(7))
            self._weekdays[series.id] = frozenset(found)
        return self._weekdays[series.id]
