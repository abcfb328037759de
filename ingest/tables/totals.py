"""Which labels stand for the sum of others, and sums that count no one twice and take no gap for a zero."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from forenote.core import periods, vocabulary
from forenote.core.records import Bools, Ints, Observations, Series, Status
from forenote.ingest.tables.entries import REJECTED

Label = tuple[str, str]
"""A column and one of its values."""
_SMALL_CELL = 5
_NEGLIGIBLE = 0.02
"""A sum is whole if its withheld cells, taken as small ones, could add no more than this share."""


def labels_by_column(series: Iterable[Series]) -> dict[str, set[str]]:
    columns: dict[str, set[str]] = {}
    for column, label in {pair for one in series for pair in one.labels}:
        columns.setdefault(column, set()).add(label)
    return columns


def named_totals(series: Iterable[Series]) -> set[Label]:
    """Those that say so. `Total` throughout a column sums nothing that is here."""
    return {
        (column, label)
        for column, labels in labels_by_column(series).items()
        for label in labels
        if len(labels) > 1 and (vocabulary.is_total(label) or (label == "T" and {"M", "F"} <= labels))
    }


def find_totals(observations: Observations) -> set[Label]:
    """Also a country among its regions, and the like: a label that equals the sum of the others in every period."""
    totals = named_totals(observations.series)
    value = np.nan_to_num(observations.value)
    sizes = np.bincount(observations.row, value)
    own = [dict(one.labels) for one in observations.series]
    for column, labels in labels_by_column(observations.series).items():
        plain = {label: at for at, label in enumerate(label for label in labels if (column, label) not in totals)}
        if len(plain) < 3:
            continue
        position = np.array([plain.get(labels_of.get(column, ""), len(plain)) for labels_of in own])
        by_label = np.bincount(position, sizes)[: len(plain)]
        if 2 * by_label.max() != by_label.sum():
            continue
        largest, of_figure = int(by_label.argmax()), position[observations.row]
        day = observations.period - observations.period.min()
        whole, every = (np.bincount(day, value * chosen) for chosen in (of_figure == largest, of_figure < len(plain)))
        label = list(plain)[largest]
        # Few parts or few distinct figures could add up by chance, but a row without a label is there for that.
        telling = not label or (len(plain) > 3 and len(np.unique(whole[whole > 0])) >= 5)
        if telling and (2 * whole == every).all():
            totals.add((column, label))
    return totals


def sum_over(observations: Observations, kept: Sequence[str]) -> Observations:
    """One series for each combination of the kept labels. The series must share a frequency.

    Parts, subtotals and totals are summed apart, each kind in a lane of its own. No lane can count anyone twice,
    and any may lack someone, so the largest is the answer. A sum that lacks a part is partial.
    """
    totals = find_totals(observations)
    # In a row `Total, (blank)`, the blank stands for all, and is no label to keep.
    wanted = [
        totals.isdisjoint(pair for pair in one.labels if pair[0] not in kept)
        or all(label for column, label in one.labels if column in kept)
        for one in observations.series
    ]
    if not all(wanted) and any(wanted):
        observations = observations.select(wanted)
    groups: dict[Series, int] = {}
    lanes: dict[tuple[int, frozenset[tuple[str, str]]], int] = {}
    lane_of = np.empty(len(observations.series), np.int64)
    for at, one in enumerate(observations.series):
        labels = dict(one.labels)
        group = replace(one, labels=tuple((column, labels[column]) for column in kept if column in labels))
        overlapping = (pair for pair in one.labels if pair in totals or vocabulary.is_subset(pair[1]))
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
