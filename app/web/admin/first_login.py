"""Making the first administrator, through the link that the terminal printed."""

import hmac
import secrets
import threading
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from flask import Blueprint, abort, current_app, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue

from forenote.actions import configuring
from forenote.actions.configuring import SettingsEditor
from forenote.core.errors import ForenoteError
from forenote.reports.language import _
from forenote.settings.web import is_loopback
from forenote.web import access
from forenote.web.admin.blocks import FieldError
from forenote.web.admin.editing import refusal
from forenote.web.admin.sections import LOGINS
from forenote.web.site import site

blueprint = Blueprint("setup", __name__)

VALID_FOR = timedelta(hours=1)


@dataclass
class Invitation:
    """It lives in this process alone, and works once."""

    made_at: datetime
    key: str = field(default_factory=secrets.token_urlsafe, repr=False)
    used: bool = False
    lock: threading.Lock = field(default_factory=threading.Lock)

    def link(self, address: str) -> str:
        return f"{address}/setup?key={self.key}"


def pending() -> Invitation | None:
    invitation: Invitation | None = current_app.extensions.get("invitation")
    if invitation is None or invitation.used or site().logins.names("admin"):
        return None
    return invitation if abs(site().clock() - invitation.made_at) < VALID_FOR else None


@blueprint.route("/setup", methods=["GET", "POST"])
def welcome() -> ResponseReturnValue:
    invitation, key = pending(), request.values.get("key", "")
    is_local = site().settings.is_private and is_loopback(request.remote_addr or "")
    if not (invitation and is_local and hmac.compare_digest(key.encode(), invitation.key.encode())):
        abort(403, _("This link has been used or has expired. Log in, or start Forenote again for a new one."))
    if request.method != "POST":
        return render_template("admin/welcome.html", key=key)
    with invitation.lock:
        if invitation.used:
            return redirect(url_for("access.login"), 303)
        try:
            name = _add_administrator()
        except ForenoteError as error:
            return render_template("admin/welcome.html", key=key, **refusal(error)), 400
        invitation.used = True
    site().logins.refresh()
    if user := site().logins.named(name):
        access.start_session(user)
    return redirect(url_for("admin.home"), 303)


def _add_administrator() -> str:
    config, name = site().live.refresh(at_once=True), request.form.get("name", "").strip()
    if (password := request.form.get("password", "")) != request.form.get("again"):
        raise FieldError("again", _("The two passwords differ."))
    edit = LOGINS.edit({"name": name, "role": "admin", "password": password}, None, config)
    changing = SettingsEditor(site().live, site().store, name, site().clock())
    changing.save(configuring.version(config), lambda text: LOGINS.applied(text, None, edit))
    return name
