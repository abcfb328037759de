"""The analyst's commands."""

import csv
import os
import re
import shutil
import subprocess
import sys

import numpy as np
import openpyxl
import pandas as pd
import pytest
from click.testing import CliRunner

from forenote.cli import main
from forenote.settings.config import load
from forenote.settings.new_sources import name_of_file
from forenote.store import episodes
from tests.support.monitor import SOURCE, Monitor, channel, save, usual


def line(text, start):
    """The cells after the first, of the line that begins so."""
    (found,) = [one.strip() for one in text.splitlines() if one.strip().startswith(start)]
    return re.split(r"\s{2,}", found)[1:]


def test_explain_gives_the_original_figures_beside_todays_and_its_sums_add_up(start, tmp_path):
    monitor = start()
    monitor.week(Syria=310)
    monitor.revise("Syria", 118)
    text = monitor.command("explain", "Syria", "--out", tmp_path / "sums.xlsx")
    assert line(text, "Sum of the figures") == ["310", "118"]
    assert line(text, "Outcome") == ["triggers: jump", "no trigger"]
    assert float(line(text, "Excess")[0]) == pytest.approx(310 - float(line(text, "Sum of the expected")[0]), abs=0.1)
    times = 310 / float(line(text, "Sum of the expected")[0])
    assert float(line(text, "Times the expected")[0]) == pytest.approx(times, abs=0.01)
    assert "to duty (sent)" in text
    assert "Source: Asylum Office" in text
    book = openpyxl.load_workbook(tmp_path / "sums.xlsx")
    assert [list(book[name].values)[-1][1] for name in ("then", "today")] == [310, 118]


def test_explain_gives_the_growth_behind_an_escalation_from_a_plateau(start):
    monitor = start()
    for value in [360] * 24 + [800] * 5:
        monitor.add_week(Syria=value)
    monitor.run()
    text = monitor.command("explain", "Syria")
    mean, before, times = (float(line(text, name)[0]) for name in ("Mean for", "The same at", "Times the last"))
    assert mean / before == pytest.approx(times, abs=0.01)
    assert times >= 1.5


def test_explain_gives_the_figures_of_the_last_alert_on_steady_growth(tmp_path):
    months = [f"{2019 + month // 12}-{month % 12 + 1:02}" for month in range(2, 62)]
    counts = 3000 * 1.1 ** np.maximum(np.arange(60) - 50, 0) * (1 + 0.15 * np.sin(np.arange(60) * 2.4))
    rows = [f"{month},Syria,{count:.0f}\n" for month, count in zip(months, counts, strict=True)]
    save(tmp_path / "months.csv", "month,origin,applications\n" + "".join(rows))
    monitor = Monitor(tmp_path, "", source=SOURCE.replace("applications.csv", "months.csv"))
    monitor.run()
    alert = [one.event for one in monitor.read(episodes.find_events)][-1]
    text = monitor.command("explain", "Syria")
    assert float(line(text, "Sum of the expected")[0].replace(",", "")) == pytest.approx(alert.expected, abs=0.1)
    assert line(text, "Expected range")[0] == f"{alert.low:,.0f} to {alert.high:,.0f}"
    assert all(outcome.startswith("triggers") for outcome in line(text, "Outcome"))


def test_explain_also_says_why_a_period_raised_nothing(start):
    text = start().command("explain", "origin=Iraq", "--period", "2024-02-14")
    assert "raised no new alert for the week of 12 February 2024" in text
    assert line(text, "Outcome") == ["no trigger"]


def test_labels_name_one_series_or_the_choices_are_shown(start):
    monitor = start(levels={"Niger": 100, "Nigeria": 100})
    assert monitor.command("explain", "niger").startswith("Niger (")
    choices = monitor.command("explain", "applications", fails=True)
    assert monitor.command("explain", re.search(r"(\w{8})  Nigeria", choices)[1]).startswith("Nigeria (")
    assert "No series matches" in monitor.command("explain", "Peru", fails=True)
    assert "no alert" in monitor.command("ack", "Niger", fails=True)


def test_labels_mean_the_one_reported_series_though_its_sums_match_too(tmp_path):
    levels = {("North", "Syria"): 120, ("South", "Syria"): 110, ("North", "Iraq"): 80, ("South", "Mali"): 90}
    weeks = pd.date_range(end="2024-02-26", periods=110, freq="W-MON").strftime("%F")
    rows = [[week, *labels, usual(level, at)] for labels, level in levels.items() for at, week in enumerate(weeks)]
    rows[len(weeks) - 1][-1] = 600
    save(tmp_path / "offices.csv", pd.DataFrame(rows, columns=["week", "office", "origin", "n"]).to_csv(index=False))
    monitor = Monitor(tmp_path, "", source=SOURCE.replace("applications.csv", "offices.csv"))
    monitor.run()
    assert "Syria · total" in monitor.command("status")
    assert "North · Syria" in monitor.command("ack", "Syria")
    assert "North · Syria" in monitor.command("explain", "office=North").splitlines()[0]
    assert "Syria · total" in monitor.command("ack", "Syria · total")
    assert "3 series" in monitor.command("explain", "Syria", "--period", "2024-01-08", fails=True)


def test_a_false_alarm_is_recorded_left_out_and_withdrawn(start, hook):
    monitor = start()
    monitor.week(Syria=900)
    hook.take()
    monitor.command("false-alarm", "Syria", "--reason", "backlog after a holiday", "--exclude", "--by", "Duty analyst")
    monitor.run()
    (correction,) = hook.take()
    assert "left out by an analyst" in correction["message"]
    assert "false alarm by Duty analyst. backlog after a holiday" in monitor.command("explain", "Syria")
    for _ in range(5):
        monitor.week()
    text = monitor.command("explain", "Syria", "--period", "2024-04-08")
    assert float(line(text, "Past year's mean")[0]) == pytest.approx(120, abs=1)


def test_periods_can_be_left_out_and_put_back(start):
    monitor = start()
    assert "reason" in monitor.command("exclude", "Syria", "--period", "2024-01", fails=True)
    assert "no figure there" in monitor.command("exclude", "Syria", "--period", "2030-01", "--reason", "x", fails=True)
    said = monitor.command(
        "exclude", "applications", "--all", "--from", "2024-01-03", "--to", "2024-01-15", "--reason", "strike"
    )
    assert said.count("Left out 2024-01-01 to 2024-01-15") == 3
    assert "(left out)" in monitor.command("explain", "Iraq", "--period", "2024-01-08")
    monitor.command("exclude", "Iraq", "--period", "2024-01", "--undo")
    assert "(left out)" not in monitor.command("explain", "Iraq", "--period", "2024-01-08")


def table(folder, name):
    with (folder / name).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_export_tells_what_was_known_and_who_was_told_as_of_a_day(start, tmp_path):
    monitor = start(levels={"Syria": 120, "=Chad": 2})
    monitor.week(Syria=310)
    monitor.run(days=1)
    monitor.revise("Syria", 118)
    monitor.run(days=1)
    monitor.revise("Syria", "")
    answers = []
    for day in ("2024-03-11", "2024-03-12", "2024-03-13", "2024-03-14"):
        monitor.command("export", "--as-of", day, "--out", tmp_path / day)
        rows = [row for row in table(tmp_path / day, "figures.csv") if row["current"] == "yes"]
        week = [row["value"] for row in rows if (row["series"], row["period"]) == ("Syria", "2024-03-04")]
        answers.append((week, [(row["target"], row["sent"]) for row in table(tmp_path / day, "deliveries.csv")]))
    told = [("duty", "yes")]  # The alert and the digest, then the correction.
    assert answers == [([], []), (["310"], told * 2), (["118"], told * 3), ([""], told * 3)]
    assert {row["value"] for row in rows if row["series"] == "'=Chad"} == {"<5"}
    assert {row["credit"] for row in table(tmp_path / day, "series.csv")} == {"Asylum Office"}
    monitor.command("export", "--exact", "--out", tmp_path / "exact")
    assert "2" in {row["value"] for row in table(tmp_path / "exact", "figures.csv")}


def test_a_backup_restores_to_a_monitor_that_repeats_nothing(start, hook, tmp_path):
    monitor = start()
    monitor.week(Syria=310)
    monitor.command("backup")
    (copy,) = tmp_path.glob("backups/*")
    assert "exists already" in monitor.command("backup", copy, fails=True)
    for file in tmp_path.glob("forenote.db*"):
        file.unlink()
    shutil.copy(copy, tmp_path / "forenote.db")
    monitor.revise("Syria", 118)
    assert [message["forenote"]["kind"] for message in hook.take()] == ["alert", "correction"]


def test_status_names_rejected_cells(start):
    monitor = start()
    monitor.week(Iraq="8O")
    assert re.search(r"set aside 1:\n +row \d+", monitor.command("status"))
    assert re.findall(r"(\w+) \(", monitor.command("status", "--series")) == ["Iraq", "Mali", "Syria", "Total"]


def test_figures_that_ended_long_before_their_first_load_are_not_called_fresh(tmp_path):
    monitor = Monitor(tmp_path, "")
    monitor.run(days=400)
    assert line(monitor.command("status"), "applications")[0] == "old"


def test_labels_in_any_script_survive_output_to_a_western_code_page(start, tmp_path):
    start(levels={"Λέσβος": 100})
    command = [sys.executable, "-m", "forenote", "status", "--series"]
    output = subprocess.check_output(command, cwd=tmp_path, env=os.environ | {"PYTHONIOENCODING": "cp1252"})
    assert "Λέσβος" in output.decode("utf-8")


def test_check_tries_everything_lists_hosts_and_keeps_nothing(tmp_path, hook, mail):
    rule = '[[rule]]\nmatch = {orign = "Syria"}\nsensitivity = 7\n'
    monitor = Monitor(tmp_path, channel("duty", hook.url) + channel("mail", mail.url) + rule)
    text = monitor.command("check")
    for part in ("330 figures of 3 series", "takes the login", 'no series has a label "orign"', hook.host):
        assert part in text
    assert (hook.requests, mail.mails, list(tmp_path.glob("*.db"))) == ([], [], [])
    monitor.command("check", "--send")
    (trial,) = hook.take()
    assert trial["title"].startswith("[Test]")
    assert trial["message"].count("310") == 1
    assert "simulated" in mail.mails[0][1].get_body(("plain",)).get_content()


def test_check_names_each_part_that_fails(tmp_path, mail, monkeypatch):
    unset = '[[channel]]\nname = "chat"\nurl_env = "FORENOTE_UNSET"\n'
    monitor = Monitor(tmp_path, channel("mail", mail.url.replace(mail.PASSWORD, "wrong")) + unset)
    (tmp_path / "applications.csv").unlink()
    text = monitor.command("check", fails=True)
    for part in ("no such file", "refused the login", "FORENOTE_UNSET is empty or not set"):
        assert re.search(f"FAILED.*{part}", text)
    monkeypatch.delenv("SSL_CERT_FILE")
    assert "certificate is not trusted" in monitor.command("check", fails=True)


def init(folder, *options):
    return CliRunner().invoke(main, ["init", "--config", str(folder / "forenote.toml"), *options])


@pytest.mark.parametrize("preset", ["europe", "channel", "us-border"])
def test_init_with_a_preset_gives_settings_that_load(tmp_path, preset):
    assert init(tmp_path, "--preset", preset).exit_code == 0
    assert {source.kind for source in load(tmp_path).sources} - {"file"}


@pytest.mark.parametrize(
    ("file", "name"),
    [("Sea arrivals_2024.csv.gz", "Sea-arrivals"), ("in/*.xlsx", "counts"), ('"Anträge".ods', "Anträge")],
)
def test_a_source_is_named_after_its_file(file, name):
    assert name_of_file(file, []) == name


def test_init_gives_a_file_another_name_than_a_presets_source(tmp_path):
    init(tmp_path / "alone", "--preset", "europe")
    taken = next(source.name for source in load(tmp_path / "alone").sources if source.name.isalpha())
    (table := tmp_path / f"{taken}.csv").write_text("month,people\n2024-01,5\n2024-02,7\n2024-03,6\n")
    init(tmp_path, "--preset", "europe", "--file", str(table))
    assert load(tmp_path).sources[-1].name == f"own-{taken}"


def test_every_example_in_the_starter_file_is_valid_and_init_overwrites_nothing(tmp_path):
    init(tmp_path)
    path = tmp_path / "forenote.toml"
    path.write_text(re.sub(r"(?m)^# (?=\[|\w+ = )", "", path.read_text("utf-8")), "utf-8")
    assert "exists already" in init(tmp_path).output
    config = load(tmp_path)
    assert (len(config.channels), len(config.routes), len(config.policy.layers)) == (2, 1, 1)


def test_copied_templates_pass_the_check(tmp_path):
    init(tmp_path, "--templates", str(tmp_path / "own"))
    assert f"templates: {tmp_path / 'own'}" in Monitor(tmp_path, '[alerts]\ntemplates = "own"').command("check")
