"""Where one series stands: its latest figure against what is usual, the year before and its own record."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Bools, Floats, Ints, Series, Status
from forenote.core.rollups import Rollup
from forenote.core.verdicts import Event, Rule, Verdicts

STALE_DAYS = 100
"""A series that ended this long before the rest of its source is history, whatever it showed last."""
_HIGH, _MANY = 1.3, 1000
"""Times the usual level, or else people above it per 30 days."""
_OFFSET = 1 << 31


def window_of(frequency: Frequency) -> int:
    """How many periods make one figure. One day says little, so a daily series counts with its last week."""
    return frequency.calendar.unit


@dataclass(frozen=True)
class Record:
    """The figure is the highest for a year or more."""

    since: int
    """The last period with as much, or else the first that the series has."""
    is_highest: bool
    """No period had as much."""


@dataclass(frozen=True)
class Latest:
    """A series' latest figure. What is unknown is NaN."""

    series: Series
    period: int
    window: int
    """How many periods, ending at `period`, the figures sum."""
    value: float
    usual: float
    """The usual level, as its chart shows it. For a series at a new level, the earlier one."""
    partial: bool = False
    lacking: int = 0
    """How many days of its week have no figure."""
    event: Event | None = None
    """Its open alert, or the event that called it a new level."""
    doubted: bool = False
    year_before: float = np.nan
    record: Record | None = None

    @property
    def first(self) -> int:
        return periods.after(self.series.frequency, self.period, 1 - self.window)

    @property
    def size(self) -> float:
        """People per 30 days."""
        return self._per_30_days(self.value)

    @property
    def is_high(self) -> bool:
        """An episode stays open for a while after its figures have eased, and is then nothing to lead with."""
        return self.value >= _HIGH * self.usual or self.excess >= _MANY

    @property
    def excess(self) -> float:
        """People per 30 days above the usual figure. Negative below it."""
        gap = self.value - self.usual
        return 0.0 if math.isnan(gap) else self._per_30_days(gap)

    @property
    def reported(self) -> int:
        """How many periods of its window have a figure."""
        return self.window - self.lacking

    def _per_30_days(self, people: float) -> float:
        return people * 30 / (self.reported * self.series.frequency.days)


@dataclass(frozen=True, eq=False)
class Judged:
    """Figures and what was expected of them, as columns that are sorted by series and period."""

    series: Sequence[Series]
    row: Ints
    period: Ints
    value: Floats
    partial: Bools
    expected: Floats
    high: Floats
    rollups: dict[str, Rollup]
    new_flows: Collection[Series] = ()
    """The series whose open alert expected nobody."""
    whole: Collection[str] | None = None
    """The ids of the series that have their whole history here, if not all do."""
    fronts: Mapping[str, int] | None = None
    """Each source's last period, if not all its series are here."""
    may_shift: Collection[str] | None = None
    """The ids of the sums that may hold a shift, if the others are known not to."""

    @classmethod
    def of(cls, verdicts: Sequence[Verdicts], rollups: Iterable[Rollup], whole: Collection[str] | None = None) -> Self:
        """No series may be in two of the tables."""
        tables = [block.observations for block in verdicts]
        series = [own for table in tables for own in table.series]
        lengths = np.concatenate([np.zeros(0, np.int64), *(np.diff(table.bounds) for table in tables)])
        columns = [(np.zeros(0, np.int64), np.zeros(0), np.zeros(0, bool), np.zeros(0), np.zeros(0))]
        for table, block in zip(tables, verdicts, strict=True):
            columns.append((table.period, table.value, table.status == Status.PARTIAL, block.expected, block.high))
        row = np.repeat(np.arange(len(series)), lengths)
        period, value, partial, expected, high = map(np.concatenate, zip(*columns, strict=True))
        known = {own.id for own in series}
        sums = {rollup.series.id: rollup for rollup in rollups if rollup.series.id in known}
        return cls(series, row, period, value, partial, expected, high, sums, whole=whole)

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {series.id: at for at, series in enumerate(self.series)}

    @cached_property
    def _keys(self) -> Ints:
        keys = self.row << 32
        keys += self.period
        keys += _OFFSET
        return keys

    @cached_property
    def _bounds(self) -> Ints:
        return np.searchsorted(self.row, np.arange(len(self.series) + 1))

    @cached_property
    def _fronts(self) -> dict[str, int]:
        fronts = dict(self.fronts or {})
        for series, last in zip(self.series, self.period[self._bounds[1:] - 1].tolist(), strict=True):
            fronts[series.dataset] = max(last, fronts.get(series.dataset, last))
        return fronts

    @cached_property
    def sums_of(self) -> Mapping[str, Sequence[str]]:
        """By a part's id, the ids of the sums that hold it."""
        found = defaultdict(list)
        for key, rollup in self.rollups.items():
            for part in rollup.parts:
                found[part.id].append(key)
        return dict(found)

    def _own(self, series: Series) -> slice:
        at = self._rows.get(series.id)
        return slice(0, 0) if at is None else slice(*self._bounds[at : at + 2].tolist())

    def knowing(self, alerts: Iterable[Event]) -> Self:
        """Told which episodes are open."""
        return replace(
            self, new_flows={event.series for event in alerts if event.rule is Rule.TREND and not event.expected}
        )

    def is_current(self, series: Series) -> bool:
        own = self.period[self._own(series)]
        return bool(len(own)) and self._fronts[series.dataset] - periods.after(series.frequency, own[-1]) <= STALE_DAYS

    def parts(self, series: Series) -> list[Series]:
        """The finest series under a sum."""
        rollup = self.rollups.get(series.id)
        return [part for part in rollup.parts if part.id in self._rows] if rollup else []

    def sums(self, column: Floats | Ints | Bools, series: Sequence[Series], last: Sequence[int], window: int) -> Floats:
        """Series × `last`: a column summed over the windows that end there. NaN where a window has no figure."""
        ends = np.asarray(last, np.int64)
        if not series or not len(self.row):
            return np.full((len(series), len(ends)), np.nan)
        days = periods.shift(series[0].frequency, ends[:, None], np.arange(1 - window, 1))
        rows = np.array([self._rows.get(wanted.id, -1) for wanted in series], np.int64)
        keys = (rows[:, None, None] << 32) + days + _OFFSET
        at = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
        cells = np.where((self._keys[at] == keys) & ~np.isnan(self.value[at]), column[at], np.nan)
        return np.where(np.isnan(cells).all(axis=2), np.nan, np.nansum(cells, axis=2))

    def latest(self, series: Series, until: int | None = None, so_far: bool = False) -> Latest | None:
        """Its last complete figure, or a partial one that is too high already. With `so_far`, any partial one."""
        own = self._own(series)
        value, window = self.value[own], window_of(series.frequency)
        usable = np.flatnonzero(~np.isnan(value) & (so_far | ~self.partial[own] | (value > self.high[own])))
        usable = usable if until is None else usable[self.period[own][usable] <= until]
        if not len(usable):
            return None
        period = int(self.period[own][usable[-1]])
        within = (self.period[own] <= period) & (self.period[own] > period - window) & ~np.isnan(value)
        expected = [level for level in self.expected[own][within].tolist() if not math.isnan(level)]
        total, partial = float(value[within].sum()), bool(self.partial[own][within].any())
        usual = sum(expected) if expected else math.nan
        return Latest(series, period, window, total, usual, partial, window - int(within.sum()))

    def _lacking(self, series: Series, last: int, window: int) -> int:
        if window == 1:
            return 0
        days = periods.shift(series.frequency, last, np.arange(1 - window, 1)).tolist()
        return int(np.isnan(self.sums(self.value, [series], days, 1)).sum())

    def since(self, event: Event) -> Latest:
        """The latest figure of an episode. The event's own figure, if that is the later one."""
        latest = self.latest(event.series)
        if latest is None or latest.period < event.period or latest.first < event.since:
            latest = self._within(event, latest)
        # A new flow and a new level have become their own usual level, which would hide them.
        own = np.isnan(latest.usual) or not (event.expected and event.is_alert and event.rule is Rule.TREND)
        usual = event.expected * latest.reported / event.window if own else latest.usual
        return replace(latest, usual=usual, event=event, doubted=event.doubted)

    def _within(self, event: Event, latest: Latest | None) -> Latest:
        if latest is None or latest.period < event.period:
            return Latest(event.series, event.period, event.window, event.observed, event.expected)
        window = latest.period - event.since + 1  # Only a week of days can reach back before its episode.
        value, usual = (
            self.sums(column, [event.series], [latest.period], window)[0, 0] for column in (self.value, self.expected)
        )
        return replace(
            latest,
            window=window,
            value=float(value),
            usual=float(usual),
            lacking=self._lacking(event.series, latest.period, window),
        )

    def with_history(self, latest: Latest) -> Latest:
        """With the year before and any record, where the whole history is at hand."""
        series, frequency = latest.series, latest.series.frequency
        days = self.period[self._own(series)]
        if not len(days) or (self.whole is not None and series.id not in self.whole):
            return latest
        year_ago = periods.after(frequency, latest.period, -frequency.per_year)
        if periods.after(frequency, year_ago, 1 - latest.window) < days[0]:
            return latest
        earlier = days[days < latest.first].tolist()
        year_before, *sums = self.sums(self.value, [series], [year_ago, *earlier], latest.window)[0].tolist()
        year_before = year_before if self._lacking(series, year_ago, latest.window) == latest.lacking else np.nan
        as_high = [day for day, value in zip(earlier, sums, strict=True) if value >= latest.value]
        record = Record(as_high[-1], False) if as_high else Record(int(days[0]), True)
        return replace(latest, year_before=year_before, record=record if record.since <= year_ago else None)
