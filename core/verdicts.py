"""What comes out: a verdict on every figure, and the events of episodes."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from enum import IntFlag, StrEnum
from functools import cached_property
from typing import Any, Self

from msgspec import Struct, structs

from forenote.core.records import Floats, Ints, Measure, Observations, Series


class Note(IntFlag):
    """Why a figure was treated specially. The numbers are stored."""

    LEARNING = 1
    """Less than a year of history lay before it."""
    SUSPECT = 2
    """Ten times the past year's record: a possible data error, until the next figures or an analyst confirm it."""
    EXCLUDED = 4
    """An analyst left it out of the baseline."""
    YOUNG = 8
    """So little history lay before it that its usual level is just the mean of the figures so far."""


NOTE_TEXT = {Note.LEARNING: "still learning", Note.SUSPECT: "possible data error", Note.EXCLUDED: "left out"}
PARTIAL_TEXT = "partial period"
NEW_FLOW = "new_flow"
"""The trigger of an alert on a series that starts large, and so has no usual level."""
YOUNG = "young"
"""The trigger of an alert on a flow that is compared with the few figures that it has had."""
LEVEL, CHANGE = "level", "change"
"""The triggers of stocks and rates: far from the usual level, or a stock's sudden move."""


@dataclass(frozen=True, eq=False)
class Verdicts:
    """One for each figure of `observations`, in its order. NaN where nothing can be said yet."""

    observations: Observations
    expected: Floats
    low: Floats
    high: Floats
    note: Ints
    statistics: Mapping[str, Floats]
    """By detector. Positive speaks for a rise and negative for a fall."""


class Rule(StrEnum):
    TREND = "trend"
    CAPACITY = "capacity"


class Kind(StrEnum):
    OPENED = "opened"
    ESCALATED = "escalated"
    CLOSED = "closed"
    RETRACTED = "retracted"


class Direction(StrEnum):
    UP = "up"
    DOWN = "down"

    @cached_property
    def sign(self) -> int:
        return 1 if self is Direction.UP else -1


class Level(StrEnum):
    WATCH = "watch"
    WARNING = "warning"
    SEVERE = "severe"

    @cached_property
    def rank(self) -> int:
        return list(Level).index(self)


class Cause(StrEnum):
    """Why an episode closed, an alert was retracted, or an alert follows a doubted one or an end."""

    RETURNED = "returned"
    SETTLED = "settled"
    """It has lasted a year, and the usual level has caught up with it. That is a new level, and no end."""
    REVERSED = "reversed"
    """A break in the other direction began."""
    UNWATCHED = "unwatched"
    """The settings no longer ask for this rule or direction."""
    REVISED = "revised"
    EXCLUDED = "excluded"
    CONFIRMED = "confirmed"
    """The next figures or an analyst bore out a figure that was doubted."""
    RESUMED = "resumed"
    """It opens so soon after the last one ended that it continues that story, with its first period and level."""


class Event(Struct, frozen=True, gc=False):
    """One step of an episode, as it was decided. It is never rewritten.

    An *alert* is an opened or escalated event. A retraction withdraws one, and all that followed it in its episode.
    It is no dataclass, since a large replay makes and passes around a hundred thousand of them.
    """

    series: Series
    number: int
    """Its place among the events of its series, from 1."""
    episode: str
    rule: Rule
    kind: Kind
    direction: Direction
    level: Level
    period: int
    """The period whose figure caused it."""
    since: int
    """The episode's first period."""
    window: int
    """How many periods, ending at `period`, the next four figures cover: a flow's sum, or else the mean."""
    observed: float
    """NaN in a retraction whose figure was withdrawn."""
    expected: float
    low: float
    high: float
    """For a capacity rule, the limit."""
    usual: tuple[float, float, float]
    """The earlier level: low, expected and high before the episode, for one period. Closing compares with
    these, so a lasting rise is not called over just because the usual level has followed it."""
    detectors: tuple[str, ...] = ()
    """In an alert, the trigger and then the detectors that fired."""
    flags: tuple[str, ...] = ()
    """The publisher's remarks, `partial period`, `still learning`, `left out` or `possible data error`, for display."""
    cause: Cause | None = None
    reported: float | None = None
    """In a retraction, the figure that the alert gave."""
    withdraws: int | None = None
    """In a retraction, the number of that alert."""
    ends: bool = False
    """The episode is not open after this event. False for a retraction that leaves an earlier alert standing."""
    reason: str = ""
    doubted: bool = False
    """Its window holds a possible data error."""
    unmatched: int = 0
    """In an alert, how many periods back the last window as extreme ended. The search stops at three years."""
    record: bool = False
    """No window of the series was as extreme. `unmatched` then reaches back to its first period."""
    base: float | None = None
    """For a rate, the denominator of `observed`, where the figures have one."""
    history: int = 0
    """For a young series, the number of earlier figures that the comparison rests on. Otherwise zero."""
    same_release: bool = False
    """Set on reading, with `doubted`: only its own release bore the figure out. See `store.kept_doubts`."""

    @property
    def id(self) -> str:
        return f"{self.series.id}-{self.number}"

    @property
    def is_alert(self) -> bool:
        return self.kind in _ALERTS

    @property
    def rate(self) -> float:
        """`observed`, for one period."""
        return self.observed / self.window if self.series.measure is _FLOW else self.observed

    @property
    def excess(self) -> float:
        """It ranks events of any frequency and measure by size."""
        return excess(self.series, self.observed - self.expected, self.window, self.base)

    def replace(self, **changes: Any) -> Self:
        return structs.replace(self, **changes)

    def plain(self) -> dict[str, Any]:
        """What was decided, without the series, as JSON values. NaN stands as None."""
        values = zip(_STORED, structs.astuple(self)[1:], strict=False)
        return {name: None if value != value else value for name, value in values}

    @classmethod
    def from_plain(cls, series: Series, plain: Mapping[str, Any]) -> Self:
        values = {name: plain[name] for name in _STORED if name in plain}
        for name, kind in _FIELD_TYPES.items():
            values[name] = kind(values[name])
        for name in ("observed", "expected", "low", "high"):
            values[name] = float("nan") if values[name] is None else values[name]
        values["cause"] = values["cause"] and Cause(values["cause"])
        return cls(series, **values)


def excess(series: Series, difference: float, window: int, base: float | None = None) -> float:
    """Observed less expected, in people: per 30 days for a flow, and as it is for a stock.

    A rate's points count as that share of its denominator, or of a hundred people a month if it has none.
    """
    if series.measure is not _FLOW:
        if not base:
            return difference
        difference *= base / 100
    return difference * 30 / (window * series.frequency.days)


Wording = Callable[[Event], str]
"""Gives an event's `reason`. The engine has no words, so whoever runs it supplies them."""

_STORED = Event.__struct_fields__[1:-1]
_ALERTS, _RETRACTED = (Kind.OPENED, Kind.ESCALATED), Kind.RETRACTED  # Python 3.11 is slow to look a member up.
_FLOW = Measure.FLOW
_FIELD_TYPES: dict[str, type] = {
    "rule": Rule,
    "kind": Kind,
    "direction": Direction,
    "level": Level,
    "usual": tuple,
    "detectors": tuple,
    "flags": tuple,
}


def give_reasons(events: list[Event], word: Wording) -> list[Event]:
    """For events fresh from the engine. It changes them in place, since the engine's states hold some of them."""
    for event in events:
        structs.force_setattr(event, "reason", word(event))
    return events


def standing(events: Iterable[Event]) -> list[Event]:
    """Of one episode's events, in order, those that no retraction has withdrawn."""
    kept: list[Event] = []
    for event in events:
        if event.kind is _RETRACTED:
            kept = [earlier for earlier in kept if earlier.number < (event.withdraws or 0)]
        else:
            kept.append(event)
    return kept
