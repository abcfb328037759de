"""Each challenger finds, in simulated counts, the thing that it is there for."""

from dataclasses import replace

import numpy as np
import pytest

from forenote.core import periods
from forenote.core.errors import SettingsError
from forenote.core.periods import Frequency
from forenote.core.windows import lag
from forenote.forecasting import settings
from forenote.forecasting.drivers import Drivers, drivers_for
from forenote.forecasting.forecaster import Task, forecasters
from forenote.forecasting.models.hierarchical import persistence
from tests.support.forecasting import START, driven, panel_of, seasonal_counts, table, wandering


def medians(model, panel, last, horizon=1, drivers=None):
    task = Task(panel, drivers or Drivers.none(panel), horizon, np.isfinite(panel.counts[:, -last:]))
    return forecasters()[model].medians(task)


def error_ratio(model, panel, last, step=1, drivers=None):
    """Over the error of "same as last period"."""
    logs = panel.logs[:, -last:]
    said, truth = medians(model, panel, last, step, drivers)[-1, :, :-step], lag(logs, -step)[:, :-step]
    return np.abs(said - truth).mean() / np.abs(logs[:, :-step] - truth).mean()


@pytest.mark.parametrize("model", ["forest", "svr", "cnn-lstm", "hierarchical"])
def test_a_panel_teaches_that_jumps_do_not_last(model):
    panel = panel_of(np.exp(np.random.default_rng(0).normal(6, 0.3, (20, 48))).round())
    assert error_ratio(model, panel, 12) < 0.85  # The best possible is 0.71.


def test_the_structural_model_finds_a_season():
    assert error_ratio("structural", panel_of(seasonal_counts(0, 3, 84)), 24, step=3) < 0.85


@pytest.mark.parametrize("model", ["var", "structural"])
def test_a_leading_driver_is_found_among_noise(model):
    counts, indices = driven(0, 96, lag=2, noise_drivers=5)
    panel, given = panel_of(counts), table(indices, dataset="searches")
    drivers = drivers_for(panel, given, links=[[one.id for one in given.series]])
    for step in (1, 2):
        assert error_ratio(model, panel, 36, step, drivers) < 0.75 * error_ratio(model, panel, 36, step)


def test_a_daily_driver_tells_the_var_more_than_its_monthly_mean():
    """The count follows the second half of the month before."""
    halves = np.exp(np.random.default_rng(0).normal(6, 0.4, (96, 2)))
    lengths = np.diff(periods.shift(Frequency.MONTH, START, np.arange(97)))
    days = np.concatenate([np.repeat(pair, [length - 15, 15]) for pair, length in zip(halves, lengths, strict=True)])
    panel, given = panel_of(lag(halves[None, :, 1], 1).round().clip(1)), table(days, Frequency.DAY, "searches")
    drivers = drivers_for(panel, given, links=[[given.series[0].id]])
    means_only = replace(drivers, closing=drivers.closing * np.nan)
    assert error_ratio("var", panel, 36, drivers=drivers) < 0.85 * error_ratio("var", panel, 36, drivers=means_only)


def test_a_short_series_gets_the_persistence_of_its_panel():
    rng = np.random.default_rng(0)
    short = np.append(np.full(69, np.nan), [0.1, -0.1, 0.2])
    for memory in (0.2, 0.9):
        panel = panel_of(np.exp(6 + np.vstack([wandering(rng, 30, 72, memory=memory), short])))
        assert persistence(panel, np.full(panel.logs.shape, 6.0))[-1, -1] == pytest.approx(memory, abs=0.07)


def test_the_grey_model_carries_on_growth_from_four_figures_but_not_a_jump():
    panel = panel_of([[1000, 1100, 1210, 1331], [800, 400, 200, 100], [10, 10, 10, 900], [1000, 900, 810, 729]])
    growth, halving, jump, decay = np.expm1(medians("grey", panel, 1, horizon=2)[..., 0].T)
    np.testing.assert_allclose([growth, decay], [[1464, 1611], [656, 590]], rtol=0.005)
    assert np.isnan([halving, jump]).all()


def test_without_its_extra_the_network_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr(settings, "find_spec", lambda _: None)
    with pytest.raises(SettingsError, match=r"needs Keras and JAX.*\[neural\]"):
        settings.check_model("cnn-lstm")
    with pytest.raises(ValueError, match="needs Keras and JAX"):
        settings.ForecastSettings(model="cnn-lstm")
    settings.check_model("forest")
