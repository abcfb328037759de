"""Sums have forecasts of their own, reconciled with their parts'. Figures are simulated, but for one panel."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks import forecast_data
from benchmarks.forecast_totals import scores
from benchmarks.forecasts import cases
from forenote.api.forecasts import forecast
from forenote.api.planning import plan
from forenote.core.periods import Frequency
from forenote.forecasting.backtests import BacktestCache
from tests.support.forecasting import bands_of, forecast_of, seasonal_counts, table

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def skewed(number=20, length=80):
    """Each series' median is half of its mean, so the medians add up to far less than the total."""
    return np.exp(np.random.default_rng(3).normal(4, 1.2, (number, length))).round()


def test_the_total_of_skewed_parts_is_as_often_above_its_centre_as_below():
    result = forecast_of(table(skewed()), 3, light=True, backtest=True)
    whole = result.largest[0]
    _, _, held, above, beyond = scores(result, cases(result.table) & (np.arange(21) == whole)[:, None])
    assert 0.35 <= above <= 0.65 and held >= 0.7 and beyond <= 0.17
    parts = sum(result.forecasts[row].steps[0].q50 for row in result.parts[whole])
    assert result.forecasts[whole].steps[0].q50 > 1.3 * parts


def test_the_total_of_real_lumpy_weeks_beats_the_same_as_last_week(shared):
    result = forecast_of(forecast_data.yardstick(shared, "somalia"), 4, light=True)
    assert result.forecasts[result.largest[0]].backtest[-1].error_ratio < 0.9
    [total] = result.overall(sums=True)[-1:]
    assert total.total_held > 0.7 * total.total_cases


def test_calm_parts_still_add_up_to_their_sum_after_a_step():
    counts = np.random.default_rng(0).poisson([[400] * 30 + [2000] * 8] * 3)
    made = forecast_of(table(counts), 3, light=True).forecasts
    np.testing.assert_allclose(bands_of(made[3])[:, 1], sum(bands_of(made[row])[:, 1] for row in range(3)), rtol=0.06)


def test_a_sum_that_is_all_one_part_has_that_parts_centre():
    made = forecast_of(table([skewed(1, 40)[0], np.zeros(40)]), 2, light=True).forecasts
    np.testing.assert_array_equal(bands_of(made[2])[:, 1], bands_of(made[0])[:, 1])


def test_a_kept_backtest_changes_no_sum():
    counts, cache = seasonal_counts(1, 4, 30), BacktestCache({})
    forecast_of(table(counts[:, :-1]), 2, light=True, cache=cache)
    kept, fresh = (forecast_of(table(counts), 2, light=True, cache=own).forecasts for own in (cache, None))
    assert kept == fresh


@pytest.mark.parametrize(("others", "counted"), [([1000, 2000, 4000], True), ([1000, 1000, 1000], False)])
def test_a_doubted_part_counts_in_a_sum_that_is_rising_without_it(others, counted):
    counts = [[1000] * 30 + others, [1000] * 30 + others, [50] * 32 + [1500]]
    made = forecast_of(table(counts), 1, light=True).forecasts
    assert made[2].doubted == 1500
    assert (made[3].last, made[3].doubted) == ((9500, None) if counted else (2050, 1500))
    assert made[3].steps[0].q50 == pytest.approx(made[3].last, rel=0.1)


def test_beds_rest_on_the_totals_own_forecast():
    weeks = pd.date_range("2024-01-01", periods=80, freq="7D", name="week")
    arrivals = pd.DataFrame(skewed(10).T, weeks, [f"office {at}" for at in range(10)])
    long = arrivals.melt(var_name="office", value_name="arrivals", ignore_index=False).reset_index()
    beds = plan(long, stay="14d", horizon=6).rollup_occupancy["q50"].iloc[-1]
    assert beds == pytest.approx(2 * arrivals.sum(axis=1).median(), rel=0.2)
    assert beds > 1.3 * 2 * arrivals.median().sum()


def test_the_names_of_the_file_and_its_columns_change_no_figure(tmp_path: Path):
    months = pd.period_range("2022-01", periods=20, freq="M", name="month").astype(str)
    wide, found = pd.DataFrame(skewed(3, 20).T, months, ["North", "South", "East"]), []
    for name, label, count in (("a", "office", "arrivals"), ("arrivals final", "post", "people")):
        wide.melt(var_name=label, value_name=count, ignore_index=False).to_csv(file := tmp_path / f"{name}.csv")
        made, beds = forecast(file, model="pooled"), plan(file, "30d", 500, model="pooled")
        tables = (made.totals, made.rollup_totals, beds.rollup_occupancy)
        found.append([beds.likely_date, *(own[["q10", "q50", "q90"]].to_numpy().tolist() for own in tables)])
    assert found[0] == found[1] and found[0][0]


def test_a_late_part_does_not_pull_the_sums_own_forecast_down():
    counts = np.random.default_rng(1).poisson(1000, (3, 40)).astype(float)
    counts[0, -2:] = np.nan
    made = forecast_of(table(counts, Frequency.WEEK), 2, light=True).forecasts
    np.testing.assert_allclose(bands_of(made[3])[:, 1], 3000, rtol=0.03)
