"""`forenote tune`. All figures are simulated."""

import re
import tomllib

import numpy as np
import pytest

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.detectors.rules import Rules
from forenote.evaluation import simulation
from forenote.evaluation.tuning.search import ladder, split
from tests.support.evaluation import rows, run, save, steady
from tests.support.monitor import Monitor


def restless(series=30, months=96):
    """Levels that wander, so that there are breaks of every size."""
    random = np.random.default_rng(3)
    drift = np.exp(np.cumsum(random.normal(0, 0.2, (series, months)), axis=1))
    return simulation.draw(random, np.geomspace(30, 3000, series)[:, None] * drift, [30] * series)


def settings(said):
    return tomllib.loads(said.split("forenote.toml:\n")[1].split("Wrote ")[0])


def replayed(file, out, keys):
    run("replay", file, *(f"--{key.replace('_', '-')}={value}" for key, value in keys.items()), "--out", out)
    alerts = (row for row in rows(out / "alerts.csv") if row["kind"] in ("opened", "escalated"))
    return {(row["office"], row["period"], row["direction"]) for row in alerts}


@pytest.mark.parametrize("wanted", [0.3, 2])
def test_the_settings_give_the_wanted_number_and_exactly_the_listed_changes(tmp_path, wanted):
    file = save(tmp_path / "counts.csv", restless())
    said = run("tune", file, "--alerts-per-month", wanted, "--check-from", "2024-01", "--out", tmp_path / "tuned")
    before, after = (replayed(file, tmp_path, keys) for keys in ({}, settings(said)["detection"]))
    fitted, checked = (
        sum(first <= month < stop for _, month, _ in after) for first, stop in (("2019", "2024"), ("2024", "2026"))
    )
    assert fitted / 60 == pytest.approx(wanted, rel=0.2)
    stated = re.search(r"2024-01 to 2025-12 \(checked\) +[\d.]+ +([\d.]+)", said)[1]
    assert float(stated) == pytest.approx(checked / 24, abs=0.05)
    changes = rows(tmp_path / "tuned/changes.csv")
    assert changes
    for name, expected in (("lost", before - after), ("gained", after - before)):
        assert {
            (row["office"], row["period"], row["direction"]) for row in changes if row["change"] == name
        } == expected
    assert "Nothing has been changed" in (tmp_path / "tuned/tuning.html").read_text("utf-8")


def test_the_later_years_have_no_say_in_the_settings_and_a_failed_check_is_told(tmp_path):
    counts = restless()
    options = "--alerts-per-month", 0.5, "--check-from", "2024-01"
    calm = run("tune", save(tmp_path / "a.csv", counts), *options)
    counts[:, 72:] *= np.repeat([4, 1, 20, 100], 6)
    stormy = run("tune", save(tmp_path / "b.csv", counts), *options)
    assert settings(calm) == settings(stormy)
    assert "more than wanted" in stormy


def test_a_held_key_stays_and_a_number_out_of_reach_is_told(tmp_path):
    said = run("tune", save(tmp_path / "a.csv", restless(4)), "--alerts-per-month", 50, "--min-excess", 75)
    assert settings(said)["detection"]["min_excess"] == 75
    assert "No setting gives that" in said


def test_a_search_on_a_sample_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr("forenote.evaluation.tuning.search.SEARCHED_FIGURES", 1000)
    said = run("tune", save(tmp_path / "a.csv", restless()), "--alerts-per-month", 1)
    assert re.search(r"used a random 1\d of the series", said)


def test_a_preview_on_the_store_heeds_its_rules_and_changes_nothing(tmp_path):
    monitor = Monitor(tmp_path, '[[rule]]\nmatch = { origin = "Iraq" }\nmin_excess = 50')
    for origin in ("Syria", "Iraq"):
        monitor.weeks[origin][-1] *= 5
    monitor.write()
    monitor.run()
    before = {name: (tmp_path / name).read_bytes() for name in ("forenote.toml", "forenote.db")}
    said = run("tune", "--config", tmp_path, "--min-excess", 9000)
    assert "1 past alert of 2 would be lost and 0 gained" in said
    assert "2024-02-26  Syria: up" in said
    assert "Series that keep a value from their own [[source]] or [[rule]]: 1." in said
    assert before == {name: (tmp_path / name).read_bytes() for name in before}

    said = run("tune", "--config", tmp_path, "--source", "applications", "--min-excess", 9000)
    assert "2 past alerts of 2 would be lost" in said
    with (tmp_path / "forenote.toml").open("a", encoding="utf-8") as file:
        file.write(said.split("forenote.toml:\n")[1])
    assert "0 past alerts of 0" in run("tune", "--config", tmp_path, "--sensitivity", 5)


@pytest.mark.parametrize("present", [Rules(), Rules(sensitivity=9.9, min_excess=0), Rules(min_excess=333)])
def test_the_ladder_only_ever_gets_keener_and_passes_through_the_present_settings(present):
    steps, now = ladder(present, {})
    assert steps[now] == {"sensitivity": present.sensitivity, "min_excess": present.min_excess}
    assert (np.diff([Rules(**step).sensitivity for step in steps]) >= 0).all()
    assert (np.diff([step["min_excess"] for step in steps]) <= 0).all()


def test_years_with_fewer_series_count_for_less():
    counts = steady(72, [50] * 4)
    counts[1:, :36] = np.nan
    table = simulation.table(Frequency.MONTH, simulation.calendar(Frequency.MONTH, 72), counts)
    fitted, checked = split(table, periods.parse("2022-01"))
    assert (fitted.months, checked.months) == (36 / 4, 24)


@pytest.mark.parametrize(
    ("months", "options", "message"),
    [
        (20, ["--alerts-per-month", 1], "need two years of history"),
        (40, ["--alerts-per-month", 1, "--check-from", "2030"], "within 2019-01 to 2021-04"),
        (40, [], "Give --alerts-per-month"),
        (40, ["--alerts-per-month", "nan"], "number"),
        (40, ["--alerts-per-month", 1, "--sensitivity", 3, "--min-excess", 5], "left free"),
    ],
)
def test_refusals(tmp_path, months, options, message):
    assert message in run("tune", save(tmp_path / "a.csv", restless(2, months)), *options, succeeds=False)
