"""Quarters and years that only a whole column shows, and years that are no calendar years."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from forenote.core import periods, vocabulary
from forenote.core.errors import InputError
from forenote.core.periods import Days, Frequency
from forenote.core.phrases import gettext
from forenote.core.records import Bools
from forenote.core.vocabulary import Words
from forenote.ingest.tables import dates, long_periods, words
from forenote.ingest.tables.counts import Cell, as_text
from forenote.ingest.tables.dates import NO_DAY, Written
from forenote.ingest.tables.grid import CellKind
from forenote.ingest.tables.long_periods import FISCAL_YEAR, quarter_number
from forenote.ingest.tables.table import Column, combine, first_of_each

_DUTCH = re.compile(r"(\d{4})KW(\d\d)")
_NUMBERED = re.compile(
    r"(?P<year>\d{4})[-/. ]{0,3}(?P<after>\d\d?|[IV]+)|(?P<before>\d\d?|[IV]+)[-/. ]{1,3}(?P<last>\d{4})"
)
_FISCAL_YEARS = Words.of("fiscal year, fiscal years, financial year, financial years, fy")
_SEMESTER = re.compile(r"(\d{4})-?S(\d\d?)")


def holds_quarters(column: Column) -> bool:
    """Without their years. Terminals are called T1 and T2 too, so single letters but Q need a header, or all four."""
    named = words.QUARTER.within(column.name) or column.name.casefold() == "q"
    if len(column.cells) > 60 or not column.mostly_such(lambda cell: quarter_number(as_text(cell), bare=named)):
        return False
    lettered = column.mostly_such(lambda cell: re.fullmatch(r"[TK]\d", as_text(cell)))
    all_four = {1, 2, 3, 4} <= set(map(quarter_number, column.texts)) and not words.LABEL.within(column.name)
    return named or not lettered or all_four


def holds_fiscal_years(column: Column) -> bool:
    if words.FISCAL.within(column.name) and column.mostly_such(dates.is_year):
        return True
    return _are_split_years(column) or column.mostly_such(lambda cell: (own := dates.written(cell)) and own.year_type)


def fiscal_parts(name: str) -> InputError:
    return InputError(
        gettext(
            "the years are fiscal years, so the calendar year of each month or quarter is not known. Add a column "
            "with the calendar's own, such as 2024-03 or 2024-Q1, and name it with --date."
        ),
        name,
    )


def spelt_out(column: Column, frequency: Frequency | None, name: str) -> Column:
    """With the cells that would pass for weeks or months written as the quarters or years that they are."""
    if column.mostly(CellKind.TEXT) and column.mostly_such(lambda cell: long_periods.is_fiscal_quarter(as_text(cell))):
        raise fiscal_parts(name)
    if _are_half_years(column):
        raise _half_years(name)
    cells = _dutch_quarters(column, frequency) or _numbered_quarters(column, frequency)
    if cells is None and frequency in (None, Frequency.YEAR) and _are_split_years(column):
        years = map(long_periods.split_year, column.texts)
        cells = [f"FY{year.year}" if year else cell for cell, year in zip(column.cells, years, strict=True)]
    # Each cell keeps its position, by which the caller finds its period.
    return column if cells is None else Column(column.name, cells, column.kinds, column.codes)


def one_type_of_year(column: Column, found: Sequence[Written | None], day: Days, name: str) -> tuple[str, Bools]:
    """What the years are if they are no calendar years, and the cells of another type, which overlap them.

    A table of calendar years often ends with the latest twelve months. One that rolls on by quarters is refused.
    """
    ending = words.END.within(column.name) and words.YEAR.within(column.name)

    def type_of(cell: Written, first: int) -> str:
        dated = ending and cell.span is not Frequency.YEAR
        return long_periods.year_ending(periods.to_date(first).month) if dated else cell.year_type

    types = [
        type_of(cell, int(first)) if cell and first != NO_DAY else None for cell, first in zip(found, day, strict=True)
    ]
    counts = Counter(own for own in types if own is not None)
    if len(counts) > 2:
        raise _overlapping(name)
    usual = max(sorted(counts), key=counts.__getitem__)
    others = np.array([own not in (usual, None) for own in types])
    return usual or (FISCAL_YEAR if words.FISCAL.within(column.name) else ""), others


def refuse_fiscal_quarters(year: Column, quarter: Column, title: Sequence[str], name: str) -> None:
    """A title may say that the years are fiscal ones, and so does `Jan-Mar` that follows `Oct-Dec` within a year."""
    key, count = combine([year.codes, quarter.codes], len(year.codes))
    first = first_of_each(key, count)
    numbers = np.array([quarter_number(text, bare=True) or 0 for text in quarter.texts])[quarter.codes[first]]
    steps = np.diff(numbers)[(np.diff(year.codes[first]) == 0) & (numbers[1:] > 0) & (numbers[:-1] > 0)]
    if any(map(_FISCAL_YEARS.within, title)) or 0 < (steps == -3).sum() < (steps == 1).sum():
        raise fiscal_parts(name)


def refuse_unread_parts(labels: Sequence[Column], when: Column, frequency: Frequency, name: str) -> None:
    """Figures for parts of a year must not pass for whole years, with the month or the half as a label."""
    if frequency is not Frequency.YEAR:
        if words.YEAR.within(when.name) and words.END.within(when.name) and not words.WEEK.within(when.name):
            raise _overlapping(name)
        return
    for column in (column for column in labels if not (vocabulary.ORIGIN | words.PLACE).within(column.name)):
        if column.mostly_such(lambda cell: long_periods.is_half_year(as_text(cell))):
            raise _half_years(name)
        if column.mostly(CellKind.YEARLESS) or holds_quarters(column):
            if holds_fiscal_years(when):
                raise fiscal_parts(name)
            raise InputError(
                gettext(
                    '"%(column)s" divides the years. Write each period with its year, as in March 2024, or name '
                    "the columns of both with --date.",
                    column=column.name,
                ),
                name,
            )


def _are_split_years(column: Column) -> bool:
    """`2022/23`, `2023/24`. Each number is one more than its year, as no run of months or weeks has it."""
    texts = [text for text in column.texts[:200] if text[:4].isdecimal()]
    enough = len(texts) > 1 or (words.YEAR | words.FISCAL).are(column.name)
    return bool(texts) and enough and all(map(long_periods.split_year, texts))


def _are_half_years(column: Column) -> bool:
    """Eurostat's `2024-S1` is a semester, and a French `2024-S1` a week."""
    codes = [match for text in column.texts if (match := _SEMESTER.fullmatch(text))]
    semesters = len({match[1] for match in codes}) > 1 and {int(match[2]) for match in codes} <= {1, 2}
    return semesters or (
        column.mostly(CellKind.TEXT) and column.mostly_such(lambda cell: long_periods.is_half_year(as_text(cell)))
    )


def _dutch_quarters(column: Column, frequency: Frequency | None) -> list[Cell] | None:
    """`2024KW01` is a week in German, but a quarter at Statistics Netherlands, whose other codes give it away."""
    codes = [match for text in column.texts if (match := _DUTCH.fullmatch(text))]
    if not codes or any(int(match[2]) > 4 for match in codes):
        return None
    dutch = len({match[1] for match in codes}) > 1 or any(re.match(r"\d{4}(MM|JJ)", text) for text in column.texts)
    if dutch or frequency in dates.LONG or column.name == "Perioden" or words.QUARTER.within(column.name):
        return [_DUTCH.sub(r"\1-Q\2", cell) if isinstance(cell, str) else cell for cell in column.cells]
    return None


def _numbered_quarters(column: Column, frequency: Frequency | None) -> list[Cell] | None:
    """`2024-3`, `20243` or `III/2024`, where the header or the option says that they are quarters."""
    if words.MONTH.within(column.name) or not (frequency is Frequency.QUARTER or words.QUARTER.within(column.name)):
        return None
    found = [_NUMBERED.fullmatch(text) for text in column.texts]
    written = [match["after"] or match["before"] for match in found if match]
    # Quarters are also dated by their first months, which are 01 and 04.
    padded = set(written) <= {"01", "04"} or (not words.QUARTER.within(column.name) and "0" in "".join(written))
    if padded or not all(quarter_number(number, bare=True) for number in written):
        return None
    return [
        f"{match['year'] or match['last']} Q {match['after'] or match['before']}" if match else cell
        for match, cell in zip(found, column.cells, strict=True)
    ]


def _half_years(name: str) -> InputError:
    return InputError(
        gettext("the figures are for half-years. Forenote needs days, weeks, months, quarters or years."), name
    )


def _overlapping(name: str) -> InputError:
    return InputError(
        gettext(
            "the figures are for years that end in different months, so they overlap and count people more than "
            "once. Keep the years that end in one month, or use the publisher's table of quarters."
        ),
        name,
    )
