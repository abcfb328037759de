"""Drivers: other series that may move before a count does, laid on its periods as they were published."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from forenote.core import countries, periods
from forenote.core.errors import InputError
from forenote.core.periods import Frequency
from forenote.core.records import Floats, Ints, Measure, Observations, Role, Series
from forenote.core.windows import carry_forward, lag
from forenote.forecasting.panel import Panel, final


@dataclass(frozen=True, eq=False)
class UpstreamCounts:
    name: str
    counts: Floats
    """The panel's series × periods: the people of each series' nationality who were counted there, as published."""


@dataclass(frozen=True, eq=False)
class Drivers:
    series: tuple[Series, ...]
    values: Floats
    """Drivers × the panel's periods: what had been published by the end of each, on a scale like the logarithm."""
    closing: Floats
    """For a driver that is faster than the panel, how far each period's second half stood above the whole."""
    links: tuple[Ints, ...]
    """For each series of the panel, the rows of its drivers."""
    upstream: tuple[UpstreamCounts, ...] = ()

    @classmethod
    def none(cls, panel: Panel) -> "Drivers":
        empty = np.empty((0, len(panel.periods)))
        return cls((), empty, empty, (np.empty(0, np.int64),) * len(panel.series))

    @cached_property
    def changes(self) -> Floats:
        return self.values - lag(self.values, 1)

    def signals(self, row: int) -> Floats:
        """What may foretell a series' change: its drivers' changes, and then how their periods closed."""
        return np.vstack([self.changes[self.links[row]], self.closing[self.links[row]]])


def drivers_for(
    panel: Panel,
    observations: Observations,
    delays: Mapping[str, int] | None = None,
    links: Sequence[Sequence[str]] | None = None,
) -> Drivers:
    """Line drivers of any frequency up with a panel.

    `delays` gives, by series id, the days from the end of a driver's period to its publication. `links` names the
    drivers of each series by id; without it they are matched by `related`.
    """
    known = final(observations)
    values, closing = np.full((2, len(known.series), len(panel.periods)), np.nan)
    for at, driver in enumerate(known.series):
        figures = slice(known.bounds[at], known.bounds[at + 1])
        published = periods.shift(driver.frequency, known.period[figures], 1) + (delays or {}).get(driver.id, 0)
        values[at] = _as_published(panel, driver.frequency, published, known.value[figures])
        if driver.frequency.days < panel.frequency.days:
            late = _column(panel, published) != _column(panel, published + int(panel.frequency.days // 2))
            closing[at] = _means(panel, published[late], known.value[figures][late]) - values[at]
    if links is None:
        series = with_countries(known.series)
        return Drivers(series, values, closing, related(panel.series, known.series), _upstream(panel, series, values))
    row = {driver.id: at for at, driver in enumerate(known.series)}
    rows = tuple(np.array([row[key] for key in ids if key in row], np.int64) for ids in links)
    return Drivers(known.series, values, closing, rows)


def upstream_for(panel: Panel, observations: Observations, delays: Mapping[str, int]) -> tuple[UpstreamCounts, ...]:
    lined_up = drivers_for(panel, observations, delays, links=())
    return _upstream(panel, lined_up.series, lined_up.values)


def _upstream(panel: Panel, drivers: Sequence[Series], values: Floats) -> tuple[UpstreamCounts, ...]:
    """One for each table of counts that has some of the panel's nationalities."""
    tables: dict[tuple[str, str], dict[str | None, list[int]]] = defaultdict(lambda: defaultdict(list))
    origins, own = {member.origin for member in panel.series} - {None}, set(panel.series)
    for at, series in enumerate(drivers):
        moving = series.role is Role.COUNT and series.measure is panel.measure is Measure.FLOW
        if moving and series.origin in origins and series not in own and not series.derived:
            tables[series.dataset, series.indicator][series.origin].append(at)
    found, unknown = [], np.full(len(panel.periods), np.nan)
    for (name, _), members in tables.items():
        sums = {}
        for origin, rows in members.items():
            parts = [at for at in rows if not drivers[at].total] or rows[:1]
            people = np.sinh(values[parts]) * [[panel.frequency.days / drivers[at].frequency.days] for at in parts]
            sums[origin] = np.where(
                np.isfinite(people).any(axis=0), np.nansum(carry_forward(people, panel.months(3)), axis=0), np.nan
            )
        found.append(UpstreamCounts(name, np.array([sums.get(member.origin, unknown) for member in panel.series])))
    return tuple(found)


def _column(panel: Panel, published: Ints) -> Ints:
    return np.searchsorted(periods.shift(panel.frequency, panel.periods, 1), published)


def _means(panel: Panel, published: Ints, values: Floats) -> Floats:
    column = _column(panel, published)
    inside = (published > panel.periods[0]) & (column < len(panel.periods))
    sums, figures = (np.bincount(column[inside], weights, len(panel.periods)) for weights in (values[inside], None))
    return np.asarray(np.arcsinh(np.where(figures > 0, sums / np.maximum(figures, 1), np.nan)))


def _as_published(panel: Panel, frequency: Frequency, published: Ints, values: Floats) -> Floats:
    """The mean of what came out during each period. A slower driver, or one with a short gap, keeps its last value."""
    means = _means(panel, published, values)
    return carry_forward(means[None], math.ceil(frequency.days / panel.frequency.days)).ravel()


def driver_title(driver: Series) -> str:
    """A name that tells a driver from those of other files and sources."""
    parts = [driver.dataset, driver.indicator, *(text for _, text in driver.labels)]
    return " · ".join(dict.fromkeys(part for part in parts if part not in ("", "count")))


MOST_DRIVERS = 500
"""For one series."""
_MOSTLY = 0.8
_FIPS = "fips"
"""Many of GDELT's FIPS codes mean another country in ISO, so a column of that name is never read as countries."""


def _values(series: Sequence[Series]) -> dict[tuple[str, str], set[str]]:
    """By dataset and label column."""
    values = defaultdict(set)
    for member in series:
        for name, text in member.labels:
            values[member.dataset, name].add(text)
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
        [countries.resolve(text) or text for name, text in member.labels if (member.dataset, name) in columns]
        for member in series
    )
    return [texts[0] if texts else None for texts in named]


def with_countries(drivers: Sequence[Series]) -> tuple[Series, ...]:
    """With the country that each is about as its origin, so that the others can serve as its placebos."""
    return tuple(
        replace(series, origin=series.origin or code)
        for series, code in zip(drivers, _countries(drivers, 2), strict=True)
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
    shared = {countries.fold(name) for member in targets for name, _ in member.labels}
    values = _values(drivers)
    groups: dict[tuple[str | None, str | None, tuple[tuple[str, str], ...]], list[int]] = defaultdict(list)
    for at, (series, country) in enumerate(zip(drivers, _countries(drivers, 2), strict=True)):
        telling = (
            (countries.fold(name), text) for name, text in series.labels if len(values[series.dataset, name]) > 1
        )
        agreed = tuple((name, _key(text)) for name, text in telling if name in shared)
        groups[series.origin, None if series.origin else country, agreed].append(at)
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
