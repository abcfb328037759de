"""A story is one rise or fall, told once: a sum with the parts that explain it, or a series with its sums."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np

from forenote.core.records import Series
from forenote.core.verdicts import Event, Rule
from forenote.situation.figures import Judged, Latest

PARTS = 5
SMALLEST_SHARE = 0.05
ONE_PART = 0.8
"""Where one part has this share of a sum's excess, the story is the part's."""
_TOLD_ALREADY = 0.6
"""Where larger stories hold this share of a sum's excess, it is no story of its own."""


@dataclass(frozen=True)
class Part:
    """In the same periods as its sum's latest figure."""

    series: Series
    value: float
    usual: float
    share: float
    """Its excess, as a share of the excess of all parts that lie on the same side of their usual figure."""


@dataclass(frozen=True, eq=False)
class Story:
    alert: Event
    latest: Latest
    breakdowns: Sequence[Sequence[Part]] = ()
    """The parts that contribute most. A sum of all has one list for each label column that has sums."""
    members: list[Event] = field(default_factory=list)
    """The alerts of its parts, and of other sums that hold the same people."""

    @property
    def parts(self) -> Sequence[Part]:
        return self.breakdowns[0] if self.breakdowns else ()

    @property
    def alerts(self) -> list[Event]:
        return [self.alert, *self.members]


def stories(judged: Judged, alerts: Iterable[Event]) -> list[Story]:
    """Each alert is in exactly one. Rises come first, and then by people in excess now, whatever their level."""
    alike = defaultdict(list)
    for event in alerts:
        alike[event.rule, event.direction].append(event)
    found = [story for group in alike.values() for story in _grouped(judged, group)]
    return sorted(found, key=_rank)


def _rank(story: Story) -> tuple[int, float, str]:
    sign = story.alert.direction.sign
    return -sign, -sign * story.latest.excess, story.alert.episode


def shares(judged: Judged, alert: Event, latest: Latest, series: Sequence[Series]) -> list[Part]:
    """Of these parts of a sum, those that moved as it did, the largest excess first."""
    value = judged.sums(judged.value, series, [latest.period], latest.window)[:, 0]
    usual = np.nan_to_num(judged.sums(judged.expected, series, [latest.period], latest.window)[:, 0])
    usual[[part in judged.new_flows for part in series]] = 0
    excess = np.maximum(np.nan_to_num(alert.direction.sign * (value - usual)), 0)
    order, total = np.argsort(-excess, kind="stable")[: np.count_nonzero(excess)].tolist(), excess.sum()
    return [Part(series[at], float(value[at]), float(usual[at]), float(excess[at] / total)) for at in order]


def _grouped(judged: Judged, alerts: Sequence[Event]) -> list[Story]:
    latest = {event.series: judged.since(event) for event in alerts}
    if alerts[0].rule is not Rule.TREND:
        return [Story(event, latest[event.series]) for event in alerts]
    free = {event.series: event for event in alerts if event.series.id not in judged.rollups}
    # A figure that may be wrong must not disappear into a sum.
    home = {series: Story(free.pop(series), latest[series]) for series in list(free) if free[series].doubted}
    found, sign = list(home.values()), alerts[0].direction.sign
    sums = [(event, _by_column(judged, event.series)) for event in alerts if event.series.id in judged.rollups]
    for alert, columns in sorted(sums, key=lambda pair: (bool(pair[1]), -sign * latest[pair[0].series].excess)):
        own = latest[alert.series]
        parts = shares(judged, alert, own, judged.parts(alert.series)) if sign * own.excess > 0 else []
        if parts and parts[0].share >= ONE_PART and (lead := parts[0].series) in free:
            found.append(home.setdefault(lead, Story(free.pop(lead), latest[lead])))
        held: dict[Story, float] = defaultdict(float)
        for part in parts:
            if part.series in home:
                held[home[part.series]] += part.share
        if held and (max(held.values()) >= ONE_PART if columns else sum(held.values()) >= _TOLD_ALREADY):
            max(held, key=held.__getitem__).members.append(alert)
        elif columns:
            breakdowns = [_largest(shares(judged, alert, own, column)) for column in columns if parts]
            found.append(Story(alert, own, [breakdown for breakdown in breakdowns if breakdown]))
        else:
            members = [free.pop(part) for part in judged.parts(alert.series) if part in free]
            found.append(story := Story(alert, own, [_largest(parts)] if parts else [], members))
            for series in (*(event.series for event in members), *(part.series for part in story.parts)):
                home.setdefault(series, story)
    return [*found, *(Story(event, latest[series]) for series, event in free.items())]


def _largest(parts: Sequence[Part]) -> list[Part]:
    """A rise that is spread over many has no large part, and shows that by its largest few."""
    return [part for part in parts[:PARTS] if part.share >= SMALLEST_SHARE] or list(parts[:3])


def _by_column(judged: Judged, total: Series) -> list[list[Series]]:
    """For a sum of all: by each label column, the sums that divide it, and the series that are in none of them."""
    if not judged.rollups[total.id].is_grand:
        return []
    everyone, columns = set(judged.parts(total)), defaultdict(list)
    for rollup in judged.rollups.values():
        # A group has a label that none of its parts has, and may overlap the others.
        if rollup.label and rollup.parts and rollup.parts[0] in everyone and rollup.label in rollup.parts[0].labels:
            columns[rollup.label[0]].append(rollup)
    found = []
    for sums in columns.values():
        alone = everyone.difference(*(rollup.parts for rollup in sums))
        found.append([*(rollup.series for rollup in sums), *sorted(alone, key=lambda series: series.id)])
    return sorted(found, key=len)
