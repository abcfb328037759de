"""Series that share a calendar, on which any policy can be tried without running the baseline again."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from forenote.core.periods import Frequency
from forenote.core.records import Bools, Ints, Observations
from forenote.core.verdicts import Direction, Event
from forenote.detectors.rules import Policy, Rules
from forenote.evaluation.panel import Panel


def by_calendar(table: Observations) -> list[Observations]:
    """Split by frequency, and weekly series also by the day on which their weeks start."""
    starts = table.period[table.bounds[:-1]].tolist()
    keys = [
        (list(Frequency).index(one.frequency), start % 7 if one.frequency is Frequency.WEEK else 0)
        for one, start in zip(table.series, starts, strict=True)
    ]
    return [table.select([key == wanted for key in keys]) for wanted in sorted(set(keys))]


def sample(count: int, most: int) -> Ints:
    """All of `count` positions, or `most` of them at random: always the same ones."""
    return np.sort(np.random.default_rng(0).permutation(count)[: max(most, 1)])


def rows_of(panel: Panel, rows: Ints) -> Panel:
    status = None if panel.status is None else panel.status[rows]
    return replace(panel, series=[panel.series[row] for row in rows], counts=panel.counts[rows], status=status)


class Bench:
    """The policies tried may differ from the first only in what the decision uses."""

    def __init__(self, panel: Panel, policy: Policy) -> None:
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

    def rises(self, policy: Policy) -> Bools:
        marked = np.zeros(self.panel.counts.shape, bool)
        for row, event in self.alerts(policy):
            if event.direction is Direction.UP:
                marked[row, np.searchsorted(self.panel.periods, event.period)] = True
        return marked
