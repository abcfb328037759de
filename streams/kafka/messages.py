"""The messages on Forenote's topics.

The JSON Schemas in schemas/ are generated from these models: python -m forenote.streams.kafka.messages
"""

import json
from datetime import date
from enum import StrEnum
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Final, Literal, Self

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, model_validator

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import MAX_VALUE, Role
from forenote.core.verdicts import Cause, Direction, Kind, Level, Rule

VERSION: Final = 1
FIRST_DAY, LAST_DAY = periods.from_date(date(1900, 1, 1)), periods.from_date(date(2199, 12, 31))

_WITHOUT_NUL = r"^[^\x00]*$"  # PostgreSQL cannot store it.
_Text = Annotated[str, Field(pattern=_WITHOUT_NUL)]
_Name = Annotated[str, Field(min_length=1, max_length=200, pattern=_WITHOUT_NUL)]
_Short = Annotated[str, Field(max_length=200, pattern=_WITHOUT_NUL)]
_Country = Annotated[str, Field(pattern=r"^[A-Z]{2}$")]
_Count = Annotated[float, Field(ge=0, le=MAX_VALUE)]
_Day = Annotated[int, Field(ge=FIRST_DAY, le=LAST_DAY)]
_Number = Annotated[int, Field(ge=0, lt=2**31)]
_Offset = Annotated[int, Field(ge=0, lt=2**62)]
_Period = Annotated[str, Field(pattern=r"^(19|20|21)[0-9]{2}-[0-9]{2}(-[0-9]{2})?$")]

parse_period = lru_cache(maxsize=4096)(periods.parse)


class KafkaMessage(BaseModel):
    """Nothing is coerced, and no error repeats a value: what was sent by mistake may be about a person."""

    model_config = ConfigDict(
        strict=True,
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        hide_input_in_errors=True,
        use_attribute_docstrings=True,
    )


class ObservationMessage(KafkaMessage):
    """One aggregate figure, sent to the inbox topic with any key and to any partition."""

    version: Literal[1]
    dataset: _Name
    """Your name for this feed. Rules and routes match it as the source."""
    indicator: _Name
    """What is counted, such as "applications"."""
    frequency: Frequency
    labels: dict[_Name, _Short] = Field(default_factory=dict, max_length=12)
    """With dataset, indicator and frequency, they identify the series. Their order does not matter."""
    period: _Period
    """2024-03 for a month. 2024-03-04 for a day, or for the week that starts on it."""
    value: _Count | None
    """Null for a missing or withheld figure. Over an earlier figure, null withdraws it."""
    status: Literal["ok", "partial", "missing", "withheld"] | None = None
    """By default missing for null, partial for a period that is not over, and otherwise ok."""
    flag: _Short = ""
    """A remark that alerts repeat, such as "provisional"."""
    role: Role = Role.COUNT
    origin: _Country | None = None
    """ISO 3166 alpha-2. By default read from a label such as origin, nationality or citizenship."""
    place: _Country | None = None
    """The reporting country. By default read from a label such as destination."""
    total: bool | None = None
    """It sums other series of its dataset. By default true if a label says Total."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        monthly = self.frequency is Frequency.MONTH
        if monthly != (len(self.period) == len("2024-03")):
            example = "2024-03" if monthly else "2024-03-04"
            raise ValueError(f"period: for the frequency {self.frequency}, write it like {example}")
        try:
            parse_period(self.period)
        except ValueError:
            raise ValueError("period: there is no such date") from None
        if self.status and (self.value is None) != (self.status in ("missing", "withheld")):
            raise ValueError("value: it is null for the status missing or withheld, and a number otherwise")
        return self


class Stamped(KafkaMessage):
    offset: _Offset
    """Its place in the inbox partition."""
    known_at: AwareDatetime
    observation: ObservationMessage


class RelayedMessage(KafkaMessage):
    """Inbox messages, checked and stamped, on their series' own partition. Only Forenote writes these."""

    version: Literal[1]
    type: Literal["relayed"]
    inbox: _Name
    """The inbox topic's id."""
    partition: _Number
    observations: list[Stamped]


class SeriesFigures(KafkaMessage):
    dataset: _Text
    indicator: _Text
    frequency: Frequency
    labels: tuple[tuple[_Text, _Text], ...] = ()
    role: Role = Role.COUNT
    origin: _Country | None = None
    place: _Country | None = None
    total: bool = False
    new_flow: bool = False
    """It begins well after the rest of its release."""
    periods: list[_Day] = Field(min_length=1)
    """The first day of each, counted from 1970-01-01, in rising order."""
    values: list[_Count | None]
    statuses: list[Literal[0, 1, 2, 3, 4]] | None = None
    """0 ok, 1 missing, 2 withheld, 3 partial, 4 a zero implied by an absent row. Left out if all are ok."""
    flags: list[_Text] | None = None


class FrameMessage(KafkaMessage):
    """One part of what a source published at one time. Only Forenote writes these."""

    version: Literal[1]
    type: Literal["frame"]
    release: _Name
    """With index, it identifies the frame. A frame that arrives again is ignored."""
    source: _Text
    known_at: AwareDatetime
    frames: _Number
    index: _Number
    series: list[SeriesFigures] = Field(min_length=1)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.index >= self.frames:
            raise ValueError("index must be below frames")
        return self


class EpisodeMessage(KafkaMessage):
    """One step of an episode, keyed by series id. It is delivered at least once: drop an id that you have seen."""

    version: Literal[1]
    id: str
    episode: str
    series: str
    number: int
    """Its place among the events of its series, from 1."""
    dataset: str
    indicator: str
    frequency: Frequency
    labels: dict[str, str]
    role: Role
    origin: str | None
    place: str | None
    rule: Rule
    kind: Kind
    """A retraction withdraws its episode's alerts from this period on."""
    direction: Direction
    level: Level
    period: _Period
    """The period whose figure caused it."""
    since: _Period
    window: int
    """How many periods, ending at this one, the next four figures sum."""
    observed: float | None
    expected: float | None
    low: float | None
    high: float | None
    detectors: tuple[str, ...]
    flags: tuple[str, ...]
    cause: Cause | None
    ends: bool
    """The episode is not open after this event."""
    reason: str
    known_at: AwareDatetime
    doubted: bool = False
    """Given only for an alert that rests on a possible data error."""
    derived: bool = False
    """Given only for a sum that Forenote derived from other series. Never add it to them."""


class Reason(StrEnum):
    MALFORMED = "malformed"
    OVERSIZED = "oversized"
    UNKNOWN_VERSION = "unknown_version"
    INVALID = "invalid"


class RejectedMessage(KafkaMessage):
    """A message that was set aside. Its content is not copied: read it at this topic, partition and offset."""

    version: Literal[1]
    topic: str
    partition: int
    offset: int
    reason: Reason
    detail: str
    set_aside_at: AwareDatetime


PUBLISHED: dict[str, type[KafkaMessage]] = {
    "observation": ObservationMessage,
    "episode": EpisodeMessage,
    "rejected": RejectedMessage,
    "frame": FrameMessage,
    "relayed": RelayedMessage,
}


SCHEMAS = Path(__file__).with_name("schemas")


def schema_texts() -> dict[Path, str]:
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return {
        SCHEMAS / f"{name}.v{VERSION}.json": json.dumps(dialect | model.model_json_schema(), indent=2) + "\n"
        for name, model in PUBLISHED.items()
    }


if __name__ == "__main__":
    for path, text in schema_texts().items():
        path.write_text(text, "utf-8", newline="\n")
