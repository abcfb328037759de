"""Collects what a parser finds, and turns it into a Reading with the table options applied."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache
from typing import Literal, NamedTuple

import numpy as np

from forenote.core import countries, periods, phrases
from forenote.core.errors import InputError
from forenote.core.phrases import gettext
from forenote.core.records import Measure, Observations, Series, Status
from forenote.ingest.publishers.formats import UNNAMED, Rows, Where, count_in
from forenote.ingest.reading import Reading, Reject
from forenote.ingest.tables import limits
from forenote.ingest.tables.absent import fill_zeros
from forenote.ingest.tables.entries import REJECTED
from forenote.ingest.tables.incomplete import mark_incomplete_totals
from forenote.ingest.tables.measures import Measured, notes_on
from forenote.ingest.tables.options import TableOptions
from forenote.ingest.tables.totals import sum_over

TOTAL = "Total"
_PERIODS = range(periods.parse("1950-01"), periods.parse("2100-01"))

Key = tuple[str, ...]


class _Cell(NamedTuple):
    value: float
    status: int
    flag: str = ""


class Figures:
    """The figures of one publication. A series' key has one value for each dimension.

    `origin` and `place` name the dimensions that hold countries. `totals` are patterns for values that sum others
    of their dimension: first the grand total, then narrower ones.
    """

    def __init__(
        self,
        template: Series,
        credit: str,
        dimensions: Sequence[str] = (),
        *,
        origin: str | None = None,
        place: str | None = None,
        totals: Sequence[str] = (),
        value_names: Sequence[str] = (),
    ) -> None:
        self.template, self.credit, self.dimensions = template, credit, list(dimensions)
        self.origin, self.place = origin, place
        self.published_at: datetime | None = None
        self.rejects: list[Reject] = []
        self.notes: list[str] = []
        self._value_names = (*value_names, template.indicator)
        self._table: dict[Key, dict[int, _Cell]] = {}
        self._part = len(totals)
        self._rank = cache(
            lambda value: next((at for at, total in enumerate(totals) if re.fullmatch(total, value)), len(totals))
        )

    def add(
        self, where: Where, key: Key, period: int, value: float, status: Status = Status.OK, flag: str = ""
    ) -> None:
        if period not in _PERIODS:
            return self.reject(where, gettext("its date is not between 1950 and 2099"))
        cell = _Cell(value, status, flag)
        before = self._table.setdefault(key, {}).setdefault(period, cell)
        if before.status != status or before.value < value or before.value > value:
            self._table[key][period] = _Cell(math.nan, REJECTED)
            self.reject(
                where,
                gettext(
                    "a second, different figure for %(period)s", period=periods.label(self.template.frequency, period)
                ),
                period,
            )
        if len(self._table) > limits.MAX_SERIES:
            raise InputError(
                gettext(
                    "it holds more than the limit of %(MAX_SERIES)s series: download fewer",
                    MAX_SERIES=phrases.number(limits.MAX_SERIES),
                )
            )
        return None

    def add_cell(self, where: Where, key: Key, period: int, cell: object, flag: str = "") -> None:
        try:
            count = count_in(cell)
        except ValueError as error:
            self.reject(where, phrases.text_of(error), period)
            if period in _PERIODS:  # It holds its place, so that it is not taken for an absent row.
                self._table.setdefault(key, {}).setdefault(period, _Cell(math.nan, REJECTED))
        else:
            self.add(where, key, period, count.value, count.status, flag or count.flag)

    def reject(self, where: Where, reason: str, period: int | None = None) -> None:
        self.rejects.append(Reject(phrases.text_of(where), reason, period))

    def whole(self, rows: Rows, width: int) -> Rows:
        """The rows that have all their cells. The last figure of a row that is cut off may have lost digits."""
        for where, cells in rows:
            if len(cells) == width:
                yield where, cells
            else:
                self.reject(where, gettext("it has %(count)s cells, not %(width)s", count=len(cells), width=width))

    def has_numbers(self) -> bool:
        return any(not math.isnan(cell.value) for cells in self._table.values() for cell in cells.values())

    def labels_under(self, dimension: str) -> set[str]:
        at = [at for at, name in enumerate(self.dimensions) if name.casefold() == dimension]
        return {key[at[0]] for key in self._table} if at else set()

    def last_period(self) -> int | None:
        return max((max(cells) for cells in self._table.values()), default=None)

    def mark_partial(self, since: int) -> None:
        for cells in self._table.values():
            for period, cell in cells.items():
                if period >= since and cell.status == Status.OK:
                    cells[period] = cell._replace(status=Status.PARTIAL)

    def reading(
        self, options: TableOptions, absent: Literal["zero", "missing"] = "missing", total_over: str | None = None
    ) -> Reading:
        """`absent` is the publisher's habit, which the options can overrule. `total_over` adds total series."""
        for name in options.value:
            self._named(name, self._value_names, "--value")
        for name in options.named_measures:
            self._named(name, self._value_names, "--measure")
        self._settle_measure(options)
        if options.frequency not in (None, self.template.frequency):
            self.notes.append(
                gettext(
                    "A publisher's file is read by its own periods, here by %(unit)s.",
                    unit=phrases.unit(self.template.frequency),
                )
            )
        if not self.has_numbers():
            first = self.rejects[0].in_words if self.rejects else ""
            raise InputError(
                gettext("it holds no figures (%(first)s)", first=first) if first else gettext("it holds no figures")
            )
        table = self._observations()
        if (options.absent or absent) == "zero" and self.template.measure is Measure.FLOW:
            table = self._with_zeros(table)
        if self.place and self._part and self.template.measure is not Measure.RATE:
            table, on_totals = mark_incomplete_totals(
                table, [self.place], lambda _, label: self._rank(label[1]) < self._part
            )
            self.notes += on_totals
        kept = self.dimensions
        if options.by is not None:
            wanted = {self._named(name, self.dimensions, "--by") for name in options.by}
            kept = [name for name in self.dimensions if name in wanted]
            table = self._summed(table, kept)
        if total_over in kept:
            sums = self._summed(table, [name for name in kept if name != total_over])
            labels = [tuple((name, dict(series.labels).get(name, TOTAL)) for name in kept) for series in sums.series]
            sums = sums.renamed([replace(self.template, labels=pairs, total=True) for pairs in labels])
            table = Observations.concat([sums, table])
        table = self._described(table.take(table.status != REJECTED))
        return Reading(table, tuple(self.rejects), tuple(self.notes), self.credit, self.published_at)

    def _settle_measure(self, options: TableOptions) -> None:
        given = next(iter(options.named_measures.values()), options.measure)
        if isinstance(given, Measure):
            self.template = replace(self.template, measure=given)
        self.notes += notes_on([Measured(self.template.measure, self.template.indicator, assumed=not given)])

    @staticmethod
    def _named(name: str, known: Sequence[str], option: str) -> str:
        for candidate in known:
            if candidate.casefold() == name.casefold():
                return candidate
        raise InputError(
            gettext(
                'there is no column "%(name)s"; this file has %(names)s',
                name=name,
                names=", ".join(known) or gettext("no labels"),
            ),
            option,
        )

    def _observations(self) -> Observations:
        series = [replace(self.template, labels=tuple(zip(self.dimensions, key, strict=True))) for key in self._table]
        tables = self._table.values()
        row = np.repeat(np.arange(len(series)), [len(cells) for cells in tables])
        value, status, flag = ([cell[field] for cells in tables for cell in cells.values()] for field in range(3))
        return Observations.build(series, row, [period for cells in tables for period in cells], value, status, flag)

    def _with_zeros(self, table: Observations) -> Observations:
        # Where a place has several series and no row at all for a period, it did not report.
        filled = fill_zeros(table, [self.place] if self.place else [], UNNAMED, gaps=len(table.series) == 1)
        if len(filled) > len(table):
            self.notes.append(
                gettext("%(number)s absent rows were read as zeros.", number=phrases.number(len(filled) - len(table)))
            )
        return filled

    def _described(self, table: Observations) -> Observations:
        """`Total` in a dimension that has no other value sums nothing here."""
        values = Counter(name for name, _ in {pair for member in table.series for pair in member.labels})
        series = []
        for member in table.series:
            labels = dict(member.labels)
            origin, place = (countries.resolve(labels.get(name or "", "")) for name in (self.origin, self.place))
            total = member.total or any(
                values[name] > 1 and self._rank(value) < self._part for name, value in member.labels
            )
            series.append(replace(member, origin=origin, place=place or self.template.place, total=total))
        return replace(table, series=tuple(series))

    def _summed(self, table: Observations, kept: Sequence[str]) -> Observations:
        for name in self.dimensions:
            if name not in kept and name in dict(table.series[0].labels):
                table = table.select(self._disjoint(table.series, name))
        series = [
            replace(member, labels=tuple(pair for pair in member.labels if pair[0] in kept)) for member in table.series
        ]
        if len(set(series)) == len(series):
            return table.renamed(series)
        if self.template.measure is Measure.RATE:
            raise InputError(gettext("it holds rates, which cannot be added up: keep all of its labels in --by"))
        return sum_over(table, kept)

    def _disjoint(self, series: Sequence[Series], name: str) -> list[bool]:
        """Of one dimension: the publisher's grand total if there is one, else the parts, else the widest subtotal."""
        ranks = [self._rank(dict(member.labels)[name]) for member in series]
        others = [tuple(pair for pair in member.labels if pair[0] != name) for member in series]
        present = defaultdict(set)
        for rest, rank in zip(others, ranks, strict=True):
            present[rest].add(rank)
        best = {rest: self._part if self._part in has and 0 not in has else min(has) for rest, has in present.items()}
        return [rank == best[rest] for rest, rank in zip(others, ranks, strict=True)]
