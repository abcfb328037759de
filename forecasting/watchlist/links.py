"""Suggesting links: does another source count a country's people before the unit does?"""

import numpy as np

from forenote.core.records import Floats
from forenote.core.watchlist import SuggestedLink
from forenote.core.windows import lag, trailing_mean
from forenote.forecasting.watchlist.months import MonthlyTable
from forenote.forecasting.watchlist.record import OwnHistory, RunningRecord
from forenote.forecasting.watchlist.signals import Grid, signal_of

SMALL = 20.0
"""People a month. Fewer teach nothing, and so many are added to each count so that small ones do not jump in logs."""
FEWEST_MONTHS = 18
STANDARD_ERRORS = 2.5


def suggest(other: MonthlyTable, own: OwnHistory, downstream: str, grid: Grid) -> SuggestedLink | None:
    """If the unit's counts have followed its counts beyond chance, and more clearly than the other way round."""
    if other.span > 1:
        return None
    signal = signal_of(other, grid)
    theirs, ours = _changes(signal.values), _changes(own.counts)
    if _following(ours, theirs) < max(STANDARD_ERRORS, _following(theirs, ours)):
        return None
    compared = int(np.isfinite(ours + theirs).any(axis=1).sum())
    return SuggestedLink(signal.source, downstream, compared, RunningRecord.of(signal.raised, own).at(-1))


def _changes(counts: Floats) -> Floats:
    """In logs, and at most 1, so that no single month decides."""
    logs = np.log(counts + SMALL)
    return np.where(trailing_mean(counts, 6) >= SMALL, (logs - lag(logs, 1)).clip(-1, 1), np.nan)


def _following(later: Floats, earlier: Floats) -> float:
    """In standard errors, how well each change agrees with the other source's two before it."""
    agreement = later * (lag(earlier, 1) + lag(earlier, 2))
    # The countries of one month move together, so each month counts as one case.
    months = np.nansum(agreement, axis=0)[np.isfinite(agreement).any(axis=0)]
    if len(months) < FEWEST_MONTHS or not months.std():
        return 0.0
    return float(months.mean() * len(months) ** 0.5 / months.std(ddof=1))
