"""The JSON API. Every table is also a CSV file, whole, with `?format=csv`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields
from typing import Any, Literal

import orjson
from flask import Blueprint, Response, request

from forenote.core import countries, periods
from forenote.core.records import Series
from forenote.core.settings import Settings
from forenote.reports import sentences
from forenote.reports.files import Rows, csv_bytes
from forenote.store import dead_letters, forecasts, freshness, messages, plans, sources
from forenote.store.listings import activity, episodes, figures, series
from forenote.web import hotspots
from forenote.web.arguments import Paging, one_episode, one_series, parsed, query
from forenote.web.open_counts import open_counts
from forenote.web.site import site, snapshot

blueprint = Blueprint("api", __name__, url_prefix="/api/v1")


@dataclass(frozen=True)
class RejectRow:
    where: str
    reason: str


@dataclass(frozen=True)
class PlanRow:
    """Beds in use at the end of one period."""

    name: str
    source: str
    at_risk: bool
    beds: float | None
    period: str
    q10: float
    q50: float
    q90: float
    chance: float | None


class _Output(Paging):
    format: Literal["json", "csv"] = "json"


def json_response(value: object, status: int = 200) -> Response:
    return Response(orjson.dumps(value), status, mimetype="application/json")


def download(name: str, rows: Rows) -> Response:
    slug = "-".join(countries.fold(name).encode("ascii", "ignore").decode().split())
    headers = {"Content-Disposition": f"attachment; filename=forenote-{slug[:100]}.csv"}
    return Response(csv_bytes(rows), headers=headers, mimetype="text/csv")


def _csv_response(record: type[Any], rows: Sequence[object]) -> Response:
    """A field that is a mapping becomes one column for each key, such as `labels.origin`."""
    flat = [_flat(row) for row in rows]
    keys = dict.fromkeys(key for row in flat for key in row)
    columns = [
        column
        for field in fields(record)
        for column in [key for key in keys if key.startswith(f"{field.name}.")] or [field.name]
    ]
    name, subject, about = str(request.endpoint).partition(".")[2], _subject(), {}
    if subject:
        # A file is kept and passed on, so it must say whose figures it holds. Added columns go last.
        name = f"{name} {subject.dataset} {subject.title}"
        about = {
            "series_id": subject.id,
            "series_source": subject.dataset,
            "series_indicator": subject.indicator,
            "series_title": subject.title,
        }
    return download(name, [[*columns, *about], *([*map(row.get, columns), *about.values()] for row in flat)])


def _subject() -> Series | None:
    """The one series that the table is about."""
    given = request.view_args or {}
    key = one_episode(given["episode_id"]).series_id if "episode_id" in given else given.get("series_id")
    return one_series(key) if key else None


def _flat(row: object) -> dict[str, object]:
    cells: dict[str, object] = {}
    for name, value in vars(row).items():
        parts = {f"{name}.{key}": item for key, item in value.items()} if isinstance(value, dict) else {name: value}
        cells |= parts
    return cells


def _long_table(
    record: type[Any], total: int, read: Callable[[int, int | None], Sequence[object]], model: type[Settings] = Settings
) -> Response:
    """`read` takes an offset and a limit. `model` has the table's own arguments: a mistyped one must not be ignored."""
    parsed(model, {key: value for key, value in request.args.items() if key not in _Output.model_fields})
    output = query(_Output)
    if output.format == "csv":
        return _csv_response(record, read(0, None))
    return json_response({"total": total, "offset": output.offset, "rows": read(output.offset, output.limit)})


def table(record: type[Any], rows: Sequence[object], model: type[Settings] = Settings) -> Response:
    return _long_table(record, len(rows), lambda offset, limit: rows[offset:][:limit], model)


@blueprint.get("/status")
def status() -> Response:
    fresh = freshness.summary(snapshot(), site().clock())
    published, sums = open_counts("without", "only")
    return json_response(
        {
            "open": published,
            "open_sums": sums,
            "troubled_sources": [source.name for source in fresh.troubled],
            "unjudged_series": sum(series.unjudged(snapshot()).values()),
            "ran_at": fresh.ran_at,
            "stopped": fresh.stopped,
            "held_messages": len(messages.held(snapshot())),
        }
    )


@blueprint.get("/situation")
def situation() -> Response:
    found = site().situation()
    totals = [
        {"series_id": total.series.id, "source": total.series.dataset, "title": sentences.counted(total.series)}
        | {"derived": total.series.derived, "period": periods.label(total.series.frequency, total.period)}
        | {name: getattr(total, name) for name in ("window", "value", "usual", "year_before", "partial")}
        for total in found.totals
    ]
    return json_response({"sentences": sentences.opening(found), "totals": totals})


@blueprint.get("/series", endpoint="series")
def series_list() -> Response:
    ids = series.search(snapshot(), query(series.SeriesFilter))
    return _long_table(
        series.SeriesRow,
        len(ids),
        lambda offset, limit: series.in_order(snapshot(), ids[offset:][:limit]),
        series.SeriesFilter,
    )


@blueprint.get("/series/<series_id>")
def series_one(series_id: str) -> Response:
    return json_response(series.by_id(snapshot(), [one_series(series_id).id])[series_id])


@blueprint.get("/series/<series_id>/figures", endpoint="figures")
def series_figures(series_id: str) -> Response:
    return table(figures.FigureRow, figures.history(snapshot(), one_series(series_id)))


@blueprint.get("/series/<series_id>/evidence")
def evidence(series_id: str) -> Response:
    subject = one_series(series_id)
    newest_first, thresholds = reversed(figures.history(snapshot(), subject)), site().thresholds(subject)
    return table(figures.EvidenceRow, [row for figure in newest_first for row in figures.evidence(figure, thresholds)])


@blueprint.get("/series/<series_id>/revisions")
def revisions(series_id: str) -> Response:
    return table(figures.RevisionRow, figures.revisions(snapshot(), one_series(series_id)))


@blueprint.get("/series/<series_id>/forecast")
def forecast(series_id: str) -> Response:
    latest = forecasts.latest(snapshot(), [one_series(series_id).id])
    return table(figures.ForecastRow, figures.steps(latest.get(series_id)))


def _surroundings(series_id: str) -> tuple[list[figures.ContextRow], list[figures.ReportRow]]:
    subject = one_series(series_id)
    return figures.surroundings(
        snapshot(), subject, periods.parse(series.by_id(snapshot(), [subject.id])[subject.id].period)
    )


@blueprint.get("/series/<series_id>/context")
def context(series_id: str) -> Response:
    return table(figures.ContextRow, _surroundings(series_id)[0])


@blueprint.get("/series/<series_id>/reports")
def reports(series_id: str) -> Response:
    return table(figures.ReportRow, _surroundings(series_id)[1])


@blueprint.get("/episodes", endpoint="episodes")
def episode_list() -> Response:
    wanted = query(episodes.EpisodeFilter)
    return _long_table(
        episodes.EpisodeRow,
        episodes.count(snapshot(), wanted),
        lambda offset, limit: episodes.search(snapshot(), wanted, site().clock(), offset, limit),
        episodes.EpisodeFilter,
    )


@blueprint.get("/episodes/<episode_id>")
def episode(episode_id: str) -> Response:
    return json_response(one_episode(episode_id))


@blueprint.get("/episodes/<episode_id>/events")
def events(episode_id: str) -> Response:
    return table(episodes.EventRow, episodes.events(snapshot(), one_episode(episode_id).id))


@blueprint.get("/hotspots", endpoint="hotspots")
def hotspot_cells() -> Response:
    chosen = hotspots.chosen()
    cells = [cell for row in (chosen.rows()[0] if chosen else ()) for cell in row.cells]
    return table(hotspots.HotspotCell, cells, hotspots.HotspotChoice)


@blueprint.get("/plans", endpoint="plans")
def plan_steps() -> Response:
    rows = [
        PlanRow(
            planned.name,
            planned.source,
            planned.at_risk,
            planned.plan.occupancy.beds,
            periods.label(planned.plan.frequency, step.period),
            step.q10,
            step.q50,
            step.q90,
            step.chance,
        )
        for planned in plans.latest(snapshot())
        if planned.plan
        for step in planned.plan.occupancy.steps
    ]
    return table(PlanRow, rows)


@blueprint.get("/sources", endpoint="sources")
def source_list() -> Response:
    return table(freshness.SourceStatus, freshness.listing(snapshot(), site().clock()))


@blueprint.get("/sources/<path:name>/rejects")
def rejects(name: str) -> Response:
    return table(RejectRow, [RejectRow(*cell) for cell in sources.rejects(snapshot(), name)])


@blueprint.get("/set-aside", endpoint="dead_letters")
def dead_letter_list() -> Response:
    total = sum(dead_letters.tally(snapshot()).values())

    def read(offset: int, limit: int | None) -> list[dead_letters.DeadLetter]:
        return dead_letters.latest(snapshot(), offset + (limit or total))[offset:]

    return _long_table(dead_letters.DeadLetter, total, read)


@blueprint.get("/messages", endpoint="messages")
def message_list() -> Response:
    total = activity.message_count(snapshot())
    return _long_table(activity.MessageRow, total, lambda *part: activity.recent_messages(snapshot(), *part))


@blueprint.get("/exclusions")
def exclusions() -> Response:
    return table(figures.ExclusionRow, figures.exclusions(snapshot()))


@blueprint.get("/silences")
def silences() -> Response:
    return table(activity.SilenceRow, activity.silences_in_force(snapshot(), site().clock()))


@blueprint.get("/actions")
def actions() -> Response:
    total = activity.action_count(snapshot())
    return _long_table(activity.ActionRow, total, lambda *part: activity.actions(snapshot(), *part))
