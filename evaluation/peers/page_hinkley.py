"""river's Page-Hinkley test."""

from forenote.core.periods import Frequency
from forenote.core.records import Floats
from forenote.evaluation.peers.base import Flags, Peer
from forenote.evaluation.peers.drift import drifts


def prepare(counts: Floats, frequency: Frequency) -> Flags:
    from river.drift import PageHinkley

    # By default it would stay silent for 30 periods after each drift, which is years of monthly data.
    return lambda threshold: drifts(counts, lambda: PageHinkley(min_instances=3, threshold=threshold, mode="up"))


PEER = Peer("river Page-Hinkley", "Adds up how far the log count lies above its running mean.", 2.0, prepare)
