"""Countries on watch."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from forenote.cli.options import FILE, FOLDER, config_option, pairs
from forenote.cli.table_options import read_and_show, table_options
from forenote.core.errors import InputError, SettingsError

if TYPE_CHECKING:
    from forenote.api.common import Input
    from forenote.ingest.tables.options import TableOptions

commands = click.Group()

Pairs = dict[str, list[str]]


def _options_of(kind: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    about = "A table option for those files, such as value=deaths."
    return click.option(f"--{kind}-option", multiple=True, metavar="KEY=VALUE", callback=pairs, help=about)


@commands.command()
@click.argument("files", nargs=-1, type=FILE)
@click.option("--conflict", multiple=True, type=FILE, help="Deaths by country and period, or UCDP's file of events.")
@_options_of("conflict")
@click.option("--upstream", multiple=True, type=FILE, help="Counts by origin from earlier on the way. Repeatable.")
@_options_of("upstream")
@click.option("--drivers", multiple=True, type=FILE, help="News, searches or other figures by country. Repeatable.")
@_options_of("driver")
@click.option("--drivers-start-watch", is_flag=True, help="Let drivers start a watch before they have earned it.")
@click.option("--out", type=FOLDER, help="The folder for the tables and the report.")
@table_options
@config_option
def watchlist(
    files: tuple[Path, ...],
    conflict: tuple[Path, ...],
    conflict_option: Pairs,
    upstream: tuple[Path, ...],
    upstream_option: Pairs,
    drivers: tuple[Path, ...],
    driver_option: Pairs,
    drivers_start_watch: bool,
    out: Path | None,
    table: "TableOptions",
    config_path: Path,
) -> None:
    """Name the origins in FILES, or in the store, whose conflict or upstream counts have risen."""
    from forenote.api import watchlist as api

    if not files and (conflict or upstream or drivers or table != type(table)()):
        raise click.UsageError(
            "Signals' files and table options need FILES, your own counts. For the store, give none."
        )
    if out:
        api.Watchlist.make_room(out, (*files, *conflict, *upstream, *drivers))
    made = api.watchlist(
        read_and_show(files, table) if files else None,
        conflict=_read_signal(conflict, conflict_option, "conflict") if conflict else None,
        upstream=[_read_signal([file], upstream_option, "upstream") for file in upstream],
        drivers=[_read_signal([file], driver_option, "driver") for file in drivers],
        drivers_start_watch=drivers_start_watch,
        config=config_path,
    )
    click.echo(str(made))
    if out:
        made.write(out)
        click.echo(f"Wrote watchlist.csv, the tables beside it and {out / made.REPORT}")


def _read_signal(files: Sequence[Path], given: Pairs, name: str) -> "Input":
    from forenote.api.watchlist import signal_table_options
    from forenote.core.watchlist import SignalKind

    option, kind = f"--{name}-option", None if name == "driver" else SignalKind(name)
    options = {key.strip("-").replace("-", "_"): ",".join(values) for key, values in given.items()}
    try:
        return read_and_show(files, signal_table_options(kind, options))
    except SettingsError as error:
        raise SettingsError(f"{option}: {error}") from None
    except InputError as error:
        raise InputError(f"{error}\nFor this file, write a table option as in {option} value=COLUMN.") from None
