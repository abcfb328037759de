"""The Flask application: its parts, its headers and its error pages."""

import logging
import mimetypes
import secrets
from collections.abc import Callable
from datetime import datetime

from flask import Flask, Response, abort, flash, redirect, render_template, request
from flask.typing import ResponseReturnValue
from werkzeug.exceptions import BadRequest, Conflict, HTTPException, ServiceUnavailable

from forenote.actions.analyst import StaleError
from forenote.core.errors import ForenoteError, SettingsError
from forenote.core.metrics import Metrics
from forenote.reports import (
    captions,
    forecast_words,
    language,
    phrases,
    plans,
    sentences,
    titles,
    watchlist_words,
    words,
)
from forenote.reports import releases as release_words
from forenote.reports.language import _
from forenote.reports.pages import FILTERS
from forenote.settings.config import Config
from forenote.settings.live import LiveSettings
from forenote.store import OperationalError
from forenote.store.database import Store
from forenote.web import (
    access,
    actions,
    api,
    countries,
    details,
    entry,
    forms,
    languages,
    monthly,
    pages,
    probes,
    releases,
    rounds,
    whatif,
)
from forenote.web import captions as page_captions
from forenote.web.admin import adding, editing, first_login
from forenote.web.admin.first_login import Invitation
from forenote.web.api import json_response
from forenote.web.logins import Logins
from forenote.web.sessions import Sessions
from forenote.web.site import Site, release_snapshot, site

LARGEST_REQUEST = 4_000_000

log = logging.getLogger(__name__)

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; form-action 'self'; "
        "base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def create(
    config: Config, store: Store, metrics: Metrics, clock: Callable[[], datetime], invitation: Invitation | None = None
) -> Flask:
    settings = config.web
    if not settings.is_private and not settings.login:
        raise SettingsError(
            f"The settings under [web] open the page to other machines ({settings.address}), so it needs a login. "
            "Make one with `forenote password NAME --role analyst`."
        )
    # Windows takes these from its registry, where other programs set them wrongly, and a browser then refuses the file.
    for suffix, kind in ((".js", "text/javascript"), (".css", "text/css"), (".svg", "image/svg+xml")):
        mimetypes.add_type(kind, suffix)
    app = Flask(__name__)
    app.extensions["forenote"] = Site(
        LiveSettings(config), store, metrics, clock, Logins(settings.login, config.path), Sessions(store)
    )
    app.extensions["invitation"] = invitation
    app.config.update(
        # No key is kept, so none can leak. Sessions and forms do not rest on it, and outlive a restart.
        SECRET_KEY=secrets.token_bytes(),
        # Browsers share cookies between the ports of a host.
        SESSION_COOKIE_NAME=f"forenote_{settings.port}",
        SESSION_COOKIE_SAMESITE="Lax",
        SESSION_COOKIE_SECURE=settings.address.startswith("https:"),
        MAX_CONTENT_LENGTH=LARGEST_REQUEST,
        MAX_FORM_MEMORY_SIZE=LARGEST_REQUEST,
    )
    app.before_request(languages.choose)
    app.before_request(_refuse_nul)
    app.before_request(adding.allow_uploads)
    for part in (access, pages, details, countries, api, actions, releases, entry, rounds, probes, monthly, whatif):
        app.register_blueprint(part.blueprint)
    for part in (first_login, editing, adding):
        app.register_blueprint(part.blueprint)
    app.register_blueprint(actions.blueprint, name="api_actions", url_prefix=api.blueprint.url_prefix)
    app.register_blueprint(releases.blueprint, name="api_releases", url_prefix=api.blueprint.url_prefix)
    app.before_request(languages.choose)
    app.teardown_request(languages.release)
    app.after_request(_with_headers)
    app.after_request(forms.send_key)
    app.teardown_appcontext(release_snapshot)
    app.register_error_handler(HTTPException, _explain)
    app.register_error_handler(ForenoteError, lambda error: _explain(BadRequest(phrases.said(error))))
    app.register_error_handler(StaleError, _refuse_stale)
    app.register_error_handler(OperationalError, _store_away)
    app.jinja_env.trim_blocks = app.jinja_env.lstrip_blocks = True
    phrases.install(app.jinja_env)
    app.jinja_env.filters |= FILTERS | {
        "zip": zip,
        "amount": page_captions.amount,
        "figure": page_captions.figure,
        "short": lambda period, frequency: words.short_period(frequency, period),
        "moment": lambda instant: words.short_moment(instant, site().config.zone),
        "ago": lambda instant: words.ago(instant, clock()),
    }
    app.jinja_env.globals |= {
        "captions": captions,
        "page_captions": page_captions,
        "forecast_words": forecast_words,
        "plan_words": plans,
        "release_words": release_words,
        "sentences": sentences,
        "titles": titles,
        "watch_words": watchlist_words,
        "words": words,
        "country_name": words.country,
        "language": language.in_force,
        "languages": languages.choices,
        "reason_of": languages.reason_of,
        "title_of": languages.title_of,
        "form_token": access.form_token,
        "user": access.user,
        "may_act": access.may_act,
        "here": access.here,
        "settings_fault": lambda: site().live.fault,
        "awaits_setup": first_login.pending,
        "usual_author": actions.usual_author,
    }
    return app


def _refuse_nul() -> None:
    """PostgreSQL refuses a query whose text holds a null character."""
    if any("\0" in text for text in (request.path, *request.args.values())):
        abort(400, _("The address holds a null character."))


def _with_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "private, no-cache")
    return response


def _explain(error: HTTPException) -> Response:
    status = error.code or 500
    if access.wants_data():
        response = json_response({"error": error.description}, status)
    else:
        heading, description = page_captions.error_heading(error), page_captions.error_description(error)
        response = Response(
            render_template("error.html", error=error, heading=heading, description=description), status
        )
    response.headers.extend((name, value) for name, value in error.get_headers() if name != "Content-Type")
    return response


def _refuse_stale(error: StaleError) -> ResponseReturnValue:
    """Back to the form's page, which then shows how things stand."""
    if access.wants_data():
        return _explain(Conflict(phrases.said(error)))
    flash(phrases.said(error), "refused")
    return redirect(access.local_path(request.form.get("next")), 303)


def _store_away(error: OperationalError) -> ResponseReturnValue:
    log.warning("The web page cannot use the store: %s", type(error.orig).__name__)
    why = _("The store is busy or cannot be reached. Try again in a moment.")
    return (forms.kept(why), 503) if forms.can_keep() else _explain(ServiceUnavailable(why))
