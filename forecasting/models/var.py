"""A vector autoregression over the changes of a series and of its strongest drivers, refitted once a year.

A ridge that tightens with the lag holds it near a random walk, as the Minnesota prior does. A faster driver can also
enter by half-periods. Without drivers it is an autoregression.
"""

from functools import partial

import numpy as np
from sklearn.linear_model import ridge_regression

from forenote.core.records import Floats
from forenote.core.windows import lag
from forenote.forecasting import state_space
from forenote.forecasting.forecaster import Forecaster, Joins
from forenote.forecasting.state_space import FitWindow

RIDGE = 8.0
"""At the first lag, for changes scaled to one."""


def _paths(window: FitWindow) -> Floats:
    changes = np.vstack([window.changes, window.signals[[signal for signal, _ in window.leading]]])
    scale = np.sqrt((np.nan_to_num(changes[:, : window.known]) ** 2).mean(axis=1, keepdims=True)) + 1e-9
    scaled, lags = np.nan_to_num(changes / scale), np.arange(window.frequency.calendar.forecast.longest_lead)
    # Periods × lags × variables.
    states = np.nan_to_num(np.stack([lag(scaled, ago).T for ago in lags.tolist()], axis=1))
    freedom = np.repeat(1 / (1 + lags[:, None]), len(changes), axis=1)
    for variable, (_, lead) in enumerate(window.leading, start=1):
        freedom[lead - 1, variable] = 1
    cases = np.flatnonzero(np.isfinite(window.changes[1 : window.known]))
    if not len(cases):
        return np.full((window.horizon, len(window.origins)), np.nan)
    fitted = ridge_regression((states[cases] * freedom).reshape(len(cases), -1), scaled.T[cases + 1], RIDGE)
    coefficients = fitted.reshape(len(changes), *freedom.shape) * freedom
    state, ahead = states[window.origins], []
    for _ in range(window.horizon):
        following = np.einsum("olv,wlv->ow", state, coefficients)
        state = np.concatenate([following[:, None], state[:, :-1]], axis=1)
        ahead.append(following[:, 0] * scale[0])
    return np.asarray(window.logs[window.origins] + np.cumsum(ahead, axis=0))


FORECASTER = Forecaster("vector autoregression", Joins.NEVER, partial(state_space.by_series, forecast=_paths))
