"""What one refresh leaves for the next. It is kept in the store, so that a restart pays only for what has changed.

It saves time, and never changes a result.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version

import numpy as np

from forenote.core.periods import Frequency
from forenote.core.records import NO_FIGURES, Observations, Series, digest, no_flags
from forenote.forecasting.backtests import BacktestCache
from forenote.forecasting.forecaster import Fits
from forenote.forecasting.issuing import METHOD
from forenote.forecasting.panel import Panel
from forenote.forecasting.settings import model_entries
from forenote.store import Connection, forecast_cache, forecasts
from forenote.store.database import Store
from forenote.store.forecast_cache import Entries, Group

_FIGURES = "figures"
_PACKAGES = ("forenote", "numpy", "scipy", "scikit-learn", "statsmodels")


@dataclass
class KeptWork:
    store: Store
    _fits: dict[Group, Fits] = field(default_factory=dict, init=False)
    """Fitted models stay in memory only, since they cannot be stored without pickle. A new process fits the latest."""

    def counts(self, connection: Connection, dataset: str, series: Sequence[Series]) -> Observations:
        """Today's figures, without their flags. Only those that came after the kept ones are read one by one."""
        entries, known = forecast_cache.load(connection, Group(dataset, _FIGURES)), {own.id: own for own in series}
        try:
            listed, serials, row, period, value, status, base = (entries[key] for key in _figure_keys())
        except KeyError:
            return forecasts.counts_since(connection, series, NO_FIGURES, {})
        ids = listed.tolist()
        # A series that has gone is stood in for until its figures are dropped.
        members = tuple(known.get(key, series[0]) for key in ids)
        read = Observations(members, row, period, value, status, no_flags(len(row)), base)
        read = read.select([key in known for key in ids])
        return forecasts.counts_since(connection, series, read, dict(zip(ids, serials.tolist(), strict=True)))

    def keep_counts(self, dataset: str, figures: Observations, serials: Mapping[str, int]) -> None:
        """`serials` are those of the series when the figures were read."""
        arrays = [np.array(figures.ids), np.array([serials[key] for key in figures.ids]), figures.row, figures.period]
        arrays += [figures.value, figures.status, figures.base if figures.has_bases else np.zeros(0)]
        entries = Entries()
        entries.update(zip(_figure_keys(), arrays, strict=True))
        with self.store.write() as connection:
            forecast_cache.save(connection, Group(dataset, _FIGURES), entries)

    @contextmanager
    def backtest(self, table: Panel) -> Iterator[BacktestCache]:
        """What the block adds is saved at its end."""
        group = _group(table)
        self._fits[group] = Fits(self._fits.get(group))
        with self.store.read() as connection:
            entries = forecast_cache.load(connection, group)
        yield BacktestCache(entries, edition(), self._fits[group])
        with self.store.write() as connection:
            forecast_cache.save(connection, group, entries)
        entries.clear()  # The forecast outlives the block, and would hold on to them.

    def keep_only(self, connection: Connection, dataset: str, tables: Sequence[Panel]) -> None:
        forecast_cache.keep_kinds(connection, dataset, [_FIGURES, *(_group(table).kind for table in tables)])


@cache
def edition() -> str:
    """After an upgrade of anything that makes forecasts, nothing that was kept is used."""
    added = sorted((name, entry.dist.version) for name, entry in model_entries().items() if entry.dist)
    return digest(METHOD, [version(name) for name in _PACKAGES], added)


def _figure_keys() -> list[str]:
    return [f"{name} {edition()}" for name in ("ids", "serials", "row", "period", "value", "status", "base")]


def _group(table: Panel) -> Group:
    weekday = int(table.periods[0]) % 7 if table.frequency is Frequency.WEEK else 0
    return Group(table.series[0].dataset, f"{table.measure} {table.reported.frequency}", weekday)
