"""`forenote evaluate`."""

import math
from collections import Counter
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

import click

from forenote.cli.history_options import FILE, history_options, load_history, overridden
from forenote.cli.rule_options import rule_options

if TYPE_CHECKING:
    from forenote.detectors.rules import Rules
    from forenote.ingest.tables.options import TableOptions

_LONGEST_DELAY = timedelta(days=1000)


def _delay(context: click.Context, parameter: click.Parameter, text: str | None) -> timedelta | None:
    if text is None:
        return None
    from forenote.core.settings import parse_duration

    try:
        delay = parse_duration(f"{text}d" if text.isdecimal() else text)
    except ValueError:
        delay = None
    # "2m" would be two minutes, and is surely meant as months.
    if delay is None or delay > _LONGEST_DELAY or text.strip().endswith(("m", "s")):
        raise click.BadParameter(f'write days or weeks, such as "45d" or "6w", up to {_LONGEST_DELAY.days} days')
    return delay


@click.command()
@click.option("--out", required=True, type=click.Path(file_okay=False, path_type=Path), help="The folder to write to.")
@click.option("--events", type=FILE, help="A table of rises that should have been warned of, with a column start.")
@click.option(
    "--delay",
    callback=_delay,
    metavar="DAYS",
    help="From a period's end to its publication, where no release dates it.  [default: 1, 3 or 30]",
)
@click.option(
    "--times", type=click.FloatRange(1.1, 20), default=2.0, show_default=True, help="How large injected breaks are."
)
@click.option("--sample", type=click.IntRange(min=1), metavar="N", help="How many series to compare methods on.")
@history_options
@rule_options
def command(
    files: tuple[Path, ...],
    out: Path,
    events: Path | None,
    delay: timedelta | None,
    times: float,
    sample: int | None,
    table: "TableOptions",
    source: tuple[str, ...],
    config_path: Path,
    rules: "Rules",
) -> None:
    """Score the warnings on the history in FILES, or in the store, against other methods."""
    from forenote.evaluation.backtest import outputs, results, words
    from forenote.evaluation.backtest.event_list import read_events
    from forenote.reports.files import refuse_overwriting, write_files

    if math.isnan(times):
        raise click.UsageError("--times must be a number.")
    refuse_overwriting(out, [outputs.REPORT, *outputs.TABLES], [*files, events])
    history, present = load_history(files, table, source, config_path)
    policy = overridden(present, rules.model_dump(exclude_unset=True))
    in_force = Counter(policy(one) for one in history.final.series)
    if all(one.direction in ("down", "none") for one in in_force):
        raise click.UsageError("Only rises are scored, and these settings report none. Give --direction both.")
    listed = read_events(events, history.final.series) if events else []
    out.mkdir(parents=True, exist_ok=True)
    found = results.run(history, policy, results.EvaluationOptions(listed, delay, times, sample))
    write_files(out, outputs.files(found) | {outputs.REPORT: outputs.html(found, words.settings(in_force))})
    click.echo(f"{words.summary(found)}\nWrote {', '.join(outputs.TABLES)} and {out / outputs.REPORT}")
