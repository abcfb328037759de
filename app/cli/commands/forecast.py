"""`forenote forecast`."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from forenote.cli.options import config_option
from forenote.cli.table_options import show_reading, table_options
from forenote.core.errors import InputError, SettingsError

if TYPE_CHECKING:
    from forenote.core.records import Series
    from forenote.ingest.reading import Reading
    from forenote.ingest.tables.options import TableOptions

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_PEOPLE = click.FloatRange(min=0, max=1e10)


@click.command()
@click.argument("files", nargs=-1, type=_FILE)
@click.option(
    "--horizon", type=click.IntRange(min=1), metavar="N", help="Periods ahead. By default 4 weeks or 3 months."
)
@click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), help="The folder for the tables and the report."
)
@click.option("--backtest", is_flag=True, help="Also write the forecast that each earlier period would have had.")
@click.option("--model", metavar="NAME", help="One model, such as naive, ets or elastic-net, in place of all combined.")
@click.option("--capacity", type=_PEOPLE, metavar="PEOPLE", help="Give the chance of more than this in one period.")
@click.option("--total-capacity", type=_PEOPLE, metavar="PEOPLE", help="The same for the running total.")
@click.option("--drivers", multiple=True, type=_FILE, help="Series that may lead the counts. Repeatable.")
@click.option("--driver-option", multiple=True, metavar="KEY=VALUE", help="A table option for the drivers' files.")
@click.option(
    "--driver-delay",
    type=click.IntRange(0, 366),
    default=0,
    metavar="DAYS",
    help="How much longer than the counts the drivers take to be published.",
)
@click.option("--experts", type=_FILE, help="A table of experts' ranges, with the columns expert, low and high.")
@table_options
@click.option("--source", multiple=True, metavar="NAME", help="Without FILES, only this source. Repeatable.")
@config_option
def command(
    files: tuple[Path, ...],
    horizon: int | None,
    out: Path | None,
    backtest: bool,
    model: str | None,
    capacity: float | None,
    total_capacity: float | None,
    drivers: tuple[Path, ...],
    driver_option: tuple[str, ...],
    driver_delay: int,
    experts: Path | None,
    table: "TableOptions",
    source: tuple[str, ...],
    config_path: Path,
) -> None:
    """Forecast the counts in FILES, or in the store, with ranges and their track record."""
    from forenote import forecast_files
    from forenote.core.periods import Frequency
    from forenote.core.records import Observations
    from forenote.evaluation import replay
    from forenote.forecasting.opinions import read_opinions
    from forenote.forecasting.results import ForecastRequest
    from forenote.forecasting.settings import ForecastSettings, check_model
    from forenote.ingest.files import read_file

    if any(math.isnan(people or 0) for people in (capacity, total_capacity)):
        raise click.UsageError("A capacity must be a number of people.")
    if backtest and out is None:
        raise click.UsageError("--backtest needs --out.")
    if files and source:
        raise click.UsageError("--source chooses from the store, so give no FILES with it.")
    if not files and (drivers or table != type(table)()):
        raise click.UsageError("--drivers and table options need FILES. In the store, drivers are found by origin.")
    for file in (*files, *drivers, experts):
        if file and out and forecast_files.would_replace(out, file):
            raise InputError(f"{file} would be overwritten by the output. Choose another folder with --out.")
    if model is not None:
        check_model(model)
    opinions = read_opinions(experts) if experts else []

    if files:
        readings, others = [read_file(file, table) for file in files], _read_drivers(drivers, driver_option)
        for reading in (*readings, *others):
            show_reading(reading)
        context = replay.combine(others) if others else Observations.concat([])
        settings, materials = (
            ForecastSettings(),
            forecast_files.from_files(replay.combine(readings), context, driver_delay),
        )
        title = ", ".join(file.name for file in files) if len(files) <= 3 else f"{len(files)} files"
        credits = [reading.credit for reading in (*readings, *others)]
    else:
        from forenote.config import load

        config = load(config_path)
        with config.open_store() as store:
            settings, materials = (
                config.forecast,
                forecast_files.from_store(store, source, config.forecast.series_with_drivers),
            )
        title = ", ".join(dict.fromkeys(one.panel.series[0].dataset for one in materials))
        credits = []

    def capacities(series: "Series") -> tuple[float | None, float | None]:
        people, total = settings.capacities(series)
        return people if capacity is None else capacity, total if total_capacity is None else total_capacity

    if out:
        out.mkdir(parents=True, exist_ok=True)
    horizons = {frequency: horizon or settings.horizon(frequency) for frequency in Frequency}
    studies = forecast_files.run(
        materials, ForecastRequest(1, model or settings.model, backtest, capacities), horizons, opinions
    )
    series = forecast_files.series_of(materials)
    click.echo(forecast_files.summary(studies, series))
    if out:
        forecast_files.write(out, studies, series, title, sorted(set(credits) - {""}))
        click.echo(f"Wrote forecasts.csv, the tables beside it and {out / forecast_files.REPORT}")


def _read_drivers(files: Sequence[Path], given: Sequence[str]) -> list["Reading"]:
    from pydantic import ValidationError

    from forenote.core.settings import problems
    from forenote.ingest.files import read_file
    from forenote.ingest.tables.options import TableOptions

    pairs = {key.strip("- ").replace("-", "_"): value for key, _, value in (one.partition("=") for one in given)}
    try:
        # The models step over a driver's gaps, so absent rows need no decision.
        options = TableOptions.model_validate({"absent": "missing"} | pairs)
    except ValidationError as error:
        raise SettingsError(f"--driver-option: {problems(error)}") from None
    try:
        return [read_file(file, options) for file in files]
    except InputError as error:
        raise InputError(f"{error}\nFor drivers, write a table option as in --driver-option value=COLUMN.") from None
