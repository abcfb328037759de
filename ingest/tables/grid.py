"""A sheet of cells, each distinct cell stored and parsed once however often it occurs."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time
from decimal import Decimal
from enum import IntEnum
from functools import cached_property, lru_cache
from itertools import chain, count, islice

import numpy as np
from numpy.typing import NDArray

from forenote.ingest.tables import counts, dates, limits
from forenote.ingest.tables.counts import Cell

Codes = NDArray[np.int32]

_BATCH = 256
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f-\x9f\u00ad\u200b\u200e\u200f\u202a-\u202e\ufeff]")
# Superscripts and symbols stay as they are, since NFKC would turn 120 with footnote mark 1 into 1201.
_WIDE = re.compile(r"[\uff01-\uff5e\u2026]+")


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


def build_grid(rows: Iterable[Sequence[Cell]], name: str, sheet: str = "") -> CellGrid:
    """Rows may differ in length. They are taken a few at a time, so a cell costs memory only for its code."""
    seen: defaultdict[Cell, int] = defaultdict(count().__next__)
    code_of = seen.__getitem__
    code_of("")
    blocks, height, width, remaining = [], 0, 1, iter(rows)
    while batch := list(islice(remaining, _BATCH)):
        lengths = np.fromiter(map(len, batch), np.int64, len(batch))
        height, width = height + len(batch), max(width, int(lengths.max()))
        limits.check_shape(height, width, name)
        block = np.zeros((len(batch), width), np.int32)
        block[np.arange(width) < lengths[:, None]] = np.fromiter(map(code_of, chain.from_iterable(batch)), np.int32)
        blocks.append(block)

    tidied: defaultdict[Cell, int] = defaultdict(count().__next__)
    merged = np.array([tidied[tidy(cell) if isinstance(cell, str) else cell] for cell in seen], np.int32)
    codes = np.zeros((height, width), np.int32)
    for at, block in enumerate(blocks):
        codes[at * _BATCH : at * _BATCH + len(block), : block.shape[1]] = merged[block]
    return CellGrid(list(tidied), codes, sheet)
