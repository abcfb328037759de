"""Simulated groups of people draw routes and delays on the network, after Flee (Suleimenova et al. 2017).

Only the people whom a scenario adds or moves are simulated. All others stay where the forecast has them. A group is a
number of people on one path, and stands for nobody in particular.
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from forenote.core.records import Bools, Floats, Ints
from forenote.core.whatif import Balance
from forenote.forecasting.network import Network
from forenote.forecasting.whatif.baseline import Baseline, apportion

GROUPS = 20
"""The people of one series and period choose in this many groups. If each chose alone, the shares would pass for
certain. With 20, about as many land off their shares as do in a real quarter."""


@dataclass(frozen=True, eq=False)
class Changes:
    """A scenario, in the rows and nodes of a baseline."""

    everywhere: Floats
    """Each row's factor for labels that are no place. It applies at all places at once, so no link passes it on."""
    locally: Floats
    """Each row's factor for its place."""
    closed: Bools
    """For each node."""
    diverted: float
    shares: Callable[[int], Floats]
    """For a row, its origin's shares of all nodes."""


@dataclass(eq=False)
class Movement:
    baseline: Baseline
    network: Network
    changes: Changes
    _random: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))
    _tally: Counter[str] = field(default_factory=Counter)
    """By the fields of a Balance: the people on all paths together, at the unit's own places."""

    def run(self) -> tuple[Ints, Balance]:
        """Rows × steps × paths, and what accounts for their difference from the baseline."""
        base, changes = self.baseline, self.changes
        usual = base.people.copy()
        for row in np.flatnonzero(changes.everywhere != 1).tolist():
            usual[row] = self._whole(usual[row] * changes.everywhere[row])
            self._count("scaled", row, usual[row] - base.people[row])
        people, turned_away = usual.copy(), {}
        for node in self.network.order:
            for row in np.flatnonzero(base.node == node).tolist():
                if changes.locally[row] != 1:
                    before, people[row] = people[row].copy(), self._whole(people[row] * changes.locally[row])
                    self._count("scaled", row, people[row] - before)
                if changes.closed[node]:
                    turned_away[row], people[row] = people[row].copy(), 0
            self._pass_on(node, people, usual, np.ones(len(changes.closed), bool))
        if turned_away:
            usual = people.copy()
            for row, own in turned_away.items():
                self._divert(row, own, people)
            for node in self.network.order:
                self._pass_on(node, people, usual, ~changes.closed)
        return people, Balance(**{name: total / base.number for name, total in self._tally.items()})

    def _count(self, name: str, row: int, people: Ints) -> None:
        if self.baseline.table[row] == 0:
            self._tally[name] += int(people.sum())

    def _whole(self, people: NDArray[np.floating]) -> Ints:
        """Rounded up or down at random, so that the mean is right even for small counts."""
        return np.asarray(np.floor(people + self._random.random(people.shape)), np.int64)

    def _choose(self, people: Ints, chances: Floats) -> Ints:
        """Choices × steps × paths: groups of equal size each draw one of the choices."""
        drawn = self._random.multinomial(people.clip(max=GROUPS), chances / chances.sum())
        return apportion(people, np.moveaxis(drawn, -1, 0))

    @cached_property
    def _cells(self) -> dict[tuple[int, int], list[int]]:
        """By origin and node, the rows that are still reported."""
        found, base = defaultdict(list), self.baseline
        for row in base.is_reported.tolist():
            found[int(base.origin[row]), int(base.node[row])].append(row)
        return dict(found)

    def _shared_out(self, people: Ints, rows: list[int]) -> Ints:
        """Among the series of one origin at one place, as the forecast is."""
        return apportion(people, self.baseline.people[rows].mean(axis=2, keepdims=True) + 1e-9)

    @cached_property
    def _behind_closed(self) -> Floats:
        """Origins × nodes: the share of a place's people who get there by a closed one. That is no other route."""
        shares = np.tile(self.changes.closed.astype(np.float64), (len(self.baseline.flows.origins), 1))
        for node in (node for node in self.network.order if not self.changes.closed[node]):
            for edge, via in zip(self.network.edges, self.network.came_via, strict=True):
                shares[:, node] += via * shares[:, edge.start] * (edge.end == node)
        return shares

    @cached_property
    def _other_labels(self) -> list[tuple[tuple[str, str], ...]]:
        tables = self.baseline.tables
        return [
            tuple(pair for pair in own.labels if pair[0] != table.column) for table in tables for own in table.series
        ]

    def _divert(self, row: int, turned_away: Ints, people: Ints) -> None:
        """They reach their other route in the same period, and keep their other labels where it has those."""
        origin, going = int(self.baseline.origin[row]), self._whole(turned_away * self.changes.diverted)
        self._count("turned_away", row, turned_away)
        self._count("stayed_away", row, turned_away - going)
        if not going.any():
            return
        chances = self.changes.shares(row) * (1 - self._behind_closed[origin])
        nodes = [node for node in np.flatnonzero(chances > 0).tolist() if (origin, node) in self._cells]
        self._count("diverted" if nodes else "no_other_route", row, going)
        for node, arriving in zip(nodes, self._choose(going, chances[nodes]) if nodes else (), strict=True):
            rows = self._cells[origin, node]
            rows = [own for own in rows if self._other_labels[own] == self._other_labels[row]] or rows
            people[rows] += self._shared_out(arriving, rows)

    def _pass_on(self, node: int, people: Ints, usual: Ints, is_open: Bools) -> None:
        """What a place has more or less than `usual` reaches the open places that it is linked to."""
        network = self.network
        edges = [at for at, edge in enumerate(network.edges) if edge.start == node and is_open[edge.end]]
        for origin in range(len(network.flows.origins)) if edges else ():
            rows = self._cells.get((origin, node), [])
            change = (people[rows] - usual[rows]).sum(axis=0)
            ways = [
                _Way(
                    self._cells[origin, edge.end],
                    lag,
                    share * network.came_via[at, origin],
                    share * network.go_on[at, origin],
                )
                for at, edge in ((at, network.edges[at]) for at in edges)
                for lag, share in enumerate(edge.delays.tolist())
                if share and (origin, edge.end) in self._cells
            ]
            if ways and (change > 0).any():
                self._send(change.clip(0), ways, people)
            if ways and (change < 0).any():
                self._withhold(-change.clip(max=0), usual[rows].sum(axis=0), ways, people, usual)

    def _send(self, more: Ints, ways: list["_Way"], people: Ints) -> None:
        """Each group draws a link and a delay, or goes no further. Some arrive only after the last period."""
        chances = np.array([way.go_on for way in ways])
        drawn = self._choose(more, np.append(chances, max(1 - chances.sum(), 0)))
        for way, going in zip(ways, drawn, strict=False):
            arriving = _later(going, way.lag)
            people[way.rows] += self._shared_out(arriving, way.rows)
            self._count("knock_on", way.rows[0], arriving)

    def _withhold(self, fewer: Ints, of: Ints, ways: list["_Way"], people: Ints, usual: Ints) -> None:
        """Those who would have come along the links fall in proportion, but by no more than are missing here."""
        missing = np.array([way.came_via * _later(usual[way.rows].sum(axis=0), -way.lag) for way in ways])
        missing *= fewer / np.maximum(of, missing.sum(axis=0)).clip(1)
        in_all = np.minimum(self._whole(missing.sum(axis=0)), fewer)
        for way, absent in zip(ways, apportion(in_all, missing), strict=True):
            lost = np.minimum(_later(absent, way.lag), people[way.rows].sum(axis=0))
            lost = np.minimum(apportion(lost, people[way.rows]), people[way.rows])
            people[way.rows] -= lost
            self._count("knock_on", way.rows[0], -lost)


@dataclass(frozen=True)
class _Way:
    """One link and one delay, for one origin."""

    rows: list[int]
    """At its end."""
    lag: int
    came_via: float
    """Of the people at its end, those who came this way."""
    go_on: float
    """Of the people at its start, those who take it."""


def _later(people: Ints, lag: int) -> Ints:
    """Steps × paths, moved that many steps on, or back if negative."""
    steps = np.arange(len(people)) - lag
    return np.asarray(people[steps.clip(0, len(people) - 1)] * ((steps >= 0) & (steps < len(people)))[:, None])
