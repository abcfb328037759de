"""Ranges from past errors.

Each error is divided by its series' recent errors. The quantiles of these ratios, over all series of a like size and
the past three years, give the range: a rolling, normalised form of conformal prediction.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import stdtrit

from forenote.core.records import MAX_VALUE, Floats, Ints
from forenote.core.windows import lag, trailing_mean, trailing_sum
from forenote.forecasting import pooling
from forenote.forecasting.panel import Panel

LEVELS = np.array([0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.99])
LOW, MIDDLE, HIGH = 2, 4, 6
"""Where q10, q50 and q90 stand in LEVELS."""

POOL_MONTHS = 36
SCALE_MONTHS = 24
SIZES = np.log1p([0.5, 5, 50])
"""Forecasts are pooled in four classes, cut at these counts."""

CUSHION, CUSHION_MONTHS = 0.3, 6
"""Errors are log ratios with this share of the recent level added to both sides. In plain logs one week without
arrivals would count as a vast error, and push the top of the next ranges far past anything seen."""
JOLT, JOLT_PERIODS = 0.4, 2
"""This share of the latest changes widens the scale at once, since a break shows in a mean of errors only slowly."""

UNSEEN = 1.1 * stdtrit(4, LEVELS)
"""The ratios' quantiles before any are seen: heavy-tailed and a little wide."""
UNSEEN_SAY = 15
MARGIN = 1.04
"""Next year's errors are less like the past's than the past's are like each other."""
FIRST_ERROR = 0.3
"""The one-period error in logs that is assumed of a new series."""


@dataclass(frozen=True, eq=False)
class Fan:
    """Forecast distributions of one quantity at one step ahead, for each series and period of issue."""

    centre: Floats
    cushion: Floats
    scale: Floats
    spread: Floats
    """Size classes × periods × LEVELS."""

    def quantiles(self, row: Ints, column: Ints) -> Floats:
        """Cases × LEVELS, in whole people."""
        centre = self.centre[row, column]
        errors = self.scale[row, column, None] * self.spread[np.digitize(centre, SIZES), column]
        cushion = self.cushion[row, column, None]
        counts = (np.expm1(centre)[:, None] + cushion) * np.exp(errors.clip(max=np.log(MAX_VALUE))) - cushion
        return np.asarray(np.rint(counts.clip(0, MAX_VALUE)))


def calibrate(panel: Panel, centre: Floats, outcome: Floats, step: int) -> Fan:
    """`centre` is in logs under its period of issue, and `outcome` under the period, `step` later, that revealed it."""
    cushion = 1 + CUSHION * trailing_mean(np.expm1(outcome), panel.months(CUSHION_MONTHS))
    cushion = np.fmax(cushion, 1 + CUSHION * np.expm1(centre))
    error = np.log(np.expm1(outcome) + lag(cushion, step)) - lag(np.log(np.expm1(centre) + cushion), step)
    level = np.log(panel.counts + 1 + CUSHION * trailing_mean(panel.counts, panel.months(CUSHION_MONTHS)))
    jolt = np.sqrt(trailing_mean((level - lag(level, 1)) ** 2, JOLT_PERIODS))
    scale = np.hypot(_scale(panel, np.abs(error), centre, step), JOLT * np.nan_to_num(jolt))
    ratio, size = error / lag(scale, step), np.digitize(lag(centre, step), SIZES)
    lots = pooling.lots(panel)
    spread = np.empty((len(SIZES) + 1, len(panel.periods), len(LEVELS)))
    for kind in range(len(spread)):
        seen = np.isfinite(ratio) & (size == kind)
        seen &= lots * seen.sum(axis=0) < pooling.CASES_A_PERIOD
        columns, ratios = np.nonzero(seen.T)[0], ratio.T[seen.T]
        for column in range(len(panel.periods)):
            start, stop = np.searchsorted(columns, [column - panel.months(POOL_MONTHS), column], side="right")
            spread[kind, column] = _spread(ratios[start:stop], step)
    return Fan(centre, cushion, scale, spread)


def _scale(panel: Panel, errors: Floats, centre: Floats, step: int) -> Floats:
    total, number = np.full(errors.shape, FIRST_ERROR * np.sqrt(step)), np.ones(errors.shape)
    for months in (3, 8, SCALE_MONTHS):
        total += trailing_sum(errors, panel.months(months))
        number += trailing_sum(1 + 0 * errors, panel.months(months))
    # Counting alone makes small figures vary, however calm the series has been.
    chance = 0.6 / np.sqrt(np.expm1(centre) + 2)
    return np.asarray(np.hypot(total / number, chance))


def _spread(ratios: Floats, step: int) -> Floats:
    if not len(ratios):
        return np.asarray(UNSEEN)
    # Errors of neighbouring forecasts overlap, so they are fewer than they look.
    trust = len(ratios) / (len(ratios) + UNSEEN_SAY * step)
    spread = trust * MARGIN * np.quantile(ratios, LEVELS, method="weibull") + (1 - trust) * UNSEEN
    return np.asarray(np.where(LEVELS < 0.5, np.minimum(spread, 0), np.maximum(spread, 0) * (LEVELS > 0.5)))


def chance_above(quantiles: ArrayLike, capacity: float) -> float:
    """The chance of more than `capacity` people. The past cannot vouch for less than 1% or more than 99%."""
    return 1 - float(np.interp(np.log1p(np.floor(capacity) + 0.5), np.log1p(quantiles), LEVELS))
