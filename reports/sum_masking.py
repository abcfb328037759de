"""Keeps sums from giving a masked count away.

The reader is taken to know every figure that is not small, and which figures are. A sum, over series or over periods,
then tells exactly what the small counts in it come to. Such a sum is shown as a `CountRange`, which the reader could
have worked out anyway, unless the document can afford it exactly.

To decide that, the small counts are kept in groups, such that each exact sum of the document holds all of a group or
none of it. The reader learns at most each group's total. That gives no count away while one person could be moved
from any member to another, or back, with both staying small.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np

from forenote.core import periods
from forenote.core.periods import Days
from forenote.core.records import Bools, Floats, Ints, Measure, Observations, Series
from forenote.core.verdicts import NOTE_TEXT, Event, Note
from forenote.reports.chart import Chart
from forenote.reports.masking import Mask, struck_out
from forenote.reports.small_counts import NONE, SmallCounts, standing
from forenote.reports.words import CountRange
from forenote.store import Connection, episodes, exclusions, microseconds, rollups
from forenote.store.episodes import Recorded
from forenote.store.small_counts import FOR_EVER, Counts

NOW = FOR_EVER - 1
_TOO_HIGH_TO_READ = 10_000
"""On a chart that reaches this high, one person is far less than a pixel."""


class _Groups:
    """The small counts' groups, each with its size and total. Group 0 is for those that are in no exact sum yet."""

    def __init__(self) -> None:
        self._of_cell = np.zeros(0, np.int64)
        self._sizes, self._totals = np.zeros(1, np.int64), np.zeros(1)

    def admit(self, counts: Counts, hide_members: Callable[[Ints, Floats], Bools]) -> bool:
        """Split them along one more exact sum, if every piece still hides its members."""
        cells = counts["cell"]
        if (lacking := int(cells.max(initial=-1)) + 1 - len(self._of_cell)) > 0:
            self._of_cell = np.pad(self._of_cell, (0, max(lacking, len(self._of_cell))))
        groups, group_of, sizes = np.unique(self._of_cell[cells], return_inverse=True, return_counts=True)
        totals = np.bincount(group_of, counts["value"], len(groups)).astype(np.float64)
        is_cut = (groups > 0) & (sizes < self._sizes[groups])
        cut, is_new = groups[is_cut], is_cut | (groups == 0)
        outside = self._sizes[cut] - sizes[is_cut], self._totals[cut] - totals[is_cut]
        if not (hide_members(*outside).all() and hide_members(sizes[is_new], totals[is_new]).all()):
            return False
        self._sizes[cut], self._totals[cut] = outside
        groups[is_new] = len(self._sizes) + np.arange(is_new.sum())
        self._of_cell[cells] = groups[group_of]
        self._sizes, self._totals = np.append(self._sizes, sizes[is_new]), np.append(self._totals, totals[is_new])
        return True


@dataclass(frozen=True)
class SumMask(Mask):
    """For one document, within one transaction. The sums that are asked for first are the likeliest to be exact."""

    connection: Connection
    small: SmallCounts
    exact_sums: bool
    """If false, every sum that holds a small count is a range."""
    _groups: _Groups = field(default_factory=_Groups)
    _events: dict[str, dict[int, Recorded]] = field(default_factory=dict)

    @classmethod
    def begin(cls, connection: Connection, below: int, exact_sums: bool = True) -> "SumMask":
        return cls(below, connection, SmallCounts(connection, below), exact_sums)

    @property
    def protects(self) -> bool:
        """`<2` says what the count is, and `<1` masks nothing."""
        return self.below > 2

    def count(self, series: Series, period: int, window: int, value: float, at: datetime | None = None) -> float:
        return self.shown(value, self.held(series, period, window), microseconds(at) if at else NOW)

    def prefer(self, series: Series, period: int, window: int) -> None:
        self._groups.admit(_distinct(standing(self.held(series, period, window), NOW)), self._hide_members)

    def event(self, event: Event) -> Event:
        if not len(held := self.held(event.series, event.period, event.window)):
            return super().event(event)
        if event.series.id not in self._events:
            own = episodes.events_of(self.connection, [event.series.id])[event.series.id]
            self._events[event.series.id] = {recorded.event.number: recorded for recorded in own}
        history = self._events[event.series.id]
        observed = self._as_decided(event.observed, held, history[event.number])
        if event.reported is None or event.withdraws is None:
            return event.replace(observed=observed)
        return event.replace(
            observed=observed, reported=self._as_decided(event.reported, held, history[event.withdraws])
        )

    def remark(self, source: str, text: str) -> str:
        if not (text and self.protects):
            return text
        has_totals = any(not outline.addends for outline in rollups.stored_plan(self.connection, source).values())
        return struck_out(text) if has_totals and self.small.exist(source) else text

    def levelled(self, series: Series, days: Days, values: Floats) -> Floats:
        if not (series.total and self.protects):
            return super().levelled(series, days, values)
        held = (standing(self.held(series, day, 1), NOW)["value"] for day in days.tolist())
        return values + np.array([(self.below / 2 - own).sum() for own in held], np.float64)

    def chart(self, chart: Chart) -> Chart:
        if np.nanmax(chart.value, initial=0) < _TOO_HIGH_TO_READ:
            chart = replace(chart, value=self.levelled(chart.series, chart.periods, chart.value))
        return super().chart(chart)

    def held(self, series: Series, period: int, window: int) -> Counts:
        """The small counts that a figure sums, in every version. A single reported figure sums none."""
        if not self.protects or (window == 1 and not series.total) or series.measure is Measure.RATE:
            return NONE
        return self.small.held(series, (periods.after(series.frequency, period, -back) for back in range(window)))

    def shown(self, value: float, held: Counts, at: int) -> float:
        """What may be shown of a figure that sums those of `held` which stood at that time."""
        if not len(held):
            return value
        counts = _distinct(standing(held, at))
        if not len(counts) or math.isnan(value) or (len(counts) == 1 and self.hides(value)):
            return value
        if self.exact_sums and self._groups.admit(counts, self._hide_members):
            return value
        rest = max(value - math.fsum(counts["value"].tolist()), 0)
        if not (counts["value"] % 1).any():
            return CountRange(rest + len(counts), rest + len(counts) * (self.below - 1))
        return CountRange(rest, rest + len(counts) * self.below)

    def _as_decided(self, value: float, held: Counts, recorded: Recorded) -> float:
        """An event's figure is that of its day, and may lack periods that an analyst had left out."""
        event = recorded.event
        if NOTE_TEXT[Note.EXCLUDED] in event.flags:
            days = periods.shift(event.series.frequency, event.period, np.arange(1 - event.window, 1))
            figures = Observations.of(event.series, days, np.zeros(len(days)))
            kept = days[~exclusions.mask(self.connection, figures, recorded.known_at)]
            held = self.small.held(event.series, kept.tolist())
        return self.shown(value, held, microseconds(recorded.known_at))

    def _hide_members(self, sizes: Ints, totals: Floats) -> Bools:
        """Not one count, nor all ones, nor all fours. A total must not be small either, as a masked sum may be it."""
        hiding: Bools = (sizes > 1) & (sizes < totals) & (totals < sizes * (self.below - 1)) & (totals >= self.below)
        return hiding


def _distinct(counts: Counts) -> Counts:
    return counts.take(np.unique(counts["cell"], return_index=True)[1])
