"""The steps from grids of cells to readings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from forenote.core import periods
from forenote.core.errors import InputError
from forenote.core.records import Observations, Status
from forenote.ingest.reading import Reading
from forenote.ingest.tables import limits, privacy
from forenote.ingest.tables.absent import settle_absent
from forenote.ingest.tables.date_columns import holds_periods, period_columns
from forenote.ingest.tables.entries import REJECTED, latest
from forenote.ingest.tables.grid import CellGrid, CellKind
from forenote.ingest.tables.labels import describe
from forenote.ingest.tables.layout import InputSheet
from forenote.ingest.tables.long import long_table, plain_table
from forenote.ingest.tables.options import TableOptions
from forenote.ingest.tables.parsed import PRINTED, Parsed, parse_table
from forenote.ingest.tables.table import Table, listed, plural
from forenote.ingest.tables.totals import find_totals, sum_over
from forenote.ingest.tables.wide import wide_table


def find_table(grids: Sequence[CellGrid], name: str) -> Table:
    """The table of the one sheet that has any, passing over covers and notes."""
    if len(grids) == 1:
        return _table_on(grids[0], name)
    found: dict[str, Table] = {}
    failures: dict[int, InputError] = {}
    for grid in grids:
        try:
            found[grid.sheet] = _table_on(grid, name)
        except InputError as error:
            failures[int(np.count_nonzero(grid.codes))] = error
    dated = {sheet: table for sheet, table in found.items() if _has_periods(table)} or found
    # A cover's `Published, 2024-03-05` over `Table, 1` has the shape of a very small table.
    dated = {sheet: table for sheet, table in dated.items() if len(table.rows) > 2} or dated
    if len(dated) > 1:
        raise InputError(f"{name}: several sheets hold tables. Give --sheet with one of {listed(dated)}.")
    if not dated:
        raise failures[max(failures)]
    sheet, table = dated.popitem()
    return replace(table, notes=(f'Of {len(grids)} sheets, "{sheet}" holds the table.', *table.notes))


def read_table(table: Table, options: TableOptions, dataset: str, loaded_before: bool = False) -> Reading:
    """Where the table stacks reports, each period has the figure of the latest."""
    parsed = parse_table(table, options, dataset)
    stacked = len(parsed.reports.published_at) > 1
    observations, notes = finish(
        (latest(parsed.entries) if stacked else parsed.entries).observations(parsed.series), parsed, loaded_before
    )
    if stacked:
        notes.append(f"Of {len(parsed.reports.published_at):,} reports, the latest gives each period's figure.")
    said = (_extent(observations), *parsed.notes, *notes)
    return Reading(observations, parsed.rejects(), said, published_at=parsed.reports.published_at[-1])


def read_each_report(table: Table, options: TableOptions, dataset: str) -> list[Reading]:
    """A reading for each report that has figures, oldest first."""
    parsed = parse_table(table, options, dataset)
    # Whether absent rows are ambiguous is a question about the publisher, so it is asked once, of the whole.
    finish(latest(parsed.entries).observations(parsed.series), parsed)
    order = np.argsort(parsed.entries.report, kind="stable")
    readings: list[Reading] = []
    for own in np.split(order, np.flatnonzero(np.diff(parsed.entries.report[order])) + 1):
        report = int(parsed.entries.report[own[0]])
        observations, notes = finish(parsed.entries.take(own).observations(parsed.series), parsed, loaded_before=True)
        if len(observations):
            said = (_extent(observations), *(() if readings else parsed.notes), *notes)
            stamp = parsed.reports.published_at[report]
            readings.append(Reading(observations, parsed.rejects(report), said, published_at=stamp))
    return readings


def _table_on(grid: CellGrid, name: str) -> Table:
    sheet = InputSheet(grid, f'{name}, sheet "{grid.sheet}"' if grid.sheet else name)
    if not len(sheet.filled):
        raise InputError(f"{sheet.name}: is empty.")
    privacy.refuse_personal_columns(grid, sheet.name)
    if tuple(sheet.texts(0)[-len(PRINTED) :]) == PRINTED and len(sheet.filled) > 1:
        return plain_table(grid, sheet.name)
    table = wide_table(sheet) or long_table(sheet)
    return replace(table, notes=(*grid.notes, *table.notes))


def _has_periods(table: Table) -> bool:
    """A list of contents or of releases has a date or a number here and there, but not both in columns."""
    try:
        parts = period_columns(table, TableOptions(), ())
    except InputError:
        parts = ()
    numeric = [column for column in table.columns if column not in parts and column.mostly(CellKind.NUMBER)]
    dated = bool(parts) or any(map(holds_periods, table.columns))
    return dated and bool(numeric or table.figures)


def finish(observations: Observations, parsed: Parsed, loaded_before: bool = False) -> tuple[Observations, list[str]]:
    """From the figures as published to the series that are watched."""
    options = parsed.understood.options
    absent = options.absent or ("missing" if loaded_before else None)
    observations, notes = settle_absent(observations, absent, parsed.table.name)
    if parsed.kept is not None:
        observations = sum_over(observations, parsed.kept)
        limits.check_series(len(observations.series), parsed.table.name)
        if partial := int((observations.status == Status.PARTIAL).sum()):
            notes.append(f"{partial:,} of the sums lack a part that is absent, blank or withheld, and are partial.")
    if (observations.status == REJECTED).any():
        observations = observations.take(observations.status != REJECTED)
    series = describe(observations.series, find_totals(observations))
    if totals := sum(one.total for one in series):
        notes.append(f"{totals:,} of the series are totals, and are never added to their parts.")
    return replace(observations, series=tuple(series)), notes


def _extent(observations: Observations) -> str:
    frequency = observations.series[0].frequency
    first, last = (periods.label(frequency, end) for end in (observations.period.min(), observations.period.max()))
    counts = np.bincount(observations.status, minlength=len(Status))
    unknown = [f"{counts[one]:,} {one.text}" for one in (Status.MISSING, Status.WITHHELD) if counts[one]]
    return (
        f"{len(observations.series):,} series by {frequency}, {first} to {last}: "
        f"{plural(len(observations), 'figure')}{', of which ' if unknown else ''}{' and '.join(unknown)}."
    )
