"""A table that comes a few rows at a time."""

from copy import copy
from dataclasses import replace

import numpy as np

from forenote.core.phrases import gettext
from forenote.core.records import NO_FIGURES, Observations
from forenote.ingest.reading import Reading
from forenote.ingest.spellings import adopt_spellings
from forenote.ingest.tables.date_columns import period_columns, report_columns
from forenote.ingest.tables.dates import TooFewDates
from forenote.ingest.tables.entries import REJECTED, latest
from forenote.ingest.tables.finishing import finish
from forenote.ingest.tables.grid import CellGrid
from forenote.ingest.tables.long import plain_table
from forenote.ingest.tables.options import TableOptions
from forenote.ingest.tables.parsed import InferredSchema, parse_table
from forenote.ingest.tables.reader import find_table
from forenote.ingest.tables.table import Column, Table
from forenote.ingest.tables.timeline import join_parts, read_timeline

_MOST_WAITING = 13
"""Among so many days, weeks or months, one shows whether the day or the month comes first."""


class GrowingTable:
    """Reads new and revised rows as part of the table that the earlier rows began.

    A single period cannot show its frequency, its order of day and month, or which column is a label, so those are
    kept from the first rows. Zeros, sums and differences of running totals are worked out over all rows so far.
    """

    def __init__(self, options: TableOptions, dataset: str) -> None:
        self._options, self._dataset = options, dataset
        self._waiting: list[Table] = []
        self._schema: InferredSchema | None = None
        self._published = self._figures = NO_FIGURES

    def add(self, grids: list[CellGrid], name: str) -> Reading:
        """The figures that are new or changed. After an InputError, all is as it was before."""
        earlier = self._schema
        table = plain_table(grids[0], name) if earlier and earlier.plain and len(grids) == 1 else None
        if not (table and earlier and set(earlier.options.date) <= {column.name for column in table.columns}):
            table = find_table(grids, name, self._options)
        return self._add(table, self._options) if earlier else self._begin(table)

    def _begin(self, table: Table) -> Reading:
        """The first rows wait until their dates show a frequency and an order. No alert could rest on them alone."""
        tables = [*self._waiting, table]
        columns = [
            join_parts(period_columns(part, self._options, report_columns(part, self._options))) for part in tables
        ]
        cells = [cell for column in columns for cell in column.cells]
        try:
            timeline = read_timeline(
                Column.from_cells(columns[0].name, cells, np.arange(len(cells))), self._options, table.name
            )
        except TooFewDates as error:
            if len(set(cells)) > _MOST_WAITING:
                raise
            self._waiting = tables
            return Reading(NO_FIGURES, notes=(gettext("These rows wait for more dates. %(error)s", error=error),))
        attempt = copy(self)
        readings = [attempt._add(part, self._options.model_copy(update=timeline.settled)) for part in tables]
        self._schema, self._published, self._figures = attempt._schema, attempt._published, attempt._figures
        return Reading(
            self._figures, tuple(reject for reading in readings for reject in reading.rejects), readings[-1].notes
        )

    def _add(self, table: Table, options: TableOptions) -> Reading:
        earlier = self._schema
        parsed = parse_table(table, options, self._dataset, earlier)
        new = latest(parsed.entries).observations(parsed.series)
        known = {series: series for series in (*self._published.series, *self._figures.series)}
        new = replace(new, series=tuple(known.get(series, series) for series in new.series))
        if not all(series in known for series in new.series):
            new = adopt_spellings(new, self._published.series)
        # A rejected cell holds its place, but replaces no figure.
        rejected = new.status == REJECTED
        old = replace(self._published, series=tuple(known[series] for series in self._published.series))
        published = Observations.concat([new.take(rejected), old, new.take(~rejected)])
        done = finish(published, parsed, loaded_before=bool(earlier))
        repeated = done.observations.repeats(self._figures, self._figures.locate(done.observations))
        changed = done.observations.take(~repeated)
        self._published, self._figures = published, done.observations
        self._schema = replace(parsed.schema, last=int(self._published.period.max()))
        return Reading(changed, (*parsed.rejects(), *done.rejects), (*parsed.notes, *done.notes))
