"""Held and stored releases: what each changes, and an analyst's decision on it. The API has the same under /api/v1."""

from flask import Blueprint, abort, request
from flask.typing import ResponseReturnValue
from pydantic import Field

from forenote import release_actions
from forenote.analyst import ActionResult, Analyst
from forenote.core.errors import ForenoteError
from forenote.release_actions import Decider
from forenote.store import actions, holds, record
from forenote.store.holds import Hold
from forenote.web import access, pages
from forenote.web.actions import ActionForm, action, analysts_only
from forenote.web.api import download, json_response
from forenote.web.site import site, snapshot

blueprint = Blueprint("releases", __name__)
blueprint.before_request(analysts_only)

_ROWS = 100
_LARGEST_SHOWN = 200_000
"""The differences of a stored release with more figures take too long for a page."""


class _RenameForm(ActionForm):
    old: str = Field("", max_length=1000)
    new: str = Field("", max_length=1000)
    """Without both, the renames that the figures suggest."""


@blueprint.get("/releases")
def listing() -> ResponseReturnValue:
    source = request.args.get("source") or None
    found = {"waiting": holds.standing(snapshot(), source), "stored": record.stored_releases(snapshot(), source, _ROWS)}
    if access.wants_data():
        return json_response({"held": found["waiting"], "stored": found["stored"]})
    earlier = [one for one in holds.decided(snapshot()) if source in (None, one.source)]
    return pages.show("releases.html", earlier=earlier, **found)


@blueprint.get("/releases/<key>")
def release(key: str) -> ResponseReturnValue:
    try:
        found = release_actions.find(snapshot(), key)
    except ForenoteError:
        abort(404, "There is no such release.")
    large = not isinstance(found, Hold) and found.added + found.revised > _LARGEST_SHOWN
    differences = None if large else release_actions.differences(snapshot(), found, site().config)
    if differences and request.args.get("format") == "csv":
        return download("differences", differences.table())
    rows, total = (list(differences.rows(_ROWS)), len(differences.after)) if differences else ([], 0)
    if access.wants_data():
        return json_response({"release": found, "total": total, "rows": [row._asdict() for row in rows]})
    return pages.show(
        "release.html",
        release=found,
        is_hold=isinstance(found, Hold),
        summary=differences.summary if differences else "",
        rows=rows,
        total=total,
        large=large,
        decisions=actions.on(snapshot(), [found.id]),
    )


@action(blueprint, "/releases/<key>/accept", ActionForm)
def accept(analyst: Analyst, key: str, form: ActionForm) -> ActionResult:
    return _decider(analyst, form).accept(key)


@action(blueprint, "/releases/<key>/discard", ActionForm)
def discard(analyst: Analyst, key: str, form: ActionForm) -> ActionResult:
    return _decider(analyst, form).discard(key)


@action(blueprint, "/releases/<key>/rename", _RenameForm)
def rename(analyst: Analyst, key: str, form: _RenameForm) -> ActionResult:
    return _decider(analyst, form).rename(key, {form.old: form.new} if form.old or form.new else {})


@action(blueprint, "/releases/<key>/undo", ActionForm)
def undo(analyst: Analyst, key: str, form: ActionForm) -> ActionResult:
    return _decider(analyst, form).undo(key)


def _decider(analyst: Analyst, form: ActionForm) -> Decider:
    return Decider(analyst.connection, site().config, form.author, form.reason, analyst.now)
