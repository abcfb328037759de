"""What a forecast reads from the store: a source's figures as panels, with their drivers."""

import heapq
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from forenote.core import periods
from forenote.core.records import NO_FIGURES, Observations, Role, Series
from forenote.forecasting.drivers import Drivers, drivers_for, upstream_for
from forenote.forecasting.panel import Panel, final, panels
from forenote.forecasting.settings import ForecastSettings, PlanOptions
from forenote.store import Connection, confirmations, exclusions, figures, forecasts

RELATED_COUNTS = 6
"""Of other sources' counts with the same origin, only the largest serve as drivers."""
LONGEST_DELAY = 120
"""A driver that is more days behind than this has stopped, and is not just slow."""


def read_counts(connection: Connection, dataset: str) -> Observations:
    return read_series(connection, forecasts.counts_of(connection, dataset))


def read_series(connection: Connection, series: Sequence[Series]) -> Observations:
    """Today's figures, less the periods that an analyst left out of the baseline."""
    return without_exclusions(connection, figures.as_of(connection, series))


def read_stocks(connection: Connection, plans: Sequence[PlanOptions]) -> Observations:
    """The stocks, if any of these plans starts from one."""
    wanted = any(plan.occupancy_from is not None for plan in plans)
    return read_series(connection, forecasts.stocks(connection)) if wanted else NO_FIGURES


def without_exclusions(connection: Connection, known: Observations) -> Observations:
    return known.take(~exclusions.mask(connection, known))


def read_tables(
    connection: Connection, counts: Observations, settings: ForecastSettings
) -> list[tuple[Panel, Drivers]]:
    tables = panels(counts, counts.take(confirmations.mask(connection, counts)))
    return [(table, read_drivers(connection, table.cells, settings)) for table in tables]


def read_drivers(connection: Connection, panel: Panel, settings: ForecastSettings) -> Drivers:
    """For the panel's largest series: events, searches and other sources' counts about the same origin."""
    level = np.nan_to_num(panel.level[:, -1])
    placed = [row for row, series in enumerate(panel.series) if series.origin]
    chosen = set(heapq.nlargest(settings.series_with_drivers, placed, key=lambda row: level[row]))
    origins = sorted({str(panel.series[row].origin) for row in chosen})
    known = final(figures.as_of(connection, forecasts.about(connection, origins, panel.series[0].dataset)))
    end = periods.after(panel.frequency, int(panel.periods[-1]))
    recent = np.bincount(known.row, known.value * (known.period >= end - 365), len(known.series))
    by_origin: dict[str | None, list[str]] = defaultdict(list)
    taken: dict[str | None, int] = defaultdict(int)
    for at in np.argsort(-recent, kind="stable").tolist():
        driver = known.series[at]
        taken[driver.origin] += driver.role is Role.COUNT
        if driver.role is not Role.COUNT or taken[driver.origin] <= RELATED_COUNTS:
            by_origin[driver.origin].append(driver.id)
    known = known.select([series.id in by_origin[series.origin] for series in known.series])
    chosen_ids = [sorted(by_origin[series.origin]) if row in chosen else [] for row, series in enumerate(panel.series)]
    named = dict.fromkeys(link.upstream for link in settings.link if link.downstream == panel.series[0].dataset)
    upstream = final(Observations.concat(read_counts(connection, name) for name in named))
    last = known.last_periods.tolist()
    delays = {series.id: _delay(series, period, end) for series, period in zip(known.series, last, strict=True)}
    found = drivers_for(panel, known, delays, chosen_ids)
    # It is the source that is late, though some of its nationalities have had no row for longer.
    newest: dict[str, int] = defaultdict(int)
    for series, period in zip(upstream.series, upstream.last_periods.tolist(), strict=True):
        newest[series.dataset] = max(newest[series.dataset], period)
    delays = {series.id: _delay(series, newest[series.dataset], end) for series in upstream.series}
    return replace(found, upstream=upstream_for(panel, upstream, delays))


def _delay(driver: Series, newest: int, end: int) -> int:
    """A first load does not say when past figures came out, so a driver is taken to have always been as late as now."""
    behind = end - periods.after(driver.frequency, newest, 2)
    return behind + (driver.frequency.days + 1) // 2 if 0 <= behind <= LONGEST_DELAY else 0
