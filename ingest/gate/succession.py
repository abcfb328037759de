"""Whether a file counts, in its own rows, the people of series that other files have: as after a merger or a split."""

import numpy as np

from forenote.core.periods import Days
from forenote.core.records import Floats, Observations
from forenote.ingest.gate.comparison import LOST_FIGURES, people_in
from forenote.ingest.gate.renaming import shape

COMPARED_PERIODS = 12
"""So many periods show whether people have only moved from some series to others."""
MOSTLY = 0.8
_SAME = 0.01
"""People have moved if one side's gain is within this share of the other's figure, in most of those periods."""
_TELLING_PEOPLE = 20
"""In fewer than three periods, it takes so many people and exact agreement."""


def absorbed(earlier: Observations, given: Observations) -> list[str]:
    """The ids of the series that `given` lacks, and whose people it has gained."""
    earlier, given = (table.select([not series.total for series in table.series]) for table in (earlier, given))
    shapes, carried = {shape(series) for series in given.series}, set(given.ids)
    # A table by other columns is another view of the same people. One by further columns holds the earlier view.
    absent = np.array(
        [
            series.id not in carried
            and any(own[0] == series.indicator and {*shape(series)} <= {*own} for own in shapes)
            for series in earlier.series
        ],
        bool,
    )
    days = np.intersect1d(earlier.period[absent[earlier.row]], given.period)[-COMPARED_PERIODS:]
    if not len(days):
        return []
    kept = earlier.take(np.isin(earlier.period, days) & (given.locate(earlier) >= 0))
    gain = by_period(given, days) - by_period(kept, days)
    is_revised = bool((np.nan_to_num(given.value[given.locate(kept)]) != np.nan_to_num(kept.value)).any())
    labels = {pair for series in earlier.select(absent).series for pair in series.labels}
    labels -= {pair for series in given.series for pair in series.labels}
    groups = (absent & [pair in series.labels for series in earlier.series] for pair in sorted(labels))
    for group in (absent, *groups) if gain.any() else ():
        people = by_period(earlier.select(group), days)
        gap, people = np.abs(gain - people)[people > 0], people[people > 0]
        if len(people) < LOST_FIGURES:
            agrees = is_revised and not gap.any() and people.sum() >= _TELLING_PEOPLE
        else:  # Two posts may count the same by chance, but not while their figures move.
            agrees = (gap <= _SAME * people).mean() >= MOSTLY and (is_revised or len(set(people)) >= LOST_FIGURES)
        if agrees:
            return earlier.select(group).ids
    return []


def by_period(table: Observations, days: Days) -> Floats:
    """Its people in each of these sorted periods."""
    chosen = np.isin(table.period, days)
    at = np.searchsorted(days, table.period[chosen])
    return np.bincount(at, people_in(table)[chosen], len(days)).astype(np.float64)
