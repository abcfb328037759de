"""Established methods that Forenote is compared with, one file each."""

from forenote.evaluation.peers import adwin, ears, farrington, page_hinkley, ratio, record
from forenote.evaluation.peers.base import Peer

# A new peer joins with one line here.
PEERS: tuple[Peer, ...] = (
    farrington.PEER,
    ears.PEER,
    page_hinkley.PEER,
    adwin.PEER,
    record.PEER,
    ratio.PEER,
)
