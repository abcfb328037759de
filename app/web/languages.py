"""The language of a page: the login's, or else the browser's, or else the unit's. Programs get English."""

from contextlib import ExitStack

from flask import g, request

from forenote.reports import language, titles
from forenote.reports.reasons import reason
from forenote.store import episodes, series
from forenote.web import access
from forenote.web.site import site, snapshot


def choose() -> None:
    """It runs before the login is checked, for the refusals, and again afterwards."""
    if not access.wants_data():
        spoken: ExitStack = g.setdefault("spoken", ExitStack())
        spoken.enter_context(language.speaking(_of_login() or _of_browser() or site().config.language))


def release(_: BaseException | None) -> None:
    g.pop("spoken", ExitStack()).close()


def _of_login() -> str | None:
    user = access.user()
    return next((login.language for login in site().settings.login if user and login.name == user.name), None)


def _of_browser() -> str | None:
    """`de-CH, en;q=0.5` means German."""
    known = {code.lower(): code for code in language.available()}
    tags = (tag.lower().replace("-", "_") for tag, quality in request.accept_languages if quality)
    return next((known[name] for tag in tags for name in (tag, tag.partition("_")[0]) if name in known), None)


def choices() -> list[tuple[str, str]]:
    return [(code, language.own_name(code)) for code in language.available()]


def title_of(series_id: str, stored: str) -> str:
    """A listing's title is English. Only its series knows which of the labels are countries."""
    found = None if language.is_english() else series.by_id(snapshot(), [series_id]).get(series_id)
    return titles.title_of(found) if found else titles.in_language(stored)


def reason_of(event_id: str, stored: str) -> str:
    """The stored reason is English. For another language it is worded anew from the event's facts."""
    event = None if language.is_english() else episodes.event_by_id(snapshot(), event_id)
    return reason(event) if event else stored
