"""A scenario's assumptions, and the route network and what-if runs as they are shown."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Any, Self

from pydantic import Field, StringConstraints, field_validator, model_validator

from forenote.core.forecasts import Occupancy
from forenote.core.periods import Frequency
from forenote.core.selection import Match
from forenote.core.settings import Settings

LARGEST_FACTOR = 1000
MOST_CHANGES = 50
MOST_COMPARED = 4
LONGEST_NAME = 80

Share = Annotated[float, Field(ge=0, le=1)]
Position = tuple[Annotated[float, Field(ge=-90, le=90)], Annotated[float, Field(ge=-180, le=180)]]
"""Latitude and longitude."""


class Scale(Settings):
    who: str
    """LABEL=VALUE."""
    factor: float = Field(ge=0, le=LARGEST_FACTOR)

    @model_validator(mode="wrap")
    @classmethod
    def _from_text(cls, given: Any, validate: Callable[[Any], Self]) -> Self:
        """The factor follows the last colon, so a label may hold colons of its own."""
        if not isinstance(given, str):
            return validate(given)
        who, _, factor = given.rpartition(":")
        if "=" not in who or not factor.strip().lstrip("-").replace(".", "", 1).isdecimal():
            raise ValueError("write a label, its value and a factor, as in origin=SYR:2 or origin=SYR:0.5")
        return validate({"who": who, "factor": float(factor)})


class Scenario(Settings):
    """What a user assumes. Each field is an option of `forenote whatif`."""

    name: Annotated[str, StringConstraints(strip_whitespace=True, max_length=LONGEST_NAME)] = ""
    scale: tuple[Scale, ...] = Field((), max_length=MOST_CHANGES)
    close: tuple[str, ...] = Field((), max_length=MOST_CHANGES)
    """Each is LABEL=VALUE."""
    diverted: Share = 0
    """Of the people of the closed places, those who take another route."""
    link: tuple[tuple[str, str], ...] = Field((), max_length=MOST_CHANGES)
    no_link: tuple[tuple[str, str], ...] = Field((), max_length=MOST_CHANGES)
    """These two name each link's start and end."""
    link_share: Share | None = None
    """Of the people at the end of an added link, those who came along it."""
    positions: dict[str, Position] = Field(default_factory=dict)
    """By place."""

    @field_validator("name")
    @classmethod
    def _is_one_line(cls, name: str) -> str:
        if not " ".join(name.split()).isprintable():
            raise ValueError("a name must be plain text")
        return " ".join(name.split())

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if any("=" not in text for text in self.close):
            raise ValueError("close needs a label and its value, as in place=North")
        if self.diverted and not self.close:
            raise ValueError("diverted is a share of a closed place's people, so give close too")
        if self.link_share is not None and not self.link:
            raise ValueError("link_share is that of an added link, so give link too")
        return self

    @property
    def is_empty(self) -> bool:
        return self == Scenario()


class Subject(Settings):
    """The figures that scenarios are run on, and how far ahead."""

    source: str = ""
    match: Match = Match()
    places: str | None = None
    """The label column of the places. By default it is found."""
    horizon: int | None = Field(None, ge=1)

    def as_run(self, made: "Comparison") -> Self:
        """With nothing left open, so that a kept scenario goes on meaning the same."""
        found = {"source": made.source, "places": made.column or None, "horizon": len(made.periods)}
        return self.model_copy(update=found)


@dataclass(frozen=True)
class Node:
    """A place of one source. A source without places is one node, whose `place` is empty."""

    source: str
    place: str

    @property
    def name(self) -> str:
        return self.place or self.source


@dataclass(frozen=True)
class Link:
    """People who are counted at `start` are later counted at `end`."""

    start: Node
    end: Node
    delay: float
    """The mean, in periods."""
    share: float
    """Of the people counted at the end in the past year, those who are taken to have come this way."""
    evidence: float
    """In standard errors, given the end's own past, its season and its other links."""
    added: bool
    """By the user, whatever the evidence."""


@dataclass(frozen=True)
class Estimate:
    """The people counted in one period."""

    mean: float
    q10: float
    q50: float
    q90: float


@dataclass(frozen=True)
class Balance:
    """From the count with no change to that of a scenario: means for all places and periods ahead together."""

    scaled: float = 0
    """What the factors added, or took away."""
    turned_away: float = 0
    """Those who would have been counted at a closed place. The next three add up to them."""
    diverted: float = 0
    stayed_away: float = 0
    no_other_route: float = 0
    """They would have gone elsewhere, but nobody of their origin was counted at an open place in the past year."""
    knock_on: float = 0
    """What the links added further on, or took away. These people are counted more than once."""


@dataclass(frozen=True)
class Outcome:
    """The periods ahead, under one scenario or with no change."""

    whole: tuple[Estimate, ...]
    places: dict[str, tuple[Estimate, ...]]
    beds: tuple[Occupancy, ...]
    """One for each plan."""


class ShareMethod(StrEnum):
    """How an origin's people are shared among places."""

    GRAVITY = "gravity"
    DISTANCE = "gravity with distance"
    RADIATION = "radiation"
    LAST_QUARTER = "last quarter"


@dataclass(frozen=True)
class Run:
    scenario: Scenario
    scaled: tuple[tuple[str, float], ...]
    """Each label as its table spells it, with its factor."""
    closed: tuple[Node, ...]
    idle: tuple[str, ...]
    """Labels whose change reaches nobody: they have no forecast, or lie upstream with no link onward."""
    outcome: Outcome
    balance: Balance
    links: tuple[Link, ...]
    share_errors: Mapping[ShareMethod, float]
    """In a backtest, the share of people that each method put in the wrong place. The first of the best is used."""


@dataclass(frozen=True)
class Comparison:
    """Scenarios on the same figures, beside the forecast with no change."""

    source: str
    column: str
    """The label column of the places. Empty if the table has none."""
    countries: Mapping[str, str]
    """The ISO code of each label that names a country."""
    frequency: Frequency
    model: str
    """Of the forecast. Empty where it is the one that the service issued."""
    past: tuple[tuple[int, float], ...]
    """The latest periods, each with the count of all places."""
    periods: tuple[int, ...]
    unchanged: Outcome
    runs: tuple[Run, ...]
    doubted: float | None
    """A possible data error among the latest figures, which the forecast left out."""
