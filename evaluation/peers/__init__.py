"""Established methods that Forenote is compared with."""

from forenote.evaluation.peers import drift, farrington, simple
from forenote.evaluation.peers.base import Peer

# A new peer joins with one name here.
PEERS: tuple[Peer, ...] = (
    farrington.PEER,
    simple.EARS,
    drift.PAGE_HINKLEY,
    drift.ADWIN,
    simple.RECORD,
    simple.RATIO,
    simple.ROOT,
)
