"""What a refresh writes to the store beside the forecasts: their digests, outcomes, nowcasts and leads."""

import hashlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np

from forenote.core.forecasts import Forecast, Nowcast
from forenote.core.records import Series
from forenote.forecasting.panel import Panel
from forenote.store import forecasts

if TYPE_CHECKING:
    from forenote.forecasting.results import TableForecast

METHOD = 3
"""Raised whenever the same figures would give other forecasts, so that stored ones are made anew."""


def digests(result: "TableForecast") -> dict[str, str]:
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
        limits = forecast.capacity, forecast.total_capacity
        asked = repr((METHOD, request.model, request.horizon, forecast.measure, *limits, forecast.doubted)).encode()
        content = asked + b"".join(own[part] for part in result.parts.get(row, [row]))
        found[forecast.series_id] = hashlib.blake2b(content, digest_size=8).hexdigest()
    return found


def changed_outcomes(
    tables: Sequence[Panel], on_record: Mapping[tuple[str, int], set[float | None]]
) -> dict[tuple[str, int], float | None]:
    """Outcomes that have arrived, been revised or been withdrawn."""
    rows = {series.id: (panel, row) for panel in tables for row, series in enumerate(panel.series)}
    changed = {}
    for (series_id, period), recorded in on_record.items():
        panel, row = rows.get(series_id, (None, 0))
        value = panel.outcome(row, period) if panel else np.nan
        if recorded != {_number(value)}:
            changed[series_id, period] = _number(value)
    return changed


def nowcasts(made: Sequence[tuple[Series, Forecast]]) -> list[tuple[Series, Nowcast]]:
    return [(series, nowcast) for series, forecast in made for nowcast in forecast.nowcasts]


def _number(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def leads(result: "TableForecast") -> list[forecasts.StoredLead]:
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
