"""Gradient-boosted trees over all series, refitted once a year. They need a panel: one series is too little."""

import numpy as np
from sklearn.ensemble import HistGradientBoostingRegressor

from forenote.core.records import Floats
from forenote.forecasting import pooling
from forenote.forecasting.forecaster import Forecaster, Joins, Task

FEWEST_CASES = 600
MOST_CASES = 20_000


def medians(task: Task) -> Floats:
    result = task.blank()
    for cases in pooling.cases(task):
        for known, wanted in cases.rounds(months=12, most=MOST_CASES):
            if len(known) < FEWEST_CASES:
                continue
            past, present = (
                np.column_stack([values[which] for values in cases.inputs.values()]) for which in (known, wanted)
            )
            trees = HistGradientBoostingRegressor(
                loss="absolute_error",
                learning_rate=0.12,
                max_iter=60,
                max_leaf_nodes=12,
                min_samples_leaf=40,
                max_features=0.5,
                max_bins=63,
                early_stopping=False,
                random_state=0,
            )
            cases.place(result, wanted, task.fits.fit(trees, past, cases.change[known]).predict(present))
    return result


FORECASTER = Forecaster("boosted trees pooled over all series", Joins.ALWAYS, medians)
