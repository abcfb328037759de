"""The way in for files: a publisher's own format if it is one, and otherwise a table."""

import re
from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path, PurePath

import pandas as pd

from forenote.core import phrases
from forenote.core.errors import InputError, system_fault
from forenote.core.phrases import gettext
from forenote.core.records import NO_FIGURES
from forenote.ingest import publishers
from forenote.ingest.reading import Reading
from forenote.ingest.tables import limits
from forenote.ingest.tables.grid import CellGrid, build_grid, frame_grid
from forenote.ingest.tables.loading import load_grids, unpack
from forenote.ingest.tables.options import TableOptions
from forenote.ingest.tables.reader import find_table, read_each_report, read_table
from forenote.ingest.tables.updates import GrowingTable

TableLike = str | PathLike[str] | pd.DataFrame

FRAME = "the DataFrame"
"""What messages call one."""
FRAME_DATASET = "table"


def read_file(table: TableLike, options: TableOptions, dataset: str | None = None) -> Reading:
    """A file or a DataFrame. Without a dataset's name, series are filed under the file's.

    Raises InputError with the cause and remedy.
    """
    return _read(_content(table), _name(table), options, dataset)


def read_bytes(
    data: bytes,
    name: str,
    options: TableOptions,
    dataset: str | None = None,
    *,
    loaded_before: bool = False,
    today: int | None = None,
) -> Reading:
    """`name` is what messages call it. The format is told from the content.

    A source that has `loaded_before` never begins to fail because its table has grown gaps.
    With `today`, a row for a period that has not begun is rejected.
    """
    content = [unpack(data, name)]
    del data  # `_read` frees the bytes early, if nobody else holds them.
    return _read(content.pop(), name, options, dataset, loaded_before, today)


class UpdateReader:
    """Reads files or DataFrames that each hold some new or revised rows of one table."""

    def __init__(self, options: TableOptions, dataset: str = FRAME_DATASET) -> None:
        self._options, self._dataset, self._table = options, dataset, GrowingTable(options, dataset)

    def read(self, table: TableLike) -> Reading:
        """The figures that these rows add or change, which may be none."""
        if isinstance(table, pd.DataFrame) and table.empty:
            return Reading(NO_FIGURES)
        name, content = _name(table), _content(table)
        if found := _in_publishers_format(content, name, self._options, self._dataset):
            return found
        return self._table.add(_grids(content, name, self._options), name)


def read_vintages(table: TableLike, options: TableOptions) -> list[Reading]:
    """One reading for each report in the `published` column, oldest first. Any other file gives one."""
    if not options.published:
        return [read_file(table, options)]
    name = _name(table)
    return read_each_report(
        find_table(_grids(_content(table), name, options), name, options), options, dataset_name(name)
    )


def read_rows(
    rows: Iterable[Sequence[object]],
    name: str,
    options: TableOptions,
    dataset: str | None = None,
    *,
    loaded_before: bool = False,
    today: int | None = None,
) -> Reading:
    """Rows in memory, the header first. Cells are text, numbers, dates or None."""
    grid = build_grid(rows, name)
    return read_table(find_table([grid], name, options), options, dataset or dataset_name(name), loaded_before, today)


def first_grid(table: TableLike) -> tuple[str, CellGrid]:
    """Its name, and the cells of its first sheet."""
    return (name := _name(table)), _grids(_content(table), name, TableOptions())[0]


def file_bytes(path: Path) -> bytes:
    """A file's content, if it is within the limit on size."""
    try:
        if path.is_dir():
            raise InputError(gettext("is a folder. Name a file in it."), path)
        limits.check_bytes(path.stat().st_size, path.name)
        with path.open("rb") as file:
            # A pipe or device has no size to check beforehand.
            return file.read() if path.is_file() else file.read(limits.MAX_BYTES + 1)
    except OSError as error:
        raise InputError(phrases.sentence(system_fault(error)), path) from None


def dataset_name(name: str) -> str:
    """A file's name without its endings: `frontex` for `frontex.csv.gz`."""
    return FRAME_DATASET if name == FRAME else PurePath(re.sub(r"\.gz$", "", name, flags=re.IGNORECASE)).stem


def _read(
    content: bytes | pd.DataFrame,
    name: str,
    options: TableOptions,
    dataset: str | None,
    loaded_before: bool = False,
    today: int | None = None,
) -> Reading:
    if reading := _in_publishers_format(content, name, options, dataset):
        return reading
    table = find_table(_grids(content, name, options), name, options)
    del content  # A large file's bytes need not outlive its cells.
    return read_table(table, options, dataset or dataset_name(name), loaded_before, today)


def _in_publishers_format(
    content: bytes | pd.DataFrame, name: str, options: TableOptions, dataset: str | None
) -> Reading | None:
    """Cases never reach a publisher's parser, whose messages may quote any cell."""
    if not isinstance(content, bytes) or options.count_rows:
        return None
    return publishers.recognise(content, name, options, dataset)


def _name(table: TableLike) -> str:
    return Path(table).name if isinstance(table, str | PathLike) else FRAME


def _content(table: TableLike) -> bytes | pd.DataFrame:
    """A DataFrame with a publisher's columns is read as that publisher's file."""
    if isinstance(table, str | PathLike):
        return unpack(file_bytes(path := Path(table)), path.name)
    if not isinstance(table, pd.DataFrame):
        raise InputError(gettext("A table is a path or a pandas DataFrame, not a %(name)s.", name=type(table).__name__))
    if publishers.knows(table.head().to_csv(index=False).encode(errors="replace")):
        return table.to_csv(index=False).encode(errors="replace")
    return table


def _grids(content: bytes | pd.DataFrame, name: str, options: TableOptions) -> list[CellGrid]:
    if isinstance(content, bytes):
        return load_grids(content, name, options.sheet, options.encoding)
    return [frame_grid(content, name)]
