"""The user's list of events that should have been warned of."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from forenote.core import periods
from forenote.core.errors import InputError
from forenote.core.records import Series
from forenote.core.selection import Match
from forenote.ingest.side_tables import MOST_ROWS, faults_at, named_rows, period_in
from forenote.ingest.tables import counts
from forenote.ingest.tables.counts import Cell

STARTS = ("start", "date", "period")
NAMES = ("name", "event")
OTHERS = ("end", "note")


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
    complaint = (
        f"a list of events needs 1 to {MOST_ROWS:,} rows under a column named start. "
        "Optional are end, name, note and the series' label columns."
    )
    (file, body), events = named_rows(path, STARTS, MOST_ROWS, complaint, any), []
    for number, row in body.items():
        with faults_at(where := f"{file}, row {number}"):
            events.append(_event(row, where))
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
    first, span = period_in(cell, column)
    return first, periods.after(span, first) - 1
