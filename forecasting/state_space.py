"""What the models of single series share: each series is fitted once a year, and filtered in between."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from forenote.core.periods import Frequency
from forenote.core.records import Floats, Ints
from forenote.core.windows import lag
from forenote.forecasting import features, leads
from forenote.forecasting.forecaster import Task
from forenote.forecasting.panel import Panel

Candidate = Callable[[Floats], Any]
"""Makes a statsmodels state-space model of some figures."""

WINDOW_MONTHS = 72
EARLY_FITS = (8, 16)
"""A young series is also fitted on reaching these numbers of figures, so it need not wait for the new year."""


@dataclass(frozen=True, eq=False)
class FitWindow:
    """One series, from the first period that a fit learns from to the last that it forecasts from."""

    frequency: Frequency
    logs: Floats
    signals: Floats
    """Those of its drivers, by period."""
    known: int
    """The fit may use this many periods."""
    origins: Ints
    horizon: int

    @cached_property
    def changes(self) -> Floats:
        return np.diff(self.logs, prepend=np.nan)

    @cached_property
    def leading(self) -> list[tuple[int, int]]:
        return leads.strongest(self.changes[: self.known], self.signals[:, : self.known], self.frequency)


def by_series(task: Task, forecast: Callable[[FitWindow], Floats], add_season: bool = True) -> Floats:
    """`forecast` gives steps × origins, in logs."""
    panel, result = task.panel, task.blank()
    yearly = panel.refits(12)
    for row in np.flatnonzero(task.wanted.any(axis=1)).tolist():
        own = panel.rows(np.array([row]))
        earlier = features.Season(own)
        usual = [earlier.usual_change(step)[0] for step in task.steps]
        signals = task.drivers.signals(row)
        columns = np.flatnonzero(task.wanted[row]) + task.first
        fitted = yearly[columns]
        for early in np.searchsorted(own.age[0], EARLY_FITS).tolist():
            fitted = np.where((fitted < early) & (early <= columns), early, fitted)
        for refit in np.unique(fitted).tolist():
            now = columns[fitted == refit]
            start = max(refit + 1 - own.memory(WINDOW_MONTHS), 0)
            start += int(np.argmax(np.isfinite(own.logs[0, start:])))
            past, span = own.logs[0, start : refit + 1], slice(start, now[-1] + 1)
            if np.isfinite(past).sum() < EARLY_FITS[0] or np.nanstd(past) < 1e-6:
                continue
            window = FitWindow(own.frequency, own.logs[0, span], signals[:, span], len(past), now - start, task.horizon)
            season = _seasonality(own, earlier, refit) * np.array(usual)[:, now] if add_season else 0
            result[:, row, now - task.first] = forecast(window) + season
    return result


def _seasonality(panel: Panel, earlier: features.Season, refit: int) -> float:
    """How much of earlier years' changes has recurred, from 0 to 1. Seasonal states would take far longer to fit."""
    step = panel.months(3)
    usual = earlier.usual_change(step)[0, : max(refit - step + 1, 0)]
    change = np.nan_to_num(lag(panel.logs, -step) - panel.logs)[0, : len(usual)]
    return float(np.clip(usual @ change / (usual @ usual + 1), 0, 1))


def paths(window: FitWindow, candidates: Sequence[Candidate]) -> Floats:
    """The forecasts of the candidate with the best corrected AIC."""
    past, ahead = window.logs[: window.known], np.full((window.horizon, len(window.origins)), np.nan)
    centre = np.nanmean(past)
    fits = [fit for candidate in candidates if (fit := _fit(candidate, past - centre)) is not None]
    if not fits:
        return ahead
    _, candidate, parameters = min(fits, key=lambda fit: fit[0])
    filtered = candidate(window.logs - centre).filter(parameters, return_ssm=True)
    state = filtered.predicted_state[:, window.origins + 1]
    for step in range(window.horizon):
        ahead[step] = filtered.design[0, :, 0] @ state + centre
        state = filtered.transition[:, :, 0] @ state
    return ahead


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
