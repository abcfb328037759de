"""A total's forecast from one month's figures, and from no later ones."""

import math
from dataclasses import replace
from datetime import datetime

from forenote.core import periods
from forenote.core.forecasts import Forecast
from forenote.core.periods import Frequency
from forenote.core.records import Measure, Observations, Series
from forenote.forecasting.settings import ForecastSettings
from forenote.situation.monthly.months import month_after
from forenote.store import Connection, exclusions, figures, forecasts


def forecast_from(
    connection: Connection, whole: Series, month: int, known_at: datetime | None, settings: ForecastSettings
) -> Forecast | None:
    """The last that was issued from the month, or from its last week, unless that figure has been revised since.

    Failing that, one is made now from the total alone. It has no `issued_at`.
    """
    end = month_after(month)
    # The last week that lies mostly in the month, or the last that ends in it.
    first, last = (month, month) if whole.frequency.months else (end - 13, end - 4)
    first = end - 10 if whole.frequency is Frequency.WEEK else first
    seen = figures.as_of(connection, [whole], known_at, until=last + 6 if whole.frequency is Frequency.DAY else last)

    def fits(forecast: Forecast) -> bool:
        own = (seen.period >= forecast.made_at) & (seen.period < periods.after(forecast.frequency, forecast.made_at))
        values = seen.value[own & seen.complete]
        start = (values if whole.measure is Measure.FLOW else values[-1:]).sum()
        return first <= forecast.made_at <= last and math.isclose(start, forecast.last) and not forecast.doubted

    if (issued := forecasts.issued_from(connection, whole.id, first, last, known_at)) and fits(issued):
        return replace(issued, measure=whole.measure, daily=whole.frequency is Frequency.DAY)
    known = seen.take((seen.period < end) & ~exclusions.mask(connection, seen, known_at))
    made = _made(known, settings) if settings.enabled and len(known) else None
    return made if made and fits(made) else None


def _made(known: Observations, settings: ForecastSettings) -> Forecast | None:
    from forenote.forecasting.panel import panels  # The models are slow to import, and often not needed.
    from forenote.forecasting.results import ForecastRequest, forecast_table

    alone = known.renamed([replace(known.series[0], total=False, derived=False)])
    for panel in (panel for panel in panels(alone) if len(panel.current)):
        request = ForecastRequest(settings.horizon(panel.frequency), settings.model, light=True)
        return forecast_table(panel, request, complete=False).forecasts.get(0)
    return None
