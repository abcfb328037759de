"""The report's ranking of what drove a forecast."""

import numpy as np
import pytest

from forenote.forecasting import pooling
from forenote.forecasting.attribution import Influence, influence_of
from forenote.forecasting.drivers import Drivers
from forenote.forecasting.forecaster import Task
from forenote.reports import forecast_report
from forenote.reports.forecast_tables import ForecastDetails
from tests.support.forecasting import forecast_of, panel_of, table


def noise(seed, spread, months=49):
    return np.exp(np.random.default_rng(seed).normal(7, spread, (16, months)))


@pytest.mark.parametrize("model", ["combined", "forest"])
def test_a_peak_every_february_is_put_down_to_the_season(model):
    counts = (noise(0, 0.05) * np.where(np.arange(49) % 12 == 1, 2, 1)).round()
    result = forecast_of(panel_of(counts), 1, model=model)
    (first, people), *_ = result.influences(0)
    assert first is Influence.SEASON
    assert people == pytest.approx(result.forecasts[0].steps[0].q50 - counts[0, -1], rel=0.4)


def test_a_spike_is_expected_to_pass_and_a_sum_has_the_influences_of_its_parts():
    counts = noise(1, 0.2).round()
    counts[0, -1] = 2000
    result = forecast_of(table(counts), 1, model="pooled")
    found = dict(result.influences(0))
    assert found[Influence.RECENT] + found[Influence.LONG_RUN] < -600
    assert sum(found.values()) == pytest.approx(result.forecasts[0].steps[0].q50 - 2000, abs=60)
    ((total, parts),) = result.parts.items()
    for one, people in result.influences(total):
        assert people == pytest.approx(sum(dict(result.influences(part)).get(one, 0) for part in parts), abs=8)
    assert "What drove the forecast for February 2022" in forecast_report.html([ForecastDetails(result)], 0, "", [])


def test_the_ranking_does_not_pass_a_stand_in_off_as_the_latest_figure():
    counts = noise(4, 0.2).round()
    counts[0] *= 2
    counts[0, -1] = 500_000
    page = forecast_report.html([ForecastDetails(forecast_of(panel_of(counts), 1, model="pooled"))], 0, "", [])
    assert page.count("Starting from January 2022, without the possible data error") == 1


def test_a_model_that_is_not_pooled_claims_no_ranking():
    result = forecast_of(panel_of(noise(2, 0.2).round()), 1, model="drift")
    assert result.influences(0) == []
    assert "What drove" not in forecast_report.html([ForecastDetails(result)], 0, "", [])


def test_every_input_but_a_series_character_belongs_to_an_influence():
    panel = panel_of(noise(3, 0.2, 6))
    (cases,) = pooling.cases(Task(panel, Drivers.none(panel), 1, np.ones((16, 1), bool)), lags=12)
    unnamed = {name for name in cases.inputs if influence_of(name) is None}
    assert unnamed == {"size", "usual size", "volatility", "persistence", "zeros"}
