"""New flows: series that begin when their source already has a history. Their very first figure can be news."""

from collections.abc import Collection, Mapping
from dataclasses import replace

import numpy as np

from forenote.core.periods import Frequency
from forenote.core.records import Observations, Status

Span = tuple[int, int]
"""The first and the last period that have a figure."""
Spans = Mapping[tuple[str, Frequency], Span]
"""By dataset and frequency."""

_HISTORY_DAYS = 56
BACKFILL_DAYS = 62
"""A series that starts longer than this before its source's last period is old history that joins late."""


def spans(observations: Observations, known: Spans | None = None) -> dict[tuple[str, Frequency], Span]:
    """How far these figures reach, together with what was `known`."""
    found = dict(known or {})
    for (dataset, frequency, _), own in observations.families.items():
        if len(days := observations.period[own[observations.row] & (observations.status != Status.MISSING)]):
            both = [int(days.min()), int(days.max()), *found.get((dataset, frequency), ())]
            found[dataset, frequency] = min(both), max(both)
    return found


def marked(observations: Observations, known: Spans | None = None, settled: Collection[str] = ()) -> Observations:
    """The same figures, with `new_flow` set on each series that is one.

    `known` is `spans` of everything before this release. The series whose ids are in `settled` were seen before, and
    are left as they are. A mark that was set on the whole release is kept, so a frame can be marked again alone.
    """
    if not known and (not len(observations) or np.ptp(observations.period) < _HISTORY_DAYS):
        return observations
    known, whole = known or {}, spans(observations, known)
    series = list(observations.series)
    for at, (first, _) in _extents(observations).items():
        current = series[at]
        key = current.dataset, current.frequency
        late = current.new_flow or first >= whole[key][0] + _HISTORY_DAYS
        new = late and (key not in known or first >= known[key][1] - BACKFILL_DAYS)
        if new != current.new_flow and current.id not in settled:
            series[at] = replace(current, new_flow=new)
    return replace(observations, series=tuple(series))


def _extents(observations: Observations) -> dict[int, Span]:
    given = observations.status != Status.MISSING
    row, period = observations.row[given], observations.period[given]
    first, last = np.flatnonzero(np.diff(row, prepend=-1)), np.flatnonzero(np.diff(row, append=-1))
    return dict(zip(row[first].tolist(), zip(period[first].tolist(), period[last].tolist(), strict=True), strict=True))
