"""What a scenario's words mean among the tables' labels. A label is taken as it is written, with no patterns."""

import difflib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from forenote.core import countries, phrases
from forenote.core.errors import InputError
from forenote.core.phrases import gettext
from forenote.core.records import Bools, Series
from forenote.core.whatif import Node
from forenote.forecasting.places import Places, columns_of, label, origin_column

SUGGESTED = 3
LISTED = 12
"""With no near label, all are named if they are no more than this."""


@dataclass(frozen=True)
class Named:
    """The series that have a label."""

    label: str
    """As its table spells it."""
    rows: Bools
    """Over the rows of all the tables."""
    is_place: bool


def series_named(tables: Sequence[Places], text: str) -> Named:
    """`text` is LABEL=VALUE, where both may hold = themselves. `origin` and `place` stand for those two columns.

    An origin is found in all tables. A place is that of the first table that has it.
    """
    rows = [np.zeros(len(table.rows), bool) for table in tables]
    found: list[tuple[str, bool]] = []
    offered: dict[str, set[str]] = {}
    for at, table in enumerate(tables):
        for column, value in _readings(table.series, text, table.column):
            own = [label(series, column) for series in table.series]
            same, is_place = spellings(value, set(own)), column == table.column
            offered[value] = offered.get(value, set()) | set(own)
            if same and not (found and (is_place or found[0][1])):
                rows[at] |= np.isin(own, same)
                found.append((same[0], is_place))
    if found:
        return Named(found[0][0], np.concatenate(rows), found[0][1])
    if offered:
        raise unknown(*next(iter(offered.items())))
    columns = {column for table in tables for column in columns_of(table.series)}
    raise unknown(text.partition("=")[0].strip(), columns)


def place_named(tables: Sequence[Places], text: str) -> Named:
    if not (named := series_named(tables, text)).is_place:
        problem = gettext("Only a place can be closed, and “%(label)s” is none. Scale it by 0.", label=named.label)
        raise InputError(problem)
    return named


def column_closed(series: Sequence[Series], texts: Sequence[str]) -> str | None:
    """The first column, other than the origins', of which one of these closes a label. It then holds the places."""
    for column, value in (reading for text in texts for reading in _readings(series, text)):
        if column != origin_column(series) and spellings(value, {label(member, column) for member in series}):
            return column
    return None


def _readings(series: Sequence[Series], text: str, places: str = "") -> Iterator[tuple[str, str]]:
    """Each way to cut the text into a column of these series and a value."""
    aliases = {"origin": origin_column(series), "place": places}
    columns = aliases | {column.casefold(): column for column in columns_of(series)}
    for at in (at for at, sign in enumerate(text) if sign == "="):
        if column := columns.get(text[:at].strip().casefold()):
            yield column, text[at + 1 :].strip()


def node_named(nodes: Sequence[Node], text: str) -> int:
    """By its place, or as `SOURCE: PLACE` where several sources have that place."""
    for names in ([node.name for node in nodes], [f"{node.source}: {node.place}" for node in nodes]):
        if same := spellings(text, set(names)):
            return names.index(same[0])
    raise unknown(text, {node.name for node in nodes})


def spellings(value: str, labels: Collection[str]) -> list[str]:
    """The label itself, or else those that differ only in case, or else all names and codes of that country."""
    if (value := value.strip()) in labels:
        return [value]
    code = countries.resolve(value)
    same = [text for text in labels if text.casefold() == value.casefold()]
    return sorted(same or (text for text in labels if code and countries.resolve(text) == code))


def unknown(value: str, labels: Collection[str]) -> InputError:
    if near := _nearest(value, labels):
        return InputError(
            gettext("There is no “%(label)s”. The nearest: %(labels)s.", label=value, labels=_quoted(near))
        )
    if 0 < len(labels) <= LISTED:
        return InputError(
            gettext("There is no “%(label)s”. There are: %(labels)s.", label=value, labels=_quoted(sorted(labels)))
        )
    return InputError(gettext("There is no “%(label)s”, and nothing like it.", label=value))


def _nearest(value: str, labels: Collection[str]) -> list[str]:
    """Labels that hold the value come first. A country's code is also as near as its name."""
    wanted, scores = countries.fold(value), {}
    meant = countries.countries_meant(value)
    for text in sorted(labels):
        code = countries.resolve(text)
        names = {countries.fold(text), countries.fold(countries.name(code) if code else text)}
        scores[text] = max(
            difflib.SequenceMatcher(None, wanted, name).ratio() + (len(wanted) > 2 and wanted in name) + (code in meant)
            for name in names
        )
    best = sorted(scores, key=lambda text: -scores[text])[:SUGGESTED]
    return [text for text in best if scores[text] >= max(0.5, 0.85 * scores[best[0]])]


def _quoted(labels: Sequence[str]) -> str:
    return phrases.join(", ", (gettext("“%(label)s”", label=text) for text in labels))
