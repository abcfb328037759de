"""The names of months and weekdays, from the CLDR."""

from collections import Counter
from collections.abc import Iterable
from functools import cache

from babel import Locale

from forenote.core.countries import LANGUAGES, fold

ENGLISH_MONTHS = tuple(Locale("en").months["format"]["wide"][number] for number in range(1, 13))
# Abbreviations in daily use that the CLDR lacks.
_ALSO = {"en": {"sept": 9}, "de": {"mrz": 3, "maerz": 3, "janner": 1}, "fr": {"fev": 2}, "es": {"sep": 9}}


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
