"""Words a stored phrase in the language in force, and makes the kinds of phrase that core cannot word."""

from collections.abc import Callable
from datetime import date, datetime, timedelta, timezone, tzinfo
from gettext import NullTranslations
from typing import TYPE_CHECKING, Any

from forenote.core import country_labels, periods, phrases
from forenote.core.periods import Frequency
from forenote.core.phrases import Facts
from forenote.core.records import Series
from forenote.reports import language, words
from forenote.reports.language import _, ngettext, translated
from forenote.reports.reasons import window_in_words
from forenote.reports.titles import in_language, name_of

if TYPE_CHECKING:  # Masking imports the charts, whose captions import this module.
    from jinja2 import Environment

    from forenote.reports.masking import Mask


def said(text: str | Exception) -> str:
    """A phrase, or an error that was raised with one. A plain string stays as it is."""
    text = phrases.text_of(text) if isinstance(text, Exception) else text
    return _word(phrases.facts_of(text) or text)


def place_in(text: str, place: str) -> str | None:
    """What first fills a place of this name in a phrase, in the language in force. None for a plain string."""
    waiting = [phrases.facts_of(text)]
    while waiting:
        match waiting.pop(0):
            case ["text" | "plural", *_texts, places]:
                if place in places:
                    return _word(places[place])
            case ["join", _between, parts]:
                waiting += parts
    return None


def install(environment: "Environment") -> None:
    """Gives a page's templates the languages. They then word each phrase that they print or put in a text."""

    def worded(value: Any) -> Any:
        return said(value) if isinstance(value, phrases.Phrase) else value

    language.install(environment, worded)
    environment.finalize = worded


def name(series: Series) -> str:
    with translated(NullTranslations()):
        text = name_of(series)
    return phrases.title(text, country_labels.positions(series, text))


def shown(mask: "Mask", value: float) -> str:
    """As `mask.show`. Its facts hold no more than its text does."""
    if mask.is_of_rate:
        return _made("rate", float(value))
    if isinstance(value, words.CountRange):
        return phrases.join("–", map(phrases.number, (value.low, value.high)))
    return mask.show(value) if mask.hides(value) else phrases.number(value)


def exactly(value: float | None) -> str:
    """A figure with the decimals that it has."""
    return _made("figure", None if value is None else float(value))


def moment(instant: datetime, zone: tzinfo) -> str:
    local = instant.astimezone(zone)
    return _made("moment", local.isoformat(), f"{local:%Z}")


def percent(share: float) -> str:
    return _made("percent", float(share))


def window(frequency: Frequency, last: int, width: int) -> str:
    return _made("window", frequency.value, int(last), int(width))


def _made(*facts: Any) -> str:
    with translated(NullTranslations()):
        return phrases.of(_word([*facts]), [*facts])


def _word(facts: Facts) -> str:
    return facts if isinstance(facts, str) else _KINDS[facts[0]](*facts[1:])


def _filled(text: str, places: dict[str, Facts]) -> str:
    return text % {place: _word(facts) for place, facts in places.items()}


def _moment(written: str, zone: str) -> str:
    local = datetime.fromisoformat(written)
    return words.moment(local, timezone(local.utcoffset() or timedelta(), zone))


_KINDS: dict[str, Callable[..., str]] = {
    "text": lambda text, places: _filled(_(text), places),
    "plural": lambda singular, plural, count, places: _filled(ngettext(singular, plural, count), places),
    "join": lambda between, parts: between.join(map(_word, parts)),
    "number": words.number,
    "figure": words.figure,
    "rate": words.rate,
    "percent": words.percent,
    "title": lambda title, *countries: in_language(title, countries),
    "period": lambda frequency, start: words.period(Frequency(frequency), start),
    "window": lambda frequency, last, width: window_in_words(Frequency(frequency), last, width),
    "weekday": lambda day: words.day(periods.to_date(day), pattern="EEEE"),
    "month": lambda month: words.day(date(2000, month, 1), pattern="LLLL"),
    "moment": _moment,
}
