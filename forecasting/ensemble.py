"""Run the forecasters over a panel, and weigh their medians by their errors on outcomes that were known by then."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from forenote.core import periods
from forenote.core.records import MAX_VALUE, Bools, Floats, Series
from forenote.core.windows import fading_mean, lag, trailing_mean, trailing_sum
from forenote.forecasting import calibration
from forenote.forecasting.calibration import Marginal
from forenote.forecasting.drivers import Drivers
from forenote.forecasting.features import ACTIVE
from forenote.forecasting.forecaster import Fits, Joins, Task, forecasters
from forenote.forecasting.panel import FEWEST_FIGURES, Panel
from forenote.forecasting.settings import COMBINED
from forenote.forecasting.upstream import UpstreamLink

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


@dataclass
class BacktestCache:
    """What one forecast of a table leaves for the next. It saves time, and never changes a result.

    A forecast uses nothing later than its own column, so all that came before the first changed figure still holds.
    """

    asked: object = None
    rows: dict[Series, int] = field(default_factory=dict)
    inputs: tuple[Floats, ...] = ()
    first: int = 0
    medians: dict[str, Floats] = field(default_factory=dict)
    """By model: steps × series × the columns from `first` on."""
    fits: Fits = field(default_factory=Fits)
    bands: dict[int, tuple[object, Floats]] = field(default_factory=dict)
    """By period of issue: what the backtest read from the paths, and for which rows and sums."""

    @property
    def size(self) -> int:
        """In figures."""
        return self.inputs[1].size if self.inputs else 0

    def renew(self, task: Task, model: str) -> tuple[int, dict[str, Floats]]:
        """Start on a task. Gives the number of its wanted columns that are done, and the medians in these."""
        panel, drivers = task.panel, task.drivers
        linked = {panel.series[row].id: rows.tolist() for row, rows in enumerate(drivers.links) if len(rows)}
        about = ([one.id for one in drivers.series], linked, [one.name for one in drivers.upstream])
        asked, old = (
            (model, task.horizon, int(panel.periods[0]), about),
            np.array([self.rows.get(one, -1) for one in panel.series]),
        )
        signals = np.vstack([drivers.values, drivers.closing])
        inputs, same = (signals, panel.published, panel.counts, *(one.counts for one in drivers.upstream)), 0

        def of_old(values: Floats) -> Floats:
            """A new series has had no figures so far."""
            return np.where(old[:, None] >= 0, values[..., old, :], np.nan)

        if asked == self.asked and (old >= 0).sum() == len(self.rows) and task.first >= self.first:
            same = min(len(panel.periods), self.inputs[1].shape[1])
            for before, now in zip((self.inputs[0], *map(of_old, self.inputs[1:])), inputs, strict=True):
                equal = np.isclose(before[:, :same], now[:, :same], rtol=0, atol=0, equal_nan=True).all(axis=0)
                same = int(equal.cumprod().sum())
        done, skipped = max(same - task.first, 0), task.first - self.first
        kept = {name: of_old(one[..., skipped : skipped + done]) for name, one in self.medians.items() if done}
        end = periods.after(panel.frequency, int(panel.periods[0]), 0 if skipped else same)
        self.bands = {period: one for period, one in self.bands.items() if period < end}
        # Until `medians` is set, the task has not been done.
        self.asked, self.medians, self.fits = asked, {}, Fits(self.fits)
        self.rows, self.inputs, self.first = {one: row for row, one in enumerate(panel.series)}, inputs, task.first
        return done * bool(kept), kept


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


def ensemble(
    panel: Panel,
    horizon: int,
    drivers: Drivers | None = None,
    model: str = COMBINED,
    backtest: bool = False,
    progress: Callable[[str], object] = lambda _: None,
    cache: BacktestCache | None = None,
) -> Ensemble:
    """Forecast from every period, or without `backtest` from just as many as the latest forecasts depend on."""
    made = np.isfinite(panel.counts) & (panel.age >= FEWEST_FIGURES)
    memory = panel.months(MEMORY_MONTHS + calibration.SCALE_MONTHS + calibration.POOL_MONTHS) + 3 * horizon
    oldest = int(panel.last[panel.current].min(initial=len(panel.periods) - 1))
    # A link learns from all the errors there have been.
    first = 0 if backtest or (drivers and drivers.upstream) else int(panel.refits(12)[max(oldest - memory, 0)])
    task = Task(panel, drivers or Drivers.none(panel), horizon, made[:, first:])
    cache = cache or BacktestCache()
    done, kept = cache.renew(task, model)
    medians = {}
    for name, wanted in _members(task, model).items():
        progress(forecasters()[name].title)
        medians[name], rest = task.blank(), replace(task, wanted=wanted[:, done:], fits=cache.fits)
        medians[name][..., :done] = kept.get(name, np.nan)
        if rest.wanted.any():
            logs = np.clip(forecasters()[name].medians(rest), 0, np.log1p(MAX_VALUE))
            medians[name][..., done:] = np.where(rest.wanted, logs, np.nan)
    cache.medians = medians
    progress("ranges")
    return _combine(
        task, medians, tuple(UpstreamLink(panel, one) for one in task.drivers.upstream if model == COMBINED)
    )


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


def _combine(task: Task, medians: dict[str, Floats], links: tuple[UpstreamLink, ...]) -> Ensemble:
    panel, level = task.panel.since(task.first), task.panel.level[:, task.first :]
    latest = (np.arange(len(panel.series)), panel.last)
    shares = {name: np.zeros((task.horizon, len(panel.series))) for name in medians}
    marginals, fell_back = [], []
    for step in task.steps:
        centre = np.full(panel.counts.shape, 0.0 if medians else np.nan)
        for name, weight in weights(panel, level, medians, step).items():
            centre += weight * np.nan_to_num(medians[name][step - 1])
            shares[name][step - 1] = np.nan_to_num(weight[latest])
        for link in links:
            centre = link.correct(centre, step)
        fell_back.append(task.wanted & np.isnan(centre))
        # A series too young for a forecast of its own is still a part of its sums.
        marginals.append(calibration.calibrate(panel, np.where(np.isnan(centre), panel.logs, centre), step))
    mean, first = (
        {name: one.mean(axis=0) for name, one in shares.items()},
        {name: one[0] for name, one in shares.items()},
    )
    return Ensemble(panel, task.wanted, np.array(fell_back), tuple(marginals), mean, first, links)
