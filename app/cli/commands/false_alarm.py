"""forenote false-alarm"""

from pathlib import Path

import click

from forenote.cli.options import author_option, config_option


@click.command()
@config_option
@click.argument("which", nargs=-1)
@click.option("--reason", required=True, help="What really happened.")
@author_option
@click.option("--exclude", is_flag=True, help="Also leave its periods out of the baseline, which withdraws the alert.")
def command(config_path: Path, which: tuple[str, ...], reason: str, author: str | None, exclude: bool) -> None:
    """Record that an alert was a false alarm.

    WHICH is an episode's id, or labels such as Syria or office=North.
    """
    from forenote.config import load
    from forenote.core import periods
    from forenote.service import assembly, lookup
    from forenote.store import actions
    from forenote.streams import excluding

    config, now, name = load(config_path), assembly.utc_now(), assembly.author_of(author)
    with assembly.existing_store(config) as store, store.write() as connection:
        episode = lookup.one_episode(connection, which)
        alert, series = episode.alert, episode.alert.series
        actions.false_alarm(connection, episode, name, reason, now)
        said = [f"Marked as a false alarm: {lookup.describe(series)}"]
        if exclude:
            span = (periods.label(series.frequency, day) for day in (alert.since, alert.period))
            days = lookup.stored_periods(connection, series, *span)
            events = excluding.leave_out(connection, series, days, name, reason, config.policy, now)
            said += [f"Left out {excluding.span(series, days)}.", *(f"  {event.reason}" for event in events)]
        else:
            said.append("Its figures still train the baseline. Add --exclude to leave them out and withdraw the alert.")
    click.echo("\n".join(said))
