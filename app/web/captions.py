"""The page's words for figures of each measure, analysts' actions, the fate of releases, and failed requests."""

import math
from collections.abc import Iterable

from werkzeug.exceptions import HTTPException

from forenote.core.records import Measure
from forenote.ingest.gate.judgement import Damage
from forenote.reports import words
from forenote.reports.language import N_, _
from forenote.store.actions import Verb
from forenote.store.release_log import ReleaseState

_ACTIONS = {
    Verb.ACKNOWLEDGED: N_("Acknowledged"),
    Verb.FALSE_ALARM: N_("Marked as a false alarm"),
    Verb.UNMARKED: N_("Took back a false-alarm mark"),
    Verb.SILENCED: N_("Silenced"),
    Verb.LIFTED: N_("Lifted a silence"),
    Verb.APPROVED: N_("Approved"),
    Verb.DECLINED: N_("Declined"),
    Verb.EXCLUDED: N_("Left out of the baseline"),
    Verb.INCLUDED: N_("Put back in the baseline"),
    Verb.CONFIRMED: N_("Confirmed"),
    Verb.ACCEPTED: N_("Accepted a release"),
    Verb.DISCARDED: N_("Discarded a release"),
    Verb.RENAMED: N_("Renamed"),
    Verb.UNDONE: N_("Undid a release"),
    Verb.REOPENED: N_("Took back a decision on a release"),
    Verb.ENTERED: N_("Entered counts"),
    Verb.ROUND_OPENED: N_("Opened a Delphi round"),
    Verb.ROUND_CLOSED: N_("Closed a Delphi round"),
    Verb.ROUNDS_ENDED: N_("Ended Delphi rounds"),
    Verb.SCENARIO_NAMED: N_("Said which scenario came true"),
    Verb.CONFIGURED: N_("Changed the settings"),
    Verb.UNCONFIGURED: N_("Took back a change of the settings"),
    Verb.SCENARIO_KEPT: N_("Kept a what-if scenario"),
    Verb.SCENARIO_REPORTED: N_("Put a what-if scenario in the monthly report"),
    Verb.SCENARIO_REMOVED: N_("Removed a what-if scenario"),
    Verb.UPLOADED: N_("Uploaded a file"),
}
_DECISIONS = {
    Verb.ACCEPTED: N_("%(author)s accepted a release"),
    Verb.DISCARDED: N_("%(author)s discarded a release"),
    Verb.RENAMED: N_("%(author)s renamed"),
    Verb.UNDONE: N_("%(author)s undid a release"),
    Verb.REOPENED: N_("%(author)s took back a decision on a release"),
    Verb.ENTERED: N_("%(author)s entered counts"),
}
_DAMAGES: dict[str, str] = {
    Damage.CUT: N_("Cut off"),
    Damage.LOST: N_("Rows lost"),
    Damage.OLDER: N_("Older copy"),
    Damage.SCALED: N_("History changed"),
    Damage.WEEKDAY: N_("Weekday moved"),
    Damage.RENAMED: N_("Renamed"),
    Damage.STRAY: N_("Stray date"),
}
_OUTCOMES = {
    ReleaseState.ACCEPTED: (N_("Accepted"), N_("Accepted by %(author)s")),
    ReleaseState.DISCARDED: (N_("Discarded"), N_("Discarded by %(author)s")),
    ReleaseState.UNDONE: (N_("Undone"), N_("Undone by %(author)s")),
    ReleaseState.MENDED: (N_("Mended"), N_("Mended by %(author)s")),
    ReleaseState.REPLACED: (N_("Replaced"), N_("Replaced by %(author)s")),
    ReleaseState.INHERITED: (N_("Inherited"), N_("Inherited by %(author)s")),
}
_ERROR_HEADINGS = {
    400: N_("Bad Request"),
    403: N_("Forbidden"),
    404: N_("Not Found"),
    405: N_("Method Not Allowed"),
    429: N_("Too Many Requests"),
    500: N_("Internal Server Error"),
    503: N_("Service Unavailable"),
}
_FLASK_ERRORS = {
    400: N_("The browser (or proxy) sent a request that this server could not understand."),
    404: N_(
        "The requested URL was not found on the server. If you entered the URL manually please check your spelling "
        "and try again."
    ),
    405: N_("The method is not allowed for the requested URL."),
    413: N_("That is more than this page takes at once. Go back, and send it in parts."),
    500: N_(
        "The server encountered an internal error and was unable to complete your request. Either the server is "
        "overloaded or there is an error in the application."
    ),
}


def amount(value: float | None, measure: Measure) -> str:
    """A usual level, a limit or a forecast."""
    return words.rate(value) if measure == Measure.RATE else words.number(value)


def figure(value: float | None, status: str = "ok", measure: Measure = Measure.FLOW) -> str:
    """A published figure."""
    if measure != Measure.RATE or value is None or math.isnan(value):
        return words.figure(value, status)
    return _("%(figure)s so far") % {"figure": words.rate(value)} if status == "partial" else words.rate(value)


def span(low: float | None, high: float | None, measure: Measure) -> str:
    return _("%(low)s to %(high)s") % {"low": amount(low, measure), "high": amount(high, measure)}


def action(verb: Verb) -> str:
    return _(_ACTIONS[verb])


def decision(verb: Verb, author: str) -> str:
    """Who did what to a release."""
    return _(_DECISIONS[verb]) % {"author": author}


def damages(kinds: Iterable[str]) -> str:
    """Why a release was held. A kind that this version does not know is shown as it was stored."""
    return ", ".join(_(_DAMAGES[kind]) if kind in _DAMAGES else kind for kind in kinds)


def release_outcome(state: ReleaseState, author: str | None) -> str:
    alone, with_author = _OUTCOMES[state]
    return _(with_author) % {"author": author} if author else _(alone)


def error_heading(error: HTTPException) -> str:
    return _(_ERROR_HEADINGS[error.code]) if error.code in _ERROR_HEADINGS else error.name


def error_description(error: HTTPException) -> str | None:
    """Forenote's own errors come translated. Those that Flask raises come with a stock text in English."""
    is_stock = error.description == type(error).description
    return _(_FLASK_ERRORS[error.code]) if is_stock and error.code in _FLASK_ERRORS else error.description
