import csv
import io
import math
from datetime import UTC, datetime, timedelta, timezone

import numpy as np
import pandas as pd
import pytest

from forenote.reports import files, words
from forenote.reports.terminal import aligned


def test_earlier_files_stay_until_all_new_ones_are_ready(tmp_path):
    files.write_files(tmp_path, {"a.txt": "old", "b.txt": b"old"})
    with pytest.raises(ZeroDivisionError), files.draft_folder(tmp_path) as draft:
        files.write_csv(draft / "a.txt", [["new"]])
        files.write_csv(draft / "b.txt", ([1 / number] for number in (1, 0)))
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.txt": "old", "b.txt": "old"}


def test_a_file_that_cannot_be_replaced_leaves_the_others_as_they_were(tmp_path):
    files.write_file(tmp_path / "a.txt", "old")
    (tmp_path / "b.txt").mkdir()
    with pytest.raises(OSError):
        files.write_files(tmp_path, {"a.txt": "new", "b.txt": "new"})
    assert (tmp_path / "a.txt").read_text() == "old"


def test_only_a_file_that_excel_would_misread_has_a_byte_order_mark(tmp_path):
    assert files.csv_bytes([["origin"], ["Mali"]]) == b"origin\nMali\n"
    assert files.write_csv(tmp_path / "t.csv", [["origin"], ["Mali"], ["Türkiye"], ["Côte"]]) == 3
    assert (tmp_path / "t.csv").read_bytes() == "origin\nMali\nTürkiye\nCôte\n".encode("utf-8-sig")
    assert pd.read_csv(tmp_path / "t.csv")["origin"].tolist() == ["Mali", "Türkiye", "Côte"]


def test_text_stays_text_and_numbers_stay_numbers():
    noon = datetime(2024, 3, 4, 13, tzinfo=timezone(timedelta(hours=1)))
    row = ["=1+1", "a\rb", 'c,"d"', -5, -2.0, np.float64(0.25), math.nan, None, noon, ("@x", "y")]
    [read] = csv.reader(io.StringIO(files.csv_bytes([row]).decode(), newline=""))
    assert read == ["'=1+1", "a\rb", 'c,"d"', "-5", "-2", "0.25", "", "", "2024-03-04T12:00:00+00:00", "'@x; y"]
    assert files.csv_bytes([[1200.0, 0.126, -0.001]], decimals=2) == b"1200,0.13,0\n"


def test_numbers_and_dates_in_words():
    now = datetime(2024, 3, 4, 7, tzinfo=UTC)
    assert [words.number(one) for one in (1234.4, -0.2, None, math.nan)] == ["1,234", "0", "–", "–"]
    assert [words.signed(one) for one in (1234, -5, 0.2)] == ["+1,234", "−5", "0"]
    assert [words.counted(one, "row") for one in (1, 1.2, 1000)] == ["1 row", "1 row", "1,000 rows"]
    assert [words.joined("abc"[:size]) for size in range(4)] == ["", "a", "a and b", "a, b and c"]
    assert (words.figure(10.0, "partial"), words.figure(None, "withheld")) == ("10 so far", "withheld")
    assert words.short_period("week", "2024-03-04") == "week of 4 Mar 2024"
    assert words.moment(now, UTC) == "4 March 2024, 07:00 UTC"
    assert words.ago(now - timedelta(days=3), now) == "3 days ago"


def test_a_terminal_table_keeps_its_cells_as_they_are():
    assert aligned([["007", "1,200"], ["\x1b1e3", "5"]], right=[1]) == ["  007  1,200", "  1e3      5"]
    assert aligned([]) == []
