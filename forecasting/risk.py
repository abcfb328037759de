"""The chance that a surge starts within the horizon: a penalised logit over all series, after Barker and Bijak (2022).

It is refitted every quarter, on the periods of which it was known by then whether a surge had followed.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from itertools import pairwise

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from forenote.core import surges
from forenote.core.periods import Frequency
from forenote.core.records import Bools, Floats, Ints, Measure, Role
from forenote.core.windows import fading_mean, lag, trailing_mean, trailing_sum
from forenote.forecasting import features, pooling
from forenote.forecasting.backtests import History
from forenote.forecasting.forecaster import Task
from forenote.forecasting.leads import beyond_chance
from forenote.forecasting.panel import Panel

FEWEST_SURGES = 10
MOST_CASES = 30_000
INVERSE_PENALTY = 0.005
LEAST_SKILL = 0.02
BANDS = (0.0, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 1.0)


@dataclass(frozen=True)
class ReliabilityPoint:
    """A point of the reliability curve."""

    said: float
    happened: float
    cases: int


@dataclass(frozen=True, eq=False)
class Risk:
    chance: Floats
    """Shaped like the task's `wanted`. NaN where a surge is under way, and everywhere if they showed no skill."""
    reliability: tuple[ReliabilityPoint, ...]
    skill: float
    """The Brier score's gain over always giving the past share of surges: 0 is none, 1 is perfect."""


def _threshold(panel: Panel) -> Floats:
    """In logs, the level at which a surge would start in the next period."""
    one_more = np.pad(panel.counts, ((0, 0), (0, 1)), constant_values=np.nan)
    base = surges.base(one_more, panel.frequency)[:, 1:]
    return np.log1p(base + surges.least_excess(base, panel.frequency))


def _under_way(panel: Panel, threshold: Floats) -> Bools:
    """The past month stands at the level of a surge that began within half a year."""
    lowest = reduce(np.fmin, (lag(threshold, back) for back in range(1, panel.months(6) + 1)))
    return np.asarray(np.log1p(trailing_mean(panel.published, panel.months(1))) >= lowest)


def _inputs(task: Task, threshold: Floats, cells: tuple[Ints, Ints]) -> Iterator[Floats]:
    """How near a surge each cell is, its series' kind and season, and the rise in it, its neighbours and drivers."""
    panel, drivers = task.panel, task.drivers
    for months in (1, 3):
        nearness = (np.log1p(trailing_mean(panel.counts, panel.months(months))) - threshold)[cells]
        yield from (nearness.clip(-4, 0), nearness.clip(-1, 0), nearness.clip(0, 1))
    above = np.log1p(trailing_mean(panel.counts, panel.months(1))) > lag(threshold, panel.months(1))
    yield trailing_sum(above.astype(np.float64), panel.months(5))[cells].clip(0, panel.months(2))
    yield from (values[cells] for _, values in features.character(panel))
    yield features.Season(panel).usual_change(task.horizon)[cells]
    rise = fading_mean(panel.logs, 0.5) - fading_mean(panel.logs, 0.1)
    yield rise[cells]
    yield from (means for _, means in features.Neighbours(panel, *cells).means("rise", rise))
    if drivers.series:
        moved = drivers.values - lag(fading_mean(drivers.values, 0.1), 1)
        unusual = np.nan_to_num(moved / (fading_mean(np.abs(moved), 0.05) + 1e-9)).clip(-4, 4)
        for role in Role:
            chosen = np.array([driver.role is role for driver in drivers.series])
            groups = (links[chosen[links]] for links in drivers.links)
            yield np.array([unusual[rows].sum(axis=0) / max(len(rows), 1) for rows in groups])[cells]


def _surge_follows(panel: Panel, horizon: int) -> Floats:
    starts = np.where(
        surges.decidable(panel.counts, panel.frequency), surges.onsets(panel.counts, panel.frequency)[0] > 0, np.nan
    )
    return reduce(np.maximum, (lag(starts, -step) for step in range(1, horizon + 1)))


def risk(task: Task, history: History) -> Risk:
    panel, lot, threshold = task.panel, pooling.lots(task.panel), _threshold(task.panel)
    ready = np.isfinite(panel.counts + threshold) & ~_under_way(panel, threshold)
    teaches = ready & (lot * ready.sum(axis=0) < 4 * pooling.CASES_A_PERIOD)
    wanted = ready & np.pad(task.wanted, ((0, 0), (task.first, 0)))
    # A surge is a quarter of arrivals, which neither a level nor a whole year shows.
    if not wanted.any() or panel.measure is not Measure.FLOW or panel.frequency is Frequency.YEAR:
        return Risk(np.full(task.wanted.shape, np.nan), (), np.nan)
    said, usual = both = np.full((2, *task.wanted.shape), np.nan)
    done = history.recall(name := f"surges within {task.horizon}", both)
    wanted[:, : task.first + done] = False
    follows, known_after = _surge_follows(panel, task.horizon), task.horizon + panel.frequency.calendar.quarter - 1
    column, row = cells = np.nonzero((teaches | wanted).T)
    came = follows.T[cells]
    usable = teaches.T[cells] & np.isfinite(came)
    cases = pooling.Cases(task, known_after, row, column, {}, came, usable, wanted.T[cells], lot.T[cells])
    rounds, used = list(cases.rounds(months=3, most=MOST_CASES)), np.zeros(len(row), bool)
    for known, now in rounds:
        used[known] = used[now] = True
    columns = [np.nan_to_num(values) for values in _inputs(task, threshold, (row[used], column[used]))]
    position = np.cumsum(used) - 1

    def inputs(chosen: Ints) -> Floats:
        return np.column_stack([values[position[chosen]] for values in columns])

    for known, now in rounds:
        if FEWEST_SURGES * task.horizon <= came[known].sum() < len(known):
            logit = make_pipeline(StandardScaler(), LogisticRegression(C=INVERSE_PENALTY, solver="newton-cholesky"))
            logit, at = task.fits.fit(logit, inputs(known), came[known]), (row[now], column[now] - task.first)
            said[at], usual[at] = logit.predict_proba(inputs(now))[:, 1], came[known].mean()
    history.keep(name, both, done)
    follows = follows[:, task.first :]
    scored = np.nonzero(np.isfinite(said + follows).T)
    bands, skill = _reliability(said.T[scored], usual.T[scored], follows.T[scored])
    # Surges come together and outcomes overlap, so each stretch of time counts as one case.
    stretch = (task.first + scored[0]) // known_after
    gain = ((usual - follows) ** 2 - (said - follows) ** 2).T[scored]
    gains = np.bincount(stretch, gain)[np.unique(stretch)].astype(float)
    skilled = skill >= LEAST_SKILL and beyond_chance(gains, 3)
    return Risk(said if skilled else said * np.nan, bands, skill)


def _reliability(said: Floats, usual: Floats, happened: Floats) -> tuple[tuple[ReliabilityPoint, ...], float]:
    if not len(said):
        return (), np.nan
    members = ((low <= said) & (said < high) for low, high in pairwise(BANDS))
    bands = tuple(
        ReliabilityPoint(float(said[at].mean()), float(happened[at].mean()), int(at.sum()))
        for at in members
        if at.any()
    )
    return bands, float(1 - ((said - happened) ** 2).sum() / ((usual - happened) ** 2).sum())
