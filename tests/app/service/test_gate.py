"""A bad release never passes for calm, an ordinary one is never held, and any can be undone. Figures are simulated."""

import csv
import os
import random
import re
import shutil
import sqlite3
from contextlib import closing
from datetime import date, timedelta

import numpy as np
import pytest

from forenote.core.periods import from_date, to_date
from forenote.core.records import Observations, Status
from forenote.ingest.files import read_file
from forenote.ingest.tables.absent import fill_zeros
from forenote.ingest.tables.options import TableOptions
from forenote.service.loop import Service
from forenote.settings.config import load
from forenote.store import current, figures, freshness, record, release_log, sources
from forenote.streams.publishing import InProcess
from tests.support.monitor import NO_DIGEST, SOURCE, Monitor, channel, save, usual
from tests.support.sites import Site

LARGE = {"Syria": 1200, "Iraq": 800, "Mali": 110_000}
ZEROS = SOURCE + 'absent = "zero"\n'
SUMS = "[rollups]\n"


def text(monitor):
    return (monitor.folder / "applications.csv").read_text("utf-8")


def overwrite(monitor, content):
    save(monitor.folder / "applications.csv", content)
    return monitor.run(minutes=5)


def stored(monitor):
    """Each current figure by its series' title and its period."""
    table = monitor.read(lambda connection: figures.as_of(connection, sources.series_of(connection, "applications")))
    cells = zip(table.row.tolist(), table.period.tolist(), table.value.tolist(), strict=True)
    return {(table.series[row].title, str(to_date(day))): value for row, day, value in cells if not np.isnan(value)}


def source(monitor):
    return monitor.read(freshness.listing, monitor.now)[0]


def open_episodes(monitor):
    return {(one.id, one.alert.level) for one in monitor.read(current.open_episodes)}


def heard(hook):
    """Each notice's faults, and each other message's kind."""
    return [
        [f"{word} {one['kind']}" for word in ("begun", "ended", "decided") for one in data[word]]
        if data["kind"] == "notice"
        else data["kind"]
        for data in (message["forenote"] for message in hook.take())
    ]


def hold_id(monitor):
    return monitor.read(release_log.held)[0].id[:8]


def last_release(monitor):
    return monitor.read(record.stored_releases, None, 1)[0].id[:8]


def counts(change):
    return lambda content: re.sub(r"(?m),(\d+)$", lambda found: f",{change(int(found[1]))}", content)


def dates(days):
    return lambda content: re.sub(
        r"(?m)^[\d-]{10}", lambda found: str(date.fromisoformat(found[0]) + timedelta(days)), content
    )


def by_date(content, newest_first=False):
    header, *rows = content.splitlines(keepends=True)
    return header + "".join(sorted(rows, key=lambda row: row[:10], reverse=newest_first))


def first_lines(content, share):
    lines = content.splitlines(keepends=True)
    return "".join(lines[: int(len(lines) * share)])


def without_weeks(content, count):
    newest = sorted(set(re.findall(r"(?m)^[\d-]{10}", content)))[-count:]
    return "".join(line for line in content.splitlines(keepends=True) if line[:10] not in newest)


DAMAGE = {
    "cut in the newest number": (lambda content: content[:-4], "cut off"),
    "cut in an older number": (lambda content: content[: content.rindex("\n", 0, -1) - 3], "cut off"),
    "cut in a label": (lambda content: content.replace('"', "")[:-10], "cut off"),
    "cut at a line": (lambda content: first_lines(content, 0.5), "are gone.*Mali"),
    "cut near the end": (lambda content: first_lines(content, 0.99), "gone"),
    "cut at a line, by date": (lambda content: first_lines(by_date(content), 0.5), "It ends with"),
    "older copy": (lambda content: without_weeks(content, 3), "older copy"),
    "times 1,000": (counts(lambda count: count * 1000), "1,000 times larger"),
    "divided by 1,000": (counts(lambda count: round(count / 1000)), "times smaller|very different"),
    "counted twice": (counts(lambda count: count * 2), "2 times larger"),
    "emptied": (lambda content: re.sub(r'(?m)(?<="Iraq",)\d+$', "", content), "gone or empty"),
    "weekday moved": (dates(-1), "start on a Sunday, and the stored weeks on a Monday"),
    "label renamed": (lambda content: content.replace('"Mali"', '"Sahel"'), 'origin "Mali" is now "Sahel"'),
    "label column renamed": (lambda content: content.replace("origin", "citizenship"), '"origin" is now "citizenship"'),
    "count column renamed": (
        lambda content: content.replace("applications", "claims"),
        '"applications" is now "claims"',
    ),
    "mistyped past year": (lambda content: content + '2022-06-06,"Iraq",790\n', "Iraq, the week of 6 June 2022"),
}


@pytest.mark.parametrize(
    ("settings", "damages"), [(SOURCE, DAMAGE), (ZEROS, ["cut at a line", "mistyped past year"])], ids=["", "zeros"]
)
def test_a_broken_release_is_held_and_told_at_once_and_a_mended_one_clears_it(start, hook, settings, damages):
    monitor = start(levels=LARGE, history=40, source=settings)
    monitor.week(Syria=3100)
    assert heard(hook) == ["alert"]
    for damage in damages:
        before, episodes, (spoil, said) = stored(monitor), open_episodes(monitor), DAMAGE[damage]
        monitor.add_week(Syria=3000)
        troubles = overwrite(monitor, spoil(text(monitor)))
        assert re.search(said, "".join(troubles)), damage
        (notice,) = hook.take()
        assert re.search(said, notice["message"]), damage
        assert (source(monitor).condition, stored(monitor), open_episodes(monitor)) == ("held", before, episodes), (
            damage
        )
        monitor.write()
        assert monitor.run() == [], damage
        assert (heard(hook)[-1], source(monitor).condition) == (["ended held"], "fresh"), damage
        assert len(stored(monitor)) == len(before) + 3, damage


def test_a_hold_is_told_once_and_shown_everywhere(start, hook):
    monitor = start(digest=True)
    overwrite(monitor, first_lines(text(monitor), 0.5))
    monitor.run(hours=1)
    assert heard(hook) == [["begun held"]]
    assert re.search(r"applications +held.*a release held.*all of \"Mali\"", monitor.command("status"), re.S)
    monitor.run(days=7)
    (digest,) = hook.take()
    assert "166 of its 330 figures are gone" in digest["message"]
    assert not digest["title"].endswith("nothing unusual")


@pytest.mark.parametrize("settings", [SOURCE, ZEROS, SOURCE + "by = []\n"], ids=["", "zeros", "summed"])
def test_ordinary_releases_pass_untouched(start, settings):
    monitor = start(levels=LARGE, history=60, source=settings)
    troubles = monitor.week(Syria=1_200_000, Iraq=0)  # a surge and a collapse
    troubles += monitor.revise("Syria", 120_000)  # a digit too many
    troubles += monitor.revise("Mali", 900_000)
    monitor.weeks = {origin: [round(value * 0.85) for value in values] for origin, values in monitor.weeks.items()}
    troubles += monitor.week()  # the whole history revised
    monitor.levels, monitor.weeks["Sudan"] = LARGE | {"Sudan": 5000}, [None] * 62
    troubles += monitor.week()  # a new nationality
    monitor.weeks["Iraq"][20] = None
    troubles += monitor.week(Iraq=None)  # a row taken out, and one that is late
    for keep in (26, 26):  # a rolling window
        monitor.weeks = {origin: [None] * (len(each) - keep) + each[-keep:] for origin, each in monitor.weeks.items()}
        troubles += monitor.week()
    monitor.add_week()
    resaved = by_date(text(monitor), newest_first=True)  # by another program
    troubles += overwrite(monitor, resaved if "by = " in settings else resaved.rstrip())
    assert troubles == []
    assert monitor.read(release_log.decided) == []
    assert source(monitor).condition == "fresh"
    assert min(day for _, day in stored(monitor)) == str(monitor.first)


def test_a_cut_shows_in_sums_too(start):
    monitor = start(levels=LARGE, history=40, source=ZEROS + "by = []\n")
    before = stored(monitor)
    assert "are gone or lower" in overwrite(monitor, first_lines(text(monitor), 0.9))[0]
    assert stored(monitor) == before


def test_a_file_with_its_newest_rows_on_top_that_loses_its_history_is_held(start):
    monitor = start(history=60)
    monitor.add_week()
    assert "it now begins with" in overwrite(monitor, first_lines(by_date(text(monitor), True), 0.5))[0]


def test_a_cut_within_the_new_week_implies_no_zeros(start):
    monitor = start(history=40, source=ZEROS)
    overwrite(monitor, by_date(text(monitor)))
    monitor.add_week()
    assert '"Iraq", "Mali" would be zero' in overwrite(monitor, first_lines(by_date(text(monitor)), 0.99))[0]
    assert overwrite(monitor, first_lines(by_date(text(monitor)), 0.995)) == []  # One series may really stop.


def newest(monitor, title):
    table = monitor.read(lambda connection: figures.as_of(connection, sources.series_of(connection, "applications")))
    table = table.select([one.title == title for one in table.series])
    return table.value[-1], table.status[-1]


@pytest.mark.parametrize(("habit", "written", "left"), [(str.rstrip, 110_533, 11), (str, 1_105_330, 110_533)])
def test_a_last_number_that_may_have_lost_digits_is_partial_and_delays_no_alert(start, hook, habit, written, left):
    monitor = start(levels=LARGE, history=40)
    assert overwrite(monitor, habit(text(monitor))) == []
    monitor.add_week(Syria=5000, Mali=written)
    assert overwrite(monitor, text(monitor).rstrip().removesuffix(str(written)) + str(left)) == []
    assert (newest(monitor, "Mali"), heard(hook)) == ((left, Status.PARTIAL), ["alert"])
    monitor.write()
    assert monitor.run(minutes=5) == []
    assert newest(monitor, "Mali") == (written, Status.OK)


def test_a_real_fall_at_the_end_of_such_a_file_is_whole_with_the_next_release(start):
    monitor = start(levels=LARGE, history=40)
    overwrite(monitor, text(monitor).rstrip())
    for count in (11, 110_000):
        monitor.add_week(Mali=count)
        assert overwrite(monitor, text(monitor).rstrip()) == []
    table = monitor.read(lambda connection: figures.as_of(connection, sources.series_of(connection, "applications")))
    assert (table.status == Status.OK).all()


@pytest.mark.parametrize("cut", [-1, -2], ids=["between the two bytes of a line's end", "before them"])
def test_a_summed_file_that_stops_ending_its_last_line_is_held(start, cut):
    monitor = start(levels=LARGE, history=40, source=SOURCE + "by = []\n")
    monitor.add_week()
    assert "used to have an end" in overwrite(monitor, text(monitor).replace("\n", "\r\n")[:cut])[0]


def test_a_cut_in_the_oldest_sum_is_held_and_a_window_that_leaps_ahead_is_not(start):
    monitor = start(levels=LARGE, history=40, source=ZEROS + "by = []\n")
    overwrite(monitor, by_date(text(monitor), True))
    monitor.add_week()
    lines = by_date(text(monitor), True).splitlines(keepends=True)
    assert "ends with its oldest rows" in overwrite(monitor, "".join(lines[:-1]))[0]
    assert overwrite(monitor, "".join(lines[: -3 * 15])) == []


def test_a_copy_from_before_a_revision_withdraws_no_alert(start, hook, tmp_path):
    monitor = start(history=40)
    monitor.week()
    shutil.copy2(tmp_path / "applications.csv", tmp_path / "old.csv")
    monitor.revise("Syria", 400)
    shutil.copy2(tmp_path / "old.csv", tmp_path / "applications.csv")
    assert re.search(r"older copy.*from 400 to 1\d\d", monitor.run(hours=1)[0])
    assert heard(hook) == ["alert", ["begun held"]]


@pytest.mark.parametrize("settings", [SOURCE, ZEROS], ids=["", "zeros"])
def test_a_row_with_next_years_date_is_rejected_and_the_rest_goes_on(start, hook, settings):
    monitor = start(history=40, source=settings)
    monitor.add_week(Syria=400)
    assert overwrite(monitor, text(monitor).replace('2024-03-04,"Iraq"', '2025-03-04,"Iraq"')) == []
    assert (source(monitor).condition, source(monitor).period) == ("rejected", "2024-03-04")
    assert "has not begun" in source(monitor).detail
    assert stored(monitor)["Syria", "2024-03-04"] == 400
    assert ("Iraq", "2024-03-04") not in stored(monitor)
    assert heard(hook) == ["alert", ["begun rejected"]]
    monitor.write()
    monitor.run()
    assert (heard(hook), source(monitor).condition) == ([["ended rejected"]], "fresh")


def test_a_rejected_newest_cell_is_told_but_an_old_one_is_not(start, hook):
    monitor = start(history=40)
    monitor.weeks["Iraq"][3] = "see note"
    monitor.week()
    assert source(monitor).condition == "fresh"
    monitor.week(Syria='"4 500 (est)"')
    (notice,) = hook.take()
    assert "4 500 (est)" in notice["message"]
    assert source(monitor).condition == "rejected"
    monitor.revise("Syria", '"3 (est)"')
    assert "3 (est)" not in source(monitor).detail


def test_a_mended_label_or_date_takes_its_figure_along(start):
    monitor = start(history=40)
    monitor.add_week(Syria=127)
    overwrite(monitor, text(monitor).replace('2024-03-04,"Syria"', '2024-03-04,"Syira"'))
    monitor.write()
    assert monitor.run() == []
    assert {key for key in stored(monitor) if key[1] == "2024-03-04"} == {(one, "2024-03-04") for one in monitor.weeks}


def publish_unchecked(monitor, table):
    """As a Forenote without the gate did."""
    monitor.stop()
    config = load(monitor.folder)
    with config.open_store() as store:
        InProcess(store, config.runner(), lambda: monitor.now).publish("applications", monitor.now, table)


def test_a_stray_future_figure_that_is_stored_already_stops_doing_harm(start, hook):
    monitor = start(SUMS + NO_DIGEST, history=40, source=ZEROS)  # Three weeks away would bring a catch-up digest.
    before, known = stored(monitor), monitor.read(sources.series_of, "applications")
    monitor.now += timedelta(weeks=3)
    zeros = [from_date(date(2024, 3, 4)) + 7 * week for week in range(3)]
    parts = [Observations.of(one, zeros, [0] * 3, [Status.IMPLIED] * 3) for one in known]
    stray = Observations.of(known[0], [from_date(date(2025, 3, 3))], [81], [Status.PARTIAL])
    publish_unchecked(monitor, Observations.concat([*parts, stray]))
    assert open_episodes(monitor)
    assert monitor.run() == []
    assert (stored(monitor), open_episodes(monitor), source(monitor).period) == (before, set(), "2024-02-26")
    assert heard(hook) == []
    monitor.week(Syria=400)
    assert "alert" in heard(hook)


def test_a_mistyped_past_year_that_is_stored_already_goes_with_its_zeros(tmp_path):
    monitor = Monitor(tmp_path, "", history=40, source=ZEROS)
    table = read_file(tmp_path / "applications.csv", TableOptions(), "applications").observations
    stray = Observations.of(table.series[0], [table.period[0] - 7 * 104], [81])
    publish_unchecked(monitor, fill_zeros(Observations.concat([table, stray])))
    assert len(stored(monitor)) == 3 * 144
    assert monitor.run() == []
    assert len(stored(monitor)) == 3 * 40


@pytest.mark.usefixtures("digests_apart")
def test_a_first_load_that_is_held_and_accepted_sends_no_old_alerts(tmp_path, hook):
    monitor = Monitor(tmp_path, channel("duty", hook.url), history=60, source=ZEROS)
    monitor.weeks["Syria"][40:42] = [900, 900]
    monitor.write()
    assert "may be mistyped" in overwrite(monitor, text(monitor) + '2022-08-01,"Iraq",79\n')[0]
    monitor.command("releases", hold_id(monitor), "--accept")
    assert monitor.run(minutes=5) == []
    assert "alert" not in heard(hook)


def test_a_table_at_an_address_passes_the_same_gate(tmp_path):
    with Site() as site:
        settings = f'[[source]]\nname = "applications"\nkind = "url"\nurl = "{site.url}"\n'
        monitor = Monitor(tmp_path, "", LARGE, history=40, source=settings)
        for cut, troubles in ((None, 0), (-4, 1), (None, 0)):
            site.routes["/"] = text(monitor)[:cut].encode()
            assert len(monitor.run(hours=1)) == troubles


def test_an_analyst_sees_the_differences_and_accepts(start, hook, tmp_path):
    monitor = start(history=40)
    overwrite(monitor, counts(lambda count: count * 1000)(text(monitor)))
    key = hold_id(monitor)
    assert key in monitor.command("releases")
    shown = monitor.command("releases", key, "--out", tmp_path / "differences.csv")
    assert "Differences: 120 revised" in shown
    with (tmp_path / "differences.csv").open(encoding="utf-8-sig") as file:
        assert {int(row["after"]) / int(row["before"]) for row in csv.DictReader(file)} == {1000}
    assert "120 changed" in monitor.command("releases", key, "--accept", "--by", "Ana", "--reason", "now in persons")
    assert "no longer held: it was accepted" in monitor.command("releases", key, "--discard", fails=True)
    assert (source(monitor).condition, min(stored(monitor).values()) > 50_000) == ("fresh", True)
    monitor.command("export", "--out", tmp_path / "audit")
    assert "Ana,accepted a release" in (tmp_path / "audit/actions.csv").read_text("utf-8")


def test_a_discarded_release_stores_nothing_and_the_next_is_compared_with_the_last_good_one(start):
    monitor = start(history=40)
    before, thousandfold = stored(monitor), counts(lambda count: count * 1000)
    overwrite(monitor, thousandfold(text(monitor)))
    monitor.command("releases", hold_id(monitor), "--discard")
    assert (monitor.run(), source(monitor).condition, stored(monitor)) == ([], "incomplete", before)
    monitor.add_week()
    assert "times larger" in overwrite(monitor, thousandfold(text(monitor)))[0]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("Syria", "Levant", ["--renamed"]),
        ("origin", "citizenship", ["--rename", "origin", "citizenship"]),
        ("applications", "claims", ["--renamed"]),
    ],
)
def test_renamed_series_carry_on_with_their_episodes(start, hook, old, new, words):
    monitor = start(SUMS, history=40)
    monitor.week(Syria=400)
    monitor.command("ack", "Syria", "--by", "Ana")
    episodes, count = open_episodes(monitor), len(stored(monitor))
    monitor.add_week(Syria=400)
    overwrite(monitor, text(monitor).replace(old, new))
    assert "3 figures were added and 0 changed" in monitor.command("releases", hold_id(monitor), *words)
    monitor.add_week(Syria=400)
    assert overwrite(monitor, text(monitor).replace(old, new)) == []
    assert (open_episodes(monitor), len(stored(monitor)), source(monitor).series) == (episodes, count + 6, 3)
    assert new in str(monitor.read(sources.series_of, "applications"))
    assert "acknowledged by Ana" in monitor.command("status")
    assert heard(hook) == ["alert", ["begun held"], ["ended held", "decided decided"]]
    monitor.weeks["Syria"][-3:] = [120] * 3
    monitor.write()
    assert monitor.run(hours=1) == []  # The old name is still its own.
    assert (heard(hook), source(monitor).series) == (["correction"], 3)


def test_a_rename_that_a_route_would_miss_waits_for_the_settings(start, hook):
    route = '[[route]]\nchannels = "duty"\nmatch = {origin = ["Syria"]}\n'
    monitor = start(route, history=40)
    overwrite(monitor, text(monitor).replace("Syria", "Levant"))
    assert "must be a stored" in monitor.command("releases", hold_id(monitor), "--rename", "Syria", "X", fails=True)
    assert "Route 1 (origin = Syria)" in monitor.command("releases", hold_id(monitor), "--renamed", fails=True)
    monitor.configure(route.replace("Syria", "Levant") + channel("duty", hook.url))
    assert "1 series carries on" in monitor.command("releases", hold_id(monitor), "--renamed")


def test_accepted_weeks_move_to_the_stored_weekday_from_then_on(start, hook):
    monitor = start(history=40)
    before, ending = stored(monitor), dates(6)
    overwrite(monitor, ending(text(monitor)))
    assert "6 days earlier from now on" in monitor.command("releases", hold_id(monitor), "--accept")
    assert stored(monitor) == before
    monitor.add_week(Syria=400)
    assert overwrite(monitor, ending(text(monitor))) == []
    assert (stored(monitor)["Syria", "2024-03-04"], heard(hook)[0]) == (400, ["begun held"])
    assert open_episodes(monitor)
    assert Status.PARTIAL not in monitor.read(figures.as_of, monitor.read(sources.series_of, "applications")).status


@pytest.mark.parametrize(
    ("page", "header", "offices"),
    [
        ("cp1250", "Tydzień,Urząd,Wnioski złożone", ["Łódź", "Białystok", "Świnoujście", "Przemyśl"]),
        ("cp1251", "Седмица,Център,Молби", ["Харманли", "София", "Пъстрогор", "Баня"]),
        ("cp1253", "Εβδομάδα,Περιοχή,Αφίξεις", ["Λέσβος", "Σάμος", "Έβρος", "Λέρος"]),
    ],
)
@pytest.mark.usefixtures("digests_apart")
def test_series_stored_under_garbled_labels_carry_on_until_the_encoding_is_named(tmp_path, hook, page, header, offices):
    levels = dict(zip(offices, (100, 150, 200, 250), strict=True))
    monitor = Monitor(tmp_path, channel("duty", hook.url), levels, history=40)
    path = tmp_path / "applications.csv"

    def write():
        path.write_bytes(text(monitor).replace("week,origin,applications", header).encode(page))
        os.utime(path, (1e9, 1e9))

    write()
    publish_unchecked(monitor, read_file(path, TableOptions(encoding="cp1252"), "applications").observations)
    ids = {one.id for one in monitor.read(sources.series_of, "applications")}
    monitor.add_week(**{offices[0]: 400})
    write()
    assert monitor.run() == []
    known = monitor.read(sources.series_of, "applications")
    garbled = offices[0].encode(page).decode("cp1252")
    assert {one.id for one in known} == ids
    assert garbled in hook.take()[0]["message"]

    settings = tmp_path / "forenote.toml"
    settings.write_text(settings.read_text().replace('.csv"', f'.csv"\nencoding = "{page}"', 1))
    assert "held" in monitor.run(minutes=1)[0]
    monitor.command("releases", monitor.read(release_log.held, "applications")[0].id, "--renamed")
    known = monitor.read(sources.series_of, "applications")
    assert ({one.id for one in known}, {one.title for one in known}) == (ids, set(offices))


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_undoing_a_release_adds_to_the_record_and_corrects_those_who_were_told(start, hook, request, database):
    url = request.getfixturevalue("postgres_url") if database == "postgresql" else None
    monitor = start(SUMS + (f'[database]\nurl = "{url}"\n' if url else ""), history=40)
    before = stored(monitor)
    monitor.weeks["Iraq"][-2] += 9
    monitor.week(Syria=400)
    wrong, then, key = stored(monitor), monitor.now, last_release(monitor)
    assert "3 new and 1 revised" in monitor.command("releases", key)
    monitor.now += timedelta(hours=1)
    assert "1 alert is withdrawn" in monitor.command("releases", key, "--undo", "--reason", "a test file")
    assert "undone already" in monitor.command("releases", key, "--undo")
    monitor.run(minutes=1)
    assert (stored(monitor), open_episodes(monitor), source(monitor).period) == (before, set(), "2024-02-26")
    assert heard(hook) == ["alert", "correction", ["decided decided"]]
    assert 400 in monitor.read(figures.as_of, monitor.read(sources.series_of, "applications"), then).value
    monitor.command("releases", last_release(monitor), "--undo")
    monitor.run(minutes=1)
    assert (stored(monitor), heard(hook)) == (wrong, ["correction", ["ended incomplete", "decided decided"]])


def test_an_accepted_release_can_be_undone_and_the_mended_file_passes(start):
    monitor = start(SUMS, history=40)
    monitor.week(Syria=400)
    before, episodes = stored(monitor), open_episodes(monitor)
    overwrite(monitor, counts(lambda count: count * 1000)(text(monitor).replace("origin", "from")))
    monitor.command("releases", hold_id(monitor), "--accept")
    monitor.command("releases", last_release(monitor), "--undo")
    assert (stored(monitor), source(monitor).series) == (before, 3)
    assert monitor.week(Syria=400) == []
    assert open_episodes(monitor) == episodes


@pytest.mark.usefixtures("digests_apart")
def test_in_a_folder_one_broken_file_is_held_and_the_others_go_on(tmp_path, hook):
    monitor = Monitor(tmp_path, channel("duty", hook.url), history=40, source=ZEROS.replace("applications.csv", "in"))
    (folder := tmp_path / "in").mkdir()
    save(folder / "history.csv", text(monitor))
    monitor.run()
    count = len(stored(monitor))

    def drop(week, header="week,origin,applications"):
        rows = "".join(f"2024-03-{week:02},{origin},{level}\n" for origin, level in monitor.levels.items())
        save(folder / f"{week}.csv", f"{header}\n{rows}")
        return monitor.run(days=7)

    monitor.configure('frequency = "week"\n' + channel("duty", hook.url))
    assert (
        '4.csv: Known series seem to come under new names: the column "origin"' in drop(4, "week,from,applications")[0]
    )
    assert drop(11)
    assert (len(stored(monitor)), source(monitor).series, source(monitor).condition) == (count + 3, 3, "held")
    (folder / "4.csv").unlink()
    assert monitor.run() == []
    assert heard(hook) == [["begun held"], ["ended held"]]


@pytest.mark.parametrize("absent", ["zero", "missing"])
def test_records_that_move_to_another_office_are_not_counted_twice(tmp_path, absent):
    query = "SELECT month, office, sum(people) AS people FROM intake GROUP BY 1, 2"
    settings = f'[[source]]\nname = "applications"\nkind = "sql"\nurl = "sqlite:///intake.db"\nquery = "{query}"\n'
    monitor = Monitor(tmp_path, "", source=f'{settings}absent = "{absent}"\n')
    rows = [(f"2023-{month:02}", office, 40 + month) for month in range(1, 13) for office in ("North", "South", "East")]

    def total_after(statement):
        with closing(sqlite3.connect(tmp_path / "intake.db")) as database, database:
            database.executescript(statement)
            (total,) = database.execute("SELECT sum(people) FROM intake").fetchone()
        return monitor.run(hours=1), sum(stored(monitor).values()) - total

    values = ", ".join(map(str, rows))
    assert total_after(f"CREATE TABLE intake (month, office, people); INSERT INTO intake VALUES {values}") == ([], 0)
    move = "UPDATE intake SET office = 'South' WHERE office = "
    for records in ("'North' AND month = '2023-06'", "'North' AND month IN ('2023-01', '2023-12')", "'East'"):
        assert total_after(move + records) == ([], 0)
    troubles, kept = total_after("DELETE FROM intake WHERE office = 'South' AND month < '2023-12'")
    assert "are gone" in troubles[0]
    assert kept > 0


def test_one_run_with_the_clock_ahead_stops_no_revision_digest_or_notice(start, hook):
    monitor = start(digest=True, history=40)
    monitor.add_week()
    monitor.run(days=400)
    monitor.now -= timedelta(days=400)
    hook.take()
    monitor.revise("Syria", 400)
    assert stored(monitor)["Syria", "2024-03-04"] == 400
    assert source(monitor).condition == "fresh"
    assert "alert" in heard(hook)
    monitor.week(Syria=400)
    assert heard(hook) == ["digest"]
    for _ in range(3):
        monitor.run(days=7)
    assert ["begun overdue"] in heard(hook)


def test_a_clock_that_steps_back_pauses_no_polling(start):
    monitor = start(history=40)
    monitor.stop()
    config = load(monitor.folder)
    with config.open_store() as store, Service(config, store, lambda: monitor.now) as service:
        for step, value in ((timedelta(0), 131), (timedelta(seconds=-50), 132), (timedelta(hours=-30), 133)):
            monitor.weeks["Syria"][-1], monitor.now = value, monitor.now + step
            monitor.write()
            service.tick()
            service.settle()
            assert stored(monitor)["Syria", "2024-02-26"] == value


def test_rows_that_a_clock_behind_took_for_the_future_are_read_once_it_is_right(start):
    monitor = start(history=40)
    monitor.add_week(Syria=400)
    monitor.run(days=-60)
    assert source(monitor).condition != "fresh"
    assert monitor.run(days=60) == []
    assert (stored(monitor)["Syria", "2024-03-04"], source(monitor).condition) == (400, "fresh")


@pytest.mark.parametrize("seed", range(3))
def test_damage_that_is_mended_leaves_no_trace(tmp_path, seed):
    """Whatever the damage, and whether it was held or rejected, a twin that never saw it ends the same."""
    chance, twins = random.Random(seed), []
    levels = {origin: chance.choice([40, 300, 9000]) for origin in ("Syria", "Iraq", "Sudan", "Mali")}
    settings, order = chance.choice([SOURCE, ZEROS]), chance.choice([str, by_date])
    for name in ("damaged", "spared"):
        (tmp_path / name).mkdir()
        twins.append(Monitor(tmp_path / name, SUMS, levels, history=40, source=settings))
        overwrite(twins[-1], order(text(twins[-1])))
    damaged, spared = twins

    def one_row(change):
        def spoil(content):
            lines = content.splitlines(keepends=True)
            at = chance.choice([at for at, line in enumerate(lines) if line[:10] == max(lines[1:])[:10]])
            return "".join([*lines[:at], change(lines[at]), *lines[at + 1 :]])

        return spoil

    damages = [
        *(spoil for spoil, _ in DAMAGE.values()),
        lambda content: content[: chance.randrange(len(content) // 2, len(content))],
        lambda content: content[: -chance.randrange(2, 40)],
        one_row(lambda line: "2025" + line[4:]),
        one_row(lambda line: "2021" + line[4:]),
        one_row(lambda line: line.rstrip() + " (est)\n"),
    ]
    for week in range(5):
        surges = {origin: usual(level * 4, week) for origin, level in levels.items() if chance.random() < 0.25}
        for monitor in twins:
            monitor.weeks["Iraq"][-2] += week
            monitor.add_week(**surges)
        good = order(text(spared))
        overwrite(damaged, chance.choice(damages)(good))
        assert [overwrite(monitor, good) for monitor in twins] == [[], []]
        assert stored(damaged) == stored(spared)
        assert open_episodes(damaged) == open_episodes(spared)
        assert source(damaged).condition == "fresh"
