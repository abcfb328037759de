"""A table's series, what each of them measures, and the numbers in their cells."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from forenote.core.periods import Days
from forenote.core.phrases import gettext
from forenote.core.records import Bools, Ints, Measure, Series, may_be_flagged, no_flags
from forenote.ingest.tables import limits
from forenote.ingest.tables.counts import Thousands, is_percent
from forenote.ingest.tables.entries import REJECTED, Entries, read_counts
from forenote.ingest.tables.grid import CellKind, Codes
from forenote.ingest.tables.measures import Measured, MeasureFinder
from forenote.ingest.tables.options import TableOptions
from forenote.ingest.tables.roles import Roles
from forenote.ingest.tables.table import Column, Table, combine, first_of_each, listed
from forenote.ingest.tables.wide import MEASURE, SEVERAL

Problem = tuple[int, str]
"""An entry of the table, and why it was rejected."""


def measure_label(roles: Roles) -> str:
    return MEASURE if all(column.name != MEASURE for column in roles.labels) else f"{MEASURE} column"


def name_series(
    table: Table, roles: Roles, labels: Sequence[Column], source: Codes, blank: Series
) -> tuple[list[Series], Ints]:
    """The series in the order of their labels, and the position among them of each entry of each count column."""
    key, count = combine((column.codes[source] for column in labels), len(source))
    summed = len(roles.kept) < len(roles.labels)
    limits.check_series(count * len(roles.counts), table.name, limits.MAX_SERIES * (4 if summed else 1))
    limits.check_figures(len(source) * len(roles.counts), table.name)
    first = source[first_of_each(key, count)]
    pairs = [[(column.name, column.texts[code]) for code in column.codes[first].tolist()] for column in labels]
    combinations = list(zip(*pairs, strict=True)) or [()]

    # A single count keeps its own name, with or without rates beside it.
    alone = roles.counts[0] if len(roles.counts) - len(roles.rates_beside) == 1 else None
    indicator = blank.indicator or (SEVERAL if not alone or alone.name.startswith("column ") else alone.name)
    names = [
        (indicator, own) if column is alone else (SEVERAL, (*own, (measure_label(roles), column.name)))
        for column in roles.counts
        for own in combinations
    ]
    ranked = sorted(range(len(names)), key=names.__getitem__)
    rank = np.argsort(ranked)
    position = rank.reshape(len(roles.counts), -1).take(key, axis=1).ravel()
    return [Series(blank.dataset, names[at][0], blank.frequency, names[at][1]) for at in ranked], position


@dataclass(eq=False)
class Values:
    """The cells of the `source` entries, one count column after the other. It gathers notes and problems as it goes."""

    table: Table
    options: TableOptions
    roles: Roles
    source: Codes
    series: list[Series]
    position: Ints
    finder: MeasureFinder
    notes: list[str]
    problems: list[Problem]

    @cached_property
    def measured(self) -> list[Measured]:
        """For each series."""
        size, counts = len(self.series), self.roles.counts
        first = first_of_each(self.position, size)
        in_percent = np.zeros(size, bool)
        if self.has_percent_sign.any():
            numbers = np.concatenate([column.has(CellKind.NUMBER)[self.source] for column in counts])
            in_percent = 2 * np.bincount(self.position, self.has_percent_sign) > np.bincount(self.position, numbers)
        headers = [
            series.indicator if self.table.figures else counts[at // len(self.source)].name
            for series, at in zip(self.series, first.tolist(), strict=True)
        ]
        found = [
            self.finder(header, series.labels, bool(percent))
            for header, series, percent in zip(headers, self.series, in_percent, strict=True)
        ]
        if (stated := self.roles.stated_measure) and not self.options.measure:
            said = (stated.texts[code] for code in stated.codes[self.source[first % len(self.source)]].tolist())
            return [
                Measured(Measure(text), own.name, own.column, assumed=False) if text in tuple(Measure) else own
                for own, text in zip(found, said, strict=True)
            ]
        return found

    @cached_property
    def is_rate(self) -> Bools:
        """For each figure."""
        return np.array([own.measure is Measure.RATE for own in self.measured])[self.position]

    @cached_property
    def has_percent_sign(self) -> Bools:
        """For each figure."""
        signs = (column.where(is_percent)[self.source] for column in self.roles.counts)
        return np.concatenate(list(signs))

    def count_columns(self) -> list[Column]:
        """Without the cells of rates, whose decimals say nothing of thousands."""
        if not self.is_rate.any():
            return list(self.roles.counts)
        return [
            column.take(self.source[~own])
            for column, own in zip(self.roles.counts, self.by_column(self.is_rate), strict=True)
        ]

    def _under(self, column: Column, fault: str) -> str:
        return (
            gettext('%(fault)s under "%(column)s"', fault=fault, column=column.name)
            if len(self.roles.counts) > 1
            else fault
        )

    def read(
        self, usable: Bools, period: Days, report: Codes, thousands: Thousands, withheld: Sequence[str]
    ) -> Entries:
        """Names any bad `usable` cell. A rate's plain numbers are still as they are written."""
        figures = []
        for column, rated in zip(self.roles.counts, self.by_column(self.is_rate), strict=True):
            whole_only = self.options.thousands is None
            own = read_counts(column, self.roles.remarks, self.source, thousands, whole_only, withheld, rated)
            value, status, flag, faults = own
            bad = np.flatnonzero(usable & np.isin(column.codes, list(faults)))
            bad = np.setdiff1d(bad, self.source[status != REJECTED]) if rated.any() else bad
            self.problems += [(entry, self._under(column, faults[column.codes[entry]])) for entry in bad.tolist()]
            figures.append((value, status, flag))
        if len(figures) > 1:
            values, statuses, flags = zip(*figures, strict=True)
            value, status = np.concatenate(values), np.concatenate(statuses)
            flag = np.concatenate(flags) if any(map(may_be_flagged, flags)) else no_flags(len(value))
        sources = np.tile(self.source, len(self.roles.counts))
        self.series = [
            series if own.measure is Measure.FLOW else replace(series, measure=own.measure)
            for series, own in zip(self.series, self.measured, strict=True)
        ]
        return Entries(self.position, period[sources], report[sources], value, status, flag, sources)

    def for_sums(self, entries: Entries) -> Entries:
        """Where a column that is summed over names flows, stocks and rates, only the first of these are kept."""
        summed = {column.name for column in self.roles.labels if column not in self.roles.kept}
        first = next(measure for measure in Measure if any(own.measure is measure for own in self.measured))
        names = dict.fromkeys(own.name for own in self.measured if own.measure is not first)
        if not names or not any(own.column in summed for own in self.measured):
            return entries
        kind = gettext("no flow") if first is Measure.FLOW else gettext("no stock")
        self.notes.append(
            gettext(
                "The sums leave out %(names)s, as %(kind)s. Name their column in --by to keep them.",
                names=listed(names),
                kind=kind,
            )
        )
        return entries.take(
            np.isin(entries.series, [at for at, own in enumerate(self.measured) if own.measure is first])
        )

    def by_column(self, figures: Bools) -> list[Bools]:
        return np.split(figures, len(self.roles.counts))
