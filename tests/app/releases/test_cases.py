"""Ordinary changes to a unit's own table, on the service's own loop with its defaults. All figures are simulated."""

import subprocess
import sys
from datetime import timedelta

import pandas as pd
import pytest

from benchmarks.vintages import play
from forenote.store import current, record, rollups, silences, verdicts
from tests.support.daemon import Daemon, Table, file_source
from tests.support.monitor import channel

OFFICES = {"North": 400, "South": 250, "East": 150, "West": 160}
EXPORTS = file_source("in")


@pytest.fixture
def watch(tmp_path, hook):
    """Gives a daemon that has loaded the table, with the channel `duty`."""
    started = []

    def start(table, settings=None, name="counts.csv", **rows):
        started.append(
            daemon := Daemon(tmp_path, (settings or file_source()) + channel("duty", hook.url), table.tuesday)
        )
        daemon.publish(table, name, **rows)
        hook.take()
        return daemon

    yield start
    for daemon in started:
        daemon.__exit__()


def told(hook, *kinds):
    """The messages of these kinds since the last look."""
    return [message for message in hook.take() if message["forenote"]["kind"] in kinds]


def usual_total(daemon):
    (total,) = daemon.read(rollups.grand_totals)
    return daemon.read(verdicts.load, [total]).expected[-1]


def totals(daemon):
    return {day: count for (title, day), count in daemon.figures(sums=True).items() if title == "Total"}


@pytest.mark.parametrize("layout", ["whole", "window", "exports"])
@pytest.mark.parametrize(
    "change",
    [lambda table: table.merge("West", "East"), lambda table: table.split("North", "Coast")],
    ids=["merged", "split"],
)
def test_a_restated_history_keeps_the_total_and_a_rise_in_it_is_told(watch, hook, layout, change):
    table = Table(OFFICES)

    def where():
        return {"name": f"in/{table.weeks}.csv"} if layout == "exports" else {"since": -52 * (layout == "window")}

    daemon = watch(table, EXPORTS if layout == "exports" else None, **where())
    change(table)
    table.add_week()
    daemon.publish(table, **where())
    assert (daemon.held, daemon.source.condition, told(hook, "alert", "notice")) == ([], "fresh", [])
    assert totals(daemon) == {table.day(week): table.total(week) for week in range(8 * (layout == "window"), 61)}
    assert usual_total(daemon) == pytest.approx(960, abs=20)
    table.add_week(times=1.31)
    daemon.publish(table, **where())
    assert ("Total", "up") in daemon.open_episodes()


@pytest.mark.parametrize("since", [0, -30, -1], ids=["restated", "in part", "from now on"])
def test_series_under_a_new_column_take_the_place_of_the_old_ones(watch, hook, since):
    table = Table(OFFICES)
    table.add_week(North=3000)
    daemon = watch(table)
    assert ("North", "up") in daemon.open_episodes()
    table.add_column()
    table.add_week()
    daemon.publish(table, since=since)
    daemon.decide("accept", daemon.held[0].id)
    for _ in range(3):
        table.add_week()
        daemon.publish(table, since=since and since - 3 * (since == -30))
    (total,) = daemon.read(rollups.grand_totals)
    assert (len(total.labels), daemon.figures(sums=True)["Total", table.day()]) == (2, table.total())
    assert all(len(episode.alert.series.labels) == 2 for episode in daemon.read(current.open_episodes))
    assert (daemon.source.condition, daemon.source.silent_series) == ("fresh", 0)
    assert daemon.visit().text("/").count("in all") == 1
    assert "none had been reported" not in str(hook.take())


def test_storing_a_rename_as_new_series_counts_the_office_once_and_undoing_that_asks_again(watch):
    daemon = watch(table := Table(OFFICES))
    table.merge("West", "Coast")
    table.add_week()
    daemon.publish(table)
    (hold,) = daemon.held
    daemon.decide("accept", hold.id)
    assert totals(daemon) == {table.day(week): table.total(week) for week in range(61)}
    daemon.decide("undo", hold.id)
    table.add_week()
    daemon.publish(table)
    assert [release.renames for release in daemon.held] == [(("office", "West", "Coast"),)]
    assert totals(daemon) == {table.day(week): table.total(week) for week in range(60)}


@pytest.mark.parametrize("order", [(1, 0), (0, 1)], ids=["the later first", "the earlier first"])
def test_two_revisions_can_be_undone_in_either_order(watch, order):
    table, releases = Table(OFFICES), []
    table.add_week(East=107)
    daemon = watch(table)
    for count in (600, 700):
        table.rows["East",][60] = count
        daemon.publish(table)
        releases.append(daemon.latest)
    assert ("East", "up") in daemon.open_episodes()
    daemon.decide("undo", releases[order[0]])
    assert daemon.figures()["East", table.day()] == (600 if order[0] else 700)
    daemon.decide("undo", releases[order[1]])
    assert (daemon.figures()["East", table.day()], daemon.open_episodes()) == (107, set())


def test_an_older_file_that_is_accepted_goes_in_beneath_a_newer_one(watch):
    daemon = watch(table := Table(OFFICES), EXPORTS, "in/1.csv")
    table.add_week()
    daemon.now = table.tuesday
    daemon.save(table.text().rstrip()[:-2], "in/2.csv")
    daemon.run()
    (hold,) = daemon.held
    table.rows["East",][60] = 900
    daemon.publish(table, "in/3.csv")
    before = daemon.figures()
    daemon.decide("accept", hold.id)
    assert (daemon.figures(), ("East", "up") in daemon.open_episodes()) == (before, True)


KILLED_AFTER_A_FRAME = """
import os, sys
from datetime import datetime
from forenote.settings.config import load
from forenote.service.loop import Service
from forenote.streams import publishing
publishing.FRAME_FIGURES = 100
config = load(__import__("pathlib").Path(sys.argv[1]))
with config.open_store() as store, Service(config, store, lambda: datetime.fromisoformat(sys.argv[2])) as service:
    service.metrics.frame_done = lambda *_: os._exit(9)
    service.once()
"""


def test_a_kill_between_two_frames_leaves_one_release(watch, monkeypatch):
    daemon = watch(table := Table(OFFICES))
    before = daemon.figures()
    table.rows = {key: {week: count + 1 for week, count in counts.items()} for key, counts in table.rows.items()}
    daemon.save(table.text())
    daemon.__exit__()
    assert subprocess.call([sys.executable, "-c", KILLED_AFTER_A_FRAME, daemon.folder, daemon.now.isoformat()]) == 9
    monkeypatch.setattr("forenote.streams.publishing.FRAME_FIGURES", 100)
    daemon.restart()
    assert 0 < sum(daemon.figures()[cell] != count for cell, count in before.items()) < 240
    daemon.run()
    assert [release.revised for release in daemon.read(record.stored_releases, None, 9)] == [240, 0]
    assert totals(daemon)[table.day()] == table.total()
    daemon.decide("undo", daemon.latest)
    assert daemon.figures() == before


def test_a_week_is_whole_only_if_its_file_was_saved_after_it(watch, hook):
    daemon = watch(table := Table(OFFICES))
    daemon.now += timedelta(days=2)  # Thursday
    table.add_week(times=0.45)
    daemon.save(table.text())
    daemon.run(days=4)
    assert (daemon.figures()["North", table.day()][0], daemon.open_episodes(), told(hook, "alert")) == (
        "partial",
        set(),
        [],
    )
    daemon.save(table.text())  # The same figures, saved on Monday, are the week's.
    daemon.run()
    assert ("North", "down") in daemon.open_episodes()


@pytest.mark.parametrize(("saved_on", "whole"), [(3, False), (4, True)], ids=["Thursday", "Friday"])
def test_a_file_that_a_later_one_follows_is_whole_if_it_was_saved_at_its_weeks_end(watch, saved_on, whole):
    daemon = watch(table := Table(OFFICES), EXPORTS, "in/0.csv")
    daemon.now += timedelta(days=saved_on - 1)
    table.add_week()
    daemon.save(table.text(-2), "in/1.csv")
    daemon.run()
    table.add_week()
    daemon.now = table.tuesday
    daemon.save(table.text(-1), "in/2.csv")
    daemon.run()
    assert isinstance(daemon.figures()["North", table.day(-2)], float) is whole


def test_frontexs_record_month_is_not_taken_for_a_file_that_was_cut_off(shared):
    table = pd.read_csv(shared / "data/frontex/detections_long_2025-06-19.csv.gz", keep_default_na=False)
    table = table[table.t >= "2014"].groupby(["t", "route", "nat"], sort=False, as_index=False).n.sum()
    assert table[table.t == "2015-10"].n.sum() == 433_620
    for rows in (table, table.sort_values("t", kind="stable")):
        files = [("2020-01-01", rows[rows.t <= month].to_csv(index=False).encode()) for month in ("2015-09", "2015-10")]
        assert [verdict.findings for _, verdict in play(files, "zero")] == [(), ()]


def test_a_rolling_window_keeps_its_older_periods_even_where_it_rolls_by_rows(watch):
    daemon = watch(table := Table(OFFICES))
    for _ in range(3):
        table.add_week()
        header, *rows = table.text().splitlines(True)
        daemon.now = table.tuesday
        daemon.save(header + "".join(rows[-202:]))
        daemon.run()
    assert (daemon.held, totals(daemon)) == ([], {table.day(week): table.total(week) for week in range(63)})


def test_a_truncated_download_withdraws_nothing_even_if_it_is_accepted(watch):
    daemon = watch(table := Table(OFFICES))
    before, (header, *rows) = daemon.figures(), table.text().splitlines(True)
    daemon.save((header + "".join(sorted(rows, key=lambda row: row[11:13])[:150]))[:-5])
    daemon.run()
    assert daemon.figures() == before
    daemon.decide("accept", daemon.held[0].id)
    assert daemon.figures().keys() == before.keys()


def test_a_row_that_is_taken_out_is_gone_and_one_that_cannot_be_read_stays(watch):
    daemon = watch(table := Table(OFFICES))
    table.rows["East",][20], east = "see note", table.rows["East",][20]
    del table.rows["West",][30]
    for _ in range(2):
        table.add_week()
        daemon.publish(table)
        assert (daemon.figures()["East", table.day(20)], ("West", table.day(30)) in daemon.figures()) == (east, False)


def test_a_silence_holds_across_a_rename_and_the_rename_can_be_taken_back(watch, hook):
    daemon = watch(table := Table(OFFICES))
    daemon.command("silence", "office=West", "--until", "60d", "--reason", "Moving", "--by", "Ana")
    table.merge("West", "Coast")
    table.add_week(Coast=500)
    daemon.publish(table)
    (hold,) = daemon.held
    daemon.decide("rename", hold.id, {})
    daemon.run()
    (coast,) = (
        episode.alert.series for episode in daemon.read(current.open_episodes) if episode.alert.series.title == "Coast"
    )
    assert silences.covering(daemon.read(silences.active, daemon.now), coast)
    assert not [
        event
        for message in told(hook, "alert")
        for event in message["forenote"]["events"]
        if event["labels"] == {"office": "Coast"}
    ]
    daemon.decide("undo", hold.id)
    assert {title for title, _ in daemon.figures()} == set(OFFICES)
    daemon.decide("undo", daemon.latest)
    assert daemon.figures()["Coast", table.day()] == 500
    assert daemon.read(current.open_episodes)[0].alert.series.id in {
        coast.id,
        *(total.id for total in daemon.read(rollups.grand_totals)),
    }
