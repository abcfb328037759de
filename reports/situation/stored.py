"""The situation as the store has it."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from datetime import datetime

from forenote.core import periods
from forenote.core.records import Role, Series
from forenote.core.rollups import Rollup
from forenote.core.verdicts import Event
from forenote.reports.situation import RECORDS_AMONG, Judged, Situation, SourceTrouble, assess, total_series
from forenote.reports.situation.figures import window_of
from forenote.reports.situation.shifts import STEPS
from forenote.store import Connection, current, freshness, releases, rollups, series, spans

_Span = tuple[Sequence[Series], int, int]


def gather(
    connection: Connection,
    now: datetime,
    takes: Callable[[Series], bool] | None = None,
    also: Sequence[Event] = (),
    only: Collection[str] | None = None,
) -> Situation:
    """Of the series that `takes` accepts, or of all. `also` are alerts whose stories will be asked for besides.

    `only` narrows all but the troubles to some sources.
    """
    statuses = {one.name: one for one in freshness.listing(connection, now) if one.condition != "retired"}
    known = series.find(connection)
    taken = [one for one in known if one.dataset in statuses and (not takes or takes(one))]
    chosen = {one for one in taken if only is None or one.dataset in only}
    alerts = [one.alert for one in current.open_episodes(connection) if one.alert.series in chosen]
    settled = [one for one in current.new_levels(connection) if one.series in chosen]
    counts = sorted((one for one in chosen if one.role is Role.COUNT), key=lambda one: one.id)
    sums = list(rollups.find(connection, (one.id for one in counts if one.total)).values())
    whole = [*total_series(counts, sums), *(one.series for one in alerts[: RECORDS_AMONG + 10])]
    wanted = [(whole, *spans.ALWAYS), *_recent(connection, counts), *_at_alerts(sums, [*alerts, *also], chosen)]
    situation = assess(Judged.of([spans.load(connection, wanted)], sums, {one.id for one in whole}), alerts, settled)
    # A source that has never loaded could hold anybody's series.
    names = {one.dataset for one in taken} | (statuses.keys() - {one.dataset for one in known})
    troubles = [
        SourceTrouble(one.name, one.condition, one.detail or (f"Its figures end with {one.latest}." * bool(one.latest)))
        for one in statuses.values()
        if one.is_troubled and one.name in names
    ]
    return replace(situation, troubles=troubles)


def of_sums(connection: Connection, alerts: Sequence[Event]) -> Judged:
    """Just enough to say what the parts of these alerts' sums contribute."""
    sums = list(rollups.find(connection, (one.series.id for one in alerts)).values())
    chosen = {each for one in sums for each in (one.series, *one.parts)}
    wanted = [*_recent(connection, chosen), *_at_alerts(sums, alerts, chosen)]
    return Judged.of([spans.load(connection, wanted)], sums, ())


def _recent(connection: Connection, chosen: Iterable[Series]) -> Iterator[_Span]:
    known, alike = {one.id: one for one in chosen}, defaultdict(list)
    for key, period in releases.latest_periods(connection, known).items():
        alike[known[key].frequency, period].append(known[key])
    for (frequency, period), members in alike.items():
        yield members, periods.after(frequency, period, -(STEPS[frequency] + 1) * window_of(members[0])), period


def _at_alerts(sums: Sequence[Rollup], alerts: Sequence[Event], chosen: set[Series]) -> Iterator[_Span]:
    """What was expected of the parts when their sum's alert was raised."""
    by_series = {one.series: one for one in sums}
    alike: dict[tuple[int, int], set[Series]] = defaultdict(set)
    for alert in alerts:
        if rollup := by_series.get(alert.series):
            within = [one.series for one in sums if rollup.is_grand and one.series.dataset == alert.series.dataset]
            first = periods.after(alert.series.frequency, alert.period, 1 - alert.window)
            alike[first, alert.period] |= chosen.intersection([*rollup.parts, *within])
    for (first, last), members in alike.items():
        yield list(members), first, last
