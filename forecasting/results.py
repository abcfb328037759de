"""Everything that is said about one table's future: forecasts, their record, nowcasts, risk and drivers."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import itemgetter

import numpy as np
from threadpoolctl import threadpool_limits

from forenote.core import periods
from forenote.core.forecasts import Forecast, Nowcast, Passage, Step, Track
from forenote.core.periods import Frequency
from forenote.core.records import Bools, Floats, Ints, Measure, Series, digest
from forenote.core.rollups import Rollup
from forenote.core.windows import lag
from forenote.forecasting import nowcast
from forenote.forecasting.attribution import Influence, attribute
from forenote.forecasting.backtests import BacktestCache
from forenote.forecasting.calibration import BAND, MIDDLE
from forenote.forecasting.drivers import Drivers
from forenote.forecasting.ensemble import Ensemble, ensemble, refit_months
from forenote.forecasting.features import ACTIVE
from forenote.forecasting.forecaster import Task
from forenote.forecasting.leads import DriverLead, leads
from forenote.forecasting.panel import Panel
from forenote.forecasting.paths import Simulation, chance_above
from forenote.forecasting.projection import LATE_PERIODS, Projection, pending, project
from forenote.forecasting.risk import Risk, risk
from forenote.forecasting.settings import COMBINATIONS, COMBINED, check_horizon, check_model
from forenote.forecasting.sums import Sums, parts_of
from forenote.forecasting.upstream import LINK_MONTHS

RECORD_MONTHS = 36
NOTICEABLE = 0.1
"""A sum mentions a possible data error in a part if it is more than this share of the sum."""

_band = itemgetter(*BAND)

Capacities = Callable[[Series], tuple[float | None, float | None]]
"""A series' capacity for one period, and for the running total."""


@dataclass(frozen=True)
class ForecastRequest:
    horizon: int
    model: str = COMBINED
    backtest: bool = False
    capacities: Capacities = lambda _: (None, None)
    wanted: Callable[[Series], bool] = lambda _: True
    """The series to speak of. The models learn from all, so choosing changes no figure."""
    reach: int = 1
    """The paths go at least this many periods ahead, for a plan."""
    light: bool = False
    """Only the quick models are combined."""


@dataclass(frozen=True, eq=False)
class Backtest:
    """What was foreseen from each of a table's last periods, as series × these periods × steps × q10, q50 and q90."""

    first: int
    """The table's column of the first."""
    made: Bools
    periods: Floats
    totals: Floats


@dataclass(frozen=True, eq=False)
class TableForecast:
    """Rows are those of `table`. It has the derived sums last, so the other rows are those of the models' panel too."""

    table: Panel
    """Cut to the periods at which forecasts were made."""
    panel: Panel
    """What the models learnt from: no derived sums, and every period."""
    drivers: Drivers
    request: ForecastRequest
    rollups: Sequence[Rollup]
    ensemble: Ensemble
    cache: BacktestCache

    @cached_property
    def simulation(self) -> Simulation:
        return Simulation(self.ensemble)

    @cached_property
    def under_way(self) -> nowcast.UnderWay:
        return nowcast.UnderWay(self.simulation)

    @cached_property
    def parts(self) -> dict[int, list[int]]:
        """For each series that is forecast as a sum."""
        return parts_of(self.table, self.rollups)

    @cached_property
    def _sums(self) -> Sums:
        return self._reconciled([self.table.series[row] for row in self.parts], [*self.parts.values()], self.cache)

    def _reconciled(
        self, series: Sequence[Series], parts: Sequence[Sequence[int]], cache: BacktestCache | None = None
    ) -> Sums:
        """With a model that was chosen by name, a sum's central figure is that of its parts added up."""
        sums = Sums.of(parts, self.panel, self.ensemble)
        if self.request.model not in COMBINATIONS or all(len(rows) == 1 for rows in parts):
            return sums
        with threadpool_limits(limits=1):
            return sums.reconciled(series, self.panel, self.ensemble, self.request.model, self.request.backtest, cache)

    def sums_of(self, wholes: Sequence[tuple[Series, Sequence[int]]]) -> Sums:
        """For any series, each with the rows of its parts. One that the table has gets the table's forecast."""
        sums = Sums.of([parts for _, parts in wholes], self.panel, self.ensemble)
        known = {self.table.series[row].id: (at, parts) for at, (row, parts) in enumerate(self.parts.items())}
        by_parts = {tuple(parts): at for at, parts in known.values()}
        for place, (series, parts) in enumerate(wholes):
            at, its_parts = known.get(series.id, (0, None))
            if (same := at if its_parts == list(parts) else by_parts.get(tuple(parts))) is not None:
                sums.factors[:, place] = self._sums.factors[:, same]
            elif len(parts) > 1:
                sums.factors[:, place] = self._reconciled([series], [parts]).factors[:, 0]
        return sums

    @cached_property
    def _source(self) -> Ints:
        """Each series' row in a projection."""
        rows = np.arange(len(self.table.series)).clip(max=len(self.panel.series) - 1)
        rows[list(self.parts)] = len(self.panel.series) + np.arange(len(self.parts))
        return rows

    def _with_sums(self, able: Bools) -> Bools:
        """From the panel's rows to the table's. A sum has a forecast if any of its parts has."""
        found = np.concatenate([able, self._sums.parts @ able.astype(np.float64) > 0])[self._source]
        found[[row for row in range(len(able), len(found)) if row not in self.parts]] = False
        return found

    @cached_property
    def _latest(self) -> Projection:
        return project(self.simulation, self._sums, len(self.table.periods) - 1, self.under_way)

    @cached_property
    def origin(self) -> Ints:
        """The column that each series' latest forecast starts from."""
        return self._latest.origin[self._source]

    def levels_of(self, wholes: Sequence[tuple[Series, list[int]]]) -> list[tuple[Series, int, Floats]]:
        """For any series, each with the rows of its parts: the column it starts from, and steps × LEVELS.

        Where the table has that sum, it is the table's series and forecast.
        """
        by_parts: dict[tuple[int, ...], int] = {(row,): row for row in range(len(self.panel.series))}
        by_parts |= {tuple(parts): row for row, parts in self.parts.items() if len(parts) > 1}
        by_id = {self.table.series[row].id: row for row in self.parts}
        found, steps = {}, slice(self.simulation.horizon)
        for at, (series, parts) in enumerate(wholes):
            row = by_id.get(series.id, -1)
            if (row := row if self.parts.get(row) == parts else by_parts.get(tuple(parts), -1)) >= 0:
                found[at] = (
                    self.table.series[row],
                    int(self.origin[row]),
                    self._latest.periods[self._source[row], steps],
                )
        if others := [at for at in range(len(wholes)) if at not in found]:
            sums = self._reconciled([wholes[at][0] for at in others], [wholes[at][1] for at in others])
            made = project(self.simulation, sums, len(self.table.periods) - 1, self.under_way, for_plan=True)
            for row, at in enumerate(others, start=len(self.panel.series)):
                found[at] = wholes[at][0], int(made.origin[row]), made.periods[row, steps]
        return [found[at] for at in range(len(wholes))]

    @cached_property
    def rows(self) -> list[int]:
        """The series that are wanted and have a forecast."""
        able = self._with_sums(np.isin(np.arange(len(self.panel.series)), self.panel.current))
        return [row for row in np.flatnonzero(able).tolist() if self.request.wanted(self.table.series[row])]

    @cached_property
    def backtest(self) -> Backtest:
        """From every period if that was asked for, and otherwise from those that the track record needs."""
        horizon, length = self.request.horizon, len(self.table.periods)
        first = 0 if self.request.backtest else max(length - self.table.memory(RECORD_MONTHS) - horizon, 0)
        made = self._with_sums(self.ensemble.made[:, first:])
        bands = np.full((2, *made.shape, horizon, len(BAND)), np.nan)

        def read(projection: Projection) -> Floats:
            both = (levels[self._source, :horizon][..., BAND] for levels in (projection.periods, projection.totals))
            return np.array([self.table.shown(levels) for levels in both])

        history, shape = self.ensemble.history, [(series.id, series.total) for series in self.table.series]
        about = digest(horizon, self.simulation.horizon, int(self.table.periods[0]), shape, sorted(self.parts.items()))

        def name(column: int) -> str:
            """The sums' own forecasts have a history of their own, which reaches the paths only as these factors."""
            return f"bands {about} {hashlib.sha256(self._sums.factors[..., column].tobytes()).hexdigest()}"

        for column in range(first, length - 1):
            if made[:, column - first].any():
                if (found := history.get(name(column), column - length)) is None:
                    found = read(project(self.simulation, self._sums, column))
                    history.put(name(column), column - length, found)
                bands[:, :, column - first] = np.where(made[:, column - first, None, None], found, np.nan)
        rows, latest = np.flatnonzero(self.origin >= first), read(self._latest)
        bands[:, rows, self.origin[rows] - first] = latest[:, rows]
        if not (self.under_way.month or self.under_way.reported):
            history.put(name(length - 1), -1, latest)
        return Backtest(first, made, *bands)

    @cached_property
    def _scores(self) -> Floats:
        """Over the outcomes of the past three years: Track's counts and errors × steps × series."""
        past, found = self.backtest, []
        published, total = self.table.published[:, past.first :], np.zeros(past.made.shape)
        ago = np.arange(past.made.shape[1])[::-1]
        for step in range(1, self.request.horizon + 1):
            truth = lag(published, -step)
            total += truth if self.table.measure is Measure.FLOW else np.nan
            cases, whole = (
                past.made & np.isfinite(outcome) & (ago - step < self.table.memory(RECORD_MONTHS))
                for outcome in (truth, total)
            )
            (low, middle, high), (total_low, _, total_high) = (
                np.moveaxis(levels[:, :, step - 1], -1, 0) for levels in (past.periods, past.totals)
            )
            compared = cases & np.isfinite(published)
            errors = (np.where(compared, np.abs(np.log1p(guess) - np.log1p(truth)), 0) for guess in (middle, published))
            held, total_held = (low <= truth) & (truth <= high), (total_low <= total) & (total <= total_high)
            found.append([tally.sum(axis=1) for tally in (cases, cases & held, *errors, whole, whole & total_held)])
        return np.array(found, np.float64)

    def tracks(self, rows: Sequence[int]) -> tuple[Track, ...]:
        """The record of some series together, at each horizon that has one."""
        return Track.each_of(self._scores[..., rows].sum(axis=2).tolist())

    def overall(self, sums: bool = False) -> tuple[Track, ...]:
        """The record of the series, or the sums, that are large enough to plan for. Runs of zeros would flatter it."""
        rows = [row for row in self.rows if (row in self.parts) is sums]
        return self.tracks([row for row in rows if self.table.level[row, self.origin[row]] >= ACTIVE] or rows)

    def model_at(self, row: int, column: int, step: int) -> str:
        return (
            "naive" if row not in self.parts and self.ensemble.fell_back[step - 1, row, column] else self.request.model
        )

    @cached_property
    def risk(self) -> Risk:
        task = Task(self.panel, self.drivers, self.request.horizon, self.ensemble.made, self.cache.fits)
        return risk(task, self.ensemble.history)

    @cached_property
    def _attributed(self) -> dict[Influence, Floats]:
        with threadpool_limits(limits=1):
            task = Task(
                self.panel, self.drivers, 1, self.ensemble.made, self.cache.fits, refit_months(self.request.model)
            )
            return attribute(task, self.ensemble.next_weights)

    def influences(self, row: int) -> list[tuple[Influence, int]]:
        """The people that each adds to the forecast of the next period, the largest first. A sum has its parts'."""
        if self.table.measure is Measure.RATE:
            return []
        parts = [part for part in self.parts.get(row, [row]) if self.origin[part] == self.origin[row]]
        seasonal = self.table.frequency is not Frequency.YEAR
        groups = (pair for pair in self._attributed.items() if seasonal or pair[0] is not Influence.SEASON)
        people = ((group, round(values[parts].sum())) for group, values in groups)
        return sorted((pair for pair in people if pair[1]), key=lambda pair: -abs(pair[1]))

    @cached_property
    def leads(self) -> list[DriverLead]:
        found = leads(self.panel, self.drivers, self.panel.current)
        return [lead for lead in found if self.request.wanted(self.panel.series[lead.row])]

    @cached_property
    def passages(self) -> list[Passage]:
        return [passage for link in self.ensemble.links for passage in link.passages()]

    @cached_property
    def forecasts(self) -> dict[int, Forecast]:
        """The latest forecast of each of `rows`."""
        return {row: self._forecast(row) for row in self.rows}

    @cached_property
    def largest(self) -> list[int]:
        """The rows of the forecasts: the sums of all first, and then the most people first."""
        grand = {rollup.series.id for rollup in self.rollups if rollup.is_grand}
        series, made = self.table.series, self.forecasts
        return sorted(made, key=lambda row: (series[row].id not in grand, -made[row].steps[-1].total_q50))

    @cached_property
    def calendar(self) -> list[int]:
        """The table's periods, and those ahead."""
        length = len(self.table.periods) + self.simulation.horizon
        return list(periods.shift(self.table.frequency, self.table.periods[0], np.arange(length)).tolist())

    @cached_property
    def _reported_columns(self) -> list[int]:
        return [self.table.reported.column(period) for period in self.calendar]

    def _forecast(self, row: int) -> Forecast:
        table, column, source = self.table, int(self.origin[row]), self._source[row]
        each, total = self.request.capacities(table.series[row])
        limits, steps, own = (each, total if table.measure is Measure.FLOW else None), [], np.array([row])
        levels = (self._latest.periods, self._latest.totals)
        ahead = zip(*(table.shown(of[[source], : self.request.horizon], own)[0].tolist() for of in levels), strict=True)
        for step, both in enumerate(ahead, start=1):
            chances = [
                None if limit is None else chance_above(outcomes, limit, whole=table.measure is not Measure.RATE)
                for outcomes, limit in zip(both, limits, strict=True)
            ]
            steps.append(Step(step, self.calendar[column + step], *_band(both[0]), *_band(both[1]), *chances))
        parts, surge = self.parts.get(row, [row]), np.nan
        last = float(np.nansum(table.counts[parts, column]) if row in self.parts else table.counts[row, column])
        doubted = table.reported.outliers_from(parts, self._reported_columns[column])
        if row in self.parts:
            late = float(self._latest.late[source - len(self.panel.series), -1, MIDDLE])
            restored = round(last * (self._sums.restored[source - len(self.panel.series), column] - 1))
            last, doubted = last + restored, 0 if restored else doubted
        else:
            late, surge = 0.0, float(self.risk.chance[row, column])
        return Forecast(
            table.series[row].id,
            table.frequency,
            self.calendar[column],
            float(table.shown(np.array([last + late]), own)[0]),
            self.model_at(row, column, 1),
            tuple(steps),
            *limits,
            None if np.isnan(surge) else round(surge, 3),
            self.tracks([row]),
            (*self._late(row), *self._begun(row)),
            doubted=doubted if doubted > NOTICEABLE * last else None,
            measure=table.measure,
            daily=table.reported.frequency is Frequency.DAY,
        )

    def _begun(self, row: int) -> Iterator[Nowcast]:
        """The periods ahead of which a part has been reported, and the month under way."""
        reported, column, month = self.under_way.reported, int(self.origin[row]), self.under_way.month
        parts = [part for part in self.parts.get(row, [row]) if part in reported]
        for step, figures in enumerate(self._latest.periods[self._source[row]] if parts else ()):
            monthly = month if step == self.simulation.horizon else None
            # A late part counts its steps from its own last period.
            keys = (nowcast.MONTH_STEP if monthly else step + column - int(self.table.last[part]) for part in parts)
            known = [reported[part][key] for part, key in zip(parts, keys, strict=True) if key in reported[part]]
            if known:
                frequency = Frequency.MONTH if monthly else self.table.frequency
                period = monthly[0] if monthly else self.calendar[column + step + 1]
                basis = Counter(basis for _, basis in known).most_common(1)[0][0]
                low, middle, high = figures[BAND].tolist()
                yield Nowcast(frequency, period, sum(people for people, _ in known), low, middle, high, basis)

    def _late(self, row: int) -> Iterator[Nowcast]:
        """A sum's latest periods, where some of its parts have yet to report."""
        if row not in self.parts:
            return
        start, parts = int(self.origin[row]), np.array(self.parts[row])
        parts = parts[self._latest.origin[parts] >= max(start - self.table.awaited, 0)]
        rests = self._latest.late[self._source[row] - len(self.panel.series)][:, BAND]
        for at, late in enumerate(pending(self.simulation, parts, start).sum(axis=0).astype(int).tolist()):
            column = start - LATE_PERIODS + at + 1
            figures = self.table.counts[parts, max(column, 0)]
            if late and (known := int(np.isfinite(figures).sum())):
                so_far, others = float(np.nansum(figures)), len(parts) - known - late
                basis = f"{known} of {known + late} series" + (
                    f", leaving out {others} withheld or missing" if others else ""
                )
                low, middle, high = (so_far + rests[at]).tolist()
                yield Nowcast(self.table.frequency, self.calendar[column], so_far, low, middle, high, basis)


def forecast_table(
    table: Panel,
    request: ForecastRequest,
    drivers: Drivers | None = None,
    rollups: Sequence[Rollup] = (),
    progress: Callable[[str], object] = lambda _: None,
    complete: bool = True,
    cache: BacktestCache | None = None,
) -> TableForecast:
    """`drivers` are those of `table.cells`. Unless `complete`, the record, risk and leads wait until asked for."""
    check_horizon(table.frequency, request.horizon)
    check_model(request.model)
    panel, cache = table.cells, cache or BacktestCache()
    drivers, steps = drivers or Drivers.none(panel), max(request.horizon, request.reach, nowcast.steps_needed(panel))
    steps = max(steps, panel.months(LINK_MONTHS)) if drivers.upstream else steps
    # The matrices are small: more threads only wait for each other, and would compete with the alerts.
    with threadpool_limits(limits=1):
        models = ensemble(panel, steps, drivers, request.model, request.backtest, progress, cache, request.light)
        cut = table.since(len(table.periods) - len(models.panel.periods))
        made = TableForecast(cut, panel, drivers, request, rollups, models, cache)
        stages = {"paths": "backtest", "risk of a surge": "risk", "drivers": "leads", "links": "passages"}
        for stage, part in stages.items() if complete else ():
            progress(stage)
            getattr(made, part)
    return made
