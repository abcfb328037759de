"""One estimate of flows that the sending and the receiving country both report, after Raymer et al. (2013).

In logs, a report is the true flow, plus its country's coverage factor, plus that country's noise. A true flow is the
sum of effects for its origin, destination, corridor and year, which also gives the flows that nobody reported. All
effects are normal, so the posterior is one sparse linear system. Their variances are estimated from the reports.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from forenote.core.mirrors import Belief, MirrorReports, Side
from forenote.core.records import Floats, Ints

_Z = 1.2816
_ROUNDS, _ROUND_DRAWS, _DRAWS = 7, 24, 300
_FREE, _FIXED = 100.0, 1e-4
"""The variance of an effect that the reports alone decide, and of one that is taken as known."""
_START_VARIANCE, _SMALL_VARIANCE = 0.1, 0.01
_TAILS = 4.0
"""Student's degrees of freedom, so that one wild report moves little."""
BREAK_TIMES = 1.3
_BREAK_SCORE = 4.0


@dataclass(frozen=True)
class Coverage:
    """What one country reports, as a multiple of the true flow, on one side."""

    country: str
    side: Side
    reports: int
    quantiles: tuple[float, float, float]
    by_year: Floats
    """NaN in a year without reports."""
    error: float
    """The standard deviation of one report, in logs."""
    breaks_in: int | None
    before: float
    after: float
    """The factor before that year, and from it on."""


@dataclass(frozen=True, eq=False)
class Reconciled:
    reports: MirrorReports
    quantiles: Floats
    """For each flow of `reports`: q10, q50 and q90."""
    expected: Floats
    """For each flow: what its sender and its receiver would report."""
    coverage: Sequence[Coverage]


class _Model:
    """The design: which effects add up to each true flow, and to each side's report of it."""

    def __init__(self, reports: MirrorReports) -> None:
        size, years = len(reports.countries), len(reports.years)
        origin, destination, year = reports.sender, reports.receiver, reports.year
        corridor, constant = origin * size + destination, np.zeros_like(year)
        pair = np.minimum(origin, destination) * size + np.maximum(origin, destination)
        self.groups: dict[str, slice] = {}
        self.size = 0
        true = self._effects(
            {
                "level": constant,
                "year": year,
                "origin": origin,
                "destination": destination,
                "pair": pair,
                "corridor": corridor,
                "origin by year": origin * years + year,
                "destination by year": destination * years + year,
                "flow": np.arange(len(year)),
            }
        )
        self.reporter = np.column_stack([origin, destination])
        factors = [
            self._effects({f"{side} level": constant, f"{side} country": own, f"{side} by year": own * years + year})
            for side, own in zip(Side, self.reporter.T, strict=True)
        ]
        for side, own in zip(Side, self.reporter.T, strict=True):
            # One country's factor may jump while the others' hold, so each has its own variance over the years.
            start = self.groups.pop(f"{side} by year").start
            for at in range(len(np.unique(own))):
                self.groups[f"{side} by year {at}"] = slice(start + at * years, start + (at + 1) * years)
        # Two countries may keep disagreeing on one corridor, whatever their factors.
        habits = [self._effects({f"{side} corridor": corridor}) for side in Side]
        self.true, self.factor = self._matrix(true), [self._matrix(own) for own in factors]
        self.country = [self._matrix(own[:2]) for own in factors]
        self.report = [self.true + factor + self._matrix(own) for factor, own in zip(self.factor, habits, strict=True)]

    def _effects(self, keys: Mapping[str, Ints]) -> list[Ints]:
        columns = []
        for name, key in keys.items():
            levels, position = np.unique(key, return_inverse=True)
            self.groups[name] = slice(self.size, self.size + len(levels))
            columns.append(self.size + position)
            self.size += len(levels)
        return columns

    def _matrix(self, columns: Sequence[Ints]) -> sparse.csr_array:
        rows = np.tile(np.arange(len(columns[0])), len(columns))
        return sparse.csr_array((np.ones(len(rows)), (rows, np.concatenate(columns))), (len(columns[0]), self.size))


def reconcile(reports: MirrorReports, beliefs: Sequence[Belief] = ()) -> Reconciled:
    """Without beliefs, the average receiving country is taken to count rightly."""
    model, random = _Model(reports), np.random.default_rng(0)
    known = np.isfinite(reports.values)
    design = sparse.vstack([model.report[side][known[:, side]] for side in (0, 1)], format="csr")
    logs = np.log1p(reports.values.T[known.T])
    reporter = (model.reporter + np.array([0, len(reports.countries)])).T[known.T]
    chance, stated = np.exp(-logs), list(_beliefs(model, reports, beliefs))
    variances = dict.fromkeys(model.groups, _START_VARIANCE) | dict.fromkeys(("origin", "destination", "pair"), 1.0)
    given = {"level": _FREE, f"{Side.SENDING} level": _FREE, f"{Side.RECEIVING} level": _FREE if stated else _FIXED}
    noise, trust = np.full(2 * len(reports.countries), _START_VARIANCE), np.ones(len(logs))
    rows = sparse.vstack([design, *(row for row, _, _ in stated)], format="csr")
    values, spreads = np.append(logs, [value for _, value, _ in stated]), [variance for _, _, variance in stated]
    prior = np.empty(model.size)
    for draws in (*[_ROUND_DRAWS] * _ROUNDS, _DRAWS):
        for name, at in model.groups.items():
            prior[at] = given.get(name, variances[name])
        mean, spread = _posterior(
            rows, values, np.append((noise[reporter] + chance) / trust, spreads), prior, draws, random
        )
        variances = {name: _variance(mean[at], spread[at], variances[name]) for name, at in model.groups.items()}
        squares = (logs - design @ mean) ** 2 + ((design @ spread) ** 2).mean(axis=1)
        trust = (_TAILS + 1) / (_TAILS + squares / (noise[reporter] + chance))
        # Small flows are mostly chance, so they say little of a country's own noise.
        weight = (noise[reporter] / (noise[reporter] + chance)) ** 2
        excess = np.bincount(reporter, weight * (trust * squares - chance), len(noise))
        noise = np.maximum((excess + _START_VARIANCE) / (np.bincount(reporter, weight, len(noise)) + 1), _FIXED)
    # A report with Student's tails tells less than a normal one of the same weight.
    spread *= np.sqrt((_TAILS + 3) / (_TAILS + 1))
    centre, width = model.true @ mean, np.sqrt(((model.true @ spread) ** 2).mean(axis=1))
    quantiles = np.expm1(centre[:, None] + _Z * width[:, None] * np.array([-1, 0, 1]))
    expected = np.expm1(np.column_stack([report @ mean for report in model.report]))
    coverage = list(_coverage(model, reports, mean, spread, noise.reshape(2, -1)))
    return Reconciled(reports, np.maximum(quantiles, 0), np.maximum(expected, 0), coverage)


def _beliefs(
    model: _Model, reports: MirrorReports, beliefs: Sequence[Belief]
) -> Iterator[tuple[sparse.csr_array, float, float]]:
    """Each as one more observation: of its country's factor, in logs, with a variance."""
    for belief in beliefs:
        side = list(Side).index(belief.side)
        flow = int(np.argmax(model.reporter[:, side] == reports.countries.index(belief.country)))
        low, high = np.log([belief.low, belief.high]).tolist()
        yield model.country[side][[flow]], (low + high) / 2, max(((high - low) / (2 * _Z)) ** 2, _FIXED)


def _posterior(
    rows: sparse.csr_array, values: Floats, variances: Floats, prior: Floats, draws: int, random: np.random.Generator
) -> tuple[Floats, Floats]:
    """The effects' mean, and draws of their departure from it. A draw solves the system for perturbed data."""
    weighted = rows.T @ sparse.diags_array(1 / variances)
    precision = (weighted @ rows + sparse.diags_array(1 / prior)).tocsc()
    # Effects that touch the fewest others go first. SuperLU is slow to find an order that is no better.
    order = np.argsort(np.diff(precision.indptr), kind="stable")
    solver = splu(
        precision[order][:, order], permc_spec="NATURAL", diag_pivot_thresh=0, options={"SymmetricMode": True}
    )
    shaken = weighted @ (np.sqrt(variances)[:, None] * random.standard_normal((len(values), draws)))
    shaken += random.standard_normal((len(prior), draws)) / np.sqrt(prior)[:, None]
    solved = solver.solve(np.column_stack([weighted @ values, shaken])[order])[np.argsort(order)]
    return solved[:, 0], solved[:, 1:]


def _variance(mean: Floats, spread: Floats, before: float) -> float:
    """MacKay's update, with one imagined effect so that a group that the reports say little of stays sensible."""
    determined = max(len(mean) - float((spread**2).mean(axis=1).sum()) / before, 0)
    return float((mean @ mean + _SMALL_VARIANCE) / (determined + 1))


def _coverage(model: _Model, reports: MirrorReports, mean: Floats, spread: Floats, noise: Floats) -> Iterator[Coverage]:
    for at, side in enumerate(Side):
        for index, country in enumerate(reports.countries):
            flows = np.flatnonzero((model.reporter[:, at] == index) & np.isfinite(reports.values[:, at]))
            if not len(flows):
                continue
            years, first = np.unique(reports.year[flows], return_index=True)
            factor = model.factor[at][flows[first]]
            logs, draws = factor @ mean, factor @ spread
            by_year = np.full(len(reports.years), np.nan)
            by_year[years] = np.exp(logs)
            low, middle, high = np.exp(logs.mean() + _Z * draws.mean(axis=0).std() * np.array([-1, 0, 1])).tolist()
            cut = _break(logs, draws)
            before, after = (float(np.exp(part.mean())) for part in (logs[:cut], logs[cut:]))
            year = reports.years[years[cut]] if cut else None
            yield Coverage(
                country, side, len(flows), (low, middle, high), by_year, noise[at, index] ** 0.5, year, before, after
            )


def _break(logs: Floats, draws: Floats) -> int | None:
    """The position at which a factor steps to another level and stays there, if it does."""
    scores = {}
    for cut in range(1, len(logs)):
        step, unsure = (part[cut:].mean(axis=0) - part[:cut].mean(axis=0) for part in (logs, draws))
        within = (logs[:cut].var() * cut + logs[cut:].var() * (len(logs) - cut)) / max(len(logs) - 2, 1)
        if abs(step) >= np.log(BREAK_TIMES):
            scores[cut] = abs(step) / np.sqrt(max(within * (1 / cut + 1 / (len(logs) - cut)), unsure.var()))
    return next((cut for cut in sorted(scores, key=lambda cut: -scores[cut]) if scores[cut] >= _BREAK_SCORE), None)
