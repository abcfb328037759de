"""`forenote.forecast`: from tables or the store to forecasts, their tables and their report. It stores nothing."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import Field
from tqdm import tqdm

from forenote.api.common import Input, TableLike, Tables, load, settings
from forenote.api.outputs import Outputs, output_table
from forenote.core import SETTINGS_FILE, rollups
from forenote.core.errors import InputError, SettingsError
from forenote.core.forecasts import Opinion, Track
from forenote.core.periods import Frequency
from forenote.core.records import NO_FIGURES, Measure, Observations, Series
from forenote.core.rollups import Rollup
from forenote.core.selection import Match
from forenote.core.settings import Settings
from forenote.detectors.rules import Policy, same_rules
from forenote.forecasting.choosing import chosen
from forenote.forecasting.drivers import Drivers, drivers_for
from forenote.forecasting.experts import assign
from forenote.forecasting.panel import FEWEST_FIGURES, Panel, panels
from forenote.forecasting.results import ForecastRequest, forecast_table
from forenote.forecasting.settings import ForecastSettings, People, PlanOptions, check_model
from forenote.ingest.side_tables import read_opinions
from forenote.ingest.tables.options import TableOptions
from forenote.reports import forecast_report
from forenote.reports.forecast_tables import ForecastDetails, table_rows

Labels = Mapping[str, str | Sequence[str]]
"""Chooses series: for each label column, a value or several."""

_QUIET_SECONDS = 3


@dataclass(frozen=True, eq=False)
class Counts:
    """What is to be forecast, from tables or from the store."""

    title: str
    credits: Sequence[str]
    series: Sequence[Series]
    tables: Sequence[tuple[Panel, Drivers]]
    sums: Sequence[Rollup]
    stocks: Observations
    """Figures among which a plan may find its count of beds."""
    settings: ForecastSettings = field(default_factory=ForecastSettings)
    policy: Policy = field(default_factory=same_rules)
    as_issued: Mapping[str, tuple[Track, ...]] = field(default_factory=dict)
    opinions: Mapping[str, Sequence[Opinion]] = field(default_factory=dict)
    """The results of Delphi rounds, by series."""

    def matching(self, match: Match) -> list[Series]:
        """The series that the match takes and that can be forecast. Raises InputError if there is none."""
        able = [table.series[row] for table, _ in self.tables for row in table.current.tolist()]
        matching = chosen(self.series, match)
        if not (found := list(filter(match, able))):
            raise InputError(f"There is nothing to forecast: {self._why_none(matching)}")
        return found

    def _why_none(self, series: Sequence[Series]) -> str:
        ids, own = {member.id for member in series}, series[0].frequency
        unit = own.calendar.forecast.frequency
        ages = [
            int(age) for table, _ in self.tables for member, age in zip(table.series, table.age[:, -1], strict=True)
            if member.id in ids
        ]  # fmt: skip
        if (most := max(ages, default=0)) >= FEWEST_FIGURES:
            return "the figures ended more than a year before the others of their table."
        which = "this one has" if len(series) == 1 else "the longest has"
        text = f"a series needs {FEWEST_FIGURES} complete {unit}s, and {which} {most}."
        if own is Frequency.DAY and series[0].measure is Measure.FLOW:
            text += " A week needs all seven days, so if days without a row had no arrivals, give --absent zero."
        return text


def read(table: Tables | Input, options: TableOptions) -> Input:
    """A command reads first, so that it can say what it understood before the long part begins."""
    return table if isinstance(table, Input) else load(table, options)


def driver_table_options(given: Mapping[str, Any]) -> TableOptions:
    """The models step over a driver's gaps, so absent rows need no decision."""
    return settings(TableOptions, {"absent": "missing", **given})


def counts_in(given: Input, drivers: Input | None = None, delay: int = 0) -> Counts:
    figures = Observations.concat([given.observations, rollups.derive(given.observations)])
    context = drivers.observations if drivers else NO_FIGURES
    delays = {series.id: delay for series in context.series}
    tables = [(table, drivers_for(table.cells, context, delays)) for table in panels(figures)]
    if drivers and tables and not any(len(rows) for _, own in tables for rows in own.links):
        raise InputError(
            "No driver belongs to any series. A driver serves the series of its own country, and must agree with them "
            "in the label columns they share. `forenote read FILE` shows the labels."
        )
    credits = {reading.credit for read in (given, drivers) if read for reading in read.readings} - {""}
    return Counts(given.title, sorted(credits), figures.series, tables, rollups.plan(figures.series), figures)


def counts_for(
    table: Tables | Input | None,
    options: Mapping[str, Any],
    source: str | Sequence[str],
    config: str | PathLike[str],
    drivers: Input | None = None,
    delay: int = 0,
    plans: Sequence[PlanOptions] = (),
) -> Counts:
    """From the table, or without one from the store. `plans` may start from a stock of any source."""
    if table is not None:
        if source:
            raise SettingsError("A source is chosen from the store, so give no table with it.")
        return counts_in(read(table, settings(TableOptions, options)), drivers, delay)
    if options:
        raise SettingsError("Table options need a table.")
    return _stored_counts(Path(config), [source] if isinstance(source, str) else source, plans)


def _stored_counts(path: Path, sources: Sequence[str], plans: Sequence[PlanOptions]) -> Counts:
    from forenote.forecasting import delphi, stored
    from forenote.settings import config
    from forenote.store import forecasts
    from forenote.store import rollups as stored_sums

    own = config.load(path)
    with own.open_store() as store, store.read() as connection:
        known = forecasts.datasets(connection)
        if not known:
            raise InputError(f"{store.name} holds no counts yet. Load them with `forenote run --once`, or give a file.")
        if unknown := [name for name in sources if name not in known]:
            raise InputError(f'There is no source of counts "{unknown[0]}". The sources are {", ".join(known)}.')
        figures = {name: stored.read_counts(connection, name) for name in sources or known}
        series = [series for table in figures.values() for series in table.series]
        return Counts(
            ", ".join(figures),
            [],
            series,
            [table for counted in figures.values() for table in stored.read_tables(connection, counted, own.forecast)],
            [rollup for name in figures for rollup in stored_sums.of_dataset(connection, name)],
            stored.read_stocks(connection, plans),
            own.forecast,
            own.policy,
            forecasts.as_issued(connection, (member.id for member in series)),
            delphi.opinions(connection),
        )


@contextmanager
def progress_bar() -> Iterator[Callable[[str], None]]:
    """Names the stage on a terminal, once the work has taken some seconds."""
    form = "Forecasting: {desc} [{elapsed}]"
    with tqdm(bar_format=form, delay=_QUIET_SECONDS, miniters=0, leave=False, disable=None) as bar:

        def show(stage: str) -> None:
            bar.set_description_str(stage, refresh=False)
            bar.update()

        yield show


class Forecasts(Outputs):
    """The tables of `forenote forecast`, each a DataFrame under its file's name, and its report."""

    REPORT = "forecast.html"

    forecasts = output_table("forecasts", "q10, q50 and q90 for each series and period ahead.")
    totals = output_table("totals", "The same for the running total.")
    record = output_table("record", "How often such ranges held, at each horizon.")
    chances = output_table("chances", "The chances of passing a capacity, and that a surge starts.")
    rollup_forecasts = output_table("rollup_forecasts", "As `forecasts`, for the sums that Forenote derived.")
    rollup_totals = output_table("rollup_totals", "As `totals`, for those sums.")
    rollup_record = output_table("rollup_record", "As `record`, for those sums.")
    rollup_chances = output_table("rollup_chances", "As `chances`, for those sums.")
    scenarios = output_table("scenarios", "Five what-ifs from the percentiles of past changes.")
    nowcasts = output_table("nowcasts", "Where each partly reported period will end.")
    leads = output_table("leads", "What was found about each driver.")
    links = output_table("links", "What counts upstream say about each nationality.")
    destinations = output_table("destinations", "Where each of these nationalities is likely to arrive.")
    judgement = output_table("judgement", "Experts' pooled ranges, before and after new counts.")


class _ForecastOptions(Settings):
    horizon: int | None = Field(None, ge=1)
    match: Match = Match()
    capacity: People | None = None
    total_capacity: People | None = None
    driver_delay: int = Field(0, ge=0, le=366)


def forecast(
    table: Tables | Input | None = None,
    horizon: int | None = None,
    *,
    match: Labels | None = None,
    backtest: bool = False,
    model: str | None = None,
    capacity: float | None = None,
    total_capacity: float | None = None,
    drivers: Tables | Input | None = None,
    driver_options: Mapping[str, Any] | None = None,
    driver_delay: int = 0,
    experts: TableLike | None = None,
    source: str | Sequence[str] = (),
    config: str | PathLike[str] = SETTINGS_FILE,
    **options: Any,
) -> Forecasts:
    """Forecast counts `horizon` periods ahead: by default 4 weeks, 3 months, 2 quarters or a year. Days go by the week.

    `table` is a path or a DataFrame, or several, read with the table `options`. Without one, the counts come from the
    store of the settings in `config`. The other arguments are the options of `forenote forecast`.

    >>> import pandas as pd
    >>> months = pd.period_range("2024-01", periods=24, freq="M").astype(str)
    >>> table = pd.DataFrame({"month": months, "North": 300, "South": 100}).melt("month", var_name="office")
    >>> made = forecast(table, horizon=2)
    >>> made.forecasts[["office", "period", "q50"]]
      office   period  q50
    0  North  2026-01  300
    1  North  2026-02  300
    2  South  2026-01  100
    3  South  2026-02  100
    >>> made.rollup_totals["q50"].tolist()
    [400, 800]
    """
    given = dict(horizon=horizon, match=match, capacity=capacity, total_capacity=total_capacity)  # noqa: C408
    asked = settings(_ForecastOptions, given | {"driver_delay": driver_delay})
    if model is not None:
        check_model(model)
    opinions = [] if experts is None else read_opinions(experts)
    if table is None and drivers is not None:
        raise SettingsError("Drivers need a table. In the store, they are found by origin.")
    others = None if drivers is None else read(drivers, driver_table_options(driver_options or {}))
    counts = counts_for(table, options, source, config, others, asked.driver_delay)

    def capacities(series: Series) -> tuple[float | None, float | None]:
        each, total = counts.settings.capacities(series, counts.policy)
        return each if capacity is None else asked.capacity, total if total_capacity is None else asked.total_capacity

    # All is checked before the first model is fitted.
    able = counts.matching(asked.match)
    if total_capacity is not None and not any(series.measure is Measure.FLOW for series in able):
        raise SettingsError(f"A {able[0].measure} has no running total. For its level, give --capacity.")
    assigned, ids = assign(opinions, able), {series.id for series in able}
    for key, pooled in counts.opinions.items():
        assigned.setdefault(key, []).extend(pooled)
    work = [table for table in counts.tables if any(series.id in ids for series in table[0].series)]
    horizons = [counts.settings.horizon(own.frequency, asked.horizon) for own, _ in work]
    requests = (
        ForecastRequest(ahead, model or counts.settings.model, backtest, capacities, asked.match) for ahead in horizons
    )
    with progress_bar() as progress:
        results = [
            forecast_table(own, request, its_drivers, counts.sums, progress)
            for (own, its_drivers), request in zip(work, requests, strict=True)
        ]
    made = [ForecastDetails(forecast, assigned, counts.as_issued) for forecast in results]
    left_out = sum(not series.derived for series in filter(asked.match, counts.series)) - forecast_report.number_of(
        results
    )
    return Forecasts(
        partial(table_rows, made, counts.series),
        partial(forecast_report.html, made, left_out, counts.title, counts.credits),
        forecast_report.summary(results, left_out),
    )
