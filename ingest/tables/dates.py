"""One cell as a day, a week or a month, with the CLDR's names of months. `timeline` settles what only a column can."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cache
from typing import Literal, NamedTuple

from babel import Locale

from forenote.core import periods
from forenote.core.countries import LANGUAGES, fold
from forenote.core.errors import InputError
from forenote.core.periods import Frequency
from forenote.ingest.tables import words
from forenote.ingest.tables.counts import Cell, as_text

Order = Literal["dmy", "mdy", "ymd"]

NO_DAY = -(10**6)
"""In an array of periods, the place of a cell that has none."""
YEARS = range(1950, 2100)
SERIALS = range(29_221, 73_051)
"""A spreadsheet's numbers for the days of 1980 to 2099."""

_FOOTNOTE = re.compile(r" ?([*†]+|[(\[](p|r|e|provisional|note \d+|\d|\d dag(?:en)?)[)\]])$", re.IGNORECASE)
_CLOCK = re.compile(
    r"(?:,? |T)(?P<hour>\d{1,2}):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,]\d+)?)?(?: ?(?P<half>[AP])M)? ?"
    r"(?P<zone>Z|UTC|GMT|(?P<sign>[-+])(?P<hours>\d\d)(?::?(?P<minutes>\d\d))?)?$",
    re.IGNORECASE,
)
_RANGE = re.compile(r" (?:-|–|to|bis|au|al) |–|(?<=\d{4}-\d\d-\d\d)/")
_TOKEN = re.compile(r"\d+|[^\W\d_]+")
_WEEK_WORDS = words.WEEK.phrases | {"w", "cw", "s", "sem", "v", "u", "sm", "kalw"}
WEEKDAYS = {"monday": 0, "sunday": 6}
_WEEKS_FROM = {"wedw": 2, "thuw": 3, "satw": 5, "sunw": 6}
"""DHIS2 writes `2024SunW1` for a week that starts on Sunday."""
_MONTH_WORDS = words.MONTH.phrases | {"m", "mm"}
_LONGER_CODE = re.compile(
    r"(\d{4} ?)?((q|t|h|k|hj|kv|quarter|quartal|trimestre|kwartaal) ?0?[1-4]|jj00|[1-4] ?(e|er|st|nd|rd|th)? "
    r"(quarter|quartal|trimestre|kwartaal|halbjahr|halfjaar|semestre))( ?\d{2,4})?"
    r"|(year|jahr|année|jaar) \d{4}|\d{4} a1?"
)
_CODE = re.compile(r"(?:[A-Z]\w*[-_])+(\d{6}|\d{8})")
"""Statistics Austria puts the name of the dimension before each period."""
_LONGER = (Frequency.WEEK, Frequency.MONTH)
_FILLERS = frozenset(("st", "nd", "rd", "th", "er", "de", "del", "of", "r", "du"))
# Abbreviations in daily use that the CLDR lacks.
_ALSO = {"en": {"sept": 9}, "de": {"mrz": 3, "maerz": 3, "janner": 1}, "fr": {"fev": 2}, "es": {"sep": 9}}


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
        number = float(text)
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


def written(cell: Cell, weeks: bool = False) -> Written | None:
    """What a cell says, if it has the shape of a period. With `weeks`, `2024-05` is a week and not a month."""
    text = as_text(cell)
    if len(text) > 60:
        return None
    text = _CLOCK.sub("", _FOOTNOTE.sub("", text))
    if len(ends := _RANGE.split(text)) == 2 and (start := written(ends[0], weeks)) and (end := written(ends[1], weeks)):
        first, last = start.first_day(), end.first_day()
        if start.span is not Frequency.DAY or first is None or last is None:
            return start
        return replace(
            start,
            covers=next((frequency for frequency in _LONGER if periods.after(frequency, first) == last + 1), None),
        )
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


def in_date_column(cell: Cell, weeks: bool = False) -> Written | None:
    """`written`, for a cell that is meant as a period, so that a bare number can be one too."""
    text = as_text(cell)
    found = written(text, weeks)
    if found is None and text.replace(".", "", 1).isdecimal():
        return _from_number(float(text), weeks)
    if found is None and (code := _CODE.fullmatch(text)):
        return _from_number(float(code[1]), weeks)
    return found


def _from_number(number: float, weeks: bool) -> Written | None:
    """A number in a column of periods: 20240304, 202403, a spreadsheet's serial, or seconds since 1970."""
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


def is_longer_period(cell: Cell) -> bool:
    """A year, half-year or quarter, which in a table of shorter periods is a total over time."""
    return is_year(cell) or bool(_LONGER_CODE.fullmatch(fold(as_text(cell))))


def _completes(text: str) -> bool:
    found = written(f"{_FOOTNOTE.sub('', text)} 2024")
    # Offices and age groups are called M1 or U18 too.
    return found is not None and found.parts[0] == 2024 and not re.fullmatch(r"(u|sm|mm) ?\d+", fold(text))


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


@cache
def _names(language: str) -> dict[str, int]:
    months = Locale(language).months
    found = {
        fold(text).removeprefix("de "): number
        for context in ("format", "stand-alone")
        for width in ("wide", "abbreviated")
        for number, text in months[context][width].items()
    }
    return {word: number for word, number in found.items() if word.isalpha()} | _ALSO.get(language, {})


@cache
def _all_names() -> dict[str, int]:
    return {word: number for language in reversed(LANGUAGES) for word, number in _names(language).items()}


@cache
def _weekdays() -> frozenset[str]:
    return frozenset(
        fold(text)
        for language in LANGUAGES
        for width in ("wide", "abbreviated")
        for text in Locale(language).days["format"][width].values()
    )


def month_number(word: str, language: str = "en") -> int | None:
    """The month that a folded word names in this language, or else in any."""
    return _names(language).get(word) or _all_names().get(word)


def is_weekday(word: str) -> bool:
    return word in _weekdays()


def language_of(words: Iterable[str]) -> str:
    """The language that knows most of these names: `listopad` is November in Polish, October in Croatian."""
    distinct = set(words)
    if distinct <= _names("en").keys():
        return "en"
    return Counter({language: len(distinct & _names(language).keys()) for language in LANGUAGES}).most_common(1)[0][0]
