"""Where things stand now: which episodes are open, which of them matter most, and each series' latest figure.

The commands, messages, pages and metrics all ask here, so that they cannot disagree.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from sqlalchemy import (
    ColumnElement,
    Connection,
    Double,
    FromClause,
    Select,
    case,
    exists,
    func,
    literal_column,
    select,
    type_coerce,
)

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Measure, Role, Series, Status
from forenote.core.verdicts import Cause, Direction, Event, Note, Rule
from forenote.store import episodes, lives, releases
from forenote.store.episodes import Episode, Standing
from forenote.store.figures import is_of
from forenote.store.series import NO_FIGURE, has_series, numbers
from forenote.store.tables import decisions
from forenote.store.tables.decisions import confirmations
from forenote.store.tables.monitor import exclusions, frames, observations, progress, series, verdicts
from forenote.store.tables.rollups import rollup_plans, rollups
from forenote.store.tables.service import sources

_episodes, _events = decisions.episodes, decisions.events

EPISODES = _episodes.join(series, series.c.id == _episodes.c.series_id).join(
    _events, _events.c.id == _episodes.c.alert_id
)
"""Each episode with its series and its latest standing alert. The expressions below are about these rows."""
IS_WATCHED = (
    series.c.dataset.not_in(select(sources.c.name).where(sources.c.retired))
    & (~series.c.derived | series.c.id.in_(select(rollups.c.series_id)))
    & ~lives.IS_RETIRED
)
"""False once its source no longer carries it, or once its source or a derived sum has left the settings."""
IS_OPEN = (_episodes.c.state == Standing.OPEN.value) & IS_WATCHED
UNWATCHED = "unwatched"
STATE: ColumnElement[str] = case(
    ((_episodes.c.state == Standing.OPEN.value) & ~IS_WATCHED, UNWATCHED), else_=_episodes.c.state
)
"""An episode whose series is no longer watched cannot end, and does not count as open."""
DAYS = case({frequency.value: frequency.days for frequency in Frequency}, value=series.c.frequency)
IS_FLOW = series.c.measure == Measure.FLOW.value
LATEST_DAYS = case((series.c.measure == Measure.STOCK.value, 1), else_=Frequency.WEEK.days)
"""A series' latest figure covers the periods that start within so many days."""


def pooled(figure: ColumnElement[float], rows: FromClause) -> ColumnElement[float]:
    """The mean of a figure over some `rows` of verdicts. Those of a rate weigh as much as their denominators."""
    # As text, the outer query's column needs no correlation, which a view's text could not give.
    weight = case((literal_column("series.measure") == Measure.RATE.value, rows.c.base))
    return func.coalesce(func.sum(figure * weight) / func.nullif(func.sum(weight), 0, type_=Double), func.avg(figure))


def _last_period(or_too_high: bool) -> ColumnElement[int]:
    """That of an episode's last whole figure from its alert on, or of a partial one that is too high already."""
    newest = verdicts.alias()
    is_whole = newest.c.status != int(Status.PARTIAL)
    last = select(newest.c.period).where(
        newest.c.series_number == series.c.number,
        newest.c.period >= _events.c.period,
        newest.c.value.is_not(None),
        is_whole | (newest.c.value > newest.c.high) if or_too_high else is_whole,
    )
    return last.order_by(newest.c.period.desc()).limit(1).correlate(_events, series).scalar_subquery()


IS_NEW = func.coalesce(_last_period(or_too_high=False), _events.c.period) - _events.c.period < Frequency.WEEK.days
"""The alert rests on the series' latest whole figure, or latest week of daily ones, or on a later partial one."""

_Number = ColumnElement[float]
_Said = TypeVar("_Said")
_PERIODS_SUMMED = case((IS_FLOW, _events.c.window), else_=1)


def _of_latest(say: Callable[[_Number, _Number, ColumnElement[int]], ColumnElement[_Said]]) -> ColumnElement[_Said]:
    """What `say` makes of an episode's latest figure and its usual level, both for one period, and of that period."""
    recent, until = verdicts.alias(), _last_period(or_too_high=True)
    # A new flow soon becomes its own usual level, which would hide it, and a capacity has none.
    follows = (_events.c.expected != 0) & (_events.c.rule == Rule.TREND.value)
    usual = func.coalesce(case((follows, recent.c.expected)), _events.c.expected / _PERIODS_SUMMED)
    # One day says little, so a daily flow or rate counts with its last week.
    said = select(say(pooled(recent.c.value, recent), pooled(usual, recent), func.max(recent.c.period))).where(
        recent.c.series_number == series.c.number,
        recent.c.period.between(until - LATEST_DAYS + 1, until),
        recent.c.period >= _episodes.c.since,
        recent.c.value.is_not(None),
    )
    return said.correlate(_episodes, _events, series).scalar_subquery()


def _excess_now() -> ColumnElement[float]:
    in_people = case(
        (IS_FLOW, 30.0 / DAYS),
        (_events.c.base > 0, _events.c.base / 100 * 30 / (_events.c.window * DAYS)),
        else_=1,
    )
    excess = _of_latest(lambda value, usual, _period: value - usual) * in_people
    return type_coerce(case((IS_OPEN, func.coalesce(excess, _episodes.c.excess)), else_=_episodes.c.excess), Double)


def _is_easing(value: _Number, usual: _Number, period: ColumnElement[int]) -> ColumnElement[bool]:
    sign = case((_episodes.c.direction == Direction.UP.value, 1), else_=-1)
    gap, gap_then = sign * (value - usual), sign * (_events.c.observed - _events.c.expected) / _PERIODS_SUMMED
    came_back = sign * (_events.c.observed / _PERIODS_SUMMED - value) >= gap_then / 4

    def is_near(amount: _Number) -> ColumnElement[bool]:
        return ((amount <= usual / 4) | (amount <= gap_then / 20)) & (amount <= gap_then / 2)

    return (period > _events.c.period) & (~is_near(-gap) | (is_near(gap) & came_back))


_MAY_EASE = IS_OPEN & (_events.c.rule == Rule.TREND.value) & (series.c.role == Role.COUNT.value)
IS_EASING = case((_MAY_EASE, func.coalesce(_of_latest(_is_easing), False)), else_=False)
"""`situation.Latest.is_easing` in SQL, for the lists and the views."""
EXCESS_NOW = _excess_now()
"""The latest complete figure less its usual level, in the unit of `core.verdicts.excess`, or else the alert's excess.

It is `situation.Latest.excess` in SQL, so that the database can sort and page by it, and the views can show it.
"""
GRAVEST_FIRST = (
    series.c.role != Role.COUNT.value,
    _episodes.c.direction != Direction.UP.value,
    (EXCESS_NOW * case((_episodes.c.direction == Direction.UP.value, 1), else_=-1)).desc(),
    _episodes.c.id,
)
"""Counts before context, rises before falls, and then by people in excess now. A level reached long ago is no rank."""


@dataclass(frozen=True)
class LatestFigure:
    """A series' last period. What is unknown is None."""

    series: Series
    period: int
    status: Status
    value: float | None
    expected: float | None
    low: float | None
    high: float | None
    before: float | None
    """The figure of the period before. A day is compared with the same weekday."""
    year_before: float | None
    is_young: bool = field(default=False, kw_only=True)
    """Its usual level rests on the few figures that it has had."""


def open_episodes(connection: Connection) -> list[Episode]:
    """The gravest first."""
    ranked = connection.scalars(of_open(_episodes.c.id).order_by(*GRAVEST_FIRST)).all()
    found = episodes.by_ids(connection, ranked)
    return [found[key] for key in ranked]


def of_open(*columns: Any) -> Select[*tuple[Any, ...]]:
    """For the store's other queries."""
    return select(*columns).select_from(EPISODES).where(IS_OPEN)


def unwatched(connection: Connection) -> set[str]:
    """The ids of the episodes that would be open, if their series were still watched."""
    query = select(_episodes.c.id).select_from(EPISODES)
    return set(connection.scalars(query.where(_episodes.c.state == Standing.OPEN.value, ~IS_WATCHED)))


def _is_new_level() -> ColumnElement[bool]:
    later = _events.alias()
    superseded = exists().where(
        later.c.series_id == _events.c.series_id, later.c.number > _events.c.number, later.c.rule == Rule.TREND.value
    )
    return (_events.c.cause == Cause.SETTLED.value) & ~superseded


IS_NEW_LEVEL = _is_new_level()
"""About a row of `events`: it called a rise or fall a new level, and nothing has been said of its series since."""


def new_levels(connection: Connection, series_id: str | None = None) -> list[Event]:
    """For each series that stands at a new level, the event that said so. The largest figures come first."""
    chosen = (
        _events.c.series_id.in_(select(series.c.id).where(IS_WATCHED))
        if series_id is None
        else _events.c.series_id == series_id
    )
    found = [recorded.event for recorded in episodes.find_events(connection, IS_NEW_LEVEL, chosen)]
    return sorted(found, key=lambda event: -event.observed / (event.window * event.series.frequency.days))


def version(connection: Connection) -> tuple[object, ...]:
    """It changes with every figure, event, exclusion, confirmation and plan of sums that is stored."""
    counted = (_events.c.id, frames.c.position, exclusions.c.period, exclusions.c.lifted_at, confirmations.c.period)
    measures = [func.sum(progress.c.serial), *map(func.count, counted)]
    plans = connection.scalars(select(rollup_plans.c.version).order_by(rollup_plans.c.dataset))
    return *plans, *(connection.scalar(select(measure)) for measure in measures)


def latest_figures(connection: Connection, chosen: Iterable[Series]) -> dict[str, LatestFigure]:
    """By series id, for those that have any figure."""
    known, found = {member.id: member for member in chosen}, {}
    alike = defaultdict(list)
    for key, period in releases.latest_periods(connection, known).items():
        if period == NO_FIGURE:  # All its figures were withdrawn, so it ends with the last of those.
            period = connection.scalar(select(func.max(observations.c.period)).where(is_of(key))) or period
        alike[known[key].frequency, period].append(key)
    figure = [verdicts.c[name] for name in ("value", "expected", "low", "high")]
    for (frequency, period), members in alike.items():
        steps = (frequency.calendar.unit, frequency.per_year)
        earlier = [periods.after(frequency, period, -back) for back in steps]
        query = select(verdicts.c.series_number, verdicts.c.period, verdicts.c.status, verdicts.c.note, *figure)
        wanted = verdicts.c.period.in_([period, *earlier]), has_series(connection, verdicts.c.series_number, members)
        rows = {(row[0], row[1]): row for row in connection.execute(query.where(*wanted))}
        for key, number in zip(members, numbers(members).tolist(), strict=True):
            now = rows.get((number, period))
            status = Status(now.status) if now else Status.MISSING
            value, expected, low, high = now[4:] if now else [None] * 4
            before, year_before = (rows[number, day].value if (number, day) in rows else None for day in earlier)
            is_young = bool(now and now.note & Note.YOUNG)
            found[key] = LatestFigure(
                known[key], period, status, value, expected, low, high, before, year_before, is_young=is_young
            )
    return found
