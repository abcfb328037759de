"""Tables with a row for each period."""

from collections import Counter

import numpy as np

from forenote.core.errors import InputError
from forenote.core.phrases import gettext, ngettext
from forenote.core.records import Ints
from forenote.ingest.tables import dates, words
from forenote.ingest.tables.counts import as_text
from forenote.ingest.tables.grid import DATED, CellGrid, CellKind
from forenote.ingest.tables.layout import TOP, InputSheet, columns_at, fill_outline, spread, without_broken_rows
from forenote.ingest.tables.table import Column, Table


def long_table(sheet: InputSheet) -> Table:
    """The rows under the header. A file without a header gets columns named by their letters."""
    if not np.isin(sheet.grid.kinds, (CellKind.NUMBER, CellKind.PERIOD)).any():
        raise _no_table(sheet)
    dated, numeric = _figure_columns(sheet)
    figures = np.concatenate([dated, numeric])
    start = _first_data_row(sheet, dated, numeric)
    header = _header_row(sheet, start, figures)
    described = _header_above_descriptions(sheet, header, start, dated, numeric)
    if described is not None:
        header, names = described, sheet.texts(described)
        rows = sheet.without_repeats(sheet.below(start - 1), header)
    elif header is not None:
        names, rows = _names(sheet, header, start, figures), sheet.without_repeats(sheet.below(header), header)
    else:
        names, rows = [""] * sheet.kinds.shape[1], sheet.below(start - 1)

    holds_data = sheet.has(rows, figures, CellKind.NUMBER, *DATED)
    rows, skipped = rows[holds_data], rows[~holds_data]
    if header is not None:
        _refuse_second_table(sheet, skipped, rows, figures, header)
    rows, rejects = without_broken_rows(sheet, rows, names)
    if not len(rows):
        raise _no_table(sheet)

    used = [at for at, name in enumerate(names) if name or sheet.grid.codes[rows, at].any()]
    columns = columns_at(sheet.grid, rows, names, used)
    columns, notes = fill_outline(columns, [column for column in columns if _is_key(column)])
    if header is None:
        notes.append(gettext("There is no header, so the columns are named by their letters."))
    elif header != sheet.filled[0]:
        notes.append(gettext("The header is row %(number)s.", number=header + 1))
    if described is not None:
        notes.append(
            gettext(
                "Rows %(number)s to %(start)s describe the columns, and are skipped.", number=described + 2, start=start
            )
        )
    if len(skipped):
        notes.append(
            ngettext(
                "Skipped %(count)s row with neither a period nor a figure.",
                "Skipped %(count)s rows with neither a period nor a figure.",
                len(skipped),
            )
        )
    return Table(
        sheet.name,
        tuple(columns),
        (rows + 1).astype(np.int32),
        notes=tuple(notes),
        rejects=rejects,
        title=sheet.title(start if header is None else header),
    )


def plain_table(grid: CellGrid, name: str) -> Table:
    """A header in the first row and figures in all others, for a table that is known to be so."""
    rows = 1 + np.flatnonzero(grid.codes[1:].any(axis=1))
    columns = columns_at(grid, rows, [as_text(cell) for cell in grid.row(0)], range(grid.codes.shape[1]))
    return Table(name, tuple(columns), (rows + 1).astype(np.int32))


def _no_table(sheet: InputSheet) -> InputError:
    return InputError(
        gettext(
            "holds no rows of figures. A table needs a header, periods such as 2024-03-04 or March 2024, and "
            "counts, with commas, semicolons or tabs between them."
        ),
        sheet.name,
    )


def _figure_columns(sheet: InputSheet) -> tuple[Ints, Ints]:
    """The columns that mostly hold periods, and those that mostly hold numbers."""
    kinds = sheet.kinds[sheet.filled[:: max(1, len(sheet.filled) // 5000)]]
    is_dated, is_number = np.isin(kinds, DATED), kinds == CellKind.NUMBER
    telling = (is_dated | is_number).any(axis=1) & ((kinds != CellKind.BLANK).sum(axis=1) > 1)
    dated, numbers, texts = (flags[telling].sum(axis=0) for flags in (is_dated, is_number, kinds == CellKind.TEXT))
    return np.flatnonzero(dated > np.maximum(numbers, texts)), np.flatnonzero(numbers > np.maximum(dated, texts))


def _first_data_row(sheet: InputSheet, dated: Ints, numeric: Ints) -> int:
    """Lines above a table hold a date or a number, as in `Exported, 2024-03-04`, but seldom both in the right place."""
    top = sheet.filled[:TOP]
    kinds = sheet.kinds[top]
    periods = np.isin(kinds[:, dated], DATED).sum(axis=1)
    numbers = np.isin(kinds[:, numeric], (CellKind.NUMBER, CellKind.MARK)).sum(axis=1)
    for fits in ((periods > 0) & (numbers > 0), periods + numbers > 1, periods + numbers > 0):
        if fits.any():
            return int(top[fits.argmax()])
    raise _no_table(sheet)


def _header_row(sheet: InputSheet, start: int, figures: Ints) -> int | None:
    """Of the rows of text above the data, the one that names most columns."""
    used = sheet.grid.codes[start : start + 5000].any(axis=0)

    def merit(row: int) -> tuple[int, bool, int]:
        names_time = any((words.TIME | words.YEAR).within(text) for text in sheet.texts(row))
        return int(np.count_nonzero(sheet.grid.codes[row, used])), names_time, row

    candidates = [
        row
        for row in sheet.filled[sheet.filled < start].tolist()
        if not np.isin(sheet.kinds[row, figures], (CellKind.NUMBER, CellKind.PERIOD)).any()
        and (merit(row)[0] > 1 or sheet.grid.codes[row, figures[-1]])
    ]
    return max(candidates, key=merit, default=None)


def _header_above_descriptions(
    sheet: InputSheet, header: int | None, start: int, dated: Ints, numeric: Ints
) -> int | None:
    """The row that names the counts, where rows such as `Unit` and `Series start` stand between it and the figures."""
    if len(dated) != 1 or not len(numeric):
        return None
    top = start - 1
    while top > 0 and sheet.kinds[top, dated[0]] == CellKind.TEXT and sheet.grid.codes[top - 1, numeric].all():
        if words.TIME.are(sheet.texts(top)[dated[0]]):
            break
        top -= 1
    if top < 0 or start - top < 3 or (sheet.kinds[top, numeric] != CellKind.TEXT).any():
        return None
    texts = sheet.texts(top)
    distinct = len({texts[at] for at in numeric.tolist()}) == len(numeric)
    below_it = header is None or header >= top
    return top if distinct and below_it and (not texts[dated[0]] or words.TIME.are(texts[dated[0]])) else None


def _names(sheet: InputSheet, header: int, start: int, figures: Ints) -> list[str]:
    """Where the header alone leaves columns unnamed or alike, it is one of two rows: `Sea` over `Men`, `Women`."""
    names = sheet.texts(header)
    needed = [names[at] for at in figures.tolist()]
    if all(needed) and max(Counter(needed).values()) == 1:
        return names
    if header + 1 < start and sheet.grid.codes[header + 1].any():
        upper, lower = names, sheet.texts(header + 1)
    elif (above := sheet.above(header)) is not None and np.count_nonzero(sheet.grid.codes[above, 1:]):
        upper, lower = sheet.texts(above), names
    else:
        return names
    return [
        f"{group} {name}".strip() if name and not words.TIME.within(name) else name or own
        for own, group, name in zip(upper, spread(upper), lower, strict=True)
    ]


def _refuse_second_table(sheet: InputSheet, skipped: Ints, data: Ints, figures: Ints, header: int) -> None:
    if not len(data) or len(figures) < 2:
        return
    between = skipped[(skipped > data[0]) & (skipped < data[-1])]
    own = [text.casefold() for text in sheet.texts(header)]
    for row in between[(sheet.kinds[between][:, figures] == CellKind.TEXT).all(axis=1)].tolist():
        texts = [text.casefold() for text in sheet.texts(row)]
        if texts != own and any(map((words.TIME | words.YEAR).within, texts)):
            raise sheet.second_table(row)


def _is_key(column: Column) -> bool:
    """It says which period or series a row is about."""
    if column.mostly(CellKind.NUMBER):
        return (words.YEAR | words.MONTH).are(column.name) or (
            column.name.startswith("column ") and column.mostly_such(dates.is_year)
        )
    return column.mostly(CellKind.TEXT, *DATED) and not words.REMARK.within(column.name)
