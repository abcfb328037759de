"""The baseline: for each trailing window, what was observed, what was expected, and how unusual the gap is.

A window's sum is taken to vary like a gamma or negative-binomial count. Its cube root is then close to normal
(Wilson and Hilferty 1931), which gives the standard score and the range in closed form.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from forenote.core.periods import Days, Frequency
from forenote.core.records import Bools, Floats
from forenote.detectors.expectation import expect
from forenote.detectors.memory import Memory
from forenote.detectors.scales import SCALES, Scale
from forenote.detectors.tape import Tape

RANGE_Z = 1.2816
"""The expected range is meant to hold eight figures in ten."""
HANDFUL = 2
"""What a withheld small cell is reckoned as. It is never shown or stored as that."""
_SMALL = 20
SUSPECT_TIMES = 10
SUSPECT_LEAST = 1000
_PRIOR_SCATTER = 0.03
_LEAST_SCATTER = 0.002
_MOST_VARIANCE = 4.0
_OUTLIER = 3.0


@dataclass(frozen=True)
class Grid:
    """Series × consecutive periods. Each row starts at its own first new period."""

    frequency: Frequency
    periods: Days
    values: Floats
    partial: Bools
    withheld: Bools
    excluded: Bools


@dataclass(frozen=True)
class Window:
    """Sums over the periods of a trailing window that have a figure."""

    width: int
    count: Floats
    observed: Floats
    expected: Floats
    low: Floats
    high: Floats
    z: Floats
    """The standard score of `observed`."""
    variation: Floats
    """The standard deviation of such sums, over their mean."""
    season: Floats
    """The season's factors, summed. A sum over this is a rate with the season taken out."""


@dataclass(frozen=True)
class Baseline:
    """What every detector is given. All matrices are series × new periods."""

    scale: Scale
    history: Tape
    """Complete, plausible figures, reaching three years back."""
    year: Floats
    """The past year's mean."""
    season: Floats
    point: Window
    """Each period alone, possible data errors included."""
    windows: dict[int, Window]
    """The judged windows and the calm window, by width. They leave possible data errors out."""
    slow: Window
    """The calm window against the level before the last quarter, which steady growth has not pulled up yet."""
    partial: Bools
    whole: Bools
    """No figure of the last month, or of the calm window, is partial. Only then can a fall or a return be told."""
    suspect: Bools
    learning: Bools

    @cached_property
    def stepped(self) -> Bools:
        """Every month or week of the calm window is half as high again as any of the three before it."""
        unit, within = self.scale.unit, self.scale.calm // self.scale.unit
        means = [self.history.mean(unit, back * unit) for back in range(within + 3)]
        return np.asarray(np.fmin.reduce(means[:within]) >= 1.5 * np.fmax.reduce(means[within:]))

    @property
    def unit(self) -> Window:
        """The shortest judged window: a month, a week, or the last seven days."""
        return self.windows[self.scale.unit]


def measure(grid: Grid, memory: Memory) -> Baseline:
    scale, values, partial = SCALES[grid.frequency], grid.values, grid.partial
    published = np.where(grid.excluded, np.nan, np.where(_handful(grid, scale, memory), HANDFUL, values))
    suspect = _suspect(published, scale, memory)
    plausible = np.where(suspect, np.nan, published)
    complete = np.where(partial, np.nan, plausible)
    model = expect(complete, scale, memory)
    judged = ~np.isnan(plausible + model.expected)
    depth = max(*scale.windows, scale.calm)
    observed, expected, season, learnable = (
        memory.tape(np.where(judged, part, np.nan), depth)
        for part in (plausible, model.expected, model.season, complete)
    )
    rounding = _rounding(complete, memory)
    scatters: dict[int, Floats] = {}
    for width in sorted({1, *scale.windows, scale.calm}):
        sums = np.where(learnable.count(width) == observed.count(width), observed.mean(width), np.nan)
        count = observed.count(width)
        scatters[width] = _scatter(sums * count, expected.sum(width), width, scale, memory)
    turning = memory.tape(_turning(model.history, model.year, scatters[scale.unit], scale), depth)
    windows = {}
    for width in sorted({*scale.windows, scale.calm}):
        # Few long windows fit in a year, so a scatter below what the short ones imply is half put down to luck.
        implied = scatters[scale.unit] * scale.unit / width
        scatter = (scatters[width] + np.maximum(scatters[width], implied)) / 2 + turning.mean(width, least=1)
        known = np.where(judged & (observed.count(width) > width / 2), observed.count(width), np.nan)
        seen, due, factors = (tape.sum(width) + 0 * known for tape in (observed, expected, season))
        windows[width] = _window(width, known, seen, due, factors, scatter, rounding)
    point = _window(1, np.ones_like(values), values, model.expected, model.season, scatters[1], rounding)
    slow = _slow(windows[scale.calm], model.history, rounding, scale, memory)
    year_old = model.history.count(2 * scale.year, scale.year) > 0
    learning = ~year_old | (model.history.count(3 * scale.year, 1) < scale.year / 2)
    # One partial day among 28 hides little, and some publishers never restate theirs.
    whole = ~partial & (observed.count(depth) - learnable.count(depth) <= depth // 14)
    return Baseline(
        scale, model.history, model.year, model.season, point, windows, slow, partial, whole, suspect, learning
    )


def _handful(grid: Grid, scale: Scale, memory: Memory) -> Bools:
    """Withheld cells of a series that is often small or withheld. Left unknown, they would give it no baseline."""
    small = np.where(grid.withheld, 1, np.where(np.isnan(grid.values), np.nan, grid.values < _SMALL))
    return grid.withheld & (memory.tape(small, scale.year).mean(scale.year, least=1) >= 0.25)


def _suspect(values: Floats, scale: Scale, memory: Memory) -> Bools:
    """Figures far above the past year's record. Once such figures have lasted a month, they are the record."""
    tape = memory.tape(values, scale.year + scale.month)
    rows = np.flatnonzero(
        (values >= np.maximum(SUSPECT_LEAST, SUSPECT_TIMES * tape.mean(scale.year, scale.month, 1))).any(1)
    )
    suspect = np.zeros(values.shape, bool)
    if len(rows):
        [record] = Tape(tape.values[rows], tape.depth).quantiles(scale.year, scale.month, (1.0,), scale.least)
        suspect[rows] = values[rows] >= np.maximum(SUSPECT_LEAST, SUSPECT_TIMES * record)
    return suspect


def _rounding(figures: Floats, memory: Memory) -> Floats:
    """The variance that rounding adds, while every figure so far is a multiple of 5 and not all are zero."""
    uneven = memory.fading((figures % 5 > 0).astype(np.float64), 1.0)
    positive = memory.fading((figures > 0).astype(np.float64), 1.0)
    return np.where((uneven == 0) & (positive > 0), 25 / 12, 0.0)


def _scatter(observed: Floats, expected: Floats, width: int, scale: Scale, memory: Memory) -> Floats:
    """k in `variance = mean + k × mean²`, from the errors of earlier windows, with outliers clipped."""
    error = 3 * (np.cbrt((observed + 0.5) / (expected + 0.5)) - 1)
    poisson = 1 / (expected + 0.5)
    prior = _PRIOR_SCATTER * scale.unit / max(width, scale.unit)
    typical = 1.25 * memory.fading_mean(np.abs(error), scale.decay, 0.8 * np.sqrt(prior + poisson), scale.month)
    clipped = np.minimum(np.abs(error), _OUTLIER * typical)
    scatter = memory.fading_mean(clipped * clipped - np.minimum(poisson, 1), scale.decay, prior, scale.unit)
    earlier = memory.tape(scatter, scale.month).at(scale.month)
    return np.where(np.isnan(earlier), prior, np.maximum(earlier, _LEAST_SCATTER))


def _turning(history: Tape, year: Floats, scatter: Floats, scale: Scale) -> Floats:
    """Extra scatter where the last two years both swung sharply, since holidays and seasons shift by a week or so."""
    if scale.frequency is Frequency.MONTH:
        return np.zeros_like(year)
    swings = []
    for lag in (scale.year, 2 * scale.year):
        weeks = [history.mean(scale.unit, lag + step * scale.unit - scale.unit // 2) for step in range(-2, 3)]
        most, least = np.maximum.reduce(weeks), np.minimum.reduce(weeks)
        swings.append((most - least) / (most + least + 1))
    noise = scatter + 1 / (year * scale.unit + 0.5)
    return np.asarray(np.fmax(0, np.fmin(*swings) ** 2 - 4 * noise))


def _slow(calm: Window, history: Tape, rounding: Floats, scale: Scale, memory: Memory) -> Window:
    """Expects the most of: the year that ended a quarter ago, this season last year, and this window last year."""
    levels = [
        history.mean(scale.year, scale.quarter),
        history.mean(scale.quarter, scale.year - scale.quarter // 2),
        history.mean(scale.calm, scale.year),
    ]
    expected = np.fmax.reduce(levels) * calm.count
    # Growth widens the range too, so the scatter of a quarter ago counts if it was smaller.
    scatter = np.maximum(calm.variation**2 - 1 / (calm.expected + 0.5), _LEAST_SCATTER)
    scatter = np.fmin(scatter, memory.tape(scatter, scale.quarter).at(scale.quarter))
    return _window(calm.width, calm.count, calm.observed, expected, calm.season, scatter, rounding)


def _window(
    width: int, count: Floats, observed: Floats, expected: Floats, season: Floats, scatter: Floats, rounding: Floats
) -> Window:
    mean = expected + 0.5
    variation = np.sqrt(np.minimum(1 / mean + scatter + count * rounding / (mean * mean), _MOST_VARIANCE))
    spread = variation / 3
    centre = 1 - spread * spread
    z = (np.cbrt((observed + 0.5) / mean) - centre) / spread
    below, above = centre - RANGE_Z * spread, centre + RANGE_Z * spread
    low = np.clip(np.floor(mean * below * below * below - 0.5), 0, expected)
    high = np.ceil(np.maximum(mean * above * above * above - 0.5, expected))
    return Window(width, count, observed, expected, low, high, z, variation, season)
