"""The monthly report on its schedule: written once a month, and queued for its channels."""

import html
import logging
from datetime import datetime

from forenote.alerts.dispatch import Dispatch
from forenote.alerts.health import FaultChanges
from forenote.alerts.settings import Messaging
from forenote.core import periods
from forenote.core.periods import Frequency
from forenote.reports import words
from forenote.reports.files import write_files
from forenote.reports.language import _, speaking
from forenote.settings.config import Config
from forenote.store import Connection, marks, messages
from forenote.store.database import Store
from forenote.store.messages import Content

log = logging.getLogger(__name__)

FOLDER = "scheduled"
"""Within the digest's folder, so that it replaces no report that an analyst has written and edited."""


def send_if_due(store: Store, config: Config, messaging: Messaging, now: datetime) -> None:
    """It waits for the month's figures. A report is a snapshot: what is approved is what is sent."""
    with store.read() as connection:
        if not _is_due(connection, config, now):
            return
        from forenote.api import monthly  # It is slow to import, and needed once a month.

        settings, today = config.report, periods.from_date(now.astimezone(config.zone))
        month = periods.after(Frequency.MONTH, today, -settings.months_back)
        template = config.folder / settings.template if settings.template else None
        label = periods.label(Frequency.MONTH, month)
        readers: dict[str, dict[str, str]] = {}
        for own in (own for own in messaging.audiences if own.name in settings.channels):
            readers.setdefault(settings.language or own.language, {}).update(dict.fromkeys(own.targets, own.name))
        readers = readers or {settings.language or config.language: {}}
        try:
            written = {
                code: monthly.files(connection, config, now, label, [settings.format], template=template, language=code)
                for code in readers
            }
        except monthly.NoFiguresError:
            log.info("The monthly report waits for the figures of %s.", label)
            return
    for files in written.values():
        write_files(config.folder / config.digest.folder / FOLDER, files)
    with store.write() as connection:
        messages.lock(connection)
        if _is_due(connection, config, now):
            for code, targets in readers.items():
                with speaking(code):
                    messages.add(connection, _content(month, written[code]), targets, (), settings.approve, now)
            if settings.approve:
                Dispatch(connection, messaging, now, held=len(readers)).notices(FaultChanges())
            marks.put(connection, marks.REPORT, now)


def _is_due(connection: Connection, config: Config, now: datetime) -> bool:
    today, last = now.astimezone(config.zone), marks.get(connection, marks.REPORT)
    return today.day >= config.report.day and not (last and f"{last.astimezone(config.zone):%Y-%m}" >= f"{today:%Y-%m}")


def _content(month: int, files: dict[str, bytes]) -> Content:
    (name, report), (_name, book) = files.items()
    places = {"month": words.period(Frequency.MONTH, month), "file": name}
    text = _("The situation report for %(month)s is attached as %(file)s, with the workbook of its figures.") % places
    return Content(
        "report",
        _("Situation report, %(month)s") % places,
        text,
        chat=_("The situation report for %(month)s has been written.") % places,
        html=f"<p>{html.escape(text)}</p>",
        workbook=book,
        attachment=report,
        attachment_name=name,
    )
