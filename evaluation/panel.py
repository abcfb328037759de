"""Series of one frequency on one calendar, for scoring. The baseline runs once, and any rules are tried on it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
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
from forenote.detectors.rules import Policy, Rules
from forenote.streams import engine


@dataclass(frozen=True)
class ScoringPanel:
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
    def surges(self) -> tuple[Floats, Ints]:
        """For each cell, the weight of the surge that begins there, and the step that it reaches."""
        return surges.onsets(self.counts, self.frequency)

    @property
    def onsets(self) -> Floats:
        return self.surges[0]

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
        return self.marked((row, event) for row, events in enumerate(self.events(rules)) for event in events)

    def marked(self, events: Iterable[tuple[int, Event]]) -> Bools:
        """Where these events, each with its series' row, opened or escalated a rise."""
        marked = np.zeros(self.counts.shape, bool)
        for row, event in events:
            if event.is_alert and event.direction is Direction.UP:
                marked[row, self.periods.searchsorted(event.period)] = True
        return marked


def by_calendar(table: Observations) -> list[Observations]:
    """Split by frequency, and weekly series also by the day on which their weeks start."""
    starts = table.period[table.bounds[:-1]].tolist()
    keys = [
        (list(Frequency).index(one.frequency), start % 7 if one.frequency is Frequency.WEEK else 0)
        for one, start in zip(table.series, starts, strict=True)
    ]
    return [table.select([key == wanted for key in keys]) for wanted in sorted(set(keys))]


def rows_of(panel: ScoringPanel, rows: Ints) -> ScoringPanel:
    status = None if panel.status is None else panel.status[rows]
    return replace(panel, series=[panel.series[row] for row in rows], counts=panel.counts[rows], status=status)


class PolicyRuns:
    """The policies tried may differ from the first only in what the decision uses."""

    def __init__(self, panel: ScoringPanel, policy: Policy) -> None:
        self.panel = panel
        members: dict[Rules, list[int]] = defaultdict(list)
        for row, series in enumerate(panel.series):
            members[policy(series)].append(row)
        self._parts = [(rows, replace(rows_of(panel, np.array(rows)), rules=rules)) for rules, rows in members.items()]

    def alerts(self, policy: Policy) -> Iterator[tuple[int, Event]]:
        """Every opening and escalation, with its series' row."""
        for rows, part in self._parts:
            wanted = [policy(series) for series in part.series]
            for rules in dict.fromkeys(wanted):
                for row, own, events in zip(rows, wanted, part.events(rules), strict=True):
                    yield from ((row, event) for event in events if own == rules and event.is_alert)
