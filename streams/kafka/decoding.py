"""Bytes from a topic to messages and frames. Whatever the bytes, the result is right or `Refused`."""

import codecs
from datetime import UTC, datetime
from itertools import chain
from typing import TypeVar

import numpy as np
import orjson
from pydantic import ValidationError

from forenote.core import periods
from forenote.core.errors import InputError
from forenote.core.periods import Frequency
from forenote.core.records import Frame, Observations, Release, Series
from forenote.streams.kafka.messages import (
    VERSION,
    FrameMessage,
    KafkaMessage,
    ObservationMessage,
    Reason,
    RelayedMessage,
)

MAX_OBSERVATION_BYTES = 16_000
MAX_FRAME_BYTES = 950_000
"""With its envelope, a frame stays under the 1 MB that brokers take by default."""

_PROBLEMS_SHOWN = 3
_KNOWN_FROM, _KNOWN_TO = datetime(1900, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)

Model = TypeVar("Model", bound=KafkaMessage)


class Refused(InputError):
    """A message to set aside. The text says why, without repeating a value."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


def observation(value: bytes | None) -> ObservationMessage:
    """A message of the inbox."""
    text = _sized(value, MAX_OBSERVATION_BYTES).removeprefix(codecs.BOM_UTF8)  # .NET's writers add one.
    _outline(text)
    return _validated(ObservationMessage, text)


def internal(value: bytes | None) -> Frame | RelayedMessage:
    """A message of the counts, events or trends topic."""
    text = _sized(value, MAX_FRAME_BYTES)
    kind = _outline(text).get("type")
    if kind == "frame":
        return _frame(_validated(FrameMessage, text))
    if kind == "relayed":
        relayed = _validated(RelayedMessage, text)
        for one in relayed.observations:
            _plausible(one.known_at)
        return relayed
    raise Refused(Reason.INVALID, "only Forenote writes to this topic: send observations to the inbox topic")


def explained(error: ValidationError) -> str:
    """Short and printable, whatever keys the sender made up."""
    lines = []
    for problem in error.errors(include_url=False)[:_PROBLEMS_SHOWN]:
        key = ".".join(str(part)[:40] for part in problem["loc"])
        said = "unknown key" if problem["type"] == "extra_forbidden" else problem["msg"].removeprefix("Value error, ")
        lines.append(f"{key}: {said}" if key else said)
    return "".join(sign if sign.isprintable() else "?" for sign in "; ".join(lines))


def _sized(value: bytes | None, limit: int) -> bytes:
    if not value:
        raise Refused(Reason.MALFORMED, "it is empty")
    if len(value) > limit:
        raise Refused(Reason.OVERSIZED, f"it has {len(value):,} bytes, and the limit on this topic is {limit:,}")
    return value


def _outline(text: bytes) -> dict[str, object]:
    """The version is read first, since nothing else can be said about a message of another one."""
    try:
        outline = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise Refused(Reason.MALFORMED, f"it is not JSON in UTF-8 (at character {error.pos})") from None
    if not isinstance(outline, dict):
        raise Refused(Reason.MALFORMED, "it must be one JSON object")
    if (version := outline.get("version")) != VERSION or isinstance(version, bool):
        raise Refused(Reason.UNKNOWN_VERSION, f'this Forenote reads only messages with "version": {VERSION}')
    return outline


def _validated(model: type[Model], text: bytes) -> Model:
    try:
        return model.model_validate_json(text)
    except ValidationError as error:
        raise Refused(Reason.INVALID, explained(error)) from None


def _plausible(known_at: datetime) -> datetime:
    if not _KNOWN_FROM <= known_at < _KNOWN_TO:
        raise Refused(Reason.INVALID, "known_at: it must lie between 1900 and 2199")
    return known_at


def _frame(message: FrameMessage) -> Frame:
    parts = message.series
    series = [
        Series(
            one.dataset,
            one.indicator,
            one.frequency,
            one.labels,
            one.role,
            one.origin,
            one.place,
            one.total,
            False,
            one.new_flow,
        )
        for one in parts
    ]
    if len({one.id for one in series}) < len(series):
        raise Refused(Reason.INVALID, "series: one of them is given twice")
    figures = Observations(
        tuple(series),
        np.repeat(np.arange(len(parts)), [len(one.periods) for one in parts]),
        np.array(list(chain.from_iterable(one.periods for one in parts)), np.int64),
        np.array(list(chain.from_iterable(one.values for one in parts)), np.float64),
        np.concatenate([one.statuses or np.zeros(len(one.periods)) for one in parts]).astype(np.int8),
        np.array(list(chain.from_iterable(one.flags or [""] * len(one.periods) for one in parts)), object),
    )
    months = figures.period[np.array([one.frequency is Frequency.MONTH for one in series])[figures.row]]
    if (periods.shift(Frequency.MONTH, months, 0) != months).any():
        raise Refused(Reason.INVALID, "periods: a month is given by its first day")
    release = Release(message.release, message.source, _plausible(message.known_at), message.frames)
    return Frame(release, message.index, figures)
