"""The way in for files: a publisher's own format if it is one, and otherwise a table."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path, PurePath

from forenote.core.errors import InputError
from forenote.ingest import publishers
from forenote.ingest.reading import Reading
from forenote.ingest.tables import limits
from forenote.ingest.tables.grid import as_cell, build_grid
from forenote.ingest.tables.loading import load_grids, unpack
from forenote.ingest.tables.options import TableOptions
from forenote.ingest.tables.reader import find_table, read_each_report, read_grid, read_table
from forenote.ingest.tables.table import Table


def read_file(path: Path, options: TableOptions, dataset: str | None = None) -> Reading:
    """Without a dataset's name, series are filed under the file's. Raises InputError with the cause and remedy."""
    return read_bytes(file_bytes(path), path.name, options, dataset)


def read_bytes(data: bytes, name: str, options: TableOptions, dataset: str | None = None) -> Reading:
    """`name` is what messages call it. The format is told from the content."""
    data = unpack(data, name)
    if reading := publishers.recognise(data, name, options, dataset):
        return reading
    table = _table(data, name, options)
    del data  # A large file's bytes need not outlive its cells.
    return read_table(table, options, dataset or dataset_name(name))


def read_vintages(path: Path, options: TableOptions, dataset: str | None = None) -> list[Reading]:
    """One reading for each report in the `published` column, oldest first. Any other file gives one."""
    if not options.published:
        return [read_file(path, options, dataset)]
    table = _table(unpack(file_bytes(path), path.name), path.name, options)
    return read_each_report(table, options, dataset or dataset_name(path.name))


def read_rows(
    rows: Iterable[Sequence[object]], name: str, options: TableOptions, dataset: str | None = None
) -> Reading:
    """Rows in memory, the header first. Cells are text, numbers, dates or None."""
    grid = build_grid(([as_cell(cell) for cell in row] for row in rows), name)
    return read_grid(grid, name, options, dataset or dataset_name(name))


def file_bytes(path: Path) -> bytes:
    """A file's content, if it is within the limit on size."""
    try:
        if path.is_dir():
            raise InputError(f"{path}: is a folder. Name a file in it.")
        limits.check_bytes(path.stat().st_size, path.name)
        with path.open("rb") as file:
            # A pipe or device has no size to check beforehand.
            return file.read() if path.is_file() else file.read(limits.MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from None


def dataset_name(name: str) -> str:
    """A file's name without its endings: `frontex` for `frontex.csv.gz`."""
    return PurePath(re.sub(r"\.gz$", "", name, flags=re.IGNORECASE)).stem


def _table(data: bytes, name: str, options: TableOptions) -> Table:
    return find_table(load_grids(data, name, options.sheet, options.encoding), name)
