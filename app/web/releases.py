"""Held and stored releases: what each changes, and an analyst's decision on it. The API has the same under /api/v1."""

from collections.abc import Callable

from flask import Blueprint, Response, abort, request
from flask.typing import ResponseReturnValue
from pydantic import Field

from forenote import release_actions
from forenote.analyst import ActionResult
from forenote.core.errors import ForenoteError
from forenote.release_actions import Decider
from forenote.reports.files import csv_bytes
from forenote.store import actions as audit
from forenote.store import holds, record
from forenote.store.holds import Hold
from forenote.web import access, actions, pages
from forenote.web.api import json_response
from forenote.web.site import site, snapshot

blueprint = Blueprint("releases", __name__)
blueprint.before_request(actions.analysts_only)

_ROWS = 100
_LARGEST_SHOWN = 200_000
"""The differences of a stored release with more figures take too long for a page."""


class _RenameForm(actions.ActionForm):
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
        response = Response(csv_bytes(differences.table()), mimetype="text/csv")
        response.headers.set("Content-Disposition", "attachment", filename="forenote-differences.csv")
        return response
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
        decisions=audit.on(snapshot(), [found.id]),
    )


@blueprint.post("/releases/<key>/accept")
def accept(key: str) -> ResponseReturnValue:
    return _decide(actions.given(actions.ActionForm), lambda decider: decider.accept(key))


@blueprint.post("/releases/<key>/discard")
def discard(key: str) -> ResponseReturnValue:
    return _decide(actions.given(actions.ActionForm), lambda decider: decider.discard(key))


@blueprint.post("/releases/<key>/rename")
def rename(key: str) -> ResponseReturnValue:
    form = actions.given(_RenameForm)
    return _decide(form, lambda decider: decider.rename(key, {form.old: form.new} if form.old or form.new else {}))


@blueprint.post("/releases/<key>/undo")
def undo(key: str) -> ResponseReturnValue:
    return _decide(actions.given(actions.ActionForm), lambda decider: decider.undo(key))


def _decide(form: actions.ActionForm, act: Callable[[Decider], ActionResult]) -> ResponseReturnValue:
    with site().store.write() as connection:
        change = act(Decider(connection, site().config, form.author, form.reason, site().clock()))
    return actions.done(form, change)
