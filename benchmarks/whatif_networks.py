"""Simulated route networks with planted links, for the benchmark and the tests."""

from itertools import combinations

import numpy as np
import pandas as pd

from forenote.api.common import load
from forenote.forecasting.panel import Panel, panels
from forenote.ingest.tables.options import TableOptions

ORIGINS = ("SYR", "AFG", "IRQ", "ERI", "SOM", "SDN", "NGA", "PAK", "IRN", "MLI", "GIN", "BGD")


def wandering(rng: np.random.Generator, shape: tuple[int, ...], step: float) -> np.ndarray:
    """Logs that drift along the last axis and slowly return."""
    logs = rng.normal(0, step, shape)
    for at in range(1, shape[-1]):
        logs[..., at] += 0.9 * logs[..., at - 1]
    return logs


def simulated(
    rng: np.random.Generator,
    links: dict[tuple[int, int], tuple[int, float]],
    places: int,
    months: int,
    origins: int = len(ORIGINS),
    shared: float = 0.0,
) -> pd.DataFrame:
    """`links` lead from a lower place to a higher one, each with its delay and the share of people who go on.

    Every place has arrivals of its own, a season of its own, and good and bad months for all its origins. Each origin
    also drifts by steps of `shared` at all places at once.
    """
    length = months + 24
    season = 0.3 * np.sin(2 * np.pi * (np.arange(length) / 12 + rng.random((places, 1, 1))))
    logs = rng.uniform(4.5, 6.5, (1, origins, 1)) + rng.normal(0, 0.5, (places, origins, 1)) + season
    logs = logs + wandering(rng, (places, origins, length), 0.25) + wandering(rng, (1, origins, length), shared)
    people = np.exp(logs)
    people[[end for _, end in links]] /= 2
    for (start, end), (delay, share) in sorted(links.items()):
        people[end, :, delay:] += share * people[start, :, : length - delay]
    counted = people * np.exp(rng.normal(0, 0.1, (places, 1, length)))
    counts = rng.negative_binomial(100, 100 / (100 + counted[..., -months:]))
    labels = (
        [name(place) for place in range(places)],
        ORIGINS[:origins],
        pd.period_range(end="2024-12", periods=months, freq="M").astype(str),
    )
    return pd.Series(
        counts.ravel(), pd.MultiIndex.from_product(labels, names=["place", "origin", "month"])
    ).reset_index(name="count")


def panel_of(table: pd.DataFrame) -> Panel:
    return panels(load(table, TableOptions()).observations)[0]


def name(place: int) -> str:
    return f"Place {place + 1}"


def planted(rng: np.random.Generator, places: int, number: int) -> dict[tuple[int, int], tuple[int, float]]:
    """Random links with delays of one to three months. From each start, 40% to 90% of the people go on in all."""
    pairs = list(combinations(range(places), 2))
    chosen = [pairs[at] for at in rng.permutation(len(pairs))[:number]]
    ways = np.bincount([start for start, _ in chosen], minlength=places)
    return {pair: (int(rng.integers(1, 4)), rng.uniform(0.4, 0.9) / ways[pair[0]]) for pair in chosen}
