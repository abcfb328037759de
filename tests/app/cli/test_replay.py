"""`forenote replay` and `forenote demo`, on simulated files."""

import csv
import re

import pytest
from click.testing import CliRunner

from forenote.cli import main
from forenote.core import periods
from forenote.detectors.rules import DETECTORS
from forenote.evaluation import simulation
from tests.support.judging import WEEK, steady

RISE = [*steady(120, 104), 400]


def save(path, series, first=0, label="origin"):
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file)
        writer.writerow([label, "week", "count"])
        for name, values in series.items():
            weeks = periods.labels(WEEK, simulation.calendar(WEEK, first + len(values)))[first:]
            writer.writerows(
                [name, week, f"{value:.0f}" if value != "" else ""] for week, value in zip(weeks, values, strict=True)
            )
    return path


def replay(tmp_path, *arguments):
    return CliRunner().invoke(main, ["replay", *map(str, arguments), "--out", str(tmp_path / "out")])


def rows(tmp_path, name):
    with (tmp_path / "out" / name).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_the_three_files(tmp_path):
    result = replay(tmp_path, save(tmp_path / "a.csv", {"A": RISE, "B": [*steady(50, 103), "", 52]}))
    assert "Rises: 1. Falls: 0." in result.output
    [alert] = rows(tmp_path, "alerts.csv")
    assert ",".join(alert) == "origin,period,kind,direction,level,window,observed,expected,low,high,detectors,reason"
    assert list(alert.values())[:7] == ["A", "2019-12-30", "opened", "up", "severe", "1", "400"]
    points = rows(tmp_path, "points.csv")
    assert list(points[0]) == ["origin", "period", "value", "expected", "low", "high", *DETECTORS, "note"]
    assert [float(point["value"]) for point in points[:105]] == RISE
    assert [points[104][name] for name in ("expected", "low", "high")] == [
        alert["expected"],
        alert["low"],
        alert["high"],
    ]
    assert (points[0]["note"], points[-2]["value"], points[-2]["note"]) == ("still learning", "", "missing")
    page = (tmp_path / "out" / "report.html").read_text("utf-8")
    assert alert["reason"] in page
    assert 'class="heatmap"' in page
    assert not re.search(r"https?://|<script|<link", page)


def test_labels_stay_text(tmp_path):
    replay(tmp_path, save(tmp_path / "a.csv", {"=1+1": RISE, '<img src=x>,"a"': RISE}, label="level"))
    for name in ("alerts.csv", "points.csv"):
        assert {row["level (label)"] for row in rows(tmp_path, name)} == {"'=1+1", '<img src=x>,"a"'}
    assert "<img" not in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_one_file_a_year_gives_the_result_of_one_file(tmp_path):
    replay(tmp_path, save(tmp_path / "all.csv", {"Türkiye": RISE}))
    whole = rows(tmp_path, "alerts.csv")
    replay(
        tmp_path,
        save(tmp_path / "2018.csv", {"Türkiye": RISE[:52]}),
        save(tmp_path / "2019.csv", {"Turkey": RISE[52:]}, 52),
    )
    assert rows(tmp_path, "alerts.csv") == whole


def test_files_about_different_things_stay_apart(tmp_path):
    replay(tmp_path, save(tmp_path / "north.csv", {"A": RISE}), save(tmp_path / "south.csv", {"A": steady(900, 105)}))
    assert [row["dataset"] for row in rows(tmp_path, "alerts.csv")] == ["north"]
    assert len(rows(tmp_path, "points.csv")) == 210


def test_one_detector_with_its_parameters(tmp_path):
    file = save(tmp_path / "a.csv", {"A": RISE})
    replay(tmp_path, file, "--detector", "percentile")
    assert rows(tmp_path, "alerts.csv")[0]["detectors"].startswith("percentile")
    replay(tmp_path, file, "--detector", "percentile", "--set", "threshold=5")
    assert rows(tmp_path, "alerts.csv") == []


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--detector", "cusm"], "choose one of cusum"),
        (["--set", "cusum.treshold=3"], 'did you mean "threshold"'),
        (["--set", "3"], "cusum.threshold=5"),
        (["--sensitivity", "11"], "sensitivity"),
        (["--sensitivity", "nan"], "sensitivity"),
    ],
)
def test_a_wrong_option_is_named(tmp_path, options, message):
    result = replay(tmp_path, save(tmp_path / "a.csv", {"A": RISE}), *options)
    assert result.exit_code == 1
    assert message in result.output


def test_an_input_is_never_overwritten(tmp_path):
    (tmp_path / "out").mkdir()
    file = save(tmp_path / "out" / "points.csv", {"A": RISE})
    before = file.read_bytes()
    assert "would be overwritten" in replay(tmp_path, file).output
    assert file.read_bytes() == before


def test_the_report_does_not_grow_with_the_number_of_series(tmp_path):
    sizes = []
    for count in (70, 400):
        replay(tmp_path, save(tmp_path / "a.csv", {f"Office {at}": RISE for at in range(count)}))
        sizes.append((tmp_path / "out" / "report.html").stat().st_size)
    assert sizes[1] < 1.05 * sizes[0] < 1_000_000


def test_the_demo_says_that_it_is_simulated_and_sets_up_a_monitor(tmp_path):
    result = CliRunner().invoke(main, ["demo", "--out", str(tmp_path / "out")])
    assert result.output.startswith("SIMULATED DATA")
    assert "North · Country A: rise opened" in result.output
    assert "forenote serve" in result.output
    assert {"opened", "escalated", "closed"} <= {row["kind"] for row in rows(tmp_path, "alerts.csv")}
    assert "Simulated data." in (tmp_path / "out" / "report.html").read_text("utf-8")
    status = CliRunner().invoke(main, ["status", "--config", str(tmp_path / "out" / "forenote.toml")])
    assert "North · Country A" in status.output
    watches, rises = (
        [row["period"] for row in rows(tmp_path, name) if row["origin"] == "Country A"]
        for name in ("watchlist.csv", "alerts.csv")
    )
    assert min(watches) < min(rises)[:7] and "Country A came on watch" in result.output
    assert "figures are simulated" in (tmp_path / "out" / "watchlist.html").read_text("utf-8")
    stored = CliRunner().invoke(main, ["watchlist", "--config", str(tmp_path / "out" / "forenote.toml")])
    assert "1. Country A has been on watch" in stored.output


@pytest.mark.parametrize("own", ["forenote.toml", "forenote.db"])
def test_the_demo_leaves_a_real_monitor_alone(tmp_path, own):
    (tmp_path / own).write_text("mine")
    assert CliRunner().invoke(main, ["demo", "--out", str(tmp_path)]).exit_code == 0
    assert [path.read_text() for path in tmp_path.glob("forenote.*")] == ["mine"]
