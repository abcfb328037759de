"""An export with one row a case, cut down to its date and labels before anything else looks at it."""

import re
from collections.abc import Sequence

import numpy as np

from forenote.core.countries import fold
from forenote.core.errors import InputError
from forenote.core.phrases import gettext, ngettext
from forenote.core.records import Ints
from forenote.ingest.reading import Reject
from forenote.ingest.tables import dates, privacy
from forenote.ingest.tables.counts import Cell, as_text
from forenote.ingest.tables.grid import CellGrid, CellKind
from forenote.ingest.tables.layout import InputSheet, top_rows
from forenote.ingest.tables.options import TableOptions
from forenote.ingest.tables.table import Column, Table, choose_a_sheet, listed

COUNTED = "rows"
"""The name of the counts."""
_NO_DATE = gettext("(not shown)")
"""It stands in for text among the dates, which may be a remark on a person, and which a rejection would quote."""
_MANY_TIMES = 1000
_MINUTES = re.compile(r"([ T]\d{1,2}):(\d\d)(?::\d\d(?:[.,]\d+)?)?")


def case_table(grids: Sequence[CellGrid], name: str, options: TableOptions) -> Table:
    """The columns that `date` and `by` name, and a count of 1 in each row."""
    wanted = [*options.date, *(options.by or ())]
    grid, header = _sheet_and_header(grids, name, wanted)
    sheet = InputSheet(grid, name)
    name, names, rows = sheet.name, sheet.texts(header), sheet.without_repeats(sheet.below(header), header)
    rows, rejects = _without_broken_rows(grid, rows, header)

    def column(at: int) -> Column:
        used, codes = np.unique(grid.codes[rows, at], return_inverse=True)
        cells = [grid.cells[code] for code in used.tolist()]
        if len(cells) > _MANY_TIMES and _is_wanted(names[at], options.date):
            cells = [_MINUTES.sub(_quarter_hour, cell) if isinstance(cell, str) else cell for cell in cells]
        return Column.from_cells(names[at], cells, codes)

    named = [at for at, text in enumerate(names) if _is_wanted(text, wanted)]
    if len({fold(names[at]) for at in named}) < len(named):
        raise InputError(gettext("two columns have a name that --date or --by gives. Rename one of them."), name)
    table = Table(name, tuple(map(column, named)), (rows + 1).astype(np.int32))
    when, labels = table.named(options.date, "--date"), table.named(options.by or (), "--by")
    privacy.refuse_personal_labels(when, labels, name)
    if not len(rows):
        raise InputError(gettext("there is no row to count under the header."), name)
    ones = Column.from_cells(COUNTED, [1.0], np.zeros(len(rows), np.int32))
    return Table(
        name,
        (*(_without_remarks(part, alone=len(when) == 1) for part in when), *labels),
        table.rows,
        figures=ones,
        notes=(
            ngettext(
                "Counted %(count)s row. No other column was used.",
                "Counted %(count)s rows. No other column was used.",
                len(rows),
            ),
        ),
        rejects=rejects,
    )


def _quarter_hour(time: re.Match[str]) -> str:
    """Round down to a quarter of an hour. That keeps the day in every time zone, and leaves fewer cells to parse."""
    return f"{time[1]}:{int(time[2]) // 15 * 15:02}"


def _is_wanted(header: str, wanted: Sequence[str]) -> bool:
    """A name that holds a comma arrives as several names."""
    return bool(fold(header)) and any(
        fold(header) == fold(", ".join(wanted[start:stop]))
        for start in range(len(wanted))
        for stop in range(start + 1, len(wanted) + 1)
    )


def _sheet_and_header(grids: Sequence[CellGrid], name: str, wanted: Sequence[str]) -> tuple[CellGrid, int]:
    """The first row that has all the names. A row that lacks some may be a person's, so no message lists it."""
    found, closest = [], list(wanted)
    for grid in grids:
        for row in top_rows(grid):
            headers = [text for text in map(as_text, grid.row(row)) if _is_wanted(text, wanted)]
            present = {fold(piece) for text in headers for piece in (text, *text.split(","))}
            lacking = [column for column in wanted if fold(column) not in present]
            closest = min(closest, lacking, key=len)
            if not lacking:
                found.append((grid, row))
                break
    if not found:
        raise InputError(
            gettext("no header has %(names)s. Spell --date and --by as the file's header does.", names=listed(closest)),
            name,
        )
    if len(found) > 1:
        raise choose_a_sheet(gettext("several sheets have these columns."), name, [grid.sheet for grid, _ in found])
    return found[0]


def _without_broken_rows(grid: CellGrid, rows: Ints, header: int) -> tuple[Ints, tuple[Reject, ...]]:
    """A separator within a name moves the cells after it, and would make a label of another column's text."""
    if grid.sheet:
        return rows, ()
    spilt = grid.codes[rows, np.flatnonzero(grid.codes[header])[-1] + 1 :].any(axis=1)
    problems = dict.fromkeys(rows[spilt].tolist(), gettext("more cells than the header has: is a separator in a cell?"))
    if grid.cut_short:
        problems[len(grid.codes) - 1] = gettext("the file ends in the middle of this row")
    return rows[~np.isin(rows, list(problems))], tuple(
        Reject(gettext("row %(number)s", number=at + 1), why) for at, why in problems.items()
    )


def _without_remarks(part: Column, alone: bool) -> Column:
    def shown(cell: Cell, kind: int) -> Cell:
        if kind == CellKind.NUMBER and alone:
            return cell if dates.in_date_column(cell) else _NO_DATE
        return _NO_DATE if kind == CellKind.TEXT else cell

    cells = [shown(cell, kind) for cell, kind in zip(part.cells, part.kinds.tolist(), strict=True)]
    return part if cells == part.cells else Column.from_cells(part.name, cells, part.codes)
