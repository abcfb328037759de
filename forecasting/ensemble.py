"""Run the forecasters over a panel, and weigh their medians by their errors on outcomes that were known by then."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from forenote.core import periods
from forenote.core.records import MAX_VALUE, Bools, Floats, Series
from forenote.core.windows import fading_mean, lag, trailing_mean, trailing_sum, trailing_sums
from forenote.forecasting import calibration
from forenote.forecasting.calibration import Marginal
from forenote.forecasting.drivers import Drivers
from forenote.forecasting.features import ACTIVE
from forenote.forecasting.forecaster import Fits, Joins, Task, forecasters
from forenote.forecasting.panel import FEWEST_FIGURES, Panel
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


@dataclass
class BacktestCache:
    """What one forecast of a table leaves for the next. It saves time, and never changes a result.

    A forecast uses nothing later than its own column, so all that came before the first changed figure still holds.
    """

    asked: object = None
    rows: dict[tuple[Series, str], int] = field(default_factory=dict)
    """By series and seed."""
    inputs: tuple[Floats, ...] = ()
    first: int = 0
    medians: dict[str, Floats] = field(default_factory=dict)
    """By model: steps × series × the columns from `first` on."""
    surges: dict[int, Floats] = field(default_factory=dict)
    """By horizon: the chance of a surge and its base rate × series × as many of these columns as are done."""
    fits: Fits = field(default_factory=Fits)
    bands: dict[int, tuple[object, Floats]] = field(default_factory=dict)
    """By period of issue: what the backtest read from the paths, and for which rows and sums."""
    sums: "BacktestCache | None" = None
    """The same for the table's sums, which are forecast as a table of their own."""

    def renew(self, task: Task, model: str) -> tuple[int, dict[str, Floats]]:
        """Start on a task. Gives the number of its wanted columns that are done, and the medians in these."""
        panel, drivers = task.panel, task.drivers
        linked = {panel.series[row].id: rows.tolist() for row, rows in enumerate(drivers.links) if len(rows)}
        about = ([series.id for series in drivers.series], linked, [counts.name for counts in drivers.upstream])
        asked = model, task.horizon, int(panel.periods[0]), about
        keys = list(zip(panel.series, panel.seeds, strict=True))
        old = np.array([self.rows.get(key, -1) for key in keys])
        signals = np.vstack([drivers.values, drivers.closing])
        inputs, same = (signals, panel.published, panel.counts, *(counts.counts for counts in drivers.upstream)), 0

        def of_old(values: Floats) -> Floats:
            """A new series has had no figures so far."""
            return np.where(old[:, None] >= 0, values[..., old, :], np.nan)

        if asked == self.asked and (old >= 0).sum() == len(self.rows) and task.first >= self.first:
            same = min(len(panel.periods), self.inputs[1].shape[1])
            for before, now in zip((self.inputs[0], *map(of_old, self.inputs[1:])), inputs, strict=True):
                equal = np.isclose(before[:, :same], now[:, :same], rtol=0, atol=0, equal_nan=True).all(axis=0)
                same = int(equal.cumprod().sum())
        done, skipped = max(same - task.first, 0), task.first - self.first
        valid = slice(skipped, skipped + done)
        kept = {name: of_old(medians[..., valid]) for name, medians in self.medians.items() if done}
        self.surges = {key: of_old(chances[..., valid]) for key, chances in self.surges.items() if done}
        end = periods.after(panel.frequency, int(panel.periods[0]), 0 if skipped else same)
        self.bands = {period: band for period, band in self.bands.items() if period < end}
        # Until `medians` is set, the task has not been done.
        self.asked, self.medians, self.fits = asked, {}, Fits(self.fits)
        self.rows = {key: row for row, key in enumerate(keys)}
        self.inputs, self.first = inputs, task.first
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
    rises: Rises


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

    With `light`, or as the model QUICK, only the LIGHT models are combined. A cache serves one of the two kinds.
    """
    made = np.isfinite(panel.counts) & (panel.age >= FEWEST_FIGURES)
    memory = panel.memory(MEMORY_MONTHS + calibration.SCALE_MONTHS + calibration.POOL_MONTHS) + 3 * horizon
    oldest = int(panel.last[panel.current].min(initial=len(panel.periods) - 1))
    # A link learns from all the errors there have been.
    first = 0 if backtest or (drivers and drivers.upstream) else int(panel.refits(12)[max(oldest - memory, 0)])
    task = Task(panel, drivers or Drivers.none(panel), horizon, made[:, first:], refit_months=refit_months(model))
    is_combined = model in COMBINATIONS
    cache = cache or BacktestCache()
    done, kept = cache.renew(task, model)
    medians, members = {}, _wanted(task, model)
    asked = {joins: replace(task, wanted=wanted[:, done:], fits=cache.fits) for joins, wanted in members.items()}
    for name in [model] if not is_combined else LIGHT if light or model == QUICK else forecasters():
        if (rest := asked.get(forecasters()[name].joins)) is None:
            continue
        progress(forecasters()[name].title)
        medians[name] = task.blank()
        medians[name][..., :done] = kept.get(name, np.nan)
        if rest.wanted.any():
            logs = np.clip(forecasters()[name].medians(rest), 0, np.log1p(MAX_VALUE))
            medians[name][..., done:] = np.where(rest.wanted, logs, np.nan)
    cache.medians = medians
    progress("ranges")
    links = tuple(UpstreamLink(panel, counts) for counts in task.drivers.upstream if is_combined)
    return _combine(task, medians, links, hold_up=is_combined)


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


def _combine(task: Task, medians: dict[str, Floats], links: tuple[UpstreamLink, ...], hold_up: bool) -> Ensemble:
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
    return Ensemble(panel, task.wanted, np.array(fell_back), marginals, mean, first, links, rises)
