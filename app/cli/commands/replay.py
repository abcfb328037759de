"""`forenote replay`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from forenote.cli.rule_options import rule_options
from forenote.cli.table_options import show_reading, table_options

if TYPE_CHECKING:
    from forenote.detectors.rules import Rules
    from forenote.ingest.tables.options import TableOptions


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The folder to write to.")
@table_options
@rule_options
@click.option("--rollups/--no-rollups", default=True, help="Also judge the sum by each label and the sum of all.")
@click.option("--kafka", metavar="HOST:PORT", help="Go through this broker and real workers, on topics of its own.")
@click.option("--pace", type=click.FloatRange(min=0), metavar="SECONDS", help="With --kafka, the wait between periods.")
def command(
    files: tuple[Path, ...],
    out: Path,
    table: "TableOptions",
    rules: "Rules",
    rollups: bool,
    kafka: str | None,
    pace: float | None,
) -> None:
    """Run history through the detectors, and write alerts.csv, points.csv and report.html."""
    from forenote.api.common import load
    from forenote.api.history import FILES, replay
    from forenote.reports.files import refuse_overwriting
    from forenote.streams.engine import collect_garbage_rarely

    if pace is not None and not kafka:
        raise click.UsageError("--pace needs --kafka.")
    collect_garbage_rarely()
    refuse_overwriting(out, FILES, files)
    given = load(files, table)
    for reading in given.readings:
        show_reading(reading)
    out.mkdir(parents=True, exist_ok=True)
    done = replay(given, out=out, rollups=rollups, kafka=kafka, pace=pace, **rules.model_dump())
    click.echo(f"{done}\nWrote alerts.csv, points.csv, the same for the sums, and {out / 'report.html'}")
