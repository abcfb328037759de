"""The user's list of events that should have been warned of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from forenote.core import periods
from forenote.core.errors import InputError
from forenote.core.periods import Frequency
from forenote.core.records import Series
from forenote.core.selection import Match
from forenote.ingest.files import file_bytes
from forenote.ingest.tables import counts, dates
from forenote.ingest.tables.counts import Cell
from forenote.ingest.tables.loading import load_grids, unpack

STARTS = ("start", "date", "period")
NAMES = ("name", "event")
OTHERS = ("end", "note")
MOST_ROWS = 2000


@dataclass(frozen=True)
class Listed:
    name: str
    start: int
    started: int
    """The last day of the day, week or month given as its start."""
    end: int | None
    match: Match
    where: str


def read_events(path: Path, known: Sequence[Series]) -> list[Listed]:
    """Any further column is a label of the series that the event concerns. Each event must concern some."""
    rows = load_grids(unpack(file_bytes(path), path.name), path.name)[0].rows()
    names = ([counts.as_text(cell).casefold() for cell in row] for row in rows)
    top, header = next(((at, row) for at, row in enumerate(names) if set(STARTS) & set(row)), (len(rows), []))
    body = {number: dict(zip(header, row, strict=False)) for number, row in enumerate(rows[top + 1 :], start=top + 2)}
    body = {number: row for number, row in body.items() if any(cell != "" for cell in row.values())}
    if not 0 < len(body) <= MOST_ROWS:
        raise InputError(
            f"{path.name}: a list of events needs 1 to {MOST_ROWS:,} rows under a column named start. "
            "Optional are end, name, note and the series' label columns."
        )
    events = []
    for number, row in body.items():
        where = f"{path.name}, row {number}"
        try:
            events.append(_event(row, where))
        except ValueError as error:
            raise InputError(f"{where}: {error}.") from None
        if not any(map(events[-1].match, known)):
            raise InputError(f"{where}: no series has {events[-1].match}: {events[-1].match.why_none(known)}")
    return events


def _event(row: Mapping[str, Cell], where: str) -> Listed:
    column = next(name for name in STARTS if name in row)
    start, started = _span(row[column], column)
    end = None if row.get("end", "") == "" else _span(row["end"], "end")[1]
    if end is not None and end < start:
        raise ValueError("it ends before it starts")
    texts = {name: counts.as_text(cell) for name, cell in row.items() if name and cell != ""}
    match = Match.of({name: text for name, text in texts.items() if name not in (column, *NAMES, *OTHERS)})
    name = next((texts[name] for name in NAMES if name in texts), str(match))
    return Listed(name, start, started, end, match, where)


def _span(cell: Cell, column: str) -> tuple[int, int]:
    """Its first and last day."""
    readings: set[tuple[int, Frequency]] = {
        found for found in (dates.parse_period(cell, "dmy"), dates.parse_period(cell, "mdy")) if found
    }
    if len(readings) != 1:
        raise ValueError(f'write {counts.quoted(cell)} under "{column}" as 2024-03 or 2024-03-04')
    first, span = readings.pop()
    return first, periods.after(span, first) - 1
