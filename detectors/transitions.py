"""The rule of an episode, as a table. For each period, the first row that applies and holds gives the event."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from numpy.typing import NDArray

from forenote.core.periods import Frequency
from forenote.core.records import Measure
from forenote.core.verdicts import Cause, Direction, Event, Kind
from forenote.detectors import levels
from forenote.detectors.assessment import AssessedSeries
from forenote.detectors.thresholds import THRESHOLDS as T
from forenote.detectors.triggers import STEP, Decision

UP, DOWN, _FLOW = Direction.UP, Direction.DOWN, Measure.FLOW


class EpisodeCursor:
    """Moves along one series, beside its last standing event. Figures are in people a month, or are levels."""

    def __init__(self, assessed: AssessedSeries, last: Event | None) -> None:
        self.assessed, self.least, self.days = assessed, assessed.least, assessed.series.frequency.days
        self._rates, self._row = assessed.assessment.rates[assessed.row], assessed.row
        self._decisions, self.scale = assessed.assessment.decisions, assessed.assessment.baseline.scale
        self.monthly = float(assessed.assessment.baseline.monthly(1))
        self.last, self.column, self.direction = last, 0, UP
        self.told_in = self.age = 0
        """The last event's column, and the days since then."""
        if last:
            self.follow(last)

    def follow(self, event: Event) -> None:
        self.last = self.before = event
        self.told, self.earlier = event.rate * self.monthly, event.usual[1] * self.monthly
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
        baseline, width = self.assessed.assessment.baseline, self.width
        return self.at(baseline.windows[width].observed) * float(baseline.monthly(width))

    def steps(self, figure: float, level: float, direction: Direction) -> float:
        """For a stock or a rate: how many steps the figure lies beyond the level, in that direction."""
        return direction.sign * float(levels.steps(self.assessed.series.measure, figure, level))

    def beyond(self, figure: float, level: float, times: float, people: float = 0) -> bool:
        """The figure lies this many times, and this many people, further in the cursor's direction."""
        more, fewer = (figure, level) if self.direction is UP else (level, figure)
        return more >= times * fewer and more > fewer and more - fewer >= people and more - fewer >= self.least

    def near(self, figure: float, level: float) -> bool:
        """It has not gone further from the level, in the last episode's direction, than a quarter or a few people."""
        if self.assessed.series.measure is not _FLOW:
            few = self.before.direction.sign * (figure - level) <= self.least / 2
            return few or self.steps(figure, level, self.before.direction) <= T.near_steps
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
    # In a lumpy series one week is judged as part of its month, unless it is far beyond the last alert by itself.
    own = now.month if now.at(now.assessed.assessment.movement.typical) > T.lumpy_move else figure
    # The sums of a daily series keep moving for a week after a single step.
    doubled = not 0 < now.age < 7 and now.beyond(own, told, T.large_times, T.large_people)
    leapt = now.beyond(figure, told, T.multiplied, T.large_people * now.scale.month / now.width)
    if not (doubled or leapt or now.beyond(own, told, T.small_multiplied, T.severe_people)):
        return False
    unmatched, record = now.assessed.unmatched(now.column, now.width, UP)
    return record or unmatched > now.scale.year


def _tripled(now: EpisodeCursor) -> bool:
    """It has reached three times the usual level, which the last alert had not."""
    tripled = now.before.observed < T.severe_times * now.before.expected and bool(now.at(now.decision.tripled))
    return tripled and now.beyond(now.figure, now.told, T.near, T.large_people)


def _renewed(now: EpisodeCursor) -> bool:
    """The last alert is stale, and the rise has gone further or has come again after a lull."""
    if now.direction is DOWN or now.age < T.stale_days:
        return False
    return any(
        now.beyond(figure, level, T.further) and math.sqrt(figure) - math.sqrt(level) >= T.renewed_root_gap
        for figure, level in ((now.figure, now.told), (now.month, now.quarter))
    )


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


def _level_is_news(now: EpisodeCursor) -> bool:
    """A stock or rate that only comes back from its last episode is no news."""
    last = now.last
    if last is None or last.direction is now.direction or last.cause is Cause.SETTLED:
        return True
    return (now.age > T.lasted_days and not last.is_alert) or now.steps(now.figure, now.earlier, now.direction) >= 1


def _stepped(now: EpisodeCursor) -> bool:
    """A stock or rate is a step beyond its last alert, or a sudden change has grown into a whole step."""
    if now.column - now.told_in < now.width - 1 or abs(now.figure - now.told) < now.least:
        return False  # The window must first take in the last alert.
    further = now.steps(now.figure, now.told, now.direction)
    told, reached = (now.steps(figure, now.earlier, now.direction) for figure in (now.told, now.figure))
    return further >= 1 or (told < 1 <= reached and further >= T.near_steps)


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
    Transition(Condition.SAME_WAY, _tripled, Kind.ESCALATED),
    Transition(Condition.SAME_WAY, _renewed, Kind.ESCALATED),
    Transition(Condition.SAME_WAY, _climbed, Kind.ESCALATED),
    Transition(Condition.RAISED, _climbed, Kind.ESCALATED),
    Transition(Condition.OTHER_WAY, _is_news, Kind.CLOSED, Cause.REVERSED),  # The new episode then opens.
    Transition(Condition.DAILY_FALL, _made_up, Kind.CLOSED, Cause.RETURNED),
    Transition(Condition.CALM, _returned, Kind.CLOSED, Cause.RETURNED),
    Transition(Condition.CALM, _settled, Kind.CLOSED, Cause.SETTLED),
)
"""For flows."""

LEVEL_TRANSITIONS = (
    Transition(Condition.BREAK, _level_is_news, Kind.OPENED),
    Transition(Condition.SAME_WAY, _confirmed, Kind.ESCALATED, Cause.CONFIRMED),
    Transition(Condition.SAME_WAY, _no_longer_suspected, Kind.ESCALATED),
    Transition(Condition.SAME_WAY, _stepped, Kind.ESCALATED),
    Transition(Condition.OTHER_WAY, _level_is_news, Kind.CLOSED, Cause.REVERSED),
    Transition(Condition.CALM, _returned, Kind.CLOSED, Cause.RETURNED),
    Transition(Condition.CALM, _settled, Kind.CLOSED, Cause.SETTLED),
)
"""For stocks and rates."""
