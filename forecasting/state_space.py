"""What exponential smoothing and ARIMA share: statsmodels fits each series once a year, and filters in between."""

import warnings
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from forenote.core.records import Floats, Ints
from forenote.core.windows import lag
from forenote.forecasting import features
from forenote.forecasting.forecaster import Task
from forenote.forecasting.panel import Panel

Candidate = Callable[[Floats], Any]
"""Makes a statsmodels state-space model of some figures."""

WINDOW_MONTHS = 72
EARLY_FITS = (8, 16)
"""A young series is also fitted on reaching these numbers of figures, so it need not wait for the new year."""


def medians(task: Task, candidates: Sequence[Candidate]) -> Floats:
    """For each series and year, the forecasts of the candidate with the best corrected AIC."""
    panel, result = task.panel, task.blank()
    yearly = panel.refits(12)
    for row in np.flatnonzero(task.wanted.any(axis=1)).tolist():
        one = panel.rows(np.array([row]))
        usual = [dict(features.season(one, step))["usual change"][0] for step in task.steps]
        columns = np.flatnonzero(task.wanted[row]) + task.first
        fitted = yearly[columns]
        for early in np.searchsorted(one.age[0], EARLY_FITS).tolist():
            fitted = np.where((fitted < early) & (early <= columns), early, fitted)
        for refit in np.unique(fitted).tolist():
            now = columns[fitted == refit]
            paths = _paths(one, candidates, refit, now, task.horizon)
            if paths is not None:
                result[:, row, now - task.first] = paths + _seasonality(one, refit) * np.array(usual)[:, now]
    return result


def _seasonality(one: Panel, refit: int) -> float:
    """How much of earlier years' changes has recurred, from 0 to 1. Seasonal states would take far longer to fit."""
    step = one.months(3)
    usual = dict(features.season(one, step))["usual change"][0, : max(refit - step + 1, 0)]
    change = np.nan_to_num(lag(one.logs, -step) - one.logs)[0, : len(usual)]
    return float(np.clip(usual @ change / (usual @ usual + 1), 0, 1))


def _paths(one: Panel, candidates: Sequence[Candidate], refit: int, columns: Ints, horizon: int) -> Floats | None:
    start = max(refit + 1 - one.months(WINDOW_MONTHS), 0)
    start += int(np.argmax(np.isfinite(one.logs[0, start:])))
    past = one.logs[0, start : refit + 1]
    if np.isfinite(past).sum() < EARLY_FITS[0] or np.nanstd(past) < 1e-6:
        return None
    centre = np.nanmean(past)
    fits = [fit for candidate in candidates if (fit := _fit(candidate, past - centre)) is not None]
    if not fits:
        return None
    _, candidate, parameters = min(fits, key=lambda fit: fit[0])
    filtered = candidate(one.logs[0, start : columns[-1] + 1] - centre).filter(parameters, return_ssm=True)
    state, paths = filtered.predicted_state[:, columns - start + 1], []
    for _ in range(horizon):
        paths.append(filtered.design[0, :, 0] @ state + centre)
        state = filtered.transition[:, :, 0] @ state
    return np.array(paths)


def _fit(candidate: Candidate, past: Floats) -> tuple[float, Candidate, Floats] | None:
    model = candidate(past)
    with warnings.catch_warnings():
        # Short and flat series often stop before convergence; a poor fit loses on AIC or on its past errors.
        warnings.simplefilter("ignore")
        try:
            fit = model.fit(disp=False, maxiter=25, cov_type="none")
        except (np.linalg.LinAlgError, ValueError):
            return None
        return (float(fit.aicc), candidate, fit.params) if np.isfinite(fit.aicc) else None
