"""A table beside its last good version, figure by figure."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from forenote.core import country_labels, phrases
from forenote.core.periods import Frequency
from forenote.core.records import Bools, Floats, Ints, Measure, Observations, Series, Status
from forenote.core.scopes import Extent, Scope
from forenote.ingest.sources.readings import SourceTable, TextEnd

LOST_FIGURES = 3
"""Fewer figures than this show no pattern."""
STRAY_PERIODS, STRAY_DAYS, STRAY_TIMES = 8, 60, 5
"""A date is mistyped if this many periods and days part it from the rest, and this many times any other gap."""
MOVED_FIGURES = 5
"""Up to this many figures that leave one cell and turn up in another are a mended date or label."""
EXAMPLES = 3
_ABSENT = -1
_YEAR_OFF = 300


@dataclass(frozen=True)
class EarlierTable:
    """A table's last accepted version. Where none is on record, the stored figures stand in for it."""

    figures: Observations
    recorded: bool = False
    rejects: int = 0
    end: TextEnd = field(default_factory=TextEnd)
    scope: Scope = field(default_factory=Scope)


@dataclass(frozen=True)
class SourceProfile:
    """What is known of the source that a table belongs to."""

    known: Sequence[Series] = ()
    last_periods: Mapping[str, int] = field(default_factory=dict)
    """Of its stored series, by id."""
    extent: Extent = Extent.TABLE
    complete: bool = False
    """It cannot have been cut off, as a query's result cannot."""
    zeros: bool = False
    """An absent row means zero."""
    summed: bool = False
    """Its figures are sums of rows, so lost rows show as lower figures."""
    show: Callable[[float], str] = "{:,.0f}".format
    """Writes a count. Findings go out in notices, so this is what masks small ones."""


class TableChange:
    """A table beside its earlier version. Unless they say otherwise, arrays have one entry for each earlier figure."""

    def __init__(self, table: SourceTable, earlier: EarlierTable, profile: SourceProfile) -> None:
        self.table, self.earlier, self.profile = table, earlier, profile
        self.before, self.given = earlier.figures, table.figures
        self.whole = profile.extent is Extent.TABLE or (profile.extent is Extent.FILE and earlier.recorded)
        """The table is expected to hold again what it held before."""
        self.new_rejects = table.rejects - earlier.rejects
        self.broken_off = table.end.open_ended and not earlier.end.open_ended
        """Its last line has no line end, though that of the earlier version had."""
        self.reported = is_reported(self.given.status)
        """For each given figure."""
        days = reported_periods(self.given, self.reported) if self.reported.any() else self.given.period
        self.first, self.last = (int(days.min()), int(days.max())) if len(days) else (0, 0)
        del days
        self.at = self.given.locate(self.before)
        there = self.at >= 0
        self.status = np.append(self.given.status, np.int8(_ABSENT))[self.at]
        self.value = np.append(self.given.value, np.nan)[self.at]
        self.had = is_reported(self.before.status)
        self.gone = self.had & (~there | ((self.status == Status.IMPLIED) & (self.before.value != 0)))
        self.revised = (
            self.had & is_reported(self.status) & ((self.value < self.before.value) | (self.value > self.before.value))
        )

    @cached_property
    def added(self) -> Bools:
        """For each given figure, whether it is reported now and was not."""
        added = self.reported.copy()
        added[self.at[self.had & (self.at >= 0)]] = False
        return added

    @cached_property
    def front(self) -> Bools:
        """Whether the figure lies before the first period that the table, or its series, now has."""
        return self.before.period < np.maximum(starts_in(self.given, self.before), self.first)

    @cached_property
    def moved(self) -> Bools:
        """Gone from a mistyped date or label, and now in the right cell."""
        before, given, moved = self.before, self.given, np.zeros(len(self.before), bool)
        if not self.gone.any():
            return moved
        stray = np.isin(before.period, stray_periods(before.period[self.had], before.series[0].frequency))
        candidates, added = np.flatnonzero(self.gone & (stray | ~self.front)), np.flatnonzero(self.added)
        # Before there was a gate, a mistyped year was stored along with the zeros that it implied.
        unchecked = not self.earlier.recorded and ((before.status == Status.IMPLIED) & self.front).any()
        for at in candidates.tolist() if len(candidates) <= MOVED_FIGURES else ():
            # The first period may be there only in part, and a new figure of the series be the same by chance.
            key = before.ids[before.row[at]] if stray[at] or before.period[at] != self.first else None
            moved[at] = bool(unchecked and before.period[at] < self.first - _YEAR_OFF) or any(
                given.period[other] == before.period[at] or given.series[given.row[other]].id == key
                for other in added[given.value[added] == before.value[at]].tolist()
            )
        return moved

    def show(self, value: float, series: Series | None = None) -> str:
        if np.isnan(value):
            return phrases.gettext("nothing")
        if series and series.measure is Measure.RATE:
            return phrases.of(f"{round(value, 1):g}%", ["rate", float(value)])
        shown = self.profile.show(value)
        return shown if shown.startswith("<") else phrases.number(value)  # A masked count is alike in all languages.

    def revisions(self, which: Bools) -> str:
        """The largest few, in words."""
        before, changed = self.before, np.flatnonzero(which)
        sizes = np.abs(np.nan_to_num(self.value[changed] - before.value[changed]))
        return phrases.join(
            "; ",
            (
                phrases.gettext(
                    "%(cell)s, from %(old)s to %(new)s",
                    cell=cell_name(before, at),
                    old=self.show(before.value[at], own),
                    new=self.show(self.value[at], own),
                )
                for at in changed[np.argsort(-sizes, kind="stable")][:EXAMPLES].tolist()
                for own in [before.series[before.row[at]]]
            ),
        )


def reported_periods(table: Observations, reported: Bools) -> Ints:
    """Without a copy where all figures are reported, as in most large tables."""
    return table.period if reported.all() else table.period[reported]


def stray_periods(days: Ints, frequency: Frequency) -> Ints:
    """The one or two periods at either end that a gap like no other parts from the rest."""
    first = min(int(days.min(initial=0)), 0)  # Only periods before 1970 need shifting.
    distinct = np.flatnonzero(np.bincount(days - first if first else days)) + first
    if len(distinct) < STRAY_PERIODS:
        return distinct[:0]
    gaps = np.diff(distinct)
    wide = gaps > max(STRAY_PERIODS * frequency.days, STRAY_DAYS, STRAY_TIMES * gaps[2:-2].max())
    head, tail = (int(np.flatnonzero(end).max(initial=-1)) + 1 for end in (wide[:2], wide[:-3:-1]))
    return np.concatenate([distinct[:head], distinct[len(distinct) - tail :]])


def starts_in(table: Observations, figures: Observations) -> Ints:
    """For each of `figures`, the period with which its series begins in `table`, or 0."""
    starts = dict(zip(table.ids, table.first_periods.tolist(), strict=True))
    return np.array([starts.get(key, 0) for key in figures.ids], np.int64)[figures.row]


def counts_people(table: Observations) -> Bools:
    """For each figure. A rate does not, so it belongs in no total."""
    return np.array([series.measure is not Measure.RATE for series in table.series], bool)[table.row]


def people_in(table: Observations) -> Floats:
    return np.where(counts_people(table), np.nan_to_num(table.value), 0)


def is_reported(status: NDArray[np.int8]) -> Bools:
    found: Bools = (status == Status.OK) | (status == Status.PARTIAL) | (status == Status.WITHHELD)
    return found


def period_name(table: Observations, at: int) -> str:
    return phrases.period(table.series[table.row[at]].frequency, int(table.period[at]))


def cell_name(table: Observations, at: int) -> str:
    return phrases.join(", ", (country_labels.titled(table.series[table.row[at]]), period_name(table, at)))
