"""The forecast with no change, as paths of whole people for each series. Every scenario starts from these."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtri

from forenote.core import periods
from forenote.core.errors import InputError
from forenote.core.forecasts import Forecast, Plan
from forenote.core.records import Floats, Ints, Measure, Observations, Series
from forenote.core.rollups import Rollup
from forenote.core.selection import Match
from forenote.forecasting.beds import Stays
from forenote.forecasting.calibration import LEVELS, levels
from forenote.forecasting.choosing import arrivals_of, chosen
from forenote.forecasting.destinations import Destinations
from forenote.forecasting.drivers import Drivers, drivers_for
from forenote.forecasting.network import Flows
from forenote.forecasting.panel import Panel
from forenote.forecasting.paths import as_issued
from forenote.forecasting.places import Places, columns_of, label, place_column
from forenote.forecasting.planning import Planner
from forenote.forecasting.results import ForecastRequest, TableForecast, forecast_table
from forenote.forecasting.settings import COMBINED, QUICK, PlanOptions
from forenote.forecasting.whatif.naming import spellings, unknown

FEW_FIGURES = 4_000
"""Up to so many, the default forecast takes a few seconds. A larger table gets the quick one."""


@dataclass(frozen=True)
class Beds:
    """A plan whose beds are wanted under each scenario."""

    name: str
    options: PlanOptions
    stays: Stays
    issued: Plan | None = None


@dataclass(frozen=True, eq=False)
class Inputs:
    table: Panel
    whole: Series
    addends: Sequence[Series]
    """The table's series that add up to the whole."""
    sums: Sequence[Rollup]
    drivers: Drivers | None = None
    upstream: Sequence[Observations] = ()
    plans: Sequence[Beds] = ()
    issued: Mapping[str, Forecast] = field(default_factory=dict)
    """The service's forecasts, by their series' ids, if it has issued any from these figures."""
    column: str | None = None
    """That of the places, where the user has named it."""

    def model(self, usual: str) -> str:
        """An issued forecast needs only the paths between its figures, which the quick one gives as well."""
        is_slow = usual == COMBINED and self.table.cells.counts.size > FEW_FIGURES
        return QUICK if self.issued or is_slow else usual


def arrivals_in(series: Sequence[Series], match: Match) -> tuple[Series, list[Series]]:
    """What a match takes as one count of arrivals, and the series that add up to it."""
    matching = chosen(series, match)
    if not any(member.measure is Measure.FLOW for member in matching):
        raise InputError(
            f"A what-if moves arrivals from place to place, and {matching[0].title} is a {matching[0].measure}. Give "
            "the arrivals. If these figures do count the people who came in each period, give --measure flow."
        )
    return arrivals_of(series, match)


def apportion(people: Ints, weights: Floats | Ints) -> Ints:
    """Whole people in the proportions of the first axis of `weights`. They add up to exactly `people`."""
    running = np.cumsum(weights, axis=0, dtype=np.float64)
    bounds = np.rint(people * (running / running[-1].clip(1e-300))).astype(np.int64)
    return np.asarray(np.diff(bounds, axis=0, prepend=0))


@dataclass(frozen=True, eq=False)
class Baseline:
    """Its rows are the series of the unit's own table, and then those of each table upstream."""

    inputs: Inputs
    horizon: int
    model: str
    progress: Callable[[str], object] = field(default=lambda _: None)

    @cached_property
    def result(self) -> TableForecast:
        given, request = self.inputs, ForecastRequest(self.horizon, self.model)
        return forecast_table(given.table, request, given.drivers, given.sums, self.progress, complete=False)

    @cached_property
    def _row(self) -> dict[str, int]:
        return {series.id: row for row, series in enumerate(self.inputs.table.series)}

    @cached_property
    def _layout(self) -> tuple[Places, dict[int, list[int]]]:
        """The unit's own places, and the rows within each publisher's total that they do not make up.

        Such a total stands for the rest of its place's people. One that spans places is at none, and is left out.
        """
        panel, parts = self.inputs.table.cells, self.result.parts
        addends = (self._row[series.id] for series in self.inputs.addends if series.id in self._row)
        rows = {part for row in addends for part in parts.get(row, [row]) if part < len(panel.series)}
        within = self._within(rows)
        rows |= {part for own in within.values() for part in own}
        if not rows & set(panel.current.tolist()):
            raise InputError(f"{self.inputs.whole.title} has ended or is too short to be forecast.")
        column = _place_column([panel.series[row] for row in sorted(rows)], self.inputs.column)
        for total, own in list(within.items()):
            if {label(panel.series[part], column) for part in own} - {label(panel.series[total], column)}:
                rows.remove(total)
                del within[total]
        return Places(panel, column, np.array(sorted(rows, key=lambda row: panel.series[row].labels))), within

    @cached_property
    def adding_up(self) -> list[int]:
        """The panel's series that count each of the unit's people once."""
        own, within = self._layout
        return sorted(set(own.rows.tolist()).difference(*within.values()))

    def _within(self, totals: Collection[int]) -> dict[int, list[int]]:
        """For each of these series of the panel that is a publisher's total, the series within it."""
        return {
            self._row[total.series.id]: [self._row[part.id] for part in total.parts if part.id in self._row]
            for total in self.inputs.sums
            if self._row.get(total.series.id) in totals
        }

    def arrivals(self, parts: Sequence[int], people: Ints) -> Floats:
        """Steps × paths: the sum of some series of the panel. What lies outside the rows stays as it is forecast."""
        rows, outside = self.tables[0].rows, sorted(set(parts) - set(self.tables[0].rows.tolist()))

        def summed(paths: Ints, of: Sequence[int]) -> Ints:
            held = [*of, *(row for own in self._within(set(of)).values() for row in own)]
            return np.asarray(paths[np.flatnonzero(np.isin(rows, held))].sum(axis=0))

        rest = self._paths(self.result, np.array(outside, np.int64)).sum(axis=0) - summed(self.people, outside)
        return np.asarray(summed(people, parts) + rest.clip(0))

    @cached_property
    def tables(self) -> list[Places]:
        lined_up = (_lined_up(self.inputs.table, counts) for counts in self.inputs.upstream)
        return [self._layout[0], *(Places.of(panel) for panel in lined_up if panel)]

    @cached_property
    def flows(self) -> Flows:
        return Flows.of(self.tables)

    @cached_property
    def destinations(self) -> list[Destinations]:
        return [Destinations(table) for table in self.tables]

    @cached_property
    def table(self) -> Ints:
        """For each row, its position in `tables`."""
        return np.repeat(np.arange(len(self.tables)), [len(table.rows) for table in self.tables])

    @cached_property
    def node(self) -> Ints:
        """For each row, its position among the nodes of `flows`."""
        firsts = np.cumsum([0, *(len(table.names) for table in self.tables)])
        return np.concatenate([first + table.place for first, table in zip(firsts, self.tables, strict=False)])

    @cached_property
    def origin(self) -> Ints:
        """For each row, its position among the origins of `flows`."""
        return np.concatenate([np.searchsorted(self.flows.origins, own.origins)[own.origin] for own in self.tables])

    @cached_property
    def is_reported(self) -> Ints:
        """The rows whose source still carries them."""
        return np.flatnonzero(np.concatenate([_lateness(own.panel)[own.rows] >= 0 for own in self.tables]))

    @cached_property
    def periods(self) -> list[int]:
        table = self.inputs.table
        return list(periods.shift(table.frequency, table.periods[-1], np.arange(1, self.horizon + 1)).tolist())

    @cached_property
    def number(self) -> int:
        """Of paths."""
        return self.result.simulation.number(len(self.result.table.periods) - 1)

    @cached_property
    def people(self) -> Ints:
        """Rows × steps × paths. The unit's own series add up, at each place, to that place's forecast."""
        own, within = self._layout
        paths, position = self._paths(self.result, own.rows), {row: at for at, row in enumerate(own.rows.tolist())}
        for total, parts in within.items():
            paths[position[total]] = (paths[position[total]] - paths[[position[row] for row in parts]].sum(0)).clip(0)
        people = np.zeros(paths.shape, np.int64)
        for place, forecast in enumerate(self._levels[:-1]):
            parts_here = paths[own.place == place]
            weights = parts_here + 1e-6 * parts_here.mean(axis=2, keepdims=True) + 1e-12
            people[own.place == place] = apportion(_ranked_like(parts_here.sum(axis=0), forecast), weights)
        request = ForecastRequest(self.horizon, QUICK)
        upstream = (self._paths(forecast_table(up.panel, request, complete=False), up.rows) for up in self.tables[1:])
        return np.concatenate([people, *(np.rint(paths).astype(np.int64) for paths in upstream)])

    @cached_property
    def whole(self) -> Ints:
        """Steps × paths: the forecast of all places together. Medians do not add up, so it is not quite their sum."""
        return _ranked_like(self.people[self.table == 0].sum(axis=0), self._levels[-1])

    def _paths(self, result: TableForecast, rows: Ints) -> Floats:
        simulation, late = result.simulation, _lateness(result.panel)[rows]
        paths, reported = np.zeros((len(rows), self.horizon, self.number)), rows[late >= 0]
        if len(reported):
            drawn = result.under_way.update(reported, simulation.draw(reported, len(result.table.periods) - 1))
            drawn = drawn[np.arange(len(reported))[:, None], _steps(late[late >= 0], self.horizon, simulation.horizon)]
            paths[late >= 0] = drawn[..., np.arange(self.number) % drawn.shape[2]]
        return paths

    @cached_property
    def _levels(self) -> list[Floats]:
        """Steps × LEVELS: the forecast of each of the unit's places, and last that of the whole."""
        own, result, whole = self.tables[0], self.result, self.inputs.whole
        adds = np.isin(own.rows, self.adding_up)
        wholes = []
        for place, name in enumerate(own.names):
            labels = tuple((column, name if column == own.column else text) for column, text in whole.labels)
            wholes.append((replace(whole, labels=labels), sorted(own.rows[adds & (own.place == place)].tolist())))
        wholes.append((whole, self.adding_up))
        found, last = result.levels_of(wholes), len(result.table.periods) - 1
        forecasts = []
        for (series, origin, figures), (_, parts) in zip(found, wholes, strict=True):
            if origin < max(last - result.table.awaited, 0):
                forecasts.append(np.zeros((self.horizon, len(LEVELS))))
                continue
            said, row = self.inputs.issued.get(series.id), self._row.get(series.id, -1)
            if said and said.made_at == result.calendar[origin] and result.parts.get(row, [row]) == parts:
                figures = as_issued(figures, [(step.q10, step.q50, step.q90) for step in said.steps])
            forecasts.append(figures[_steps(np.array(last - origin), self.horizon, len(figures))])
        return forecasts

    @cached_property
    def planners(self) -> list[Planner]:
        return [Planner(self.result, plan.options, plan.stays, self.horizon) for plan in self.inputs.plans]


def _place_column(series: Sequence[Series], named: str | None) -> str:
    if named is None:
        return place_column(series)
    if not (same := spellings(named, columns_of(series))):
        raise unknown(named, columns_of(series))
    return same[0]


def _lateness(panel: Panel) -> Ints:
    """For each series, the periods by which it is behind its table, or -1 if it has stopped."""
    latest, last = panel.latest[:, -1], len(panel.periods) - 1
    return np.where(latest >= max(last - panel.awaited, 0), last - latest, -1)


def _steps(late: Ints, horizon: int, known: int) -> Ints:
    """A late series joins by the calendar, and beyond its own horizon keeps its farthest forecast."""
    return np.asarray((late[..., None] + np.arange(horizon)).clip(max=known - 1))


def _ranked_like(paths: Floats | Ints, figures: Floats) -> Ints:
    """Steps × paths that have these LEVELS, and are high where the given paths are."""
    scores = ndtri(levels(paths.shape[1]))
    outcomes = np.rint(np.expm1([np.interp(scores, ndtri(LEVELS), np.log1p(step)) for step in figures]))
    return np.take_along_axis(outcomes.astype(np.int64), paths.argsort(kind="stable").argsort(), axis=1)


def _lined_up(table: Panel, counts: Observations) -> Panel | None:
    """Another source's arrivals on the table's calendar, if it has any there."""
    flows = counts.select([series.measure is Measure.FLOW and not series.derived for series in counts.series])
    known = drivers_for(table, flows, links=())
    if not len(rows := np.flatnonzero(np.isfinite(known.values).any(axis=1))):
        return None
    days = [[table.frequency.days / known.series[row].frequency.days] for row in rows]
    series = [replace(known.series[row], frequency=table.frequency) for row in rows]
    return Panel.of(table.frequency, series, table.periods, np.rint(np.sinh(known.values[rows]) * days))
