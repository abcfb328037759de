"""Keeps sums from giving a masked count away.

The reader is taken to know every figure that is not small, and which figures are. A sum, over series or over periods,
then tells exactly what the small counts in it come to. Such a sum is shown as a `CountRange`, which the reader could
have worked out anyway, unless the document can afford it exactly.

To decide that, the small counts are kept in groups, such that each exact sum of the document holds all of a group or
none of it. The reader learns at most each group's total. That gives no count away while one person could be moved
from any member to another, or back, with both staying small.
"""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

import numpy as np

from forenote.core import periods
from forenote.core.periods import Days, Frequency
from forenote.core.records import Floats, Measure, Observations, Series
from forenote.core.verdicts import NOTE_TEXT, Event, Note
from forenote.reports.chart import Chart
from forenote.reports.masking import Mask, struck_out
from forenote.reports.words import CountRange
from forenote.store import Connection, episodes, exclusions, microseconds, rollups, small_counts
from forenote.store.episodes import Recorded
from forenote.store.small_counts import FOR_EVER, SmallCount

NOW = FOR_EVER - 1
_BLOCK_DAYS = 32
"""Periods are read as they are asked for, since a message speaks of few of a large source's."""
HALF_WEEK = 3
"""A part's week counts in the sum's week that it overlaps most."""
_TOO_HIGH_TO_READ = 10_000
"""On a chart that reaches this high, one person is far less than a pixel."""

_Cell = tuple[str, int, float]
"""A small count as a reader tells it from others: a version that repeats the value is no new unknown."""
_Block = dict[tuple[str, int], list[SmallCount]]


class SmallCounts:
    """Which small counts each series holds: its own, or those of its parts."""

    def __init__(self, connection: Connection, below: int) -> None:
        self._connection, self._below = connection, below
        self._blocks: dict[tuple[str, int], _Block] = {}
        self._holders: dict[str, Mapping[str, set[str]]] = {}
        self._first_known: dict[str, datetime | None] = {}

    def held(self, series: Series, days: Iterable[int]) -> list[SmallCount]:
        """In every version."""
        if series.total and series.frequency is Frequency.WEEK:
            days = (day + shift for day in days for shift in range(-HALF_WEEK, HALF_WEEK + 1))
        return [
            count for day in days for count in self._block(series.dataset, day // _BLOCK_DAYS).get((series.id, day), ())
        ]

    def exist(self, source: str, by: datetime | None = None) -> bool:
        """Whether the source has ever had one, or had by then."""
        if source not in self._first_known:
            self._first_known[source] = small_counts.first_known(self._connection, source, self._below)
        first = self._first_known[source]
        return first is not None and (by is None or first <= by)

    def _block(self, dataset: str, number: int) -> _Block:
        if (dataset, number) not in self._blocks:
            first = number * _BLOCK_DAYS
            found = list(small_counts.find(self._connection, dataset, self._below, first, first + _BLOCK_DAYS - 1))
            holders = self._holders_in(dataset) if found else {}
            block = self._blocks[dataset, number] = {}
            # The finest come first: a publisher's small subtotal is no unknown of its own if a small part explains it.
            for count in sorted(found, key=lambda count: -len(holders.get(count.series_id, ()))):
                within = block.get((count.series_id, count.period), ())
                if not any(part.stands_at(count.known_at) for part in within):
                    for holder in (count.series_id, *holders.get(count.series_id, ())):
                        block.setdefault((holder, count.period), []).append(count)
        return self._blocks[dataset, number]

    def _holders_in(self, dataset: str) -> Mapping[str, set[str]]:
        """By a series' id, the ids of the sums that hold it."""
        if dataset not in self._holders:
            plan, holders = rollups.stored_plan(self._connection, dataset), defaultdict(set)
            for total, outline in plan.items():
                for part in outline.parts | outline.addends:
                    holders[part].add(total)
            for total, outline in plan.items():
                if outline.parts and not outline.addends:  # A publisher's subtotal is in every sum that has its parts.
                    holders[total] |= set.intersection(*(holders[part] for part in outline.parts)) - {total}
            self._holders[dataset] = holders
        return self._holders[dataset]


@dataclass(frozen=True)
class SumMask(Mask):
    """For one document, within one transaction. The sums that are asked for first are the likeliest to be exact."""

    connection: Connection
    small: SmallCounts
    exact_sums: bool
    """If false, every sum that holds a small count is a range."""
    _groups: dict[_Cell, frozenset[_Cell]] = field(default_factory=dict)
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
        self._admit({count[:3] for count in self.held(series, period, window) if count.stands_at(NOW)})

    def event(self, event: Event) -> Event:
        if not (held := self.held(event.series, event.period, event.window)):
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
        standing = ([count for count in self.held(series, day, 1) if count.stands_at(NOW)] for day in days.tolist())
        return values + np.array([sum(self.below / 2 - count.value for count in own) for own in standing], np.float64)

    def chart(self, chart: Chart) -> Chart:
        if np.nanmax(chart.value, initial=0) < _TOO_HIGH_TO_READ:
            chart = replace(chart, value=self.levelled(chart.series, chart.periods, chart.value))
        return super().chart(chart)

    def held(self, series: Series, period: int, window: int) -> list[SmallCount]:
        """The small counts that a figure sums, in every version. A single reported figure sums none."""
        if not self.protects or (window == 1 and not series.total) or series.measure is Measure.RATE:
            return []
        return self.small.held(series, (periods.after(series.frequency, period, -back) for back in range(window)))

    def shown(self, value: float, held: Iterable[SmallCount], at: int) -> float:
        """What may be shown of a figure that sums those of `held` which stood at that time."""
        cells = {count[:3] for count in held if count.stands_at(at)}
        if not cells or math.isnan(value) or (len(cells) == 1 and self.hides(value)):
            return value
        if self.exact_sums and self._admit(cells):
            return value
        counts = [count for _, _, count in cells]
        rest = max(value - math.fsum(counts), 0)
        if all(count.is_integer() for count in counts):
            return CountRange(rest + len(counts), rest + len(counts) * (self.below - 1))
        return CountRange(rest, rest + len(counts) * self.below)

    def _as_decided(self, value: float, held: Sequence[SmallCount], recorded: Recorded) -> float:
        """An event's figure is that of its day, and may lack periods that an analyst had left out."""
        event = recorded.event
        if NOTE_TEXT[Note.EXCLUDED] in event.flags:
            days = periods.shift(event.series.frequency, event.period, np.arange(1 - event.window, 1))
            figures = Observations.of(event.series, days, np.zeros(len(days)))
            kept = days[~exclusions.mask(self.connection, figures, recorded.known_at)]
            held = self.small.held(event.series, kept.tolist())
        return self.shown(value, held, microseconds(recorded.known_at))

    def _admit(self, cells: set[_Cell]) -> bool:
        """Split the groups along one more exact sum, if every piece still hides its members."""
        pieces = list(self._pieces(cells))
        if not all(map(self._hides_members, pieces)):
            return False
        self._groups.update((cell, piece) for piece in pieces for cell in piece)
        return True

    def _pieces(self, cells: set[_Cell]) -> Iterator[frozenset[_Cell]]:
        if ungrouped := frozenset(cell for cell in cells if cell not in self._groups):
            yield ungrouped
        for group in {self._groups[cell] for cell in cells - ungrouped}:
            if outside := group - cells:
                yield from (outside, group - outside)

    def _hides_members(self, group: Collection[_Cell]) -> bool:
        """Not one count, nor all ones, nor all fours. Its total must not be small either, as a masked sum may be it."""
        total = math.fsum(count for _, _, count in group)
        return len(group) > 1 and len(group) < total < len(group) * (self.below - 1) and not self.hides(total)
