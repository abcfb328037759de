"""What comes next: a series' recent past, its forecast and the beds, as far as a message may show them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from forenote.alerts.settings import Messaging
from forenote.core import periods
from forenote.core.forecasts import Forecast
from forenote.core.records import Measure, Series
from forenote.reports import forecast_words, sentences
from forenote.reports import plans as plan_words
from forenote.reports.chart import Chart, Fan
from forenote.reports.language import _
from forenote.reports.masking import BLURRED_FROM, Mask, blurred
from forenote.reports.titles import is_called_total
from forenote.reports.words import CountRange
from forenote.situation import Latest
from forenote.store import Connection, episodes, forecasts, plans, releases, verdicts
from forenote.store.plans import StoredPlan

_TOTALS = _PLANS = 2


@dataclass(frozen=True)
class Outlook:
    lines: Sequence[tuple[str, str]] = ()
    """Each has a name and its sentences: the totals, the lead story, and then the beds."""
    record: str = ""
    """How often the ranges of the first forecast have held."""


def outlook(
    connection: Connection,
    totals: Sequence[Latest],
    leads: Sequence[Latest],
    takes: Callable[[Series], bool],
    mask: Mask,
) -> Outlook:
    """For an alert. Whatever has no forecast from its latest figure is left out. `takes` has the series it may name."""
    wanted = dict.fromkeys(latest.series for latest in (*totals[:_TOTALS], *leads))
    names, lines, record = sentences.distinct(wanted), [], ""
    for series in wanted:
        # A total is still worth giving where one of its parts may be wrong.
        if forecast := ready_forecast(connection, series, mask.of(series), doubted=series.total):
            texts = _ahead(forecast), forecast_words.against_capacity(forecast), _doubt(forecast.doubted)
            name = sentences.counted(series) if is_called_total(series) or not series.labels else names[series]
            name = _("%(what)s, in all") % {"what": name} if is_called_total(series) else name
            lines.append((name, " ".join(filter(None, texts))))
            record = record or forecast_words.record(forecast)
    return Outlook([*lines, *_beds(connection, takes)[:_PLANS]], record)


def _ahead(forecast: Forecast) -> str:
    """A daily flow's first week may be under way, and is then mostly known. What comes next is the week after."""
    first, *later = forecast.steps
    under_way = any((now.frequency, now.period) == (forecast.frequency, first.period) for now in forecast.nowcasts)
    if not (forecast.daily and forecast.measure is Measure.FLOW and under_way and len(later) > 1):
        return forecast_words.ahead(forecast)
    text = forecast_words.ahead(replace(forecast, steps=tuple(later)))
    return " ".join([text, _("Those weeks include the one under way.")])


def _doubt(left_out: float | None) -> str:
    text = _("This leaves out a figure that may be a data error. If that figure is right, the forecast is too low.")
    return "" if left_out is None else text


def _beds(connection: Connection, takes: Callable[[Series], bool]) -> list[tuple[str, str]]:
    lines = []
    for stored in plans.latest(connection):
        if (plan := stored.plan) and takes(plan.series) and _is_current(connection, stored):
            texts = (
                plan_words.in_use(plan),
                plan_words.ahead(plan),
                plan_words.running_out(plan),
                plan_words.at_present_pace(plan),
                _doubt(plan.doubted),
            )
            lines.append((_("Beds, %(plan)s") % {"plan": plan.name}, " ".join(filter(None, texts))))
    return lines


def _is_current(connection: Connection, stored: StoredPlan) -> bool:
    """A plan from before the latest release would show calm beside a rise."""
    return all(reach.changed_at <= stored.made for reach in releases.reach(connection).get(stored.source, ()))


def ready_forecast(connection: Connection, series: Series, mask: Mask, doubted: bool = False) -> Forecast | None:
    """Only one that was made from the present figures: an older one would show calm beside a rise.

    Nor one that starts from a masked count and would hint at its size. Only with `doubted` may it have left out a
    possible data error.
    """
    forecast = forecasts.latest(connection, [series.id]).get(series.id)
    if forecast is None or (forecast.doubted is not None and not doubted):
        return None
    last_day = periods.after(forecast.frequency, forecast.made_at) - 1
    latest = verdicts.over(connection, [([series], forecast.made_at, last_day)]).observations
    days = latest.value[latest.complete]  # The days of a daily series are forecast by the week.
    start = float((days if series.measure is Measure.FLOW else days[-1:]).sum())
    if mask.hides(start) or forecast.steps[0].q50 < mask.below:
        return None
    window = len(latest) if series.measure is Measure.FLOW else 1
    if len(latest) and isinstance(mask.count(series, int(latest.period[-1]), window, start), CountRange):
        return blurred(forecast) if forecast.steps[0].q50 >= BLURRED_FROM else None
    return forecast


def chart(connection: Connection, series: Series, period: int, messaging: Messaging) -> Chart | None:
    """The recent past, reaching back to `period` at least."""
    mask, count = messaging.mask.of(series), series.frequency.calendar.message_chart
    judged = verdicts.load(connection, [series], periods.after(series.frequency, period, -count))
    if not len(judged.observations):
        return None
    events = [recorded.event for recorded in episodes.events_of(connection, [series.id])[series.id]]
    forecast = ready_forecast(connection, series, mask)
    fan = Fan.of(forecast, series.frequency, series.measure) if forecast else None
    whole = Chart.of(judged, 0, events, fan)
    return mask.chart(whole.last(max(count, int((whole.periods >= period).sum()) + count // 4)))
