"""Five paths from the percentiles of past changes, as agencies draw them. They are what-ifs and carry no chance."""

import numpy as np

from forenote.core.records import Floats
from forenote.forecasting.panel import Panel

SCENARIOS = {"very low": 20, "low": 35, "central": 50, "high": 65, "very high": 80}
YEARS = 6
FEWEST_CHANGES = 12


def scenarios(panel: Panel, row: int, horizon: int) -> Floats | None:
    """Steps ahead × SCENARIOS in whole people, or None if the history is too short.

    Each step takes the percentiles of changes over that many periods. Compounding one-period changes would suppose
    that every period is equally unusual, and spread far too wide.
    """
    last = int(panel.last[row])
    logs = panel.logs[row, max(last - YEARS * panel.frequency.per_year, 0) : last + 1]
    paths = []
    for step in range(1, horizon + 1):
        changes = logs[step:] - logs[:-step]
        changes = changes[np.isfinite(changes)]
        if len(changes) < FEWEST_CHANGES:
            return None
        paths.append(logs[-1] + np.percentile(changes, list(SCENARIOS.values())))
    return np.asarray(np.rint(np.expm1(np.maximum(paths, 0))))
