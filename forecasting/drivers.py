"""Drivers: other series that may move before a count does, laid on its periods as they were published."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Floats, Ints, Observations, Series
from forenote.core.windows import carry_forward, lag
from forenote.forecasting.matching import related, with_countries
from forenote.forecasting.panel import Panel, final

LONGEST_LEAD = {Frequency.WEEK: 8, Frequency.MONTH: 6}


@dataclass(frozen=True, eq=False)
class Drivers:
    series: tuple[Series, ...]
    values: Floats
    """Drivers × the panel's periods: what had been published by the end of each, on a scale like the logarithm."""
    links: tuple[Ints, ...]
    """For each series of the panel, the rows of its drivers."""

    @classmethod
    def none(cls, panel: Panel) -> "Drivers":
        return cls((), np.empty((0, len(panel.periods))), (np.empty(0, np.int64),) * len(panel.series))

    @cached_property
    def changes(self) -> Floats:
        return self.values - lag(self.values, 1)


def drivers_for(
    panel: Panel,
    observations: Observations,
    delays: Mapping[str, int] | None = None,
    links: Sequence[Sequence[str]] | None = None,
) -> Drivers:
    """Line drivers of any frequency up with a panel.

    `delays` gives, by series id, the days from the end of a driver's period to its publication. `links` names the
    drivers of each series by id; without it they are matched by `related`.
    """
    known = final(observations)
    values = np.full((len(known.series), len(panel.periods)), np.nan)
    for at, driver in enumerate(known.series):
        figures = slice(known.bounds[at], known.bounds[at + 1])
        published = periods.shift(driver.frequency, known.period[figures], 1) + (delays or {}).get(driver.id, 0)
        values[at] = _as_published(panel, driver.frequency, published, known.value[figures])
    if links is None:
        return Drivers(with_countries(known.series), values, related(panel.series, known.series))
    row = {driver.id: at for at, driver in enumerate(known.series)}
    rows = tuple(np.array([row[one] for one in ids if one in row], np.int64) for ids in links)
    return Drivers(known.series, values, rows)


def _as_published(panel: Panel, frequency: Frequency, published: Ints, values: Floats) -> Floats:
    """The mean of what came out during each period. A slower driver, or one with a short gap, keeps its last value."""
    column = np.searchsorted(periods.shift(panel.frequency, panel.periods, 1), published)
    inside = (published > panel.periods[0]) & (column < len(panel.periods))
    sums, figures = (np.bincount(column[inside], weights, len(panel.periods)) for weights in (values[inside], None))
    means = np.where(figures > 0, sums / np.maximum(figures, 1), np.nan)
    return carry_forward(np.arcsinh(means)[None], math.ceil(frequency.days / panel.frequency.days)).ravel()


def driver_title(driver: Series) -> str:
    """A name that tells a driver from those of other files and sources."""
    parts = [driver.dataset, driver.indicator, *(text for _, text in driver.labels)]
    return " · ".join(dict.fromkeys(part for part in parts if part not in ("", "count")))
