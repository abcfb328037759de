"""A publisher's total that adds up only those who have reported so far."""

from collections.abc import Callable, Collection
from dataclasses import replace

import numpy as np

from forenote.core.records import Bools, Floats, Ints, Observations, Series, Status
from forenote.core.rollups.summing import NEGLIGIBLE, _Habits
from forenote.ingest.tables.absent import places_of
from forenote.ingest.tables.entries import REJECTED
from forenote.ingest.tables.grid import numbering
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
    parts = table.take(reported)
    complete = (parts.status == Status.OK) | (parts.status == Status.IMPLIED)
    late = _Habits(parts, parts.series[0].frequency, complete).absences(np.ones(len(parts), bool))[0]
    first, width = int(table.period.min()), int(np.ptp(table.period)) + 1
    awaited = late.period < first + width
    if not (parts.value == 0).any():
        # The publisher may leave zeros out, so a place is late only if it has given no figure at all.
        place = places_of(parts, places)
        awaited &= ~np.isin(place[late.row] * width + late.period, place[parts.row] * width + parts.period)
    if not awaited.any():
        return table, []

    lacking = np.zeros(len(table), bool)
    for columns in set(summed_columns) - {frozenset()}:
        groups: dict[tuple[Label, ...], int] = numbering()
        total_group, part_group = (
            np.array([groups[tuple(pair for pair in series.labels if pair[0] not in columns)] for series in among])
            for among in (table.series, parts.series)
        )
        is_total = np.array([own == columns for own in summed_columns])
        totals = np.flatnonzero(is_total[table.row] & (table.status == Status.OK))
        cells = total_group[table.row[totals]] * width + table.period[totals] - first
        arrived = _added(part_group[parts.row] * width + parts.period - first, np.nan_to_num(parts.value), cells)
        outstanding = _added((part_group[late.row] * width + late.period - first)[awaited], late.amount[awaited], cells)
        lacking[totals] = _lacks_them(table.row[totals], table.value[totals], arrived, outstanding)
    if not lacking.any():
        return table, []
    note = f"{lacking.sum():,} of the totals' figures lack places that have not reported, and are partial."
    return replace(table, status=np.where(lacking, np.int8(Status.PARTIAL), table.status)), [note]


def _added(keys: Ints, amounts: Floats, wanted: Ints) -> Floats:
    """The sum of the amounts under each wanted key."""
    distinct, position = np.unique(np.concatenate([wanted, keys]), return_inverse=True)
    return np.bincount(position[len(wanted) :], amounts, len(distinct))[position[: len(wanted)]].astype(np.float64)


def _lacks_them(row: Ints, total: Floats, arrived: Floats, outstanding: Floats) -> Bools:
    """Labels do not say who belongs to a total such as `EU28`, and a publisher may estimate those who are late.

    Either way the total then gains on the sum of the parts that have arrived, by about what is outstanding. One that
    gains less than half of that, since the last period in which none was late, has left them out.
    """
    late = outstanding > NEGLIGIBLE * (total + outstanding)
    surplus = total - arrived
    last_whole = np.maximum.accumulate(np.where(late, 0, np.arange(len(row))))
    usual = np.where((row[last_whole] == row) & ~late[last_whole], surplus[last_whole], 0)
    return late & (surplus - usual < outstanding / 2)
