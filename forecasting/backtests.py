"""What one forecast of a table leaves for the next. It saves time, and never changes a result.

A forecast uses nothing later than its own period of issue. So what is worked out for a period is filed under a digest
of all that was known by then. A revision, a new series or a new setting gives other digests from the period that it
touches on, and what is stale is then simply never asked for.
"""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from forenote.core.records import Bools, Floats
from forenote.forecasting.drivers import Drivers
from forenote.forecasting.forecaster import Fits
from forenote.forecasting.panel import Panel


@dataclass
class BacktestCache:
    earlier: Mapping[str, Floats] = field(default_factory=dict)
    """What earlier forecasts left."""
    edition: str = ""
    """Any text that changes when the same figures could give other forecasts."""
    fits: Fits = field(default_factory=Fits)
    new: dict[str, Floats] = field(default_factory=dict, init=False)
    used: set[str] = field(default_factory=set, init=False)
    """The keys of `earlier` that are still of use."""

    def history(self, panel: Panel, drivers: Drivers, model: str) -> "History":
        own = [panel.published, panel.counts, *(upstream.counts for upstream in drivers.upstream)]
        begun = np.logical_or.accumulate(np.any([np.isfinite(figures) for figures in own], axis=0), axis=1)
        if panel.reported.frequency is panel.frequency:
            first = panel.reported.column(int(panel.periods[0]))
            own.append(panel.reported.withheld[:, first : first + len(panel.periods)].astype(np.float64))
        names = np.array([_digest(pair) for pair in zip(panel.series, panel.seeds, strict=True)])
        linked = {panel.series[row].id: rows.tolist() for row, rows in enumerate(drivers.links) if len(rows)}
        about = drivers.series, linked, [upstream.name for upstream in drivers.upstream]
        mark, marks = _digest((self.edition, model, int(panel.periods[0]), about)), []
        for column, rows in enumerate(begun.T):
            known = [drivers.values[:, column], drivers.closing[:, column], *(of[rows, column] for of in own)]
            figures = np.concatenate(known)
            figures[np.isnan(figures)] = np.nan  # NaN has many bit patterns.
            marks.append(mark := hashlib.sha256(mark + names[rows].tobytes() + figures.tobytes()).digest())
        return History(self, marks, begun)


@dataclass(frozen=True, eq=False)
class History:
    """The cache, as seen from one panel. Columns count back from its last, which is -1."""

    cache: BacktestCache
    marks: list[bytes]
    """For each period, a digest of what was known by then."""
    begun: Bools
    """Series × periods. A series has no part in the digests, or in what is kept by series, before its first figure."""

    def get(self, what: str, column: int) -> Floats | None:
        if (key := self._key(what, column)) in self.cache.new:
            return self.cache.new[key]
        if (found := self.cache.earlier.get(key)) is not None:
            self.cache.used.add(key)
        return found

    def put(self, what: str, column: int, values: Floats) -> None:
        self.cache.new[self._key(what, column)] = values

    def recall(self, what: str, values: Floats) -> int:
        """Fill the first columns of layers × series × the last periods with what is known of them. Gives how many.

        What was kept with more layers, such as steps ahead, serves too.
        """
        layers, _, width = values.shape
        for done, column in enumerate(range(-width, 0)):
            if (found := self.get(what, column)) is None or len(found) < layers:
                return done
            values[:, self.begun[:, column], column] = found[:layers]
        return int(width)

    def keep(self, what: str, values: Floats, done: int) -> None:
        """Note the columns after those that `recall` filled."""
        for column in range(done - values.shape[2], 0):
            rows = self.begun[:, column]
            self.put(what, column, values[:, slice(None) if rows.all() else rows, column])

    def _key(self, what: str, column: int) -> str:
        return hashlib.sha256(self.marks[column] + what.encode()).hexdigest()[:32]


def _digest(described: object) -> bytes:
    return hashlib.sha256(repr(described).encode()).digest()[:16]
