"""forenote exclude"""

from pathlib import Path

import click

from forenote.cli.options import author_option, config_option


@click.command()
@config_option
@click.argument("which", nargs=-1, required=True)
@click.option("--period", "--from", "first", required=True, metavar="PERIOD", help="2024-03, or a day in the period.")
@click.option("--to", "last", metavar="PERIOD", help="The last period, for several.")
@click.option("--reason", default="", help="Why, for colleagues and the audit record.")
@author_option
@click.option("--all", "every", is_flag=True, help="Take every series that matches, not just one.")
@click.option("--undo", is_flag=True, help="Put the periods back.")
def command(
    config_path: Path,
    which: tuple[str, ...],
    first: str,
    last: str | None,
    reason: str,
    author: str | None,
    every: bool,
    undo: bool,
) -> None:
    """Leave periods out of a series' baseline. An alert that rested on them is withdrawn.

    WHICH is an id, or labels such as Syria or office=North. The figures themselves stay on record.
    """
    from forenote.analyst import Analyst
    from forenote.config import load
    from forenote.reports.words import plain
    from forenote.service import assembly, lookup

    config, lines = load(config_path), []
    with assembly.existing_store(config) as store, store.write() as connection:
        analyst = Analyst(connection, assembly.author_of(author), assembly.utc_now(), config.policy)
        chosen = lookup.all_series(connection, which) if every else [lookup.one_series(connection, which)]
        for one, days in lookup.periods_of_each(connection, chosen, first, last).items():
            change = analyst.put_back(one, days, reason) if undo else analyst.leave_out(one, days, reason)
            lines.append(f"{lookup.describe(one)}: {plain(change.message)}")
    click.echo("\n".join(lines))
