"""Ranges from past errors.

Each error is divided by its series' recent errors. The quantiles of these ratios, over all series of a like size and
the past three years, give the range: a rolling, normalised form of conformal prediction.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import ndtri, stdtrit

from forenote.core.records import MAX_VALUE, Floats, Ints, Measure
from forenote.core.windows import lag, trailing_mean, trailing_sums
from forenote.forecasting import pooling
from forenote.forecasting.panel import Panel
from forenote.forecasting.rises import Rises

LEVELS = np.array([0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99])
"""The past cannot vouch for anything rarer, so no path lies outside these."""
LOW, MIDDLE, HIGH = 2, 4, 6
BAND = [LOW, MIDDLE, HIGH]
"""Where q10, q50 and q90 stand in LEVELS."""
QUARTILES = (3, 5)
UPPER_HALF = np.array([0, 0, 0, 0, 0, 0.5, 1, 1, 1])
"""How much of a gain at the top of a range each of LEVELS gets."""

POOL_MONTHS = 36
SCALE_MONTHS = 24
SIZES = np.log1p([0.5, 5, 50])
"""Forecasts are pooled in four classes, cut at these counts."""

CUSHION, CUSHION_MONTHS = 0.3, 6
"""Errors are log ratios with this share of the recent level added to both sides. In plain logs one week without
arrivals would count as a vast error, and push the top of the next ranges far past anything seen."""
JOLT, JOLT_PERIODS = 0.4, 2
"""This share of the latest changes widens the scale at once, since a break shows in a mean of errors only slowly."""

WIDEST = (np.log([50, 100_000]), (1.2, 0.5))
"""At these counts, the scale one period ahead levels off at these values. A series that has just grown a hundredfold
is very uncertain, but will not do so again, and the less so the larger it is."""

UNSEEN_MEAN = 1.1
UNSEEN: Floats = UNSEEN_MEAN * stdtrit(4, LEVELS)
"""The ratios' quantiles before any are seen: heavy-tailed and a little wide, with that mean size."""
UNSEEN_SAY = 15
FARTHEST = (2.0, 0.125)
"""A ratio counts as at most the first number, plus the second for each ratio seen. Among a dozen quarters, one break
would otherwise set the top of the range, though the scale has already widened for it."""
MARGIN = 1.04
"""Widens the range a little, since future errors differ from past ones more than past ones do from each other."""
FIRST_ERROR = 0.3
"""The one-period error in logs that is assumed of a new series."""
STEADIER = 0.3
"""Most of a stock stays from one period to the next, so only this share of the errors that are assumed apply to it."""


@dataclass(frozen=True, eq=False)
class Marginal:
    """The forecast distribution at one step ahead, for each series and period of issue."""

    centre: Floats
    """The median, in logs."""
    cushion: Floats
    scale: Floats
    spread: Callable[[int], Floats]
    """For a period of issue: size classes × LEVELS."""
    surprise: Floats
    """The error over its scale, under the period that revealed it."""
    step: int
    rises: Rises

    def outcomes(self, row: Ints, column: Ints, number: int) -> Floats:
        """Cases × that many equally likely outcomes, from the lowest to the highest, in whole people."""
        centre, cushion = self.centre[row, column], self.cushion[row, column, None]
        columns, at = np.unique(column, return_inverse=True)
        spreads = np.array([self.spread(issued) for issued in columns.tolist()])
        errors = self.scale[row, column, None] * spreads[at, np.digitize(centre, SIZES)]
        counts = errors.clip(max=np.log(MAX_VALUE)) @ _between_levels(number)
        np.exp(counts, out=counts)
        counts *= np.expm1(centre)[:, None] + cushion
        counts -= cushion
        gain = self.rises.shortfall(row, column, self.step, counts[:, round(LEVELS[HIGH] * (number + 1)) - 1])
        counts[gain > 0] += gain[gain > 0, None] * upper_half(number)
        return np.asarray(np.rint(counts.clip(0, MAX_VALUE, out=counts), out=counts))


def levels(number: int) -> Floats:
    """Where that many equally likely outcomes stand in their distribution."""
    return np.arange(1, number + 1) / (number + 1)


@cache
def _between_levels(number: int) -> Floats:
    return np.array([np.interp(ndtri(levels(number)), ndtri(LEVELS), unit) for unit in np.eye(len(LEVELS))])


def upper_half(number: int) -> Floats:
    """UPPER_HALF, for that many equally likely outcomes."""
    return np.asarray(UPPER_HALF @ _between_levels(number))


def calibrate(panel: Panel, centres: Iterable[Floats], rises: Rises) -> Iterator[Marginal]:
    """For each step ahead. The centres are in logs, under their period of issue."""
    recent, lots = 1 + CUSHION * trailing_mean(panel.counts, panel.months(CUSHION_MONTHS)), pooling.lots(panel)
    level = np.log(panel.counts + recent)
    jolt = JOLT * np.nan_to_num(np.sqrt(trailing_mean((level - lag(level, 1)) ** 2, JOLT_PERIODS)))
    for step, centre in enumerate(centres, start=1):
        yield _marginal(panel, centre, step, recent, jolt, lots, rises)


def _marginal(
    panel: Panel, centre: Floats, step: int, recent: Floats, jolt: Floats, lots: Floats, rises: Rises
) -> Marginal:
    cushion = np.fmax(recent, 1 + CUSHION * np.expm1(centre))
    error = np.log(panel.counts + lag(cushion, step)) - lag(np.log(np.expm1(centre) + cushion), step)
    scale = np.hypot(_scale(panel, np.abs(error), centre, step), jolt)
    widest = step**0.25 * np.interp(centre, *WIDEST)
    scale = widest * np.tanh(scale / widest)
    ratio, size = error / lag(scale, step), np.digitize(lag(centre, step), SIZES)
    pools = []
    for kind in range(len(SIZES) + 1):
        seen = np.isfinite(ratio) & (size == kind)
        seen &= lots * seen.sum(axis=0) < pooling.CASES_A_PERIOD
        pools.append((np.nonzero(seen.T)[0], ratio.T[seen.T]))

    @cache
    def spread(column: int) -> Floats:
        window = [column - panel.memory(POOL_MONTHS), column]
        recent = (ratios[slice(*np.searchsorted(columns, window, side="right"))] for columns, ratios in pools)
        return np.array([spread_of(ratios, step) for ratios in recent])

    return Marginal(centre, cushion, scale, spread, ratio, step, rises)


def _scale(panel: Panel, errors: Floats, centre: Floats, step: int) -> Floats:
    windows = [panel.memory(months) for months in (3, 8, SCALE_MONTHS)]
    assumed = STEADIER if panel.measure is Measure.STOCK else 1
    total = sum(trailing_sums(errors, windows), assumed * FIRST_ERROR * np.sqrt(step))
    number = sum(trailing_sums(1 + 0 * errors, windows), 1.0)
    # Counting alone makes small figures vary, however calm the series has been.
    chance = assumed * 0.6 / np.sqrt(np.expm1(centre) + 2)
    return np.asarray(np.hypot(total / number, chance))


def spread_of(ratios: Floats, step: int, unseen: Floats = UNSEEN) -> Floats:
    """The LEVELS of scaled errors, drawn towards a wide default while they are few."""
    if not len(ratios):
        return unseen
    # Errors of neighbouring forecasts overlap, so they are fewer than they look.
    trust = len(ratios) / (len(ratios) + UNSEEN_SAY * step)
    farthest = FARTHEST[0] + FARTHEST[1] * len(ratios)
    # Weibull's quantiles; `np.quantile` is far slower.
    seen = np.interp(LEVELS, levels(len(ratios)), np.sort(ratios).clip(-farthest, farthest))
    spread = trust * MARGIN * seen + (1 - trust) * unseen
    return np.asarray(np.where(LEVELS < 0.5, np.minimum(spread, 0), np.maximum(spread, 0) * (LEVELS > 0.5)))
