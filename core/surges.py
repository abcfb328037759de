"""The surge rule: where, with hindsight, a lasting rise began. Evaluation and the risk of a surge both use it.

A surge is a quarter of a year that averages at least twice its base and 30 people a month more. The base is the
higher of the past year's mean and the same quarter a year before. A surge counts anew at each of the `STEPS` that it
reaches, and each step weighs the square root of its size. Whether one starts in a period is known at the quarter's end.
"""

from collections.abc import Callable

import numpy as np

from forenote.core.periods import Frequency
from forenote.core.records import Bools, Floats, Ints
from forenote.core.windows import lag, trailing_mean, trailing_sum

TIMES = 2
STEPS = (30, 100, 300, 1_000, 3_000, 10_000, 30_000)
"""People per 30 days above the base."""
LARGE = 1_000


def _mean(counts: Floats, periods: int) -> Floats:
    return trailing_mean(counts, periods, at_least=periods * 3 // 4)


def _mean_ahead(counts: Floats, periods: int) -> Floats:
    return lag(_mean(counts, periods), 1 - periods)


def same_season(mean: Callable[[int, int], Floats], frequency: Frequency) -> Floats:
    """The quarter that began a year before the latest month did. `mean` takes a width and a lag, in periods."""
    calendar = frequency.calendar
    return mean(calendar.quarter, calendar.year + calendar.month - calendar.quarter)


def base(counts: Floats, frequency: Frequency) -> Floats:
    """For each series and period, the level that a surge starting there is measured from. It uses only the past."""

    def mean(width: int, back: int) -> Floats:
        return lag(_mean(counts, width), back - frequency.calendar.month + 1)

    return np.maximum(mean(frequency.per_year, frequency.calendar.month), same_season(mean, frequency))


def least_excess(before: Floats, frequency: Frequency, people: int = STEPS[0]) -> Floats:
    """How far above the base `before` a period must lie to reach the step of so many people."""
    return np.maximum((TIMES - 1) * before, people * frequency.days / 30)


def decidable(counts: Floats, frequency: Frequency) -> Bools:
    """Where there are enough figures before and after a period to say whether a surge starts in it."""
    return np.isfinite(counts + base(counts, frequency) + _mean_ahead(counts, frequency.calendar.quarter))


def onsets(counts: Floats, frequency: Frequency) -> tuple[Floats, Ints]:
    """For each series (row) and period (column): the weight of the steps that begin there, and the largest of them.

    The first period and the first month must each show half of the excess, or a quiet stretch before a steep rise
    would pass for its start. A step cannot begin again within half a year of having been met.
    """
    before = base(counts, frequency)
    lasting = _mean_ahead(counts, frequency.calendar.quarter) - before
    opening = np.minimum(counts, _mean_ahead(counts, frequency.periods_in(1))) - before
    weight, largest = np.zeros(counts.shape), np.zeros(counts.shape, np.int64)
    for people in STEPS:
        excess = least_excess(before, frequency, people)
        surging = (lasting >= excess) & (opening >= excess / 2)
        begins = surging & ~(lag(trailing_sum(surging.astype(np.float64), frequency.per_year // 2), 1) > 0)
        weight += begins * np.sqrt(people / STEPS[0])
        largest[begins] = people
    return weight, largest
