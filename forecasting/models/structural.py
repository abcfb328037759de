"""A structural model (Harvey 1989): a level, a trend, a season and the drivers that led, refitted once a year.

It has the parts of a Bayesian structural time series, but is fitted by maximum likelihood on screened drivers.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from forenote.core.records import Floats
from forenote.core.windows import lag
from forenote.forecasting import state_space
from forenote.forecasting.forecaster import Forecaster, Joins
from forenote.forecasting.state_space import FitWindow

FEWEST_YEARS = 2
"""With less, a trend cannot be told from a season, and there is only a level."""
HARMONICS = 2


def _regression(window: FitWindow) -> Floats:
    """Steps ahead from 0 × periods: what the drivers add to the logs. A driver is taken to stay as it last was."""
    effect = np.zeros((window.horizon + 1, len(window.logs)))
    if window.leading:
        # The level wanders, so the slopes are those between changes.
        moves = np.nan_to_num([lag(window.signals, lead)[signal] for signal, lead in window.leading])
        cases = np.flatnonzero(np.isfinite(window.changes[: window.known]))
        slopes, levels = np.linalg.lstsq(moves.T[cases], window.changes[cases])[0], np.nancumsum(window.signals, axis=1)
        for slope, (signal, lead) in zip(slopes, window.leading, strict=True):
            effect += slope * np.nan_to_num([lag(levels, max(lead - step, 0))[signal] for step in range(len(effect))])
    return effect


def _paths(window: FitWindow) -> Floats:
    # Importing statsmodels takes a second, which a large panel that never uses it should not pay.
    from statsmodels.tsa.statespace.structural import UnobservedComponents

    year = window.frequency.per_year

    def model(logs: Floats) -> Any:
        if np.isfinite(logs[: window.known]).sum() < FEWEST_YEARS * year:
            return UnobservedComponents(logs, "local level")
        season = [{"period": year, "harmonics": HARMONICS}]
        return UnobservedComponents(logs, "local linear trend", freq_seasonal=season, stochastic_freq_seasonal=[False])

    effect = _regression(window)
    return state_space.paths(replace(window, logs=window.logs - effect[0]), [model]) + effect[1:, window.origins]


FORECASTER = Forecaster(
    "structural model", Joins.NEVER, partial(state_space.by_series, forecast=_paths, add_season=False)
)
