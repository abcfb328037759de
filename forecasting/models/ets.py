"""Exponential smoothing of the logs, with a level alone or with a damped trend (Hyndman et al. 2008)."""

from functools import partial
from typing import Any

from forenote.core.records import Floats
from forenote.forecasting import state_space
from forenote.forecasting.forecaster import Forecaster, Joins


def _model(logs: Floats, trend: bool) -> Any:
    # Importing statsmodels takes a second, which a large panel that never uses it should not pay.
    from statsmodels.tsa.statespace.exponential_smoothing import ExponentialSmoothing

    start = {"initial_level": logs[0]} | ({"initial_trend": 0.0} if trend else {})
    return ExponentialSmoothing(logs, trend=trend, damped_trend=trend, initialization_method="known", **start)


_paths = partial(state_space.paths, candidates=[partial(_model, trend=trend) for trend in (False, True)])

FORECASTER = Forecaster("exponential smoothing", Joins.FEW_SERIES, partial(state_space.by_series, forecast=_paths))
