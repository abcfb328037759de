"""forenote status"""

from pathlib import Path

import click

from forenote.cli.options import config_option


@click.command()
@config_option
@click.option("--all", "everything", is_flag=True, help="Cut no list short, and show how each source was read.")
@click.option("--series", is_flag=True, help="List every series with its id and last period instead.")
def command(config_path: Path, everything: bool, series: bool) -> None:
    """Show open episodes, the state of the sources, and the outbox."""
    from forenote.config import load
    from forenote.service import assembly, status

    config = load(config_path)
    messaging, now = assembly.messaging(config), assembly.utc_now()
    with assembly.existing_store(config) as store, store.read() as connection:
        for line in (
            status.series_lines(connection) if series else status.overview(connection, messaging, now, everything)
        ):
            click.echo(line)
