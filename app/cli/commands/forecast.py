"""`forenote forecast`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from forenote.cli.forecast_options import FILE, horizon_option, match_option, out_option, pairs, read_and_show
from forenote.cli.options import config_option
from forenote.cli.table_options import table_options
from forenote.core.errors import InputError, SettingsError

if TYPE_CHECKING:
    from forenote.api.common import Input
    from forenote.ingest.tables.options import TableOptions


@click.command()
@click.argument("files", nargs=-1, type=FILE)
@horizon_option
@out_option
@match_option("Only these series, such as office=North.")
@click.option("--backtest", is_flag=True, help="Also write the forecast that each earlier period would have had.")
@click.option("--model", metavar="NAME", help="One model, such as naive, ets or elastic-net, in place of all combined.")
@click.option("--capacity", type=float, metavar="PEOPLE", help="Give the chance of more than this in one period.")
@click.option("--total-capacity", type=float, metavar="PEOPLE", help="The same for the running total.")
@click.option("--drivers", multiple=True, type=FILE, help="Series that may lead the counts. Repeatable.")
@click.option(
    "--driver-option", multiple=True, metavar="KEY=VALUE", callback=pairs, help="A table option for the drivers' files."
)
@click.option(
    "--driver-delay",
    type=click.IntRange(0, 366),
    default=0,
    metavar="DAYS",
    help="How much longer than the counts the drivers take to be published.",
)
@click.option("--experts", type=FILE, help="A table of experts' ranges, with the columns expert, low and high.")
@table_options
@click.option("--source", multiple=True, metavar="NAME", help="Without FILES, only this source. Repeatable.")
@config_option
def command(
    files: tuple[Path, ...],
    out: Path | None,
    drivers: tuple[Path, ...],
    driver_option: dict[str, list[str]],
    table: "TableOptions",
    config_path: Path,
    **options: Any,
) -> None:
    """Forecast the counts in FILES, or in the store, with ranges and their track record."""
    from forenote.api import forecasts

    if options["backtest"] and out is None:
        raise click.UsageError("--backtest needs --out.")
    if files and options["source"]:
        raise click.UsageError("--source chooses from the store, so give no FILES with it.")
    if not files and (drivers or table != type(table)()):
        raise click.UsageError("--drivers and table options need FILES. In the store, drivers are found by origin.")
    if out:
        forecasts.Forecasts.make_room(out, (*files, *drivers, options["experts"]))
    counts = read_and_show(files, table) if files else None
    others = _read_drivers(drivers, driver_option) if drivers else None
    made = forecasts.forecast(counts, drivers=others, config=config_path, **options)
    click.echo(str(made))
    if out:
        made.write(out)
        click.echo(f"Wrote forecasts.csv, the tables beside it and {out / made.REPORT}")


def _read_drivers(files: tuple[Path, ...], given: dict[str, list[str]]) -> "Input":
    from forenote.api.forecasts import driver_table_options

    options = {key.strip("-").replace("-", "_"): ",".join(values) for key, values in given.items()}
    try:
        return read_and_show(files, driver_table_options(options))
    except SettingsError as error:
        raise SettingsError(f"--driver-option: {error}") from None
    except InputError as error:
        raise InputError(f"{error}\nFor drivers, write a table option as in --driver-option value=COLUMN.") from None
