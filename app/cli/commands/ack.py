"""forenote ack"""

from pathlib import Path

import click

from forenote.cli.options import author_option, config_option


@click.command()
@config_option
@click.argument("which", nargs=-1)
@author_option
@click.option("--note", default="", help="For colleagues.")
def command(config_path: Path, which: tuple[str, ...], author: str | None, note: str) -> None:
    """Acknowledge an alert. That stops reminders; its worsening and its end are still told.

    WHICH is an episode's id, or labels such as Syria or origin=Syria.
    """
    from forenote.analyst import Analyst
    from forenote.config import load
    from forenote.reports.words import plain
    from forenote.service import assembly, lookup

    config = load(config_path)
    with assembly.existing_store(config) as store, store.write() as connection:
        episode = lookup.one_episode(connection, which)
        lookup.require_open(episode)
        analyst = Analyst(connection, assembly.author_of(author), assembly.utc_now(), config.policy)
        change = analyst.acknowledge(episode, note)
    click.echo(f"{lookup.describe(episode.alert.series)}: {plain(change.message)}")
