"""Command-line options that several commands share. This module must stay quick to import."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from forenote.core import SETTINGS_FILE

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)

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


def pairs(_: click.Context, __: click.Parameter, given: Sequence[str]) -> dict[str, list[str]]:
    """For an option that is repeated with KEY=VALUE."""
    found: dict[str, list[str]] = {}
    for key, mark, value in (pair.partition("=") for pair in given):
        if not (mark and key.strip()):
            raise click.BadParameter(f'write a name and a value with = between them, such as office=North, not "{key}"')
        found.setdefault(key.strip(), []).append(value.strip())
    return found


def with_config(command: Callable[..., None]) -> Callable[..., None]:
    """Adds --config, and passes the settings on as the first argument."""

    @config_option
    @functools.wraps(command)
    def loaded(config_path: Path, **options: Any) -> None:
        from forenote.settings.config import load

        command(load(config_path), **options)

    return loaded


def match_option(
    about: str, name: str = "--match", required: bool = False
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return click.option(
        name, multiple=True, metavar="LABEL=VALUE", callback=pairs, required=required, help=f"{about} Repeatable."
    )
