"""ARIMA on the logs (Box and Jenkins 1970). Every order is differenced once, so that their AICs compare."""

from functools import partial
from typing import Any

from forenote.core.records import Floats
from forenote.forecasting import state_space
from forenote.forecasting.forecaster import Forecaster, Joins

ORDERS = ((0, 1, 1), (1, 1, 0), (1, 1, 1))


def _model(logs: Floats, order: tuple[int, int, int]) -> Any:
    # Importing statsmodels takes a second, which a large panel that never uses it should not pay.
    from statsmodels.tsa.statespace.sarimax import SARIMAX

    return SARIMAX(logs, order=order, concentrate_scale=True)


_paths = partial(state_space.paths, candidates=[partial(_model, order=order) for order in ORDERS])

FORECASTER = Forecaster("ARIMA", Joins.FEW_SERIES, partial(state_space.by_series, forecast=_paths))
