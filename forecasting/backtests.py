"""What one forecast of a table leaves for the next. It saves time, and never changes a result.

A forecast uses nothing later than its own period of issue. So what is worked out for a period is filed under a digest
of all that was known by then. A revision, a new series or a new setting gives other digests from the period that it
touches on, and what is stale is then simply never asked for.
"""

import hashlib
from collections.abc import Iterable, MutableMapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from forenote.core.records import Bools, Floats
from forenote.forecasting.drivers import Drivers
from forenote.forecasting.forecaster import Fits
from forenote.forecasting.panel import Panel


@dataclass
class BacktestCache:
    entries: MutableMapping[str, Floats] | None = None
    """None for a forecast that is made only once, which keeps nothing but its fits."""
    edition: str = ""
    """Any text that changes when the same figures could give other forecasts."""
    fits: Fits = field(default_factory=Fits)

    def history(self, panel: Panel, model: str) -> "History":
        """For what rests on the panel's own figures alone."""
        begun = np.logical_or.accumulate(np.isfinite(panel.published) | np.isfinite(panel.counts), axis=1)
        if self.entries is None:
            return History(None, [], begun)
        own = [panel.published, panel.counts]
        if panel.reported.frequency is panel.frequency:
            first = panel.reported.column(int(panel.periods[0]))
            own.append(panel.reported.withheld[:, first : first + len(panel.periods)].astype(np.float64))
        names = np.array([_digest(pair) for pair in zip(panel.series, panel.seeds, strict=True)])
        mark, marks = _digest((self.edition, model, int(panel.periods[0]))), []
        for column, rows in enumerate(begun.T):
            marks.append(mark := _next_mark(mark + names[rows].tobytes(), (figures[rows, column] for figures in own)))
        return History(self.entries, marks, begun)


@dataclass(frozen=True, eq=False)
class History:
    """The cache, as seen from one panel. Columns count back from its last, which is -1."""

    entries: MutableMapping[str, Floats] | None
    marks: list[bytes]
    """For each period, a digest of what was known by then."""
    begun: Bools
    """Series × periods. A series has no part in the digests, or in what is kept by series, before its first figure."""

    def with_drivers(self, drivers: Drivers) -> Self:
        """For what rests on these too. The series that have drivers change more often than old figures do."""
        linked = {row: rows.tolist() for row, rows in enumerate(drivers.links) if len(rows)}
        mark, marks = _digest((drivers.series, linked, [upstream.name for upstream in drivers.upstream])), []
        known = [drivers.values, drivers.closing, *(upstream.counts for upstream in drivers.upstream)]
        for column, own in enumerate(self.marks):
            marks.append(mark := _next_mark(mark + own, (figures[:, column] for figures in known)))
        return replace(self, marks=marks)

    def get(self, what: str, column: int) -> Floats | None:
        return None if self.entries is None else self.entries.get(self._key(what, column))

    def put(self, what: str, column: int, values: Floats) -> None:
        if self.entries is not None:
            self.entries[self._key(what, column)] = values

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


def _next_mark(before: bytes, columns: Iterable[Floats]) -> bytes:
    figures = np.concatenate(list(columns))
    figures[np.isnan(figures)] = np.nan  # NaN has many bit patterns.
    return hashlib.sha256(before + figures.tobytes()).digest()


def _digest(described: object) -> bytes:
    return hashlib.sha256(repr(described).encode()).digest()[:16]
