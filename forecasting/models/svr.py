"""Support vector regression over all series, on the inputs that a random forest finds most useful."""

import numpy as np
from sklearn.feature_selection import SelectFromModel
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR

from forenote.core.records import Floats
from forenote.forecasting.forecaster import Fits, Forecaster, Joins
from forenote.forecasting.models.forest import forest
from forenote.forecasting.pooling import Inputs, PooledModel, Predict, fit_estimator

INPUTS = 12


def _fit(inputs: Inputs, change: Floats, fits: Fits) -> Predict:
    chosen = SelectFromModel(forest(30), threshold=-np.inf, max_features=INPUTS)
    return fit_estimator(make_pipeline(chosen, StandardScaler(), SVR(C=0.3, gamma=0.03)), inputs, change, fits)


# The time of a fit grows with the square of its cases.
FORECASTER = Forecaster(
    "support vector regression pooled over all series", Joins.NEVER, PooledModel(_fit, fewest=100, most=2500)
)
