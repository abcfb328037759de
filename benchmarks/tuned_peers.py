"""The yardstick's kind of peer for any monthly panel: threshold, minimum excess and quiet time chosen in hindsight."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import numpy as np
import pandas as pd

from forenote.core.periods import Frequency
from forenote.core.records import Bools, Floats, Ints
from forenote.core.windows import lag, trailing_mean, trailing_sum
from forenote.evaluation.peers import ears, farrington, record, simple
from forenote.evaluation.peers.base import past_year, quieten

WARM_UP = 27
EARLIEST = 3
MIN_EXCESSES = (0, 10, 20, 30, 50, 100, 200, 300)
QUIET_MONTHS = (1, 2, 3, 6)
_HALVINGS = 11


@dataclass(frozen=True)
class Scorer:
    """The yardstick's rules: nothing counts in the warm-up, and in time is the first month or the three before."""

    counts: Floats
    onsets: Ints
    warm_up: int = WARM_UP

    @property
    def weights(self) -> Ints:
        return np.where(np.arange(self.onsets.shape[1]) >= self.warm_up + EARLIEST, self.onsets, 0)

    def rate(self, alerts: Bools) -> float:
        return float(alerts[:, self.warm_up :].sum() / (np.isfinite(self.counts[:, self.warm_up :]).sum() / 12))

    def in_time(self, alerts: Bools) -> float:
        warned = trailing_sum(alerts.astype(np.float64), EARLIEST + 1) > 0
        return float(self.weights[warned].sum() / self.weights.sum())


def _momentum(counts: Floats, _: Frequency) -> Floats:
    return (trailing_mean(counts, 2) + 1) / (trailing_mean(counts, 6, at_least=4) + 1)


def _percentile(counts: Floats, _: Frequency) -> Floats:
    high = pd.DataFrame(counts.T).rolling(12, min_periods=9).quantile(0.9).to_numpy(np.float64).T
    return (counts + 1) / (lag(high, 1) + 1)


def _cusum(counts: Floats, frequency: Frequency) -> Floats:
    mean = past_year(counts, frequency)
    deviation = np.sqrt(np.maximum(past_year(counts**2, frequency) - mean**2, 1))
    sums, total = np.zeros(counts.shape), np.zeros(len(counts))
    for column, z in enumerate(np.nan_to_num((counts - mean) / deviation - 0.5).T):
        sums[:, column] = total = np.maximum(total + z, 0)
    return sums


STATISTICS: dict[str, Callable[[Floats, Frequency], Floats]] = {
    "momentum 2/6": _momentum,
    "90th percentile": _percentile,
    "12-month record": record.statistic,
    "ratio to past year": simple.statistic,
    "EARS C2": ears.statistic,
    "textbook CUSUM": _cusum,
    "R farringtonFlexible": lambda counts, frequency: farrington.statistic(counts, frequency, years=2),
}
"""Under the yardstick's names, though all are written here."""


def best_in_time(scorer: Scorer, rate: float) -> dict[str, float]:
    """For each peer, the most surges in time that any minimum excess and quiet time give at this rate of alerts."""
    counts, found = scorer.counts, {}
    excess = counts - past_year(counts, Frequency.MONTH)
    for name, statistic in STATISTICS.items():
        with np.errstate(invalid="ignore", divide="ignore"):
            values = statistic(counts, Frequency.MONTH)
        found[name] = max(
            _at_rate(scorer, np.where(excess >= least, values, np.nan), quiet, rate)
            for least, quiet in product(MIN_EXCESSES, QUIET_MONTHS)
        )
    return found


def _at_rate(scorer: Scorer, values: Floats, quiet: int, rate: float) -> float:
    """Halves the range of thresholds, and interpolates between the two that lie round the rate."""
    thresholds = np.sort(values[np.isfinite(values)])[::-1]
    if not len(thresholds):
        return 0

    def point(rank: int) -> tuple[float, float]:
        alerts = quieten(values >= thresholds[rank], quiet)
        return scorer.rate(alerts), scorer.in_time(alerts)

    low, high, below, above = 0, len(thresholds) - 1, (0.0, 0.0), point(len(thresholds) - 1)
    for _ in range(_HALVINGS if above[0] > rate else 0):
        middle = (low + high) // 2
        if (found := point(middle))[0] <= rate:
            low, below = middle, found
        else:
            high, above = middle, found
    return float(np.interp(rate, [below[0], above[0]], [below[1], above[1]]))
