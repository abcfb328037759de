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
    from forenote.config import load
    from forenote.service import assembly, lookup
    from forenote.store import actions

    with assembly.existing_store(load(config_path)) as store, store.write() as connection:
        episode = lookup.one_episode(connection, which)
        lookup.require_open(episode)
        actions.acknowledge(connection, episode, assembly.author_of(author), note, assembly.utc_now())
    click.echo(f"Acknowledged: {lookup.describe(episode.alert.series)}")
