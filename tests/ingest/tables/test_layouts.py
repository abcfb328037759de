"""One table, saved in many ways, must always read the same."""

import gzip
from datetime import date

import pytest

from forenote.core.errors import InputError
from tests.support.tables import figures, lines, read, rejected, workbook

CLEAN = {
    ("Syria", "2023-12"): 1250,
    ("Syria", "2024-01"): 980,
    ("Syria", "2024-02"): 0,
    ("Türkiye", "2023-12"): 12,
    ("Türkiye", "2024-01"): "withheld",
    ("Türkiye", "2024-02"): 7,
}
HEADER = "Month,Nationality,Applications"
ROWS = [f"{month},{who},{'<5' if count == 'withheld' else count}" for (who, month), count in CLEAN.items()]
LONG = lines(HEADER, *ROWS)
SYRIA, TURKIYE = "Syria,1250,980,0", "Türkiye,12,<5,7"
ACROSS = "Nationality,Dec 2023,Jan 2024,Feb 2024"

SAVED = {
    "clean": LONG,
    "gzip": gzip.compress(LONG.encode()),
    "byte-order mark": LONG.encode("utf-8-sig"),
    "Excel's CSV": LONG.replace(",", ";").replace("\n", "\r\n").encode("cp1252"),
    "Excel's Unicode text": LONG.replace(",", "\t").encode("utf-16"),
    "declared separator": "sep=|\n" + LONG.replace(",", "|"),
    "spaces": LONG.replace(",", " , "),
    "decomposed accents": LONG.replace("ü", "u\u0308", 1),
    "unsorted": lines(HEADER, *reversed(ROWS)),
    "no header": lines(*ROWS),
    "titles and footnotes": lines(
        "Asylum applications, 2023 to 2024",
        "Exported,2024-03-05",
        "Rows,6",
        "",
        HEADER,
        *ROWS,
        "",
        "* under 5",
        "Source: registry, 2024",
    ),
    "units": lines(HEADER, ",,persons", *ROWS),
    "group names": lines("When,Who,", HEADER, *ROWS),
    "repeated header": lines(HEADER, *ROWS[:3], "", HEADER, *ROWS[3:]),
    "totals over time": lines(HEADER, *ROWS[:3], "2023,Syria,1250", ",Syria total,2230", *ROWS[3:], "Total,,2249"),
    "row numbers": lines(f",{HEADER}", *(f"{at},{row}" for at, row in enumerate(ROWS))),
    "percentages": lines(f"{HEADER},Share,Cumulative", *(f"{row},{at}%,{at * 9}" for at, row in enumerate(ROWS))),
    "clerk": lines(f"{HEADER},Entered by", *(f"{row},{'AB'[at % 2]}k" for at, row in enumerate(ROWS))),
    "two spellings": LONG.replace("Türkiye", "Turkey", 1).replace("Syria", "SYRIA", 1),
    "outline": lines(HEADER, ROWS[0], "2024-01,,980", "2024-02,,0", ROWS[3], "2024-01,,<5", "2024-02,,7"),
    "unused template lines": lines(HEADER, *ROWS, "2024-03,,", ",,"),
    "a column a country": lines("Month,Syria,Türkiye", "2023-12,1250,12", "2024-01,980,<5", "2024-02,0,7"),
    "wide": lines(ACROSS, SYRIA, TURKIYE),
    "wide with titles": lines(
        "Applications", "Period,2023-12,2024-02", "", ACROSS, SYRIA, TURKIYE, "", "Source: registry"
    ),
    "wide with totals": lines(
        "Nationality,Dec 2023,2023,Jan 2024,Feb 2024,Total,% change",
        "Syria,1250,1250,980,0,2230,-100",
        "Türkiye,12,12,<5,7,19,5",
    ),
    "wide, newest first": lines("2024-02,2024-01,2023-12,Nationality", "0,980,1250,Syria", "7,<5,12,Türkiye"),
    "wide under years": lines(",2023,2024,", "Nationality,Dez,Jan,Feb", SYRIA, TURKIYE),
    "wide under years, numbered": lines("Nationality,2023,2024,", ",12,1,2", SYRIA, TURKIYE),
    "wide, months with points": lines("Nationality,12.2023,01.2024,02.2024", SYRIA, TURKIYE),
    "wide with units": lines(ACROSS, ",persons,-,-", SYRIA, TURKIYE),
    "wide under serials": lines("Nationality,45261,45292,45323", SYRIA, TURKIYE),
    "wide with two spellings": lines(ACROSS, SYRIA, "Türkiye,,<5,7", "Turkey,12,,"),
    "wide with flag columns": lines(
        "TIME,2023-12,,2024-01,,2024-02,",
        "Nationality,,,,,,",
        "Syria,1250,,980,p,0,",
        "Türkiye,12,,<5,,7,",
        "Special value",
        ":,not available",
    ),
}


@pytest.mark.parametrize("way", SAVED)
def test_same_result(way):
    reading = read(SAVED[way])
    assert figures(reading) == CLEAN
    assert not reading.rejects


@pytest.mark.parametrize("ending", ["xlsx", "xls", "ods"])
def test_workbooks(ending):
    table = [
        ["Applications by nationality"],
        [],
        ["Nationality", date(2023, 12, 1), date(2024, 1, 1), date(2024, 2, 1), "Total"],
        ["Syria", "1 250", 980, 0, 2230],
        ["Türkiye", 12, "<5", 7, 19],
    ]
    cover = [["Monthly bulletin"], ["Published", date(2024, 3, 5)], ["Table", 1]]
    reading = read(workbook({"Cover": cover, "Data": table, "Empty": []}, ending))
    assert figures(reading) == CLEAN
    assert [one.origin for one in reading.observations.series] == ["SY", "TR"]


def test_several_sheets_need_a_choice():
    data = workbook({title: [["Month", "N"], ["2024-01", count]] for title, count in (("Sea", 1), ("Land", 2))})
    for options in ({}, {"sheet": "Air"}):
        with pytest.raises(InputError, match='--sheet with one of "Sea", "Land"'):
            read(data, **options)
    assert figures(read(data, sheet="land")) == {("2024-01",): 2}


@pytest.mark.parametrize(
    "table",
    [
        ["Year,Jan,Feb,Total", "2023,1,2,3", "2024,2001,4,2005"],
        ["Month,2023,2024", "January,1,2001", "February,2,4", "Total,3,2005"],
    ],
)
def test_years_against_months(table):
    assert figures(read(lines(*table), absent="missing")) == {
        ("2023-01",): 1,
        ("2023-02",): 2,
        ("2024-01",): 2001,
        ("2024-02",): 4,
    }


def test_one_month_across():
    assert figures(read(lines("Nationality,March 2024", "Syria,4", "Iraq,5"))) == {
        ("Iraq", "2024-03"): 5,
        ("Syria", "2024-03"): 4,
    }


def test_periods_divided_by_a_second_header_row():
    table = lines("Office,2024-01,,2024-02,", ",Men,Women,Men,Women", "North,1,2,3,4")
    assert list(figures(read(table)).items()) == [
        (("North", "Men", "2024-01"), 1),
        (("North", "Men", "2024-02"), 3),
        (("North", "Women", "2024-01"), 2),
        (("North", "Women", "2024-02"), 4),
    ]


def test_count_columns_under_group_names():
    found = figures(read(lines("Month,Sea,,Land,", ",Men,Women,Men,Women", "2024-01,1,2,3,4")))
    assert {key[0]: count for key, count in found.items()} == {
        "Sea Men": 1,
        "Sea Women": 2,
        "Land Men": 3,
        "Land Women": 4,
    }


@pytest.mark.parametrize(
    "table",
    [
        ["Route,Nationality,2024-01,2024-02", "East,Syria,1,2", ",Iraq,3,4", "West,Syria,5,6", ",Iraq,7,8"],
        ["Nationality,2024-01,2024-02", "East", "Syria,1,2", "Iraq,3,4", "West", "Syria,5,6", "Iraq,7,8"],
    ],
)
def test_a_label_written_once_for_its_group(table):
    found = {frozenset(key): count for key, count in figures(read(lines(*table))).items()}
    assert len(found) == 8
    assert found[frozenset(["West", "Iraq", "2024-02"])] == 8


def test_a_blank_label_can_be_a_label():
    table = lines(HEADER, "2024-01,Syria,1", "2024-01,,2", "2024-02,Syria,3", "2024-02,,4")
    assert figures(read(table))["", "2024-02"] == 4


def test_codes_that_look_like_something_else():
    table = lines(
        "Month,Nationality,Office,N", "2024-01,NA,1,5", "2024-01,NA,2,6", "2024-01,MAR,1,7", "2024-01,MAR,2,8"
    )
    assert [(" · ".join(dict(one.labels).values()), one.origin) for one in read(table).observations.series] == [
        ("MAR · 1", "MA"),
        ("MAR · 2", "MA"),
        ("NA · 1", "NA"),
        ("NA · 2", "NA"),
    ]


def test_bad_cells_of_a_wide_table_are_named_by_row_and_column():
    reading = read(lines("Nationality,2024-01,Fbe 2024,2024-03,2024-04", "Syria,1,2,-3,4"))
    assert rejected(reading) == ["column C", "row 2, column D"]


@pytest.mark.parametrize("broken", ["2024-03,Syria,1,234\n", "2024-03,Syr"])
def test_a_broken_row_is_rejected(broken):
    reading = read(LONG + broken)
    assert (figures(reading), rejected(reading)) == (CLEAN, ["row 8"])


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        (lines(HEADER), "no rows of figures"),
        (LONG.replace("Syria", '"Syria', 1), "quotation mark"),
        (LONG.replace("Syria", '"Syria', 1).replace("Türkiye", '"Türkiye"'), "quotation mark at or before line 5"),
        (LONG.replace("Syria,980", '"Syria,"980"'), "quotation mark at or before line 3"),
        ("<!doctype html><p>Sign in</p>", "web page"),
        (b"%PDF-1.7", "PDF"),
        (gzip.compress(LONG.encode())[:-20], "incomplete"),
        (workbook({"Data": [[1]]})[:-200], "damaged, incomplete"),
        (lines(ACROSS, SYRIA, "", "Nationality,Mar 2024,Apr 2024,May 2024", TURKIYE), "second table.*row 4"),
        (lines(HEADER, *ROWS[:3], "", "Month,Nationality,Decisions", *ROWS[3:]), "second table.*row 6"),
        (lines("Year,Nov,Dec,Jan,Feb", "2024,1,2,3,4"), "fiscal year"),
        (lines("Fiscal year,Month,N", "2024,Oct,1", "2024,Nov,2"), "fiscal years"),
        (lines("Month,Cumulative arrivals", "2024-01,1", "2024-02,3"), "running total"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 20 else "",
)
def test_refusals_name_the_file_and_the_cause(content, cause):
    with pytest.raises(InputError, match=f"counts.csv.*{cause}"):
        read(content)


def test_another_encoding():
    data = LONG.replace("Syria", "Συρία").replace("Türkiye", "Τουρκία").encode("cp1253")
    assert [one.origin for one in read(data, encoding="cp1253").observations.series] == ["SY", "TR"]
    assert "give --encoding" in " ".join(read(data).notes)


@pytest.mark.parametrize("label", ["镰孵浑沧镰孵浑沧", "Ελλάδα", "Côte d’Ivoire"])
def test_utf_8_is_never_second_guessed(label):
    assert (label, "2023-12") in figures(read(LONG.replace("Syria", label)))


def test_options_name_columns_in_any_case():
    table = lines('Month,"Arrivals, sea",Boats', "2024-01,50,1", "2024-02,60,2")
    reading = read(table, value="arrivals, SEA", date="MONTH")
    assert (reading.observations.series[0].indicator, list(figures(reading).values())) == ("Arrivals, sea", [50, 60])
    with pytest.raises(InputError, match='Did you mean "Boats"'):
        read(table, value="Baots")


def test_a_number_that_spills_over_shifts_no_month():
    reading = read(lines(ACROSS, "Iraq,1,234,5,6", SYRIA, TURKIYE))
    assert (figures(reading), rejected(reading)) == (CLEAN, ["row 2"])


def test_numbered_months_across():
    months = ",".join(map(str, range(1, 13)))
    assert figures(read(lines(f"Year,{months}", f"2024,{months}"))) == {(f"2024-{at:02}",): at for at in range(1, 13)}


def test_numbers_that_are_labels():
    assert figures(read(lines("Month,Office,N", "2024-01,7,5", "2024-02,7,6"))) == {
        ("7", "2024-01"): 5,
        ("7", "2024-02"): 6,
    }
    table = lines("Month,Desk,N", "2024-01,1,5", "2024-02,1,6", "2024-01,2,7", "2024-02,2,8")
    with pytest.raises(InputError, match="--by"):
        read(table)
    assert figures(read(table, by="Desk"))["2", "2024-02"] == 8


def test_a_footnote_does_not_split_a_country():
    assert figures(read(LONG.replace("Syria", "Syria [1]", 1).replace("Nationality", "Who"))) == CLEAN
