"""Totals, sums, repeated figures, absent rows and stacked reports."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest

from forenote.core.errors import InputError
from forenote.ingest.files import read_rows, read_vintages
from forenote.ingest.tables.options import TableOptions
from tests.support.tables import days, figures, lines, read, rejected

HEADER = "Month,Office,Nationality,N"
PARTS = ["2024-01,North,Syria,10", "2024-01,North,Iraq,5", "2024-01,South,Syria,20", "2024-01,South,Iraq,1"]


@pytest.mark.parametrize(
    "totals",
    [
        [],
        ["2024-01,North,Total,15", "2024-01,South,Total,21"],
        ["2024-01,Total,,36"],
        ["2024-01,North total,,15", "2024-01,South total,,21", "2024-01,Grand total,,36"],
        ["2024-01,Insgesamt,Syria,30", "2024-01,North,All nationalities,15"],
        ["2024-01,North,of which minors,4"],
    ],
)
def test_totals_are_never_added_to_their_parts(totals):
    table = lines(HEADER, *PARTS, *totals)
    assert figures(read(table, by="")) == {("2024-01",): 36}
    assert figures(read(table, by="Office"))["North", "2024-01"] == 15
    assert figures(read(table, by="Nationality"))["Syria", "2024-01"] == 30


def test_totals_stay_as_series_of_their_own():
    names = ["Germany", "EU27_2020", "Total", "All other", "Sumatra"]
    series = read(lines("geo,sex,2024-01,2024-02", *(f"{name},Total,1,2" for name in names))).observations.series
    assert {one.labels[0][1] for one in series if one.total} == {"EU27_2020", "Total"}
    assert {one.place for one in series} == {"DE", None}


def test_a_total_is_known_by_its_figures_too():
    parts = {"Berlin": [3, 9, 4, 8, 1, 7], "Hamburg": [5, 2, 9, 1, 4, 12], "Bremen": [1, 0, 7, 3, 2, 9]}
    parts["Deutschland"] = [sum(counts) for counts in zip(*parts.values(), strict=True)]
    table = lines(
        "Month,Region,N", *(f"2024-0{at},{name},{n}" for name in parts for at, n in enumerate(parts[name], 1))
    )
    assert [one.labels[0][1] for one in read(table).observations.series if one.total] == ["Deutschland"]
    assert list(figures(read(table, by="")).values()) == parts["Deutschland"]


@pytest.mark.parametrize(
    ("iraq", "total", "wanted"),
    [("", "", ("partial", 10)), ("<5", "", ("partial", 10)), ("-2", "", ("partial", 10)), ("<5", "13", 13)],
)
def test_a_sum_that_lacks_a_part_is_partial(iraq, total, wanted):
    table = lines("Nationality,2024-01,2024-02", "Syria,9,10", f"Iraq,1,{iraq}", f"Total,10,{total}")
    assert figures(read(table, by="")) == {("2024-01",): 10, ("2024-02",): wanted}


def test_a_late_office_makes_the_sum_partial_and_no_fall():
    table = lines(HEADER, *PARTS, "2024-02,North,Syria,11")
    assert figures(read(table, by="Nationality", absent="zero")) == {
        ("Iraq", "2024-01"): 6,
        ("Syria", "2024-01"): 30,
        ("Syria", "2024-02"): ("partial", 11),
    }


def test_count_columns_are_never_summed():
    table = lines("Month,Office,People,Boats", "2024-01,North,50,1", "2024-01,South,70,2")
    assert figures(read(table, by="")) == {("Boats", "2024-01"): 3, ("People", "2024-01"): 120}


def test_signs_keep_labels_apart():
    assert len(read(lines("Age,2024-01,2024-02", "<18,1,2", ">18,3,4", "18+,5,6")).observations.series) == 3


def test_two_figures_for_one_period_are_both_rejected():
    table = lines(HEADER, *PARTS, "2024-01,North,SYR,11", PARTS[1])
    reading = read(table, absent="zero")
    assert rejected(reading) == ["row 2", "row 6"]
    assert reading.rejects[0].reason == "different figures for 2024-01: 10 in row 2 and 11 in row 6"
    assert sorted(figures(reading).values()) == [1, 5, 20]


def test_a_row_for_each_event_is_refused():
    with pytest.raises(InputError, match=r"share their period.*aggregate"):
        read(lines("Date,People", *(f"{day},{size}" for day in days(10) for size in (40, 55))))


def test_absent_rows_are_missing_and_counted():
    reading = read(lines("Month,N", "2024-01,3", "2024-04,5"))
    assert len(reading.observations) == 2
    assert "2 absent rows read as missing" in " ".join(reading.notes)


def test_many_absent_rows_and_no_zero_is_ambiguous():
    table = lines("Date,N", *(f"{day},4" for day in days(60) if day.day % 3))
    with pytest.raises(InputError, match=r"19 of 60.*--absent zero.*--absent missing"):
        read(table)
    assert len(read(table, absent="missing").observations) == 41
    assert read(table + "2024-03-01,0\n").observations.value.min() == 0


def test_zeros_stop_at_the_last_report_of_a_place():
    table = lines(HEADER, *PARTS, "2024-03,North,Syria,12", "2024-04,North,Syria,:", "2024-02,South,Syria,22")
    found = figures(read(table, absent="zero"))
    assert {key for key, figure in found.items() if figure == ("implied", 0)} == {
        ("North", "Iraq", "2024-02"),
        ("North", "Iraq", "2024-03"),
        ("North", "Syria", "2024-02"),
        ("South", "Iraq", "2024-02"),
    }


def test_no_zeros_where_a_place_says_it_has_no_figures():
    table = lines(HEADER, *PARTS[:2], "2024-02,North,Syria,:", "2024-03,North,Syria,3")
    assert ("North", "Iraq", "2024-02") not in figures(read(table, absent="zero"))


STACKED = lines(
    "Report,Day,N",
    *("2024-03-04,2024-03-01,11", "2024-03-04,2024-03-02,20", "2024-03-04,2024-03-02,21", "2024-03-04,2024-03-04,4"),
    *("2024-03-02,2024-03-01,10", "2024-03-02,2024-03-02,2", "2024-03-02,2024-03-03,0"),
)


def test_the_latest_report_wins():
    with pytest.raises(InputError, match='--published "Report"'):
        read(STACKED)
    reading = read(STACKED, published="Report")
    assert figures(reading) == {("2024-03-01",): 11, ("2024-03-02",): ("partial", 2), ("2024-03-04",): ("partial", 4)}
    assert rejected(reading) == ["row 3", "row 4"]


def test_each_report_as_a_reading(tmp_path):
    (path := tmp_path / "daily.csv").write_text(STACKED)
    first, second = read_vintages(path, TableOptions(published="Report"))
    assert [first.published_at, second.published_at] == [datetime(2024, 3, day, tzinfo=UTC) for day in (2, 4)]
    assert (figures(first), first.rejects) == ({("2024-03-01",): 10, ("2024-03-02",): ("partial", 2)}, ())
    assert rejected(second) == ["row 3", "row 4"]
    assert first.observations.series == second.observations.series
    assert first.observations.series[0].dataset == "daily"


def test_rows_from_a_database():
    rows = [("day", "origin", "n"), (date(2024, 3, 1), "NA", Decimal("12.000")), (date(2024, 3, 2), "NA", None)]
    assert figures(read_rows(rows, "query", TableOptions())) == {
        ("NA", "2024-03-01"): 12,
        ("NA", "2024-03-02"): "missing",
    }


def test_a_total_row_leaves_no_nameless_series_in_a_sum():
    table = lines(HEADER, *PARTS, "2024-01,Total,,36")
    assert figures(read(table, by="Nationality")) == {("Iraq", "2024-01"): 6, ("Syria", "2024-01"): 30}


def test_a_total_row_without_a_label():
    table = lines("Nationality,2024-01,2024-02", "Syria,9,10", "Iraq,1,2", ",10,12")
    assert figures(read(table, by="")) == {("2024-01",): 10, ("2024-02",): 12}
