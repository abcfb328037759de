"""Series of one frequency on one calendar, for scoring. The baseline runs once, and any rules are tried on it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from forenote.core import surges
from forenote.core.matrix import Matrix
from forenote.core.periods import Days, Frequency
from forenote.core.records import Bools, Floats, Ints, Observations, Role, Series
from forenote.core.verdicts import Direction, Event
from forenote.detectors.assessment import AssessedSeries, Assessment, assess
from forenote.detectors.episodes import follow_trend
from forenote.detectors.ledger import Ledger
from forenote.detectors.memory import Memory
from forenote.detectors.rules import Policy, Rules


@dataclass(frozen=True)
class ScoringPanel:
    matrix: Matrix
    rules: Rules = Rules()  # noqa: RUF009 (frozen)
    followed_from: int = 0
    """The first column in which episodes are followed. Earlier ones only teach the baseline."""

    @classmethod
    def of(cls, table: Observations) -> Self:
        """The series must share their frequency."""
        return cls(Matrix.of(table))

    @property
    def frequency(self) -> Frequency:
        return self.matrix.frequency

    @property
    def series(self) -> Sequence[Series]:
        return self.matrix.series

    @property
    def periods(self) -> Days:
        return self.matrix.calendar

    @property
    def counts(self) -> Floats:
        return self.matrix.values

    def rows(self, which: Ints) -> Self:
        return replace(self, matrix=self.matrix.rows(which))

    @cached_property
    def assessment(self) -> Assessment:
        memory = Memory(np.full(len(self.series), len(self.periods)))
        return assess(self.matrix, self.rules, self.series[0].role is not Role.COUNT, memory)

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


class PolicyRuns:
    """The policies tried may differ from the first only in what the decision uses."""

    def __init__(self, panel: ScoringPanel, policy: Policy) -> None:
        self.panel = panel
        members: dict[Rules, list[int]] = defaultdict(list)
        for row, series in enumerate(panel.series):
            members[policy(series)].append(row)
        self._parts = [(rows, replace(panel.rows(np.array(rows)), rules=rules)) for rules, rows in members.items()]

    def alerts(self, policy: Policy) -> Iterator[tuple[int, Event]]:
        """Every opening and escalation, with its series' row."""
        for rows, part in self._parts:
            wanted = [policy(series) for series in part.series]
            for rules in dict.fromkeys(wanted):
                for row, own, events in zip(rows, wanted, part.events(rules), strict=True):
                    yield from ((row, event) for event in events if own == rules and event.is_alert)
