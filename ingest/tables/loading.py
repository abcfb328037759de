"""Bytes to grids of cells: gzip, delimited text and workbooks, told apart by their content."""

import codecs
import csv
import gzip
import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice

from bs4 import UnicodeDammit
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from forenote.core.errors import InputError
from forenote.ingest.tables import limits
from forenote.ingest.tables.grid import CellGrid, as_cell, build_grid, tidy

_SEPARATORS = "\t;|,"
_ZIP, _OLE, _GZIP = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b"
_ENCODINGS = ["utf-8", "cp1252"]
"""Where there is no byte-order mark. The second is that of Excel's plain CSV in Western Europe."""
_EXTENT = re.compile(rb'<(?:\w+:)?dimension ref="(?:[A-Z]+\d+:)?([A-Z]{1,3})(\d{1,8})"')


def unpack(data: bytes, name: str) -> bytes:
    """The content of a gzip file, or the same bytes, within the limit on size."""
    limits.check_bytes(len(data), name)
    if not data.startswith(_GZIP):
        return data
    try:
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limits.MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error):
        raise InputError(f"{name}: this gzip file is damaged or incomplete. Save or download it again.") from None
    limits.check_bytes(len(data), name)
    return data


def is_workbook(data: bytes) -> bool:
    return data.startswith((_ZIP, _OLE))


def is_plain_text(data: bytes) -> bool:
    return not is_workbook(data) and not data.startswith(_GZIP)


def load_grids(data: bytes, name: str, sheet: str | None = None, encoding: str | None = None) -> list[CellGrid]:
    """The one grid of a text file, or a workbook's visible sheets, or the sheet asked for."""
    if is_workbook(data):
        return _load_workbook(data, name, sheet)
    return [_load_text(data, name, encoding)]


def sheet_names(data: bytes, name: str) -> list[str]:
    with _open_workbook(data, name) as book:
        return list(book.sheet_names)


def _load_text(data: bytes, name: str, encoding: str | None) -> CellGrid:
    if data in (b"", codecs.BOM_UTF8):
        raise InputError(f"{name}: is empty.")
    if data.startswith(b"%PDF"):
        raise InputError(f"{name}: this is a PDF. Copy its table into a spreadsheet, and save that.")
    decoded = UnicodeDammit(data, known_definite_encodings=[encoding] if encoding else [], user_encodings=_ENCODINGS)
    used = codecs.lookup(decoded.original_encoding or "utf-8").name
    notes = [] if used.startswith("utf") else [f"The text was read as {used}. If letters look wrong, give --encoding."]
    content = (decoded.unicode_markup or "").replace("\0", "").encode(errors="replace")
    del decoded
    head = content[:200_000].decode(errors="ignore")
    if re.match(r'\s*(<[!?a-zA-Z]|\{\s*"|\[\s*[{\[])', head):
        raise InputError(f"{name}: this is a web page, XML or JSON, not a table. Save the table as CSV or xlsx.")

    separator = _separator(head)
    limits.check_cells(content.count(separator.encode()), name)
    lines = io.TextIOWrapper(io.BytesIO(content), "utf-8", newline="")
    # Strict, because an unclosed quotation mark would otherwise swallow the rest of the file without a word.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        grid = build_grid(reader, name)
    except csv.Error:
        raise InputError(
            f"{name}: a quotation mark at or before line {reader.line_num} is not closed, or has text after it. "
            "Mend it, or save the file again from a spreadsheet."
        ) from None
    last_lines = content[-20_000:].rsplit(b"\n", 2)
    fields = [len(_split(line.decode(errors="ignore"), separator)) for line in last_lines[-2:]]
    cut_short = len(fields) == 2 and bool(last_lines[-1].strip()) and fields[1] < fields[0]
    return replace(grid, notes=tuple(notes), cut_short=cut_short)


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line.replace("\r", "")], delimiter=separator, skipinitialspace=True), [])


def _separator(head: str) -> str:
    """The one that cuts most lines into the same number of cells. A tie never goes to the comma, a decimal mark."""
    if declared := re.match(r'"?sep=([^\w\r\n"])', head, re.IGNORECASE):
        return declared[1]

    def agreement(separator: str) -> int:
        widths: Counter[int] = Counter()
        with suppress(csv.Error):
            rows = csv.reader(io.StringIO(head, newline=""), delimiter=separator, skipinitialspace=True)
            widths.update(len(row) for row in islice(rows, 300) if len(row) > 1)
        return max(widths.values(), default=0)

    return max(_SEPARATORS, key=agreement)


@contextmanager
def _open_workbook(data: bytes, name: str) -> Iterator[CalamineWorkbook]:
    damaged = InputError(
        f"{name}: this workbook is damaged, incomplete or locked with a password. Save it again as xlsx or CSV."
    )
    try:
        if data.startswith(_ZIP):
            _check_archive(data, name)
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            yield book
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, OSError, ValueError, RuntimeError):
        raise damaged from None
    except BaseException as error:
        # A fault in the Rust reader arrives as a class that cannot be imported and is no Exception.
        if type(error).__name__ == "PanicException":
            raise damaged from None
        raise


def _check_archive(data: bytes, name: str) -> None:
    """The reader allocates a sheet's whole rectangle at once, so sizes are checked before it runs."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        members = archive.infolist()
        limits.check_bytes(sum(member.file_size for member in members), name)
        if not any(member.filename.startswith(("xl/", "content.xml")) for member in members):
            raise InputError(f"{name}: this is a zip archive, not a workbook. Unpack it and give the table's file.")
        for member in members:
            if member.filename.startswith("xl/worksheets/") and member.filename.endswith(".xml"):
                with archive.open(member) as sheet:
                    extent = _EXTENT.search(sheet.read(4096))
                if extent:
                    width = sum((letter - ord("A") + 1) * 26**at for at, letter in enumerate(reversed(extent[1])))
                    limits.check_cells(width * int(extent[2]), name)


def _load_workbook(data: bytes, name: str, wanted: str | None) -> list[CellGrid]:
    with _open_workbook(data, name) as book:
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        if wanted is None:
            titles = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        else:
            titles = [sheet.name for sheet in sheets if tidy(sheet.name).casefold() == tidy(wanted).casefold()]
        if not titles:
            listed = ", ".join(f'"{sheet.name}"' for sheet in sheets)
            asked = "no visible sheet" if wanted is None else f'no sheet "{wanted}"'
            raise InputError(f"{name}: has {asked}. Give --sheet with one of {listed}.")
        return [_load_sheet(book, title, name) for title in titles]


def _load_sheet(book: CalamineWorkbook, title: str, name: str) -> CellGrid:
    sheet = book.get_sheet_by_name(title, load_merged_cells=False)
    limits.check_cells(sheet.total_height * sheet.total_width, name)
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    return build_grid(([as_cell(cell) for cell in row] for row in rows), name, title)
