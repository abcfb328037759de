"""95% intervals for shares of targets. Targets of one cluster, such as one series, are not taken as independent."""

import math
from dataclasses import dataclass

import numpy as np

from forenote.core.records import Floats, Ints

_Z = 1.96
LEAST_CLUSTERS = 10


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float


def share(outcomes: Floats, weights: Floats, clusters: Ints) -> Estimate:
    """Wilson's interval, on as many targets as the weights and clusters leave in effect."""
    mean, variance = _mean(outcomes, weights, clusters)
    count = weights.sum() ** 2 / (weights**2).sum()
    if variance > 0 and 0 < mean < 1:
        count = min(count, mean * (1 - mean) / variance)
    pull = _Z**2 / count
    half = math.sqrt(pull * max(mean * (1 - mean), 0) + pull**2 / 4)
    return Estimate(mean, max(0, (mean + pull / 2 - half) / (1 + pull)), min(1, (mean + pull / 2 + half) / (1 + pull)))


def difference(gaps: Floats, weights: Floats, clusters: Ints) -> Estimate:
    """For two methods on the same targets. One imagined win for each keeps a handful of targets from looking sure."""
    mean, _ = _mean(gaps, weights, clusters)
    extra = clusters.max() + np.array([1, 2])
    padded = np.append(gaps, [1, -1]), np.append(weights, [weights.mean()] * 2), np.append(clusters, extra)
    centre, variance = _mean(*padded)
    half = _Z * math.sqrt(variance)
    return Estimate(mean, max(-1, min(mean, centre - half)), min(1, max(mean, centre + half)))


def _mean(values: Floats, weights: Floats, clusters: Ints) -> tuple[float, float]:
    """The weighted mean, and its variance between clusters."""
    mean = float(np.average(values, weights=weights))
    _, cluster = np.unique(clusters, return_inverse=True)
    residuals = np.bincount(cluster, weights * (values - mean)) / weights.sum()
    return mean, float((residuals**2).sum() * len(residuals) / max(len(residuals) - 1, 1))
