"""Periods, running totals, sums, nowcasts and chances cannot contradict each other."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forenote.api.forecasts import forecast
from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Observations, Series, Status
from forenote.core.selection import Match
from tests.support.forecasting import START, bands_of, forecast_of, seasonal_counts, table, wandering

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

DAY, WEEK, MONTH = Frequency.DAY, Frequency.WEEK, Frequency.MONTH


def cube(counts, frequency=MONTH, places=2):
    pairs = product(range(places), range(len(counts) // places))
    series = [
        Series("own", "people", frequency, (("office", f"o{one}"), ("group", f"g{other}"))) for one, other in pairs
    ]
    return table(counts, frequency, series=series)


@st.composite
def tables(draw, gaps=True):
    """Two offices by some groups: calm, lumpy or mostly zero, with gaps, late series, young ones and slips."""
    frequency = draw(st.sampled_from(Frequency))
    rng, rows = np.random.default_rng(draw(st.integers(0, 10**6))), 2 * draw(st.integers(1, 3))
    length = draw(st.integers(42, 150) if frequency is DAY else st.integers(6, 40))
    size = draw(st.sampled_from([0.5, 2, 50]))
    mean = np.exp(rng.uniform(-2, 8, (rows, 1)) + wandering(rng, rows, length, draw(st.sampled_from([0, 0.1, 0.5]))))
    counts = rng.negative_binomial(size, size / (size + mean)).astype(float)
    if draw(st.booleans()):
        counts[0, -draw(st.integers(1, 3))] = 4e6
    if gaps:
        counts[1:][rng.random((rows - 1, length)) < 0.02] = np.nan
        counts[1, length - draw(st.integers(0, 4)) :] = counts[-1, : draw(st.sampled_from([0, length - 2]))] = np.nan
    return cube(counts, frequency)


def may_be_lumpy(result, row):
    return bool((result.panel.counts[result.parts.get(row, [row])] == 0).any())


def any_forecast(figures, horizon):
    return forecast_of(
        figures,
        min(horizon, 3 if figures.series[0].frequency is Frequency.YEAR else 8),
        light=True,
        capacities=lambda _: (150, 600),
    )


@settings(max_examples=40)
@given(tables(), st.integers(1, 6))
def test_totals_nowcasts_and_chances_agree_with_the_periods(figures, horizon):
    result = any_forecast(figures, horizon)
    for row, made in result.forecasts.items():
        each, total = bands_of(made), bands_of(made, total=True)
        assert (each >= 0).all() and (np.diff(each) >= 0).all() and (np.diff(total) >= 0).all()
        assert (total[:, 1] >= each[:, 1].cumsum()).all()
        if not may_be_lumpy(result, row) and row not in result.parts:
            np.testing.assert_array_equal(total[:, 1], each[:, 1].cumsum())
        assert (
            (total[:, 0] >= each[:, 0].cumsum()).all() and (total >= each).all() and (np.diff(total, axis=0) >= 0).all()
        )
        for step in made.steps:
            for chance, limit, (low, middle, high) in (
                (step.chance, 150, each[step.horizon - 1]),
                (step.total_chance, 600, total[step.horizon - 1]),
            ):
                assert all(
                    chance >= least for bound, least in ((low, 0.9), (middle, 0.5), (high, 0.1)) if bound > limit
                )
                assert all(chance <= most for bound, most in ((low, 0.9), (middle, 0.5), (high, 0.1)) if bound <= limit)
        for nowcast in made.nowcasts:
            assert nowcast.reported <= nowcast.q10 <= nowcast.q50 <= nowcast.q90
            for step in made.steps:
                if (step.period, made.frequency) == (nowcast.period, nowcast.frequency):
                    assert (step.q10, step.q50, step.q90) == (nowcast.q10, nowcast.q50, nowcast.q90)


@settings(max_examples=40)
@given(tables(gaps=False), st.integers(1, 6))
def test_a_sum_is_no_less_than_a_part_and_never_below_all_parts_being_low(figures, horizon):
    result = any_forecast(figures, horizon)
    assert result.parts
    for row, rows in result.parts.items():
        for total in (False, True):
            parts = np.array([bands_of(result.forecasts[at], total) for at in rows])
            assert (bands_of(result.forecasts[row], total) >= parts).all()
        lowest = sum(bands_of(result.forecasts[at])[:, 0] for at in rows)
        assert (bands_of(result.forecasts[row])[:, 0] >= lowest).all()


@pytest.mark.parametrize("together", [0, 1])
def test_the_range_of_a_sum_holds_whether_or_not_its_parts_move_together(together):
    rng = np.random.default_rng(4)
    logs = 6 + wandering(rng, 24, 150, 0.1) + together * wandering(rng, 1, 150, 0.2)
    result = forecast_of(cube(np.exp(logs).round(), places=4), 3, model="pooled", backtest=True)
    whole = result.largest[0]
    assert len(result.parts[whole]) == 24
    low, _, high = result.backtest.periods[whole, 40:-1, 0].T
    came = result.table.counts[whole, 41:]
    assert 0.72 < ((low <= came) & (came <= high)).mean() < 0.92


def test_a_publishers_total_is_the_sum_of_its_parts_unless_it_holds_more():
    counts = seasonal_counts(1, 2, 40)
    series = [
        Series("own", "people", MONTH, (("office", name),), total=name == "Total") for name in ("A", "B", "Total")
    ]
    for others, is_sum in ((0, True), (300, False)):
        result = forecast_of(table([*counts, counts.sum(axis=0) + others], series=series), 2, model="pooled")
        first, second, whole = (bands_of(one)[:, 1] for one in result.forecasts.values())
        assert (whole == first + second).all() == is_sum


def test_a_series_too_young_for_a_forecast_is_still_in_the_sum():
    result = forecast_of(table([[100] * 20, [np.nan] * 18 + [400, 400]]), 1, model="naive")
    assert [one.steps[0].q50 for one in result.forecasts.values()] == [100, 500]


def test_choosing_series_changes_no_figure():
    figures = cube(seasonal_counts(2, 6, 30))
    every, chosen = (
        forecast_of(figures, 2, model="pooled", wanted=match) for match in (Match(), Match.of({"group": "g1"}))
    )
    assert [chosen.table.series[row].title for row in chosen.rows] == ["o0 · g1", "o1 · g1", "g1 · total"]
    assert all(one == every.forecasts[row] for row, one in chosen.forecasts.items())


def test_a_week_that_has_begun_is_forecast_from_its_days_and_a_break_carries_on():
    days = np.random.default_rng(1).poisson(20, 7 * 60 + 4).astype(float)
    days[-4:] = [55, 60, 55, 60]
    made = forecast_of(table(days, DAY), 3, model="pooled").forecasts[0]
    assert made.steps[0].q10 > 230 + 60 and 350 < made.steps[0].q50 < 420
    assert made.steps[1].q50 > 150


def test_days_that_stay_partial_count_and_the_last_one_is_a_floor():
    days = table(np.random.default_rng(2).poisson(50, 7 * 40 + 1), DAY)
    status = np.where(np.arange(len(days)) % 28 == 0, Status.PARTIAL, Status.OK).astype(np.int8)
    marked, plain = (
        forecast_of(one, 6, model="pooled").forecasts[0]
        for one in (replace(days, status=status), days.take(slice(0, -1)))
    )
    assert marked.nowcasts[0].reported == days.value[-1]
    np.testing.assert_allclose(bands_of(marked, total=True), bands_of(plain, total=True), rtol=0.01)


@pytest.mark.parametrize(
    ("frequency", "ending", "least", "most"),
    [
        (MONTH, [4e6], 110, 130),
        (MONTH, [4e6, 120, 120], 110, 130),
        (MONTH, [4e6, *[120] * 12, 3e6], 110, 130),
        (WEEK, [4e6, 120], 110, 130),
        (DAY, [4e6, 120], 800, 880),
        (WEEK, [5000, 5200], 2500, 8000),
    ],
)
def test_a_slip_is_left_out_wherever_it_stands_but_a_second_such_figure_is_believed(frequency, ending, least, most):
    figures = table([[120] * 70 + ending, [0] * (70 + len(ending))], frequency)
    made = forecast_of(figures, 2).forecasts
    assert all(least <= made[row].steps[0].q50 <= most for row in (0, 2))
    assert made[0].steps[-1].q90 < 10 * most


def test_a_partial_month_lifts_the_forecast_of_its_sum():
    figures = table(np.full((2, 24), 100))
    late = Observations.of(figures.series[0], [periods.after(MONTH, START, 24)], [400], [Status.PARTIAL])
    whole = forecast_of(Observations.concat([figures, late]), 1, model="naive").forecasts[2]
    assert whole.steps[0].q10 >= 500 and whole.nowcasts[0].reported == 400


def test_the_month_of_a_falling_series_agrees_with_its_first_four_weeks(shared):
    made = forecast(shared / "cases/falling_daily.csv", horizon=4)
    assert 1 <= made.nowcasts["q50"].item() / made.totals["q50"].iloc[-1] <= 1.15


def test_the_italian_recipe_gives_a_total_within_its_weeks(shared):
    made = forecast(shared / "data/italy/sbarchi-per-giorno.csv", horizon=12, published="Data_Report", model="pooled")
    low, high = made.totals[["q10", "q90"]].iloc[-1]
    assert made.forecasts["q10"].sum() < low < high < min(made.forecasts["q90"].sum(), 4 * low)
    assert "for the total" in str(made)
