"""One source's refresh: read a snapshot, forecast with no transaction open, and save in one short one."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime

import numpy as np

from forenote.core.forecasts import Forecast, Nowcast
from forenote.core.periods import Frequency
from forenote.core.records import Series
from forenote.forecasting import inputs, nowcast
from forenote.forecasting.briefing import Briefing, Question, brief
from forenote.forecasting.drivers import Drivers
from forenote.forecasting.leads import Finding
from forenote.forecasting.outlook import forecastable
from forenote.forecasting.panel import Panel, panels
from forenote.forecasting.settings import ForecastSettings
from forenote.store import forecasts
from forenote.store.database import Store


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
        counts = inputs.counts(connection, dataset)
        tables = [(panel, inputs.drivers(connection, panel, settings.series_with_drivers)) for panel in panels(counts)]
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
        question = Question(settings.horizon(panel.frequency), settings.model, capacities=settings.capacities)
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
            lead.finding is Finding.LEADING,
            lead.finding.value,
            lead.lag,
            _number(lead.correlation),
            _number(lead.error_ratio),
        )
        for lead in briefing.leads
    ]
