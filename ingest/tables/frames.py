"""A pandas DataFrame as the grid of cells that it would be in a file."""

from collections.abc import Hashable, Iterable

import numpy as np
import pandas as pd

from forenote.ingest.tables import limits
from forenote.ingest.tables.counts import Cell
from forenote.ingest.tables.grid import CellGrid, as_cell, tidy


def _flattened(frame: pd.DataFrame) -> tuple[list[list[Cell]], list["pd.Series | pd.Index"]]:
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


def frame_grid(frame: pd.DataFrame, name: str) -> CellGrid:
    header, columns = _flattened(frame)
    limits.check_shape(len(header) + len(frame), len(columns), name)
    known: dict[Cell, int] = {"": 0}

    def coded(cells: Iterable[Cell]) -> list[int]:
        return [known.setdefault(cell, len(known)) for cell in cells]

    codes = np.zeros((len(header) + len(frame), len(columns)), np.int32)
    for at, row in enumerate(header):
        codes[at] = coded(row)
    for at, column in enumerate(columns):
        try:
            own, distinct = pd.factorize(column)
        except TypeError:  # Lists cannot be hashed.
            own, distinct = pd.factorize(column.astype(str))
        # What is not available has the code -1, and so becomes the blank cell at the end.
        codes[len(header) :, at] = np.array([*coded(_cells(distinct)), 0], np.int32)[own]
    return CellGrid(list(known), codes)


def _cells(values: Iterable[Hashable]) -> list[Cell]:
    cells = (as_cell(None if value is pd.NA else value) for value in values)
    return [tidy(cell) if isinstance(cell, str) else cell for cell in cells]


def _is_name(head: pd.Index) -> bool:
    """A level with one year throughout is still needed."""
    return not len(head) or (isinstance(head[0], str) and not any(map(str.isdecimal, head[0])))
