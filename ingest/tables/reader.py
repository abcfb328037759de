"""The steps from grids of cells to readings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from forenote.core import periods
from forenote.core.errors import InputError
from forenote.core.records import Observations, Series, Status
from forenote.ingest.reading import Reading
from forenote.ingest.tables import accumulated, limits, privacy
from forenote.ingest.tables.absent import place_columns, settle_absent, settle_blanks
from forenote.ingest.tables.date_columns import holds_periods, period_columns
from forenote.ingest.tables.entries import REJECTED, latest
from forenote.ingest.tables.grid import CellGrid, CellKind
from forenote.ingest.tables.incomplete import mark_incomplete_totals
from forenote.ingest.tables.labels import describe
from forenote.ingest.tables.layout import InputSheet, without_tags
from forenote.ingest.tables.long import long_table, plain_table
from forenote.ingest.tables.options import TableOptions
from forenote.ingest.tables.parsed import PRINTED, Parsed, parse_table
from forenote.ingest.tables.table import Table, listed, plural
from forenote.ingest.tables.totals import Label, blank_totals, find_totals, named_totals, sum_over
from forenote.ingest.tables.wide import MEASURE, wide_table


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


def read_table(
    table: Table, options: TableOptions, dataset: str, loaded_before: bool = False, today: int | None = None
) -> Reading:
    """Where the table stacks reports, each period has the figure of the latest."""
    parsed = parse_table(table, options, dataset, today=today)
    stacked = len(parsed.reports.published_at) > 1
    entries = latest(parsed.entries) if stacked else parsed.entries
    done = finish(entries.observations(parsed.series), parsed, loaded_before)
    notes = [_extent(done.observations), *parsed.notes, *done.notes]
    if stacked:
        notes.append(f"Of {len(parsed.reports.published_at):,} reports, the latest gives each period's figure.")
    rejects = (*parsed.rejects(), *done.rejects)
    return Reading(done.observations, rejects, tuple(notes), published_at=parsed.reports.published_at[-1])


def read_each_report(table: Table, options: TableOptions, dataset: str) -> list[Reading]:
    """A reading for each report that has figures, oldest first."""
    parsed = parse_table(table, options, dataset)
    # Whether absent rows are ambiguous is a question about the publisher, so it is asked once, of the whole.
    finish(latest(parsed.entries).observations(parsed.series), parsed)
    order = np.argsort(parsed.entries.report, kind="stable")
    readings: list[Reading] = []
    for own in np.split(order, np.flatnonzero(np.diff(parsed.entries.report[order])) + 1):
        report = int(parsed.entries.report[own[0]])
        done = finish(parsed.entries.take(own).observations(parsed.series), parsed, loaded_before=True)
        if len(done.observations):
            said = (_extent(done.observations), *(() if readings else parsed.notes), *done.notes)
            rejects, stamp = (*parsed.rejects(report), *done.rejects), parsed.reports.published_at[report]
            readings.append(Reading(done.observations, rejects, said, published_at=stamp))
    return readings


def _table_on(grid: CellGrid, name: str) -> Table:
    grid = without_tags(grid)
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
        parts = period_columns(table, TableOptions(year=2000), ())
    except InputError:
        parts = ()
    numeric = [column for column in table.columns if column not in parts and column.mostly(CellKind.NUMBER)]
    dated = bool(parts) or any(map(holds_periods, table.columns))
    return dated and bool(numeric or table.figures)


def finish(observations: Observations, parsed: Parsed, loaded_before: bool = False) -> Reading:
    """From the figures as published to the series that are watched."""
    options, name = parsed.understood.options, parsed.table.name
    observations, rejects = accumulated.without_years(observations, name)
    notes = accumulated.settle_running_totals(observations, options.cumulative, parsed.table.title, name)
    observations, on_blanks = settle_blanks(
        observations, options.blank, summed=parsed.kept is not None and not options.cumulative
    )
    # Where periods run across, a row of nothing but blanks was taken for a heading, and is absent by now.
    implied = "zero" if options.blank == "zero" and parsed.table.figures else "missing" if loaded_before else None
    observations, on_absent = settle_absent(observations, options.absent or implied, name)
    notes += on_blanks + on_absent
    if options.cumulative:
        observations, falling = accumulated.differences(observations)
        rejects += falling
        notes.append("Each period's count is its running total less the one before.")
    observations, on_totals = _with_incomplete_totals(observations)
    notes += on_totals
    if parsed.kept is not None:
        observations = sum_over(observations, parsed.kept)
        limits.check_series(len(observations.series), name)
        if partial := int((observations.status == Status.PARTIAL).sum()):
            notes.append(
                f"{partial:,} of the sums lack a part that is absent, blank or withheld. They are partial, so they can "
                "show a rise but no fall, and teach the baseline nothing (see --blank and --absent)."
            )
    if (observations.status == REJECTED).any():
        observations = observations.take(observations.status != REJECTED)
    if not len(observations):
        return Reading(observations, tuple(rejects), tuple(notes))
    series = describe(observations.series, find_totals(observations))
    for at in np.flatnonzero(blank_totals(observations)).tolist():
        series[at] = replace(series[at], total=True)
    if totals := sum(one.total for one in series):
        notes.append(f"{totals:,} of the series are totals, and are never added to their parts.")
    notes += _without_figures(observations)
    return Reading(replace(observations, series=tuple(series)), tuple(rejects), tuple(notes))


def _with_incomplete_totals(observations: Observations) -> tuple[Observations, list[str]]:
    """Columns of counts are often offices, with their total beside them, so those count as places too."""
    named = named_totals(observations.series)
    subtotals = {observations.series[at] for at in np.flatnonzero(blank_totals(observations)).tolist()}
    if not named and not subtotals:
        return observations, []

    def sums(series: Series, label: Label) -> bool:
        return label in named or (not label[1] and series in subtotals)

    return mark_incomplete_totals(observations, place_columns(observations.series) | {MEASURE}, sums)


def _without_figures(observations: Observations) -> list[str]:
    whole = (observations.status == Status.OK) | (observations.status == Status.IMPLIED)
    unjudged = np.flatnonzero(np.bincount(observations.row, whole) == 0).tolist()
    titles = listed((observations.series[at].title for at in unjudged), most=5)
    return [f"No whole figure, and so no expected range, for {len(unjudged):,} series: {titles}."] if unjudged else []


def _extent(observations: Observations) -> str:
    frequency = observations.series[0].frequency
    first, last = (periods.label(frequency, end) for end in (observations.period.min(), observations.period.max()))
    counts = np.bincount(observations.status, minlength=len(Status))
    unknown = [f"{counts[one]:,} {one.text}" for one in (Status.MISSING, Status.WITHHELD) if counts[one]]
    return (
        f"{len(observations.series):,} series by {frequency}, {first} to {last}: "
        f"{plural(len(observations), 'figure')}{', of which ' if unknown else ''}{' and '.join(unknown)}."
    )
