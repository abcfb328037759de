"""The overview and the lists."""

from collections.abc import Iterable, Sequence
from urllib.parse import urlencode

from flask import Blueprint, Response, render_template, request
from werkzeug.exceptions import BadRequest

from forenote.core import periods, rollups
from forenote.reports import pages as shared
from forenote.reports.heatmap import shades
from forenote.reports.language import _
from forenote.situation import Latest
from forenote.store import dead_letters, faults, forecasts, freshness, messages, plans, release_log, sources, watchlist
from forenote.store.listings import activity, episodes, figures, series
from forenote.web import access, hotspots
from forenote.web.arguments import Paging, one_series, query
from forenote.web.charts import BOXES, sparklines
from forenote.web.open_counts import open_counts
from forenote.web.site import site, snapshot

blueprint = Blueprint("pages", __name__)
blueprint.add_app_template_filter(periods.to_date, "as_date")

_RISES = 12
_OTHERS = 5
_ROWS = 50


def show(template: str, about: Iterable[str] | None = (), **values: object) -> str:
    """A page, with what every page has round it. It shows figures of the sources in `about`, or with None of any."""
    if access.confined_to():
        return render_template(template, **values)
    credits = sorted({*sources.credits(snapshot()).values(), *(source.credit for source in site().config.sources)})
    statuses = freshness.listing(snapshot(), site().clock()) if about != () else []
    shown = None if about is None else set(about)
    frame = {
        "doubts": [status for status in statuses if status.is_troubled and (shown is None or status.name in shown)],
        "held": len(messages.held(snapshot())),
        "plans": plans.latest(snapshot()),
        "credits": [credit for credit in credits if credit],
        "simulated": any("simulated" in credit.casefold() for credit in credits),
        "now": site().clock(),
        "zone": str(site().config.zone),
    }
    return render_template(template, **frame, **values)


@blueprint.app_template_global()
def same_page(**changes: object) -> str:
    """This page's address with some arguments changed."""
    arguments = {key: value for key, value in (request.args.to_dict() | changes).items() if value is not None}
    return f"?{urlencode(arguments)}"


@blueprint.get("/look.css")
def look() -> Response:
    """The style that the page shares with reports."""
    return Response(shared.render("style.css"), mimetype="text/css", headers={"Cache-Control": "max-age=3600"})


@blueprint.get("/")
def overview() -> str:
    connection, now, situation = snapshot(), site().clock(), site().situation()
    rises, falls, levels = situation.stories[:_RISES], situation.falls[:_OTHERS], _distinct(situation.new_levels)
    found = episodes.by_id(connection, [story.alert.episode for story in (*rises, *falls)], now)
    watches = series.in_order(connection, episodes.watched_context(connection, _OTHERS))
    drawn = [latest.series.id for latest in (*situation.totals, *levels, *(story.latest for story in (*rises, *falls)))]
    counts, sums = open_counts("with", "only")
    return show(
        "overview.html",
        situation=situation,
        rises=rises,
        falls=falls,
        levels=levels,
        watches=watches,
        episodes={row.id: row for row in found},
        counts=counts,
        sums=sums,
        fresh=freshness.summary(connection, now),
        sparks=sparklines([*drawn, *(row.id for row in watches)]),
        countries=[watch for watch in watchlist.current(connection) if watch.matters],
        unjudged=series.unjudged(connection),
        held_releases=[release for release in release_log.held(connection) if release.rises],
        undelivered=faults.current(connection, faults.Trouble.CHANNEL),
    )


@blueprint.get("/hotspots", endpoint="hotspots")
def hotspot_table() -> str:
    chosen, paging = hotspots.chosen(), _paging(25)
    rows, total = chosen.rows(paging.part) if chosen else ([], 0)
    late = forecasts.late_totals(snapshot())
    return show(
        "hotspots.html",
        about=[chosen.whole.total.dataset] if chosen else None,
        chosen=chosen,
        rows=rows,
        total=total,
        paging=paging,
        shades=shades(),
        late=[row for row in late if chosen and row[0] == chosen.whole.total.dataset][:5],
    )


@blueprint.get("/beds")
def beds() -> str:
    return show("beds.html", about=[plan.source for plan in plans.latest(snapshot())], boxes=BOXES)


@blueprint.get("/series", endpoint="series")
def series_list() -> str:
    wanted, paging = query(series.SeriesFilter, sums="with"), _paging()
    found = series.search(snapshot(), wanted)
    rows = series.in_order(snapshot(), found[paging.part])
    sparks = sparklines(row.id for row in rows)
    values = {"wanted": wanted, "paging": paging, "total": len(found), "sources": series.source_names(snapshot())}
    whole = one_series(wanted.parts_of) if wanted.parts_of else None
    return show(
        "series_list.html",
        about=[wanted.source] if wanted.source else None,
        whole=whole,
        rows=rows,
        sparks=sparks,
        **values,
    )


@blueprint.get("/episodes", endpoint="episodes")
def episode_list() -> tuple[str, int]:
    paging, problem = _paging(), ""
    wanted = query(episodes.EpisodeFilter, without=("from", "to"), sums="with")
    try:
        wanted = query(episodes.EpisodeFilter, sums="with")
    except BadRequest:
        problem = _("Give two dates such as 2024-03-04, with the earlier one under From. The list is for all dates.")
    rows = episodes.search(snapshot(), wanted, site().clock(), paging.offset, paging.limit)
    total = episodes.count(snapshot(), wanted)
    page = show(
        "episode_list.html",
        about=[wanted.source] if wanted.source else None,
        rows=rows,
        problem=problem,
        wanted=wanted,
        paging=paging,
        total=total,
        sources=series.source_names(snapshot()),
    )
    return page, 400 if problem else 200


@blueprint.get("/sources", endpoint="sources")
def source_list() -> str:
    fresh = freshness.summary(snapshot(), site().clock())
    rejects = {source.name: sources.rejects(snapshot(), source.name) for source in fresh.sources if source.rejected}
    silent = faults.current(snapshot(), faults.Trouble.SILENT)
    return show(
        "sources.html", fresh=fresh, rejects=rejects, silent=silent, dead_letters=dead_letters.latest(snapshot())
    )


@blueprint.get("/messages", endpoint="messages")
def message_list() -> str:
    connection, paging = snapshot(), _paging()
    return show(
        "messages.html",
        waiting=activity.with_delivery(connection, messages.held(connection)),
        failing=activity.failing_channels(connection),
        rows=activity.recent_messages(connection, paging.offset, paging.limit),
        total=activity.message_count(connection),
        paging=paging,
    )


@blueprint.get("/activity", endpoint="activity")
def activity_list() -> str:
    paging = _paging()
    return show(
        "activity.html",
        silences=activity.silences_in_force(snapshot(), site().clock()),
        left_out=figures.exclusions(snapshot()),
        rows=activity.actions(snapshot(), paging.offset, paging.limit),
        total=activity.action_count(snapshot()),
        paging=paging,
    )


def _distinct(levels: Sequence[Latest]) -> list[Latest]:
    """The first few, without a sum that is little more than one of the others."""
    first = levels[: 4 * _OTHERS]
    return [
        level
        for level in first
        if not any(
            part.value >= 0.8 * level.value and rollups.is_part(part.series, level.series)
            for part in first
            if part is not level
        )
    ][:_OTHERS]


def _paging(rows: int = _ROWS) -> Paging:
    return Paging(offset=query(Paging).offset, limit=rows)
