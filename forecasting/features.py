"""What a series' own past, and its neighbours', say at each period. Every feature is a series × periods matrix."""

import math
from collections.abc import Hashable, Iterator, Sequence

import numpy as np

from forenote.core.records import Floats, Ints
from forenote.core.windows import carry_forward, fading_mean, lag, trailing_mean
from forenote.forecasting.panel import Panel

Named = Iterator[tuple[str, Floats]]

LAGS = 3

SEASONS = 5
"""Years over which a season is averaged."""

ACTIVE = 5
"""The mean count below which a series is mostly chance, and teaches nothing about the others."""


def gaps(panel: Panel, lags: int = LAGS) -> Named:
    """How far earlier figures and smoothed levels lie above the latest figure, in logs."""
    logs = carry_forward(panel.logs)
    for periods in range(1, lags + 1):
        yield f"lag {periods}", lag(logs, periods) - logs
    for name, gain in (("fast level", 0.5), ("slow level", 0.2), ("long level", 0.07)):
        yield name, fading_mean(panel.logs, gain) - logs
    yield "past year", np.log1p(panel.level) - logs


def season(panel: Panel, step: int) -> Named:
    """What happened at this time of earlier years, over the next `step` periods."""
    year, logs = panel.frequency.per_year, carry_forward(panel.logs)
    # Single weeks are too noisy to show a season, so they are averaged over five, centred.
    reach = panel.months(1) // 2
    smooth = lag(trailing_mean(logs, 2 * reach + 1), -reach)
    change = lag(smooth, -step) - smooth
    unusual = np.clip(smooth - lag(trailing_mean(logs, year), -(year // 2)), -1.5, 1.5)
    # Far ahead, last year's change over as many periods has not ended yet, and the year before stands in.
    back = year * math.ceil((step + reach) / year)
    yield "last year's change", lag(change, back)
    yield "last year's level", lag(smooth, back - step) - logs
    yield "usual change", _earlier_years(np.clip(change, -2, 2), year, back)
    yield "season now", _earlier_years(unusual, year, year)
    yield "season ahead", _earlier_years(unusual, year, year * math.ceil((step + year // 2) / year) - step)


def _earlier_years(values: Floats, year: int, back: int) -> Floats:
    """The mean of what stood `back` periods earlier and in the years before, shrunk as if one more showed nothing."""
    total, known = np.zeros(values.shape), np.ones(values.shape)
    for years in range(SEASONS):
        then = lag(values, back + years * year)
        total += np.nan_to_num(then)
        known += np.isfinite(then)
    return total / known


def character(panel: Panel) -> Named:
    """What kind of series it is."""
    logs = carry_forward(panel.logs)
    change = panel.logs - lag(logs, 1)
    yield "size", logs
    yield "usual size", np.log1p(panel.level)
    yield "volatility", fading_mean(np.abs(change), 0.1)
    yield "persistence", fading_mean(change * lag(change, 1), 0.04) / (fading_mean(change**2, 0.04) + 1e-3)
    yield "zeros", fading_mean(np.where(np.isfinite(panel.counts), panel.counts == 0, np.nan), 0.15)


class Neighbours:
    """Means over the other series of the same table, and over those that share its first or its last label."""

    def __init__(self, panel: Panel) -> None:
        tables = [(series.dataset, series.indicator) for series in panel.series]
        pairs = list(zip(tables, panel.series, strict=True))
        self._active = np.isfinite(panel.counts) & (panel.level >= ACTIVE)
        self._groups = {
            "table": numbered(tables),
            "first label": numbered([(table, series.labels[:1]) for table, series in pairs]),
            "last label": numbered([(table, series.labels[-1:]) for table, series in pairs]),
        }

    def means(self, name: str, values: Floats) -> Named:
        counted = self._active & np.isfinite(values)
        own = np.where(counted, np.clip(values, -2, 2), 0)
        for group, members in self._groups.items():
            total, number = np.zeros((2, members.max() + 1, values.shape[1]))
            np.add.at(total, members, own)
            np.add.at(number, members, counted.astype(np.float64))
            # Two imagined neighbours that did not move keep a small group from speaking loudly.
            yield f"{name}, same {group}", (total[members] - own) / (number[members] - counted + 2)


def numbered(keys: Sequence[Hashable]) -> Ints:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(key, len(numbers)) for key in keys], np.int64)
