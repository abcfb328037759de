"""The one module of this folder that reads and writes the store: what is due, its inputs, and the refresh."""

import hashlib
import heapq
import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np

from forenote.core import periods
from forenote.core.errors import ForenoteError
from forenote.core.forecasts import Forecast, Nowcast
from forenote.core.periods import Frequency
from forenote.core.records import Observations, Role, Series, digest
from forenote.forecasting import nowcast
from forenote.forecasting.drivers import Drivers, drivers_for
from forenote.forecasting.ensemble import forecastable
from forenote.forecasting.leads import LeadFinding
from forenote.forecasting.panel import Panel, final, panels
from forenote.forecasting.results import Briefing, ForecastRequest, brief
from forenote.forecasting.settings import ForecastSettings
from forenote.store import Connection, exclusions, figures, forecasts
from forenote.store.database import Store


def due(connection: Connection, settings: str) -> dict[str, str]:
    """The datasets of counts that changed since their last refresh, the smallest first, each with its fingerprint."""
    rows, left_out = forecasts.dataset_marks(connection)
    # News arrives every quarter of an hour, but matters to a forecast only by the week.
    drivers = sorted((name, role, newest // 7) for name, role, _, _, newest, origins in rows if origins)
    wanted = {
        name: digest(settings, number, int(changes), left_out, drivers if origins else ())
        for name, role, number, changes, _, origins in rows
        if role == Role.COUNT
    }
    done = forecasts.fingerprints(connection)
    return {name: fingerprint for name, fingerprint in wanted.items() if done.get(name) != fingerprint}


log = logging.getLogger(__name__)

RELATED_COUNTS = 6
"""Of other sources' counts with the same origin, only the largest serve as drivers."""
LONGEST_DELAY = 120
"""A driver that is more days behind than this has stopped, and is not just slow."""


def read_counts(connection: Connection, dataset: str) -> Observations:
    """Today's figures, less the periods that an analyst left out of the baseline."""
    known = figures.as_of(connection, forecasts.counts_of(connection, dataset))
    return known.take(~exclusions.mask(connection, known))


def read_drivers(connection: Connection, panel: Panel, most_series: int) -> Drivers:
    """For the panel's largest series: events, searches and other sources' counts about the same origin."""
    level = np.nan_to_num(panel.level[:, -1])
    placed = [row for row, one in enumerate(panel.series) if one.origin]
    chosen = set(heapq.nlargest(most_series, placed, key=lambda row: level[row]))
    origins = sorted({str(panel.series[row].origin) for row in chosen})
    known = final(figures.as_of(connection, forecasts.about(connection, origins, panel.series[0].dataset)))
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


class Stopped(Exception):
    """The service is shutting down."""


def refresh_dataset(
    store: Store, dataset: str, now: datetime, settings: ForecastSettings, stop: Callable[[], bool]
) -> int:
    def go_on(_: str) -> None:
        if stop():
            raise Stopped

    go_on("reading")
    with store.read() as connection:
        counts = read_counts(connection, dataset)
        tables = [(panel, read_drivers(connection, panel, settings.series_with_drivers)) for panel in panels(counts)]
        before, on_record = forecasts.inputs(connection, dataset), forecasts.outcomes(connection, dataset)
    digests: dict[str, str] = {}
    briefings: list[Briefing] = []
    nowcasts: list[tuple[Series, Nowcast]] = []
    for panel, drivers in tables:
        own = _digests(panel, drivers, settings)
        digests |= own
        daily = all(one.frequency is Frequency.DAY for one in panel.series)
        if daily and own.items() <= before.items() and len(own) == len(before):
            # One more day of a week under way moves only the nowcasts.
            nowcasts += nowcast.from_days(counts)
            continue
        question = ForecastRequest(settings.horizon(panel.frequency), settings.model, capacities=settings.capacities)
        briefings.append(brief(panel, counts, question, drivers, go_on))
        nowcasts += briefings[-1].nowcasts
    made: list[Forecast] = [
        one
        for briefing in briefings
        for one in briefing.forecasts.values()
        if before.get(one.series_id) != digests[one.series_id]
    ]
    truths = _changed_outcomes([panel for panel, _ in tables], on_record)
    leads = [lead for briefing in briefings for lead in _leads(briefing)]
    with store.write() as connection:
        forecasts.score(connection, truths)
        forecasts.issue(connection, made, digests, now)
        forecasts.retire(connection, before.keys() - digests.keys())
        forecasts.replace_leads(connection, (one.id for each in briefings for one in each.panel.series), leads)
        forecasts.replace_nowcasts(connection, dataset, nowcasts)
    return len(made)


def _digests(panel: Panel, drivers: Drivers, settings: ForecastSettings) -> dict[str, str]:
    """What each series' forecast rests on. Another series' new figure is no reason to issue it again."""
    found = {}
    for row in forecastable(panel).tolist():
        series, known = panel.series[row], np.isfinite(panel.counts[row])
        asked = (settings.model, settings.horizon(panel.frequency), settings.capacities(series))
        arrays = (panel.periods[known], panel.counts[row, known], drivers.values[drivers.links[row]][:, known])
        content = repr(asked).encode() + b"".join(np.nan_to_num(values).tobytes() for values in arrays)
        found[series.id] = hashlib.blake2b(content, digest_size=8).hexdigest()
    return found


def _changed_outcomes(
    tables: Sequence[Panel], on_record: Mapping[tuple[str, int], set[float | None]]
) -> dict[tuple[str, int], float | None]:
    """Outcomes that have arrived, been revised or been withdrawn."""
    columns = {panel: {period: at for at, period in enumerate(panel.periods.tolist())} for panel in tables}
    rows = {one.id: (panel, row) for panel in tables for row, one in enumerate(panel.series)}
    changed = {}
    for (series_id, period), recorded in on_record.items():
        panel, row = rows.get(series_id, (None, 0))
        value = panel.counts[row, columns[panel][period]] if panel and period in columns[panel] else np.nan
        if recorded != {_number(value)}:
            changed[series_id, period] = _number(value)
    return changed


def _number(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def _leads(briefing: Briefing) -> list[forecasts.StoredLead]:
    return [
        forecasts.StoredLead(
            briefing.panel.series[lead.row].id,
            lead.driver.id,
            lead.finding is LeadFinding.LEADING,
            lead.finding.value,
            lead.lag,
            _number(lead.correlation),
            _number(lead.error_ratio),
        )
        for lead in briefing.leads
    ]


def refresh(store: Store, now: datetime, settings: ForecastSettings, stop: Callable[[], bool] = lambda: False) -> int:
    """Score the forecasts whose outcomes have arrived, and issue new ones where figures changed. Returns how many.

    When nothing changed it costs two small queries. Otherwise it takes from a second to minutes, so call it away from
    the alerts' path; it takes the write lock only to save. It gives up between models once `stop` returns true.
    A source that fails is logged and tried again after its next release, and the others go on.
    """
    if not settings.enabled:
        return 0

    with store.read() as connection:
        waiting = due(connection, settings.model_dump_json())
    issued = 0
    for dataset, fingerprint in waiting.items():
        try:
            issued += refresh_dataset(store, dataset, now, settings, stop)
        except Stopped:
            break
        except (ForenoteError, ArithmeticError, ValueError):
            log.exception("The forecasts of %s could not be refreshed", dataset)
        with store.write() as connection:
            forecasts.refreshed(connection, dataset, fingerprint, now)
    return issued


@dataclass
class Refresher:
    store: Store
    settings: ForecastSettings

    def run(self, now: datetime, stop: Callable[[], bool] = lambda: False) -> int:
        return refresh(self.store, now, self.settings, stop)
