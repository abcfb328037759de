"""Series that had people before their records begin, as when a post enters a short history beside a longer one.

A sum steps up where such a part begins, though nobody more has come. So its earlier figures are marked as lacking
that part, and it is compared only with those that hold it.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from forenote.core import periods
from forenote.core.flows import BACKFILL_DAYS, Span
from forenote.core.records import Observations, Status
from forenote.core.rollups.summing import UNLIKE
from forenote.core.scopes import Extent, Scope
from forenote.ingest.gate.comparison import LOST_FIGURES, counts_people, is_reported
from forenote.ingest.gate.succession import COMPARED_PERIODS, absorbed, by_period
from forenote.ingest.tables.absent import places_of

Beginnings = dict[str, tuple[int, float]]
"""As `Scope.begins`."""

_HISTORY_DAYS = 14
"""A history that reaches back fewer days than this is taken for a new flow that was reported a little late."""
_STEADY, _MOST_TIMES = 1.5, 3
"""So is a recent history that grows by more than this factor, or that is this many times the rest of its source."""


@dataclass(frozen=True)
class Past:
    """What a source had before a release."""

    first: int
    last: int
    first_periods: Mapping[str, int]
    """Of the release's series that it had."""
    stored: Callable[[Span], Observations]
    """The figures that all its series have in a span, but for its totals."""


def beginnings(given: Observations, scope: Scope, past: Past) -> Beginnings:
    """For the series that a release brings a history for, and for those that this history reaches back beyond."""
    starts = np.array([past.first_periods.get(key, past.last + 1) for key in given.ids], np.int64)
    if (given.first_periods >= starts).all():
        return {}
    history = given.take((given.period < starts[given.row]) & is_reported(given.status) & counts_people(given))
    history = history.select([not series.total for series in history.series])
    if not len(history):
        return {}
    places = dict(zip(given.ids, places_of(given).tolist(), strict=True))
    own = np.array([places[key] for key in history.ids])
    found: Beginnings = {}
    for place in np.unique(own).tolist():
        brought = history.select(own == place)
        whole = {key for key, at in places.items() if at == place} <= {*brought.ids, *scope.begins}
        found |= _of_one_place(brought, whole, given, scope, past)
    return found


def _of_one_place(
    brought: Observations, is_whole_place: bool, given: Observations, scope: Scope, past: Past
) -> Iterator[tuple[str, tuple[int, float]]]:
    frequency, days = brought.series[0].frequency, np.unique(brought.period)
    first = int(days[0])
    had_zeros = (
        (given.status == Status.IMPLIED) & (given.period < first) & np.isin(given.ids, brought.ids)[given.row]
    ).any()
    if len(days) < LOST_FIGURES or past.last - first < _HISTORY_DAYS or had_zeros:
        return
    start = max(first, past.first)
    end = min(periods.after(frequency, start, COMPARED_PERIODS - 1), past.last)
    count = periods.number(frequency, end) - periods.number(frequency, start) + 1
    known, now = past.stored((start, end)), given.take((given.period >= start) & (given.period <= end))
    known, now = (table.take(counts_people(table)) for table in (known, now))
    now = now.select([not series.total for series in now.series])
    levels, people = _levels(now.select(np.isin(now.ids, brought.ids)), count), np.nansum(known.value) / count
    gone = [*scope.replaces, *(absorbed(known, now) if scope.extent is Extent.FILE else ())]
    replaced = (now.locate(known) >= 0) | np.isin(known.ids, gone)[known.row]
    size, gain = sum(levels.values()), (np.nansum(now.value) - np.nansum(known.value[replaced])) / count
    if 2 * gain < size:  # Its people were counted in other rows before, so no sum lacks them.
        levels = dict.fromkeys(levels, 0.0)
    elif not (is_whole_place or size > UNLIKE * (size + people)):
        return
    elif first >= past.last - BACKFILL_DAYS and first > past.first:
        early, _, late = (by_period(brought, third).mean() for third in np.array_split(days, 3))
        if late > _STEADY * early or size > _MOST_TIMES * people:
            return
    yield from ((key, (first, level)) for key, level in levels.items())
    if first < past.first and any(levels.values()):
        others = known.select(~np.isin(known.ids, given.take(given.period < past.first).ids))
        yield from ((key, (past.first, level)) for key, level in _levels(others, count).items())


def _levels(table: Observations, count: int) -> dict[str, float]:
    return dict(zip(table.ids, (np.bincount(table.row, np.nan_to_num(table.value)) / count).tolist(), strict=True))
