"""How far a series has just moved, and how far it commonly does. Both are in logarithms."""

from typing import NamedTuple

import numpy as np

from forenote.core.records import Floats, Measure
from forenote.detectors.baseline import Baseline
from forenote.detectors.memory import Memory

_FEW = 5
"""Added to both sides, so that zeros divide."""
_STOCK, _OTHER = (0.04, 0.2), (0.3, 1.0)
"""The typical move that is assumed at first, and the most that one move counts for."""


class Movement(NamedTuple):
    latest: Floats
    """Of a stock, since a week or one period earlier. Otherwise of the latest month against the one before."""
    typical: Floats
    """The mean size of earlier moves."""


def movement(baseline: Baseline, memory: Memory) -> Movement:
    scale, is_stock = baseline.scale, baseline.measure is Measure.STOCK
    if is_stock:
        now, before, apart = baseline.reported.at(0), baseline.reported.at(scale.unit), scale.unit
    else:
        now, before = (baseline.history.mean(scale.month, lag) * scale.month for lag in (0, scale.month))
        apart = 2 * scale.month
    latest, (assumed, most) = np.log((now + _FEW) / (before + _FEW)), _STOCK if is_stock else _OTHER
    typical = memory.fading_mean("size", np.minimum(np.abs(latest), most), scale.decay, assumed, scale.month)
    return Movement(latest, memory.lagged("earlier size", typical, apart))
