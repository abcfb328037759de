"""Which rules hold for a series: the defaults, then its source's keys, then each matching rule in turn."""

from collections.abc import Mapping, Sequence
from typing import Any

from forenote.core.records import Series
from forenote.core.selection import Match
from forenote.detectors.rules import NAMED_DETECTORS, Rules

Keys = Mapping[str, Any]


class LayeredPolicy:
    """A `Policy`. Where two layers set the same key, the later one wins.

    A capacity that is meant for each office must not fall on their sum, so a derived sum takes one only from a rule
    that names sums.
    """

    def __init__(self, defaults: Keys, layers: Sequence[tuple[Match, Keys]]) -> None:
        self.defaults, self.layers = defaults, layers
        self._by_layers: dict[tuple[bool, tuple[int, ...]], Rules] = {}
        self._by_series: dict[tuple[str, str | None, str | None], Rules] = {}

    def __call__(self, series: Series) -> Rules:
        key = series.id, series.origin, series.place
        if key not in self._by_series:
            matching = tuple(at for at, (match, _) in enumerate(self.layers) if match(series))
            if (series.derived, matching) not in self._by_layers:
                layers = [(Match(), self.defaults), *(self.layers[at] for at in matching)]
                self._by_layers[series.derived, matching] = _merged(layers, series.derived)
            self._by_series[key] = self._by_layers[series.derived, matching]
        return self._by_series[key]


def _merged(layers: Sequence[tuple[Match, Keys]], derived: bool) -> Rules:
    keys: dict[str, Any] = {}
    for match, layer in layers:
        for name, value in layer.items():
            if name != "capacity" or not derived or match.names_sums:
                keys[name] = keys.get(name, {}) | value if name in NAMED_DETECTORS else value
    return Rules.model_validate(keys)
