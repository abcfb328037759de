"""What the parsers share on the way from bytes to cells, and from web pages to their links."""

import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urljoin

import numpy as np

from forenote.core import phrases
from forenote.core.errors import InputError
from forenote.core.phrases import N_, gettext
from forenote.ingest.tables import loading
from forenote.ingest.tables.counts import Cell, Count, as_text, parse_count
from forenote.ingest.tables.dates import NO_DAY
from forenote.ingest.tables.grid import CellGrid, as_cell
from forenote.ingest.tables.options import TableOptions
from forenote.ingest.tables.table import Column
from forenote.ingest.tables.timeline import read_days

if TYPE_CHECKING:
    from bs4 import BeautifulSoup

MONTHS = {name: at for at, name in enumerate("JAN FEB MAR APR MAY JUN JUL AUG SEP OCT NOV DEC".split(), 1)}  # noqa: SIM905
UNNAMED = gettext("the file")

ROW, CELL = N_("row %(number)s"), N_("cell %(number)s")


class Place(NamedTuple):
    """Where a figure stands in a large file. It is worded only if the figure is rejected."""

    kind: str
    number: int

    def __str__(self) -> str:
        return phrases.gettext(self.kind, number=self.number)


Where = str | Place
Rows = Iterator[tuple[Where, list[str]]]
"""Each row's place, as a message names it, and its cells."""
MAX_PAGE = 5_000_000


@contextmanager
def format_of(publisher: str) -> Iterator[None]:
    """For a parser that takes a publisher's structure for granted: any surprise becomes a refusal."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise InputError(
            gettext(
                "this is not what %(publisher)s usually sends: it is cut off, or the format changed",
                publisher=publisher,
            )
        ) from error


def first_line(data: bytes) -> str:
    """After Excel's `sep=;`, if that comes first."""
    lines = data[:20_000].decode("utf-8-sig", "replace").lstrip().splitlines()
    return next((line.strip() for line in lines if not line.startswith("sep=")), "")


def rows_of(data: bytes, options: TableOptions, first_row: int = 1) -> Rows:
    """The rows of delimited text that are not blank, as wide as the first unless they hold more or are cut off."""
    (grid,) = loading.load_grids(data, UNNAMED, encoding=options.encoding)
    width = 0
    for at in range(len(grid.codes)):
        cells = [as_text(cell) for cell in grid.row(at)]
        if not any(cells) or (not width and cells[0].startswith("sep=")):
            continue
        cut = grid.cut_short and at == len(grid.codes) - 1
        while len(cells) > (0 if cut else width) and not cells[-1]:
            cells.pop()
        width = width or len(cells)
        yield Place(ROW, at + first_row), cells


def records(data: bytes, options: TableOptions, first_row: int = 1) -> tuple[list[str], Rows]:
    """The header, and the rows under it."""
    rows = rows_of(data, options, first_row)
    return next(rows, ("", []))[1], rows


def sheet(data: bytes, name: str) -> CellGrid:
    if name not in (names := loading.sheet_names(data, UNNAMED)):
        raise InputError(
            gettext('the workbook has no sheet "%(name)s", only %(names)s', name=name, names=", ".join(names))
        )
    return loading.load_grids(data, UNNAMED, name)[0]


def days_in(cells: Sequence[str], options: TableOptions) -> list[int | None]:
    """A column of dates, however a spreadsheet has rewritten them."""
    column = Column.from_cells("date", cells, np.arange(len(cells)))
    days = read_days(column, options.date_order, UNNAMED)[0][column.codes]
    return [None if day == NO_DAY else day for day in days.tolist()]


def count_in(cell: object) -> Count:
    """Raises ValueError with the reason."""
    return _count(as_cell(cell))


@lru_cache(maxsize=65_536)
def _count(cell: Cell) -> Count:
    """Publishers' counts are whole, so a point before three digits stands between thousands as a comma does."""
    return parse_count(cell, "." if re.fullmatch(r"\d{1,3}\.\d{3}", str(cell)) else ",")


def soup(page: bytes) -> "BeautifulSoup":
    from bs4 import BeautifulSoup, ParserRejectedMarkup, UnusualUsageWarning  # Slow to load, and tables need none.

    if len(page) > MAX_PAGE:
        raise InputError(
            gettext("the page is larger than the limit of %(limit)s MB", limit=format(MAX_PAGE / 1e6, "g"))
        )
    with warnings.catch_warnings(action="ignore", category=UnusualUsageWarning):
        try:
            return BeautifulSoup(page.decode("utf-8", "replace"), "html.parser")
        except ParserRejectedMarkup:
            raise InputError(gettext("the page is not valid HTML")) from None


def links_in(page: bytes, address: str) -> list[str]:
    """The whole address of each link, in the page's order."""
    links = []
    for link in soup(page).find_all("a", href=True):
        with suppress(ValueError):
            links.append(urljoin(address, str(link["href"]).strip()))
    return links
