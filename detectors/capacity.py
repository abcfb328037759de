"""A fixed capacity limit. It needs no baseline, so it works from the first figure."""

from dataclasses import dataclass

import numpy as np

from forenote.core.calendar import Calendar
from forenote.core.records import Bools, Floats
from forenote.detectors.memory import Memory
from forenote.detectors.rules import Capacity

_CLEAR_SHARE = 0.9


@dataclass(frozen=True)
class Load:
    width: int
    limit: float
    """For `width` periods."""
    observed: Floats
    clear: Bools
    """Every sum of the last four weeks or two months was complete and a tenth under the limit, so nothing flaps."""


def load(figures: Floats, partial: Bools, capacity: Capacity, scale: Calendar, memory: Memory) -> Load:
    days = (capacity.per or scale.frequency).days
    width = max(1, round(days / scale.frequency.days))
    limit = capacity.above * width * scale.frequency.days / days
    summed = memory.rolling("load", figures, width)
    observed = np.where(np.isnan(figures), np.nan, summed.sum(width))
    known = ~np.isnan(figures) & ~partial & (summed.count(width) > width / 2)
    close = np.where(known, summed.mean(width) * width > _CLEAR_SHARE * limit, np.nan)
    calm = max(2, scale.month)
    near = memory.rolling("near the limit", close, calm)
    return Load(width, limit, observed, known & (near.count(calm) > calm / 2) & (near.sum(calm) == 0))
