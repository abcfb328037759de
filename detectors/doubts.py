"""Figures so far above the past year's record that they may be data errors, and what lifts that doubt."""

from dataclasses import dataclass, field

import numpy as np

from forenote.core.records import Bools, Floats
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
    unit, month, values, times = scale.unit, scale.month, reported.at(0), THRESHOLDS.doubt_times
    # The first people of a flow have no record to be measured against.
    doubted = ~confirmed & (values >= THRESHOLDS.large_people) & (memory.highest("highest figure", values) > 0)
    # The record ends a month back, so that one error does not vouch for the next. The mean is cheaper to find, and
    # rules out most series.
    rows = np.flatnonzero(doubted.any(axis=1))
    doubted[rows] &= values[rows] >= times * reported.recent(scale.year + month, rows).mean(scale.year, month, 1)
    if len(rows := np.flatnonzero(doubted.any(axis=1))):
        [record] = reported.recent(scale.year + month, rows).quantiles(scale.year, month, (1.0,), scale.least)
        doubted[rows] &= values[rows] >= times * record
    believed = memory.rolling("believed", np.where(doubted, np.nan, values), month)
    if doubted.any():
        doubted &= ~np.any([values < times * believed.at(lag) for lag in range(1, month + 1)], axis=0)
        doubted &= ~_mostly(reported, range(1, unit + 1), np.nextafter(values / times, np.inf))
    raised = memory.rolling("doubted", doubted.astype(np.float64), max(month, scale.calm))
    if (lifted := raised.at(unit) > 0).any():
        lifted &= _mostly(reported, range(unit), THRESHOLDS.confirming_share * reported.at(unit))
    return Doubts(unit, raised, memory.rolling("confirms", lifted.astype(np.float64), raised.depth))


def _mostly(reported: Rolling, lags: range, least: Floats) -> Bools:
    """Most of the figures at these lags reach `least`."""
    return np.asarray(np.sum([reported.at(lag) >= least for lag in lags], axis=0) > len(lags) / 2)
