"""The one writer of files. A file appears whole or not at all, and a CSV file opens rightly in Excel."""

import codecs
import csv
import io
import math
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace
from typing import BinaryIO

from forenote.core.errors import InputError

Rows = Iterable[Sequence[object]]

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")


@contextmanager
def draft_folder(folder: Path) -> Iterator[Path]:
    """A place to write files in. They replace those in `folder` only once the block has ended well."""
    # Not tempfile's: on Windows, files made in its folders stay unreadable for colleagues after they are moved.
    place = folder / f".draft-{uuid.uuid4().hex[:8]}"
    place.mkdir(parents=True)
    try:
        yield place
        drafts = sorted(place.iterdir())
        # Excel on Windows locks a file that it shows. Finding that out halfway would leave old and new files mixed.
        for target in (folder / draft.name for draft in drafts):
            if target.exists():
                target.open("ab").close()
        for draft in drafts:
            draft.replace(folder / draft.name)
    finally:
        shutil.rmtree(place, ignore_errors=True)


@contextmanager
def draft_file(path: Path) -> Iterator[Path]:
    """The same for one file."""
    with draft_folder(path.parent) as folder:
        yield folder / path.name


def write_files(folder: Path, files: Mapping[str, str | bytes]) -> None:
    """Text is written as UTF-8."""
    with draft_folder(folder) as draft:
        for name, content in files.items():
            (draft / name).write_bytes(content.encode() if isinstance(content, str) else content)


def write_file(path: Path, content: str | bytes) -> None:
    write_files(path.parent, {path.name: content})


def refuse_overwriting(folder: Path, names: Iterable[str], inputs: Iterable[Path | None]) -> None:
    outputs = {(folder / name).resolve() for name in names}
    if clash := next((file for file in inputs if file and file.resolve() in outputs), None):
        raise InputError(f"{clash} would be overwritten by the output. Choose another folder with --out.")


def as_text(cell: str) -> str:
    """Put an apostrophe before text that a spreadsheet would run as a formula."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def csv_lines(rows: Rows, decimals: int | None = None) -> Iterator[str]:
    """Each row as a line, without its end. Give numbers as numbers: all text is guarded by `as_text`.

    None and NaN are blank, a whole number has no decimals, a time is in UTC, and a tuple is joined by semicolons.
    """
    # The writer quotes a line break in a cell only if it is part of the line's end, so both kinds are.
    writer = csv.writer(SimpleNamespace(write=lambda line: line[:-2]), lineterminator="\r\n")
    return (writer.writerow([_cell(cell, decimals) for cell in row]) for row in rows)


class CsvWriter:
    """Writes UTF-8. Excel misreads Türkiye without a byte-order mark, so a file gets one if it needs one."""

    def __init__(self, file: BinaryIO, decimals: int | None = None) -> None:
        self._file, self._decimals, self._marked = file, decimals, False

    def write_rows(self, rows: Rows) -> int:
        """Gives the number of rows."""
        count = 0
        for line in csv_lines(rows, self._decimals):
            self.write_text(line + "\n")
            count += 1
        return count

    def write_text(self, text: str | bytes) -> None:
        """Whole lines that are CSV already, for a table too large to go cell by cell."""
        if not self._marked and not text.isascii():
            self._file.seek(0)
            before = self._file.read()
            self._file.seek(0)
            self._file.writelines([codecs.BOM_UTF8, before])
            self._marked = True
        self._file.write(text.encode() if isinstance(text, str) else text)


@contextmanager
def open_csv(path: Path, decimals: int | None = None) -> Iterator[CsvWriter]:
    with draft_file(path) as draft, draft.open("w+b") as file:
        yield CsvWriter(file, decimals)


def write_csv(path: Path, rows: Rows, decimals: int | None = None) -> int:
    """The first row is the header. Gives the number of rows beneath it."""
    with open_csv(path, decimals) as writer:
        return writer.write_rows(rows) - 1


def csv_bytes(rows: Rows, decimals: int | None = None) -> bytes:
    """What `write_csv` would write, for a download or for `write_files`."""
    file = io.BytesIO()
    CsvWriter(file, decimals).write_rows(rows)
    return file.getvalue()


def _cell(value: object, decimals: int | None) -> object:
    match value:
        case str():
            return as_text(value)
        case float() if math.isnan(value):
            return None
        case float() if decimals is None:
            return int(value) if value.is_integer() else float(value)
        case float():
            text = f"{round(value, decimals) + 0.0:.{decimals}f}"
            return text.rstrip("0").removesuffix(".") if decimals else text
        case datetime():
            return value.astimezone(UTC).isoformat()
        case tuple():
            return as_text("; ".join(map(str, value)))
    return value
