"""What drove the pooled models' forecasts of the next period, in people.

Inputs are grouped into a few causes, and each cause gets its Shapley value: what it adds to the forecast, averaged over
every order of adding the causes. A cause is left out by setting its inputs to zero, which says that it shows nothing.
"""

import itertools
import math
from dataclasses import replace
from enum import Enum, auto

import numpy as np

from forenote.core.records import Floats
from forenote.forecasting import pooling
from forenote.forecasting.forecaster import Task, forecasters
from forenote.forecasting.pooling import PooledModel


class Influence(Enum):
    RECENT = auto()
    """Where the latest figure stands against those just before it."""
    LONG_RUN = auto()
    SEASON = auto()
    OTHER_SERIES = auto()


def influence_of(name: str) -> Influence | None:
    """None for an input that says what kind of series it is, and only changes how much the others count."""
    if "season" in name or name.startswith(("usual change", "last year's")):
        return Influence.SEASON
    if ", same " in name:
        return Influence.OTHER_SERIES
    if name in ("lag 1", "lag 2", "lag 3", "fast level"):
        return Influence.RECENT
    return Influence.LONG_RUN if name.startswith("lag ") or name in ("slow level", "long level", "past year") else None


def attribute(task: Task, weights: dict[str, Floats]) -> dict[Influence, Floats]:
    """For each series, from its latest figure. `weights` are the models' shares in those forecasts."""
    panel = task.panel
    latest = np.zeros(panel.counts.shape, bool)
    latest[panel.current, panel.last[panel.current]] = True
    task = replace(task, horizon=1, wanted=latest)
    groups = [frozenset(some) for size in range(len(Influence) + 1) for some in itertools.combinations(Influence, size)]
    logs = {group: panel.logs[np.arange(len(panel.series)), panel.last] for group in groups}
    for name, weight in weights.items():
        if not isinstance(model := forecasters()[name].medians, PooledModel) or not weight.any():
            continue
        (cases,) = pooling.cases(task, model.lags)
        for wanted, predict in model.refits(cases):
            inputs, rows = cases.of(wanted), cases.row[wanted]
            for group in groups:
                shown = {key: values * (influence_of(key) in {*group, None}) for key, values in inputs.items()}
                logs[group][rows] += weight[rows] * predict(shown)
    people = {group: np.expm1(values.clip(0)) for group, values in logs.items()}
    others = len(Influence) - 1
    return {
        influence: np.sum(
            [
                (people[group | {influence}] - people[group]) / math.comb(others, len(group)) / len(Influence)
                for group in groups
                if influence not in group
            ],
            axis=0,
        )
        for influence in Influence
    }
