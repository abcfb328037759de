"""Stocks, rates, quarters, years and young series, in forecasts, plans and effects. All figures are simulated."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from forenote.api.effects import effect
from forenote.api.forecasts import forecast
from forenote.api.planning import plan
from forenote.core.errors import ForenoteError
from forenote.core.periods import Frequency
from forenote.core.records import Measure, Series
from forenote.forecasting.panel import panels
from tests.support.forecasting import forecast_of, table, wandering

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

DAYS = pd.date_range(end="2025-12-31", periods=230)
"""They end on a Wednesday."""
MONTHS = pd.period_range("2022-01", periods=36, freq="M").astype(str)
OCCUPANCY = (3100 + np.random.default_rng(0).normal(0, 8, len(DAYS)).cumsum()).round()


def report(made, folder):
    made.write(folder)
    return (folder / made.REPORT).read_text("utf-8")


def test_a_daily_stock_is_forecast_as_a_level_from_its_newest_day(tmp_path):
    occupancy = pd.DataFrame({"date": DAYS, "Occupancy": OCCUPANCY})
    made = forecast(occupancy[occupancy["date"].dt.day_of_week < 5], capacity=4000, absent="missing", model="pooled")
    assert made.forecasts["period"].tolist() == ["2026-01-07", "2026-01-14", "2026-01-21", "2026-01-28"]
    np.testing.assert_allclose(made.forecasts[["q10", "q50", "q90"]], OCCUPANCY[-1], rtol=0.05)
    assert (made.chances["chance"] == 0.01).all() and made.totals.empty and made.nowcasts.empty
    assert "Forecast for 7 January 2026" in str(made) and "Over" not in str(made) and "total" not in str(made)
    assert "Running total" not in report(made, tmp_path)


def test_stocks_add_up_over_series_and_never_over_time():
    cases = pd.DataFrame({"month": MONTHS, "North": 90_000, "South": 70_000})
    pending = cases.melt("month", var_name="office", value_name="Pending cases")
    made = forecast(pending, model="naive")
    assert made.rollup_forecasts["q50"].tolist() == [160_000] * 3 and made.rollup_totals.empty
    with pytest.raises(ForenoteError, match="stock has no running total"):
        forecast(pending, total_capacity=500_000)


def rates():
    rng = np.random.default_rng(1)
    usual = {"Syria": (98, 3), "Iraq": (55, 4), "Albania": (0.5, 1)}
    wide = pd.DataFrame({origin: rng.normal(*own, len(MONTHS)).clip(0, 100).round(1) for origin, own in usual.items()})
    return wide.assign(month=MONTHS).melt("month", var_name="origin", value_name="Recognition rate")


def test_a_rate_is_forecast_in_points_and_never_added_up(tmp_path):
    made = forecast(rates(), capacity=70, model="pooled")
    bands = made.forecasts.set_index("origin")[["q10", "q50", "q90"]]
    assert bands.min().min() >= 0 and bands.max().max() <= 100
    np.testing.assert_allclose(bands.groupby("origin")["q50"].mean(), [0.5, 55, 98], atol=3.5)
    assert made.chances.groupby("origin")["chance"].max().round(1).tolist() == [0, 0, 1]
    assert made.totals.empty and made.rollup_forecasts.empty
    assert made.scenarios[["p20", "p80"]].max().max() <= 100
    assert "above 70% is highest" in str(made) and "Running total" not in report(made, tmp_path)


@pytest.mark.parametrize("measure", [Measure.STOCK, Measure.RATE])
def test_the_ranges_of_levels_hold(measure):
    logs = wandering(np.random.default_rng(2), 12, 70, 0.03 if measure is Measure.STOCK else 0.2)
    figures = (3000 * np.exp(logs)).round() if measure is Measure.STOCK else (100 / (1 + np.exp(-logs))).round(1)
    series = [Series("own", "level", Frequency.MONTH, (("office", str(at)),), measure=measure) for at in range(12)]
    for track in forecast_of(table(figures, series=series), 3, light=True).overall():
        assert 0.72 < track.held / track.cases < 0.9 and track.total_cases == 0


def test_a_daily_rate_is_pooled_by_its_denominators():
    days = table(
        [50] * 28 + [100, 100, 100, 100, 100, 100, 40],
        series=[Series("own", "rate", Frequency.DAY, measure=Measure.RATE)],
        frequency=Frequency.DAY,
    )
    [panel] = panels(replace(days, base=np.array([10.0] * 28 + [1] * 6 + [54])))
    assert panel.published[0].tolist() == [50, 50, 50, 50, 46]


def test_a_rate_that_has_passed_100_may_stay_there():
    series = [Series("own", "use of beds", Frequency.MONTH, measure=Measure.RATE)]
    assert forecast_of(table([118] * 12, series=series), 1, model="naive").forecasts[0].steps[0].q50 == 118


def test_a_stock_starts_a_plan():
    both = pd.DataFrame({"date": DAYS, "Arrivals": 50, "Occupancy": OCCUPANCY})
    options = {"stay": "30d", "horizon": 2, "model": "naive"}
    made, typed = plan(both, occupancy_from="occupancy", **options), plan(both, occupancy=OCCUPANCY[-1], **options)
    assert f"{OCCUPANCY[-1]:,.0f} beds were in use on 31 December 2025" in str(made)
    assert made.occupancy.equals(typed.occupancy) and len(made.occupancy) == 2
    with pytest.raises(ForenoteError, match=r'no stock "beds".* The stocks are Occupancy'):
        plan(both, occupancy_from="beds", **options)
    with pytest.raises(ForenoteError, match="A plan needs arrivals, and Occupancy is a stock"):
        plan(both.drop(columns="Arrivals"), **options)


def test_an_effect_on_a_stock_or_a_rate_is_a_difference_in_level(tmp_path):
    emptied = OCCUPANCY - np.minimum(60 * (np.arange(len(DAYS)) - 199).clip(0), 900)
    found = effect(pd.DataFrame({"date": DAYS, "Occupancy": emptied}), None, DAYS[200].date(), 25)
    assert found.effect["observed"].item() == emptied[224] and found.conclusion == "fewer"
    assert found.effect["without"].item() == pytest.approx(OCCUPANCY[224], abs=100)
    lowered = rates()
    lowered.loc[(lowered["origin"] == "Iraq") & (lowered["month"] >= "2024-07"), "Recognition rate"] -= 25
    found = effect(lowered, {"origin": "Iraq"}, "2024-07", 4)
    assert found.effect["without"].item() == pytest.approx(55, abs=5) and "points lower" in report(found, tmp_path)


@pytest.mark.parametrize(
    ("unit", "written", "ahead"),
    [
        (
            "quarter",
            [f"{year}-Q{quarter}" for year in range(2019, 2025) for quarter in (1, 2, 3, 4)],
            ["2025-Q1", "2025-Q2"],
        ),
        ("year", [str(year) for year in range(2010, 2025)], ["2025"]),
    ],
)
def test_quarters_and_years_are_forecast_planned_and_shown(unit, written, ahead, tmp_path):
    counts = np.random.default_rng(0).poisson(900, (2, len(written)))
    offices = pd.DataFrame({unit: written, "North": counts[0], "South": counts[1]}).melt(unit, var_name="office")
    made = forecast(offices, capacity=2500)
    assert made.rollup_forecasts["period"].astype(str).tolist() == ahead
    np.testing.assert_allclose(made.rollup_forecasts["q50"], 1800, rtol=0.08)
    assert f"in a {unit} is highest in 2025" in str(made) and f"“same as last {unit}”" in report(made, tmp_path / "a")
    assert f"within a {unit}" in report(plan(offices, "60d", model="naive"), tmp_path / "b")
    assert f"counted, by {unit}" in report(effect(offices, {"office": "North"}, written[-2], 2), tmp_path / "c")


def test_a_young_series_gets_a_wide_range_or_the_reason_for_none():
    weeks = pd.DataFrame({"week": pd.date_range("2025-01-06", periods=4, freq="7D"), "arrivals": [40, 52, 180, 450]})
    made = forecast(weeks)
    low, high = made.forecasts[["q10", "q90"]].iloc[0]
    assert low < 250 and high > 1100 and "too short for such ranges to have a record" in str(made)
    with pytest.raises(ForenoteError, match="needs 4 complete weeks, and this one has 3"):
        forecast(weeks[1:])


@pytest.mark.parametrize(("frequency", "length"), [(Frequency.QUARTER, 30), (Frequency.YEAR, 15)])
def test_one_jump_among_few_figures_does_not_blow_up_the_range(frequency, length):
    counts = [*np.random.default_rng(1).poisson(900, length), 2700]
    for step in forecast_of(table(counts, frequency), 2, light=True).forecasts[0].steps:
        assert 2700 < step.q90 < 4 * 2700


def test_a_stock_that_has_jumped_is_not_expected_to_fall_back():
    levels = [*(3100 + 40 * np.sin(2.4 * np.arange(120))).round(), 3900, 4400, 5000]
    series = [Series("own", "occupancy", Frequency.DAY, measure=Measure.STOCK)]
    made = forecast_of(table(levels, Frequency.DAY, series=series), 4, light=True).forecasts[0]
    assert all(step.q50 >= 5000 and step.q90 > 5500 for step in made.steps)
