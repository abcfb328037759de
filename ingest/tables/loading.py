"""Bytes to grids of cells: gzip, delimited text and workbooks, told apart by their content."""

import codecs
import csv
import gzip
import io
import math
import re
import zipfile
import zlib
from collections import Counter, deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import islice
from xml.parsers import expat

import numpy as np
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from forenote.core.errors import InputError
from forenote.core.libraries import pd
from forenote.core.phrases import gettext
from forenote.ingest.tables import limits
from forenote.ingest.tables.grid import CellGrid, build_grid, laid_out, numbering, tidy
from forenote.ingest.tables.percent_cells import column_number, percent_cells
from forenote.ingest.tables.table import choose_a_sheet, column_letter

_SEPARATORS = "\t;|,"
_ROW_END, _UNUSED = "\x1e", "\x1f"
"""Control characters, which no cell keeps."""
_CELLS_AT_ONCE, _BYTES_AT_ONCE = 2**19, 2**18
_ZIP, _OLE, _GZIP = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b"
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *(f"cp{page}" for page in (850, *range(1250, 1258))),
    *("iso8859-2", "iso8859-5", "iso8859-7", "koi8-r", "koi8-u", "mac-roman"),
)
"""Those that spreadsheets in and around Europe write. A table has few words, so rarer ones would win by chance."""
_EXTENT = re.compile(rb'<(?:\w+:)?dimension ref="(?:[A-Z]+\d+:)?([A-Z]{1,3})(\d{1,8})"')
_FILLED = re.compile(rb'<(?:\w+:)?c\b[^>]{0,200}? r="([A-Z]{1,3})(\d{1,8})"[^>]{0,200}(?<!/)>')
_SPARSEST = 3_000_000
"""The cells that a sheet may span however little it holds."""


def unpack(data: bytes, name: str) -> bytes:
    """The content of a gzip file, or the same bytes, within the limit on size."""
    limits.check_bytes(len(data), name)
    if not data.startswith(_GZIP):
        return data
    try:
        data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(limits.MAX_BYTES + 1)
    except (OSError, EOFError, zlib.error):
        raise InputError(gettext("this gzip file is damaged or incomplete. Save or download it again."), name) from None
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
        raise InputError(gettext("is empty."), name)
    if data.startswith(b"%PDF"):
        raise InputError(gettext("this is a PDF. Copy its table into a spreadsheet, and save that."), name)
    used = encoding or _encoding_of(data)
    content = data if used in ("utf-8", "ascii") else data.decode(used, "replace").encode(errors="replace")
    content = content.removeprefix(codecs.BOM_UTF8).replace(b"\0", b"")
    head = content[:200_000].decode(errors="ignore")
    accented = None if "utf" in used.lower() else re.search(r"\w{0,20}[^\x00-\x7f]\w{0,20}", head)
    notes = (
        [
            gettext(
                'The text was read as %(used)s, as in "%(accented)s". If that is wrong, give --encoding.',
                used=used,
                accented=accented[0],
            )
        ]
        if accented
        else []
    )
    if re.match(r'\s*(<[!?a-zA-Z]|\{\s*"|\[\s*[{\[])', head):
        raise InputError(gettext("this is a web page, XML or JSON, not a table. Save the table as CSV or xlsx."), name)

    if re.match(r"\s*[A-Z][A-Z-]+=", head) and re.search(r"^(STUB|HEADING|MATRIX)(\[[\w-]+\])?=", head, re.MULTILINE):
        raise InputError(
            gettext(
                "this is a PX file (PC-Axis), which Forenote does not read. Export the table as CSV or xlsx "
                "instead: PxWeb offers both where you save the result, and PX-Win converts a file that you "
                "already have."
            ),
            name,
        )

    separator = _separator(head)
    grid = _cut_into_cells(content, separator, name)
    last_lines = content[-20_000:].rsplit(b"\n", 2)
    fields = [len(_split(line.decode(errors="ignore"), separator)) for line in last_lines[-2:]]
    cut_short = len(fields) == 2 and bool(last_lines[-1].strip()) and fields[1] < fields[0]
    return replace(grid, notes=tuple(notes), cut_short=cut_short)


def _encoding_of(data: bytes) -> str:
    if data.isascii() and b"\0" not in data:
        return "ascii"
    import chardet  # It takes as long to load as a small table takes to read.

    return chardet.detect(data, max_bytes=len(data), include_encodings=_ENCODINGS)["encoding"] or "utf-8"


def count_of(sign: bytes, data: bytes) -> int:
    """As `data.count` for a single byte, in a fifth of the time."""
    values = np.frombuffer(data, np.uint8)
    starts = range(0, len(values), _BYTES_AT_ONCE)
    return sum(int(np.count_nonzero(values[start : start + _BYTES_AT_ONCE] == ord(sign))) for start in starts)


class _MarkedText(io.TextIOBase):
    """Text with `line_end` in place of each line's end."""

    def __init__(self, content: bytes, line_end: str) -> None:
        self._content, self._line_end = io.BytesIO(content or b"\n"), line_end.encode()

    def read(self, size: int | None = -1) -> str:
        """Some whole lines, whatever the size."""
        lines = self._content.read(_BYTES_AT_ONCE) + self._content.readline()
        if lines and (b"\r" in lines or not lines.endswith(b"\n")):
            lines = b"\n".join([*lines.splitlines(), b""])
        return _without_marks(lines).replace(b"\n", self._line_end).decode(errors="replace")


def _without_marks(text: bytes) -> bytes:
    return text.replace(_ROW_END.encode(), b"").replace(_UNUSED.encode(), b"")


def _cut_into_cells(content: bytes, separator: str, name: str) -> CellGrid:
    """pandas reads every cell as a line of its own, with a mark after each row's last.

    That way rows may differ in length, thousands of columns cost no more than three, and only distinct cells become
    Python objects.
    """
    line_end, seen = f"{separator}{_ROW_END}{separator}", numbering(_ROW_END)
    limits.check_cells(separators := count_of(separator.encode(), content), name)
    lines = 1 + count_of(b"\n", content) + (count_of(b"\r", content) if b"\r" in content else 0)
    if separators > _CELLS_AT_ONCE:
        _keep_freed_memory()
    # Room that stays unused takes no memory.
    codes = np.empty(min(separators + 2 * lines, 2 * limits.MAX_CELLS + _CELLS_AT_ONCE + 1), np.int32)
    ends, done, rows = np.empty(1 + min(lines, len(codes)), np.int32), 0, 1
    ends[0] = -1
    try:
        with pd.read_csv(
            _MarkedText(content, line_end),
            sep=_UNUSED,
            lineterminator=separator,
            names=["cell"],
            dtype="category",
            na_filter=False,
            skip_blank_lines=False,
            skipinitialspace=True,
            chunksize=_CELLS_AT_ONCE,
            low_memory=False,
        ) as chunks:
            for column in (chunk["cell"].cat for chunk in chunks):
                own = np.array([seen[cell] for cell in column.categories.tolist()], np.int32).take(column.codes)
                marks = done + np.flatnonzero(own == 0)
                codes[done : done + len(own)], ends[rows : rows + len(marks)] = own, marks
                done, rows = done + len(own), rows + len(marks)
                limits.check_cells(done // 2, name)  # At most every other one is a mark.
    except pd.errors.ParserError:
        _refuse_open_quotes(_without_marks(content), separator, name)
        raise
    if any('"' in cell or line_end in cell for cell in seen):
        _refuse_open_quotes(content, separator, name)
    cells = (cell.replace(line_end, "\n") for cell in seen)
    return laid_out(cells, codes[:done], ends[:rows], name)


def _keep_freed_memory() -> None:
    """pandas frees its buffers after each chunk, and fetching them from the system again takes a third of its time.

    Once glibc has been given back a block of this size, it keeps up to twice as much for reuse: see mallopt(3).
    """
    np.empty(30_000_000, np.uint8)


def _refuse_open_quotes(content: bytes, separator: str, name: str) -> None:
    """An unclosed quotation mark swallows all up to the next one, and pandas lets that pass without a word."""
    lines = io.TextIOWrapper(io.BytesIO(content), "utf-8", "replace", newline="")
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        deque(reader, maxlen=0)
    except csv.Error:
        raise InputError(
            gettext(
                "a quotation mark at or before line %(line_num)s is not closed, or has text after it. Mend it, or "
                "save the file again from a spreadsheet.",
                line_num=reader.line_num,
            ),
            name,
        ) from None


def _split(line: str, separator: str) -> list[str]:
    return next(csv.reader([line.replace("\r", "")], delimiter=separator, skipinitialspace=True), [])


def _separator(head: str) -> str:
    """The one that cuts most lines into the same number of cells. A tie never goes to the comma, a decimal mark."""
    if declared := re.match(r'"?sep=(?![\w"])([\t -~])', head, re.IGNORECASE):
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
        gettext("this workbook is damaged, incomplete or locked with a password. Save it again as xlsx or CSV."), name
    )
    try:
        if data.startswith(_ZIP):
            _check_archive(data, name)
        with CalamineWorkbook.from_filelike(io.BytesIO(data)) as book:
            yield book
    except (
        CalamineError,
        expat.ExpatError,
        zipfile.BadZipFile,
        zlib.error,
        EOFError,
        OSError,
        ValueError,
        RuntimeError,
    ):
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
            raise InputError(
                gettext("this is a zip archive, not a workbook. Unpack it and give the table's file."), name
            )
        for member in members:
            if member.filename == "content.xml":
                extents = _ods_extents(archive.read(member))
            elif member.filename.startswith("xl/") and member.filename.endswith(".xml") and "sheet" in member.filename:
                extents = [_xlsx_extent(archive, member)]
            else:
                continue
            # Repeated rows let a few bytes stand for millions of cells.
            if (cells := sum(rows * columns for rows, columns in extents)) > _SPARSEST + 10 * member.file_size:
                rows, columns = max(extents, key=math.prod)
                raise InputError(
                    gettext(
                        "a sheet reaches to cell %(column)s%(rows)s, far beyond its table. Delete the stray cells "
                        "there, or copy the table to a new workbook.",
                        column=column_letter(columns - 1),
                        rows=rows,
                    ),
                    name,
                )
            limits.check_cells(cells, name)


def _xlsx_extent(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> tuple[int, int]:
    """Rows and columns: as a large sheet declares them, or from a small one's cells, since it may declare too many."""
    with archive.open(member) as sheet:
        head = sheet.read(_SPARSEST)
        corners = _EXTENT.findall(head[:4096]) if member.file_size > len(head) else []
        if not corners or corners[0][1] == b"1":
            corners = _FILLED.findall(head + sheet.read())
    letters = max((column for column, _ in corners), key=lambda column: (len(column), column), default=b"")
    return max((int(row) for _, row in corners), default=0), column_number(letters)


def _ods_extents(content: bytes) -> list[tuple[int, int]]:
    """Each sheet's rows and columns, as far as the last cell that holds anything."""
    extents: list[tuple[int, int]] = [(0, 0)]
    row = column = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column
        if tag in ("table:table-cell", "table:covered-table-cell"):
            column += int(attributes.get("table:number-columns-repeated", 1))
            if "office:value-type" in attributes or "table:formula" in attributes or "office:value" in attributes:
                extents[-1] = row, max(column, extents[-1][1])
        elif tag == "table:table-row":
            row, column = row + int(attributes.get("table:number-rows-repeated", 1)), 0
        elif tag == "table:table":
            row = 0
            extents.append((0, 0))

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    parser.Parse(content, True)
    return extents


def _load_workbook(data: bytes, name: str, wanted: str | None) -> list[CellGrid]:
    with _open_workbook(data, name) as book:
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        if wanted is None:
            titles = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        else:
            titles = [sheet.name for sheet in sheets if tidy(sheet.name).casefold() == tidy(wanted).casefold()]
        if not titles:
            problem = (
                gettext("has no visible sheet.")
                if wanted is None
                else gettext('has no sheet "%(wanted)s".', wanted=wanted)
            )
            raise choose_a_sheet(problem, name, [sheet.name for sheet in sheets])
        percentages = percent_cells(data)
        return [_load_sheet(book, title, name, percentages.get(title, ())) for title in titles]


def _load_sheet(book: CalamineWorkbook, title: str, name: str, percentages: Iterable[tuple[int, int]]) -> CellGrid:
    sheet = book.get_sheet_by_name(title, load_merged_cells=False)
    limits.check_cells(sheet.total_height * sheet.total_width, name)
    rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
    for row, column in percentages:
        if row < len(rows) and column < len(rows[row]) and isinstance(share := rows[row][column], int | float):
            rows[row][column] = f"{100 * share:.9f}".rstrip("0").rstrip(".") + "%"
    return build_grid(rows, name, title)
