"""Tables with periods across the columns, turned into long form."""

import numpy as np

from forenote.core.errors import InputError
from forenote.core.records import Bools, Ints
from forenote.ingest.reading import Reject
from forenote.ingest.tables import dates, limits, words
from forenote.ingest.tables.counts import quoted
from forenote.ingest.tables.grid import DATED, Kind
from forenote.ingest.tables.layout import Sheet, fill_outline, spread, unique_names, without_broken_rows
from forenote.ingest.tables.table import Column, Table, column_letter, is_derived, listed, plural
from forenote.ingest.tables.wide_header import Header, find_header

MEASURE = "measure"
"""The label that holds a column's name, where a table has several columns of counts."""
SEVERAL = "count"
"""The indicator of such a table, and of one whose counts have no name."""


def wide_table(sheet: Sheet) -> Table | None:
    """None if no row has periods with figures beneath them."""
    header = find_header(sheet)
    if header is None:
        return None
    rows = sheet.without_repeats(sheet.below(header.row), header.row)
    names = sheet.texts(header.row)
    if (above := sheet.above(header.row)) is not None and np.count_nonzero(sheet.grid.codes[above]) > 1:
        names = [name or upper for name, upper in zip(names, sheet.texts(above), strict=True)]
    across, measures = header.columns, None
    if _is_subheader(sheet, int(rows[0]), header):
        names, across, measures = _with_subheader(sheet, header, int(rows[0]), names)
        rows = rows[1:]
    _refuse_second_table(sheet, rows, across)
    rows, broken = without_broken_rows(sheet, rows, names)
    if not sheet.has_figure(rows, across).any():
        raise InputError(f"{sheet.name}: there are no figures under the periods in row {header.row + 1}.")

    label_at, rejects, notes = _other_columns(sheet, rows[sheet.has_figure(rows, across)], across, names)
    titles = unique_names([names[at] for at in label_at], label_at)
    labels = [
        Column.from_grid(title, sheet.grid, sheet.grid.codes[rows, at])
        for title, at in zip(titles, label_at, strict=True)
    ]
    # Headings are dropped only afterwards, since they give their label to the rows beneath.
    labels, filled = fill_outline(labels, [column for column in labels if not words.REMARK.within(column.name)])
    kept = sheet.has_figure(rows, across) & ~_is_legend(sheet, rows, across)
    if labels:
        unlabelled = np.logical_and.reduce([column.has(Kind.BLANK) for column in labels])
        kept &= ~unlabelled | (sheet.kinds[rows][:, across] == Kind.NUMBER).any(axis=1)
    labels += _sections(kept, labels)
    if not kept.all():
        notes.append(f"Skipped {plural(int((~kept).sum()), 'row')} without figures.")

    limits.check_figures(int(kept.sum()) * len(across), sheet.name)
    down, along = np.repeat(np.flatnonzero(kept), len(across)), np.tile(across, int(kept.sum()))
    columns = [column.take(down) for column in labels]
    if measures:
        columns.append(Column.from_cells(MEASURE, measures, along))
    return Table(
        sheet.name,
        tuple(columns),
        (rows[down] + 1).astype(np.int32),
        headers=tuple(Column.from_cells(part, spread(texts), along) for part, texts in header.parts.items()),
        figures=Column.from_grid(SEVERAL, sheet.grid, sheet.grid.codes[rows[down], along]),
        across=along.astype(np.int32),
        notes=(f"The periods run across row {header.row + 1}.", *filled, *notes),
        rejects=(*rejects, *broken),
    )


def _is_subheader(sheet: Sheet, row: int, header: Header) -> bool:
    if np.isin(sheet.kinds[row, header.columns], (Kind.NUMBER, Kind.MARK)).any():
        return False
    own = sheet.texts(header.row)
    # Eurostat's workbooks write TIME over the labels, and the labels' names beneath.
    unnamed = all(not text or words.TIME.within(text) for text in own[: header.columns[0]])
    return Kind.TEXT in sheet.kinds[row, header.columns] or (unnamed and any(map(words.LABEL.within, sheet.texts(row))))


def _with_subheader(
    sheet: Sheet, header: Header, row: int, names: list[str]
) -> tuple[list[str], Ints, list[str] | None]:
    """A second header row names the labels, gives a unit, or divides each period, as into men and women."""
    lower, own = sheet.texts(row), sheet.texts(header.row)
    owner = np.maximum.accumulate([at if text else 0 for at, text in enumerate(own)])
    across = np.flatnonzero(np.isin(owner, header.columns) & (sheet.grid.codes[row] != 0))
    names = [
        name if name and not words.TIME.within(name) else below or name
        for name, below in zip(names, lower, strict=True)
    ]
    if len({lower[at] for at in across.tolist()}) < 2 or len(across) <= len(header.columns):
        return names, header.columns, None
    return names, across, lower


def _refuse_second_table(sheet: Sheet, rows: Ints, across: Ints) -> None:
    dated = np.isin(sheet.kinds[rows][:, across], DATED).sum(axis=1) > 1
    if dated.any():
        raise sheet.second_table(int(rows[dated.argmax()]))


def _other_columns(
    sheet: Sheet, rows: Ints, across: Ints, names: list[str]
) -> tuple[list[int], list[Reject], list[str]]:
    """Which of them are labels. Numbers there are totals over time or the like, or a period with a mistyped name."""
    labels, rejects, dropped = [], [], []
    for at in np.setdiff1d(np.arange(len(names)), across).tolist():
        column = Column.from_grid(names[at], sheet.grid, sheet.grid.codes[rows, at])
        name, inside = column.name, across[0] < at < across[-1]
        if column.count(Kind.BLANK) == len(rows) or (not name and at > across[0] and not column.mostly(Kind.NUMBER)):
            continue
        if not column.mostly(Kind.NUMBER) and not inside:
            labels.append(at)
        elif words.is_total(name) or dates.is_longer_period(name) or is_derived(column):
            dropped.append(name)
        elif (not inside and (words.LABEL | words.CODE | words.TIME | words.YEAR).within(name)) or (
            at < across[0] and column.mostly_such(dates.is_year)
        ):
            labels.append(at)
        elif at < across[0]:
            dropped.append(name or f"column {column_letter(at)}")
        else:
            rejects.append(Reject(f"column {column_letter(at)}", f"its header, {quoted(name)}, is not a period"))
    return labels, rejects, [f"Left out, as no count of one period: {listed(dropped)}."] if dropped else []


def _is_legend(sheet: Sheet, rows: Ints, across: Ints) -> Bools:
    """Under the last figure, a line such as `:, not available`."""
    kinds = sheet.kinds[rows][:, across]
    has_number = (kinds == Kind.NUMBER).any(axis=1)
    after_last = np.cumsum(has_number[::-1])[::-1] == 0
    return np.asarray(after_last & (np.count_nonzero(kinds, axis=1) == 1) & (len(across) > 1))


def _sections(kept: Bools, labels: list[Column]) -> list[Column]:
    """Headings in the one label column, such as a route above its nationalities, if labels repeat without them."""
    if len(labels) != 1 or kept[0] or len(set(labels[0].codes[kept].tolist())) == kept.sum():
        return []
    heading = np.maximum.accumulate(np.where(kept, 0, np.arange(len(kept))))
    return [Column.from_cells("section", labels[0].cells, labels[0].codes[heading])]
