"""The surge rule: where, with hindsight, a lasting rise began. Evaluation and the risk of a surge both use it.

A surge is a quarter of a year that averages at least twice the usual level and 30 people a month more. The usual
level is the higher of the past year's mean and the same quarter a year before. It counts again on reaching 100
more, and again at three times and 300 more, so that large surges weigh more.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from forenote.core.periods import Frequency
from forenote.core.records import Bools, Floats, Ints
from forenote.core.windows import lag, trailing_mean, trailing_sum


@dataclass(frozen=True)
class Size:
    times: float
    """How many times the usual level."""
    people: float
    """How many people above it, per 30 days."""


SIZES = (Size(2, 30), Size(2, 100), Size(3, 300))


def quarter(frequency: Frequency) -> int:
    """The periods that a surge must last. Whether one starts in a period is known `quarter - 1` periods later."""
    return frequency.per_year // 4


def _mean(counts: Floats, periods: int) -> Floats:
    return trailing_mean(counts, periods, at_least=periods * 3 // 4)


def _mean_ahead(counts: Floats, periods: int) -> Floats:
    return lag(_mean(counts, periods), 1 - periods)


def same_season(mean: Callable[[int, int], Floats], frequency: Frequency) -> Floats:
    """The quarter that began a year before the latest month did. `mean` takes a width and a lag, in periods."""
    return mean(quarter(frequency), frequency.per_year + month(frequency) - quarter(frequency))


def month(frequency: Frequency) -> int:
    """A month, or four weeks."""
    return max(1, frequency.per_year // 13)


def usual_level(counts: Floats, frequency: Frequency) -> Floats:
    """For each series and period, the level that a surge starting there is measured against. It uses only the past."""
    past_year = lag(_mean(counts, frequency.per_year), 1)
    same_season = lag(_mean(counts, quarter(frequency)), frequency.per_year - quarter(frequency) + 1)
    return np.maximum(past_year, same_season)


def decidable(counts: Floats, frequency: Frequency) -> Bools:
    """Where there are enough figures before and after a period to say whether a surge starts in it."""
    return np.isfinite(counts + usual_level(counts, frequency) + _mean_ahead(counts, quarter(frequency)))


def onsets(counts: Floats, frequency: Frequency, sizes: Sequence[Size] = SIZES) -> Ints:
    """For each series (row) and period (column), how many of the `sizes` begin there. NaN is an unknown count.

    The first period and the first month must each show half of the excess, or a quiet stretch before a steep rise
    would pass for its start. A size cannot begin again within half a year of having been met.
    """
    usual = usual_level(counts, frequency)
    lasting = _mean_ahead(counts, quarter(frequency)) - usual
    opening = np.minimum(counts, _mean_ahead(counts, frequency.per_year // 12)) - usual
    found = np.zeros(counts.shape, np.int64)
    for size in sizes:
        excess = np.maximum((size.times - 1) * usual, size.people * frequency.days / 30)
        surging = (lasting >= excess) & (opening >= excess / 2)
        under_way = lag(trailing_sum(surging.astype(np.float64), frequency.per_year // 2), 1) > 0
        found += surging & ~under_way
    return found
