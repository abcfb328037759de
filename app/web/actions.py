"""What an analyst can do. Each route takes a form from the page, and the same fields as JSON under /api/v1."""

import getpass
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, datetime, time
from typing import TypeVar

from flask import Blueprint, abort, flash, redirect, request, session
from flask.typing import ResponseReturnValue
from pydantic import Field

from forenote.analyst import ActionResult, Analyst, StaleError, unchanged
from forenote.core import periods
from forenote.core.records import Series
from forenote.core.selection import Match
from forenote.core.settings import Settings
from forenote.reports import words
from forenote.store import actions, current, messages, silences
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
        abort(403, "A viewer's login cannot change anything. Ask an analyst.")


@blueprint.post("/episodes/<episode_id>/acknowledge")
def acknowledge(episode_id: str) -> ResponseReturnValue:
    form = given(_EpisodeForm)
    with _analyst(form) as analyst:
        change = analyst.acknowledge(_as_seen(analyst, episode_id, form), form.reason, form.version)
    return done(form, change)


@blueprint.post("/episodes/<episode_id>/false-alarm")
def false_alarm(episode_id: str) -> ResponseReturnValue:
    form = given(_FalseAlarmForm)
    with _analyst(form) as analyst:
        episode = _as_seen(analyst, episode_id, form)
        change = analyst.mark_false_alarm(episode, form.reason, form.leave_out, form.version)
    return done(form, change)


@blueprint.post("/episodes/<episode_id>/undo-false-alarm")
def undo_false_alarm(episode_id: str) -> ResponseReturnValue:
    form = given(_EpisodeForm)
    with _analyst(form) as analyst:
        change = analyst.undo_false_alarm(_as_seen(analyst, episode_id, form), form.reason, form.version)
    return done(form, change)


@blueprint.post("/series/<series_id>/leave-out")
def leave_out(series_id: str) -> ResponseReturnValue:
    form, one = given(_PeriodsForm), one_series(series_id)
    chosen = _periods(one, form.period, form.to)
    with _analyst(form) as analyst:
        change = analyst.leave_out(one, chosen, form.reason, form.version)
    return done(form, change)


@blueprint.post("/series/<series_id>/put-back")
def put_back(series_id: str) -> ResponseReturnValue:
    form, one = given(_PeriodsForm), one_series(series_id)
    chosen = _periods(one, form.period, form.to)
    with _analyst(form) as analyst:
        change = analyst.put_back(one, chosen, form.reason, form.version)
    return done(form, change)


@blueprint.post("/series/<series_id>/confirm")
def confirm(series_id: str) -> ResponseReturnValue:
    form, one = given(_ConfirmForm), one_series(series_id)
    chosen = _periods(one, form.period)
    with _analyst(form) as analyst:
        change = analyst.confirm(one, chosen, form.reason, form.value)
    return done(form, change)


@blueprint.post("/series/<series_id>/silence")
def silence(series_id: str) -> ResponseReturnValue:
    form, one = given(_SilenceForm), one_series(series_id)
    labels = dict(one.labels)
    if form.label and form.label not in labels:
        abort(400, f"This series' labels are: {', '.join(labels) or 'none'}.")
    match = Match.of({"source": one.dataset, form.label: labels[form.label]} if form.label else {"series": one.id})
    until = datetime.combine(form.until, time(23, 59, 59), site().config.zone)
    with site().store.write() as connection:
        same = silences.same(connection, match, until, site().clock())
        made = silences.add(connection, match, form.author, form.reason, until, site().clock())
    end = f"to the end of {words.day(form.until)}"
    change = (
        unchanged(f"{same.author} has already silenced it {end}") if same else ActionResult(True, f"Silenced {end}.")
    )
    return done(form, change, id=made.id)


@blueprint.post("/silences/<silence_id>/lift")
def lift(silence_id: str) -> ResponseReturnValue:
    form = given(ActionForm)
    with site().store.write() as connection:
        lifted = silences.lift(connection, silence_id, form.author, site().clock())
    return done(form, ActionResult(True, "The silence is lifted.") if lifted else unchanged("It is lifted already"))


@blueprint.post("/messages/<message_id>/approve")
def approve(message_id: str) -> ResponseReturnValue:
    form = given(ActionForm)
    with site().store.write() as connection:
        approved = messages.approve(connection, message_id, form.author, site().clock())
    change = ActionResult(True, "Approved. It goes out with the monitor's next round.")
    return done(form, change if approved else unchanged("It is approved already"))


@blueprint.post("/messages/<message_id>/decline")
def decline(message_id: str) -> ResponseReturnValue:
    form = given(ActionForm)
    with site().store.write() as connection:
        declined = messages.decline(connection, message_id, form.author, form.reason, site().clock())
    change = ActionResult(True, "Declined. It will not be sent.")
    return done(form, change if declined else unchanged("It is declined already"))


def given(model: type[Form]) -> Form:
    """The request's fields, with its author."""
    fields: object
    if not access.wants_data():
        fields = {key: value for key, value in request.form.items() if key not in ("token", "next")}
    elif not isinstance(fields := request.get_json(silent=True), dict):
        abort(400, 'Send the fields as one JSON object, such as {"reason": "Called the office"}.')
    form = parsed(model, fields)
    return form.model_copy(update={"author": user.name}) if (user := access.user()) else form


def done(form: ActionForm, change: ActionResult, **more: str) -> ResponseReturnValue:
    """The answer to a program, or the way back to the page that held the form."""
    if access.wants_data():
        return json_response(vars(change) | more)
    session["author"] = form.author
    # The message travels in a cookie, which browsers drop if it is too large.
    flash(change.message[:1500] + "…" * (len(change.message) > 1500), "done" if change.changed else "unchanged")
    return redirect(access.local_path(request.form.get("next")), 303)


@contextmanager
def _analyst(form: ActionForm) -> Iterator[Analyst]:
    with site().store.write() as connection:
        yield Analyst(connection, form.author, site().clock(), site().config.policy)


def _periods(one: Series, first: str, last: str = "") -> list[int]:
    stored = [row.period for row in figures.history(snapshot(), one)]
    first, last = sorted([first, last or first])
    if not {first, last} <= set(stored):
        abort(400, "This series has no figure for that period. Write a month as 2024-03, a day or week as 2024-03-04.")
    return [periods.parse(period) for period in stored if first <= period <= last]


def _as_seen(analyst: Analyst, episode_id: str, form: _EpisodeForm) -> Episode:
    found = current.episodes_by_id(analyst.connection, [episode_id]) or abort(404, "There is no such episode.")
    if form.alert not in (None, found[episode_id].alert.id):
        raise StaleError("This episode has changed since you saw it, so nothing was done.")
    return found[episode_id]
