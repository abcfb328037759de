"""Turns decisions into episodes, so that one rise is one story: opened, perhaps escalated, then closed.

`TRANSITIONS` is the whole rule. For each period, the first row that applies and whose test holds gives the event.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property

import numpy as np

from forenote.core import periods
from forenote.core.records import Floats, digest
from forenote.core.verdicts import Cause, Direction, Event, Kind, Level, Rule
from forenote.detectors.assessment import AssessedSeries
from forenote.detectors.ledger import Ledger
from forenote.detectors.thresholds import THRESHOLDS as T
from forenote.detectors.triggers import STEP, Decision


class Condition(Enum):
    BREAK = auto()
    """A trigger is met, and no episode is open."""
    SAME_WAY = auto()
    """A trigger is met in the open episode's direction."""
    RAISED = auto()
    """A rise is open, and the month is above the usual level but meets no trigger."""
    OTHER_WAY = auto()
    CALM = auto()
    """An episode is open, no trigger speaks, and a whole calm window has passed since its last alert."""


@dataclass
class EpisodePeriod:
    """One period of one series, beside its last standing event. Figures are in people per 30 days."""

    one: AssessedSeries
    column: int
    last: Event | None
    direction: Direction
    """Of the trigger, or else of the open episode."""

    @property
    def before(self) -> Event:
        assert self.last is not None
        return self.last

    @property
    def decision(self) -> Decision:
        return self.one.assessment.decisions[self.direction]

    @property
    def width(self) -> int:
        return int(self.at(self.decision.width)) or self.one.assessment.baseline.scale.month

    def at(self, matrix: np.ndarray) -> float:
        return float(matrix.item(self.one.row, self.column))

    def scaled(self, people: float, width: int = 1) -> float:
        return people * 30 / (width * self.one.series.frequency.days)

    def mean(self, sums: Floats, width: int) -> float:
        """Over the window's periods that have a figure."""
        return self.scaled(self.at(sums) / self.at(self.one.assessment.baseline.windows[width].count))

    def days_since(self, period: int) -> int:
        return (self.column - self.one.column(period)) * self.one.series.frequency.days

    @cached_property
    def figure(self) -> float:
        """Of the window that an alert would report."""
        return self.scaled(self.at(self.one.assessment.baseline.windows[self.width].observed), self.width)

    @cached_property
    def month(self) -> float:
        window = self.one.assessment.baseline.month
        return self.scaled(self.at(window.observed), window.width)

    @property
    def told(self) -> float:
        return self.scaled(self.before.rate)

    @property
    def earlier(self) -> float:
        """The level before the last episode."""
        return self.scaled(self.before.usual[1])

    def beyond(self, figure: float, level: float, times: float, people: float = 0) -> bool:
        """The figure lies this many times, and this many people, further in the moment's direction."""
        more, fewer = (figure, level) if self.direction is Direction.UP else (level, figure)
        return more >= times * fewer and more - fewer >= max(people, self.one.least) and more > fewer

    def near(self, figure: float, level: float) -> bool:
        """It has not gone further from the level, in the last episode's direction, than a quarter or a few people."""
        more, fewer = (figure, level) if self.before.direction is Direction.UP else (level, figure)
        return more <= max(T.near * fewer, fewer + self.one.least / 2)


def _news(now: EpisodePeriod) -> bool:
    """Coming back from the past year's rise is no fall, and coming back from a fall is no small rise."""
    last = now.last
    if last is None or last.direction is now.direction or last.cause is Cause.SETTLED:
        return True
    if now.days_since(last.period) > T.lasted_days and not last.is_alert:
        return True
    if now.direction is Direction.UP:
        trigger = now.decision.trigger(now.one.row, now.column)
        return bool(now.at(now.decision.large)) or trigger == STEP or now.beyond(now.figure, now.earlier, T.near)
    if now.beyond(now.figure, now.earlier, T.large_times):
        return True
    # A collapse that stops short of the earlier level is no end, and must not pass unsaid.
    collapsed = now.at(now.decision.large) and now.at(now.one.assessment.evidence["percentile"].fall) >= T.large_times
    return bool(collapsed) and not now.near(now.month, now.earlier)


def _undoubted(now: EpisodePeriod) -> bool:
    return now.before.doubted and not now.one.doubted(now.column, now.one.assessment.baseline.scale.month)


def _confirmed(now: EpisodePeriod) -> bool:
    return _undoubted(now) and now.figure >= T.confirming_share * now.told


def _large_step(now: EpisodePeriod) -> bool:
    """The promise: a large month is told unless the last alert was on more than half of it."""
    doubled = now.beyond(now.month, now.told, T.large_times, 0 if now.direction is Direction.UP else T.large_people)
    return bool(now.at(now.decision.large)) and (
        doubled or now.beyond(now.month, now.told, T.further, T.further_people)
    )


def _multiplied(now: EpisodePeriod) -> bool:
    """It has multiplied since the last alert. A rise must also be the year's highest, as lumpy series often do so."""
    # The seven-day sum of a daily series keeps moving for a week after a single step.
    if 0 < now.days_since(now.before.period) < 7 and not now.one.doubted(now.column, 1):
        return False
    if now.direction is Direction.DOWN or now.one.assessment.context:
        return now.beyond(now.figure, now.told, T.multiplied, now.earlier / T.multiplied)
    if not (
        now.beyond(now.figure, now.told, T.large_times, T.large_people)
        or now.beyond(now.figure, now.told, T.multiplied, T.severe_people)
    ):
        return False
    return now.one.unmatched(now.column, now.width, now.direction)[0] > now.one.assessment.baseline.scale.year


def _turned_severe(now: EpisodePeriod) -> bool:
    severe = now.at(now.decision.severe) and now.before.level is not Level.SEVERE
    return bool(severe) and now.beyond(now.figure, now.told, T.near, T.large_people)


def _renewed(now: EpisodePeriod) -> bool:
    """The last alert is stale, and the rise has gone further or has come again after a lull."""
    if now.direction is Direction.DOWN or now.days_since(now.before.period) < T.stale_days:
        return False
    quarter = now.scaled(now.at(now.one.assessment.baseline.quarter))
    return now.beyond(now.figure, now.told, T.further) or now.beyond(now.month, quarter, T.further)


def _climbed(now: EpisodePeriod) -> bool:
    """The usual level follows a long rise, and must not hide a large step within it, or its second wave."""
    if now.beyond(now.month, now.told, T.further, T.further_people):
        return True
    quarter = now.scaled(now.at(now.one.assessment.baseline.quarter))
    stale = now.days_since(now.before.period) >= T.stale_days
    return stale and any(now.beyond(now.month, level, T.large_times, T.large_people) for level in (now.told, quarter))


def _returned(now: EpisodePeriod) -> bool:
    """Both the calm window and its last part are near the earlier level, and it is near today's usual one too."""
    baseline = now.one.assessment.baseline
    calm, unit = baseline.windows[baseline.scale.calm], baseline.unit
    level = now.mean(calm.observed, calm.width)
    if not (now.near(level, now.earlier) and now.near(now.mean(unit.observed, unit.width), now.earlier)):
        return False
    usual = now.mean(calm.expected, calm.width)
    return math.isnan(usual) or now.near(level, usual) or now.direction is Direction.DOWN


def _settled(now: EpisodePeriod) -> bool:
    """It has lasted, and the usual level has caught up with it."""
    if now.days_since(now.before.since) < T.lasted_days or now.days_since(now.before.period) < T.settled_days:
        return False
    baseline = now.one.assessment.baseline
    calm = baseline.windows[baseline.scale.calm]
    level, usual = now.mean(calm.observed, calm.width), now.mean(calm.expected, calm.width)
    return max(level, usual) <= max(T.near * min(level, usual), min(level, usual) + now.one.least / 2) and not now.near(
        level, now.earlier
    )


@dataclass(frozen=True)
class Transition:
    condition: Condition
    test: Callable[[EpisodePeriod], bool]
    kind: Kind
    cause: Cause | None = None


TRANSITIONS = (
    Transition(Condition.BREAK, _news, Kind.OPENED),
    Transition(Condition.SAME_WAY, _confirmed, Kind.ESCALATED, Cause.CONFIRMED),
    Transition(Condition.SAME_WAY, _undoubted, Kind.ESCALATED),
    Transition(Condition.SAME_WAY, _large_step, Kind.ESCALATED),
    Transition(Condition.SAME_WAY, _multiplied, Kind.ESCALATED),
    Transition(Condition.SAME_WAY, _turned_severe, Kind.ESCALATED),
    Transition(Condition.SAME_WAY, _renewed, Kind.ESCALATED),
    Transition(Condition.SAME_WAY, _climbed, Kind.ESCALATED),
    Transition(Condition.RAISED, _climbed, Kind.ESCALATED),
    Transition(Condition.OTHER_WAY, _news, Kind.CLOSED, Cause.REVERSED),  # The new episode then opens.
    Transition(Condition.CALM, _returned, Kind.CLOSED, Cause.RETURNED),
    Transition(Condition.CALM, _settled, Kind.CLOSED, Cause.SETTLED),
)
_ROWS = {condition: [row for row in TRANSITIONS if row.condition is condition] for condition in Condition}


def follow_trend(one: AssessedSeries, ledger: Ledger, start: int) -> None:
    """Record the trend events from column `start` on."""
    decisions, baseline, span = one.assessment.decisions, one.assessment.baseline, slice(start, one.length)
    triggered = {
        start + column: direction
        for direction in reversed(list(decisions))
        for column in np.flatnonzero(decisions[direction].width[one.row, span]).tolist()
    }
    if not triggered and not ledger.open(Rule.TREND):
        return
    whole = baseline.closable[one.row].tolist()
    raised = decisions[Direction.UP].raised[one.row].tolist() if Direction.UP in decisions else [False] * one.length
    last = ledger.latest.get(Rule.TREND)
    calm_from = one.column(last.period) + baseline.scale.calm if last and last.is_alert else one.length
    for column in range(start, one.length):
        direction = triggered.get(column)
        found = bool(direction and _on_trigger(EpisodePeriod(one, column, last, direction), ledger))
        if not direction and raised[column] and last and last.is_alert and last.direction is Direction.UP:
            found = _apply(Condition.RAISED, EpisodePeriod(one, column, last, Direction.UP), ledger)
        if not found and last and column >= calm_from and whole[column] and direction is not last.direction:
            found = _apply(Condition.CALM, EpisodePeriod(one, column, last, last.direction), ledger)
        if found:
            last = ledger.latest[Rule.TREND]
            calm_from = column + baseline.scale.calm if last.is_alert else one.length


def catch_up(one: AssessedSeries, ledger: Ledger) -> None:
    """After new settings or a new version: tell a large rise that is under way, if it never was."""
    decision, last = one.assessment.decisions.get(Direction.UP), ledger.latest.get(Rule.TREND)
    grid, row = one.assessment.grid, one.row
    complete = np.flatnonzero(~np.isnan(grid.values[row, : one.length]) & ~grid.partial[row, : one.length])
    for column in range(int(complete[-1]) if len(complete) else 0, one.length) if decision else ():
        now = EpisodePeriod(one, column, last, Direction.UP)
        if not now.at(now.decision.large) or (last and one.column(last.period) > column):
            continue
        if not (last and last.is_alert and last.direction is Direction.UP) or _large_step(now):
            _on_trigger(now, ledger)
            return


def _on_trigger(now: EpisodePeriod, ledger: Ledger) -> bool:
    if not (now.last and now.last.is_alert):
        return _apply(Condition.BREAK, now, ledger)
    return _apply(Condition.SAME_WAY if now.last.direction is now.direction else Condition.OTHER_WAY, now, ledger)


def _apply(condition: Condition, now: EpisodePeriod, ledger: Ledger) -> bool:
    """True if an event followed."""
    for row in _ROWS[condition]:
        if row.test(now):
            if row.kind is Kind.CLOSED:
                ledger.record(_closing(now, row.cause, ledger.count + 1))
            if row.kind is not Kind.CLOSED or row.cause is Cause.REVERSED:
                ledger.record(_alert(now, row, ledger.count + 1))
            return True
    return False


def _alert(now: EpisodePeriod, row: Transition, number: int) -> Event:
    one, column, width, direction = now.one, now.column, now.width, now.direction
    frequency, period = one.series.frequency, one.period(column)
    window = one.assessment.baseline.windows[width]
    observed, expected, low, high = (0.0 if math.isnan(part) else part for part in one.sums(window, column))
    level = Level.SEVERE if now.at(now.decision.severe) else one.first_level
    if row.kind is Kind.ESCALATED:
        last = now.before
        episode, since, usual = last.episode, last.since, last.usual
        level = Level.SEVERE if last.level is Level.SEVERE else level
    else:
        since = max(periods.after(frequency, period, 1 - width), int(one.assessment.first[one.row]))
        if now.last:
            since = min(period, max(since, periods.after(frequency, now.last.period)))
        episode, usual = digest(one.series.id, Rule.TREND, direction, since), _earlier_level(now, expected, low, high)
    unmatched, record = one.unmatched(column, width, direction)
    return Event(
        series=one.series,
        number=number,
        episode=episode,
        rule=Rule.TREND,
        kind=Kind.ESCALATED if row.kind is Kind.ESCALATED else Kind.OPENED,
        direction=direction,
        level=level,
        period=period,
        since=since,
        window=width,
        observed=observed,
        expected=expected,
        low=low,
        high=high,
        usual=usual,
        detectors=tuple(dict.fromkeys([now.decision.trigger(one.row, column), *one.fired(column, direction)])),
        flags=one.flags(column, width),
        cause=row.cause if row.kind is Kind.ESCALATED else None,
        doubted=one.doubted(column, width),
        unmatched=unmatched,
        record=record,
    )


def _earlier_level(now: EpisodePeriod, expected: float, low: float, high: float) -> tuple[float, float, float]:
    """For one period. The past year's mean counts if it lies further on, or the next season would keep it open."""
    baseline = now.one.assessment.baseline
    count, year = now.at(baseline.windows[now.width].count), now.at(baseline.level)
    level = expected / count
    if expected and not math.isnan(year):
        level = max(level, year) if now.direction is Direction.UP else min(level, year)
    return min(low / count, level), level, max(high / count, level)


def _closing(now: EpisodePeriod, cause: Cause | None, number: int) -> Event:
    """The calm window beside the earlier level. A reversal gives the window that broke the other way."""
    one, baseline, last = now.one, now.one.assessment.baseline, now.before
    window = baseline.windows[now.width if cause is Cause.REVERSED else baseline.scale.calm]
    low, usual, high = (part * now.at(window.count) for part in last.usual)
    flags = one.flags(now.column, window.width)
    return Event(
        one.series, number, last.episode, Rule.TREND, Kind.CLOSED, last.direction, last.level, one.period(now.column),
        last.since, window.width, now.at(window.observed), usual, float(math.floor(low)), float(math.ceil(high)),
        last.usual, flags=flags, cause=cause, ends=True,
    )  # fmt: skip
