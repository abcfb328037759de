"""What a template is told about one series, with small counts masked already."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from operator import attrgetter
from typing import Any, ClassVar, Self

import numpy as np

from forenote.alerts.outlook import ready_forecast
from forenote.alerts.settings import Messaging
from forenote.alerts.wording import Address
from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Measure, Role, Series, Status
from forenote.core.verdicts import NEW_FLOW, Cause, Direction, Event, Kind, Rule, standing
from forenote.reports import forecast_words, sentences, upstream, words
from forenote.reports.language import _
from forenote.reports.masking import Mask
from forenote.reports.reasons import reason, window_in_words
from forenote.reports.titles import name_of, what_of
from forenote.situation import Judged, Situation
from forenote.situation.figures import window_of
from forenote.store import Connection, context, episodes, figures, verdicts
from forenote.store.current import LatestFigure
from forenote.store.episodes import Recorded

NAMED_SUSPECTS = 5
_FAR_OFF = 10
"""With a doubted alert, the figures of so many times the earlier level are named."""
_FACTS = ("source", "name", "what", "direction", "level", "since", "period", "window")
_FIGURES = ("observed", "expected", "low", "high")
HEADS = (*_FACTS, *_FIGURES, "flags", "reason")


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
    onward: Sequence[str] = ()
    """Where such a rise has tended to arrive."""
    derived: bool = False
    new_flow: bool = False
    shift: bool = False
    """It is a fall or an end that a rise offsets, and `reason` says so."""
    revised: str = ""
    """What `observed` reads now, if that differs."""
    replaces: str = ""
    reverses: bool = False
    """It ends a break in the other direction, which the recipient had been told of."""
    restored: bool = False
    """The recipient had this alert before, and then its withdrawal. `reason` says so."""
    easing: bool = False
    """Its series' latest figure is back near the usual level, or past it."""
    measure: str = "flow"
    began: str = ""
    """`since` in words."""
    standing: str = ""
    """How its figure stands in the series' history, where `reason` does not say."""

    @property
    def group(self) -> str:
        """The heading that it goes under."""
        if self.kind in (Kind.CLOSED, Kind.RETRACTED):
            return "settled" if self.cause == Cause.SETTLED else self.kind
        return "suspect" if self.suspect else "capacity" if self.rule == Rule.CAPACITY else self.direction


@dataclass(frozen=True)
class SeriesLine:
    """A series' latest figure beside its range, the period before and the year before."""

    HEADS: ClassVar[Sequence[str]] = (
        *("source", "series", "indicator", "frequency", "period", "value", "status", "expected", "low", "high"),
        *("week or month before", "year before", "series id", "derived sum", "measure"),
    )

    series: Series
    name: str
    what: str
    day: date
    partial: bool
    latest: LatestFigure
    mask: Mask

    @classmethod
    def of(cls, latest: LatestFigure, mask: Mask) -> Self:
        series, day = latest.series, periods.to_date(latest.period)
        return cls(
            series, name_of(series), what_of(series), day, latest.status is Status.PARTIAL, latest, mask.of(series)
        )

    @property
    def size(self) -> float:
        days = self.series.frequency.days if self.series.measure is Measure.FLOW else 30
        return max(self.latest.value or 0, self.latest.expected or 0) / days

    @property
    def period(self) -> str:
        return words.short_period(self.series.frequency, self.latest.period)

    @property
    def is_judged(self) -> bool:
        """False while its figure has too little history to be compared with."""
        return self.latest.value is None or self.latest.expected is not None

    @property
    def shown(self) -> dict[str, str]:
        texts = {name: self.mask.show(figure) for name, figure in self._figures().items()}
        return texts | {"value": _("withheld")} if self.latest.status is Status.WITHHELD else texts

    def row(self) -> list[object]:
        value, *rest = map(self.mask.cell, self._figures().values())
        series, status = self.series, self.latest.status.text
        described = (series.dataset, self.name, self.what, series.frequency, _in_sheet(series, self.day))
        return [*described, value, status, *rest, series.id, "yes" if series.derived else "no", series.measure]

    def _figures(self) -> dict[str, float | None]:
        latest, frequency = self.latest, self.series.frequency

        def count(value: float | None, back: int) -> float | None:
            return value and self.mask.count(self.series, periods.after(frequency, latest.period, -back), 1, value)

        return {
            "value": count(latest.value, 0),
            "expected": latest.expected,
            "low": latest.low,
            "high": latest.high,
            "before": count(latest.before, window_of(frequency)),
            "year_before": count(latest.year_before, frequency.per_year),
        }


GROUPS = ("up", "capacity", "suspect", "down", "retracted", "closed", "settled")


def brief(event: Event, messaging: Messaging, situation: Situation | None = None) -> Item:
    series, mask = event.series, messaging.mask.of(event.series)
    shift, event = situation.shift_of(event) if situation else None, mask.event(event)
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
        reason=sentences.shift(shift, mask) if shift else reason(event, mask.show),
        derived=series.derived,
        new_flow=NEW_FLOW in event.detectors,
        shift=bool(shift),
        easing=bool(situation and event.is_alert and event.episode in situation.open.easing),
        measure=series.measure.value,
        began=words.period(series.frequency if series.frequency.months else Frequency.DAY, event.since),
        link=link(messaging, f"/episodes/{event.episode}"),
    )


def detailed(connection: Connection, event: Event, item: Item, messaging: Messaging, credits: list[str]) -> Item:
    """With what else the store knows: later figures, other doubtful ones, context and the forecast.

    The sources of any context are added to `credits`.
    """
    series, mask = event.series, messaging.mask.of(event.series)
    if event.kind is Kind.RETRACTED:
        doubted_at, corrected = _corrected(connection, event)
        named = [
            f"{mask.show(mask.count(series, day, 1, was, doubted_at))} ({words.period(series.frequency, day)}) → "
            f"{mask.show(mask.count(series, day, 1, now))}"
            for day, was, now in corrected
        ]
        return _naming(item, named)
    judged = Judged.of([verdicts.over(connection, [([series], *verdicts.ALWAYS)])], ())
    item = replace(item, standing=_standing(judged, event, mask))
    if not event.is_alert:
        return item
    latest = judged.latest(series, so_far=True) if event.window == 1 else judged.since(event)
    last = max(event.period, latest.period if latest else 0)
    if latest and last > event.period:
        latest = judged.at(series, last, 1) if event.window == 1 else latest
        item = replace(
            item, later=f"{sentences.figure(latest, mask)} ({sentences.span(series.frequency, last, latest.window)})"
        )
    if item.suspect:
        named = [
            f"{mask.show(mask.count(series, day, 1, value))} ({words.period(series.frequency, day)})"
            for day, value in _suspects(connection, event)
        ]
        return _naming(item, named)
    start = periods.after(series.frequency, max(last, event.period), 1 - (event.window if last <= event.period else 1))
    around = context.related(connection, series, start, periods.after(series.frequency, last), reports=3)
    recent = [watch.alert for watch in around.watches if watch.alert.period >= start - context.LOOK_BACK_DAYS][:3]
    watches = [_watch(watch, start - context.LOOK_BACK_DAYS) for watch in recent]
    reports = [report.url for report in around.reports if report.url.startswith(("https://", "http://"))]
    credits += [watch.series.dataset for watch in recent]
    credits += [related.dataset for related in around.series if reports and related.role is Role.EVENT]
    forecast = ready_forecast(connection, series, mask)
    return replace(
        item,
        onward=upstream.onward(connection, event, mask.below),
        context=watches,
        reports=reports,
        forecast=forecast_words.describe(forecast) if forecast else "",
    )


def _standing(judged: Judged, event: Event, mask: Mask) -> str:
    """A record for the time of year, and how a stock has moved."""
    own = judged.with_history(judged.at(event.series, event.period, event.window))
    if event.doubted or event.cause is Cause.UNWATCHED or not abs(own.value - event.observed) < 0.5:
        return ""
    is_told = own.season and (own.season.is_highest or event.is_alert) and not (event.record or mask.hides(own.value))
    season = sentences.season_remark(own) if is_told else ""
    return f"{season} {sentences.movement(own, mask)}".strip()


def _naming(item: Item, suspects: Sequence[str]) -> Item:
    return replace(item, suspects=suspects[:NAMED_SUSPECTS], more_suspects=len(suspects[NAMED_SUSPECTS:]))


def revisions(connection: Connection, alerts: Iterable[Event]) -> Iterator[tuple[Event, float]]:
    """The alerts whose figure has changed since, each with what it reads now."""
    alike = defaultdict(list)
    for alert in alerts:
        alike[alert.series.frequency, alert.series.measure, alert.period, alert.window].append(alert)
    for (frequency, measure, period, window), own in alike.items():
        series = [alert.series for alert in own]
        judged = Judged.of(
            [verdicts.over(connection, [(series, periods.after(frequency, period, 1 - window), period)])], ()
        )
        values = judged.sums(judged.value, series, [period], window)[:, 0].tolist()
        yield from (
            (alert, value)
            for alert, value in zip(own, values, strict=True)
            if abs(value - alert.observed) >= (0.1 if measure is Measure.RATE else 0.5)
        )


def _watch(alert: Event, earliest: int) -> str:
    series, rose = alert.series, alert.direction is Direction.UP
    places = {"name": f"{name_of(series)}, {what_of(series)} ({series.dataset})"}
    if alert.since >= earliest:
        text = (
            _("%(name)s: higher than usual from %(period)s")
            if rose
            else _("%(name)s: lower than usual from %(period)s")
        )
        return text % (places | {"period": words.period(series.frequency, alert.since)})
    text = _("%(name)s: higher than usual %(when)s") if rose else _("%(name)s: lower than usual %(when)s")
    return text % (places | {"when": window_in_words(series.frequency, alert.period, 1)})


def _history(connection: Connection, event: Event) -> list[Recorded]:
    own = episodes.events_of(connection, [event.series.id])[event.series.id]
    return [recorded for recorded in own if recorded.event.episode == event.episode]


def _suspects(connection: Connection, event: Event) -> list[tuple[int, float]]:
    """The doubtful figures that came with this alert, the largest first."""
    known_at = next(recorded.known_at for recorded in _history(connection, event) if recorded.event.id == event.id)
    came = [version.period for version in figures.versions(connection, event.series.id) if version.known_at == known_at]
    table = verdicts.load(connection, [event.series], event.since).observations
    chosen = np.isin(table.period, came) & (table.value >= _FAR_OFF * max(event.usual[1], 1))
    return sorted(
        zip(table.period[chosen].tolist(), table.value[chosen].tolist(), strict=True), key=lambda figure: -figure[1]
    )


def _corrected(connection: Connection, retraction: Event) -> tuple[datetime | None, list[tuple[int, float, float]]]:
    """Where several possible data errors are withdrawn at once: each one's period, old figure and new, largest first.

    Before them comes the time at which the old figures stood. The retraction itself names the earliest, which need
    not be the one that people were shown.
    """
    before = [recorded for recorded in _history(connection, retraction) if recorded.event.number < retraction.number]
    stood = {event.id for event in standing(recorded.event for recorded in before)}
    doubted = [
        recorded
        for recorded in before
        if recorded.event.id in stood
        and recorded.event.number >= (retraction.withdraws or 0)
        and recorded.event.doubted
    ]
    if not doubted:
        return None, []
    then = figures.as_of(connection, [retraction.series], doubted[-1].known_at)
    today = figures.as_of(connection, [retraction.series])
    now = dict(zip(today.period.tolist(), today.value.tolist(), strict=True))
    fallen = [
        (day, was, now[day])
        for day, was in zip(then.period.tolist(), then.value.tolist(), strict=True)
        if day >= retraction.period and was > 0 and not now[day] * 2 > was
    ]
    return doubted[-1].known_at, sorted(fallen, key=lambda figure: -figure[1]) if len(fallen) > 1 else []


def as_row(event: Event, item: Item, messaging: Messaging) -> list[object]:
    """For a workbook, under `HEADS`."""
    mask = messaging.mask.of(event.series)
    counts = map(mask.cell, attrgetter(*_FIGURES)(mask.event(event)))
    facts = (_in_sheet(event.series, fact) if isinstance(fact, date) else fact for fact in attrgetter(*_FACTS)(item))
    return [*facts, *counts, ", ".join(item.flags), item.reason]


def _in_sheet(series: Series, first_day: date) -> date | str:
    """A quarter or a year as a date would pass for a day."""
    return periods.label(series.frequency, periods.from_date(first_day)) if series.frequency.months > 1 else first_day


def as_data(event: Event, item: Item, messaging: Messaging) -> dict[str, Any]:
    """For a program that receives the JSON webhook."""
    mask, frequency = messaging.mask.of(event.series), event.series.frequency
    shown = mask.event(event)
    texts = ("episode", "series", "source", "labels", "total", "frequency", "kind", "rule", "direction", "level")
    return (
        {
            name: getattr(item, name)
            for name in (
                *texts,
                "cause",
                "window",
                "flags",
                "reason",
                "link",
                "derived",
                "shift",
                "easing",
                "restored",
                "measure",
            )
        }
        | {name: mask.cell(getattr(shown, name)) for name in (*_FIGURES, "reported")}
        | {name: periods.label(frequency, getattr(event, name)) for name in ("period", "since")}
        | {"base": shown.base, "id": event.id, "indicator": event.series.indicator}
    )


def link(messaging: Messaging, path: str) -> Address | None:
    address = messaging.link(path)
    return Address(address) if address else None
