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
    from forenote.config import load
    from forenote.service import assembly, lookup
    from forenote.streams import excluding

    config, now, said = load(config_path), assembly.utc_now(), []
    change = excluding.put_back if undo else excluding.leave_out
    with assembly.existing_store(config) as store, store.write() as connection:
        chosen = lookup.all_series(connection, which) if every else [lookup.one_series(connection, which)]
        for one, days in lookup.periods_of_each(connection, chosen, first, last).items():
            events = change(connection, one, days, assembly.author_of(author), reason, config.policy, now)
            said.append(f"{'Put back' if undo else 'Left out'} {excluding.span(one, days)} of {lookup.describe(one)}")
            said += [f"  {event.reason}" for event in events]
    click.echo("\n".join(said))
