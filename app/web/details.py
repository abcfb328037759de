"""The pages of one series and of one episode."""

from datetime import timedelta
from typing import Literal

from flask import Blueprint

from forenote.actions.reassessing import known_at
from forenote.core import periods
from forenote.core.records import Series
from forenote.core.settings import Settings
from forenote.core.verdicts import NOTE_TEXT, Event, Note
from forenote.detectors.rules import DETECTORS
from forenote.reports.language import _
from forenote.situation import Judged, Shift
from forenote.store import actions, current, messages, rollups, silences, verdicts, watchlist
from forenote.store import episodes as stored_episodes
from forenote.store.listings import activity, episodes, figures, hotspots, series
from forenote.web import charts
from forenote.web.arguments import one_episode, one_series, query
from forenote.web.outlook import forecast_of
from forenote.web.pages import show
from forenote.web.site import site, snapshot

blueprint = Blueprint("details", __name__)

_SPAN_DAYS = {"3m": 92, "1y": 366, "3y": 1096, "all": None}
_FEWEST_SHOWN = 6
"""A span with no more periods than this is not offered."""
_LISTED = 12
_DOUBTS = 3
_PARTS = 8
_TRACED = 36


class _SeriesView(Settings):
    span: Literal["3m", "1y", "3y", "all"] | None = None
    why: str = ""
    """A period, or `true` for the latest. It runs the engine many times, so it is done on request."""


@blueprint.get("/series/<series_id>", endpoint="series")
def series_page(series_id: str) -> str:
    connection, now, subject = snapshot(), site().clock(), one_series(series_id)
    latest = series.by_id(connection, [subject.id])[subject.id]
    view = query(_SeriesView)
    last, span = periods.parse(latest.period), view.span or subject.frequency.calendar.page_span
    days = _SPAN_DAYS[span]
    rows = figures.history(connection, subject, days and last - days)
    outlook, events = forecast_of(subject.id), _events(subject)
    newest = next((periods.parse(row.period) for row in reversed(rows) if row.value is not None), None)
    quiet = None if any(event.is_alert and event.period == newest for event in events) else newest
    history = episodes.search(connection, episodes.EpisodeFilter(series=subject.id), now)
    related, reports = figures.surroundings(connection, subject, last)
    today = now.astimezone(site().config.zone).date()
    in_force = [silence for silence in silences.active(connection, now) if silences.covering([silence], subject)]
    return show(
        "series.html",
        about=[subject.dataset],
        series=latest,
        span=span,
        spans=[name for name, days in _SPAN_DAYS.items() if not days or days > _FEWEST_SHOWN * subject.frequency.days],
        chart=charts.interactive(subject, rows, events, None if outlook.is_overtaken else outlook.forecast),
        history=history,
        outlook=outlook,
        evidence=_evidence(subject, rows),
        figures=rows[::-1][:_LISTED],
        baseline=_baseline(subject, rows),
        revisions=figures.revisions(connection, subject),
        related=related[:_LISTED],
        sparks=charts.sparklines(row.id for row in related[:_LISTED]),
        reports=reports,
        country=next(iter(watchlist.profiles(connection, [subject.origin or ""]).values()), None),
        silences=[activity.silence_row(connection, silence) for silence in in_force],
        today=today,
        next_week=today + timedelta(weeks=1),
        listed=_LISTED,
        family=_family(subject),
        doubted=_doubted(rows),
        shifts={row.id: _shift(events, row) for row in history if row.state == "open"},
        quiet=quiet,
        reported=sum(row.value is not None for row in rows),
        needed=subject.frequency.calendar.young,
        why=_why(subject, events, view.why, last if newest is None else newest) if view.why else None,
        new_level=next(iter(current.new_levels(connection, subject.id)), None),
    )


@blueprint.get("/episodes/<episode_id>", endpoint="episode")
def episode_page(episode_id: str) -> str:
    connection, episode = snapshot(), one_episode(episode_id)
    subject = one_series(episode.series_id)
    before = subject.frequency.calendar.episode_lead_days
    rows = figures.history(connection, subject, periods.parse(episode.since) - before)
    if episode.state != stored_episodes.Standing.OPEN:
        stop = periods.parse(episode.until or episode.period) + before // 4
        rows = [row for row in rows if periods.parse(row.period) <= stop]
    own = [event for event in _events(subject) if event.episode == episode.id]
    events = episodes.events(connection, episode.id)
    judged = Judged.of([verdicts.load(connection, [subject], periods.parse(episode.since) - before)], ())
    return show(
        "episode.html",
        about=[subject.dataset],
        episode=episode,
        shift=_shift(own, episode),
        doubted=_doubted([row for row in rows if row.period >= episode.since]),
        chart=charts.interactive(subject, rows, own),
        events=[(event, _figure_today(judged, subject, event)) for event in events],
        evidence=_evidence(subject, [row for row in rows if row.period <= episode.period]),
        baseline=_baseline(
            subject, [row for row in rows if episode.since <= row.period <= (episode.until or row.period)]
        ),
        actions=activity.actions(connection, subject=episode.id),
        messages=activity.with_delivery(connection, messages.about(connection, episode.id)),
    )


def _events(subject: Series) -> list[Event]:
    history = stored_episodes.events_of(snapshot(), [subject.id])[subject.id]
    return [recorded.event for recorded in history]


def _doubted(rows: list[figures.FigureRow]) -> list[figures.FigureRow]:
    """The latest few that nobody has confirmed or left out."""
    return [row for row in rows if row.doubted and NOTE_TEXT[Note.EXCLUDED] not in row.notes][-_DOUBTS:]


def _shift(events: list[Event], episode: episodes.EpisodeRow) -> Shift | None:
    """The shift that accounts for a fall, or for the end of a rise."""
    last = next(event for event in reversed(events) if event.episode == episode.id)
    explicable = episode.state == ("open" if episode.direction == "down" else "closed")
    return site().situation().shift_of(last) if explicable else None


def _why(subject: Series, events: list[Event], asked: str, newest: int) -> dict[str, object]:
    """The alerts of the period that holds the day asked about, or else why it had none."""
    try:
        day = newest if asked == "true" else periods.parse(asked)
    except ValueError:
        return {"problem": _("Write the date as 2024-03-04.")}
    known = known_at(snapshot(), subject, site().config.policy(subject))
    starts = known.assessment.grid.periods[0] if known else []
    period = max((int(start) for start in starts if start <= day), default=None)
    if known is None or period is None or day >= periods.after(subject.frequency, period):
        return {"problem": _("This series has no figure for that date.")}
    if alerts := [event for event in events if event.is_alert and event.period == period]:
        return {"period": period, "alerts": alerts}
    return {"period": period, "paragraphs": known.why_quiet(period, events)}


def _family(subject: Series) -> dict[str, object]:
    """A sum's parts, its sums by each label if it is the sum of all, and the wider sums that hold a series."""
    connection = snapshot()
    ids = series.search(connection, series.SeriesFilter(parts_of=subject.id, sort="excess")) if subject.total else []
    splits, wider = {}, set[str]()
    if subject in hotspots.totals(connection):
        whole = hotspots.breakdown(connection, subject)
        # A label without sums splits it into its parts, which are listed anyway.
        splits = {
            label: _by_excess(hotspots.split(connection, whole, label)) for label in whole.labels if whole.sums[label]
        }
    elif holders := rollups.totals_of(connection, ids or [subject.id]):
        wider = set.intersection(*map(set, holders.values())) - {subject.id}
    drawn = [*ids[:_PARTS], *(row.id for rows in splits.values() for row in rows[:_PARTS])]
    return {
        "count": len(ids),
        "parts": series.in_order(connection, ids[:_PARTS]),
        "splits": {label: (rows[:_PARTS], len(rows)) for label, rows in splits.items()},
        "sparks": charts.sparklines(drawn),
        "sums": sorted(series.by_id(connection, wider).values(), key=lambda row: row.value or 0),
    }


def _by_excess(members: list[Series]) -> list[series.SeriesRow]:
    """In the order of a sum's parts: the latest period first, and then the furthest above the usual level."""
    rows = series.by_id(snapshot(), (member.id for member in members)).values()
    return sorted(rows, key=lambda row: (row.period, (row.value or 0) - (row.expected or 0)), reverse=True)


def _baseline(subject: Series, rows: list[figures.FigureRow]) -> dict[str, object]:
    """Every period that is left out, however old, and those among the rows that could be."""
    left_out = figures.exclusions(snapshot(), subject.id)
    gone = {row.period for row in left_out}
    return {
        "left_out": left_out,
        "offered": [row.period for row in reversed(rows) if row.value is not None and row.period not in gone],
        "version": actions.version(actions.on(snapshot(), [subject.id])),
    }


def _evidence(subject: Series, rows: list[figures.FigureRow]) -> list[tuple[str, figures.EvidenceRow, str]]:
    """For the last of the rows that has a figure: each detector's title, its verdict and its statistics up to then."""
    recent = [row for row in rows if row.value is not None][-_TRACED:]
    return [
        (
            DETECTORS[found.detector].title,
            found,
            charts.trace([row.statistics.get(found.detector) for row in recent], found.threshold),
        )
        for found in (figures.evidence(recent[-1], site().thresholds(subject)) if recent else ())
    ]


def _figure_today(judged: Judged, subject: Series, event: episodes.EventRow) -> float | None:
    """The figure for an event's periods after any revisions. None if one of them has no figure."""
    today = judged.at(subject, periods.parse(event.period), event.window)
    return None if today.lacking else today.value
