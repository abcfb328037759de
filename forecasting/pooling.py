"""One table of cases from all series, for the models that learn from them together."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from forenote.core import periods
from forenote.core.records import Bools, Floats, Ints
from forenote.core.windows import lag
from forenote.forecasting import features
from forenote.forecasting.forecaster import Fits, Task
from forenote.forecasting.panel import FEWEST_FIGURES, Panel

TRAINING_YEARS = 12
CASES_A_PERIOD = 400
"""Of a large panel only a sample teaches the model."""
MOST_KEPT = 1_000_000
"""Cases, at about 200 bytes each."""

Inputs = dict[str, Floats]
Predict = Callable[[Inputs], Floats]


@dataclass(frozen=True, eq=False)
class Cases:
    """One row for each series and period that is learnt from or forecast, in order of period."""

    task: Task
    step: int
    row: Ints
    column: Ints
    inputs: Inputs
    change: Floats
    """The change in logs over the next `step` periods."""
    teaches: Bools
    wanted: Bools
    lot: Floats

    def rounds(self, months: int, most: int) -> Iterator[tuple[Ints, Ints]]:
        """For each refit, at most about `most` cases whose outcome was then known, and the cases it forecasts."""
        panel = self.task.panel
        teachers, wanted = np.flatnonzero(self.teaches), np.flatnonzero(self.wanted)
        fitted = panel.refits(months)[self.column[wanted]]
        for refit in np.unique(fitted).tolist():
            ago = refit - self.column[teachers]
            known = teachers[(ago >= self.step) & (ago <= TRAINING_YEARS * panel.frequency.per_year)]
            # Recent cases are likelier to be kept.
            lots = self.lot[known] * (1 + (refit - self.column[known]) / panel.frequency.per_year / 2)
            yield (
                (known[lots <= np.partition(lots, most)[most]] if len(known) > most else known),
                wanted[fitted == refit],
            )

    def of(self, which: Ints) -> Inputs:
        return {name: values[which] for name, values in self.inputs.items()}

    def place(self, medians: Floats, which: Ints, change: Floats) -> None:
        """Write forecast changes into a model's result."""
        row, column = self.row[which], self.column[which]
        medians[self.step - 1, row, column - self.task.first] = self.task.panel.logs[row, column] + change


def lots(panel: Panel) -> Floats:
    """A number between 0 and 1 for each series and period, which looks random and depends on nothing else."""
    ids = np.array([int(seed, 16) for seed in panel.seeds], np.uint64)
    mixed = ids[:, None] + periods.ordinal(panel.frequency, panel.periods).astype(np.uint64)
    for multiplier in (0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9):
        mixed = (mixed ^ (mixed >> np.uint64(31))) * np.uint64(multiplier)
    return np.asarray(mixed / 2.0**64, np.float64)


def sample(panel: Panel, lot: Floats) -> Bools:
    """The cells to learn from: active series with some history, thinned to about CASES_A_PERIOD."""
    active = np.isfinite(panel.counts) & (panel.level >= features.ACTIVE) & (panel.age >= FEWEST_FIGURES)
    return np.asarray(active & (lot * active.sum(axis=0) < CASES_A_PERIOD))


def cases(task: Task, lags: int = features.LAGS) -> Iterator[Cases]:
    """The table for each step ahead. Small ones are kept with the task, for its other models."""
    if lags in task.tables:
        yield from task.tables[lags]
        return
    panel, lot = task.panel, lots(task.panel)
    teaches = sample(panel, lot)
    wanted = np.pad(task.wanted, ((0, 0), (task.first, 0)))
    column, row = np.nonzero((teaches | wanted).T)
    neighbours, season = features.Neighbours(panel, row, column), features.Season(panel)

    def gathered(named: features.Named) -> Inputs:
        inputs = {}
        for name, values in named:
            inputs[name] = np.nan_to_num(values[row, column])
            if name in ("lag 1", "fast level", "slow level", "usual change", "season now"):
                inputs.update(neighbours.means(name, values))
        return inputs

    common, made = gathered(features.gaps(panel, lags)) | gathered(features.character(panel)), []
    for step in task.steps:
        change = (lag(panel.logs, -step) - panel.logs)[row, column]
        inputs = common | gathered(season.ahead(step))
        usable = teaches[row, column] & np.isfinite(change)
        yield (table := Cases(task, step, row, column, inputs, change, usable, wanted[row, column], lot[row, column]))
        if len(row) * task.horizon <= MOST_KEPT:
            made.append(table)
    if made:
        task.tables[lags] = made


@dataclass(frozen=True)
class PooledModel:
    """A forecaster's `medians`, from a way to learn changes from cases. Such a forecast can be attributed."""

    fit: Callable[[Inputs, Floats, Fits], Predict]
    fewest: int
    most: int
    """These two count the cases of one fit."""
    months: int = 12
    """Between refits."""
    lags: int = features.LAGS

    def refits(self, table: Cases) -> Iterator[tuple[Ints, Predict]]:
        """Each fit, after the cases that it forecasts."""
        for known, wanted in table.rounds(max(self.months, table.task.refit_months), self.most):
            if len(known) >= self.fewest:
                yield wanted, self.fit(table.of(known), table.change[known], table.task.fits)

    def __call__(self, task: Task) -> Floats:
        result = task.blank()
        for table in cases(task, self.lags):
            for wanted, predict in self.refits(table):
                table.place(result, wanted, predict(table.of(wanted)))
        return result


def fit_estimator(estimator: Any, inputs: Inputs, change: Floats, fits: Fits) -> Predict:
    """For anything with scikit-learn's `fit` and `predict`."""
    names = list(inputs)
    fitted = fits.fit(estimator, np.column_stack([inputs[name] for name in names]), change)
    return lambda present: np.asarray(fitted.predict(np.column_stack([present[name] for name in names])))
