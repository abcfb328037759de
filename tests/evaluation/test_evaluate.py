"""`forenote evaluate` from the command line. All figures are simulated."""

import re
from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import pytest

from forenote.core.periods import Frequency
from tests.support.evaluation import labels, rows, run, save, steady
from tests.support.monitor import Monitor

HOSTILE = "=<script>alert(1)</script>"


@pytest.fixture(autouse=True)
def few_cases(monkeypatch):
    for frequency in Frequency:
        monkeypatch.setattr(frequency, "calendar", replace(frequency.calendar, injected_cases=4))


def monthly(folder):
    """North and the hostile name rise fivefold in January 2021, and South has one high month a year before."""
    counts = steady(48, [400, 300, 200], size=2000)
    counts[:2, 36:] *= 5
    counts[2, 24] *= 3.4
    return save(folder / "counts.csv", counts, names=["North", HOSTILE, "South"])


def test_events_surges_and_injected_breaks_are_scored_for_every_method(tmp_path):
    events = tmp_path / "events.csv"
    events.write_text(
        "Our list\n\nName;Start;Office\nThe rise;15.01.2021;north\nNothing;2019-07;North\nEarly;2018-03;\n", "utf-8"
    )
    said = run("evaluate", monthly(tmp_path), "--events", events, "--delay", "45d", "--out", tmp_path / "out")
    assert "Your events. Of 2: 1 in time, 0 late, 1 missed; 2 alerts fit none." in said
    assert "Surges by rule. Of 2: 2 in time, 0 late, 0 missed; 1 false alarm." in said
    assert "chosen with this surge rule in view" in said
    outcomes = {row["name"] or row["office"]: row for row in rows(tmp_path / "out/outcomes.csv")}
    assert (outcomes["The rise"]["sent"], outcomes["The rise"]["lead_days"]) == ("2021-03-17", "-61")
    assert (outcomes["Nothing"]["outcome"], outcomes["Early"]["outcome"]) == ("missed", "not scored")
    assert f"'{HOSTILE}" in outcomes
    false = [row for row in rows(tmp_path / "out/sent.csv") if row["against_surges"] == "false alarm"]
    assert [(row["office"], row["period"]) for row in false] == [("South", "2020-01")]

    compared = rows(tmp_path / "out/comparison.csv")
    assert {row["truth"] for row in compared} == {"events", "surges", "steps", "ramps", "spikes"}
    surges = {row["method"]: row for row in compared if row["truth"] == "surges"}
    for method in ("Forenote", "CUSUM alone", "Farrington", "EARS C2", "river Page-Hinkley", "river ADWIN", "Chance"):
        row = surges[method]
        assert row["alerts"] == "3"
        assert float(row["in_time_low"]) <= float(row["in_time"]) <= float(row["in_time_high"])
    assert float(surges["Chance"]["in_time"]) < 0.2

    page = (tmp_path / "out/evaluation.html").read_text("utf-8")
    assert "<script" not in page
    assert "&lt;script&gt;" in page
    assert not re.search(r"https?:|\bnan\b|\binf\b", page)


def test_the_report_lists_every_miss_while_methods_are_compared_on_a_stated_sample(tmp_path):
    counts = np.full((201, 36), 40.0)
    counts[:, 26:] = 100
    counts[0] *= 100
    file = save(tmp_path / "counts.csv", counts)
    (tmp_path / "events.csv").write_text("start,office\n2020-03,Office 0\n", "utf-8")
    options = "--min-excess", 1000, "--sample", 3, "--events", tmp_path / "events.csv"
    said = run("evaluate", file, *options, "--out", tmp_path / "out")
    assert "Of 201: 1 in time, 0 late, 200 missed" in said
    assert "a sample of 3 of the 201 series" in said
    page = (tmp_path / "out/evaluation.html").read_text("utf-8")
    assert all(f">Office {at}<" in page for at in range(201))


@pytest.mark.parametrize("frequency", [Frequency.DAY, Frequency.WEEK])
def test_one_daily_or_weekly_series(tmp_path, frequency):
    onset = round(2.2 * frequency.per_year)
    counts = steady(3 * frequency.per_year, [200])
    counts[0, onset:] *= 5
    said = run("evaluate", save(tmp_path / "one.csv", counts, frequency), "--out", tmp_path)
    assert "Of 1: 1 in time" in said
    assert "assumed: set it with --delay" in said
    assert "fitted towards" not in said
    [surge] = rows(tmp_path / "outcomes.csv")
    assert 0 < (date.fromisoformat(surge["sent"]) - date.fromisoformat(labels(frequency, onset + 1)[-1])).days <= 9


def test_real_vintages_date_the_alerts_and_a_revision_is_not_known_early(tmp_path):
    """The rise of July 2020 is first published too low, and a mistyped figure of 2021 is put right a month on."""
    months, true = labels(Frequency.MONTH, 50), steady(48, [500], size=2000)[0]
    true[30:34] *= 4
    lines = ["report,period,count"]
    for last in range(26, 48):
        figures = true[: last + 1].copy()
        figures[30:32] /= 4 if last < 32 else 1
        figures[-1] *= 5 if last == 45 else 1
        lines += [f"{months[last + 1]}-20,{month},{value:.0f}" for month, value in zip(months, figures, strict=False)]
    (tmp_path / "reports.csv").write_text("\n".join(lines), "utf-8")
    said = run("evaluate", tmp_path / "reports.csv", "--published", "report", "--out", tmp_path)
    assert "21 of the 36 scored figures are dated by their real releases" in said
    [surge] = rows(tmp_path / "outcomes.csv")
    assert (surge["start"], surge["outcome"], surge["sent"]) == ("2020-07-01", "late", "2020-10-20")
    last = rows(tmp_path / "sent.csv")[-1]
    assert (last["period"], last["sent"], last["retracted"]) == ("2021-10", "2021-11-20", "yes")


def test_the_store_is_replayed_by_the_days_its_figures_arrived_under_its_settings(tmp_path):
    monitor = Monitor(tmp_path, "[detection]\nmin_excess = 45")
    monitor.run()
    monitor.now += timedelta(days=16)
    for origin, weeks in monitor.weeks.items():
        weeks.append(weeks[-1] * (5 if origin == "Syria" else 1))
    monitor.write()
    monitor.run()
    run("evaluate", "--config", tmp_path, "--out", tmp_path / "out")
    [sent] = rows(tmp_path / "out/sent.csv")
    assert (sent["period"], sent["sent"]) == ("2024-03-04", "2024-03-21")
    page = (tmp_path / "out/evaluation.html").read_text("utf-8")
    assert "minimum excess 45" in page
    assert "Asylum Office" in page
    said = run("evaluate", "--config", tmp_path, "--source", "aplications", "--out", tmp_path, succeeds=False)
    assert "The sources are applications" in said


def test_without_alerts_nothing_is_compared(tmp_path):
    said = run("evaluate", save(tmp_path / "calm.csv", np.full((2, 40), 50)), "--out", tmp_path)
    assert "no number of alerts to compare" in said
    assert rows(tmp_path / "comparison.csv") == []


@pytest.mark.parametrize(
    ("events", "message"),
    [
        ("when,office\n2021-01,North", "a column named start"),
        ("start\n03/04/2021", 'row 2: write "03/04/2021" under "start" as 2024-03'),
        ("start,end\n2021-03,2021-01", "row 2: it ends before it starts"),
        ("start,office\n2021-01,Nort", 'did you mean office = "North"'),
        ("start,ofice\n2021-01,North", 'no series has a label "ofice"'),
    ],
)
def test_a_faulty_list_of_events_is_refused_with_its_row(tmp_path, events, message):
    (tmp_path / "events.csv").write_text(events, "utf-8")
    options = "--events", tmp_path / "events.csv", "--out", tmp_path / "out"
    assert message in run("evaluate", monthly(tmp_path), *options, succeeds=False)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--delay", "2m"], "write days or weeks"),
        (["--times", "nan"], "--times"),
        (["--direction", "down"], "Only rises are scored"),
        (["--source", "office"], "give no FILES"),
    ],
)
def test_options_that_make_no_sense_are_refused(tmp_path, options, message):
    assert message in run("evaluate", monthly(tmp_path), *options, "--out", tmp_path, succeeds=False)


def test_a_short_history_and_an_input_in_the_way_are_refused(tmp_path):
    file = save(tmp_path / "sent.csv", np.full((1, 12), 50))
    assert "first year" in run("evaluate", file, "--out", tmp_path / "out", succeeds=False)
    assert "would be overwritten" in run("evaluate", file, "--out", tmp_path, succeeds=False)


def test_frequencies_are_scored_apart_and_an_event_counts_in_each(tmp_path):
    weeks = steady(200, [100])
    weeks[0, 157:] *= 5
    files = monthly(tmp_path), save(tmp_path / "weeks.csv", weeks, Frequency.WEEK, ["North"])
    (tmp_path / "events.csv").write_text("start,office\n2021-01-04,North", "utf-8")
    said = run("evaluate", *files, "--events", tmp_path / "events.csv", "--out", tmp_path)
    assert "1 weekly series" in said
    assert "3 monthly series" in said
    events = [(row["dataset"], row["sent"]) for row in rows(tmp_path / "outcomes.csv") if row["truth"] == "events"]
    assert events == [("weeks", "2021-01-13"), ("counts", "2021-03-02")]
