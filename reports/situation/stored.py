"""The situation as the store has it."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from datetime import datetime

from forenote.core.records import Role, Series
from forenote.core.verdicts import Event
from forenote.reports.situation import RECORDS_AMONG, Judged, Situation, SourceTrouble, assess, total_series
from forenote.reports.situation.figures import window_of
from forenote.reports.situation.shifts import STEPS
from forenote.store import Connection, current, freshness, rollups, series, spans

BARE = {"held": "A release looks broken and is held.", "rejected": "Some of its newest cells were rejected."}
"""In place of details that name series and figures, for those who may hear of only a part of the source."""
_RECENT = {frequency: (steps + 1) * window_of(frequency) + 1 for frequency, steps in STEPS.items()}


def gather(
    connection: Connection,
    now: datetime,
    takes: Callable[[Series], bool] | None = None,
    only: Collection[str] | None = None,
) -> Situation:
    """Of the series that `takes` accepts, or of all. `only` narrows all but the troubles to some sources."""
    statuses = freshness.watched(connection, now)
    known = series.find(connection)
    taken = [one for one in known if one.dataset in statuses and (not takes or takes(one))]
    chosen = {one for one in taken if only is None or one.dataset in only}
    alerts = [one.alert for one in current.open_episodes(connection) if one.alert.series in chosen]
    settled = [one for one in current.new_levels(connection) if one.series in chosen]
    counts = sorted((one for one in chosen if one.role is Role.COUNT), key=lambda one: one.id)
    sums = list(
        rollups.find(connection, (one.id for one in counts if one.total), {one.id: one for one in counts}).values()
    )
    whole = [*total_series(counts, sums), *(one.series for one in alerts[: RECORDS_AMONG + 10])]
    wanted = [(whole, *spans.ALWAYS), *spans.latest(connection, counts, _RECENT)]
    situation = assess(Judged.of([spans.load(connection, wanted)], sums, {one.id for one in whole}), alerts, settled)
    # A source that has never loaded could hold anybody's series.
    names = {one.dataset for one in taken} | (statuses.keys() - {one.dataset for one in known})
    troubles = [
        SourceTrouble(one.name, one.condition, one.detail or (f"Its figures end with {one.latest}." * bool(one.latest)))
        for one in statuses.values()
        if one.is_troubled and one.name in names
    ]
    partly = partly_taken(known, takes)
    troubles = [
        replace(one, detail=BARE.get(one.state, one.detail)) if one.source in partly else one for one in troubles
    ]
    return replace(situation, troubles=troubles)


def partly_taken(known: Iterable[Series], takes: Callable[[Series], bool] | None) -> set[str]:
    """The sources that have a series which `takes` leaves out."""
    return {one.dataset for one in known if takes and not one.derived and not takes(one)}


def of_sums(connection: Connection, alerts: Sequence[Event]) -> Judged:
    """Just enough to say what the parts of these alerts' sums contribute."""
    sums = list(rollups.find(connection, (one.series.id for one in alerts)).values())
    chosen = {each for one in sums for each in (one.series, *one.parts)}
    return Judged.of([spans.load(connection, spans.latest(connection, chosen, _RECENT))], sums, ())
