"""Bytes from a topic to messages and frames. Whatever the bytes, the result is right or `Refused`."""

import codecs
import re
from collections.abc import Sequence
from datetime import datetime, tzinfo
from functools import lru_cache
from itertools import repeat
from operator import attrgetter
from typing import Any, NamedTuple, TypeVar

import numpy as np
import orjson
from msgspec import DecodeError, Raw
from msgspec.json import Decoder
from numpy.typing import NDArray

from forenote.core import periods
from forenote.core.errors import InputError
from forenote.core.periods import Days
from forenote.core.records import Floats, Frame, Ints, Observations, Release, Series, Status
from forenote.store import microseconds
from forenote.streams.kafka.messages import (
    FRAME_VERSION,
    KNOWN_FROM,
    KNOWN_TO,
    MAX_FRAME_BYTES,
    MAX_OBSERVATION_BYTES,
    SERIES_KEPT,
    VERSION,
    Columns,
    FrameMessage,
    FrameMessageV1,
    ObservationMessage,
    Reason,
    RelayedMessage,
    RelayedMessageV1,
    SeriesDescription,
    SeriesFigures,
)
from forenote.streams.kafka.singles import Singles

NOT_BEGUN = "period: it has not begun yet"

_DETAIL_LENGTH = 300
_LISTS_KEPT = 64
_NUL = re.compile(rb"(?<!\\)(?:\\\\)*\\u0000")
_OBSERVATIONS, _COLUMNS, _SERIES = Decoder(ObservationMessage), Decoder(Columns), Decoder(list[SeriesDescription])
_Internal = FrameMessage | FrameMessageV1 | RelayedMessage | RelayedMessageV1
_INTERNAL: dict[int, Decoder[_Internal]] = {
    1: Decoder(FrameMessageV1 | RelayedMessageV1),
    FRAME_VERSION: Decoder(FrameMessage | RelayedMessage),
}
_UNEQUAL = "the lists that have an item for each figure must be equally long"
_series = lru_cache(maxsize=SERIES_KEPT)(Series)

Model = TypeVar("Model")


class Relayed(NamedTuple):
    source: tuple[str, int]
    """The inbox's id and partition."""
    figures: Singles


class Refused(InputError):
    """A message to set aside. The text says why, without repeating a value."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


def observation(value: bytes | None) -> ObservationMessage:
    """A message of the inbox."""
    text = _sized(value, MAX_OBSERVATION_BYTES).removeprefix(codecs.BOM_UTF8)  # .NET's writers add one.
    try:
        return _decoded(_OBSERVATIONS, text)
    except Refused:
        _outline(text, [VERSION])
        raise


def internal(value: bytes | None, zone: tzinfo) -> Frame | Relayed:
    """A message of the counts, events or trends topic."""
    message = _internal(_sized(value, MAX_FRAME_BYTES))
    if isinstance(message, RelayedMessageV1):
        stamped = message.observations
        times = [microseconds(_plausible(each.known_at)) for each in stamped]
        figures = Singles.read([each.observation for each in stamped], [each.offset for each in stamped], times, zone)
        return _relayed(message, figures)
    if isinstance(message, RelayedMessage):
        if not len(message.offsets) == len(message.known_at) == len(message.figures.rows):
            raise Refused(Reason.INVALID, _UNEQUAL)
        stamps = np.array(message.offsets, np.int64), np.array(message.known_at, np.int64)
        series = _listed(bytes(message.figures.series))
        return _relayed(message, Singles(series, *_arrays(series, message.figures), *stamps))
    release = Release(message.release, message.source, _plausible(message.known_at), message.frames)
    if isinstance(message, FrameMessageV1):
        return Frame(release, message.index, _table(_described(message.series), _as_columns(message.series)))
    return Frame(release, message.index, _table(_listed(bytes(message.figures.series)), message.figures))


def frame_figures(text: bytes) -> Observations:
    """That part of a frame alone."""
    columns = _decoded(_COLUMNS, text)
    return _table(_listed(bytes(columns.series)), columns)


def _internal(text: bytes) -> _Internal:
    try:
        return _decoded(_INTERNAL[FRAME_VERSION], text)
    except Refused:
        outline = _outline(text, list(_INTERNAL))
    if outline.get("type") not in ("frame", "relayed"):
        raise Refused(Reason.INVALID, "only Forenote writes to this topic: send observations to the inbox topic")
    return _decoded(_INTERNAL[outline["version"]], text)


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
        raise Refused(Reason.INVALID, _explained(error)) from None
    if b"\\" in text and _NUL.search(text):
        raise Refused(Reason.INVALID, "its labels and other texts must not hold the character NUL")
    return message


def _outline(text: bytes, versions: Sequence[int]) -> dict[str, Any]:
    """These faults are named first, since nothing else can be said about such a message."""
    try:
        outline = orjson.loads(text)
    except orjson.JSONDecodeError as error:
        raise Refused(Reason.MALFORMED, f"it is not JSON in UTF-8 (at character {error.pos})") from None
    if not isinstance(outline, dict):
        raise Refused(Reason.MALFORMED, "it must be one JSON object")
    if (version := outline.get("version")) not in versions or isinstance(version, bool):
        known = " or ".join(map(str, versions))
        raise Refused(Reason.UNKNOWN_VERSION, f'this Forenote reads only messages with "version": {known}')
    return outline


def _explained(error: Exception) -> str:
    """Short and printable, whatever keys the sender made up. It repeats no value, which may be about a person."""
    said, key = re.fullmatch(r"(.*?)(?: - at (?:`key` in )?`\$\.?([^`]*)`)?", str(error), re.DOTALL).groups()  # type: ignore[union-attr]
    if said.startswith("Invalid enum value"):
        said = "it is none of the values that the schema lists"
    elif unknown := re.match(r"Object contains unknown field `(.{0,40})", said, re.DOTALL):
        said = f"{unknown[1].removesuffix('`')}: unknown key"
    text = f"{key}: {said}" if key else said
    return "".join(sign if sign.isprintable() else "?" for sign in text[:_DETAIL_LENGTH].replace("`", ""))


def _plausible(known_at: datetime) -> datetime:
    if not KNOWN_FROM <= known_at < KNOWN_TO:
        raise Refused(Reason.INVALID, "known_at: it must lie between 1900 and 2199")
    return known_at


def _relayed(message: RelayedMessage | RelayedMessageV1, figures: Singles) -> Relayed:
    if figures.early.any():
        raise Refused(Reason.INVALID, NOT_BEGUN)
    return Relayed((message.inbox, message.partition), figures)


@lru_cache(maxsize=_LISTS_KEPT)
def _listed(text: bytes) -> tuple[Series, ...]:
    """A source's frames hold the same series release after release."""
    return _described(_decoded(_SERIES, text))


def _described(parts: Sequence[SeriesDescription]) -> tuple[Series, ...]:
    return tuple(
        _series(part.dataset, part.indicator, part.frequency, part.labels, part.role, part.origin, part.place,
                part.total, False, part.new_flow, part.measure)
        for part in parts
    )  # fmt: skip


def _as_columns(parts: Sequence[SeriesFigures]) -> Columns:
    """Those of a frame of version 1, less its series."""
    joined: dict[str, list[Any]] = {}
    for name, unsaid in {"periods": None, "values": None, "statuses": 0, "flags": "", "bases": None}.items():
        joined[name] = []
        for part in parts:
            if (given := getattr(part, name)) is not None and len(given) != len(part.periods):
                raise Refused(Reason.INVALID, _UNEQUAL)
            joined[name] += given or repeat(unsaid, len(part.periods))
    return Columns(series=Raw(), rows=[at for at, part in enumerate(parts) for _ in part.periods], **joined)


def _arrays(
    series: Sequence[Series], columns: Columns
) -> tuple[Ints, Days, Floats, NDArray[np.int8], NDArray[np.object_], Floats]:
    """In the order of the fields of `Observations`."""
    size = len(columns.rows)
    others = columns.periods, columns.values, columns.statuses, columns.flags, columns.bases
    if any(given is not None and len(given) != size for given in others):
        raise Refused(Reason.INVALID, _UNEQUAL)
    row, period = np.array(columns.rows, np.int64), np.array(columns.periods, np.int64)
    value = np.array(columns.values, np.float64)
    status = np.array(columns.statuses, np.int8) if columns.statuses else np.zeros(size, np.int8)
    flag = np.array(columns.flags, object) if columns.flags else np.full(size, "", object)
    base = np.array(columns.bases, np.float64) if columns.bases else np.full(size, np.nan)
    if row.max() >= len(series) or not np.bincount(row, minlength=len(series)).all():
        raise Refused(Reason.INVALID, "rows: each figure must have a series, and each series a figure")
    if (np.isnan(value) != ((status == Status.MISSING) | (status == Status.WITHHELD))).any():
        raise Refused(Reason.INVALID, "a value is null if its status is missing or withheld, and only then")
    frequencies = [member.frequency for member in series]
    for frequency in filter(attrgetter("months"), set(frequencies)):
        own = period[np.array([each is frequency for each in frequencies])[row]]
        if (periods.shift(frequency, own, 0) != own).any():
            raise Refused(Reason.INVALID, f"periods: a {frequency} is given by its first day")
    return row, period, value, status, flag, base


def _table(series: tuple[Series, ...], columns: Columns) -> Observations:
    row, period, value, status, flag, base = _arrays(series, columns)
    if (np.diff((row << 32) + period) <= 0).any():
        raise Refused(Reason.INVALID, "periods must rise, series by series")
    table = Observations(series, row, period, value, status, flag, base[:0] if np.isnan(base).all() else base)
    if len(set(table.ids)) < len(series):
        raise Refused(Reason.INVALID, "series: one of them is given twice")
    return table
