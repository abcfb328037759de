"""Numbers, dates and users' text as people read them, the same in every message, page and report."""

import math
import re
import unicodedata
from collections.abc import Iterable
from datetime import date, datetime, timedelta, tzinfo

from babel.dates import format_date, format_timedelta

from forenote.core import periods
from forenote.core.periods import Frequency

UNKNOWN = "–"
_JOINERS = "\u200c\u200d"  # Persian and other scripts need them.


def plain(value: object) -> str:
    """One line, without the invisible characters that could reorder or hide text."""
    text = re.sub(r"\s+", " ", str(value))
    return "".join(sign for sign in text if unicodedata.category(sign) not in ("Cc", "Cf") or sign in _JOINERS)


def number(value: float | None, digits: int = 0) -> str:
    """`1,234`, or a dash where it is unknown."""
    return UNKNOWN if value is None or math.isnan(value) else f"{value:z,.{digits}f}"


def signed(value: float | None, digits: int = 0) -> str:
    """`+1,234`, `−5` or `0`."""
    if value is None or math.isnan(value):
        return UNKNOWN
    return f"{value:+,.{digits}f}".replace("-", "−") if round(value, digits) else "0"


def figure(value: float | None, status: str = "ok") -> str:
    """A published figure. Zero, missing, withheld and partial are four different things."""
    if value is None or math.isnan(value):
        return "withheld" if status == "withheld" else "no figure"
    text = number(value, 2).rstrip("0").rstrip(".") if value < 100 else number(value)
    return f"{text} so far" if status == "partial" else text


def span(low: float | None, high: float | None) -> str:
    return f"{number(low)} to {number(high)}"


def percent(share: float | None) -> str:
    return UNKNOWN if share is None or math.isnan(share) else f"{share:z,.0%}"


def chance(share: float) -> str:
    """A forecast is never certain, so this is never 0% or 100%."""
    return "1% or less" if share < 0.015 else "99% or more" if share >= 0.985 else percent(share)


def counted(count: float, noun: str, plural: str = "") -> str:
    """`1 row` or `1,234 rows`."""
    text = number(count)
    return f"{text} {noun if text == '1' else plural or noun + 's'}"


def joined(items: Iterable[str]) -> str:
    """`Syria, Iraq and Mali`."""
    given = list(items)
    return " and ".join(filter(None, [", ".join(given[:-1]), *given[-1:]]))


def day(when: date, language: str = "en_GB", pattern: str = "d MMMM y") -> str:
    """`4 March 2024`. Users' templates choose another language or CLDR pattern."""
    return str(format_date(when, pattern, locale=language))


period = periods.in_words


def short_period(frequency: Frequency | str, start: int | str) -> str:
    """`Mar 2024`, `4 Mar 2024` or `week of 4 Mar 2024`, from a period or its label."""
    first = periods.to_date(periods.parse(start) if isinstance(start, str) else start)
    if frequency == Frequency.MONTH:
        return f"{first:%b %Y}"
    return f"{'week of ' if frequency == Frequency.WEEK else ''}{first.day} {first:%b %Y}"


def moment(instant: datetime, zone: tzinfo) -> str:
    """`4 March 2024, 07:00 CET`, for a message that may be forwarded to another time zone."""
    local = instant.astimezone(zone)
    return f"{local.day} {local:%B %Y, %H:%M %Z}"


def short_moment(instant: datetime, zone: tzinfo) -> str:
    """`4 Mar 2024, 07:00`, for a table."""
    local = instant.astimezone(zone)
    return f"{local.day} {local:%b %Y, %H:%M}"


def ago(instant: datetime | None, now: datetime) -> str:
    """`3 days ago`, `in 2 hours`, `just now` or `never`."""
    if instant is None:
        return "never"
    if abs(instant - now) < timedelta(minutes=1):
        return "just now"
    return format_timedelta(instant - now, threshold=1.5, add_direction=True, locale="en")
