"""`forenote plan`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from forenote.cli.forecast_options import FILE, horizon_option, match_option, out_option, read_and_show
from forenote.cli.table_options import table_options

if TYPE_CHECKING:
    from forenote.ingest.tables.options import TableOptions


@click.command()
@click.argument("files", nargs=-1, type=FILE, required=True)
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
@click.option(
    "--what-if", multiple=True, metavar="CHANGE", help="arrivals=+50%, stay=+10d, or both with a comma. Repeatable."
)
@click.option("--regions", type=FILE, help="A key with the columns region, share and perhaps beds.")
@match_option("Only these series, such as office=North.")
@click.option("--model", default="combined", metavar="NAME", help="One model, in place of all combined.")
@table_options
def command(files: tuple[Path, ...], out: Path | None, table: "TableOptions", **options: Any) -> None:
    """Turn the arrivals in FILES into beds in use, with the chance of running out."""
    from forenote.api.planning import BedPlan, plan

    if out:
        BedPlan.make_room(out, (*files, options["stays"], options["regions"]))
    made = plan(read_and_show(files, table), **options)
    click.echo(str(made))
    if out:
        made.write(out)
        click.echo(f"Wrote occupancy.csv, the tables beside it and {out / made.REPORT}")
