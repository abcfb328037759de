"""Where each nationality will arrive in the next quarter, as shares.

Recent shares are drawn towards a gravity model where they rest on few people. The model is a Poisson regression on
the nationality's earlier flows to each place, which stand for distance and ties, and on the size of the place.
"""

from collections import Counter
from dataclasses import dataclass

import numpy as np
from sklearn.linear_model import PoissonRegressor

from forenote.core import countries
from forenote.core.records import Floats, Series, numbered
from forenote.core.windows import carry_forward, trailing_sum
from forenote.forecasting.panel import Panel

THIN = 300.0
"""With this many people in the past month, its shares and the model's weigh the same."""
FEWEST_PEOPLE = 30
"""A quarter with fewer has no shares worth scoring."""
QUARTERS = 12
"""The model learns from this many, and is tested on as many."""
SMALLEST_SHARE = 0.002


@dataclass(frozen=True)
class Destinations:
    shares: dict[str, tuple[tuple[str, float], ...]]
    """By origin: each place and its share, the largest first."""
    errors: tuple[float, float] | None
    """In a backtest, the share of people put in the wrong place: by these shares, and by last quarter's."""


def _place(series: Series) -> str:
    if series.place:
        return countries.name(series.place)
    return " · ".join(text for _, text in series.labels if text and countries.resolve(text) != series.origin)


def destinations(panel: Panel) -> Destinations:
    indicator = Counter(series.indicator for series in panel.series).most_common(1)[0][0]
    rows = [
        at
        for at, series in enumerate(panel.series)
        if series.origin and not series.total and series.indicator == indicator
    ]
    origins, places = [str(panel.series[at].origin) for at in rows], [_place(panel.series[at]) for at in rows]
    if len(set(places)) < 2:
        return Destinations({}, None)
    flows = np.zeros((len(set(origins)), len(set(places)), len(panel.periods)))
    np.add.at(
        flows, (numbered(origins), numbered(places)), np.nan_to_num(carry_forward(panel.counts[rows], panel.months(6)))
    )
    month, quarter, year = (
        trailing_sum(flows.reshape(-1, flows.shape[2]), panel.months(months)).reshape(flows.shape)
        for months in (1, 3, 12)
    )
    step, last = panel.months(3), len(panel.periods) - 1

    def inputs(column: int) -> Floats:
        size = np.broadcast_to(quarter[..., column].sum(axis=0), flows.shape[:2])
        earlier = (month[..., column], quarter[..., column], year[..., column], size)
        return np.stack([np.log(_shares(people) + SMALLEST_SHARE) for people in earlier], axis=-1)

    def foresee(column: int) -> Floats:
        recent, past = month[..., column], range(column - step, max(column - step * (QUARTERS + 1), step - 2), -step)
        gravity = _shares(quarter[..., column])
        if len(past) and (people := np.concatenate([quarter[..., at + step] for at in past])).sum():
            known = np.concatenate([inputs(at) for at in past])
            say = np.broadcast_to(np.sqrt(people.sum(axis=1, keepdims=True)), people.shape)
            model = PoissonRegressor(alpha=1e-4, solver="newton-cholesky")
            model.fit(known.reshape(people.size, -1), _shares(people).ravel(), say.ravel())
            gravity = _shares(
                model.predict(inputs(column).reshape(gravity.size, -1)).reshape(gravity.shape) * (year[..., column] > 0)
            )
        return _shares(recent + THIN * gravity)

    errors, cases = np.zeros(2), 0
    for column in range(last - step, max(last - step * (QUARTERS + 1), 2 * step), -step):
        came, before = quarter[..., column + step], quarter[..., column]
        scored = np.minimum(came.sum(axis=1), before.sum(axis=1)) >= FEWEST_PEOPLE
        errors += [np.abs(guess - _shares(came))[scored].sum() / 2 for guess in (foresee(column), _shares(before))]
        cases += int(scored.sum())
    names, found = list(dict.fromkeys(places)), {}
    for origin, shares in zip(dict.fromkeys(origins), foresee(last).round(3).tolist(), strict=True):
        held = [(name, share) for name, share in zip(names, shares, strict=True) if share]
        found[origin] = tuple(sorted(held, key=lambda pair: -pair[1]))
    own, simple = (errors / max(cases, 1)).round(3).tolist()
    return Destinations(found, (own, simple) if cases else None)


def _shares(people: Floats) -> Floats:
    return np.asarray(people / people.sum(axis=1, keepdims=True).clip(1e-9))
