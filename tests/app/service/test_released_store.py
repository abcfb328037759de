"""A store that commit 5cd862f wrote (see released/write.py) opens whole, and the service carries on from it."""

import gzip
import shutil
from datetime import UTC, datetime
from pathlib import Path

import pytest

from forenote.store import messages
from tests.support.monitor import Monitor
from tests.support.released import assert_same_export, copy_to_postgresql, rows

RELEASED = Path(__file__).with_name("released")
WRITTEN_AT = datetime(2024, 5, 21, 13, 0, 12, tzinfo=UTC)
LEVELS = {"Syria": 120, "Iraq": 12, "Mali": 60, "Sudan": 70, "Eritrea": 50}


@pytest.fixture(params=["sqlite", "postgresql"])
def monitor(request, tmp_path, hook, other):
    monitor = Monitor(tmp_path, "", LEVELS)
    monitor.now, table = WRITTEN_AT, rows(RELEASED / "applications.csv")
    monitor.weeks = {one: [int(row["applications"]) for row in table if row["origin"] == one] for one in LEVELS}
    monitor.write()
    assert (tmp_path / "applications.csv").read_text("utf-8") == (RELEASED / "applications.csv").read_text("utf-8")
    (tmp_path / "forenote.db").write_bytes(gzip.decompress((RELEASED / "forenote.db.gz").read_bytes()))
    settings = (RELEASED / "forenote.toml").read_text("utf-8").replace("DUTY", hook.url).replace("PRESS", other.url)
    if request.param == "postgresql":
        url = request.getfixturevalue("postgres_url")
        copy_to_postgresql(shutil.move(tmp_path / "forenote.db", tmp_path / "old.db"), url, "0005")
        settings += f'[database]\nurl = "{url}"\n'
    (tmp_path / "forenote.toml").write_text(settings, "utf-8")
    return monitor


def test_it_exports_the_same_rows_and_repeats_no_message(monitor, tmp_path, hook, other):
    assert_same_export(monitor, WRITTEN_AT, RELEASED / "export", tmp_path / "opened")
    assert [monitor.run(hours=1), monitor.run(days=1)] == [[], []]
    assert (hook.take(), other.take()) == ([], [])
    assert_same_export(monitor, WRITTEN_AT, RELEASED / "export", tmp_path / "run")
    status = monitor.command("status")
    for kept in ("efedc08b", "880df381", "acknowledged by Duty analyst", "Moving office", "fresh"):
        assert kept in status
    (held,) = monitor.read(messages.held)
    monitor.command("approve", held.id, "--by", "Head of unit")
    monitor.run()
    assert [event["labels"] for one in other.take() for event in one["forenote"]["events"]] == [{"origin": "Syria"}]
    assert hook.take() == []


def test_a_correction_that_falls_due_is_sent(monitor, hook, other):
    """Iraq's alert was on a doubted figure."""
    for origin in ("Syria", "Iraq"):
        assert monitor.revise(origin, LEVELS[origin]) == []
        (correction,) = (one["forenote"] for one in hook.take())
        assert correction["kind"] == "correction"
        assert [(event["labels"], event["kind"]) for event in correction["events"]] == [
            ({"origin": origin}, "retracted")
        ]
        assert other.take() == []
