"""The contract of a detector."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from forenote.core.records import Floats
from forenote.core.settings import Settings
from forenote.core.verdicts import Direction
from forenote.detectors.baseline import Baseline
from forenote.detectors.memory import Memory


@dataclass(frozen=True)
class Evidence:
    """For each series and period. NaN where the detector cannot say."""

    rise: Floats
    fall: Floats
    """The statistic for each direction. Larger is stronger."""
    threshold: float
    """The detector fires where a statistic reaches this."""
    neutral: float = 0.0
    """The statistic of a series that is exactly as expected."""

    def towards(self, direction: Direction) -> Floats:
        return self.rise if direction is Direction.UP else self.fall

    @property
    def signed(self) -> Floats:
        """The stronger of the two statistics, negative for a fall."""
        return np.where(self.fall > self.rise, -self.fall, self.rise)


class Detector(Settings):
    """A detector is its parameters and one method. It keeps whatever it must remember in slots of `memory`."""

    name: ClassVar[str]
    title: ClassVar[str]
    """Its name within a sentence."""

    @abstractmethod
    def weigh(self, baseline: Baseline, memory: Memory) -> Evidence:
        """Evidence for each new period, from that period and earlier ones alone."""
