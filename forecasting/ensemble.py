"""Run the forecasters over a panel, and weigh their medians by their errors on outcomes that were known by then."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from forenote.core.records import MAX_VALUE, Bools, Floats
from forenote.core.windows import fading_mean, lag, trailing_mean, trailing_sum, trailing_sums
from forenote.forecasting import calibration
from forenote.forecasting.backtests import BacktestCache, History
from forenote.forecasting.calibration import Marginal
from forenote.forecasting.drivers import Drivers
from forenote.forecasting.features import ACTIVE
from forenote.forecasting.forecaster import Joins, Task, forecasters
from forenote.forecasting.panel import FEWEST_FIGURES, Panel
from forenote.forecasting.pooling import PooledModel
from forenote.forecasting.rises import Rises
from forenote.forecasting.settings import COMBINATIONS, COMBINED, QUICK
from forenote.forecasting.upstream import UpstreamLink

MEMORY_MONTHS = 24
SPANS = ((3, 2.0), (12, 1.0), (MEMORY_MONTHS, 1.0))
"""Months, and the weight of an error that recent. The last quarter counts most, so that a break is followed soon."""

PANEL_SAY = 200.0
"""The panel's record weighs as much as this many of a series' own errors."""
DOUBT = 30.0
"""A prior: the panel's record starts with this many errors in which every model did equally well."""
SHARPNESS = 30.0
"""A model whose errors are 2% smaller gets about 1.8 times the weight."""
BREAK, BREAK_PERIODS = 3.0, 3
"""A model that misses by this many usual changes more than "same as last period" has not noticed a break, and loses
its weight for that many periods, whatever its record."""
NOVEL, DOUBTED = 5.0, 0.5
"""This many usual changes away from its recent level, a series is where no model has a record. Nobody knows yet
whether the move will last, so "same as last period" takes this share first."""


def _remembered(errors: Floats, panel: Panel) -> Floats:
    sums = trailing_sums(errors, [panel.memory(months) for months, _ in SPANS])
    return np.asarray(sum(weight * total for (_, weight), total in zip(SPANS, sums, strict=True)))


def weights(panel: Panel, level: Floats, medians: Mapping[str, Floats], horizon: int) -> Iterator[dict[str, Floats]]:
    """For each step ahead, each model's share of each forecast.

    Errors are set against those of "same as last period" on the same cases, so that models which began at different
    times or serve different series can be compared. One-period errors count at every step, since after a break they are
    the first to show who was wrong. Series too small to plan for have little say in the panel's record.
    """

    def error(said: Floats, ahead: int) -> Floats:
        return np.abs(lag(said, ahead) - panel.logs)

    def record(excess: Floats, naive: Floats) -> tuple[Floats, Floats]:
        return _remembered(excess, panel), _remembered(naive + 0 * excess, panel)

    def usual_size(errors: Floats) -> Floats:
        return np.nan_to_num(trailing_mean(errors, panel.memory(MEMORY_MONTHS))) + 0.02

    changes, say = error(panel.logs, 1), np.nan_to_num(level / (level + 20))
    calm, first, kept_up = usual_size(changes), {}, {}
    for name, median in medians.items():
        excess = error(median[0], 1) - changes
        first[name] = record(excess, changes)
        kept_up[name] = np.exp(-trailing_sum((excess / calm - BREAK).clip(0, 20), BREAK_PERIODS))
    novel = np.abs(panel.logs - lag(fading_mean(panel.logs, 0.2), 1)) > NOVEL * lag(calm, 1)
    benefit = np.where(novel, DOUBTED * ("naive" in medians), 0)
    for step in range(1, horizon + 1):
        naive, scores = error(panel.logs, step), {}
        usual = calm if step == 1 else usual_size(changes + naive)
        for name, median in medians.items():
            lost, base = first[name]
            if step > 1:
                lost, base = map(np.add, first[name], record(error(median[step - 1], step) - naive, naive))
            overall = (say * lost).sum(axis=0) / (say * base).sum(axis=0).clip(1e-9)
            evidence = (say * base / usual).sum(axis=0)
            overall *= evidence / (evidence + DOUBT)
            relative = 1 + (lost + PANEL_SAY * usual * overall) / (base + PANEL_SAY * usual)
            score = relative.clip(0.05, 20) ** -SHARPNESS * kept_up[name]
            scores[name] = np.where(np.isfinite(median[step - 1]), score, 0)
        total = sum(scores.values())
        total = np.where(total > 0, total, np.nan)
        yield {name: (1 - benefit) * (score / total) + benefit * (name == "naive") for name, score in scores.items()}


FEW_SERIES = 8
LIGHT = ("drift", "naive", "pooled")
"""The models that take a fraction of a second. On a few large series, the others add little to them."""
INSTANT = ("drift", "naive")
"""They are worked out sooner than they are read from a cache."""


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
    next_weights: dict[str, Floats]
    """The same for the first step alone."""
    links: tuple[UpstreamLink, ...]
    rises: Rises
    history: History


def ensemble(
    panel: Panel,
    horizon: int,
    drivers: Drivers | None = None,
    model: str = COMBINED,
    backtest: bool = False,
    progress: Callable[[str], object] = lambda _: None,
    cache: BacktestCache | None = None,
    light: bool = False,
) -> Ensemble:
    """Forecast from every period, or without `backtest` from just as many as the latest forecasts depend on.

    With `light`, or as the model QUICK, only the LIGHT models are combined.
    """
    made = np.isfinite(panel.counts) & (panel.age >= FEWEST_FIGURES)
    memory = panel.memory(MEMORY_MONTHS + calibration.SCALE_MONTHS + calibration.POOL_MONTHS) + 3 * horizon
    oldest = int(panel.last[panel.current].min(initial=len(panel.periods) - 1))
    # A link learns from all the errors there have been.
    first = 0 if backtest or (drivers and drivers.upstream) else int(panel.refits(12)[max(oldest - memory, 0)])
    task = Task(panel, drivers or Drivers.none(panel), horizon, made[:, first:], refit_months=refit_months(model))
    is_combined = model in COMBINATIONS
    cache = cache or BacktestCache()
    own_history = cache.history(panel, model)
    history = own_history.with_drivers(task.drivers)
    names = [model] if not is_combined else LIGHT if light or model == QUICK else list(forecasters())
    medians = _medians(replace(task, fits=cache.fits), model, names, own_history, history, progress)
    progress("ranges")
    links = tuple(UpstreamLink(panel, counts) for counts in task.drivers.upstream if is_combined)
    return _combine(task, medians, links, history, hold_up=is_combined)


def _medians(
    task: Task, model: str, names: Sequence[str], own: History, driven: History, progress: Callable[[str], object]
) -> dict[str, Floats]:
    """Each forecaster is asked only about the periods that it has not done before."""
    members, medians = _wanted(task, model), {}
    asked: dict[tuple[Joins, int], Task] = {}  # Those that are asked the same share their cases.
    for name in names:
        if (forecaster := forecasters()[name]).joins not in members:
            continue
        progress(forecaster.title)
        medians[name], history = task.blank(), own if isinstance(forecaster.medians, PooledModel) else driven
        done = 0 if name in INSTANT else history.recall(name, medians[name])
        if (wanted := members[forecaster.joins][:, done:]).any():
            rest = asked.setdefault((forecaster.joins, done), replace(task, wanted=wanted))
            logs = np.clip(forecaster.medians(rest), 0, np.log1p(MAX_VALUE))
            medians[name][..., done:] = np.where(wanted, logs, np.nan)
        if name not in INSTANT:
            history.keep(name, medians[name], done)
    for rest in asked.values():
        rest.tables.clear()  # They refer back to their task, and would wait for the collector.
    return medians


def refit_months(model: str) -> int:
    return 12 if model == QUICK else 1


def _wanted(task: Task, model: str) -> dict[Joins, Bools]:
    """Where each kind of model is asked. It depends only on what was known then, like everything else."""
    if model not in COMBINATIONS:
        return {forecasters()[model].joins: task.wanted}
    panel = task.panel
    few = np.broadcast_to((panel.age > 0).sum(axis=0) <= FEW_SERIES, panel.counts.shape)
    begun = np.cumsum(np.isfinite(task.drivers.values), axis=1) > 0
    driven = np.array([begun[rows].any(axis=0) for rows in task.drivers.links]) & (panel.level >= ACTIVE)
    joins = {
        Joins.ALWAYS: np.ones_like(few),
        Joins.FEW_SERIES: few,
        Joins.FEW_SERIES_OR_DRIVERS: few | driven,
    }
    members = {kind: task.wanted & where[:, task.first :] for kind, where in joins.items()}
    return {kind: wanted for kind, wanted in members.items() if wanted.any()}


def _combine(
    task: Task, medians: dict[str, Floats], links: tuple[UpstreamLink, ...], history: History, hold_up: bool
) -> Ensemble:
    """A model that was chosen by name keeps its own central figures during a rise, and so is not held up."""
    rises = Rises.of(task.panel, task.panel.counts, task.panel.newest).since(task.first)
    panel, level = task.panel.since(task.first), task.panel.level[:, task.first :]
    latest = (np.arange(len(panel.series)), panel.last)
    shares = {name: np.zeros((task.horizon, len(panel.series))) for name in medians}
    centres, fell_back = [], []
    for step, own in enumerate(weights(panel, level, medians, task.horizon), start=1):
        centre = np.full(panel.counts.shape, 0.0 if medians else np.nan)
        for name, weight in own.items():
            centre += weight * np.nan_to_num(medians[name][step - 1])
            shares[name][step - 1] = np.nan_to_num(weight[latest])
        for link in links:
            centre = link.correct(centre, step)
        fell_back.append(task.wanted & np.isnan(centre))
        # A series too young for a forecast of its own is still a part of its sums.
        centre = np.where(np.isnan(centre), panel.logs, centre)
        centres.append(rises.held_up(centre) if hold_up else centre)
    mean = {name: share.mean(axis=0) for name, share in shares.items()}
    first = {name: share[0] for name, share in shares.items()}
    marginals = tuple(calibration.calibrate(panel, centres, rises))
    return Ensemble(panel, task.wanted, np.array(fell_back), marginals, mean, first, links, rises, history)
