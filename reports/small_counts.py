"""Which small counts each series holds: its own, or those of its parts.

A daily source of 10,000 series can have a million, so they are kept as arrays.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from forenote.core.periods import Frequency
from forenote.core.records import Ints, Series
from forenote.store import Connection, rollups, small_counts
from forenote.store.small_counts import Counts

HALF_WEEK = 3
"""A part's week counts in the sum's week that it overlaps most."""
NONE: Counts = np.empty(0, small_counts.FIELDS)
_BLOCK_DAYS = 32
"""Periods are read as they are asked for, since a message speaks of few of a large source's."""


def standing(counts: Counts, microseconds: int) -> Counts:
    """The versions that stood at that time."""
    return counts[(counts["known_at"] <= microseconds) & (microseconds < counts["replaced_at"])]


def joined(parts: Iterable[Counts]) -> Counts:
    given = [part for part in parts if len(part)]
    return given[0] if len(given) == 1 else np.concatenate([NONE, *given], dtype=small_counts.FIELDS)


@dataclass(frozen=True)
class _Members:
    """Of one source, with its reported series by their numbers in the store."""

    within: Mapping[str, Ints]
    """By a series' id, the numbers of itself and of all that it holds."""
    subtotals: Mapping[int, Ints]
    """For each of the publisher's own sums, the numbers of its parts. The finest come first."""


class SmallCounts:
    def __init__(self, connection: Connection, below: int) -> None:
        self._connection, self._below, self._cells = connection, below, 0
        self._blocks: dict[tuple[str, int], tuple[Counts, Ints]] = {}
        self._members: dict[str, _Members] = {}
        self._first_known: dict[str, datetime | None] = {}
        self._exist: dict[str, bool] = {}

    def held(self, series: Series, days: Iterable[int]) -> Counts:
        """In every version."""
        if series.total and series.frequency is Frequency.WEEK:
            days = (day + shift for day in days for shift in range(-HALF_WEEK, HALF_WEEK + 1))
        wanted: dict[int, list[int]] = defaultdict(list)
        for day in days:
            wanted[day // _BLOCK_DAYS].append(day % _BLOCK_DAYS)
        return joined(self._in_block(series, number, own) for number, own in wanted.items())

    def exist(self, source: str, by: datetime | None = None) -> bool:
        """Whether the source has ever had one, or had by then."""
        if by is None:
            if source not in self._exist:
                self._exist[source] = small_counts.exist(self._connection, source, self._below)
            return self._exist[source]
        if source not in self._first_known:
            self._first_known[source] = small_counts.first_known(self._connection, source, self._below)
        first = self._first_known[source]
        return first is not None and first <= by

    def _in_block(self, series: Series, number: int, days: list[int]) -> Counts:
        """`days` count from the block's first."""
        counts, owners = self._block(series.dataset, number)
        if not len(counts) or (members := self._members_of(series.dataset).within.get(series.id)) is None:
            return NONE
        rows, is_wanted = _rows_of(owners, members), np.zeros(_BLOCK_DAYS, bool)
        is_wanted[days] = True
        found: Counts = counts.take(rows[is_wanted[counts["period"][rows] % _BLOCK_DAYS]])
        return found

    def _block(self, dataset: str, number: int) -> tuple[Counts, Ints]:
        """Its counts in the order of their series, and the numbers of those series."""
        if (dataset, number) not in self._blocks:
            first = number * _BLOCK_DAYS
            counts = small_counts.find(self._connection, dataset, self._below, first, first + _BLOCK_DAYS - 1)
            if len(counts):
                counts = counts.take(np.lexsort((counts["value"], counts["period"], counts["series"])))
                counts = _unexplained(counts, self._members_of(dataset).subtotals)
                self._number_cells(counts)
            self._blocks[dataset, number] = counts, np.ascontiguousarray(counts["series"])
        return self._blocks[dataset, number]

    def _number_cells(self, counts: Counts) -> None:
        """A version that repeats a value is no new unknown to a reader, so it has the same number."""
        is_new = np.any([counts[name][1:] != counts[name][:-1] for name in ("series", "period", "value")], axis=0)
        counts["cell"] = self._cells + np.cumsum([0, *is_new.tolist()])
        self._cells += len(counts)

    def _members_of(self, dataset: str) -> _Members:
        if dataset not in self._members:
            plan, holders = rollups.stored_plan(self._connection, dataset), defaultdict(set)
            for total, outline in plan.items():
                for part in outline.parts | outline.addends:
                    holders[part].add(total)
            for total, outline in plan.items():
                if outline.parts and not outline.addends:  # A publisher's subtotal is in every sum that has its parts.
                    holders[total] |= set.intersection(*(holders[part] for part in outline.parts)) - {total}
            numbers, parts = small_counts.numbers(self._connection, dataset), defaultdict(list)
            for key, number in numbers.items():
                for holder in holders.get(key, ()):
                    parts[holder].append(number)
            subtotals = sorted(parts.keys() & numbers.keys(), key=lambda key: -len(holders.get(key, ())))
            within = {key: [number] for key, number in numbers.items()}
            within |= {key: [*within.get(key, ()), *own] for key, own in parts.items()}
            self._members[dataset] = _Members(
                {key: np.array(own) for key, own in within.items()},
                {numbers[key]: np.array(parts[key]) for key in subtotals},
            )
        return self._members[dataset]


def _rows_of(owners: Ints, members: Ints) -> Ints:
    """Where the sorted `owners` are among the `members`."""
    starts = owners.searchsorted(members)
    sizes = owners.searchsorted(members, "right") - starts
    rows: Ints = np.repeat(starts - (sizes.cumsum() - sizes), sizes) + np.arange(sizes.sum())
    return rows


def _unexplained(counts: Counts, subtotals: Mapping[int, Ints]) -> Counts:
    """A publisher's small subtotal is no unknown of its own if a small part explains it."""
    owners, kept = np.ascontiguousarray(counts["series"]), np.ones(len(counts), bool)
    present = set(owners.tolist())
    for number in filter(present.__contains__, subtotals):
        rows = _rows_of(owners, subtotals[number])
        parts = counts.take(rows[kept[rows]])
        for row in _rows_of(owners, np.array([number])).tolist():
            kept[row] = not len(standing(parts[parts["period"] == counts["period"][row]], counts["known_at"][row]))
    return counts[kept]
