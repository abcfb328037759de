"""Numbers, dates and users' text as people read them, the same in every message, page and report."""

import math
import re
import unicodedata
from collections.abc import Iterable
from datetime import date, datetime, timedelta, tzinfo
from functools import cache, lru_cache
from typing import Self

from babel import Locale, UnknownLocaleError
from babel.dates import format_date, format_timedelta

from forenote.core import countries, periods
from forenote.core.periods import Frequency
from forenote.core.records import Measure, Series
from forenote.reports.language import ENGLISH, _, in_force, ngettext, pgettext

UNKNOWN = "–"
_WRITTEN_AS_IN_FILES = (Frequency.QUARTER, Frequency.YEAR)
_JOINERS = "\u200c\u200d"  # Persian and other scripts need them.
_BREAKING_SPACES = r"[^\S\u00a0\u202f]+"  # Other languages hold a number together with the rest.


class CountRange(float):
    """A sum that is shown by its bounds. As a number it is their middle, so a ratio tells no more than they do."""

    low: float
    high: float

    def __new__(cls, low: float, high: float) -> Self:
        made = super().__new__(cls, (low + high) / 2)
        made.low, made.high = low, high
        return made

    @property
    def is_vague(self) -> bool:
        """It is too wide to be the base of a ratio."""
        return self.high > 1.1 * self.low


def plain(value: object) -> str:
    """One line, without the invisible characters that could reorder or hide text."""
    return visible(re.sub(r"\s+" if in_force() == ENGLISH else _BREAKING_SPACES, " ", str(value)))


def visible(text: str) -> str:
    """Like `plain`, but with its spaces and lines as they are."""
    hidden = (sign for sign in set(text) if unicodedata.category(sign) in ("Cc", "Cf"))
    return text.translate({ord(sign): None for sign in hidden if not sign.isspace() and sign not in _JOINERS})


@cache
def _marks(language: str) -> tuple[dict[int, str], str]:
    """What replaces the English comma and point, and the pattern of a percentage."""
    locale = _locale(language)
    symbols, share = locale.number_symbols["latn"], locale.percent_formats[None]
    return {ord(","): symbols["group"], ord("."): symbols["decimal"]}, f"{share.prefix[0]}{{}}{share.suffix[0]}"


def _local(digits: str) -> str:
    """From a number as English writes it. Babel's own formatting is too slow for a replay."""
    language = in_force()
    return digits if language == ENGLISH else digits.translate(_marks(language)[0])


def _in_percent(digits: str) -> str:
    return _marks(in_force())[1].format(_local(digits))


def number(value: float | None, digits: int = 0) -> str:
    """`1,234`, or a dash where it is unknown."""
    return UNKNOWN if value is None or math.isnan(value) else _local(f"{value:z,.{digits}f}")


def signed(value: float | None, digits: int = 0) -> str:
    """`+1,234`, `−5` or `0`."""
    if value is None or math.isnan(value):
        return UNKNOWN
    return _local(f"{value:+,.{digits}f}").replace("-", "−") if round(value, digits) else "0"


def figure(value: float | None, status: str = "ok") -> str:
    """A published figure. Zero, missing, withheld and partial are four different things."""
    if value is None or math.isnan(value):
        return _("withheld") if status == "withheld" else _("no figure")
    text = _local(f"{value:z,.2f}".rstrip("0").rstrip(".")) if value < 100 else number(value)
    return _("%(figure)s so far") % {"figure": text} if status == "partial" else text


def span(low: float | None, high: float | None) -> str:
    return _("%(low)s to %(high)s") % {"low": number(low), "high": number(high)}


def percent(share: float | None) -> str:
    return UNKNOWN if share is None or math.isnan(share) else _in_percent(f"{share:z,.0%}"[:-1])


def signed_percent(share: float) -> str:
    """`+66%`."""
    return _marks(in_force())[1].format(signed(100 * share))


def rate(value: float | None) -> str:
    """A figure that is in percent already: `70%` or `4.5%`."""
    return UNKNOWN if value is None or math.isnan(value) else _in_percent(f"{value:z,.1f}".removesuffix(".0"))


def points(difference: float, sign: bool = False) -> str:
    """Between two rates: `25 points`, or with its sign `−2.5 points`."""
    amount = (signed(difference, 1) if sign else number(abs(difference), 1)).removesuffix(_local(".0"))
    plural = 1 if round(abs(difference), 1) == 1 else max(2, round(abs(difference)))
    return ngettext("%(amount)s point", "%(amount)s points", plural) % {"amount": amount}


def amount(series: Series, value: float | None) -> str:
    """One of the series' figures."""
    return rate(value) if series.measure is Measure.RATE else number(value)


def chance(share: float) -> str:
    """A forecast is never certain, so this is never 0% or 100%."""
    if share < 0.015:
        return _("%(share)s or less") % {"share": percent(0.01)}
    return _("%(share)s or more") % {"share": percent(0.99)} if share >= 0.985 else percent(share)


def counted(count: float, noun: str, plural: str = "") -> str:
    """`1 row` or `1,234 rows`, for commands and logs, which stay English. Other text takes `ngettext`."""
    text = number(count)
    return f"{text} {noun if text == '1' else plural or noun + 's'}"


def joined(items: Iterable[str]) -> str:
    """`Syria, Iraq and Mali`."""
    given = [item for item in items if item]
    if len(given) < 2:
        return "".join(given)
    return _("%(others)s and %(last)s") % {"others": ", ".join(given[:-1]), "last": given[-1]}


def country(iso2: str) -> str:
    """Its usual name, or the code itself if it is unknown."""
    return str(_locale(in_force()).territories.get(iso2, iso2))


def country_label(label: str) -> str:
    """A label that names a country is translated. In English it stays as its source spells it, and so do codes."""
    code = None if in_force() == ENGLISH or label.isupper() else countries.resolve(label)
    return str(_locale(in_force()).territories.get(code, label)) if code else label


def locale_name() -> str:
    """What the catalogue in force calls its language."""
    # Translators: The code of your language, such as de or pt_BR. It chooses the names of months and weekdays.
    return pgettext("locale", "en")


@cache
def _locale(name: str) -> Locale:
    try:
        return Locale.parse(name)
    except (ValueError, UnknownLocaleError):  # A slip in a catalogue must not cost an alert.
        return Locale("en")


def day(when: date, language: str = "", pattern: str = "") -> str:
    """`4 March 2024`, in the language in force. Users' templates can choose another language or CLDR pattern."""
    return str(format_date(when, pattern or _day_pattern(), locale=language or _locale(locale_name())))


def _day_pattern() -> str:
    # Translators: A date pattern is written in the letters of Unicode CLDR. This one gives 4 March 2024.
    return pgettext("date pattern", "d MMMM y")


@lru_cache(maxsize=8192)
def _first_day(start: int, pattern: str, locale: str) -> str:
    """Cached, because a replay names the same periods in a hundred thousand reasons."""
    return str(format_date(periods.to_date(start), pattern, locale=_locale(locale)))


def period(frequency: Frequency, start: int) -> str:
    """`2024`, `2024-Q3`, `March 2024`, `the week of 4 March 2024` or `4 March 2024`."""
    if frequency in _WRITTEN_AS_IN_FILES:
        return periods.label(Frequency(frequency), start)
    if frequency == "month":
        return _first_day(start, pgettext("date pattern", "MMMM y"), locale_name())
    first = _first_day(start, _day_pattern(), locale_name())
    return _("the week of %(day)s") % {"day": first} if frequency == "week" else first


def short_period(frequency: Frequency | str, start: int | str) -> str:
    """`Mar 2024`, `4 Mar 2024` or `week of 4 Mar 2024`, from a period or its label."""
    start = periods.parse(start) if isinstance(start, str) else start
    if frequency in _WRITTEN_AS_IN_FILES:
        return periods.label(Frequency(frequency), start)
    if frequency == Frequency.MONTH:
        return _first_day(start, pgettext("date pattern", "MMM y"), locale_name())
    first = _first_day(start, pgettext("date pattern", "d MMM y"), locale_name())
    return _("week of %(day)s") % {"day": first} if frequency == Frequency.WEEK else first


def length(frequency: Frequency, count: int) -> str:
    """`7 days` or `1 month`."""
    texts = {
        Frequency.DAY: ngettext("%(count)s day", "%(count)s days", count),
        Frequency.WEEK: ngettext("%(count)s week", "%(count)s weeks", count),
        Frequency.MONTH: ngettext("%(count)s month", "%(count)s months", count),
        Frequency.QUARTER: ngettext("%(count)s quarter", "%(count)s quarters", count),
        Frequency.YEAR: ngettext("%(count)s year", "%(count)s years", count),
    }
    return texts[frequency] % {"count": number(count)}


def window_end(frequency: Frequency, last: int) -> tuple[Frequency, int]:
    """What several periods are said to end with: weeks with their last day, and others with their last period."""
    return (Frequency.DAY, last + 6) if frequency is Frequency.WEEK else (frequency, last)


def moment(instant: datetime, zone: tzinfo) -> str:
    """`4 March 2024, 07:00 CET`, for a message that may be forwarded to another time zone."""
    local = instant.astimezone(zone)
    return _("%(day)s, %(time)s %(zone)s") % {"day": day(local), "time": f"{local:%H:%M}", "zone": f"{local:%Z}"}


def short_moment(instant: datetime, zone: tzinfo) -> str:
    """`4 Mar 2024, 07:00`, for a table."""
    local = instant.astimezone(zone)
    short_day = short_period(Frequency.DAY, periods.from_date(local))
    return _("%(day)s, %(time)s") % {"day": short_day, "time": f"{local:%H:%M}"}


def ago(instant: datetime | None, now: datetime) -> str:
    """`3 days ago`, `in 2 hours`, `just now` or `never`."""
    if instant is None:
        return _("never")
    if abs(instant - now) < timedelta(minutes=1):
        return _("just now")
    distance = format_timedelta(instant - now, threshold=1.5, add_direction=True, locale=_locale(locale_name()))
    # Translators: Such as "3 days ago", and in your language already. Most languages leave this as it is.
    return pgettext("time from now", "%(distance)s") % {"distance": distance}
