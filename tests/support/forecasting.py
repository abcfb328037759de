"""Simulated counts and drivers for the forecast tests."""

import numpy as np

from forenote.core import periods, rollups
from forenote.core.periods import Frequency
from forenote.core.records import Observations, Series
from forenote.forecasting.panel import panels
from forenote.forecasting.results import ForecastRequest, forecast_table

START = periods.parse("2018-01-01")  # a Monday


def table(values, frequency=Frequency.MONTH, dataset="simulated", start=START, series=None):
    """Observations from a series × periods matrix, with no row where it is NaN."""
    values = np.atleast_2d(np.asarray(values, float))
    series = series or [Series(dataset, "people", frequency, (("office", f"no {at}"),)) for at in range(len(values))]
    row, column = np.nonzero(np.isfinite(values))
    return Observations.build(series, row, periods.shift(frequency, start, column), values[row, column])


def panel_of(values, frequency=Frequency.MONTH):
    (panel,) = panels(table(values, frequency))
    return panel


def forecast_of(figures, horizon, drivers=None, cache=None, **asked):
    """The forecast of a panel, or of observations and their derived sums."""
    if not isinstance(figures, Observations):
        return forecast_table(figures, ForecastRequest(horizon, **asked), drivers)
    (panel,) = panels(Observations.concat([figures, rollups.derive(figures)]))
    return forecast_table(panel, ForecastRequest(horizon, **asked), drivers, rollups.plan(figures.series), cache=cache)


def bands_of(forecast, total=False):
    """Steps × q10, q50 and q90."""
    names = [f"total_{name}" if total else name for name in ("q10", "q50", "q90")]
    return np.array([[getattr(step, name) for name in names] for step in forecast.steps])


def wandering(rng, number, length, step=0.2, memory=0.9):
    """Logs that drift and slowly return."""
    logs = np.zeros((number, length))
    for at in range(1, length):
        logs[:, at] = memory * logs[:, at - 1] + rng.normal(0, step, number)
    return logs


def seasonal_counts(seed, number, length, year=12):
    rng = np.random.default_rng(seed)
    season = 0.4 * np.sin(2 * np.pi * np.arange(length) / year)
    mean = np.exp(rng.uniform(4, 7, (number, 1)) + season + wandering(rng, number, length, 0.1))
    return rng.negative_binomial(30, 30 / (30 + mean)).astype(float)


def driven(seed, length, lag, noise_drivers=0):
    """A count that follows the first of some drivers `lag` periods later, and those drivers."""
    rng = np.random.default_rng(seed)
    logs = wandering(rng, 1 + noise_drivers, length + lag, 0.3)
    counts = rng.poisson(np.exp(6 + 0.8 * logs[0, :length] + wandering(rng, 1, length, 0.12)[0]))
    return counts.astype(float), 100 * np.exp(logs[:, lag:])


def corridor(seed, linked=True, length=60):
    """Six nationalities at a border, and at two offices that they reach two months later if the two are `linked`."""
    rng, codes = np.random.default_rng(seed), ["SY", "AF", "IQ", "ER", "SO", "SD"]
    logs, other = (wandering(rng, len(codes), length + 2, 0.3) for _ in range(2))
    later = np.exp(7 + (logs if linked else other)[:, :length] + wandering(rng, len(codes), length, 0.1))
    border = [Series("border", "people", Frequency.MONTH, (("origin", code),), origin=code) for code in codes]
    offices = [
        Series("offices", "people", Frequency.MONTH, (("office", name), ("origin", code)), origin=code)
        for name in ("North", "South")
        for code in codes
    ]
    arrived = np.vstack([0.75 * later, 0.25 * later]).round()
    return table(np.exp(7 + logs[:, 2:]).round(), series=border), table(arrived, series=offices)
