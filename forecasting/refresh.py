"""Keeping the store's forecasts and plans up to date: what is due, its inputs, and the refresh."""

import logging
import threading
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from forenote.core.country_labels import titled
from forenote.core.errors import ForenoteError, InputError
from forenote.core.forecasts import Passage, Plan
from forenote.core.periods import Frequency
from forenote.core.phrases import gettext
from forenote.core.records import Observations, Role, Series, digest
from forenote.detectors.rules import Policy, same_rules
from forenote.forecasting import excerpt, issuing, stored
from forenote.forecasting.choosing import arrivals_of, stocks_named, with_count
from forenote.forecasting.kept import KeptWork
from forenote.forecasting.panel import Panel
from forenote.forecasting.settings import LONGEST_HORIZON, ForecastSettings, PlanSettings
from forenote.store import Connection, forecast_cache, forecasts, links, plans, rollups
from forenote.store.database import Store, StoreUnavailable

if TYPE_CHECKING:
    from forenote.forecasting.results import ForecastRequest, TableForecast

log = logging.getLogger(__name__)

FEW_FIGURES = 4_000
"""A source of so many weeks or months in all is refreshed in a few seconds, and its alerts can wait for all of that."""
_ARRIVAL = timedelta(minutes=5)
"""The longest wait for the rest of a release."""


class RefreshStopped(Exception):
    """The service is shutting down."""


class _Arriving(Exception):
    """Only part of a release is stored. The models learn from all series, and a forecast is not issued twice."""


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
    _kept: KeptWork = field(init=False)
    _busy: threading.Lock = field(default_factory=threading.Lock, init=False)
    """Held for a whole refresh, since `_kept` serves one at a time."""

    def __post_init__(self) -> None:
        self._kept = KeptWork(self.store)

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
                if not self.settings.enabled:
                    forecast_cache.clear(connection)
            self._tidied = True
        if not self.settings.enabled:
            return 0
        issued = 0
        with self._busy, suppress(RefreshStopped):
            with self.store.read() as connection:
                waiting = self._due(connection)
            for dataset, fingerprint in waiting.items():
                issued += self._settle(dataset, fingerprint, now, go_on)
        return issued

    def outlooks(self, datasets: Collection[str], now: datetime) -> None:
        """Issue what these sources' alerts will say of the future, within seconds: totals, lead stories and plans.

        A small source without drivers gets its ordinary refresh. Of another, an excerpt is forecast with the quick
        models, and `run` replaces that later. It may be called while `run` is at work.
        """
        if not self.settings.enabled:
            return
        with self.store.read() as connection:
            waiting = {name: fingerprint for name, fingerprint in self._due(connection).items() if name in datasets}
            small = {name for name in waiting if self._is_small(connection, name)}
        for dataset, fingerprint in waiting.items():
            if dataset in small and self._busy.acquire(blocking=False):
                try:
                    self._settle(dataset, fingerprint, now, lambda _: None)
                finally:
                    self._busy.release()
            else:
                self._refresh_excerpt(dataset, now)

    def _is_small(self, connection: Connection, dataset: str) -> bool:
        # Days are forecast by the week. A large source is ruled out first, since reading its series takes a while.
        if not forecasts.holds_fewer(connection, dataset, FEW_FIGURES * Frequency.DAY.calendar.unit):
            return False
        counts = forecasts.counts_of(connection, dataset)
        origins = sorted({series.origin for series in counts if series.origin})
        most = FEW_FIGURES * min(series.frequency.calendar.unit for series in counts)
        return forecasts.holds_fewer(connection, dataset, most) and not forecasts.about(connection, origins, dataset)

    def _due(self, connection: Connection) -> dict[str, str]:
        """A plan that starts from a stock is also due when that changes."""
        named = [(plan.source, plan.occupancy_from) for plan in self.plans if plan.occupancy_from is not None]
        stocks = forecasts.stocks(connection) if named else []
        others = {(source, stock.dataset) for source, name in named for stock in stocks_named(name, stocks)}
        return due(connection, self._asked, others)

    def _settle(self, dataset: str, fingerprint: str, now: datetime, go_on: Callable[[str], None]) -> int:
        issued = 0
        try:
            issued = self._refresh(dataset, now, go_on)
        except _Arriving:
            return 0  # It stays due.
        except StoreUnavailable:
            raise  # They are still due once the store is back.
        except (ForenoteError, ArithmeticError, ValueError):
            log.exception("The forecasts of %s could not be refreshed", dataset)
        with self.store.write() as connection:
            forecasts.refreshed(connection, dataset, fingerprint, now)
        return issued

    def _request(self, table: Panel, wanted: Sequence[PlanSettings], light: bool = False) -> "ForecastRequest":
        from forenote.forecasting.results import ForecastRequest

        settings = self.settings
        return ForecastRequest(
            settings.horizon(table.frequency),
            settings.model,
            capacities=lambda series: settings.capacities(series, self.policy),
            reach=min(max((plan.horizon or 1 for plan in wanted), default=1), LONGEST_HORIZON[table.frequency]),
            light=light,
        )

    def _refresh_excerpt(self, dataset: str, now: datetime) -> None:
        from forenote.forecasting.results import forecast_table

        wanted = [plan for plan in self.plans if plan.source == dataset]
        with self.store.read() as connection:
            serials, counts = forecasts.serials(connection, dataset), forecasts.counts_of(connection, dataset)
            cut, stocks = excerpt.read(connection, counts, wanted), stored.read_stocks(connection, wanted)
        results = [
            forecast_table(table, self._request(table, wanted, light=True), rollups=cut.sums, complete=False)
            for table in cut.tables
        ]
        made = [
            (result.table.series[row], forecast)
            for result in results
            for row, forecast in result.forecasts.items()
            if forecast.series_id in cut.told
        ]
        planned = [(asked, self._plan(asked, counts, stocks, results, as_one=True)) for asked in wanted]
        with self.store.write() as connection:
            if dataset not in self._due(connection):
                return  # The refresh has overtaken this.
            for asked, plan in planned:
                if isinstance(plan, Plan):
                    plans.save(connection, asked.name, dataset, plan, asked.alert_at, now)
            # With no digest of their inputs, the refresh issues them again.
            ids = [series.id for series, _ in made]
            forecasts.issue(connection, [forecast for _, forecast in made], dict.fromkeys(ids, ""), now)
            forecasts.confirm(connection, {key: serials[key] for key in ids})
            forecasts.replace_nowcasts(connection, dataset, issuing.nowcasts(made), only=ids)

    def _refresh(self, dataset: str, now: datetime, go_on: Callable[[str], None]) -> int:
        """Read a snapshot, forecast with no transaction open, and save the forecasts in one short one."""
        # The models take a second to import, which a run with nothing new should not wait for.
        from forenote.forecasting.results import forecast_table

        go_on("reading")
        settings, wanted = self.settings, [plan for plan in self.plans if plan.source == dataset]
        with self.store.read() as connection:
            if rollups.is_arriving(connection, dataset, now - _ARRIVAL):
                raise _Arriving
            serials, counts = forecasts.serials(connection, dataset), forecasts.counts_of(connection, dataset)
            sums = list(rollups.find(connection, serials, {series.id: series for series in counts}).values())
            figures = self._kept.counts(connection, dataset, counts)
            inputs = stored.read_tables(connection, stored.without_exclusions(connection, figures), settings)
            before, on_record = forecasts.inputs(connection, dataset), forecasts.outcomes(connection, dataset)
            stocks = stored.read_stocks(connection, wanted)
        self._kept.keep_counts(dataset, figures, serials)
        del figures
        tables = [table for table, _ in inputs]
        results: list[TableForecast] = []
        for table, own in inputs:
            with self._kept.backtest(table) as cache:
                results.append(forecast_table(table, self._request(table, wanted), own, sums, go_on, cache=cache))
        digests = {key: own for result in results for key, own in issuing.digests(result).items()}
        made = [
            (result.table.series[row], forecast) for result in results for row, forecast in result.forecasts.items()
        ]
        new = [forecast for series, forecast in made if before.get(series.id) != digests[series.id]]
        truths = issuing.changed_outcomes(tables, on_record)
        leads = [lead for result in results for lead in issuing.leads(result)]
        passages = [passage for result in results for passage in result.passages]
        if tables:
            # A link between sources with no nationality in common must say so too.
            named = (link.upstream for link in settings.link if link.downstream == dataset)
            passages += [Passage("", name, dataset, tables[0].frequency, False, 0, 0, None) for name in named]
        planned = [(asked, self._plan(asked, counts, stocks, results)) for asked in wanted]
        with self.store.write() as connection:
            for asked, plan in planned:
                plans.save(connection, asked.name, dataset, plan, asked.alert_at, now)
            self._kept.keep_only(connection, dataset, tables)
            links.replace(connection, dataset, passages)
            forecasts.score(connection, truths)
            forecasts.issue(connection, new, digests, now)
            forecasts.confirm(connection, {key: serials[key] for key in digests})
            forecasts.retire(connection, before.keys() - digests.keys())
            forecasts.replace_leads(connection, serials, leads)
            forecasts.replace_nowcasts(connection, dataset, issuing.nowcasts(made))
        return len(new)

    def _asked(self, dataset: str) -> str:
        """Changes with anything that the user has said about a dataset's forecasts and plans."""
        own = [plan for plan in self.plans if plan.source == dataset]
        files = [self.folder / name for plan in own for name in (plan.stays, plan.regions) if name]
        saved = [file.stat().st_mtime_ns if file.exists() else None for file in files]
        return digest(issuing.METHOD, self.settings.model_dump_json(), self.rules, repr(own), saved)

    def _plan(
        self,
        asked: PlanSettings,
        counts: Sequence[Series],
        stocks: Observations,
        results: Sequence["TableForecast"],
        as_one: bool = False,
    ) -> Plan | str:
        """The plan, or why there is none. A plan that fails must be seen, and must not hold up the forecasts.

        With `as_one`, the tables hold the plan's arrivals as one series, and need not hold all its parts.
        """
        from forenote.forecasting.beds import Stays
        from forenote.forecasting.planning import Planner
        from forenote.ingest.side_tables import read_regions, read_stays

        try:
            held = [series for result in results for series in result.table.series]
            whole, addends = arrivals_of(counts if as_one else held, asked.match)
            addends = [whole] if as_one else addends
            if not (result := next((own for own in results if addends[0] in own.table.series), None)):
                raise InputError(gettext("%(series)s has no complete figure.", series=titled(whole)))
            horizon = self.settings.horizon(result.table.frequency, asked.horizon)
            stays = Stays.given(asked.stay, read_stays(self.folder / asked.stays) if asked.stays else None)
            regions = read_regions(self.folder / asked.regions) if asked.regions else []
            planner = Planner(result, with_count(asked, stocks), stays, horizon, (whole, addends))
            return planner.plan(asked.name, regions)
        except ForenoteError as error:
            log.warning('The plan "%s" could not be made: %s', asked.name, error)
            return str(error)


def due(
    connection: Connection, asked: Callable[[str], str], others: Collection[tuple[str, str]] = ()
) -> dict[str, str]:
    """The datasets of counts that changed since their last refresh, the smallest first, each with its fingerprint.

    In `others`, the first of each pair also counts as changed when the second has.
    """
    rows, left_out = forecasts.dataset_marks(connection)
    # News arrives every quarter of an hour, but matters to a forecast only by the week.
    drivers = sorted((name, role, newest // 7) for name, role, _, _, newest, origins in rows if origins)
    changed = {name: int(changes) for name, role, _, changes, _, _ in rows if role == Role.COUNT}
    wanted = {
        name: digest(
            asked(name),
            number,
            int(changes),
            left_out,
            drivers if origins else (),
            sorted(changed.get(other, 0) for own, other in others if own == name),
        )
        for name, role, number, changes, _, origins in rows
        if role == Role.COUNT
    }
    done = forecasts.fingerprints(connection)
    return {name: fingerprint for name, fingerprint in wanted.items() if done.get(name) != fingerprint}
