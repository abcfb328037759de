"""Where `evaluate` and `tune` take their history and present settings from: files, or the store."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
from click.core import ParameterSource

from forenote.cli.options import config_option
from forenote.cli.table_options import show_reading, table_options

if TYPE_CHECKING:
    from forenote.evaluation.history import History
    from forenote.ingest.tables.options import TableOptions
    from forenote.policy import LayeredPolicy

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


def history_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds `files`, `table`, `source` and `config_path`, which `load_history` takes."""
    source = click.option(
        "--source", multiple=True, metavar="NAME", help="Without FILES, only this source. Repeatable."
    )
    return click.argument("files", nargs=-1, type=FILE)(table_options(source(config_option(command))))


def load_history(
    files: Sequence[Path], table: "TableOptions", source: Sequence[str], config_path: Path
) -> tuple["History", "LayeredPolicy"]:
    """Files are judged under the defaults, as in `replay`, unless --config names settings."""
    from forenote.evaluation import history
    from forenote.policy import LayeredPolicy

    if files and source:
        raise click.UsageError("--source chooses from the store, so give no FILES with it.")
    if not files and table != type(table)():
        raise click.UsageError("Table options need FILES.")
    if files and click.get_current_context().get_parameter_source("config_path") is not ParameterSource.COMMANDLINE:
        policy = LayeredPolicy({}, [])
    else:
        from forenote.config import load

        config = load(config_path)
        policy = config.policy
        if not files:
            with config.open_store() as store:
                return history.from_store(store, source), policy
    found = history.from_files(files, table)
    for reading in found.readings:
        show_reading(reading)
    return found, policy


def overridden(policy: "LayeredPolicy", keys: Mapping[str, Any]) -> "LayeredPolicy":
    """With these keys set for every series."""
    from forenote.core.selection import Match
    from forenote.policy import LayeredPolicy

    return LayeredPolicy(policy.defaults, [*policy.layers, (Match(), keys)])
