"""A random forest over all series (Breiman 2001), refitted once a year."""

import numpy as np
from sklearn.ensemble import RandomForestRegressor

from forenote.core.records import Floats
from forenote.forecasting.forecaster import Fits, Forecaster, Joins
from forenote.forecasting.pooling import Inputs, PooledModel, Predict, fit_estimator

TAIL = 0.05


def forest(trees: int) -> RandomForestRegressor:
    return RandomForestRegressor(trees, min_samples_leaf=10, max_features=0.25, max_samples=0.4, random_state=0)


def _fit(inputs: Inputs, change: Floats, fits: Fits) -> Predict:
    # A leaf gives the mean of its cases, which a few surges would pull far from the median.
    return fit_estimator(forest(60), inputs, change.clip(*np.quantile(change, [TAIL, 1 - TAIL])), fits)


FORECASTER = Forecaster("random forest pooled over all series", Joins.NEVER, PooledModel(_fit, fewest=100, most=6000))
