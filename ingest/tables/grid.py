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

from forenote.core.libraries import pd
from forenote.core.records import Ints
from forenote.ingest.tables import counts, dates, limits
from forenote.ingest.tables.counts import Cell

Codes = NDArray[np.int32]
Key = TypeVar("Key", bound=Hashable)
Entry = TypeVar("Entry", bound=np.generic)

_CELLS_AT_ONCE = 2**16
"""So many stay in the processor's cache."""
_INVISIBLE = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f-\x9f\u00ad\u200b\u200e\u200f\u202a-\u202e\ufeff]")
# Superscripts and symbols stay as they are, since NFKC would turn 120 with footnote mark 1 into 1201.
_WIDE = re.compile(r"[\uff01-\uff5e\u2026]+")


def numbering(*first: Key) -> dict[Key, int]:
    """Numbers its keys from 0, in the order in which they are first asked for."""
    return defaultdict(count(len(first)).__next__, zip(first, count()))


def looked_up(table: NDArray[Entry], codes: Codes) -> NDArray[Entry]:
    """`table[codes]`, in half the time. numpy widens all the codes first, and this does it bit by bit."""
    found, flat = np.empty(codes.size, table.dtype), codes.ravel("F")
    for start in range(0, len(flat), _CELLS_AT_ONCE):
        found[start : start + _CELLS_AT_ONCE] = table.take(flat[start : start + _CELLS_AT_ONCE])
    return found.reshape(codes.shape, order="F")


def renumbered(codes: Codes | Ints, bound: int) -> tuple[Codes, Ints]:
    """Numbers the distinct codes, which are below `bound`, in order of appearance. Also gives them in that order."""
    numbers, found, used = np.full(bound, -1, np.int32), np.empty(len(codes), np.int32), [np.zeros(0, np.int64)]
    done = 0
    for start in range(0, len(codes), _CELLS_AT_ONCE):
        part = codes[start : start + _CELLS_AT_ONCE]
        if (own := numbers.take(part)).min() < 0:
            used.append(new := pd.unique(part[own < 0]).astype(np.int64))
            numbers[new], done = np.arange(done, done + len(new)), done + len(new)
            own = numbers.take(part)
        found[start : start + _CELLS_AT_ONCE] = own
    return found, np.concatenate(used)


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
    if counts.is_number(cell) or counts.is_percent(cell):
        return CellKind.NUMBER
    if dates.written(cell, False):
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
    seen: dict[Cell, int] = numbering("")
    ends = [-1]

    def coded(row: Sequence[object]) -> Iterator[int]:
        ends.append(ends[-1] + len(row) + 1)
        return chain(map(seen.__getitem__, map(as_cell, row)), [0])

    codes = np.fromiter(chain.from_iterable(map(coded, rows)), np.int32)
    return laid_out(seen, codes, np.array(ends, np.int32), name, sheet)


def laid_out(cells: Iterable[Cell], codes: Codes, ends: Codes, name: str, sheet: str = "") -> CellGrid:
    """`codes` are positions in `cells`, one row after the other. A blank cell closes each row.

    `ends` has -1, and then the place of each of those blanks.
    """
    width = max(1, int(np.diff(ends).max(initial=0)) - 1)
    limits.check_shape(height := len(ends) - 1, width, name)
    tidied: dict[Cell, int] = numbering("")
    merged = np.array([tidied[tidy(cell) if isinstance(cell, str) else cell] for cell in cells], np.int32)
    # Stored by column, since numpy is slow to go through a million rows of four cells each.
    grid = np.empty((height, width), np.int32, order="F")
    for first in range(0, height, step := max(1, _CELLS_AT_ONCE // width)):
        own = ends[first : first + step + 1]
        places = np.minimum(own[:-1] + np.arange(1, width + 1)[:, None], own[1:])  # The blank also fills a short row.
        grid.T[:, first : first + step] = merged.take(codes.take(places))
    return CellGrid(list(tidied), grid, sheet)


def _flattened(frame: "pd.DataFrame") -> tuple[list[list[Cell]], list["pd.Series | pd.Index"]]:
    """The header's rows and the columns, the index first. An unnamed index of whole numbers only numbers the rows."""
    levels = (frame.index.get_level_values(at) for at in range(frame.index.nlevels))
    index = [level for level in levels if level.name is not None or not pd.api.types.is_integer_dtype(level)]
    heads = [frame.columns.get_level_values(at) for at in range(frame.columns.nlevels)]
    if len(heads) > 1:  # A pivot table names its one measure above every column.
        heads = [head for head in heads if head.nunique() > 1 or not _is_name(head)] or heads[-1:]
    rows = [[*[""] * len(index), *_cells(head)] for head in heads]
    rows[-1][: len(index)] = _cells(level.name for level in index)
    if frame.columns.equals(pd.RangeIndex(frame.shape[1])):
        rows = [[*rows[0][: len(index)], *[""] * frame.shape[1]]] if index else []
    return rows, [*index, *(column for _, column in frame.items())]


def frame_grid(frame: "pd.DataFrame", name: str) -> CellGrid:
    """A DataFrame as the cells that it would be in a file."""
    header, columns = _flattened(frame)
    limits.check_shape(len(header) + len(frame), len(columns), name)
    known: dict[Cell, int] = numbering("")
    codes = np.zeros((len(header) + len(frame), len(columns)), np.int32, order="F")
    for at, column in enumerate(columns):
        try:
            own, distinct = pd.factorize(column)
        except TypeError:  # Lists cannot be hashed.
            own, distinct = pd.factorize(column.astype(str))
        codes[: len(header), at] = [known[row[at]] for row in header]
        # What is not available has the code -1, and so becomes the blank cell at the end.
        codes[len(header) :, at] = np.array([known[cell] for cell in [*_cells(distinct), ""]], np.int32)[own]
    return CellGrid(list(known), codes)


def _cells(values: Iterable[Hashable]) -> list[Cell]:
    cells = (as_cell(None if value is pd.NA else value) for value in values)
    return [tidy(cell) if isinstance(cell, str) else cell for cell in cells]


def _is_name(head: "pd.Index") -> bool:
    """The header level holds a measure's name. One that holds a year is still needed, even if it never changes."""
    return not len(head) or (isinstance(head[0], str) and not any(map(str.isdecimal, head[0])))
