"""Delphi rounds: an analyst opens and closes them, and each invited expert answers alone."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from uuid import uuid4

from flask import Blueprint, Response, abort, flash, redirect, request, url_for
from flask.typing import ResponseReturnValue

from forenote.actions.analyst import StaleError
from forenote.core.errors import ForenoteError, InputError
from forenote.core.phrases import gettext, sentence, text_of
from forenote.core.records import Measure
from forenote.forecasting import delphi as pooling
from forenote.forecasting.delphi import FEWEST_ANSWERS, QuestionFigures
from forenote.ingest.sources.entry import typed_figure
from forenote.reports import words
from forenote.reports.language import N_, _, ngettext
from forenote.reports.masking import Mask
from forenote.reports.phrases import said
from forenote.store import Connection, actions, series, sources
from forenote.store import delphi as stored
from forenote.store.actions import Verb
from forenote.store.delphi import Delphi, ExpertAnswer
from forenote.store.listings import series as listed
from forenote.web import access, pages
from forenote.web.languages import title_of
from forenote.web.site import site, snapshot

blueprint = Blueprint("rounds", __name__, url_prefix="/rounds")

MOST_SERIES, MOST_SCENARIOS = 12, 8
LONGEST_LINE, LONGEST_TEXT = 200, 2000
_OFFERED = 10
_TOO_LONG = {
    "title": N_("Keep the title within %(count)s characters."),
    "brief": N_("Keep the brief within %(count)s characters."),
    "scenarios": N_("Keep the scenarios within %(count)s characters."),
    "reasons": N_("Keep the reasons within %(count)s characters."),
}


@blueprint.after_request
def _never_cached(response: Response) -> Response:
    """On a shared computer, the Back button must not show the last expert's answer."""
    response.headers["Cache-Control"] = "no-store"
    return response


@blueprint.app_template_global()
def has_rounds() -> bool:
    return bool(site().logins.names("expert") or stored.listing(snapshot()))


@blueprint.app_template_global()
def rounds_on(series_id: str) -> list[tuple[Delphi, int, QuestionFigures]]:
    """For a series' page: the groups that have a result on it, each with the position of its question."""
    return [
        (delphi, at, pooling.figures_for(snapshot(), question))
        for delphi in stored.listing(snapshot())
        for at, question in enumerate(delphi.questions)
        if question.series_id == series_id and delphi.results
    ]


@blueprint.get("")
def home() -> str:
    found = [delphi for delphi in stored.listing(snapshot()) if _may_see(delphi)]
    answered = {delphi.id for delphi in found if (own := _own_answer(delphi)) and own.round == delphi.round}
    return pages.show("rounds.html", delphis=found, answered=answered, expert=_expert())


@blueprint.route("/new", methods=["GET", "POST"])
def new() -> ResponseReturnValue:
    author = _analyst()
    if "open" not in request.form:
        return _form_for_new()
    try:
        with site().store.write() as connection:
            stored.save(connection, delphi := _asked(connection))
            _record(connection, Verb.ROUND_OPENED, delphi, author)
    except ForenoteError as error:
        return _form_for_new(str(error)), 400
    return _done(delphi, _("Round 1 is open. Send this page's address to the experts."))


@blueprint.get("/<key>")
def detail(key: str) -> str:
    return _page(_find(snapshot(), key))


@blueprint.post("/<key>/answer")
def answer(key: str) -> ResponseReturnValue:
    expert = _expert() or abort(403, _("Only an invited expert can answer."))
    try:
        with _as_seen(key, "open") as (connection, delphi):
            stored.save_answer(connection, delphi, expert, _answer(delphi))
    except (InputError, StaleError) as error:
        return _page(_find(snapshot(), key), str(error)), 409 if isinstance(error, StaleError) else 400
    return _done(delphi, _("Your answer is saved. You can change it until the round closes."))


@blueprint.post("/<key>/close")
def close(key: str) -> ResponseReturnValue:
    author = _analyst()
    with _as_seen(key, "open") as (connection, delphi):
        result = pooling.pool(connection, delphi, stored.anonymous_answers(connection, delphi), site().clock())
        stored.save(connection, replace(delphi, state="closed", results=(*delphi.results, result)))
        _record(connection, Verb.ROUND_CLOSED, delphi, author)
    return _done(delphi, _("Round %(round)s is closed, and the experts can see its result.") % {"round": delphi.round})


@blueprint.post("/<key>/again")
def again(key: str) -> ResponseReturnValue:
    author = _analyst()
    with _as_seen(key, "closed") as (connection, delphi):
        stored.save(connection, delphi := replace(delphi, state="open"))
        _record(connection, Verb.ROUND_OPENED, delphi, author)
    return _done(delphi, _("Round %(round)s is open. Tell the experts.") % {"round": delphi.round})


@blueprint.post("/<key>/end")
def end(key: str) -> ResponseReturnValue:
    author = _analyst()
    with _as_seen(key, "open", "closed") as (connection, delphi):
        stored.save(connection, replace(delphi, state="ended"))
        _record(connection, Verb.ROUNDS_ENDED, delphi, author)
    return _done(delphi, _("The rounds have ended, and the experts' own answers are deleted."))


@blueprint.post("/<key>/outcome")
def outcome(key: str) -> ResponseReturnValue:
    author, chosen = _analyst(), request.form.get("scenario", type=int)
    with _as_seen(key, "ended") as (connection, delphi):
        if chosen is None or chosen not in range(len(delphi.scenarios)):
            abort(400, _("Choose one of the scenarios."))
        stored.save(connection, replace(delphi, came_true=chosen))
        _record(connection, Verb.SCENARIO_NAMED, delphi, author, delphi.scenarios[chosen])
    return _done(delphi, _("The group's chances are scored."))


def _expert() -> str | None:
    user = access.user()
    return user.name if user and user.role == "expert" else None


def _analyst() -> str:
    user = access.user()
    return user.name if user and user.may_act else abort(403, _("Only an analyst's login can run rounds."))


def _may_see(delphi: Delphi) -> bool:
    return _expert() in (None, *delphi.experts)


def _find(connection: Connection, key: str, lock: bool = False) -> Delphi:
    found = stored.by_id(connection, key, lock)
    return found if found and _may_see(found) else abort(404, _("There is no such round."))


def _own_answer(delphi: Delphi) -> ExpertAnswer | None:
    return stored.own_answer(snapshot(), delphi, expert) if (expert := _expert()) else None


@contextmanager
def _as_seen(key: str, *states: str) -> Iterator[tuple[Connection, Delphi]]:
    """The rounds, if they still stand as the form saw them. They are locked, so no answer comes in meanwhile."""
    with site().store.write() as connection:
        delphi = _find(connection, key, lock=True)
        if delphi.state not in states or request.form.get("round", type=int) != delphi.round:
            raise StaleError(_("The rounds have moved on since you opened this page, so nothing was done."))
        yield connection, delphi


def _record(connection: Connection, verb: Verb, delphi: Delphi, author: str, reason: str = "") -> None:
    """Only analysts' steps are logged, since even the time of an expert's answer could tell whose it was."""
    about = gettext("%(title)s, round %(round)s", title=delphi.title, round=delphi.round)
    actions.record(connection, verb, delphi.id, author, reason, site().clock(), about)


def _done(delphi: Delphi, message: str) -> ResponseReturnValue:
    flash(message, "done")
    return redirect(url_for("rounds.detail", key=delphi.id), 303)


def _page(delphi: Delphi, problem: str = "") -> str:
    credits = sources.credits(snapshot())
    return pages.show(
        "round.html",
        delphi=delphi,
        known=[pooling.figures_for(snapshot(), question) for question in delphi.questions],
        expert=_expert(),
        own=_own_answer(delphi),
        answers=len(stored.anonymous_answers(snapshot(), delphi)),
        fewest=FEWEST_ANSWERS,
        brier=pooling.brier,
        # Experts are often outsiders.
        mask=Mask(site().config.alerts.mask_below if _expert() else 0),
        credited=sorted({credits.get(question.source, question.source) for question in delphi.questions}),
        problem=problem,
    )


def _form_for_new(problem: str = "") -> str:
    chosen = request.values.getlist("series")[: 2 * MOST_SERIES]
    wanted = listed.SeriesFilter(q=request.form.get("q", "")[:LONGEST_LINE], show="count", sums="with", sort="largest")
    offered = dict.fromkeys([*chosen, *listed.search(snapshot(), wanted, _OFFERED)])
    found = series.by_id(snapshot(), offered)
    return pages.show(
        "round_new.html",
        offered=[found[key] for key in offered if key in found],
        chosen=chosen,
        experts=site().logins.names("expert"),
        fewest=FEWEST_ANSWERS,
        problem=problem,
    )


def _text(name: str, longest: int = LONGEST_TEXT) -> list[str]:
    """A field's lines that are not empty."""
    lines = [line for typed in request.form.get(name, "").splitlines() if (line := words.plain(typed).strip())]
    if len("\n".join(lines)) > longest:
        raise InputError(_(_TOO_LONG[name]) % {"count": words.number(longest)})
    return lines


def _asked(connection: Connection) -> Delphi:
    form, title, scenarios = request.form, " ".join(_text("title", LONGEST_LINE)), _text("scenarios")
    ids, length = list(dict.fromkeys(form.getlist("series"))), form.get("length", "").strip()
    experts = [name for name in site().logins.names("expert") if name in form.getlist("expert")]
    found = series.by_id(connection, [words.plain(key) for key in ids[:MOST_SERIES]])
    faults = []
    if not title:
        faults.append(_("Give a title."))
    if len(experts) < FEWEST_ANSWERS:
        text = ngettext("Invite at least %(count)s expert.", "Invite at least %(count)s experts.", FEWEST_ANSWERS)
        faults.append(text % {"count": FEWEST_ANSWERS})
    if not (ids or scenarios):
        faults.append(_("Choose a series or write scenarios."))
    if found.keys() != set(ids):
        faults.append(_("Choose up to %(count)s of the listed series.") % {"count": MOST_SERIES})
    if scenarios and not (
        2 <= len(set(scenarios)) == len(scenarios) <= MOST_SCENARIOS and max(map(len, scenarios)) <= LONGEST_LINE
    ):
        text = _("Write 2 to %(most)s different scenarios of up to %(longest)s characters, or none.")
        faults.append(text % {"most": MOST_SCENARIOS, "longest": LONGEST_LINE})
    if length and not (length.isdecimal() and len(length) < 4 and int(length)):
        faults.append(_("Write how far ahead as a number from 1 on."))
    if faults:
        raise InputError(" ".join(faults))
    questions = (pooling.question_on(connection, found[key], int(length or 0), site().config.forecast) for key in ids)
    brief = "\n".join(_text("brief"))
    return Delphi(uuid4().hex[:16], title, brief, site().clock(), tuple(experts), tuple(questions), tuple(scenarios))


def _answer(delphi: Delphi) -> ExpertAnswer:
    ranges = []
    for at, question in enumerate(delphi.questions):
        try:
            low, high = (
                typed_figure(request.form.get(f"{end}-{at}", ""), Measure(question.measure)) for end in ("low", "high")
            )
        except ValueError as error:
            raise InputError(said(sentence(text_of(error))), title_of(question.series_id, question.title)) from None
        if low > high:
            raise InputError(
                _("%(question)s: the low end is above the high end.")
                % {"question": title_of(question.series_id, question.title)}
            )
        ranges.append((low, high))
    chances = [_chance(request.form.get(f"chance-{at}", "")) for at in range(len(delphi.scenarios))]
    if chances and sum(chances) != 100:
        raise InputError(_("The chances add up to %(sum)s, and must add up to 100.") % {"sum": sum(chances)})
    return ExpertAnswer(delphi.round, tuple(ranges), tuple(chances), "\n".join(_text("reasons")))


def _chance(text: str) -> int:
    """`50` or `50%`."""
    with suppress(ValueError):
        if (chance := typed_figure(text, Measure.RATE)) in range(101):
            return int(chance)
    raise InputError(_("Give each scenario a whole number from 0 to 100."))
