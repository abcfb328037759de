"""The pooled regression, with each place's latest changes passed along the route network, which is learnt once a year.

Where no link leads to a place, this is `pooled`.
"""

from dataclasses import replace

import numpy as np

from forenote.core.records import Floats, Ints, Measure
from forenote.core.whatif import Node
from forenote.forecasting.forecaster import Forecaster, Joins, Task
from forenote.forecasting.models import pooled
from forenote.forecasting.network import Flows, Network, learn
from forenote.forecasting.places import Places


def _flows(task: Task, places: Places) -> Flows:
    """Each source upstream is one more node."""
    flows, upstream = Flows.of([places]), task.drivers.upstream
    rows = places.rows[np.unique(places.origin, return_index=True)[1]]
    return replace(
        flows,
        nodes=[*flows.nodes, *(Node(counts.name, "") for counts in upstream)],
        counts=np.concatenate([flows.counts, *(counts.counts[rows, None] for counts in upstream)], axis=1),
    )


def passed_on(network: Network, columns: Ints, horizon: int) -> Floats:
    """Steps × origins × nodes × columns: the change in logs that the links bring from each column to that step."""
    flows = network.flows
    ahead = np.zeros((horizon, *flows.counts.shape[:2], len(columns)))
    for step in range(horizon):
        for edge in network.edges:
            reach = flows.reach(*(flows.levels[:, node, columns] for node in (edge.start, edge.end)))
            for lag, response in enumerate(edge.responses[1:].tolist()):
                known = flows.earlier[:, edge.start, columns, max(lag - step, 0)]
                change = known if lag >= step else ahead[step - lag - 1, :, edge.start]
                ahead[step, :, edge.end] += response * reach * change
    return ahead.cumsum(axis=0)


def _medians(task: Task) -> Floats:
    medians, places = pooled.FORECASTER.medians(task), Places.of(task.panel)
    flows, refits = _flows(task, places), task.panel.refits(12)[task.first :]
    if len(flows.nodes) < 2 or task.panel.measure is not Measure.FLOW:
        return medians
    for refit in np.unique(refits[task.wanted.any(axis=0)]).tolist():
        own = np.flatnonzero(refits == refit)
        changes = passed_on(learn(flows, until=refit), task.first + own, task.horizon)
        medians[:, places.rows[:, None], own] += changes[:, places.origin, places.place]
    return medians


FORECASTER = Forecaster("changes passed along the route network", Joins.NEVER, _medians)
