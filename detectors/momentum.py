"""Momentum: a short moving mean over a long one. After Carammia, Iacus and Wilkin 2022."""

import numpy as np
from pydantic import Field

from forenote.detectors.base import Detector, Evidence
from forenote.detectors.baseline import Baseline
from forenote.detectors.memory import Memory


class Momentum(Detector):
    """The mean of the last `short_days` over that of the last `long_days`, and its inverse for a fall.

    The defaults make 6 weeks over 24, or 2 months over 6. One person a month is added to both means, so that
    zeros divide.
    """

    name = "momentum"
    title = "momentum"

    short_days: int = Field(45, ge=1, le=180)
    long_days: int = Field(168, ge=2, le=730)
    threshold: float = Field(1.5, gt=1)

    def weigh(self, baseline: Baseline, memory: Memory) -> Evidence:
        days = baseline.scale.frequency.days
        short = max(1, round(self.short_days / days))
        long = max(short + 1, round(self.long_days / days))
        ratio = (baseline.history.mean(short) + days / 30) / (baseline.history.mean(long) + days / 30)
        ratio = np.where(np.isnan(baseline.history.at(0)), np.nan, ratio)
        return Evidence(ratio, 1 / ratio, self.threshold, neutral=1)
