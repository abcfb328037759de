"""The baseline: for each trailing window, what was reported, what was expected, and how unusual the gap is.

A window's sum is taken to vary like a gamma or negative-binomial count. Its cube root is then close to normal
(Wilson and Hilferty 1931), which gives the standard score and the range in closed form.
"""

from dataclasses import dataclass

import numpy as np

from forenote.core.calendar import Calendar
from forenote.core.matrix import Matrix
from forenote.core.records import Bools, Floats
from forenote.detectors.expectation import Expectation, expect
from forenote.detectors.memory import Memory
from forenote.detectors.outliers import SuspectedOutliers, suspect
from forenote.detectors.rolling import Rolling
from forenote.detectors.thresholds import THRESHOLDS

RANGE_Z = 1.2816
"""The expected range is meant to hold eight figures in ten."""
HANDFUL = 2
"""What the baseline learns from a withheld small cell. It is never shown, stored or added to a sum."""
RECORD_YEARS = 3
"""How far back the last window as extreme as an alert's is looked for."""
_SMALL = 20
_PRIOR_SCATTER = 0.03
_LEAST_SCATTER = 0.002
_MOST_VARIANCE = 4.0
_OUTLIER = 3.0


@dataclass(frozen=True)
class Window:
    """Sums over the periods of a trailing window that have a figure. NaN where the latest period has none."""

    width: int
    count: Floats
    observed: Floats
    expected: Floats
    """The usual level."""
    low: Floats
    high: Floats
    z: Floats
    """The standard score of `observed` against `expected`."""


@dataclass(frozen=True)
class Baseline:
    """What every detector is given. All matrices are series × new periods."""

    scale: Calendar
    history: Rolling
    """Complete figures that were never suspected, reaching three years back."""
    reported: Rolling
    """All figures but those that an analyst left out, as far back."""
    year: Floats
    """The past year's mean."""
    level: Floats
    """The usual level without its season and weekday."""
    season: Floats
    point: Window
    """Each period alone."""
    windows: dict[int, Window]
    """The judged windows and the calm window, by width."""
    surge_base: Floats
    """What the surge rule measures the latest month from."""
    outliers: SuspectedOutliers
    left_out: Rolling
    """1 where an analyst left a figure out."""
    partial: Bools
    whole: Bools
    """No figure of the last month, or of the calm window, is partial. Only then can a fall or a return be told."""
    learning: Bools

    @property
    def unit(self) -> Window:
        """The shortest judged window: a month, a week, or the last seven days."""
        return self.windows[self.scale.unit]

    @property
    def month(self) -> Window:
        """The longest judged window: a month, or the last four weeks."""
        return self.windows[self.scale.month]

    @property
    def quarter(self) -> Floats:
        """The mean of the quarter before the latest month."""
        quarter, month = self.scale.quarter, self.scale.month
        return self.reported.recent(quarter + month).mean(quarter, month)

    @property
    def closable(self) -> Bools:
        """The calm window is complete enough to end an episode on."""
        return self.whole & (self.windows[self.scale.calm].count > self.scale.calm / 2)


def screen(grid: Matrix, memory: Memory) -> tuple[Rolling, SuspectedOutliers]:
    """The figures that no analyst left out, and the suspected outliers among them."""
    scale, given = grid.frequency.calendar, np.where(grid.excluded, np.nan, grid.values)
    reported = memory.rolling("reported", given, RECORD_YEARS * scale.baseline + scale.month)
    return reported, suspect(reported, grid.confirmed, scale, memory)


def measure(grid: Matrix, memory: Memory) -> Baseline:
    scale, partial = grid.frequency.calendar, grid.partial
    depth = max(scale.month, scale.calm)
    given = np.where(grid.excluded, np.nan, grid.values)
    reported, outliers = screen(grid, memory)
    handful = _handful(grid, scale, memory) & ~grid.excluded
    learnable = np.where(partial | outliers.suspected, np.nan, np.where(handful, HANDFUL, given))
    model = expect(learnable, scale, memory)
    given = np.where(handful, 0, given)
    sums = _Sums(
        *(
            memory.rolling(f"recent {name}", part + 0 * given, depth)
            for name, part in (
                ("figures", given),
                ("learnable", learnable),
                ("usual", model.usual),
                ("likeliest", model.likeliest),
                ("surge base", model.surge_base),
            )
        )
    )
    point, windows = _windows(grid.values, sums, model, scale, memory)
    year_old = model.history.count(2 * scale.baseline, scale.year) > 0
    learning = ~year_old | (model.history.count(3 * scale.baseline, 1) < scale.year / 2)
    # One partial day among 28 hides little, and some publishers never restate theirs.
    whole = ~partial & (memory.rolling("partial", partial.astype(np.float64), depth).sum(depth) <= depth // 14)
    left_out = memory.rolling("left out", grid.excluded.astype(np.float64), depth)
    base = sums.surge_base.sum(scale.month)
    return Baseline(
        scale, model.history, reported, model.year, model.level, model.season, point, windows, base, outliers,
        left_out, partial, whole, learning,
    )  # fmt: skip


@dataclass(frozen=True)
class _Sums:
    """The last month or two, in the periods that have a figure."""

    figures: Rolling
    learnable: Rolling
    usual: Rolling
    likeliest: Rolling
    surge_base: Rolling


def _windows(
    values: Floats, sums: _Sums, model: Expectation, scale: Calendar, memory: Memory
) -> tuple[Window, dict[int, Window]]:
    """Each period alone, and the judged and calm windows."""
    widths, figures = sorted({*scale.windows, scale.calm}), sums.figures
    scatters = {width: _scatter(sums, width, scale, memory.within(f"window {width}")) for width in sorted({1, *widths})}
    turning = memory.rolling("turning", _turning(model.history, model.year, scatters[scale.unit], scale), figures.depth)
    rounding, windows = _rounding(sums.learnable.at(0), memory), {}
    for width in widths:
        # Few long windows fit in a year, so a low scatter may be luck. It moves halfway to what the short ones imply.
        implied = scatters[scale.unit] * scale.unit / width
        scatter = (scatters[width] + np.maximum(scatters[width], implied)) / 2 + turning.mean(width, least=1)
        count = figures.count(width) + 0 * figures.at(0)
        judged = np.where((count > width / 2) & (sums.usual.count(width) == count), 0, np.nan)
        totals = figures.sum(width) + 0 * count, sums.usual.sum(width) + judged, sums.likeliest.sum(width) + judged
        windows[width] = _window(width, count, *totals, scatter, rounding, scale)
    return _window(1, np.ones_like(values), values, model.usual, model.likeliest, scatters[1], rounding, scale), windows


def _handful(grid: Matrix, scale: Calendar, memory: Memory) -> Bools:
    """Withheld cells of a series that is often small or withheld. Left unknown, they would give it no baseline."""
    small = np.where(grid.withheld, 1, np.where(np.isnan(grid.values), np.nan, grid.values < _SMALL))
    return grid.withheld & (memory.rolling("small", small, scale.baseline).mean(scale.baseline, least=1) >= 0.25)


def _rounding(figures: Floats, memory: Memory) -> Floats:
    """The variance that rounding adds, while every earlier figure is a multiple of 5 and not all are zero."""
    rounded = (memory.highest("remainder", figures % 5) == 0) & (memory.highest("figure", figures) > 0)
    return np.where(rounded, 25 / 12, 0.0)


def _scatter(sums: _Sums, width: int, scale: Calendar, memory: Memory) -> Floats:
    """k in `variance = mean + k × mean²`, from the errors of earlier windows, with outliers clipped."""
    count, mean = sums.figures.count(width), sums.likeliest.sum(width) + 0.5
    usable = (count >= width / 2) & (sums.learnable.count(width) == count) & (sums.likeliest.count(width) == count)
    error = np.where(usable, 3 * (np.cbrt((sums.learnable.sum(width) + 0.5) / mean) - 1), np.nan)
    prior = _PRIOR_SCATTER * scale.unit / max(width, scale.unit)
    typical = memory.fading_mean("error", np.abs(error), scale.decay, 0.8 * np.sqrt(prior + 1 / mean), scale.month)
    clipped = np.minimum(np.abs(error), _OUTLIER * 1.25 * typical)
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

    def spread(total: Floats, cap: float = np.inf) -> Floats:
        mean, capped = total + 0.5, np.minimum(scatter, cap * scale.month / width)
        return np.sqrt(np.minimum(1 / mean + capped + count * rounding / (mean * mean), _MOST_VARIANCE)) / 3

    def edge(deviation: Floats, z: float) -> Floats:
        root = 1 - deviation * deviation + z * deviation
        return (likeliest + 0.5) * root * root * root - 0.5

    low = np.floor(np.clip(edge(spread(likeliest), -RANGE_Z), 0, usual))
    high = np.ceil(np.maximum(edge(spread(likeliest, THRESHOLDS.scatter_ceiling), RANGE_Z), usual))
    gap = np.cbrt((observed + 0.5) / (usual + 0.5)) - 1
    z = gap / np.where(gap > 0, spread(usual, THRESHOLDS.scatter_ceiling), spread(usual))
    return Window(width, count, observed, usual, low, high, z)
