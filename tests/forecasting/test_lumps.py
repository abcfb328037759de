"""Running totals of lumpy series. All figures are invented or simulated."""

from pathlib import Path

import numpy as np

from forenote.api.forecasts import forecast
from forenote.core.periods import Frequency
from tests.support.forecasting import bands_of, forecast_of, table


def test_a_lumpy_quarter_is_near_what_past_quarters_brought():
    made = forecast(Path(__file__).parents[1] / "ingest/tables/cases/lumpy_weekly.csv", horizon=13)
    low, central, high = made.totals.iloc[-1][["q10", "q50", "q90"]]
    assert 320 <= central <= 440
    assert low <= 165 < 560 <= high < 900


def test_lumpy_totals_come_out_above_their_central_figure_about_half_the_time():
    rng = np.random.default_rng(2)
    counts = (rng.random((12, 200)) < 0.3) * rng.poisson(80, (12, 200)).astype(float)
    result = forecast_of(table(counts, Frequency.WEEK), 8, model="pooled", backtest=True)
    central = result.backtest.totals[:12, 104:-8, 7, 1]
    came = np.stack([counts[:, at + 1 : at + 9].sum(axis=1) for at in range(104, 192)], axis=1)
    assert 0.4 < (came > central).mean() < 0.6


def test_a_flow_that_has_stopped_is_not_lifted():
    counts = np.array([[*np.random.default_rng(2).poisson(80, 74), *[0] * 30]], float)
    [made] = forecast_of(table(counts, Frequency.WEEK), 13, model="pooled").forecasts.values()
    assert bands_of(made, total=True)[-1, 1] == bands_of(made)[:, 1].sum() < 80


def test_the_scenarios_of_a_lumpy_series_are_figures_that_it_has_had():
    made = forecast(Path(__file__).parents[1] / "ingest/tables/cases/lumpy_weekly.csv", horizon=13, model="naive")
    assert made.scenarios["p80"].between(50, 200).all() and (made.scenarios["p35"] < 10).all()
