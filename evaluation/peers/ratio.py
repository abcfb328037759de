"""The ratio to the past year: the rule that a spreadsheet would hold."""

from forenote.core.periods import Frequency
from forenote.core.records import Floats
from forenote.evaluation.peers.base import Peer, above, past_year


def statistic(counts: Floats, frequency: Frequency) -> Floats:
    """One person is added to both sides, so that zeros divide."""
    return (counts + 1) / (past_year(counts, frequency) + 1)


PEER = Peer("Ratio to past year", "The count over the mean of the past year.", 2.0, above(statistic))
