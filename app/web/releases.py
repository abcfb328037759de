"""Held and stored releases: what each changes, and an analyst's decision on it. The API has the same under /api/v1."""

from flask import Blueprint, abort, request
from flask.typing import ResponseReturnValue
from pydantic import Field

from forenote.actions.analyst import ActionResult, Analyst
from forenote.actions.releases import finding
from forenote.actions.releases.deciding import ReleaseReview
from forenote.actions.releases.preview import preview
from forenote.core.errors import ForenoteError
from forenote.reports.language import _
from forenote.store import record, release_log
from forenote.web import access, pages
from forenote.web.actions import ActionForm, action, analysts_only
from forenote.web.api import download, json_response
from forenote.web.site import site, snapshot

blueprint = Blueprint("releases", __name__)
blueprint.before_request(analysts_only)

_ROWS = 100


class _RenameForm(ActionForm):
    old: str = Field("", max_length=1000)
    new: str = Field("", max_length=1000)
    """Without both, the renames that the figures suggest."""


@blueprint.get("/releases")
def listing() -> ResponseReturnValue:
    source = request.args.get("source") or None
    waiting, stored = release_log.held(snapshot(), source), record.stored_releases(snapshot(), source, _ROWS)
    if access.wants_data():
        return json_response({"held": list(map(finding.as_hold, waiting)), "stored": stored})
    return pages.show("releases.html", waiting=waiting, stored=stored, earlier=release_log.decided(snapshot(), source))


@blueprint.get("/releases/<key>")
def release(key: str) -> ResponseReturnValue:
    try:
        found = finding.find(snapshot(), key)
    except ForenoteError:
        abort(404, _("There is no such release."))
    foreseen = preview(snapshot(), found, site().config)
    if foreseen and request.args.get("format") == "csv":
        return download("differences", foreseen.differences.table())
    rows, total = (list(foreseen.differences.rows(_ROWS)), len(foreseen.differences.after)) if foreseen else ([], 0)
    effects = foreseen.effects if foreseen else {}
    if access.wants_data():
        totals = {name: [row._asdict() for row in effect.latest] for name, effect in effects.items()}
        listed = [row._asdict() for row in rows]
        return json_response({"release": found.plain(), "total": total, "rows": listed, "totals": totals})
    return pages.show(
        "release.html",
        found=found,
        release=found.release,
        preview=foreseen,
        effects=effects,
        rows=rows,
        total=total,
        decisions=finding.history(snapshot(), found),
    )


@action(blueprint, "/releases/<key>/accept", ActionForm)
def accept(analyst: Analyst, key: str, form: ActionForm) -> ActionResult:
    return _review(analyst, form).accept(key)


@action(blueprint, "/releases/<key>/discard", ActionForm)
def discard(analyst: Analyst, key: str, form: ActionForm) -> ActionResult:
    return _review(analyst, form).discard(key)


@action(blueprint, "/releases/<key>/rename", _RenameForm)
def rename(analyst: Analyst, key: str, form: _RenameForm) -> ActionResult:
    return _review(analyst, form).rename(key, {form.old: form.new} if form.old or form.new else {})


@action(blueprint, "/releases/<key>/undo", ActionForm)
def undo(analyst: Analyst, key: str, form: ActionForm) -> ActionResult:
    return _review(analyst, form).undo(key)


def _review(analyst: Analyst, form: ActionForm) -> ReleaseReview:
    return ReleaseReview(analyst.connection, site().config, form.author, form.reason, analyst.now)
