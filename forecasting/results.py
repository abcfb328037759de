"""Everything that is said about one panel's future: forecasts, their record, risk, drivers and nowcasts."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from threadpoolctl import threadpool_limits

from forenote.core import periods
from forenote.core.forecasts import Forecast, Nowcast, Step, Track
from forenote.core.records import Floats, Observations, Series
from forenote.forecasting import nowcast
from forenote.forecasting.calibration import HIGH, LOW, MIDDLE, chance_above
from forenote.forecasting.drivers import Drivers
from forenote.forecasting.ensemble import Outlook, TrackSums, outlook
from forenote.forecasting.experts import Judgement, Opinion, judge
from forenote.forecasting.features import ACTIVE
from forenote.forecasting.forecaster import Task
from forenote.forecasting.leads import DriverLead, Usage, leads, usage
from forenote.forecasting.panel import Panel
from forenote.forecasting.risk import Risk, risk
from forenote.forecasting.settings import COMBINED

Capacities = Callable[[Series], tuple[float | None, float | None]]
"""A series' capacity for one period, and for the running total."""


@dataclass(frozen=True)
class ForecastRequest:
    horizon: int
    model: str = COMBINED
    backtest: bool = False
    capacities: Capacities = lambda _: (None, None)


@dataclass(frozen=True, eq=False)
class Briefing:
    panel: Panel
    drivers: Drivers
    question: ForecastRequest
    outlook: Outlook
    record: TrackSums
    risk: Risk
    leads: list[DriverLead]
    nowcasts: list[tuple[Series, Nowcast]]
    as_issued: Mapping[str, tuple[Track, ...]] = field(default_factory=dict)
    """By series id, the record of the forecasts in the store."""

    @cached_property
    def forecasts(self) -> dict[int, Forecast]:
        """The latest forecast of each series that has one, by its row."""
        panel, rows = self.outlook.panel, self.outlook.current
        last = panel.last[rows]
        each, totals = self.outlook.quantiles(rows, last), self.outlook.total_quantiles(rows, last)
        return {row: self._forecast(row, each[at], totals[at]) for at, row in enumerate(rows.tolist())}

    def _forecast(self, row: int, each: Floats, totals: Floats) -> Forecast:
        panel, shown = self.outlook.panel, [LOW, MIDDLE, HIGH]
        series, column = panel.series[row], int(panel.last[row])
        capacity, total_capacity = self.question.capacities(series)
        ahead = periods.shift(panel.frequency, panel.periods[column], np.arange(len(each)) + 1).tolist()
        steps = tuple(
            Step(
                at + 1,
                period,
                *each[at, shown].tolist(),
                *totals[at, shown].tolist(),
                *(
                    None if limit is None else round(chance_above(quantiles[at], limit), 3)
                    for quantiles, limit in ((each, capacity), (totals, total_capacity))
                ),
            )
            for at, period in enumerate(ahead)
        )
        surge = float(self.risk.chance[row, column])
        return Forecast(
            series.id,
            panel.frequency,
            int(panel.periods[column]),
            float(panel.counts[row, column]),
            self.outlook.model_at(row, column, 1),
            steps,
            capacity,
            total_capacity,
            None if np.isnan(surge) else round(surge, 3),
            self.record.tracks([row]),
            tuple(self._nowcasts_of[series.id]),
            as_issued=self.as_issued.get(series.id, ()),
        )

    @cached_property
    def _nowcasts_of(self) -> dict[str, list[Nowcast]]:
        found = defaultdict(list)
        for series, one in self.nowcasts:
            found[series.id].append(one)
        return found

    @property
    def largest(self) -> list[int]:
        """The rows of the forecasts, the most people first."""
        return sorted(self.forecasts, key=lambda row: -self.forecasts[row].steps[-1].total_q50)

    @property
    def overall(self) -> tuple[Track, ...]:
        """The record of all series large enough to plan for. Runs of zeros would flatter it."""
        panel = self.panel
        active = np.flatnonzero(panel.level[np.arange(len(panel.series)), panel.last] >= ACTIVE)
        return self.record.tracks(active.tolist() or list(range(len(panel.series))))


def brief(
    panel: Panel,
    observations: Observations,
    question: ForecastRequest,
    drivers: Drivers | None = None,
    progress: Callable[[str], object] = lambda _: None,
) -> Briefing:
    """`observations` are those that the panel was made from: their days and partial figures give the nowcasts."""
    drivers = drivers or Drivers.none(panel)
    ahead = outlook(panel, question.horizon, drivers, question.model, question.backtest, progress)
    with threadpool_limits(limits=1):
        progress("risk of a surge")
        surge = risk(Task(panel, drivers, question.horizon, ahead.made))
        progress("drivers")
        found = leads(panel, drivers, ahead.current)
    ids = {series.id for series in panel.series}
    own = observations.select([series.id in ids for series in observations.series])
    nowcasts = [*nowcast.from_days(own), *nowcast.from_partial(ahead, own), *nowcast.late_totals(ahead, own)]
    return Briefing(panel, drivers, question, ahead, ahead.record(), surge, found, nowcasts)


@dataclass(frozen=True, eq=False)
class Study:
    """The mappings are by the series' row in the panel."""

    briefing: Briefing
    scenarios: dict[int, Floats]
    usage: dict[int, Usage]
    judgements: dict[int, Judgement]


def study(briefing: Briefing, opinions: Mapping[str, Sequence[Opinion]]) -> Study:
    """`opinions` are by series id."""
    panel, drivers, rows = briefing.panel, briefing.drivers, briefing.outlook.current.tolist()
    paths = {row: scenarios(panel, row, briefing.question.horizon) for row in rows}
    with threadpool_limits(limits=1):
        used = {row: usage(panel, drivers, row) for row in rows if len(drivers.links[row])}
    return Study(
        briefing,
        {row: path for row, path in paths.items() if path is not None},
        used,
        {row: judge(panel, row, opinions[panel.series[row].id]) for row in rows if panel.series[row].id in opinions},
    )


SCENARIOS = {"very low": 20, "low": 35, "central": 50, "high": 65, "very high": 80}
YEARS = 6
FEWEST_CHANGES = 12


def scenarios(panel: Panel, row: int, horizon: int) -> Floats | None:
    """Steps ahead × SCENARIOS in whole people, or None if the history is too short.

    Each step takes the percentiles of changes over that many periods. Compounding one-period changes would suppose
    that every period is equally unusual, and spread far too wide.
    """
    last = int(panel.last[row])
    logs = panel.logs[row, max(last - YEARS * panel.frequency.per_year, 0) : last + 1]
    paths = []
    for step in range(1, horizon + 1):
        changes = logs[step:] - logs[:-step]
        changes = changes[np.isfinite(changes)]
        if len(changes) < FEWEST_CHANGES:
            return None
        paths.append(logs[-1] + np.percentile(changes, list(SCENARIOS.values())))
    return np.asarray(np.rint(np.expm1(np.maximum(paths, 0))))
