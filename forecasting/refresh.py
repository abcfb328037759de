"""Keeping the store's forecasts and plans up to date: what is due, its inputs, and the refresh."""

import hashlib
import heapq
import logging
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from forenote.core import periods
from forenote.core.errors import ForenoteError
from forenote.core.forecasts import Passage, Plan
from forenote.core.records import NO_FIGURES, Observations, Role, Series, digest
from forenote.detectors.rules import Policy, same_rules
from forenote.forecasting.drivers import Drivers, drivers_for, upstream_for
from forenote.forecasting.panel import Panel, final, panels
from forenote.forecasting.settings import LONGEST_HORIZON, ForecastSettings, PlanSettings
from forenote.ingest.side_tables import read_regions, read_stays
from forenote.store import Connection, confirmations, exclusions, figures, forecasts, links, plans, rollups
from forenote.store.database import Store, StoreUnavailable

if TYPE_CHECKING:
    from forenote.forecasting.ensemble import BacktestCache
    from forenote.forecasting.results import TableForecast

log = logging.getLogger(__name__)

METHOD = 2
"""Raised whenever the same figures would give other forecasts, so that stored ones are made anew."""
MOST_CACHED = 3_000_000
"""Figures whose backtests are kept from one refresh to the next, at about 150 bytes each."""
RELATED_COUNTS = 6
"""Of other sources' counts with the same origin, only the largest serve as drivers."""
LONGEST_DELAY = 120
"""A driver that is more days behind than this has stopped, and is not just slow."""


class RefreshStopped(Exception):
    """The service is shutting down."""


@dataclass
class _Kept:
    """What one refresh of a dataset leaves for the next. It saves time, and never changes a result."""

    figures: Observations = NO_FIGURES
    serials: Mapping[str, int] = field(default_factory=dict)
    """Of the series, when their figures were read."""
    backtests: dict[int, "BacktestCache"] = field(default_factory=dict)
    """By table."""
    size: int = 0
    """In figures, with the tables' gaps."""


@dataclass
class Refresher:
    store: Store
    settings: ForecastSettings
    policy: Policy = field(default_factory=same_rules)
    """It holds the capacities."""
    rules: str = ""
    """Any text that changes when the policy does."""
    plans: Sequence[PlanSettings] = ()
    folder: Path = Path()
    """Where the plans' files are."""
    _tidied: bool = field(default=False, init=False)
    _kept: dict[str, _Kept] = field(default_factory=dict, init=False)
    """By dataset, the one used last coming last."""

    def run(self, now: datetime, stop: Callable[[], bool] = lambda: False) -> int:
        """Score the forecasts whose outcomes have arrived, and issue new ones where figures changed. Returns how many.

        When nothing changed it costs two small queries. Otherwise it takes from a second to minutes, so call it away
        from the alerts' path; it takes the write lock only to save. It gives up between models once `stop` returns
        true. A source that fails is logged and tried again after its next release, and the others go on.
        """

        def go_on(_: str) -> None:
            if stop():
                raise RefreshStopped

        if not self._tidied:
            with self.store.write() as connection:
                plans.keep_only(connection, [plan.name for plan in self.plans])
                links.keep_only(connection, [(link.upstream, link.downstream) for link in self.settings.link])
            self._tidied = True
        if not self.settings.enabled:
            return 0
        with self.store.read() as connection:
            waiting = due(connection, self._asked)
        issued = 0
        for dataset, fingerprint in waiting.items():
            try:
                issued += self._refresh(dataset, now, go_on)
            except RefreshStopped:
                break
            except StoreUnavailable:
                raise  # They are still due once the store is back.
            except (ForenoteError, ArithmeticError, ValueError):
                log.exception("The forecasts of %s could not be refreshed", dataset)
            with self.store.write() as connection:
                forecasts.refreshed(connection, dataset, fingerprint, now)
        return issued

    def _refresh(self, dataset: str, now: datetime, go_on: Callable[[str], None]) -> int:
        """Read a snapshot, forecast with no transaction open, and save in one short one."""
        # The models take a second to import, which a run with nothing new should not wait for.
        from forenote.forecasting.ensemble import BacktestCache
        from forenote.forecasting.results import ForecastRequest, forecast_table

        go_on("reading")
        settings, wanted = self.settings, [plan for plan in self.plans if plan.source == dataset]
        with self.store.read() as connection:
            serials, counts = forecasts.serials(connection, dataset), forecasts.counts_of(connection, dataset)
            sums = list(rollups.find(connection, serials, {series.id: series for series in counts}).values())
            kept = self._kept.pop(dataset, None) or _Kept()
            kept.figures = forecasts.counts_since(connection, counts, kept.figures, kept.serials)
            inputs = read_tables(connection, _without_exclusions(connection, kept.figures), settings)
            tables = [table for table, _ in inputs]
            kept.serials, kept.size = serials, sum(table.counts.size for table in tables)
            self._keep(dataset, kept)
            before, on_record = forecasts.inputs(connection, dataset), forecasts.outcomes(connection, dataset)
        results: list[TableForecast] = []
        for table, own in inputs:
            horizon = settings.horizon(table.frequency)
            reach = min(max((plan.horizon or 1 for plan in wanted), default=1), LONGEST_HORIZON[table.frequency])
            request = ForecastRequest(
                horizon, settings.model, capacities=lambda series: settings.capacities(series, self.policy), reach=reach
            )
            cache = kept.backtests.setdefault(len(results), BacktestCache())
            results.append(forecast_table(table, request, own, sums, go_on, cache=cache))
        digests = {key: own for result in results for key, own in _digests(result).items()}
        made = [
            (result.table.series[row], forecast) for result in results for row, forecast in result.forecasts.items()
        ]
        new = [forecast for series, forecast in made if before.get(series.id) != digests[series.id]]
        truths = _changed_outcomes(tables, on_record)
        leads = [lead for result in results for lead in _leads(result)]
        passages = [passage for result in results for passage in result.passages]
        if tables:
            # A link between sources with no nationality in common must say so too.
            named = (link.upstream for link in settings.link if link.downstream == dataset)
            passages += [Passage("", name, dataset, tables[0].frequency, False, 0, 0, None) for name in named]
        planned = [(asked, self._plan(asked, results)) for asked in wanted]
        with self.store.write() as connection:
            for asked, plan in planned:
                plans.save(connection, asked.name, dataset, plan, asked.alert_at, now)
            links.replace(connection, dataset, passages)
            forecasts.score(connection, truths)
            forecasts.issue(connection, new, digests, now)
            forecasts.confirm(connection, {key: serials[key] for key in digests})
            forecasts.retire(connection, before.keys() - digests.keys())
            forecasts.replace_leads(connection, serials, leads)
            forecasts.replace_nowcasts(
                connection, dataset, [(series, each) for series, own in made for each in own.nowcasts]
            )
        return len(new)

    def _keep(self, dataset: str, kept: _Kept) -> None:
        if kept.size <= MOST_CACHED:
            self._kept[dataset] = kept
            while sum(cached.size for cached in self._kept.values()) > MOST_CACHED:
                del self._kept[next(iter(self._kept))]

    def _asked(self, dataset: str) -> str:
        """Changes with anything that the user has said about a dataset's forecasts and plans."""
        own = [plan for plan in self.plans if plan.source == dataset]
        files = [self.folder / name for plan in own for name in (plan.stays, plan.regions) if name]
        saved = [file.stat().st_mtime_ns if file.exists() else None for file in files]
        return digest(METHOD, self.settings.model_dump_json(), self.rules, repr(own), saved)

    def _plan(self, asked: PlanSettings, results: Sequence["TableForecast"]) -> Plan | str:
        """The plan, or why there is none. A plan that fails must be seen, and must not hold up the forecasts."""
        from forenote.forecasting.planning import Planner, Stays, whole_of

        try:
            whole_of([series for result in results for series in result.table.series], asked.match)
            result = next(forecast for forecast in results if any(map(asked.match, forecast.table.series)))
            horizon = self.settings.horizon(result.table.frequency, asked.horizon)
            stays = Stays.given(asked.stay, read_stays(self.folder / asked.stays) if asked.stays else None)
            regions = read_regions(self.folder / asked.regions) if asked.regions else []
            return Planner(result, asked, stays, horizon).plan(asked.name, regions)
        except ForenoteError as error:
            log.warning('The plan "%s" could not be made: %s', asked.name, error)
            return str(error)


def due(connection: Connection, asked: Callable[[str], str]) -> dict[str, str]:
    """The datasets of counts that changed since their last refresh, the smallest first, each with its fingerprint."""
    rows, left_out = forecasts.dataset_marks(connection)
    # News arrives every quarter of an hour, but matters to a forecast only by the week.
    drivers = sorted((name, role, newest // 7) for name, role, _, _, newest, origins in rows if origins)
    wanted = {
        name: digest(asked(name), number, int(changes), left_out, drivers if origins else ())
        for name, role, number, changes, _, origins in rows
        if role == Role.COUNT
    }
    done = forecasts.fingerprints(connection)
    return {name: fingerprint for name, fingerprint in wanted.items() if done.get(name) != fingerprint}


def read_counts(connection: Connection, dataset: str) -> Observations:
    """Today's figures, less the periods that an analyst left out of the baseline."""
    return _without_exclusions(connection, figures.as_of(connection, forecasts.counts_of(connection, dataset)))


def _without_exclusions(connection: Connection, known: Observations) -> Observations:
    return known.take(~exclusions.mask(connection, known))


def read_tables(
    connection: Connection, counts: Observations, settings: ForecastSettings
) -> list[tuple[Panel, Drivers]]:
    tables = panels(counts, counts.take(confirmations.mask(connection, counts)))
    return [(table, _read_drivers(connection, table.cells, settings)) for table in tables]


def _read_drivers(connection: Connection, panel: Panel, settings: ForecastSettings) -> Drivers:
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


def _digests(result: "TableForecast") -> dict[str, str]:
    """What each series' forecast rests on. Another series' new figure is no reason to issue it again."""
    panel, drivers, request = result.panel, result.drivers, result.request

    figures = np.nan_to_num([panel.published, *(counts.counts for counts in drivers.upstream)], nan=-1)
    values, first = np.nan_to_num(drivers.values), int(panel.periods[0])

    def of_series(row: int) -> bytes:
        known = slice(int(panel.last[row]) + 1)
        content = repr((first, result.under_way.reported.get(row))).encode() + figures[:, row, known].tobytes()
        return hashlib.blake2b(content + values[drivers.links[row], known].tobytes()).digest()

    own, found = [of_series(row) for row in range(len(panel.series))], {}
    for row, forecast in result.forecasts.items():
        asked = repr(
            (METHOD, request.model, request.horizon, forecast.capacity, forecast.total_capacity, forecast.doubted)
        ).encode()
        content = asked + b"".join(own[part] for part in result.parts.get(row, [row]))
        found[forecast.series_id] = hashlib.blake2b(content, digest_size=8).hexdigest()
    return found


def _changed_outcomes(
    tables: Sequence[Panel], on_record: Mapping[tuple[str, int], set[float | None]]
) -> dict[tuple[str, int], float | None]:
    """Outcomes that have arrived, been revised or been withdrawn."""
    columns = {panel: {period: at for at, period in enumerate(panel.periods.tolist())} for panel in tables}
    rows = {series.id: (panel, row) for panel in tables for row, series in enumerate(panel.series)}
    changed = {}
    for (series_id, period), recorded in on_record.items():
        panel, row = rows.get(series_id, (None, 0))
        value = panel.published[row, columns[panel][period]] if panel and period in columns[panel] else np.nan
        if recorded != {_number(value)}:
            changed[series_id, period] = _number(value)
    return changed


def _number(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def _leads(result: "TableForecast") -> list[forecasts.StoredLead]:
    return [
        forecasts.StoredLead(
            result.panel.series[lead.row].id,
            lead.driver.id,
            lead.is_leading,
            lead.finding.value,
            lead.lag,
            _number(lead.correlation),
            _number(lead.error_ratio),
        )
        for lead in result.leads
    ]
