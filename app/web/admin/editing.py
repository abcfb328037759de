"""The list of the settings, and the one page that edits any section of them."""

from collections import defaultdict
from typing import Any

from flask import Blueprint, abort, current_app, flash, redirect, request, session, url_for
from flask.typing import ResponseReturnValue

from forenote.actions import configuring
from forenote.actions.configuring import SettingsEditor
from forenote.core.errors import ForenoteError
from forenote.core.records import Series
from forenote.core.selection import Match
from forenote.reports.language import _
from forenote.settings.document import Table
from forenote.store import actions, series
from forenote.web import access
from forenote.web.admin import uploads
from forenote.web.admin.blocks import FieldError, Section
from forenote.web.admin.controls import Typed
from forenote.web.admin.sections import CHAPTERS, SECTIONS
from forenote.web.pages import show
from forenote.web.site import site, snapshot

blueprint = Blueprint("admin", __name__, url_prefix="/settings")
blueprint.record(lambda state: state.app.extensions.update(typed_secrets={}))

_EDITS_LISTED = 10


@blueprint.before_request
def admit_administrators() -> None:
    if not ((user := access.user()) and user.is_admin):
        abort(403, _("Only an administrator can open the settings."))
    if request.method == "POST":
        site().live.refresh(at_once=True)
        if cause := configuring.hindrance(site().live):
            abort(403, cause)


def editor() -> SettingsEditor:
    user = access.user()
    assert user
    return SettingsEditor(site().live, site().store, user.name, site().clock())


def page(template: str, **values: Any) -> str:
    shown = request.form.get("version") or configuring.version(site().config)
    return show(f"admin/{template}", version=shown, hindrance=configuring.hindrance(site().live), **values)


def saved(message: str, anchor: str | None = None) -> ResponseReturnValue:
    flash(message, "done")
    return redirect(url_for("admin.home", _anchor=anchor), 303)


def refusal(error: ForenoteError) -> dict[str, str]:
    """For a form's template: what is wrong, and with which control."""
    return {"problem": str(error), "faulty": error.key if isinstance(error, FieldError) else ""}


@blueprint.get("")
def home() -> str:
    config = site().config
    edits = actions.settings_edits(snapshot(), _EDITS_LISTED)
    is_ready = bool((config.sources or config.kafka) and config.channels)
    # The first steps are shown once more when they are done, since the last of them is the overview.
    guiding, session["guiding"] = session.get("guiding") or not is_ready, not is_ready
    return page(
        "home.html",
        is_ready=is_ready,
        guiding=guiding,
        config=config,
        chapters=CHAPTERS,
        is_upload=uploads.is_upload,
        edits=edits,
        reversible=[edit for edit in edits if configuring.can_take_back(config, edit)],
        awaiting_restart=site().live.awaiting_restart,
    )


@blueprint.post("/changes/<key>/take-back")
def take_back(key: str) -> ResponseReturnValue:
    editor().take_back(request.form.get("version", ""), key)
    return saved(_("The change was taken back."))


@blueprint.route("/<name>/new", methods=["GET", "POST"], defaults={"index": None})
@blueprint.route("/<name>/<int:index>", methods=["GET", "POST"])
def form(name: str, index: int | None) -> ResponseReturnValue:
    config, section = site().config, SECTIONS.get(name) or abort(404)
    if request.method == "POST" and request.form.get("version") != configuring.version(config):
        abort(409, _("The settings have changed since this page was loaded. Open it again."))
    if not (section.adding if index is None else index in section.blocks(config)):
        abort(404)
    table = None if index is None else section.blocks(config)[index]
    if request.method != "POST":
        return _form(section, table, section.typed(table, config))
    typed, shown, wanted = request.form.to_dict(flat=False), request.form["version"], request.form.get("do")
    typed |= _held_secrets(section, typed)
    try:
        if wanted == "remove" and index is not None and not section.single:
            editor().save(shown, lambda text: section.without(text, index))
            return saved(_("Removed. You can take that back at the end of this page."))
        edit = section.edit(section.changes(typed, table, config), table, config)
        if wanted == "try" and section.trying:
            return _form(section, table, typed, **section.try_out(edit, table, config))
        changed = editor().save(shown, lambda text: section.applied(text, index, edit), edit.files)
    except ForenoteError as error:
        return _form(section, table, typed, **refusal(error)), 400
    current_app.extensions["typed_secrets"].pop(editor().author, None)
    _doubt_match(edit.keys)
    return saved(_("Saved. It takes effect within seconds.") if changed else _("Nothing was changed."))


def _held_secrets(section: Section, typed: Typed) -> dict[str, list[str]]:
    """A secret is never sent back to the browser. It waits here between a test and Save, if no other field changes."""
    held, controls = current_app.extensions["typed_secrets"], section.controls(site().config)
    secrets = {
        own.key: list(typed[own.key]) for own in controls if own.kind == "secret" and any(typed.get(own.key, ()))
    }
    others = [request.path, typed["version"], *(typed.get(own.key) for own in controls if own.kind != "secret")]
    earlier, kept = held.get(editor().author, (None, {}))
    held[editor().author] = others, (secrets := secrets or (kept if earlier == others else {}))
    return secrets


def _form(section: Section, table: Table | None, typed: Typed, **more: Any) -> str:
    config = site().config
    controls = section.controls(config)
    fixed = [control for control in controls if control.field.fixed and table is not None]
    values = section.values(table, config)
    return page(
        "form.html",
        section=section,
        is_new=table is None,
        controls=[control for control in controls if control not in fixed],
        fixed=[(control.field.caption, control.words(values[control.key])) for control in fixed],
        typed=typed,
        labels=_labels() if any(control.key in ("match", "label") for control in controls) else {},
        **more,
    )


def _known_series() -> list[Series]:
    return [*series.find(snapshot()), *(own for source in site().config.sources for own in source.declared())]


def _labels() -> dict[str, list[str]]:
    found = defaultdict(set)
    for known in _known_series():
        for label, value in () if known.derived else (("source", known.dataset), *known.labels):
            found[label].add(value)
    return {label: sorted(values) for label, values in found.items()}


def _doubt_match(keys: Table) -> None:
    """A mistyped label is valid, and would silently take nothing."""
    if keys.get("match") and (known := _known_series()) and not any(map(match := Match.of(keys["match"]), known)):
        flash(_("No series matches it so far: %(why)s") % {"why": match.why_none(known)}, "doubt")
