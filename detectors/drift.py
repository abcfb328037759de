"""Runs one of river's drift detectors along each series.

river saves a detector only by pickle. So the memory holds the figures that the detector has seen since it last
started, and each step feeds them to a new one. That gives the same detector, however the figures were cut into steps.
"""

import math
from abc import abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar

import numpy as np

from forenote.core.records import Floats, Ints
from forenote.detectors.base import Detector, Evidence
from forenote.detectors.baseline import Baseline
from forenote.detectors.memory import Memory
from forenote.detectors.thresholds import THRESHOLDS
from forenote.detectors.window import RANGE_Z

LONGEST_RUN = 200
"""In weeks or months. A detector that has found no drift for this long starts again from the later half of them."""


class Drift(Detector):
    """Its statistic is the figure over the usual level where river finds a drift, and 1 elsewhere.

    A daily series is judged on seven-day sums, by one detector for each weekday, so that none sees a day twice.
    """

    two_sided: ClassVar[bool] = False
    """One run finds both rises and falls. Otherwise each direction has a run of its own."""

    @abstractmethod
    def start(self) -> Any:
        """A new detector of river's. Import river here: it takes a second, which only judging should pay."""

    def signal(self, baseline: Baseline, sign: int) -> Floats:
        """What river is fed. In logarithms, one threshold suits series of every size."""
        unit = baseline.scale.unit
        return sign * np.log1p(baseline.history.mean(unit) * unit)

    def weigh(self, baseline: Baseline, memory: Memory) -> Evidence:
        known = ~np.isnan(baseline.history.at(0))

        def drifts(sign: int) -> Ints:
            signal = np.where(known, self.signal(baseline, sign), np.nan)
            return self._drifts(signal, baseline.scale.unit, memory.within(f"sign {sign}"))

        upward = drifts(1)
        rose, fell = (upward > 0, upward < 0) if self.two_sided else (upward != 0, drifts(-1) != 0)
        ratio = np.where(known, (baseline.unit.observed + 1) / (baseline.unit.expected + 1), np.nan)
        neutral = 1 + 0 * ratio
        return Evidence(np.where(rose, ratio, neutral), np.where(fell, 1 / ratio, neutral), THRESHOLDS.near, neutral=1)

    def _drifts(self, signal: Floats, unit: int, memory: Memory) -> Ints:
        """At each drift, 1 if the signal lies above the mean of its run, and otherwise -1."""
        seen, runs = memory.rolling("seen", signal, LONGEST_RUN * unit), memory.slot("runs", [0] * unit, "<i2")
        found = np.zeros(signal.shape, np.int64)
        for row, length in enumerate(memory.lengths.tolist()):
            for lane in range(min(unit, length)):
                run = int(runs[row, lane])
                values = seen.values[row, seen.depth + lane - run * unit : seen.depth + length : unit].tolist()
                found[row, lane:length:unit], runs[row, lane] = self._follow(values[:run], values[run:])
            runs[row] = np.roll(runs[row], -length)  # The next step's first period belongs to lane 0.
        return found

    def _follow(self, run: list[float], new: Iterable[float]) -> tuple[list[int], int]:
        """The drifts among the new values, and the length of the run after them."""
        detector, found = self._fed(run), []
        for value in new:
            if len(run) == LONGEST_RUN:
                run = run[LONGEST_RUN // 2 :]
                detector = self._fed(run)
            run.append(value)
            found.append(0)
            if not math.isnan(value):
                detector.update(value)
                if detector.drift_detected:
                    found[-1] = 1 if value > np.nanmean(run) else -1
                    detector, run = self.start(), []
        return found, len(run)

    def _fed(self, values: Iterable[float]) -> Any:
        detector = self.start()
        for value in values:
            if not math.isnan(value):
                detector.update(value)
        return detector


class ErrorDrift(Drift):
    """For river's binary detectors, which watch a model's rate of errors. The model here is the usual level."""

    def signal(self, baseline: Baseline, sign: int) -> Floats:
        """1 for a figure further from the usual level than one in ten should be, and otherwise 0."""
        return (sign * baseline.unit.z > RANGE_Z) + 0 * baseline.unit.z
