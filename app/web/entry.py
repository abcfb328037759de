"""The form in which a post types or pastes its counts."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from flask import Blueprint, abort, flash, redirect, request, session, url_for
from flask.typing import ResponseReturnValue

from forenote.actions import entering
from forenote.actions.analyst import ActionResult
from forenote.actions.entering import HandEntry
from forenote.actions.releases.deciding import ReleaseReview
from forenote.actions.releases.finding import Found, figures_of, find, was_restated
from forenote.core import periods
from forenote.core.errors import InputError
from forenote.core.records import Series, Status
from forenote.ingest.sources.entry import Cells, EntrySource, typed_figure
from forenote.ingest.sources.pasted import LEAVE_OUT, UNLABELLED, read_pasted
from forenote.ingest.tables.dates import YEARS
from forenote.reports.language import _
from forenote.reports.phrases import said
from forenote.store import Connection, actions, figures, release_log
from forenote.store.listings.figures import partial_periods
from forenote.store.release_log import ReleaseState
from forenote.web import access, pages
from forenote.web.actions import usual_author
from forenote.web.site import site, snapshot

blueprint = Blueprint("entry", __name__)

_LISTED = 8
_SHOWN_FIGURES = 300


@dataclass(frozen=True)
class _Sheet:
    """What one login may enter for one source and period."""

    source: EntrySource
    allowed: Sequence[Series]
    period: int
    today: int

    @property
    def running(self) -> int:
        """The period that is not over."""
        return self.source.period_of(self.today)

    @property
    def last_ended(self) -> int:
        return periods.after(self.source.frequency, self.running, -1)

    @property
    def address(self) -> str:
        return url_for("entry.home", source=self.source.name, period=periods.to_date(self.period))


@blueprint.app_template_global()
def entry_sources() -> dict[str, tuple[EntrySource, list[Series]]]:
    """The sources that this login may enter counts for, each with its series."""
    user = access.user()
    match = user.match if user else None
    if match is None and not access.may_act():
        return {}
    found = {source.name: (source, list(filter(match, source.series))) for source in _sources()}
    return {name: pair for name, pair in found.items() if pair[1]}


@blueprint.app_template_global()
def unfinished_entries() -> list[tuple[EntrySource, list[int]]]:
    """By source, the periods that are over and still have figures that were entered "so far"."""
    own = entry_sources() if access.confined_to() else {source.name: (source, source.series) for source in _sources()}
    found = []
    for source, allowed in own.values():
        ids = (series.id for series in entering.as_stored(snapshot(), site().config, allowed).values())
        found.append((source, partial_periods(snapshot(), ids, source.period_of(_today()))))
    return [pair for pair in found if pair[1]]


@blueprint.get("/entry")
def home() -> str:
    return _page(_sheet())


@blueprint.post("/entry")
def submit() -> ResponseReturnValue:
    sheet, text, faults, pasted = _sheet(), request.form.get("pasted"), dict[str, str](), None
    try:
        if text is not None:
            answers = {name.removeprefix("choice-"): answer for name, answer in request.form.items()}
            pasted = read_pasted(text, sheet.source, sheet.allowed, sheet.period, sheet.today, answers)
        cells = pasted.cells if pasted else _typed(sheet, faults)
    except InputError as error:
        return _page(sheet, faults, problem=said(error.args[0])), 400
    if not cells:
        return _page(sheet, pasted=pasted)
    with site().store.write() as connection:
        entry = HandEntry(connection, site().config, sheet.source, cells, site().clock())
        # A pasted table is always shown as it was understood.
        unsure = entry.figures if pasted else entry.questions
        result = None if unsure and request.form.get("confirmed") != entry.key else entry.store(_author())
    if result is None:
        asked = sorted(unsure, key=lambda figure: not figure.question)
        return _page(sheet, pasted=pasted, asked=asked, entry=entry, shown=_SHOWN_FIGURES)
    session["author"] = _author()
    flash(result.message, "done" if result.changed else "unchanged")
    return redirect(sheet.address, 303)


@blueprint.post("/entry/<key>/undo")
def undo(key: str) -> ResponseReturnValue:
    sheet, author = _sheet(), _author()
    own = {entry.subject: entry for entry in actions.entries(snapshot(), sheet.source.name, author, _LISTED)}
    if key not in own or not _within(snapshot(), find(snapshot(), key), sheet):
        abort(403, _("You can undo only your own latest entries. Ask an analyst."))
    if request.form.get("confirmed") != key:
        return _page(sheet, undoing=own[key])
    with site().store.write() as connection:
        found = find(connection, key)
        decider = ReleaseReview(connection, site().config, author, "", site().clock(), notify=False)
        if found.state not in (ReleaseState.HELD, ReleaseState.ACCEPTED):
            result = ActionResult(False, _("That entry does not count. Nothing has changed."))
        else:
            result = decider.discard(key) if found.state is ReleaseState.HELD else decider.undo(key)
    # The analyst's message tells of alerts, which are not for a post to see.
    flash(_("Undone.") if result.changed else result.message, "done" if result.changed else "unchanged")
    return redirect(sheet.address, 303)


def _sources() -> list[EntrySource]:
    return [source for source in site().config.sources if isinstance(source, EntrySource)]


def _today() -> int:
    return periods.from_date(site().clock().astimezone(site().config.zone).date())


def _sheet() -> _Sheet:
    if not (offered := entry_sources()):
        abort(403, _("The settings allow this login no series to enter counts for."))
    name = request.args.get("source") or next(iter(offered))
    source, allowed = offered.get(name) or abort(403, _("This login cannot enter counts for that source."))
    today = _today()
    period = periods.after(source.frequency, source.period_of(today), -1)
    if asked := request.args.get("period"):
        try:
            period = source.period_of(_day(asked, today))
        except InputError as error:
            if request.method == "POST":
                raise
            flash(said(error), "refused")
    return _Sheet(source, allowed, period, today)


def _day(text: str, today: int) -> int:
    try:
        day = periods.parse(text)
    except ValueError:
        raise InputError(_("Write the date as 2024-03-04.")) from None
    if day > today or periods.to_date(day).year not in YEARS:
        raise InputError(_("Choose a date from %(year)s up to today.") % {"year": min(YEARS)})
    return day


def _author() -> str:
    user = access.user()
    return user.name if user else " ".join(request.form.get("author", usual_author()).split())


def _typed(sheet: _Sheet, faults: dict[str, str]) -> Cells:
    """Only the fields that the author changed, so that an old tab does not undo a colleague's correction."""
    sent = {name.removeprefix("count-") for name in request.form if name.startswith("count-")}
    if sent - {series.key for series in sheet.allowed}:
        abort(403, _("This login cannot enter counts for that series, so nothing was stored."))
    cells = Cells()
    for series in (series for series in sheet.allowed if series.key in sent):
        if (text := request.form[f"count-{series.key}"].strip()) != request.form.get(f"was-{series.key}", ""):
            try:
                cells[series, sheet.period] = typed_figure(text, series.measure) if text else math.nan
            except ValueError as error:
                advice = said(error.args[0])
                faults[series.key] = advice[:1].upper() + advice[1:]
    if faults or not cells:
        raise InputError(_("Some fields hold no count.") if faults else _("No figure was typed or changed."))
    return cells


def _within(connection: Connection, found: Found, sheet: _Sheet) -> bool:
    """Whether the login may still enter every series of the release. Its settings may have changed since."""
    allowed = {series.id for series in entering.as_stored(connection, site().config, sheet.allowed).values()}
    return set(figures_of(connection, found.release).ids) <= allowed


def _fate(connection: Connection, key: str) -> str:
    """What became of an entry, as a state of its release."""
    found = find(connection, key)
    return ReleaseState.UNDONE if was_restated(connection, found.release) else found.state


def _page(sheet: _Sheet, faults: Mapping[str, str] | None = None, **more: object) -> str:
    connection, source = snapshot(), sheet.source
    stored = entering.as_stored(connection, site().config, sheet.allowed)
    before = periods.after(source.frequency, sheet.period, -1)
    known = figures.as_of(connection, list(stored.values()), since=before, until=sheet.period)
    cells = {
        (known.series[row].id, period): (f"{value:.10g}", status == Status.PARTIAL)
        for row, period, value, status in zip(known.row, known.period, known.value, known.status, strict=True)
        if not math.isnan(value)
    }
    varying = {column for series in stored for column in dict({*series.labels} - {*sheet.allowed[0].labels})}
    fields = []
    for series, filed in stored.items():
        value, partial = cells.get((filed.id, sheet.period), ("", False))
        fields.append(
            {
                "key": series.key,
                "title": " · ".join(text for column, text in series.labels if column in varying) or source.indicator,
                "value": value,
                "partial": partial,
                "before": cells.get((filed.id, before), ("",))[0],
            }
        )
    own, ids = actions.entries(connection, source.name, _author(), _LISTED), {series.id for series in stored.values()}
    held = (figures_of(connection, hold) for hold in release_log.held(connection, source.name))
    return pages.show(
        "entry.html",
        about=[source.name],
        sheet=sheet,
        shared=[text for column, text in sheet.allowed[0].labels if column not in varying],
        before=before,
        following=periods.after(source.frequency, sheet.period),
        fields=fields,
        faults=faults or {},
        answers={LEAVE_OUT: _("Leave it out"), UNLABELLED: _("The counts to enter")},
        entries=own,
        fates={entry.subject: _fate(connection, entry.subject) for entry in own},
        waiting=sum(table.series[row].id in ids for table in held for row in table.row),
        **more,
    )
