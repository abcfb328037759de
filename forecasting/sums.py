"""Sums of series, and where the centre of each one's forecast lies.

Medians do not add up. Parts are skewed, and flows that have not begun are missing from them, so their central figures
come to less than the sum then does. Each sum is therefore also forecast as a series of its own, and the two are
reconciled (as forecasts of several levels are in Wickramasuriya et al. 2019, but with fixed weights).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from forenote.core.records import Floats, Series
from forenote.core.rollups import Rollup
from forenote.core.windows import carry_forward, lag, trailing_sum
from forenote.forecasting.backtests import BacktestCache
from forenote.forecasting.ensemble import Ensemble, ensemble
from forenote.forecasting.panel import Panel
from forenote.forecasting.rises import Rises

AGREEMENT = 0.02
"""A publisher's total is forecast as the sum of its parts if they came this close to it over the past year."""
PARTS_SAY = 1 / 3
"""The weight of the parts' central figures, against that of the sum's own forecast."""
SHORTFALL_MONTHS = 12
"""The parts' central figures are scaled by how far they fell short of the sum over this time."""
BREAK = 4.0
"""A period that the sum's own forecast missed by this many usual errors says nothing about its parts' shortfall."""
DOMINANT = (0.8, 1.0)
"""As one part's share goes from the first of these to the second, the sum's forecast becomes that of its parts."""


@dataclass(frozen=True, eq=False)
class Sums:
    parts: csr_array
    """Sums × the panel's series: 1 for each part."""
    rises: Rises
    factors: Floats
    """Steps × sums × periods of issue: a sum's central figure over its parts' central figures added up."""
    restored: Floats
    """Sums × periods of issue: a sum with its parts' doubted figures over the sum without, where these count, or 1.

    They count in a sum that is rising even without them, unless they would double it.
    """

    @classmethod
    def of(cls, parts: Sequence[Sequence[int]], panel: Panel, models: Ensemble) -> Self:
        """From the rows of each sum's parts, and not yet reconciled. `models` are those of `panel`."""
        bounds = np.cumsum([0, *map(len, parts)])
        members = np.array([row for rows in parts for row in sorted(rows)], np.int64)
        matrix = csr_array((np.ones(len(members)), members, bounds), shape=(len(parts), len(panel.series)))
        counts, newest = (_added(matrix, panel, figures) for figures in (panel.counts, panel.newest))
        rises, first = Rises.of(panel, counts, newest), len(panel.periods) - len(models.panel.periods)
        doubted = matrix @ np.where(panel.doubted, panel.published - panel.counts, 0)
        restored = np.where(rises.open & (doubted < counts), 1 + doubted / (counts + 1e-9), 1)
        rises = replace(rises, level=rises.level * restored)
        factors = np.ones((len(models.marginals), len(parts), len(models.panel.periods)))
        return cls(matrix, rises.since(first), factors, restored[:, first:])

    def reconciled(
        self,
        series: Sequence[Series],
        panel: Panel,
        models: Ensemble,
        model: str,
        backtest: bool,
        cache: BacktestCache | None,
    ) -> Self:
        """`series` name the sums. With `backtest`, the models have forecast from every period."""
        issues, history = len(models.panel.periods), _added(self.parts, panel, panel.counts)
        table = Panel.of(panel.frequency, series, panel.periods, history)
        own = ensemble(table, len(models.marginals), model=model, backtest=backtest, cache=cache, light=True).marginals
        came, window, factors = history[:, -issues:], panel.months(SHORTFALL_MONTHS), self.factors.copy()
        say = np.interp(self._largest_share(models.panel), DOMINANT, (1, 0))
        for step, (marginal, of_parts) in enumerate(zip(own, models.marginals, strict=True), start=1):
            added = self.parts @ np.nan_to_num(carry_forward(np.expm1(of_parts.centre), panel.awaited))
            alone, surprise = (_last(matrix, issues) for matrix in (marginal.centre, marginal.surprise))
            said = np.where((lag(added, step) > 0) & (np.abs(surprise) < BREAK), lag(added, step), np.nan)
            shortfall = (1 + trailing_sum(came + 0 * said, window)) / (1 + trailing_sum(said, window))
            centre = (1 - PARTS_SAY) * alone + PARTS_SAY * np.log1p(added * shortfall)
            centre = self.rises.held_up(centre + np.log(self.restored)) - np.log(self.restored)
            factors[step - 1] = np.exp(say * np.nan_to_num(centre - np.log1p(added)))
        return replace(self, factors=factors)

    def _largest_share(self, panel: Panel) -> Floats:
        """Sums × periods: the largest part's share of the past year."""
        levels = np.nan_to_num(panel.level)
        largest = [levels[rows].max(axis=0) for rows in np.split(self.parts.indices, self.parts.indptr[1:-1])]
        return np.asarray((np.array(largest) + 1e-9) / (self.parts @ levels + 1e-9))

    @cached_property
    def inside(self) -> csr_array:
        """Sums × the series and then the sums: 1 for whatever lies wholly within each."""
        count, width = self.parts.shape
        shared = (self.parts @ self.parts.T).tocoo()
        within = shared.data == self.parts.sum(axis=1)[shared.col]
        own = self.parts.tocoo()
        row, column = np.append(own.row, shared.row[within]), np.append(own.col, width + shared.col[within])
        return csr_array((np.ones(len(row)), (row, column)), shape=(count, width + count))


def _last(matrix: Floats, columns: int) -> Floats:
    """Its last columns, of which any before its first are unknown."""
    return np.pad(matrix, ((0, 0), (columns, 0)), constant_values=np.nan)[:, -columns:]


def _added(parts: csr_array, panel: Panel, counts: Floats) -> Floats:
    """Sums × periods, unknown while no part has a figure."""
    filled = panel.bridged(counts)
    return np.where(parts @ np.isfinite(counts).astype(np.float64) > 0, parts @ filled, np.nan)


def parts_of(table: Panel, rollups: Sequence[Rollup]) -> dict[int, list[int]]:
    """By the row of each series that is forecast as a sum, the rows of its parts."""
    row = {series.id: at for at, series in enumerate(table.series)}
    found: dict[int, list[int]] = {}
    # A derived sum adds up the publisher's subtotals where there are any, so these come first.
    for rollup in sorted(rollups, key=lambda rollup: rollup.series.derived):
        rows = [row[series.id] for series in rollup.addends or rollup.parts if series.id in row]
        total = row.get(rollup.series.id)
        if total is not None and rows and (rollup.series.derived or _makes_up(table, rows, total)):
            found[total] = sorted({part for addend in rows for part in found.get(addend, [addend])})
    return {total: rows for total, rows in found.items() if found.keys().isdisjoint(rows)}


def _makes_up(table: Panel, rows: Sequence[int], total: int) -> bool:
    year = slice(max(table.last[total] + 1 - table.frequency.per_year, 0), table.last[total] + 1)
    whole = table.counts[total, year]
    apart = np.nansum(np.abs(whole - np.nansum(table.counts[rows, year], axis=0)))
    return bool(apart <= AGREEMENT * np.nansum(whole) and table.last[total] <= table.last[rows].max())
