"""Counts upstream: what they add, and that they add nothing where there is no link."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from benchmarks import forecast_upstream
from forenote.forecasting.destinations import Destinations
from forenote.forecasting.drivers import Drivers, upstream_for
from forenote.forecasting.panel import panels
from forenote.forecasting.places import Places
from tests.support.forecasting import corridor, forecast_of


def backtest(border, offices, linked=True):
    (panel,) = panels(offices)
    drivers = replace(Drivers.none(panel), upstream=upstream_for(panel, border, {}) if linked else ())
    return forecast_of(panel, 3, drivers, backtest=True)


def error(result):
    return result.tracks(range(12))[1].error_ratio


def test_a_link_is_found_at_its_lag_and_uses_nothing_later():
    border, offices = corridor(2)
    whole = backtest(border, offices)
    assert error(whole) < 0.8 and (whole.passages[0].found, whole.passages[0].lag) == (True, 2)
    cut = backtest(*(one.take(one.period <= whole.calendar[45]) for one in (border, offices)))
    np.testing.assert_array_equal(cut.backtest.periods[:, 45], whole.backtest.periods[:, 45])


@pytest.mark.parametrize("seed", range(3))
def test_noise_upstream_gains_nothing_and_is_no_link(seed):
    with_noise, without = (backtest(*corridor(seed, linked=False), linked) for linked in (True, False))
    assert abs(error(with_noise) - error(without)) < 0.03 and not with_noise.passages[0].found


def test_shares_follow_a_move_to_another_place_sooner_than_last_quarters():
    _, offices = corridor(3)
    turn = np.sin(offices.period / 150 + offices.row % 6) * np.where(offices.row < 6, 1, -1)
    found = Destinations(Places.of(panels(replace(offices, value=np.rint(offices.value * np.exp(turn))))[0]))
    assert found.record[0] < 0.8 * found.record[1]
    assert sum(share for _, share in found.of("SY")) == pytest.approx(1, abs=0.002)


def test_the_darien_improves_the_forecast_of_the_us_border(shared):
    made = forecast_upstream.backtest(shared, "us_sectors", "darien")
    errors = forecast_upstream.errors(shared, made, "us_sectors", "darien")
    assert isinstance(errors, pd.Series) and errors[2] <= 0.96 and errors[3] <= 0.96
    assert set(made.links["found"]) == {"yes"} and "There is a link from darien to us_sectors" in made.report
