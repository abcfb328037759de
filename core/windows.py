"""Moving windows along the rows of a series × periods matrix, in which NaN is an unknown figure.

pandas shifts, rolls and weighs one series at a time. On thousands of series that takes several times as long as these
functions, which do all rows at once. Only its filling of gaps is faster.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from forenote.core.records import Floats


def lag(values: Floats, periods: int) -> Floats:
    """What stood `periods` columns earlier, or later if negative."""
    moved = np.full(values.shape, np.nan)
    width = values.shape[1] - abs(periods)
    if width > 0 and periods >= 0:
        moved[:, periods:] = values[:, :width]
    elif width > 0:
        moved[:, :width] = values[:, -periods:]
    return moved


def trailing_sums(values: Floats, windows: Iterable[int]) -> Iterator[Floats]:
    """For each length of window, the sum of the known figures in the window that ends at each column."""
    running = np.where(np.isnan(values), 0.0, values)
    np.cumsum(running, axis=1, out=running)
    return (_since(running, periods) for periods in windows)


def trailing_sum(values: Floats, periods: int) -> Floats:
    return next(trailing_sums(values, [periods]))


def trailing_mean(values: Floats, periods: int, at_least: int = 1) -> Floats:
    """The mean of the known figures, where the window holds `at_least` of them."""
    known, sums = _since(np.isfinite(values).cumsum(axis=1, dtype=np.int32), periods), trailing_sum(values, periods)
    sums[known < max(at_least, 1)] = np.nan
    sums /= known
    return sums


def _since(running: NDArray[Any], periods: int) -> NDArray[Any]:
    """What running sums have gained over that many columns."""
    gained = np.empty_like(running)
    gained[:, :periods] = running[:, :periods]
    np.subtract(running[:, periods:], running[:, : max(running.shape[1] - periods, 0)], out=gained[:, periods:])
    return gained


def fading_mean(values: Floats, gain: float) -> Floats:
    """An exponentially weighted mean that steps over gaps. NaN before the first figure."""
    means = np.empty(values.shape)
    total, weight = np.zeros(len(values)), np.zeros(len(values))
    for column in range(values.shape[1]):
        known = np.isfinite(values[:, column])
        total = np.where(known, (1 - gain) * total + values[:, column], total)
        weight = np.where(known, (1 - gain) * weight + 1, weight)
        means[:, column] = np.where(weight > 0, total / np.maximum(weight, 1), np.nan)
    return means


def carry_forward(values: Floats, limit: int | None = None) -> Floats:
    """Fill each gap with the figure before it, for at most `limit` periods."""
    import pandas as pd  # Slow to load, and the engine's processes need none.

    return pd.DataFrame(values.T, copy=False).ffill(limit=limit).to_numpy().T.copy()
