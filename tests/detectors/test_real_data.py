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
        if file not in folders:
            folders[file] = tmp_path_factory.mktemp("replay")
            result = CliRunner().invoke(main, ["replay", str(shared / file), *options, "--out", str(folders[file])])
            assert result.exit_code == 0, result.output
        return folders[file]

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


@pytest.mark.parametrize("name", ["frontex", "asylum"])
def test_the_default_beats_the_best_peer(replayed, shared, name):
    panel = f"yardstick/{name}.csv.gz"
    command = [sys.executable, "-B", shared / "yardstick/score.py", shared / panel, replayed(panel) / "alerts.csv"]
    line = subprocess.check_output(command, text=True).splitlines()[-1]
    rate, in_time, ratio = map(float, re.search(r"([\d.]+) alerts.*in time ([\d.]+),.*ratio ([\d.]+)", line).groups())
    assert rate <= 0.30
    assert in_time >= 0.45
    assert ratio >= 1.05
