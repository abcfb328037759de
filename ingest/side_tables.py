"""The small tables beside the counts: experts' ranges, lengths of stay, and a key of regions."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from forenote.core import vocabulary
from forenote.core.errors import InputError
from forenote.core.forecasts import Opinion, Region
from forenote.core.records import Floats
from forenote.ingest.files import FRAME, TableLike, file_bytes
from forenote.ingest.tables import counts, dates
from forenote.ingest.tables.counts import Cell
from forenote.ingest.tables.frames import frame_grid
from forenote.ingest.tables.loading import load_grids, unpack

NEEDED = ("expert", "low", "high")
OPTIONAL = ("weight", "round", "from", "note")
MOST_ROWS = 2000
LONGEST_STAY = 7300
"""In days."""


Rows = dict[int, dict[str, Cell]]
"""By the row's number in a spreadsheet, its cells under their columns' names in lower case."""


def named_rows(table: TableLike, needed: Sequence[str], most: int, complaint: str) -> tuple[str, Rows]:
    """The table's name, and the rows under the first one that holds the `needed` names."""
    if isinstance(table, pd.DataFrame):
        name, rows = FRAME, frame_grid(table, FRAME).rows()
    else:
        name = Path(table).name
        rows = load_grids(unpack(file_bytes(Path(table)), name), name)[0].rows()
    names = ([counts.as_text(cell).casefold() for cell in row] for row in rows)
    top, header = next(((at, row) for at, row in enumerate(names) if set(needed) <= set(row)), (0, []))
    body = {number: dict(zip(header, row, strict=False)) for number, row in enumerate(rows[top + 1 :], start=top + 2)}
    body = {number: row for number, row in body.items() if any(cell != "" for cell in row.values())}
    if not 0 < len(body) <= most:
        raise InputError(f"{name}: {complaint}")
    return name, body


def read_opinions(table: TableLike) -> list[Opinion]:
    """Any column that is not NEEDED or OPTIONAL is a label of the series that the row is about."""
    complaint = (
        f"experts' ranges need 1 to {MOST_ROWS:,} rows under the columns {', '.join(NEEDED)}. "
        f"Optional are {', '.join(OPTIONAL)} and the series' label columns."
    )
    file, body = named_rows(table, NEEDED, MOST_ROWS, complaint)
    mark = counts.thousands_mark((row[name] for row in body.values() for name in ("low", "high")), file)
    opinions: dict[tuple[object, ...], Opinion] = {}
    for number, row in body.items():
        where = f"{file}, row {number}"
        try:
            one = _opinion(row, mark, where)
        except ValueError as error:
            raise InputError(f"{where}: {error}.") from None
        if opinions.setdefault((one.expert.casefold(), one.round, one.labels), one) is not one:
            raise InputError(f"{where}: a second range from {one.expert} for this series. Give it a later round.")
    return list(opinions.values())


def _opinion(row: Mapping[str, Cell], mark: counts.Thousands, where: str) -> Opinion:
    low, high = (counts.parse_count(row[name], mark).value for name in ("low", "high"))
    weight, number = (1.0 if row.get(name, "") == "" else counts.parse_count(row[name]).value for name in OPTIONAL[:2])
    if row["expert"] == "":
        raise ValueError("the expert has no name")
    if not low <= high:
        raise ValueError("low and high must both be numbers, with low no more than high")
    if not weight > 0 or math.isnan(number) or number % 1:
        raise ValueError("a weight must be above zero, and a round a whole number")
    labels = tuple(
        (name, counts.as_text(cell))
        for name, cell in row.items()
        if name and cell != "" and name not in NEEDED + OPTIONAL
    )
    start = _start(row.get("from", ""))
    return Opinion(counts.as_text(row["expert"]), low, high, weight, int(number), start, labels, where)


def _start(cell: Cell) -> int | None:
    if cell == "":
        return None
    readings = {found[0] for found in (dates.parse_period(cell, "dmy"), dates.parse_period(cell, "mdy")) if found}
    if len(readings) != 1:
        raise ValueError(f'write {counts.quoted(cell)} under "from" as 2024-03 or 2024-03-04')
    return readings.pop()


def read_stays(table: TableLike) -> Floats:
    """Rows × a length of stay in days, the people who left after that long, and those still there after that long."""
    complaint = (
        f"a table of stays needs 1 to {LONGEST_STAY:,} rows under the columns days and left (the people who left "
        "after that many days). Optional is staying (those who are still there after that many days)."
    )
    file, body = named_rows(table, ("days", "left"), LONGEST_STAY, complaint)
    stays = numbers(file, body, {"days": None, "left": 0.0, "staying": 0.0})
    if stays[:, 0].max() > LONGEST_STAY:
        raise InputError(f"{file}: a stay of {stays[:, 0].max():,.0f} days is more than {LONGEST_STAY:,}.")
    if not (stays[:, 1].any() and stays[:, 0] @ stays[:, 1:].sum(axis=1)):
        raise InputError(f"{file}: nobody has both stayed and left, so the table does not say how long stays last.")
    return stays


def read_regions(table: TableLike) -> list[Region]:
    """Shares may be in any unit, such as per cent or inhabitants."""
    complaint = f"a key needs 1 to {MOST_ROWS:,} rows under the columns region and share. Optional is beds."
    file, body = named_rows(table, ("region", "share"), MOST_ROWS, complaint)
    body = {number: row for number, row in body.items() if not vocabulary.is_total(counts.as_text(row["region"]))}
    for row in body.values():
        row["share"] = row["share"].removesuffix("%").strip() if isinstance(row["share"], str) else row["share"]
    names = [counts.as_text(row["region"]) for row in body.values()]
    shares, beds = numbers(file, body, {"share": None, "beds": math.nan}).reshape(-1, 2).T
    if "" in names or len(set(names)) < len(names) or not shares.sum():
        raise InputError(f"{file}: each region needs a name of its own, and some share must be above zero.")
    rows = zip(names, (shares / shares.sum()).tolist(), beds.tolist(), strict=True)
    return [Region(name, share, None if math.isnan(own) else own) for name, share, own in rows]


def numbers(file: str, body: Rows, blanks: Mapping[str, float | None]) -> Floats:
    """Rows × these columns. Each has what a blank cell means, or None if it must not be blank."""
    marks = {name: counts.thousands_mark((row.get(name, "") for row in body.values()), file) for name in blanks}
    found = np.empty((len(body), len(blanks)))
    for at, (number, row) in enumerate(body.items()):
        for column, (name, blank) in enumerate(blanks.items()):
            cell = row.get(name, "")
            try:
                found[at, column] = blank if cell == "" and blank is not None else _number(cell, marks[name], blank)
            except ValueError as error:
                raise InputError(f"{file}, row {number}, under {name}: {error}.") from None
    return found


def _number(cell: Cell, mark: counts.Thousands, blank: float | None) -> float:
    """Where a blank means unknown, so does a mark such as `:`."""
    if math.isnan(value := counts.parse_count(cell, mark).value) and (blank is None or not math.isnan(blank)):
        raise ValueError("a number is needed")
    return value
