"""One month as the store has it, on today's figures or as they were known at some time."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from forenote.core.records import Measure, Role, Series, Status
from forenote.core.rollups import Rollup
from forenote.core.verdicts import Event, Kind, Rule, excess, standing
from forenote.forecasting.settings import ForecastSettings
from forenote.situation import stored
from forenote.situation.monthly.divisions import Division, Piece, divisions
from forenote.situation.monthly.facts import Breakdown, Change, Line, Month, Revision, Total
from forenote.situation.monthly.months import Months, january_of, month_after
from forenote.situation.monthly.outlook import forecast_from
from forenote.store import Connection, episodes, figures, freshness, plans, rollups, series, watchlist

HISTORY = 24
"""The months before the report's that are charted, and searched for revisions."""
_WEEK = 7
_OWN_TOTALS = 3
"""A source without sums has its series told as totals if they are no more than this."""
_MEASURES = (Measure.FLOW, Measure.STOCK, Measure.RATE)


def gather(
    connection: Connection,
    month: int,
    now: datetime,
    sources: Sequence[str],
    forecasting: ForecastSettings,
    known_at: datetime | None = None,
) -> Month:
    """Of these sources, in this order.

    Shifts and watches are only kept for today's figures. They hold for `known_at` too, if no figure up to the month's
    end has come or changed since.
    """
    statuses, last_day = freshness.watched(connection, now), month_after(month) - 1
    totals: list[Total] = []
    others: list[Line] = []
    summed: list[Series] = []
    for source in sources:
        own = [member for member in series.of_dataset(connection, source) if member.role is Role.COUNT]
        sums = rollups.among(connection, own)
        summed += [rollup.series for rollup in sums]
        found, rest = _of_source(connection, own, sums, month, known_at)
        totals, others = [*totals, *found], [*others, *rest]
    totals.sort(key=lambda total: _MEASURES.index(total.line.name.measure))
    lead = next((total.line for total in totals if total.line.month.reported), None)
    is_whole = lead and lead.month.is_whole
    forecast = forecast_from(connection, lead.name, month, known_at, forecasting) if lead and is_whole else None
    made = [kept for kept in plans.latest(connection) if kept.source in sources and kept.made <= (known_at or now)]
    current = [kept.plan for kept in made if kept.plan and month <= kept.plan.today <= last_day + _WEEK // 2]
    watches = [watch for watch in watchlist.history(connection, since=month) if watch.month == month and watch.matters]
    changed = figures.sources_changed(connection, known_at, last_day) if known_at else set()
    has_watchlist = watchlist.fingerprint(connection) is not None
    return Month(
        month,
        known_at,
        totals=totals,
        forecast=forecast,
        others=others,
        changes=_changes(connection, sources, month, known_at),
        shifts=None if changed.intersection(sources) else stored.shifts_between(connection, summed, month, last_day),
        plans=current,
        other_plans=[kept.name for kept in made if kept.plan not in current],
        watches=None if changed and has_watchlist else watches,
        troubles=None
        if known_at and known_at < now
        else stored.troubles(connection, (statuses[name] for name in sources), None),
        credits=[(name, statuses[name].credit) for name in sources],
    )


def _of_source(
    connection: Connection, own: Sequence[Series], sums: Sequence[Rollup], month: int, known_at: datetime | None
) -> tuple[list[Total], list[Line]]:
    grand = [rollup for rollup in sums if rollup.is_grand]
    divided = {rollup.series: list(divisions(rollup, sums, own)) for rollup in grand}
    pieces = [
        piece
        for found in divided.values()
        for division in found
        for piece in (*division.pieces, *division.minors, *division.unaccompanied)
    ]
    held = {part.id for rollup in sums for part in (rollup.series, *rollup.parts)}
    held |= {part.id for piece in pieces for part in piece.parts}
    alone = [member for member in own if member.id not in held and not member.derived]
    counts = [member for member in alone if member.measure is not Measure.RATE]
    tops = [*divided, *(counts if len(counts) <= _OWN_TOTALS else ())]
    tops = [top for top in tops if top.frequency.months <= 1]

    def read(wanted: Sequence[Series]) -> Months:
        # A yearly figure that has ended by this month is compared with one that began up to three years ago.
        back = HISTORY + 12 * any(member.frequency.months > 1 for member in wanted)
        first, last = month_after(month, -back) - _WEEK, month_after(month) - 1
        return Months(figures.as_of(connection, list(dict.fromkeys(wanted)), known_at, first, last))

    wanted = [*divided, *alone, *(member for piece in pieces for member in piece.series)]
    months = read(wanted)
    # A label has no sum until it has two series, which may have come later than `known_at`.
    if unsummed := [part for piece in pieces if known_at and not months.has(piece.series[0]) for part in piece.parts]:
        months = read([*wanted, *unsummed])
    totals = [_total(connection, months, top, divided.get(top, ()), month, known_at) for top in tops]
    rest = (member for member in (*divided, *alone) if member not in tops and months.has(member))
    return totals, [_line(months, member, [member], _spans(months, member, month)) for member in rest]


def _spans(months: Months, whole: Series, month: int) -> list[tuple[int, ...]]:
    """The periods of each figure of a `Line`."""
    ends = [month, month_after(month, -max(whole.frequency.months, 1)), month_after(month, -12)]
    spans = [months.span(whole, end, end) for end in ends]
    if whole.measure is Measure.FLOW and whole.frequency.months <= 1:
        spans += [months.span(whole, january_of(end), end) for end in ends[::2]]
    return spans


def _line(months: Months, name: Series, members: Sequence[Series], spans: Sequence[tuple[int, ...]]) -> Line:
    month, before, year_before, *to_date = (months.figure(members, span) for span in spans)
    return Line(name, month, before, year_before, *(to_date or (None, None)))


def _total(
    connection: Connection,
    months: Months,
    whole: Series,
    divided: Sequence[Division],
    month: int,
    known_at: datetime | None,
) -> Total:
    spans = _spans(months, whole, month)

    def line_of(pieces: Sequence[Piece]) -> Line:
        members = [
            member for piece in pieces for member in (piece.series if months.has(piece.series[0]) else piece.parts)
        ]
        return _line(months, pieces[0].name, members, spans)

    breakdowns = []
    for division in divided:
        present = [piece for piece in division.pieces if any(map(months.has, (*piece.series, *piece.parts)))]
        breakdowns.append(Breakdown(division.column, division.is_origin, [line_of([piece]) for piece in present]))
    past = (month_after(month, -back) for back in range(HISTORY, -1, -1))
    history = [(end, months.figure([whole], months.span(whole, end, end))) for end in past]
    then = _first_complete(connection, whole, spans[1][-1], known_at)
    revisions = []
    if then:
        earlier = Months(figures.as_of(connection, [whole], then, history[0][1].periods[0], spans[1][-1]))
        pairs = (Revision(end, earlier.figure([whole], figure.periods), figure) for end, figure in history[:-1])
        revisions = [pair for pair in pairs if pair.then.reported and pair.then.value != pair.now.value]
    line = _line(months, whole, [whole], spans)
    return Total(
        line,
        history,
        breakdowns,
        minors=next((line_of(division.minors) for division in divided if division.minors), None),
        unaccompanied=next((line_of(division.unaccompanied) for division in divided if division.unaccompanied), None),
        flags=months.flags(whole, spans[0]),
        compared_with=then,
        revisions=revisions,
    )


def _first_complete(connection: Connection, whole: Series, period: int, known_at: datetime | None) -> datetime | None:
    versions = (version for version in figures.versions(connection, whole.id) if version.period == period)
    times = (version.known_at for version in versions if version.status in (Status.OK, Status.IMPLIED))
    return min((time for time in times if not known_at or time <= known_at), default=None)


def _changes(connection: Connection, sources: Sequence[str], month: int, known_at: datetime | None) -> list[Change]:
    alerts = [alert for alert in _open_in(connection, month, known_at) if alert.series.dataset in sources]
    # Sums would repeat their parts. They are told only where no part has an episode on the same side.
    told = {(alert.series.dataset, alert.direction) for alert in alerts if not alert.series.total}
    alerts = [
        alert for alert in alerts if not alert.series.total or (alert.series.dataset, alert.direction) not in told
    ]
    wanted = list({alert.series: None for alert in alerts})
    months = Months(figures.as_of(connection, wanted, known_at, month_after(month, -2), month_after(month) - 1))
    found = {}
    for alert in alerts:
        figure = months.figure([alert.series], months.span(alert.series, month, month))
        earlier = alert.usual[1] * (figure.reported if alert.series.measure is Measure.FLOW else 1)
        if alert.direction.sign * (figure.value - earlier) > 0:
            found[alert.series] = Change(alert, figure, earlier)

    def size(change: Change) -> float:
        return abs(excess(change.alert.series, change.figure.value - change.earlier, change.figure.reported))

    return sorted(found.values(), key=size, reverse=True)


def _open_in(connection: Connection, month: int, known_at: datetime | None) -> Iterator[Event]:
    """The last alert, up to the month's end, of each break in a count's trend that was still open then."""
    last_day, by_episode = month_after(month) - 1, defaultdict(list)
    for recorded in episodes.events_around(connection, month, last_day, known_at):
        event = recorded.event
        if event.rule is Rule.TREND and event.series.role is Role.COUNT and event.series.frequency.months <= 1:
            by_episode[event.episode].append(event)
    for events in by_episode.values():
        kept = [event for event in standing(events) if event.period <= last_day]
        if kept and kept[-1].kind is not Kind.CLOSED and (alerts := [event for event in kept if event.is_alert]):
            yield alerts[-1]
