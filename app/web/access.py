"""What every request passes before it reaches a page: its Host, its login, and where an action came from."""

import ipaddress
import re
from urllib.parse import quote, urlsplit

from flask import Blueprint, abort, flash, g, redirect, render_template, request, session, url_for
from flask.typing import ResponseReturnValue
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import TooManyRequests, Unauthorized

from forenote.reports.language import _
from forenote.settings.web import WebSettings, is_loopback
from forenote.web import forms
from forenote.web.logins import User
from forenote.web.site import site

blueprint = Blueprint("access", __name__)

_OPEN = ("static", "access.login", "setup.welcome", "probes.health", "pages.look")
"""These hold no figures, and need no login."""
_CONFINED = {"entry": "entry", "expert": "rounds"}
"""These roles are admitted to one blueprint, so a new page is closed to them from the start."""


def wants_data() -> bool:
    """The caller is a program, which gets errors as JSON."""
    return request.path.startswith("/api/") or request.blueprint == "probes"


def form_token() -> str:
    return forms.token(user())


def user() -> User | None:
    """Who is logged in. None where there are no logins."""
    found: User | None = g.get("user")
    return found


def confined_to() -> str | None:
    found = user()
    return _CONFINED.get(found.role) if found else None


def may_act() -> bool:
    found = user()
    return found.may_act if found else not site().logins.required


def local_path(target: str | None) -> str:
    """Where to go back to after a form, which is never another site."""
    return target if target and re.fullmatch(r"/(?!/)[^\\\s\x00-\x1f]*", target) else url_for("pages.overview")


def here() -> str:
    query = request.query_string.decode("latin-1")
    return f"{quote(request.script_root + request.path)}{'?' if query else ''}{query}"


@blueprint.before_app_request
def admit() -> ResponseReturnValue | None:
    if not _is_our_name(site().settings, request.host):
        abort(400, _("This server does not answer to that name. Add it to allowed_hosts under [web] in the settings."))
    acts = request.method not in ("GET", "HEAD", "OPTIONS")
    if acts:
        _refuse_other_sites()
    site().live.refresh()
    for name in site().logins.refresh():
        site().sessions.end_all_of(name)
    if site().logins.required and request.endpoint not in _OPEN:
        if forms.can_keep() and (asking := _log_in_for_form()):
            return asking
        g.user = user() or _identify()
        if g.user is None and wants_data():
            raise Unauthorized("Give a login.", www_authenticate=WWWAuthenticate("basic", {"realm": "Forenote"}))
        if g.user is None:
            if request.method != "POST":
                return redirect(url_for("access.login", next=here()), 303)
            if request.endpoint != "access.logout":
                flash(_("You were no longer logged in, so nothing was done."), "refused")
            return redirect(url_for("access.login", next=request.form.get("next")), 303)
        if (own := confined_to()) and request.blueprint not in (own, blueprint.name):
            if request.endpoint == "pages.overview":
                return redirect(url_for(f"{own}.home"), 303)
            abort(403, _("This login cannot open that page."))
    return _refuse_forgery() if acts else None


@blueprint.route("/login", methods=["GET", "POST"])
def login() -> ResponseReturnValue:
    target = local_path(request.values.get("next"))
    if not site().logins.required:
        return redirect(target, 303)
    if request.method != "POST":  # Another tab may have logged in meanwhile.
        return redirect(target, 303) if _identify() else render_template("login.html", next=target)
    found = _check(request.form.get("name", "").strip(), request.form.get("password", ""))
    if found is None:
        return render_template("login.html", next=target, failed=True), 403
    start_session(found)
    return redirect(target, 303)


@blueprint.post("/logout")
def logout() -> ResponseReturnValue:
    _end_session()
    return redirect(url_for("access.login"), 303)


def start_session(found: User) -> None:
    if _identify() != found:  # From a second tab, the session goes on, so that the first tab's forms still work.
        _end_session()
        forms.change_key(site().sessions.start(found, site().clock()))


def _end_session() -> None:
    site().sessions.end(forms.sent_key())
    forms.change_key()
    session.clear()


def _log_in_for_form() -> ResponseReturnValue | None:
    """A form that outlived its session is kept until its author has logged in again, and is then taken."""
    if forms.PASSWORD not in request.form:
        found = _identify()
        if found and forms.made_for() in ("", found.name):
            return None
        return forms.kept(_("You were no longer logged in, so nothing was done."), log_in=True), 403
    try:
        found = _check(forms.made_for().strip(), request.form[forms.PASSWORD])
    except TooManyRequests as error:
        return forms.kept(str(error.description), log_in=True), 429
    if found is None:
        return forms.kept(_("That name and password do not match."), log_in=True), 403
    start_session(found)
    forms.drop_login()
    g.user, g.gave_password = found, True
    return None


def _is_our_name(settings: WebSettings, host: str) -> bool:
    """Another site can point a name of its own at this machine, and so read the page. It cannot with an address."""
    try:
        name = urlsplit(f"//{host}").hostname or ""
        if is_loopback(name) or name in settings.names:
            return True
        ipaddress.ip_address(name)
    except ValueError:
        return False
    return not settings.is_private


def _identify() -> User | None:
    given = request.authorization
    if given and given.type == "basic" and wants_data():
        return _check(given.username or "", given.password or "")
    return site().sessions.resume(forms.sent_key(), site().logins.named, site().clock())


def _check(name: str, password: str) -> User | None:
    return site().logins.check(name, password, request.remote_addr or "", site().clock())


def _refuse_other_sites() -> None:
    public = urlsplit(site().settings.address)
    ours = (f"http://{request.host}", f"https://{request.host}", f"{public.scheme}://{public.netloc}".lower())
    origin, sent_from = request.headers.get("Origin"), request.headers.get("Sec-Fetch-Site", "none")
    if (origin is not None and origin not in ours) or sent_from not in ("same-origin", "none"):
        abort(403, _("This request came from another site, so nothing was done."))


def _refuse_forgery() -> ResponseReturnValue | None:
    if wants_data():
        # A browser lets no other site send JSON here without asking first, and this server never agrees.
        if not request.is_json:
            abort(415, "Send the action as application/json.")
    elif (request.endpoint == "access.login" or "gave_password" in g) and "Origin" in request.headers:
        return None  # The browser has vouched for the form, whose token a login in another tab may have replaced.
    elif not forms.has_token():
        if forms.can_keep():
            return forms.kept(_("This form has expired, so nothing was done.")), 403
        abort(403, _("This form has expired, so nothing was done. Go back, reload the page and send it again."))
    return None
