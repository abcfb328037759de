"""The grey model GM(1,1) (Deng 1982): steady growth or decay, fitted to the running sum of the last few counts."""

import numpy as np
from scipy.special import exprel

from forenote.core.records import Floats
from forenote.core.windows import carry_forward, lag
from forenote.forecasting.forecaster import Forecaster, Joins, Task

WINDOW = 6
STEEPEST = 0.5
"""At a higher rate a period, the counts have jumped and follow no such curve."""


def medians(task: Task) -> Floats:
    counts, result = carry_forward(task.panel.counts) + 1, task.blank()
    recent = np.stack([lag(counts, ago)[:, task.first :][task.wanted] for ago in reversed(range(WINDOW))])
    figures = np.isfinite(recent).sum(axis=0)
    # The model is count = inflow + rate × the running sum half-way through the period, from the second count on.
    first = recent[WINDOW - figures, np.arange(len(figures))]
    later = np.where(np.arange(WINDOW)[:, None] > WINDOW - figures, recent, np.nan)
    running = np.nancumsum(later, axis=0) - later / 2 + first
    centred = running - np.nanmean(running, axis=0)
    rate = np.nansum(centred * later, axis=0) / np.nansum(centred**2, axis=0)
    start = np.nanmean(later - rate * running, axis=0) + rate * first
    start = np.where((np.abs(rate) <= STEEPEST) & (start > 0), start, np.nan)
    for step in task.steps:
        result[step - 1][task.wanted] = np.log(start * exprel(-rate)) + rate * (figures + step - 1)
    return result


FORECASTER = Forecaster("grey model GM(1,1)", Joins.NEVER, medians)
