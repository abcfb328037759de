"""One cell as a period. `timeline` settles what only a column can."""

import re
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import lru_cache
from typing import Literal, NamedTuple

from forenote.core import periods
from forenote.core.countries import fold
from forenote.core.errors import InputError
from forenote.core.periods import Frequency
from forenote.ingest.tables import long_periods, words
from forenote.ingest.tables.counts import Cell, as_text
from forenote.ingest.tables.long_periods import LongPeriod
from forenote.ingest.tables.month_names import is_weekday, month_number

Order = Literal["dmy", "mdy", "ymd"]

NO_DAY = -(10**6)
"""In an array of periods, the place of a cell that has none."""
YEARS = range(1950, 2100)
SERIALS = range(29_221, 73_051)
"""A spreadsheet's numbers for the days of 1980 to 2099."""
STEPS = (1, 7, *range(28, 32), *range(90, 93), 365, 366)
"""The days from one period to the next."""
LONG = (Frequency.QUARTER, Frequency.YEAR)

_FOOTNOTE = re.compile(r" ?([*†]+|[(\[](p|r|e|provisional|note \d+|\d|\d dag(?:en)?)[)\]])$", re.IGNORECASE)
_CLOCK = re.compile(
    r"(?:,? |T)(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?(?: ?(?P<half>[AP])M)? ?"
    r"(?P<zone>Z|UTC|GMT|(?P<sign>[-+])(?P<hours>\d\d)(?::?(?P<minutes>\d\d))?)?$",
    re.IGNORECASE,
)
_AS_AT = re.compile(r"^(as at (the )?)?(end of )?", re.IGNORECASE)
_RANGE = re.compile(r" (?:-|–|to|bis|au|al) |–|(?<=\d{4}-\d\d-\d\d)/")
_TOKEN = re.compile(r"\d+|[^\W\d_]+")
_WEEK_WORDS = words.WEEK.phrases | {"w", "cw", "s", "sem", "v", "u", "sm", "kalw"}
WEEKDAYS = {"monday": 0, "sunday": 6}
_WEEKS_FROM = {"wedw": 2, "thuw": 3, "satw": 5, "sunw": 6}
"""DHIS2 writes `2024SunW1` for a week that starts on Sunday."""
_MONTH_WORDS = words.MONTH.phrases | {"m", "mm"}
_CODE = re.compile(
    r"(\d{4} ?)?((q|t|h|k|hj|kv|quarter|quartal|trimestre|kwartaal) ?0?[1-4]|jj00|[1-4] ?(e|er|st|nd|rd|th)? "
    r"(quarter|quartal|trimestre|kwartaal|halbjahr|halfjaar|semestre))( ?\d{2,4})?"
    r"|(year|jahr|année|jaar) \d{4}|\d{4} a1?"
)
_CODE = re.compile(r"(?:[A-Z]\w*[-_])+(\d{6}|\d{8})")
"""Statistics Austria puts the name of the dimension before each period."""
_FILLERS = frozenset(("st", "nd", "rd", "th", "er", "de", "del", "of", "r", "du"))


class TooFewDates(InputError):
    """More dates may settle what these leave open."""


class Clock(NamedTuple):
    seconds: int
    """Since midnight."""
    offset: int | None
    """Seconds ahead of UTC, or None where no zone is written."""


@dataclass(frozen=True)
class Written:
    """A period's parts as a cell gives them. They need not make a real date."""

    span: Frequency
    parts: tuple[int, int, int]
    """Year, month or week, and day; or, if `orders` is set, three numbers as they stand."""
    month_name: str = ""
    orders: tuple[Order, ...] = ()
    covers: Frequency | None = None
    """Of a range of days that is one week or one month long."""
    weekday: int | None = None
    """Of a numbered week: the day that it starts on, from 0 for Monday, if that is known."""
    year_type: str = ""
    """As in `LongPeriod`."""

    @classmethod
    def of(cls, period: LongPeriod | None) -> "Written | None":
        return period and cls(period.span, (period.year, period.month, 1), year_type=period.year_type)

    def first_day(self, order: Order = "dmy", language: str = "en") -> int | None:
        """The period it starts on, or None if there is no such date."""
        year, month, day = self.parts
        if self.orders:
            year, month, day = (self.parts[order.index(part)] for part in "ymd")
        if self.month_name:
            month = month_number(self.month_name, language) or 0
        if year < 100:
            year += 2000 if year < 70 else 1900
        if year not in YEARS or (self.orders and order not in self.orders):
            return None
        if self.span is Frequency.WEEK:
            start = first_week(year, self.weekday or 0) + 7 * (month - 1)
            return start if month > 0 and start < first_week(year + 1, self.weekday or 0) else None
        try:
            return periods.from_date(date(year, month, day))
        except ValueError:
            return None


def first_week(year: int, weekday: int) -> int:
    """Week 1 holds 4 January, both by ISO 8601 and in the epidemiological calendar, whose weeks start on Sunday."""
    fourth = date(year, 1, 4)
    return periods.from_date(fourth) - (fourth.weekday() - weekday) % 7


def clock(cell: Cell) -> Clock | None:
    """The time of day of a cell that is meant as a date."""
    text = as_text(cell)
    if text.replace(".", "", 1).isdecimal():
        number = _in_seconds(float(text))
        if int(number) in SERIALS:
            return Clock(round(number % 1 * 1440) * 60, None)
        return Clock(int(number) % 86_400, 0) if number > 3e8 else None
    found = _CLOCK.search(text) if ":" in text else None
    if found is None:
        return None
    hour = int(found["hour"]) % 12 + 12 * (found["half"] in "pP") if found["half"] else int(found["hour"])
    offset = (-60 if found["sign"] == "-" else 60) * (60 * int(found["hours"] or 0) + int(found["minutes"] or 0))
    return Clock(3600 * hour + 60 * int(found["minute"]) + int(found["second"] or 0), offset if found["zone"] else None)


def parse_period(cell: Cell, order: Order = "dmy") -> tuple[int, Frequency] | None:
    """A single cell's period, and what it spans as written. A week given by a date comes out as a day."""
    found = written(cell)
    first = found.first_day(order) if found else None
    return None if found is None or first is None else (first, found.span)


@lru_cache(maxsize=16_384)
def written(cell: Cell, weeks: bool = False) -> Written | None:
    """What a cell says, if it has the shape of a period. With `weeks`, `2024-05` is a week and not a month."""
    text = as_text(cell)
    if len(text) > 60:
        return None
    text = _AS_AT.sub("", _CLOCK.sub("", _FOOTNOTE.sub("", text)))
    if len(ends := _RANGE.split(text)) == 2 and (start := written(ends[0], weeks)) and (end := written(ends[1], weeks)):
        return _range(start, end)
    if longer := long_periods.long_period(text):
        return Written.of(longer)
    tokens = _TOKEN.findall(fold(text))
    numbers = [token for token in tokens if token.isdecimal()]
    names = [token for token in tokens if not token.isdecimal() and token not in _FILLERS]
    if not 1 <= len(numbers) <= 3 or len(names) > 2 or max(map(len, numbers)) > 8:
        return None
    if not names:
        return _in_digits(text, numbers, weeks) if tokens[0].isdecimal() else None
    if len(names) == 1 and names[0] in _WEEKS_FROM:
        week = _year_and_number(numbers, Frequency.WEEK)
        return week and replace(week, weekday=_WEEKS_FROM[names[0]])
    if len(names) == 1 and (names[0] in _WEEK_WORDS or names[0] in _MONTH_WORDS):
        return _year_and_number(
            _unpacked(names[0], numbers), Frequency.WEEK if names[0] in _WEEK_WORDS else Frequency.MONTH
        )
    if names == ["m", "d"] and len(numbers) == 3:
        return _in_digits(text, numbers, weeks)
    if names == ["a"] and numbers[0] == "10":  # Statistics Austria's dimension of time
        return _year_and_number(_unpacked("", numbers[1:]), Frequency.MONTH)
    if len(names) == 2 and is_weekday(names[0]):
        names = names[1:]
    if len(names) == 1 and len(numbers) == 3 and is_weekday(names[0]):
        return _in_digits(text, numbers, weeks)
    if len(names) == 1 and month_number(names[0]):
        return _with_month_name(names[0], numbers, tokens[0].isdecimal())
    return None


def _range(start: Written, end: Written) -> Written | None:
    """Several months that make no quarter or year are no period. Other ranges go by their start."""
    first, last = start.first_day(), end.first_day()
    if first is None or last is None or start.span is Frequency.WEEK:
        return start
    after = periods.after(end.span, last)
    opening, closing = periods.to_date(first), periods.to_date(after - 1)
    if opening.day == 1 == periods.to_date(after).day and after > periods.after(Frequency.MONTH, first):
        months = 12 * opening.year + opening.month - 1
        within_a_year = after <= periods.after(Frequency.MONTH, first, 12)
        return Written.of(long_periods.between(months, (opening.month, closing.month))) if within_a_year else None
    covers = (frequency for frequency in (Frequency.WEEK, Frequency.MONTH) if periods.after(frequency, first) == after)
    return replace(start, covers=next(covers, None)) if start.span is Frequency.DAY else start


def in_date_column(cell: Cell, weeks: bool = False) -> Written | None:
    """`written`, for a cell that is meant as a period, so that a bare number can be one too."""
    text = as_text(cell)
    if is_year(text):
        return Written(Frequency.YEAR, (int(text[:4]), 1, 1))
    found = written(text, weeks)
    if found is None and text.replace(".", "", 1).isdecimal():
        return _from_number(float(text), weeks)
    if found is None and (code := _CODE.fullmatch(text)):
        return _from_number(float(code[1]), weeks)
    return found


def _in_seconds(number: float) -> float:
    """JavaScript and ArcGIS count the milliseconds since 1970."""
    return number / 1000 if number > 3e11 else number


def _from_number(number: float, weeks: bool) -> Written | None:
    """A number in a column of periods: 20240304, 202403, a spreadsheet's serial, or the time since 1970."""
    number = _in_seconds(number)
    if not 0 < number < 4e9:
        return None
    whole = int(number)
    if whole in SERIALS or whole > 3e8:
        day = date(1899, 12, 30) + timedelta(whole) if whole in SERIALS else periods.to_date(whole // 86_400)
        return Written(Frequency.DAY, (day.year, day.month, day.day))
    if whole // 10_000 in YEARS:
        return Written(Frequency.DAY, (whole // 10_000, whole // 100 % 100, whole % 100))
    if whole // 100 in YEARS:
        return Written(Frequency.WEEK if weeks else Frequency.MONTH, (whole // 100, whole % 100, 1))
    return None


def lacks_year(text: str) -> bool:
    """`March`, `W05` or `4 Mar`: a period whose year stands elsewhere."""
    return len(text) < 20 and any(map(str.isalpha, text)) and _completes(text)


def is_year(cell: Cell) -> bool:
    text = _FOOTNOTE.sub("", as_text(cell)).removesuffix(".0")
    return len(text) == 4 and text.isdecimal() and int(text) in YEARS


def is_longer_than_month(cell: Cell) -> bool:
    """A year, half-year or quarter, which in a table of shorter periods is a total over time."""
    text = _FOOTNOTE.sub("", as_text(cell))
    yearless = long_periods.quarter_number(text) is not None
    return is_year(text) or yearless or long_periods.is_half_year(text) or is_quarter_or_year(text)


def is_quarter_or_year(cell: Cell) -> bool:
    """A quarter or a year that is written as one, and not as a bare number."""
    found = written(cell)
    return found is not None and found.span in LONG


def _completes(text: str) -> bool:
    found = written(f"{_FOOTNOTE.sub('', text)} 2024")
    # Offices and age groups are called M1 or U18 too.
    short = found is not None and found.span not in LONG and found.parts[0] == 2024
    return short and not re.fullmatch(r"(u|sm|mm) ?\d+", fold(text))


def _unpacked(unit: str, numbers: list[str]) -> list[str]:
    """`KALW-202403` joins year and week, and Statistics Netherlands' `2024W103` puts a 1 before the week."""
    if len(numbers) == 1 and len(numbers[0]) == 6:
        return [numbers[0][:4], numbers[0][4:]]
    if unit == "w" and len(numbers) == 2 and len(numbers[1]) == 3 and numbers[1][0] == "1":
        return [numbers[0], numbers[1][1:]]
    return numbers


def _year_and_number(numbers: list[str], span: Frequency) -> Written | None:
    if len(numbers) != 2:
        return None
    year, number = sorted(numbers, key=len, reverse=True)
    return Written(span, (int(year), int(number), 1)) if len(year) == 4 and len(number) <= 2 else None


def _in_digits(text: str, numbers: list[str], weeks: bool) -> Written | None:
    if len(numbers) != 3:
        return _year_and_number(numbers, Frequency.WEEK if weeks else Frequency.MONTH)
    first, second, third = map(len, numbers)
    parts = (int(numbers[0]), int(numbers[1]), int(numbers[2]))
    if second > 2 or ":" in text:
        return None
    if first == 4 and third <= 2:
        return Written(Frequency.DAY, parts)
    if first <= 2 and third == 4:
        return Written(Frequency.DAY, parts, orders=("dmy", "mdy"))
    if first <= 2 and third == 2:
        return Written(Frequency.DAY, parts, orders=("dmy", "mdy", "ymd"))
    return None


def _with_month_name(name: str, numbers: list[str], number_first: bool) -> Written | None:
    if len(numbers) == 1:
        # `Mar-24` is how a spreadsheet shows a month, and `04-Mar` how it shows a day without its year.
        is_month = len(numbers[0]) == 4 or (len(numbers[0]) == 2 and not number_first)
        return Written(Frequency.MONTH, (int(numbers[0]), 0, 1), name) if is_month else None
    if len(numbers) != 2:
        return None
    year, day = numbers if len(numbers[0]) == 4 else reversed(numbers)
    return Written(Frequency.DAY, (int(year), 0, int(day)), name) if len(day) <= 2 and len(year) in (2, 4) else None
