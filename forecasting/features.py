"""What a series' own past, and its neighbours', say at each period. Every feature is a series × periods matrix."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from forenote.core.records import Bools, Floats, Ints, numbered
from forenote.core.windows import fading_mean, lag, trailing_mean
from forenote.forecasting.panel import Panel

Named = Iterator[tuple[str, Floats]]

LAGS = 3

SEASONS = 5
"""Years over which a season is averaged."""

ACTIVE = 5
"""The mean count below which a series is mostly chance, and teaches nothing about the others."""


def gaps(panel: Panel, lags: int = LAGS) -> Named:
    """How far earlier figures and smoothed levels lie above the latest figure, in logs."""
    logs = panel.filled
    for periods in range(1, lags + 1):
        yield f"lag {periods}", lag(logs, periods) - logs
    for name, gain in (("fast level", 0.5), ("slow level", 0.2), ("long level", 0.07)):
        yield name, fading_mean(panel.logs, gain) - logs
    yield "past year", np.log1p(panel.level) - logs


class Season:
    """What happened at this time of earlier years."""

    def __init__(self, panel: Panel) -> None:
        self._logs, self._year = panel.filled, panel.frequency.per_year
        # Single weeks are too noisy to show a season, so they are averaged over five, centred.
        self._reach = panel.months(1) // 2
        self._smooth = lag(trailing_mean(self._logs, 2 * self._reach + 1), -self._reach)

    def ahead(self, step: int) -> Named:
        """Over the next `step` periods."""
        year, back = self._year, self._back(step)
        yield "last year's change", lag(self._change(step), back)
        yield "last year's level", lag(self._smooth, back - step) - self._logs
        yield "usual change", self.usual_change(step)
        yield "season now", _earlier(self._unusual, year)
        yield "season ahead", _earlier(self._unusual, year * math.ceil((step + year // 2) / year) - step)

    def usual_change(self, step: int) -> Floats:
        return _earlier(_over_years(self._change(step).clip(-2, 2), self._year), self._back(step))

    def _back(self, step: int) -> int:
        """Far ahead, last year's change over as many periods has not ended yet, and the year before stands in."""
        return self._year * math.ceil((step + self._reach) / self._year)

    def _change(self, step: int) -> Floats:
        return lag(self._smooth, -step) - self._smooth

    @cached_property
    def _unusual(self) -> Floats:
        around = lag(trailing_mean(self._logs, self._year), -(self._year // 2))
        return _over_years((self._smooth - around).clip(-1.5, 1.5), self._year)


def _earlier(means: Floats, periods: int) -> Floats:
    """Before the first figure, there is no season."""
    moved = lag(means, periods)
    moved[:, :periods] = 0
    return moved


def _over_years(values: Floats, year: int) -> Floats:
    """The mean of each figure and of the same period in the years before, shrunk as if one more showed nothing."""
    known = np.isfinite(values)
    values, total, number = np.where(known, values, 0), np.zeros(values.shape), np.ones(values.shape, np.int8)
    for back in range(0, min(SEASONS * year, values.shape[1]), year):
        total[:, back:] += values[:, : -back or None]
        number[:, back:] += known[:, : -back or None]
    return total / number


def character(panel: Panel) -> Named:
    """What kind of series it is."""
    logs = panel.filled
    change = panel.logs - lag(logs, 1)
    yield "size", logs
    yield "usual size", np.log1p(panel.level)
    yield "volatility", fading_mean(np.abs(change), 0.1)
    yield "persistence", fading_mean(change * lag(change, 1), 0.04) / (fading_mean(change**2, 0.04) + 1e-3)
    yield "zeros", fading_mean(np.where(np.isfinite(panel.counts), panel.counts == 0, np.nan), 0.15)


class Neighbours:
    """Means over the other series of the same table, and over those that share its first or its last label."""

    def __init__(self, panel: Panel, row: Ints, column: Ints) -> None:
        """The means are given for these cells."""
        tables = [(series.dataset, series.indicator) for series in panel.series]
        pairs = list(zip(tables, panel.series, strict=True))
        self._active, self._row, self._column = np.isfinite(panel.counts) & (panel.level >= ACTIVE), row, column
        self._groups = {
            "table": numbered(tables),
            "first label": numbered([(table, series.labels[:1]) for table, series in pairs]),
            "last label": numbered([(table, series.labels[-1:]) for table, series in pairs]),
        }

    def means(self, name: str, values: Floats) -> Named:
        counted = self._active & np.isfinite(values)
        both = np.where(counted, np.clip(values, -2, 2), 0), counted.astype(np.float64)
        own = [matrix[self._row, self._column] for matrix in both]
        for kind, group in self._groups.items():
            total, number = ((membership(group) @ matrix)[group[self._row], self._column] for matrix in both)
            # Two imagined neighbours that did not move draw a small group's mean towards zero.
            yield f"{name}, same {kind}", (total - own[0]) / (number - own[1] + 2)


def membership(group: Ints, counted: Bools | bool = True) -> csr_array:
    """Groups × series: 1 for each member that is counted, so that a product with it adds up each group."""
    return csr_array((np.ones(len(group)) * counted, (group, np.arange(len(group)))))
