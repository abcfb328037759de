"""Labels to series: one spelling for each, which are totals, and which name a country."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from forenote.core import phrases, vocabulary
from forenote.core.countries import name, resolve
from forenote.core.phrases import gettext
from forenote.core.records import Bools, Series
from forenote.ingest.tables import words
from forenote.ingest.tables.counts import as_text
from forenote.ingest.tables.table import Column
from forenote.ingest.tables.totals import Label, labels_by_column, named_totals

_FOOTNOTE = re.compile(r" ?([(\[](note )?\d{1,2}[)\]]|[¹²³\u2074-\u2079]+)$")


def spelling_key(label: str, countries: bool) -> str:
    """The same for two spellings of one label. Signs count, since `<18` is not `>18`."""
    named = (countries or len(label) > 3) and _country(label)
    return named or label.casefold().rstrip(".")


def holds_countries(column: Column) -> bool:
    return column.mostly_such(lambda cell: resolve(as_text(cell)))


def names_countries(header: str, labels: Iterable[str]) -> bool:
    """Only in such a column may a code stand for a country: elsewhere, `FRA` and `FR` can be two offices."""
    distinct = set(labels)
    said = (vocabulary.ORIGIN | words.PLACE).within(header)
    return said or 2 * sum(resolve(label) is not None for label in distinct) > len(distinct)


def country_columns(series: Iterable[Series]) -> set[str]:
    return {column for column, labels in labels_by_column(series).items() if names_countries(column, labels)}


def merge_spellings(column: Column, reported: Bools) -> tuple[Column, list[str]]:
    """Give each label the spelling that most of the `reported` entries have, and say which were joined."""
    countries = names_countries(column.name, column.texts)
    usual: dict[str, str] = {}
    keys = [spelling_key(text, countries) for text in column.texts]
    if len(set(keys)) == len(keys) and column.texts == column.cells:
        return column, []
    uses = np.bincount(column.codes[reported], minlength=len(column.cells))

    def oddness(text: str) -> tuple[bool, bool]:
        return countries and text != name(resolve(text) or ""), text.isupper()

    for *_, text in sorted(zip((-uses).tolist(), map(oddness, column.texts), column.texts, strict=True)):
        usual.setdefault(spelling_key(text, countries), text)
    chosen = [usual[key] for key in keys]
    joined = sorted(
        gettext('"%(given)s" as "%(spelling)s"', given=text, spelling=spelling)
        for text, spelling in zip(column.texts, chosen, strict=True)
        if text != spelling
    )
    read = phrases.join(", ", joined[:10])
    if len(joined) > 10:
        read = gettext("%(read)s, and %(number)s more", read=read, number=len(joined) - 10)
    notes = [gettext('Under "%(column)s", read %(read)s.', column=column.name, read=read)] if joined else []
    return Column.from_cells(column.name, chosen, column.codes), notes


def describe(series: Sequence[Series], totals: set[Label] | None = None) -> list[Series]:
    """Mark totals, and set the countries of origin and of reporting where a column's name says which it holds."""
    summing = named_totals(series) if totals is None else totals
    columns = list(dict.fromkeys(column for member in series for column, _ in member.labels))
    origins = [column for column in columns if vocabulary.ORIGIN.within(column)]
    places = [column for column in columns if words.PLACE.within(column) and column not in origins]

    def described(member: Series) -> Series:
        labels = dict(member.labels)
        origin, place = (
            next(filter(None, (_country(labels.get(name, "")) for name in among)), None) for among in (origins, places)
        )
        total = not summing.isdisjoint(member.labels)
        # A series that stays as it is keeps its id, which is slow to work out.
        same = (origin, place, total) == (member.origin, member.place, member.total)
        return member if same else replace(member, origin=origin, place=place, total=total)

    return [described(member) for member in series]


@lru_cache(maxsize=16_384)
def _country(label: str) -> str | None:
    return resolve(_FOOTNOTE.sub("", label))
