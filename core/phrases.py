"""Text that is stored now and read later, perhaps in another language.

A phrase is its English wording, for commands, logs and the API. It also keeps the facts from which
`reports.phrases.said` words it for a reader. Any other operation on it gives a plain string, which stays English.

>>> ngettext("%(count)s figure is gone.", "%(count)s figures are gone.", 1200)
'1,200 figures are gone.'
"""

from collections.abc import Iterable
from typing import Any

from forenote.core import periods
from forenote.core.periods import Frequency

Facts = str | list[Any]
"""As JSON: a text that no language changes, or a kind of phrase followed by what it is made of. They are stored."""


class Phrase(str):
    facts: Facts


def of(english: str, facts: Facts | None) -> str:
    """Without facts, as in a row that was stored before they were kept, it is a plain string."""
    if not facts:
        return english
    phrase = Phrase(english)
    phrase.facts = facts
    return phrase


def facts_of(text: str | None) -> Facts | None:
    return text.facts if isinstance(text, Phrase) else None


def gettext(text: str, /, **places: str) -> str:
    """Named as in the standard library, so that its text is gathered for translators."""
    return of(text % places, ["text", text, _places(places)])


def ngettext(singular: str, plural: str, count: int, /, **places: str) -> str:
    """The place `count` is filled in unless it is given."""
    places.setdefault("count", number(count))
    return of((singular if count == 1 else plural) % places, ["plural", singular, plural, count, _places(places)])


def number(value: float) -> str:
    return of(f"{value:z,.0f}", ["number", float(value)])


def period(frequency: Frequency, start: int) -> str:
    return of(periods.in_words(frequency, start), ["period", frequency.value, int(start)])


def weekday(day: int) -> str:
    return of(f"{periods.to_date(day):%A}", ["weekday", int(day)])


def title(text: str) -> str:
    """Of a series."""
    return of(text, ["title", str(text)])


def join(between: str, texts: Iterable[str | None]) -> str:
    """Leaves out those that are empty."""
    given = [text for text in texts if text]
    return of(between.join(given), ["join", between, [facts_of(text) or str(text) for text in given]]) if given else ""


def listed(texts: Iterable[str]) -> str:
    """`Syria, Iraq and Mali`."""
    *others, last = texts
    return gettext("%(others)s and %(last)s", others=join(", ", others), last=last) if others else last


def _places(places: dict[str, str]) -> dict[str, Facts]:
    return {name: facts_of(text) or str(text) for name, text in places.items()}
