"""The options that `forecast`, `plan` and `effect` share. This module must stay quick to import."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from forenote.cli.table_options import show_reading

if TYPE_CHECKING:
    from forenote.api.common import Input
    from forenote.ingest.tables.options import TableOptions

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def pairs(_: click.Context, __: click.Parameter, given: Sequence[str]) -> dict[str, list[str]]:
    """For an option that is repeated with KEY=VALUE."""
    found: dict[str, list[str]] = {}
    for key, mark, value in (one.partition("=") for one in given):
        if not (mark and key.strip()):
            raise click.BadParameter(f'write a name and a value with = between them, such as office=North, not "{key}"')
        found.setdefault(key.strip(), []).append(value.strip())
    return found


def match_option(
    about: str, name: str = "--match", required: bool = False
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    return click.option(
        name, multiple=True, metavar="LABEL=VALUE", callback=pairs, required=required, help=f"{about} Repeatable."
    )


out_option = click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), help="The folder for the tables and the report."
)
horizon_option = click.option(
    "--horizon", type=click.IntRange(min=1), metavar="N", help="Periods ahead. By default 4 weeks or 3 months."
)


def read_and_show(files: Sequence[Path], table: "TableOptions") -> "Input":
    from forenote.api.common import load

    given = load(files, table)
    for reading in given.readings:
        show_reading(reading)
    return given
