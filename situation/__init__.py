"""The situation, with which every message, page and report opens: totals, stories, shifts and troubles.

It is made from judged figures and events alone, so a replay has it too. `stored` reads those from the store, and
`reports.sentences` puts the result in words.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from forenote.core.periods import Frequency
from forenote.core.records import Role, Series
from forenote.core.rollups import Rollup
from forenote.core.verdicts import Cause, Direction, Event, Kind, Rule, Verdicts, standing
from forenote.situation.figures import Judged, Latest
from forenote.situation.shifts import Movement, Shift, find_shifts
from forenote.situation.stories import ONE_PART, Part, Story, stories

__all__ = [
    "Judged",
    "Latest",
    "Movement",
    "OpenEpisodes",
    "Part",
    "Shift",
    "Situation",
    "SourceTrouble",
    "Story",
    "of_events",
    "stories",
]

_TOTALS = 3
"""Of one source, which has one for each measure."""
_NOTABLE_SHIFT = 0.02
"""Of its source's total."""
RECORDS_AMONG = 30
"""So many of the largest open rises are compared with their whole history."""


@dataclass(frozen=True)
class SourceTrouble:
    source: str
    state: str
    """Such as late, failing, held or rejected."""
    detail: str
    """Empty for those who may hear of only a part of the source, since it can name any of its series."""
    frequency: Frequency | None = None
    period: int | None = None
    """The latest that it has."""


@dataclass(frozen=True)
class OpenEpisodes:
    """The last alert of each. Rises and falls are in counts of people, and include those of derived sums."""

    rises: Sequence[Event]
    falls: Sequence[Event]
    watches: Sequence[Event]
    easing: Collection[str] = ()
    """The ids of the rises and falls whose latest figure is back near the usual level, or past it."""

    @classmethod
    def of(cls, alerts: Sequence[Event]) -> Self:
        counts = [alert for alert in alerts if alert.series.role is Role.COUNT]
        return cls(
            rises=[alert for alert in counts if alert.direction is Direction.UP],
            falls=[alert for alert in counts if alert.direction is Direction.DOWN],
            watches=[alert for alert in alerts if alert.series.role is not Role.COUNT],
        )


@dataclass(frozen=True)
class Situation:
    """Each list is of counts of people, and has the most people first."""

    judged: Judged
    open: OpenEpisodes
    """All of them, for counting. The lists below group them, and leave some out."""
    stopped: int
    """How many open rises and falls are in no list, because their figures ended long before their source's."""
    totals: Sequence[Latest]
    """Each source's sum of all, or its only series."""
    stories: Sequence[Story]
    """The open rises, with each sum and its parts together."""
    falls: Sequence[Story]
    """The open falls that no shift accounts for."""
    rises: Sequence[Latest]
    """The open rises once more, one by one and without sums and totals, so that nobody is in two of them."""
    records: Sequence[Latest]
    """Open rises, other than the totals, whose latest figure is the highest that their series has had."""
    new_levels: Sequence[Latest]
    shifts: Sequence[Shift]
    """The notable ones of the latest period, and those that account for an open fall."""
    recent_shifts: Sequence[Shift]
    troubles: Sequence[SourceTrouble] = ()

    @cached_property
    def so_far(self) -> dict[str, Latest]:
        """By id, for each total that has figures after its last whole one, what those come to until now."""
        newer = ((total, self.judged.latest(total.series, so_far=True)) for total in self.totals)
        return {total.series.id: newest for total, newest in newer if newest and newest.period > total.period}

    def without(self, is_left_out: Callable[[Event], bool]) -> Self:
        """Without the open episodes that somebody wants to hear no more of. The totals still hold their figures."""
        rises, records = (
            [latest for latest in own if not (latest.event and is_left_out(latest.event))]
            for own in (self.rises, self.records)
        )
        up, down = ([story for story in own if not is_left_out(story.alert)] for own in (self.stories, self.falls))
        return replace(self, rises=rises, records=records, stories=up, falls=down)

    def shift_of(self, event: Event) -> Shift | None:
        """The shift that accounts for this fall, or for this end of a rise."""
        return next((shift for shift in self.recent_shifts if shift.accounts_for(event)), None)


def of_events(verdicts: Verdicts | Sequence[Verdicts], rollups: Iterable[Rollup], events: Iterable[Event]) -> Situation:
    """After a replay: from the verdicts on the series and their sums, `rollups.plan`, and all events in order."""
    episodes, last = defaultdict(list), {}
    for event in events:
        episodes[event.episode].append(event)
        if event.rule is Rule.TREND:
            last[event.series.id] = event
    unclosed = (own for own in episodes.values() if own[-1].kind is not Kind.CLOSED)
    alerts = [kept[-1] for kept in map(standing, unclosed) if kept and kept[-1].is_alert]
    judged = Judged.of([verdicts] if isinstance(verdicts, Verdicts) else verdicts, rollups)
    settled = [event for event in last.values() if event.cause is Cause.SETTLED]
    return assess(judged, alerts, settled, total_series(judged.series, judged.rollups.values()))


def assess(judged: Judged, alerts: Sequence[Event], settled: Iterable[Event], wholes: Iterable[Series]) -> Situation:
    """`alerts` has the last alert of each open episode, and `settled` the event of each series at a new level.

    `wholes` are the `total_series`.
    """
    opened = OpenEpisodes.of(alerts)
    up, down = ([event for event in own if judged.is_current(event.series)] for own in (opened.rises, opened.falls))
    judged = judged.knowing([*up, *down])
    shifts = find_shifts(judged, judged.may_shift)
    rising = sorted(
        (judged.since(event) for event in up if event.rule is Rule.TREND), key=lambda latest: -latest.excess
    )
    rising[:RECORDS_AMONG] = map(judged.with_history, rising[:RECORDS_AMONG])
    levels = [
        judged.since(event) for event in settled if event.series.role is Role.COUNT and judged.is_current(event.series)
    ]
    totals = sorted(_totals(judged, wholes, up), key=lambda latest: -latest.size)
    easing = {alert.episode for alert in (*opened.rises, *opened.falls) if judged.since(alert).is_easing}
    below = [latest for latest in rising if all(latest.series != total.series for total in totals)]
    return Situation(
        judged,
        open=replace(opened, easing=easing),
        stopped=len(opened.rises) + len(opened.falls) - len(up) - len(down),
        totals=totals,
        stories=stories(judged, up),
        falls=stories(judged, [event for event in down if not any(shift.accounts_for(event) for shift in shifts)]),
        rises=[latest for latest in below if latest.series.id not in judged.rollups],
        records=_records(judged, below),
        new_levels=sorted(levels, key=lambda latest: -latest.size),
        shifts=[shift for shift in shifts if _stands_out(shift, totals) or any(map(shift.accounts_for, down))],
        recent_shifts=shifts,
    )


def _records(judged: Judged, rising: Sequence[Latest]) -> list[Latest]:
    """A sum that is nearly all one part would only repeat that part's record."""
    found = {
        latest.series: latest for latest in rising if latest.record and latest.record.is_highest and not latest.doubted
    }
    return [
        latest
        for latest in found.values()
        if not any(found[part].value >= ONE_PART * latest.value for part in found.keys() & judged.parts(latest.series))
    ]


def _stands_out(shift: Shift, totals: Sequence[Latest]) -> bool:
    source = shift.whole.series.dataset
    everyone = max((latest.value for latest in totals if latest.series.dataset == source), default=0)
    return shift.is_latest and shift.people >= _NOTABLE_SHIFT * everyone


def total_series(series: Iterable[Series], rollups: Iterable[Rollup]) -> list[Series]:
    """The sums of all among these series. Failing that, a source's one series that holds all its others."""
    counts, sums = defaultdict(list), {rollup.series: rollup for rollup in rollups}
    for candidate in series:
        if candidate.role is Role.COUNT:
            counts[candidate.dataset].append(candidate)
    found = []
    for own in counts.values():
        if grand := [candidate for candidate in own if candidate in sums and sums[candidate].is_grand]:
            found += grand
            continue
        widest = max(own, key=lambda candidate: len(sums[candidate].parts) if candidate in sums else 0)
        if {candidate for candidate in own if candidate not in sums} <= {
            widest,
            *(sums[widest].parts if widest in sums else ()),
        }:
            found.append(widest)
    return found


def _totals(judged: Judged, wholes: Iterable[Series], rises: Sequence[Event]) -> Iterator[Latest]:
    by_source = defaultdict(list)
    for series in wholes:
        if latest := judged.latest(series):
            within = {series, *judged.parts(series)}
            doubted = any(event.doubted and event.series in within and event.period >= latest.first for event in rises)
            alert = next((event for event in rises if event.series == series and event.rule is Rule.TREND), None)
            latest = judged.since(alert) if alert and not alert.expected else latest
            by_source[series.dataset].append(replace(judged.with_history(latest), event=alert, doubted=doubted))
    for own in by_source.values():
        yield from sorted(own, key=lambda figure: -figure.size)[:_TOTALS]
