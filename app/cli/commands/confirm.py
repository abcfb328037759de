"""forenote confirm"""

from pathlib import Path

import click

from forenote.cli.options import author_option, config_option


@click.command()
@config_option
@click.argument("which", nargs=-1, required=True)
@click.option("--period", metavar="PERIOD", help="2024-03, or a day in the period. By default every doubted figure.")
@author_option
@click.option("--note", default="", help="For colleagues, such as who checked it.")
def command(config_path: Path, which: tuple[str, ...], period: str | None, author: str | None, note: str) -> None:
    """Confirm that a figure which is doubted as a possible data error is right.

    WHICH is an id, or labels such as Syria or office=North. A later revision of the figure is judged afresh.
    """
    from forenote.analyst import Analyst
    from forenote.config import load
    from forenote.reports.words import plain
    from forenote.service import assembly, lookup

    config = load(config_path)
    with assembly.existing_store(config) as store, store.write() as connection:
        one = lookup.one_series(connection, which)
        analyst = Analyst(connection, assembly.author_of(author), assembly.utc_now(), config.policy)
        change = analyst.confirm(one, lookup.stored_periods(connection, one, period) if period else None, note)
    click.echo(f"{lookup.describe(one)}: {plain(change.message)}")
