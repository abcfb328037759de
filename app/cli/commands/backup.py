"""forenote backup"""

from pathlib import Path

import click

from forenote.cli.options import config_option


@click.command()
@config_option
@click.argument("target", required=False, type=click.Path(path_type=Path))
def command(config_path: Path, target: Path | None) -> None:
    """Copy the store to a file, safely while the service runs.

    TARGET is a new file, or a folder. By default it is the folder `backups` beside the settings.
    """
    from forenote.config import load
    from forenote.core.errors import StoreError
    from forenote.reports.files import draft_file
    from forenote.service import assembly
    from forenote.store.backup import back_up

    config = load(config_path)
    with assembly.existing_store(config) as store:
        if target is None or target.is_dir():
            name = f"forenote-{assembly.utc_now():%Y%m%d-%H%M%S}.{'db' if store.is_sqlite else 'dump'}"
            target = (target or config.folder / "backups") / name
        if target.exists():
            raise StoreError(f"{target} exists already. Give another name.")
        with draft_file(target) as draft:
            back_up(store, draft)
    click.echo(f"Wrote {target}")
