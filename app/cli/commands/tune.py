"""`forenote tune`."""

import math
from collections import Counter
from collections.abc import Mapping
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from forenote.cli.history_options import history_options, load_history, overridden

if TYPE_CHECKING:
    from forenote.ingest.tables.options import TableOptions


@click.command()
@click.option(
    "--alerts-per-month",
    "wanted",
    type=click.FloatRange(0, 1e6, min_open=True),
    metavar="N",
    help="Find the settings that give about this many, over all series.",
)
@click.option(
    "--check-from",
    type=click.DateTime(["%Y-%m", "%Y"]),
    metavar="MONTH",
    help="Fit before this month and check from it on.  [default: the last third]",
)
@click.option("--sensitivity", type=click.FloatRange(0, 10), help="Preview this, or hold it while fitting.")
@click.option("--min-excess", type=click.FloatRange(0, 1e10), metavar="PEOPLE", help="The same for the minimum excess.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), help="Write every change, and a report, here.")
@history_options
def command(
    files: tuple[Path, ...],
    wanted: float | None,
    check_from: datetime | None,
    sensitivity: float | None,
    min_excess: float | None,
    out: Path | None,
    table: "TableOptions",
    source: tuple[str, ...],
    config_path: Path,
) -> None:
    """Find or preview settings on FILES, or on the store, with the past alerts gained and lost. It changes nothing."""
    from forenote.core import periods
    from forenote.detectors.rules import Rules
    from forenote.evaluation.tuning import outputs
    from forenote.evaluation.tuning.preview import preview, tune
    from forenote.evaluation.tuning.search import Goal
    from forenote.policy import LayeredPolicy
    from forenote.reports.files import refuse_overwriting, write_files

    given = {
        key: value for key, value in (("sensitivity", sensitivity), ("min_excess", min_excess)) if value is not None
    }
    if wanted is None and not given:
        raise click.UsageError("Give --alerts-per-month, or a --sensitivity or --min-excess to preview.")
    if wanted is not None and len(given) > 1:
        raise click.UsageError("--alerts-per-month needs the sensitivity or the minimum excess to be left free.")
    if any(math.isnan(value) for value in (wanted or 0, *given.values())):
        raise click.UsageError("Give a number.")
    if check_from and wanted is None:
        raise click.UsageError("--check-from needs --alerts-per-month.")
    if out:
        refuse_overwriting(out, [outputs.CHANGES, outputs.REPORT], files)
    history, policy = load_history(files, table, source, config_path)

    def changed(keys: Mapping[str, float]) -> LayeredPolicy:
        """As the printed lines would have it: a last rule for chosen sources, and otherwise [detection]."""
        return overridden(policy, keys) if source else LayeredPolicy({**policy.defaults, **keys}, policy.layers)

    if wanted is None:
        found = preview(history.final, given, changed)
    else:
        commonest = Counter(map(policy, history.final.series)).most_common(1)[0][0]
        present = commonest if source else Rules.model_validate(policy.defaults)
        goal = Goal(wanted, given, periods.from_date(check_from.date()) if check_from else None)
        found = tune(history.final, goal, present, changed)
    lines = outputs.settings_lines(found.changes, source)
    click.echo(outputs.summary(found, lines))
    if out:
        write_files(out, outputs.files(history, found, lines))
        click.echo(f"Wrote {outputs.CHANGES} and {out / outputs.REPORT}", err=True)
