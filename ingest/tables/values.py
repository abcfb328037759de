"""A table's series, what each of them measures, and the numbers in their cells."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from forenote.core.errors import InputError
from forenote.core.periods import Days
from forenote.core.records import Bools, Ints, Measure, Series, Status
from forenote.ingest.tables import limits, measure_words, rates
from forenote.ingest.tables.counts import Thousands, is_percent, thousands_mark
from forenote.ingest.tables.entries import REJECTED, Entries, read_counts
from forenote.ingest.tables.grid import CellKind, Codes
from forenote.ingest.tables.measures import Measured, MeasureFinder
from forenote.ingest.tables.options import TableOptions
from forenote.ingest.tables.rates import DENOMINATOR, NUMERATOR, Formula
from forenote.ingest.tables.roles import Roles
from forenote.ingest.tables.table import Column, Table, combine, first_of_each
from forenote.ingest.tables.wide import MEASURE, SEVERAL

Problem = tuple[int, str]
"""An entry of the table, and why it was rejected."""
_SCALES = {"percent": 1, "fraction": 100}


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

    # A rate beside one count is an indicator of its own, so that the count keeps its name with or without it.
    if len(roles.counts) - len(roles.rates_beside) > 1:
        names = [
            (SEVERAL, (*own, (measure_label(roles), column.name))) for column in roles.counts for own in combinations
        ]
    else:
        headers = (SEVERAL if column.name.startswith("column ") else column.name for column in roles.counts)
        names = [(blank.indicator or header, own) for header in headers for own in combinations]
    ranked = sorted(range(len(names)), key=names.__getitem__)
    rank = np.argsort(ranked)
    position = np.concatenate([rank[key + at * count] for at in range(len(roles.counts))])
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
    formulas: dict[str, Formula] = field(default_factory=dict)
    """By the rate's name. Those of earlier rows stay as they are."""

    @cached_property
    def measured(self) -> list[Measured]:
        """For each series."""
        size, counts = len(self.series), self.roles.counts
        first = first_of_each(self.position, size)
        in_percent = np.zeros(size, bool)
        if self._percent.any():
            numbers = np.concatenate([column.has(CellKind.NUMBER)[self.source] for column in counts])
            in_percent = 2 * np.bincount(self.position, self._percent) > np.bincount(self.position, numbers)
        headers = [
            series.indicator if self.table.figures else counts[at // len(self.source)].name
            for series, at in zip(self.series, first.tolist(), strict=True)
        ]
        if stated := self.roles.stated_measure:
            said = (stated.texts[code] for code in stated.codes[self.source[first % len(self.source)]].tolist())
            return [
                Measured(Measure(text if text in tuple(Measure) else "flow"), SEVERAL, assumed=False) for text in said
            ]
        return [
            self.finder(header, series.labels, bool(percent))
            for header, series, percent in zip(headers, self.series, in_percent, strict=True)
        ]

    @cached_property
    def is_rate(self) -> Bools:
        """For each figure."""
        return np.array([own.measure is Measure.RATE for own in self.measured])[self.position]

    @cached_property
    def _percent(self) -> Bools:
        """For each figure, whether it is written with a percent sign."""
        signs = (
            np.array(list(map(is_percent, column.cells)))[column.codes[self.source]] for column in self.roles.counts
        )
        return np.concatenate(list(signs))

    def count_columns(self) -> list[Column]:
        """Without the cells of rates, whose decimals say nothing of thousands."""
        if not self.is_rate.any():
            return list(self.roles.counts)
        return [
            column.take(self.source[~own])
            for column, own in zip(self.roles.counts, self._by_column(self.is_rate), strict=True)
        ]

    def read(
        self, usable: Bools, period: Days, report: Codes, thousands: Thousands, withheld: Sequence[str]
    ) -> Entries:
        """Names any bad `usable` cell. A rate's plain numbers are still as they are written."""
        figures = []
        for column, rated in zip(self.roles.counts, self._by_column(self.is_rate), strict=True):
            under = f' under "{column.name}"' if len(self.roles.counts) > 1 else ""
            whole_only = self.options.thousands is None
            own = read_counts(column, self.roles.remarks, self.source, thousands, whole_only, withheld, rated)
            value, status, flag, faults = own
            bad = np.flatnonzero(usable & np.isin(column.codes, list(faults)))
            bad = np.setdiff1d(bad, self.source[status != REJECTED]) if rated.any() else bad
            self.problems += [(entry, faults[column.codes[entry]] + under) for entry in bad.tolist()]
            figures.append((value, status, flag))
        if len(figures) > 1:
            value, status, flag = map(np.concatenate, zip(*figures, strict=True))
        sources = np.tile(self.source, len(self.roles.counts))
        self.series = [
            series if own.measure is Measure.FLOW else replace(series, measure=own.measure)
            for series, own in zip(self.series, self.measured, strict=True)
        ]
        return Entries(self.position, period[sources], report[sources], value, status, flag, sources)

    def with_rates(self, entries: Entries, thousands: Thousands, gathered: bool, ask: bool) -> Entries:
        """Rates in percent, with their parts as further series. One that cannot be read goes, unless it was asked for.

        `gathered` says that shorter periods are taken together. Without `ask`, an unclear unit is settled somehow.
        """
        groups: dict[tuple[str, str | None], list[int]] = {}
        for member, own in enumerate(self.measured):
            if own.measure is Measure.RATE:
                groups.setdefault((own.name, own.column), []).append(member)
        kept, parts = np.ones(len(entries.value), bool), []
        for (name, column), members in groups.items():
            at = np.flatnonzero(np.isin(entries.series, members))
            rate = entries.take(at)
            try:
                peers = self._peers(entries, rate, column, thousands)
                formula = self.formulas.get(name) or self._formula(name, rate, self._percent[at], peers, ask)
                if not formula.denominator and self._is_merged(rate, members, gathered):
                    raise rates.cannot_be_added(self.table.name, [name])
            except InputError as error:
                if self._is_wanted(self.measured[members[0]]):
                    raise
                self.notes.append(f'"{name}" is left out: {str(error).removeprefix(f"{self.table.name}: ")}')
                kept[at] = False
                continue
            self.formulas[name] = formula
            self.notes += formula.in_words(name)
            entries.value[at] = rate.value[:] = np.where(
                self._percent[at], rate.value, (rate.value * formula.scale).round(9)
            )
            if formula.denominator:
                worked_out = gathered or self.options.adds_rows or name == self.options.quotient
                parts += self._parts(name, rate, members, formula, peers, worked_out)
                kept[at] = not worked_out
        return Entries.concat([entries.take(kept), *parts]) if groups else entries

    def _is_wanted(self, rate: Measured) -> bool:
        named = bool(self.options.denominator or (self.options.value and not rate.column)) or not rate.assumed
        return named or bool(self.is_rate.all())

    def _is_merged(self, rate: Entries, members: Sequence[int], gathered: bool) -> bool:
        summed = {column.name for column in self.roles.labels} - {column.name for column in self.roles.kept}
        left = {tuple(pair for pair in self.series[at].labels if pair[0] not in summed) for at in members}
        cells = combine([rate.series, rate.period - rate.period.min(), rate.report], len(rate.value))[1]
        return gathered or len(left) < len(members) or bool(self.options.repeats and cells < len(rate.value))

    def _formula(self, name: str, rate: Entries, signed: Bools, peers: Mapping[str, Entries], ask: bool) -> Formula:
        options, plain = self.options, rate.value[~signed]
        stated = 1 if signed.any() and np.isnan(plain).all() else _SCALES.get(options.rate_unit or "")
        top = rates.named_peers(options.numerator, list(peers), "--numerator", self.table.name)
        bottom = rates.named_peers(options.denominator, list(peers), "--denominator", self.table.name)
        counts = {peer: own.value for peer, own in peers.items() if not top or peer in top + bottom}
        found = (
            rates.find_formula(rate.value, [stated] if stated else [1, 100], counts)
            if len(counts) <= rates.MOST_PEERS
            else None
        )
        scale = stated or (found.scale if found else rates.scale_of(plain, name))
        if scale is None and ask:
            raise rates.ambiguous(self.table.name, name, plain)
        if found and not (bottom and (top or {*bottom} != {*found.denominator})):
            return found
        return Formula(scale or 1, top, bottom)

    def _peers(self, entries: Entries, rate: Entries, column: str | None, thousands: Thousands) -> dict[str, Entries]:
        """The counts beside each of a rate's figures: in other columns of its row, or under other labels."""
        peers, roles = {}, self.roles
        counts = [
            own for own, rated in zip(roles.counts, self._by_column(self.is_rate), strict=True) if not rated.any()
        ]
        for other in (*counts, *(own for own in roles.unused if own.count(CellKind.NUMBER))):
            with suppress(InputError):
                mark = self.options.thousands or (thousands if thousands != "none" else thousands_mark(other.cells, ""))
                value, status, flag, _ = read_counts(other, (), rate.source, mark, False, ())
                peers[other.name] = replace(rate, value=value, status=status, flag=flag)
        labels = [dict(series.labels) for series in self.series] if column else []
        rest = np.array([hash(tuple(pair for pair in own.items() if pair[0] != column)) for own in labels])
        if column and len(names := list(dict.fromkeys(own[column] for own in labels))) <= 60:
            cell = combine(
                [
                    np.unique(rest, return_inverse=True)[1][entries.series],
                    entries.period - entries.period.min(),
                    entries.report,
                ],
                len(entries.value),
            )[0]
            # Where shorter periods are taken together, the rows of one cell are told apart by their order.
            own_rows = np.flatnonzero(np.isin(entries.series, rate.series))
            for name in names:
                rows = np.flatnonzero(np.array([own[column] == name for own in labels])[entries.series] & ~self.is_rate)
                if len(rows):
                    peers[name] = _beside(rate, cell[own_rows], entries.take(rows), cell[rows])
        return peers

    def _parts(
        self,
        name: str,
        rate: Entries,
        members: Sequence[int],
        formula: Formula,
        peers: Mapping[str, Entries],
        added: bool,
    ) -> list[Entries]:
        names = (*formula.numerator, *formula.denominator)
        at_a_date = measure_words.names_stock(name) or any(self.finder(own).measure is Measure.STOCK for own in names)
        below = _total(rate, [peers.get(own) for own in formula.denominator])
        above = _total(rate, [peers.get(own) for own in formula.numerator])
        if not formula.numerator:
            above.value[:] = np.where(below.value == 0, 0, rate.value * below.value / 100)
            above.status[:] = np.where(np.isnan(above.value), Status.MISSING, Status.OK)
        for one_side, other in ((above, below), (below, above)) if added else ():
            # A row counts on both sides of a sum's rate, or on neither.
            lacking = np.isnan(one_side.value) & ~np.isnan(other.value)
            other.value[lacking], other.status[lacking] = np.nan, Status.MISSING
        parts = []
        for part, own in ((NUMERATOR, above), (DENOMINATOR, below))[not added :]:
            parts.append(replace(own, series=len(self.series) + np.searchsorted(members, rate.series)))
            measure = Measure.STOCK if at_a_date else Measure.FLOW
            self.series += [rates.part_of(self.series[at], part, measure) for at in members]
        return parts

    def _by_column(self, figures: Bools) -> list[Bools]:
        return np.split(figures, len(self.roles.counts))


def _beside(rate: Entries, cells: Ints, counts: Entries, their_cells: Ints) -> Entries:
    """For each of the rate's figures, that of `counts` in the same cell. Repeats of a cell pair up in their order."""

    def keys(own: Ints) -> Ints:
        order = np.argsort(own, kind="stable")
        repeat = np.empty(len(own), np.int64)
        repeat[order] = np.arange(len(own)) - np.searchsorted(own[order], own[order])
        return (own << 24) + repeat

    wanted, given = keys(cells), keys(their_cells)
    order = np.argsort(given)
    at = order[np.searchsorted(given[order], wanted).clip(max=len(given) - 1)]
    there = given[at] == wanted
    status = np.where(there, counts.status[at], np.int8(Status.MISSING))
    return replace(rate, value=np.where(there, counts.value[at], np.nan), status=status)


def _total(rate: Entries, terms: Sequence[Entries | None]) -> Entries:
    """A term that these rows lack makes the total unknown."""
    value, withheld = np.zeros(len(rate.value)), np.zeros(len(rate.value), bool)
    for term in terms:
        value += term.value if term else np.nan
        withheld |= term.status == Status.WITHHELD if term else False
    known = np.where(rate.status == Status.PARTIAL, Status.PARTIAL, Status.OK)
    status = np.select([withheld, np.isnan(value)], [Status.WITHHELD, Status.MISSING], known).astype(np.int8)
    return replace(rate, value=value, status=status, flag=np.full(len(value), "", object))
