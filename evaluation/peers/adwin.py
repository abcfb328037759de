"""river's ADWIN."""

import math

from forenote.core.periods import Frequency
from forenote.core.records import Bools, Floats
from forenote.evaluation.peers.base import Flags, Peer
from forenote.evaluation.peers.drift import drifts

_STRETCH = 4
"""ADWIN's bound presumes a range of about 1 and hundreds of figures. Unstretched, it flags next to nothing."""


def prepare(counts: Floats, frequency: Frequency) -> Flags:
    from river.drift import ADWIN

    stretched = (counts + 1) ** _STRETCH - 1

    def flags(threshold: float) -> Bools:
        return drifts(stretched, lambda: ADWIN(math.exp(-threshold), clock=1, min_window_length=1, grace_period=3))

    return flags


PEER = Peer("river ADWIN", "Looks for a cut with different mean log counts on its two sides.", 2.0, prepare)
