"""A fixed capacity limit. It needs no baseline, so it works from the first figure."""

from dataclasses import dataclass

import numpy as np

from forenote.core.records import Bools, Floats, Measure
from forenote.detectors.baseline import Baseline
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


def load(figures: Floats, partial: Bools, capacity: Capacity, baseline: Baseline, memory: Memory) -> Load:
    """The limit of a stock or a rate is a level, whatever span the settings give with it."""
    scale = baseline.scale
    days = (capacity.per if capacity.per and baseline.measure is Measure.FLOW else scale.frequency).days
    width = max(1, round(days / scale.frequency.days))
    limit = capacity.above * width * scale.frequency.days / days
    summed = memory.rolling("load", figures, width)
    observed = np.where(np.isnan(figures), np.nan, summed.sum(width))
    known = ~np.isnan(figures) & ~partial & (summed.count(width) > width / 2)
    close = np.where(known, summed.mean(width) * width > _CLEAR_SHARE * limit, np.nan)
    calm = max(2, scale.month)
    near = memory.rolling("near the limit", close, calm)
    return Load(width, limit, observed, known & (near.count(calm) > calm / 2) & (near.sum(calm) == 0))
