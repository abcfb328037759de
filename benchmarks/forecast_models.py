"""One table of every model on the real panels.

    python -m benchmarks.forecast_models [SHARED FOLDER] [--panel NAME]... [--model NAME]... [--series N] [--years N]

Every model forecasts the same cases: those of `benchmarks.forecasts` for a random sample of a panel's series, from the
start of the year in which its last three years begin. The pooled models still learn from all series. A cell is the mean
absolute log error over that of "same as last period", one period ahead and then three months or four weeks ahead. Where
a model gives nothing, "same as last period" stands in. "Mixed in" is the error of the default with a fifth of its
weight given to the model, over that of the default alone.
"""

import argparse
import time
from collections import defaultdict
from pathlib import Path

import numpy as np
from tabulate import tabulate
from threadpoolctl import threadpool_limits

from benchmarks import forecast_data
from benchmarks.forecast_ranges import OTHERS
from benchmarks.forecasts import HORIZONS, PANELS, cases
from forenote.core.records import MAX_VALUE, Floats
from forenote.core.windows import lag
from forenote.forecasting.drivers import Drivers
from forenote.forecasting.ensemble import ensemble
from forenote.forecasting.forecaster import Task, forecasters
from forenote.forecasting.panel import FEWEST_FIGURES, Panel, panels
from forenote.forecasting.settings import COMBINED, model_names

MIXED_IN = 0.2


def sampled(panel: Panel, series: int, years: int) -> Task:
    horizon = HORIZONS[panel.frequency][-1]
    first = int(panel.refits(12)[max(len(panel.periods) - years * panel.frequency.per_year, 0)])
    wanted = (cases(panel) & (panel.age >= FEWEST_FIGURES))[:, first:]
    wanted[np.random.default_rng(0).permutation(np.flatnonzero(wanted.any(axis=1)))[series:]] = False
    return Task(panel, Drivers.none(panel), horizon, wanted)


def medians(task: Task, model: str) -> Floats:
    if model == COMBINED:
        made = ensemble(task.panel, task.horizon, backtest=True)
        return np.array([one.centre[:, task.first :] for one in made.marginals])
    logs = forecasters()[model].medians(task).clip(0, np.log1p(MAX_VALUE))
    return np.where(np.isnan(logs), task.panel.logs[:, task.first :], logs)


def errors(task: Task, logs: Floats) -> Floats:
    """At the near and the far horizon."""
    truth, steps = np.log1p(task.panel.published[:, task.first :]), HORIZONS[task.panel.frequency]
    return np.array([np.nanmean(np.abs(logs[step - 1] - lag(truth, -step))[task.wanted]) for step in steps])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", nargs="?", type=Path, default=Path("../shared"))
    parser.add_argument("--panel", action="append", choices=[*PANELS, *OTHERS])
    parser.add_argument("--model", action="append", choices=model_names())
    parser.add_argument("--series", type=int, default=30)
    parser.add_argument("--years", type=int, default=3)
    given = parser.parse_args()
    ratios, mixed, seconds, heads = defaultdict(list), defaultdict(list), defaultdict(float), []
    for name in given.panel or [*PANELS, *OTHERS]:
        (panel,) = panels(PANELS[name](given.shared) if name in PANELS else forecast_data.yardstick(given.shared, name))
        task, made = sampled(panel, given.series, given.years), {}
        heads.append(f"{name} ({task.wanted.sum():,} cases)")
        naive = errors(task, np.log1p([panel.published[:, task.first :]] * task.horizon))
        for model in (COMBINED, *(given.model or model_names())):
            started = time.process_time()
            made[model] = medians(task, model)
            seconds[model] += time.process_time() - started
            ratios[model].append(errors(task, made[model]) / naive)
            mixture = MIXED_IN * made[model] + (1 - MIXED_IN) * made[COMBINED]
            mixed[model].append(errors(task, mixture) / errors(task, made[COMBINED]))
    rows = [
        [
            f"`{model}`",
            *(f"{near:.2f} / {far:.2f}" for near, far in ratios[model]),
            *(f"{np.exp(np.log(one[model]).mean()):.3f}" for one in (ratios, mixed)),
            f"{seconds[model]:.0f}",
        ]
        for model in sorted(ratios, key=lambda model: np.log(ratios[model]).mean())
    ]
    print(tabulate(rows, ["Model", *heads, "Geometric mean", "Mixed in", "CPU s"], "github", disable_numparse=True))


if __name__ == "__main__":
    with threadpool_limits(limits=1):
        main()
