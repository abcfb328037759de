"""The route network: a directed acyclic graph among sources and places, learnt from their lagged changes.

Each place has one regression, pooled over origins. It explains an origin's change there by the place's own past, its
season, and the same origin's earlier changes at the places that are linked to it. Links are added one at a time, the
clearest first, each tested given those found so far. A link that later ones have made needless is taken out again.

Something that moves an origin at all places at once also lets each place foretell the others a little. So the origin's
median change at all places is an input too, and a link must be clearer in its own direction than in the other.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from typing import Self

import numpy as np
from scipy.special import ndtri

from forenote.core import periods
from forenote.core.periods import Days, Frequency
from forenote.core.records import Floats, Ints
from forenote.core.whatif import Link, Node
from forenote.core.windows import lag, trailing_mean
from forenote.forecasting.places import Places

SMALL = 20.0
"""People a month. Fewer teach nothing, and so many are added to each count so that small ones do not jump in logs."""
FARTHEST = 1.5
"""In logs, the largest change that counts in full."""
LAG_MONTHS, LEVEL_MONTHS, HISTORY_MONTHS = 3, 6, 120
FEWEST_PERIODS = 18
FEWEST_PLACES = 5
"""The median change of fewer would mostly be that of a link's start."""
FALSE_DISCOVERIES = 0.05
CLEARER = 1.645
"""A link's direction must beat the other by this many standard errors."""
MOST_NODES = 60
"""Only the largest places are searched for links."""
SAME_DELAY = 0.5
"""Two delays count as the same within this many periods."""
RIDGE = 1e-3

Pair = tuple[int, int]
"""The positions of a link's start and end among the nodes."""


@dataclass(frozen=True, eq=False)
class Flows:
    """Several sources on one calendar. The first is the unit's own, and the others lie upstream of it."""

    frequency: Frequency
    periods: Days
    nodes: Sequence[Node]
    origins: Sequence[str]
    counts: Floats
    """Origins × nodes × periods."""

    @classmethod
    def of(cls, tables: Sequence[Places]) -> Self:
        origins = sorted({origin for table in tables for origin in table.origins})
        panel, blocks = tables[0].panel, []
        for table in tables:
            blocks.append(np.full((len(origins), *table.counts.shape[1:]), np.nan))
            blocks[-1][np.searchsorted(origins, table.origins)] = table.counts
        nodes = [node for table in tables for node in table.nodes]
        return cls(panel.frequency, panel.periods, nodes, origins, np.concatenate(blocks, axis=1))

    @property
    def lags(self) -> int:
        return min(self.frequency.periods_in(LAG_MONTHS), self.frequency.calendar.forecast.longest_lead)

    @property
    def small(self) -> float:
        return SMALL * self.frequency.days / 30

    @cached_property
    def changes(self) -> Floats:
        logs = np.log(self.counts + self.small).reshape(-1, len(self.periods))
        return np.asarray((logs - lag(logs, 1)).clip(-FARTHEST, FARTHEST).reshape(self.counts.shape))

    @cached_property
    def earlier(self) -> Floats:
        """Origins × nodes × periods × lags: the changes from that period back to the longest lag, or 0 if unknown."""
        return _lagged(np.nan_to_num(self.changes), self.lags)

    @cached_property
    def levels(self) -> Floats:
        """The mean counts of the months before each period."""
        flat = self.counts.reshape(-1, len(self.periods))
        means = lag(trailing_mean(flat, self.frequency.periods_in(LEVEL_MONTHS)), 1)
        return np.nan_to_num(means).reshape(self.counts.shape)

    @cached_property
    def everywhere(self) -> Floats:
        """Origins × periods × lags from 1: an origin's median change over its places, if it has enough."""
        changes = np.sort(np.where(self.levels >= self.small, self.changes, np.nan), axis=1)
        known = np.isfinite(changes).sum(axis=1, keepdims=True)
        low, high = (np.take_along_axis(changes, at, axis=1) for at in ((known - 1).clip(0) // 2, known // 2))
        return _lagged(np.where(known >= FEWEST_PLACES, (low + high) / 2, 0), self.lags)[:, 0, :, 1:]

    def reach(self, there: Floats, here: Floats) -> Floats:
        """From the levels at a link's start and end. A flow that is small beside the other moves it only a little."""
        return np.asarray(np.sqrt(there / (there + here + self.small / 2)))


def _lagged(changes: Floats, lags: int) -> Floats:
    padded = np.pad(changes, ((0, 0), (0, 0), (lags, 0)))
    return np.lib.stride_tricks.sliding_window_view(padded, lags + 1, axis=2)[..., ::-1]


@dataclass(frozen=True, eq=False)
class Edge:
    start: int
    end: int
    responses: Floats
    """For each lag from 0: the change at the end that follows a change of 1 at the start, at full reach."""
    evidence: float
    added: bool

    @property
    def delays(self) -> Floats:
        """For each lag from 0, the share of the link's people who take that long. Lesser responses are mostly noise."""
        weights = np.where(self.responses >= self.responses.max() / 2, self.responses, 0).clip(0)
        return np.asarray(weights / weights.sum() if weights.any() else np.eye(len(weights))[1])

    @property
    def delay(self) -> float:
        return float(self.delays @ np.arange(len(self.delays)))


@dataclass(frozen=True, eq=False)
class Network:
    flows: Flows
    edges: Sequence[Edge]
    added_share: float | None = None
    """Of the people at the end of an added link, those who came along it. By default it is estimated too."""

    @cached_property
    def order(self) -> list[int]:
        """The nodes, each after all that lead to it."""
        sorter = _sorter([(edge.start, edge.end) for edge in self.edges])
        for node in range(len(self.flows.nodes)):
            sorter.add(node)
        return list(sorter.static_order())

    @cached_property
    def _past_year(self) -> Floats:
        year = self.flows.counts[..., -self.flows.frequency.per_year :]
        return np.asarray(np.nansum(year, axis=2) / np.isfinite(year).sum(axis=2).clip(1))

    @cached_property
    def came_via(self) -> Floats:
        """Edges × origins: the share of the people at a link's end who came along it.

        No more can have come along a link than were counted at its start, nor along all than were counted at the end.
        """
        shares = np.zeros((len(self.edges), len(self.flows.origins)))
        for at, edge in enumerate(self.edges):
            there, here = self._past_year[:, edge.start], self._past_year[:, edge.end]
            is_given = edge.added and self.added_share is not None
            shares[at] = self.added_share if is_given else edge.responses.sum() * self.flows.reach(there, here)
            shares[at] = shares[at].clip(0, there / here.clip(1e-9)) * (here > 0)
        return _at_most_all(shares, [edge.end for edge in self.edges])

    @cached_property
    def go_on(self) -> Floats:
        """Edges × origins: the share of the people at a link's start who go on along it."""
        starts, ends = [edge.start for edge in self.edges], [edge.end for edge in self.edges]
        return _at_most_all(
            self.came_via * (self._past_year[:, ends] / self._past_year[:, starts].clip(1e-9)).T, starts
        )

    @property
    def links(self) -> tuple[Link, ...]:
        """The clearest first."""
        found, nodes = [], self.flows.nodes
        for edge, shares in zip(self.edges, self.came_via, strict=True):
            here = self._past_year[:, edge.end]
            share = shares @ here / max(here.sum(), 1e-9)
            figures = round(edge.delay, 1), round(float(share), 3), round(edge.evidence, 1)
            found.append(Link(nodes[edge.start], nodes[edge.end], *figures, edge.added))
        return tuple(sorted(found, key=lambda link: -link.evidence))


def _at_most_all(shares: Floats, nodes: Sequence[int]) -> Floats:
    """The shares of the edges that meet at one node add up to 1 or less."""
    return np.asarray(shares / (np.equal.outer(nodes, nodes) @ shares).clip(1))


def circle_in(pairs: Collection[Pair]) -> list[int]:
    """Nodes that these links lead round, with the first again at the end. Empty if there are none."""
    try:
        _sorter(pairs).prepare()
    except CycleError as error:
        return list(error.args[1])
    return []


def _sorter(pairs: Collection[Pair]) -> "TopologicalSorter[int]":
    sorter: TopologicalSorter[int] = TopologicalSorter()
    for start, end in sorted(pairs):
        sorter.add(end, start)
    return sorter


class _Regression:
    """Of one place's changes, on the figures up to the column `until`."""

    def __init__(self, flows: Flows, node: int, until: int) -> None:
        first = max(until + 1 - max(flows.frequency.periods_in(HISTORY_MONTHS), 2 * FEWEST_PERIODS), 0)
        known = np.isfinite(flows.changes[:, node]) & (flows.levels[:, node] >= flows.small)
        column, self._origin = np.nonzero(known[:, first : until + 1].T)
        self._flows, self._node, self._column, self._first = flows, node, column + first, first
        self._periods = until + 1 - first
        self._outcome = flows.changes[self._origin, node, self._column]
        per_year = flows.frequency.per_year
        turns = 2 * np.pi * periods.ordinal(flows.frequency, flows.periods)[self._column] / per_year
        waves = range(1, min(3, per_year // 2, len(np.unique(column)) // per_year) + 1)
        season = [wave(turns * number) for number in waves for wave in (np.sin, np.cos)]
        past, common = flows.earlier[self._origin, node, self._column, 1:], flows.everywhere[self._origin, self._column]
        self._own = np.column_stack([past, common, np.ones(len(turns)), *season])

    def _inputs(self, starts: Ints) -> Floats:
        """Cases × starts × lags from 0."""
        flows, origin, column = self._flows, self._origin[:, None], self._column[:, None]
        reach = flows.reach(flows.levels[origin, starts, column], flows.levels[origin, self._node, column])
        return np.asarray(flows.earlier[origin, starts, column] * reach[..., None])

    def _given(self, parents: dict[int, int]) -> Floats:
        """`parents` has the shortest lag of each start."""
        inputs = self._inputs(np.array(list(parents), np.int64))
        return np.column_stack([self._own, *(inputs[:, at, first:] for at, first in enumerate(parents.values()))])

    def scores(self, starts: Ints, parents: dict[int, int], shortest: int = 1) -> Floats:
        """Starts × delays × periods: how well a start's changes agree with what `parents` leave unexplained.

        The delays are each lag from the `shortest`, and then all of these together.
        """
        inputs, given = self._inputs(starts)[..., shortest:], self._given(parents)
        inputs = np.concatenate([inputs, inputs.sum(axis=2, keepdims=True)], axis=2)
        both = np.column_stack([self._outcome, inputs.reshape(len(inputs), len(starts) * inputs.shape[2])])
        both -= given @ _ridge(given, both)
        # The origins of one period move together, so each period counts as one case.
        columns, begins = np.unique(self._column, return_index=True)
        sums = np.zeros((self._periods, *inputs.shape[1:]))
        if len(columns):
            agreed = (both[:, 1:] * both[:, :1]).reshape(inputs.shape) * inputs.any(axis=2, keepdims=True)
            sums[columns - self._first] = np.add.reduceat(agreed, begins)
        return np.moveaxis(sums, 0, -1)

    def responses(self, parents: dict[int, int]) -> list[Floats]:
        """Of each parent, by lag from 0. The place's own past takes a part of each change back, or adds to it."""
        lags, given = self._flows.lags, self._given(parents)
        fitted = _ridge(given, self._outcome)
        own, rest, found = fitted[:lags], fitted[self._own.shape[1] :], []
        for shortest in parents.values():
            direct, rest = np.split(rest, [lags + 1 - shortest])
            response = np.append(np.zeros(shortest), direct)
            for step in range(1, lags + 1):
                response[step] += own[:step] @ response[:step][::-1]
            found.append(response)
        return found


def _ridge(inputs: Floats, outcomes: Floats) -> Floats:
    return np.asarray(np.linalg.solve(inputs.T @ inputs + RIDGE * np.eye(inputs.shape[1]), inputs.T @ outcomes))


def _standard_errors(scores: Floats) -> Floats:
    """Of the sum over the last axis. One period, however extreme, cannot give more than one."""
    enough = np.count_nonzero(scores, axis=-1) >= FEWEST_PERIODS
    return np.asarray(enough * scores.sum(axis=-1) / np.sqrt((scores**2).sum(axis=-1) + 1e-12))


@dataclass
class _Search:
    flows: Flows
    until: int
    added: Collection[Pair]
    pairs: list[Pair]
    """The links so far."""
    _regressions: dict[int, _Regression] = field(default_factory=dict)

    def regression(self, node: int) -> _Regression:
        if node not in self._regressions:
            self._regressions[node] = _Regression(self.flows, node, self.until)
        return self._regressions[node]

    def parents(self, end: int, without: int = -1) -> dict[int, int]:
        """A change in the same period does not show who moved first, so it counts only where the user has said so."""
        starts = sorted(start for start, own in self.pairs if own == end and start != without)
        return {start: int((start, end) not in self.added) for start in starts}

    def scores(self, start: int, end: int) -> Floats:
        """Delays × periods, given the end's other links."""
        shortest = int((start, end) not in self.added)
        return np.asarray(self.regression(end).scores(np.array([start]), self.parents(end, start), shortest)[0])

    def evidence(self, start: int, end: int) -> float:
        return float(_standard_errors(self.scores(start, end)).max())

    def has_direction(self, start: int, end: int) -> bool:
        forward, backward = self.scores(start, end), self.scores(end, start)
        best = _standard_errors(forward).argmax()
        own, other = (scores[best] / np.sqrt((scores[best] ** 2).sum() + 1e-12) for scores in (forward, backward))
        return bool(_standard_errors(own - other) >= CLEARER)

    def run(self, candidates: dict[int, Ints]) -> None:
        """`candidates` has the possible starts of each end."""

        def tested(end: int) -> Floats:
            return _standard_errors(self.regression(end).scores(candidates[end], self.parents(end)))

        found = {end: tested(end) for end in candidates}
        tests = max(sum(map(np.count_nonzero, found.values())), 1)

        def bar(links: int) -> float:
            """Benjamini and Hochberg's, for so many links that were not the user's."""
            return float(-ndtri(min(FALSE_DISCOVERIES * max(links - len(self.added), 1) / tests, FALSE_DISCOVERIES)))

        tried = set(self.pairs)
        while True:
            clear = [
                (-found[end][at].max(), int(starts[at]), end)
                for end, starts in candidates.items()
                for at in np.flatnonzero(found[end].max(axis=1) >= bar(len(self.pairs) + 1))
            ]
            if not (untried := [(start, end) for _, start, end in sorted(clear) if (start, end) not in tried]):
                break
            tried.add(pair := untried[0])
            if not circle_in([*self.pairs, pair]) and self.has_direction(*pair):
                self.pairs.append(pair)
                found[pair[1]] = tested(pair[1])
        while learnt := [(self.evidence(*pair), pair) for pair in self.pairs if pair not in self.added]:
            if min(learnt)[0] >= bar(len(self.pairs)):
                break
            self.pairs.remove(min(learnt)[1])

    def edges(self) -> list[Edge]:
        found = []
        for end in sorted({end for _, end in self.pairs}):
            parents = self.parents(end)
            for start, responses in zip(parents, self.regression(end).responses(parents), strict=True):
                found.append(Edge(start, end, responses, self.evidence(start, end), (start, end) in self.added))
        return found


def _echo(edges: Sequence[Edge]) -> Edge | None:
    """A link that only repeats two others, if there is one.

    Counts are noisy, so a place further back still says something that the one between does not. Where a way round
    takes as long as the direct one, only the clearer of the two links into their end is believed.
    """
    by_pair, echoes = {(edge.start, edge.end): edge for edge in edges}, []
    for first, second in ((first, second) for first in edges for second in edges if first.end == second.start):
        direct = by_pair.get((first.start, second.end))
        if direct and abs(first.delay + second.delay - direct.delay) <= SAME_DELAY:
            echoes += sorted((own for own in (direct, second) if not own.added), key=lambda own: own.evidence)[:1]
    return min(echoes, key=lambda edge: edge.evidence, default=None)


def learn(
    flows: Flows, added: Collection[Pair] = (), forbidden: Collection[Pair] = (), until: int | None = None
) -> Network:
    """From the figures up to the column `until`, by default all. The `added` links must not lead round in a circle."""
    until = len(flows.periods) - 1 if until is None else until
    sizes = (flows.levels[..., : until + 1] * (flows.levels[..., : until + 1] >= flows.small)).sum(axis=(0, 2))
    largest = sorted(node for node in np.argsort(-sizes, kind="stable")[:MOST_NODES].tolist() if sizes[node])
    is_own = [node.source == flows.nodes[0].source for node in flows.nodes]

    def is_allowed(start: int, end: int) -> bool:
        return start != end and (start, end) not in forbidden and (is_own[end] or not is_own[start])

    starts = {end: np.array([start for start in largest if is_allowed(start, end)], np.int64) for end in largest}
    search = _Search(flows, until, set(added), sorted(set(added)))
    search.run({end: own for end, own in starts.items() if len(own)})
    while echo := _echo(edges := search.edges()):
        search.pairs.remove((echo.start, echo.end))
    # A change that is taken back within the longest lag moved nobody on.
    return Network(flows, [edge for edge in edges if edge.added or edge.responses.sum() > 0])
