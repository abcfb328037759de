"""What an analyst can do. Each route takes a form from the page, and the same fields as JSON under /api/v1."""

import getpass
from datetime import date, datetime, time
from typing import TypeVar

from flask import Blueprint, abort, flash, redirect, request, session
from flask.typing import ResponseReturnValue
from pydantic import Field

from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.core.records import Series
from forenote.core.selection import Match
from forenote.core.settings import Settings
from forenote.store import Connection, actions, current, episodes, messages, silences
from forenote.store.listings import figures
from forenote.streams import excluding
from forenote.web import access
from forenote.web.api import json_response
from forenote.web.arguments import one_series, parsed
from forenote.web.site import site, snapshot

blueprint = Blueprint("actions", __name__)


class _Act(Settings):
    author: str = Field("", max_length=64)
    """Only where there are no logins. A login's own name always wins."""
    reason: str = Field("", max_length=actions.LONGEST_REASON)


class _Judgement(_Act):
    alert: str | None = None
    """The alert that the author saw. If a later one has come since, nothing is done."""


class _Silence(_Act):
    until: date
    """The last day, in the monitor's time zone."""
    label: str = ""
    """Widens it to every series of the source that shares this label's value."""


class _Period(_Act):
    period: str


Act = TypeVar("Act", bound=_Act)


def usual_author() -> str:
    """The name that the forms offer where there are no logins."""
    try:
        return str(session.get("author") or getpass.getuser())
    except (KeyError, OSError, ImportError):
        return ""


@blueprint.before_request
def _analysts_only() -> None:
    if not access.may_act():
        abort(403, "A viewer's login cannot acknowledge, silence or approve. Ask an analyst.")


@blueprint.post("/episodes/<episode_id>/acknowledge")
def acknowledge(episode_id: str) -> ResponseReturnValue:
    act = _given(_Judgement)
    with site().store.write() as connection:
        episode = _as_seen(connection, episode_id, act)
        actions.acknowledge(connection, episode, act.author, act.reason, site().clock())
    return _done(act, "Acknowledged. Reminders stop; you will still be told if it worsens or ends.")


@blueprint.post("/episodes/<episode_id>/false-alarm")
def false_alarm(episode_id: str) -> ResponseReturnValue:
    act = _given(_Judgement)
    with site().store.write() as connection:
        episode = _as_seen(connection, episode_id, act)
        actions.false_alarm(connection, episode, act.author, act.reason, site().clock())
    return _done(act, "Marked as a false alarm. Its figures stay in the baseline unless you leave them out.")


@blueprint.post("/series/<series_id>/silence")
def silence(series_id: str) -> ResponseReturnValue:
    act, one = _given(_Silence), one_series(series_id)
    labels = dict(one.labels)
    if act.label and act.label not in labels:
        abort(400, f"This series' labels are: {', '.join(labels) or 'none'}.")
    match = Match.of({"source": one.dataset, act.label: labels[act.label]} if act.label else {"series": one.id})
    until = datetime.combine(act.until, time(23, 59, 59), site().config.zone)
    with site().store.write() as connection:
        made = silences.add(connection, match, act.author, act.reason, until, site().clock())
    return _done(
        act, f"Silenced to the end of {periods.in_words(Frequency.DAY, periods.from_date(act.until))}.", made.id
    )


@blueprint.post("/silences/<silence_id>/lift")
def lift(silence_id: str) -> ResponseReturnValue:
    act = _given(_Act)
    with site().store.write() as connection:
        silences.lift(connection, silence_id, act.author, site().clock())
    return _done(act, "The silence is lifted.")


@blueprint.post("/series/<series_id>/leave-out")
def leave_out(series_id: str) -> ResponseReturnValue:
    act, one = _given(_Period), one_series(series_id)
    chosen = _periods(one, act)
    with site().store.write() as connection:
        excluding.leave_out(connection, one, chosen, act.author, act.reason, site().config.policy, site().clock())
    return _done(act, f"{act.period} is left out of the baseline. An alert that rested on it is withdrawn.")


@blueprint.post("/series/<series_id>/put-back")
def put_back(series_id: str) -> ResponseReturnValue:
    act, one = _given(_Period), one_series(series_id)
    chosen = _periods(one, act)
    with site().store.write() as connection:
        excluding.put_back(connection, one, chosen, act.author, act.reason, site().config.policy, site().clock())
    return _done(act, f"{act.period} is back in the baseline.")


@blueprint.post("/messages/<message_id>/approve")
def approve(message_id: str) -> ResponseReturnValue:
    act = _given(_Act)
    with site().store.write() as connection:
        messages.approve(connection, message_id, act.author, site().clock())
    return _done(act, "Approved. It goes out with the monitor's next round.")


@blueprint.post("/messages/<message_id>/decline")
def decline(message_id: str) -> ResponseReturnValue:
    act = _given(_Act)
    with site().store.write() as connection:
        messages.decline(connection, message_id, act.author, act.reason, site().clock())
    return _done(act, "Declined. It will not be sent.")


def _given(model: type[Act]) -> Act:
    if access.wants_data():
        act = parsed(model, request.get_json())
    else:
        act = parsed(model, {key: value for key, value in request.form.items() if key not in ("token", "next")})
    return act.model_copy(update={"author": user.name}) if (user := access.user()) else act


def _periods(one: Series, act: _Period) -> list[int]:
    if act.period not in {row.period for row in figures.history(snapshot(), one)}:
        abort(400, "This series has no figure for that period. Write a month as 2024-03, a day or week as 2024-03-04.")
    return [periods.parse(act.period)]


def _as_seen(connection: Connection, episode_id: str, act: _Judgement) -> episodes.Episode:
    found = current.episodes_by_id(connection, [episode_id]).get(episode_id) or abort(404, "There is no such episode.")
    if act.alert not in (None, found.alert.id):
        abort(409, "This episode has changed since you saw it, so nothing was done. Reload it and look again.")
    return found


def _done(act: _Act, message: str, made: str | None = None) -> ResponseReturnValue:
    if access.wants_data():
        return json_response({"message": message} | ({"id": made} if made else {}))
    session["author"] = act.author
    flash(message)
    return redirect(access.local_path(request.form.get("next")), 303)
