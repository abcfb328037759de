"""The default forecast: the models' medians, weighted by their errors on outcomes that were known by then."""

from collections.abc import Mapping

import numpy as np

from forenote.core.records import Floats
from forenote.core.windows import fading_mean, lag, trailing_mean, trailing_sum
from forenote.forecasting.panel import Panel

MEMORY_MONTHS = 24
SPANS = ((3, 2.0), (12, 1.0), (MEMORY_MONTHS, 1.0))
"""Months, and the weight of an error that recent. The last quarter counts most, so that a break is followed soon."""

PANEL_SAY = 200.0
"""The panel's record weighs as much as this many of a series' own errors."""
DOUBT = 30.0
"""Imagined errors in which every model did equally well."""
SHARPNESS = 30.0
"""A model whose errors are 2% smaller gets about 1.8 times the weight."""
BREAK, BREAK_PERIODS = 3.0, 3
"""A model that misses by this many usual changes more than "same as last period" has not noticed a break, and loses
its weight for that many periods, whatever its record."""
NOVEL, DOUBTED = 5.0, 0.5
"""This many usual changes away from its recent level, a series is where no model has a record. Nobody knows yet
whether the move will last, so "same as last period" takes this share first."""


def _remembered(errors: Floats, panel: Panel) -> Floats:
    return np.asarray(sum(weight * trailing_sum(errors, panel.months(months)) for months, weight in SPANS))


def weights(panel: Panel, level: Floats, medians: Mapping[str, Floats], step: int) -> dict[str, Floats]:
    """Each model's share of each forecast `step` periods ahead. `medians` holds every step.

    Errors are set against those of "same as last period" on the same cases, so that models which began at different
    times or serve different series can be compared. One-period errors count at every step, since after a break they are
    the first to show who was wrong. Series too small to plan for have little say in the panel's record.
    """
    naive = {ahead: np.abs(lag(panel.logs, ahead) - panel.logs) for ahead in {1, step}}
    usual = np.nan_to_num(trailing_mean(np.sum(list(naive.values()), axis=0), panel.months(MEMORY_MONTHS))) + 0.02
    calm = np.nan_to_num(trailing_mean(naive[1], panel.months(MEMORY_MONTHS))) + 0.02
    say = np.nan_to_num(level / (level + 20))
    scores = {}
    for name, median in medians.items():
        lost, base = np.zeros((2, *usual.shape))
        for ahead, yardstick in naive.items():
            excess = np.abs(lag(median[ahead - 1], ahead) - panel.logs) - yardstick
            lost += _remembered(excess, panel)
            base += _remembered(yardstick + 0 * excess, panel)
        overall = (say * lost).sum(axis=0) / (say * base).sum(axis=0).clip(1e-9)
        evidence = (say * base / usual).sum(axis=0)
        overall *= evidence / (evidence + DOUBT)
        relative = 1 + (lost + PANEL_SAY * usual * overall) / (base + PANEL_SAY * usual)
        behind = (np.abs(lag(median[0], 1) - panel.logs) - naive[1]) / calm
        left_behind = trailing_sum((behind - BREAK).clip(0, 20), BREAK_PERIODS)
        score = relative.clip(0.05, 20) ** -SHARPNESS * np.exp(-left_behind)
        scores[name] = np.where(np.isfinite(median[step - 1]), score, 0)
    total = np.sum(list(scores.values()), axis=0)
    shares = {name: score / np.where(total > 0, total, np.nan) for name, score in scores.items()}
    if "naive" not in shares:
        return shares
    novel = np.abs(panel.logs - lag(fading_mean(panel.logs, 0.2), 1)) > NOVEL * lag(calm, 1)
    benefit = np.where(novel, DOUBTED, 0)
    return {name: (1 - benefit) * share + benefit * (name == "naive") for name, share in shares.items()}
