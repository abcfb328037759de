"""Tables with periods across the columns, turned into long form."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from forenote.core.records import Bools, Ints
from forenote.ingest.reading import Reject
from forenote.ingest.tables import dates, limits, words
from forenote.ingest.tables.counts import quoted
from forenote.ingest.tables.grid import Kind
from forenote.ingest.tables.layout import TOP, Sheet, fill_outline, spread, unique_names
from forenote.ingest.tables.table import Column, Table, column_letter, is_derived, listed, plural

MEASURE = "measure"
"""The label that holds a column's name, where a table has several columns of counts."""
SEVERAL = "count"
"""The indicator of such a table, and of one whose counts have no name."""

_DATED = (Kind.PERIOD, Kind.YEARLESS)


@dataclass(frozen=True)
class _Header:
    row: int
    columns: Ints
    parts: dict[str, list[str]]
    """For each part of the period, such as year and month, its text in every column of the sheet."""


def wide_table(sheet: Sheet) -> Table | None:
    """None if no row has periods with figures beneath them."""
    header = next(filter(None, (_as_header(sheet, row) for row in sheet.filled[:TOP].tolist())), None)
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

    label_at, rejects, notes = _other_columns(sheet, rows[sheet.has_figure(rows, across)], across, names)
    titles = unique_names([names[at] for at in label_at], label_at)
    labels = [
        Column.from_grid(title, sheet.grid, sheet.grid.codes[rows, at])
        for title, at in zip(titles, label_at, strict=True)
    ]
    # Headings are dropped only afterwards, since they give their label to the rows beneath.
    labels, filled = fill_outline(labels, [column for column in labels if not words.REMARK.within(column.name)])
    kept = sheet.has_figure(rows, across)
    labels += _sections(kept, labels)
    if sheet.grid.cut_short and kept[-1] and rows[-1] == len(sheet.kinds) - 1:
        rejects.append(Reject(f"row {rows[-1] + 1}", "the file ends in the middle of this row"))
        kept[-1] = False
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
        rejects=tuple(rejects),
    )


def _as_header(sheet: Sheet, row: int) -> _Header | None:
    beneath = sheet.below(row)[:TOP]
    header = _periods_in(sheet, row) if len(beneath) else None
    if header is None:
        return None
    kinds = sheet.kinds[beneath]
    under = kinds[:, header.columns]
    if np.isin(under, (Kind.NUMBER, Kind.MARK)).sum() <= np.isin(under, _DATED).sum():
        return None
    # Where rows have periods of their own, this one is a title such as `Period, 2020-01, 2024-12`.
    dated_rows = (kinds == Kind.PERIOD).any(axis=1).mean() > 0.5
    if dated_rows and (len(header.columns) < 3 or not (sheet.kinds[row] == Kind.PERIOD).any()):
        return None
    if len(header.columns) < 3:
        narrower = np.count_nonzero(sheet.kinds[row]) < np.median(np.count_nonzero(kinds, axis=1)) - 1
        labelled = sheet.has_figure(beneath[:1], header.columns)[0] or _is_subheader(sheet, int(beneath[0]), header)
        named_below = any(map((words.YEAR | words.TIME).are, (t for at in beneath[:8] for t in sheet.texts(at))))
        if narrower or named_below or not labelled or any(_periods_in(sheet, at, 3) for at in beneath[:10].tolist()):
            return None
    if list(header.parts) == ["year"] and _periods_in(sheet, int(beneath[0]), 2):
        return None
    return header if sheet.has_figure(beneath[:4], header.columns).any() else None


def _periods_in(sheet: Sheet, row: int, at_least: int = 1) -> _Header | None:
    """The row as a header, whatever stands beneath it."""
    kinds, texts = sheet.kinds[row], sheet.texts(row)
    if np.count_nonzero(kinds) < 2:
        return None
    numbers = np.flatnonzero(kinds == Kind.NUMBER)
    years = np.array([at for at in numbers.tolist() if dates.is_year(texts[at])], np.int64)
    others = np.setdiff1d(numbers, years)
    periods, yearless = np.flatnonzero(kinds == Kind.PERIOD), np.flatnonzero(kinds == Kind.YEARLESS)
    above = sheet.above(row)
    upper = sheet.texts(above) if above is not None else []
    years_above = {"year": upper} if any(map(dates.is_year, upper)) else {}
    unit = "week" if any(map(words.WEEK.within, texts + upper)) else "period"

    if len(others) > 2 and _are_numbered_periods([texts[at] for at in others.tolist()]):
        return _Header(row, np.union1d(others, periods), {unit: texts})
    if len(others) > 2 and years_above and _count_up([texts[at] for at in others.tolist()]):
        return _Header(row, others, years_above | {"week" if unit == "week" else "month": texts})
    if len(others):
        return None
    if len(periods) >= max(at_least, len(yearless)):
        return _Header(row, periods, {unit: texts})
    if len(yearless) >= max(at_least, 2):
        return _Header(row, yearless, years_above | {"period": texts})
    if at_least == 1 and len(years) and not len(yearless) and len(set(sheet.grid.codes[row, years])) == len(years):
        return _Header(row, years, {"year": texts}) if _has_text(kinds) or len(years) > 1 else None
    return None


def _has_text(kinds: NDArray[np.int8]) -> bool:
    return bool((kinds == Kind.TEXT).any())


def _are_numbered_periods(texts: list[str]) -> bool:
    """Dates that lost their format, or months such as 202403, a period apart throughout."""
    found = [dates.from_number(float(text)) if text.isdecimal() else None for text in texts]
    days = [one.first_day() if one else None for one in found]
    steps = set(np.abs(np.diff([day for day in days if day is not None])).tolist())
    return None not in days and (steps in ({1}, {7}) or steps <= {28, 29, 30, 31})


def _count_up(texts: list[str]) -> bool:
    """Numbers of months or weeks, which start again at 1 each year."""
    if not all(text.isdecimal() and len(text) <= 2 for text in texts):
        return False
    numbers = np.array([int(text) for text in texts])
    return bool(((np.diff(numbers) == 1) | ((numbers[1:] == 1) & (numbers[:-1] >= 12))).all())


def _is_subheader(sheet: Sheet, row: int, header: _Header) -> bool:
    if np.isin(sheet.kinds[row, header.columns], (Kind.NUMBER, Kind.MARK)).any():
        return False
    own = sheet.texts(header.row)
    # Eurostat's workbooks write TIME over the labels, and the labels' names beneath.
    unnamed = all(not text or words.TIME.within(text) for text in own[: header.columns[0]])
    return _has_text(sheet.kinds[row, header.columns]) or (unnamed and any(map(words.LABEL.within, sheet.texts(row))))


def _with_subheader(
    sheet: Sheet, header: _Header, row: int, names: list[str]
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
    dated = np.isin(sheet.kinds[rows][:, across], _DATED).sum(axis=1) > 1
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


def _sections(kept: Bools, labels: list[Column]) -> list[Column]:
    """Headings in the one label column, such as a route above its nationalities, if labels repeat without them."""
    if len(labels) != 1 or kept[0] or len(set(labels[0].codes[kept].tolist())) == kept.sum():
        return []
    heading = np.maximum.accumulate(np.where(kept, 0, np.arange(len(kept))))
    return [Column.from_cells("section", labels[0].cells, labels[0].codes[heading])]
