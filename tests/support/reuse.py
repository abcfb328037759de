"""Service tests share one calm history. Forecasting it and drawing it cost most, and both are pure."""

import pickle
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import replace
from functools import partial
from unittest.mock import patch

from jinja2.utils import LRUCache

from forenote.alerts import compose
from forenote.forecasting import results, state_space
from forenote.forecasting.backtests import BacktestCache
from forenote.reports import language

KEPT_FORECASTS = 100

_forecast_table, _fit, _picture = results.forecast_table, state_space._fit, compose._picture
_forecasts, _fits, _pictures = LRUCache(KEPT_FORECASTS), {}, {}


@contextmanager
def reusing():
    """Within it, a process makes the same forecast, fit or picture only once. No result changes.

    A test's own stand-in for `forecast_table` stays in place.
    """
    forecast = _reused_forecast if results.forecast_table is _forecast_table else results.forecast_table
    with (
        patch.object(results, "forecast_table", forecast),
        patch.object(state_space, "_fit", _reused_fit),
        patch.object(compose, "_picture", _reused_picture),
    ):
        yield


def _reused_forecast(table, request, drivers=None, rollups=(), progress=lambda _: None, complete=True, cache=None):
    """The caller's cache is left as the forecast would have left it."""
    answers = [(request.capacities(series), request.wanted(series)) for series in table.series]
    key = pickle.dumps((table, replace(request, capacities=None, wanted=None), answers, drivers, rollups, complete))
    cache = cache or BacktestCache()
    if (found := _forecasts.get(key)) is None:
        made = _forecast_table(table, request, drivers, rollups, progress, complete, cache)
        _forecasts[key] = made, deepcopy(cache)
        return made
    made, left = found
    vars(cache).update(vars(deepcopy(left)))
    return made


def _reused_fit(candidate, past):
    if (key := (candidate, past.tobytes())) not in _fits:
        fit = _fit(candidate, past)
        if not isinstance(candidate, partial):  # A closure is never seen again.
            return fit
        _fits[key] = fit
    return _fits[key]


def _reused_picture(charts):
    if (key := (language._in_force.get(), pickle.dumps(charts))) not in _pictures:
        _pictures[key] = _picture(charts)
    return _pictures[key]
