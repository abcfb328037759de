"""Which words of a series' title are countries. An office called Georgia is none, so the column has to say it."""

from collections import defaultdict
from dataclasses import replace

from forenote.core import countries, phrases, vocabulary
from forenote.core.records import Series
from forenote.core.vocabulary import Words

_COUNTRY = Words.of(
    "country, countries, member state, geo, pays, land, länder, staat, país, países, paese, kraj, sending, receiving"
)


def positions(series: Series, title: str) -> list[int]:
    """Of the countries among the parts of its title, or of any name that has its labels in their order."""
    is_country = defaultdict(list)
    for label in series.labels:
        word = replace(series, indicator="", labels=(label,), derived=False).title
        is_country[word].append(_holds_countries(series, *label))
    return [at for at, word in enumerate(title.split(" · ")) if is_country[word] and is_country[word].pop(0)]


def titled(series: Series) -> str:
    """Its title as a phrase."""
    return phrases.title(series.title, positions(series, series.title))


def _holds_countries(series: Series, column: str, label: str) -> bool:
    if vocabulary.ORIGIN.within(column) or _COUNTRY.within(column):
        return True
    # A publisher or a setting can say it of a column with any name.
    has_origin_column = any(vocabulary.ORIGIN.within(name) for name, _label in series.labels)
    known = {series.place, None if has_origin_column else series.origin} - {None}
    return bool(known) and countries.resolve(label) in known
