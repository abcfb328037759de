"""The Farrington algorithm (Farrington et al. 1996), fitted for all series and periods at once.

It gives what `farringtonFlexible` of R's surveillance package gives with its default controls and `b = 3`: a
quasi-Poisson regression on the periods around the same time of earlier years, refitted with past outbreaks weighted
down, and a prediction limit on the 2/3 power. Where R would refuse a short history, the years at hand are used.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtr

from forenote.core.periods import Frequency
from forenote.core.records import Bools, Floats
from forenote.core.windows import lag, trailing_sum
from forenote.evaluation.peers.base import Peer, above

YEARS = 3
HALF_WINDOW = 3
_OUTBREAK_RESIDUAL = 2.58
_TREND_P = 0.05
_TREND_YEARS = 3
_LEAST_CASES, _CASES_WITHIN = 5, 4
_LEAST_REFERENCES = 4
_ITERATIONS = 25
_STEEPEST = 20.0
"""A slope, in logs a year, that only a fit which runs away reaches."""
_TINY = 1e-9
_CASES_AT_ONCE = 5_000


@dataclass(frozen=True)
class _Fit:
    """One regression a row. Time is in years before the period judged, so the intercept predicts that period."""

    expected: Floats
    slope: Floats
    fitted: Floats
    leverage: Floats
    intercept_variance: Floats
    slope_variance: Floats
    """Both before scaling by a dispersion."""
    freedom: Floats
    dispersion: Floats
    spread: Floats
    """What scales the coefficients' variances. R takes the squared relative errors here, not `dispersion`."""
    converged: Bools


def statistic(counts: Floats, frequency: Frequency, years: int = YEARS) -> Floats:
    """The standard score of each count. R alarms where it exceeds the normal quantile of 1 − alpha."""
    window = range(-HALF_WINDOW, HALF_WINDOW + 1)
    lags = [back * frequency.per_year + off for back in range(1, years + 1) for off in window]
    references = np.stack([lag(counts, periods) for periods in lags], axis=2)
    known = np.isfinite(references)
    judged = np.isfinite(counts) & (known.sum(axis=2) >= _LEAST_REFERENCES)
    judged &= trailing_sum(counts, _CASES_WITHIN) >= _LEAST_CASES
    years_known = known.reshape(*counts.shape, years, -1).any(axis=3).sum(axis=2)
    time = -np.array(lags, np.float64) / frequency.per_year
    past, now, may_trend = references[judged], counts[judged], years_known[judged] >= _TREND_YEARS
    scores = np.empty(len(now))
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        for start in range(0, len(now), _CASES_AT_ONCE):
            part = slice(start, start + _CASES_AT_ONCE)
            scores[part] = _score(now[part], past[part], time, may_trend[part])
    found = np.full(counts.shape, np.nan)
    found[judged] = scores
    return found


def _score(now: Floats, past: Floats, time: Floats, may_trend: Bools) -> Floats:
    known, past = np.isfinite(past).astype(np.float64), np.nan_to_num(past)
    flat, sloped = (_reweighted(past, time, known, trend) for trend in (False, True))
    t = np.abs(sloped.slope) / np.sqrt(sloped.slope_variance * sloped.spread)
    significant = 2 * stdtr(sloped.freedom, -t) < _TREND_P
    trend = may_trend & sloped.converged & significant & (sloped.expected <= past.max(axis=1))
    return np.where(trend, _standardised(now, sloped), _standardised(now, flat))


def _standardised(now: Floats, fit: _Fit) -> Floats:
    inflation = fit.dispersion + fit.expected * fit.intercept_variance * fit.spread
    scale = 2 / 3 * np.sqrt(np.cbrt(fit.expected) * inflation)
    return np.asarray((now ** (2 / 3) - fit.expected ** (2 / 3)) / scale)


def _reweighted(past: Floats, time: Floats, known: Floats, trend: bool) -> _Fit:
    """Fit, weigh down the periods with a large Anscombe residual, and fit again."""
    first = _regress(past, time, known, trend)
    residual = 1.5 * (past ** (2 / 3) - first.fitted ** (2 / 3)) / first.fitted ** (1 / 6)
    residual /= np.sqrt(first.dispersion[:, None] * (1 - first.leverage))
    weights = known * np.where(residual > _OUTBREAK_RESIDUAL, residual**-2, 1)
    weights *= known.sum(axis=1, keepdims=True) / weights.sum(axis=1, keepdims=True)
    return _regress(past, time, weights, trend)


def _regress(past: Floats, time: Floats, weights: Floats, trend: bool) -> _Fit:
    slope, converged = _slope(past, time, weights) if trend else (np.zeros(len(past)), np.ones(len(past), bool))
    shape = np.exp(slope[:, None] * time)
    expected = np.maximum((weights * past).sum(axis=1) / (weights * shape).sum(axis=1), _TINY)
    fitted = expected[:, None] * shape
    information = weights * fitted
    total = information.sum(axis=1)
    centre = information @ time / total
    offset = time - centre[:, None]
    slope_variance = 1 / (information * offset**2).sum(axis=1) if trend else np.zeros(len(past))
    freedom = (weights > 0).sum(axis=1) - 1.0 - trend
    error = (past - fitted) / fitted
    return _Fit(
        expected=expected,
        slope=slope,
        fitted=fitted,
        leverage=information * (1 / total[:, None] + offset**2 * slope_variance[:, None]),
        intercept_variance=1 / total + centre**2 * slope_variance,
        slope_variance=slope_variance,
        freedom=freedom,
        dispersion=np.maximum((information * error**2).sum(axis=1) / freedom, 1),
        spread=(weights * error**2).sum(axis=1) / freedom,
        converged=converged,
    )


def _slope(past: Floats, time: Floats, weights: Floats) -> tuple[Floats, Bools]:
    """Newton's method on the slope alone: at the optimum, counts and fitted values have the same mean time."""
    wanted = (weights * past) @ time / (weights * past).sum(axis=1)
    slope, moving = np.zeros(len(past)), np.flatnonzero(np.isfinite(wanted))
    for _ in range(_ITERATIONS):
        shape = weights[moving] * np.exp(slope[moving, None] * time)
        shape /= shape.sum(axis=1, keepdims=True)
        mean = shape @ time
        step = np.nan_to_num((wanted[moving] - mean) / (shape @ time**2 - mean**2))
        slope[moving] = np.clip(slope[moving] + np.clip(step, -2, 2), -_STEEPEST, _STEEPEST)
        moving = moving[np.abs(step) > _TINY]
    converged = np.isfinite(wanted)
    converged[moving] = False
    return np.where(converged, slope, 0), converged


PEER = Peer(
    "Farrington",
    f"A regression on the same time of up to {YEARS} earlier years, as in R's surveillance package.",
    2.5,
    above(statistic),
)
