"""Text that is stored now and read later, perhaps in another language.

A phrase is its English wording, for commands, logs and the API. It also keeps the facts from which
`reports.phrases.said` words it for a reader. Any other operation on it, such as `+` or an f-string, gives a plain
string, which stays English.

>>> ngettext("%(count)s figure is gone.", "%(count)s figures are gone.", 1200)
'1,200 figures are gone.'
"""

from collections.abc import Iterable, Sequence
from datetime import date
from typing import Any

from forenote.core.calendar import Frequency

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


def text_of(value: object) -> str:
    """As `str`, but a phrase stays one, and so does that of an error which was raised with one."""
    if isinstance(value, Exception) and len(value.args) == 1 and isinstance(value.args[0], Phrase):
        return value.args[0]
    return value if isinstance(value, Phrase) else str(value)


def restored(texts: Sequence[str], facts: Sequence[Facts | None] | None) -> list[str]:
    """Several texts whose facts were stored as one list."""
    return [of(*pair) for pair in zip(texts, facts, strict=True)] if facts else list(texts)


def packed(text: str) -> list[Any]:
    """As JSON, from which `of(*packed)` makes it again."""
    return [text, facts_of(text)]


def gettext(text: str, /, **places: object) -> str:
    """Named as in the standard library, so that its text is gathered for translators."""
    return of(text % places, ["text", text, _places(places)])


def ngettext(singular: str, plural: str, count: int, /, **places: object) -> str:
    """The place `count` is filled in unless it is given."""
    places.setdefault("count", number(count))
    return of((singular if count == 1 else plural) % places, ["plural", singular, plural, int(count), _places(places)])


def N_(text: str) -> str:
    """Marks a text that is given to `gettext` later."""
    return text


def number(value: float) -> str:
    return of(f"{value:z,.0f}", ["number", float(value)])


def period(frequency: Frequency, start: int) -> str:
    from forenote.core import periods  # Every command imports this module with the errors, and numpy is slow to load.

    return of(periods.in_words(frequency, start), ["period", frequency.value, int(start)])


def weekday(day: int) -> str:
    from forenote.core import periods

    return of(f"{periods.to_date(day):%A}", ["weekday", int(day)])


def month_name(month: int) -> str:
    """From 1 for January."""
    return of(f"{date(2000, month, 1):%B}", ["month", int(month)])


def title(text: str, countries: Sequence[int] = ()) -> str:
    """Of a series. `countries` says which of its parts are countries: see `core.country_labels`."""
    return of(text, ["title", str(text), *countries])


def unit(frequency: Frequency) -> str:
    """`week`. Translators place it where its gender does not matter."""
    return _UNITS[frequency][0]


def units(frequency: Frequency) -> str:
    return _UNITS[frequency][1]


def about(subject: object, text: object) -> str:
    """`row 7: it has no date`, or the text alone if there is no subject."""
    return gettext("%(subject)s: %(text)s", subject=subject, text=text) if subject else text_of(text)


def sentence(text: str) -> str:
    """With a full stop, unless it has its closing mark."""
    return text if text.endswith((".", "?")) else join("", [text, "."])


def join(between: str, texts: Iterable[str | None]) -> str:
    """Leaves out those that are empty."""
    given = [text for text in texts if text]
    return of(between.join(given), ["join", between, [facts_of(text) or str(text) for text in given]]) if given else ""


def listed(texts: Iterable[str]) -> str:
    """`Syria, Iraq and Mali`."""
    *others, last = texts
    return gettext("%(others)s and %(last)s", others=join(", ", others), last=last) if others else last


def either(texts: Iterable[str]) -> str:
    """`Syria or Iraq or Mali`."""
    first, *rest = [*texts] or [""]
    return gettext("%(one)s or %(other)s", one=first, other=either(rest)) if rest else first


def replaced(text: str, place: str, new: str) -> str:
    """With `new` wherever a place was filled with exactly that."""

    def within(facts: Any) -> Any:
        if isinstance(facts, dict):
            return {name: within(own) for name, own in facts.items()}
        if isinstance(facts, list):
            return list(map(within, facts))
        return (facts_of(new) or new) if facts == place else facts

    return of(text.replace(place, new), within(facts_of(text)))


def _places(places: dict[str, object]) -> dict[str, Facts]:
    return {name: facts_of(text := text_of(value)) or text for name, value in places.items()}


_UNITS = {
    Frequency.DAY: (gettext("day"), gettext("days")),
    Frequency.WEEK: (gettext("week"), gettext("weeks")),
    Frequency.MONTH: (gettext("month"), gettext("months")),
    Frequency.QUARTER: (gettext("quarter"), gettext("quarters")),
    Frequency.YEAR: (gettext("year"), gettext("years")),
}
