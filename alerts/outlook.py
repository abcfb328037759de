"""A series' recent past and its forecast, as far as a message may show them."""

from forenote.alerts.settings import Messaging
from forenote.core import periods
from forenote.core.forecasts import Forecast
from forenote.core.records import Series
from forenote.reports.chart import Chart, Fan
from forenote.reports.masking import Mask
from forenote.store import Connection, episodes, forecasts, verdicts


def ready_forecast(connection: Connection, series: Series, period: int, mask: Mask) -> Forecast | None:
    """Only one that has seen this period: an older one would show calm beside a rise.

    Nor one that left out a possible data error, or that starts from a masked count and would hint at its size.
    """
    forecast = forecasts.latest(connection, [series.id]).get(series.id)
    if (
        forecast is None
        or forecast.doubted is not None
        or periods.after(forecast.frequency, forecast.made_at) <= period
    ):
        return None
    last_day = periods.after(forecast.frequency, forecast.made_at) - 1
    latest = verdicts.over(connection, [([series], forecast.made_at, last_day)]).observations
    start = float(latest.value[latest.complete].sum())  # The days of a daily series are forecast by the week.
    return None if mask.hides(start) or forecast.steps[0].q50 < mask.below else forecast


def chart(connection: Connection, series: Series, period: int, messaging: Messaging) -> Chart | None:
    """The recent past, reaching back to `period` at least."""
    mask, count = messaging.mask.of(series), series.frequency.calendar.message_chart
    judged = verdicts.load(connection, [series], periods.after(series.frequency, period, -count))
    if not len(judged.observations):
        return None
    events = [recorded.event for recorded in episodes.events_of(connection, [series.id])[series.id]]
    forecast = ready_forecast(connection, series, period, mask)
    fan = Fan.of(forecast, series.frequency) if forecast else None
    whole = Chart.of(judged, 0, events, fan)
    return mask.chart(whole.last(max(count, int((whole.periods >= period).sum()) + count // 4)))
