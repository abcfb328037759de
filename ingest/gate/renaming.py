"""Columns and labels that a release names differently: finding them, and applying the new names."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from forenote.core import phrases
from forenote.core.records import Observations, Series
from forenote.ingest.spellings import adopt_spellings

_CODE_PAGES = (
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1257", "koi8-r", "koi8-u", "cp852", "cp866"),
    *("iso8859-2", "iso8859-4", "iso8859-5", "iso8859-7", "iso8859-9", "iso8859-13", "iso8859-16"),
)
_TELLING_FIGURES = 8
"""A series is looked for by this many of its largest figures."""
_ALIKE_FIGURES, _ALIKE_SHARE = 3, 0.7
"""An old and a new series are the same if at least this many, and this share, of their figures above zero agree."""


@dataclass(frozen=True, order=True)
class Rename:
    column: str
    """The label's column, by its old name. Empty where a column itself is renamed, be it of labels or of counts."""
    old: str
    new: str

    def __str__(self) -> str:
        return str(self.phrase)

    @property
    def phrase(self) -> str:
        if self.column:
            return phrases.gettext(
                '%(column)s "%(old)s" is now "%(new)s"', column=self.column, old=self.old, new=self.new
            )
        return phrases.gettext('the column "%(old)s" is now "%(new)s"', old=self.old, new=self.new)


def listed(renames: Sequence[Rename], most: int = 3) -> str:
    more = phrases.gettext("and %(count)s more", count=phrases.number(len(renames) - most)) if renames[most:] else ""
    return phrases.join("; ", [*(rename.phrase for rename in renames[:most]), more])


def renamed(series: Sequence[Series], renames: Iterable[Rename]) -> list[Series]:
    """Each series under its new names."""
    words = {(rename.column, rename.old): rename.new for rename in renames}
    return [
        replace(
            member,
            indicator=words.get(("", member.indicator), member.indicator),
            labels=tuple(
                (words.get(("", column), column), words.get((column, label), label)) for column, label in member.labels
            ),
        )
        for member in series
    ]


def under_old_names(given: Observations, known: Sequence[Series], renames: Iterable[Rename]) -> Observations:
    """Its series as the known ones that these renames would turn into them."""
    former = dict(zip((series.key for series in renamed(known, renames)), known, strict=True))
    return given.renamed([former.get(series.key, series) for series in given.series])


def meant(old: str, new: str, known: Sequence[Series], given: Sequence[Series]) -> list[Rename]:
    """What an analyst means by saying that `old` is now `new`. Empty if the tables do not bear it out."""
    before, now = _words(known), _words(given)
    if ("", old) in before:
        return [Rename("", old, new)] if ("", new) in now else []
    columns = {column for column, word in before if word == old}
    in_given = {column for column, word in now if word == new and column}
    return [Rename(column, old, new) for column in sorted(columns & in_given or columns) if in_given]


def as_stored(given: Observations, known: Sequence[Series], guessed: bool = True) -> Observations:
    """Under the stored names, where they differ in spelling, punctuation or a `guessed` code page alone.

    The guess can change with a file's words, and must not split its series.
    """
    twins = _twins(known, given.series, _unpunctuated) + (_twins(known, given.series, _in_bytes) if guessed else [])
    if stored := {rename.new: rename.old for rename in twins}:
        back = [Rename(column, word, stored[word]) for column, word in _words(given.series) if word in stored]
        given = given.renamed(renamed(given.series, back))
    return adopt_spellings(given, known)


def shape(series: Series) -> tuple[str, ...]:
    """The names of the columns that a series comes from."""
    return series.indicator, *sorted(column for column, _ in series.labels)


def by_columns(known: Sequence[Series], given: Sequence[Series]) -> list[Rename]:
    """Where just one column of counts, or of labels, has given way to another."""
    counts = [{series.indicator for series in each} for each in (known, given)]
    labels = [{column for series in each for column, _ in series.labels} for each in (known, given)]
    return [
        Rename("", *old - new, *new - old) for old, new in (counts, labels) if len(old - new) == len(new - old) == 1
    ]


def by_figures(gone: Observations, new: Observations, staying: Sequence[Series]) -> list[Rename]:
    """The renames that turn series that have gone into new ones with the same figures."""
    gone, new = gone.take(gone.value > 0), new.take(new.value > 0)
    keys = (new.period << 40) + new.value.astype(np.int64)
    order = np.argsort(keys)
    keys, found = keys[order], Counter[Rename]()
    for at, old in enumerate(gone.series if len(new) else ()):
        own = slice(*gone.bounds[at : at + 2])
        wanted = ((gone.period[own] << 40) + gone.value[own].astype(np.int64))[np.argsort(-gone.value[own])]
        spans = (keys.searchsorted(wanted[:_TELLING_FIGURES], side).tolist() for side in ("left", "right"))
        votes = Counter(row for a, b in zip(*spans, strict=True) for row in new.row[order[a:b][:50]].tolist())
        if not votes:
            continue
        # Small series may have the same figures by chance, so the labels decide among equals.
        best = max(votes, key=lambda row: (votes[row], len({*old.labels} & {*new.series[row].labels})))
        theirs = slice(*new.bounds[best : best + 2])
        _, mine, its = np.intersect1d(gone.period[own], new.period[theirs], return_indices=True)
        same = int((gone.value[own][mine] == new.value[theirs][its]).sum())
        if same >= max(_ALIKE_FIGURES, _ALIKE_SHARE * (gone.period[own] >= new.period[theirs][0]).sum()):
            found.update(_differences(old, new.series[best]))
    # A name that series still bear was not renamed: then the figures agree by chance.
    kept = _words(staying)
    chosen: dict[tuple[str, str], Rename] = {}
    for rename, _ in found.most_common():
        if (rename.column, rename.old) not in kept:
            chosen.setdefault((rename.column, rename.old), rename)
    both = {word for _, word in _words(gone.series)} & {word for _, word in _words(new.series)}
    return sorted(rename for rename in chosen.values() if not (rename.column and {rename.old, rename.new} <= both))


def _differences(old: Series, new: Series) -> Iterable[Rename]:
    if old.indicator != new.indicator:
        yield Rename("", old.indicator, new.indicator)
    before, now = dict(old.labels), dict(new.labels)
    others = iter([column for column in now if column not in before])
    for column, label in before.items() if len(before) == len(now) else ():
        successor = column if column in now else next(others)
        if successor != column:
            yield Rename("", column, successor)
        if now[successor] != label:
            yield Rename(column, label, now[successor])


def _words(series: Iterable[Series]) -> Collection[tuple[str, str]]:
    """Each label with its column, and each column's name with none."""
    series = list(series)
    labels = {pair for member in series for pair in member.labels}
    return labels | {("", column) for column, _ in labels} | {("", member.indicator) for member in series}


def _twins(known: Sequence[Series], given: Sequence[Series], forms: Callable[[str], set[Hashable]]) -> list[Rename]:
    """Pairs of a word that is no longer given and one that is not yet known, which alone share a form."""
    before, now = _words(known), {word for _, word in _words(given)}
    new = defaultdict(set)
    for word in now - {word for _, word in before} if before else ():
        for form in forms(word):
            new[form].add(word)
    gone = [(column, word) for column, word in before if new and word not in now]
    twins = [(column, word, {twin for form in forms(word) for twin in new.get(form, ())}) for column, word in gone]
    return sorted(Rename(column, word, *found) for column, word, found in twins if len(found) == 1)


def _in_bytes(word: str) -> set[Hashable]:
    """In each code page that has it. Some letters are spaces or hyphens in cp1252, and were tidied away."""
    found: set[Hashable] = set()
    for page in () if word.isascii() else _CODE_PAGES:
        with suppress(UnicodeError):
            found.add(word.encode(page).translate(None, b" \xa0\xad"))
    return found


def _unpunctuated(word: str) -> set[Hashable]:
    return {tuple(re.findall(r"[^\s()\[\]:;,'\"]+", word.casefold()))}
