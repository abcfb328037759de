"""Random walk with drift: the latest figure, growing at the mean rate of the past two years."""

import numpy as np

from forenote.core.records import Floats
from forenote.core.windows import lag, trailing_mean
from forenote.forecasting.forecaster import Forecaster, Joins, Task

FEWEST_CHANGES = 6


def medians(task: Task) -> Floats:
    logs = task.panel.logs
    drift = trailing_mean(logs - lag(logs, 1), task.panel.memory(24), FEWEST_CHANGES)
    return np.stack([(logs + step * drift)[:, task.first :] for step in task.steps])


FORECASTER = Forecaster("random walk with drift", Joins.ALWAYS, medians)
