"""Frames and events to bytes."""

from collections.abc import Iterator
from itertools import pairwise

import orjson
from msgspec.structs import fields

from forenote.core import periods
from forenote.core.errors import InputError
from forenote.core.records import Measure, Observations, Release, Series
from forenote.store import bulk
from forenote.store.episodes import Recorded
from forenote.streams.kafka.decoding import MAX_FRAME_BYTES, Refused, observations, series_figures
from forenote.streams.kafka.messages import VERSION, EpisodeMessage

_ENVELOPE_BYTES = 5_000
_EPISODE_FIELDS = fields(EpisodeMessage)


def series_groups(figures: Observations) -> Iterator[list[bytes]]:
    """Each series as JSON, in groups that fit one frame. What a worker would set aside is refused here."""
    group: list[bytes] = []
    checked = []
    room = limit = MAX_FRAME_BYTES - _ENVELOPE_BYTES
    for series, text in zip(figures.series, _series_texts(figures), strict=True):
        try:
            checked.append(series_figures(text))
        except Refused as error:
            raise InputError(f"{series.dataset}, {series.title!r} cannot be published: {error}") from None
        if len(text) >= limit:
            raise InputError(
                f"{series.dataset}, {series.title!r} is too long for one Kafka message. Publish fewer years."
            )
        if len(text) >= room:
            yield group
            group, room = [], limit
        group.append(text)
        room -= len(text) + len(",")
    if group:
        try:
            observations(checked)
        except Refused as error:
            raise InputError(f"{figures.series[0].dataset} cannot be published: {error}") from None
        yield group


def frame(release: Release, index: int, series: list[bytes]) -> bytes:
    """`series` is one of `series_groups`."""
    return orjson.dumps(
        {
            "version": VERSION,
            "type": "frame",
            "release": release.id,
            "source": release.source,
            "known_at": release.known_at.isoformat(),
            "frames": release.frames,
            "index": index,
            "series": [orjson.Fragment(text) for text in series],
        }
    )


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


def _series_texts(figures: Observations) -> Iterator[bytes]:
    days, values = figures.period.tolist(), bulk.nullable(figures.value)
    statuses, flags = figures.status.tolist(), figures.flag.tolist()
    for series, (start, stop) in zip(figures.series, pairwise(figures.bounds.tolist()), strict=True):
        own = slice(start, stop)
        required = {
            "dataset": series.dataset,
            "indicator": series.indicator,
            "frequency": series.frequency,
            "role": series.role,
        }
        optional = {
            "labels": series.labels,
            "origin": series.origin,
            "place": series.place,
            "total": bool(series.total),
            "new_flow": series.new_flow,
            "measure": _unless_flow(series),
            "periods": days[own],
            "values": values[own],
            "statuses": any(statuses[own]) and statuses[own],
            "flags": any(flags[own]) and flags[own],
            "bases": series.measure is Measure.RATE and bulk.nullable(figures.base[own]),
        }
        yield orjson.dumps(required | {key: value for key, value in optional.items() if value})
