"""The report of a replay: one offline page, whose size does not grow with the number of series."""

import heapq
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from functools import cached_property
from itertools import compress, pairwise
from typing import NamedTuple, Self

import numpy as np

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Measure
from forenote.core.verdicts import Direction, Event, Kind, Note, Verdicts
from forenote.detectors.ledger import by_episode
from forenote.detectors.rules import Rules
from forenote.ingest.reading import Reading
from forenote.reports import sentences, words
from forenote.reports.chart import Chart, svg
from forenote.reports.heatmap import heatmap
from forenote.reports.language import _
from forenote.reports.pages import render
from forenote.situation import Judged, Situation
from forenote.situation.shifts import find_shifts

MOST_SERIES = 60
MOST_SUMS = 9
MOST_BREAKS = 24
MOST_OPEN = 25
MOST_POINTS = 40_000
_DAILY_YEARS = 2


class Break(NamedTuple):
    """An episode as the report lists it."""

    events: Sequence[Event]
    gap: float
    """How far its figures lay beyond what was expected at its first alert: added up for a flow, or else at most."""

    @classmethod
    def of(cls, events: Sequence[Event], days: Sequence[int], values: Sequence[float]) -> Self:
        first = events[0]
        until = events[-1].period if events[-1].kind is Kind.CLOSED else days[-1]
        own, sign = values[bisect_left(days, first.since) : bisect_right(days, until)], first.direction.sign
        is_flow = first.series.measure is Measure.FLOW
        level = first.expected / (first.window if is_flow else 1)
        gaps = [value - level for value in own if sign * (value - level) > 0]
        return cls(events, sum(gaps, 0.0) if is_flow else max(gaps, key=abs, default=0.0))

    @property
    def shown_gap(self) -> str:
        measure = self.first.series.measure
        gap = words.points(self.gap, sign=True) if measure is Measure.RATE else words.signed(self.gap)
        return gap if measure is Measure.FLOW else _("%(gap)s at most") % {"gap": gap}

    @property
    def first(self) -> Event:
        return self.events[0]

    @property
    def size(self) -> float:
        return abs(self.gap)

    @property
    def closing(self) -> Event | None:
        return self.events[-1] if self.events[-1].kind is Kind.CLOSED else None


@dataclass(frozen=True, order=True)
class _Entry:
    rank: tuple[float, float, str]
    breaks: list[Break] = field(compare=False)
    verdicts: Verdicts = field(compare=False)
    at: int = field(compare=False)
    events: list[Event] = field(compare=False)

    @cached_property
    def chart(self) -> Chart:
        return Chart.of(self.verdicts, self.at, self.events)

    @property
    def drawn(self) -> tuple[Chart, list[str]]:
        return self.chart, [svg(part) for part in _parts(self.chart)]


class ReplayReport:
    """Of one block of a replay, or of several that were merged. It charts only the series that it will show."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self._largest: list[_Entry] = []
        self._ends: list[tuple[int, Frequency]] = []

    @classmethod
    def of(cls, verdicts: Verdicts, events: Sequence[Event]) -> Self:
        report, table, own = cls(), verdicts.observations, defaultdict(list)
        for event in events:
            own[event.series.id].append(event)
        volumes = np.add.reduceat(np.nan_to_num(table.value), table.bounds[:-1]).tolist()
        judged = np.logical_or.reduceat(~np.isnan(verdicts.expected), table.bounds[:-1])
        learning = judged & (verdicts.note[table.bounds[1:] - 1] & Note.LEARNING > 0)
        unjudged = sum(key not in own for key in compress(table.ids, ~judged))
        report.counts.update(series=len(table.series), figures=len(table))
        report.counts.update(learning=int(learning.sum()), unjudged=unjudged)
        ends = (int(table.period.argmin()), int(table.period.argmax()))
        report._ends = [(int(table.period[at]), table.series[table.row[at]].frequency) for at in ends]
        days, values, entries = table.period.tolist(), table.value.tolist(), []
        for at, (key, (start, stop)) in enumerate(zip(table.ids, pairwise(table.bounds.tolist()), strict=True)):
            figures = days[start:stop], values[start:stop]
            breaks = [Break.of(episode, *figures) for episode in by_episode(own[key])]
            rank = (max([episode.size for episode in breaks], default=0.0), volumes[at], key)
            entries.append(_Entry(rank, breaks, verdicts, at, own[key]))
        report.counts.update(episode.first.direction.value for entry in entries for episode in entry.breaks)
        report._largest = heapq.nlargest(MOST_SERIES, entries)
        return report

    def merge(self, other: "ReplayReport") -> None:
        self.counts.update(other.counts)
        self._ends += other._ends
        self._largest = heapq.nlargest(MOST_SERIES, [*self._largest, *other._largest])

    def html(
        self,
        situation: Situation,
        sums: "ReplayReport",
        title: str,
        readings: Sequence[Reading],
        rules: Rules,
        simulated: bool,
    ) -> str:
        """`sums` took the derived sums, which are listed and drawn apart so that nobody is counted twice."""
        totals = {total.series for total in situation.totals}
        summed = sorted(sums._largest, key=lambda entry: (entry.chart.series in totals, entry.rank), reverse=True)[
            :MOST_SUMS
        ]
        entries = sorted(self._largest, reverse=True)
        points = np.cumsum([len(entry.chart.periods) for entry in entries])
        entries = entries[: max(1, int(np.searchsorted(points, MOST_POINTS, "right")))]
        breaks = sorted((episode for entry in entries for episode in entry.breaks), key=lambda episode: -episode.size)
        falls = [episode for episode in breaks if episode.first.direction is Direction.DOWN][: MOST_BREAKS // 3]
        shifts = {
            episode.first.id: text for episode in falls if (text := _shift_behind(situation.judged, episode.first))
        }
        links = [f"#s{entry.chart.series.id}" for entry in entries]
        (first, first_frequency), (last, last_frequency) = min(self._ends), max(self._ends)
        return render(
            "replay.html",
            title=title,
            first_period=words.period(first_frequency, first),
            last_period=words.period(last_frequency, last),
            counts=self.counts,
            rises=[episode for episode in breaks if episode.first.direction is Direction.UP][:MOST_BREAKS],
            falls=[episode for episode in falls if episode.first.id not in shifts],
            shifts=list(dict.fromkeys(shifts.values())),
            situation=situation,
            sentences=sentences,
            length=words.length,
            amount=words.amount,
            most_open=MOST_OPEN,
            drawn={entry.chart.series for entry in (*entries, *summed)},
            sums=[entry.drawn for entry in summed],
            heatmap=heatmap([entry.chart for entry in entries], links) if len(entries) > 1 else None,
            sections=[entry.drawn for entry in entries],
            readings=readings,
            credits=sorted({reading.credit for reading in readings if reading.credit}),
            rules=rules,
            simulated=simulated,
        )


def _shift_behind(judged: Judged, fall: Event) -> str:
    """In words, the shift that accounted for a fall when it was told, if one did."""
    shifts = find_shifts(judged, judged.sums_of.get(fall.series.id, ()), until=fall.period)
    return next((sentences.shift(shift) for shift in shifts if shift.accounts_for(fall)), "")


def _parts(chart: Chart) -> list[Chart]:
    """A long daily series is drawn two years at a time, each part on its own scale."""
    if chart.series.frequency is not Frequency.DAY or len(chart.periods) <= 3 * 366:
        return [chart]
    first, last = (periods.to_date(day).year for day in chart.periods[[0, -1]].tolist())
    years = reversed(range(last + 1, first, -_DAILY_YEARS))
    return [
        chart.between(periods.from_date(date(year - _DAILY_YEARS, 1, 1)), periods.from_date(date(year, 1, 1)) - 1)
        for year in years
    ]
