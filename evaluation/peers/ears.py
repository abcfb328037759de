"""C2 of the Early Aberration Reporting System (Hutwagner et al. 2003)."""

import numpy as np

from forenote.core.periods import Frequency
from forenote.core.records import Floats
from forenote.core.windows import lag
from forenote.evaluation.peers.base import Peer, above

BASELINE = 7
GAP = 2
LEAST_DEVIATION = 1.0
_LEAST_KNOWN = 5


def statistic(counts: Floats, frequency: Frequency) -> Floats:
    """Standard deviations above the mean of seven periods, the last two being left out."""
    past = np.stack([lag(counts, GAP + 1 + back) for back in range(BASELINE)])
    known = np.isfinite(past).sum(axis=0)
    mean = np.nansum(past, axis=0) / np.maximum(known, 1)
    deviation = np.sqrt(np.nansum((past - mean) ** 2, axis=0) / np.maximum(known - 1, 1))
    return np.where(known >= _LEAST_KNOWN, (counts - mean) / np.maximum(deviation, LEAST_DEVIATION), np.nan)


PEER = Peer("EARS C2", "Standard deviations above the mean of seven recent periods.", 3.0, above(statistic))
