"""Which sums a source has, and what each is made of. Only labels decide this, never figures."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated

from pydantic import Field, StringConstraints, field_validator

from forenote.core import countries, demographics, vocabulary
from forenote.core.records import ALL, Measure, Role, Series
from forenote.core.selection import Match, Values
from forenote.core.settings import Settings

_Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]
_Key = tuple[str | None, ...]
"""A label for each column that can be summed over. None stands for all of its labels."""

MINORS, UNACCOMPANIED = "Minors", "Unaccompanied minors"
"""The labels of the sums over several ages or sexes."""


class Group(Settings):
    """Some labels of one column under a name, such as the countries of a region."""

    name: _Name
    label: _Name
    """The column, or `origin` or `place` for whichever column holds those countries."""
    members: Values
    source: str | None = None

    @field_validator("name")
    @classmethod
    def _not_all(cls, name: str) -> str:
        if name.casefold() == ALL.casefold():
            raise ValueError(f'"{ALL}" is the sum of all labels: give the group another name')
        return name

    @cached_property
    def match(self) -> Match:
        return Match.of({self.label: self.members})


class RollupSettings(Settings):
    """The `[rollups]` table."""

    enabled: bool = True
    skip: tuple[str, ...] = ()
    """Sources that get no sums."""
    separate: tuple[str, ...] = ()
    """Columns whose labels must never be added together."""
    groups: tuple[Group, ...] = Field((), alias="group")


@dataclass(frozen=True)
class Rollup:
    """A derived sum, or a publisher's own total."""

    series: Series
    parts: tuple[Series, ...]
    """The finest series under it, of which no two overlap. A publisher's total may hold more than these."""
    addends: tuple[Series, ...] = ()
    """What is added up to derive it: the parts, or the publisher's subtotals where it gives any."""
    label: tuple[str, str] | None = None
    """The column and label that it is the sum for. None for the sum of all, and for finer totals."""
    is_grand: bool = False
    """It is the sum of all, for its source, indicator and measure."""

    @cached_property
    def addend_ids(self) -> list[str]:
        return [series.id for series in self.addends]


def plan(series: Iterable[Series], settings: RollupSettings | None = None) -> list[Rollup]:
    """The sums to derive, and the publishers' totals whose parts are known. Derived series are passed over."""
    settings = settings or RollupSettings()
    tables: dict[object, list[Series]] = defaultdict(list)
    for member in sorted(series, key=lambda member: member.id):
        if member.role is Role.COUNT and member.measure is not Measure.RATE and member.labels and not member.derived:
            columns = frozenset(dict(member.labels))
            tables[member.dataset, member.indicator, member.frequency, member.measure, columns].append(member)
    found = [
        rollup
        for table in tables.values()
        for cube in _cubes(table, settings)
        for rollup in cube.rollups(settings.enabled and table[0].dataset not in settings.skip, settings.groups)
    ]
    return sorted(
        found, key=lambda rollup: (rollup.series.dataset, not rollup.is_grand, rollup.series.labels, rollup.series.id)
    )


def is_part(part: Series, whole: Series) -> bool:
    """By their labels alone, everyone in `part` is in the total `whole`. A named group's parts are only in its plan."""
    own, labels = dict(part.labels), dict(whole.labels)
    alike = (part.dataset, part.indicator, part.frequency) == (whole.dataset, whole.indicator, whole.frequency)
    if whole.measure is Measure.RATE or not (whole.total and alike and own.keys() == labels.keys()):
        return False
    differing = [(own[column], label) for column, label in labels.items() if own[column] != label]
    narrower = [_covers(wide, label) and not _covers(label, wide) for label, wide in differing]
    return any(narrower) and all(_covers(wide, label) for label, wide in differing)


def _covers(wide: str, label: str) -> bool:
    rest = vocabulary.without_total(wide)
    return not rest or (vocabulary.is_total(wide) and rest == vocabulary.plain(label))


def _cubes(table: Sequence[Series], settings: RollupSettings) -> Iterator["_Cube"]:
    """One for each measure that can be added up."""
    if vocabulary.is_ratio(table[0].indicator):
        return
    labels = [dict(member.labels) for member in table]
    separate = {column.casefold() for column in settings.separate}
    apart = [
        column
        for column in labels[0]
        if column.casefold() in separate or vocabulary.holds_measures(column, {own[column] for own in labels})
    ]
    measures = defaultdict(list)
    for series, own in zip(table, labels, strict=True):
        measures[tuple(own[column] for column in apart)].append(series)
    for measure, members in measures.items():
        if len(members) > 1 and not any(map(vocabulary.is_ratio, measure)):
            yield _Cube(members, sorted(labels[0].keys() - apart))


class _Cube:
    """Series that count the same thing, and differ only in the labels of `columns`."""

    def __init__(self, series: Sequence[Series], columns: Sequence[str]) -> None:
        self.series, self.columns = series, columns
        given = [tuple(own[column] for column in columns) for own in (dict(member.labels) for member in series)]
        self.labels = [set(column) for column in zip(*given, strict=True)]
        totals = self._total_labels(given)
        meanings = [_meanings(labels, own) for labels, own in zip(self.labels, totals, strict=True)]
        self.keys: list[_Key] = [tuple(map(dict.__getitem__, meanings, key)) for key in given]
        self.overlapping: list[set[str | None]] = []
        for column, labels, own, meaning in zip(columns, self.labels, totals, meanings, strict=True):
            blocs = {label for label in own if meaning[label] == label}
            self.overlapping.append({*blocs, *(vocabulary.overlapping(column, labels - own) if labels - own else ())})
            if len(labels) == 1:
                self.overlapping[-1] = {label for label in labels if vocabulary.is_ratio(label)}
        # A series marked as a total is left out unless one of its labels says what it is the total of.
        self.usable = [
            at
            for at, (member, key) in enumerate(zip(series, given, strict=True))
            if not member.total or any(map(set.__contains__, totals, key))
        ]
        self.by_label: dict[tuple[int, str | None], list[int]] = defaultdict(list)
        for at in self.usable:
            for place in enumerate(self.keys[at]):
                self.by_label[place].append(at)

    def rollups(self, derive: bool, groups: Sequence[Group]) -> Iterator[Rollup]:
        everything: _Key = (None,) * len(self.columns)
        by_one = sorted((at, label) for at, label in self.by_label if label is not None)
        seen: set[frozenset[int]] = set()
        # The widest sum goes first, so a sum that once existed is still there when new series arrive.
        for key in (everything, *(_replaced(everything, at, label) for at, label in by_one)):
            under = self._under(key)
            addends = self._disjoint(under, widest=True)
            if not addends or frozenset(addends) in seen:
                continue
            seen.add(frozenset(addends))
            label = next(((column, text) for column, text in zip(self.columns, key, strict=True) if text), None)
            if len(addends) == 1:
                yield from self._own_total(addends[0], under, label, key == everything)
            elif derive and (key == everything or ALL not in key):
                yield self._derived(key, under, addends, label, key == everything)
        for at in self.usable:
            if None in self.keys[at] and frozenset([at]) not in seen:
                yield from self._own_total(at, self._under(self.keys[at]), None, False)
        for group in groups if derive else ():
            yield from self._group(group, everything)
        if derive:
            yield from self._minors(everything, seen, {group.name for group in groups})

    def _total_labels(self, given: Sequence[tuple[str, ...]]) -> list[set[str]]:
        """Each column's labels that stand for a total: by their words, or because only totals carry them."""
        totals = [vocabulary.totals_among(labels) for labels in self.labels]
        ordinary = {
            place
            for series, key in zip(self.series, given, strict=True)
            if not series.total
            for place in enumerate(key)
        }
        marked = (key for series, key in zip(self.series, given, strict=True) if series.total)
        suspects = [
            [(at, label) for at, label in enumerate(key) if (at, label) not in ordinary and len(self.labels[at]) > 1]
            for key in marked
        ]
        for places in suspects:
            for at, label in places:
                if not vocabulary.without_total(label):
                    totals[at].add(label)
        for places in sorted(suspects, key=len):
            if not any(label in totals[at] for at, label in places):
                for at, label in places:
                    totals[at].add(label)
        return totals

    def _under(self, key: _Key) -> list[int]:
        """The series that lie within the key, but for those whose label overlaps others in a column summed over."""
        kept = [(at, label) for at, label in enumerate(key) if label is not None]
        rows = min((self.by_label[place] for place in kept), key=len, default=self.usable)
        for at, label in kept if len(kept) > 1 else ():
            rows = [row for row in rows if self.keys[row][at] == label]
        for at, labels in enumerate(self.overlapping):
            if labels and key[at] is None:
                rows = [row for row in rows if self.keys[row][at] not in labels]
            elif labels and vocabulary.is_ratio(key[at] or ""):
                return []
        return rows

    def _disjoint(self, rows: Sequence[int], widest: bool) -> list[int]:
        """Series of which no two hold the same people, taking first the widest totals or else the finest parts."""
        levels: dict[tuple[bool, ...], dict[_Key, int]] = defaultdict(dict)
        for row in rows:
            levels[tuple([label is None for label in self.keys[row]])].setdefault(self.keys[row], row)
        order = sorted(levels, key=lambda level: (sum(level) * (-1 if widest else 1), -len(levels[level]), level))
        for place, level in enumerate(order):
            for earlier in order[:place]:
                shared = [at for at, summed in enumerate(level) if not summed and not earlier[at]]
                taken = {tuple(key[at] for at in shared) for key in levels[earlier]}
                levels[level] = {
                    key: row for key, row in levels[level].items() if tuple(key[at] for at in shared) not in taken
                }
        return sorted(row for level in levels.values() for row in level.values())

    def _own_total(
        self, row: int, under: Sequence[int], label: tuple[str, str] | None, grand: bool
    ) -> Iterator[Rollup]:
        if parts := self._disjoint([other for other in under if self.keys[other] != self.keys[row]], widest=False):
            yield Rollup(self.series[row], self._at(parts), (), label, grand)

    def _derived(
        self, key: _Key, under: Sequence[int], rows: Sequence[int], label: tuple[str, str] | None, grand: bool
    ) -> Rollup:
        first, addends = self.series[0], self._at(rows)
        own = {column: ALL if text is None else text for column, text in zip(self.columns, key, strict=True)}
        origins, places = {addend.origin for addend in addends}, {addend.place for addend in addends}
        series = Series(
            first.dataset,
            first.indicator,
            first.frequency,
            tuple((column, own.get(column, measure)) for column, measure in first.labels),
            origin=origins.pop() if len(origins) == 1 else None,
            place=places.pop() if len(places) == 1 else None,
            total=True,
            derived=True,
            measure=first.measure,
        )
        parts = addends if len(rows) == len(under) else self._at(self._disjoint(under, widest=False))
        return Rollup(series, parts, addends, label, grand)

    def _group(self, group: Group, everything: _Key) -> Iterator[Rollup]:
        """A label of the group's name is the publisher's own total for it."""
        if group.source not in (None, self.series[0].dataset):
            return
        at = self._column(group.label.casefold())
        if at is None or group.name in self.labels[at]:
            return
        members = {self.keys[row][at] for row in self.usable if group.match(self.series[row])} - {None}
        members = members - self.overlapping[at] or (members if len(members) == 1 else set())
        under = [row for label in members for row in self._under(_replaced(everything, at, label))]
        if addends := self._disjoint(sorted(under), widest=True):
            key = _replaced(everything, at, group.name)
            yield self._derived(key, sorted(under), addends, (self.columns[at], group.name), False)

    def _minors(self, everything: _Key, seen: set[frozenset[int]], taken: Collection[str]) -> Iterator[Rollup]:
        """Minors need places of their own, so they and the unaccompanied are summed in all and for each origin."""
        origin = next((at for at, column in enumerate(self.columns) if vocabulary.ORIGIN.within(column)), None)
        origins = sorted(label for at, label in self.by_label if at == origin and label is not None)
        for at, column in enumerate(self.columns):
            labels = {label for place, label in self.by_label if place == at and label is not None}
            people = vocabulary.people_of(column, labels)
            alone = {label: replace(own, everyone=True) for label, own in people.items() if own.unaccompanied}
            for name, members in (
                (MINORS, demographics.minors_among(people, labels)),
                (UNACCOMPANIED, alone.keys() - demographics.counted_twice(alone)),
            ):
                if len(members) == 1:
                    [name] = members
                elif not members or name in labels or name in taken:
                    continue
                for country in (None, *origins):
                    base = everything if origin is None else _replaced(everything, origin, country)
                    under = sorted(row for label in members for row in self._under(_replaced(base, at, label)))
                    addends = self._disjoint(under, widest=True)
                    if len(addends) > 1 and frozenset(addends) not in seen and ALL not in base:
                        seen.add(frozenset(addends))
                        label = None if country is not None else (column, name)
                        yield self._derived(_replaced(base, at, name), under, addends, label, False)

    def _column(self, name: str) -> int | None:
        named = [at for at, column in enumerate(self.columns) if column.casefold() == name]
        if named or name not in ("origin", "place"):
            return named[0] if named else None
        agreeing = [
            sum(countries.resolve(label or "") == (getattr(self.series[rows[0]], name) or "") for label, rows in own)
            for own in (
                [(label, rows) for (column, label), rows in self.by_label.items() if column == at and rows]
                for at in range(len(self.columns))
            )
        ]
        return agreeing.index(max(agreeing)) if any(agreeing) else None

    def _at(self, rows: Iterable[int]) -> tuple[Series, ...]:
        return tuple([self.series[row] for row in rows])


def _meanings(labels: set[str], totals: set[str]) -> dict[str, str | None]:
    """What each label of a column stands for: itself, all (None), or `North` where it reads `North total`."""
    meanings: dict[str, str | None] = {label: label for label in labels}
    ordinary = {vocabulary.plain(label): label for label in sorted(labels - totals)} if totals else {}
    for label in totals:
        rest = vocabulary.without_total(label)
        if not rest or (len(totals) == 1 and rest not in ordinary and not vocabulary.is_bloc(label)):
            meanings[label] = None
        elif rest in ordinary:
            meanings[label] = ordinary[rest]
    return meanings


def _replaced(key: _Key, at: int, label: str | None) -> _Key:
    return (*key[:at], label, *key[at + 1 :])
