"""A large table is cut, numbered and sorted piece by piece, and the cuts between the pieces change nothing."""

import csv
import io
import random

import pytest

from forenote.core.errors import InputError
from forenote.ingest.files import read_bytes
from forenote.ingest.tables import grid, loading
from forenote.ingest.tables.options import TableOptions


@pytest.fixture(autouse=True)
def tiny_pieces(monkeypatch):
    monkeypatch.setattr(loading, "_BYTES_AT_ONCE", 7)
    monkeypatch.setattr(loading, "_CELLS_AT_ONCE", 50)
    monkeypatch.setattr(grid, "_CELLS_AT_ONCE", 11)


@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_rows_of_any_length_have_the_cells_that_were_written(line_end):
    chance, text = random.Random(0), io.StringIO()
    cells = ["12", "Côte d’Ivoire", "Korea; South", "two\r\nlines", 'the "old" post', ""]
    rows = [["date", "office", "origin", "count"]] * 40 + [chance.choices(cells, k=size % 6) for size in range(40)]
    csv.writer(text, delimiter=";", lineterminator=line_end, quoting=csv.QUOTE_ALL).writerows(rows)
    (found,) = loading.load_grids(text.getvalue().encode(), "counts.csv", encoding="utf-8")
    assert found.rows() == [[" ".join(cell.split()) for cell in row] + [""] * (5 - len(row)) for row in rows]


@pytest.mark.parametrize("share", [1, 0.7, 0.2])
def test_rows_in_any_order_give_each_series_its_own_figures(share):
    chance = random.Random(1)
    every = [(f"2024-03-{day:02}", office) for day in range(1, 29) for office in ("North", "South", "East", "West")]
    counts = {cell: chance.randrange(90) for cell in chance.sample(every, int(share * len(every)))}
    text = "date,office,applications\n" + "".join(f"{day},{office},{n}\n" for (day, office), n in counts.items())
    table = read_bytes(text.encode(), "counts.csv", TableOptions(absent="missing", frequency="day")).observations
    assert table.value.tolist() == [counts[cell] for cell in sorted(counts, key=lambda cell: cell[::-1])]


def test_a_control_character_does_not_hide_an_open_quotation_mark():
    with pytest.raises(InputError, match="quotation mark at or before line 2 is not closed"):
        loading.load_grids(b'date,count\n2024-01,\x1e"5\n', "counts.csv")
