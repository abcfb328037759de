"""Which drivers from files belong to which series."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from forenote.core import countries
from forenote.core.errors import InputError
from forenote.core.records import Ints, Series

MOST_DRIVERS = 500
"""For one series."""
_MOSTLY = 0.8
_FIPS = "fips"
"""Many of GDELT's FIPS codes mean another country in ISO, so a column of that name is never read as countries."""


def _values(series: Sequence[Series]) -> dict[tuple[str, str], set[str]]:
    """By dataset and label column."""
    values = defaultdict(set)
    for one in series:
        for name, text in one.labels:
            values[one.dataset, name].add(text)
    return values


def _countries(series: Sequence[Series], fewest: int) -> list[str | None]:
    """What each series has in its first label column that mostly holds countries, at least `fewest` of them."""
    columns = {
        column
        for column, texts in _values(series).items()
        if countries.fold(column[1]) != _FIPS
        and sum(countries.resolve(text) is not None for text in texts) >= max(_MOSTLY * len(texts), fewest)
    }
    # A region in a column of countries keeps its name, and so matches no country.
    named = (
        [countries.resolve(text) or text for name, text in one.labels if (one.dataset, name) in columns]
        for one in series
    )
    return [texts[0] if texts else None for texts in named]


def with_countries(drivers: Sequence[Series]) -> tuple[Series, ...]:
    """With the country that each is about as its origin, so that the others can serve as its placebos."""
    return tuple(
        replace(one, origin=one.origin or code) for one, code in zip(drivers, _countries(drivers, 2), strict=True)
    )


def kind_of(driver: Series) -> tuple[object, ...]:
    """What a driver is, apart from its country."""
    others = [
        (name, text)
        for name, text in driver.labels
        if countries.resolve(text) != driver.origin and countries.fold(name) != _FIPS
    ]
    return (driver.dataset, driver.indicator, *others)


def _key(text: str) -> str:
    return countries.resolve(text) or countries.fold(text)


def related(targets: Sequence[Series], drivers: Sequence[Series]) -> tuple[Ints, ...]:
    """For each target, the positions of its drivers.

    Where both have a country of origin, that alone decides. Otherwise the label columns they share must agree, and a
    driver from a table of many countries must be about one of the target's. A column that is the same throughout the
    driver's file is ignored, so that arrivals in one place can drive applications in another.
    """
    shared = {countries.fold(name) for one in targets for name, _ in one.labels}
    values = _values(drivers)
    groups: dict[tuple[str | None, str | None, tuple[tuple[str, str], ...]], list[int]] = defaultdict(list)
    for at, (one, country) in enumerate(zip(drivers, _countries(drivers, 2), strict=True)):
        telling = ((countries.fold(name), text) for name, text in one.labels if len(values[one.dataset, name]) > 1)
        agreed = tuple((name, _key(text)) for name, text in telling if name in shared)
        groups[one.origin, None if one.origin else country, agreed].append(at)
    links = []
    for target, named in zip(targets, _countries(targets, 1), strict=True):
        labels = {countries.fold(name): _key(text) for name, text in target.labels}
        own = {target.origin, target.place, named} - {None}
        rows: list[int] = []
        for (origin, country, agreed), members in groups.items():
            if origin and target.origin:
                fits = origin == target.origin
            else:
                fits = (not country or not own or country in own) and all(
                    labels.get(name, key) == key for name, key in agreed
                )
            rows += [at for at in members if drivers[at] != target] if fits else []
        if len(rows) > MOST_DRIVERS:
            raise InputError(
                f"{target.title} would have {len(rows):,} drivers, and the limit is {MOST_DRIVERS}. "
                "Give the series a column with its country of origin, or cut the drivers' files down."
            )
        links.append(np.array(sorted(rows), np.int64))
    return tuple(links)
