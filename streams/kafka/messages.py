"""The messages on Forenote's topics.

The JSON Schemas in schemas/ are generated from these models: python -m forenote.streams.kafka.messages
"""

import json
import re
from datetime import UTC, date, datetime
from enum import StrEnum
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Final, Literal

import msgspec
from msgspec import Meta, Raw

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import MAX_VALUE, Measure, Role
from forenote.core.verdicts import Cause, Direction, Kind, Level, Rule

VERSION: Final = 1
"""Of what other systems send and read."""
FRAME_VERSION: Final = 2
"""Of what Forenote sends to its workers."""
MAX_OBSERVATION_BYTES = 16_000
MAX_FRAME_BYTES = 950_000
"""With its envelope, a frame stays under the 1 MB that brokers take by default."""
SERIES_KEPT = 60_000
"""The same series come again and again, and working out an id takes longer than judging a figure."""
FIRST_DAY, LAST_DAY = periods.from_date(date(1900, 1, 1)), periods.from_date(date(2199, 12, 31))
KNOWN_FROM, KNOWN_TO = datetime(1900, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)

_WITHOUT_NUL = {"pattern": r"^[^\x00]*$"}
"""PostgreSQL cannot store it. `decoding` looks for it once in a whole message, which is five times quicker."""
_Text = Annotated[str, Meta(extra_json_schema=_WITHOUT_NUL)]
_Name = Annotated[str, Meta(min_length=1, max_length=200, extra_json_schema=_WITHOUT_NUL)]
_Short = Annotated[str, Meta(max_length=200, extra_json_schema=_WITHOUT_NUL)]
_Country = Annotated[str, Meta(max_length=2, pattern=r"^[A-Z]{2}$")]
_Instant = Annotated[datetime, Meta(tz=True)]
_Count = Annotated[float, Meta(ge=0, le=MAX_VALUE)]
_Day = Annotated[int, Meta(ge=FIRST_DAY, le=LAST_DAY)]
_Number = Annotated[int, Meta(ge=0, lt=2**31)]
_Offset = Annotated[int, Meta(ge=0, lt=2**62)]
_Microseconds = Annotated[int, Meta(ge=int(KNOWN_FROM.timestamp()) * 10**6, lt=int(KNOWN_TO.timestamp()) * 10**6)]
_PERIOD = r"^(19|20|21)[0-9]{2}(-Q[1-4]|-[0-9]{2}(-[0-9]{2})?)?$"
_Period = Annotated[str, Meta(extra_json_schema={"pattern": _PERIOD})]


@lru_cache(maxsize=4096)
def parse_period(frequency: Frequency, text: str) -> int:
    example = periods.label(frequency, periods.parse("2024-03-04"))
    if periods.frequency_of(text) is not periods.frequency_of(example) or not re.fullmatch(_PERIOD, text):
        raise ValueError(f"period: for the frequency {frequency}, write it like {example}, from 1900 to 2199")
    try:
        return periods.parse(text)
    except ValueError:
        raise ValueError("period: there is no such date") from None


class KafkaMessage(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """Nothing is coerced."""


def _said(description: str) -> Meta:
    return Meta(description=description)


class ObservationMessage(KafkaMessage, kw_only=True):
    """One aggregate figure, sent to the inbox topic with any key and to any partition."""

    version: Annotated[float, Meta(ge=1, le=1, extra_json_schema={"const": 1})]  # Some writers of JSON give 1.0.
    dataset: Annotated[_Name, _said("Your name for this feed. Rules and routes match it as the source.")]
    indicator: Annotated[_Name, _said('What is counted, such as "applications".')]
    frequency: Frequency
    labels: Annotated[
        dict[_Name, _Short],
        Meta(max_length=12),
        _said("With dataset, indicator and frequency, they identify the series. Their order does not matter."),
    ] = {}
    period: Annotated[_Period, _said("2024, 2024-Q3 or 2024-03. 2024-03-04 for a day, or the week from it.")]
    value: Annotated[
        _Count | None, _said("Null for a missing or withheld figure. Over an earlier figure, null withdraws it.")
    ]
    status: Annotated[
        Literal["ok", "partial", "missing", "withheld"] | None,
        _said("By default missing for null, partial for a period that is not over, and otherwise ok."),
    ] = None
    flag: Annotated[_Short, _said('A remark that alerts repeat, such as "provisional".')] = ""
    role: Role = Role.COUNT
    origin: Annotated[
        _Country | None,
        _said("ISO 3166 alpha-2. By default read from a label such as origin, nationality or citizenship."),
    ] = None
    place: Annotated[
        _Country | None, _said("The reporting country. By default read from a label such as destination.")
    ] = None
    total: Annotated[
        bool | None, _said("It sums other series of its dataset. By default true if a label says Total.")
    ] = None
    measure: Annotated[
        Measure, _said("A flow counts people in the period, a stock counts them at its end, and a rate is in percent.")
    ] = Measure.FLOW
    base: Annotated[_Count | None, _said("For a rate, its denominator, such as the number of decisions.")] = None

    def __post_init__(self) -> None:
        parse_period(self.frequency, self.period)
        if self.base is not None and self.measure is not Measure.RATE:
            raise ValueError('base: only a rate has one, so give "measure": "rate"')
        if self.status and (self.value is None) != (self.status in ("missing", "withheld")):
            raise ValueError("value: it is null for the status missing or withheld, and a number otherwise")


class SeriesDescription(KafkaMessage, kw_only=True, omit_defaults=True):
    dataset: _Text
    indicator: _Text
    frequency: Frequency
    labels: tuple[tuple[_Text, _Text], ...] = ()
    role: Role = Role.COUNT
    origin: _Country | None = None
    place: _Country | None = None
    total: bool = False
    new_flow: Annotated[bool, _said("It begins well after the rest of its release.")] = False
    measure: Measure = Measure.FLOW


_Statuses = Annotated[
    list[Literal[0, 1, 2, 3, 4]] | None,
    _said("0 ok, 1 missing, 2 withheld, 3 partial, 4 a zero implied by an absent row. Left out if all are ok."),
]
_Bases = Annotated[list[_Count | None] | None, _said("The denominators of a rate.")]
_SERIES_LIST = {"type": "array", "items": {"$ref": f"#/$defs/{SeriesDescription.__name__}"}}


class Columns(KafkaMessage, kw_only=True):
    """Figures of many series. Every list but the first has one item for each figure."""

    series: Annotated[
        Raw, Meta(extra_json_schema=_SERIES_LIST)
    ]  # Mostly the same text as last time, and not read again.
    rows: Annotated[list[_Number], Meta(min_length=1), _said("The place of its series in series, from 0.")]
    periods: Annotated[list[_Day], _said("The first day of each, counted from 1970-01-01.")]
    values: list[_Count | None]
    statuses: _Statuses = None
    flags: list[_Text] | None = None
    bases: _Bases = None


class _PartOfRelease(KafkaMessage, kw_only=True):
    release: Annotated[_Name, _said("With index, it identifies the frame. A frame that arrives again is ignored.")]
    source: _Text
    known_at: _Instant
    frames: _Number
    index: _Number

    def __post_init__(self) -> None:
        if self.index >= self.frames:
            raise ValueError("index must be below frames")


class _FromInbox(KafkaMessage, kw_only=True):
    inbox: Annotated[_Name, _said("The inbox topic's id.")]
    partition: _Number


class FrameMessage(_PartOfRelease, kw_only=True, tag="frame"):
    """One part of what a source published at one time. Only Forenote writes these."""

    version: Literal[2]
    figures: Annotated[Columns, _said("By series, and then by period.")]


class RelayedMessage(_FromInbox, kw_only=True, tag="relayed"):
    """Figures from the inbox, checked and stamped, on their series' own partition. Only Forenote writes these."""

    version: Literal[2]
    figures: Annotated[Columns, _said("In the order of the inbox.")]
    offsets: Annotated[list[_Offset], _said("The place of each in the inbox partition.")]
    known_at: Annotated[list[_Microseconds], _said("When each arrived, in microseconds from 1970.")]


class SeriesFigures(SeriesDescription, kw_only=True):
    periods: Annotated[
        list[_Day], Meta(min_length=1), _said("The first day of each, counted from 1970-01-01, in rising order.")
    ]
    values: list[_Count | None]
    statuses: _Statuses = None
    flags: list[_Text] | None = None
    bases: _Bases = None


class FrameMessageV1(_PartOfRelease, kw_only=True, tag="frame"):
    """One part of what a source published at one time, as Forenote wrote it before 0.6.0."""

    version: Literal[1]
    series: Annotated[list[SeriesFigures], Meta(min_length=1)]


class Stamped(KafkaMessage, kw_only=True):
    offset: Annotated[_Offset, _said("Its place in the inbox partition.")]
    known_at: _Instant
    observation: ObservationMessage


class RelayedMessageV1(_FromInbox, kw_only=True, tag="relayed"):
    """Inbox messages, checked and stamped, on their series' own partition, as Forenote wrote them before 0.6.0."""

    version: Literal[1]
    observations: list[Stamped]


class EpisodeMessage(KafkaMessage, kw_only=True):
    """One step of an episode, keyed by series id. It is delivered at least once: drop an id that you have seen."""

    version: Literal[1]
    id: str
    episode: str
    series: str
    number: Annotated[int, _said("Its place among the events of its series, from 1.")]
    dataset: str
    indicator: str
    frequency: Frequency
    labels: dict[str, str]
    role: Role
    origin: str | None
    place: str | None
    rule: Rule
    kind: Annotated[Kind, _said("A retraction withdraws its episode's alerts from this period on.")]
    direction: Direction
    level: Level
    period: Annotated[_Period, _said("The period whose figure caused it.")]
    since: _Period
    window: Annotated[int, _said("How many periods, ending at this one, the next four figures cover.")]
    observed: float | None
    expected: float | None
    low: float | None
    high: float | None
    detectors: tuple[str, ...]
    flags: tuple[str, ...]
    cause: Cause | None
    ends: Annotated[bool, _said("The episode is not open after this event.")]
    reason: str
    known_at: _Instant
    doubted: Annotated[bool, _said("Given only for an alert that rests on a possible data error.")] = False
    derived: Annotated[
        bool, _said("Given only for a sum that Forenote derived from other series. Never add it to them.")
    ] = False
    measure: Annotated[
        Literal["stock", "rate"] | None, _said("Given unless it is a flow. The figures are then levels, and no sums.")
    ] = None
    base: Annotated[float | None, _said("Given only for a rate: the denominator of observed.")] = None
    history: Annotated[int, _said("Given only for a young series: the earlier figures that it is compared with.")] = 0


class Reason(StrEnum):
    MALFORMED = "malformed"
    OVERSIZED = "oversized"
    UNKNOWN_VERSION = "unknown_version"
    INVALID = "invalid"


class RejectedMessage(KafkaMessage, kw_only=True):
    """A message that was set aside. Its content is not copied: read it at this topic, partition and offset."""

    version: Literal[1]
    topic: str
    partition: int
    offset: int
    reason: Reason
    detail: str
    set_aside_at: _Instant


PUBLISHED: dict[str, type[KafkaMessage]] = {
    "observation.v1": ObservationMessage,
    "episode.v1": EpisodeMessage,
    "rejected.v1": RejectedMessage,
    "frame.v1": FrameMessageV1,
    "frame.v2": FrameMessage,
    "relayed.v1": RelayedMessageV1,
    "relayed.v2": RelayedMessage,
}


SCHEMAS = Path(__file__).with_name("schemas")


def schema_texts() -> dict[Path, str]:
    texts = {}
    for name, model in PUBLISHED.items():
        parts = msgspec.json.schema(model)["$defs"]
        if Columns.__name__ in parts:
            parts |= msgspec.json.schema(SeriesDescription)["$defs"]
        schema = {"$schema": "https://json-schema.org/draft/2020-12/schema", **parts.pop(model.__name__)}
        texts[SCHEMAS / f"{name}.json"] = json.dumps(schema | {"$defs": parts}, indent=2) + "\n"
    return texts


if __name__ == "__main__":
    for path, text in schema_texts().items():
        path.write_text(text, "utf-8", newline="\n")
