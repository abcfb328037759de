from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import openpyxl
import pytest

from forenote.alerts.digest import last_slot
from forenote.alerts.settings import DigestSettings
from forenote.store import forecasts, series
from tests.support.monitor import Monitor, channel

ROME = ZoneInfo("Europe/Rome")


@pytest.mark.parametrize("settings", [DigestSettings(), DigestSettings(day="Sunday", at="2:30")])
def test_there_is_one_slot_a_week_across_both_clock_changes(settings):
    moments = (datetime(2024, 1, 3, tzinfo=UTC) + timedelta(minutes=20 * step) for step in range(72 * 364))
    slots = sorted({last_slot(settings, ROME, now) for now in moments})
    assert len(slots) == 53
    assert {slot.astimezone(ROME).strftime("%A").lower() for slot in slots} == {settings.day}
    assert sum(slot.astimezone(ROME).time() != settings.at for slot in slots) <= (settings.at.hour == 2)


def test_the_digest_comes_once_at_seven_local_time_from_the_monday_after_the_first_load(start, hook):
    monitor = start(digest=True)
    # Clocks in Rome went forward on 31 March 2024.
    for month, day, hour in ((3, 11, 6), (3, 18, 6), (3, 25, 6), (4, 1, 5)):
        monitor.add_week()
        monitor.now = datetime(2024, month, day, hour, tzinfo=UTC) - timedelta(minutes=1)
        monitor.run(seconds=1)
        assert hook.take() == []
        monitor.run(minutes=1)
        monitor.run(hours=1)
        (digest,) = hook.take()
        assert digest["title"].startswith(f"Digest, {day} {monitor.now:%B} 2024: ")
        assert digest["title"].endswith("nothing unusual")
    assert len(list(monitor.folder.glob("reports/digest-2024-0?-??.*"))) == 8


def test_a_first_load_on_a_monday_morning_waits_for_the_next(tmp_path, hook):
    monitor = Monitor(tmp_path, channel("duty", hook.url))
    monitor.now = datetime(2024, 3, 4, 5, tzinfo=UTC)
    monitor.run()
    monitor.run(hours=3)
    assert hook.take() == []


def test_the_page_and_its_workbook_sort_a_week_into_sections(start, tmp_path):
    levels = dict.fromkeys(["Newland", "Worseland", "Stayland", "Endland", "Fixland", "Lateland"], 120)
    monitor = start(digest=True, levels=levels)
    monitor.week(Endland=400)
    for _ in range(6):
        monitor.week(Stayland=400)
    monitor.week(Stayland=400, Worseland=300, Fixland=400, Lateland=None)
    monitor.command("ack", "Stayland", "--by", "Duty analyst", "--note", "known")
    monitor.weeks["Fixland"][-1] = 120
    monitor.week(Stayland=400, Worseland=1100, Newland=400, Lateland=None)

    stem = tmp_path / "reports/digest-2024-05-07"
    book = openpyxl.load_workbook(stem.with_suffix(".xlsx"))
    assert [(row[0], row[2]) for row in book["Episodes"].values if row[-3] == "no"] == [
        ("new", "Newland"),
        ("worsening", "Worseland"),
        ("continuing", "Stayland"),
        ("ended", "Endland"),
        ("revised", "Fixland"),
    ]
    heads, *rows = book["Series"].values
    row = dict(zip(heads, next(row for row in rows if row[1] == "Worseland"), strict=True))
    assert (row["value"], row["week or month before"]) == (1100, 300)
    assert row["year before"] == monitor.weeks["Worseland"][-53]
    page = stem.with_suffix(".html").read_text("utf-8")
    for part in (
        "Lateland: no figure after",
        "Acknowledged by Duty analyst: known",
        "Source: Asylum Office",
        "data:image/png",
    ):
        assert part in page


def test_the_alert_and_the_digest_both_have_the_forecast(start, hook, tmp_path):
    monitor = start("[forecast]\nenabled = true", digest=True, levels={"Syria": 120})
    issued = []
    hook.on_request = lambda request: issued.append(monitor.read(_latest_issue))
    monitor.week(Syria=310)
    assert [when == monitor.now for when in issued] == [True, True]
    assert "Forecast for the week of 11 March 2024" in (tmp_path / "reports/digest-2024-03-12.html").read_text("utf-8")


def test_the_digest_gives_no_forecast_from_a_possible_data_error(start, tmp_path):
    monitor = start("[forecast]\nenabled = true", digest=True, levels={"Syria": 120})
    monitor.week(Syria=31_000)
    page = (tmp_path / "reports/digest-2024-03-12.html").read_text("utf-8")
    assert "possible data error" in page
    assert "Forecast for" not in page


def _latest_issue(connection):
    found = forecasts.latest(connection, [one.id for one in series.find(connection)])
    return next((one.issued_at for one in found.values()), None)


def test_a_digest_that_cannot_be_made_holds_up_no_alert_and_comes_later(start, hook, monkeypatch):
    monitor = start(digest=True)
    with monkeypatch.context() as patch:
        patch.setattr("forenote.alerts.digest.gather", lambda *_: 1 / 0)
        monitor.week(Syria=310)
    monitor.run(minutes=1)
    assert [message["forenote"]["kind"] for message in hook.take()] == ["alert", "digest"]


def test_report_writes_the_files_and_sends_nothing(start, hook, tmp_path):
    monitor = start()
    monitor.command("report", "--out", tmp_path / "out")
    monitor.run()
    assert "nothing unusual" in (tmp_path / "out/digest-2024-03-05.html").read_text("utf-8")
    assert hook.take() == []
