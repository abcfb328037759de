"""The files of a watched folder, and what is said when one goes. All figures are simulated."""

from datetime import UTC, datetime

import pytest

from forenote.store import release_log, sources
from tests.support.daemon import Daemon, Table, file_source
from tests.support.tables import lines

HEADER = "Month,Nationality,N"
JANUARY = lines(HEADER, "2024-01,Syria,120", "2024-01,Turkey,7")
JUNE = datetime(2024, 6, 1, tzinfo=UTC)


def drop(daemon, name, text):
    daemon.save(text, f"in/{name}")
    daemon.run()
    return {(title, day[:7]): count for (title, day), count in daemon.figures().items()}


def test_later_files_win_and_an_old_one_saved_again_undoes_nothing(tmp_path):
    with Daemon(tmp_path, file_source("in"), JUNE) as daemon:
        drop(daemon, "z.csv", JANUARY)
        assert drop(daemon, "a.csv", lines("N,nationality,Month", "8,Türkiye,2024-01"))["Turkey", "2024-01"] == 8
        revised = {("Syria", "2024-01"): 125, ("Turkey", "2024-01"): 8}
        assert drop(daemon, "z.csv", JANUARY.replace("120", "125")) == revised
        (tmp_path / "in/a.csv").unlink()
        assert drop(daemon, "b.csv", lines(HEADER, "2024-02,Syria,99")) == revised | {("Syria", "2024-02"): 99}


def test_a_nationality_absent_from_a_file_can_be_zero_and_a_month_without_a_file_is_not(tmp_path):
    with Daemon(tmp_path, file_source("in", 'absent = "zero"'), JUNE) as daemon:
        january = drop(daemon, "1.csv", JANUARY)
        march = {("Syria", "2024-03"): 99, ("Turkey", "2024-03"): 0, ("Mali", "2024-03"): 4, ("Mali", "2024-01"): 0}
        assert drop(daemon, "3.csv", lines(HEADER, "2024-03,Syria,99", "2024-03,Mali,4")) == january | march
        daemon.decide("undo", daemon.latest)
        assert len(daemon.figures()) == 2


def test_a_row_that_moves_to_an_earlier_file_is_counted_once(tmp_path):
    table = Table({"North": 400, "South": 250, "East": 5})
    with Daemon(tmp_path, file_source("in"), table.tuesday) as daemon:
        for north in (["North"], ["North", "East"]):
            daemon.save(table.text(only=lambda key, own=north: key[0] in own), "in/a.csv")
            daemon.run()
            daemon.save(table.text(only=lambda key, own=north: key[0] not in own), "in/b.csv")
            daemon.run()
            for hold in daemon.held:
                daemon.decide("accept", hold.id)
            assert sum(daemon.figures().values()) == sum(map(table.total, range(60)))


def test_two_posts_with_alike_figures_and_two_views_of_one_count_all_stay(tmp_path):
    weeks = [Table({"North": 1}).day(week) for week in range(30)]
    with Daemon(tmp_path, file_source("in"), Table({"North": 1}, 30).tuesday) as daemon:
        for name, column, label in (("a", "office", "North"), ("b", "office", "South"), ("c", "origin", "Mali")):
            count = {"North": 100, "South": 101, "Mali": 201}[label]
            daemon.save(lines(f"week,{column},people", *(f"{day},{label},{count}" for day in weeks)), f"in/{name}.csv")
            daemon.run()
        assert (daemon.held, len(daemon.figures())) == ([], 90)


@pytest.mark.parametrize("damaged", [False, True], ids=["sound", "cut off"])
def test_a_source_is_incomplete_while_the_file_with_its_newest_figures_is_gone(tmp_path, damaged):
    table = Table({"North": 400, "South": 250})
    with Daemon(tmp_path, file_source("in"), table.tuesday) as daemon:
        daemon.publish(table, "in/1.csv")
        table.add_week()
        daemon.now = table.tuesday
        daemon.save(table.text()[: -3 if damaged else None], "in/2.csv")
        daemon.run()
        assert len(daemon.held) == damaged
        (tmp_path / "in/2.csv").unlink()
        daemon.run()
        page = daemon.visit().text("/")
        assert (daemon.source.condition, "no longer has in/2.csv" in page) == ("incomplete", True)
        assert [words for words in ("Nothing unusual", "Fresh", "No source is late") if words in page] == []
        table.add_week()
        daemon.publish(table, "in/3.csv")
        (tmp_path / "in/1.csv").unlink()  # An older file is merely archived.
        daemon.run()
        assert daemon.source.condition == "fresh"


def test_a_watched_export_of_cases_leaves_no_row_in_the_store(tmp_path):
    rows = [f"2024-05-{day:02},North,Person {day}-{number}" for day in range(1, 20) for number in range(day)]
    with Daemon(tmp_path, file_source("in", 'count_rows = true\ndate = "day"\nby = "post"'), JUNE) as daemon:
        drop(daemon, "cases.csv", lines("day,post,name", *rows))
        assert daemon.figures()["North", "2024-05-19"] == 19
        (release,) = daemon.read(release_log.of_source, "counts")
        assert "Person" not in str(
            [daemon.read(release_log.figures_of, release)[1], daemon.read(sources.memory, "counts")]
        )
