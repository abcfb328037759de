"""What a peer is, and the minimum excess and quiet time that every peer is given."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from forenote.core.periods import Frequency
from forenote.core.records import Bools, Floats
from forenote.core.windows import lag, trailing_mean

Flags = Callable[[float], Bools]
"""From a threshold to the periods that a method flags. A lower threshold flags more."""

QUIET_MONTHS = 3
"""It suits the peers best on real panels. Both shorter and longer times make them less timely."""


def quiet_months(rate: float) -> int:
    """For this many alerts a series-year: short enough that a peer is quiet for at most a quarter of the time."""
    return min(QUIET_MONTHS, max(1, int(3 / max(rate, 0.01))))


@dataclass(frozen=True)
class Peer:
    name: str
    about: str
    threshold: float
    """A usual one, where the search for other numbers of alerts starts."""
    prepare: Callable[[Floats, Frequency], Flags]
    """Takes weekly or monthly counts, series × periods, with NaN where unknown. It must not look ahead."""


def above(statistic: Callable[[Floats, Frequency], Floats]) -> Callable[[Floats, Frequency], Flags]:
    """For a method that compares one statistic with its threshold."""

    def prepare(counts: Floats, frequency: Frequency) -> Flags:
        with np.errstate(invalid="ignore", divide="ignore"):
            values = statistic(counts, frequency)
        return lambda threshold: values > threshold

    return prepare


def past_year(counts: Floats, frequency: Frequency) -> Floats:
    """The mean of the year before each period."""
    return lag(trailing_mean(counts, frequency.per_year, at_least=frequency.per_year // 2), 1)


class Alerter:
    """A peer at work on some counts.

    A daily series is judged every day on its seven-day sum, as seven weekly series that end on each weekday.
    """

    def __init__(self, peer: Peer, counts: Floats, frequency: Frequency) -> None:
        self._frequency, self._shape = frequency, counts.shape
        daily = frequency is Frequency.DAY
        unit = Frequency.WEEK if daily else frequency
        judged = _by_weekday(np.rint(7 * trailing_mean(counts, 7, at_least=4)) + 0 * counts) if daily else counts
        self._flags = peer.prepare(judged, unit)
        self._excess = self._by_period((judged - past_year(judged, unit)) * 30 / unit.days)

    def alerts(self, threshold: float, min_excess: ArrayLike, quiet: int = QUIET_MONTHS) -> Bools:
        """`min_excess` is in people per 30 days above the past year's mean, for all or each. `quiet` is in months."""
        enough = self._excess >= np.maximum(np.reshape(min_excess, (-1, 1)), 1)
        return quieten(self._by_period(self._flags(threshold)) & enough, quiet * self._frequency.per_year // 12)

    def _by_period(self, judged: NDArray[Any]) -> NDArray[Any]:
        """Undoes `_by_weekday`."""
        if self._frequency is not Frequency.DAY:
            return judged
        rows, length = self._shape
        return judged.reshape(rows, 7, -1).swapaxes(1, 2).reshape(rows, -1)[:, :length]


def quieten(due: Bools, periods: int) -> Bools:
    """Drop what follows an alert within `periods`."""
    alerts, until = np.zeros(due.shape, bool), np.full(len(due), -1)
    for column in np.flatnonzero(due.any(axis=0)).tolist():
        alerts[:, column] = due[:, column] & (column > until)
        until[alerts[:, column]] = column + periods
    return alerts


def _by_weekday(days: Floats) -> Floats:
    """Each row becomes seven, one for each weekday."""
    padded = np.pad(days, ((0, 0), (0, -days.shape[1] % 7)), constant_values=np.nan)
    return padded.reshape(len(days), -1, 7).swapaxes(1, 2).reshape(7 * len(days), -1)
