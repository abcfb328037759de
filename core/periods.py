"""Days, weeks, months, quarters and years. A period is the number of its first day, counted from 1970-01-01.

A week may start on any weekday, as long as one series keeps to it.
"""

import re
from datetime import date, timedelta
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike, NDArray

from forenote.core.calendar import Frequency as Frequency

Days = NDArray[np.int64]

EPOCH = date(1970, 1, 1)
MONDAY = 4
"""1970-01-05, the first Monday."""
_MANY = 2000
_QUARTER = re.compile(r"[0-9]{4}-[Qq][1-4]")


def from_date(day: date) -> int:
    return day.toordinal() - EPOCH.toordinal()


def to_date(period: int) -> date:
    return EPOCH + timedelta(days=int(period))


def parse(text: str) -> int:
    """The period written `2024`, `2024-Q3`, `2024-03` or `2024-03-04`. Raises ValueError."""
    match frequency_of(text):
        case Frequency.YEAR:
            text = f"{text}-01-01"
        case Frequency.QUARTER:
            text = f"{text[:4]}-{3 * int(text[-1]) - 2:02}-01"
        case Frequency.MONTH:
            text = f"{text}-01"
    return from_date(date.fromisoformat(text))


def frequency_of(text: str) -> Frequency:
    """What a written period is, by its form. A week is written as its first day, so it passes for a day."""
    if len(text) == len("2024-03"):
        return Frequency.QUARTER if _QUARTER.fullmatch(text) else Frequency.MONTH
    return Frequency.YEAR if len(text) == len("2024") else Frequency.DAY


def last_day(text: str) -> int:
    """Of the day, month, quarter or year that is written so. Raises ValueError."""
    return after(frequency_of(text), parse(text)) - 1


def ordinal(frequency: Frequency, periods: ArrayLike) -> Days:
    """Number periods so that neighbours differ by one."""
    days = np.asarray(periods, np.int64)
    if frequency.months:
        return _recast(days, "datetime64[D]", "datetime64[M]") // frequency.months
    return days // frequency.days


def _recast(numbers: Days, unit: str, other: str) -> Days:
    """Many numbers that lie close together are looked up, which is ten times quicker than the calendar."""
    if numbers.size > _MANY and 2 * (span := int(np.ptp(numbers)) + 1) < numbers.size:
        first = numbers.min()
        found: Days = _recast(first + np.arange(span), unit, other)[numbers - first]
        return found
    return numbers.astype(unit).astype(other).astype(np.int64)


@lru_cache(maxsize=8192)
def number(frequency: Frequency, period: int) -> int:
    """`ordinal` for one period."""
    if frequency.months:
        day = to_date(period)
        return ((day.year - EPOCH.year) * 12 + day.month - 1) // frequency.months
    return period // frequency.days


def shift(frequency: Frequency, periods: ArrayLike, steps: ArrayLike) -> Days:
    """The periods that lie `steps` later."""
    count = np.asarray(steps, np.int64)
    if frequency.months:
        months = (ordinal(frequency, periods) + count) * frequency.months
        return _recast(np.asarray(months), "datetime64[M]", "datetime64[D]")
    return np.asarray(periods, np.int64) + count * frequency.days


@lru_cache(maxsize=8192)
def after(frequency: Frequency, period: int, steps: int = 1) -> int:
    """`shift` for one period."""
    if frequency.months:
        years, month = divmod((number(frequency, period) + steps) * frequency.months, 12)
        return from_date(date(EPOCH.year + years, month + 1, 1))
    return int(period + steps * frequency.days)


def labels(frequency: Frequency, periods: ArrayLike) -> NDArray[np.str_]:
    """Periods as files have them: `2024`, `2024-Q3`, `2024-03`, or `2024-03-04` for a day or the week from it."""
    distinct, position = np.unique(np.asarray(periods, np.int64), return_inverse=True)
    return np.array([label(frequency, period) for period in distinct.tolist()], np.str_)[position]


@lru_cache(maxsize=8192)
def label(frequency: Frequency, period: int) -> str:
    """`labels` for one period."""
    day = to_date(period)
    return frequency.calendar.written.format(day, (day.month + 2) // 3)


@lru_cache(maxsize=8192)
def in_words(frequency: Frequency, period: int) -> str:
    """`2024`, `2024-Q3`, `March 2024`, `the week of 4 March 2024` or `4 March 2024`."""
    day = to_date(period)
    if frequency.months:
        return f"{day:%B %Y}" if frequency is Frequency.MONTH else label(frequency, period)
    return f"{'the week of ' if frequency is Frequency.WEEK else ''}{day.day} {day:%B %Y}"
