"""Frames and events to bytes."""

from collections.abc import Iterator

import msgspec
import numpy as np
import orjson
from msgspec.structs import fields

from forenote.core import periods
from forenote.core.errors import InputError
from forenote.core.records import Measure, Observations, Release, Series
from forenote.store.episodes import Recorded
from forenote.streams.kafka.decoding import Refused, frame_figures
from forenote.streams.kafka.messages import FRAME_VERSION, MAX_FRAME_BYTES, VERSION, EpisodeMessage, SeriesDescription
from forenote.streams.kafka.singles import Singles

_ENVELOPE_BYTES = 5_000
_EPISODE_FIELDS = fields(EpisodeMessage)


def frame_parts(figures: Observations) -> Iterator[bytes]:
    """The figures as JSON, in parts that each fit one frame. What a worker would set aside is refused here."""
    text = _columns(figures)
    if (fault := _fault(text)) is None:
        yield text
    elif len(figures.series) == 1:
        raise InputError(f"{figures.series[0].dataset}, {figures.series[0].title!r} {fault}")
    else:
        middle = int(figures.bounds[len(figures.series) // 2])
        yield from frame_parts(figures.take(slice(middle)))
        yield from frame_parts(figures.take(slice(middle, None)))


def frame(release: Release, index: int, figures: bytes) -> bytes:
    """`figures` is one of `frame_parts`."""
    return orjson.dumps(
        {
            "version": FRAME_VERSION,
            "type": "frame",
            "release": release.id,
            "source": release.source,
            "known_at": release.known_at.isoformat(),
            "frames": release.frames,
            "index": index,
            "figures": orjson.Fragment(figures),
        }
    )


def relayed(inbox_id: str, partition: int, figures: Singles) -> Iterator[bytes]:
    """In as many messages as they need."""
    text = orjson.dumps(
        {
            "version": FRAME_VERSION,
            "type": "relayed",
            "inbox": inbox_id,
            "partition": partition,
            "figures": orjson.Fragment(_columns(figures)),
            "offsets": figures.offset.tolist(),
            "known_at": figures.known_at.tolist(),
        }
    )
    if len(text) <= MAX_FRAME_BYTES:
        yield text
    else:
        yield from relayed(inbox_id, partition, figures.take(slice(len(figures) // 2)))
        yield from relayed(inbox_id, partition, figures.take(slice(len(figures) // 2, None)))


def episode(recorded: Recorded) -> bytes:
    event, series = recorded.event, recorded.event.series
    values = event.plain() | {
        "version": VERSION,
        "id": event.id,
        "series": series.id,
        **{name: getattr(series, name) for name in ("dataset", "indicator", "frequency", "role", "origin", "place")},
        "labels": dict(series.labels),
        "period": periods.label(series.frequency, event.period),
        "since": periods.label(series.frequency, event.since),
        "known_at": recorded.known_at,
    }
    # Optional keys are given only where they are true, for readers that check messages against the first schema.
    values |= {"derived": series.derived, "measure": _unless_flow(series)}
    return orjson.dumps(
        {field.name: values[field.name] for field in _EPISODE_FIELDS if field.required or values[field.name]}
    )


def _unless_flow(series: Series) -> Measure | None:
    return None if series.measure is Measure.FLOW else series.measure


def _fault(figures: bytes) -> str | None:
    if len(figures) > MAX_FRAME_BYTES - _ENVELOPE_BYTES:
        return "is too long for one Kafka message. Publish fewer years."
    try:
        frame_figures(figures)
    except Refused as error:
        return f"cannot be published: {error}"
    return None


def _columns(figures: Observations | Singles) -> bytes:
    """orjson writes NaN as null."""
    series = [
        SeriesDescription(
            dataset=member.dataset, indicator=member.indicator, frequency=member.frequency, labels=member.labels,
            role=member.role, origin=member.origin, place=member.place, total=bool(member.total),
            new_flow=bool(member.new_flow), measure=member.measure,
        )
        for member in figures.series
    ]  # fmt: skip
    flags = figures.flag.tolist()
    columns = {
        "series": orjson.Fragment(msgspec.json.encode(series, enc_hook=str)),  # Labels may be NumPy's texts.
        "rows": figures.row.tolist(),
        "periods": figures.period.tolist(),
        "values": figures.value.tolist(),
        "statuses": figures.status.tolist() if figures.status.any() else None,
        "flags": flags if any(flags) else None,
        "bases": None if np.isnan(figures.base).all() else figures.base.tolist(),
    }
    return orjson.dumps({name: column for name, column in columns.items() if column is not None})
