"""What a frame changes: which of its figures are new, revised, or mere repeats."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from forenote.core.libraries import pd
from forenote.core.periods import Days
from forenote.core.records import Bools, Ints, Observations, Status
from forenote.store.series import NEVER


def news(figures: Observations, stored: Observations) -> tuple[Bools, Bools]:
    """Which figures are for new periods, and which revise a stored one."""
    at = stored.locate(figures)
    # A blank says nothing unless it withdraws a figure. Workbooks often hold the coming months already.
    added, revised = (at < 0) & (figures.status != Status.MISSING), np.zeros(len(figures), bool)
    if not len(stored):
        return added, revised
    replaces = (figures.status != Status.IMPLIED) | (stored.status[at] == Status.MISSING)
    return added, (at >= 0) & ~figures.repeats(stored, at) & replaces


def difference(before: Observations, after: Observations) -> Observations:
    """What must be stored to turn one set of figures into the other."""
    if not len(before):
        return after.take(after.status != Status.MISSING)
    at = before.locate(after)
    gone = before.status != Status.MISSING
    had = (at >= 0) & gone[at]
    gone[at[at >= 0]] = False
    implied = had & (after.status == Status.IMPLIED)
    differs = ~after.repeats(before, at) & (had | (after.status != Status.MISSING))
    differs &= ~(implied & (before.status[at] == Status.OK) & (before.value[at] == 0))
    differs |= remeasured(after, {series.id: series.measure for series in before.series})
    changed = after.take(differs)
    # An implied zero never replaces a stored figure, so it goes as a plain one.
    changed = replace(changed, status=np.where(implied[differs], Status.OK, changed.status).astype(np.int8))
    return Observations.concat([changed, before.take(gone).blanked()])


def remeasured(figures: Observations, known: Mapping[str, str]) -> Bools:
    """The last figure of each series that was known under another measure.

    It is stored again, so that the series is described and judged anew although none of its figures has changed.
    """
    marked = np.zeros(len(figures), bool)
    rows = [at for at, series in enumerate(figures.series) if known.get(series.id, series.measure) != series.measure]
    given = np.flatnonzero(figures.status == Status.OK) if rows else np.zeros(0, np.int64)
    last = given[np.diff(figures.row[given], append=-1) != 0]
    marked[last[np.isin(figures.row[last], rows)]] = True
    return marked


class Checksums:
    """Checksums of a frame's figures, so that the next frame's repeats are known without reading the store.

    A series has two: one of all that was said of it, and one that leaves out the latest periods, which publishers
    often revise. Each is a sum of the figures' 64-bit hashes, so it can be had for any stretch at once.
    """

    def __init__(self, figures: Observations) -> None:
        self._figures = figures

    def up_to(self, last: Days) -> tuple[Days, Days, list[str]]:
        """Each series' first period, last period and checksums, as far as its period in `last`."""
        period, starts = self._figures.period, self._figures.bounds[:-1]
        reached = period[np.maximum(starts, self._stops(last) - 1)]
        both = np.column_stack([self._sums(last), self._sums(reached - self._unsettled)])
        return period[starts], reached, both.astype(">u8").tobytes().hex(" ", 16).split()

    def repeats(self, last: Days, checksums: NDArray[np.object_]) -> Bools:
        """Figures that are, row for row, what their series' latest release said up to its period in `last`."""
        figures, repeated = self._figures, np.full(len(last), NEVER)
        if len(rows := np.flatnonzero(figures.first_periods <= last)):
            for reach, own in ((last - self._unsettled, slice(16, 32)), (last, slice(16))):
                sums = self._sums(reach)[rows].tolist()
                same = rows[
                    [text[own] == f"{checksum:016x}" for text, checksum in zip(checksums[rows], sums, strict=True)]
                ]
                repeated[same] = reach[same]
        found: Bools = figures.period <= repeated[figures.row]
        return found

    @cached_property
    def _unsettled(self) -> Ints:
        return np.array([series.frequency.calendar.unsettled_days for series in self._figures.series], np.int64)

    @cached_property
    def _running(self) -> NDArray[np.uint64]:
        figures = self._figures
        hash_array = pd.util.hash_array
        hashes = hash_array(figures.period * len(Status) + figures.status + 1)
        hashes = hash_array(hashes ^ np.nan_to_num(figures.value + 0.0, nan=-1).view(np.uint64))
        if (flagged := figures.flag != "").any():
            hashes[flagged] = hash_array(hashes[flagged] ^ hash_array(figures.flag[flagged]))
        if figures.has_bases:
            based = ~np.isnan(figures.base)
            hashes[based] = hash_array(hashes[based] ^ figures.base[based].view(np.uint64))
        return np.concatenate([np.zeros(1, np.uint64), np.cumsum(hashes)])

    @cached_property
    def _keys(self) -> Ints:
        return (self._figures.row << 32) + self._figures.period

    def _stops(self, last: Days) -> Ints:
        return np.searchsorted(self._keys, (np.arange(len(last)) << 32) + last, "right")

    def _sums(self, last: Days) -> NDArray[np.uint64]:
        sums: NDArray[np.uint64] = self._running[self._stops(last)] - self._running[self._figures.bounds[:-1]]
        return sums
