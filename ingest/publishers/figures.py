"""Collects what a parser finds, and turns it into a Reading with the table options applied."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache
from typing import Literal

import numpy as np

from forenote.core import countries, periods
from forenote.core.errors import InputError
from forenote.core.records import Observations, Series, Status
from forenote.ingest.publishers import summing
from forenote.ingest.publishers.formats import UNNAMED, Rows, count_in
from forenote.ingest.publishers.summing import Cell, Cells, Key
from forenote.ingest.reading import Reading, Reject
from forenote.ingest.tables import limits
from forenote.ingest.tables.options import TableOptions

TOTAL = "Total"
_PERIODS = range(periods.parse("1950-01"), periods.parse("2100-01"))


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
        self._table: dict[Key, Cells] = {}
        self._disputed: set[tuple[Key, int]] = set()
        self._part = len(totals)
        self._rank = cache(
            lambda value: next((at for at, total in enumerate(totals) if re.fullmatch(total, value)), len(totals))
        )

    def add(self, where: str, key: Key, period: int, value: float, status: Status = Status.OK, flag: str = "") -> None:
        if period not in _PERIODS:
            return self.reject(where, "its date is not between 1950 and 2099")
        cell = Cell(value, status, flag)
        before = self._table.setdefault(key, {}).setdefault(period, cell)
        if before.status is not status or before.value < value or before.value > value:
            self._disputed.add((key, period))
            self.reject(where, f"a second, different figure for {periods.label(self.template.frequency, period)}")
        if len(self._table) > limits.MAX_SERIES:
            raise InputError(f"it holds more than the limit of {limits.MAX_SERIES:,} series: download fewer")
        return None

    def add_cell(self, where: str, key: Key, period: int, cell: object, flag: str = "") -> None:
        try:
            count = count_in(cell)
        except ValueError as error:
            self.reject(where, str(error))
        else:
            self.add(where, key, period, count.value, count.status, flag or count.flag)

    def reject(self, where: str, reason: str) -> None:
        self.rejects.append(Reject(where, reason))

    def whole(self, rows: Rows, width: int) -> Rows:
        """The rows that have all their cells. The last figure of a row that is cut off may have lost digits."""
        for where, cells in rows:
            if len(cells) == width:
                yield where, cells
            else:
                self.reject(where, f"it has {len(cells)} cells, not {width}")

    def has_numbers(self) -> bool:
        return any(not math.isnan(cell.value) for cells in self._table.values() for cell in cells.values())

    def last_period(self) -> int | None:
        return max((max(cells) for cells in self._table.values()), default=None)

    def mark_partial(self, since: int) -> None:
        for cells in self._table.values():
            _make_partial(cells, [period for period in cells if period >= since])

    def mark_incomplete_totals(self, dimension: str | None) -> None:
        """For a publisher whose grand total is the sum of whoever has reported so far."""
        if dimension not in self.dimensions:
            return
        at = self.dimensions.index(dimension)
        for keys in summing.grouped(self._table, lambda key: key[:at] + key[at + 1 :]).values():
            parts = [self._table[key] for key in keys if self._rank(key[at]) == self._part]
            for total in (self._table[key] for key in keys if self._rank(key[at]) == 0):
                _make_partial(total, summing.awaited(parts, total))

    def reading(
        self, options: TableOptions, absent: Literal["zero", "missing"] = "missing", total_over: str | None = None
    ) -> Reading:
        """`absent` is the publisher's habit, which the options can overrule. `total_over` adds total series."""
        for name in options.value:
            self._named(name, self._value_names, "--value")
        for key, period in self._disputed:
            del self._table[key][period]
        self._table = {key: cells for key, cells in self._table.items() if cells}
        if not self.has_numbers():
            first = f" ({self.rejects[0].where}: {self.rejects[0].reason})" if self.rejects else ""
            raise InputError(f"it holds no figures{first}")
        if (options.absent or absent) == "zero":
            self._imply_zeros()
        if options.by is not None:
            kept = [self._named(name, self.dimensions, "--by") for name in options.by]
            for name in [name for name in self.dimensions if name not in kept]:
                self._sum_over(name)
        totals = set()
        if total_over in self.dimensions:
            at = self.dimensions.index(total_over)
            sums = {(*key[:at], TOTAL, *key[at:]): cells for key, cells in self._sums(at).items()}
            totals, self._table = set(sums), sums | self._table
        return Reading(
            self._observations(totals), tuple(self.rejects), tuple(self.notes), self.credit, self.published_at
        )

    @staticmethod
    def _named(name: str, known: Sequence[str], option: str) -> str:
        for one in known:
            if one.casefold() == name.casefold():
                return one
        raise InputError(f'{option}: there is no column "{name}"; this file has {", ".join(known) or "no labels"}')

    def _imply_zeros(self) -> None:
        """Only where the place has reported at all. A series that stands alone is filled from its first to its last."""
        at = self.dimensions.index(self.place) if self.place in self.dimensions else None
        implied = 0
        for keys in summing.grouped(self._table, lambda key: () if at is None else (key[at],)).values():
            reported = {period for key in keys for period in self._table[key]}
            if len(keys) == 1 and at is None:
                reported = set(summing.span(self.template.frequency, reported))
            limits.check_figures(implied + len(keys) * len(reported), UNNAMED)
            for key in keys:
                gaps = [period for period in reported - self._table[key].keys() if (key, period) not in self._disputed]
                self._table[key].update(dict.fromkeys(gaps, summing.IMPLIED_ZERO))
                implied += len(gaps)
        if implied:
            self.notes.append(f"{implied:,} absent rows were read as zeros.")

    def _sums(self, at: int) -> dict[Key, Cells]:
        """The publisher's own grand total if there is one, else the sum of the parts, else its widest subtotal."""
        sums = {}
        for rest, keys in summing.grouped(self._table, lambda key: key[:at] + key[at + 1 :]).items():
            widest = min(keys, key=lambda key: self._rank(key[at]))
            parts = [self._table[key] for key in keys if self._rank(key[at]) == self._part]
            grand = self._part and self._rank(widest[at]) == 0
            sums[rest] = self._table[widest] if grand or not parts else summing.added(parts)
        return sums

    def _sum_over(self, name: str) -> None:
        at = self.dimensions.index(name)
        self._table = self._sums(at)
        del self.dimensions[at]

    def _observations(self, totals: set[Key]) -> Observations:
        varied = [at for at in range(len(self.dimensions)) if len({key[at] for key in self._table}) > 1]
        series = []
        for key in self._table:
            labels = dict(zip(self.dimensions, key, strict=True))
            series.append(
                replace(
                    self.template,
                    labels=tuple(labels.items()),
                    origin=countries.resolve(labels.get(self.origin or "", "")) or self.template.origin,
                    place=countries.resolve(labels.get(self.place or "", "")) or self.template.place,
                    total=key in totals or any(self._rank(key[at]) < self._part for at in varied),
                )
            )
        tables = self._table.values()
        row = np.repeat(np.arange(len(series)), [len(cells) for cells in tables])
        value, status, flag = ([cell[field] for cells in tables for cell in cells.values()] for field in range(3))
        return Observations.build(series, row, [period for cells in tables for period in cells], value, status, flag)


def _make_partial(cells: Cells, which: Iterable[int]) -> None:
    for period in which:
        if cells[period].status is Status.OK:
            cells[period] = cells[period]._replace(status=Status.PARTIAL)
