"""What a forecast reads from the store: a source's counts, and the drivers of their countries of origin."""

import heapq
from collections import defaultdict

import numpy as np
from sqlalchemy import Connection

from forenote.core import periods
from forenote.core.records import Observations, Role, Series
from forenote.forecasting.drivers import Drivers, drivers_for
from forenote.forecasting.panel import Panel, final
from forenote.store import exclusions, figures, series
from forenote.store.tables.monitor import series as table

RELATED_COUNTS = 6
"""Of other sources' counts with the same origin, only the largest serve as drivers."""
LONGEST_DELAY = 120
"""A driver that is more days behind than this has stopped, and is not just slow."""


def datasets(connection: Connection) -> list[str]:
    return sorted({one.dataset for one in series.find(connection, table.c.role == Role.COUNT.value)})


def counts(connection: Connection, dataset: str) -> Observations:
    """Today's figures, less the periods that an analyst left out of the baseline."""
    known = figures.as_of(
        connection, series.find(connection, table.c.dataset == dataset, table.c.role == Role.COUNT.value)
    )
    return known.take(~exclusions.mask(connection, known))


def drivers(connection: Connection, panel: Panel, most_series: int) -> Drivers:
    """For the panel's largest series: events, searches and other sources' counts about the same origin."""
    level = np.nan_to_num(panel.level[:, -1])
    placed = [row for row, one in enumerate(panel.series) if one.origin]
    chosen = set(heapq.nlargest(most_series, placed, key=lambda row: level[row]))
    origins = sorted({str(panel.series[row].origin) for row in chosen})
    foreign = (table.c.dataset != panel.series[0].dataset) | (table.c.role != Role.COUNT.value)
    known = final(figures.as_of(connection, series.find(connection, table.c.origin.in_(origins), foreign)))
    end = periods.after(panel.frequency, int(panel.periods[-1]))
    recent = np.bincount(known.row, known.value * (known.period >= end - 365), len(known.series))
    by_origin: dict[str | None, list[str]] = defaultdict(list)
    taken: dict[str | None, int] = defaultdict(int)
    for at in np.argsort(-recent, kind="stable").tolist():
        one = known.series[at]
        taken[one.origin] += one.role is Role.COUNT
        if one.role is not Role.COUNT or taken[one.origin] <= RELATED_COUNTS:
            by_origin[one.origin].append(one.id)
    known = known.select([one.id in by_origin[one.origin] for one in known.series])
    delays = {
        one.id: _delay(one, int(known.period[known.bounds[at + 1] - 1]), end) for at, one in enumerate(known.series)
    }
    links = [sorted(by_origin[one.origin]) if row in chosen else [] for row, one in enumerate(panel.series)]
    return drivers_for(panel, known, delays, links)


def _delay(driver: Series, newest: int, end: int) -> int:
    """A first load does not say when past figures came out, so a driver is taken to have always been as late as now."""
    behind = end - periods.after(driver.frequency, newest, 2)
    return behind + (driver.frequency.days + 1) // 2 if 0 <= behind <= LONGEST_DELAY else 0
