"""Moving windows along the rows of a series × periods matrix, in which NaN is an unknown figure."""

import numpy as np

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


def trailing_sum(values: Floats, periods: int) -> Floats:
    """The sum of the known figures in the window that ends at each column."""
    running = np.nancumsum(values, axis=1)
    return running - np.nan_to_num(lag(running, periods))


def trailing_mean(values: Floats, periods: int, at_least: int = 1) -> Floats:
    """Their mean, where the window holds `at_least` of them."""
    known = trailing_sum(np.isfinite(values).astype(np.float64), periods)
    return np.where(known >= max(at_least, 1), trailing_sum(values, periods) / np.maximum(known, 1), np.nan)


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
    columns = np.arange(values.shape[1])
    seen = np.maximum.accumulate(np.where(np.isfinite(values), columns, 0), axis=1)
    filled = np.take_along_axis(values, seen, axis=1)
    return filled if limit is None else np.where(columns - seen <= limit, filled, np.nan)
