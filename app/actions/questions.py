"""Which entered figures are so unlikely that their author is asked first. `benchmarks/entry.py` measures it."""

import math
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Bools, Floats, Measure, Observations, Series, Status
from forenote.core.verdicts import Direction
from forenote.detectors.assessment import Assessment
from forenote.detectors.rules import Policy
from forenote.reports.language import _
from forenote.reports.words import amount
from forenote.streams.engine import examine

FEWEST_PEOPLE = 10
"""A smaller count, or a smaller change in a stock, is never asked about."""
BEYOND_RANGE = 2
BEYOND_RECENT = 3
STOCK_MOVE = 1.5
RATE_MOVE, RATE_LEAST_POINTS, RATE_POINTS = 2, 2, 25
_RECENT_DAYS, _RECENT_PERIODS = 14, 4
_SERIES_AT_ONCE = 50


@dataclass(frozen=True)
class Expectation:
    """What a series' earlier figures say about one period. What they cannot say is NaN."""

    series: Series
    low: float
    high: float
    recent: Floats
    """The last few complete figures, the latest last."""
    starts_rise: bool
    """With the entered figure, the period is the first to meet a trigger."""

    def question(self, value: float, partial: bool) -> str:
        """Empty for a figure that is likely enough."""
        if math.isnan(value):
            return _("This withdraws the stored figure")
        if self.series.measure is Measure.RATE and value > 100 and not (self.recent > 100).any():
            return _("This is more than 100 percent")
        if not len(self.recent):
            return ""
        if self.series.measure is not Measure.FLOW:
            return self._about_level(value)
        # The range trails behind a surge, so the figure before widens it.
        last, highest, lowest = self.recent[-1], self.recent.max(), self.recent.min()
        if value >= FEWEST_PEOPLE:
            beyond = value >= BEYOND_RANGE * np.maximum(self.high, last) or value >= BEYOND_RECENT * highest
            if value > self.high and (beyond or self.starts_rise):
                return self._with_range(_("Very high: the expected range is %(low)s to %(high)s"))
            if beyond:
                return self._with(_("Very high: the highest recent figure was %(figure)s"), highest)
        if not partial:
            if (floor := np.minimum(self.low, last)) >= FEWEST_PEOPLE and BEYOND_RANGE * value <= floor:
                return self._with_range(_("Very low: the expected range is %(low)s to %(high)s"))
            if lowest >= FEWEST_PEOPLE and BEYOND_RECENT * value <= lowest:
                return self._with(_("Very low: the lowest recent figure was %(figure)s"), lowest)
        return ""

    def _about_level(self, value: float) -> str:
        """A stock or a rate stays near its last figure, wherever its usual level lies."""
        last = float(self.recent[-1])
        smaller, larger = sorted((value, last))
        if self.series.measure is Measure.STOCK:
            moved = larger >= STOCK_MOVE * smaller and larger - smaller >= FEWEST_PEOPLE
        else:
            moved = larger - smaller >= (RATE_LEAST_POINTS if larger >= RATE_MOVE * smaller else RATE_POINTS)
        if not moved:
            return ""
        if value > last:
            return self._with(_("Very high: the figure before was %(figure)s"), last)
        return self._with(_("Very low: the figure before was %(figure)s"), last)

    def _with_range(self, text: str) -> str:
        return text % {"low": amount(self.series, self.low), "high": amount(self.series, self.high)}

    def _with(self, text: str, figure: float) -> str:
        return text % {"figure": amount(self.series, figure)}


def questions(
    entered: Observations,
    whole: Observations,
    policy: Policy,
    excluded: Bools | None = None,
    confirmed: Bools | None = None,
) -> list[str]:
    """One for each entered figure, mostly empty. `whole` is their series with them in it, and has the masks."""
    alike, asked = defaultdict(list), [""] * len(entered)
    for series in entered.series:
        alike[policy(series)].append(series.id)
    spans = dict(zip(entered.ids, map(range, entered.bounds, entered.bounds[1:]), strict=True))
    for rules, ids in alike.items():
        for start in range(0, len(ids), _SERIES_AT_ONCE):
            chosen = np.isin(whole.ids, ids[start : start + _SERIES_AT_ONCE])[whole.row]
            masks = (None if mask is None else mask[chosen] for mask in (excluded, confirmed))
            assessment = examine(whole.take(chosen), rules, *masks)
            for row, series in enumerate(assessment.grid.series):
                for at in spans[series.id]:
                    expectation = _expectation(assessment, row, int(entered.period[at]))
                    asked[at] = expectation.question(entered.value[at], entered.status[at] == Status.PARTIAL)
    return asked


def _expectation(assessment: Assessment, row: int, period: int) -> Expectation:
    grid, point, rises = assessment.grid, assessment.baseline.point, assessment.decisions.get(Direction.UP)
    column = periods.number(grid.frequency, period) - periods.number(grid.frequency, int(grid.first[row]))
    complete = (grid.status[row, :column] == Status.OK) & ~grid.excluded[row, :column]
    recent = grid.values[row, :column][complete][
        -(_RECENT_DAYS if grid.frequency is Frequency.DAY else _RECENT_PERIODS) :
    ]
    starts = rises is not None and column > 0 and rises.width[row, column] > 0 and not rises.width[row, column - 1]
    return Expectation(grid.series[row], point.low[row, column], point.high[row, column], recent, bool(starts))
