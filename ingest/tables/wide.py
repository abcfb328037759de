"""Tables with periods across the columns, turned into long form."""

import re
from dataclasses import dataclass

import numpy as np

from forenote.core import vocabulary
from forenote.core.errors import InputError
from forenote.core.periods import Frequency
from forenote.core.phrases import gettext, ngettext
from forenote.core.records import Bools, Ints
from forenote.ingest.reading import Reject
from forenote.ingest.tables import dates, limits, long_periods, words
from forenote.ingest.tables.counts import as_text, quoted
from forenote.ingest.tables.date_columns import refuse_turn_of_year
from forenote.ingest.tables.grid import DATED, CellKind
from forenote.ingest.tables.layout import (
    TOP,
    InputSheet,
    columns_at,
    fill_outline,
    group_name,
    spread,
    without_broken_rows,
)
from forenote.ingest.tables.table import Column, Table, column_letter, is_derived, listed

MEASURE = "measure"
"""The label that holds a column's name, where a table has several columns of counts."""
SEVERAL = "count"
"""The indicator of such a table, and of one whose counts have no name."""


@dataclass(frozen=True)
class Header:
    row: int
    columns: Ints
    parts: dict[str, list[str]]
    """For each part of the period, such as year and month, its text in every column of the sheet."""


def wide_table(sheet: InputSheet) -> Table | None:
    """None if no row has periods with figures beneath them."""
    header = next(filter(None, (_as_header(sheet, row) for row in sheet.filled[:TOP].tolist())), None)
    if header is None:
        return None
    _refuse_fiscal_years(sheet, header)
    rows = sheet.without_repeats(sheet.below(header.row), header.row)
    names = sheet.texts(header.row)
    above = sheet.above(header.row)
    while above is not None and np.count_nonzero(sheet.grid.codes[above]) > 1:
        upper = sheet.texts(above)
        names = [name or over for name, over in zip(names, upper, strict=True)]
        are_quarters = any(map(dates.is_longer_than_month, upper)) and not any(map(dates.is_year, upper))
        above = sheet.above(above) if are_quarters else None
    across, measures = header.columns, None
    if _is_subheader(sheet, int(rows[0]), header):
        names, across, measures = _with_subheader(sheet, header, int(rows[0]), names)
        rows = rows[1:]
    _refuse_second_table(sheet, rows, across)
    rows, broken = without_broken_rows(sheet, rows, names)
    if not sheet.has_figure(rows, across).any():
        raise InputError(
            gettext("there are no figures under the periods in row %(number)s.", number=header.row + 1), sheet.name
        )

    label_at, rejects, notes = _other_columns(sheet, rows[sheet.has_figure(rows, across)], across, names)
    labels = columns_at(sheet.grid, rows, names, label_at)
    # Headings are dropped only afterwards, since they give their label to the rows beneath.
    labels, filled = fill_outline(labels, [column for column in labels if not words.REMARK.within(column.name)])
    kept = sheet.has_figure(rows, across) & ~_is_legend(sheet, rows, across)
    if labels:
        unlabelled = np.logical_and.reduce([column.has(CellKind.BLANK) for column in labels])
        kept &= ~unlabelled | sheet.has(rows, across, CellKind.NUMBER)
    labels += _sections(kept, labels)
    if not kept.all():
        notes.append(
            ngettext(
                "Skipped %(count)s row without figures.", "Skipped %(count)s rows without figures.", int((~kept).sum())
            )
        )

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
        notes=(gettext("The periods run across row %(number)s.", number=header.row + 1), *filled, *notes),
        rejects=(*rejects, *broken),
        title=(*sheet.title(header.row), *filter(None, sheet.texts(header.row)[: across[0]])),
    )


def _is_subheader(sheet: InputSheet, row: int, header: Header) -> bool:
    if np.isin(sheet.kinds[row, header.columns], (CellKind.NUMBER, CellKind.MARK)).any():
        return False
    own = sheet.texts(header.row)
    # Eurostat's workbooks write TIME over the labels, and the labels' names beneath.
    unnamed = all(not text or words.TIME.within(text) for text in own[: header.columns[0]])
    return CellKind.TEXT in sheet.kinds[row, header.columns] or (
        unnamed and any(map(words.LABEL.within, sheet.texts(row)))
    )


def _with_subheader(
    sheet: InputSheet, header: Header, row: int, names: list[str]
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


def _refuse_second_table(sheet: InputSheet, rows: Ints, across: Ints) -> None:
    dated = np.isin(sheet.kinds[rows][:, across], DATED).sum(axis=1) > 1
    if dated.any():
        raise sheet.second_table(int(rows[dated.argmax()]))


def _other_columns(
    sheet: InputSheet, rows: Ints, across: Ints, names: list[str]
) -> tuple[list[int], list[Reject], list[str]]:
    """Which of them are labels. Numbers there are totals over time or the like, or a period with a mistyped name."""
    labels, rejects, dropped = [], [], []
    for at in np.setdiff1d(np.arange(len(names)), across).tolist():
        column = Column.from_grid(names[at], sheet.grid, sheet.grid.codes[rows, at])
        name, inside = column.name, across[0] < at < across[-1]
        if column.count(CellKind.BLANK) == len(rows) or (
            not name and at > across[0] and not column.mostly(CellKind.NUMBER)
        ):
            continue
        if not column.mostly(CellKind.NUMBER) and not inside:
            labels.append(at)
        elif vocabulary.is_total(name) or dates.is_longer_than_month(name) or is_derived(column):
            dropped.append(name)
        elif (not inside and (words.LABEL | words.CODE | words.TIME | words.YEAR).within(name)) or (
            at < across[0] and column.mostly_such(dates.is_year)
        ):
            labels.append(at)
        elif at < across[0]:
            dropped.append(name or gettext("column %(column)s", column=column_letter(at)))
        else:
            rejects.append(
                Reject(
                    gettext("column %(column)s", column=column_letter(at)),
                    gettext("its header, %(cell)s, is not a period", cell=quoted(name)),
                )
            )
    return (
        labels,
        rejects,
        [gettext("Left out, as no count of one period: %(names)s.", names=listed(dropped))] if dropped else [],
    )


def _is_legend(sheet: InputSheet, rows: Ints, across: Ints) -> Bools:
    """Under the last figure, a line such as `:, not available`."""
    kinds = sheet.kinds[rows][:, across]
    has_number = (kinds == CellKind.NUMBER).any(axis=1)
    after_last = np.cumsum(has_number[::-1])[::-1] == 0
    return np.asarray(after_last & (np.count_nonzero(kinds, axis=1) == 1) & (len(across) > 1))


def _sections(kept: Bools, labels: list[Column]) -> list[Column]:
    """Groups in the one label column, if labels repeat without them.

    A route may stand as a heading above its nationalities, or with its subtotal above or below them.
    """
    if len(labels) != 1 or len(set(labels[0].codes[kept].tolist())) == kept.sum():
        return []
    column, place = labels[0], np.arange(len(kept))
    if not kept[0]:
        heading = np.maximum.accumulate(np.where(kept, 0, place))
        return [Column.from_cells("section", column.cells, column.codes[heading])]
    totals = column.where(vocabulary.is_total)
    named = np.flatnonzero(totals & column.where(lambda text: bool(group_name(text))))
    if len(named) < 2 or totals.all():
        return []
    if named[0] < totals.argmin():
        owner = np.maximum.accumulate(np.where(totals, place, 0))
    else:
        owner = np.minimum.accumulate(np.where(totals, place, place[-1])[::-1])[::-1]
    names = [group_name(text) if vocabulary.is_total(text) else "" for text in column.texts]
    return [Column.from_cells("section", names, column.codes[owner])]


def _as_header(sheet: InputSheet, row: int) -> Header | None:
    beneath = sheet.below(row)[:TOP]
    header = _periods_in(sheet, row) if len(beneath) else None
    if header is None:
        return None
    kinds = sheet.kinds[beneath]
    under = kinds[:, header.columns]
    if np.isin(under, (CellKind.NUMBER, CellKind.MARK)).sum() <= np.isin(under, DATED).sum():
        return None
    # Where rows have periods of their own, this one is a title such as `Period, 2020-01, 2024-12`.
    dated_rows = (kinds == CellKind.PERIOD).any(axis=1).mean() > 0.5
    if dated_rows and (len(header.columns) < 3 or not (sheet.kinds[row] == CellKind.PERIOD).any()):
        return None
    if dated_rows and _describes_columns(sheet, header):
        return None
    if len(header.columns) < 3 and _is_preamble(sheet, header, beneath):
        return None
    if _is_long(sheet, header) and any(_periods_in(sheet, below, 2) for below in beneath[:2].tolist()):
        return None
    if list(header.parts) == ["year"] and any(_lists_years(sheet, row, at) for at in header.columns[:2].tolist()):
        return None
    return header if sheet.has_figure(beneath[:4], header.columns).any() else None


def _is_long(sheet: InputSheet, header: Header) -> bool:
    texts = sheet.texts(header.row)
    return all(dates.is_longer_than_month(texts[at]) for at in header.columns.tolist())


def _lists_years(sheet: InputSheet, row: int, column: int) -> bool:
    """The years run down this column, so the row is one of figures whose counts only look like years."""
    rows = sheet.filled[max(0, np.searchsorted(sheet.filled, row) - TOP) :][: 2 * TOP]
    cells = [sheet.grid.cells[code] for code in sheet.grid.codes[rows, column].tolist()]
    numbers = [cell for cell, kind in zip(cells, sheet.kinds[rows, column], strict=True) if kind == CellKind.NUMBER]
    if len(numbers) < 2 or not all(map(dates.is_year, numbers)):
        return False
    named = any((words.YEAR | words.DATE).are(as_text(cell)) for cell in cells)
    steps = np.diff(np.unique([int(as_text(cell)[:4]) for cell in numbers]))
    return bool((steps == 1).all() or (named and np.median(steps) == 1))


def _describes_columns(sheet: InputSheet, header: Header) -> bool:
    """`Series start` and `Series end` stand over each column of counts, one beneath the other."""
    neighbours = [row for row in (header.row - 1, header.row + 1) if 0 <= row < len(sheet.kinds)]
    paired = any((sheet.kinds[row, header.columns] == CellKind.PERIOD).all() for row in neighbours)
    return paired or len(set(sheet.grid.codes[header.row, header.columns].tolist())) == 1


def _is_preamble(sheet: InputSheet, header: Header, beneath: Ints) -> bool:
    """A line with a date or two, such as `Exported, 2024-03-04`, has the true header beneath it."""
    for row in beneath[:10].tolist():
        if _periods_in(sheet, row, len(header.columns) + 1) or any(
            map((words.YEAR | words.TIME).are, sheet.texts(row))
        ):
            return True
    reach = 1 + np.flatnonzero(sheet.kinds[header.row])[-1]
    return bool((sheet.kinds[beneath, reach:] == CellKind.NUMBER).any(axis=1).mean() > 0.5) and len(header.columns) == 1


def _refuse_fiscal_years(sheet: InputSheet, header: Header) -> None:
    texts = header.parts.get("period", [])
    years = spread(header.parts.get("year", [""] * len(texts)))
    within: dict[str, list[str]] = {}
    for at in header.columns[sheet.kinds[header.row, header.columns] == CellKind.YEARLESS].tolist():
        if texts:
            within.setdefault(years[at], []).append(texts[at])
    for own in within.values():
        refuse_turn_of_year(own, sheet.name)


def _periods_in(sheet: InputSheet, row: int, at_least: int = 1) -> Header | None:
    """The row as a header, whatever stands beneath it."""
    kinds, texts = sheet.kinds[row], sheet.texts(row)
    if np.count_nonzero(kinds) < 2:
        return None
    numbers = np.flatnonzero(kinds == CellKind.NUMBER)
    years = np.array([at for at in numbers.tolist() if dates.is_year(texts[at])], np.int64)
    others = np.setdiff1d(numbers, years)
    periods, yearless = np.flatnonzero(kinds == CellKind.PERIOD), np.flatnonzero(kinds == CellKind.YEARLESS)
    above = sheet.above(row)
    upper = sheet.texts(above) if above is not None else []
    years_above = {"year": upper} if any(map(dates.is_year, upper)) else {}
    if not years_above and above and any(map(dates.is_longer_than_month, upper)):  # Quarters stand between.
        years_above = {"year": top} if any(map(dates.is_year, top := sheet.texts(above - 1))) else {}
    unit = "week" if any(map(words.WEEK.within, texts + upper)) else "period"

    if len(others) > 2 and _are_numbered_periods([texts[at] for at in others.tolist()]):
        return Header(row, np.union1d(others, periods), {unit: texts})
    if (
        len(others) > 2
        and years_above
        and not len(years)
        and _count_quarters([texts[at] for at in others.tolist()], texts + upper)
    ):
        return Header(row, others, years_above | {"quarter": texts})
    if len(others) > 2 and years_above and not len(years) and _count_up([texts[at] for at in others.tolist()]):
        return Header(row, others, years_above | {_numbered_unit(texts, upper, others): texts})
    if len(others) == 12 and any(map(words.YEAR.are, texts)) and _count_up([texts[at] for at in others.tolist()]):
        return Header(row, others, {"month": texts}) if texts[others[0]].lstrip("0") == "1" else None
    quarters = np.flatnonzero([long_periods.quarter_number(text) is not None for text in texts])
    if len(others):
        return None
    if len(periods) and len(years) >= len(periods) + len(yearless) and at_least == 1 and years[0] < periods[0]:
        return Header(row, np.union1d(years, periods), {"period": texts})
    if len(periods) >= max(at_least, len(yearless)):
        if all((own := dates.written(texts[at])) and own.span is Frequency.YEAR for at in periods.tolist()):
            return Header(row, periods, {"year": list(map(_bare_year, texts))})
        return Header(row, periods, {unit: texts})
    if len(yearless) >= max(at_least, 2):
        return Header(row, yearless, years_above | {"period": texts})
    # Terminals are called T1 and T2 too, so such quarters need more of a sign.
    lettered = all(re.fullmatch(r"[TK]\d", texts[at]) for at in quarters.tolist())
    if len(quarters) >= 2 and (not lettered or years_above or len(quarters) == 4 or any(map(words.YEAR.within, texts))):
        return Header(row, quarters, years_above | {"quarter": texts})
    if at_least == 1 and len(years) and not len(yearless) and len(set(sheet.grid.codes[row, years])) == len(years):
        return Header(row, years, {"year": texts}) if CellKind.TEXT in kinds or len(years) > 1 else None
    return None


def _bare_year(text: str) -> str:
    """`2024` for `Year 2024`, so that it can be joined to months down the side."""
    found = dates.written(text)
    return str(found.parts[0]) if found and found.span is Frequency.YEAR and not found.year_type else text


def _numbered_unit(texts: list[str], upper: list[str], numbers: Ints) -> str:
    """What a row of 1, 2, 3 and so on counts, under its year."""
    if any(map(words.WEEK.within, texts + upper)):
        return "week"
    past_december = max(int(texts[at]) for at in numbers.tolist()) > 12
    if any(map(words.DAY.within, texts + upper)) or (past_december and any(map(dates.lacks_year, upper))):
        return "day"
    return "week" if past_december else "month"


def _are_numbered_periods(texts: list[str]) -> bool:
    """Dates that lost their format, or months such as 03.2024, a period apart throughout."""
    found = [dates.in_date_column(text) for text in texts]
    days = [written.first_day() if written else None for written in found]
    steps = set(np.abs(np.diff([day for day in days if day is not None])).tolist())
    months = range(28, 32), range(90, 93), (365, 366)
    return None not in days and (steps in ({1}, {7}) or any(steps <= set(own) for own in months))


def _count_quarters(numbers: list[str], beside: list[str]) -> bool:
    """1 to 4 under each year. Within one year, those are as well its first months, unless a header says otherwise."""
    in_turn = set(numbers) <= set("1234") and (np.diff(list(map(int, numbers))) % 4 == 1).all()
    return bool(in_turn) and (len(numbers) > 4 or any(map(words.QUARTER.within, beside)))


def _count_up(texts: list[str]) -> bool:
    """Numbers of months or weeks, which start again at 1 each year."""
    if not all(text.isdecimal() and len(text) <= 2 for text in texts):
        return False
    numbers = np.array([int(text) for text in texts])
    return bool(((np.diff(numbers) == 1) | ((numbers[1:] == 1) & (numbers[:-1] >= 12))).all())
