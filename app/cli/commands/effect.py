"""`forenote effect`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from forenote.cli.forecast_options import FILE, match_option, out_option, read_and_show
from forenote.cli.table_options import table_options

if TYPE_CHECKING:
    from forenote.ingest.tables.options import TableOptions


@click.command()
@click.argument("files", nargs=-1, type=FILE, required=True)
@match_option("The series that the measure was aimed at, which are added up.")
@click.option("--from", "start", required=True, metavar="PERIOD", help="The first period under it, such as 2016-04.")
@click.option("--periods", type=click.IntRange(min=1), required=True, metavar="N", help="How many periods to sum.")
@match_option("Other series that it may have touched, which are then no controls.", "--affected")
@out_option
@table_options
def command(files: tuple[Path, ...], out: Path | None, table: "TableOptions", **options: Any) -> None:
    """Estimate what would have been counted without a measure, from the other series in FILES."""
    from forenote.api.effects import Effect, effect

    if out:
        Effect.make_room(out, files)
    found = effect(read_and_show(files, table), **options)
    click.echo(str(found))
    if out:
        found.write(out)
        click.echo(f"Wrote effect.csv, the tables beside it and {out / found.REPORT}")
