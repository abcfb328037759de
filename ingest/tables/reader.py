"""The steps from grids of cells to readings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from forenote.core import periods
from forenote.core.errors import InputError
from forenote.core.periods import Frequency
from forenote.core.records import Observations, Series, Status
from forenote.ingest.reading import Reading
from forenote.ingest.tables import accumulated, dates, limits, privacy, words
from forenote.ingest.tables.absent import place_columns, settle_absent, settle_blanks
from forenote.ingest.tables.cases import case_table
from forenote.ingest.tables.date_columns import holds_periods, period_columns, without_number_formats
from forenote.ingest.tables.entries import REJECTED, latest
from forenote.ingest.tables.grid import DATED, CellGrid, CellKind
from forenote.ingest.tables.incomplete import mark_incomplete_totals
from forenote.ingest.tables.labels import describe
from forenote.ingest.tables.layout import InputSheet, without_tags
from forenote.ingest.tables.legend import withholding_notes
from forenote.ingest.tables.long import long_table, plain_table
from forenote.ingest.tables.options import TableOptions
from forenote.ingest.tables.parsed import PRINTED, Parsed, parse_table
from forenote.ingest.tables.table import Table, listed, plural
from forenote.ingest.tables.totals import Label, blank_totals, find_totals, named_totals, sum_over
from forenote.ingest.tables.wide import MEASURE, wide_table

_FEW_DATES = 12
"""A sheet of indices may be called `Index` too, but has more dates than a list of contents."""


def find_table(grids: Sequence[CellGrid], name: str, options: TableOptions) -> Table:
    """The table of the one sheet that has any, passing over covers, indexes and notes."""
    if options.count_rows:
        return case_table(grids, name, options)
    if len(grids) == 1:
        return _table_on(grids[0], name)
    found: dict[CellGrid, Table] = {}
    failures: dict[CellGrid, InputError] = {}
    for grid in grids:
        try:
            found[grid] = _table_on(grid, name)
        except InputError as error:
            failures[grid] = error
    dated = {grid: table for grid, table in found.items() if _has_periods(table)} or found
    dated = {grid: table for grid, table in dated.items() if not _is_index(grid, table)}
    # A cover's `Published, 2024-03-05` over `Table, 1` has the shape of a very small table.
    dated = {grid: table for grid, table in dated.items() if len(table.rows) > 2} or dated
    if len(dated) > 1 or not (dated or failures):
        sheets = listed(grid.sheet for grid in dated or found)
        raise InputError(f"{name}: several sheets hold tables. Give --sheet with one of {sheets}.")
    if not dated:
        raise failures[max(failures, key=lambda grid: np.count_nonzero(grid.codes))]
    chosen, table = dated.popitem()
    # The counts may be on a sheet that could not be read, and the table that could may be a mere summary.
    if failures and _numbers_on(fullest := max(failures, key=_numbers_on)) > _numbers_on(chosen):
        raise InputError(f'{failures[fullest]} To read the smaller table instead, give --sheet "{chosen.sheet}".')
    legend = (note for grid in grids if grid is not chosen for note in withholding_notes(grid))
    notes = (f'Of {len(grids)} sheets, "{chosen.sheet}" holds the table.', *table.notes)
    return replace(table, notes=notes, legend=(*table.legend, *legend))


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
    sheet = InputSheet(grid, name)
    if not len(sheet.filled):
        raise InputError(f"{sheet.name}: is empty.")
    privacy.refuse_personal_columns(grid, sheet.name)
    if tuple(sheet.texts(0)[-len(PRINTED) :]) == PRINTED and len(sheet.filled) > 1:
        return plain_table(grid, sheet.name)
    table = without_number_formats(wide_table(sheet) or long_table(sheet))
    return replace(table, notes=(*grid.notes, *table.notes), legend=withholding_notes(grid, table.rows))


def _numbers_on(grid: CellGrid) -> int:
    """In rows with a period, or under one: a list of codes or a register of persons is no table of counts."""
    kinds = grid.kinds[grid.codes]
    dated = np.isin(kinds, DATED)
    return int(((kinds == CellKind.NUMBER) & (dated.any(axis=0) | dated.any(axis=1, keepdims=True))).sum())


def _is_index(grid: CellGrid, table: Table) -> bool:
    """It lists a workbook's series or tables, with the months or years that each of them spans."""
    stamps = [column for column in table.columns if holds_periods(column)]
    if words.CONTENTS.are(grid.sheet) and not table.figures and all(len(own.cells) < _FEW_DATES for own in stamps):
        return True
    if table.figures or len(stamps) < 2 or not any(words.END.within(column.name) for column in stamps):
        return False
    ends = [[dates.parse_period(column.cells[code]) for code in column.codes[:50].tolist()] for column in stamps[:2]]
    spans = [abs(last[0] - first[0]) for first, last in zip(*ends, strict=True) if first and last]
    return bool(spans) and bool(np.median(spans) > Frequency.MONTH.days * 11)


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
    options, name = parsed.schema.options, parsed.table.name
    observations, rejects = accumulated.without_years(observations, name)
    notes = accumulated.settle_running_totals(observations, options.cumulative, parsed.table.title, name)
    observations, on_blanks = settle_blanks(
        observations, options.blank, summed=parsed.kept is not None and not options.cumulative
    )
    # Where periods run across, a row of nothing but blanks was taken for a heading, and is absent by now.
    none_absent = options.count_rows or (options.blank == "zero" and parsed.table.figures)
    implied = "zero" if none_absent else "missing" if loaded_before or options.cumulative else None
    observations, on_absent = settle_absent(observations, options.absent or implied, name)
    notes += on_blanks + on_absent
    if parsed.unfinished:
        observations = _as_partial(observations, parsed.unfinished)
        ends = " and ".join(periods.label(observations.series[0].frequency, period) for period in parsed.unfinished)
        notes.append(f"The rows do not cover every day of {ends}, so those figures are partial.")
    if options.cumulative:
        observations, falling = accumulated.differences(observations)
        rejects += falling
        notes.append("Each period's count is its running total less the one before.")
    # A case stands in no total, so a blank label there means "not known" whatever the counts come to.
    has_totals = not options.count_rows
    if has_totals:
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
    series = describe(observations.series, find_totals(observations) if has_totals else set())
    for at in np.flatnonzero(blank_totals(observations)).tolist() if has_totals else ():
        series[at] = replace(series[at], total=True)
    if totals := sum(member.total for member in series):
        notes.append(f"{totals:,} of the series are totals, and are never added to their parts.")
    notes += _without_figures(observations)
    return Reading(replace(observations, series=tuple(series)), tuple(rejects), tuple(notes))


def _as_partial(observations: Observations, unfinished: Sequence[int]) -> Observations:
    """A zero that is implied there is no more final than a count."""
    short = observations.complete & np.isin(observations.period, unfinished)
    return replace(observations, status=np.where(short, np.int8(Status.PARTIAL), observations.status))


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
    unjudged = np.flatnonzero(np.bincount(observations.row, observations.complete) == 0).tolist()
    titles = listed((observations.series[at].title for at in unjudged), most=5)
    return [f"No whole figure, and so no expected range, for {len(unjudged):,} series: {titles}."] if unjudged else []


def _extent(observations: Observations) -> str:
    frequency = observations.series[0].frequency
    first, last = (periods.label(frequency, end) for end in (observations.period.min(), observations.period.max()))
    counts = np.bincount(observations.status, minlength=len(Status))
    unknown = [f"{counts[status]:,} {status.text}" for status in (Status.MISSING, Status.WITHHELD) if counts[status]]
    return (
        f"{len(observations.series):,} series by {frequency}, {first} to {last}: "
        f"{plural(len(observations), 'figure')}{', of which ' if unknown else ''}{' and '.join(unknown)}."
    )
