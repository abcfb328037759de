"""Where each nationality will arrive in the next quarter, as shares.

Recent shares are drawn towards a model where they rest on few people. Gravity is a Poisson regression on the
nationality's earlier flows to each place and on the size of the place, with or without the distance. Radiation (Simini
et al. 2012) fits nothing: it goes by the size of each place and of all that lie nearer. Of these, and last quarter's
shares as they are, the one that did best over the past three years is kept.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from forenote.core import countries
from forenote.core.records import Floats
from forenote.core.whatif import Position, ShareMethod
from forenote.core.windows import carry_forward, trailing_sum
from forenote.forecasting.places import Places

THIN = 300.0
"""With this many people in the past month, its shares and the model's weigh the same."""
FEWEST_PEOPLE = 30
"""A quarter with fewer has no shares worth scoring."""
QUARTERS = 12
"""The model learns from this many, and is tested on as many."""
SMALLEST_SHARE = 0.002
LOCATED = 0.8
"""Distances count if the places that have a position have had this share of the past year's people."""
EARTH, NEAREST = 6371.0, 100.0
"""In kilometres: its radius, and the least distance that counts."""


@dataclass(frozen=True, eq=False)
class Destinations:
    places: Places
    positions: Mapping[str, Position] | None = None
    """By label, for places that are no countries."""

    @cached_property
    def _people(self) -> Floats:
        """Over the past month, quarter and year × origins × places × periods."""
        counts, months = self.places.counts, self.places.panel.months
        flat = carry_forward(counts.reshape(-1, counts.shape[2]), months(6))
        return np.array([trailing_sum(flat, months(span)).reshape(counts.shape) for span in (1, 3, 12)])

    @cached_property
    def distances(self) -> Floats | None:
        """Origins × places, in kilometres along the globe. An unknown one is the median of the others."""
        places, given = self.places, self.positions or {}
        here = [
            given.get(name) or countries.position(code or countries.resolve(name) or "")
            for name, code in zip(places.names, places.countries, strict=True)
        ]
        there = [countries.position(origin) for origin in places.origins]
        sizes = self._people[2, ..., -1].sum(axis=0)
        if not any(there) or sizes[[own is not None for own in here]].sum() <= LOCATED * sizes.sum():
            return None
        (north, east), (other_north, other_east) = (
            np.radians([own or (np.nan, np.nan) for own in ends]).T for ends in (there, here)
        )
        along = np.outer(np.cos(north), np.cos(other_north)) * np.cos(east[:, None] - other_east)
        found = (EARTH * np.arccos((np.outer(np.sin(north), np.sin(other_north)) + along).clip(-1, 1))).clip(NEAREST)
        return np.asarray(np.where(np.isnan(found), np.nanmedian(found), found))

    def gravity(self, column: int, by_distance: bool = False) -> Floats:
        from sklearn.linear_model import PoissonRegressor  # Slow to import, and most forecasts need no shares.

        quarter, step = self._people[1], self.places.panel.months(3)
        past = range(column - step, max(column - step * (QUARTERS + 1), step - 2), -step)
        if not len(past) or not (people := np.concatenate([quarter[..., at + step] for at in past])).sum():
            return _shares(quarter[..., column])

        def inputs(at: int) -> Floats:
            size = np.broadcast_to(quarter[..., at].sum(axis=0), quarter.shape[:2])
            terms = [np.log(_shares(own) + SMALLEST_SHARE) for own in (*self._people[..., at], size)]
            if by_distance and self.distances is not None:
                terms.append(np.log(_shares(self.distances)))
            return np.stack(terms, axis=-1).reshape(size.size, -1)

        say = np.broadcast_to(np.sqrt(people.sum(axis=1, keepdims=True)), people.shape)
        model = PoissonRegressor(alpha=1e-4, solver="newton-cholesky")
        model.fit(np.concatenate([inputs(at) for at in past]), _shares(people).ravel(), say.ravel())
        return self._among_routes(model.predict(inputs(column)).reshape(quarter.shape[:2]), column)

    def radiation(self, column: int) -> Floats:
        """The tables hold no populations, so a size is the people of the past quarter: an origin's, and a place's."""
        assert self.distances is not None
        quarter, order = self._people[1, ..., column], np.argsort(self.distances, axis=1, kind="stable")
        own, sizes = quarter.sum(axis=1, keepdims=True) + 1, quarter.sum(axis=0)[order]
        within, chances = own + sizes.cumsum(axis=1), np.empty(quarter.shape)
        np.put_along_axis(chances, order, own * sizes / ((within - sizes) * within), axis=1)
        return self._among_routes(chances, column)

    def _among_routes(self, weights: Floats, column: int) -> Floats:
        """An origin's routes are the places that have counted it in the past year."""
        return _shares(weights * (self._people[2, ..., column] > 0))

    def last_quarter(self, column: int) -> Floats:
        """An origin that had nobody in it keeps its shares of the year."""
        quarter, year = self._people[1:, ..., column]
        return _shares(np.where(quarter.any(axis=1, keepdims=True), quarter, year))

    @cached_property
    def methods(self) -> dict[ShareMethod, Callable[[int], Floats]]:
        """Each gives origins × places, for the quarter after a column. The first wins a tie."""
        models: dict[ShareMethod, Callable[[int], Floats]] = {ShareMethod.GRAVITY: self.gravity}
        if self.distances is not None:
            models[ShareMethod.DISTANCE] = partial(self.gravity, by_distance=True)
            models[ShareMethod.RADIATION] = self.radiation

        def drawn_towards(model: Callable[[int], Floats], column: int) -> Floats:
            return _shares(self._people[0, ..., column] + THIN * model(column))

        blended = {method: partial(drawn_towards, model) for method, model in models.items()}
        return {**blended, ShareMethod.LAST_QUARTER: self.last_quarter}

    def misplaced(self, method: Callable[[int], Floats], quarters: int = QUARTERS) -> list[Floats]:
        """For each of the latest quarters, back in time: the share of each origin's people put in the wrong place."""
        quarter, step, found = self._people[1], self.places.panel.months(3), []
        last = quarter.shape[2] - 1
        for column in range(last - step, max(last - step * (quarters + 1), 2 * step), -step):
            came, before = quarter[..., column + step], quarter[..., column]
            scored = np.minimum(came.sum(axis=1), before.sum(axis=1)) >= FEWEST_PEOPLE
            found.append(np.abs(method(column) - _shares(came))[scored].sum(axis=1) / 2)
        return found

    @cached_property
    def errors(self) -> dict[ShareMethod, float]:
        """In a backtest, the share of people that each method put in the wrong place. Empty without a record."""
        found = {name: np.concatenate([[], *self.misplaced(method)]) for name, method in self.methods.items()}
        return {name: round(float(errors.mean()), 3) for name, errors in found.items() if len(errors)}

    @property
    def kept(self) -> ShareMethod:
        return min(self.errors, key=self.errors.__getitem__, default=ShareMethod.GRAVITY)

    @cached_property
    def shares(self) -> Floats:
        """Origins × places. Each of an origin's routes has some share, for when the others are closed."""
        last = len(self.places.panel.periods) - 1
        return _shares(self.methods[self.kept](last) + 1e-6 * _shares(self._people[2, ..., last]))

    def of(self, origin: str) -> tuple[tuple[str, float], ...]:
        """Each place and its share, the largest first. Empty where there is one place only."""
        places = self.places
        if len(places.names) < 2 or origin not in places.origins:
            return ()
        names = (
            countries.name(code) if code else name for name, code in zip(places.names, places.countries, strict=True)
        )
        held = zip(names, self.shares[places.origins.index(origin)].round(3).tolist(), strict=True)
        return tuple(sorted((pair for pair in held if pair[1]), key=lambda pair: -pair[1]))

    @property
    def record(self) -> tuple[float, float] | None:
        """The error of the method that is kept, and that of last quarter's shares."""
        if len(self.places.names) < 2 or not self.errors:
            return None
        return self.errors[self.kept], self.errors[ShareMethod.LAST_QUARTER]


def _shares(people: Floats) -> Floats:
    return np.asarray(people / people.sum(axis=1, keepdims=True).clip(1e-12))
