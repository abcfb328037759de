"""Keeping a series whole when a later release spells it differently."""

from collections import Counter
from collections.abc import Hashable, Iterable
from dataclasses import replace

from forenote.core.countries import fold
from forenote.core.records import Observations, Series
from forenote.ingest.tables.labels import country_columns, spelling_key
from forenote.ingest.tables.wide import MEASURE, SEVERAL


def adopt_spellings(observations: Observations, known: Iterable[Series]) -> Observations:
    """File each series under the known one that differs from it in spelling alone.

    That covers a country's other names, the case of a header or label, the order of columns, and a column of counts
    that has gained or lost neighbours. Two series of one release are never joined.
    """
    stored = {series.id: series for series in known}
    everything = [*stored.values(), *observations.series]
    countries = country_columns(everything)
    present = {series.id for series in observations.series}
    vacant: dict[Hashable, Series] = {}
    for series in stored.values():
        if series.id not in present:
            vacant.setdefault(_identity(series, countries), series)
    identities = [None if series.id in stored else _identity(series, countries) for series in observations.series]
    claims = Counter(identities)
    headers = {(series.dataset, fold(column)): column for series in stored.values() for column, _ in series.labels}
    labels = {
        (series.dataset, column, spelling_key(label, column in countries)): label
        for series in stored.values()
        for column, label in series.labels
    }

    def adopted(series: Series, identity: Hashable) -> Series:
        match = stored.get(series.id) or (vacant.get(identity) if claims[identity] == 1 else None)
        if match:
            return replace(series, indicator=match.indicator, labels=match.labels)
        if claims[identity] > 1:
            return series
        # A new series takes the spellings of its neighbours, so that one rule or route matches them all.
        columns = [(headers.get((series.dataset, fold(column)), column), label) for column, label in series.labels]
        respelt = replace(
            series,
            labels=tuple(
                (column, labels.get((series.dataset, column, spelling_key(label, column in countries)), label))
                for column, label in columns
            ),
        )
        return series if respelt.id in present or len(dict(respelt.labels)) < len(columns) else respelt

    filed = tuple(map(adopted, observations.series, identities))
    return observations if filed == observations.series else observations.renamed(filed)


def _identity(series: Series, countries: set[str]) -> Hashable:
    labels, indicator = dict(series.labels), series.indicator
    if indicator == SEVERAL and MEASURE in labels:
        indicator = labels.pop(MEASURE)
    spelt = frozenset((fold(column), spelling_key(label, column in countries)) for column, label in labels.items())
    return series.dataset, series.frequency, spelling_key(indicator, countries=True), spelt
