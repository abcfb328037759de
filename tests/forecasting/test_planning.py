"""`forenote plan`: beds from arrivals and stays."""

import re
from datetime import date

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from forenote.api.planning import plan
from forenote.cli import main
from forenote.core.errors import ForenoteError
from forenote.forecasting.beds import Stays
from forenote.settings.config import load

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def daily(people=100, until="2025-12-28", **labels):
    return pd.DataFrame({"date": pd.date_range("2025-01-06", until), **labels, "arrivals": people})


def planned(table, **options):
    return plan(table, **{"stay": "30d", "model": "naive"} | options)


@pytest.mark.parametrize("each", ["D", "W-MON", "MS"])
def test_a_steady_100_a_day_staying_30_days_fill_3000_beds(each):
    days = daily().set_index("date").reindex(pd.date_range("2024-01-01", "2024-06-30", name="date"), fill_value=100)
    made = planned(days.resample(each, closed="left", label="left").sum().reset_index(), beds=3500, model="combined")
    np.testing.assert_allclose(made.occupancy["q50"], 3000, rtol=0.03)
    assert made.occupancy["chance"].iloc[0] < 0.1


def test_the_command_writes_the_files_and_keeps_labels_as_text(tmp_path):
    pd.concat([daily(60, office="<b>North"), daily(40, office="South")]).to_csv(tmp_path / "in.csv", index=False)
    (tmp_path / "key.csv").write_text("Region;Share;Beds\n<i>East;75%;\nWest;25%;500\nTotal;100%;\n")
    options = ["--stay", "30d", "--beds", "2000", "--share", "0.5", "--horizon", "2", "--model", "naive"]
    files = [str(tmp_path / "in.csv"), "--regions", str(tmp_path / "key.csv"), "--out", str(tmp_path / "out")]
    said = CliRunner().invoke(main, ["plan", *files, *options, "--match", "office=*"], catch_exceptions=False).output
    each, whole, regions = (
        pd.read_csv(tmp_path / f"out/{name}.csv") for name in ("occupancy", "rollup_occupancy", "regions")
    )
    assert list(each) == ["office", "period", "q10", "q50", "q90", "chance"]
    assert each["q50"].tolist() == [900, 900, 600, 600] and whole[["office", "q50"]].iloc[0].tolist() == ["All", 1500]
    assert regions["q50"].tolist() == [1125, 1125, 375, 375]
    assert "about 1,500 beds were in use on 28 December 2025" in said
    assert "&lt;i&gt;East" in (tmp_path / "out/plan.html").read_text("utf-8")


def test_a_count_of_beds_fades_into_what_the_arrivals_imply():
    made = planned(daily(), occupancy=1000, beds=2000, horizon=8)
    np.testing.assert_allclose(made.occupancy["q50"], 3000 - 2000 * np.exp(-7 * np.arange(1, 9) / 30), atol=1)
    assert made.chance == 0.99 and abs((made.likely_date - date(2025, 12, 28)).days - 30 * np.log(2)) < 1.5


@pytest.mark.parametrize(
    ("until", "on", "days"),
    [("2025-12-31", None, 4), ("2025-12-28", "2025-12-01", 34), ("2025-12-28", "2026-01-02", 2)],
)
def test_a_count_holds_for_its_own_day(until, on, days):
    made = planned(daily(until=until), occupancy=1000, occupancy_on=on, horizon=1)
    assert made.occupancy["q50"].item() == pytest.approx(3000 - 2000 * np.exp(-days / 30), abs=1)


def test_what_ifs_begin_today_and_end_at_their_own_steady_level():
    made = planned(daily(), horizon=40, what_if=["arrivals=+50%", "stay=+10d", "arrivals=-50%,stay=+2w"])
    beds = made.what_ifs.groupby("what_if", sort=False)["q50"]
    assert beds.first().index[2] == "arrivals 50% lower and stays 14 days longer"
    np.testing.assert_allclose(beds.first(), 3000, rtol=0.11)
    np.testing.assert_allclose(beds.last(), [4500, 4000, 2200], rtol=0.002)


def test_unfinished_stays_count_as_kaplan_and_meier_say():
    rng = np.random.default_rng(0)
    stays, watched = np.ceil(rng.gamma(3, 20, 20_000)), np.ceil(rng.uniform(0, 250, 20_000))
    table = np.column_stack([np.minimum(stays, watched), stays <= watched, stays > watched])
    assert stays[stays <= watched].mean() < 0.92 * stays.mean()
    assert Stays.given(None, table).mean == pytest.approx(stays.mean(), rel=0.02)


def test_with_one_fixed_stay_the_beds_are_the_last_weeks_arrivals():
    table = daily()
    table.loc[table.index[-7:], "arrivals"] = 300
    made = plan(table, stays=pd.DataFrame({"days": [14], "left": [9]}), horizon=1, model="naive")
    assert made.occupancy["q50"].item() == 4200


def test_the_sum_of_chosen_labels_does_not_pass_for_the_whole():
    table = pd.concat([daily(10, office=name) for name in ("East", "North", "South")])
    made = planned(table, match={"office": ["North", "South"]}, horizon=1, occupancy=0)
    assert made.rollup_occupancy["office"].item() == "North + South"
    assert made.occupancy["q50"].sum() == pytest.approx(made.rollup_occupancy["q50"].item(), abs=1)


def test_a_slip_fills_no_beds():
    table = daily()
    table.loc[table.index[-3], "arrivals"] = 4_000_000
    made = planned(table, horizon=1)
    assert made.occupancy["q50"].item() == 3000 and "possible data error" in str(made)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"stay": None}, "either the mean stay"),
        ({"stay": "30"}, "a number and a unit"),
        ({"share": 60}, "share"),
        ({"beds": -1}, "beds"),
        ({"horizon": 79}, "78"),
        ({"what_if": "arrivals=1.5"}, 'arrivals=\\+50%"'),
        ({"what_if": "stay=-40d"}, "cannot be 40 days shorter"),
        ({"occupancy": 5, "occupancy_on": "2030-01-01"}, "counted outside the figures"),
        ({"match": {"office": "North"}}, 'no series has a label "office"'),
        ({"stay": None, "stays": pd.DataFrame({"days": [5], "left": [0], "staying": [3]})}, "how long stays last"),
        ({"stay": None, "stays": pd.DataFrame({"days": ["long"], "left": [1]})}, "row 2, under days"),
        ({"regions": pd.DataFrame({"region": ["A", "A"], "share": [1, 2]})}, "a name of its own"),
    ],
)
def test_wrong_options_are_refused(options, message):
    with pytest.raises(ForenoteError, match=message):
        planned(daily(), **options)


def test_two_measures_are_not_added_up():
    with pytest.raises(ForenoteError, match="do not add up"):
        planned(daily().assign(departures=50), value="arrivals,departures")


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('source = "other"\nstay = "30d"', 'plan "Beds" names a source that does not exist'),
        ('source = "own"', "give either stay"),
        ('source = "own"\nstay = "30d"\noccupancy = 5', "give occupancy_on"),
        ('source = "own"\nstay = "30d"\n[forecast]\nenabled = false', "needs forecasts"),
    ],
)
def test_a_wrong_plan_in_the_settings_is_refused(tmp_path, keys, message):
    source = '[[source]]\nname = "own"\nkind = "file"\npath = "own.csv"\n'
    (tmp_path / "forenote.toml").write_text(f'{source}[[plan]]\nname = "Beds"\n{keys}\n')
    with pytest.raises(ForenoteError, match=message):
        load(tmp_path)


def test_the_ranges_hold_on_real_arrivals(shared):
    table = shared / "data/unhcr/italy_daily_sea_arrivals.csv"
    for horizon in (1, 8):
        said = str(planned(table, absent="zero", horizon=horizon, model="pooled"))
        assert 75 <= int(re.search(r"such a range held .*\((\d+)%\)", said)[1]) <= 90


def test_nobody_is_counted_from_before_the_table_and_its_first_days_are():
    table = pd.DataFrame({"date": pd.date_range("2022-02-24", periods=35), "arrivals": 1000})
    said = str(planned(table, stay="180d"))
    in_use = int(re.search(r"about ([\d,]+) beds were in use", said)[1].replace(",", ""))
    assert in_use == pytest.approx(180_000 * (1 - np.exp(-35 / 180)), abs=1)
    assert "Nobody who came before 24 February 2022 is counted" in said
    assert "Nobody" not in str(planned(table, stay="180d", occupancy=40_000)) + str(planned(table, stay="7d"))


def test_lumps_fill_beds_though_most_weeks_bring_nobody():
    counts = np.tile([0, 0, 140, 0, 0, 0, 140, 0, 140, 0, 0, 0], 9)
    table = pd.DataFrame({"week": pd.date_range("2023-01-02", periods=len(counts), freq="7D"), "arrivals": counts})
    assert planned(table, stay="60d", horizon=13).occupancy["q50"].iloc[-1] == pytest.approx(300, rel=0.25)
