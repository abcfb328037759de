"""Adding parts up, and telling a whole sum from one that lacks a part.

A part without a figure is *awaited* if it reported regularly until lately. One that has not begun, that stopped long
ago, or whose rows are often absent is not. Days are compared with the same weekday, so an office that closes at
weekends is not awaited then. Only earlier periods decide this, so a new period never revises a sum.
"""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from forenote.core import periods
from forenote.core.periods import Days, Frequency
from forenote.core.records import NO_FIGURES, Bools, Floats, Ints, Observations, Status
from forenote.core.rollups.planning import Rollup

NEGLIGIBLE = 0.05
"""A sum counts as whole while the parts that it lacks usually make up no more than this share of it."""
UNLIKE = 0.15
"""A part whose records begin late makes a sum's earlier figures partial if it is over this share of the sum. A smaller
step raises no alert, and is not worth the sum's history."""

LEAVES_OUT_WITHHELD = "leaves out withheld cells"
_HABIT = 12
"""The periods, up to a part's last figure, that show how much and how regularly it reports."""
_REMARKED = 3
"""The periods after a part has stopped in which the sum says so, since it may then seem to fall."""
_SIZEABLE = 10
"""A part that is at least this large is regular despite a few gaps. In a smaller one, a gap may be a zero."""
_FLAGGED = 0.25
"""The share of a sum that must carry a publisher's flag for the sum to carry it too."""
_BLOCK = 500_000
_OFFSET = 1 << 31


def is_whole(value: Floats, late: Floats, unfinished: Floats | float = 0) -> Bools:
    """The one rule for every sum, whoever adds it up.

    `late` is the usual size of the parts that `value` lacks, and `unfinished` that of its parts that are partial.
    A part of unknown size is infinite.
    """
    return np.isfinite(late) & (late + unfinished <= NEGLIGIBLE * (value + late))


def reach(frequency: Frequency) -> int:
    """How many days after its own period a part's figure can still affect a sum."""
    return (_HABIT + frequency.calendar.awaited_units + _REMARKED) * (31 * frequency.months or 7)


@dataclass(frozen=True)
class _Amounts:
    """Something that parts add to the cells of their sums."""

    row: Ints
    period: Days
    amount: Floats


class Summation:
    """Takes the parts' figures in any number of tables, each series whole in one of them."""

    def __init__(
        self,
        rollups: Sequence[Rollup],
        weekdays: Mapping[str, int] | None = None,
        begins: Mapping[str, tuple[int, float]] | None = None,
        retired: Collection[str] = (),
    ) -> None:
        """`weekdays` holds a period of each weekly sum that exists already, since its weeks must stay as they are.

        `begins` is as `Scope.begins`. A part that is `retired` is not awaited.
        """
        self._begins, self._retired = begins or {}, retired
        self._sums = [rollup.series for rollup in rollups if rollup.addends]
        self._weekdays = weekdays or {}
        self._sums_of: dict[str, list[int]] = defaultdict(list)
        for at, rollup in enumerate(rollup for rollup in rollups if rollup.addends):
            for key in rollup.addend_ids:
                self._sums_of[key].append(at)
        self._cells: dict[str | tuple[str], list[tuple[Ints, Floats]]] = defaultdict(list)

    def add(self, figures: Observations, excluded: Bools | None = None) -> None:
        """`excluded` marks the figures that an analyst left out."""
        excluded = np.zeros(len(figures), bool) if excluded is None else excluded
        wanted = np.array([key in self._sums_of for key in figures.ids], bool)
        for (_, frequency, _), own in figures.families.items():
            chosen = (own & wanted)[figures.row] & (figures.status != Status.MISSING)
            table, left_out, start = figures.take(chosen), excluded[chosen], 0
            for block in table.blocks(_BLOCK):
                self._spread(block.ids, _amounts(block, frequency, left_out[start : start + len(block)], self._retired))
                start += len(block)

    def result(self) -> tuple[Observations, Bools]:
        """The sums, and which of their figures are distorted by a part that was left out."""
        gathered = {name: _joined(parts) for name, parts in self._cells.items()}
        if "parts" not in gathered:
            return NO_FIGURES, np.zeros(0, bool)
        anchors = self._anchors(gathered["parts"][0])
        cells = np.unique(_aligned(gathered["parts"][0], anchors))

        def total(name: str | tuple[str]) -> Floats:
            keys, amounts = gathered.get(name, (cells[:0], np.zeros(0)))
            keys = _aligned(keys, anchors)
            at = np.minimum(np.searchsorted(cells, keys), len(cells) - 1)
            # Rounded, so that the order of adding fractions makes no difference.
            return np.bincount(at, np.where(cells[at] == keys, amounts, 0.0), len(cells)).round(6).astype(np.float64)

        value, withheld, late, partial = total("value"), total("withheld"), total("late"), total("partial")
        blank = withheld == total("parts")
        lacking = ~is_whole(value, late, total("shortfall"))
        unrecorded = self._unrecorded(cells)
        unlike = unrecorded > UNLIKE * (value + unrecorded)
        unfinished = lacking | unlike | (withheld + partial == total("parts"))
        status = np.select([blank, unfinished], [Status.WITHHELD, Status.PARTIAL], Status.OK).astype(np.int8)
        flag = np.full(len(cells), "", object)
        flag[(late > 0) & ~lacking] = "lacks small parts that are late"
        flag[(withheld > 0) & ~blank] = LEAVES_OUT_WITHHELD
        for name in sorted(name for name in gathered if isinstance(name, tuple)):
            flag[total(name) > _FLAGGED * value] = name[0]
        flag[total("stopped") > NEGLIGIBLE * value] = "no longer holds parts that stopped reporting"
        flag[unlike] = "lacks parts whose records begin later"
        used, row = np.unique(cells >> 32, return_inverse=True)
        series = tuple(self._sums[at] for at in used.tolist())
        sums = Observations(series, row, _period(cells), np.where(blank, np.nan, value), status, flag)
        return sums, total("distortion") > NEGLIGIBLE * value

    def _unrecorded(self, cells: Ints) -> Floats:
        """What each cell lacks of the parts whose records begin after it."""
        lacking = np.zeros(len(cells))
        for key, (first, level) in self._begins.items():
            for row in self._sums_of.get(key, ()):
                lacking[slice(*np.searchsorted(cells, [row << 32, (row << 32) + first + _OFFSET]))] += level
        return lacking

    def _spread(self, series: Sequence[str], amounts: Mapping[str | tuple[str], _Amounts]) -> None:
        from scipy.sparse import csr_array  # It is slow to load, and most commands sum nothing.

        sums = [self._sums_of[key] for key in series]
        starts = np.cumsum([0, *map(len, sums)])
        shape = len(series), len(self._sums)
        membership = csr_array((np.ones(starts[-1]), [at for own in sums for at in own], starts), shape).T.tocsr()
        for name, given in amounts.items():
            if len(given.row):
                first = int(given.period.min())
                shape = len(series), int(given.period.max()) - first + 1
                cells = (membership @ csr_array((given.amount, (given.row, given.period - first)), shape)).tocoo()
                keys = (cells.row.astype(np.int64) << 32) + (cells.col.astype(np.int64) + first + _OFFSET)
                parts = self._cells[name]
                parts.append((keys, cells.data))
                if sum(len(keys) for keys, _ in parts[1:]) > len(parts[0][0]) + _BLOCK:
                    # Most blocks add to the same cells, so memory need not grow with their number.
                    keys, added = _joined(parts)
                    keys, at = np.unique(keys, return_inverse=True)
                    parts[:] = [(keys, np.bincount(at, added).astype(np.float64))]

    def _anchors(self, cells: Ints) -> dict[int, int]:
        """For each weekly sum, a day on which its weeks start: as stored, or else as its earliest part has them."""
        ordered = np.sort(cells)
        rows, first = np.unique(ordered >> 32, return_index=True)
        return {
            row: self._weekdays.get(self._sums[row].id, day)
            for row, day in zip(rows.tolist(), _period(ordered[first]).tolist(), strict=True)
            if self._sums[row].frequency is Frequency.WEEK
        }


def awaited(figures: Observations) -> _Amounts:
    """For series of one frequency, the periods for which each is late, with its usual figure."""
    return Habits(figures, figures.series[0].frequency, figures.complete).absences(np.ones(len(figures), bool))[0]


def late_parts(figures: Observations, until: int) -> Observations:
    """What is `awaited` after each series' last figure, up to the period `until`."""
    figures = figures.take(figures.status != Status.MISSING)
    if not len(figures):
        return figures
    late = awaited(figures)
    due = (late.period <= until) & (late.period > figures.last_periods[late.row])
    return Observations.build(figures.series, late.row[due], late.period[due], late.amount[due])


def _aligned(cells: Ints, anchors: Mapping[int, int]) -> Ints:
    """A part's week that starts on another weekday counts in the sum's week that it overlaps most."""
    if not anchors or not len(cells):
        return cells
    rows = cells >> 32
    weekday = np.full(max(int(rows.max()), *anchors) + 1, -1)
    weekday[list(anchors)] = np.array(list(anchors.values())) % 7
    aligned: Ints = cells + np.where(weekday[rows] < 0, 0, (weekday[rows] - _period(cells) + 3) % 7 - 3)
    return aligned


def _period(cells: Ints) -> Days:
    return (cells & 0xFFFFFFFF) - _OFFSET


def _joined(parts: Sequence[tuple[Ints, Floats]]) -> tuple[Ints, Floats]:
    return np.concatenate([keys for keys, _ in parts]), np.concatenate([amounts for _, amounts in parts])


def _amounts(
    figures: Observations, frequency: Frequency, excluded: Bools, retired: Collection[str]
) -> dict[str | tuple[str], _Amounts]:
    value, ones = np.nan_to_num(figures.value), np.ones(len(figures))
    partial, withheld = figures.status == Status.PARTIAL, figures.status == Status.WITHHELD

    def of(which: Bools | slice, amount: Floats) -> _Amounts:
        return _Amounts(figures.row[which], figures.period[which], amount[which])

    habits = Habits(figures, frequency, ~partial & ~withheld & ~excluded)
    usual = np.zeros(len(figures))
    usual[partial | excluded] = habits.usual_at(partial | excluded)
    late, stopped = habits.absences(~withheld, retired)
    amounts: dict[str | tuple[str], _Amounts] = {
        "parts": of(slice(None), ones),
        "value": of(slice(None), value),
        "withheld": of(withheld, ones),
        "partial": of(partial, ones),
        "shortfall": of(partial, np.maximum(value, usual)),
        "distortion": of(excluded, np.abs(value - usual)),
        "late": late,
        "stopped": stopped,
    }
    return amounts | {(flag,): of(figures.flag == flag, value) for flag in set(figures.flag.tolist()) - {""}}


class Habits:
    """How much and how regularly each part reported, as of each of its complete figures."""

    def __init__(self, figures: Observations, frequency: Frequency, complete: Bools) -> None:
        self._figures, self._frequency = figures, frequency
        self._stride = frequency.calendar.unit
        step, weekday = np.divmod(periods.ordinal(frequency, figures.period), self._stride)
        self._keys = ((figures.row * self._stride + weekday) << 32) + step + _OFFSET
        """A sort key: by series, by weekday for daily figures, and by period. Neighbouring periods differ by one."""
        self._order = np.flatnonzero(complete)[np.argsort(self._keys[complete], kind="stable")]
        self._complete = self._keys[self._order]
        self._running = np.concatenate([[0.0], np.cumsum(figures.value[self._order])])

    def usual_at(self, which: Bools) -> Floats:
        """The mean of the complete figures that lately came before each of these."""
        keys = self._keys[which]
        start, stop = np.searchsorted(self._complete, keys - _HABIT), np.searchsorted(self._complete, keys)
        usual: Floats = (self._running[stop] - self._running[start]) / np.maximum(stop - start, 1)
        return usual

    def absences(self, given: Bools, retired: Collection[str] = ()) -> tuple[_Amounts, _Amounts]:
        """The usual size of regular parts in the periods for which they are late, and just after they stopped."""
        longest = self._frequency.calendar.awaited_units
        gaps = np.diff(self._complete, append=np.iinfo(np.int64).max) - 1
        last = np.flatnonzero(gaps > 0)
        start = np.searchsorted(self._complete, self._complete[last] - _HABIT, "right")
        reported, span = last + 1 - start, self._complete[last] - self._complete[start] + 1
        level = (self._running[last + 1] - self._running[start]) / reported
        regular = (reported == span) | ((level >= _SIZEABLE) & (4 * reported >= 3 * span))
        lengths = np.minimum(gaps[last], longest + _REMARKED) * (regular & (level > 0))
        each = np.repeat(np.arange(len(last)), lengths)
        steps = np.arange(len(each)) - (np.cumsum(lengths) - lengths)[each] + 1
        source = self._order[last[each]]
        row, level = self._figures.row[source], level[each]
        period = periods.shift(self._frequency, self._figures.period[source], steps * self._stride)
        unfinished = given.copy()
        unfinished[self._order] = False
        absent = ~np.isin(self._keys[source] + steps, self._keys[unfinished])
        absent &= np.array([key not in retired for key in self._figures.ids], bool)[row]
        late, stopped = absent & (steps <= longest), absent & (steps > longest)
        return _Amounts(row[late], period[late], level[late]), _Amounts(row[stopped], period[stopped], level[stopped])
