"""What sources do with readings before they yield them."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Measure, Observations, Series, Status, digest
from forenote.ingest.reading import Reading
from forenote.ingest.tables.loading import count_of, is_plain_text
from forenote.ingest.tables.long_periods import YEAR_TYPE, end_of_year

_LINE_BYTES = 10_000


@dataclass(frozen=True)
class TextEnd:
    """How a file ends, which shows the gate whether it was cut off. A workbook has no lines."""

    lines: int = 0
    last_line: str = ""
    line_before: str = ""
    open_ended: bool = False
    """The last line has no end, which is either its writer's habit or a cut."""

    @classmethod
    def of(cls, data: bytes, has_cases: bool = False) -> "TextEnd":
        """It is stored, so it has no line of a file whose rows are cases."""
        if not is_plain_text(data):
            return cls()
        tail = data[-_LINE_BYTES:].replace(b"\0", b"").decode("latin-1")
        *_, before, last = ["", *re.split(r"\r\n?|\n", tail.rstrip("\r\n"))]
        closed = tail.endswith("\n" if "\r\n" in tail else ("\n", "\r"))  # A cut can fall between the two.
        last, before = ("", "") if has_cases else (last, before)
        return cls(count_of(b"\n", data) or count_of(b"\r", data), last, before, not closed)


@dataclass(frozen=True)
class SourceTable:
    """One table of a source as it stands now. The gate compares it with its last accepted version."""

    name: str
    """Empty where the source has no other."""
    figures: Observations
    rejects: int = 0
    end: TextEnd = TextEnd()
    others_closed: bool = False
    """The source's other files all end their last line."""
    restored: bool = False
    """It is, byte for byte, an earlier file that a later one had replaced."""
    untouched: bool = False
    """It is read again only because the settings or Forenote changed."""
    unread: frozenset[int | None] = frozenset()
    """The periods of its rejected cells. None stands for one that is not known."""
    rank: int = 0
    """Of a file in its folder. Where files overlap, the higher one counts."""
    inherited: bool = False
    """Its figures were stored before there was a log of releases, and it has not changed since."""

    @classmethod
    def of(cls, name: str, reading: Reading, **more: Any) -> "SourceTable":
        unread = frozenset(reject.period for reject in reading.rejects)
        return cls(name, reading.observations, len(reading.rejects), unread=unread, **more)


@dataclass(frozen=True)
class FileReading(Reading):
    """A reading that says which files it came from."""

    tables: tuple[SourceTable, ...] = ()
    """Those that changed."""
    names: tuple[str, ...] = ("",)
    """All that are there."""


def merged(readings: Sequence[Reading], notes: Sequence[str] = ()) -> Reading:
    """One release from several replies. Where two have a figure, the later one stays."""
    return Reading(
        Observations.concat(reading.observations for reading in readings),
        tuple(reject for reading in readings for reject in reading.rejects),
        tuple(dict.fromkeys([*(note for reading in readings for note in reading.notes), *notes])),
        next((reading.credit for reading in readings), ""),
        max((reading.published_at for reading in readings if reading.published_at), default=None),
    )


def has_changed(memory: dict[str, Any], reading: Reading, key: str = "figures") -> bool:
    """It differs from the last reading that was asked about under this key."""
    table = reading.observations
    numbers = np.concatenate([table.row, table.period, table.value, table.status]).tobytes()
    texts = table.ids, table.flag.tolist(), [reject.reason for reject in reading.rejects]
    if measures := [series.measure for series in table.series if series.measure is not Measure.FLOW]:
        numbers += table.base.tobytes() + "".join(measures).encode()
    content = digest(*texts, hashlib.sha256(numbers).hexdigest())
    before, memory[key] = memory.get(key), content
    return content != before


def running_as_partial(reading: Reading, now: datetime, begun_only: bool = False) -> Reading:
    """A live table has figures for periods that are not over. No zero is implied for those.

    With `begun_only`, a table that reaches into the future stays as it is, since it is a scenario or has a slip.
    """
    table, today = reading.observations, periods.from_date(now.date())
    if begun_only and (table.period[table.value > 0] > today).any():
        return reading
    running = np.zeros(len(table), bool)
    for frequency, year_type in set(kinds := [(series.frequency, _year_type(series)) for series in table.series]):
        alike = np.array([kind == (frequency, year_type) for kind in kinds])[table.row]
        recent = np.flatnonzero(alike & (table.period > today - 2 * frequency.days))
        ends = periods.shift(frequency, table.period[recent], 1)
        if year_type:
            ends = np.array([end_of_year(year_type, period) for period in table.period[recent].tolist()])
        running[recent] = ends > today
    if not running.any():
        return reading
    status = table.status.copy()
    status[running & (status == Status.OK)] = Status.PARTIAL
    return replace(reading, observations=replace(table, status=status).take(~running | (status != Status.IMPLIED)))


def _year_type(series: Series) -> str:
    return dict(series.labels).get(YEAR_TYPE, "") if series.frequency is Frequency.YEAR else ""
