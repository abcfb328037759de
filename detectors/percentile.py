"""Percentile threshold: the slow companion that an adaptive baseline needs, as agencies use it."""

import numpy as np
from pydantic import Field

from forenote.detectors.base import Detector, Evidence
from forenote.detectors.baseline import Baseline
from forenote.detectors.memory import Memory


class Percentile(Detector):
    """The last month's figures over a high percentile of such months in the preceding `years`.

    For a fall, the matching low percentile over the last month's figures. A month is four weeks in a daily or
    weekly series. One person is added to both sides, so that zeros divide.
    """

    name = "percentile"
    title = "percentile"

    percentile: float = Field(95, gt=50, le=100)
    years: float = Field(1, ge=0.5, le=5)
    threshold: float = Field(1.2, ge=1)

    def weigh(self, baseline: Baseline, memory: Memory) -> Evidence:
        scale = baseline.scale
        width, share = max(scale.least, round(self.years * scale.baseline)), self.percentile / 100
        month = baseline.history.mean(scale.month) * scale.month
        low, high = memory.rolling("months", month, width + scale.month).quantiles(
            width, scale.month, (1 - share, share), scale.least
        )
        month = np.where(np.isnan(baseline.history.at(0)), np.nan, month)
        return Evidence((month + 1) / (high + 1), (low + 1) / (month + 1), self.threshold, neutral=1)
