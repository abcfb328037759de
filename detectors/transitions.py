"""The rule of an episode, as one table. For each period, the first row that applies and holds gives the event."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from numpy.typing import NDArray

from forenote.core.periods import Frequency
from forenote.core.verdicts import Cause, Direction, Event, Kind, Level
from forenote.detectors.assessment import AssessedSeries
from forenote.detectors.thresholds import THRESHOLDS as T
from forenote.detectors.triggers import STEP, Decision

UP, DOWN = Direction.UP, Direction.DOWN


class EpisodeCursor:
    """Moves along one series, beside its last standing event. Figures are in people per 30 days."""

    def __init__(self, assessed: AssessedSeries, last: Event | None) -> None:
        self.assessed, self.least, self.days = assessed, assessed.least, assessed.series.frequency.days
        self._rates, self._row = assessed.assessment.rates[assessed.row], assessed.row
        self._decisions, self.scale = assessed.assessment.decisions, assessed.assessment.baseline.scale
        self.last, self.column, self.direction = last, 0, UP
        self.told_in = self.age = 0
        """The last event's column, and the days since then."""
        if last:
            self.follow(last)

    def follow(self, event: Event) -> None:
        self.last = self.before = event
        self.told, self.earlier = event.rate * 30 / self.days, event.usual[1] * 30 / self.days
        self.told_in, self.began_in = self.assessed.column(event.period), self.assessed.column(event.since)
        self.age = (self.column - self.told_in) * self.days

    def move(self, column: int, direction: Direction) -> "EpisodeCursor":
        """`direction` is that of the trigger, or else of the open episode."""
        self.column, self.direction, self.age = column, direction, (column - self.told_in) * self.days
        self.month, self.quarter, self.unit, self.calm, self.calm_usual = self._rates[column].tolist()
        return self

    def at(self, matrix: NDArray[Any]) -> float:
        value: float = matrix.item(self._row, self.column)
        return value

    @property
    def decision(self) -> Decision:
        return self._decisions[self.direction]

    @property
    def width(self) -> int:
        """Of the window that an alert would report."""
        return int(self._decisions[self.direction].width.item(self._row, self.column)) or self.scale.month

    @property
    def figure(self) -> float:
        """The same window's figure."""
        width = self.width
        return self.at(self.assessed.assessment.baseline.windows[width].observed) * 30 / (width * self.days)

    def beyond(self, figure: float, level: float, times: float, people: float = 0) -> bool:
        """The figure lies this many times, and this many people, further in the cursor's direction."""
        more, fewer = (figure, level) if self.direction is UP else (level, figure)
        return more >= times * fewer and more > fewer and more - fewer >= people and more - fewer >= self.least

    def near(self, figure: float, level: float) -> bool:
        """It has not gone further from the level, in the last episode's direction, than a quarter or a few people."""
        more, fewer = (figure, level) if self.before.direction is UP else (level, figure)
        return more <= T.near * fewer or more <= fewer + self.least / 2


def _is_news(now: EpisodeCursor) -> bool:
    """Coming back from the past year's rise is no fall, and coming back from a fall is no small rise."""
    last = now.last
    if last and last.direction is now.direction is DOWN and now.days == 1 and now.age <= Frequency.MONTH.days:
        # Once figures come weekly, a window that began with daily ones is short of the week under way.
        return not now.near(now.unit, now.earlier)
    if last is None or last.direction is now.direction or last.cause is Cause.SETTLED:
        return True
    if now.age > T.lasted_days and not last.is_alert:
        return True
    large = bool(now.at(now.decision.large))
    if now.direction is UP:
        trigger = now.decision.trigger(now.assessed.row, now.column)
        return large or trigger == STEP or now.beyond(now.figure, now.earlier, T.near)
    # A steep fall that stays above the earlier level does not end the rise, so it needs an alert of its own.
    collapsed = large and now.at(now.assessed.assessment.evidence["percentile"].fall) >= T.large_times
    return now.beyond(now.figure, now.earlier, T.large_times) or (collapsed and not now.near(now.month, now.earlier))


def _no_longer_suspected(now: EpisodeCursor) -> bool:
    return now.before.doubted and not now.assessed.holds_outlier(now.column, now.scale.month)


def _confirmed(now: EpisodeCursor) -> bool:
    return _no_longer_suspected(now) and now.figure >= T.confirming_share * now.told


def large_step(now: EpisodeCursor) -> bool:
    """A large month alerts again once it is double the last alert's figure, or exceeds it by very many people."""
    if not now.at(now.decision.large):
        return False
    doubled = now.beyond(now.month, now.told, T.large_times, 0 if now.direction is UP else T.large_people)
    return doubled or now.beyond(now.month, now.told, T.further, T.further_people)


def _multiplied(now: EpisodeCursor) -> bool:
    """It has multiplied since the last alert. Lumpy series often do, so a rise must also be the year's highest."""
    figure, told = now.figure, now.told
    if now.direction is DOWN or now.assessed.assessment.context:
        return not 0 < now.age < 7 and now.beyond(figure, told, T.multiplied, now.earlier / T.multiplied)
    # The seven-day sum of a daily series keeps moving for a week after a single step.
    doubled = not 0 < now.age < 7 and now.beyond(figure, told, T.large_times, T.large_people)
    if not (doubled or now.beyond(figure, told, T.multiplied, T.severe_people)):
        return False
    unmatched, record = now.assessed.unmatched(now.column, now.width, UP)
    return record or unmatched > now.scale.year


def _turned_severe(now: EpisodeCursor) -> bool:
    severe = now.before.level is not Level.SEVERE and bool(now.at(now.decision.severe))
    return severe and now.beyond(now.figure, now.told, T.near, T.large_people)


def _renewed(now: EpisodeCursor) -> bool:
    """The last alert is stale, and the rise has gone further or has come again after a lull."""
    if now.direction is DOWN or now.age < T.stale_days:
        return False
    return now.beyond(now.figure, now.told, T.further) or now.beyond(now.month, now.quarter, T.further)


def _climbed(now: EpisodeCursor) -> bool:
    """The usual level follows a long rise, and must not hide a large step within it, or its second wave."""
    if now.beyond(now.month, now.told, T.further, T.further_people):
        return True
    return now.age >= T.stale_days and (
        now.beyond(now.month, now.told, T.large_times, T.large_people)
        or now.beyond(now.month, now.quarter, T.large_times, T.large_people)
    )


def _returned(now: EpisodeCursor) -> bool:
    """The calm window and its last part are near the earlier level. After a rise it is near today's usual one too."""
    if not (now.near(now.calm, now.earlier) and now.near(now.unit, now.earlier)):
        return False
    return now.direction is DOWN or math.isnan(now.calm_usual) or now.near(now.calm, now.calm_usual)


def _made_up(now: EpisodeCursor) -> bool:
    """Later days made up for a short fall, as when daily figures turn weekly, so it ends without a calm window."""
    baseline, lasted = now.assessed.assessment.baseline, now.column - now.began_in + 1
    if not baseline.scale.unit <= lasted <= baseline.scale.month or not now.near(now.unit, now.earlier):
        return False
    since_it_began = sum(baseline.reported.trailing(now.assessed.row, now.column, lasted))
    # The range of a lumpy series reaches down to next to nothing, so lying within it would show nothing.
    return since_it_began >= lasted * now.before.usual[1] * T.made_up_share


def _settled(now: EpisodeCursor) -> bool:
    """It has lasted, and the usual level has caught up with it."""
    if now.age < T.settled_days or (now.column - now.began_in) * now.days < T.lasted_days:
        return False
    caught_up = now.near(now.calm, now.calm_usual) and now.near(now.calm_usual, now.calm)
    return caught_up and not now.near(now.calm, now.earlier)


class Condition(Enum):
    BREAK = auto()
    """A trigger is met, and no episode is open."""
    SAME_WAY = auto()
    """A trigger is met in the open episode's direction."""
    RAISED = auto()
    """A rise is open, and the month is above the usual level but meets no trigger."""
    OTHER_WAY = auto()
    DAILY_FALL = auto()
    """A fall in daily figures is open, and no trigger is met."""
    CALM = auto()
    """An episode is open, no trigger is met, and a whole calm window has passed since its last alert."""


@dataclass(frozen=True)
class Transition:
    condition: Condition
    test: Callable[[EpisodeCursor], bool]
    kind: Kind
    cause: Cause | None = None


TRANSITIONS = (
    Transition(Condition.BREAK, _is_news, Kind.OPENED),
    Transition(Condition.SAME_WAY, _confirmed, Kind.ESCALATED, Cause.CONFIRMED),
    Transition(Condition.SAME_WAY, _no_longer_suspected, Kind.ESCALATED),
    Transition(Condition.SAME_WAY, large_step, Kind.ESCALATED),
    Transition(Condition.SAME_WAY, _multiplied, Kind.ESCALATED),
    Transition(Condition.SAME_WAY, _turned_severe, Kind.ESCALATED),
    Transition(Condition.SAME_WAY, _renewed, Kind.ESCALATED),
    Transition(Condition.SAME_WAY, _climbed, Kind.ESCALATED),
    Transition(Condition.RAISED, _climbed, Kind.ESCALATED),
    Transition(Condition.OTHER_WAY, _is_news, Kind.CLOSED, Cause.REVERSED),  # The new episode then opens.
    Transition(Condition.DAILY_FALL, _made_up, Kind.CLOSED, Cause.RETURNED),
    Transition(Condition.CALM, _returned, Kind.CLOSED, Cause.RETURNED),
    Transition(Condition.CALM, _settled, Kind.CLOSED, Cause.SETTLED),
)
