"""Bytes from a topic to messages and frames. Whatever the bytes, the result is right or `Refused`."""

import codecs
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache
from itertools import accumulate
from typing import TypeVar

import numpy as np
import orjson
from pydantic import ValidationError

from forenote.core import periods
from forenote.core.errors import InputError
from forenote.core.periods import Frequency
from forenote.core.records import Frame, Observations, Release, Series, Status
from forenote.streams.kafka.messages import (
    VERSION,
    FrameMessage,
    KafkaMessage,
    ObservationMessage,
    Reason,
    RelayedMessage,
    SeriesFigures,
)

MAX_OBSERVATION_BYTES = 16_000
MAX_FRAME_BYTES = 950_000
"""With its envelope, a frame stays under the 1 MB that brokers take by default."""
SERIES_KEPT = 60_000

_PROBLEMS_SHOWN = 3
_KNOWN_FROM, _KNOWN_TO = datetime(1900, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)
_UNEQUAL = "periods, values, statuses and flags must be equally long"
_series = lru_cache(maxsize=SERIES_KEPT)(Series)
"""Releases bring the same series again and again, and working out an id takes longer than judging a figure."""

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
        message = _validated(FrameMessage, text)
        release = Release(message.release, message.source, _plausible(message.known_at), message.frames)
        return Frame(release, message.index, observations(message.series))
    if kind == "relayed":
        relayed = _validated(RelayedMessage, text)
        for known_at in {one.known_at for one in relayed.observations}:
            _plausible(known_at)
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


def observations(parts: Sequence[SeriesFigures]) -> Observations:
    """What the lists must have in common is checked here, on all the series at once."""
    series = tuple(
        _series(one.dataset, one.indicator, one.frequency, one.labels, one.role, one.origin, one.place, one.total,
                False, one.new_flow)
        for one in parts
    )  # fmt: skip
    if len({one.id for one in series}) < len(series):
        raise Refused(Reason.INVALID, "series: one of them is given twice")
    sizes = [len(one.periods) for one in parts]
    row = np.repeat(np.arange(len(parts)), sizes)
    status, flag = np.zeros(len(row), np.int8), np.full(len(row), "", object)
    for one, size, stop in zip(parts, sizes, accumulate(sizes), strict=True):
        if len(one.values) != size:
            raise Refused(Reason.INVALID, _UNEQUAL)
        if one.statuses is not None or one.flags is not None:
            for given, column in ((one.statuses, status), (one.flags, flag)):
                if given is not None and len(given) != size:
                    raise Refused(Reason.INVALID, _UNEQUAL)
                if given:
                    column[stop - size : stop] = given
    period = np.array([day for one in parts for day in one.periods], np.int64)
    value = np.array([figure for one in parts for figure in one.values], np.float64)
    if ((np.diff(period) <= 0) & (np.diff(row) == 0)).any():
        raise Refused(Reason.INVALID, "periods must rise")
    if (np.isnan(value) != np.isin(status, (Status.MISSING, Status.WITHHELD))).any():
        raise Refused(Reason.INVALID, "a value is null if its status is missing or withheld, and only then")
    months = period[np.array([one.frequency is Frequency.MONTH for one in series])[row]]
    if (periods.shift(Frequency.MONTH, months, 0) != months).any():
        raise Refused(Reason.INVALID, "periods: a month is given by its first day")
    return Observations(series, row, period, value, status, flag)
