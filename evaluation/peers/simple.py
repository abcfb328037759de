"""The rules that a spreadsheet would hold. Agencies and OCHA's HDX Signals use the twelve-month record."""

from functools import reduce

import numpy as np

from forenote.core.periods import Frequency
from forenote.core.records import Floats
from forenote.core.windows import lag
from forenote.evaluation.peers.base import Peer, above, past_year

BASELINE = 7
GAP = 2
LEAST_DEVIATION = 1.0
_LEAST_KNOWN = 5


def ratio(counts: Floats, frequency: Frequency) -> Floats:
    """One person is added to both sides, so that zeros divide."""
    return (counts + 1) / (past_year(counts, frequency) + 1)


RATIO = Peer("Ratio to past year", "The count over the mean of the past year.", 2.0, above(ratio))


def root(counts: Floats, frequency: Frequency) -> Floats:
    """In people per 30 days, so that large rises count for more than small ones."""
    return np.asarray(np.sqrt(30 / frequency.days) * (np.sqrt(counts) - np.sqrt(past_year(counts, frequency))))


ROOT = Peer("Root of excess", "The square root of the count, less that of the past year's mean.", 4.5, above(root))


def record(counts: Floats, frequency: Frequency) -> Floats:
    """One person is added to both sides, so that zeros divide."""
    highest: Floats = reduce(np.fmax, (lag(counts, back) for back in range(1, frequency.per_year + 1)))
    return (counts + 1) / (highest + 1)


RECORD = Peer("12-month record", "The count over the highest of the past year.", 1.2, above(record))


def ears(counts: Floats, frequency: Frequency) -> Floats:
    """C2 of the Early Aberration Reporting System (Hutwagner et al. 2003), which leaves out the last two periods."""
    past = np.stack([lag(counts, GAP + 1 + back) for back in range(BASELINE)])
    known = np.isfinite(past).sum(axis=0)
    mean = np.nansum(past, axis=0) / np.maximum(known, 1)
    deviation = np.sqrt(np.nansum((past - mean) ** 2, axis=0) / np.maximum(known - 1, 1))
    return np.where(known >= _LEAST_KNOWN, (counts - mean) / np.maximum(deviation, LEAST_DEVIATION), np.nan)


EARS = Peer("EARS C2", "Standard deviations above the mean of seven recent periods.", 3.0, above(ears))
