"""A column of periods as a whole: its dates, and whether its rows are days, weeks or months."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
from numpy.typing import NDArray

from forenote.core import periods, vocabulary
from forenote.core.errors import InputError
from forenote.core.periods import Days, Frequency
from forenote.core.records import Bools, Ints
from forenote.ingest.tables import dates, words
from forenote.ingest.tables.counts import Cell, as_text, quoted
from forenote.ingest.tables.dates import NO_DAY, Order, TooFewDates, Written, language_of
from forenote.ingest.tables.options import TableOptions
from forenote.ingest.tables.regularity import _IN_WORDS, USUAL_SHARE, choose_order, spacing
from forenote.ingest.tables.table import Column, combine, first_of_each
from forenote.ingest.tables.time_zones import NEAREST_MIDNIGHT, local_days

_NEAR = 35
"""Days within which the row before another is taken to show its year."""


@dataclass(frozen=True, eq=False)
class Timeline:
    frequency: Frequency
    period: Days
    """For each distinct cell of the column, or NO_DAY."""
    problems: dict[int, str]
    """Why a cell has no period. One without a period or a problem is a total over time."""
    notes: tuple[str, ...]
    weeks: Ints
    """For each cell that gives a year and a week's number, those two. Zeros for the others."""
    unbegun: Days
    """For each cell whose period has not begun, that period. NO_DAY for the others."""
    settled: dict[str, object]
    """The options that the dates have settled, by which a few more rows are read in the same way."""
    unfinished: tuple[int, ...] = ()
    """Where days are added up to weeks or months: the first and last of those, unless the days cover them."""


def join_parts(parts: Sequence[Column]) -> Column:
    """One column of periods from columns such as year and month."""
    if len(parts) == 1:
        return parts[0]
    key, distinct = combine((part.codes for part in parts), len(parts[0].codes))
    year = next((part for part in parts if part.mostly_such(dates.is_year)), None)
    year = year or next((part for part in parts if words.YEAR.within(part.name)), parts[0])
    rest = sorted((part for part in parts if part is not year), key=lambda part: words.DAY.within(part.name))
    weeks = words.WEEK.within(rest[0].name)

    def joined(entry: int) -> str:
        first, *others = (part.texts[int(part.codes[entry])].removesuffix(".0") for part in (year, *rest))
        if weeks and others[0].isdecimal():
            return f"{first}-W{others[0]}"
        if len(others) == 1 and dates.is_longer_period(others[0]):
            return others[0]
        return "-".join([first, *others]) if all(map(str.isdecimal, others)) else " ".join([*others, first]).strip()

    name = ", ".join(part.name for part in parts)
    return Column.from_cells(name, [joined(entry) for entry in first_of_each(key, distinct).tolist()], key)


def read_days(
    column: Column, order: Order | None, name: str, weeks: bool = False, week_start: str | None = None
) -> tuple[Days, list[Written | None], Order | None]:
    """Each distinct cell's first day or NO_DAY, what it says, and the order of day and month if that mattered."""
    weeks = weeks or (words.WEEK.within(column.name) and not words.MONTH.within(column.name))
    found = [dates.in_date_column(cell, weeks) for cell in column.cells]
    past_december = sum(
        bool(written and written.span is Frequency.MONTH and 12 < written.parts[1] <= 53) for written in found
    )
    if 2 * past_december > len(found) and not words.MONTH.within(column.name):
        found = [dates.in_date_column(cell, weeks=True) for cell in column.cells]
    if (week_start or _week_start(column.name, found)) == "sunday":
        found = [_from_sunday(cell) for cell in found]
    language = language_of(written.month_name for written in found if written and written.month_name)

    def days(order: Order) -> Days:
        firsts = (written.first_day(order, language) if written else None for written in found)
        return np.array([NO_DAY if first is None else first for first in firsts], np.int64)

    unordered = np.array([bool(written and written.orders) for written in found])
    if not unordered.any():
        return days("dmy"), found, None
    if order is None:
        order = choose_order(
            {order: days(order)[unordered] for order in ("dmy", "mdy", "ymd")}, column, unordered, name
        )
    return days(order), found, order if order == "ymd" or (days("dmy") != days("mdy")).any() else None


def _from_sunday(cell: Written | None) -> Written | None:
    numbered = cell and cell.span is Frequency.WEEK and cell.weekday is None
    return replace(cell, weekday=dates.WEEKDAYS["sunday"]) if cell and numbered else cell


def _week_start(header: str, found: Sequence[Written | None]) -> str:
    """Epidemiological weeks start on Sunday, unless the header says ISO or a week 53 exists only in ISO's calendar."""
    if not words.EPIDEMIOLOGICAL.within(header) or "iso" in vocabulary.plain(header).split():
        return "monday"
    last_weeks = (cell for cell in found if cell and cell.span is Frequency.WEEK and cell.parts[1] == 53)
    iso_only = any(week.first_day() and not replace(week, weekday=6).first_day() for week in last_weeks)
    return "monday" if iso_only else "sunday"


def read_timeline(
    column: Column, options: TableOptions, name: str, last: int | None = None, today: int | None = None
) -> Timeline:
    """`last` is the latest period of earlier rows, whose weekday the weeks keep to."""
    day, found, order = read_days(
        column, options.date_order, name, options.frequency is Frequency.WEEK, options.week_start
    )
    day, zone = local_days(day, column, options.time_zone, name)
    if {1, 30} <= {
        written.parts[0] for written in found if written and written.month_name and written.span is Frequency.MONTH
    }:
        raise _no_year(name)  # `Mar-01` to `Mar-30` are days, not the years 2001 to 2030.
    longer = _quarters_as_weeks(column)
    day[longer] = NO_DAY
    problems = {
        at: _why_not(column.cells[at], found[at])
        for at in np.flatnonzero((day == NO_DAY) & ~longer).tolist()
        if not vocabulary.is_total(column.texts[at]) and not dates.is_longer_period(column.cells[at])
    }
    valid = day != NO_DAY
    if not valid.any():
        raise _too_long(name) if longer.any() else _no_periods(column, name)
    spans = np.array([written.span if written else "" for written in found])
    covers = np.array([(written.covers or written.span) if written else "" for written in found])
    past = valid & (day <= (today or day.max()))
    telling = past if past.sum() > 1 else valid
    # The dates of single cases show no frequency, since a quiet day has no row.
    of_cases = options.count_rows and (covers[valid] == Frequency.DAY).all() and spacing(np.unique(day[valid])) is None
    frequency = options.frequency or (
        Frequency.DAY if of_cases else _frequency(day[telling], covers[telling], column.name, name)
    )
    if frequency is Frequency.MONTH and not options.frequency:
        _refuse_longer_steps(day[valid], column.uses[valid], name)

    notes = [f"Dates are read as {_IN_WORDS[order]}."] if order else []
    if zone == NEAREST_MIDNIGHT:
        notes.append(
            "The times are local midnight written in another zone, and are read as the local day (see --time-zone)."
        )
    from_sunday = any(cell and cell.weekday == dates.WEEKDAYS["sunday"] for cell in found)
    if words.EPIDEMIOLOGICAL.within(column.name) and Frequency.WEEK in spans:
        notes.append(f"The weeks start on {'Sunday' if from_sunday else 'Monday'} (see --week-start).")
    unfinished: tuple[int, ...] = ()
    single_days = valid & (covers == Frequency.DAY)
    week_dates = options.week_dates or ("end" if words.END.within(column.name) else "start")
    if options.cumulative and frequency is Frequency.MONTH and _share_months(day[single_days]):
        valid = valid & (~single_days | (periods.shift(frequency, day, 1) == day + 1))
        if not valid.any():
            raise InputError(f"{name}: no running total is dated on a month's last day, so no month's count is known.")
        notes.append("Of several running totals in a month, only that of its last day is read.")
    elif options.repeats and _are_finer(day[single_days], frequency, options.count_rows):
        day, unfinished = _gathered(day, single_days, frequency, options.week_start, today)
        notes.append(f"Days are added up to {frequency}s.")
    elif frequency is Frequency.WEEK and week_dates == "end":
        day = np.where(single_days, day - 6, day)
        notes.append("The dates are the last days of their weeks. A week is named by its first day.")
    period, fits = _on_calendar(day, spans, valid, frequency, last)
    unbegun = valid & (period > (today or period.max()))
    valid, fits = valid & ~unbegun, fits & ~unbegun
    for at in np.flatnonzero(valid & ~fits).tolist():
        problems[at] = f"{quoted(column.cells[at])} is out of step with the other {frequency}s"
    for at in np.flatnonzero(_strays(period, fits, frequency)).tolist():
        problems[at], fits[at] = f"{quoted(column.cells[at])} lies years from all other periods", False
    numbered = frequency is Frequency.WEEK
    weeks = np.array(
        [written.parts[:2] if numbered and written and written.span is frequency else (0, 0) for written in found]
    )
    return Timeline(
        frequency,
        np.where(fits, period, NO_DAY),
        problems,
        tuple(notes),
        weeks,
        np.where(unbegun, period, NO_DAY),
        {
            "frequency": frequency,
            "date_order": options.date_order or order,
            "time_zone": zone,
            "week_start": options.week_start or ("sunday" if from_sunday else None),
        },
        unfinished,
    )


def _share_months(days: Days) -> bool:
    return len(np.unique(periods.ordinal(Frequency.MONTH, days))) < len(np.unique(days))


def _are_finer(days: Days, frequency: Frequency, of_cases: bool) -> bool:
    """The dates are days within the periods, and not the names of whole weeks or months."""
    distinct = np.unique(days)
    if frequency is Frequency.DAY or not len(distinct):
        return False
    several = _share_months(distinct) if frequency is Frequency.MONTH else bool(np.ptp(distinct % 7))
    irregular = spacing(distinct) is not frequency
    return (several or irregular) if of_cases else (several and irregular)


def _gathered(
    day: Days, chosen: Bools, frequency: Frequency, week_start: str | None, today: int | None
) -> tuple[Days, tuple[int, ...]]:
    """The first day of each chosen day's week or month, and the periods at either end that the days do not cover."""
    weekday = dates.WEEKDAYS[week_start or "monday"]
    start = day - (day - dates.first_week(2000, weekday)) % 7
    start = start if frequency is Frequency.WEEK else periods.shift(frequency, day, 0)
    # A mistyped date in the future must not make the latest true period look finished.
    begun = chosen & (day <= today) if today and (day[chosen] <= today).any() else chosen
    first, last = int(start[begun].min()), int(start[begun].max())
    uncovered = {first: day[begun].min() > first}
    uncovered[last] = uncovered.get(last, False) or day[begun].max() + 1 < periods.after(frequency, last)
    return np.where(chosen, start, day), tuple(period for period, short in uncovered.items() if short)


def _quarters_as_weeks(column: Column) -> Bools:
    """`2024KW01` is a week in German, but a quarter at Statistics Netherlands, whose other codes give it away."""
    found = [re.fullmatch(r"(\d{4})KW(\d\d)", text) for text in column.texts]
    codes = [match for match in found if match]
    dutch = len({match[1] for match in codes}) > 1 or any(re.match(r"\d{4}(MM|JJ)", text) for text in column.texts)
    quarters = dutch and all(int(match[2]) <= 4 for match in codes)
    return np.array([quarters and bool(match) for match in found], bool)


def _why_not(cell: Cell, found: Written | None) -> str:
    if cell == "":
        return "no period is given"
    if found and found.span is Frequency.WEEK and (_from_sunday(found) or found).first_day():
        return f"{quoted(cell)} is not a date that exists, unless weeks start on Sunday (see --week-start)"
    return f"{quoted(cell)} is not {'a date that exists' if found else 'a day, week or month'}"


def _no_periods(column: Column, name: str) -> InputError:
    if column.mostly_such(dates.is_longer_period):
        return _too_long(name)
    if column.mostly_such(lambda cell: dates.lacks_year(as_text(cell))):
        return _no_year(name)
    return InputError(
        f'{name}: "{column.name}" holds no periods that can be read. Write them as 2024-03-04, 2024-W10 or 2024-03, '
        "or name the right columns with --date."
    )


def _no_year(name: str) -> InputError:
    return InputError(f"{name}: the periods have no year. Write it in each, as in 4 March 2024, or add a column.")


def _too_long(name: str) -> InputError:
    return InputError(f"{name}: the figures are quarterly or yearly. Forenote needs days, weeks or months.")


def _frequency(days: Days, spans: NDArray[np.str_], header: str, name: str) -> Frequency:
    for frequency in (Frequency.MONTH, Frequency.WEEK):
        if (spans == frequency).mean() > 0.5:
            return frequency
    distinct = np.unique(days)
    if shown := spacing(distinct):
        return shown
    for frequency, said in ((Frequency.WEEK, words.WEEK), (Frequency.MONTH, words.MONTH), (Frequency.DAY, words.DAY)):
        if said.within(header):
            return frequency
    if len(distinct) == 1:
        raise TooFewDates(
            f"{name}: there is only one date, so what a figure covers is ambiguous. "
            "Give --frequency day, week or month."
        )
    if np.diff(distinct).min() > 85:
        raise _too_long(name)
    raise InputError(
        f"{name}: the dates are not a day, a week or a month apart, so what a figure covers is ambiguous. Give "
        "--frequency day, week or month only if each figure counts just one such period. Forenote cannot use "
        "figures for fortnights, or for the time since the row before. If they are running totals, such as year to "
        "date, give --cumulative --frequency month."
    )


def _refuse_longer_steps(days: Days, uses: Ints, name: str) -> None:
    """Nearly all rows fall on every third month, or every twelfth. A stray row or two change nothing."""
    months = periods.ordinal(Frequency.MONTH, days)
    for step, fewest in ((3, 3), (12, 2)):
        usual = months % step == np.bincount(months % step, uses).argmax()
        if len(np.unique(months[usual])) >= fewest and uses[usual].sum() > USUAL_SHARE * uses.sum():
            raise _too_long(name)


def _on_calendar(
    day: Days, spans: NDArray[np.str_], valid: Bools, frequency: Frequency, last: int | None
) -> tuple[Days, Bools]:
    """Each date's period, and whether it fits one."""
    fits = valid & ((spans == frequency) | (spans == Frequency.DAY))
    if frequency is Frequency.MONTH:
        return periods.shift(frequency, day, 0), fits
    if frequency is Frequency.WEEK and fits.any():
        weekday = np.mod(day, 7)
        return day, fits & (weekday == (np.bincount(weekday[fits]).argmax() if last is None else last % 7))
    return day, fits


def _strays(period: Days, fits: Bools, frequency: Frequency) -> Bools:
    """A mistyped year at either end of a full calendar, which would stretch every series by years."""
    distinct = np.unique(period[fits])
    if len(distinct) < 12:
        return np.zeros(len(period), bool)
    runs = np.split(distinct, np.flatnonzero(np.diff(distinct) > 3 * 366) + 1)
    main = max(runs, key=len)
    full = len(main) > 0.8 * (np.ptp(periods.ordinal(frequency, main)) + 1)
    if not full or len(distinct) - len(main) > 2:
        return np.zeros(len(period), bool)
    return fits & ~np.isin(period, main)


def iso_weeks(written: Ints, period: Days, series: Ints, last: int | None) -> Days:
    """Each row's week, where a calendar year stands beside the week's ISO number.

    30 December 2024 then reads as week 1 of 2024, and 1 January 2021 as week 53 of 2021. The neighbouring rows of the
    series show what is meant. `last` is the latest period of earlier rows.
    """
    year, week = written.T
    other = np.full(len(period), NO_DAY)
    dated = period[(week > 0) & (period != NO_DAY)]
    weekday = periods.to_date(dated[0]).weekday() if len(dated) else 0
    for calendar_year in np.unique(year[(week == 1) | (week > 51)]).tolist():
        if calendar_year - 1 in dates.YEARS and calendar_year + 1 in dates.YEARS:
            previous, opening, following = (dates.first_week(calendar_year + step, weekday) for step in (-1, 0, 1))
            if periods.to_date(following).year == calendar_year:
                other[(year == calendar_year) & (week == 1)] = following
            if opening > periods.from_date(date(calendar_year, 1, 1)):
                other[(year == calendar_year) & (week == (opening - previous) // 7)] = opening - 7
    if (other == NO_DAY).all():
        return period
    order = np.argsort(series, kind="stable")
    order = order[week[order] > 0]
    same = np.diff(series[order]) == 0
    if np.sign(np.diff(period[order]))[same].sum() < 0:
        order, same = order[::-1], same[::-1]
    own, meant = period[order], other[order]
    before = np.where(np.append(False, same), np.roll(own, 1), NO_DAY if last is None else last)
    after = np.where(np.append(same, False), np.roll(own, -1), NO_DAY)

    def fit(day: Days) -> Ints:
        """How many of its two neighbours it stands in order with."""
        return ((day > before) & (day <= before + _NEAR)).astype(np.int64) + ((day < after) & (day >= after - _NEAR))

    moves = (meant != NO_DAY) & (fit(meant) > fit(own))
    # A table sorted by year and week hides the order. There the week stands alone, and fills a hole a year away.
    plain = np.unique(own[meant == NO_DAY])
    beside = [np.isin(day - 7, plain).astype(np.int64) + np.isin(day + 7, plain) for day in (own, meant)]
    moves |= (meant != NO_DAY) & (beside[0] == 0) & (beside[1] > 0) & ~np.isin(meant, own)
    mended = period.copy()
    mended[order[moves]] = meant[moves]
    return mended
