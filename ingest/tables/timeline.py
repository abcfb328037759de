"""A column of periods as a whole: its dates, and the period of each row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date

import numpy as np
from numpy.typing import NDArray

from forenote.core import periods, phrases, vocabulary
from forenote.core.errors import InputError
from forenote.core.periods import Days, Frequency
from forenote.core.phrases import gettext
from forenote.core.records import Bools, Ints
from forenote.ingest.tables import dates, gathering, long_columns, long_periods, words
from forenote.ingest.tables.counts import Cell, as_text, quoted
from forenote.ingest.tables.dates import NO_DAY, Order, Written
from forenote.ingest.tables.frequencies import find_frequency, finest_span, on_long_calendar
from forenote.ingest.tables.month_names import language_of
from forenote.ingest.tables.options import TableOptions
from forenote.ingest.tables.regularity import _IN_WORDS, choose_order, spacing
from forenote.ingest.tables.table import Column, combine, first_of_each, listed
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
    """The first and the last period, where the rows cover only a part of them."""
    finer: Days | None = None
    """Where several dates may fall in one period: each cell's own."""
    year_type: str = ""
    """As in `LongPeriod`."""


def join_parts(parts: Sequence[Column]) -> Column:
    """One column of periods from columns such as year and month."""
    if len(parts) == 1:
        return parts[0]
    key, distinct = combine((part.codes for part in parts), len(parts[0].codes))
    year = next((part for part in parts if part.mostly_such(dates.is_year)), None)
    year = year or next((part for part in parts if words.YEAR.within(part.name)), parts[0])
    rest = sorted((part for part in parts if part is not year), key=lambda part: words.DAY.within(part.name))
    weeks, quarters = words.WEEK.within(rest[0].name), len(rest) == 1 and long_columns.holds_quarters(rest[0])

    def joined(entry: int) -> str:
        first, *others = (part.texts[int(part.codes[entry])].removesuffix(".0") for part in (year, *rest))
        if weeks and others[0].isdecimal():
            return f"{first}-W{others[0]}"
        if quarters and (number := long_periods.quarter_number(others[0], bare=True)):
            return f"{first}-Q{number}"
        if len(others) == 1 and dates.is_longer_than_month(others[0]):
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
    column: Column,
    options: TableOptions,
    name: str,
    last: int | None = None,
    today: int | None = None,
    gather: bool = False,
) -> Timeline:
    """`last` is the latest period of earlier rows, whose weekday the weeks keep to. `gather` is as in `parse_table`."""
    column = long_columns.spelt_out(column, options.frequency, name)
    day, found, order = read_days(
        column, options.date_order, name, options.frequency is Frequency.WEEK, options.week_start
    )
    day, zone = local_days(day, column, options.time_zone, name)
    if {1, 30} <= {
        written.parts[0] for written in found if written and written.month_name and written.span is Frequency.MONTH
    }:
        raise _no_year(name)  # `Mar-01` to `Mar-30` are days, not the years 2001 to 2030.
    spans = np.array([written.span if written else "" for written in found])
    covers = np.array([(written.covers or written.span) if written else "" for written in found])
    left_out, too_fine = finest_span(spans, day != NO_DAY, options.frequency)
    day[left_out | too_fine] = NO_DAY
    valid = day != NO_DAY
    if not valid.any():
        raise _no_periods(column, name, options.frequency if left_out.any() else None)
    problems = {
        at: gettext("%(cell)s is shorter than the other periods", cell=quoted(column.cells[at]))
        if too_fine[at]
        else _why_not(column.cells[at], found[at])
        for at in np.flatnonzero(~valid & ~left_out).tolist()
        if not vocabulary.is_total(column.texts[at]) and (found[at] or not dates.is_longer_than_month(column.cells[at]))
    }
    past = valid & (day <= (today or day.max()))
    telling = past if past.sum() > 1 else valid
    # The dates of single cases show no frequency, since a quiet day has no row.
    of_cases = options.count_rows and (covers[valid] == Frequency.DAY).all() and spacing(np.unique(day[valid])) is None
    frequency = options.frequency or (
        Frequency.DAY
        if of_cases
        else find_frequency(day[telling], covers[telling], column.uses[telling], column.name, name)
    )

    notes = [gettext("Dates are read as %(in_words)s.", in_words=_IN_WORDS[order])] if order else []
    year_type = ""
    if frequency is Frequency.YEAR:
        year_type, overlapping = long_columns.one_type_of_year(column, found, day, name)
        if names := [column.texts[at] for at in np.flatnonzero(overlapping).tolist()]:
            valid = valid & ~overlapping
            notes.append(gettext("Left out, since they overlap the other years: %(names)s.", names=listed(names)))
    if zone == NEAREST_MIDNIGHT:
        notes.append(
            gettext(
                "The times are local midnight written in another zone, and are read as the local day (see --time-zone)."
            )
        )
    from_sunday = any(cell and cell.weekday == dates.WEEKDAYS["sunday"] for cell in found)
    if words.EPIDEMIOLOGICAL.within(column.name) and Frequency.WEEK in spans:
        notes.append(
            gettext("The weeks start on Sunday (see --week-start).")
            if from_sunday
            else gettext("The weeks start on Monday (see --week-start).")
        )
    unfinished: tuple[int, ...] = ()
    single_days, finer = valid & (covers == Frequency.DAY), None
    shorter = valid & np.isin(covers, [each for each in Frequency if each.days < frequency.days])
    parts = shorter if frequency in dates.LONG else single_days
    week_dates = options.week_dates or ("end" if words.END.within(column.name) else "start")
    if options.cumulative and frequency.months and gathering.share_periods(day[parts], frequency):
        if frequency is Frequency.YEAR:
            raise InputError(gettext("running totals are read by month or quarter. Leave out --frequency year."), name)
        valid = valid & (~parts | (periods.shift(frequency, day, 1) == gathering.ends_of(day, covers)))
        if not valid.any():
            raise InputError(
                gettext(
                    "no running total is dated on a %(unit)s's last day, so no %(unit)s's count is known.",
                    unit=phrases.unit(frequency),
                ),
                name,
            )
        notes.append(
            gettext(
                "Of several running totals in a %(unit)s, only that of its last day is read.",
                unit=phrases.unit(frequency),
            )
        )
        day = periods.shift(frequency, day, 0)
    elif (gather or options.repeats or options.frequency in dates.LONG) and gathering.are_finer(
        day[parts], frequency, options.count_rows
    ):
        finer = day
        day, unfinished = gathering.into_periods(
            day, gathering.ends_of(day, covers), parts, frequency, options.week_start, today
        )
    elif frequency in dates.LONG and shorter.any():
        day, strays, unfinished = on_long_calendar(day, shorter, column.uses, frequency)
        problems |= {at: _out_of_step(column, at, frequency) for at in np.flatnonzero(strays).tolist()}
        valid = valid & ~strays
        notes.append(
            gettext(
                "Each date stands for the whole %(unit)s that it falls in (see --frequency).",
                unit=phrases.unit(frequency),
            )
        )
    elif frequency is Frequency.WEEK and week_dates == "end":
        day = np.where(single_days, day - 6, day)
        notes.append(gettext("The dates are the last days of their weeks. A week is named by its first day."))
    period, fits = _on_calendar(day, spans, valid, frequency, last)
    unbegun = valid & (period > (today or period.max()))
    valid, fits = valid & ~unbegun, fits & ~unbegun
    for at in np.flatnonzero(valid & ~fits).tolist():
        problems[at] = _out_of_step(column, at, frequency)
    for at in np.flatnonzero(_strays(period, fits, frequency)).tolist():
        problems[at], fits[at] = (
            gettext("%(cell)s lies years from all other periods", cell=quoted(column.cells[at])),
            False,
        )
    if year_type:
        notes.append(
            gettext(
                'These are no calendar years. Each is labelled "%(year_type)s", and goes by the year of its end.',
                year_type=year_type,
            )
        )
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
        finer,
        year_type,
    )


def _out_of_step(column: Column, at: int, frequency: Frequency) -> str:
    return gettext(
        "%(cell)s is out of step with the other %(units)s",
        cell=quoted(column.cells[at]),
        units=phrases.units(frequency),
    )


def _why_not(cell: Cell, found: Written | None) -> str:
    if cell == "":
        return gettext("no period is given")
    if found and found.span is Frequency.WEEK and (_from_sunday(found) or found).first_day():
        return gettext(
            "%(cell)s is not a date that exists, unless weeks start on Sunday (see --week-start)", cell=quoted(cell)
        )
    if found:
        return gettext("%(cell)s is not a date that exists", cell=quoted(cell))
    return gettext("%(cell)s is not a day, week, month, quarter or year", cell=quoted(cell))


def _no_periods(column: Column, name: str, wanted: Frequency | None) -> InputError:
    if wanted:
        return InputError(
            gettext("each figure covers more than a %(unit)s. Leave out --frequency.", unit=phrases.unit(wanted)), name
        )
    if column.mostly_such(lambda cell: dates.lacks_year(as_text(cell))):
        return _no_year(name)
    return InputError(
        gettext(
            '"%(column)s" holds no periods that can be read. Write them as 2024-03-04, 2024-W10, 2024-03, 2024-Q1 '
            "or 2024, or name the right columns with --date.",
            column=column.name,
        ),
        name,
    )


def _no_year(name: str) -> InputError:
    return InputError(gettext("the periods have no year. Write it in each, as in 4 March 2024, or add a column."), name)


def _on_calendar(
    day: Days, spans: NDArray[np.str_], valid: Bools, frequency: Frequency, last: int | None
) -> tuple[Days, Bools]:
    """Each date's period, and whether it fits one."""
    fits = valid & ((spans == frequency) | (spans == Frequency.DAY))
    if frequency.months:
        return periods.shift(frequency, day, 0), valid if frequency in dates.LONG else fits
    if frequency is Frequency.WEEK and fits.any():
        weekday = np.mod(day, 7)
        return day, fits & (weekday == (np.bincount(weekday[fits]).argmax() if last is None else last % 7))
    return day, fits


def _strays(period: Days, fits: Bools, frequency: Frequency) -> Bools:
    """A mistyped year at either end of a full calendar, which would stretch every series by years."""
    distinct = np.unique(period[fits])
    if len(distinct) < 12:
        return np.zeros(len(period), bool)
    runs = np.split(distinct, np.flatnonzero(np.diff(distinct) > max(3 * 366, 12 * frequency.days)) + 1)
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
