"""Tables of individuals, and tables past a limit. All names and numbers here are invented."""

import gzip
import io

import openpyxl
import pytest

from forenote.core.errors import InputError
from forenote.ingest.files import read_file
from forenote.ingest.tables import limits
from forenote.ingest.tables.options import TableOptions
from tests.support.tables import days, lines, read

NAMES = [f"{first}ana {last}ovo" for first in "BDFGH" for last in "KLMNP"]


@pytest.mark.parametrize(
    ("header", "cells"),
    [
        ("Name,Family size", [f"{name},{at % 4 + 1}" for at, name in enumerate(NAMES[:4])]),
        ("Nachname,Anzahl", [f"{name},2" for name in NAMES]),
        ("Date of birth,Persons", [f"1990-01-{at + 1:02},1" for at in range(25)]),
        ("CaseID,Age", [f"{700100 + at},31" for at in range(25)]),
        ("Ref,Dependants", [f"A-2024-{7000 + at},{at % 3}" for at in range(25)]),
        ("Who,Count", [f"{name},1" for name in NAMES]),
        ("Nationality,Sex", ["Syria,F", "Iraq,M"] * 12),
        ("Nationality,Age", ["Syria,31", "Iraq,25"] * 12),
        ("Nationality,Count", ["Syria,1"] * 24),
    ],
)
def test_one_row_a_person(header, cells):
    table = lines(f"Date,{header}", *(f"2024-03-{at // 3 + 1:02},{cell}" for at, cell in enumerate(cells)))
    for options in ({}, {"by": "", "date": "Date"}):
        with pytest.raises(InputError, match=r"aggregate counts only.*--count-rows") as refusal:
            read(table, **options)
        assert cells[0].split(",")[0] not in str(refusal.value)


def test_a_register_without_a_header_is_refused_without_quoting_it():
    with pytest.raises(InputError, match="aggregate counts only") as refusal:
        read(lines(*(f"{name},{day},Syria" for name, day in zip(NAMES, days(25), strict=True))))
    assert "ovo" not in str(refusal.value)


@pytest.mark.parametrize("header", ["Name,Cases", "Country of birth,Case numbers", "Country name,Foreign born"])
def test_aggregates_with_similar_headers_load(header):
    rows = (f"{day},{who},{day.day}" for day in days(9) for who in ("Syria", "Iraq"))
    assert len(read(lines(f"Date,{header}", *rows)).observations) == 18


def test_a_file_past_the_limit_is_not_opened(tmp_path):
    with (path := tmp_path / "large.csv").open("wb") as file:
        file.truncate(limits.MAX_BYTES + 1)
    with pytest.raises(InputError, match="300 MB"):
        read_file(path, TableOptions())


def test_gzip_counts_by_what_it_unpacks_to(monkeypatch):
    monkeypatch.setattr(limits, "MAX_BYTES", 10**6)
    with pytest.raises(InputError, match="1 MB unpacked"):
        read(gzip.compress(b"0" * 2 * 10**6))


def test_a_stray_cell_in_the_far_corner():
    book, out = openpyxl.Workbook(), io.BytesIO()
    book.active["A1"], book.active["AZ1000000"] = "Month", "x"
    book.save(out)
    with pytest.raises(InputError, match="stray cells"):
        read(out.getvalue())


def test_too_many_series():
    rows = (f"2024-01,{office},{age},5" for office in range(501) for age in range(100))
    with pytest.raises(InputError, match=r"50,100 series.*--by"):
        read(lines("Month,Office,Age,N", *rows))


def test_too_many_implied_zeros():
    rows = [f"{day},{at},5" for at in range(1000) for day in ("1990-01-01", "2024-01-01", "2024-01-02")]
    with pytest.raises(InputError, match="limit is 10,000,000"):
        read(lines("Date,Office,N", *rows), absent="zero")
