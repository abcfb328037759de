"""The dynamic elastic net, after Carammia, Iacus and Wilkin (2022).

For each series and step ahead, a penalised regression on its own lags and its drivers' lagged changes, refitted every
quarter on a moving window. The penalty is chosen once a year on forward-chained folds.
"""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from sklearn import config_context
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import enet_path

from forenote.core.records import Floats, Ints
from forenote.core.windows import lag
from forenote.forecasting import features
from forenote.forecasting.forecaster import Forecaster, Joins, Task
from forenote.forecasting.panel import Panel

MIXING = 0.5
PENALTIES = np.array([1.2, 0.7, 0.45, 0.3, 0.2, 0.12, 0.06])
"""For inputs and outcome scaled to one."""
UNTESTED = 2
"""The penalty to use until there are enough cases for folds."""
FOLDS = 3
FEWEST_CASES = 12
FARTHEST = 4.0
"""An input counts as at most this many of its usual sizes."""


@dataclass(frozen=True, eq=False)
class Refit:
    """The columns that one fit forecasts from, and its forecasts in logs."""

    columns: Ints
    medians: Floats
    importance: Floats
    """For each driver, its share of the scaled coefficients' total size."""


def _fit(inputs: Floats, outcome: Floats, penalties: Floats, present: Floats) -> tuple[Floats, Floats]:
    """Scaled coefficients (inputs × penalties), and their forecasts for the `present` inputs."""
    scale = np.sqrt((inputs**2).mean(axis=0))
    scale[scale < 1e-12] = np.inf
    size = np.sqrt((outcome**2).mean()) + 1e-9
    past, now = (np.clip(values / scale, -FARTHEST, FARTHEST) for values in (inputs, present))
    with warnings.catch_warnings(), config_context(skip_parameter_validation=True):
        warnings.simplefilter("ignore", ConvergenceWarning)
        _, coefficients, _ = enet_path(
            np.asfortranarray(past),
            outcome / size,
            l1_ratio=MIXING,
            alphas=penalties,
            precompute=False,
            check_input=False,
            tol=1e-3,
        )
    return coefficients, now @ coefficients * size


def _penalty(inputs: Floats, change: Floats, known: Ints, step: int) -> int:
    if len(known) < 2 * FEWEST_CASES + step:
        return UNTESTED
    errors = np.zeros(len(PENALTIES))
    for fold in np.array_split(known[len(known) // 2 + step :], FOLDS):
        earlier = known[known + step <= fold[0]]
        _, forecasts = _fit(inputs[earlier], change[earlier], PENALTIES, inputs[fold])
        errors += np.abs(forecasts - change[fold, None]).sum(axis=0)
    return int(np.argmin(errors))


def windows(panel: Panel, driver_changes: Floats, step: int, columns: Ints) -> Iterator[Refit]:
    """The refits that forecast a panel of one series from `columns`."""
    logs, leads = panel.logs[0], panel.frequency.calendar.forecast.longest_lead
    own = [values[0] for _, values in (*features.gaps(panel), *features.Season(panel).ahead(step))]
    lagged = np.stack([lag(driver_changes, periods) for periods in range(leads)], axis=1)
    inputs = np.nan_to_num(np.vstack([own, lagged.reshape(-1, len(logs))]).T)
    change = lag(panel.logs, -step)[0] - logs
    cases = np.flatnonzero(np.isfinite(change))

    def known_at(column: int) -> Ints:
        return cases[(cases + step <= column) & (cases + step > column - panel.frequency.calendar.forecast.training)]

    quarterly, yearly = panel.refits(3)[columns], panel.refits(12)
    penalties: dict[int, int] = {}
    for refit in np.unique(quarterly).tolist():
        known, now, year = known_at(refit), columns[quarterly == refit], int(yearly[refit])
        if len(known) < FEWEST_CASES:
            continue
        if year not in penalties:
            penalties[year] = _penalty(inputs, change, known_at(year), step)
        coefficients, forecasts = _fit(inputs[known], change[known], PENALTIES[[penalties[year]]], inputs[now])
        sizes = np.abs(coefficients[:, 0])
        importance = sizes[len(own) :].reshape(-1, leads).sum(axis=1) / (sizes.sum() or 1)
        yield Refit(now, logs[now] + forecasts[:, 0], importance)


def medians(task: Task) -> Floats:
    result = task.blank()
    for row in np.flatnonzero(task.wanted.any(axis=1)).tolist():
        panel, changes = task.panel.rows(np.array([row])), task.drivers.changes[task.drivers.links[row]]
        for step in task.steps:
            for window in windows(panel, changes, step, np.flatnonzero(task.wanted[row]) + task.first):
                result[step - 1, row, window.columns - task.first] = window.medians
    return result


FORECASTER = Forecaster("dynamic elastic net", Joins.FEW_SERIES_OR_DRIVERS, medians)
