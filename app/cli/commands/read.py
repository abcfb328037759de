"""`forenote read`."""

import io
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import click

from forenote.cli.table_options import show_reading, table_options

if TYPE_CHECKING:
    from forenote.ingest.tables.options import TableOptions


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@table_options
def command(file: Path, table: "TableOptions") -> None:
    """Show how a file is understood.

    The figures go to standard output as CSV. Notes and rejected cells go to standard error.
    Options are needed only where a file is ambiguous, and the message then says which.
    """
    from forenote.api.common import load
    from forenote.reports.figures_table import print_figures

    [reading] = load(file, table).readings
    show_reading(reading, most=None)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(newline="")
    print_figures(reading.observations, sys.stdout)
