"""Figures so far above the past year's record that they may be data errors, and what lifts that doubt."""

from dataclasses import dataclass, field

import numpy as np

from forenote.core.records import Bools
from forenote.detectors.memory import Memory
from forenote.detectors.rolling import Rolling
from forenote.detectors.scales import Scale
from forenote.detectors.thresholds import THRESHOLDS


@dataclass(frozen=True)
class Doubts:
    """Series × new periods."""

    unit: int
    raised: Rolling
    """One where a figure was doubted when it came."""
    lifted: Rolling
    """One where a figure confirms the doubted one `unit` periods before it."""
    _within: dict[int, Bools] = field(default_factory=dict)

    @property
    def doubted(self) -> Bools:
        return self.raised.at(0) > 0

    def within(self, width: int) -> Bools:
        """The trailing window holds a doubted figure that has not been confirmed."""
        if width not in self._within:
            reach = min(width, self.raised.depth)
            self._within[width] = self.raised.sum(reach) > self.lifted.sum(max(0, reach - self.unit))
        return self._within[width]


def doubts(reported: Rolling, confirmed: Bools, scale: Scale, memory: Memory) -> Doubts:
    """`confirmed` marks the figures that an analyst vouched for."""
    unit, values, times = scale.unit, reported.at(0), THRESHOLDS.doubt_times
    doubted = ~confirmed & (values >= THRESHOLDS.large_people)
    # The mean is cheap and rules out most series, so few need their record looked up.
    rows = np.flatnonzero(doubted.any(axis=1))
    doubted[rows] &= values[rows] >= times * reported.recent(scale.year + unit, rows).mean(scale.year, unit, 1)
    if len(rows := np.flatnonzero(doubted.any(axis=1))):
        [record] = reported.recent(scale.year + unit, rows).quantiles(scale.year, unit, (1.0,), scale.least)
        doubted[rows] &= values[rows] >= times * record
    # The first people of a flow have no record to be measured against.
    doubted &= memory.highest("highest figure", values) > 0
    if unit > 1:
        # The record of a daily series ends a week back. What the days since have made believable counts too.
        believed = memory.rolling("believed", np.where(doubted, np.nan, values), unit)
        doubted &= ~(values < times * np.fmax.reduce([believed.at(lag) for lag in range(1, unit)]))
    raised = memory.rolling("doubted", doubted.astype(np.float64), max(scale.month, scale.calm))
    lifted = (raised.at(unit) > 0) & (
        reported.recent(unit).mean(unit) >= THRESHOLDS.confirming_share * reported.at(unit)
    )
    return Doubts(unit, raised, memory.rolling("confirms", lifted.astype(np.float64), raised.depth))
