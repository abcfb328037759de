"""The monthly report as a download."""

import io
from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

from flask import Blueprint, Response, abort, request, send_file
from werkzeug.utils import secure_filename

from forenote.api import monthly
from forenote.core import periods
from forenote.reports.language import _, in_force
from forenote.reports.monthly import PARTS
from forenote.situation.monthly.months import month_after
from forenote.store.freshness import SourceStatus
from forenote.web.site import site, snapshot

blueprint = Blueprint("monthly", __name__)


@blueprint.app_template_global()
def report_month(sources: list[SourceStatus]) -> str:
    """The one to offer: the last that some source has to its end. Empty if none has figures."""
    ends = [min(source.period_ends, site().clock()).date() for source in sources if source.period_ends]
    return f"{periods.to_date(month_after(periods.from_date(max(ends)), -1)):%Y-%m}" if ends else ""


@blueprint.app_template_global()
def report_parts() -> dict[str, str]:
    return {name: _(heading) for name, heading in PARTS.items()}


@blueprint.route("/report", methods=["GET", "POST"])
def download() -> Response:
    """Small counts are masked, unlike on the page, since the file is made to be passed on. Nothing is stored."""
    given, config = request.values, site().config
    ending, day = given.get("format", "docx"), given.get("as_of")
    try:
        as_of = date.fromisoformat(day) if day else None
    except ValueError:
        abort(400, _("Write the date as 2024-03-09."))
    formats = [] if ending == "xlsx" else [ending]
    month, language = given.get("month", ""), given.get("language") or in_force()
    comments = {name: given.get(f"comment-{name}", "") for name in PARTS}
    with TemporaryDirectory() as folder:
        template = _template(Path(folder)) if ending == "docx" else None
        files = monthly.files(
            snapshot(),
            config,
            site().clock(),
            month,
            formats,
            as_of,
            comments=comments,
            template=template,
            language=language,
        )
    name, content = next(iter(files.items()))
    return send_file(io.BytesIO(content), as_attachment=True, download_name=name)


def _template(folder: Path) -> Path | None:
    """The one that came with the form, saved in this folder, or else the one in the settings."""
    if upload := request.files.get("template"):
        upload.save(path := folder / (secure_filename(upload.filename or "")[-100:] or "template.docx"))
        return path
    config = site().config
    return config.folder / config.report.template if config.report.template else None
