"""What a channel hears as figures come, change and stop."""

import re
import subprocess
import sys
from datetime import timedelta

import pytest

from forenote.store import current
from tests.support.monitor import NO_DIGEST, NO_FORECASTS, SOURCE, Monitor, channel, save, usual
from tests.support.subjects import gist, titles


def kinds(message):
    return [(event["labels"]["origin"], event["kind"]) for event in message["forenote"]["events"]]


def test_history_a_rise_nothing_new_and_a_revision_with_the_smallest_settings(tmp_path, hook):
    monitor = Monitor(tmp_path, "")
    monitor.weeks["Syria"][60:63] = [400, 450, 380]
    monitor.write()
    (tmp_path / "forenote.toml").write_text(
        '[[source]]\nname = "applications"\nkind = "file"\npath = "applications.csv"\n' + channel("duty", hook.url)
    )

    def run_once():
        subprocess.run([sys.executable, "-m", "forenote", "run", "--once"], cwd=tmp_path, check=True)
        return [message for message in hook.take() if message["forenote"]["kind"] != "digest"]  # It may be Monday.

    assert run_once() == []
    monitor.add_week(Syria=310)
    (alert,) = run_once()
    assert run_once() == []
    monitor.weeks["Syria"][-1] = 118
    monitor.write()
    (correction,) = run_once()

    assert gist(alert) == "Warning: Syria, applications above the usual level"
    assert re.search(r"310 in the week of 4 March 2024, 2\.\d times the usual level", alert["message"])
    assert correction["title"] == "Correction: Syria, applications, alert withdrawn"
    assert "310 in the week of 4 March 2024 now reads 118" in correction["message"]


def test_an_alert_says_what_where_how_much_against_what_and_how_old(start, hook):
    start().week(Syria=310)
    (alert,) = hook.take()
    for part in ("310 in the week", "the usual level of", "(2 days old)", "Asylum Office"):
        assert part in alert["message"]
    (event,) = alert["forenote"]["events"]
    assert (event["observed"], event["period"], event["source"]) == (310, "2024-03-04", "applications")
    assert f"/episodes/{event['episode']}" in alert["message"]


@pytest.mark.usefixtures("digests_apart")
def test_rises_and_their_total_make_one_message_that_leads_with_the_largest_part(tmp_path, hook):
    monitor = Monitor(tmp_path, channel("duty", hook.url))
    monitor.total = True
    monitor.write()
    monitor.run()
    monitor.week(Syria=340, Iraq=220)
    (alert,) = hook.take()
    assert kinds(alert) == [("Syria", "opened"), ("Iraq", "opened"), ("Total", "opened")]


def test_an_open_episode_is_told_once_through_reloads_new_settings_and_200_days(start, hook):
    monitor = start()
    monitor.week(Syria=360)
    monitor.write()
    monitor.run()
    monitor.configure("[detection]\nsensitivity = 6\n" + channel("duty", hook.url))
    for week in range(29):
        monitor.add_week(Syria=usual(360, week))
        if week % 4 == 0:
            monitor.run()
    alert, *later = hook.take()
    assert kinds(alert) == [("Syria", "opened")]
    assert [(message["forenote"]["kind"], kinds(message)) for message in later] == [("catch-up", [])] * 7
    assert "Syria" in [one.alert.series.title for one in monitor.read(current.open_episodes)]


def test_a_plateau_is_never_called_over_and_a_further_doubling_escalates(start, hook):
    monitor = start()
    for value in (360, 355, 365, 360, 362, 900):
        monitor.week(Syria=value)
    assert [kinds(message) for message in hook.take()] == [[("Syria", "opened")], [("Syria", "escalated")]]


def test_ten_years_of_history_send_one_summary_of_what_is_open_now(tmp_path, hook):
    second = SOURCE.replace('name = "applications"', 'name = "copy"')
    # Backtests on ten years take seconds, and the summary has no forecast.
    monitor = Monitor(tmp_path, second + channel("duty", hook.url) + NO_FORECASTS, history=520)
    for week in range(70, 480, 80):
        monitor.weeks["Iraq"][week : week + 3] = [400, 420, 390]
    monitor.weeks["Mali"][-3:] = [600, 640, 620]
    monitor.write()
    monitor.run()
    monitor.run(hours=1)
    (summary,) = hook.take()
    assert gist(summary) == "Now watching: 2 episodes are already open"
    assert {origin for origin, _ in kinds(summary)} == {"Mali"}


@pytest.mark.usefixtures("digests_apart")
def test_a_series_that_ended_in_a_rise_years_ago_is_no_part_of_the_summary(tmp_path, hook):
    monitor = Monitor(tmp_path, 'absent = "missing"\n' + channel("duty", hook.url), history=200)
    monitor.weeks["Iraq"][98:] = [300, 320] + [None] * 100
    monitor.write()
    monitor.run()
    monitor.week(Iraq=None)
    assert hook.take() == []


def test_a_series_that_joins_later_brings_no_old_alerts(start, hook):
    monitor = start()
    monitor.levels = monitor.levels | {"Chad": 90}
    monitor.weeks["Chad"] = [400 if week in (70, 71) else usual(90, week) for week in range(110)]
    monitor.week()
    assert hook.take() == []


def test_thirty_days_down_send_one_catch_up_digest_and_its_alerts_are_followed_up(start, hook):
    monitor = start(digest=True)
    for figures in (
        {"Syria": 400},
        {"Syria": 420, "Iraq": 300},
        {"Syria": 900, "Iraq": 310},
        {"Syria": 950, "Iraq": 320},
    ):
        monitor.add_week(**figures)
    monitor.run(days=2)
    monitor.run(hours=1)
    (catch_up,) = hook.take()
    assert catch_up["title"].startswith("Catch-up digest, 4 April 2024: ")
    assert {origin for origin, _ in kinds(catch_up)} == {"Iraq", "Syria"}

    monitor.weeks["Iraq"][-3:] = [80, 81, 79]
    monitor.revise("Iraq", 79)
    assert titles(hook) == ["Correction: Iraq, applications, alert withdrawn"]


def test_a_revision_that_changes_no_conclusion_sends_nothing(start, hook):
    monitor = start()
    monitor.week(Syria=310)
    hook.take()
    monitor.revise("Syria", 322)
    monitor.revise("Iraq", 85, back=3)
    assert hook.take() == []


def test_a_revision_that_makes_a_rise_alerts(start, hook):
    monitor = start()
    monitor.week()
    monitor.revise("Iraq", 260)
    assert [kinds(message) for message in hook.take()] == [[("Iraq", "opened")]]


def test_a_gap_leaves_the_episode_open_and_its_end_is_told(start, hook):
    monitor = start()
    for value in (360, None, 355):
        monitor.week(Syria=value)
    assert len(hook.take()) == 1
    for _ in range(9):
        monitor.week()
    (ended,) = hook.take()
    assert ended["title"].startswith("Ended: Syria, applications, now at 1,200 in 8 weeks;")
    assert "in the 8 weeks to" in ended["message"] and "The figures can rise again." in ended["message"]


def test_a_half_reported_week_is_no_fall_but_may_warn_as_partial(start, hook):
    monitor = start()
    monitor.add_week(Mali=20, Syria=400)
    monitor.now -= timedelta(days=5)
    monitor.run()
    (alert,) = hook.take()
    assert kinds(alert) == [("Syria", "opened")]
    assert "partial period" in alert["message"]
    assert "period not over" in alert["message"]


def test_figures_around_a_capacity_limit_make_one_alert(start, hook):
    monitor = start('[[rule]]\nmatch = {origin = "Mali"}\ndirection = "none"\ncapacity = {above = 250, per = "week"}')
    for week in range(10):
        monitor.week(Mali=246 if week % 2 else 256)
    (alert,) = hook.take()
    assert gist(alert) == "Warning: Mali, applications over the capacity limit"
    assert "the limit of 250" in alert["message"]


@pytest.mark.usefixtures("digests_apart")
def test_small_counts_stay_quiet_and_a_leap_from_zero_does_not(tmp_path, hook):
    monitor = Monitor(tmp_path, channel("duty", hook.url), levels={"Chad": 0, "Niger": 1, "Mali": 0})
    monitor.run()
    monitor.week(Chad=0, Niger=3, Mali=300)
    assert [kinds(message) for message in hook.take()] == [[("Mali", "opened")]]


def test_a_publishers_flag_reaches_the_message_and_a_withheld_cell_is_no_zero(start, hook):
    start().week(Syria="310 p", Mali="*")
    (alert,) = hook.take()
    assert kinds(alert) == [("Syria", "opened")]
    assert "Flags: provisional" in alert["message"]


def test_possible_data_errors_are_all_named_and_so_are_their_corrections(start, hook):
    monitor = start(NO_DIGEST)  # After three weeks away, a catch-up digest would take the alert's place.
    for value in (9000, 125, 64000):
        monitor.add_week(Syria=value)
    monitor.run()
    (alert,) = hook.take()
    assert "64,000 (possible data error)" in alert["title"]
    assert "64,000 (the week of 18 March 2024); 9,000 (the week of 4 March 2024)" in alert["message"]

    monitor.weeks["Syria"][-3] = 119
    monitor.revise("Syria", 122)
    (correction,) = hook.take()
    assert "64,000 (the week of 18 March 2024) → 122; 9,000 (the week of 4 March 2024) → 119" in correction["message"]


def test_one_silent_series_among_ten_is_reported_once_and_again_on_recovery(start, hook):
    monitor = start(levels={f"Office {letter}": 100 for letter in "ABCDEFGHIJ"})
    for _ in range(4):
        monitor.week(**{"Office C": None})
    (notice,) = hook.take()
    assert notice["title"] == "Notice: Office C is overdue in applications"
    assert "Office C: no figure after the week of 26 February 2024" in notice["message"]
    monitor.week()
    assert titles(hook) == ["Recovered: applications: Office C is reported again."]


@pytest.mark.usefixtures("digests_apart")
def test_a_file_is_overdue_once_after_two_periods_from_its_first_load_however_old_its_figures(tmp_path, hook):
    monitor = Monitor(tmp_path, channel("duty", hook.url), levels={f"Office {n}": 50 for n in range(200)}, history=20)
    monitor.run(days=400)
    monitor.run(days=7)
    monitor.run(days=6, hours=23)
    assert hook.take() == []
    monitor.write()
    monitor.run(hours=2)
    monitor.run(days=7)
    assert titles(hook) == ["Notice: source applications is overdue"]
    assert "overdue" in monitor.command("status")
    monitor.week()
    assert titles(hook) == ["Recovered: applications has new figures again."]


def test_a_failing_source_gives_one_notice_stops_no_other_and_withdraws_nothing(start, hook, tmp_path):
    second = tmp_path / "second.csv"
    save(second, text := "month,arrivals\n" + "".join(f"2023-{month:02},50\n" for month in range(1, 13)))
    monitor = start('[[source]]\nname = "second"\nkind = "file"\npath = "second.csv"')
    second.unlink()
    assert "no such file" in monitor.week(Syria=310)[0]
    monitor.run(hours=1)
    assert sorted(titles(hook)) == [
        "Notice: source second is failing",
        "Warning: Syria, applications above the usual level",
    ]
    assert "second is failing" in monitor.command("status")
    save(second, text)
    assert monitor.run(hours=1) == []
    assert titles(hook) == ["Recovered: second can be read again."]
