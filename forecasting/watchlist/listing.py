"""From tables to the watchlist of every month. It has no clock and no I/O."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from forenote.core import countries, periods
from forenote.core.records import Bools, Floats
from forenote.core.watchlist import (
    CountryLine,
    CountryProfile,
    CountryWatch,
    CountryWatchlist,
    Evidence,
    SignalKind,
    SignalSummary,
    Unfit,
    WatchlistBasis,
)
from forenote.forecasting.watchlist.attention import latest_attention
from forenote.forecasting.watchlist.links import suggest
from forenote.forecasting.watchlist.months import MONTH, MonthlyTable
from forenote.forecasting.watchlist.record import OwnHistory, RunningRecord, starts_of
from forenote.forecasting.watchlist.settings import WatchlistSettings
from forenote.forecasting.watchlist.signals import CONFLICT, Grid, Signal, signal_of

LARGE_UPSTREAM = 0.1
"""A rise upstream of this share of all that the unit counts matters, however few of those people it has seen yet."""


@dataclass(frozen=True)
class WatchlistInputs:
    own: MonthlyTable | None
    signals: Sequence[MonthlyTable]
    settings: WatchlistSettings = field(default_factory=WatchlistSettings)
    others: Sequence[MonthlyTable] = ()
    """Counts that might be upstream."""
    unfit: Sequence[tuple[str, Unfit]] = ()
    until: int | None = None
    """The number of the last month that may be judged."""


def make_watchlist(inputs: WatchlistInputs) -> CountryWatchlist:
    if inputs.own is None and not inputs.signals:
        return CountryWatchlist(WatchlistBasis(unfit=tuple(inputs.unfit)), (), ())
    listing = _Listing(inputs)
    return CountryWatchlist(listing.basis(), listing.history(), listing.profiles())


@dataclass(frozen=True, eq=False)
class _Weighed:
    signal: Signal
    record: RunningRecord
    starts: Bools
    """By month: it may start a watch."""


class _Listing:
    def __init__(self, inputs: WatchlistInputs) -> None:
        self.inputs, self.tables = inputs, [*filter(None, [inputs.own]), *inputs.signals]
        self.countries = sorted({country for table in (*self.tables, *inputs.others) for country in table.countries})
        first, last = min(table.first for table in self.tables), max(table.last for table in self.tables)
        if inputs.own:
            first = max(first, inputs.own.first - CONFLICT.usual_months - CONFLICT.months)
        last = last if inputs.until is None else max(min(last, inputs.until), first)
        self.grid = Grid({country: row for row, country in enumerate(self.countries)}, first, last)
        self.months: list[int] = periods.shift(MONTH, 0, self.grid.months).tolist()
        self.own = OwnHistory(inputs.own, self.grid, inputs.settings)
        self.weighed = [self._weigh(signal_of(table, self.grid)) for table in inputs.signals]

    def _weigh(self, signal: Signal) -> _Weighed:
        record = RunningRecord.of(signal.raised, self.own)
        asked = next((own.starts_watch for own in self.inputs.settings.signal if own.source == signal.source), None)
        if asked is None and signal.kind.is_attention:
            return _Weighed(signal, record, record.is_earned)
        return _Weighed(signal, record, np.full(len(self.months), asked is not False))

    @cached_property
    def _labels(self) -> Mapping[str, str]:
        return {row.country: row.label for row in self.inputs.own.selection.rows} if self.inputs.own else {}

    @cached_property
    def _names(self) -> Mapping[str, str]:
        spelt = {row.country: row.label for table in reversed(self.tables) for row in table.selection.rows}
        return {key: countries.name(key) if key.isupper() else label for key, label in spelt.items()}

    @cached_property
    def _matters(self) -> Bools:
        matters, least = self.own.matters.copy(), LARGE_UPSTREAM * self.own.total
        for signal in (weighed.signal for weighed in self.weighed if weighed.signal.kind is SignalKind.UPSTREAM):
            matters |= signal.raised & (least > 0) & (signal.recent - signal.usual >= least)
        return matters

    def history(self) -> tuple[CountryWatch, ...]:
        """Within a month, the countries that matter come first, then those with more grounds, then the larger ones."""
        grounds = np.zeros(self.own.counts.shape, np.int64)
        for weighed in self.weighed:
            grounds += weighed.signal.raised & weighed.starts
        since, (rows, columns) = starts_of(grounds > 0), np.nonzero(grounds)
        if self.inputs.own:
            rows, columns = (part[columns >= self.inputs.own.first - self.grid.first] for part in (rows, columns))
        keys = (-np.nan_to_num(self.own.recent), -grounds, ~self._matters, ~(self.own.is_counted | self._matters))
        order = np.lexsort([*(key[rows, columns] for key in keys), columns])
        rows, columns = rows[order], columns[order]
        ranks = np.arange(len(columns)) - np.searchsorted(columns, columns) + 1
        return tuple(
            CountryWatch(
                country := self.countries[row],
                self._names[country],
                self._labels[country] if self.own.is_counted[row, column] else "",
                self.months[column],
                self.months[since[row, column]],
                rank,
                bool(self._matters[row, column]),
                self._evidence(row, column),
                self.own.at(row, column),
            )
            for row, column, rank in zip(rows.tolist(), columns.tolist(), ranks.tolist(), strict=True)
        )

    def _evidence(self, row: int, column: int) -> tuple[Evidence, ...]:
        found = [
            Evidence(
                signal.kind,
                signal.source,
                self.months[signal.column[row, column]],
                signal.months,
                round(float(signal.recent[row, column]), 2),
                round(float(signal.usual[row, column]), 2),
                bool(weighed.starts[column]),
                weighed.record.at(column),
            )
            for weighed in self.weighed
            if (signal := weighed.signal).raised[row, column]
        ]
        return tuple(sorted(found, key=lambda evidence: not evidence.starts))

    def profiles(self) -> tuple[CountryProfile, ...]:
        attention = latest_attention(self.inputs.signals, self.grid)
        lines: dict[str, list[CountryLine]] = {country: [] for country in self._names}
        values = [self.own.counts] * bool(self.inputs.own) + [weighed.signal.values for weighed in self.weighed]
        for table, matrix in zip(self.tables, values, strict=True):
            kind = table.selection.kind
            is_attention = kind is not None and kind.is_attention
            for country, series in {row.country: row.series for row in table.selection.rows}.items():
                own = matrix[self.grid.rows[country]] * (100 if is_attention else 1)
                if np.isfinite(own).any():
                    series_id = "" if is_attention else series.id
                    lines[country].append(CountryLine(kind, table.selection.source, *self._trimmed(own), series_id))
        return tuple(
            CountryProfile(
                country,
                self._names[country],
                self._labels.get(country, ""),
                bool(self._matters[self.grid.rows[country], -1]),
                self.own.at(self.grid.rows[country], -1),
                attention.get(country),
                tuple(lines[country]),
            )
            for country in sorted(self._names, key=self._names.__getitem__)
        )

    def _trimmed(self, values: Floats) -> tuple[int, tuple[float | None, ...]]:
        """The first month with a figure, and the values from there to the last one."""
        known = np.flatnonzero(np.isfinite(values))
        kept = values[known[0] : known[-1] + 1].round(1).tolist()
        return self.months[known[0]], tuple([value if value == value else None for value in kept])

    def basis(self) -> WatchlistBasis:
        selections, own = [table.selection for table in self.tables], self.inputs.own
        suggested = (suggest(table, self.own, own.selection.source, self.grid) for table in self.inputs.others if own)
        return WatchlistBasis(
            self.months[-1],
            own.selection.source if own else "",
            own.selection.column if own else "",
            tuple(map(self._summary, self.weighed)),
            tuple(filter(None, suggested)),
            tuple((selection.source, label) for selection in selections for label in selection.unresolved),
            tuple(self.inputs.unfit),
            tuple((selection.source, selection.chosen) for selection in selections if selection.chosen),
        )

    def _summary(self, weighed: _Weighed) -> SignalSummary:
        signal = weighed.signal
        last = int(signal.column.max())
        return SignalSummary(
            signal.kind,
            signal.source,
            self.months[last] if last >= 0 else None,
            bool((signal.column[:, -1] >= 0).any()),
            bool(weighed.starts[-1]),
            weighed.record.at(-1),
        )
