"""CUSUM: small departures add up. After Napierała et al. 2021."""

import numpy as np
from pydantic import Field

from forenote.core.records import Floats
from forenote.detectors.base import Detector, Evidence
from forenote.detectors.baseline import Baseline
from forenote.detectors.memory import Memory

_LARGEST_SCORE = 4.0


class Cusum(Detector):
    """S = max(0, S + z − slack) for each direction, where z is the standard score against the baseline.

    A daily series adds a seventh of its seven-day score each day. S stops at twice the threshold, so that it
    comes down soon after a long rise.
    """

    name = "cusum"
    title = "CUSUM"

    slack: float = Field(0.5, ge=0)
    threshold: float = Field(4.0, gt=0)

    def weigh(self, baseline: Baseline, memory: Memory) -> Evidence:
        z = np.clip(baseline.unit.z, -_LARGEST_SCORE, _LARGEST_SCORE)
        z = np.where(baseline.partial & (z < self.slack), np.nan, z)
        rise = self._add_up("rise", (z - self.slack) / baseline.scale.unit, memory)
        fall = self._add_up("fall", (-z - self.slack) / baseline.scale.unit, memory)
        return Evidence(rise, fall, self.threshold)

    def _add_up(self, name: str, steps: Floats, memory: Memory) -> Floats:
        saved = memory.slot(name, [0.0])
        sums = np.where(np.isnan(steps), 0, steps).T.copy()
        total = saved[:, 0]
        for column in sums:
            total = np.minimum(np.maximum(total + column, 0), 2 * self.threshold, out=column)
        saved[:] = memory.last(sums.T)
        return np.where(np.isnan(steps), np.nan, sums.T)
