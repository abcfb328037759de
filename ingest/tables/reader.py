"""The steps from grids of cells to readings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from forenote.core import periods, phrases
from forenote.core.errors import InputError
from forenote.core.periods import Frequency
from forenote.core.phrases import gettext, ngettext
from forenote.core.records import Observations, Status
from forenote.ingest.reading import Reading
from forenote.ingest.tables import dates, privacy, words
from forenote.ingest.tables.cases import case_table
from forenote.ingest.tables.date_columns import holds_periods, period_columns, without_number_formats
from forenote.ingest.tables.entries import latest
from forenote.ingest.tables.finishing import finish
from forenote.ingest.tables.grid import DATED, CellGrid, CellKind
from forenote.ingest.tables.layout import InputSheet, without_tags
from forenote.ingest.tables.legend import withholding_notes
from forenote.ingest.tables.long import long_table, plain_table
from forenote.ingest.tables.options import TableOptions
from forenote.ingest.tables.parsed import parse_table, printed_labels
from forenote.ingest.tables.table import Table, choose_a_sheet
from forenote.ingest.tables.wide import wide_table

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
        raise choose_a_sheet(gettext("several sheets hold tables."), name, [grid.sheet for grid in dated or found])
    if not dated:
        raise failures[max(failures, key=lambda grid: np.count_nonzero(grid.codes))]
    chosen, table = dated.popitem()
    # The counts may be on a sheet that could not be read, and the table that could may be a mere summary.
    if failures and _numbers_on(fullest := max(failures, key=_numbers_on)) > _numbers_on(chosen):
        remedy = gettext('To read the smaller table instead, give --sheet "%(sheet)s".', sheet=chosen.sheet)
        raise InputError(str(failures[fullest]), "", remedy, [{"sheet": chosen.sheet}])
    legend = (note for grid in grids if grid is not chosen for note in withholding_notes(grid))
    notes = (
        gettext('Of %(count)s sheets, "%(sheet)s" holds the table.', count=len(grids), sheet=chosen.sheet),
        *table.notes,
    )
    return replace(table, notes=notes, legend=(*table.legend, *legend))


def read_table(
    table: Table, options: TableOptions, dataset: str, loaded_before: bool = False, today: int | None = None
) -> Reading:
    """Where the table stacks reports, each period has the figure of the latest."""
    parsed = parse_table(table, options, dataset, today=today, ask=not loaded_before)
    stacked = len(parsed.reports.published_at) > 1
    entries = latest(parsed.entries) if stacked else parsed.entries
    done = finish(entries.observations(parsed.series), parsed, loaded_before)
    notes = [_extent(done.observations), *parsed.notes, *done.notes]
    if stacked:
        notes.append(
            gettext(
                "Of %(count)s reports, the latest gives each period's figure.",
                count=phrases.number(len(parsed.reports.published_at)),
            )
        )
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
        raise InputError(gettext("is empty."), sheet.name)
    privacy.refuse_personal_columns(grid, sheet.name)
    if printed_labels(sheet.texts(0)) is not None and len(sheet.filled) > 1:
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


def _extent(observations: Observations) -> str:
    frequency = observations.series[0].frequency
    first, last = (periods.label(frequency, end) for end in (observations.period.min(), observations.period.max()))
    counts = {status: int(np.count_nonzero(observations.status == status)) for status in Status}
    unknown = [
        text
        for status, text in (
            (Status.MISSING, gettext("%(counts)s missing", counts=phrases.number(counts[Status.MISSING]))),
            (Status.WITHHELD, gettext("%(counts)s withheld", counts=phrases.number(counts[Status.WITHHELD]))),
        )
        if counts[status]
    ]
    figures = ngettext("%(count)s figure", "%(count)s figures", len(observations))
    if unknown:
        figures = gettext("%(figures)s, of which %(unknown)s", figures=figures, unknown=phrases.listed(unknown))
    return gettext(
        "%(count)s series by %(unit)s, %(first)s to %(last)s: %(figures)s.",
        count=phrases.number(len(observations.series)),
        unit=phrases.unit(frequency),
        first=first,
        last=last,
        figures=figures,
    )
