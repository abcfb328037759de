"""The situation as the store has it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime

import numpy as np

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Role, Series
from forenote.core.verdicts import Event
from forenote.situation import RECORDS_AMONG, Judged, Situation, SourceTrouble, assess, shifts, total_series
from forenote.situation.figures import window_of
from forenote.store import Connection, current, freshness, lives, rollups, series, spans, verdicts
from forenote.store.freshness import SourceStatus
from forenote.store.verdicts import Span

_RECENT = {frequency: (frequency.calendar.shift_units + 1) * window_of(frequency) + 1 for frequency in Frequency}


def gather(
    connection: Connection,
    now: datetime,
    takes: Callable[[Series], bool] | None = None,
    only: Collection[str] | None = None,
) -> Situation:
    """Of the series that `takes` accepts, or of all. `only` narrows all but the troubles to some sources."""
    statuses = freshness.watched(connection, now)
    names = [name for name in statuses if only is None or name in only]

    def is_chosen(candidate: Series) -> bool:
        return candidate.dataset in names and (not takes or takes(candidate))

    def counts(found: Iterable[Series]) -> list[Series]:
        return [candidate for candidate in found if candidate.role is Role.COUNT and is_chosen(candidate)]

    alerts = [episode.alert for episode in current.open_episodes(connection) if is_chosen(episode.alert.series)]
    settled = [event for event in current.new_levels(connection) if is_chosen(event.series)]
    summed = counts(rollups.every_total(connection))
    totals = [rollup.series for rollup in rollups.among(connection, summed) if rollup.is_grand]
    for name in sorted(set(names) - {total.dataset for total in totals}):
        own = counts(lives.carried(connection, name))
        totals += total_series(own, rollups.among(connection, own))
    whole = counts([*totals, *(event.series for event in alerts[: RECORDS_AMONG + 10])])
    recent = counts([*summed, *(event.series for event in (*alerts, *settled))])
    figures = _Figures(connection, is_chosen, [(whole, *verdicts.ALWAYS), *spans.latest(connection, recent, _RECENT)])
    shifting = list(_shifting(connection, figures.judged, summed))
    judged = figures.with_parts([*_behind(figures.judged, alerts), *shifting])
    fronts = {name: periods.parse(status.period) for name, status in statuses.items() if status.period}
    may_shift = {total.id for own, *_ in shifting for total in own}
    judged = replace(judged, whole={read.id for read in whole}, fronts=fronts, may_shift=may_shift)
    return replace(assess(judged, alerts, settled, totals), troubles=troubles(connection, statuses.values(), takes))


def troubles(
    connection: Connection, statuses: Iterable[SourceStatus], takes: Callable[[Series], bool] | None
) -> list[SourceTrouble]:
    found = []
    for status in (source for source in statuses if source.is_troubled):
        own = series.of_dataset(connection, status.name) if takes else []
        # A source that has never loaded could hold anybody's series.
        if not (takes and own) or any(map(takes, own)):
            shown, period = not partly_taken(own, takes), periods.parse(status.period) if status.period else None
            found.append(
                SourceTrouble(status.name, status.condition, status.detail if shown else "", status.frequency, period)
            )
    return found


def partly_taken(known: Iterable[Series], takes: Callable[[Series], bool] | None) -> set[str]:
    """The sources that have a series which `takes` leaves out."""
    return {candidate.dataset for candidate in known if takes and not candidate.derived and not takes(candidate)}


def shifts_between(connection: Connection, summed: Sequence[Series], first: int, last: int) -> list[shifts.Shift]:
    """Those within these sums that were complete in a period from `first` to `last`. No later figure is read."""
    recent = [
        (own, periods.after(frequency, last, -_RECENT[frequency]), last)
        for frequency in Frequency
        if (own := [total for total in summed if total.frequency is frequency])
    ]
    figures = _Figures(connection, bool, recent)
    shifting = list(_shifting(connection, figures.judged, summed))
    found = shifts.find_shifts(figures.with_parts(shifting), {total.id for own, *_ in shifting for total in own})
    return [shift for shift in found if shift.period >= first]


def of_sums(connection: Connection, alerts: Sequence[Event]) -> Judged:
    """Just enough to say what the parts of these alerts' sums contribute."""
    figures = _Figures(connection, bool, spans.latest(connection, (event.series for event in alerts), _RECENT))
    return figures.with_parts(_behind(figures.judged, alerts))


class _Figures:
    """Most series of a large source have no bearing on the situation. The sums are read first, and show which do."""

    def __init__(self, connection: Connection, takes: Callable[[Series], bool], first: Iterable[Span]) -> None:
        self._connection, self._takes = connection, takes
        self._first = verdicts.over(connection, first)
        self.judged = Judged.of([self._first], ())

    def with_parts(self, wanted: Iterable[Span]) -> Judged:
        """Each span has sums, whose parts are read for its periods."""
        connection, had = self._connection, {read.id for read in self.judged.series}
        ids = [(rollups.part_ids(connection, totals) - had, first, last) for totals, first, last in wanted]
        known = series.by_id(connection, (key for own, *_ in ids for key in own))
        known = {key: part for key, part in known.items() if self._takes(part)}
        more = verdicts.over(
            connection, [([known[key] for key in own & known.keys()], first, last) for own, first, last in ids]
        )
        read = [*self.judged.series, *more.observations.series]
        return Judged.of([self._first, more], rollups.among(connection, read), ())


def _behind(judged: Judged, alerts: Iterable[Event]) -> list[Span]:
    """The sums that have an alert, over the periods of their latest figures."""
    alike = defaultdict(list)
    for latest in (judged.since(event) for event in alerts if event.series.total):
        alike[latest.first, latest.period].append(latest.series)
    return [(own, first, last) for (first, last), own in alike.items()]


def _shifting(connection: Connection, judged: Judged, summed: Iterable[Series]) -> Iterator[Span]:
    """The sums whose parts may have lost enough for a shift, over the periods in which one is looked for."""
    alike, unspecified = defaultdict(list), rollups.with_part_called(connection, shifts.UNSPECIFIED)
    for latest in filter(None, map(judged.latest, summed)):
        alike[latest.series.frequency, latest.period].append(latest.series)
    for (frequency, last), own in alike.items():
        window, ends = window_of(frequency), shifts.window_ends(frequency, last)
        first = periods.after(frequency, ends[0], 1 - window)
        lost = spans.drops(connection, (own, first, last), window, shifts.LEFT, shifts.smallest_fall(frequency))
        share = [shifts.OF_THE_SUM_TO_UNSPECIFIED if total.id in unspecified else shifts.OF_THE_SUM for total in own]
        least = np.array(share) * np.fmin.reduce(judged.sums(judged.value, own, ends, window), axis=1)
        yield (
            [total for total, bar in zip(own, least, strict=True) if total.id in lost and lost[total.id] >= bar],
            first,
            last,
        )
