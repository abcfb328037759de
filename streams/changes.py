"""What a frame changes: which of its figures are new, revised, or mere repeats."""

import hashlib
from collections.abc import Mapping

import numpy as np

from forenote.core.periods import Frequency
from forenote.core.records import Bools, Ints, Observations, Status
from forenote.store.series import Progress


def matches(figures: Observations, stored: Observations) -> Ints:
    """For each figure, the position in `stored` of the same series and period, or -1."""
    if not len(stored):
        return np.full(len(figures), -1)
    position = {one.id: at for at, one in enumerate(stored.series)}
    row = np.array([position.get(one.id, -1) for one in figures.series], np.int64)[figures.row]
    keys, wanted = (stored.row << 32) + stored.period, (row << 32) + figures.period
    at = np.minimum(np.searchsorted(keys, wanted), len(keys) - 1)
    return np.where(keys[at] == wanted, at, -1)


def news(figures: Observations, stored: Observations) -> tuple[Bools, Bools]:
    """Which figures are for new periods, and which revise a stored one."""
    at = matches(figures, stored)
    # A blank says nothing unless it withdraws a figure. Workbooks often hold the coming months already.
    added, revised = (at < 0) & (figures.status != Status.MISSING), np.zeros(len(figures), bool)
    known, old = at >= 0, at[at >= 0]
    value, status = figures.value[known], figures.status[known]
    same = (value == stored.value[old]) | (np.isnan(value) & np.isnan(stored.value[old]))
    same &= (status == stored.status[old]) & (figures.flag[known] == stored.flag[old])
    revised[known] = ~same & ((status != Status.IMPLIED) | (stored.status[old] == Status.MISSING))
    return added, revised


def misaligned(figures: Observations, progress: Mapping[str, Progress]) -> Bools:
    """Weekly figures whose week starts on another weekday than the rest of their series."""
    first = figures.period[figures.bounds[:-1]].tolist()
    anchors = [
        progress[one.id].period if one.id in progress else day for one, day in zip(figures.series, first, strict=True)
    ]
    weekly = np.array([one.frequency is Frequency.WEEK for one in figures.series], bool)
    wrong: Bools = weekly[figures.row] & ((figures.period - np.array(anchors, np.int64)[figures.row]) % 7 != 0)
    return wrong


class Summary:
    """Digests of a frame's figures, by which the next frame's repeats are known without reading the store."""

    def __init__(self, figures: Observations) -> None:
        self._figures = figures
        self._cells = np.column_stack([figures.period, np.nan_to_num(figures.value, nan=-1), figures.status])
        self._flagged = bool((figures.flag != "").any())

    def of(self, at: int, stored_to: int) -> tuple[int, int, str]:
        """The first period, last period and digest of series `at`, as far as period `stored_to`."""
        start, stop = self._span(at, stored_to)
        period = self._figures.period
        return int(period[start]), int(period[max(start, stop - 1)]), self._digest(start, stop)

    def repeats(self, progress: Mapping[str, Progress]) -> Bools:
        """Figures that are, row for row, what their series' latest release said."""
        repeated = np.zeros(len(self._figures), bool)
        for at, one in enumerate(self._figures.series):
            last = progress.get(one.id)
            if last and self._figures.period[self._figures.bounds[at]] == last.given_from:
                start, stop = self._span(at, last.given_to)
                repeated[start:stop] = self._digest(start, stop) == last.given_digest
        return repeated

    def _span(self, at: int, last: int) -> tuple[int, int]:
        start, stop = self._figures.bounds[at : at + 2].tolist()
        return start, start + int(self._figures.period[start:stop].searchsorted(last, "right"))

    def _digest(self, start: int, stop: int) -> str:
        digest = hashlib.blake2b(self._cells[start:stop].tobytes(), digest_size=12)
        if self._flagged and any(flags := self._figures.flag[start:stop].tolist()):
            digest.update("\n".join(flags).encode())
        return digest.hexdigest()
