"""From scenarios and a baseline to their results."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from forenote.core import phrases
from forenote.core.errors import InputError
from forenote.core.phrases import gettext
from forenote.core.records import Floats, Ints
from forenote.core.whatif import LARGEST_FACTOR, Comparison, Estimate, Outcome, Run, Scenario
from forenote.forecasting.calibration import BAND
from forenote.forecasting.destinations import Destinations
from forenote.forecasting.network import Network, circle_in, learn
from forenote.forecasting.paths import quantiles
from forenote.forecasting.places import countries_among
from forenote.forecasting.results import NOTICEABLE
from forenote.forecasting.whatif import naming
from forenote.forecasting.whatif.baseline import Baseline
from forenote.forecasting.whatif.groups import Changes, Movement

PAST_HORIZONS, FEWEST_PAST = 3, 13
"""The past that is shown is so many times the horizon, and at least so many periods."""


def compare(baseline: Baseline, scenarios: Sequence[Scenario]) -> Comparison:
    runs, own = tuple(run(baseline, scenario)[0] for scenario in scenarios), baseline.tables[0]
    panel, rows = own.panel, baseline.adding_up
    past = panel.bridged(panel.counts)[rows].sum(axis=0)[-max(PAST_HORIZONS * baseline.horizon, FEWEST_PAST) :]
    doubted = panel.reported.outliers_from(rows, panel.reported.column(int(panel.periods[-1])))
    return Comparison(
        baseline.inputs.whole.dataset,
        own.column,
        countries_among(series for table in baseline.tables for series in table.series),
        panel.frequency,
        "" if baseline.inputs.issued else baseline.model,
        tuple(zip(panel.periods[-len(past) :].tolist(), past.tolist(), strict=True)),
        tuple(baseline.periods),
        outcome(baseline, baseline.people),
        runs,
        doubted if doubted > NOTICEABLE * past[-1] else None,
    )


def run(baseline: Baseline, scenario: Scenario) -> tuple[Run, Ints]:
    """The result, and the people that it was read from: rows × steps × paths."""
    tables, nodes = baseline.tables, baseline.flows.nodes
    scaled = [(naming.series_named(tables, scale.who), scale.factor) for scale in scenario.scale]
    factors, closed = np.ones((2, len(baseline.node))), np.zeros(len(nodes), bool)
    for named, factor in scaled:
        factors[int(named.is_place), named.rows] *= factor
    if (factors.prod(axis=0) > LARGEST_FACTOR).any():
        raise InputError(gettext("Together, the factors must not pass %(most)s.", most=phrases.number(LARGEST_FACTOR)))
    closing = [naming.place_named(tables, text) for text in scenario.close]
    for named in closing:
        closed[baseline.node[named.rows]] = True
    network, destinations = _network(baseline, scenario), _destinations(baseline, scenario)

    def shares(row: int) -> Floats:
        own, found = destinations[baseline.table[row]], np.zeros(len(nodes))
        origin = own.places.origins.index(baseline.flows.origins[baseline.origin[row]])
        found[np.unique(baseline.node[baseline.table == baseline.table[row]])] = own.shares[origin]
        return found

    changes = Changes(factors[0], factors[1], closed, scenario.diverted, shares)
    people, balance = Movement(baseline, network, changes).run()
    is_linked = np.isin(baseline.node, [edge.start for edge in network.edges])
    counts = baseline.people.any(axis=(1, 2)) & ((baseline.table == 0) | is_linked)
    made = Run(
        scenario,
        tuple((named.label, factor) for named, factor in scaled),
        tuple(nodes[at] for at in np.flatnonzero(closed).tolist()),
        tuple({named.label: None for named in (*(own for own, _ in scaled), *closing) if not counts[named.rows].any()}),
        outcome(baseline, people),
        balance,
        network.links,
        destinations[0].errors if balance.diverted or scenario.positions else {},
    )
    return made, people


def _network(baseline: Baseline, scenario: Scenario) -> Network:
    nodes = baseline.flows.nodes
    added, forbidden = (
        {(naming.node_named(nodes, start), naming.node_named(nodes, end)) for start, end in pairs}
        for pairs in (scenario.link, scenario.no_link)
    )
    if both := sorted(added & forbidden):
        names = {"start": nodes[both[0][0]].name, "end": nodes[both[0][1]].name}
        raise InputError(gettext("The link from %(start)s to %(end)s is both added and forbidden.", **names))
    if circle := circle_in(added):
        places = phrases.join(" → ", (nodes[node].name for node in circle))
        raise InputError(gettext("The added links lead round in a circle: %(places)s. Leave one out.", places=places))
    return replace(learn(baseline.flows, added, forbidden), added_share=scenario.link_share)


def _destinations(baseline: Baseline, scenario: Scenario) -> list[Destinations]:
    if not scenario.positions:
        return baseline.destinations
    nodes = baseline.flows.nodes
    positions = {nodes[naming.node_named(nodes, name)].place: own for name, own in scenario.positions.items()}
    return [Destinations(table, positions) for table in baseline.tables]


def outcome(baseline: Baseline, people: Ints) -> Outcome:
    own = baseline.tables[0]
    before, after = baseline.people[: len(own.rows)], people[: len(own.rows)]
    usual, summed = before.sum(axis=0), after.sum(axis=0)
    # On each path, the whole's own forecast changes in the proportion that the places' sum does.
    whole = np.rint(np.where(usual > 0, baseline.whole * (summed / usual.clip(1)), baseline.whole + summed))
    places = {name: after[own.place == at].sum(axis=0) for at, name in enumerate(own.names) if own.column}
    ranges = {name: paths.astype(np.float64) for name, paths in places.items()}
    left = [name for name, paths in places.items() if paths.any()]
    if len(left) == 1 and not np.array_equal(before, after):
        # The only place that is left and the whole are the same people, so they get the same range.
        whole = ranges[left[0]] = whole if np.array_equal(usual, summed) else ranges[left[0]]
    beds = []
    for plan, planner in zip(baseline.inputs.plans, baseline.planners, strict=True):
        were, are = (baseline.arrivals(planner.parts, paths) for paths in (baseline.people, people))
        beds.append(planner.if_changed(plan.name, were, are, plan.issued))
    return Outcome(
        _estimates(summed, whole),
        {name: _estimates(paths, ranges[name]) for name, paths in places.items()},
        tuple(beds),
    )


def _estimates(for_mean: Ints, for_range: Floats) -> tuple[Estimate, ...]:
    bands = quantiles(for_range)[:, BAND].tolist()
    return tuple(Estimate(mean, *band) for mean, band in zip(for_mean.mean(axis=1).tolist(), bands, strict=True))
