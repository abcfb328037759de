"""The windows of rates, in percentage points.

Periods are pooled by their denominators. A window's variance is what chance alone gives so few or so many cases,
and what the series has shown beyond that.
"""

from collections.abc import Iterable

import numpy as np

from forenote.core.calendar import Calendar
from forenote.core.records import Floats
from forenote.detectors.expectation import Expectation, past_means
from forenote.detectors.memory import Memory
from forenote.detectors.window import OUTLIER_ERRORS, RANGE_Z, Window

_UNKNOWN_BASE = 100
"""What a figure without a denominator weighs in a mean."""
_PRIOR_POINTS = 4.0
_YOUNG_POINTS = 6.0
_LEAST_POINTS = 0.5


def expect_rate(figures: Floats, bases: Floats, scale: Calendar, memory: Memory) -> Expectation:
    """The usual level is the past year's pooled rate. It has no season."""
    weight, depth = _weights(figures, bases), 3 * scale.baseline + scale.quarter
    parts = {"numerators": figures * weight, "denominators": weight}
    above, below = (past_means(memory.rolling(name, part, depth), scale) for name, part in parts.items())
    year = above.year / below.year
    usual = np.where(below.young > 0, above.so_far / below.so_far, year)
    history = memory.rolling("history", figures, depth)
    return Expectation(history, year, year, np.ones_like(year), usual, usual, usual, below.young)


def rate_windows(
    figures: Floats, bases: Floats, model: Expectation, widths: Iterable[int], scale: Calendar, memory: Memory
) -> dict[int, Window]:
    weight, depth = _weights(figures, bases), max(scale.month, scale.calm)
    parts = {"weights": weight, "figures": figures * weight, "usual": model.usual * weight, "bases": bases + 0 * weight}
    weights, weighted, usual, counted = (memory.rolling(f"recent {name}", part, depth) for name, part in parts.items())
    guessed = np.where(model.young > 0, _YOUNG_POINTS**2 * scale.unit / np.maximum(model.young, 1), 0)
    windows = {}
    for width in widths:
        count = weights.count(width) + 0 * weight
        observed = weighted.sum(width) / weights.sum(width) + 0 * weight
        judged = np.where((count > width / 2) & (usual.count(width) == count), 0, np.nan)
        expected = usual.sum(width) / weights.sum(width) + judged
        base = np.where(counted.count(width) == count, counted.sum(width), np.nan)
        share = np.clip(expected, 5, 95)
        chance = np.nan_to_num(share * (100 - share) / base)
        beyond = _beyond_chance(observed - expected, chance, scale, memory.within(f"window {width}"))
        # A young series' usual level is itself a matter of chance.
        deviation = np.sqrt(
            chance * np.where(model.young > 0, 1 + width / np.maximum(model.young, 1), 1) + beyond + guessed
        )
        high = np.minimum(expected + RANGE_Z * deviation, np.where(expected <= 100, np.fmax(100, observed), np.inf))
        low, z = np.maximum(expected - RANGE_Z * deviation, 0), (observed - expected) / deviation
        windows[width] = Window(width, count, observed, expected, low, high, z, base)
    return windows


def _weights(figures: Floats, bases: Floats) -> Floats:
    """NaN where there is no figure, or it rests on nobody."""
    return np.where(bases == 0, np.nan, np.nan_to_num(bases, nan=_UNKNOWN_BASE)) + 0 * figures


def _beyond_chance(error: Floats, chance: Floats, scale: Calendar, memory: Memory) -> Floats:
    """The variance of earlier errors that chance does not explain, with outliers clipped."""
    prior = _PRIOR_POINTS**2
    typical = memory.fading_mean("error", np.abs(error), scale.decay, 0.8 * np.sqrt(prior + chance), scale.month)
    clipped = np.minimum(np.abs(error), OUTLIER_ERRORS * typical)
    variance = memory.fading_mean("variance", clipped * clipped - chance, scale.decay, prior, 2 * scale.unit)
    earlier = memory.lagged("earlier variance", variance, scale.month)
    return np.where(np.isnan(earlier), prior, np.maximum(earlier, _LEAST_POINTS**2))
