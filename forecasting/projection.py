"""From paths to figures that agree: each series and each sum of series, by period and as a running total."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from forenote.core.records import Floats, Ints
from forenote.core.rollups import Rollup
from forenote.forecasting import lumps
from forenote.forecasting.calibration import LEVELS, MIDDLE
from forenote.forecasting.nowcast import UnderWay
from forenote.forecasting.panel import Panel
from forenote.forecasting.paths import Simulation, add_up, quantiles, sum_quantiles

LATE_PERIODS = 3
"""A sum with late parts is completed for this many of its latest periods."""
AGREEMENT = 0.02
"""A publisher's total is forecast as the sum of its parts if they came this close to it over the past year."""
BLOCK = 1_000_000
"""About this many simulated figures are held at a time."""


@dataclass(frozen=True, eq=False)
class Sums:
    parts: csr_array
    """Sums × the panel's series: 1 for each part."""

    @classmethod
    def of(cls, parts: Sequence[Sequence[int]], series: int) -> Self:
        """From the rows of each sum's parts."""
        bounds = np.cumsum([0, *map(len, parts)])
        members = np.array([row for rows in parts for row in sorted(rows)], np.int64)
        return cls(csr_array((np.ones(len(members)), members, bounds), shape=(len(parts), series)))

    @cached_property
    def inside(self) -> csr_array:
        """Sums × the series and then the sums: 1 for whatever lies wholly within each."""
        count, width = self.parts.shape
        shared = (self.parts @ self.parts.T).tocoo()
        within = shared.data == self.parts.sum(axis=1)[shared.col]
        own = self.parts.tocoo()
        row, column = np.append(own.row, shared.row[within]), np.append(own.col, width + shared.col[within])
        return csr_array((np.ones(len(row)), (row, column)), shape=(count, width + count))


def parts_of(table: Panel, rollups: Sequence[Rollup]) -> dict[int, list[int]]:
    """By the row of each series that is forecast as a sum, the rows of its parts."""
    row = {series.id: at for at, series in enumerate(table.series)}
    found: dict[int, list[int]] = {}
    # A derived sum adds up the publisher's subtotals where there are any, so these come first.
    for rollup in sorted(rollups, key=lambda rollup: rollup.series.derived):
        rows = [row[series.id] for series in rollup.addends or rollup.parts if series.id in row]
        total = row.get(rollup.series.id)
        if total is not None and rows and (rollup.series.derived or _makes_up(table, rows, total)):
            found[total] = sorted({part for addend in rows for part in found.get(addend, [addend])})
    return {total: rows for total, rows in found.items() if found.keys().isdisjoint(rows)}


def _makes_up(table: Panel, rows: Sequence[int], total: int) -> bool:
    year = slice(max(table.last[total] + 1 - table.frequency.per_year, 0), table.last[total] + 1)
    whole = table.counts[total, year]
    apart = np.nansum(np.abs(whole - np.nansum(table.counts[rows, year], axis=0)))
    return bool(apart <= AGREEMENT * np.nansum(whole) and table.last[total] <= table.last[rows].max())


@dataclass(frozen=True, eq=False)
class Projection:
    """What was foreseen at one time. The rows are the panel's series and then the sums, and LEVELS come last."""

    origin: Ints
    """The column that each row starts from, or -1. A sum starts from the latest of its parts."""
    periods: Floats
    """Rows × steps, and for daily series the month under way as one more step."""
    totals: Floats
    late: Floats
    """Sums × their LATE_PERIODS up to the origin: what the parts that have not reported will add."""
    sum_paths: Floats
    """Sums × the same LATE_PERIODS and then the steps × paths."""


def project(
    simulation: Simulation, sums: Sums, column: int, under_way: UnderWay | None = None, for_plan: bool = False
) -> Projection:
    """A late part joins its sums by the calendar. Beyond its own horizon it keeps its farthest forecast.

    A plan needs only the periods of the sums, so running totals and series outside the sums are then left at zero.
    """
    panel, horizon, number = simulation.panel, simulation.horizon, simulation.number(column)
    origin, cells = panel.latest[:, column], len(panel.series)
    steps = horizon + bool(under_way and under_way.month)
    starts = _largest(sums.parts, origin)
    periods, totals = (np.zeros((cells + len(starts), length, len(LEVELS))) for length in (steps, horizon))
    summed = np.zeros((len(starts), LATE_PERIODS + steps, number + len(LEVELS)))
    alive = np.flatnonzero(origin >= 0)
    alive = np.intersect1d(alive, sums.parts.indices) if for_plan else alive
    for rows in np.array_split(alive, len(alive) * steps * number // BLOCK + 1) if len(alive) else ():
        paths = simulation.draw(rows, column)
        paths = under_way.update(rows, paths) if under_way else paths
        periods[rows] = quantiles(paths)
        if not for_plan:
            totals[rows] = _running(paths[:, :horizon], periods[rows, :horizon])
        if len(starts):
            both = np.concatenate([paths, periods[rows]], axis=2)
            _add_parts(summed, sums.parts[:, rows], starts, both, rows, simulation, column)
    paths, own = add_up(summed[..., :number], summed[..., number:])
    periods[cells:] = own[:, LATE_PERIODS:]
    origin = np.append(origin, starts)
    _at_least_its_parts(periods, sums, origin)
    if not for_plan:
        totals[cells:] = _running(paths[:, LATE_PERIODS : LATE_PERIODS + horizon], periods[cells:, :horizon])
        _lift_lumpy(totals, sums, origin, panel)
        _at_least_its_parts(totals, sums, origin)
    return Projection(origin, periods, totals, own[:, :LATE_PERIODS], paths)


def _lift_lumpy(totals: Floats, sums: Sums, origin: Ints, panel: Panel) -> None:
    """A sum's central figure gains what those of its parts do, so that they still add up."""
    cells = len(panel.series)
    rows, added = np.flatnonzero(origin[:cells] >= 0), np.zeros(totals[:cells].shape)
    added[rows] = lumps.lift(totals[rows], panel, rows, origin[rows])
    totals[:cells] += added
    # The parts are seldom all low together, and the top of the sum's range has allowed for their lumps already.
    of_sums = totals[cells:]
    of_sums[..., : MIDDLE + 1] += (sums.parts @ added.reshape(cells, -1)).reshape(of_sums.shape)[..., : MIDDLE + 1]
    of_sums[..., :MIDDLE] = np.minimum(of_sums[..., :MIDDLE], of_sums[..., [MIDDLE]])
    of_sums[:] = np.maximum.accumulate(np.maximum.accumulate(of_sums, axis=2), axis=1)


def _running(paths: Floats, periods: Floats) -> Floats:
    """The quantiles of running totals, none of which is less than an earlier one or than one of its periods."""
    totals, running, parts = periods.copy(), paths[:, 0].copy(), periods.cumsum(axis=1)
    for step in range(1, paths.shape[1]):  # Several times quicker than `cumsum` along this axis.
        running += paths[:, step]
        totals[:, step] = quantiles(running)
    totals[:, 1:] = sum_quantiles(totals[:, 1:], parts[:, 1:])
    return np.maximum.accumulate(np.maximum(totals, periods), axis=1)


def _add_parts(
    summed: Floats, parts: csr_array, starts: Ints, figures: Floats, rows: Ints, simulation: Simulation, column: int
) -> None:
    """`figures` are those of the series in `rows`, and `parts` has a column for each of these."""
    panel, horizon = simulation.panel, simulation.horizon
    origin, touched = panel.latest[rows, column], np.diff(parts.indptr) > 0
    for start in np.unique(starts[touched]).tolist():
        which = np.flatnonzero(touched & (starts == start))
        own = parts[which]
        on_time = np.flatnonzero(origin == start)
        flat = own[:, on_time] @ figures[on_time].reshape(len(on_time), figures[0].size)
        summed[which, LATE_PERIODS:] += flat.reshape(len(which), *figures.shape[1:])
        late = np.intersect1d(np.flatnonzero((origin < start) & (origin >= start - awaited(panel))), own.indices)
        if len(late):
            step = start - origin[late, None] + np.arange(-LATE_PERIODS, horizon)
            aligned = figures[late[:, None], step.clip(0, horizon - 1)]
            aligned[:, :LATE_PERIODS] *= pending(simulation, rows[late], start)[..., None]
            aligned = np.concatenate([aligned, figures[late, horizon:]], axis=1)
            summed[which] += (own[:, late] @ aligned.reshape(len(late), -1)).reshape(len(which), *summed.shape[1:])


def awaited(panel: Panel) -> int:
    """For this many periods a silent part is late. After that it has stopped, and leaves its sums."""
    return panel.reported.frequency.calendar.awaited_units


def pending(simulation: Simulation, rows: Ints, start: int) -> Floats:
    """Series × the LATE_PERIODS up to the column `start`: 1 where the figure is yet to come."""
    panel, columns = simulation.panel, np.arange(start - LATE_PERIODS, start) + 1
    latest = panel.latest[rows, start, None]
    waiting = (columns > latest) & (latest >= max(start - awaited(panel), 0))
    if panel.reported.frequency is panel.frequency:
        # A withheld cell has been reported, and is small: the forecast from the figure before it must not stand in.
        own = (columns + panel.reported.column(int(panel.periods[0]))).clip(0)
        waiting &= ~panel.reported.withheld[rows[:, None], own]
    return np.asarray(waiting, np.float64)


def _largest(members: csr_array, values: Ints) -> Ints:
    return np.maximum.reduceat(values[members.indices], members.indptr[:-1]) if members.nnz else values[:0]


def _at_least_its_parts(figures: Floats, sums: Sums, origin: Ints) -> None:
    """Scaling a sum's paths can leave the top of its range under that of one very uncertain part."""
    inside, cells = sums.inside, sums.parts.shape[1]
    if inside.nnz:
        same = origin[inside.indices] == np.repeat(origin[cells:], np.diff(inside.indptr))
        figures[cells:] = np.maximum.reduceat(figures[inside.indices] * same[:, None, None], inside.indptr[:-1])
