"""The monthly report's schedule, on simulated figures."""

import pytest

from forenote.core.errors import SettingsError
from forenote.settings.config import load
from forenote.store import messages
from tests.support.monitor import NO_DIGEST, NO_FORECASTS, Monitor, channel


def reports(monitor):
    return [message for message in monitor.read(messages.find) if message.kind == "report"]


def test_the_report_is_written_once_a_month_and_mailed_after_approval(tmp_path, mail):
    director = channel("director", mail.url) + 'to = "director@example.org"\n'
    schedule = '[report]\nchannels = "director"\nformat = "pdf"\n'
    monitor = Monitor(tmp_path, NO_DIGEST + NO_FORECASTS + director + schedule, levels={"Syria": 120}, history=20)
    assert monitor.run() == [] and reports(monitor) == []
    mail.mails.clear()
    monitor.add_week()
    assert monitor.once() == [] and monitor.run(days=1) == []
    [held] = reports(monitor)
    assert (held.subject, held.state) == ("Situation report, February 2024", "held")
    [(_, notice)] = mail.mails
    assert "approval" in notice["Subject"] and not list(notice.iter_attachments())
    mail.mails.clear()
    monitor.revise("Syria", 125, back=3)
    monitor.command("approve", held.id)
    assert monitor.run(hours=2) == [] and len(reports(monitor)) == 1
    [(_, sent)] = mail.mails
    report, book = sent.iter_attachments()
    assert report.get_content() == (tmp_path / "reports/scheduled/report-2024-02.pdf").read_bytes()
    assert report.get_filename() == "report-2024-02.pdf" and book.get_filename().endswith(".xlsx")

    # April has no figures, so its report waits.
    monitor.run(days=60)
    assert len(reports(monitor)) == 1

    for more, said in (
        ('[[route]]\nchannels = "director"\nmatch = { origin = "Syria" }\n', "take only some"),
        ('approve = false\n[[route]]\nchannels = "director"\napprove = true\n', "asks for approval"),
    ):
        monitor.configure(director + schedule + more)
        with pytest.raises(SettingsError, match=said):
            load(tmp_path)
