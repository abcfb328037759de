"""Which columns say when: the period, and in a file that stacks reports, the report."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, time, timedelta

import numpy as np
from numpy.typing import NDArray

from forenote.core import periods, vocabulary
from forenote.core.countries import fold
from forenote.core.errors import InputError
from forenote.core.periods import Days, Frequency
from forenote.core.phrases import gettext
from forenote.core.vocabulary import Words
from forenote.ingest.tables import dates, long_columns, words
from forenote.ingest.tables.counts import Cell, as_text
from forenote.ingest.tables.dates import NO_DAY, Order
from forenote.ingest.tables.grid import CellKind
from forenote.ingest.tables.options import TableOptions
from forenote.ingest.tables.regularity import spacing
from forenote.ingest.tables.table import Column, Table, combine, determines, first_of_each, listed
from forenote.ingest.tables.timeline import join_parts, read_days

_QUALIFIERS = words.EPIDEMIOLOGICAL - words.WEEK | Words.of(
    "no, nr, num, number, of, the, iso, calendar, name, abbv, reporting, reference, fiscal"
)
_CALENDAR = words.YEAR | words.QUARTER | words.MONTH | words.WEEK | words.DAY | Words.of("weekday, wochentag")
_BIRTH = Words.of("birth, born, geburtsjahr, naissance, nacimiento, nascita")
_STAMP = re.compile(
    r"(\b(as (of|at)|updated?|published|exported|extracted|downloaded|generated|printed|created|released?|source|stand"
    r"|quelle|mise? à jour|aggiorna\w+|actualiza\w+)\b|©).*|\b\d{1,2}[./-]\d{1,2}[./-]\d{2,4}\b|\b\d{4}-\d\d-\d\d\b",
    re.IGNORECASE,
)
"""What follows such a word, and any whole date, says when a table was made and not what it covers."""
_GROUPED_PERIOD = re.compile(r"([12]|19\d|20\d)[,. '’]\d{3}")
_EXPONENT = re.compile(r"\d(\.\d+)?[eE]\+?0?\d")
_MOST = 0.8
"""The share of dates that must agree for the others to count as slips."""
_YEAR = re.compile(r"(?<!\d)((?:19[5-9]|20\d)\d)(?!\d)([/–-]\d\d(?!\d))?")


def report_columns(table: Table, options: TableOptions) -> tuple[Column, ...]:
    """The columns that tell one report from another, with the report's date first if there is one."""
    named = table.named(options.published, "--published")
    if not named:
        return ()
    others = [column for column in table.columns if column not in named]
    stamps = [column for column in named if holds_periods(column)] or [
        column for column in others if holds_periods(column) and words.REPORT.within(column.name)
    ]
    versions = [column for column in others if words.VERSION.are(column.name)]
    return tuple(dict.fromkeys([*stamps[:1], *named, *versions]))


def period_columns(table: Table, options: TableOptions, taken: Sequence[Column]) -> tuple[Column, ...]:
    """The column with the period, or those with its parts."""
    free = [column for column in table.columns if column not in taken and not _is_label(column)]
    if table.headers:
        chosen = (*table.headers, *(table.named(options.date, "--date") or _missing_part(table.headers, free)))
    else:
        chosen = table.named(options.date, "--date") or _find(table, free)
    if len(chosen) > 1 and any(map(long_columns.holds_fiscal_years, chosen)):
        raise long_columns.fiscal_parts(table.name)
    if len(chosen) == 2 and (quarters := next(filter(long_columns.holds_quarters, chosen), None)):
        long_columns.refuse_fiscal_quarters(chosen[chosen[0] is quarters], quarters, table.title, table.name)
    within_year = [column for column in chosen if not column.mostly_such(dates.is_year)]
    if len(within_year) == 1 and _numbers_days(within_year[0]):
        raise InputError(
            gettext(
                '"%(within_year)s" numbers the days, and does not say from when they are counted. Add a column '
                "with the month, or write the dates as 2024-03-04.",
                within_year=within_year[0].name,
            ),
            table.name,
        )
    return (year_column(table, chosen, options.year), *chosen) if all(map(_lacks_year, chosen)) else chosen


def without_number_formats(table: Table) -> Table:
    """A spreadsheet that groups thousands in every column writes the year 2024 as `2,024`."""

    def plain(cell: Cell) -> Cell:
        if isinstance(cell, str) and _GROUPED_PERIOD.fullmatch(cell):
            return re.sub(r"\D", "", cell)
        return as_text(float(cell)) if isinstance(cell, str) and _EXPONENT.fullmatch(cell) else cell

    def mended(column: Column) -> Column:
        if not _names_only(column, _CALENDAR) or (cells := list(map(plain, column.cells))) == column.cells:
            return column
        return Column.from_cells(column.name, cells, column.codes)

    return replace(table, columns=tuple(map(mended, table.columns)))


def _numbers_days(column: Column) -> bool:
    named = words.DAY.within(column.name) and not (words.WEEK | words.MONTH).within(column.name)
    return named and column.mostly_such(lambda cell: as_text(cell).isdecimal() and len(as_text(cell)) <= 3)


def _counts_off(column: Column) -> bool:
    """1, 2, 3 and so on, as the numbers of weeks or months do and counts of people hardly ever."""
    numbers = [int(text) for text in column.texts if text.isdecimal() and len(text) < 10]
    if not column.mostly(CellKind.NUMBER) or len(numbers) < 5 or min(numbers) < 1 or max(numbers) > 53:
        return False
    return bool((np.abs(np.diff(numbers)) == 1).mean() >= 0.75)


def _lacks_year(column: Column) -> bool:
    if column.mostly(CellKind.YEARLESS) or long_columns.holds_quarters(column):
        return True
    named = _names_only(column, words.MONTH | words.WEEK | words.DAY)
    return named and column.mostly_such(lambda cell: as_text(cell).isdecimal() and len(as_text(cell)) <= 2)


def holds_periods(column: Column) -> bool:
    return column.mostly(CellKind.PERIOD) and not _is_label(column)


def is_calendar(column: Column) -> bool:
    """It describes the period, as a weekday or a week's number does, and is neither a label nor a count."""
    # Beside the period, quarters under another name may be a label, such as the quarter of application.
    dated = holds_periods(column) and not _is_long(column)
    return dated or _names_only(column, _CALENDAR) or _holds_numbered_periods(column)


def _is_long(column: Column) -> bool:
    if len(column.cells) > 4 * len(dates.YEARS):
        return False
    return column.mostly_such(dates.is_quarter_or_year) or long_columns.holds_fiscal_years(column)


def _is_label(column: Column) -> bool:
    """Morocco's MAR is no month, nor an age band a date."""
    return (vocabulary.ORIGIN | words.BREAKDOWN).within(column.name) and not words.TIME.within(column.name)


def _names_only(column: Column, unit: Words) -> bool:
    """`Week` and `Week no.`, but not `Arrivals per week`."""
    parts = [part for part in fold(column.name).split() if part not in _QUALIFIERS.phrases]
    return bool(parts) and all(part in unit.phrases for part in parts)


def _holds_numbered_periods(column: Column) -> bool:
    """Dates that lost their format. `First time applicants` can be 45,292 too, but do not keep to a calendar."""
    if not words.TIME.within(column.name) or not column.mostly(CellKind.NUMBER) or column.mostly_such(dates.is_year):
        return False
    found = [dates.in_date_column(cell, words.WEEK.within(column.name)) for cell in column.cells[:5000]]
    days = [day for written in found if written and (day := written.first_day()) is not None]
    if 2 * len(days) <= len(found):
        return False
    steps = np.diff(np.unique(days))
    return bool(np.isin(steps, dates.STEPS).mean() > 0.5) if len(steps) else _names_only(column, words.TIME)


def _year(columns: Sequence[Column]) -> Column | None:
    years = [column for column in columns if column.mostly_such(dates.is_year) and not _BIRTH.within(column.name)]
    named = [column for column in years if words.YEAR.within(column.name) or words.FISCAL.within(column.name)]
    named.sort(key=lambda column: words.FISCAL.within(column.name))
    unnamed = [column for column in years if column.name.startswith("column ") or _names_only(column, words.DATE)]
    return next(iter(named or unnamed), None)


def _within_year(columns: Sequence[Column]) -> tuple[Column, ...]:
    """Month and day, or week, or month, or quarter."""

    def numbered(unit: Words) -> Column | None:
        fitting = [column for column in columns if _names_only(column, unit) and column.mostly(CellKind.NUMBER)]
        fitting += [
            column for column in columns if unit is words.WEEK and unit.within(column.name) and _counts_off(column)
        ]
        small = (column for column in fitting if not column.mostly_such(dates.is_year))
        return next((column for column in small if not _holds_numbered_periods(column)), None)

    named = max(
        (column for column in columns if column.mostly(CellKind.YEARLESS)), key=lambda c: len(c.cells), default=None
    )
    month, week, day = numbered(words.MONTH) or named, numbered(words.WEEK), numbered(words.DAY)
    if month and day:
        return month, day
    finest = week or (named if named and month and len(named.cells) > len(month.cells) else month)
    finest = finest or next(filter(long_columns.holds_quarters, columns), None)
    return (finest,) if finest else ()


def _missing_part(headers: Sequence[Column], columns: Sequence[Column]) -> tuple[Column, ...]:
    """Months across with years down the side, or the other way round."""
    if len(headers) > 1:
        return ()
    if headers[0].name == "year":
        return _within_year(columns)
    year = _year(columns) or next(filter(long_columns.holds_fiscal_years, columns), None)
    return (year,) if year and _lacks_year(headers[0]) else ()


def _find(table: Table, columns: Sequence[Column]) -> tuple[Column, ...]:
    """The finest date is preferred to columns that only restate it, and a row's or a report's own date comes last."""
    whole = [column for column in columns if holds_periods(column) or _holds_numbered_periods(column)]
    year, rest = _year(columns), _within_year(columns)
    shorter = _shorter_than_quarters(whole, year)
    if rest and not (year or shorter) and (fiscal := next(filter(long_columns.holds_fiscal_years, columns), None)):
        return fiscal, *rest
    # Quarters and years that stand beside shorter periods only group them, and may be fiscal ones.
    if rest and shorter and long_columns.holds_quarters(rest[0]):
        rest = ()
    if (year and rest) or any(len(column.cells) > 1 for column in shorter):
        whole = [column for column in whole if not _is_long(column)]
    elif year and len(year.cells) > 1 and all(len(column.cells) == 1 for column in whole):
        whole = []  # The one date is that of the report.
    parts = (year, *rest) if year and rest else ()
    meant = [column for column in whole if not words.RECORDED.within(column.name)]
    # `Created` can be all that dates a daily form, with columns for its year and month beside it.
    if meant or (parts and not (whole and _restate(parts, whole[0]))):
        whole = meant
    whole.sort(
        key=lambda column: (
            words.REPORT.within(column.name),
            -len(column.cells),
            not holds_periods(column),
            words.END.within(column.name),
        )
    )
    if parts and not (whole and all(determines(whole[:1], part) for part in parts) and _restate(parts, whole[0])):
        chosen: tuple[Column, ...] = parts
    elif whole:
        chosen = (whole[0],)
    elif rest:
        return rest
    elif year and (numbered := next(filter(_counts_off, columns), None)) and not _numbers_days(numbered):
        raise _months_or(
            gettext(
                '"%(numbered)s" may number the weeks or the months of "%(year)s".',
                numbered=numbered.name,
                year=year.name,
            ),
            table,
            year,
            numbered,
            "week",
        )
    elif unfit := [
        *filter(_numbers_days, (column for column in columns if _names_only(column, words.DAY | words.YEAR))),
        *(column for column in columns if words.TIME.are(column.name) and len(column.cells) > 1),
        *filter(None, [year]),
        *(column for column in columns if words.TIME.are(column.name)),
    ]:
        if year and unfit[0] is not year and set(unfit[0].texts) <= set("1234"):
            raise _months_or(
                gettext(
                    '"%(unfit)s" may number the quarters or the months of "%(year)s".',
                    unfit=unfit[0].name,
                    year=year.name,
                ),
                table,
                year,
                unfit[0],
                "quarter",
            )
        return (unfit[0],)  # Unless it holds years, a later step says what it lacks.
    else:
        names = [column.name for column in table.columns]
        raise InputError(
            gettext("no column holds periods such as 2024-03-04, March 2024 or 2024-Q1."),
            table.name,
            gettext("Name the column with --date. The columns are %(names)s.", names=listed(names)),
            [{"date": name} for name in names[:12] if name],
        )
    # Quarters in another column are no rival, as long as each period has just one.
    if others := [
        column for column in whole if column not in chosen and not (_is_long(column) and determines(chosen, column))
    ]:
        _refuse_rival_dates(table, chosen, others)
    return chosen


def _months_or(problem: str, table: Table, year: Column, numbered: Column, other: str) -> InputError:
    date = f"{year.name},{numbered.name}"
    remedy = gettext(
        'If so, give --date "%(date)s" with --frequency %(other)s or --frequency month.', date=date, other=other
    )
    return InputError(problem, table.name, remedy, [{"date": date, "frequency": own} for own in (other, "month")])


def _shorter_than_quarters(dated: Sequence[Column], year: Column | None) -> list[Column]:
    """The columns that may hold each row's day, week or month. One date for several years is that of a report."""
    own = (column for column in dated if not (_is_long(column) or (words.REPORT | words.RECORDED).within(column.name)))
    return [column for column in own if len(column.cells) > 1 or not year or len(year.cells) == 1]


def _refuse_rival_dates(table: Table, chosen: Sequence[Column], others: Sequence[Column]) -> None:
    """A date that differs in every row determines any other, so the two must also agree as dates."""
    # Footnotes and totals have no period, and must not count against a second column that only repeats it.
    dated = ~chosen[0].has(CellKind.BLANK, CellKind.TEXT)
    given = [column.take(dated) for column in chosen]
    for other in (column.take(dated) for column in others):
        if determines(given, other):
            agree = words.REPORT.within(other.name) or _restate([other], join_parts(given))
        else:  # A week that spans two months has a row in each.
            agree = words.MONTH.within(other.name) and _restate([other], join_parts(given))
        if not agree:
            own = ",".join(column.name for column in chosen)
            if (words.REPORT | words.VERSION).within(other.name):
                remedy = gettext(
                    'Name the period with --date "%(own)s". If the file stacks reports and the latest should '
                    'win, add --published "%(other)s".',
                    own=own,
                    other=other.name,
                )
                second = {"date": own, "published": other.name}
            else:
                remedy = gettext(
                    'Name the period with --date "%(own)s" or --date "%(other)s". If one of them dates '
                    "stacked reports, name it with --published.",
                    own=own,
                    other=other.name,
                )
                second = {"date": other.name}
            raise InputError(
                gettext('both "%(own)s" and "%(other)s" hold dates.', own=own, other=other.name),
                table.name,
                remedy,
                [{"date": own}, second],
            )


def _restate(parts: Sequence[Column], period: Column) -> bool:
    """They name the period's own week or month, or a day that keeps in step with it, such as its last."""
    if any(words.FISCAL.within(part.name) for part in parts):
        return True
    other = join_parts(parts)
    pairs = first_of_each(*combine([period.codes, other.codes], len(period.codes)))
    sample = pairs[:: max(1, len(pairs) // 2000)]
    period, other = period.take(sample), other.take(sample)
    found = [_keeps_step(period, other, order) for order in ("dmy", "mdy", "ymd")]
    return any(found) or all(agree is None for agree in found)


def _keeps_step(period: Column, other: Column, order: Order) -> bool | None:
    """None if no row has both dates in this order of day and month."""
    day, (other_day, written, _) = read_days(period, order, "")[0][period.codes], read_days(other, order, "")
    dated = (day != NO_DAY) & (other_day[other.codes] != NO_DAY)
    if not dated.any():
        return None
    apart = (day - other_day[other.codes])[dated]
    distinct = np.unique(other_day[other_day != NO_DAY])
    span = next(cell.span for cell in written if cell)
    if span is not Frequency.DAY:  # A week may be counted in the month of its first day or its last.
        return bool(((apart > -7) & (apart < span.days + 7)).mean() >= _MOST)
    if len(distinct) == 1 or (apart == np.median(apart)).mean() >= _MOST:
        return True
    regular = spacing(distinct) in (Frequency.WEEK, Frequency.MONTH)
    return regular and bool((np.abs(apart) < np.median(np.diff(distinct)) + 7).mean() >= _MOST)


@dataclass(frozen=True, eq=False)
class Reports:
    number: NDArray[np.int32]
    """Each entry's report, counted from the oldest."""
    day: Days | None
    """Each entry's report date, or NO_DAY. None if the reports have no dates."""
    published_at: tuple[datetime | None, ...]


def read_reports(table: Table, columns: Sequence[Column], order: Order | None) -> Reports:
    """Reports of one day keep the file's order and are stamped a second apart. Without columns, there is one."""
    size = len(table.rows)
    if not columns:
        return Reports(np.zeros(size, np.int32), None, (None,))
    key, count = combine((column.codes for column in columns), size)
    if not holds_periods(columns[0]):
        return Reports(key.astype(np.int32), None, (None,) * count)

    stamp = columns[0]
    day = read_days(stamp, order, table.name)[0][stamp.codes]
    first = first_of_each(key, count)
    # As text, stamps of one day sort by their time of day.
    ranked = sorted(range(count), key=lambda at: (day[first[at]], stamp.texts[stamp.codes[first[at]]]))
    stamps: list[datetime] = []
    for report_day in day[first[ranked]].tolist():
        midnight = datetime.combine(periods.to_date(max(report_day, 0)), time(), UTC)
        stamps.append(max(midnight, stamps[-1] + timedelta(seconds=1)) if stamps else midnight)
    return Reports(np.argsort(ranked)[key].astype(np.int32), day, tuple(stamps))


def year_column(table: Table, parts: Sequence[Column], given: int | None) -> Column:
    """For periods that lack a year: the one given, or the only one that the title or the sheet's name has."""
    lines = [_STAMP.sub("", line) for line in table.title]
    found = {match[0] for line in lines for match in _YEAR.finditer(line)}
    if given is None and len(found) == 1 and not any(map(words.FISCAL.within, lines)):
        given = int(year) if (year := found.pop()).isdecimal() else None
    if len(parts) == 1:
        refuse_turn_of_year(parts[0].texts, table.name)
    if given is None:
        raise InputError(
            gettext(
                "the periods have no year, and no title gives one. If all are of one calendar year, give it with "
                "--year. Otherwise write it in each, as in March 2024."
            ),
            table.name,
        )
    return Column.from_cells("year", [str(given)], np.zeros(len(table.rows), np.int32))


def refuse_turn_of_year(texts: Sequence[str], name: str) -> None:
    """October to September under one year: some of the months belong to another, and nothing says which."""
    found = (dates.parse_period(f"{'W' if text.isdecimal() else ''}{text} 2020") for text in texts)
    steps = np.diff([parsed[0] for parsed in found if parsed])
    if (steps < 0).sum() == 1 and (steps > 0).sum() > 1:
        raise InputError(
            gettext(
                "the periods run over the turn of a year, as in a fiscal year. Write the calendar year in each, "
                "as in October 2023."
            ),
            name,
        )
