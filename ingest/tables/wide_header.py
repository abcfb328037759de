"""Finding the row of a sheet that has periods across it."""

from dataclasses import dataclass

import numpy as np

from forenote.core.errors import InputError
from forenote.core.records import Ints
from forenote.ingest.tables import dates, words
from forenote.ingest.tables.grid import DATED, Kind
from forenote.ingest.tables.layout import TOP, Sheet, spread


@dataclass(frozen=True)
class Header:
    row: int
    columns: Ints
    parts: dict[str, list[str]]
    """For each part of the period, such as year and month, its text in every column of the sheet."""


def find_header(sheet: Sheet) -> Header | None:
    """None if no row has periods with figures beneath them."""
    header = next(filter(None, (_as_header(sheet, row) for row in sheet.filled[:TOP].tolist())), None)
    if header:
        _refuse_fiscal_years(sheet, header)
    return header


def _as_header(sheet: Sheet, row: int) -> Header | None:
    beneath = sheet.below(row)[:TOP]
    header = _periods_in(sheet, row) if len(beneath) else None
    if header is None:
        return None
    kinds = sheet.kinds[beneath]
    under = kinds[:, header.columns]
    if np.isin(under, (Kind.NUMBER, Kind.MARK)).sum() <= np.isin(under, DATED).sum():
        return None
    # Where rows have periods of their own, this one is a title such as `Period, 2020-01, 2024-12`.
    dated_rows = (kinds == Kind.PERIOD).any(axis=1).mean() > 0.5
    if dated_rows and (len(header.columns) < 3 or not (sheet.kinds[row] == Kind.PERIOD).any()):
        return None
    if len(header.columns) < 3 and _is_preamble(sheet, header, beneath):
        return None
    if list(header.parts) == ["year"] and _periods_in(sheet, int(beneath[0]), 2):
        return None
    return header if sheet.has_figure(beneath[:4], header.columns).any() else None


def _is_preamble(sheet: Sheet, header: Header, beneath: Ints) -> bool:
    """A line with a date or two, such as `Exported, 2024-03-04`, has the true header beneath it."""
    for row in beneath[:10].tolist():
        if _periods_in(sheet, row, len(header.columns) + 1) or any(
            map((words.YEAR | words.TIME).are, sheet.texts(row))
        ):
            return True
    reach = 1 + np.flatnonzero(sheet.kinds[header.row])[-1]
    return bool((sheet.kinds[beneath, reach:] == Kind.NUMBER).any(axis=1).mean() > 0.5) and len(header.columns) == 1


def _refuse_fiscal_years(sheet: Sheet, header: Header) -> None:
    """October to September under one year: some of the months belong to another, and nothing says which."""
    texts = header.parts.get("period", [])
    years = spread(header.parts.get("year", [""] * len(texts)))
    within: dict[str, list[int]] = {}
    for at in header.columns[sheet.kinds[header.row, header.columns] == Kind.YEARLESS].tolist():
        if texts and (found := dates.parse_period(f"{texts[at]} 2024")):
            within.setdefault(years[at], []).append(found[0])
    for steps in map(np.diff, within.values()):
        if (steps < 0).sum() == 1 and (steps > 0).sum() > 1:
            raise InputError(
                f"{sheet.name}: the periods in row {header.row + 1} run over the turn of a year, as in a fiscal year. "
                "Write the calendar year in each, as in October 2023."
            )


def _periods_in(sheet: Sheet, row: int, at_least: int = 1) -> Header | None:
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
        return Header(row, np.union1d(others, periods), {unit: texts})
    if len(others) > 2 and years_above and _count_up([texts[at] for at in others.tolist()]):
        return Header(row, others, years_above | {"week" if unit == "week" else "month": texts})
    if len(others) == 12 and any(map(words.YEAR.are, texts)) and _count_up([texts[at] for at in others.tolist()]):
        return Header(row, others, {"month": texts}) if texts[others[0]].lstrip("0") == "1" else None
    if len(others):
        return None
    if len(periods) >= max(at_least, len(yearless)):
        return Header(row, periods, {unit: texts})
    if len(yearless) >= max(at_least, 2):
        return Header(row, yearless, years_above | {"period": texts})
    if at_least == 1 and len(years) and not len(yearless) and len(set(sheet.grid.codes[row, years])) == len(years):
        return Header(row, years, {"year": texts}) if Kind.TEXT in kinds or len(years) > 1 else None
    return None


def _are_numbered_periods(texts: list[str]) -> bool:
    """Dates that lost their format, or months such as 03.2024, a period apart throughout."""
    found = [dates.in_date_column(text) for text in texts]
    days = [one.first_day() if one else None for one in found]
    steps = set(np.abs(np.diff([day for day in days if day is not None])).tolist())
    return None not in days and (steps in ({1}, {7}) or steps <= {28, 29, 30, 31})


def _count_up(texts: list[str]) -> bool:
    """Numbers of months or weeks, which start again at 1 each year."""
    if not all(text.isdecimal() and len(text) <= 2 for text in texts):
        return False
    numbers = np.array([int(text) for text in texts])
    return bool(((np.diff(numbers) == 1) | ((numbers[1:] == 1) & (numbers[:-1] >= 12))).all())
