"""Which labels stand for the sum of others, and sums that count no one twice and take no gap for a zero."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from forenote.core import periods, vocabulary
from forenote.core.records import Bools, Floats, Ints, Observations, Series, Status
from forenote.core.rollups.summing import LEAVES_OUT_WITHHELD, Habits, is_whole
from forenote.ingest.tables import words
from forenote.ingest.tables.entries import LACKS_SMALL_PARTS, REJECTED, SMALL_CELL

Label = tuple[str, str]
"""A column and one of its values."""
_MOST_LEVELS = 32


def labels_by_column(series: Iterable[Series]) -> dict[str, set[str]]:
    columns: dict[str, set[str]] = {}
    for column, label in {pair for own in series for pair in own.labels}:
        columns.setdefault(column, set()).add(label)
    return columns


def named_totals(series: Iterable[Series]) -> set[Label]:
    """The labels whose words say that they are totals."""
    return {
        (column, label)
        for column, labels in labels_by_column(series).items()
        for label in vocabulary.totals_among(labels) | ({"T"} if {"M", "F", "T"} <= labels else set())
    }


def find_totals(observations: Observations) -> set[Label]:
    """The named totals, and any label that equals the sum of the others in every period, as a country's does."""
    totals = named_totals(observations.series)
    value = np.nan_to_num(observations.value) if np.isnan(observations.value).any() else observations.value
    sizes = np.bincount(observations.row, value)
    own = [dict(series.labels) for series in observations.series]
    for column, labels in labels_by_column(observations.series).items():
        plain = {
            label: at for at, label in enumerate(label for label in labels if label and (column, label) not in totals)
        }
        if len(plain) < 4:
            continue
        position = np.array([plain.get(labels_of.get(column, ""), len(plain)) for labels_of in own])
        by_label = np.bincount(position, sizes)[: len(plain)]
        if 2 * by_label.max() != by_label.sum():
            continue
        largest, of_figure = int(by_label.argmax()), position[observations.row]
        day = observations.period - observations.period.min()
        whole, every = (np.bincount(day, value * chosen) for chosen in (of_figure == largest, of_figure < len(plain)))
        label = list(plain)[largest]
        # Few parts or few distinct figures could add up by chance.
        if len(np.unique(whole[whole > 0])) >= 5 and (2 * whole == every).all():
            totals.add((column, label))
    return totals


def blank_totals(observations: Observations) -> Bools:
    """For each series, whether its blank labels stand for all: a region's row without a district, and so on upwards.

    A blank can also mean `not known`, so such rows must come to about the sum of the rows that they would stand for.
    """
    found = np.zeros(len(observations.series), bool)
    levels: dict[frozenset[str], list[int]] = {}
    for at, series in enumerate(observations.series):
        levels.setdefault(frozenset(column for column, label in series.labels if not label), []).append(at)
    if not 1 < len(levels) <= _MOST_LEVELS:
        return found
    named, value = named_totals(observations.series), np.nan_to_num(observations.value)
    day = observations.period - observations.period.min()
    width = int(day.max()) + 1
    # From the finest level up, so that each level is set against the parts beneath it and not their subtotals.
    for blank in sorted(filter(None, levels), key=len):
        groups: dict[tuple[Label, ...], int] = {}
        group, own = np.full(len(found), -1), np.isin(np.arange(len(found)), levels[blank])
        for at in (at for level in levels if level <= blank for at in levels[level] if not found[at]):
            labels = observations.series[at].labels
            if not any(pair[0] in blank and (pair in named or vocabulary.is_subset(pair[1])) for pair in labels):
                group[at] = groups.setdefault(tuple(pair for pair in labels if pair[0] not in blank), len(groups))
        used = (group[observations.row] >= 0) & ~np.isnan(observations.value)
        cell = np.unique((group[observations.row] * width + day)[used], return_inverse=True)[1]
        is_own = own[observations.row][used]
        whole, parts = (np.bincount(cell, value[used] * side) for side in (is_own, ~is_own))
        both = (np.bincount(cell, is_own) > 0) & (parts > 0)
        ratio = whole[both] / parts[both]
        near = len(ratio) > 5 and (ratio >= 0.95).mean() >= 0.9 and np.median(ratio) <= 1.25
        if len(ratio) and (near or (ratio == 1).mean() >= 0.8):
            found |= own & np.isin(group, group[~own & (group >= 0)])
    return found


def sum_over(observations: Observations, kept: Sequence[str]) -> Observations:
    """One series for each combination of the kept labels. The series must share a frequency.

    Parts, subtotals and totals are summed apart, each kind in a lane of its own. No lane can count anyone twice,
    and any may lack someone, so the largest is the answer. A sum that lacks a part is partial.
    """
    subtotals = {
        series.id for series, total in zip(observations.series, blank_totals(observations), strict=True) if total
    }
    totals = find_totals(observations)

    def summing(series: Series) -> set[Label]:
        return {pair for pair in series.labels if pair in totals or (not pair[1] and series.id in subtotals)}

    # In a row `Total, (blank)`, the blank stands for all, and is no label to keep.
    wanted = [
        all(column in kept for column, _ in summing(series))
        or all(label for column, label in series.labels if column in kept)
        for series in observations.series
    ]
    if not all(wanted) and any(wanted):
        observations = observations.select(wanted)
    if (finer := _summed_first(observations.series, kept, totals)) is not None:
        return sum_over(sum_over(observations, finer), kept)
    subsets = {
        (column, label)
        for column, labels in labels_by_column(observations.series).items()
        if column not in kept
        for label in vocabulary.overlapping(column, {label for label in labels if (column, label) not in totals})
    }
    groups: dict[Series, int] = {}
    lanes: dict[tuple[int, frozenset[tuple[str, str]]], int] = {}
    lane_of = np.empty(len(observations.series), np.int64)
    for at, series in enumerate(observations.series):
        labels = dict(series.labels)
        group = replace(series, labels=tuple((column, labels[column]) for column in kept if column in labels))
        overlapping = summing(series) | {pair for pair in series.labels if pair in subsets}
        lane = groups.setdefault(group, len(groups)), frozenset(pair for pair in overlapping if pair[0] not in kept)
        lane_of[at] = lanes.setdefault(lane, len(lanes))

    frequency = observations.series[0].frequency
    step = periods.ordinal(frequency, observations.period)
    step -= step.min()
    width = int(step.max()) + frequency.per_year + 1
    cells, first, cell = np.unique(lane_of[observations.row] * width + step, return_index=True, return_inverse=True)

    def parts(*statuses: int) -> Ints:
        return np.bincount(cell[np.isin(observations.status, statuses)], minlength=len(cells))

    value = np.bincount(cell, np.nan_to_num(observations.value), len(cells)).astype(np.float64)
    withheld, published = parts(Status.WITHHELD), parts(Status.OK, Status.PARTIAL) > 0
    lacking, unfinished = _lacking(observations, cells, cell), np.bincount(cell, _unfinished(observations), len(cells))
    whole = is_whole(value, lacking + withheld * SMALL_CELL, unfinished.astype(np.float64))
    whole &= (parts(REJECTED) == 0) & ((parts(Status.PARTIAL) == 0) | (parts(Status.OK) > 0))
    status = np.select(
        [published & whole, published, withheld > 0, parts(Status.MISSING) > 0, whole],
        [Status.OK, Status.PARTIAL, Status.WITHHELD, Status.MISSING, Status.IMPLIED],
        REJECTED,
    )
    value[~published & (status != Status.IMPLIED)] = np.nan

    flag = np.full(len(cells), "", object)
    flag[whole & (lacking > 0)] = LACKS_SMALL_PARTS
    flag[published & (withheld > 0)] = LEAVES_OUT_WITHHELD
    flagged = observations.flag != ""
    flag[cell[flagged]] = observations.flag[flagged]

    order = np.lexsort((status == Status.OK, np.nan_to_num(value, nan=-1.0)))
    ranked = sorted(groups, key=lambda series: series.labels)
    rank = {groups[series]: at for at, series in enumerate(ranked)}
    row = np.array([rank[group] for group, _ in lanes], np.int64)[cells // width]
    period = observations.period[first]
    return Observations.build(ranked, row[order], period[order], value[order], status[order], flag[order])


def _summed_first(series: Sequence[Series], kept: Sequence[str], totals: set[Label]) -> list[str] | None:
    """The columns to keep in a first step, where some offices give only a total of sexes or ages and others none.

    Neither the totals nor the parts hold everyone then, so each office is added up by itself first.
    """
    columns = [column for column, _ in series[0].labels]
    divided = {column for column, _ in totals if column not in kept and words.BREAKDOWN.within(column)}
    rest = [column for column in columns if column not in divided]
    # Under another name a column may be a code for the total, and the rows that have it no office of their own.
    named = all(words.LABEL.are(column) for column in rest if column not in kept)
    if not divided or not named or set(rest) <= set(kept):
        return None
    kinds: dict[tuple[Label, ...], set[bool]] = {}
    for own in series:
        office = tuple(pair for pair in own.labels if pair[0] not in divided)
        if totals.isdisjoint(office) and all(label for _, label in office):
            kinds.setdefault(office, set()).add(not totals.isdisjoint(own.labels))
    return rest if {True} in kinds.values() and {False} in kinds.values() else None


def _unfinished(observations: Observations) -> Floats:
    """For a partial figure its usual size, or its own if that is larger. Zero for the others."""
    partial, sizes = observations.status == Status.PARTIAL, np.zeros(len(observations))
    if partial.any():
        usual = Habits(observations, observations.series[0].frequency, observations.complete).usual_at(partial)
        sizes[partial] = np.maximum(observations.value[partial], usual)
    return sizes


def _lacking(observations: Observations, cells: Ints, cell: Ints) -> Floats:
    """For each cell, the latest figures of the parts that it awaits, each at least 1. `cell` is each figure's cell.

    A part is awaited from its first figure until a year after its last. By then it has ended, and is not late.
    One that begins with a blank or two is of unknown size, and one that begins with many had not begun.
    """
    given = ~np.isnan(observations.value) | (observations.status == Status.WITHHELD)
    place, key = np.arange(len(given)), cells[cell]
    first = np.minimum(
        np.minimum.reduceat(np.where(given, place, len(given)), observations.bounds[:-1]), observations.bounds[1:]
    )
    unknown = (place < first[observations.row]) & (first - observations.bounds[:-1] <= 3)[observations.row]
    at = np.flatnonzero(given)
    size = np.fmax(observations.value[at], 1)
    begins, ends = np.diff(observations.row[at], prepend=-1) != 0, np.diff(observations.row[at], append=-1) != 0
    changes = np.concatenate([size - np.where(begins, 0, np.roll(size, 1)), -size[ends]])
    when = np.concatenate([key[at], key[at][ends] + observations.series[0].frequency.per_year + 1])
    awaited = np.cumsum(np.bincount(np.searchsorted(cells, when), changes, len(cells) + 1))[:-1].astype(np.float64)
    awaited[cell[unknown]] = np.inf
    lacking = awaited - np.bincount(cell[at], size, len(cells))
    return np.where(lacking > 0.5, lacking, 0)
