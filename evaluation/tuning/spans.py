"""The earlier years that settings are fitted on, and the later ones that they are checked on."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from forenote.core import periods
from forenote.core.errors import InputError
from forenote.core.periods import Frequency
from forenote.core.records import Floats, Observations
from forenote.core.verdicts import Event

LEARNING_MONTHS = 12
LEAST_MONTHS = 12
"""Of history after the first year."""
_CHECKED_SHARE = 1 / 3


def month_of(day: int) -> int:
    return int(periods.ordinal(Frequency.MONTH, day))


@dataclass(frozen=True)
class Span:
    """Months, as `periods.ordinal` numbers them, from `first` up to `stop`."""

    first: int
    stop: int
    months: float
    """Its length, where a month counts by the share of today's series that could alert in it. So a rate holds for
    the series that are watched now, however few there were then."""

    def holds(self, day: int) -> bool:
        return self.first <= month_of(day) < self.stop

    def rate(self, alerts: Iterable[Event]) -> float:
        return sum(self.holds(event.period) for event in alerts) / self.months

    def __str__(self) -> str:
        first, last = (np.datetime64(month, "M") for month in (self.first, self.stop - 1))
        return f"{first} to {last}"


@dataclass(frozen=True)
class Spans:
    fitted: Span
    checked: Span

    @classmethod
    def of(cls, table: Observations, check_from: int | None = None) -> Self:
        """The last third is kept for the check, unless `check_from` gives its first day."""
        start, watched = _watched(table)
        done = np.concatenate([[0], np.cumsum(watched)])
        if np.count_nonzero(watched) < LEAST_MONTHS:
            raise InputError(
                "Fitting and checking need two years of history: one to learn each series, and one to count alerts. "
                "Until then, preview a setting with --sensitivity or --min-excess."
            )
        cut = int(np.searchsorted(done, (1 - _CHECKED_SHARE) * done[-1]))
        cut = min(cut, len(watched) - 1) if check_from is None else month_of(check_from) - start
        if not 0 < cut < len(watched):
            raise InputError(f"--check-from must leave months on both sides, within {whole(table)}.")
        return cls(
            Span(start, start + cut, float(done[cut])),
            Span(start + cut, start + len(watched), float(done[-1] - done[cut])),
        )


def whole(table: Observations) -> Span:
    """All that follows the first year, or everything if there is no more."""
    start, watched = _watched(table)
    if len(watched):
        return Span(start, start + len(watched), float(watched.sum()))
    first, stop = month_of(int(table.period.min())), month_of(int(table.period.max())) + 1
    return Span(first, stop, stop - first)


def _watched(table: Observations) -> tuple[int, Floats]:
    """The first month in which a series is past its first year, and from then on the share of series that are."""
    known = table.take(np.isfinite(table.value))
    months = periods.ordinal(Frequency.MONTH, known.period)
    first, last = months[known.bounds[:-1]] + LEARNING_MONTHS, months[known.bounds[1:] - 1]
    calendar = np.arange(first.min(), last.max() + 1)
    active = ((first[:, None] <= calendar) & (calendar <= last[:, None])).sum(axis=0)
    used = np.flatnonzero(active)
    if not len(used):
        return 0, np.zeros(0)
    active = active[used[0] : used[-1] + 1]
    # Sources end in different months, so today's series are the most that any of the last twelve had.
    return int(calendar[used[0]]), np.asarray(active / active[-12:].max(), np.float64)
