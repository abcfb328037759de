"""From paths to figures that agree: each series and each sum of series, by period and as a running total."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from forenote.core.records import Bools, Floats, Ints, Measure
from forenote.forecasting import lumps
from forenote.forecasting.calibration import HIGH, LEVELS, MIDDLE, QUARTILES
from forenote.forecasting.nowcast import MONTH_STEP, UnderWay
from forenote.forecasting.paths import Simulation, add_up, quantiles, raised, sum_quantiles
from forenote.forecasting.sums import Sums

LATE_PERIODS = 3
"""A sum with late parts is completed for this many of its latest periods."""
ERRATIC = (0.04, 0.08)
"""Some large periods make much of a sum's running total if the middle of its paths lies this much above its periods'
central figures added up. Between the two shares, the central figure moves half way up to it."""
BEYOND_PARTS = 1.5
"""Among many lumpy parts, one or another is often above its range. So the top of a sum's range can pass their tops
added up, by up to this factor. Farther than that, the parts' tails say more than is known."""
BLOCK = 1_000_000
"""About this many simulated figures are held at a time."""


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

    A plan needs only the sums, so series outside them are then left at zero. A stock or a rate has no running totals,
    and its periods stand in their place.
    """
    panel, horizon, number = simulation.panel, simulation.horizon, simulation.number(column)
    origin, cells, adds_up = panel.latest[:, column], len(panel.series), panel.measure is Measure.FLOW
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
        if len(starts):
            both = np.concatenate([paths, periods[rows]], axis=2)
            _add_parts(summed, sums.parts[:, rows], starts, both, rows, simulation, column)
        if adds_up:
            _as_one_story(paths[:, :horizon], simulation.ensemble.rises.unsettled[rows, origin[rows]])
            totals[rows] = _running(paths[:, :horizon], periods[rows, :horizon])
    origin, ahead = np.append(origin, starts), slice(LATE_PERIODS, LATE_PERIODS + horizon)
    added_up = summed[:, ahead, number + MIDDLE].cumsum(axis=1)
    paths, own = _of_sums(summed, sums, starts, _so_far(sums, origin, steps, under_way))
    _allow_for_rises(paths[:, ahead], own[:, ahead], sums, starts)
    periods[cells:] = own[:, LATE_PERIODS:]
    _at_least_its_parts(periods, sums, origin)
    if not adds_up:
        return Projection(origin, periods, periods, own[:, :LATE_PERIODS], paths)
    totals[cells:] = _running(paths[:, ahead], periods[cells:, :horizon], erratic=True)
    added = np.zeros(totals[:cells].shape)
    added[alive] = lumps.lift(totals[alive], periods[alive, :horizon], panel, alive, origin[alive])
    _add_lumps(totals, added, sums, totals[cells:, :, MIDDLE] - added_up)
    _at_least_its_parts(totals, sums, origin)
    return Projection(origin, periods, totals, own[:, :LATE_PERIODS], paths)


def _of_sums(summed: Floats, sums: Sums, starts: Ints, so_far: Floats) -> tuple[Floats, Floats]:
    """The sums' paths and quantiles, from those of their parts added up, which `summed` has side by side."""
    summed[:, LATE_PERIODS:] *= sums.restored[np.arange(len(starts)), starts, None, None]
    paths, levels = summed[..., : -len(LEVELS)], summed[..., -len(LEVELS) :]
    ahead, simulated = levels[:, LATE_PERIODS:], quantiles(paths[:, LATE_PERIODS:])
    ahead[..., MIDDLE] = _reconciled(ahead, simulated[..., MIDDLE], sums, starts, so_far)
    ahead[..., MIDDLE + 1 :] = simulated.clip(ahead, BEYOND_PARTS * ahead)[..., MIDDLE + 1 :]
    return add_up(paths, levels)


def _so_far(sums: Sums, origin: Ints, steps: int, under_way: UnderWay | None) -> Floats:
    """Sums × steps: what their parts have reported of the periods ahead, and of the month under way."""
    cells = sums.parts.shape[1]
    known, found = np.zeros((cells, steps)), np.zeros((sums.parts.shape[0], steps))
    if not under_way:
        return found
    for row, reported in under_way.reported.items():
        for step, (people, _) in reported.items():
            known[row, -1 if step == MONTH_STEP else step] = people
    for start in np.unique(origin[cells:]).tolist():
        which = origin[cells:] == start
        found[which] = (sums.parts @ (known * (origin[:cells, None] == start)))[which]
    return found


def _reconciled(of_parts: Floats, simulated: Floats, sums: Sums, starts: Ints, so_far: Floats) -> Floats:
    """Sums × steps: their central figures, given their parts' quantiles added up, and the middle of the summed paths.

    They stay between the parts' quartiles, or below that middle, so a sum cannot contradict parts that leave no doubt.
    """
    factors = sums.factors[:, np.arange(len(starts)), starts].T
    # The month under way is mostly its next week.
    factors = np.column_stack([factors, factors[:, 0]])[:, : of_parts.shape[1]]
    central = so_far + (of_parts[..., MIDDLE] - so_far + 1) * factors - 1
    low, high = (of_parts[..., level] for level in QUARTILES)
    return np.asarray(np.rint(central).clip(low, np.maximum(high, simulated)))


def _allow_for_rises(paths: Floats, levels: Floats, sums: Sums, starts: Ints) -> None:
    """A sum can rise clearly while none of its parts does."""
    rows = np.arange(len(starts))
    for step in range(paths.shape[1]):
        gain = sums.rises.shortfall(rows, starts, step + 1, levels[:, step, HIGH])
        if len(low := np.flatnonzero(gain)):
            paths[low, step], levels[low, step] = raised(paths[low, step], levels[low, step], gain[low])
    _as_one_story(paths, sums.rises.unsettled[rows, starts])


def _as_one_story(paths: Floats, unsettled: Bools) -> None:
    """A rise or jump lasts or it does not, so its high outcomes fall on the same paths, whatever came before."""
    paths[unsettled] = np.sort(paths[unsettled])


def _add_lumps(totals: Floats, added: Floats, sums: Sums, gained: Floats) -> None:
    """A sum's central figure gains what is `added` to those of its parts, less what it has `gained` on them already."""
    cells = len(added)
    totals[:cells] += added
    # The parts are seldom all low together, and the top of the sum's range has allowed for their lumps already.
    of_sums = totals[cells:]
    lifts = (sums.parts @ added.reshape(cells, -1)).reshape(of_sums.shape)[..., : MIDDLE + 1]
    of_sums[..., : MIDDLE + 1] += (lifts - gained.clip(0)[..., None]).clip(0)
    of_sums[..., :MIDDLE] = np.minimum(of_sums[..., :MIDDLE], of_sums[..., [MIDDLE]])
    of_sums[:] = np.maximum.accumulate(np.maximum.accumulate(of_sums, axis=2), axis=1)


def _running(paths: Floats, periods: Floats, erratic: bool = False) -> Floats:
    """The quantiles of running totals, none of which is less than an earlier one or than one of its periods.

    Their central figures are the periods' added up. With `erratic`, they move towards a far higher middle of paths.
    """
    totals, running, parts = periods.copy(), paths[:, 0].copy(), periods.cumsum(axis=1)
    for step in range(1, paths.shape[1]):  # Several times quicker than `cumsum` along this axis.
        running += paths[:, step]
        totals[:, step] = quantiles(running)
    if erratic:
        gap = totals[..., MIDDLE] - parts[..., MIDDLE]
        parts[..., MIDDLE] += np.rint(gap * np.interp(gap / (parts[..., MIDDLE] + 1), ERRATIC, (0, 0.5)))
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
        late = np.intersect1d(np.flatnonzero((origin < start) & (origin >= start - panel.awaited)), own.indices)
        if len(late):
            step = start - origin[late, None] + np.arange(-LATE_PERIODS, horizon)
            aligned = figures[late[:, None], step.clip(0, horizon - 1)]
            aligned[:, :LATE_PERIODS] *= pending(simulation, rows[late], start)[..., None]
            aligned = np.concatenate([aligned, figures[late, horizon:]], axis=1)
            summed[which] += (own[:, late] @ aligned.reshape(len(late), -1)).reshape(len(which), *summed.shape[1:])


def pending(simulation: Simulation, rows: Ints, start: int) -> Floats:
    """Series × the LATE_PERIODS up to the column `start`: 1 where the figure is yet to come."""
    panel, columns = simulation.panel, np.arange(start - LATE_PERIODS, start) + 1
    latest = panel.latest[rows, start, None]
    waiting = (columns > latest) & (latest >= max(start - panel.awaited, 0))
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
