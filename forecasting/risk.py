"""The chance that a surge starts within the horizon: a penalised logit over all series, after Barker and Bijak (2022).

It is refitted every quarter, on the periods of which it was known by then whether a surge had followed.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from forenote.core import surges
from forenote.core.records import Bools, Floats, Ints, Role
from forenote.core.windows import fading_mean, lag, trailing_mean, trailing_sum
from forenote.forecasting import features, pooling
from forenote.forecasting.drivers import Drivers
from forenote.forecasting.forecaster import Task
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
    return np.log1p(base + np.maximum((surges.TIMES - 1) * base, surges.STEPS[0] * panel.frequency.days / 30))


def _under_way(panel: Panel) -> Bools:
    """The past month stands at the level of a surge that began within half a year."""
    threshold = _threshold(panel)
    lowest = np.fmin.reduce([lag(threshold, back) for back in range(1, panel.months(6) + 1)])
    return np.asarray(np.log1p(trailing_mean(panel.published, panel.months(1))) >= lowest)


def _inputs(panel: Panel, drivers: Drivers, horizon: int) -> features.Named:
    threshold = _threshold(panel)
    for months in (1, 3):
        nearness = np.log1p(trailing_mean(panel.counts, panel.months(months))) - threshold
        yield f"nearness over {months}", nearness.clip(-4, 0)
        yield f"close over {months}", nearness.clip(-1, 0)
        yield f"past it over {months}", nearness.clip(0, 1)
    above = np.log1p(trailing_mean(panel.counts, panel.months(1))) > lag(threshold, panel.months(1))
    yield "under way", trailing_sum(above.astype(np.float64), panel.months(5)).clip(0, panel.months(2))
    yield from features.character(panel)
    yield "usual change", dict(features.season(panel, horizon))["usual change"]
    rise = fading_mean(panel.logs, 0.5) - fading_mean(panel.logs, 0.1)
    yield "rise", rise
    yield from features.Neighbours(panel).means("rise", rise)
    if drivers.series:
        moved = drivers.values - lag(fading_mean(drivers.values, 0.1), 1)
        unusual = np.nan_to_num(moved / (fading_mean(np.abs(moved), 0.05) + 1e-9)).clip(-4, 4)
        for role in Role:
            chosen = np.array([driver.role is role for driver in drivers.series])
            groups = (links[chosen[links]] for links in drivers.links)
            yield f"{role} drivers", np.array([unusual[rows].sum(axis=0) / max(len(rows), 1) for rows in groups])


def _surge_follows(panel: Panel, horizon: int) -> Floats:
    starts = np.where(
        surges.decidable(panel.counts, panel.frequency), surges.onsets(panel.counts, panel.frequency)[0] > 0, np.nan
    )
    return np.asarray(np.max([lag(starts, -step) for step in range(1, horizon + 1)], axis=0))


def risk(task: Task) -> Risk:
    panel, lot = task.panel, pooling.lots(task.panel)
    ready = np.isfinite(panel.counts + _threshold(panel)) & ~_under_way(panel)
    teaches = ready & (lot * ready.sum(axis=0) < 4 * pooling.CASES_A_PERIOD)
    wanted = ready & np.pad(task.wanted, ((0, 0), (task.first, 0)))
    if not wanted.any():
        return Risk(np.full(task.wanted.shape, np.nan), (), np.nan)
    column, row = np.nonzero((teaches | wanted).T)
    inputs = np.column_stack(
        [np.nan_to_num(values[row, column]) for _, values in _inputs(panel, task.drivers, task.horizon)]
    )
    follows = _surge_follows(panel, task.horizon)[row, column]
    known_after = task.horizon + surges.quarter(panel.frequency) - 1
    usable = teaches[row, column] & np.isfinite(follows)
    cases = pooling.Cases(task, known_after, row, column, {}, follows, usable, wanted[row, column], lot[row, column])
    said, usual = np.full((2, len(row)), np.nan)
    for known, now in cases.rounds(months=3, most=MOST_CASES):
        if FEWEST_SURGES * task.horizon <= follows[known].sum() < len(known):
            logit = make_pipeline(StandardScaler(), LogisticRegression(C=INVERSE_PENALTY, solver="newton-cholesky"))
            said[now] = task.fits.fit(logit, inputs[known], follows[known]).predict_proba(inputs[now])[:, 1]
            usual[now] = follows[known].mean()
    chance = np.full(panel.counts.shape, np.nan)
    scored = np.isfinite(said + follows)
    past = (said[scored], usual[scored], follows[scored])
    bands, skill = _reliability(*past)
    if skill >= LEAST_SKILL and _beyond_chance(*past, column[scored] // known_after):
        chance[row, column] = said
    return Risk(chance[:, task.first :], bands, skill)


def _beyond_chance(said: Floats, usual: Floats, happened: Floats, stretch: Ints) -> bool:
    """Surges come together and outcomes overlap, so each stretch of time counts as one case."""
    gains = np.bincount(stretch, (usual - happened) ** 2 - (said - happened) ** 2)[np.unique(stretch)]
    return len(gains) > 2 and bool(gains.mean() * np.sqrt(len(gains)) > 1.645 * gains.std(ddof=1))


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
