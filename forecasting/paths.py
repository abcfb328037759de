"""Simulated futures, from which every figure is read: periods, running totals, sums, nowcasts, chances and beds.

Each series and step ahead has a set of equally likely outcomes, from its own calibrated distribution. A Gaussian
copula decides which of them fall on the same path, so that errors run on over time and move together across series
as they did in the past three years (ensemble copula coupling, after Schefzik, Thorarinsdottir and Gneiting 2013).
The random numbers follow from the series' labels, so the same figures give the same paths under any file's name.
"""

from collections.abc import Hashable, Sequence
from functools import cached_property
from itertools import combinations_with_replacement

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import ndtr, ndtri

from forenote.core.records import Floats, Ints, digest, numbered
from forenote.core.windows import lag, trailing_sum
from forenote.forecasting.calibration import BAND, HIGH, LEVELS, MIDDLE, POOL_MONTHS, UPPER_HALF, upper_half
from forenote.forecasting.ensemble import Ensemble
from forenote.forecasting.features import membership

PATHS = ((100, 999), (2000, 399), (np.inf, 199))
"""Up to so many series, so many paths. Each number is one short of a round one, so that LEVELS fall on paths."""
REFIT_MONTHS = 6
FARTHEST = 3.0
"""An error counts as at most this many of its usual sizes, so that no one break decides a correlation."""
PRIOR_PERIODS = 4.0
"""The correlations that are assumed of a new table weigh as much as this many periods of its errors."""
PRIOR_LASTING, PRIOR_SHARED = 0.6, 0.15
MOST_CORRELATION = 0.98
MOST_LABELS = 4
LEAST_TOP = 0.7
"""The top of a sum's range is scaled by no less. In lumpy series, a few large periods really do make most of a sum."""
_SHUFFLED = 100_000
"""About this many random numbers are ranked at a time."""


def quantiles(paths: Floats) -> Floats:
    """LEVELS in the place of the last axis."""
    return np.sort(paths)[..., np.rint(LEVELS * (paths.shape[-1] + 1)).astype(np.int64) - 1]


def add_up(summed: Floats, parts: Floats) -> tuple[Floats, Floats]:
    """The paths of a sum and their quantiles, given its parts' paths added up and its parts' quantiles added up.

    The long upper tails of many parts lift the middle of their sum well above what then comes. So the paths are scaled
    until their middle is the central figure of `parts`.
    """
    own = quantiles(summed)
    return _scaled(summed, own, parts), sum_quantiles(own, parts)


def sum_quantiles(own: Floats, parts: Floats) -> Floats:
    """From the quantiles of the paths added up. The range is never wider than if all parts were low, or high."""
    central = parts[..., [MIDDLE]]
    return np.asarray(np.rint(_scaled(own, own, parts).clip(np.minimum(parts, central), np.maximum(parts, central))))


def _scaled(values: Floats, own: Floats, parts: Floats) -> Floats:
    central, middle, high = parts[..., [MIDDLE]], own[..., [MIDDLE]], own[..., [HIGH]]
    factor = (central + 1) / (middle + 1)
    top = np.maximum(factor, LEAST_TOP)
    slope = np.maximum(((high + 1) * top - 1 - central) / (high - middle).clip(1e-9), factor)
    above = np.minimum(central + (values - middle) * slope, (values + 1) * top - 1)
    return np.asarray(np.where(values > middle, above, (values + 1) * factor - 1).clip(0))


def raised(paths: Floats, levels: Floats, gain: Floats) -> tuple[Floats, Floats]:
    """Cases × paths and cases × LEVELS, with the top of each range higher by `gain`, and the centre where it was."""
    shares = upper_half(paths.shape[1])[paths.argsort().argsort()]
    return paths + gain[:, None] * shares, np.rint(levels + gain[:, None] * UPPER_HALF)


def as_issued(levels: Floats, bands: Sequence[tuple[float, float, float]]) -> Floats:
    """Steps × LEVELS, scaled to a q10, q50 and q90 that were issued for the first steps. Later ones go as the last."""
    issued = np.array(bands[: len(levels)])
    factors = (issued + 1) / (levels[: len(issued), BAND] + 1)
    factors = np.array([np.interp(np.arange(len(LEVELS)), BAND, own) for own in factors])
    scaled = np.rint((levels + 1) * factors[np.arange(len(levels)).clip(max=len(issued) - 1)] - 1).clip(0)
    band = scaled[:, BAND] = np.sort(scaled[:, BAND])
    lowest, highest = np.zeros(scaled.shape), np.full(scaled.shape, np.inf)
    for at, level in enumerate(BAND):
        lowest[:, level:], highest[:, : level + 1] = band[:, [at]], np.minimum(highest[:, : level + 1], band[:, [at]])
    return np.sort(scaled.clip(lowest, highest))


def chance_above(quantiles: ArrayLike, limit: float, whole: bool = True) -> float:
    """The chance of more than `limit`, in `whole` people or else in tenths of a point.

    The past cannot vouch for less than 1% or more than 99%.
    """
    score = np.interp(np.log1p(np.floor(limit) + 0.5 if whole else limit + 0.05), np.log1p(quantiles), ndtri(LEVELS))
    return round(float(ndtr(-score)), 3)


class Simulation:
    def __init__(self, ensemble: Ensemble) -> None:
        self.ensemble, self.panel = ensemble, ensemble.panel
        self.horizon = len(ensemble.marginals)
        self._refits = self.panel.refits(REFIT_MONTHS)
        self._begun = (self.panel.age > 0).sum(axis=0)
        # Sums are mostly their large parts, so it is these whose errors must move together rightly.
        self._say = np.sqrt(np.nan_to_num(self.panel.level))
        self._ranks: dict[tuple[int, int], NDArray[np.int16]] = {}
        self._noises: dict[int, list[NDArray[np.float32]]] = {}

    def number(self, column: int) -> int:
        return next(paths for series, paths in PATHS if self._begun[column] <= series)

    def draw(self, rows: Ints, column: int) -> Floats:
        """Series × steps × paths, as known at `column`. Each series starts from its own latest figure."""
        origin, number, ranks = self.panel.latest[rows, column], self.number(column), self.ranks(column)
        paths = np.empty((len(rows), self.horizon, number))
        offsets = number * np.arange(len(rows))[:, None]
        for step, marginal in enumerate(self.ensemble.marginals):
            paths[:, step] = marginal.outcomes(rows, origin, number).take(ranks[rows, step] + offsets)
        return paths

    def ranks(self, column: int) -> NDArray[np.int16]:
        """Series × steps × paths: which of its outcomes each path takes."""
        key = int(self._refits[column]), self.number(column)
        if key not in self._ranks:
            self._ranks = {key: self._shuffle(*key)}
        return self._ranks[key]

    def correlations(self, column: int) -> Floats:
        """Steps × steps: how far the errors of one forecast go together."""
        loadings = self._loadings(int(self._refits[column]))
        return loadings @ loadings.T

    def _shuffle(self, column: int, number: int) -> NDArray[np.int16]:
        if number not in self._noises:
            self._noises = {number: [_noise(keys, self.horizon, number) for keys, _ in self._groups]}
        shares = np.sqrt([self._shares(column, step) for step in range(self.horizon)], dtype=np.float32)
        ranks = np.empty((len(self.panel.series), self.horizon, number), np.int16)
        loadings, size = self._loadings(column).astype(np.float32), _SHUFFLED // (self.horizon * number) + 1
        for start in range(0, len(ranks), size):
            shocks = np.zeros((block := ranks[start : start + size]).shape, np.float32)
            for (_, members), noise, share in zip(self._groups, self._noises[number], shares.T, strict=True):
                shocks += share[:, None] * noise[members[start : start + size]]
            np.put_along_axis(block, np.argsort(loadings @ shocks), np.arange(number, dtype=np.int16), axis=2)
        return ranks

    @cached_property
    def _groups(self) -> list[tuple[list[Hashable], Ints]]:
        """Who shares a shock: a whole table, those with one label in common, and last each series alone."""
        series = self.panel.series
        depth = max(len(member.labels) for member in series)
        tables = numbered((member.dataset, member.indicator) for member in series).tolist()
        kinds: list[Sequence[Hashable]] = [tables]
        for at in range(min(depth, MOST_LABELS) if depth > 1 else 0):
            labels = ([text for _, text in member.labels[at : at + 1]] for member in series)
            kinds.append([(table, at, *label) for table, label in zip(tables, labels, strict=True)])
        kinds.append(self.panel.seeds)
        return [(list(dict.fromkeys(keys)), numbered(keys)) for keys in kinds]

    def _errors(self, step: int) -> Floats:
        return self.ensemble.marginals[step].surprise.clip(-FARTHEST, FARTHEST)

    def _remembered(self, sums: Floats) -> Floats:
        """Sums by period, as sums over the past three years, with the periods first."""
        flat = trailing_sum(sums.reshape(-1, sums.shape[-1]), self.panel.memory(POOL_MONTHS))
        return np.moveaxis(flat.reshape(sums.shape), -1, 0)

    @cached_property
    def _over_time(self) -> Floats:
        """Periods × steps × 2: how each step's errors went with those of the step before, and of all steps before."""
        found, earlier = np.zeros((len(self.panel.periods), self.horizon, 2)), np.zeros(self.panel.counts.shape)
        for step in range(1, self.horizon):
            own, before = self._errors(step), lag(self._errors(step - 1), 1)
            earlier = lag(earlier, 1) + np.nan_to_num(before)
            say = np.where(np.isfinite(own + before + earlier), self._say, 0)
            say /= say.sum(axis=0).clip(1e-9)
            for at, other in enumerate((before, earlier)):
                terms = (own * other, own**2, other**2, np.ones(own.shape))
                both, left, right, seen = self._remembered(
                    np.array([np.nansum(say * term, axis=0) for term in terms])
                ).T
                trust = seen / (seen + PRIOR_PERIODS)
                found[:, step, at] = trust * both / np.sqrt(left * right + 1e-9) + (1 - trust) * PRIOR_LASTING
        return found.clip(0, MOST_CORRELATION)

    def _loadings(self, column: int) -> Floats:
        """Steps × independent shocks. A step follows from those before it alone, so the horizon changes nothing."""
        loadings = np.eye(self.horizon)
        for step in range(1, self.horizon):
            total = loadings[:step].sum(axis=0)
            known = np.array([loadings[step - 1], total / np.linalg.norm(total)])
            explained = np.linalg.solve(known @ known.T + 0.01 * np.eye(2), self._over_time[column, step]) @ known
            explained *= min(1, MOST_CORRELATION / (np.linalg.norm(explained) + 1e-9))
            loadings[step] = explained + np.sqrt(1 - explained @ explained) * loadings[step]
        return loadings

    @cached_property
    def _across_series(self) -> list[tuple[Floats, Floats]]:
        """For each step, the normal equations of a regression of pairs' error products on the labels they share."""
        shared = [members for _, members in self._groups[:-1]]
        members = {}
        for pair in combinations_with_replacement(range(len(shared)), 2):
            both = shared[pair[0]] * len(self.panel.series) + shared[pair[1]]
            members[pair] = membership(np.unique(both, return_inverse=True)[1])

        def over_pairs(pair: tuple[int, int], values: Floats) -> Floats:
            return np.asarray(((members[pair] @ values) ** 2).sum(axis=0) - (values**2).sum(axis=0))

        found, kinds = [], range(len(shared))
        for step in range(self.horizon):
            say = np.where(np.isfinite(self._errors(step)), self._say, 0)
            say /= say.sum(axis=0).clip(1e-9)
            errors = np.nan_to_num(self._errors(step))
            variance = (say * errors**2).sum(axis=0)
            pairs = {pair: over_pairs(pair, say) * variance for pair in members}
            left = np.array([[pairs[min(kind, other), max(kind, other)] for other in kinds] for kind in kinds])
            right = np.array([over_pairs((kind, kind), say * errors) for kind in kinds])
            found.append((self._remembered(left), self._remembered(right)))
        return found

    def _shares(self, column: int, step: int) -> Floats:
        """The share of a shock's variance that comes from each of `_groups`."""
        left, right = (part[column] for part in self._across_series[step])
        prior = PRIOR_PERIODS * np.diag(left) / min(column + 1, self.panel.memory(POOL_MONTHS)) + 1e-9
        shares = np.linalg.solve(left + np.diag(prior), right + prior * PRIOR_SHARED).clip(0)
        shares *= min(1, MOST_CORRELATION / (shares.sum() + 1e-9))
        return np.append(shares, 1 - shares.sum())


def _noise(keys: Sequence[Hashable], steps: int, number: int) -> NDArray[np.float32]:
    noise = np.empty((len(keys), steps, number), np.float32)
    for key, own in zip(keys, noise, strict=True):
        np.random.default_rng(int(digest(key), 16)).standard_normal(dtype=np.float32, out=own)
    return noise
