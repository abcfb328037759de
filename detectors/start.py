"""Where a series started. In its first months a rise is soon part of its mean, and must not hide behind that."""

from typing import NamedTuple

import numpy as np

from forenote.core.records import Floats, Ints
from forenote.detectors.baseline import Baseline
from forenote.detectors.memory import Memory
from forenote.detectors.thresholds import THRESHOLDS

_START_MONTHS = 2


class Start(NamedTuple):
    level: Floats
    """The mean of its first two months, for one period. NaN once it has more than five months of history."""
    figures: Ints
    """How many earlier figures it has had in the past year."""


def start_of(baseline: Baseline, memory: Memory) -> Start:
    scale, history = baseline.scale, baseline.history
    figures, mean = history.count(scale.baseline, 1), history.mean(scale.baseline, 1, least=1)
    first = memory.highest("first months", np.where(figures == _START_MONTHS * scale.month, mean, np.nan))
    is_early = baseline.learning & (figures <= scale.frequency.periods_in(THRESHOLDS.early_months))
    return Start(np.where(is_early, np.fmin(first, mean), np.nan), figures)
