"""The monthly report as a download."""

import io
from datetime import date

from flask import Blueprint, Response, abort, request, send_file

from forenote.api import monthly
from forenote.core import periods
from forenote.reports.language import _, in_force
from forenote.situation.monthly.months import month_after
from forenote.store.freshness import SourceStatus
from forenote.web.site import site, snapshot

blueprint = Blueprint("monthly", __name__)


@blueprint.app_template_global()
def report_month(sources: list[SourceStatus]) -> str:
    """The one to offer: the last that some source has to its end. Empty if none has figures."""
    ends = [min(source.period_ends, site().clock()).date() for source in sources if source.period_ends]
    return f"{periods.to_date(month_after(periods.from_date(max(ends)), -1)):%Y-%m}" if ends else ""


@blueprint.get("/report")
def download() -> Response:
    """Small counts are masked, unlike on the page, since the file is made to be passed on."""
    ending, day = request.args.get("format", "docx"), request.args.get("as_of")
    try:
        as_of = date.fromisoformat(day) if day else None
    except ValueError:
        abort(400, _("Write the date as 2024-03-09."))
    formats = [] if ending == "xlsx" else [ending]
    month, language = request.args.get("month", ""), request.args.get("language") or in_force()
    files = monthly.files(snapshot(), site().config, site().clock(), month, formats, as_of, language=language)
    name, content = next(iter(files.items()))
    return send_file(io.BytesIO(content), as_attachment=True, download_name=name)
