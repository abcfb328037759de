"""The options and the account of a file that all commands share which read tables."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from forenote.api.common import Input
    from forenote.ingest.reading import Reading
    from forenote.ingest.tables.options import TableOptions

_COLUMNS = "COLUMN[,COLUMN]"
_MEASURES = "[COLUMN=]flow|stock|rate"
_OPTIONS: dict[str, dict[str, Any]] = {
    "sheet": {"metavar": "NAME", "help": "The workbook's sheet."},
    "date": {"metavar": _COLUMNS, "help": "The column with the period, or those with year and month."},
    "value": {"metavar": _COLUMNS, "help": "The columns with counts."},
    "measure": {"metavar": _MEASURES, "help": "Whether figures are a flow, a stock or a rate: all, or those named."},
    "numerator": {"metavar": _COLUMNS, "help": "The counts above the line of a rate."},
    "denominator": {"metavar": _COLUMNS, "help": "The counts that a rate is a share of."},
    "rate_unit": {"type": click.Choice(["percent", "fraction"]), "help": "Whether a rate of 0.7 is 0.7% or 70%."},
    "by": {"metavar": _COLUMNS, "help": 'The labels to keep. Others are summed over; "" sums all.'},
    "absent": {"type": click.Choice(["zero", "missing"]), "help": "What an absent row means."},
    "blank": {"type": click.Choice(["zero", "missing"]), "help": "What an empty cell or a dash means."},
    "repeats": {"type": click.Choice(["sum"]), "help": "Add up rows with the same period and labels."},
    "count_rows": {"is_flag": True, "help": "Each row is one case: count them by --date and --by, and read no more."},
    "year": {"type": int, "metavar": "YEAR", "help": "Of periods that are written without one."},
    "cumulative": {"default": None, "help": "Whether the figures are running totals, such as year to date."},
    "date_order": {"type": click.Choice(["dmy", "mdy", "ymd"]), "help": "How to read 03/04/2024."},
    "thousands": {"type": click.Choice([",", ".", "none"]), "help": "The mark between thousands."},
    "frequency": {"type": click.Choice(["day", "week", "month", "quarter", "year"]), "help": "What one figure covers."},
    "week_dates": {"type": click.Choice(["start", "end"]), "help": "Which day of a week its date is."},
    "week_start": {"type": click.Choice(["monday", "sunday"]), "help": "Of numbered weeks, and those made of days."},
    "time_zone": {"metavar": "ZONE", "help": "Whose days are meant by dates with a time, such as Europe/Rome."},
    "published": {"metavar": _COLUMNS, "help": "The column that dates each report, in a file that stacks several."},
    "encoding": {"metavar": "NAME", "help": "Of a text file, such as cp1253."},
}


def table_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Add the table options to a command, which gets them as one keyword argument, `table`."""

    @functools.wraps(command)
    def with_table(*args: Any, **given: Any) -> Any:
        from forenote.api.common import settings
        from forenote.ingest.tables.options import TableOptions

        chosen = {key: given.pop(f"table_{key}") for key in _OPTIONS}
        # Given twice, a list of columns grows, where click would silently keep the last.
        chosen |= {key: ",".join(value) if value else None for key, value in chosen.items() if isinstance(value, tuple)}
        return command(*args, table=settings(TableOptions, chosen), **given)

    decorated: Callable[..., Any] = with_table
    for key, about in reversed(_OPTIONS.items()):
        several = about.get("metavar") in (_COLUMNS, _MEASURES)
        flag = "--cumulative/--no-cumulative" if key == "cumulative" else f"--{key.replace('_', '-')}"
        decorated = click.option(flag, f"table_{key}", multiple=several, **about)(decorated)
    return decorated


def show_reading(reading: "Reading", most: int | None = 20) -> None:
    """Say on standard error what was understood, and name the first `most` rejected cells."""
    for note in reading.notes:
        click.echo(note, err=True)
    if reading.credit:
        click.echo(f"Source: {reading.credit}", err=True)
    shown = reading.rejects[:most]
    for reject in shown:
        click.echo(f"Rejected {reject.where}: {reject.reason}", err=True)
    if len(shown) < len(reading.rejects):
        click.echo(f"Rejected {len(reading.rejects) - len(shown):,} more: forenote read names them all.", err=True)


def read_and_show(files: Sequence[Path], table: "TableOptions") -> "Input":
    from forenote.api.common import load

    given = load(files, table)
    for reading in given.readings:
        show_reading(reading)
    return given
