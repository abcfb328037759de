"""The overview and the lists."""

from urllib.parse import urlencode

from flask import Blueprint, Response, render_template, request

from forenote.reports import pages as shared
from forenote.reports.heatmap import SHADES
from forenote.store import dead_letters, faults, forecasts, messages
from forenote.store import sources as stored_sources
from forenote.store.episodes import Standing
from forenote.store.listings import activity, episodes, figures, hotspots, series
from forenote.web import sources
from forenote.web.arguments import Paging, one_panel, query
from forenote.web.charts import sparklines
from forenote.web.site import site, snapshot

blueprint = Blueprint("pages", __name__)

_ON_OVERVIEW = 12
_ROWS = 50


def show(template: str, **values: object) -> str:
    """A page, with what every page has round it."""
    credits = sorted({*stored_sources.credits(snapshot()).values(), *(one.credit for one in site().config.sources)})
    frame = {
        "held": activity.held_count(snapshot()),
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
    connection, now = snapshot(), site().clock()
    wanted = episodes.EpisodeFilter(state=Standing.OPEN, sort="gravest")
    rows = episodes.search(connection, wanted, now, limit=_ON_OVERVIEW)
    return show(
        "overview.html",
        situation=episodes.open_counts(connection),
        fresh=sources.freshness(connection, site().config.sources, now),
        rows=rows,
        sparks=sparklines(row.series_id for row in rows),
        undelivered=[one for one in faults.current(connection) if one.kind is faults.Trouble.CHANNEL],
    )


@blueprint.get("/hotspots", endpoint="hotspots")
def hotspot_table() -> str:
    panels = hotspots.panels(snapshot())
    chosen, paging = one_panel(panels), _paging(25)
    panel, label = chosen or (None, "")
    rows = hotspots.groups(snapshot(), *chosen) if chosen else []
    return show(
        "hotspots.html",
        panels=panels,
        panel=panel,
        label=label,
        rows=[(row, hotspots.recent_excess(row), list(map(_shade, row))) for row in rows[paging.part]],
        total=len(rows),
        paging=paging,
        recent=hotspots.RECENT,
        shades=SHADES,
        late=[one for one in forecasts.late_totals(snapshot()) if panel and one[0] == panel.source][:5],
    )


@blueprint.get("/series", endpoint="series")
def series_list() -> str:
    wanted, paging = query(series.SeriesFilter), _paging()
    found = series.search(snapshot(), wanted)
    rows = series.in_order(snapshot(), found[paging.part])
    sparks = sparklines(row.id for row in rows)
    values = {"wanted": wanted, "paging": paging, "total": len(found), "sources": series.source_names(snapshot())}
    return show("series_list.html", rows=rows, sparks=sparks, **values)


@blueprint.get("/episodes", endpoint="episodes")
def episode_list() -> str:
    wanted, paging = query(episodes.EpisodeFilter), _paging()
    rows = episodes.search(snapshot(), wanted, site().clock(), paging.offset, paging.limit)
    total = episodes.count(snapshot(), wanted)
    return show(
        "episode_list.html",
        rows=rows,
        wanted=wanted,
        paging=paging,
        total=total,
        sources=series.source_names(snapshot()),
    )


@blueprint.get("/sources", endpoint="sources")
def source_list() -> str:
    fresh = sources.freshness(snapshot(), site().config.sources, site().clock())
    rejects = {one.name: sources.rejects(snapshot(), one.name) for one in fresh.sources if one.rejected}
    silent = [one for one in faults.current(snapshot()) if one.kind is faults.Trouble.SILENT]
    return show("sources.html", fresh=fresh, rejects=rejects, silent=silent, set_aside=dead_letters.latest(snapshot()))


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


def _paging(rows: int = _ROWS) -> Paging:
    return Paging(offset=query(Paging).offset, limit=rows)


def _shade(cell: hotspots.HotspotCell) -> int | None:
    """A position in `SHADES`."""
    if cell.expected is None or cell.excess is None:
        return None
    if cell.standing == "above":
        return 3 + (cell.excess >= cell.expected) + (cell.excess >= 3 * cell.expected)
    if cell.standing == "below":
        return 0 if -2 * cell.excess > cell.expected else 1
    return 2
