"""Same as last period: the forecast that every other one is measured against."""

import numpy as np

from forenote.core.records import Floats
from forenote.forecasting.forecaster import Forecaster, Joins, Task


def medians(task: Task) -> Floats:
    return np.repeat(task.panel.logs[None, :, task.first :], task.horizon, axis=0)


FORECASTER = Forecaster("same as last period", Joins.ALWAYS, medians)
