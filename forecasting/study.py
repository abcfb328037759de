"""A briefing with what an analyst asks for on top: scenarios, the drivers' use over time, and experts' ranges."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from threadpoolctl import threadpool_limits

from forenote.core.records import Floats
from forenote.forecasting.briefing import Briefing
from forenote.forecasting.experts import Judgement, Opinion, judge
from forenote.forecasting.importance import Usage, usage
from forenote.forecasting.scenarios import scenarios


@dataclass(frozen=True, eq=False)
class Study:
    """The mappings are by the series' row in the panel."""

    briefing: Briefing
    scenarios: dict[int, Floats]
    usage: dict[int, Usage]
    judgements: dict[int, Judgement]


def study(briefing: Briefing, opinions: Mapping[str, Sequence[Opinion]]) -> Study:
    """`opinions` are by series id."""
    panel, drivers, rows = briefing.panel, briefing.drivers, briefing.outlook.current.tolist()
    paths = {row: scenarios(panel, row, briefing.question.horizon) for row in rows}
    with threadpool_limits(limits=1):
        used = {row: usage(panel, drivers, row) for row in rows if len(drivers.links[row])}
    return Study(
        briefing,
        {row: path for row, path in paths.items() if path is not None},
        used,
        {row: judge(panel, row, opinions[panel.series[row].id]) for row in rows if panel.series[row].id in opinions},
    )
