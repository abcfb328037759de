"""Several files as one table."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from forenote.core.records import Observations
from forenote.ingest.reading import Reading
from forenote.ingest.rescaling import continued
from forenote.ingest.spellings import adopt_spellings

_FEW, _REVISION, _AGREEING = 4, 0.05, 0.5


def combine(readings: Sequence[Reading]) -> Observations:
    """Files that count the same thing under the same label columns continue each other, such as one file a year or
    a later vintage, and the later one wins. Files whose shared periods mostly disagree stay separate series.
    """
    if len(readings) == 1:
        return readings[0].observations
    groups: list[Observations] = []
    scales: dict[str, Any] = {}
    for table in filter(len, (continued(reading, scales).observations for reading in readings)):
        for at, group in enumerate(groups):
            named = table.renamed([replace(series, dataset=group.series[0].dataset) for series in table.series])
            if _continues(group, named):
                groups[at] = Observations.concat([group, adopt_spellings(named, group.series)])
                break
        else:
            groups.append(table)
    return Observations.concat(groups)


def _continues(earlier: Observations, later: Observations) -> bool:
    """The same kind of series, and the figures that both hold mostly agree."""

    def kinds(table: Observations) -> set[object]:
        return {
            (series.indicator.casefold(), series.frequency, frozenset(name.casefold() for name, _ in series.labels))
            for series in table.series
        }

    if kinds(earlier) != kinds(later):
        return False
    later = adopt_spellings(later, earlier.series)
    at = earlier.locate(later)
    new, old = later.value[at >= 0], earlier.value[at[at >= 0]]
    compared = new + old > 0
    close = abs(new - old)[compared] <= _REVISION * old[compared]
    return bool(compared.sum() < _FEW or close.mean() >= _AGREEING)
