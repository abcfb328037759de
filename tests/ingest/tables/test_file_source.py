import json
import os
import time
from datetime import UTC, datetime

import pytest

from forenote.core.errors import InputError, SettingsError
from forenote.ingest.sources.base import Poll
from forenote.ingest.sources.registry import parse_source
from tests.support.tables import figures, lines, workbook

HEADER = "Month,Nationality,N"
JANUARY = lines(HEADER, "2024-01,Syria,120", "2024-01,Turkey,7")


class Watch:
    """Polls as the service does, with the memory passed through JSON."""

    def __init__(self, folder, **settings):
        self.folder, self.memory, self.readings = folder, {}, []
        self.settings = {"name": "applications", "kind": "file", "path": "in"} | settings
        (folder / "in").mkdir(exist_ok=True)

    def write(self, name, content, age=0):
        path = self.folder / "in" / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        os.utime(path, (time.time() - age,) * 2)

    def poll(self, now=datetime(2024, 6, 1, tzinfo=UTC), sleep=lambda _: None):
        self.readings = []
        try:
            self.readings.extend(parse_source(self.settings).poll(Poll(now, self.folder, self.memory, sleep=sleep)))
        finally:
            self.memory = json.loads(json.dumps(self.memory))
        return [figures(reading) for reading in self.readings]


@pytest.fixture
def watch(tmp_path):
    return Watch(tmp_path)


@pytest.mark.parametrize("path", ["in/a.csv", "in", "in/*.csv", "**/a.*"])
def test_a_file_is_read_at_once_and_again_only_when_it_changes(tmp_path, path):
    watch = Watch(tmp_path, path=path)
    watch.write("a.csv", JANUARY)
    assert watch.poll() == [{("Syria", "2024-01"): 120, ("Turkey", "2024-01"): 7}]
    assert watch.readings[0].observations.series[0].dataset == "applications"
    watch.write("a.csv", JANUARY)
    assert watch.poll() == []
    watch.write("a.csv", JANUARY.replace("120", "121"))
    assert watch.poll()[0]["Syria", "2024-01"] == 121


def test_new_settings_read_an_old_file_again(watch):
    watch.write("a.csv", JANUARY, age=999)
    assert (len(watch.poll()), watch.poll()) == (1, [])
    watch.settings["by"] = []
    assert watch.poll() == [{("2024-01",): 127}]


def test_a_period_that_is_not_over_is_partial(tmp_path):
    watch = Watch(tmp_path, absent="zero")
    watch.write("a.csv", JANUARY + "2024-02,Syria,30\n")
    assert watch.poll(datetime(2024, 2, 29, 23, tzinfo=UTC)) == [
        {("Syria", "2024-01"): 120, ("Syria", "2024-02"): ("partial", 30), ("Turkey", "2024-01"): 7}
    ]
    assert watch.poll(datetime(2024, 3, 1, tzinfo=UTC)) == []


def test_a_bad_file_does_not_block_the_good_ones(watch):
    watch.write("a.csv", JANUARY, age=999)
    watch.write("b.xlsx", workbook({"Data": [[1]]})[:900], age=999)
    for name in ("~$a.xlsx", ".~lock.a.csv#", "c.csv.part", "readme.docx"):
        watch.write(name, "not a table")
    for expected in (1, 0):
        with pytest.raises(InputError, match=r"^b.xlsx: this workbook is damaged[^:]*$"):
            watch.poll()
        assert len(watch.readings) == expected
    watch.write("b.xlsx", workbook({"Data": [HEADER.split(","), ["2024-02", "Syria", 9]]}))
    assert watch.poll() == [{("Syria", "2024-02"): 9}]


def test_a_file_that_grows_while_it_is_read_is_read_whole(watch):
    watch.write("a.csv", JANUARY[:-20])
    pauses = iter([lambda: watch.write("a.csv", JANUARY)])
    assert watch.poll(sleep=lambda _: next(pauses, lambda: None)()) == [
        {("Syria", "2024-01"): 120, ("Turkey", "2024-01"): 7}
    ]


def test_a_writer_that_stalls_in_a_number_is_waited_for(watch):
    watch.write("a.csv", JANUARY)
    watch.poll()
    watch.write("a.csv", JANUARY + "2024-02,Syria,13")
    assert all(("Syria", "2024-02") not in found for found in watch.poll())
    watch.write("a.csv", JANUARY + "2024-02,Syria,13", age=120)
    assert watch.poll()[0]["Syria", "2024-02"] == 13


def test_a_new_file_without_a_final_line_end_is_read_at_once(watch):
    watch.write("a.csv", JANUARY.rstrip())
    assert watch.poll()[0]["Turkey", "2024-01"] == 7


def test_a_half_written_file_lowers_no_sum(tmp_path):
    watch = Watch(tmp_path, by="")
    watch.write("a.csv", JANUARY)
    watch.poll()
    watch.write("a.csv", lines(HEADER, "2024-01,Syria,120"))
    assert watch.poll() == []


def test_context_series_find_their_country(tmp_path):
    watch = Watch(tmp_path, role="search")
    watch.write("a.csv", JANUARY.replace("Nationality", "Country"))
    watch.poll()
    assert [(one.role, one.origin) for one in watch.readings[0].observations.series] == [
        ("search", "SY"),
        ("search", "TR"),
    ]


def test_faults_name_the_remedy(watch):
    with pytest.raises(InputError, match="no table is there yet"):
        watch.poll()
    watch.write("a.csv", lines("Date,N", "03/04/2024,1", "04/04/2024,2"))
    with pytest.raises(InputError, match='date_order = "dmy"'):
        watch.poll()
    with pytest.raises(InputError, match="no such file"):
        Watch(watch.folder, path="other.csv").poll()
    with pytest.raises(SettingsError, match='did you mean "sheet"'):
        Watch(watch.folder, shet="Data").poll()
