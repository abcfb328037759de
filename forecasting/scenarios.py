"""Five what-ifs as agencies draw them, from the percentiles of past changes. They never change the forecast."""

import numpy as np

from forenote.core.records import Floats
from forenote.forecasting.panel import Panel

SCENARIOS = {"very low": 20, "low": 35, "central": 50, "high": 65, "very high": 80}
PAST_MONTHS = 72
FEWEST_CHANGES = 12
ERRATIC = (0.5, 1.0)
"""Between these mean changes in logs, a series goes from ordinary to one that comes in lumps."""


def scenarios(panel: Panel, row: int, horizon: int) -> Floats | None:
    """Steps ahead × SCENARIOS, or None if the history is too short.

    Each step takes the percentiles of changes over that many periods. Compounding one-period changes would suppose
    that every period is equally unusual, and spread far too wide.

    In an erratic series the large changes are those from empty periods, and must not be applied to a full one. There
    only as much of the latest figure is kept as has tended to last, and past figures make up the rest.
    """
    last = int(panel.last[row])
    logs = panel.logs[row, max(last - panel.memory(PAST_MONTHS), 0) : last + 1]
    paths, erratic = [], 0.0
    for step in range(1, horizon + 1):
        known = np.isfinite(logs[step:] + logs[:-step])
        if known.sum() < FEWEST_CHANGES:
            return None
        before, after = logs[:-step][known], logs[step:][known]
        if step == 1:
            erratic = float(np.interp(np.abs(after - before).mean(), ERRATIC, (0, 1)))
        lasting = np.clip(np.cov(before, after)[0, 1] / (before.var(ddof=1) + 1e-9), 0, 1)
        kept = 1 - erratic * (1 - lasting)
        paths.append(kept * logs[-1] + np.percentile(after - kept * before, list(SCENARIOS.values())))
    return np.asarray(panel.shown(np.rint(np.expm1(np.maximum(paths, 0)))[None], np.array([row]))[0])
