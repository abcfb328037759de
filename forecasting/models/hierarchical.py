"""A hierarchical AR(1), after Azose and Raftery (2015), fitted by empirical Bayes in every period.

Each series returns to its two-year level at a pace of its own. The paces are taken to come from one normal
distribution, so a short or noisy series gets that of the panel, and a long and clear one keeps its own.
"""

import numpy as np

from forenote.core.records import Floats
from forenote.core.windows import lag, trailing_mean, trailing_sum
from forenote.forecasting.features import ACTIVE
from forenote.forecasting.forecaster import Forecaster, Joins, Task
from forenote.forecasting.panel import FEWEST_FIGURES, Panel

LEVEL_MONTHS, WINDOW_MONTHS = 24, 72
USUAL, SPREAD = 0.8, 0.15
"""The panel's persistence and its spread before any data. They count as one series."""
PASSES = 10


def persistence(panel: Panel, level: Floats) -> Floats:
    """For each series and period, the posterior mean of the share of a gap to `level` that lasts one period."""
    before, after = lag(panel.logs - level, 1), panel.logs - lag(level, 1)
    known = np.isfinite(before + after)
    cases, spread, product, total = (
        trailing_sum(np.where(known, values, 0.0), panel.memory(WINDOW_MONTHS))
        for values in (1, before**2, before * after, after**2)
    )
    own = product / (spread + 1e-9)
    noise = (total - own * product).clip(0) / (cases - 1).clip(1) + 1e-3
    precision = np.where(cases >= FEWEST_FIGURES, spread.clip(0) / noise, 0)
    teaches = np.where(panel.level >= ACTIVE, precision, 0)
    usual, variance = np.full(len(panel.periods), USUAL), np.full(len(panel.periods), SPREAD**2)
    for _ in range(PASSES):
        say = teaches * variance / (1 + teaches * variance)
        usual = ((say * own).sum(axis=0) + USUAL) / (say.sum(axis=0) + 1)
        variance = (((say * (own - usual)) ** 2).sum(axis=0) + SPREAD**2) / (say.sum(axis=0) + 1)
    return np.asarray((usual + (own - usual) * precision * variance / (1 + precision * variance)).clip(0, 1))


def medians(task: Task) -> Floats:
    panel = task.panel
    level = trailing_mean(panel.logs, panel.memory(LEVEL_MONTHS))
    lasting = persistence(panel, level)
    return np.stack([(level + lasting**step * (panel.logs - level))[:, task.first :] for step in task.steps])


FORECASTER = Forecaster("hierarchical autoregression", Joins.NEVER, medians)
