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
from forenote.core.records import Bools, Floats, Ints, Measure, Series, Status
from forenote.core.rollups import Rollup
from forenote.core.verdicts import Event, Note, Rule, Verdicts, excess

STALE_DAYS = 100
"""A series that ended this long before the rest of its source is history, whatever it showed last."""
_HIGH, _MANY = 1.3, 1000
"""Times the usual level, or else people above it per 30 days."""
_NEAR = 0.25
"""A figure within this share of its usual level is near it."""
_FEWEST_SEASONS = 2
"""The earlier years that a record for the time of year needs."""
_CLEARLY = 1.05
"""Times the highest figure of those years."""
_FEWEST_OUTDONE = 3
"""A record outdoes a year's figures, and at least so many."""
_OFFSET = 1 << 31


def window_of(frequency: Frequency) -> int:
    """How many periods make one figure. One day says little, so a daily series counts with its last week."""
    return frequency.calendar.unit


def latest_window(series: Series) -> int:
    """As `window_of`, but a stock is its last level alone."""
    return 1 if series.measure is Measure.STOCK else window_of(series.frequency)


@dataclass(frozen=True)
class Record:
    """The figure is the highest for a year or more."""

    since: int
    """The last period with as much, or else the first that the series has."""
    is_highest: bool
    """No period had as much."""
    apart_from_left_out: bool = False
    """A figure since then was as high, but an analyst left it out."""


@dataclass(frozen=True)
class Latest:
    """A series' latest figure. What is unknown is NaN."""

    series: Series
    period: int
    window: int
    """How many periods, ending at `period`, the figures cover. A flow is summed over them, and a rate pooled."""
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
    season: Record | None = None
    """The same for its time of year, if it clearly outdoes that of the last few years."""
    before: float = np.nan
    """The figure of the period before, or for days of the week before."""
    base: float = np.nan
    """A rate's denominator."""
    left_out: bool = False
    """It holds a figure that an analyst left out."""

    @property
    def first(self) -> int:
        return periods.after(self.series.frequency, self.period, 1 - self.window)

    @property
    def size(self) -> float:
        """People per 30 days, or a stock's level."""
        return self._in_people(self.value)

    @property
    def is_high(self) -> bool:
        """An episode stays open for a while after its figures have eased, and is then nothing to lead with."""
        if self.series.measure is not Measure.FLOW:
            return self.value > self.usual and not self.is_easing
        return self.value >= _HIGH * self.usual or self.excess >= _MANY

    @property
    def is_easing(self) -> bool:
        """Its episode is open, and its figure has since come back near the usual level, or gone well past it.

        The usual level follows a lasting rise. Being near it is no easing, unless the figure itself has come back.
        `store.current.IS_EASING` is this rule in SQL.
        """
        alert = self.event
        if not (alert and alert.is_alert and alert.rule is Rule.TREND and self.period > alert.period):
            return False
        sign, is_flow = alert.direction.sign, self.series.measure is Measure.FLOW
        value, usual = (figure / (self.reported if is_flow else 1) for figure in (self.value, self.usual))
        gap_then = sign * (alert.observed - alert.expected) / (alert.window if is_flow else 1)
        margin = min(max(_NEAR * usual, gap_then / 20), gap_then / 2)
        gap, came_back = sign * (value - usual), sign * (alert.rate - value) >= gap_then / 4
        return gap < -margin or (gap <= margin and came_back)

    @property
    def usual_misleads(self) -> bool:
        """After a year of high figures, even a record for the time of year can lie below the usual level."""
        return self.season is not None and self.value < self.usual

    @property
    def excess(self) -> float:
        """People per 30 days above the usual figure, or in a stock just people. Negative below it."""
        gap = self.value - self.usual
        return 0.0 if math.isnan(gap) else self._in_people(gap)

    @property
    def reported(self) -> int:
        """How many periods of its window have a figure."""
        return self.window - self.lacking

    def _in_people(self, amount: float) -> float:
        if self.series.measure is Measure.RATE and self.event:  # As the store ranks episodes, by its alert's base.
            return excess(self.series, amount, self.event.window, self.event.base)
        return excess(self.series, amount, self.reported, None if math.isnan(self.base) else self.base)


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
    left_out: Bools
    base: Floats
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
        numbers, marks = np.zeros(0), np.zeros(0, bool)
        columns = [(np.zeros(0, np.int64), numbers, marks, numbers, numbers, marks)]
        for table, block in zip(tables, verdicts, strict=True):
            partial, left_out = table.status == Status.PARTIAL, block.note & Note.EXCLUDED > 0
            columns.append((table.period, table.value, partial, block.expected, block.high, left_out))
        row = np.repeat(np.arange(len(series)), lengths)
        period, value, partial, expected, high, left_out = map(np.concatenate, zip(*columns, strict=True))
        has_bases = any(table.has_bases for table in tables)
        base = np.concatenate([table.base for table in tables]) if has_bases else np.broadcast_to(np.nan, len(row))
        known = {own.id for own in series}
        sums = {rollup.series.id: rollup for rollup in rollups if rollup.series.id in known}
        return cls(series, row, period, value, partial, expected, high, left_out, base, sums, whole=whole)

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
        """Series × `last`: a column over the windows that end there. NaN where a window has no figure.

        Only flows are summed. Others give their mean, in which a rate's figures weigh as much as their denominators.
        """
        cells = self._cells(column, series, last, window)
        unknown = np.isnan(cells)
        if window == 1 or not series or series[0].measure is Measure.FLOW:
            return np.where(unknown.all(axis=2), np.nan, np.nansum(cells, axis=2))
        bases = np.where(unknown, 0, self._cells(self.base, series, last, window))
        weights = np.where(bases.sum(axis=2, keepdims=True) > 0, bases, ~unknown)
        total = weights.sum(axis=2)
        return np.asarray(np.nansum(cells * weights, axis=2) / np.where(total > 0, total, np.nan))

    def _cells(
        self, column: Floats | Ints | Bools, series: Sequence[Series], last: Sequence[int], window: int
    ) -> Floats:
        """Series × `last` × the periods of each window."""
        ends = np.asarray(last, np.int64)
        if not series or not len(self.row):
            return np.full((len(series), len(ends), window), np.nan)
        days = periods.shift(series[0].frequency, ends[:, None], np.arange(1 - window, 1))
        rows = np.array([self._rows.get(wanted.id, -1) for wanted in series], np.int64)
        keys = (rows[:, None, None] << 32) + days + _OFFSET
        at = np.minimum(np.searchsorted(self._keys, keys), len(self._keys) - 1)
        return np.where((self._keys[at] == keys) & ~np.isnan(self.value[at]), column[at], np.nan)

    def latest(self, series: Series, until: int | None = None, so_far: bool = False) -> Latest | None:
        """Its last complete figure, or a partial one that is too high already. With `so_far`, any partial one."""
        own = self._own(series)
        value = self.value[own]
        usable = np.flatnonzero(~np.isnan(value) & (so_far | ~self.partial[own] | (value > self.high[own])))
        usable = usable if until is None else usable[self.period[own][usable] <= until]
        return self.at(series, int(self.period[own][usable[-1]]), latest_window(series)) if len(usable) else None

    def at(self, series: Series, period: int, window: int) -> Latest:
        """Its figure for the `window` periods that end at `period`."""
        own, first = self._own(series), periods.after(series.frequency, period, 1 - window)
        start, stop = np.searchsorted(self.period[own], [first, period + 1]).tolist()
        cells = own.start + start + np.flatnonzero(~np.isnan(self.value[own][start:stop]))
        if series.measure is Measure.FLOW:  # Much quicker than `sums`, and a large source has thousands.
            expected = [level for level in self.expected[cells].tolist() if not math.isnan(level)]
            value, usual, base = float(self.value[cells].sum()), sum(expected) if expected else math.nan, math.nan
        else:
            value, usual = (self.sums(of, [series], [period], window).item() for of in (self.value, self.expected))
            base = float(self.base[cells].sum())
        partial, left_out = bool(self.partial[cells].any()), bool(self.left_out[cells].any())
        return Latest(series, period, window, value, usual, partial, window - len(cells), base=base, left_out=left_out)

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
        scale = latest.reported / event.window if event.series.measure is Measure.FLOW else 1
        return replace(
            latest, usual=event.expected * scale if own else latest.usual, event=event, doubted=event.doubted
        )

    def _within(self, event: Event, latest: Latest | None) -> Latest:
        if latest is None or latest.period < event.period:
            return Latest(event.series, event.period, event.window, event.observed, event.expected)
        # Only a week of days can reach back before its episode.
        return self.at(event.series, latest.period, latest.period - event.since + 1)

    def with_history(self, latest: Latest) -> Latest:
        """With the figure before, the year before and any record, where the whole history is at hand."""
        series, frequency, window = latest.series, latest.series.frequency, latest.window
        days = self.period[self._own(series)]
        if not len(days) or (self.whole is not None and series.id not in self.whole):
            return latest

        def earlier(steps: int) -> float:
            then = self.at(series, periods.after(frequency, latest.period, -steps), window)
            is_alike = then.first >= days[0] and then.lacking == latest.lacking and not then.left_out
            return then.value if is_alike else math.nan

        latest = replace(latest, before=earlier(window_of(frequency)), year_before=earlier(frequency.per_year))
        if latest.left_out:
            return latest
        ends = days[days < latest.first]
        value, left_out = (self.sums(of, [series], ends.tolist(), window)[0] for of in (self.value, self.left_out))
        return replace(
            latest,
            record=_record(latest, int(days[0]), ends[value >= latest.value], left_out[value >= latest.value] > 0),
            season=_season(latest, int(days[0]), ends, value),
        )


def _record(latest: Latest, first: int, as_high: Ints, left_out: Bools) -> Record | None:
    """`as_high` are the earlier periods with as much, and `left_out` marks those that an analyst left out."""
    frequency, rivals = latest.series.frequency, as_high[~left_out]
    since = int(rivals[-1]) if len(rivals) else first
    long_ago = periods.after(frequency, latest.period, -max(frequency.per_year, _FEWEST_OUTDONE))
    if since > long_ago or first > periods.after(frequency, long_ago, 1 - latest.window):
        return None
    return Record(since, not len(rivals), bool(len(left_out) and left_out[-1]))


def _season(latest: Latest, first: int, ends: Ints, value: Floats) -> Record | None:
    """Weeks and days are compared with the fortnight on each side too, since their dates drift and they are noisy."""
    frequency = latest.series.frequency
    if frequency.per_year == 1 or latest.series.measure is not Measure.FLOW:
        return None
    years = (latest.period - ends) / 365.25
    in_season = (np.abs(years - years.round()) <= 14 / 365.25) & (years > 0.5) & ~np.isnan(value)
    rivals = ends[in_season & (value >= latest.value)]
    since = int(rivals[-1]) if len(rivals) else first
    outdone = in_season & (ends > since + 183) if len(rivals) else in_season
    if len(np.unique(years[outdone].round())) < _FEWEST_SEASONS or latest.value < _CLEARLY * value[outdone].max():
        return None
    return Record(since, not len(rivals))
