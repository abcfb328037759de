"""The windows of flows and stocks.

A window's sum is taken to vary like a gamma or negative-binomial count. Its cube root is then close to normal
(Wilson and Hilferty 1931), which gives the standard score and the range in closed form.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from forenote.core.calendar import Calendar
from forenote.core.matrix import Matrix
from forenote.core.records import Floats, Measure
from forenote.detectors.expectation import Expectation
from forenote.detectors.memory import Memory
from forenote.detectors.rolling import Rolling
from forenote.detectors.thresholds import THRESHOLDS
from forenote.detectors.window import OUTLIER_ERRORS, RANGE_Z, Window

_PRIOR_SCATTER = 0.03
_EARLY_SCATTER = {Measure.FLOW: 0.3, Measure.STOCK: 0.005}
"""Added in a series' first months, over the number of weeks or months that it has had."""
_LEAST_SCATTER = 0.002
_MOST_VARIANCE = 4.0


@dataclass(frozen=True)
class Sums:
    """The last month or two, in the periods that have a figure."""

    figures: Rolling
    learnable: Rolling
    usual: Rolling
    likeliest: Rolling

    @classmethod
    def of(cls, given: Floats, model: Expectation, learnable: Floats, depth: int, memory: Memory) -> "Sums":
        parts = {"figures": given, "learnable": learnable, "usual": model.usual, "likeliest": model.likeliest}
        return cls(**{name: memory.rolling(f"recent {name}", part + 0 * given, depth) for name, part in parts.items()})


def count_windows(
    grid: Matrix, sums: Sums, model: Expectation, widths: Collection[int], memory: Memory
) -> tuple[Window, dict[int, Window]]:
    """Each period alone, and the windows of these widths."""
    figures, values, scale, measure = sums.figures, grid.values, grid.frequency.calendar, grid.series[0].measure
    scatters = {width: _scatter(sums, width, scale, memory.within(f"window {width}")) for width in sorted({1, *widths})}
    turning = memory.rolling("turning", _turning(model.history, model.year, scatters[scale.unit], scale), figures.depth)
    rounding, windows = _rounding(sums.learnable.at(0), memory), {}
    seen = model.history.count(scale.baseline, 1)
    is_early = seen <= scale.frequency.periods_in(THRESHOLDS.early_months)
    guessed = np.where(is_early, _EARLY_SCATTER[measure] * scale.unit / np.maximum(seen, 1), 0)
    for width in widths:
        # Few long windows fit in a year, so a low scatter may be luck. It moves halfway to what the short ones imply.
        implied = scatters[scale.unit] * scale.unit / width
        scatter = (scatters[width] + np.maximum(scatters[width], implied)) / 2 + turning.mean(width, least=1) + guessed
        count = figures.count(width) + 0 * figures.at(0)
        judged = np.where((count > width / 2) & (sums.usual.count(width) == count), 0, np.nan)
        totals = figures.sum(width) + 0 * count, sums.usual.sum(width) + judged, sums.likeliest.sum(width) + judged
        windows[width] = _window(width, count, *totals, scatter, rounding, scale)
    alone = np.ones_like(values), values, model.usual, model.likeliest, scatters[1] + guessed * scale.unit
    return _window(1, *alone, rounding, scale), windows


def as_means(window: Window) -> Window:
    """For a stock, whose figures must not be added up."""
    parts = {name: getattr(window, name) / window.count for name in ("observed", "expected", "low", "high")}
    return replace(window, **parts)


def _rounding(figures: Floats, memory: Memory) -> Floats:
    """The variance that rounding adds, while every earlier figure is a multiple of 5 and not all are zero."""
    rounded = (memory.highest("remainder", figures % 5) == 0) & (memory.highest("figure", figures) > 0)
    return np.where(rounded, 25 / 12, 0.0)


def _scatter(sums: Sums, width: int, scale: Calendar, memory: Memory) -> Floats:
    """k in `variance = mean + k × mean²`, from the errors of earlier windows, with outliers clipped."""
    count, mean = sums.figures.count(width), sums.likeliest.sum(width) + 0.5
    usable = (count >= width / 2) & (sums.learnable.count(width) == count) & (sums.likeliest.count(width) == count)
    error = np.where(usable, 3 * (np.cbrt((sums.learnable.sum(width) + 0.5) / mean) - 1), np.nan)
    prior = _PRIOR_SCATTER * scale.unit / max(width, scale.unit)
    typical = memory.fading_mean("error", np.abs(error), scale.decay, 0.8 * np.sqrt(prior + 1 / mean), scale.month)
    clipped = np.minimum(np.abs(error), OUTLIER_ERRORS * typical)
    scatter = memory.fading_mean("scatter", clipped * clipped - np.minimum(1 / mean, 1), scale.decay, prior, scale.unit)
    earlier = memory.lagged("earlier scatter", scatter, scale.month)
    return np.where(np.isnan(earlier), prior, np.maximum(earlier, _LEAST_SCATTER))


def _turning(history: Rolling, year: Floats, scatter: Floats, scale: Calendar) -> Floats:
    """Extra scatter where the last two years both swung sharply, since holidays and seasons shift by a week or so."""
    if scale.months:
        return np.zeros_like(year)
    swings = []
    for lag in (scale.baseline, 2 * scale.baseline):
        weeks = [history.mean(scale.unit, lag + step * scale.unit - scale.unit // 2) for step in range(-2, 3)]
        most, least = np.maximum.reduce(weeks), np.minimum.reduce(weeks)
        swings.append((most - least) / (most + least + 1))
    noise = scatter + 1 / (year * scale.unit + 0.5)
    return np.asarray(np.fmax(0, np.fmin(*swings) ** 2 - 4 * noise))


def _window(
    width: int,
    count: Floats,
    observed: Floats,
    usual: Floats,
    likeliest: Floats,
    scatter: Floats,
    rounding: Floats,
    scale: Calendar,
) -> Window:
    """A surge inflates the scatter, so upwards it is capped: otherwise one surge would hide the next."""

    capped = np.minimum(scatter, THRESHOLDS.scatter_ceiling * scale.month / width)

    def spread(total: Floats, *scatters: Floats) -> list[Floats]:
        mean = total + 0.5
        chance, rounded = 1 / mean, count * rounding / (mean * mean)
        return [np.sqrt(np.minimum(chance + own + rounded, _MOST_VARIANCE)) / 3 for own in scatters]

    def edge(deviation: Floats, z: float) -> Floats:
        root = 1 - deviation * deviation + z * deviation
        return (likeliest + 0.5) * root * root * root - 0.5

    downwards, upwards = spread(likeliest, scatter, capped)
    low = np.floor(np.clip(edge(downwards, -RANGE_Z), 0, usual))
    high = np.ceil(np.maximum(edge(upwards, RANGE_Z), usual))
    gap = np.cbrt((observed + 0.5) / (usual + 0.5)) - 1
    z = gap / spread(usual, np.where(gap > 0, capped, scatter))[0]
    return Window(width, count, observed, usual, low, high, z)
