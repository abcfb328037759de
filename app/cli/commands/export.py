"""forenote export"""

from pathlib import Path

import click

from forenote.cli.options import config_option


@click.command()
@config_option
@click.option("--as-of", metavar="DATE", help="The end of this day, or a time. By default now.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="By default audit-DATE.")
@click.option("--exact", is_flag=True, help="Do not mask small counts.")
def command(config_path: Path, as_of: str | None, out: Path | None, exact: bool) -> None:
    """Write the audit record: what was known, what was decided, and who was told."""
    from forenote.config import load
    from forenote.reports.masking import Mask
    from forenote.reports.words import counted
    from forenote.service import assembly, audit, lookup

    config = load(config_path)
    when = lookup.instant(as_of, config.zone) if as_of else assembly.utc_now().astimezone(config.zone)
    folder = out or Path(f"audit-{when:%Y-%m-%d}")
    with assembly.existing_store(config) as store, store.read() as connection:
        counts = audit.export(connection, when, Mask(0 if exact else config.alerts.mask_below), folder)
    click.echo(f"As of {when:%Y-%m-%d %H:%M %Z}:")
    for name, count in counts.items():
        click.echo(f"  {folder / name}: {counted(count, 'row')}")
