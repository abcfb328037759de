"""`forenote migrate`."""

from pathlib import Path

import click

from forenote.cli.options import config_option
from forenote.core.errors import SettingsError, StoreError


@click.command(short_help="Carry the SQLite store over to PostgreSQL.")
@config_option
@click.option(
    "--from",
    "file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The SQLite file. By default forenote.db beside the settings.",
)
def command(config_path: Path, file: Path | None) -> None:
    """Copy the whole SQLite store into the empty PostgreSQL database that [database] names.

    Figures, episodes, what was sent and what analysts did all come along, so no alert is sent again.
    Stop `forenote run` first. The SQLite file is kept.
    """
    from forenote.config import STORE_FILE, load
    from forenote.store.copy import copy
    from forenote.store.database import Store
    from forenote.store.leadership import Leadership

    config = load(config_path)
    file = file or config.folder / STORE_FILE
    location = config.store_location()
    if not isinstance(location, str) or location.startswith("sqlite"):
        raise SettingsError(
            f"First give {config.path.name} a [database] section with the URL of a PostgreSQL database."
        )
    if not file.is_file():
        raise StoreError(f"There is no {file}. Name the SQLite store with --from.")
    with Store(file) as source, Store(location) as target:
        lead = Leadership(source)
        try:
            copied = copy(source, target)
        finally:
            lead.release()
    click.echo(
        f"Copied {sum(copied.values()):,} rows of {len(copied)} tables to {target.name}: {copied['series']:,} series, "
        f"{copied['observations']:,} figures and {copied['episodes']:,} episodes. {file.name} is no longer used."
    )
