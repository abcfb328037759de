"""Summing over the labels that a user leaves out, with no one counted twice and no gap taken for a zero."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from forenote.core import periods
from forenote.core.records import Bools, Ints, Observations, Series, Status
from forenote.ingest.tables import words
from forenote.ingest.tables.entries import REJECTED
from forenote.ingest.tables.totals import find_totals

_SMALL_CELL = 5
_NEGLIGIBLE = 0.02
"""A sum is whole if its withheld cells, taken as small ones, could add no more than this share."""


def sum_over(observations: Observations, kept: Sequence[str]) -> Observations:
    """One series for each combination of the kept labels. The series must share a frequency.

    Parts, subtotals and totals are summed apart, each kind in a lane of its own. No lane can count anyone twice,
    and any may lack someone, so the largest is the answer. A sum that lacks a part is partial.
    """
    totals = find_totals(observations)
    # In a row `Total, (blank)`, the blank stands for all, and is no label to keep.
    wanted = [
        totals.isdisjoint(pair for pair in one.labels if pair[0] not in kept)
        or all(dict(one.labels)[column] for column in kept)
        for one in observations.series
    ]
    if not all(wanted) and any(wanted):
        observations = observations.select(wanted)
    groups: dict[Series, int] = {}
    lanes: dict[tuple[int, frozenset[tuple[str, str]]], int] = {}
    lane_of = np.empty(len(observations.series), np.int64)
    for at, one in enumerate(observations.series):
        labels = dict(one.labels)
        group = replace(one, labels=tuple((column, labels[column]) for column in kept))
        overlapping = (pair for pair in one.labels if pair in totals or words.is_subset(pair[1]))
        lane = groups.setdefault(group, len(groups)), frozenset(pair for pair in overlapping if pair[0] not in kept)
        lane_of[at] = lanes.setdefault(lane, len(lanes))

    frequency = observations.series[0].frequency
    step = periods.ordinal(frequency, observations.period)
    step -= step.min()
    width = int(step.max()) + frequency.per_year + 1
    cells, first, cell = np.unique(lane_of[observations.row] * width + step, return_index=True, return_inverse=True)

    def parts(*statuses: int) -> Ints:
        return np.bincount(cell[np.isin(observations.status, statuses)], minlength=len(cells))

    # A part is awaited from its first row until a year after its last. By then it has ended, and is not late.
    starts = np.sort(lane_of * width + step[observations.bounds[:-1]])
    ends = np.sort(lane_of * width + step[observations.bounds[1:] - 1] + frequency.per_year)
    awaited = np.searchsorted(starts, cells, "right") - np.searchsorted(ends, cells)
    value = np.bincount(cell, np.nan_to_num(observations.value), len(cells)).astype(np.float64)
    withheld, published = parts(Status.WITHHELD), parts(Status.OK, Status.PARTIAL) > 0
    whole: Bools = (parts(Status.OK, Status.IMPLIED) + withheld >= awaited) & (
        withheld * _SMALL_CELL <= _NEGLIGIBLE * value
    )
    status = np.select(
        [published & whole, published, withheld > 0, parts(Status.MISSING) > 0, whole],
        [Status.OK, Status.PARTIAL, Status.WITHHELD, Status.MISSING, Status.IMPLIED],
        REJECTED,
    )
    value[~published & (status != Status.IMPLIED)] = np.nan

    flag = np.full(len(cells), "", object)
    flag[published & (withheld > 0)] = "leaves out withheld cells"
    flagged = observations.flag != ""
    flag[cell[flagged]] = observations.flag[flagged]

    order = np.lexsort((status == Status.OK, np.nan_to_num(value, nan=-1.0)))
    ranked = sorted(groups, key=lambda one: one.labels)
    rank = {groups[one]: at for at, one in enumerate(ranked)}
    row = np.array([rank[group] for group, _ in lanes], np.int64)[cells // width]
    period = observations.period[first]
    return Observations.build(ranked, row[order], period[order], value[order], status[order], flag[order])
