"""Experts' ranges, which stand beside a forecast and never change it.

They are a prior that new counts update, after Bijak and Wiśniowski (2010) and Willekens (2017).
Each expert gives an 80% range for a series' mean count a period. It becomes a gamma distribution, and the weighted
mixture of these is the prior. Counts since then update each gamma, and move weight to the experts who foresaw them.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.special import gammainc, gammaincinv, gammaln, softmax

from forenote.core.errors import InputError
from forenote.core.forecasts import Opinion
from forenote.core.periods import after
from forenote.core.records import Floats, Series
from forenote.core.selection import Match
from forenote.forecasting.panel import Panel

RANGE = (0.1, 0.5, 0.9)
NEARLY_NONE = 0.1
"""A gamma distribution has no quantile at zero."""


@dataclass(frozen=True, eq=False)
class Judgement:
    row: int
    opinions: tuple[Opinion, ...]
    """Each expert's latest round."""
    start: int
    seen: int
    """Periods with a figure since `start`."""
    seen_mean: float
    prior: Floats
    """q10, q50 and q90 of the mean count a period."""
    updated: Floats
    weights: Floats
    updated_weights: Floats


def assign(opinions: Sequence[Opinion], series: Sequence[Series]) -> dict[str, list[Opinion]]:
    """The opinions on each series, by its id. Each must fit exactly one."""
    assigned: dict[str, list[Opinion]] = {}
    for opinion in opinions:
        match = Match.of(dict(opinion.labels))
        fits = [member for member in series if match(member)]
        if len(own := [member for member in fits if not member.derived]) == 1:
            fits = own
        if not fits:
            raise InputError(f"{opinion.where}: there is no forecast for {match}: {match.why_none(series)}")
        if len(fits) > 1:
            columns = ", ".join(dict.fromkeys(name for member in fits for name, _ in member.labels)) or "indicator"
            raise InputError(f"{opinion.where}: the range fits {len(fits)} of the series. Name one, under {columns}.")
        assigned.setdefault(fits[0].id, []).append(opinion)
    return assigned


def _gamma(opinion: Opinion) -> tuple[float, float]:
    """The shape and rate whose 10th and 90th percentiles are the expert's range."""
    low = max(opinion.low, NEARLY_NONE)
    width = np.log(max(opinion.high / low, 1.001))

    def too_wide(log_shape: float) -> float:
        ends = gammaincinv(np.exp(log_shape), [RANGE[0], RANGE[-1]])
        return float(np.log(ends[1] / ends[0]) - width)

    shape = float(np.exp(brentq(too_wide, -3.5, 18)))
    return shape, float(gammaincinv(shape, RANGE[0]) / low)


def _quantiles(shape: Floats, rate: Floats, weights: Floats) -> Floats:
    def short(value: float, level: float) -> float:
        return float(weights @ gammainc(shape, rate * value) - level)

    most = float((gammaincinv(shape, 0.999) / rate).max())
    return np.rint([brentq(short, 0, most, args=(level,)) for level in RANGE])


def _dispersion(counts: Floats) -> float:
    """Variance over mean, from neighbouring periods. A count of 1,000 tells far less than 1,000 independent events."""
    ratios = np.diff(counts) ** 2 / (counts[1:] + counts[:-1] + 1)
    ratios = ratios[np.isfinite(ratios)]
    return max(float(ratios.mean()), 1.0) if len(ratios) else 1.0


def judge(panel: Panel, row: int, opinions: Sequence[Opinion]) -> Judgement:
    latest = tuple(
        {opinion.expert: opinion for opinion in sorted(opinions, key=lambda opinion: opinion.round)}.values()
    )
    last = int(panel.last[row])
    upcoming = after(panel.frequency, int(panel.periods[last]))
    # Counts that any of the experts had already seen must not be counted twice.
    start = max(upcoming if opinion.start is None else opinion.start for opinion in latest)
    [figures] = panel.shown(panel.counts[[row]], np.array([row]))
    new = figures[(panel.periods >= start) & np.isfinite(figures)]
    dispersion = _dispersion(figures[max(last - panel.frequency.per_year, 0) : last + 1])
    shape, rate = np.array([_gamma(opinion) for opinion in latest]).T
    weights = np.array([opinion.weight for opinion in latest]) / sum(opinion.weight for opinion in latest)
    new_shape, new_rate = shape + new.sum() / dispersion, rate + len(new) / dispersion
    foreseen = gammaln(new_shape) - gammaln(shape) + shape * np.log(rate) - new_shape * np.log(new_rate)
    new_weights = softmax(np.log(weights) + foreseen)
    prior, updated = _quantiles(shape, rate, weights), _quantiles(new_shape, new_rate, new_weights)
    mean = float(new.mean()) if len(new) else np.nan
    return Judgement(row, latest, start, len(new), mean, prior, updated, weights, new_weights)
