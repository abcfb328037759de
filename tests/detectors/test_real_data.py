"""Known events and the yardstick, on default settings."""

import re
import subprocess
import sys

import pandas as pd
import pytest
from click.testing import CliRunner

from forenote.cli import main


@pytest.fixture(scope="module")
def replayed(shared, tmp_path_factory):
    folders = {}

    def run(file, *options):
        key = file, *options
        if key not in folders:
            folders[key] = tmp_path_factory.mktemp("replay")
            result = CliRunner().invoke(main, ["replay", str(shared / file), *options, "--out", str(folders[key])])
            assert result.exit_code == 0, result.output
        return folders[key]

    return run


def alerts(folder, direction, first, last):
    table = pd.read_csv(folder / "alerts.csv", keep_default_na=False)
    told = table["kind"].isin(["opened", "escalated"]) & (table["direction"] == direction)
    return table[told & table["period"].between(first, last)]


@pytest.mark.parametrize(
    ("place", "origin", "first", "last"),
    [
        ("Eastern Mediterranean Route", "SYR", "2015-02", "2015-05"),
        ("Eastern Borders Route", "IRQ", "2021-01", "2021-06"),
    ],
)
def test_known_rises_on_routes(replayed, place, origin, first, last):
    found = alerts(replayed("yardstick/frontex.csv.gz"), "up", first, last)
    assert (place, origin) in set(zip(found["place"], found["origin"], strict=True))


def test_the_rise_in_greece_in_2019(replayed):
    assert len(alerts(replayed("data/unhcr/greece_daily_arrivals.csv"), "up", "2019-07-01", "2019-09-08"))


def test_the_fall_in_italy_in_2017(replayed):
    assert len(alerts(replayed("data/unhcr/italy_daily_sea_arrivals.csv"), "down", "2017-07-16", "2017-10-15"))


def test_the_weather_in_the_channel_raises_few_alerts(replayed):
    folder = replayed(
        "data/uk/small_boats_time_series_2026-08-21.ods", "--sheet", "SB_01", "--value", "Migrants arrived"
    )
    points = pd.read_csv(folder / "points.csv")
    assert points["value"][points["period"].str.startswith("2022")].sum() == 45_755
    assert len(alerts(folder, "up", "2023", "2026")) <= 4


MONTHLY, WEEKLY = ["frontex", "asylum", "darien", "mexico", "us_sectors"], ["somalia", "dengue"]


def test_timeliness_on_the_real_panels(replayed, shared):
    scores = {}
    for name in MONTHLY + WEEKLY:
        panel = f"yardstick/{name}.csv.gz"
        scorer = [sys.executable, "-B", shared / "yardstick/timeliness.py"]
        line = subprocess.check_output([*scorer, shared / panel, replayed(panel) / "alerts.csv"], text=True)
        scores[name] = re.search(r"([\d.]+) a surge.*ratio ([\d.]+), untold (\d+)", line).groups()
    table = pd.DataFrame(scores, ["alerts", "ratio", "untold"]).T.astype(float)
    assert table.ratio[MONTHLY].mean() >= 0.97, table
    assert table.ratio.min() >= 0.93, table
    assert table.alerts[MONTHLY].mean() <= 1.4, table
    assert table.alerts[WEEKLY].max() <= 2.8, table
    assert table.untold.sum() <= 2, table


@pytest.mark.parametrize("name", MONTHLY + WEEKLY)
def test_the_range_holds_most_figures_and_every_alert_states_what_the_points_add_up_to(replayed, name):
    folder = replayed(f"yardstick/{name}.csv.gz")
    points = pd.read_csv(folder / "points.csv", keep_default_na=False, na_values=[""])
    judged = points.dropna(subset=["value", "expected"])
    assert 0.75 <= judged["value"].between(judged["low"], judged["high"]).mean() <= 0.90
    keys = [key for key in ("place", "origin") if key in points]
    own = {key: rows.set_index("period") for key, rows in points.groupby(keys)}
    told = pd.concat([alerts(folder, way, "1900", "2100") for way in ("up", "down")])
    for alert in told.to_dict("records"):
        window = own[tuple(alert[key] for key in keys)].loc[: alert["period"]].tail(alert["window"])
        assert (alert["observed"], alert["expected"]) == pytest.approx(
            (window["value"].sum(), window["expected"].sum()), abs=0.3
        )


def months(folder, direction, first, last, **labels):
    found = alerts(folder, direction, first, last)
    return list(found.loc[(found[list(labels)] == list(labels.values())).all(axis=1), "period"])


def test_the_largest_rises_and_falls_on_routes_are_told(replayed):
    routes = replayed("yardstick/frontex.csv.gz", "--by", "place")
    assert months(routes, "up", "2015-08", "2015-10", place="Eastern Mediterranean Route") == ["2015-08", "2015-10"]
    assert months(routes, "up", "2023-10", "2023-10", place="Western African Route")
    assert months(routes, "down", "2017-07", "2017-09", place="Central Mediterranean Route")
    assert months(routes, "up", "2023-01", "2023-08", place="Central Mediterranean Route")
    events = pd.read_csv(routes / "alerts.csv").query("place == 'Central Mediterranean Route' and kind == 'closed'")
    assert not events["period"].between("2023-01", "2023-09").any()


def test_a_further_step_and_a_second_wave_are_told(replayed):
    cells = replayed("yardstick/frontex.csv.gz")
    assert months(cells, "up", "2021-07", "2021-07", place="Eastern Borders Route", origin="IRQ")
    origins = replayed("yardstick/us_sectors.csv.gz", "--by", "origin")
    assert months(origins, "up", "2022-06", "2022-07", origin="VEN")
    july = pd.read_csv(origins / "points.csv").query("origin == 'VEN' and period == '2022-07'").iloc[0]
    assert july["value"] > july["high"]
