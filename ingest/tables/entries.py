"""A table's figures as arrays, before they are known to be one for each series and period."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray

from forenote.core.libraries import pd
from forenote.core.periods import Days
from forenote.core.phrases import gettext, text_of
from forenote.core.records import Bools, Floats, Ints, Observations, Series, Status, may_be_flagged, no_flags
from forenote.core.rollups.summing import LEAVES_OUT_WITHHELD, is_whole
from forenote.ingest.tables.counts import FLAGS, Cell, Count, Thousands, parse_count, parse_rate, quoted
from forenote.ingest.tables.grid import Codes
from forenote.ingest.tables.table import Column, combine

SMALL_CELL = 5
"""What a withheld cell is taken to hold, when judging whether a sum is whole."""
_IN_ORDER = 0.8
"""Repeated rows that come to less than this share of their last figures may have changed places."""

REJECTED = -1
"""The status of a cell that was rejected. It holds its place, so that no zero is filled in there, until the end."""

BLANK = "blank"
"""The flag of an empty cell or a dash, until it is settled whether that means zero."""

LACKS_SMALL_PARTS = "lacks small parts that are blank or late"

_REMARKS = FLAGS | {text: text for text in (*FLAGS.values(), "preliminary")} | {"approximately": "estimated"}
_BLANKS = frozenset(("", *"-\u2010\u2011\u2012\u2013\u2014\u2015\u2212"))
_STATUSES = {"partial": Status.PARTIAL, "incomplete": Status.PARTIAL, "implied": Status.IMPLIED}


@dataclass(frozen=True, eq=False)
class Entries:
    series: Ints
    period: Days
    report: NDArray[np.int32]
    """Reports are numbered from the oldest."""
    value: Floats
    status: NDArray[np.int8]
    flag: NDArray[np.object_]
    source: NDArray[np.int32]
    """The table's entry that it came from."""

    def take(self, which: Bools | Ints) -> "Entries":
        return Entries(*(getattr(self, field.name)[which] for field in fields(self)))

    @classmethod
    def concat(cls, parts: Sequence["Entries"]) -> "Entries":
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def cells(self) -> tuple[Ints, int]:
        """Numbers the distinct combinations of series, period and report, and says how many there are."""
        return combine([self.series, self.period - self.period.min(initial=0), self.report], len(self.value))

    def sort(self) -> None:
        """By series, period and report. It works in place, one column at a time, since a table may fill the memory."""
        key = self.series * (int(np.ptp(self.period)) + 1)
        key += self.period
        key *= int(self.report.max()) + 1
        key += self.report
        if (key[1:] >= key[:-1]).all():
            return
        order = _order(key)
        del key
        for column in (getattr(self, field.name) for field in fields(self)):
            if column is not self.flag or may_be_flagged(self.flag):
                column[:] = column.take(order)

    def observations(self, series: Sequence[Series]) -> Observations:
        """They must be sorted, with one for each series and period."""
        used = np.flatnonzero(np.bincount(self.series, minlength=len(series)))
        row = self.series if len(used) == len(series) else np.searchsorted(used, self.series)
        kept = tuple(series[at] for at in used.tolist())
        return Observations(kept, row, self.period, self.value, self.status, self.flag)


def _order(key: Ints) -> Ints:
    """A stable sort. A table that is mostly full, and has no cell twice, needs no comparing: each key has its place.

    The keys are overwritten.
    """
    key -= key.min()
    if (size := int(key.max()) + 1) <= 2 * len(key):
        places = np.full(size, -1, np.int32)
        places[key] = np.arange(len(key), dtype=np.int32)
        if np.count_nonzero(taken := places >= 0) == len(key):
            key[:] = places[taken]
            return key
    return np.argsort(key, kind="stable")


def read_counts(
    column: Column,
    remarks: Sequence[Column],
    wanted: Codes,
    thousands: Thousands,
    whole_only: bool,
    withheld_marks: Collection[str],
    rated: Bools | None = None,
) -> tuple[Floats, NDArray[np.int8], NDArray[np.object_], dict[int, str]]:
    """The value, status and flag of the `wanted` entries, and for each distinct cell that was rejected, why.

    With `whole_only`, a stray fraction is rejected: it is most often 1.234 that a spreadsheet took for a decimal.
    `rated` says which of the entries are rates.
    """
    codes, uses = column.codes[wanted], column.uses
    if rated is not None and rated.any():
        uses = np.bincount(codes[~rated], minlength=len(uses))
    value, status, flag, problems = _read_cells(column, lambda cell: parse_count(cell, thousands), withheld_marks)
    if whole_only:
        problems |= {
            at: gettext(
                "%(cell)s is a fraction among whole counts (--thousands none keeps it)", cell=quoted(column.cells[at])
            )
            for at in _stray_fractions(value, uses)
        }
        value[list(problems)], status[list(problems)] = np.nan, REJECTED
    value, status = value[codes], status[codes]
    flag = flag[codes] if any(flag) else no_flags(len(codes))
    if rated is not None and rated.any():
        flag = flag.copy()
        rates, statuses, flags, faults = _read_cells(column, parse_rate, withheld_marks)
        value[rated], status[rated], flag[rated] = rates[codes[rated]], statuses[codes[rated]], flags[codes[rated]]
        problems = faults | {at: reason for at, reason in problems.items() if uses[at]}
    # A column of notes may say something in a word that Forenote knows, such as `provisional` or `partial`.
    for notes in remarks:
        said, codes = [text.casefold().rstrip(".") for text in notes.texts], notes.codes[wanted]
        flag = np.where(flag == "", np.array([_REMARKS.get(text, "") for text in said], object)[codes], flag)
        stated = np.array([_STATUSES.get(text, Status.OK) for text in said], np.int8)[codes]
        status = np.where((status == Status.OK) & ((stated != Status.IMPLIED) | (value == 0)), stated, status)
        withheld = np.array([text in ("withheld", "c", "confidential", "suppressed") for text in said])[codes]
        status = np.where(withheld & (status == Status.MISSING), np.int8(Status.WITHHELD), status)
    return value, status, flag, problems


def _read_cells(
    column: Column, parse: Callable[[Cell], Count], withheld_marks: Collection[str]
) -> tuple[Floats, NDArray[np.int8], NDArray[np.object_], dict[int, str]]:
    """The same for each distinct cell."""
    counts, problems = [], {}
    for at, cell in enumerate(column.cells):
        try:
            counts.append(Count(np.nan, Status.WITHHELD) if cell in withheld_marks else parse(cell))
        except ValueError as error:
            problems[at] = text_of(error)
            counts.append(Count(np.nan, Status.MISSING))
    status = np.array([count.status for count in counts], np.int8)
    status[list(problems)] = REJECTED
    flags = [
        BLANK if cell in _BLANKS and cell not in withheld_marks else count.flag
        for cell, count in zip(column.cells, counts, strict=True)
    ]
    return np.array([count.value for count in counts]), status, np.array(flags, object), problems


def _stray_fractions(value: Floats, uses: Ints) -> list[int]:
    fraction = (np.abs(value - value.round()) > 1e-6) & (uses > 0)
    whole = ~fraction & ~np.isnan(value) & (uses > 0)
    if not (fraction.any() and whole.any()):
        return []
    rare = uses[fraction].sum() <= 0.1 * uses[whole].sum()
    return np.flatnonzero(fraction & (rare or value[fraction].max() * 20 < np.median(value[whole]))).tolist()


def settle_repeats(entries: Entries) -> tuple[Entries, Entries, int]:
    """Leave one entry for each series, period and report. Also gives those that disagree, and how many agreed.

    A blank beside a figure is no disagreement: a country's two spellings each have a row, and one of them is empty.
    """
    entries.sort()
    begins = _begins(entries.series, entries.period, entries.report)
    if begins.all():
        return entries, entries.take(~begins), 0
    group = np.cumsum(begins) - 1
    repeated = np.flatnonzero(np.bincount(group)[group] > 1)
    said = np.where(entries.status == Status.WITHHELD, -1.0, entries.value)[repeated]
    grouped = pd.Series(said).groupby(group[repeated])
    disagree = repeated[(grouped.transform("nunique").to_numpy() > 1) & ~np.isnan(said)]
    agreeing = int((grouped.count() - 1).clip(lower=0)[grouped.nunique() == 1].sum())

    chosen = np.flatnonzero(begins)
    for better in (repeated[entries.status[repeated] == REJECTED], repeated[~np.isnan(said)]):
        chosen[group[better]] = better
    settled = entries.take(chosen)
    settled.value[group[disagree]], settled.status[group[disagree]] = np.nan, REJECTED
    return settled, entries.take(disagree), agreeing


def sum_repeats(entries: Entries, blank_is_zero: bool) -> Entries:
    """One entry for each series, period and report: the sum of its rows, which is partial unless it is whole."""
    entries.sort()
    begins = _begins(entries.series, entries.period, entries.report)
    group, summed = np.cumsum(begins) - 1, entries.take(begins)

    def rows(which: Bools) -> Ints:
        return np.bincount(group[which], minlength=len(summed.value))

    value = np.bincount(group, np.nan_to_num(entries.value)).astype(np.float64)
    counted, withheld = rows(~np.isnan(entries.value)) > 0, rows(entries.status == Status.WITHHELD)
    missing = (entries.status == Status.MISSING) & ~(blank_is_zero & (entries.flag == BLANK))
    rejected = entries.status == REJECTED
    partial = entries.status == Status.PARTIAL
    late, unfinished = _outstanding(entries, group, missing, partial)
    lacking = ~is_whole(value, late + withheld * SMALL_CELL, unfinished) | (rows(rejected) > 0)
    lacking |= (rows(partial) > 0) & (rows(entries.status == Status.OK) == 0)
    summed.value[:] = np.where(counted, value, np.nan)
    summed.status[:] = np.select(
        [counted & lacking, rows(entries.status == Status.OK) > 0, counted, rows(rejected) > 0, withheld > 0],
        [Status.PARTIAL, Status.OK, Status.IMPLIED, REJECTED, Status.WITHHELD],
        Status.MISSING,
    )
    summed.flag[:] = np.where(rows(entries.flag != BLANK) == 0, BLANK, "")
    summed.flag[counted & ~lacking & (rows(missing) > 0)] = LACKS_SMALL_PARTS
    summed.flag[counted & (withheld > 0)] = LEAVES_OUT_WITHHELD
    flagged = (entries.flag != "") & (entries.flag != BLANK)
    summed.flag[group[flagged]] = entries.flag[flagged]
    return summed


def _outstanding(entries: Entries, group: Ints, missing: Bools, partial: Bools) -> tuple[Floats, Floats]:
    """For each group of sorted entries, the usual size of its missing rows and of its partial ones.

    Repeated rows have no label to tell them apart. So a row's usual size is the last figure in the same place among as
    many rows. Without one, or where the rows seem to have changed places, a missing row's size is unknown.
    """

    def added(amounts: Floats) -> Floats:
        return np.bincount(group, amounts).astype(np.float64)

    if not (missing | partial).any():
        return np.zeros(group[-1] + 1), np.zeros(group[-1] + 1)
    place = [entries.series, np.bincount(group)[group], np.arange(len(group)) - np.searchsorted(group, group)]
    last = pd.Series(np.where(partial, np.nan, entries.value)).groupby(place).ffill().groupby(place).shift().to_numpy()
    compared = ~np.isnan(entries.value + last) & ~partial
    in_order = added(np.where(compared, entries.value - _IN_ORDER * last, 0)) >= 0
    late = np.where(missing, np.where(in_order[group] & ~np.isnan(last), last, np.inf), 0)
    return added(late), added(np.where(partial, np.fmax(entries.value, last), 0))


def latest(entries: Entries) -> Entries:
    """Of sorted entries, each series' and period's from the latest report that has a usable one."""
    begins = _begins(entries.series, entries.period)
    chosen, usable = np.flatnonzero(begins), np.flatnonzero(entries.status != REJECTED)
    np.maximum.at(chosen, (np.cumsum(begins) - 1)[usable], usable)
    return entries.take(chosen)


def _begins(*keys: NDArray[np.integer]) -> Bools:
    """Where a run of equal keys begins."""
    return np.append(True, np.logical_or.reduce([key[1:] != key[:-1] for key in keys]))
