"""Suspected outliers: figures so far above the past year's record that they may be data errors.

This is the one rule for them. Alerts and forecasts both follow it.
"""

from dataclasses import dataclass, field

import numpy as np

from forenote.core.calendar import Calendar
from forenote.core.records import Bools, Floats
from forenote.detectors.memory import Memory
from forenote.detectors.rolling import Rolling
from forenote.detectors.thresholds import THRESHOLDS


@dataclass(frozen=True)
class SuspectedOutliers:
    """Series × new periods."""

    unit: int
    raised: Rolling
    """1 where a figure was suspected when it came."""
    lifted: Rolling
    """1 where the figures since bear out the one that was suspected `unit` periods earlier."""
    _within: dict[int, Bools] = field(default_factory=dict)

    @property
    def suspected(self) -> Bools:
        return self.raised.at(0) > 0

    def within(self, width: int) -> Bools:
        """The trailing window holds a suspected outlier that has not been borne out."""
        if width not in self._within:
            reach = min(width, self.raised.depth)
            self._within[width] = self.raised.sum(reach) > self.lifted.sum(max(0, reach - self.unit))
        return self._within[width]


def suspect(reported: Rolling, confirmed: Bools, scale: Calendar, memory: Memory) -> SuspectedOutliers:
    """`confirmed` marks the figures that an analyst vouched for."""
    unit, month, values, times = scale.unit, scale.month, reported.at(0), THRESHOLDS.outlier_times
    # The first people of a flow have no record to be measured against.
    suspected = ~confirmed & (values >= THRESHOLDS.large_people) & (memory.highest("highest figure", values) > 0)
    # The record ends a month back, so that one error does not vouch for the next. The mean is cheaper to find, and
    # rules out most series.
    rows = np.flatnonzero(suspected.any(axis=1))
    suspected[rows] &= values[rows] >= times * reported.recent(scale.baseline + month, rows).mean(
        scale.baseline, month, 1
    )
    if len(rows := np.flatnonzero(suspected.any(axis=1))):
        [record] = reported.recent(scale.baseline + month, rows).quantiles(scale.baseline, month, (1.0,), scale.least)
        suspected[rows] &= values[rows] >= times * record
    # Nor is a figure suspected if the last month led up to it, or most of the last week was of its size.
    believed = memory.rolling("believed", np.where(suspected, np.nan, values), month)
    if suspected.any():
        suspected &= ~np.any([values < times * believed.at(lag) for lag in range(1, month + 1)], axis=0)
        suspected &= ~_mostly(reported, range(1, unit + 1), np.nextafter(values / times, np.inf))
    raised = memory.rolling("suspected", suspected.astype(np.float64), max(month, scale.calm))
    if (lifted := raised.at(unit) > 0).any():
        lifted &= _mostly(reported, range(unit), THRESHOLDS.confirming_share * reported.at(unit))
    return SuspectedOutliers(unit, raised, memory.rolling("confirms", lifted.astype(np.float64), raised.depth))


def _mostly(reported: Rolling, lags: range, least: Floats) -> Bools:
    """Most of the figures at these lags reach `least`."""
    return np.asarray(np.sum([reported.at(lag) >= least for lag in lags], axis=0) > len(lags) / 2)
