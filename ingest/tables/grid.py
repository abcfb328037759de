"""A sheet of cells, each distinct cell stored and parsed once however often it occurs."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from enum import IntEnum
from functools import cached_property, lru_cache
from itertools import chain, count
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from forenote.core.records import Ints
from forenote.ingest.tables import counts, dates, limits
from forenote.ingest.tables.counts import Cell

Codes = NDArray[np.int32]
Key = TypeVar("Key", bound=Hashable)

_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f-\x9f\u00ad\u200b\u200e\u200f\u202a-\u202e\ufeff]")
# Superscripts and symbols stay as they are, since NFKC would turn 120 with footnote mark 1 into 1201.
_WIDE = re.compile(r"[\uff01-\uff5e\u2026]+")


def numbering(*first: Key) -> dict[Key, int]:
    """Numbers its keys from 0, in the order in which they are first asked for."""
    return defaultdict(count(len(first)).__next__, zip(first, count()))


class CellKind(IntEnum):
    BLANK = 0
    MARK = 1
    """It stands in for a figure, as `:` and `<5` do."""
    NUMBER = 2
    PERIOD = 3
    YEARLESS = 4
    """`March` or `W05`."""
    TEXT = 5


DATED = (CellKind.PERIOD, CellKind.YEARLESS)


@dataclass(frozen=True, eq=False)
class CellGrid:
    cells: list[Cell]
    """The distinct cells. The first is the blank one."""
    codes: Codes
    """Rows by columns, as positions in `cells`. Row 0 is the one that a spreadsheet numbers 1."""
    sheet: str = ""
    """Empty unless it is from a workbook."""
    notes: tuple[str, ...] = ()
    cut_short: bool = False
    """A text file ends in the middle of its last row."""

    @cached_property
    def kinds(self) -> NDArray[np.int8]:
        """The kind of each distinct cell."""
        return np.fromiter(map(kind_of, self.cells), np.int8, len(self.cells))

    def row(self, at: int) -> list[Cell]:
        return [self.cells[code] for code in self.codes[at].tolist()]

    def rows(self) -> list[list[Cell]]:
        return [self.row(at) for at in range(len(self.codes))]


def kind_of(cell: Cell) -> CellKind:
    if isinstance(cell, float) or cell.isdecimal():
        return CellKind.NUMBER
    if not cell:
        return CellKind.BLANK
    return _kind_of_text(cell)


@lru_cache(maxsize=16_384)
def _kind_of_text(cell: str) -> CellKind:
    if counts.is_mark(cell):
        return CellKind.MARK
    if counts.is_number(cell):
        return CellKind.NUMBER
    if dates.written(cell):
        return CellKind.PERIOD
    return CellKind.YEARLESS if dates.lacks_year(cell) else CellKind.TEXT


def tidy(text: str) -> str:
    """Text as it looks: composed accents, plain spaces and digits, nothing invisible."""
    if not (text.isascii() and text.isprintable()):
        text = _WIDE.sub(lambda run: unicodedata.normalize("NFKC", run[0]), _INVISIBLE.sub("", text))
        text = unicodedata.normalize("NFC", text)
    return " ".join(text.split())


def as_cell(value: object) -> Cell:
    """A value from a workbook or a database."""
    if isinstance(value, str):
        return value
    if value is None or value != value:  # NaN and NaT are unequal to themselves.
        return ""
    if isinstance(value, bool | np.bool_):
        return str(value)
    if isinstance(value, int | float | Decimal | np.integer | np.floating):
        return float(value)
    if isinstance(value, datetime):
        return value.date().isoformat() if value.time() == time() else value.isoformat(" ", "seconds")
    return value.isoformat() if isinstance(value, date) else str(value)


def build_grid(rows: Iterable[Sequence[object]], name: str, sheet: str = "") -> CellGrid:
    """From a workbook's or a database's rows, which may differ in length."""
    seen: dict[Cell, int] = numbering()
    lengths = []

    def coded(row: Sequence[object]) -> Iterator[int]:
        lengths.append(len(row))
        return map(seen.__getitem__, map(as_cell, row))

    codes = np.fromiter(chain.from_iterable(map(coded, rows)), np.int32)
    return laid_out(seen, codes, np.array(lengths, np.int64), name, sheet)


def laid_out(cells: Iterable[Cell], codes: Codes, lengths: Ints, name: str, sheet: str = "") -> CellGrid:
    """`codes` are positions in `cells`, one row after the other, and `lengths` says how many each row has."""
    width = int(lengths.max(initial=1))
    limits.check_shape(len(lengths), width, name)
    tidied: dict[Cell, int] = numbering("")
    merged = np.array([tidied[tidy(cell) if isinstance(cell, str) else cell] for cell in cells], np.int32)
    # Stored by column, since numpy is slow to go through a million rows of four cells each.
    grid = np.zeros((len(lengths), width), np.int32, order="F")
    grid[np.arange(width) < lengths[:, None]] = merged[codes]
    return CellGrid(list(tidied), grid, sheet)
