"""forenote false-alarm"""

from pathlib import Path

import click

from forenote.cli.options import author_option, config_option


@click.command()
@config_option
@click.argument("which", nargs=-1)
@click.option("--reason", default="", help="What really happened. It is required, except with --undo.")
@author_option
@click.option("--exclude", is_flag=True, help="Also leave its periods out of the baseline, which withdraws the alert.")
@click.option("--undo", is_flag=True, help="Take the mark back. `forenote exclude --undo` puts periods back.")
def command(
    config_path: Path, which: tuple[str, ...], reason: str, author: str | None, exclude: bool, undo: bool
) -> None:
    """Record that an alert was a false alarm.

    WHICH is an episode's id, or labels such as Syria or office=North.
    """
    from forenote.analyst import Analyst
    from forenote.config import load
    from forenote.reports.words import plain
    from forenote.service import assembly, lookup

    if undo and exclude:
        raise click.UsageError("Give --undo or --exclude, not both.")
    if not undo and not reason.strip():
        raise click.UsageError("Say what really happened with --reason.")
    config = load(config_path)
    with assembly.existing_store(config) as store, store.write() as connection:
        episode = lookup.one_episode(connection, which)
        analyst = Analyst(connection, assembly.author_of(author), assembly.utc_now(), config.policy)
        if undo:
            change = analyst.undo_false_alarm(episode, reason)
        else:
            change = analyst.mark_false_alarm(episode, reason, exclude)
    click.echo(f"{lookup.describe(episode.alert.series)}: {plain(change.message)}")
