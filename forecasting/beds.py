"""The beds that given arrivals fill: each stretch's people, times the share that needs a bed and is still there."""

from dataclasses import dataclass, replace
from datetime import timedelta
from typing import Self

import numpy as np
from scipy.special import ndtri

from forenote.core.errors import SettingsError
from forenote.core.records import Floats, Ints
from forenote.forecasting.calibration import LEVELS, MIDDLE, levels
from forenote.forecasting.paths import add_up

CENTRAL = MIDDLE - len(LEVELS)
"""The column of the central figure, in an array of paths that are followed by LEVELS."""


@dataclass(frozen=True, eq=False)
class Stays:
    """The share of people who are still there, by the days since they came."""

    days: Floats
    """Where the share steps down, from 0."""
    remaining: Floats
    """The share from each of these on."""
    tail: float
    """After the last step, those who remain stay this many days more on average."""

    @classmethod
    def given(cls, mean: timedelta | None, table: Floats | None) -> Self:
        """With a mean stay, the same share leaves every day.

        A table has rows of days, people who left then and people still there, and gives Kaplan and Meier's estimate.
        """
        if table is None:
            assert mean is not None
            return cls(np.zeros(1), np.ones(1), mean / timedelta(days=1))
        days, row = np.unique(table[table[:, 1:].any(axis=1), 0], return_inverse=True)
        left, staying = (np.bincount(row, column) for column in table[table[:, 1:].any(axis=1), 1:].T)
        remaining = np.cumprod(1 - left / np.cumsum((left + staying)[::-1])[::-1])
        return cls(np.append(0, days), np.append(1, remaining), float(days @ (left + staying) / left.sum()))

    def bed_days(self, age: Floats) -> Floats:
        """What one person has used by that many days after arriving, on average."""
        steps = np.append(0, np.cumsum(np.diff(self.days) * self.remaining[:-1]))
        beyond = -np.expm1(-(age - self.days[-1]).clip(0) / self.tail)
        return np.asarray(np.interp(age, self.days, steps) + self.remaining[-1] * self.tail * beyond)

    @property
    def mean(self) -> float:
        return float(self.bed_days(np.array(np.inf)))

    def longer(self, days: float) -> Self:
        """Every stay is stretched alike, so that the mean is that much longer."""
        if (factor := 1 + days / self.mean) <= 0:
            raise SettingsError(f"Stays last {self.mean:.0f} days on average, and cannot be {-days:g} days shorter.")
        return replace(self, days=self.days * factor, tail=self.tail * factor)


@dataclass(frozen=True, eq=False)
class Arrivals:
    """People by stretches of time, within each of which they come evenly. A time is the start of a day."""

    edges: Ints
    people: Floats
    """Stretches × the paths, and then LEVELS as if every period were low, or high, together."""
    now: int
    """Up to here the figures are reported."""
    ends: Ints
    """Of the periods ahead."""

    def present(self, stays: Stays, times: Ints, since: float = -np.inf, until: float = np.inf) -> Floats:
        """Times × stretches: the share of each stretch's people who came between two times and are still there."""
        first, last = self.edges[:-1].clip(since, until), self.edges[1:].clip(since, until)
        oldest, youngest = (stays.bed_days(np.subtract.outer(times, edge, dtype=np.float64)) for edge in (first, last))
        return np.asarray((oldest - youngest) / np.diff(self.edges))

    @property
    def central(self) -> Floats:
        return self.people[:, CENTRAL]


@dataclass(frozen=True, eq=False)
class BedModel:
    stays: Stays
    share: float
    count: tuple[int, float] | None = None
    """A time, and the beds in use then."""

    def in_use(self, arrivals: Arrivals, times: Ints) -> tuple[Floats, Floats]:
        """Times × the columns of `arrivals.people`, and for each time the variance that comes of who leaves when."""
        when, counted = self.count or (int(arrivals.edges[0]), 0.0)
        later = self.share * arrivals.present(self.stays, times, since=when)
        # Those who were there at the count leave as the mix of their arrival times implies. A tiny inflow is added,
        # so that there is a mix even where nobody came.
        earlier = arrivals.present(self.stays, np.append(when, times), until=when)
        there = earlier @ (arrivals.people + 1e-9 * np.diff(arrivals.edges)[:, None])
        left = there[1:] / there[0].clip(1e-300)
        kept = left[:, CENTRAL].clip(0, 1)
        variance = (later * (1 - later)) @ arrivals.central + counted * kept * (1 - kept)
        return later @ arrivals.people + counted * left, variance

    def central(self, arrivals: Arrivals, time: int) -> float:
        return float(self.in_use(arrivals, np.array([time]))[0][0, CENTRAL])

    def ahead(self, arrivals: Arrivals) -> tuple[Floats, Floats]:
        """At the end of each period ahead: the paths, and their LEVELS."""
        beds, variance = self.in_use(arrivals, arrivals.ends)
        number = beds.shape[1] - len(LEVELS)
        luck = ndtri(np.append(np.random.default_rng(0).permutation(levels(number)), LEVELS))
        beds = (beds + np.sqrt(variance.clip(0))[:, None] * luck).clip(0)
        return add_up(beds[:, :number], np.sort(beds[:, number:]))
