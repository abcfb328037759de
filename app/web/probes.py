"""/metrics and /health."""

from flask import Blueprint, Response
from prometheus_client import generate_latest
from sqlalchemy import exc, select

from forenote.core import metrics
from forenote.web.collector import StoreCollector
from forenote.web.site import site, snapshot

blueprint = Blueprint("probes", __name__)


@blueprint.get("/metrics")
def scrape() -> Response:
    return Response(site().metrics.text() + generate_latest(StoreCollector(site())), content_type=metrics.CONTENT_TYPE)


@blueprint.get("/health")
def health() -> Response:
    stalled = site().metrics.watchdog.stalled()
    try:
        snapshot().execute(select(1))
    except exc.DBAPIError:
        stalled.append("store")
    status, body = metrics.health(stalled)
    return Response(body, status, mimetype="application/json")
