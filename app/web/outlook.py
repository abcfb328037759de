"""The forecast that a page shows for a series."""

from dataclasses import dataclass

from forenote.core.forecasts import Forecast
from forenote.store import forecasts
from forenote.store.listings import figures
from forenote.web.site import site, snapshot


@dataclass(frozen=True)
class ShownForecast:
    forecast: Forecast | None
    is_overtaken: bool
    """Newer figures have come, and its refresh has not ended."""

    @property
    def steps(self) -> list[figures.ForecastRow]:
        return figures.steps(self.forecast)


def forecast_of(series_id: str) -> ShownForecast:
    current = forecasts.latest(snapshot(), [series_id]).get(series_id)
    if current or not site().config.forecast.enabled:
        return ShownForecast(current, False)
    earlier = forecasts.latest(snapshot(), [series_id], overtaken=True).get(series_id)
    return ShownForecast(earlier, earlier is not None)
