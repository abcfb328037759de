"""Episodes, with where their series stands now and who has dealt with them."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator
from sqlalchemy import ColumnElement, Connection, Select, case, exists, func, select

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Measure, Role
from forenote.core.settings import Settings
from forenote.core.verdicts import Cause, Level
from forenote.store import actions, bulk, current, episodes, silences
from forenote.store.episodes import Recorded, Standing
from forenote.store.listings import series
from forenote.store.listings.series import Sums, sums_condition
from forenote.store.tables import decisions, monitor

_table, _series = decisions.episodes, monitor.series


@dataclass(frozen=True)
class EpisodeRow:
    """From `alert` to `reason`, the fields are those of its latest standing alert."""

    id: str
    series_id: str
    source: str
    indicator: str
    title: str
    frequency: str
    role: str
    total: bool
    state: str
    rule: str
    direction: str
    level: str
    since: str
    until: str | None
    opened_at: datetime
    alert: str
    kind: str
    period: str
    window: int
    observed: float
    expected: float
    low: float
    high: float
    excess: float
    flags: tuple[str, ...]
    reason: str
    is_new: bool
    """It is open, and its alert rests on the series' latest whole figure, or latest week of daily ones."""
    latest_period: str
    latest_value: float | None
    latest_status: str
    handled: str | None
    handled_by: str | None
    handled_at: datetime | None
    handled_note: str | None
    silenced_until: datetime | None
    version: str
    """Send it with an action, to have that refused if the episode has changed since."""
    derived: bool
    new_level: bool
    """It did not end by a return to the earlier range: the figures have stayed where it took them."""
    excess_now: float | None
    """While it is open: the latest complete figure less its usual level, in people. A flow's are per 30 days."""
    measure: Measure
    easing: bool
    """It is open, and its latest figure is back near the usual level or past it."""


@dataclass(frozen=True)
class EventRow:
    id: str
    episode: str
    kind: str
    direction: str
    level: str
    frequency: str
    period: str
    window: int
    observed: float | None
    expected: float | None
    low: float | None
    high: float | None
    detectors: tuple[str, ...]
    flags: tuple[str, ...]
    reason: str
    known_at: datetime
    cause: str | None


def _checked_day(text: str) -> str:
    try:
        periods.parse(text or "1970-01")
    except ValueError:
        raise ValueError("write a period as 2024-03-04, 2024-03, 2024-Q1 or 2024") from None
    return text


Day = Annotated[str, AfterValidator(_checked_day)]


class EpisodeFilter(Settings):
    source: str = ""
    series: str = ""
    state: Literal["", "open", "closed", "retracted", "unwatched"] = ""
    direction: Literal["", "up", "down"] = ""
    level: Literal["", "watch", "warning", "severe"] = ""
    sums: Sums = "without"
    """It does not apply where one series is asked for."""
    start: Day = Field("", alias="from")
    end: Day = Field("", alias="to")
    """With `start`: the episodes that were under way on any day in that span. A period stands for all its days."""
    sort: Literal["newest", "gravest", "largest"] = "newest"

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if self.start and self.end and periods.parse(self.start) > periods.last_day(self.end):
            raise ValueError('"from" lies after "to"')
        return self

    @property
    def conditions(self) -> list[ColumnElement[bool]]:
        pairs = [(_series.c.dataset, self.source), (_table.c.series_id, self.series)]
        pairs += [(_table.c[name], getattr(self, name)) for name in ("direction", "level")]
        found = [column == value for column, value in pairs if value]
        found += [] if self.series else sums_condition(self.sums)
        if self.state:
            found.append(current.IS_OPEN if self.state == "open" else current.STATE.in_([self.state]))
        if self.start:
            day = periods.parse(self.start)
            # A period counts if any of its days does. A withdrawn episode reaches as far as its alert did.
            holding = {frequency.value: periods.after(frequency, day, 0) for frequency in Frequency if frequency.months}
            first = case(holding, value=_series.c.frequency, else_=day + 1 - current.DAYS)
            last = func.coalesce(_table.c.until, decisions.events.c.period)
            found.append((_table.c.state == Standing.OPEN.value) | (last >= first))
        return [*found, _table.c.since <= periods.last_day(self.end)] if self.end else found


def new_and_handled(connection: Connection) -> tuple[set[str], set[str]]:
    """The ids of the open episodes whose alert is new, and of those that an analyst has dealt with."""
    new, handled = (current.of_open(_table.c.id).where(test) for test in (current.IS_NEW, actions.IS_HANDLED))
    return set(connection.scalars(new)), set(connection.scalars(handled))


def open_by_source(connection: Connection, sums: Sums) -> dict[tuple[str, ...], int]:
    """By source, level and direction. As in every count, an episode that is easing is no longer severe."""
    has_eased = case((_table.c.level == Level.SEVERE.value, current.IS_EASING), else_=False)
    query = current.of_open(_series.c.dataset, _table.c.level, _table.c.direction, has_eased)
    rows = connection.execute(query.where(*sums_condition(sums)))
    return Counter((source, Level.WARNING.value if eased else level, way) for source, level, way, eased in rows)


def watched_context(connection: Connection, limit: int) -> list[str]:
    """The ids of the series of news and searches that have an open episode, the gravest first."""
    query = current.of_open(_series.c.id).where(_series.c.role != Role.COUNT.value).order_by(*current.GRAVEST_FIRST)
    return list(dict.fromkeys(connection.scalars(query.limit(limit))))


def count(connection: Connection, wanted: EpisodeFilter) -> int:
    return connection.scalar(select(func.count()).select_from(current.EPISODES).where(*wanted.conditions)) or 0


def search(
    connection: Connection, wanted: EpisodeFilter, now: datetime, offset: int = 0, limit: int | None = None
) -> list[EpisodeRow]:
    return by_id(connection, connection.scalars(_ordered(wanted).offset(offset).limit(limit)).all(), now)


def by_id(connection: Connection, ids: Sequence[str], now: datetime) -> list[EpisodeRow]:
    """Those that exist, in the order given."""
    found = episodes.by_ids(connection, ids)
    latest = series.by_id(connection, (episode.alert.series.id for episode in found.values()))
    handled, in_force = actions.handled(connection, found.values()), silences.active(connection, now)
    closing = decisions.events.alias()
    settled = (
        closing.c.episode == _table.c.id,
        closing.c.period == _table.c.until,
        closing.c.cause == Cause.SETTLED.value,
    )
    query = select(
        _table.c.id, current.STATE, current.EXCESS_NOW, exists().where(*settled), current.IS_NEW, current.IS_EASING
    )
    query = query.select_from(current.EPISODES).where(bulk.among(connection, _table.c.id, found))
    standing = {row[0]: row[1:] for row in connection.execute(query)}
    taken = defaultdict(list)
    for action in actions.on(connection, found):
        taken[action.subject].append(action)
    return [
        _record(
            episode,
            latest[episode.alert.series.id],
            handled.get(episode.id),
            silences.covering(in_force, episode.alert.series),
            actions.version(taken[episode.id], episode),
            *standing[episode.id],
        )
        for episode in (found[key] for key in ids if key in found)
    ]


def events(connection: Connection, episode_id: str) -> list[EventRow]:
    history = episodes.find_events(connection, decisions.events.c.episode == episode_id)
    return [_event(recorded) for recorded in history]


def _ordered(wanted: EpisodeFilter) -> Select[str]:
    size = func.abs(_table.c.excess).desc()
    orders: dict[str, tuple[ColumnElement[Any], ...]] = {
        "newest": (_table.c.since.desc(), size, _table.c.id),
        "gravest": current.GRAVEST_FIRST,
        "largest": (_series.c.role != Role.COUNT.value, size, _table.c.id),
    }
    return select(_table.c.id).select_from(current.EPISODES).where(*wanted.conditions).order_by(*orders[wanted.sort])


def _record(
    episode: episodes.Episode,
    now: series.SeriesRow,
    action: actions.Action | None,
    silence: silences.Silence | None,
    version: str,
    state: str,
    excess_now: float,
    new_level: bool,
    is_new: bool,
    easing: bool,
) -> EpisodeRow:
    alert, frequency, is_open = episode.alert, Frequency(now.frequency), state == Standing.OPEN
    return EpisodeRow(
        id=episode.id,
        series_id=now.id,
        source=now.source,
        indicator=now.indicator,
        title=now.title,
        frequency=now.frequency,
        role=now.role,
        total=now.total,
        state=state,
        rule=alert.rule,
        direction=alert.direction,
        level=alert.level,
        since=periods.label(frequency, alert.since),
        until=None if episode.until is None else periods.label(frequency, episode.until),
        opened_at=episode.opened_at,
        alert=alert.id,
        kind=alert.kind,
        period=periods.label(frequency, alert.period),
        window=alert.window,
        observed=alert.observed,
        expected=round(alert.expected, 2),
        low=alert.low,
        high=alert.high,
        excess=round(alert.excess, 2),
        flags=alert.flags,
        reason=alert.reason,
        is_new=is_open and is_new,
        latest_period=now.period,
        latest_value=now.value,
        latest_status=now.status,
        handled=action.verb if action else None,
        handled_by=action.author if action else None,
        handled_at=action.at if action else None,
        handled_note=action.reason if action else None,
        silenced_until=silence.until if silence and is_open else None,
        version=version,
        derived=now.derived,
        new_level=new_level,
        easing=bool(easing),
        excess_now=round(excess_now, 2) if is_open else None,
        measure=now.measure,
    )


def _event(recorded: Recorded) -> EventRow:
    event, frequency = recorded.event, recorded.event.series.frequency
    observed, expected, low, high = (
        None if math.isnan(figure) else round(figure, 2)
        for figure in (event.observed, event.expected, event.low, event.high)
    )
    return EventRow(
        event.id, event.episode, event.kind, event.direction, event.level, frequency,
        periods.label(frequency, event.period), event.window, observed, expected, low, high, event.detectors,
        event.flags, event.reason, recorded.known_at, event.cause,
    )  # fmt: skip
