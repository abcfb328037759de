"""A publisher's total that adds up only those who have reported so far."""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from forenote.core import periods, phrases
from forenote.core.periods import Days
from forenote.core.phrases import gettext
from forenote.core.records import Bools, Floats, Ints, Observations, Series, Status, numbered
from forenote.core.rollups.summing import awaited, is_whole
from forenote.ingest.tables.absent import places_of
from forenote.ingest.tables.entries import REJECTED
from forenote.ingest.tables.totals import Label


def mark_incomplete_totals(
    table: Observations, places: Collection[str], sums: Callable[[Series, Label], bool]
) -> tuple[Observations, list[str]]:
    """Make a total partial where it lacks places that are late, so that it shows no fall.

    `places` are the columns that say who reports, and `sums` says whether a series' label stands for several of them.
    """
    summed_columns = [
        frozenset(label[0] for label in series.labels if label[0] in places and sums(series, label))
        for series in table.series
    ]
    is_part = np.array([not columns for columns in summed_columns], bool)
    reported = is_part[table.row] & (table.status != Status.MISSING) & (table.status != REJECTED)
    if is_part.all() or not reported.any():
        return table, []
    late_row, late_period, usual = _late(table, reported, places)
    if not len(late_row):
        return table, []

    lacking = np.zeros(len(table), bool)
    first, width = int(table.period.min()), int(np.ptp(table.period)) + 1
    for columns in set(summed_columns) - {frozenset()}:
        group = numbered(tuple(pair for pair in series.labels if pair[0] not in columns) for series in table.series)
        concerned = np.isin(group, group[late_row])
        is_total = concerned & np.array([own == columns for own in summed_columns])
        totals = np.flatnonzero(is_total[table.row] & (table.status == Status.OK))
        parts = np.flatnonzero(concerned[table.row] & reported)
        cells, part_cells = (group[table.row[at]] * width + table.period[at] - first for at in (totals, parts))
        arrived = _added(part_cells, np.nan_to_num(table.value[parts]), cells)
        outstanding = _added(group[late_row] * width + late_period - first, usual, cells)
        lacking[totals] = _lacks_them(table.row[totals], table.value[totals], arrived, outstanding)
    if not lacking.any():
        return table, []
    note = gettext(
        "%(count)s of the totals' figures lack places that have not reported, and are partial.",
        count=phrases.number(lacking.sum()),
    )
    return replace(table, status=np.where(lacking, np.int8(Status.PARTIAL), table.status)), [note]


def _late(table: Observations, reported: Bools, places: Collection[str]) -> tuple[Ints, Days, Floats]:
    """Each series and period of the table for which a regular part has no figure, and its usual one."""
    frequency, last = table.series[0].frequency, int(table.period.max())
    begun = periods.ordinal(frequency, table.first_periods)
    given = np.add.reduceat(reported, table.bounds[:-1], dtype=np.int64)
    has_gaps = (given > 0) & (given <= periods.number(frequency, last) - begun)
    if not has_gaps.any():  # Habits are slow to work out, and most parts have every figure.
        return np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0)
    late = awaited(table.take(reported & has_gaps[table.row]))
    row, due = np.flatnonzero(has_gaps)[late.row], late.period <= last
    if not (reported & (table.value == 0)).any():
        # The publisher may leave zeros out, so a place is late only if it has given no figure at all.
        place = places_of(table, places) << 32
        due &= ~np.isin(place[row] + late.period, (place[table.row] + table.period)[reported])
    return row[due], late.period[due], late.amount[due]


def _added(keys: Ints, amounts: Floats, wanted: Ints) -> Floats:
    """The sum of the amounts under each wanted key."""
    distinct, position = np.unique(wanted, return_inverse=True)
    if not len(distinct):
        return np.zeros(0)
    at = np.searchsorted(distinct, keys).clip(max=len(distinct) - 1)
    return np.bincount(at, np.where(distinct[at] == keys, amounts, 0), len(distinct))[position].astype(np.float64)


def _lacks_them(row: Ints, total: Floats, arrived: Floats, outstanding: Floats) -> Bools:
    """Labels do not say who belongs to a total such as `EU28`, and a publisher may estimate those who are late.

    Either way the total then gains on the sum of the parts that have arrived, by about what is outstanding. One that
    gains less than half of that, since the last period in which none was late, has left them out.
    """
    late = ~is_whole(total, outstanding)
    surplus = total - arrived
    last_whole = np.maximum.accumulate(np.where(late, 0, np.arange(len(row))))
    usual = np.where((row[last_whole] == row) & ~late[last_whole], surplus[last_whole], 0)
    return late & (surplus - usual < outstanding / 2)
