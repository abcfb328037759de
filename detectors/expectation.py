"""The usual level, which is the figure to expect: the past year's mean, times a season, times a weekday.

Two levels (the past year's mean and the past quarter's) and three seasons (none, smooth, sharp) make six models,
with more weight on those that erred least for this series. Their average is the likeliest figure, and places the
range. The usual level takes only their season, so that a rise does not become usual within a few months.
A young series has none of this yet, and its usual level is the mean of its figures so far.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from forenote.core import surges
from forenote.core.calendar import Calendar
from forenote.core.periods import Frequency
from forenote.core.records import Floats, Ints, Measure
from forenote.detectors.memory import Memory
from forenote.detectors.rolling import Rolling
from forenote.detectors.thresholds import THRESHOLDS

SEASON_YEARS = 3
WEEKDAY_WEEKS = 26


@dataclass(frozen=True)
class Expectation:
    history: Rolling
    """The figures that may be learned from."""
    year: Floats
    """The past year's mean."""
    level: Floats
    """The same, but forgetting a surge that has passed."""
    season: Floats
    usual: Floats
    likeliest: Floats
    surge_base: Floats
    """What the surge rule measures from, with the weekday."""
    young: Ints


class PastMeans(NamedTuple):
    year: Floats
    """Of the year that ends a month back. NaN with too few figures."""
    so_far: Floats
    """Of all figures before the latest week or period. At the very start, of all before the latest day."""
    young: Ints
    """The number of those figures, where there are enough for `so_far` and too few for `year`. Otherwise zero."""


def past_means(history: Rolling, scale: Calendar) -> PastMeans:
    year = history.mean(scale.baseline, scale.month, least=scale.least)
    count, total = history.count(scale.baseline, 1), history.sum(scale.baseline, 1)
    if scale.unit > 1:
        apart = history.count(scale.baseline, scale.unit)
        total = np.where(apart >= scale.young, history.sum(scale.baseline, scale.unit), total)
        count = np.where(apart >= scale.young, apart, count)
    return PastMeans(year, total / np.maximum(count, 1), np.where(np.isnan(year) & (count >= scale.young), count, 0))


def expect(figures: Floats, scale: Calendar, measure: Measure, memory: Memory) -> Expectation:
    history = memory.rolling("history", figures, SEASON_YEARS * scale.baseline + scale.quarter)
    year, so_far, young = past_means(history, scale)
    weekday = _weekday(history, memory) if scale.frequency is Frequency.DAY else 1.0
    seasons = {"no season": np.ones_like(year), **(_seasons(history, year, scale) if scale.year > 1 else {})}
    models = {}
    for name, season in seasons.items():
        shape = season * weekday
        models[name, "year"] = year * shape
        models[name, "quarter"] = _recent(history, year, shape, scale, memory.within(name)) * shape
    level = np.fmin(year, THRESHOLDS.passed_times * history.mean(scale.baseline // 2, scale.month)) + 0 * year
    weights = _weights(figures, year, models, scale, memory)
    likeliest = sum((weights[key] * model for key, model in models.items()), np.zeros_like(year))
    season = sum((weight * seasons[name] for (name, _), weight in weights.items()), np.zeros_like(year))
    base = np.fmax(year, surges.same_season(history.mean, scale.frequency)) * weekday + 0 * year
    # One surge a year ago can pass for a sharp season, and must not hide its repeat.
    ceiling = THRESHOLDS.season_ceiling * base
    usual, likeliest = np.minimum(level * season * weekday, ceiling), np.minimum(likeliest, ceiling)
    if measure is Measure.STOCK:
        usual = np.minimum(usual, THRESHOLDS.stock_ceiling * likeliest)
    usual, likeliest, base = (np.where(young > 0, so_far * weekday, part) for part in (usual, likeliest, base))
    return Expectation(history, year, level, season, usual, likeliest, base, young)


def _weekday(history: Rolling, memory: Memory) -> Floats:
    """This weekday's mean over the mean of all days, drawn towards 1 as far as noise could explain it."""
    days = [history.at(7 * week) for week in range(1, WEEKDAY_WEEKS + 1)]
    count = sum((~np.isnan(day) for day in days), np.zeros(days[0].shape))
    known = [np.where(np.isnan(day), 0, day) for day in days]
    mean = sum(known, np.zeros_like(count)) / np.maximum(count, 1)
    square = sum((day * day for day in known), np.zeros_like(count)) / np.maximum(count, 1)
    overall = history.mean(7 * WEEKDAY_WEEKS, 1, least=7)
    noise = (np.maximum(square - mean**2, 0) + overall / np.maximum(count, 1)) / np.maximum(count, 1)
    known_day = (count >= 3) & (overall > 0)
    # All seven days are drawn in alike, or their factors would no longer average 1.
    noises, gaps = (
        memory.rolling(name, np.where(known_day, part / overall**2, np.nan), 6).mean(7, least=1)
        for name, part in (("weekday noise", noise), ("weekday gap", (mean - overall) ** 2))
    )
    return np.where(known_day, 1 + (mean / overall - 1) * np.fmax(0, 1 - 1.5 * noises / gaps), 1.0)


def _seasons(history: Rolling, year: Floats, scale: Calendar) -> dict[str, Floats]:
    """This time of year against the level around it, in earlier years: smooth, then sharp.

    A season stands out from both the year before it and the year after. What stands out from only one of them is
    a change of level, so the comparison that is nearer to 1 counts.
    """
    lags = [back * scale.baseline for back in range(1, SEASON_YEARS + 1)]
    after = [year, *(history.mean(scale.baseline, lag - scale.baseline + scale.month) for lag in lags[1:])]
    before = [*(history.mean(scale.baseline, lag, least=0.9 * scale.baseline) for lag in lags[:-1]), after[-1]]
    seasons = {}
    for name, width in (("smooth season", scale.smooth), ("sharp season", scale.sharp)):
        total, count = np.zeros_like(year), np.zeros_like(year)
        for lag, earlier, later in zip(lags, before, after, strict=True):
            local = history.mean(width, lag - width // 2)
            # Two imagined people on each side keep tiny counts from making a season.
            ratio = (local + 2 / width) / (np.clip(local, np.fmin(earlier, later), np.fmax(earlier, later)) + 2 / width)
            total += np.where(np.isnan(ratio), 0, np.cbrt(ratio))
            count += ~np.isnan(ratio)
        root = np.where(count > 0, total / np.maximum(count, 1), 1.0)
        seasons[name] = root * root * root
    return seasons


def _recent(history: Rolling, year: Floats, shape: Floats, scale: Calendar, memory: Memory) -> Floats:
    """The past quarter's mean with the season taken out."""
    shapes = memory.rolling("shape", np.where(np.isnan(history.at(0)), np.nan, shape), scale.quarter + scale.month)
    level = history.mean(scale.quarter, scale.month) / np.maximum(shapes.mean(scale.quarter, scale.month), 0.05)
    return np.where(np.isnan(level) | np.isnan(year), year, level)


def _weights(
    figures: Floats, year: Floats, models: dict[tuple[str, str], Floats], scale: Calendar, memory: Memory
) -> dict[tuple[str, str], Floats]:
    """Errors are taken on cube roots, where counts of every size scatter about evenly."""
    root, unit = np.cbrt(figures + 0.5), np.cbrt(np.fmax(year, figures) + 0.5)
    losses = []
    for key, model in models.items():
        error, own = (root - np.cbrt(model + 0.5)) / unit, memory.within(", ".join(key))
        losses.append(own.lagged("earlier loss", own.fading("loss", error * error, scale.decay), 1) + 0.002)
    best = np.minimum.reduce(losses)
    weights = [np.where(np.isnan(best), 1.0, np.exp(scale.trust * np.log(best / loss))) for loss in losses]
    total = sum(weights, np.zeros_like(year))
    return {key: weight / total for key, weight in zip(models, weights, strict=True)}
