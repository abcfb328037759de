"""How far a figure lies from a level: in people, as a multiple, and between their square roots."""

from dataclasses import dataclass

import numpy as np

from forenote.core.records import Bools, Floats
from forenote.core.verdicts import Direction
from forenote.detectors.baseline import Baseline
from forenote.detectors.window import Window


@dataclass(frozen=True)
class Departure:
    """In one direction. The figure and the level are in people a month, or are levels."""

    figure: Floats
    level: Floats
    direction: Direction

    @property
    def people(self) -> Floats:
        return self.direction.sign * (self.figure - self.level)

    @property
    def root(self) -> Floats:
        return np.asarray(self.direction.sign * (np.sqrt(self.figure) - np.sqrt(self.level)))

    def times(self, factor: float | Floats) -> Bools:
        if self.direction is Direction.UP:
            return self.figure >= factor * self.level
        return self.figure * factor <= self.level


def departure(baseline: Baseline, window: Window, level: Floats, direction: Direction) -> Departure:
    monthly = baseline.monthly(window.width)
    return Departure(window.observed * monthly, level * monthly, direction)
