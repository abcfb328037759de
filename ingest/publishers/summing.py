"""Sums over dimensions, and the zeros that a publisher leaves out."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Status

STILL_REPORTING = 366
"""Days after its last figure for which a part is still waited for."""


class Cell(NamedTuple):
    value: float
    status: Status
    flag: str = ""


Key = tuple[str, ...]
Cells = dict[int, Cell]
"""One series, by period."""

IMPLIED_ZERO = Cell(0.0, Status.IMPLIED)


def awaited(parts: Iterable[Cells], wanted: Iterable[int]) -> set[int]:
    """The periods for which some part that was reporting then has no figure."""
    wanted, late = set(wanted), set[int]()
    for part in parts:
        given = {period for period, cell in part.items() if cell.status is not Status.MISSING}
        first, last = min(given, default=math.inf), max(given, default=0) + STILL_REPORTING
        late |= {period for period in wanted - given if first < period <= last}
    return late


def added(parts: Sequence[Cells]) -> Cells:
    """The sum is partial while a part is awaited, and has the remarks of all its parts."""
    if len(parts) == 1:
        return parts[0]
    columns: dict[int, list[Cell]] = {}
    for part in parts:
        for period, cell in part.items():
            columns.setdefault(period, []).append(cell)
    late = awaited(parts, columns)
    return {period: _sum(cells, period in late) for period, cells in columns.items()}


def _sum(cells: list[Cell], late: bool) -> Cell:
    statuses = {cell.status for cell in cells}
    words = {word for cell in cells if cell.flag for word in cell.flag.split(", ")}
    if not statuses & {Status.OK, Status.PARTIAL}:
        status = next(one for one in (Status.WITHHELD, Status.MISSING, Status.IMPLIED) if one in statuses)
        return Cell(0.0 if status is Status.IMPLIED else math.nan, status, ", ".join(sorted(words)))
    if Status.WITHHELD in statuses:
        words.add("without withheld cells")
    value = sum(cell.value for cell in cells if not math.isnan(cell.value))
    return Cell(value, Status.PARTIAL if late or Status.PARTIAL in statuses else Status.OK, ", ".join(sorted(words)))


def grouped(table: dict[Key, Cells], group: Callable[[Key], Key]) -> dict[Key, list[Key]]:
    groups: dict[Key, list[Key]] = {}
    for key in table:
        groups.setdefault(group(key), []).append(key)
    return groups


def span(frequency: Frequency, reported: set[int]) -> list[int]:
    """Every period from the first reported to the last."""
    first, last = periods.ordinal(frequency, [min(reported), max(reported)])
    return list(periods.shift(frequency, min(reported), range(last - first + 1)).tolist())
