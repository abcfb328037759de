"""A shift is a fall that a rise offsets within one sum: between the routes of a nationality, say, or the reverse.

The figures cannot say whether people moved or the recording changed, and so neither does a shift.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Floats, Measure, Series
from forenote.core.verdicts import Cause, Direction, Event, Kind, Rule
from forenote.situation.figures import Judged, window_of

_LONGEST_STEP = 2
LEFT = 0.4
"""A part has fallen when no more than this share of its figure is left."""
_SMALLEST = 500
"""People per 30 days. Among many small series, some fall and rise together by chance."""
OF_THE_SUM = 0.15
OF_THE_SUM_TO_UNSPECIFIED = 0.05
_OFFSET = (0.7, 1.6)
"""The rise as a multiple of the fall. A far larger rise is another matter, unless it is in a label such as unknown."""
_GAINERS = 2
UNSPECIFIED = ("unspecified", "not specified", "unknown", "not stated", "not recorded")
_UNSPECIFIED = re.compile(rf"\b({'|'.join(UNSPECIFIED)})\b", re.IGNORECASE)


@dataclass(frozen=True)
class Movement:
    series: Series
    before: float
    after: float


@dataclass(frozen=True, eq=False)
class Shift:
    before: int
    period: int
    window: int
    """The figures sum this many periods, ending at `before` and at `period`."""
    fell: Sequence[Movement]
    rose: Sequence[Movement]
    whole: Movement
    """The sum that holds them."""
    is_latest: bool
    explains: frozenset[Series] = frozenset()
    """The parts that fell, and the sums that fell mostly for their sake."""

    @property
    def people(self) -> float:
        return sum(movement.before - movement.after for movement in self.fell)

    def accounts_for(self, event: Event) -> bool:
        """Whether the event is a fall, or the end of a rise, that is this shift seen from one side."""
        if event.series not in self.explains or event.rule is not Rule.TREND or event.period <= self.before:
            return False
        if event.direction is Direction.DOWN:
            return event.is_alert and event.since <= self.period + 31
        ended = event.kind is Kind.CLOSED and event.cause in (Cause.RETURNED, Cause.REVERSED)
        return ended and event.since <= self.before


def find_shifts(judged: Judged, among: Collection[str] | None = None, until: int | None = None) -> list[Shift]:
    """Those whose parts have not recovered since, the largest first.

    `among` has the ids of the sums to look in, if not all. With `until`, later figures are not looked at.
    """
    sums = (rollup for key, rollup in judged.rollups.items() if among is None or key in among)
    found = [shift for rollup in sums for shift in _within(judged, rollup.series, until)]
    kept: list[Shift] = []
    # One fall may be offset within two sums. A rise of the unspecified is the plainer account of it.
    for shift in sorted(found, key=lambda shift: (not _is_unspecified(shift.rose[0].series), -shift.people)):
        meanwhile = (other for other in kept if other.before < shift.period and shift.before < other.period)
        if not any(shift.fell[0].series in other.explains for other in meanwhile):
            kept.append(replace(shift, explains=_explained(judged, shift)))
    return sorted(kept, key=lambda shift: (-shift.period, -shift.people))


def smallest_fall(frequency: Frequency) -> float:
    return _SMALLEST * window_of(frequency) * frequency.days / 30


def window_ends(frequency: Frequency, last: int) -> list[int]:
    """Of the figures that are looked at."""
    return list(
        periods.shift(frequency, last, np.arange(1 - frequency.calendar.shift_units, 1) * window_of(frequency)).tolist()
    )


def _is_unspecified(series: Series) -> bool:
    return bool(_UNSPECIFIED.search(series.title))


def _differ_in_one_column(parts: Sequence[Series]) -> bool:
    columns = (label[0] for series in parts[1:] for label in series.labels if label not in parts[0].labels)
    first = next(columns, None)
    return first is not None and all(column == first for column in columns)


def _within(judged: Judged, total: Series, until: int | None) -> Iterator[Shift]:
    parts, window = judged.parts(total), window_of(total.frequency)
    if total.measure is not Measure.FLOW or not _differ_in_one_column(parts):
        return
    if not (latest := judged.latest(total, until)):
        return
    smallest, ends = smallest_fall(total.frequency), window_ends(total.frequency, latest.period)
    value = judged.sums(judged.value, parts, ends, window)
    highest, lowest = np.fmax.reduce(value, axis=1), np.fmin.reduce(value, axis=1)
    if not ((lowest <= LEFT * highest) & (highest - lowest >= smallest)).any():
        return
    partial, high = (judged.sums(column, parts, ends, window) for column in (judged.partial, judged.high))
    whole = judged.sums(judged.value, [total], ends, window)[0]
    complete = np.where(partial > 0, np.nan, value)
    free = np.ones(len(parts), bool)
    unspecified = cache(lambda: np.array([*map(_is_unspecified, parts)]))  # Titles are slow, and most sums need none.
    for step in range(1, _LONGEST_STEP + 1):
        for end in range(len(ends) - 1, step - 1, -1):
            before, after = complete[:, end - step], complete[:, end]
            since = np.fmax.reduce(complete[:, end:], axis=1)
            dropped = free & (np.maximum(after, since) <= LEFT * before) & (before > 0)
            fell = dropped & (before - after >= smallest)
            fall = (before - after)[fell].sum()
            if not fell.any() or not fall >= OF_THE_SUM_TO_UNSPECIFIED * whole[end - step]:
                continue
            start, reached = np.nan_to_num(value[:, end - step]), value[:, end]
            gain = np.nan_to_num(reached - start)
            if np.sort(np.maximum(gain, 0))[-_GAINERS:].sum() / fall < _OFFSET[0]:
                continue
            unusual = (reached > high[:, end]) | (LEFT * reached > start) | unspecified()
            rose = _offsetting(np.where(unusual, gain, 0), fall, parts)
            kept_up = fall >= OF_THE_SUM * whole[end - step] and -fall <= whole[end - step] - whole[end] <= fall / 2
            if rose and (kept_up or _is_unspecified(parts[rose[0]])):
                fell = dropped if _is_unspecified(parts[rose[0]]) else fell  # Small ones are then no chance.
                free &= ~fell
                lost = sorted(np.flatnonzero(fell).tolist(), key=(after - before).__getitem__)
                losses, gains = ([Movement(parts[at], start[at], reached[at]) for at in rows] for rows in (lost, rose))
                change = Movement(total, whole[end - step], whole[end])
                yield Shift(ends[end - step], ends[end], window, losses, gains, change, end == len(ends) - 1)


def _offsetting(gain: Floats, fall: float, parts: Sequence[Series]) -> list[int]:
    """The fewest parts whose gain matches the fall, if any do."""
    largest = [at for at in np.argsort(-gain, kind="stable")[:_GAINERS].tolist() if gain[at] > 0]
    for count in range(1, len(largest) + 1):
        if (times := gain[largest[:count]].sum() / fall) >= _OFFSET[0]:
            return largest[:count] if times <= _OFFSET[1] or _is_unspecified(parts[largest[0]]) else []
    return []


def _explained(judged: Judged, shift: Shift) -> frozenset[Series]:
    lost = {movement.series: movement.before - movement.after for movement in shift.fell}
    found, ends = set(lost), [shift.before, shift.period]
    in_sums: dict[str, float] = defaultdict(float)
    for part, people in lost.items():
        for key in judged.sums_of.get(part.id, ()):
            in_sums[key] += people
    for key, own in in_sums.items():
        if own and (total := judged.rollups[key].series) != shift.whole.series:
            before, after = judged.sums(judged.value, [total], ends, shift.window)[0]
            if _OFFSET[0] * own <= before - after <= own / _OFFSET[0]:
                found.add(total)
    return frozenset(found)
