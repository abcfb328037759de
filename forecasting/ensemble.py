"""Run the forecasters over a panel, and weigh their medians by their errors on outcomes that were known by then."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from forenote.core.records import MAX_VALUE, Bools, Floats
from forenote.core.windows import fading_mean, lag, trailing_mean, trailing_sum
from forenote.forecasting import calibration
from forenote.forecasting.calibration import Marginal
from forenote.forecasting.drivers import Drivers
from forenote.forecasting.features import ACTIVE
from forenote.forecasting.forecaster import Joins, Task, forecasters
from forenote.forecasting.panel import FEWEST_FIGURES, Panel
from forenote.forecasting.settings import COMBINED
from forenote.forecasting.upstream import Link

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


FEW_SERIES = 8


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The distribution of each series' count at each step ahead, from each period of issue."""

    panel: Panel
    """Cut to the periods at which forecasts were made."""
    made: Bools
    """Where a series had enough figures for a forecast of its own."""
    fell_back: Bools
    """Steps × the same: where the chosen model had too little to go on, and "same as last period" stands in."""
    marginals: tuple[Marginal, ...]
    weights: dict[str, Floats]
    """Each model's share in each series' latest forecast, averaged over the steps."""
    links: tuple[Link, ...]


def ensemble(
    panel: Panel,
    horizon: int,
    drivers: Drivers | None = None,
    model: str = COMBINED,
    backtest: bool = False,
    progress: Callable[[str], object] = lambda _: None,
) -> Ensemble:
    """Forecast from every period, or without `backtest` from just as many as the latest forecasts depend on."""
    made = np.isfinite(panel.counts) & (panel.age >= FEWEST_FIGURES)
    memory = panel.months(MEMORY_MONTHS + calibration.SCALE_MONTHS + calibration.POOL_MONTHS) + 3 * horizon
    oldest = int(panel.last[panel.current].min(initial=len(panel.periods) - 1))
    # A link learns from all the errors there have been.
    first = 0 if backtest or (drivers and drivers.upstream) else max(oldest - memory, 0)
    task = Task(panel, drivers or Drivers.none(panel), horizon, made[:, first:])
    medians = {}
    for name, wanted in _members(task, model).items():
        progress(forecasters()[name].title)
        logs = np.clip(forecasters()[name].medians(replace(task, wanted=wanted)), 0, np.log1p(MAX_VALUE))
        medians[name] = np.where(wanted, logs, np.nan)
    progress("ranges")
    return _combine(task, medians, tuple(Link(panel, one) for one in task.drivers.upstream if model == COMBINED))


def _members(task: Task, model: str) -> dict[str, Bools]:
    """Where each model is asked. It depends only on what was known then, like everything else."""
    if model != COMBINED:
        return {model: task.wanted}
    panel = task.panel
    few = np.broadcast_to((panel.age > 0).sum(axis=0) <= FEW_SERIES, panel.counts.shape)
    begun = np.cumsum(np.isfinite(task.drivers.values), axis=1) > 0
    driven = np.array([begun[rows].any(axis=0) for rows in task.drivers.links]) & (panel.level >= ACTIVE)
    joins = {
        Joins.ALWAYS: np.ones_like(few),
        Joins.FEW_SERIES: few,
        Joins.FEW_SERIES_OR_DRIVERS: few | driven,
        Joins.NEVER: np.zeros_like(few),
    }
    members = {name: task.wanted & joins[one.joins][:, task.first :] for name, one in forecasters().items()}
    return {name: wanted for name, wanted in members.items() if wanted.any()}


def _combine(task: Task, medians: dict[str, Floats], links: tuple[Link, ...]) -> Ensemble:
    panel, level = task.panel.since(task.first), task.panel.level[:, task.first :]
    latest = (np.arange(len(panel.series)), panel.last)
    shares = {name: np.zeros(len(panel.series)) for name in medians}
    marginals, fell_back = [], []
    for step in task.steps:
        centre = np.full(panel.counts.shape, 0.0 if medians else np.nan)
        for name, weight in weights(panel, level, medians, step).items():
            centre += weight * np.nan_to_num(medians[name][step - 1])
            shares[name] += np.nan_to_num(weight[latest]) / task.horizon
        for link in links:
            centre = link.correct(centre, step)
        fell_back.append(task.wanted & np.isnan(centre))
        # A series too young for a forecast of its own is still a part of its sums.
        marginals.append(calibration.calibrate(panel, np.where(np.isnan(centre), panel.logs, centre), step))
    return Ensemble(panel, task.wanted, np.array(fell_back), tuple(marginals), shares, links)
