"""Which drivers the elastic net chose over time, one period ahead, and how much they weighed."""

from dataclasses import dataclass

import numpy as np

from forenote.core.periods import Days
from forenote.core.records import Floats, Series
from forenote.forecasting.drivers import Drivers
from forenote.forecasting.models import elastic_net
from forenote.forecasting.panel import Panel


@dataclass(frozen=True, eq=False)
class Usage:
    drivers: tuple[Series, ...]
    periods: Days
    """When each window was first used."""
    importance: Floats
    """Drivers × windows: the driver's share of the model. NaN where it had no figures."""

    @property
    def frequency(self) -> Floats:
        """The share of its windows in which each driver was chosen."""
        return np.asarray((self.importance > 0).sum(axis=1) / np.isfinite(self.importance).sum(axis=1).clip(1))

    @property
    def mean_importance(self) -> Floats:
        """Its mean share in those windows."""
        return np.asarray(np.nansum(self.importance, axis=1) / (self.importance > 0).sum(axis=1).clip(1))


def usage(panel: Panel, drivers: Drivers, row: int) -> Usage:
    links, one = drivers.links[row], panel.rows(np.array([row]))
    changes = drivers.changes[links]
    columns = np.flatnonzero(np.isfinite(one.counts[0]) & np.isfinite(changes).any(axis=0))
    windows = list(elastic_net.windows(one, changes, 1, columns))
    starts = np.array([window.columns[0] for window in windows], np.int64)
    importance = np.array([window.importance for window in windows]).reshape(len(windows), len(links)).T
    return Usage(
        tuple(drivers.series[at] for at in links.tolist()),
        panel.periods[starts],
        np.where(np.isfinite(changes[:, starts]), importance, np.nan),
    )
