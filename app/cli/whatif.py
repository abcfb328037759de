"""What-if runs, and the scenarios that are kept."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from forenote.cli.forecasts import horizon_option, out_option
from forenote.cli.options import FILE, config_option, match_option, pairs, with_config
from forenote.cli.table_options import read_and_show, table_options

if TYPE_CHECKING:
    from forenote.ingest.tables.options import TableOptions
    from forenote.settings.config import Config

commands = click.Group()

author_option = click.option("--author", metavar="NAME", help="Who does this. By default your login name.")


@commands.command()
@click.argument("files", nargs=-1, type=FILE)
@click.option("--scale", multiple=True, metavar="LABEL=VALUE:FACTOR", help="Such as origin=SYR:2. Repeatable.")
@click.option("--close", multiple=True, metavar="LABEL=VALUE", help="Close a place, such as office=North. Repeatable.")
@click.option("--diverted", type=float, metavar="SHARE", help="Of its people, those who take another route: 0 to 1.")
@horizon_option
@out_option
@click.option("--stay", metavar="SPAN", help="For beds: the mean stay, such as 30d. The store's plans need none.")
@click.option("--stays", type=FILE, help="In its place, a table of stays.")
@click.option("--beds", type=float, metavar="N", help="Give the chance of needing more than this.")
@click.option("--share", type=float, metavar="SHARE", help="Of arrivals, those who need a bed, such as 0.6.")
@click.option("--occupancy", type=float, metavar="N", help="The beds in use on the figures' last day.")
@click.option("--link", multiple=True, nargs=2, metavar="FROM TO", help="People go on between these. Repeatable.")
@click.option("--link-share", type=float, metavar="SHARE", help="Of the people at TO, those who came from FROM.")
@click.option("--no-link", multiple=True, nargs=2, metavar="FROM TO", help="Forbid this link. Repeatable.")
@click.option("--upstream", multiple=True, type=FILE, help="Counts by origin from earlier on the way. Repeatable.")
@click.option(
    "--upstream-option", multiple=True, metavar="KEY=VALUE", callback=pairs, help="A table option for those files."
)
@click.option("--positions", type=FILE, help="A table with the columns place, latitude and longitude.")
@click.option("--places", metavar="COLUMN", help="The label column of the places, if the wrong one is taken.")
@click.option("--name", default="", metavar="NAME", help="What the scenario is called.")
@click.option("--keep", is_flag=True, help="Keep it in the store under that name.")
@click.option("--in-report", is_flag=True, help="Keep it, and put it in each monthly report.")
@author_option
@click.option("--compare", multiple=True, metavar="NAME", help="A kept scenario, or an earlier --out. Repeatable.")
@match_option("Only these series, such as sex=F.")
@click.option("--model", metavar="NAME", help="The forecast to start from, such as combined or quick.")
@table_options
@click.option("--source", metavar="NAME", help="Without FILES, the store's source.")
@config_option
def whatif(
    files: tuple[Path, ...],
    out: Path | None,
    upstream: tuple[Path, ...],
    upstream_option: dict[str, list[str]],
    keep: bool,
    in_report: bool,
    author: str | None,
    table: "TableOptions",
    config_path: Path,
    **options: Any,
) -> None:
    """Show arrivals by place, and beds, if an origin is scaled or a place is closed. It is no prediction."""
    from forenote.api import whatif as api

    if not files and table != type(table)():
        raise click.UsageError("Table options need FILES.")
    if (keep or in_report) and (files or not options["name"].strip()):
        raise click.UsageError("A scenario is kept in the store, so give --name and no FILES. For a file, keep --out.")
    if out:
        api.WhatIf.make_room(out, (*files, *upstream, options["stays"], options["positions"]))
    made = api.whatif(
        read_and_show(files, table) if files else None,
        upstream=upstream,
        upstream_options={key.strip("-").replace("-", "_"): ",".join(own) for key, own in upstream_option.items()},
        config=config_path,
        **options,
    )
    click.echo(str(made))
    if out:
        made.write(out)
        click.echo(f"Wrote whatif.csv, the tables beside it and {out / made.REPORT}")
    if keep or in_report:
        from forenote.service import assembly
        from forenote.settings.config import load
        from forenote.store import scenarios as kept

        with load(config_path).open_store() as store, store.write() as connection:
            scenario = kept.KeptScenario(made.scenario, made.subject, in_report)
            kept.keep(connection, scenario, assembly.author_of(author), assembly.utc_now())
        click.echo(f'Kept as "{made.scenario.name}"{", and put in the monthly report" * in_report}.')


@commands.command()
@click.option("--in-report", metavar="NAME", help="Put this one in each monthly report.")
@click.option("--not-in-report", metavar="NAME", help="Take it out again.")
@click.option("--remove", metavar="NAME", help="Keep it no longer.")
@author_option
@with_config
def scenarios(
    config: "Config", in_report: str | None, not_in_report: str | None, remove: str | None, author: str | None
) -> None:
    """List the what-if scenarios that are kept, or change one."""
    from dataclasses import replace

    from forenote.reports import whatif as wording
    from forenote.service import assembly
    from forenote.store import scenarios as kept

    with config.open_store() as store:
        if in_report or not_in_report or remove:
            with store.write() as connection:
                by = assembly.author_of(author), assembly.utc_now()
                for name, is_in in ((in_report, True), (not_in_report, False)):
                    if name:
                        kept.keep(connection, replace(kept.named(connection, name), in_report=is_in), *by)
                if remove:
                    kept.remove(connection, remove, *by)
        with store.read() as connection:
            found = kept.listing(connection)
    for own in found:
        click.echo(f"{own.scenario.name} ({own.subject.source}{', in the monthly report' * own.in_report})")
        click.echo(f"  {wording.as_entered(own.scenario)}")
    if not found:
        click.echo("No scenario is kept. Keep one with `forenote whatif --name NAME --keep`.")
