"""EWMA: CUSUM's variant that forgets gradually. After Roberts 1959."""

import numpy as np
from pydantic import Field

from forenote.detectors.base import Detector, Evidence
from forenote.detectors.baseline import Baseline
from forenote.detectors.memory import Memory

_LARGEST_SCORE = 6.0


class Ewma(Detector):
    """The moving average of the standard scores, in units of its own standard deviation.

    `weight` is the share of the newest month or week. A daily series spreads it over seven days.
    """

    name = "ewma"
    title = "EWMA"

    weight: float = Field(0.3, gt=0, le=1)
    threshold: float = Field(3.0, gt=0)

    def weigh(self, baseline: Baseline, memory: Memory) -> Evidence:
        z = np.clip(baseline.unit.z, -_LARGEST_SCORE, _LARGEST_SCORE)
        z = np.where(baseline.partial & (z < 0), np.nan, z)
        decay = (1 - self.weight) ** (1 / baseline.scale.unit)
        average = (1 - decay) * memory.fading("average", z, decay)
        score = np.where(np.isnan(z), np.nan, average / np.sqrt(self.weight / (2 - self.weight)))
        return Evidence(score, -score, self.threshold)
