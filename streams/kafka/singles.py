"""The inbox's single figures as columns, from their messages to the frames in which they are judged."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta, timezone, tzinfo
from functools import lru_cache
from operator import attrgetter
from typing import Any, TypeVar
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray

from forenote.core import periods, vocabulary
from forenote.core.periods import Days, Frequency
from forenote.core.records import (
    Bools,
    Floats,
    Frame,
    Ints,
    Measure,
    Observations,
    Release,
    Role,
    Series,
    Status,
    numbered,
)
from forenote.ingest.tables import labels as table_labels
from forenote.store import instant
from forenote.streams.kafka.messages import SERIES_KEPT, ObservationMessage, parse_period

_EARLIEST_ZONE = timezone(timedelta(hours=14))
"""The sender's time zone is unknown. A day has begun once it has anywhere."""
_SAME_MOMENT, _MINUTE = 2_000_000, 60_000_000
"""In microseconds."""

_DESCRIPTION = attrgetter("dataset", "indicator", "frequency", "role", "origin", "place", "total", "measure")
_UNSAID = -1
_STATUSES = {None: _UNSAID} | {status.text: status.value for status in Status}

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True, eq=False)
class Singles:
    """Like `Observations`, but in the order of the inbox, where a period may come more than once."""

    series: tuple[Series, ...]
    """One that is described in two ways is here twice."""
    row: Ints
    period: Days
    value: Floats
    status: NDArray[np.int8]
    flag: NDArray[np.object_]
    base: Floats
    offset: Ints
    """Of its message in the inbox."""
    known_at: Ints
    """In microseconds from 1970."""

    @classmethod
    def read(
        cls, messages: Sequence[ObservationMessage], offsets: Sequence[int], known_at: Sequence[int], zone: tzinfo
    ) -> "Singles":
        """A period is over once it is in the monitor's time zone."""
        numbers: dict[tuple[object, ...], int] = {}
        keys = ((_DESCRIPTION(message), *message.labels.items()) for message in messages)
        row = np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)
        series = tuple(_described(*key) for key in numbers)
        frequencies = [message.frequency for message in messages]
        period = list(map(parse_period, frequencies, [message.period for message in messages]))
        value, times = np.array([message.value for message in messages], np.float64), np.array(known_at, np.int64)
        running = np.array(list(map(periods.after, frequencies, period)), np.int64) > _days(times, zone)
        said = np.array([_STATUSES[message.status] for message in messages], np.int8)
        status = np.select(
            [said != _UNSAID, np.isnan(value), running], [said, Status.MISSING, Status.PARTIAL], Status.OK
        )
        flag = np.array([message.flag for message in messages], object)
        base = np.array([np.nan if message.base is None else message.base for message in messages], np.float64)
        columns = np.array(period, np.int64), value, status.astype(np.int8), flag, base
        return cls(series, row, *columns, np.array(offsets, np.int64), times)

    @classmethod
    def concat(cls, parts: Sequence["Singles"]) -> "Singles":
        starts = np.cumsum([0, *(len(part.series) for part in parts)])
        row = np.concatenate([part.row + start for part, start in zip(parts, starts, strict=False)])
        columns = map(np.concatenate, zip(*(part._columns for part in parts), strict=True))
        return cls(tuple(series for part in parts for series in part.series), row, *columns)

    def __len__(self) -> int:
        return len(self.row)

    @property
    def early(self) -> Bools:
        """Those whose period has not begun. Stored, one would make every true figure up to it a late one."""
        return self.period > _days(self.known_at, _EARLIEST_ZONE)

    def take(self, which: Bools | slice) -> "Singles":
        """Some of the figures, with their series in the order in which they first come."""
        used, first, row = np.unique(self.row[which], return_index=True, return_inverse=True)
        order = np.argsort(first)
        series = tuple([self.series[at] for at in used[order].tolist()])
        return Singles(series, np.argsort(order)[row], *(column[which] for column in self._columns))

    def by(self, key: Callable[[Series], Key]) -> dict[Key, "Singles"]:
        """Taken apart by something that follows from the series."""
        keys = [key(series) for series in self.series]
        number = numbered(keys)[self.row]
        return {name: self.take(number == at) for at, name in enumerate(dict.fromkeys(keys))}

    def frames(self) -> Iterator[Frame]:
        """As few frames as give the same decisions as one frame for each figure."""
        for dataset, own in self.by(attrgetter("dataset")).items():
            for run in map(own.take, own._runs()):
                release = Release(uuid4().hex, dataset, instant(int(run.known_at.max())), frames=0)
                columns = run.period, run.value, run.status, run.flag, run.base
                yield Frame(release, 0, Observations.build(run.series, run.row, *columns))

    def _runs(self) -> Iterator[slice]:
        """A revision or a late figure starts a new frame.

        So does a figure that came over two seconds after the frame's first, since a frame has one time at which it
        became known.
        """
        number = numbered(series.id for series in self.series)[self.row]
        order = np.argsort(number, kind="stable")
        back = (np.diff(number[order]) == 0) & (np.diff(self.period[order]) <= 0)
        overtaken = np.full(len(self), -1)  # Where a figure goes back, the place of its series' one before it.
        overtaken[order[1:][back]] = order[:-1][back]
        times, start = self.known_at, 0
        for at in np.flatnonzero((overtaken >= 0) | (np.diff(times, prepend=times[0]) != 0)).tolist():
            if overtaken[at] >= start or abs(times[at] - times[start]) > _SAME_MOMENT:
                yield slice(start, at)
                start = at
        yield slice(start, None)

    @property
    def _columns(self) -> tuple[NDArray[Any], ...]:
        return self.period, self.value, self.status, self.flag, self.base, self.offset, self.known_at


def _days(times: Ints, zone: tzinfo) -> Days:
    """The date there at each of these times."""
    minutes, at = np.unique(times // _MINUTE, return_inverse=True)
    days = [periods.from_date(instant(minute * _MINUTE).astimezone(zone).date()) for minute in minutes.tolist()]
    return np.array(days, np.int64)[at]


@lru_cache(maxsize=SERIES_KEPT)
def _described(
    description: tuple[str, str, Frequency, Role, str | None, str | None, bool | None, Measure],
    *labels: tuple[str, str],
) -> Series:
    """What the message leaves unsaid is read from its labels, as from a table's columns."""
    dataset, indicator, frequency, role, origin, place, total, measure = description
    key = Series(dataset, indicator, frequency, labels, measure=measure)
    guessed = table_labels.describe([key])[0]
    total = any(vocabulary.is_total(label) for _, label in labels) if total is None else total
    return replace(key, role=role, origin=origin or guessed.origin, place=place or guessed.place, total=total)
