"""Sheets, marks, totals and running totals that look like something else. All figures are invented."""

from datetime import date
from itertools import accumulate

import pandas as pd
import pytest

from forenote.core.errors import InputError
from forenote.ingest.files import UpdateReader
from forenote.ingest.tables.options import TableOptions
from tests.ingest.tables.test_published_layouts import CASES, COUNTS, MONTHS, by_month, case, replayed
from tests.support.tables import days, figures, lines, read, workbook

# Sheets

COUNTED = [["Month", "Sea"], *([month, count] for month, count in zip(MONTHS[:6], COUNTS, strict=False))]
SPANS = [["Series", "Start", "End", "Figures"], *([name, date(2021, 1, 1), date(2024, 6, 1), 42] for name in "ABC")]


def test_the_index_sheet_and_the_rows_that_describe_columns_are_passed_over():
    found = figures(case("index_sheet_and_metadata_rows.xlsx"))
    assert {key[0] for key in found} == {"Sea arrivals", "Air arrivals", "Land arrivals"}
    assert (min(found)[1], max(found)[1], len(found), sum(found.values())) == ("2023-01", "2024-12", 72, 32_629)


def test_an_index_is_known_by_its_spans_under_any_name():
    assert figures(read(workbook({"Sheet1": SPANS, "Sheet2": COUNTED})))[("2021-01",)] == COUNTS[0]


def test_a_sheet_of_counts_may_be_called_index():
    rows = [["Month", "Sea"], *([month, count] for month, count in zip(MONTHS, COUNTS, strict=False))]
    assert len(figures(read(workbook({"Cover": [["Arrivals"]], "Index": rows})))) == len(MONTHS)


def test_a_summary_is_not_read_in_place_of_a_larger_sheet_with_a_fault():
    two_tables = [*COUNTED, ["Month", "Land"], *COUNTED[1:]]
    with pytest.raises(InputError, match=r'"Data".*second table.*--sheet "Latest"'):
        read(workbook({"Latest": COUNTED[:4], "Data": two_tables}))


def test_one_series_under_rows_that_describe_it():
    table = lines(",Sea", "Unit,Number", "Series Start,2021-01", "No. Obs,3", "2021-01,5", "2021-02,6", "2021-03,7")
    reading = read(table)
    assert (reading.observations.series[0].indicator, list(figures(reading).values())) == ("Sea", [5, 6, 7])
    assert not reading.rejects


def test_a_px_file_is_named():
    px = lines('CHARSET="ANSI";', 'MATRIX="A1";', 'STUB="Origin";', 'VALUES("Origin")="Mali","Iraq";', "DATA=", "1 2;")
    with pytest.raises(InputError, match=r"PX file.*CSV or xlsx"):
        read(px)


# Marks that a note explains


def test_a_footnote_makes_a_mark_withheld():
    values = list(figures(case("double_dash_withheld.csv")).values())
    assert (values.count("withheld"), sum(value for value in values if value != "withheld")) == (4, 505)


@pytest.mark.parametrize(
    ("note", "wanted"),
    [
        ('"- = nil; .. = not available; -- = suppressed"', "--"),
        ('"- nil, -- not available, .. confidential"', ".."),
        ("-- not available. - withheld for privacy", "-"),
        ("..,Confidential", ".."),
        ("Counts of fewer than 5 are shown as '-'.", "-"),
        ("Small counts are suppressed and left blank", ""),
        ("Source - Ministry of the Interior - confidential", None),
        ("-- not available", None),
        ("-- less than 0.5%", None),
    ],
)
@pytest.mark.parametrize("above", [False, True])
def test_only_the_mark_that_the_note_explains_is_withheld(note, wanted, above):
    marks = dict(zip(MONTHS[1:], ["-", "--", "..", ""], strict=False))
    rows = ["Month,N", f"{MONTHS[0]},9", *map(",".join, marks.items()), f"{MONTHS[5]},9"]
    found = figures(read(lines(note, "", *rows) if above else lines(*rows, "", note)))
    assert [mark for month, mark in marks.items() if found[(month,)] == "withheld"] == [wanted] * (wanted is not None)


def test_a_mark_of_the_publishers_own_is_explained_on_another_sheet():
    book = workbook({"Notes": [["[s] = suppressed"]], "Data": [*COUNTED, [MONTHS[6], "[s]"]]})
    assert figures(read(book))[(MONTHS[6],)] == "withheld"


def test_a_withheld_dash_is_no_zero():
    table = lines("Month,N", "2024-01,9", "2024-02,-", "2024-03,9", "- = suppressed")
    assert figures(read(table, blank="zero"))[("2024-02",)] == "withheld"


# The word "total"


def test_total_beside_approximately_means_exact():
    assert figures(case("qualifier_total.csv", by=""))[("2024-03-01",)] == 140
    kept = case("qualifier_total.csv", by="site,qualifier").observations.series
    assert [series.total for series in kept] == [False, False]


def test_a_series_goes_on_when_its_qualifier_changes():
    table = lines("Date,Site,How,N", "2024-03-01,Port,total,10", "2024-03-02,Port,at least,12")
    assert figures(read(table)) == {("Port", "2024-03-01"): 10, ("Port", "2024-03-02"): 12}


# Running totals


def test_year_to_date_figures_in_irregular_reports_are_refused_with_a_way_to_read_them():
    for options in ({}, {"frequency": "day", "absent": "missing"}, {"frequency": "day", "absent": "zero"}):
        with pytest.raises(InputError, match=r"running totals.*--cumulative --frequency month"):
            case("year_to_date_reports.csv", **options)
    with pytest.raises(InputError, match="give --frequency month"):
        case("year_to_date_reports.csv", frequency="day", cumulative=True)
    found = figures(case("year_to_date_reports.csv", cumulative=True, frequency="month"))
    assert (found["Alder", "2024-01"], found["Alder", "2024-06"]) == (710, 4057 - 3251)


def test_counts_on_scattered_days_are_no_running_totals():
    table = lines("Date,N", *(f"{day},{count}" for day, count in zip(days(60, step=11), COUNTS, strict=False)))
    assert list(figures(read(table, frequency="day", absent="missing")).values()) == COUNTS[:60]


def test_an_overstated_total_is_rejected_and_not_the_next(tmp_path):
    reading = case("running_total_overstated.csv", cumulative=True)
    assert [reject.where for reject in reading.rejects] == ["Arrivals so far, 2024-06-19"]
    assert [figures(reading)[(f"2024-06-{day}",)] for day in range(18, 22)] == [104, "missing", "missing", 80]
    assert replayed(tmp_path, "running_total_overstated.csv", "--cumulative").empty


@pytest.mark.parametrize(
    ("errors", "blamed"),
    [
        ({20: 900}, 20),
        ({20: 900, 21: 900, 22: 900}, 20),
        ({21: -900}, 21),
        ({21: -150}, 21),
        ({20: 900} | dict.fromkeys(range(21, 30), 780), 21),  # A true surge, and then a small correction.
    ],
)
def test_the_wrong_total_is_told_from_its_neighbours(errors, blamed):
    totals = [total + errors.get(at, 0) for at, total in enumerate(accumulate([100] * 30))]
    reading = read(lines("Date,N", *map("{},{}".format, days(30), totals)), cumulative=True)
    assert [reject.where for reject in reading.rejects] == [f"N, {days(30)[blamed]}"]


def test_the_next_total_withdraws_an_overstated_count():
    reader, rows = UpdateReader(TableOptions(cumulative=True)), pd.read_csv(CASES / "running_total_overstated.csv")
    assert figures(reader.read(rows[rows["Date"] <= "2024-06-19"]))[("2024-06-19",)] == 1002
    assert figures(reader.read(rows[rows["Date"] == "2024-06-20"]))[("2024-06-19",)] == "missing"


def test_the_account_names_the_one_series_that_never_falls():
    reading = case("one_series_never_falls.csv")
    assert sum(figures(reading).values()) == 16_825
    [note] = [note for note in reading.notes if "fall" in note]
    assert note.startswith('The figures under "Trend" never fall')


def test_one_rising_series_among_labelled_rows_is_not_said_of_all():
    rows = (
        f"{month},{name},{count}" for at, month in enumerate(MONTHS) for name, count in (("A", COUNTS[at]), ("B", at))
    )
    assert "fall" not in " ".join(read(lines("Month,Site,N", *rows)).notes)
    assert "The figures never fall" in " ".join(read(by_month(range(100, 112))).notes)
