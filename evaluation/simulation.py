"""Simulated counts: seasonal and negative-binomial, with breaks of known onset."""

from collections.abc import Sequence
from datetime import date
from enum import StrEnum

import numpy as np
from numpy.typing import ArrayLike

from forenote.core import periods
from forenote.core.periods import Days, Frequency
from forenote.core.records import Floats, Observations, Series

START = date(2018, 1, 1)
WEEKDAYS = np.array([1.2, 1.2, 1.15, 1.15, 1.1, 0.7, 0.5])
"""From Monday."""


class Shape(StrEnum):
    STEP = "step"
    RAMP = "ramp"
    SPIKE = "spike"


def calendar(frequency: Frequency, length: int, start: date = START) -> Days:
    return periods.shift(frequency, periods.from_date(start), np.arange(length))


def seasonal(frequency: Frequency, days: Days, level: ArrayLike, amplitude: ArrayLike, peak: ArrayLike) -> Floats:
    """Means, one row a series. `peak` is the share of the year at which the season is highest."""
    level, amplitude, peak = (np.asarray(given, np.float64).reshape(-1, 1) for given in (level, amplitude, peak))
    weekday = WEEKDAYS[(days + 3) % 7] if frequency is Frequency.DAY else 1.0
    means: Floats = level * (1 + amplitude * np.cos(2 * np.pi * (days / 365.25 - peak))) * weekday
    return means


def draw(random: np.random.Generator, means: Floats, size: ArrayLike) -> Floats:
    """Negative-binomial counts with variance `mean + mean² / size`."""
    shape = np.asarray(size, np.float64).reshape(-1, 1)
    return random.poisson(random.gamma(shape, means / shape)).astype(np.float64)


def factor(shape: Shape, frequency: Frequency, length: int, onset: int, times: float) -> Floats:
    """What a break multiplies each period by. A ramp takes a quarter; a spike lasts one month, or one week."""
    age = np.arange(length) - onset
    if shape is Shape.RAMP:
        return np.asarray(times ** np.clip((age + 1) / frequency.calendar.quarter, 0, 1))
    lasts = length if shape is Shape.STEP else frequency.calendar.unit
    return np.where((age >= 0) & (age < lasts), float(times), 1.0)


def table(frequency: Frequency, days: Days, counts: Floats, series: Sequence[Series] = ()) -> Observations:
    """A matrix as observations, by default of numbered series."""
    rows, length = counts.shape
    series = series or [Series("simulated", "count", frequency, (("series", f"{at:05}"),)) for at in range(rows)]
    return Observations.build(series, np.repeat(np.arange(rows), length), np.tile(days, rows), counts.ravel())


def stable(
    random: np.random.Generator, frequency: Frequency, years: float, levels: ArrayLike
) -> tuple[Days, Floats, Floats]:
    """The periods, means and sizes of series without a break: amplitudes up to a half, and sizes from 5 to 40."""
    count = np.size(levels)
    days = calendar(frequency, round(years * frequency.per_year))
    means = seasonal(frequency, days, levels, random.uniform(0, 0.5, count), random.uniform(0, 1, count))
    return days, means, np.exp(random.uniform(np.log(5), np.log(40), count))
