"""What a message says comes next, and what it says again. All figures are simulated."""

import re
from datetime import date, timedelta

import pytest

from forenote.forecasting.refresh import Refresher
from forenote.service import loop
from forenote.store import pending_notifications
from tests.support.kafka import wait_until
from tests.support.monitor import SOURCE, Monitor, channel, save, usual

PLAN = '[forecast]\nenabled = true\n[[plan]]\nname = "Reception"\nsource = "applications"\nstay = "14d"\nbeds = 900\n'


@pytest.fixture(autouse=True)
def patient(monkeypatch):
    """A busy machine must not cost these alerts their outlook."""
    monkeypatch.setattr(loop, "OUTLOOK_SECONDS", 300)


def test_the_outlook_follows_the_situation_with_the_total_the_lead_story_and_the_beds(start, mail):
    start(channel("mail", mail.url) + PLAN).week(Syria=600)
    (text,) = (body for _, sent in mail.mails if "Syria" in (body := sent.get_body(["plain"]).get_content()))
    situation, outlook, story, *_ = text.replace("\r", "").split("\n\n")
    assert "in all in the week of 4 March 2024" in situation
    assert re.findall(r"^- (.*?)\. .*80% range", outlook, re.MULTILINE) == [
        "Applications, in all",
        "Syria",
        "Beds, Reception",
    ]
    assert story.startswith("Syria, applications [")


def test_an_alert_that_is_put_back_comes_as_a_correction_and_not_as_new(start, hook):
    monitor = start(digest=True)
    monitor.week(Syria=600)
    monitor.command("false-alarm", "Syria", "--reason", "a typo", "--exclude")
    monitor.run(hours=1)
    withdrawal = hook.take()[-1]
    assert withdrawal["title"].startswith("Correction: Syria") and "record" not in withdrawal["message"]
    monitor.command("false-alarm", withdrawal["forenote"]["events"][0]["episode"], "--undo")
    monitor.command("exclude", "Syria", "--from", "2024-03-04", "--undo")
    monitor.run(hours=1)
    (again,) = hook.take()
    assert again["title"].startswith("Correction: Syria, applications, the withdrawn alert stands again at 600")
    assert [(event["kind"], event["restored"]) for event in again["forenote"]["events"]] == [("opened", True)]
    monitor.run(days=7)
    (digest,) = hook.take()
    assert " new" not in digest["title"] and "revised" in digest["title"]


def test_a_digest_that_is_forwarded_has_no_dead_link_and_names_no_absent_file(start, mail, tmp_path):
    levels = {f"Office {number}": 100 + number for number in range(12)}
    monitor = start(channel("mail", mail.url), digest=True, levels=levels)
    monitor.week(**{name: 5 * level for name, level in levels.items()})
    (sent,) = (sent for _, sent in mail.mails if sent["Subject"].strip().startswith("Digest"))
    attached, page = sent.get_body(["html"]).get_content(), next(tmp_path.glob("reports/*.html")).read_text("utf-8")
    assert "127.0.0.1" not in attached + page + sent.get_body(["plain"]).get_content()
    assert "more, in the workbook" in attached and "workbook" not in page
    monitor.configure(
        channel("mail", mail.url) + '[forecast]\nenabled = false\n[web]\nurl = "https://monitor.example.org"'
    )
    monitor.week()
    assert 'href="https://monitor.example.org/episodes/' in mail.mails[-1][1].get_body(["html"]).get_content()


def test_the_heading_stays_severe_while_a_severe_rise_sets_records(start, hook):
    monitor = start(levels={"Syria": 1200, "Iraq": 800, "Mali": 100})
    monitor.week(Syria=6000)
    monitor.week(Syria=6300, Mali=300)
    first, second = (message["title"] for message in hook.take())
    assert first.startswith("Severe: ") and second.startswith("Severe: ")
    assert "a record; new: Mali at 300" in second


def test_a_first_summary_calls_only_the_total_in_all(tmp_path, hook):
    monitor = Monitor(
        tmp_path, channel("duty", hook.url) + "[forecast]\nenabled = false", {"Mali": 2000, "Chad": 150, "Iraq": 900}
    )
    monitor.add_week(Mali=3600, Chad=1200, Iraq=200)
    monitor.run()
    assert "; 5,000 in all in the week of 4 March 2024" in hook.take()[0]["title"]


def test_in_mid_week_the_outlook_of_a_daily_series_is_for_the_week_after(tmp_path, hook):
    def write(values):
        rows = (f"{date(2023, 1, 1) + timedelta(days=day)},{value}\n" for day, value in enumerate(values))
        save(tmp_path / "applications.csv", "date,applications\n" + "".join(rows))

    monitor, calm = Monitor(tmp_path, channel("duty", hook.url)), [usual(100, day) for day in range(429)]
    write(calm)
    monitor.run()
    write([*calm, 700, 700, 700])
    monitor.run(days=3)
    (alert,) = hook.take()
    assert "Forecast for the week of 11 March 2024" in alert["message"]
    assert "include the one under way" in alert["message"]


def test_a_source_whose_poll_ends_while_another_awaits_its_outlook_gets_one_too(tmp_path, hook, monkeypatch):
    late = SOURCE.replace('name = "applications"', 'name = "late"').replace("applications.csv", "late.csv")
    monitor = Monitor(tmp_path, channel("duty", hook.url), {"Syria": 120}, history=30, source=SOURCE + late)
    save(tmp_path / "late.csv", (tmp_path / "applications.csv").read_text("utf-8"))
    monitor.run()
    monitor.add_week(Syria=600)
    outlooks = Refresher.outlooks

    def meanwhile(self, sources, now):
        if sources == {"applications"}:
            save(tmp_path / "late.csv", (tmp_path / "applications.csv").read_text("utf-8"))
            monitor.now += timedelta(hours=1)
            wait_until(lambda: len(monitor.read(pending_notifications.backlogs)) == 2, "the second alert", 20)
        outlooks(self, sources, now)

    monkeypatch.setattr(Refresher, "outlooks", meanwhile)
    monitor.run()
    alerts = [message["message"] for message in hook.take() if message["forenote"]["kind"] == "alert"]
    assert len(alerts) == 2 and all("Outlook, " in alert for alert in alerts)
