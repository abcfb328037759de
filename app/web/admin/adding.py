"""Adding a source, and uploading its later releases. Nothing is written before the source has been read."""

import json
from dataclasses import dataclass, field
from typing import Any

from flask import Blueprint, abort, current_app, redirect, request, url_for
from flask.typing import ResponseReturnValue

from forenote.core.errors import ForenoteError, SettingsError
from forenote.ingest.reading import Reading
from forenote.ingest.sources.registry import source_class
from forenote.ingest.tables.options import TableOptions
from forenote.reports.language import _
from forenote.settings import document, new_sources, preset_words, questions
from forenote.settings.config import Config
from forenote.settings.document import Table
from forenote.settings.private_files import write_whole
from forenote.store import actions
from forenote.store.actions import Verb
from forenote.web.admin import uploads
from forenote.web.admin.blocks import FieldError
from forenote.web.admin.editing import admit_administrators, editor, page, refusal, saved
from forenote.web.admin.sections import SOURCES
from forenote.web.admin.understanding import OPTIONS, in_page_words, totals
from forenote.web.admin.uploads import Drafts
from forenote.web.site import site

blueprint = Blueprint("adding", __name__, url_prefix="/settings/add")
blueprint.before_request(admit_administrators)
blueprint.record(lambda state: state.app.extensions.update(drafts=Drafts()))

_FORM_BYTES = 10_000
"""What an upload's request holds besides the file."""


@dataclass(frozen=True)
class _Candidate:
    """A source that is being looked at."""

    carried: dict[str, str]
    """The fields that name it again when its form comes back."""
    table: Table
    comment: str = ""
    replaces: int | None = None
    """For a later upload, the place of its source among the blocks."""
    options: Table = field(default_factory=dict)
    """And how that source is read."""

    @property
    def is_file(self) -> bool:
        return "public" not in self.carried


def allow_uploads() -> None:
    """It must run before anything reads the form."""
    if request.endpoint == "adding.upload":
        request.max_content_length = uploads.LARGEST + _FORM_BYTES
        if (request.content_length or 0) > request.max_content_length:
            advice = _("That file is larger than %(limit)s MB. Put it in an allowed folder, and add it by its path.")
            abort(400, advice % {"limit": uploads.LARGEST_MB})


@blueprint.get("")
def choose() -> str:
    return _choices()


@blueprint.post("/upload")
def upload() -> ResponseReturnValue:
    try:
        draft = _drafts().add(request.files.get("file") or abort(400, _("Choose a file first.")))
    except SettingsError as error:
        return _choices(**refusal(error)), 400
    return _review({"draft": draft, "later": request.form.get("later", "")})


@blueprint.post("/review")
def review() -> ResponseReturnValue:
    if request.form.get("do") == "cancel":
        _drafts().drop(request.form.get("draft", ""))
        return redirect(url_for("admin.home"), 303)
    return _review({key: request.form[key] for key in ("draft", "later", "path", "public") if key in request.form})


def _drafts() -> Drafts:
    drafts: Drafts = current_app.extensions["drafts"]
    return drafts


def _choices(**more: Any) -> str:
    config = site().config
    return page(
        "add.html",
        later=request.values.get("later", ""),
        largest=uploads.LARGEST_MB,
        folders=uploads.allowed_folders(config),
        files=uploads.allowed_files(config),
        public=new_sources.public_sources(),
        described=preset_words.in_language,
        **more,
    )


def _candidate(carried: dict[str, str], config: Config) -> _Candidate:
    taken = [source.name for source in config.sources]
    if "public" in carried:
        found = next((own for own in new_sources.public_sources() if own.key == carried["public"]), None) or abort(404)
        name = new_sources.free_name(found.table["name"], taken)
        return _Candidate({"public": found.key}, found.table | {"name": name}, found.about)
    if "draft" not in carried:
        path = uploads.allowed_path(carried.get("path", ""), config)
        return _Candidate({"path": path}, {"name": new_sources.name_of_file(path, taken), "kind": "file", "path": path})
    path = str(_drafts().path(carried["draft"]))
    if not carried.get("later"):
        return _Candidate(carried, {"name": new_sources.name_of_file(path, taken), "kind": "file", "path": path})
    for index, table in SOURCES.blocks(config).items():
        if table["name"] == carried["later"] and uploads.is_upload(table, config):
            return _Candidate(carried, {"name": table["name"], "kind": "file", "path": path}, "", index, _own(table))
    raise SettingsError(_("That source is not one that was uploaded."))


def _own(table: Table) -> Table:
    return {key: value for key, value in table.items() if key in TableOptions.model_fields}


def _sent_options(name: str) -> Table:
    """Only table options pass, so a form cannot slip in a path or any other key."""
    try:
        given = json.loads(request.form.get(name, "{}"))
    except ValueError:
        abort(400)
    return given if isinstance(given, dict) and given == _own(given) else abort(400)


def _review(carried: dict[str, str]) -> ResponseReturnValue:
    config = site().config
    try:
        candidate = _candidate(carried, config)
    except ForenoteError as error:
        return _choices(**refusal(error)), 400
    options, more = candidate.options, dict[str, Any]()
    named = {key: request.form.get(key, candidate.table.get(key, "")).strip() for key in ("name", "credit")}
    typed, outcome = None, None
    try:
        if candidate.is_file and "options" in request.form:
            OPTIONS.validated(sent := _sent_options("options"))
            options, typed = sent, request.form.to_dict(flat=False)
            changes = OPTIONS.changes(typed, options, config) | _sent_options("answer")
            OPTIONS.validated(wanted := document.merged(options, changes))
            options, typed = wanted, None
            # What is saved is what was seen. An option that was changed meanwhile is shown first.
            more["changed"] = bool(changes)
        if options.get("count_rows") and "draft" in carried:
            raise FieldError("count_rows", _("an upload is kept, so add a list of cases by its path instead"))
        outcome = new_sources.trial(candidate.table | options, config.folder, site().clock(), config.zone)
        if isinstance(outcome, Reading) and request.form.get("do") == "save" and not more.get("changed"):
            return _save(candidate, candidate.table | options, named, config)
    except ForenoteError as error:
        more |= refusal(error)
    if isinstance(outcome, Reading):
        more |= {"reading": outcome, "totals": totals(outcome.observations, config.rollups)}
    elif outcome:
        more |= {"question": outcome, "answers": [own for own in outcome.answers if options | own != options]}
    shown = page(
        "review.html",
        candidate=candidate,
        named=named,
        options=options,
        controls=OPTIONS.controls(config),
        typed=typed or OPTIONS.typed(options, config),
        caption=questions.caption,
        in_page_words=in_page_words,
        described=preset_words.in_language,
        **more,
    )
    return shown, 400 if "problem" in more else 200


def _save(candidate: _Candidate, table: Table, named: dict[str, str], config: Config) -> ResponseReturnValue:
    shown, draft = request.form.get("version", ""), candidate.carried.get("draft")
    if draft and (index := candidate.replaces) is not None:
        _replace(index, draft, table, config)
        return saved(_("Uploaded. Within a minute it is checked like any other release, and shows under Releases."))
    table, files = table | {key: text or None for key, text in named.items()}, {}
    SOURCES.validated(table | named, source_class(table["kind"]))
    if draft:
        table["path"] = uploads.place_for(_drafts().path(draft))
        files[config.folder / table["path"]] = _drafts().path(draft).read_bytes()
    editor().save(shown, lambda text: document.added(text, "source", table, candidate.comment), files)
    _drafts().drop(draft or "")
    return saved(_("Added. Its figures are being loaded, and their history sends no old alerts."))


def _replace(index: int, draft: str, table: Table, config: Config) -> None:
    old, changing, path = SOURCES.blocks(config)[index], editor(), _drafts().path(draft)
    keys = {key: table.get(key) for key in TableOptions.model_fields if table.get(key) != old.get(key)}
    shown = request.form.get("version", "")
    changing.save(shown, lambda text: document.changed(text, "source", index, keys) if keys else text)
    with changing.store.write() as connection:
        about = f"{old['name']}: {path.name}"
        actions.record(connection, Verb.UPLOADED, old["name"], changing.author, "", changing.now, about)
        write_whole(config.folder / old["path"], path.read_bytes())
    _drafts().drop(draft)
