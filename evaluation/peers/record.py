"""A twelve-month record, as agencies and OCHA's HDX Signals use it."""

from functools import reduce

import numpy as np

from forenote.core.periods import Frequency
from forenote.core.records import Floats
from forenote.core.windows import lag
from forenote.evaluation.peers.base import Peer, above


def statistic(counts: Floats, frequency: Frequency) -> Floats:
    """One person is added to both sides, so that zeros divide."""
    highest: Floats = reduce(np.fmax, (lag(counts, back) for back in range(1, frequency.per_year + 1)))
    return (counts + 1) / (highest + 1)


PEER = Peer("12-month record", "The count over the highest of the past year.", 1.2, above(statistic))
