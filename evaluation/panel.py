"""Series of one frequency on one calendar, for scoring. The baseline runs once, and any rules are tried on it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from forenote.core import periods, surges
from forenote.core.periods import Days, Frequency
from forenote.core.records import Bools, Floats, Ints, Observations, Series, Status
from forenote.core.verdicts import Direction, Event
from forenote.detectors.assessment import AssessedSeries, Assessment
from forenote.detectors.episodes import follow_trend
from forenote.detectors.ledger import Ledger
from forenote.detectors.rules import Rules
from forenote.streams import engine


@dataclass(frozen=True)
class Panel:
    series: Sequence[Series]
    periods: Days
    counts: Floats
    """Series × periods, NaN where unknown."""
    status: Ints | None = None
    rules: Rules = Rules()  # noqa: RUF009 (frozen)
    followed_from: int = 0
    """The first column in which episodes are followed. Earlier ones only teach the baseline."""

    @classmethod
    def of(cls, table: Observations, rules: Rules | None = None) -> Self:
        """The series must share their frequency."""
        frequency = table.series[0].frequency
        steps = periods.ordinal(frequency, table.period)
        steps = steps - steps.min()
        counts = np.full((len(table.series), steps.max() + 1), np.nan)
        status = np.full(counts.shape, Status.MISSING, np.int64)
        counts[table.row, steps], status[table.row, steps] = table.value, table.status
        days = periods.shift(frequency, table.period.min(), np.arange(counts.shape[1]))
        return cls(table.series, days, counts, status, rules or Rules())

    @property
    def frequency(self) -> Frequency:
        return self.series[0].frequency

    @cached_property
    def assessment(self) -> Assessment:
        rows, length = self.counts.shape
        cells = np.repeat(np.arange(rows), length), np.tile(self.periods, rows)
        status = None if self.status is None else self.status.ravel()
        return engine.examine(Observations.build(self.series, *cells, self.counts.ravel(), status), self.rules)

    @cached_property
    def onsets(self) -> Ints:
        """How many sizes of surge begin in each cell."""
        return surges.onsets(self.counts, self.frequency)

    def events(self, rules: Rules | None = None) -> list[list[Event]]:
        """Each series' trend events, under rules that differ from the panel's only in what the decision uses."""
        assessment = self.assessment.under(rules or self.rules)
        found = []
        for row, series in enumerate(self.series):
            ledger = Ledger()
            follow_trend(AssessedSeries(series, assessment, row, len(self.periods), {}), ledger, self.followed_from)
            found.append(ledger.new)
        return found

    def rises(self, rules: Rules | None = None) -> Bools:
        """Where a rise was opened or escalated."""
        marked = np.zeros(self.counts.shape, bool)
        for row, events in enumerate(self.events(rules)):
            days = [event.period for event in events if event.is_alert and event.direction is Direction.UP]
            marked[row, np.searchsorted(self.periods, days)] = True
        return marked
