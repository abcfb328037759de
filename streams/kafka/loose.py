"""Single observations from the inbox, and how they join into frames."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta, tzinfo
from functools import lru_cache
from typing import NamedTuple
from uuid import uuid4

import numpy as np

from forenote.core import periods, vocabulary
from forenote.core.periods import Frequency
from forenote.core.records import Frame, Observations, Release, Role, Series, Status
from forenote.ingest.tables import labels as table_labels
from forenote.streams.kafka.decoding import Refused
from forenote.streams.kafka.messages import ObservationMessage, Reason

_EARLIEST_ZONE = timedelta(hours=14)
"""The sender's time zone is unknown. A day has begun once it has anywhere."""
_SAME_MOMENT = timedelta(seconds=2)


class Loose(NamedTuple):
    series: Series
    period: int
    value: float
    status: Status
    flag: str
    known_at: datetime


def figure(message: ObservationMessage, known_at: datetime, zone: tzinfo = UTC) -> Loose:
    """A period is over once it is in the monitor's time zone."""
    period, (today, latest_today) = _parsed(message.period), _dates(known_at, zone)
    if period > latest_today:
        # Stored, it would make every true figure up to that date a late one.
        raise Refused(Reason.INVALID, "period: it has not begun yet")
    if message.status:
        status = Status[message.status.upper()]
    elif message.value is None:
        status = Status.MISSING
    else:
        status = Status.PARTIAL if _following(message.frequency, period) > today else Status.OK
    key = Series(message.dataset, message.indicator, message.frequency, tuple(message.labels.items()))
    series = _described(key, message.role, message.origin, message.place, message.total)
    return Loose(series, period, np.nan if message.value is None else message.value, status, message.flag, known_at)


def frames(figures: Sequence[Loose]) -> Iterator[Frame]:
    """As few frames as give the same decisions as one frame for each figure.

    A revision or a late figure starts a new frame. So does a figure that came over two seconds after the frame's
    first, since a frame has one time at which it became known.
    """
    by_source: dict[str, list[Loose]] = {}
    for one in figures:
        by_source.setdefault(one.series.dataset, []).append(one)
    for own in by_source.values():
        run: list[Loose] = []
        last: dict[str, int] = {}
        for one in own:
            previous = last.get(one.series.id)
            backwards = previous is not None and one.period <= previous
            if backwards or (run and abs(one.known_at - run[0].known_at) > _SAME_MOMENT):
                yield _frame(run)
                run, last = [], {}
            run.append(one)
            last[one.series.id] = one.period
        yield _frame(run)


def _frame(run: Sequence[Loose]) -> Frame:
    series, period, value, status, flag, known_at = zip(*run, strict=True)
    release = Release(uuid4().hex, series[0].dataset, max(known_at), frames=0)
    return Frame(release, 0, Observations.build(series, np.arange(len(run)), period, value, status, flag))


_parsed = lru_cache(maxsize=4096)(periods.parse)


@lru_cache(maxsize=256)
def _dates(instant: datetime, zone: tzinfo) -> tuple[int, int]:
    """The day that it is in the zone, and the latest that it is anywhere."""
    here, anywhere = instant.astimezone(zone), instant.astimezone(UTC) + _EARLIEST_ZONE
    return periods.from_date(here.date()), periods.from_date(anywhere.date())


@lru_cache(maxsize=4096)
def _following(frequency: Frequency, period: int) -> int:
    return periods.after(frequency, period)


@lru_cache(maxsize=50_000)
def _described(key: Series, role: Role, origin: str | None, place: str | None, total: bool | None) -> Series:
    """What the message leaves unsaid is read from its labels, as from a table's columns."""
    guessed = table_labels.describe([key])[0]
    total = any(vocabulary.is_total(label) for _, label in key.labels) if total is None else total
    return replace(key, role=role, origin=origin or guessed.origin, place=place or guessed.place, total=total)
