"""Rises that are under way, and what a forecast must allow for while one is.

The models have mostly seen high figures fall back, and in a series that was calm they have seen nothing else. So the
top of the range is made to reach where the rise would lead, and after a clear rise no fall is taken for granted.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from forenote.core.records import Bools, Floats, Ints, Measure
from forenote.core.windows import lag, trailing_mean, trailing_sum
from forenote.forecasting.panel import Panel

BASE_MONTHS, NOISE_MONTHS = 6, 12
FIRST_CHANGE, LEAST_CHANGE = 0.15, 0.02
"""In logs: the usual change that is assumed of a new series, and what is added to that of any."""
OPEN = (2.0, 3.0)
"""Between these heights, the top of the range moves up to where the rise would lead."""
CLEAR = (4.0, 7.0)
"""Between these, a central figure that is lower than the present level moves up to it."""
JUMP = 5
GOES_ON_MONTHS = 3
"""A rise is carried on for this long, and then held at the level that it has reached."""


@dataclass(frozen=True, eq=False)
class Rises:
    """Its matrices are series × periods of issue."""

    level: Floats
    """The present level. For a daily series in its latest week, that of the last seven days."""
    pace: Floats
    """What each of the last few periods added to it."""
    height: Floats
    """How many usual changes it stands above the level before. One high period alone counts only in a stock."""
    jumped: Bools
    """It is JUMP times the level before, however the series usually varies."""
    lead: float
    """The part of a period by which the latest level is newer than the latest period."""
    longest: int
    """GOES_ON_MONTHS, in periods."""

    @classmethod
    def of(cls, panel: Panel, counts: Floats, newest: Floats) -> Self:
        """`counts` and `newest` are the panel's matrices of those names, or sums of their rows."""
        level, pace, height, times = found = _measured(panel, counts)
        if panel.days_on:
            found[..., -1] = _measured(panel, newest)[..., -1]
        return cls(
            level, pace, height, times >= JUMP, panel.days_on / panel.frequency.days, panel.months(GOES_ON_MONTHS)
        )

    def since(self, column: int) -> Self:
        return replace(
            self, **{name: getattr(self, name)[:, column:] for name in ("level", "pace", "height", "jumped")}
        )

    @cached_property
    def open(self) -> Bools:
        return self.height >= OPEN[1]

    @cached_property
    def unsettled(self) -> Bools:
        """The series stands far above its past, and nobody knows yet whether that lasts."""
        return self.open | self.jumped

    def held_up(self, centres: Floats) -> Floats:
        """Central figures in logs, shaped like the matrices."""
        short = np.nan_to_num(np.log1p(self.level) - centres).clip(0)
        return np.asarray(centres + np.interp(self.height, CLEAR, (0, 1)) * short)

    def shortfall(self, rows: Ints, columns: Ints, step: int, tops: Floats) -> Floats:
        """What the tops of these ranges, that many periods ahead, must gain."""
        ahead = min(step, self.longest) - self.lead * (columns == self.level.shape[1] - 1)
        reached = self.level[rows, columns] + ahead * self.pace[rows, columns]
        return np.asarray(np.interp(self.height[rows, columns], OPEN, (0, 1)) * np.nan_to_num(reached - tops).clip(0))


def _measured(panel: Panel, counts: Floats) -> Floats:
    """The level, the pace, the height, and how many times the level before it is."""
    span, logs = max(panel.months(1) - 1, 2), np.log1p(counts)
    changes, window = np.abs(logs - lag(logs, 1)), panel.memory(NOISE_MONTHS)
    usual = (trailing_sum(changes, window) + FIRST_CHANGE) / (trailing_sum(1 + 0 * changes, window) + 1)
    before = lag(trailing_mean(counts, panel.memory(BASE_MONTHS)), span)
    # Counting alone makes small figures vary, however calm the series has been.
    usual = np.maximum(lag(usual, span), (before + 1) ** -0.5) + LEAST_CHANGE
    above = logs - np.log1p(before)
    if panel.measure is not Measure.STOCK:
        above = np.minimum(above, 2 * (lag(logs, 1) - np.log1p(before)))
    pace = (counts - lag(counts, span)) / span
    return np.array([counts, np.nan_to_num(pace).clip(0), np.nan_to_num(above / usual), counts / (before + 1)])
