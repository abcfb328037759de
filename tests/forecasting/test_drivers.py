"""Drivers on simulated data: found when planted, not when absent, and never used before they were published."""

from dataclasses import replace

import numpy as np
import pytest

from forenote.core.errors import InputError
from forenote.core.forecasts import LeadFinding
from forenote.core.periods import Frequency
from forenote.core.records import Role, Series
from forenote.forecasting.backtests import BacktestCache
from forenote.forecasting.drivers import Drivers, drivers_for, related
from forenote.forecasting.forecaster import Task
from forenote.forecasting.leads import leads, usage
from forenote.forecasting.panel import panels
from forenote.forecasting.risk import risk
from tests.support.forecasting import driven, forecast_of, panel_of, seasonal_counts, table, wandering

DAY, WEEK, MONTH = Frequency.DAY, Frequency.WEEK, Frequency.MONTH


def with_drivers(counts, indices, frequency=MONTH):
    panel = panel_of(counts, frequency)
    series = [Series("news", f"index {at}", frequency, role=Role.EVENT) for at in range(len(indices))]
    return panel, drivers_for(panel, table(indices, frequency, series=series))


def findings(counts, indices, frequency=MONTH):
    return leads(*with_drivers(counts, indices, frequency), np.array([0]))


@pytest.mark.parametrize(
    ("frequency", "length", "lag"), [(MONTH, 120, 1), (MONTH, 120, 3), (MONTH, 120, 6), (WEEK, 200, 5)]
)
def test_a_planted_driver_is_found_at_its_lag_among_200_of_noise(frequency, length, lag):
    planted, *noise = findings(*driven(lag, length, lag, noise_drivers=200), frequency)
    assert (planted.finding, planted.lag) == (LeadFinding.LEADING, lag)
    assert sum(lead.finding is LeadFinding.LEADING for lead in noise) <= 2


def test_sharing_a_season_and_a_trend_is_not_leading():
    both = seasonal_counts(3, 201, 120) * np.linspace(1, 6, 120)
    found = findings(both[0, 2:], both[1:, :-2])
    assert not any(lead.finding is LeadFinding.LEADING for lead in found)


def test_a_driver_that_follows_is_said_to_follow():
    follower, leader = driven(5, 120, lag=2)
    assert findings(leader[0], [follower])[0].finding is LeadFinding.FOLLOWS


def test_a_short_or_constant_driver_is_not_judged():
    counts, indices = driven(5, 60, lag=2, noise_drivers=1)
    indices[0, :45], indices[1] = np.nan, 7
    assert [lead.finding for lead in findings(counts, indices)] == [LeadFinding.TOO_SHORT] * 2


def test_world_news_that_every_country_shows_is_not_one_countrys_driver():
    counts, (world,) = driven(6, 120, lag=2)
    codes = ["SY", "AF", "IQ", "ER", "SO", "SD", "ML", "NG"]
    noise = np.random.default_rng(6).normal(0, [[0.2]] + [[0.03]] * 7, (8, 120))
    (panel,) = panels(table(counts, series=[Series("counts", "people", MONTH, origin="SY")]))
    news = [Series("news", "conflict", MONTH, (("country", code),), Role.EVENT, code) for code in codes]
    (lead,) = leads(panel, drivers_for(panel, table(world * np.exp(noise), series=news)), np.array([0]))
    assert lead.finding is LeadFinding.NOT_SPECIFIC


def test_the_default_forecast_gains_from_a_real_driver_and_the_net_keeps_choosing_it():
    panel, drivers = with_drivers(*driven(7, 72, lag=2, noise_drivers=5))
    (track,) = forecast_of(panel, 1, drivers).tracks([0])
    assert track.error_ratio < 0.8
    used = usage(panel, drivers, 0)
    assert used.frequency[0] > 0.9 and used.mean_importance[0] > 3 * used.mean_importance[1:].max()


def test_a_monthly_driver_reaches_a_weekly_series_only_once_it_is_published():
    panel, monthly = panel_of(np.ones(10), WEEK), table(np.sinh([1.0, 2.0]), dataset="news")
    gap = [np.nan]
    # January ends in the fifth week; ten days later is the sixth.
    np.testing.assert_allclose(drivers_for(panel, monthly).values[0], gap * 4 + [1] * 4 + [2] * 2)
    np.testing.assert_allclose(
        drivers_for(panel, monthly, {monthly.series[0].id: 10}).values[0], gap * 5 + [1] * 4 + [2]
    )


def test_a_daily_driver_is_averaged_over_the_days_it_has():
    days = np.sinh([1.0] * 31 + [2.0] * 28)
    days[5:9] = np.nan
    values = drivers_for(panel_of(np.ones(4)), table(days, DAY, dataset="news")).values[0]
    np.testing.assert_allclose(values, [1, 2, 2, np.nan])


def test_drivers_are_matched_by_origin_or_else_by_shared_labels():
    syrians = Series("asylum", "people", MONTH, (("place", "Germany"), ("origin", "Syria")), origin="SY")
    drivers = [
        Series("border", "people", MONTH, (("place", "Western Balkans"), ("nationality", "SYR")), origin="SY"),
        Series("border", "people", MONTH, (("place", "Western Balkans"), ("nationality", "AFG")), origin="AF"),
        Series("jobs", "vacancies", MONTH, (("Place", "germany"),)),
        Series("jobs", "vacancies", MONTH, (("Place", "France"),)),
        Series("prices", "wheat", MONTH),
        syrians,
    ]
    total = replace(syrians, labels=(), origin=None)
    assert [links.tolist() for links in related([syrians, total], drivers)] == [[0, 2, 4], [0, 1, 2, 3, 4, 5]]


def test_a_plain_country_column_ties_a_driver_to_the_series_origin_or_place():
    austrians = Series("asylum", "people", MONTH, (("geo", "Germany"), ("citizen", "Austria")), origin="AT", place="DE")
    codes = [("AU", "AT"), ("AS", "AU"), ("GM", "DE"), ("SY", "SY")]
    news = [Series("news", "events", MONTH, (("fips", fips), ("iso2", iso))) for fips, iso in codes]
    australians = replace(austrians, labels=(("citizen", "Australia"),), origin="AU", place=None)
    assert [links.tolist() for links in related([austrians, australians], news)] == [[0, 2], [1]]


def test_a_file_about_one_other_place_serves_every_series():
    germany, greece = (Series(code, "people", MONTH, (("place", code),), place=code) for code in ("DE", "GR"))
    assert related([germany], [greece])[0].tolist() == [0]


def test_too_many_drivers_for_one_series_are_refused():
    with pytest.raises(InputError, match="501 drivers"):
        related([Series("file", "people", MONTH)], [Series("news", str(at), MONTH) for at in range(501)])


def surge_risk(counts, earlier=None):
    panel = panel_of(counts)
    history = BacktestCache(earlier).history(panel, "combined")
    return risk(Task(panel, Drivers.none(panel), 3, np.isfinite(panel.counts)), history)


def test_the_risk_of_a_surge_is_reliable_and_uses_nothing_later():
    counts = np.exp(4.5 + wandering(np.random.default_rng(8), 120, 96, 0.3, 0.93)).round()
    found = surge_risk(counts)
    assert found.skill > 0.02
    assert all(abs(band.said - band.happened) < 0.06 for band in found.reliability if band.cases > 200)
    counts[:, 73:] = 9999
    later = surge_risk(counts).chance[:, :73]
    assert np.isfinite(found.chance[:, 72]).mean() > 0.6
    np.testing.assert_allclose(later, found.chance[:, :73])


def test_the_risk_goes_on_from_the_chances_that_an_earlier_forecast_left():
    counts, earlier = np.exp(4.5 + wandering(np.random.default_rng(8), 120, 96, 0.3, 0.93)).round(), {}
    surge_risk(counts[:, :91], earlier)
    assert len(earlier) == 91
    kept, fresh = surge_risk(counts, earlier), surge_risk(counts)
    assert np.isfinite(fresh.chance[:, -1]).any() and kept.skill == pytest.approx(fresh.skill)
    np.testing.assert_allclose(kept.chance, fresh.chance)


def test_no_chance_is_given_while_a_surge_is_under_way():
    counts = np.exp(4.5 + wandering(np.random.default_rng(8), 120, 96, 0.3, 0.93)).round()
    counts[:2] = 100
    counts[0, -3:] = [250, 400, 700]
    surging, calm = surge_risk(counts).chance[:2, -1]
    assert np.isnan(surging) and calm < 0.1


def test_no_chance_is_given_where_surges_come_at_random():
    rng = np.random.default_rng(3)
    counts = rng.poisson(100, (80, 96)).astype(float)
    for row, start in zip(rng.integers(0, 80, 60), rng.integers(14, 93, 60), strict=True):
        counts[row, start : start + 3] = 300
    found = surge_risk(counts)
    assert found.reliability and np.isnan(found.chance).all()


def test_without_past_surges_no_risk_is_given():
    found = surge_risk(seasonal_counts(9, 2, 60))
    assert np.isnan(found.chance).all() and found.reliability == ()
