"""Roll-ups: the sums of a source's series, which are judged like any other series.

`plan` says which sums there are and what their parts are, from the series' labels alone. `derive` also adds them up.

>>> from forenote.core.periods import Frequency
>>> from forenote.core.records import Series
>>> offices = [Series("own", "applications", Frequency.DAY, (("office", name),)) for name in ("North", "South")]
>>> sums = derive(Observations.build(offices, [0, 1], [0, 0], [120, 30]))
>>> sums.series[0].labels, sums.value.tolist()
((('office', 'All'),), [150.0])
"""

from collections.abc import Sequence

from forenote.core.records import ALL, Observations
from forenote.core.rollups.planning import Group, Rollup, RollupSettings, is_part, plan
from forenote.core.rollups.summing import Summation

__all__ = ["ALL", "Group", "Rollup", "RollupSettings", "Summation", "derive", "is_part", "plan", "summed"]


def derive(observations: Observations) -> Observations:
    """The derived sums alone. A sum's figure depends on no later period, so history and live figures agree."""
    return summed(observations, plan(observations.series))


def summed(observations: Observations, rollups: Sequence[Rollup]) -> Observations:
    """The same for a plan that is at hand."""
    summation = Summation(rollups)
    summation.add(observations)
    return summation.result()[0]
