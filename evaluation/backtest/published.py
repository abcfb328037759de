"""Series on one calendar, as they stand now and as each figure first came out."""

from dataclasses import dataclass, replace
from datetime import timedelta
from functools import cached_property
from typing import Self

import numpy as np

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Bools, Floats, Ints, Observations, Status
from forenote.evaluation.history import History
from forenote.evaluation.panel import ScoringPanel


@dataclass(frozen=True)
class Published:
    final: ScoringPanel
    first: ScoringPanel
    """Each figure as it first came out complete. One that came after a later period's figure is missing."""
    day: Floats
    """When each cell came out. For a cell without a figure, when it was due, and no earlier than those before."""
    real: Bools
    """Where that day is a release's own date, and not an assumed delay."""
    revised: Bools
    """By series: some figure was revised, completed or late."""
    delay: int

    @classmethod
    def of(cls, table: Observations, history: History, delay: timedelta | None) -> Self:
        """`table` is part of `history.final`. A series' first release holds its past, which is dated by the delay."""
        final = ScoringPanel.of(table)
        frequency, shape = final.frequency, final.counts.shape
        days = frequency.calendar.assumed_delay_days if delay is None else -(-delay // timedelta(days=1))
        day = np.tile(periods.shift(frequency, final.periods, 1) - 1.0 + days, (shape[0], 1))
        counts, status = np.full(shape, np.nan), np.full(shape, Status.MISSING, np.int8)
        real, revised, reached = np.zeros(shape, bool), np.zeros(shape[0], bool), np.full(shape[0], -1)
        seen, position = np.zeros(shape[0], bool), {key: at for at, key in enumerate(table.ids)}
        for vintage in history.vintages:
            given = vintage.observations
            rows = np.array([position.get(key, -1) for key in given.ids])[given.row]
            columns = np.searchsorted(final.periods, given.period)
            new = (rows >= 0) & (columns > reached[rows]) & (given.status != Status.PARTIAL)
            revised[rows[(rows >= 0) & ~new]] = True
            at = rows[new], columns[new]
            counts[at], status[at], real[at] = given.value[new], given.status[new], seen[at[0]]
            if vintage.known_at:
                today = periods.from_date(vintage.known_at.date())
                day[at] = np.where(real[at], today, np.minimum(day[at], today))
            np.maximum.at(reached, *at)
            seen[rows[rows >= 0]] = True
        given_days = np.where(status == Status.MISSING, -np.inf, day)
        day = np.where(status == Status.MISSING, np.maximum(day, np.maximum.accumulate(given_days, axis=1)), day)
        first = ScoringPanel(replace(final.matrix, values=counts, status=status))
        return cls(final, first, day, real, revised, days)

    @property
    def frequency(self) -> Frequency:
        return self.final.frequency

    @property
    def ends(self) -> Ints:
        """The day after each period."""
        return periods.shift(self.frequency, self.final.periods, 1)

    @cached_property
    def scored(self) -> Bools:
        """Where alerts count: after a series' first year, when every method has a baseline."""
        known = np.isfinite(self.final.counts)
        age = np.arange(known.shape[1]) - known.argmax(axis=1)[:, None]
        return np.asarray(known & (age >= self.frequency.per_year))

    @property
    def series_years(self) -> float:
        return float(self.scored.sum() / self.frequency.per_year)

    def take(self, rows: Ints) -> "Published":
        final, first = self.final.rows(rows), self.first.rows(rows)
        return Published(final, first, self.day[rows], self.real[rows], self.revised[rows], self.delay)
