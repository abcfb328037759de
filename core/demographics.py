"""Whom a label such as `Girls`, `14-17` or `Unaccompanied minors` counts, and so which labels share people."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from forenote.core.countries import fold

_ADULT, _OLDEST = 18, 130
_EVERY_AGE, _MINORS, _ADULTS = range(_OLDEST), range(_ADULT), range(_ADULT, _OLDEST)
_BOTH = frozenset("mf")


def _any_of(*lists: str) -> re.Pattern[str]:
    return re.compile(rf"\b({'|'.join(fold(word) for words in lists for word in words.split(','))})\b")


_MALE = _any_of("male, males, männlich, masculin, masculino, maschile")
_FEMALE = _any_of("female, females, weiblich, féminin, femenino, femminile")
_MEN, _WOMEN = _any_of("men, männer, hommes, hombres, uomini"), _any_of("women, frauen, femmes, mujeres, donne")
_BOYS, _GIRLS = _any_of("boys, jungen, garçons"), _any_of("girls, mädchen, filles")
_MINOR = _any_of("minors, minor, children, child, mineurs, enfants, minderjährige, kinder, menores, minori")
_GROWN = _any_of("adults, adult, erwachsene, volljährige, adultes, majeurs, adultos, adulti")
_UNACCOMPANIED = _any_of(
    "unaccompanied, uam, uams, uasc, uac, msna, unbegleitete, unbegleitet, non accompagnés, no acompañados",
    "non accompagnati",
)
_ACCOMPANIED = _any_of(
    "accompanied, begleitete, accompagnés, acompañados, accompagnati, family, families, parents, other"
)
_FILLER = _any_of(
    "years, year, yrs, y, aged, age, old, to, and, or, than, from, lt, ge, gt, under, less, below, over, more, older",
    "above, plus, jahre, jahren, bis, unter, über, ab, ans, à, de, moins, años, anni",
)
_UNKNOWN = _any_of("unknown, unk, unspecified, not known, not stated, n a, unbekannt, inconnu, desconocido, ignota")
_SHORTER_UNIT = _any_of("months, month, weeks, week, days, day, monate, mois, meses, mesi")
_BELOW = re.compile(r"<|\b(lt|under|less|below|unter|moins|menos|meno)(?![a-z])")
_ABOVE = re.compile(r"[>+≥]|\b(ge|gt|over|more|older|above|plus|uber|über|ab)(?![a-z])")
_KNOWN = (_MALE, _FEMALE, _MEN, _WOMEN, _BOYS, _GIRLS, _MINOR, _GROWN, _FILLER, re.compile(r"y?\d+"))


@dataclass(frozen=True)
class People:
    sexes: frozenset[str]
    ages: range
    unaccompanied: bool = False
    everyone: bool = True
    """It counts all of these sexes and ages, unlike `Single adults` or `Accompanied minors`."""

    @property
    def size(self) -> int:
        return len(self.sexes) * len(self.ages)

    def shared(self, other: "People") -> int:
        """How much of `size` the two have in common. `0-18` and `18-34` share a bound, but no people."""
        years = min(self.ages.stop, other.ages.stop) - max(self.ages.start, other.ages.start)
        touching = years == 1 and min(len(self.ages), len(other.ages)) > 1
        return 0 if touching else len(self.sexes & other.sexes) * max(years, 0)


def people_of(labels: Collection[str], are_ages: bool) -> dict[str, People]:
    """For those labels that speak of sex or age. Bare numbers do so under a header of ages, or beside `Minors`."""
    has_minors = any(pattern.search(fold(label)) for label in labels for pattern in (_MINOR, _UNACCOMPANIED, _GROWN))
    found = {label: people for label in labels if (people := _people(label, are_ages, has_minors))}
    # `Men` and `Women` are adults beside `Children`, and of every age where they divide everyone.
    if any(people.ages.stop <= _ADULT + 1 for people in found.values()):
        for label, people in found.items():
            if people.ages == _EVERY_AGE and (_MEN.search(fold(label)) or _WOMEN.search(fold(label))):
                found[label] = replace(people, ages=_ADULTS)
    return found


def counted_twice(people: Mapping[str, People]) -> set[str]:
    """The labels to leave out, so that the others count as many as they can and nobody twice."""
    whole = sorted(
        (label for label in people if people[label].everyone), key=lambda label: (-people[label].size, label)
    )

    def chosen(first: str) -> list[str]:
        taken = [first]
        for label in whole:
            if not any(people[label].shared(people[other]) for other in taken):
                taken.append(label)
        return taken

    kept = chosen(whole[0]) if whole else []
    for first in [label for label in whole if label not in kept]:
        kept = max(kept, chosen(first), key=lambda taken: _reach([people[label] for label in taken]))
    twice = set(whole) - set(kept)
    # Minors that are not said to be accompanied include those who are not.
    minors = [people[label] for label in kept] + [
        own
        for label, own in people.items()
        if not (own.everyone or own.unaccompanied or _ACCOMPANIED.search(fold(label))) and own.ages == _MINORS
    ]
    for label, own in people.items():
        if (own.unaccompanied or (_ACCOMPANIED.search(fold(label)) and own.ages == _MINORS)) and not own.everyone:
            within = minors if own.unaccompanied else [people[other] for other in kept]
            if 2 * sum(map(own.shared, within)) > own.size:
                twice.add(label)
    return twice


def minors_among(people: Mapping[str, People], labels: Collection[str]) -> set[str]:
    """The labels that together count all minors once. None do if `15-24` or `Families` holds some of them."""
    if said := sorted(label for label, own in people.items() if own == People(_BOTH, _MINORS)):
        return {said[0]}
    if any(label not in people and fold(label) and not _UNKNOWN.search(fold(label)) for label in labels):
        return set()
    counted = {label: people[label] for label in people.keys() - counted_twice(people)}
    minors = {label for label, own in counted.items() if own.ages.stop <= _ADULT}
    straddling = any(own.ages.start < _ADULT < own.ages.stop for own in counted.values())
    complete = any(counted[label].ages.stop == _ADULT for label in minors)
    return minors if complete and not straddling else set()


def _reach(taken: Collection[People]) -> int:
    """A bound that two bands share counts once, so that narrow bands do not beat the wide one which they fill."""
    return len({(sex, age) for own in taken for sex in own.sexes for age in own.ages})


def _people(label: str, are_ages: bool, has_minors: bool) -> People | None:
    text = fold(label.replace("_", " "))
    male, female = (
        any(pattern.search(text) for pattern in own) for own in ((_MALE, _MEN, _BOYS), (_FEMALE, _WOMEN, _GIRLS))
    )
    unaccompanied = bool(_UNACCOMPANIED.search(text))
    minor = unaccompanied or any(pattern.search(text) for pattern in (_MINOR, _BOYS, _GIRLS))
    worded = minor or male or female or bool(_GROWN.search(text))
    rest = text
    for pattern in _KNOWN:
        rest = pattern.sub("", rest)
    plain = not rest.strip()
    if _SHORTER_UNIT.search(text):
        return None
    ages = _ages(label) if are_ages or worded or (plain and (has_minors or "year" in text)) else range(0)
    if not ages and not worded:
        return None
    if not ages and minor and (_MEN.search(text) or _WOMEN.search(text) or _GROWN.search(text)):
        return None  # `Women and children`
    ages = ages or (_MINORS if minor else _ADULTS if _GROWN.search(text) else _EVERY_AGE)
    sexes = frozenset("m" * male + "f" * female) or _BOTH
    everyone = plain or (are_ages and not worded and not _ACCOMPANIED.search(text))
    return People(sexes, ages, unaccompanied, everyone)


def _ages(label: str) -> range:
    text = label.casefold().replace("_", " ")
    numbers = [int(number) for number in re.findall(r"\d+", text)]
    if not numbers or max(numbers) > _OLDEST:
        return range(0)
    if len(numbers) > 1:
        return range(numbers[0], numbers[1] + (not _BELOW.search(text)))
    if _BELOW.search(text):
        return range(numbers[0])
    return range(numbers[0], _OLDEST if _ABOVE.search(text) else numbers[0] + 1)
