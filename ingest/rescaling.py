"""Joins pulls of Google Trends, each of which is scaled to its own maximum of 100.

The first pull sets a series' scale. A later one is brought to that scale by the periods that both have, and adds
only its new periods. So neither a new peak nor a new sample changes the past.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from forenote.core.phrases import gettext
from forenote.core.records import Floats, Ints, Observations, Status
from forenote.ingest.publishers import trends
from forenote.ingest.reading import Reading

MEMORY_KEY = "scales"
POINTS_KEPT = 104
LEAST_OVERLAP = 6
"""Periods with searches in both pulls."""


def continued(reading: Reading, memory: dict[str, Any]) -> Reading:
    """What a reading adds, on the scales in `memory`, which it updates. Other publishers' readings pass unchanged."""
    table = reading.observations
    if not any(series.indicator == trends.INDICATOR for series in table.series):
        return reading
    # The running period is a share, and may yet fall as well as rise.
    table = table.take(table.status != Status.PARTIAL)
    values = np.where(table.flag == trends.BELOW_ONE, 0.5, table.value)
    scales = memory.setdefault(MEMORY_KEY, {})
    parts, notes = [], []
    for at, series in enumerate(table.series):
        rows = np.arange(table.bounds[at], table.bounds[at + 1])
        known = scales.get(series.id, {"number": 0, "periods": [], "values": []})
        new = rows[table.period[rows] > max(known["periods"], default=-1)]
        if not len(new):
            continue
        factor = _factor(known, table.period[rows], values[rows])
        if factor is None:
            if known["number"] and np.mean(values[rows] > 0) < 0.5:
                notes.append(
                    gettext(
                        "%(title)s is left out: it has too few searches to be joined to its past.", title=series.title
                    )
                )
                continue
            if known["number"]:
                notes.append(
                    gettext(
                        "%(title)s shares too few periods with its past, and starts a new series.", title=series.title
                    )
                )
            known, new, factor = {"number": known["number"] + 1, "periods": [], "values": []}, rows, 1.0
        scales[series.id] = {
            "number": known["number"],
            "periods": [*known["periods"], *table.period[new].tolist()][-POINTS_KEPT:],
            "values": [*known["values"], *np.nan_to_num(values[new] * factor).round(2).tolist()][-POINTS_KEPT:],
        }
        if known["number"] > 1:
            series = replace(series, labels=(*series.labels, ("scale", f"scale {known['number']}")))
        part = table.take(new)
        parts.append(replace(part, series=(series,), value=(part.value * factor).round()))
    return replace(reading, observations=Observations.concat(parts), notes=(*reading.notes, *notes))


def _factor(known: dict[str, Any], periods: Ints, values: Floats) -> float | None:
    """A ratio of sums, since single ratios of small whole numbers are mostly rounding."""
    _, old_at, new_at = np.intersect1d(known["periods"], periods, return_indices=True)
    old, new = np.asarray(known["values"], np.float64)[old_at], values[new_at]
    both = (old > 0) & (new > 0)
    return float(old[both].sum() / new[both].sum()) if both.sum() >= LEAST_OVERLAP else None
