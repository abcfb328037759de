"""The route network, the model that forecasts along it, and the shares of places. All counts are simulated."""

from functools import cache

import numpy as np
import pandas as pd
import pytest

from benchmarks.whatif_networks import panel_of, simulated
from forenote.core.whatif import ShareMethod
from forenote.forecasting.destinations import Destinations
from forenote.forecasting.drivers import Drivers
from forenote.forecasting.forecaster import Task, forecasters
from forenote.forecasting.network import Flows, circle_in, learn
from forenote.forecasting.places import Places

pytestmark = pytest.mark.filterwarnings("error")

CHAIN = {(0, 1): (2, 0.8), (1, 2): (1, 0.8)}


@cache
def chain(months=84):
    return panel_of(simulated(np.random.default_rng(1), CHAIN, 4, 84).query(f"month < '{2018 + months // 12}'"))


def pairs(network):
    return {(edge.start, edge.end) for edge in network.edges}


def test_a_chain_is_found_with_its_delays_and_seldom_with_a_short_cut():
    tables = (simulated(np.random.default_rng(seed), CHAIN, 3, 84) for seed in range(6))
    networks = [learn(Flows.of([Places.of(panel_of(table))])) for table in tables]
    for network in networks:
        delays = {(edge.start, edge.end): edge.delay for edge in network.edges if edge.evidence > 3}
        assert [delays[pair] for pair in CHAIN] == pytest.approx([2, 1], abs=0.5)
    assert sum(len(network.edges) - len(CHAIN) for network in networks) <= 2


@pytest.mark.parametrize("seed", range(3))
def test_origins_that_move_at_all_places_at_once_make_no_link(seed):
    panel = panel_of(simulated(np.random.default_rng(seed), {}, 6, 84, shared=0.2))
    assert not learn(Flows.of([Places.of(panel)])).edges


def test_the_users_links_stand_and_the_graph_stays_acyclic():
    flows = Flows.of([Places.of(chain())])
    assert (0, 1) not in pairs(learn(flows, forbidden={(0, 1)}))
    backwards = pairs(learn(flows, added={(2, 0)}))
    assert (2, 0) in backwards and len(backwards & set(CHAIN)) == 1 and not circle_in(backwards)


def test_the_graph_model_gains_where_links_lead_and_uses_nothing_later():
    def medians(model, panel):
        task = Task(panel, Drivers.none(panel), 2, np.ones((len(panel.series), len(panel.periods) - 66), bool))
        return forecasters()[model].medians(task)

    graph, pooled = (medians(model, chain()) for model in ("graph", "pooled"))
    linked = np.isin(Places.of(chain()).place, [1, 2])
    with_links, without = (np.abs(own[0, linked, :-1] - chain().logs[linked, 67:]).mean() for own in (graph, pooled))
    assert with_links < 0.97 * without
    np.testing.assert_array_equal(graph[:, ~linked], pooled[:, ~linked])
    np.testing.assert_allclose(medians("graph", chain(72)), graph[..., :6])


def flows_to(places, counts):
    """`counts` is origins × places × 60 months."""
    labels = (["SYR", "MAR", "UKR"], places, pd.period_range("2020-01", periods=60, freq="M").astype(str))
    index = pd.MultiIndex.from_product(labels, names=["origin", "place", "month"])
    return Places.of(panel_of(pd.Series(np.ravel(counts), index).reset_index(name="count")))


def test_radiation_goes_by_the_size_of_each_place_and_of_those_that_are_nearer():
    found = Destinations(flows_to(["Greece", "Poland", "Spain"], np.full((3, 3, 60), 100)))
    assert found.distances[found.places.origins.index("SY")] == pytest.approx([1250, 2400, 3650], rel=0.12)
    # With an origin as large as each place, the nearest gets 1/2, the next 1/6 and the last 1/12, out of 3/4.
    shares = dict(zip(found.places.origins, found.radiation(59), strict=True))
    assert shares["SY"] == pytest.approx([6 / 9, 2 / 9, 1 / 9], abs=0.001)
    assert shares["MA"].argmax() == 2 and shares["UA"].argmax() == 1
    assert found.errors[ShareMethod.RADIATION] > 0.1 and found.kept is ShareMethod.GRAVITY


def test_places_that_are_no_countries_get_distances_from_their_positions():
    places = flows_to(["East", "West"], np.full((3, 2, 60), 100))
    assert Destinations(places).distances is None and ShareMethod.RADIATION not in Destinations(places).errors
    assert set(Destinations(places, {"East": (39, 26), "West": (36, -5)}).errors) == set(ShareMethod)


def test_last_quarters_shares_are_kept_where_no_model_beats_them():
    """People come in one large batch a month, to each place in turn, so only a whole quarter shows the shares."""
    counts = np.broadcast_to(30_000 * (np.arange(60) % 3 == np.arange(3)[:, None]) + 10, (3, 3, 60))
    found = Destinations(flows_to(["East", "North", "West"], counts))
    assert found.kept is ShareMethod.LAST_QUARTER and found.shares == pytest.approx(np.full((3, 3), 1 / 3), abs=0.01)
