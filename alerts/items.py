"""What a template is told about one series, with small counts masked already."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from typing import Any

import numpy as np
from sqlalchemy import Connection, select

from forenote.alerts.settings import Messaging
from forenote.alerts.wording import Address
from forenote.core import periods
from forenote.core.forecasts import Forecast
from forenote.core.periods import Frequency
from forenote.core.records import Series
from forenote.core.verdicts import Cause, Direction, Event, Kind, Note, Rule, standing
from forenote.detectors.reasons import reason
from forenote.reports import forecast_words
from forenote.reports.chart import Chart, Fan
from forenote.reports.masking import Mask
from forenote.reports.titles import name_of as name_of
from forenote.reports.titles import what_of
from forenote.store import context, episodes, figures, forecasts, verdicts
from forenote.store.tables import decisions, monitor

CHART_PERIODS = {Frequency.DAY: 120, Frequency.WEEK: 60, Frequency.MONTH: 36}
NAMED_SUSPECTS = 5


@dataclass(frozen=True)
class Item:
    """docs/alerts.md lists these fields for those who write templates."""

    episode: str
    series: str
    name: str
    what: str
    source: str
    labels: Mapping[str, str]
    total: bool
    frequency: str
    kind: str
    rule: str
    direction: str
    level: str
    cause: str | None
    period: date
    since: date
    window: int
    observed: str
    expected: str
    low: str
    high: str
    reported: str
    flags: Sequence[str]
    suspect: bool
    reason: str
    link: str | None
    suspects: Sequence[str] = ()
    more_suspects: int = 0
    later: str = ""
    context: Sequence[str] = ()
    reports: Sequence[str] = ()
    forecast: str = ""

    @property
    def group(self) -> str:
        """The heading that it goes under."""
        if self.kind in (Kind.CLOSED, Kind.RETRACTED):
            return "settled" if self.cause == Cause.SETTLED else self.kind
        return "suspect" if self.suspect else "capacity" if self.rule == Rule.CAPACITY else self.direction


GROUPS = ("up", "capacity", "suspect", "down", "retracted", "closed", "settled")


def in_order(events: Sequence[Event], messaging: Messaging) -> list[tuple[Event, Item]]:
    """By heading. Within one, the most serious first, and totals after the series that moved them."""

    def rank(pair: tuple[Event, Item]) -> tuple[float, ...]:
        event, item = pair
        return GROUPS.index(item.group), item.total, -event.level.rank, -abs(np.nan_to_num(event.excess))

    return sorted(((event, brief(event, messaging)) for event in events), key=rank)


def brief(event: Event, messaging: Messaging) -> Item:
    series, mask = event.series, Mask(messaging.settings.mask_below).of(event.series)
    return Item(
        episode=event.episode,
        series=series.id,
        name=name_of(series),
        what=what_of(series),
        source=series.dataset,
        labels=dict(series.labels),
        total=series.total,
        frequency=series.frequency.value,
        kind=event.kind.value,
        rule=event.rule.value,
        direction=event.direction.value,
        level=event.level.value,
        cause=event.cause.value if event.cause else None,
        period=periods.to_date(event.period),
        since=periods.to_date(event.since),
        window=event.window,
        observed=mask.show(event.observed),
        expected=mask.show(event.expected),
        low=mask.show(event.low),
        high=mask.show(event.high),
        reported=mask.show(event.reported),
        flags=event.flags,
        suspect=event.doubted,
        reason=reason(event, mask.show),
        link=link(messaging, f"/episodes/{event.episode}"),
    )


def detailed(connection: Connection, event: Event, item: Item, messaging: Messaging) -> Item:
    """With what else the store knows: later figures, other doubtful ones, context and the forecast."""
    series, mask = event.series, Mask(messaging.settings.mask_below).of(event.series)
    if event.kind is Kind.RETRACTED:
        named = [
            f"{mask.show(was)} ({periods.in_words(series.frequency, day)}) → {mask.show(now)}"
            for day, was, now in _corrected(connection, event)
        ]
        return replace(item, suspects=named[:NAMED_SUSPECTS], more_suspects=max(0, len(named) - NAMED_SUSPECTS))
    if not event.is_alert:
        return item
    since = verdicts.load(connection, [series], event.period).observations
    given = np.flatnonzero(~np.isnan(since.value))
    last = int(since.period[given[-1]]) if len(given) else event.period
    if last > event.period:
        figure = mask.show(float(since.value[given[-1]]))
        item = replace(item, later=f"{figure} ({periods.in_words(series.frequency, last)})")
    if item.suspect:
        doubted = _suspects(connection, event)
        named = [f"{mask.show(value)} ({periods.in_words(series.frequency, day)})" for day, value in doubted]
        return replace(item, suspects=named[:NAMED_SUSPECTS], more_suspects=max(0, len(named) - NAMED_SUSPECTS))
    around = context.related(connection, series, event.since, periods.after(series.frequency, last), reports=3)
    watches = [_watch(one.alert) for one in around.watches[:3]]
    reports = [one.url for one in around.reports if one.url.startswith(("https://", "http://"))]
    forecast = ready_forecast(connection, series, event.period, mask)
    return replace(
        item, context=watches, reports=reports, forecast=forecast_words.describe(forecast) if forecast else ""
    )


def _watch(alert: Event) -> str:
    side = "higher" if alert.direction is Direction.UP else "lower"
    since = periods.in_words(alert.series.frequency, alert.since)
    return f"{name_of(alert.series)}, {what_of(alert.series)} ({alert.series.dataset}): {side} than usual from {since}"


def _suspects(connection: Connection, event: Event) -> list[tuple[int, float]]:
    """The doubtful figures that came with this alert, the largest first."""
    judged, given, decided = monitor.verdicts.c, monitor.observations.c, decisions.events.c
    came = select(given.period).where(
        given.series_id == event.series.id,
        given.known_at == select(decided.known_at).where(decided.id == event.id).scalar_subquery(),
    )
    query = select(judged.period, judged.value).where(
        judged.series_id == event.series.id, judged.note.bitwise_and(int(Note.SUSPECT)) > 0, judged.period.in_(came)
    )
    return [(row.period, row.value) for row in connection.execute(query.order_by(judged.value.desc(), judged.period))]


def _corrected(connection: Connection, retraction: Event) -> list[tuple[int, float, float | None]]:
    """Where several possible data errors are withdrawn at once: each one's period, old figure and new, largest first.

    The retraction itself names the earliest, which need not be the one that people were shown.
    """
    history = episodes.find_events(connection, decisions.events.c.episode == retraction.episode)
    before = [one for one in history if one.event.number < retraction.number]
    stood = {event.id for event in standing(one.event for one in before)}
    doubted = [
        one
        for one in before
        if one.event.id in stood and one.event.number >= (retraction.withdraws or 0) and one.event.doubted
    ]
    if not doubted:
        return []
    then = figures.as_of(connection, [retraction.series], doubted[-1].known_at)
    today = figures.as_of(connection, [retraction.series])
    now = dict(zip(today.period.tolist(), today.value.tolist(), strict=True))
    fallen = [
        (day, was, now[day])
        for day, was in zip(then.period.tolist(), then.value.tolist(), strict=True)
        if day >= retraction.period and was > 0 and not now[day] * 2 > was
    ]
    return sorted(fallen, key=lambda one: -one[1]) if len(fallen) > 1 else []


def ready_forecast(connection: Connection, series: Series, period: int, mask: Mask) -> Forecast | None:
    """Only one that has seen this period and the latest revision: an older one would show calm beside a rise.

    Nor one that starts from a possible data error.
    """
    forecast = forecasts.latest(connection, [series.id]).get(series.id)
    if forecast is None or periods.after(forecast.frequency, forecast.made_at) <= period:
        return None
    changed_at = connection.scalar(
        select(monitor.progress.c.changed_at).where(monitor.progress.c.series_id == series.id)
    )
    if forecast.issued_at and changed_at and forecast.issued_at < changed_at:
        return None
    if (verdicts.load(connection, [series], forecast.made_at).note & Note.SUSPECT).any():
        return None
    return None if forecast.steps[0].q50 < mask.below else forecast


def chart(connection: Connection, series: Series, period: int, messaging: Messaging) -> Chart | None:
    """The recent past, reaching back to `period` at least."""
    mask, count = Mask(messaging.settings.mask_below).of(series), CHART_PERIODS[series.frequency]
    judged = verdicts.load(connection, [series], periods.after(series.frequency, period, -count))
    if not len(judged.observations):
        return None
    events = [one.event for one in episodes.events_of(connection, [series.id])[series.id]]
    forecast = ready_forecast(connection, series, period, mask)
    fan = Fan.of(forecast, series.frequency) if forecast else None
    whole = Chart.of(judged, 0, events, fan)
    return mask.chart(whole.last(max(count, int((whole.periods >= period).sum()) + count // 4)))


def as_data(event: Event, item: Item, messaging: Messaging) -> dict[str, Any]:
    """For a program that receives the JSON webhook."""
    mask, frequency = Mask(messaging.settings.mask_below).of(event.series), event.series.frequency
    texts = ("episode", "series", "source", "labels", "total", "frequency", "kind", "rule", "direction", "level")
    return (
        {name: getattr(item, name) for name in (*texts, "cause", "window", "flags", "reason", "link")}
        | {name: mask.cell(getattr(event, name)) for name in ("observed", "expected", "low", "high", "reported")}
        | {name: periods.label(frequency, getattr(event, name)) for name in ("period", "since")}
        | {"id": event.id, "indicator": event.series.indicator}
    )


def local_time(instant: datetime, messaging: Messaging) -> str:
    local = instant.astimezone(messaging.zone)
    return f"{local.day} {local:%B %Y, %H:%M %Z}"


def link(messaging: Messaging, path: str) -> Address | None:
    address = messaging.link(path)
    return Address(address) if address else None
