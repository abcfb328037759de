"""Bytes from a topic to messages and frames. Whatever the bytes, the result is right or `Refused`."""

import codecs
import re
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import lru_cache
from itertools import accumulate
from typing import TypeVar

import numpy as np
import orjson
from msgspec import DecodeError
from msgspec.json import Decoder

from forenote.core import periods
from forenote.core.errors import InputError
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

_DETAIL_LENGTH = 300
_NUL = re.compile(rb"(?<!\\)(?:\\\\)*\\u0000")
_OBSERVATIONS, _SERIES = Decoder(ObservationMessage), Decoder(SeriesFigures)
_INTERNAL = Decoder(FrameMessage | RelayedMessage)
_KNOWN_FROM, _KNOWN_TO = datetime(1900, 1, 1, tzinfo=UTC), datetime(2200, 1, 1, tzinfo=UTC)
_UNEQUAL = "periods, values, statuses, flags and bases must be equally long"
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
    return _decoded(_OBSERVATIONS, text)


def internal(value: bytes | None) -> Frame | RelayedMessage:
    """A message of the counts, events or trends topic."""
    message: FrameMessage | RelayedMessage = _decoded(_INTERNAL, _sized(value, MAX_FRAME_BYTES))
    if isinstance(message, FrameMessage):
        release = Release(message.release, message.source, plausible(message.known_at), message.frames)
        return Frame(release, message.index, observations(message.series))
    return message


def series_figures(text: bytes) -> SeriesFigures:
    return _decoded(_SERIES, text)


def _sized(value: bytes | None, limit: int) -> bytes:
    if not value:
        raise Refused(Reason.MALFORMED, "it is empty")
    if len(value) > limit:
        raise Refused(Reason.OVERSIZED, f"it has {len(value):,} bytes, and the limit on this topic is {limit:,}")
    return value


def _decoded(decoder: Decoder[Model], text: bytes) -> Model:
    try:
        message = decoder.decode(text)
    except (DecodeError, UnicodeDecodeError, RecursionError) as error:
        if decoder is not _SERIES:
            _check_outline(text, internal=decoder is _INTERNAL)
        raise Refused(Reason.INVALID, _explained(error)) from None
    if b"\\u0000" in text and _NUL.search(text):
        raise Refused(Reason.INVALID, "its labels and other texts must not hold the character NUL")
    return message


def _check_outline(text: bytes, internal: bool) -> None:
    """These faults are named first, since nothing else can be said about such a message."""
    try:
        outline = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise Refused(Reason.MALFORMED, f"it is not JSON in UTF-8 (at character {error.pos})") from None
    if not isinstance(outline, dict):
        raise Refused(Reason.MALFORMED, "it must be one JSON object")
    if (version := outline.get("version")) != VERSION or isinstance(version, bool):
        raise Refused(Reason.UNKNOWN_VERSION, f'this Forenote reads only messages with "version": {VERSION}')
    if internal and outline.get("type") not in ("frame", "relayed"):
        raise Refused(Reason.INVALID, "only Forenote writes to this topic: send observations to the inbox topic")


def _explained(error: Exception) -> str:
    """Short and printable, whatever keys the sender made up. It repeats no value, which may be about a person."""
    said, key = re.fullmatch(r"(.*?)(?: - at (?:`key` in )?`\$\.?([^`]*)`)?", str(error), re.DOTALL).groups()  # type: ignore[union-attr]
    if said.startswith("Invalid enum value"):
        said = "it is none of the values that the schema lists"
    elif unknown := re.match(r"Object contains unknown field `(.{0,40})", said, re.DOTALL):
        said = f"{unknown[1].removesuffix('`')}: unknown key"
    text = f"{key}: {said}" if key else said
    return "".join(sign if sign.isprintable() else "?" for sign in text[:_DETAIL_LENGTH].replace("`", ""))


def plausible(known_at: datetime) -> datetime:
    if not _KNOWN_FROM <= known_at < _KNOWN_TO:
        raise Refused(Reason.INVALID, "known_at: it must lie between 1900 and 2199")
    return known_at


def observations(parts: Sequence[SeriesFigures]) -> Observations:
    """What the lists must have in common is checked here, on all the series at once."""
    series = tuple(
        _series(part.dataset, part.indicator, part.frequency, part.labels, part.role, part.origin,
                part.place, part.total,
                False, part.new_flow, part.measure)
        for part in parts
    )  # fmt: skip
    sizes = [len(part.periods) for part in parts]
    row = np.repeat(np.arange(len(parts)), sizes)
    status, flag = np.zeros(len(row), np.int8), np.full(len(row), "", object)
    base = np.full(len(row) if any(figures.bases for figures in parts) else 0, np.nan)
    for figures, size, stop in zip(parts, sizes, accumulate(sizes), strict=True):
        if len(figures.values) != size:
            raise Refused(Reason.INVALID, _UNEQUAL)
        if figures.statuses is not None or figures.flags is not None or figures.bases is not None:
            for given, column in ((figures.statuses, status), (figures.flags, flag), (figures.bases, base)):
                if given is not None and len(given) != size:
                    raise Refused(Reason.INVALID, _UNEQUAL)
                if given:
                    column[stop - size : stop] = np.array(given, column.dtype)
    period = np.array([day for part in parts for day in part.periods], np.int64)
    value = np.array([figure for part in parts for figure in part.values], np.float64)
    if ((np.diff(period) <= 0) & (np.diff(row) == 0)).any():
        raise Refused(Reason.INVALID, "periods must rise")
    if (np.isnan(value) != ((status == Status.MISSING) | (status == Status.WITHHELD))).any():
        raise Refused(Reason.INVALID, "a value is null if its status is missing or withheld, and only then")
    table = Observations(series, row, period, value, status, flag, base)
    if len(set(table.ids)) < len(series):
        raise Refused(Reason.INVALID, "series: one of them is given twice")
    for (_, frequency, _), own in table.families.items():
        if frequency.months and (periods.shift(frequency, period, 0) != period)[own[row]].any():
            raise Refused(Reason.INVALID, f"periods: a {frequency} is given by its first day")
    return table
