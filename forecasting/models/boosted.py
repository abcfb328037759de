"""Gradient-boosted trees over all series, refitted once a year. They need a panel: one series is too little."""

from sklearn.ensemble import HistGradientBoostingRegressor

from forenote.core.records import Floats
from forenote.forecasting.forecaster import Fits, Forecaster, Joins
from forenote.forecasting.pooling import Inputs, PooledModel, Predict, fit_estimator


def _fit(inputs: Inputs, change: Floats, fits: Fits) -> Predict:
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
    return fit_estimator(trees, inputs, change, fits)


FORECASTER = Forecaster(
    "boosted trees pooled over all series", Joins.ALWAYS, PooledModel(_fit, fewest=600, most=20_000)
)
