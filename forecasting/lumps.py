"""Running totals of series whose people come in lumps, between periods with nobody.

The likeliest figure of each such period is close to zero, so the central figures add up to far less than any quarter
has brought. What as many periods added up to in the past two years is then the better guide.
"""

import numpy as np

from forenote.core.records import Floats, Ints
from forenote.forecasting.calibration import LEVELS, MIDDLE
from forenote.forecasting.panel import Panel

PAST_MONTHS, FEWEST_MONTHS = 24, 6
ZEROS = (0.25, 0.5)
"""Between these shares of empty periods in the past year, a series goes from ordinary to lumpy."""
PERSISTENCE = (0.2, 0.4)
"""Between these correlations of neighbouring periods it goes back: its zeros are then a lull, which the models see."""
LOWERED = 0.6
"""The share of the way by which the top of a range comes down to that of past totals."""


def lift(totals: Floats, least: Floats, panel: Panel, rows: Ints, origin: Ints) -> Floats:
    """What to add to these series' running totals, as series × steps × LEVELS. The first step is a single period.

    `least` are the quantiles of the periods, which no total may fall under.
    """
    added = np.zeros(totals.shape)
    columns = origin[:, None] + np.arange(1 - panel.months(PAST_MONTHS), 1)
    past = np.where(columns >= 0, panel.counts[rows[:, None], columns.clip(0)], np.nan)
    weight = _lumpiness(past, panel)
    lumpy = np.flatnonzero(weight > 0)
    if len(lumpy):
        own = totals[lumpy, 1:]
        # The lower half moves only half way, since a flow can stop whatever its past.
        share = weight[lumpy, None, None] * np.where(np.arange(len(LEVELS)) < MIDDLE, 0.5, 1)
        gap = np.sqrt(_past_totals(past[lumpy], totals.shape[1])) - np.sqrt(own)
        # Lumps do not come in runs, so the top is often far too high. It comes down part of the way.
        gap = np.where(gap < 0, gap * LOWERED * (np.arange(len(LEVELS)) > MIDDLE), gap)
        lifted = np.maximum(
            np.rint((np.sqrt(own) + share * gap) ** 2), np.maximum.accumulate(least[lumpy], axis=1)[:, 1:]
        )
        added[lumpy, 1:] = np.maximum.accumulate(np.maximum.accumulate(lifted, axis=2), axis=1) - own
    return added


def _lumpiness(past: Floats, panel: Panel) -> Floats:
    """From 0 to 1."""
    year = past[:, -panel.frequency.per_year :]
    known = np.isfinite(year).sum(axis=1)
    weight: Floats = np.interp((year == 0).sum(axis=1) / known.clip(1), ZEROS, (0, 1))
    weight[(known < panel.months(FEWEST_MONTHS)) | ~(year > 0).any(axis=1)] = 0
    rows = np.flatnonzero(weight)
    logs = np.log1p(past[rows])
    gaps = np.nan_to_num(logs - np.nanmean(logs, axis=1, keepdims=True))
    weight[rows] *= np.interp((gaps[:, 1:] * gaps[:, :-1]).sum(axis=1) / (gaps**2).sum(axis=1), PERSISTENCE, (1, 0))
    return weight


def _past_totals(past: Floats, steps: int) -> Floats:
    """The LEVELS of the sums of 2 to `steps` periods in a row. The past is read as a ring, so any length fits."""
    known = np.isfinite(past).sum(axis=1, keepdims=True)
    figures = np.take_along_axis(past, np.argsort(np.isnan(past), axis=1, kind="stable"), axis=1)
    width = past.shape[1]
    running = np.take_along_axis(figures, np.arange(width + steps) % known, axis=1).cumsum(axis=1)
    ranks = np.rint(LEVELS * (width - 1)).astype(np.int64)
    found = np.empty((len(past), steps - 1, len(LEVELS)))
    for step in range(2, steps + 1):
        found[:, step - 2] = np.sort(running[:, step : step + width] - running[:, :width])[:, ranks]
    return found
