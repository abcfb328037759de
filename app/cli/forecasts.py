"""Forecasts, plans, effects and reconciliation."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from forenote.cli.options import FILE, config_option, match_option, pairs
from forenote.cli.table_options import read_and_show, table_options
from forenote.core.errors import InputError, SettingsError

if TYPE_CHECKING:
    from forenote.api.common import Input
    from forenote.api.outputs import Outputs
    from forenote.ingest.tables.options import TableOptions

commands = click.Group()


out_option = click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), help="The folder for the tables and the report."
)
horizon_option = click.option(
    "--horizon",
    type=click.IntRange(min=1),
    metavar="N",
    help="Periods ahead. By default 4 weeks, 3 months, 2 quarters or a year.",
)
source_option = click.option(
    "--source", multiple=True, metavar="NAME", help="Without FILES, only this source. Repeatable."
)


def _files_or_store(files: tuple[Path, ...], sources: tuple[str, ...], table: "TableOptions") -> None:
    if files and sources:
        raise click.UsageError("--source chooses from the store, so give no FILES with it.")
    if not files and table != type(table)():
        raise click.UsageError("Table options need FILES.")


def _show(made: "Outputs", out: Path | None, tables: str) -> None:
    click.echo(str(made))
    if out:
        made.write(out)
        click.echo(f"Wrote {tables} and {out / made.REPORT}")


@commands.command()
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
@source_option
@config_option
def forecast(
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
    _files_or_store(files, options["source"], table)
    if drivers and not files:
        raise click.UsageError("--drivers need FILES. In the store, drivers are found by origin.")
    if out:
        forecasts.Forecasts.make_room(out, (*files, *drivers, options["experts"]))
    counts = read_and_show(files, table) if files else None
    others = _read_drivers(drivers, driver_option) if drivers else None
    made = forecasts.forecast(counts, drivers=others, config=config_path, **options)
    _show(made, out, "forecasts.csv, the tables beside it")


def _read_drivers(files: tuple[Path, ...], given: dict[str, list[str]]) -> "Input":
    from forenote.api.forecasts import driver_table_options

    options = {key.strip("-").replace("-", "_"): ",".join(values) for key, values in given.items()}
    try:
        return read_and_show(files, driver_table_options(options))
    except SettingsError as error:
        raise SettingsError(f"--driver-option: {error}") from None
    except InputError as error:
        raise InputError(f"{error}\nFor drivers, write a table option as in --driver-option value=COLUMN.") from None


@commands.command()
@click.argument("files", nargs=-1, type=FILE)
@click.option("--stay", metavar="SPAN", help="The mean stay, such as 30d or 6w.")
@click.option("--stays", type=FILE, help="In its place, a table with the columns days, left and staying.")
@click.option("--beds", type=float, metavar="N", help="Give the chance of needing more than this, and the likely date.")
@horizon_option
@out_option
@click.option(
    "--share", type=float, default=1.0, metavar="SHARE", help="Of arrivals, those who need a bed, such as 0.6."
)
@click.option("--occupancy", type=float, metavar="N", help="The beds counted to be in use.")
@click.option("--occupancy-on", metavar="DATE", help="The day of that count. By default the figures' last day.")
@click.option("--occupancy-from", metavar="NAME", help="Take that count from a stock: its column, file or source.")
@click.option(
    "--what-if", multiple=True, metavar="CHANGE", help="arrivals=+50%, stay=+10d, or both with a comma. Repeatable."
)
@click.option("--regions", type=FILE, help="A key with the columns region, share and perhaps beds.")
@match_option("Only these series, such as office=North.")
@click.option("--model", metavar="NAME", help="One model, in place of all combined.")
@table_options
@source_option
@config_option
def plan(files: tuple[Path, ...], out: Path | None, table: "TableOptions", config_path: Path, **options: Any) -> None:
    """Turn the arrivals in FILES, or in the store, into beds in use, with the chance of running out."""
    from forenote.api import planning

    _files_or_store(files, options["source"], table)
    if out:
        planning.BedPlan.make_room(out, (*files, options["stays"], options["regions"]))
    made = planning.plan(read_and_show(files, table) if files else None, config=config_path, **options)
    _show(made, out, "occupancy.csv, the tables beside it")


@commands.command()
@click.argument("files", nargs=-1, type=FILE, required=True)
@match_option("The series that the measure was aimed at, which are added up.")
@click.option("--from", "start", required=True, metavar="PERIOD", help="The first period under it, such as 2016-04.")
@click.option("--periods", type=click.IntRange(min=1), required=True, metavar="N", help="How many periods to sum.")
@match_option("Other series that it may have touched, which are then no controls.", "--affected")
@out_option
@table_options
def effect(files: tuple[Path, ...], out: Path | None, table: "TableOptions", **options: Any) -> None:
    """Estimate what would have been counted without a measure, from the other series in FILES."""
    from forenote.api import effects

    if out:
        effects.Effect.make_room(out, files)
    found = effects.effect(read_and_show(files, table), **options)
    _show(found, out, "effect.csv, the tables beside it")


@commands.command()
@click.argument("files", nargs=-1, type=FILE, required=True)
@click.option("--reference", multiple=True, metavar="COUNTRY", help="A country that counts its immigrants rightly.")
@click.option("--beliefs", type=FILE, help="Experts' ranges for coverage: country, side, low, high.")
@out_option
def reconcile(files: tuple[Path, ...], reference: tuple[str, ...], beliefs: Path | None, out: Path | None) -> None:
    """Make one estimate of each flow from what its sending and its receiving country report.

    FILES have the columns sending, receiving, year, reported_by_sender and reported_by_receiver. A later file updates
    the earlier ones.
    """
    from forenote.api import reconciling

    if out:
        reconciling.Reconciliation.make_room(out, [*files, beliefs])
    found = reconciling.reconcile(
        files, reference=[name.strip() for given in reference for name in given.split(",")], beliefs=beliefs
    )
    _show(found, out, "flows.csv, factors.csv")
