"""A table's rates in percent, each with the counts beside it that it is made of."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from forenote.core.errors import InputError
from forenote.core.phrases import gettext
from forenote.core.records import Bools, Ints, Measure, Status, numbered
from forenote.ingest.tables import measure_words, rates
from forenote.ingest.tables.counts import Thousands, thousands_mark
from forenote.ingest.tables.entries import Entries, read_counts
from forenote.ingest.tables.grid import CellKind
from forenote.ingest.tables.measures import MOST_INDICATORS, Measured
from forenote.ingest.tables.rates import DENOMINATOR, NUMERATOR, Formula
from forenote.ingest.tables.values import Values

_SCALES = {"percent": 1, "fraction": 100}


@dataclass(frozen=True, eq=False)
class RateReader:
    values: Values
    formulas: dict[str, Formula]
    """By the rate's name. It starts with those of earlier rows, and gains the others."""
    thousands: Thousands
    gathered: bool
    """Shorter periods are taken together."""
    ask: bool
    """Without it, an unclear unit refuses no table."""

    def read(self, entries: Entries) -> Entries:
        """With the rates' parts as further series. A rate that cannot be read is left out, unless it is wanted."""
        values, options = self.values, self.values.options
        groups: dict[tuple[str, str | None], list[int]] = {}
        for member, own in enumerate(values.measured):
            if own.measure is Measure.RATE:
                groups.setdefault((own.name, own.column), []).append(member)
        if not groups:
            return entries
        kept, parts = np.ones(len(entries.value), bool), []
        for (name, column), members in groups.items():
            at = np.flatnonzero(np.isin(entries.series, members))
            rate, signed, wanted = (
                entries.take(at),
                values.has_percent_sign[at],
                self._is_wanted(values.measured[members[0]]),
            )
            peers = self._in_other_columns(rate) | (self._under_other_labels(entries, at, column) if column else {})
            try:
                formula = self._formula(name, rate, signed, peers, self.ask or not wanted)
                if not formula.denominator and self._is_merged(rate, members):
                    raise rates.cannot_be_added(values.table.name, name)
            except InputError as error:
                if wanted:
                    raise
                values.notes.append(gettext('"%(name)s" is left out: %(why)s', name=name, why=error.at("")))
                kept[at] = False
                continue
            self.formulas[name] = formula
            values.notes += formula.in_words(name)
            rate.value[~signed] = (rate.value[~signed] * formula.scale).round(9)
            entries.value[at] = rate.value
            if formula.denominator:
                worked_out = self.gathered or options.adds_rows or name == options.quotient
                parts += self._parts(name, rate, members, formula, peers, worked_out)
                kept[at] = not worked_out
        return Entries.concat([entries.take(kept), *parts])

    def _is_wanted(self, rate: Measured) -> bool:
        """An option asks for it, or the table has nothing else."""
        options = self.values.options
        beside = any(column.name == rate.name for column in self.values.roles.rates_beside)
        named = bool(options.denominator) or (rate.name in options.value and not beside) or not rate.assumed
        return named or bool(self.values.is_rate.all())

    def _is_merged(self, rate: Entries, members: Sequence[int]) -> bool:
        roles = self.values.roles
        summed = {column.name for column in roles.labels} - {column.name for column in roles.kept}
        left = {tuple(pair for pair in self.values.series[at].labels if pair[0] not in summed) for at in members}
        repeats = bool(self.values.options.repeats) and rate.cells()[1] < len(rate.value)
        return self.gathered or len(left) < len(members) or repeats

    def _formula(self, name: str, rate: Entries, signed: Bools, peers: Mapping[str, Entries], ask: bool) -> Formula:
        options, table, plain = self.values.options, self.values.table.name, rate.value[~signed]
        stated = 1 if signed.any() and np.isnan(plain).all() else _SCALES.get(options.rate_unit or "")
        if earlier := self.formulas.get(name):
            if earlier.denominator:
                return earlier
            stated = earlier.scale
        top = rates.named_peers(options.numerator, list(peers), "--numerator", table)
        bottom = rates.named_peers(options.denominator, list(peers), "--denominator", table)
        counts = {peer: own.value for peer, own in peers.items() if not top or peer in top + bottom}
        found = rates.find_formula(rate.value, [stated] if stated else [1, 100], counts)
        if found and not top and (not bottom or {*bottom} == {*found.denominator}):
            return found
        return Formula(stated or (found.scale if found else rates.scale_of(plain, name, table, ask)), top, bottom)

    def _in_other_columns(self, rate: Entries) -> dict[str, Entries]:
        """The counts in each of a rate's rows, also in columns that are not read for their own sake."""
        values, peers = self.values, {}
        rated = values.by_column(values.is_rate)
        counts = [column for column, own in zip(values.roles.counts, rated, strict=True) if not own.any()]
        for column in (*counts, *(column for column in values.roles.unused if column.count(CellKind.NUMBER))):
            with suppress(InputError):
                is_settled = values.options.thousands or self.thousands != "none"
                mark = self.thousands if is_settled else thousands_mark(column.cells, values.table.name)
                value, status, flag, _ = read_counts(column, (), rate.source, mark, False, ())
                peers[column.name] = replace(rate, value=value, status=status, flag=flag)
        return peers

    def _under_other_labels(self, entries: Entries, at: Ints, column: str) -> dict[str, Entries]:
        """For the rate whose entries are `at`, the counts that differ from it only in the label of this column."""
        series = self.values.series
        labels = np.array([dict(own.labels)[column] for own in series])
        if len(names := dict.fromkeys(labels.tolist())) > MOST_INDICATORS:
            return {}
        rest = numbered(tuple(pair for pair in own.labels if pair[0] != column) for own in series)
        cell, peers = replace(entries, series=rest[entries.series]).cells()[0], {}
        for name in names:
            if len(rows := np.flatnonzero((labels == name)[entries.series] & ~self.values.is_rate)):
                peers[name] = _beside(entries.take(at), cell[at], entries.take(rows), cell[rows])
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
        at_a_date = measure_words.names_stock(name) or any(
            self.values.finder(own).measure is Measure.STOCK for own in names
        )
        below = _total(rate, [peers.get(own) for own in formula.denominator])
        above = _total(rate, [peers.get(own) for own in formula.numerator])
        if not formula.numerator:
            above.value[:] = np.where(below.value == 0, 0, rate.value * below.value / 100)
            above.status[:] = np.where(np.isnan(above.value), Status.MISSING, Status.OK)
        for side, other in ((above, below), (below, above)) if added else ():
            # A row counts on both sides of a sum's rate, or on neither.
            lacking = np.isnan(side.value) & ~np.isnan(other.value)
            other.value[lacking], other.status[lacking] = np.nan, Status.MISSING
        parts, series = [], self.values.series
        for part, own in ({NUMERATOR: above, DENOMINATOR: below} if added else {DENOMINATOR: below}).items():
            parts.append(replace(own, series=len(series) + np.searchsorted(members, rate.series)))
            measure = Measure.STOCK if at_a_date else Measure.FLOW
            series += [rates.part_of(series[at], part, measure) for at in members]
        return parts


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
