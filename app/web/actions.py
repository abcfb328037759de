"""What an analyst can do. Each route takes a form from the page, and the same fields as JSON under /api/v1."""

import getpass
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date, datetime, time
from typing import TypeVar

from flask import Blueprint, abort, flash, redirect, request, session
from flask.typing import ResponseReturnValue
from pydantic import Field

from forenote.actions.analyst import ActionResult, Analyst, StaleError
from forenote.core import periods
from forenote.core.records import Series
from forenote.core.selection import Match
from forenote.core.settings import Settings
from forenote.reports import words
from forenote.reports.language import _
from forenote.store import actions, episodes, messages, silences
from forenote.store.episodes import Episode
from forenote.store.listings import figures
from forenote.web import access
from forenote.web.api import json_response
from forenote.web.arguments import one_series, parsed
from forenote.web.site import site, snapshot

blueprint = Blueprint("actions", __name__)


class ActionForm(Settings):
    author: str = Field("", max_length=64)
    """Only where there are no logins. A login's own name always wins."""
    reason: str = Field("", max_length=actions.LONGEST_REASON)


class _EpisodeForm(ActionForm):
    version: str | None = None
    """The episode's field of that name, as the author saw it."""
    alert: str | None = None
    """The alert that the author saw. If a later one has come since, nothing is done."""


class _FalseAlarmForm(_EpisodeForm):
    leave_out: bool = False


class _SilenceForm(ActionForm):
    until: date
    """The last day, in the monitor's time zone."""
    label: str = ""
    """Widens it to every series of the source that shares this label's value."""


class _PeriodsForm(ActionForm):
    period: str
    to: str = ""
    version: str | None = None


class _ConfirmForm(ActionForm):
    period: str
    value: float | None = None
    """The figure that the author saw. If it has been revised since, nothing is done."""


@dataclass(frozen=True)
class _Silenced(ActionResult):
    id: str


Form = TypeVar("Form", bound=ActionForm)


def usual_author() -> str:
    """The name that the forms offer where there are no logins."""
    try:
        return str(session.get("author") or getpass.getuser())
    except (KeyError, OSError, ImportError):
        return ""


@blueprint.before_request
def analysts_only() -> None:
    if request.method == "POST" and not access.may_act():
        abort(403, _("A viewer's login cannot change anything. Ask an analyst."))


def action(
    on: Blueprint, rule: str, model: type[Form]
) -> Callable[[Callable[[Analyst, str, Form], ActionResult]], Callable[[str], ResponseReturnValue]]:
    """Makes a route of a function that acts, in one transaction, on whatever `key` in the rule names."""

    def route(act: Callable[[Analyst, str, Form], ActionResult]) -> Callable[[str], ResponseReturnValue]:
        @on.post(rule, endpoint=act.__name__)
        def view(key: str) -> ResponseReturnValue:
            form = _given(model)
            with site().store.write() as connection:
                change = act(Analyst(connection, form.author, site().clock(), site().config.runner()), key, form)
            return _done(form, change)

        return view

    return route


@action(blueprint, "/episodes/<key>/acknowledge", _EpisodeForm)
def acknowledge(analyst: Analyst, key: str, form: _EpisodeForm) -> ActionResult:
    return analyst.acknowledge(_as_seen(analyst, key, form), form.reason, form.version)


@action(blueprint, "/episodes/<key>/false-alarm", _FalseAlarmForm)
def false_alarm(analyst: Analyst, key: str, form: _FalseAlarmForm) -> ActionResult:
    return analyst.mark_false_alarm(_as_seen(analyst, key, form), form.reason, form.leave_out, form.version)


@action(blueprint, "/episodes/<key>/undo-false-alarm", _EpisodeForm)
def undo_false_alarm(analyst: Analyst, key: str, form: _EpisodeForm) -> ActionResult:
    return analyst.undo_false_alarm(_as_seen(analyst, key, form), form.reason, form.version)


@action(blueprint, "/series/<key>/leave-out", _PeriodsForm)
def leave_out(analyst: Analyst, key: str, form: _PeriodsForm) -> ActionResult:
    return analyst.leave_out(*_periods(key, form.period, form.to), form.reason, form.version)


@action(blueprint, "/series/<key>/put-back", _PeriodsForm)
def put_back(analyst: Analyst, key: str, form: _PeriodsForm) -> ActionResult:
    return analyst.put_back(*_periods(key, form.period, form.to), form.reason, form.version)


@action(blueprint, "/series/<key>/confirm", _ConfirmForm)
def confirm(analyst: Analyst, key: str, form: _ConfirmForm) -> ActionResult:
    return analyst.confirm(*_periods(key, form.period), form.reason, form.value)


@action(blueprint, "/series/<key>/silence", _SilenceForm)
def silence(analyst: Analyst, key: str, form: _SilenceForm) -> ActionResult:
    labels = dict((series := one_series(key)).labels)
    if form.label and form.label not in labels:
        unknown = _("This series' labels are: %(labels)s.") if labels else _("This series has no labels.")
        abort(400, unknown % {"labels": ", ".join(labels)})
    match = Match.of(
        {"source": series.dataset, form.label: labels[form.label]} if form.label else {"series": series.id}
    )
    until = datetime.combine(form.until, time(23, 59, 59), site().config.zone)
    same = silences.same(analyst.connection, match, until, analyst.now)
    made = silences.add(analyst.connection, match, form.author, form.reason, until, analyst.now)
    day = words.day(form.until)
    if same:
        already = _("%(author)s has already silenced it to the end of %(day)s. Nothing has changed.")
        return _Silenced(False, already % {"author": same.author, "day": day}, made.id)
    return _Silenced(True, _("Silenced to the end of %(day)s.") % {"day": day}, made.id)


@action(blueprint, "/silences/<key>/lift", ActionForm)
def lift(analyst: Analyst, key: str, form: ActionForm) -> ActionResult:
    if silences.lift(analyst.connection, key, form.author, analyst.now):
        return ActionResult(True, _("The silence is lifted."))
    return ActionResult(False, _("It is lifted already. Nothing has changed."))


@action(blueprint, "/messages/<key>/approve", ActionForm)
def approve(analyst: Analyst, key: str, form: ActionForm) -> ActionResult:
    if messages.approve(analyst.connection, key, form.author, analyst.now):
        return ActionResult(True, _("Approved. It goes out with the monitor's next round."))
    return ActionResult(False, _("It is approved already. Nothing has changed."))


@action(blueprint, "/messages/<key>/decline", ActionForm)
def decline(analyst: Analyst, key: str, form: ActionForm) -> ActionResult:
    if messages.decline(analyst.connection, key, form.author, form.reason, analyst.now):
        return ActionResult(True, _("Declined. It will not be sent."))
    return ActionResult(False, _("It is declined already. Nothing has changed."))


def _given(model: type[Form]) -> Form:
    """The request's fields, with its author."""
    fields: object
    if not access.wants_data():
        fields = {key: value for key, value in request.form.items() if key not in ("token", "next")}
    elif not isinstance(fields := request.get_json(silent=True), dict):
        abort(400, 'Send the fields as one JSON object, such as {"reason": "Called the office"}.')
    form = parsed(model, fields)
    return form.model_copy(update={"author": user.name}) if (user := access.user()) else form


def _done(form: ActionForm, change: ActionResult) -> ResponseReturnValue:
    """The answer to a program, or the way back to the page that held the form."""
    if access.wants_data():
        return json_response(change)
    session["author"] = form.author
    # The message travels in a cookie, which browsers drop if it is too large.
    flash(change.message[:1500] + "…" * (len(change.message) > 1500), "done" if change.changed else "unchanged")
    return redirect(access.local_path(request.form.get("next")), 303)


def _periods(series_id: str, first: str, last: str = "") -> tuple[Series, list[int]]:
    series = one_series(series_id)
    stored = [row.period for row in figures.history(snapshot(), series)]
    first, last = sorted([first, last or first])
    if not {first, last} <= set(stored):
        example = periods.label(series.frequency, periods.parse("2024-03-04"))
        abort(400, _("This series has no figure for that period. Write it as %(example)s.") % {"example": example})
    return series, [periods.parse(period) for period in stored if first <= period <= last]


def _as_seen(analyst: Analyst, episode_id: str, form: _EpisodeForm) -> Episode:
    found = episodes.by_ids(analyst.connection, [episode_id]) or abort(404, _("There is no such episode."))
    if form.alert not in (None, found[episode_id].alert.id):
        raise StaleError(_("This episode has changed since you saw it, so nothing was done."))
    return found[episode_id]
