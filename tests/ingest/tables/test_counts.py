import pytest

from forenote.core.errors import InputError
from tests.support.tables import figures, lines, read, rejected


def column(*cells, **options):
    rows = (f'2024-{month:02};"{cell}"' for month, cell in enumerate(cells, 1))
    return read(lines("Month;Arrivals", *rows), **options)


@pytest.mark.parametrize(
    "cell",
    [
        "1234",
        "1 234",
        "1\u00a0234",
        "1\u202f234",
        "1.234",
        "1,234",
        "1'234",
        "1234.0",
        "1.234,00",
        "1.234E+03",
        "1234*",
        "\uff11\uff12\uff13\uff14",
    ],
)
def test_ways_to_write_a_count(cell):
    assert list(figures(column(cell, "980")).values()) == [1234, 980]


@pytest.mark.parametrize(
    ("status", "cells"),
    [
        ("missing", ["", ":", "-", "–", "..", "…", "n/a", "NaN", "#N/A"]),
        ("withheld", ["<5", "< 10", "*", "[c]", "1-4"]),
    ],
)
def test_marks_never_become_zero(status, cells):
    reading = column("0", *cells, absent="zero")
    assert list(figures(reading).values()) == [0, *[status] * len(cells)]
    assert not reading.rejects


@pytest.mark.parametrize("cell", ["-3", "about 12", "#DIV/0!", "inf", "1e99", "12 34", "1,2,3", "120¹", "12%"])
def test_a_bad_cell_is_named_and_is_neither_zero_nor_a_withdrawal(cell):
    reading = column("5", cell, "7", absent="zero")
    assert figures(reading) == {("2024-01",): 5, ("2024-03",): 7}
    assert rejected(reading) == ["row 3"]


def test_flags_are_kept():
    assert column("12 p", "13 (e)", "14").observations.flag.tolist() == ["provisional", "estimated", ""]
    noted = read(lines("Month,Arrivals,Notes", "2024-01,5,Revised", "2024-02,6,", "2024-03,6,ask the night shift"))
    assert noted.observations.flag.tolist() == ["revised", "", ""]
    assert len(noted.observations.series) == 1


def test_decimals_stay_decimals():
    assert list(figures(column("1,5", "2,25", "1,234")).values()) == [1.5, 2.25, 1.234]


@pytest.mark.parametrize("cells", [("1.234", "2.345", "1.25"), ("12.000", "980.000"), ("1.234", "1,234")])
def test_a_mark_that_could_be_either_is_refused(cells):
    with pytest.raises(InputError, match="--thousands"):
        column(*cells)


def test_the_option_settles_it():
    assert list(figures(column("12.000", "980.000", thousands="none")).values()) == [12, 980]
    assert list(figures(column("12.000", "980.000", thousands=".")).values()) == [12_000, 980_000]


def test_thousands_that_a_spreadsheet_took_for_decimals_are_rejected():
    assert rejected(column("980", "1.25", "940", "1.3", "700")) == ["row 3", "row 5"]


def test_a_column_of_mostly_bad_cells_loads_nothing():
    with pytest.raises(InputError, match=r"11 cells cannot be read.*row 2: -1 is negative"):
        column(*["-1"] * 11, "4")
