"""Command-line options that several commands share. This module must stay quick to import."""

from pathlib import Path

import click

from forenote.core import SETTINGS_FILE

config_option = click.option(
    "--config",
    "config_path",
    type=click.Path(path_type=Path),
    default=SETTINGS_FILE,
    envvar="FORENOTE_CONFIG",
    show_default=True,
    help="The settings file. Data is kept beside it.",
)

author_option = click.option("--by", "author", metavar="NAME", help="Who does this. By default your login name.")
