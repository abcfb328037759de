"""The default forecast on simulated series: its skill, its ranges and its capacity figures."""

from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingRegressor

from forenote.core import periods
from forenote.core.errors import InputError, SettingsError
from forenote.core.forecasts import Track
from forenote.core.periods import Frequency
from forenote.core.records import Observations, Series, Status
from forenote.forecasting.backtests import BacktestCache
from forenote.forecasting.calibration import LEVELS
from forenote.forecasting.panel import panels
from forenote.forecasting.paths import chance_above
from forenote.reports import forecast_words
from tests.support.forecasting import START, bands_of, forecast_of, panel_of, seasonal_counts, table


@pytest.fixture(scope="module")
def seasonal():
    return forecast_of(panel_of(seasonal_counts(5, 30, 84)), 3, backtest=True)


def test_the_default_beats_same_as_last_period_and_its_ranges_hold_four_times_in_five(seasonal):
    tracks = seasonal.tracks(range(30))
    assert tracks[0].error_ratio < 0.9 and tracks[2].error_ratio < 0.7
    assert all(0.76 < track.held / track.cases < 0.87 for track in tracks)


def test_the_range_of_the_running_total_holds_as_often(seasonal):
    track = seasonal.tracks(range(30))[2]
    assert 0.76 < track.total_held / track.total_cases < 0.87


def test_weight_goes_to_the_models_that_were_right(seasonal):
    np.testing.assert_allclose(sum(seasonal.ensemble.weights.values()), 1)
    assert (seasonal.ensemble.weights["pooled"] > 5 * seasonal.ensemble.weights["naive"]).all()


def test_the_latest_forecast_is_the_same_with_and_without_a_backtest():
    panel = panel_of(seasonal_counts(6, 9, 110))
    latest, whole = (forecast_of(panel, 1, backtest=backtest) for backtest in (False, True))
    assert len(latest.table.periods) < len(whole.table.periods)
    assert [one.steps for one in latest.forecasts.values()] == [one.steps for one in whole.forecasts.values()]


def test_a_lasting_tripling_is_not_expected_to_vanish():
    counts = seasonal_counts(7, 1, 40)[0].mean() * np.random.default_rng(7).lognormal(0, 0.1, 40).round(2)
    counts[-3:] *= 3
    result = forecast_of(panel_of(counts), 3)
    assert (bands_of(result.forecasts[0])[:, 1] > 2.3 * counts[:-3].mean()).all()


@pytest.mark.parametrize("rise", [[310], [310, 700], [310, 320, 300]])
def test_right_after_a_break_the_range_is_wide_and_reaches_to_the_new_level(rise):
    calm = 120 + np.random.default_rng(0).integers(-9, 10, 60)
    result = forecast_of(panel_of([*calm, *rise], Frequency.WEEK), 2)
    before, after = result.backtest.periods[0, [59, 59 + len(rise)]]
    assert (after[:, 0] < rise[-1]).all() and (after[:, 2] > 0.95 * rise[-1]).all()
    assert (after[:, 2] / after[:, 0] > before[:, 2] / before[:, 0]).all()


def test_a_model_with_too_little_to_go_on_says_that_same_as_last_period_stood_in():
    result = forecast_of(panel_of([40, 50, 45, 60, 52]), 1, model="arima")
    assert result.model_at(0, 4, 1) == "naive"
    assert result.forecasts[0].steps[0].q50 == 52


def test_a_late_series_is_forecast_from_its_own_last_period_and_an_ended_one_is_not():
    counts = seasonal_counts(8, 3, 40)
    counts[1, -2:] = counts[2, 20:] = np.nan
    made = forecast_of(panel_of(counts), 2, model="pooled").forecasts
    assert {row: periods.label(Frequency.MONTH, one.made_at) for row, one in made.items()} == {
        0: "2021-04",
        1: "2021-02",
    }


def test_the_chance_of_passing_a_capacity_follows_the_quantiles():
    quantiles = 1000 * LEVELS
    assert [round(chance_above(quantiles, capacity), 2) for capacity in (0, 100, 500, 900, 1e6)] == [
        0.99, 0.9, 0.5, 0.1, 0.01,
    ]  # fmt: skip


@pytest.mark.parametrize(("horizon", "model", "message"), [(19, "naive", "1 to 18 months"), (1, "ets2", '"ets"')])
def test_a_wrong_horizon_or_model_is_refused(horizon, model, message):
    with pytest.raises(SettingsError, match=message):
        forecast_of(panel_of([1, 2, 3, 4]), horizon, model=model)


def test_days_are_summed_to_complete_weeks_from_monday():
    days = np.ones(33)
    days[14] = np.nan
    (panel,) = panels(table(days, Frequency.DAY, start=START + 2))
    assert periods.labels(panel.frequency, panel.periods).tolist() == [
        "2018-01-08",
        "2018-01-15",
        "2018-01-22",
        "2018-01-29",
    ]
    np.testing.assert_array_equal(panel.counts, [[7, np.nan, 7, 7]])


def test_partial_and_withheld_figures_are_gaps_and_weeks_keep_their_own_weekday():
    monday, sunday = (Series("simulated", name, Frequency.WEEK) for name in ("a", "b"))
    weeks, statuses = START + 7 * np.arange(4), [Status.OK, Status.WITHHELD, Status.OK, Status.PARTIAL]
    both = Observations.concat(
        [Observations.of(monday, weeks, [9, np.nan, 8, 2], statuses), Observations.of(sunday, weeks - 1, [1, 2, 3, 4])]
    )
    made = {panel.series: panel for panel in panels(both)}
    np.testing.assert_array_equal(made[monday,].counts, [[9, np.nan, 8]])
    np.testing.assert_array_equal(made[sunday,].periods, weeks - 1)


def test_a_stray_date_that_would_make_a_huge_matrix_is_refused():
    series = [Series("simulated", str(at), Frequency.WEEK) for at in range(300)]
    far = np.where(np.arange(300) == 0, 7 * 40_000, 0)
    with pytest.raises(InputError, match="check the dates"):
        panels(Observations.build(series, range(300), START + far, np.ones(300)))


def test_a_series_that_has_just_grown_a_thousandfold_is_not_given_room_to_do_so_again():
    made = forecast_of(panel_of([50, 4, 51] * 12 + [90_000, 200_000]), 3, model="naive").forecasts[0]
    assert 250_000 < made.steps[0].q90 < made.steps[-1].q90 < 800_000 and made.steps[0].q10 > 20_000


def test_a_cached_backtest_changes_no_result_whatever_changes_in_the_figures(monkeypatch):
    counts, cache, fitted = seasonal_counts(9, 12, 101), BacktestCache({}), []
    counts[0, :98] = counts[1, 96:99] = np.nan
    revised = counts.copy()
    revised[2, 97] *= 3
    fit = HistGradientBoostingRegressor.fit
    monkeypatch.setattr(HistGradientBoostingRegressor, "fit", lambda *given: fitted.append(1) or fit(*given))
    # A new period; a new series; the cut moves on a year; nothing new; a revision; a series gone.
    for turn, figures in enumerate(
        (counts[:, :97], counts[:, :98], counts[:, :99], counts, counts, revised, revised[:-1])
    ):
        fresh = forecast_of(table(figures), 1)
        assert fresh.forecasts
        fitted.clear()
        kept = forecast_of(table(figures), 1, cache=cache)
        assert kept.forecasts == fresh.forecasts
        assert kept.risk.skill == pytest.approx(fresh.risk.skill, nan_ok=True)
        assert turn not in (1, 2) or not fitted


@pytest.mark.parametrize(("held", "cases", "warned"), [(29, 36, False), (20, 36, True), (2, 6, False)])
def test_a_total_whose_range_held_far_too_rarely_says_so(held, cases, warned):
    made = forecast_of(panel_of([100] * 20), 2, model="naive").forecasts[0]
    tracks = (Track(1, 36, 30, 1.0, 36, 30), Track(2, 36, 30, 1.0, cases, held))
    assert ("well short of 80%" in forecast_words.describe(replace(made, backtest=tracks))) is warned
