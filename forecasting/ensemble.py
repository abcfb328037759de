"""Run the forecasters over a panel, and weigh their medians by their errors on outcomes that were known by then."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from forenote.core.forecasts import Track
from forenote.core.records import MAX_VALUE, Bools, Floats, Ints
from forenote.core.windows import fading_mean, lag, trailing_mean, trailing_sum
from forenote.forecasting import calibration
from forenote.forecasting.calibration import HIGH, LOW, MIDDLE, Fan
from forenote.forecasting.drivers import Drivers
from forenote.forecasting.features import ACTIVE
from forenote.forecasting.forecaster import FEWEST_FIGURES, Joins, Task, forecasters
from forenote.forecasting.panel import Panel
from forenote.forecasting.settings import COMBINED, check_horizon, check_model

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
RECORD_MONTHS = 36


@dataclass(frozen=True, eq=False)
class TrackSums:
    """How past forecasts did, as sums over their cases: steps ahead × series."""

    cases: Floats
    held: Floats
    """Outcomes inside the 80% range."""
    error: Floats
    """Absolute errors in logs."""
    naive_error: Floats
    """The same for "same as last period"."""

    def tracks(self, rows: Sequence[int]) -> tuple[Track, ...]:
        """The record of some series together, at each horizon that has one."""
        sums = (
            values[:, rows].sum(axis=1).tolist() for values in (self.cases, self.held, self.error, self.naive_error)
        )
        return tuple(
            Track(step, int(cases), int(held), round(error / naive, 3) if naive else None)
            for step, (cases, held, error, naive) in enumerate(zip(*sums, strict=True), start=1)
            if cases
        )


@dataclass(frozen=True, eq=False)
class Outlook:
    panel: Panel
    """Cut to the periods at which forecasts were made."""
    model: str
    made: Bools
    """Where a forecast was made."""
    fell_back: Bools
    """Steps × the same: where the chosen model had too little to go on, and "same as last period" stands in."""
    periods: tuple[Fan, ...]
    totals: tuple[Fan, ...]
    """For the sum over the first 1, 2, ... periods ahead."""
    current: Ints
    """The series that have a forecast for the future."""
    weights: dict[str, Floats]
    """Each model's share in each series' latest forecast, averaged over the steps."""

    @property
    def horizon(self) -> int:
        return len(self.periods)

    def quantiles(self, row: Ints, column: Ints) -> Floats:
        """Cases × steps × LEVELS."""
        return np.stack([fan.quantiles(row, column) for fan in self.periods], axis=1)

    def total_quantiles(self, row: Ints, column: Ints) -> Floats:
        """The same for the running total, which cannot be less than an earlier total or than one of its parts."""
        totals = np.stack([fan.quantiles(row, column) for fan in self.totals], axis=1)
        return np.maximum.accumulate(np.maximum(totals, self.quantiles(row, column)), axis=1)

    def model_at(self, row: int, column: int, step: int) -> str:
        return "naive" if self.fell_back[step - 1, row, column] else self.model

    def record(self) -> TrackSums:
        """The forecasts of the past three years, against what followed."""
        panel = self.panel
        recent = np.arange(len(panel.periods)) > panel.last[:, None] - panel.months(RECORD_MONTHS)
        sums = []
        for step, fan in enumerate(self.periods, start=1):
            truth = lag(panel.counts, -step)
            row, column = np.nonzero(self.made & recent & np.isfinite(truth))
            given, outcome = fan.quantiles(row, column), truth[row, column]
            held = (given[:, LOW] <= outcome) & (outcome <= given[:, HIGH])
            errors = (
                np.abs(np.log1p(one) - np.log1p(outcome)) for one in (given[:, MIDDLE], panel.counts[row, column])
            )
            sums.append([np.bincount(row, values, len(panel.series)) for values in (None, held, *errors)])
        return TrackSums(*np.array(sums, np.float64).transpose(1, 0, 2))


def outlook(
    panel: Panel,
    horizon: int,
    drivers: Drivers | None = None,
    model: str = COMBINED,
    backtest: bool = False,
    progress: Callable[[str], object] = lambda _: None,
) -> Outlook:
    """Forecast from every period, or without `backtest` from just as many as the latest forecasts depend on."""
    check_horizon(panel.frequency, horizon)
    check_model(model)
    made = np.isfinite(panel.counts) & (panel.age >= FEWEST_FIGURES)
    memory = panel.months(MEMORY_MONTHS + calibration.SCALE_MONTHS + calibration.POOL_MONTHS) + 3 * horizon
    oldest = int(panel.last[forecastable(panel)].min(initial=len(panel.periods) - 1))
    first = 0 if backtest else max(oldest - memory, 0)
    task = Task(panel, drivers or Drivers.none(panel), horizon, made[:, first:])
    # The matrices are small: more threads only wait for each other, and would compete with the alerts.
    with threadpool_limits(limits=1):
        medians = {}
        for name, wanted in _members(task, model).items():
            progress(forecasters()[name].title)
            logs = np.clip(forecasters()[name].medians(replace(task, wanted=wanted)), 0, np.log1p(MAX_VALUE))
            medians[name] = np.where(wanted, logs, np.nan)
        progress("ranges")
        return _assemble(task, model, medians)


def forecastable(panel: Panel) -> Ints:
    """The series with enough figures, less those that have been silent for a year and so have ended."""
    alive = panel.last >= len(panel.periods) - 1 - panel.frequency.per_year
    return np.flatnonzero(alive & (panel.age[:, -1] >= FEWEST_FIGURES))


def _members(task: Task, model: str) -> dict[str, Bools]:
    """Where each model is asked. It depends only on what was known then, like everything else."""
    if model != COMBINED:
        return {model: task.wanted}
    panel = task.panel
    few = np.broadcast_to((panel.age > 0).sum(axis=0) <= FEW_SERIES, panel.counts.shape)
    begun = np.cumsum(np.isfinite(task.drivers.values), axis=1) > 0
    driven = np.array([begun[rows].any(axis=0) for rows in task.drivers.links]) & (panel.level >= ACTIVE)
    joins = {Joins.ALWAYS: np.ones_like(few), Joins.FEW_SERIES: few, Joins.FEW_SERIES_OR_DRIVERS: few | driven}
    members = {name: task.wanted & joins[one.joins][:, task.first :] for name, one in forecasters().items()}
    return {name: wanted for name, wanted in members.items() if wanted.any()}


def _assemble(task: Task, model: str, medians: dict[str, Floats]) -> Outlook:
    panel, level = task.panel.since(task.first), task.panel.level[:, task.first :]
    latest = (np.arange(len(panel.series)), panel.last)
    shares = {name: np.zeros(len(panel.series)) for name in medians}
    periods, totals, fell_back = [], [], []
    forecast_sum, outcome_sum = np.zeros((2, *panel.counts.shape))
    for step in task.steps:
        centre = np.full(panel.counts.shape, 0.0 if medians else np.nan)
        for name, weight in weights(panel, level, medians, step).items():
            centre += weight * np.nan_to_num(medians[name][step - 1])
            shares[name] += np.nan_to_num(weight[latest]) / task.horizon
        fell_back.append(task.wanted & np.isnan(centre))
        centre = np.where(fell_back[-1], panel.logs, centre)
        forecast_sum += np.expm1(centre)
        outcome_sum += lag(panel.counts, step - 1)
        periods.append(calibration.calibrate(panel, centre, panel.logs, step))
        totals.append(calibration.calibrate(panel, np.log1p(forecast_sum), np.log1p(outcome_sum), step))
    current = forecastable(task.panel)
    return Outlook(panel, model, task.wanted, np.array(fell_back), tuple(periods), tuple(totals), current, shares)
