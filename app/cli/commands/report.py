"""forenote report"""

from pathlib import Path

import click

from forenote.cli.options import config_option


@click.command()
@config_option
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="By default the digest's folder.")
@click.option("--days", type=click.IntRange(1, 3660), default=7, show_default=True, help="How far back changes count.")
def command(config_path: Path, out: Path | None, days: int) -> None:
    """Write the digest as it stands now, as a page and a workbook. Nothing is sent."""
    from datetime import timedelta

    from forenote.alerts.digest_message import write_digest
    from forenote.config import load
    from forenote.service import assembly

    config, now = load(config_path), assembly.utc_now()
    folder = out or config.folder / config.digest.folder
    with assembly.existing_store(config) as store:
        for path in write_digest(store, assembly.messaging(config), now - timedelta(days=days), now, folder):
            click.echo(f"Wrote {path}")
