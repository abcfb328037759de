"""The unit's own counts: which countries matter to it, and what followed each signal. Arrays are countries × months."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from forenote.core import periods, surges
from forenote.core.libraries import special
from forenote.core.records import Bools, Floats, Ints
from forenote.core.watchlist import LONGEST_GAP, MONTHS_AHEAD, OwnCounts, SignalRecord
from forenote.core.windows import lag, trailing_mean, trailing_sum
from forenote.forecasting.watchlist.months import MONTH, MonthlyTable
from forenote.forecasting.watchlist.selection import country_key
from forenote.forecasting.watchlist.settings import WatchlistSettings
from forenote.forecasting.watchlist.signals import Grid, Rise, at_columns

RISING = Rise(months=2, usual_months=12, fewest_usual=3, times=1.5, more=5)
"""Counts that meet this are no longer calm, so a watch foresees nothing."""
REMEMBERED_MONTHS = 24
"""How long a country's last figures say how much it matters."""
KNOWN_AFTER = MONTHS_AHEAD + MONTH.calendar.quarter - 1
"""The months until it is known whether a surge followed, since a surge takes a quarter to show."""
EARNING_WATCHES, EARNING_TIMES, EARNING_CHANCE = 10, 2, 0.005
"""To start watches, a signal needs so many, followed that much more often than otherwise, and hardly by chance.
The test is made anew each month, so the chance is a strict one."""


class OwnHistory:
    def __init__(self, table: MonthlyTable | None, grid: Grid, settings: WatchlistSettings) -> None:
        self._grid, self._span = grid, table.span if table else 1
        self.counts = grid.lay(table) if table else np.full((len(grid.rows), len(grid.months)), np.nan)
        recent, usual = RISING.levels(self.counts, self._span)
        self._column = grid.last_known(recent, self._span, REMEMBERED_MONTHS)
        self.recent, self._usual = at_columns(recent, self._column), at_columns(usual, self._column)
        self._rising = RISING.is_met(self.recent, self._usual)
        self.is_counted: Bools = grid.last_known(self.counts, self._span, len(grid.months)) >= 0
        size = np.nan_to_num(at_columns(trailing_mean(self.counts, MONTH.per_year), self._column))
        self.total: Floats = size.sum(axis=0)
        """The unit's people a month, over the past year."""
        named = {country_key(name) for name in settings.countries}
        self.matters: Bools = (size > 0) & (size >= np.maximum(settings.min_share * self.total, settings.min_people))
        self.matters[[row for country, row in grid.rows.items() if country in named]] = True

    def at(self, row: int, column: int) -> OwnCounts | None:
        if (known := int(self._column[row, column])) < 0:
            return None
        usual = None if np.isnan(self._usual[row, column]) else round(float(self._usual[row, column]), 1)
        month = periods.after(MONTH, 0, self._grid.first + known)
        return OwnCounts(month, round(float(self.recent[row, column]), 1), usual, bool(self._rising[row, column]))

    @cached_property
    def cases(self) -> Bools:
        """The months in which a country mattered and was calm, and of which it is known whether a surge followed."""
        decidable = surges.decidable(self.counts, MONTH).astype(np.float64)
        known = (lag(decidable, -1) > 0) & (lag(decidable, -MONTHS_AHEAD) > 0)
        return np.asarray(self.matters & ~self._rising & known & (self._span == 1))

    @cached_property
    def surge_follows(self) -> Bools:
        begins = (surges.onsets(self.counts, MONTH)[1] > 0).astype(np.float64)
        return lag(trailing_sum(begins, MONTHS_AHEAD), -MONTHS_AHEAD) > 0


def starts_of(on: Bools) -> Ints:
    """For each cell that is on, the column in which its watch began."""
    begins = on & ~(lag(trailing_sum(on.astype(np.float64), LONGEST_GAP + 1), 1) > 0)
    return np.maximum.accumulate(np.where(begins, np.arange(on.shape[1]), -1), axis=1)


@dataclass(frozen=True, eq=False)
class RunningRecord:
    """A signal's record as it stood in each month."""

    watches: Floats
    followed: Floats
    otherwise: Floats

    @classmethod
    def of(cls, raised: Bools, own: OwnHistory) -> "RunningRecord":
        """Each watch counts once, in its first calm month."""

        def so_far(cells: Bools) -> Floats:
            return np.nan_to_num(lag(np.cumsum(cells.sum(axis=0), dtype=np.float64)[None], KNOWN_AFTER)).ravel()

        candidates, without = raised & own.cases, own.cases & ~raised
        latest = np.maximum.accumulate(np.where(candidates, np.arange(raised.shape[1]), -1), axis=1)
        first = candidates & ~(lag(latest.astype(np.float64), 1) >= starts_of(raised))
        others = so_far(without)
        otherwise = so_far(without & own.surge_follows) / np.where(others > 0, others, np.nan)
        return cls(so_far(first), so_far(first & own.surge_follows), otherwise)

    def at(self, column: int) -> SignalRecord:
        otherwise = None if np.isnan(self.otherwise[column]) else round(float(self.otherwise[column]), 4)
        return SignalRecord(int(self.watches[column]), int(self.followed[column]), otherwise)

    @property
    def is_earned(self) -> Bools:
        """By month."""
        otherwise = np.nan_to_num(self.otherwise, nan=1)
        chance = special.bdtrc(self.followed - 1, self.watches.astype(np.int64), otherwise.clip(0.01))
        often = self.followed >= EARNING_TIMES * otherwise * self.watches
        return np.asarray((self.watches >= EARNING_WATCHES) & often & (chance <= EARNING_CHANCE))
