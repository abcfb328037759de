"""Trailing windows over a matrix of series × periods, in which NaN is an unknown figure."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from forenote.core.records import Floats, Ints

# Sums are taken in fixed point. Unlike running float sums they are exact, so they do not depend on where a
# frame was cut. A running total may wrap around; its differences are still right.
_FIXED = 2.0**20
_SORT_CELLS = 2_000_000


class Rolling:
    """New periods, preceded by `depth` remembered ones. Every method answers for the new periods alone.

    A window of `width` at `lag` ends `lag` periods before the one it answers for.
    """

    def __init__(self, values: NDArray[np.floating[Any]], depth: int) -> None:
        self.values = values
        self.depth = depth

    def at(self, lag: int) -> Floats:
        return self.values[:, self.depth - lag : self.values.shape[1] - lag].astype(np.float64, copy=False)

    def recent(self, depth: int, rows: Ints | slice = slice(None)) -> "Rolling":
        """The same with a shorter past, or for fewer series, whose sums cost that much less."""
        return Rolling(self.values[rows, self.depth - depth :], depth)

    def sum(self, width: int, lag: int = 0) -> Floats:
        """The sum of the known figures."""
        return self._span(self._totals, width, lag) / _FIXED

    def count(self, width: int, lag: int = 0) -> Ints:
        return self._span(self._counts, width, lag)

    def mean(self, width: int, lag: int = 0, least: float | None = None) -> Floats:
        """NaN with fewer than `least` known figures, by default half of the window."""
        count = self.count(width, lag)
        means = self.sum(width, lag) / np.maximum(count, 1)
        means[count < (least or width / 2)] = np.nan
        return means

    def trailing(self, row: int, column: int, width: int) -> list[float]:
        """One window of one series."""
        stop = self.depth + column + 1
        window: list[float] = self.values[row, max(0, stop - width) : stop].tolist()
        return window

    def every_sum(self, row: int, width: int) -> tuple[list[float], list[int]]:
        """The sums of all one series' windows, by where they start, and how many figures each holds."""
        own = Rolling(self.values[row : row + 1], width - 1)
        return own.sum(width)[0].tolist(), own.count(width)[0].tolist()

    def quantiles(self, width: int, lag: int, shares: tuple[float, ...], least: int) -> list[Floats]:
        """The known figure nearest to each share of the way from the smallest to the largest."""
        start = self.depth - lag - width + 1
        windows = sliding_window_view(self.values[:, start : self.values.shape[1] - lag], width, axis=1)
        count = self.count(width, lag)
        ranks = np.rint(np.maximum(count - 1, 0)[..., None] * np.array(shares)).astype(np.int64)
        found = np.empty(ranks.shape)
        rows = max(1, _SORT_CELLS // (count.shape[1] * width))
        for first in range(0, len(count), rows):
            part = slice(first, first + rows)
            found[part] = np.take_along_axis(np.sort(windows[part], axis=2), ranks[part], axis=2)
        return [np.where(count >= least, found[..., at], np.nan) for at in range(len(shares))]

    def _span(self, totals: NDArray[np.integer[Any]], width: int, lag: int) -> Ints:
        start, stop = self.depth - lag + 1, totals.shape[1] - lag
        assert start >= width, "the window reaches further back than is remembered"
        return (totals[:, start:stop] - totals[:, start - width : stop - width]).astype(np.int64, copy=False)

    @cached_property
    def _totals(self) -> NDArray[np.integer[Any]]:
        scaled = self.values * _FIXED  # A power of two, so single precision loses nothing.
        scaled[np.isnan(scaled)] = 0
        return _running(np.rint(scaled, out=scaled), np.int64)

    @cached_property
    def _counts(self) -> NDArray[np.integer[Any]]:
        return _running(~np.isnan(self.values), np.int32)


def _running(values: NDArray[Any], kind: type[np.integer[Any]]) -> NDArray[np.integer[Any]]:
    """Each row goes on from the one above. That is several times quicker, and changes no difference within a row."""
    totals = np.empty((len(values), values.shape[1] + 1), kind)
    totals[:, 0], totals[:, 1:] = 0, values
    np.cumsum(flat := totals.reshape(-1), dtype=kind, out=flat)
    return totals
