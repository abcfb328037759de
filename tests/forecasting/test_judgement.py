"""Scenarios, experts' ranges and nowcasts."""

import numpy as np
import pytest
from scipy import stats

from forenote.core import periods
from forenote.core.errors import InputError
from forenote.core.forecasts import Opinion
from forenote.core.periods import Frequency
from forenote.core.records import Observations, Series, Status
from forenote.forecasting.experts import assign, judge
from forenote.forecasting.panel import panels
from forenote.forecasting.scenarios import scenarios
from tests.support.forecasting import START, forecast_of, panel_of, seasonal_counts, table

DAY, WEEK, MONTH = Frequency.DAY, Frequency.WEEK, Frequency.MONTH


def test_scenarios_apply_percentiles_of_the_past_six_years_changes():
    counts = seasonal_counts(1, 1, 100)[0]
    counts[:20] = 1e6
    recent = counts[-73:] + 1
    expected = recent[-1] * np.percentile(recent[3:] / recent[:-3], [20, 35, 50, 65, 80]) - 1
    np.testing.assert_allclose(scenarios(panel_of(counts), 0, 3)[2], expected, atol=1)
    assert scenarios(panel_of(counts[-10:]), 0, 3) is None


def test_one_experts_range_is_the_prior_until_counts_arrive():
    judged = judge(panel_of([100] * 12), 0, [Opinion("A", 200, 900)])
    assert judged.prior[[0, 2]].tolist() == [200, 900] and judged.seen == 0
    np.testing.assert_array_equal(judged.updated, judged.prior)


def test_only_the_last_round_counts_and_weights_pull_the_pool():
    opinions = [Opinion("A", 100, 120, 9, round=2), Opinion("A", 5000, 6000, 9), Opinion("B", 1000, 1200)]
    judged = judge(panel_of([100] * 12), 0, opinions)
    assert judged.weights.tolist() == [0.9, 0.1] and 100 < judged.prior[1] < 120


def test_new_counts_update_the_prior_as_a_gamma_poisson_model_does():
    low, high = stats.gamma.ppf([0.1, 0.9], 20, scale=10)
    judged = judge(panel_of([300] * 12), 0, [Opinion("A", low, high, start=periods.after(MONTH, START, 10))])
    np.testing.assert_allclose(judged.updated, stats.gamma.ppf([0.1, 0.5, 0.9], 20 + 600, scale=1 / 2.1), atol=0.5)


def test_counts_move_weight_to_the_expert_who_foresaw_them_and_noisy_ones_move_it_less():
    since = periods.after(MONTH, START, 10)
    opinions = [Opinion("A", 100, 200, start=since), Opinion("B", 350, 650, start=since)]
    calm, noisy = (judge(panel_of(counts), 0, opinions) for counts in ([500] * 12, [100, 900] * 6))
    assert calm.updated_weights[1] > 0.99 > noisy.updated_weights[1] > 0.5
    assert np.ptp(noisy.updated) > 3 * np.ptp(calm.updated)


@pytest.mark.parametrize(("low", "high"), [(0, 0), (0, 1e9), (50, 50)])
def test_extreme_ranges_still_pool(low, high):
    assert np.isfinite(judge(panel_of([5] * 6), 0, [Opinion("A", low, high, start=START)]).updated).all()


def test_an_opinion_must_name_one_series_in_any_spelling():
    names = {"Türkiye": "TR", "Syria": "SY"}
    series = [Series("file", "people", MONTH, (("origin", name),), origin=code) for name, code in names.items()]
    assert list(assign([Opinion("A", 1, 2, labels=(("Origin", "TUR"),))], series)) == [series[0].id]
    with pytest.raises(InputError, match=r"row 2: the range fits 2 of the series.*origin"):
        assign([Opinion("A", 1, 2, where="row 2")], series)


def test_a_week_and_a_month_under_way_know_that_weekends_are_closed():
    office = np.tile([100, 100, 100, 100, 100, 0, 0], 40)[: 7 * 38 + 4]  # to Thursday 27 September 2018
    week, month = forecast_of(table(office, DAY), 1, model="pooled").forecasts[0].nowcasts
    assert (week.reported, week.q50, week.basis) == (400, 500, "4 of 7 days")
    assert (periods.label(MONTH, month.period), month.reported, month.q50) == ("2018-09", 1900, 2000)


def test_the_range_of_a_week_under_way_holds_about_four_times_in_five():
    days = np.random.default_rng(2).negative_binomial(2, 0.02, (300, 7 * 60)).astype(float)
    (panel,) = panels(table(days[:, :-4], DAY))
    weeks = [one.nowcasts[0] for one in forecast_of(panel, 1, model="drift").forecasts.values()]
    held = [made.q10 <= truth <= made.q90 for made, truth in zip(weeks, days[:, -7:].sum(axis=1), strict=True)]
    assert 0.73 < np.mean(held) < 0.87


@pytest.mark.parametrize(("so_far", "least", "most"), [(10, 90, 110), (400, 400, 500)])
def test_a_partial_figure_ends_at_its_forecast_or_above_itself(so_far, least, most):
    months = periods.shift(MONTH, START, np.arange(25))
    figures = Observations.of(
        Series("file", "people", MONTH), months, [95, 105] * 12 + [so_far], [0] * 24 + [Status.PARTIAL]
    )
    (made,) = forecast_of(figures, 1, model="pooled").forecasts[0].nowcasts
    assert made.q10 >= so_far and least <= made.q50 <= most


def test_totals_are_completed_for_late_countries_and_never_added_to_published_totals():
    cells = [(place, origin) for place in ("DE", "FR", "IT") for origin in ("SY", "AF")]
    series = [Series("eu", "people", MONTH, (("geo", geo), ("citizen", of)), origin=of, place=geo) for geo, of in cells]
    series.append(Series("eu", "people", MONTH, (("geo", "EU"), ("citizen", "SY")), origin="SY", total=True))
    counts = np.repeat([[1000.0], [500], [200], [100], [20], [10], [1220]], 30, axis=1)
    counts[2:4, -1] = counts[4:6, -4:] = np.nan
    result = forecast_of(table(counts, series=series), 2, model="naive")
    made = {
        tuple(text for _, text in result.table.series[row].labels): (one.reported, one.q50)
        for row, forecast in result.forecasts.items()
        for one in forecast.nowcasts
        if one.period == result.table.periods[-1]
    }
    assert made == {("All", "All"): (1500, 1830), ("All", "SY"): (1000, 1220), ("All", "AF"): (500, 610)}


def test_a_withheld_cell_is_not_taken_for_a_late_report():
    counts = np.full((3, 20), 100.0)
    counts[1:, -1] = np.nan
    figures = table(counts)
    hidden = Observations.of(figures.series[1], [figures.period.max()], [np.nan], [Status.WITHHELD])
    (total,) = forecast_of(Observations.concat([figures, hidden]), 1, model="naive").forecasts[3].nowcasts
    assert (total.q50, total.basis) == (200, "1 of 2 series, leaving out 1 withheld or missing")
