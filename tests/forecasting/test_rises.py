"""While a rise is open, ranges allow for it to go on, and a plan follows the present pace. Figures are simulated."""

import re
from datetime import date

import numpy as np
import pandas as pd
import pytest

from forenote.api.planning import plan
from forenote.core.periods import Frequency
from tests.support.forecasting import bands_of, forecast_of, table

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def climbing(steady):
    """60 a day, and then 25 days that climb to 110."""
    return np.append(np.random.default_rng(steady).poisson(60, steady), np.arange(62, 111, 2))


@pytest.mark.parametrize("steady", [200, 203, 205, 206])
def test_the_range_holds_the_present_level_and_reaches_where_the_rise_leads(steady):
    [made] = forecast_of(table(climbing(steady), Frequency.DAY), 4, light=True).forecasts.values()
    each, ahead = bands_of(made), np.arange(1, 5) * 7 - (steady + 25) % 7 - 3
    leads_to = 7 * (110 + 2 * ahead)
    assert (each[:, 1] > 7 * 98).all() and (each[1:, 2] > 0.95 * leads_to[1:]).all()
    assert bands_of(made, total=True)[-1, 2] > 0.95 * leads_to.sum()


def test_a_total_that_rises_while_no_part_clearly_does_is_allowed_to_go_on():
    mean = np.append(np.full(60, 20.0), [23, 26, 29])
    result = forecast_of(table(np.random.default_rng(0).poisson(mean, (60, 63)), Frequency.WEEK), 4, light=True)
    assert result.ensemble.rises.open[:, -1].mean() < 0.1
    assert result.forecasts[60].steps[-1].q90 > 0.95 * 60 * (29 + 4 * 3)


@pytest.mark.parametrize("ending", [[], [900]], ids=["calm", "one high week"])
def test_no_rise_is_seen_in_a_calm_series_or_a_single_figure(ending):
    counts = np.append(np.random.default_rng(0).poisson(420, 150), ending)
    assert not forecast_of(table(counts, Frequency.WEEK), 1, model="naive").ensemble.rises.open.any()


def arrivals(counts):
    return pd.DataFrame({"date": pd.date_range(end="2025-12-31", periods=len(counts)), "arrivals": counts})


def test_a_plan_says_when_the_beds_fill_at_the_present_pace():
    made = plan(arrivals(climbing(200)), stay="30d", beds=2900)
    said = re.search(r"about 104 arrivals a day, .*? full on (.*?)\. If the rise goes on, .*? on (.*?)\.", str(made))
    steady, rising = (pd.Timestamp(day).date() for day in said.groups())
    in_use = int(re.search(r"about ([\d,]+) beds were in use", str(made))[1].replace(",", ""))
    assert abs((steady - date(2025, 12, 31)).days - 30 * np.log((3120 - in_use) / (3120 - 2900))) <= 1
    assert rising < steady and made.chance >= 0.25


@pytest.mark.parametrize(
    ("counts", "beds", "words"),
    [(climbing(200)[:200], 1900, None), (climbing(200), 2000, None), (climbing(200), 5000, "last for a year or more")],
    ids=["calm", "full already", "enough"],
)
def test_the_present_pace_is_given_only_where_it_says_something(counts, beds, words):
    said = str(plan(arrivals(counts), stay="30d", beds=beds, model="naive", horizon=1))
    assert words in said if words else "present pace" not in said


def test_after_a_jump_the_running_total_allows_for_it_to_last_and_to_pass():
    counts = np.append(np.exp(np.random.default_rng(0).normal(5, 0.8, 100)).round(), 1800)
    [made] = forecast_of(table(counts, Frequency.WEEK), 4, light=True).forecasts.values()
    np.testing.assert_array_equal(bands_of(made, total=True), bands_of(made).cumsum(axis=0))
