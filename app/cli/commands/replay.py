"""`forenote replay`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from forenote.cli.rule_options import rule_options
from forenote.cli.table_options import show_reading, table_options
from forenote.core.errors import InputError

if TYPE_CHECKING:
    from forenote.detectors.rules import Rules
    from forenote.ingest.tables.options import TableOptions


@click.command()
@click.argument("files", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The folder to write to.")
@table_options
@rule_options
@click.option("--kafka", metavar="HOST:PORT", help="Go through this broker and real workers, on topics of its own.")
@click.option("--pace", type=click.FloatRange(min=0), metavar="SECONDS", help="With --kafka, the wait between periods.")
def command(
    files: tuple[Path, ...], out: Path, table: "TableOptions", rules: "Rules", kafka: str | None, pace: float | None
) -> None:
    """Run history through the detectors, and write alerts.csv, points.csv and report.html."""
    from forenote.evaluation import replay
    from forenote.ingest.files import read_file

    if pace is not None and not kafka:
        raise click.UsageError("--pace needs --kafka.")
    if clash := next((file for file in files if replay.would_replace(out, file)), None):
        raise InputError(f"{clash} would be overwritten by the output. Choose another folder with --out.")
    readings = [read_file(file, table) for file in files]
    for reading in readings:
        show_reading(reading)
    observations = replay.combine(readings)
    if not len(observations):
        raise InputError("There are no figures to replay.")
    blocks = replay.in_process(observations, rules)
    if kafka:
        from forenote.evaluation import kafka_replay

        blocks = kafka_replay.replay(observations, rules, kafka, pace)
    title = ", ".join(file.name for file in files) if len(files) <= 3 else f"{len(files)} files"
    click.echo(replay.write(out, observations, blocks, rules, title, readings).summary(out))
