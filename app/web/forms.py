"""The browser's key, the token that its forms carry, and keeping a form that could not be taken."""

import hmac
import secrets

from flask import Response, current_app, g, render_template, request
from werkzeug.datastructures import ImmutableMultiDict

from forenote.web.logins import User

_KEPT = ("entry", "rounds", "actions", "releases", "whatif")
"""The blueprints whose forms hold no secret, so that their fields may be sent back to the browser."""
NAME, PASSWORD = "login-name", "login-password"
"""The fields with which a kept form logs in."""


def sent_key() -> str:
    """A random text in a cookie of its own, which outlives a restart as Flask's signed cookie does not."""
    return request.cookies.get(_cookie(), "")


def change_key(key: str | None = None) -> None:
    g.new_key = key or secrets.token_urlsafe()


def send_key(response: Response) -> Response:
    if "new_key" in g:
        secure = current_app.config["SESSION_COOKIE_SECURE"]
        response.set_cookie(_cookie(), g.new_key, secure=secure, httponly=True, samesite="Lax")
    return response


def token(user: User | None) -> str:
    """Another site cannot read it, and so cannot post a form. It ends in the name that the form was made for."""
    if not sent_key() and "new_key" not in g:
        change_key()
    return f"{_signature(g.get('new_key', sent_key()))}.{user.name.encode().hex() if user else ''}"


def has_token() -> bool:
    given = request.form.get("token", "").partition(".")[0]
    return bool(sent_key()) and hmac.compare_digest(given.encode(), _signature(sent_key()).encode())


def made_for() -> str:
    """Whose form this was. It proves nothing, and only keeps one person's typing from going in under another's name."""
    try:
        return request.form.get(NAME) or bytes.fromhex(request.form.get("token", "").partition(".")[2]).decode()
    except ValueError:
        return ""


def can_keep() -> bool:
    """Only with an Origin, which the caller has checked: another site's form must not be offered for sending."""
    return request.method == "POST" and request.blueprint in _KEPT and "Origin" in request.headers


def kept(why: str, log_in: bool = False) -> str:
    """A page that holds all that was typed, and sends it again. With `log_in`, it asks for the password first."""
    fields = [(name, text) for name, text in _own_fields() if name != "token"]
    return render_template("kept.html", why=why, fields=fields, name=made_for() if log_in else None)


def drop_login() -> None:
    """The page that takes a kept form sees it as it was first sent."""
    request.form = ImmutableMultiDict(_own_fields())


def _own_fields() -> list[tuple[str, str]]:
    return [(name, text) for name, text in request.form.items(multi=True) if name not in (NAME, PASSWORD)]


def _cookie() -> str:
    return f"{current_app.config['SESSION_COOKIE_NAME']}_key"


def _signature(key: str) -> str:
    return hmac.new(key.encode(), b"form", "sha256").hexdigest()
