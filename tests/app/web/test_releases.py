"""Deciding on releases from the page and the API."""

import csv
import io

import pytest

from tests.support.monitor import save
from tests.support.web import LOGINS, MARKUP, Visit


@pytest.fixture
def renamed(start):
    """A monitor whose latest file calls Syria by a name full of markup."""
    monitor = start(history=40)
    monitor.add_week(Syria=400)
    path = monitor.folder / "applications.csv"
    save(path, path.read_text("utf-8").replace("Syria", MARKUP.replace('"', '""')))
    assert monitor.run()
    return monitor


def visit(monitor, **web):
    site = Visit(monitor.folder, **web)
    site.now = monitor.now
    return site


def test_an_analyst_confirms_a_rename_and_undoes_the_release(renamed, hook):
    site = visit(renamed)
    (hold,) = site.client.get("/api/v1/releases").json["held"]
    page = f"/releases/{hold['id']}"
    assert f'origin "Syria" is now "{MARKUP}"' in site.text("/releases")
    assert "Differences: 43 new and 40 gone" in site.text(page)
    assert "<img src=x" not in site.client.get(page).text
    rows = list(csv.DictReader(io.StringIO(site.client.get(f"{page}?format=csv").data.decode("utf-8-sig"))))
    assert {row["series"] for row in rows} == {"Syria", "Iraq", "Mali", f"'{MARKUP}"}

    site.submit(f"{page}/rename", page, author="Ana")
    assert "1 series carries on" in site.text(page)
    assert site.act(f"releases/{hold['id']}/rename", author="Ana").json["changed"] is False
    assert site.act(f"releases/{hold['id']}/discard", author="Ana").status_code == 409
    assert [one["condition"] for one in site.rows("sources")] == ["fresh"]
    assert site.rise["title"] == MARKUP

    renamed.run(minutes=1)
    latest = site.client.get("/api/v1/releases").json["stored"][0]
    site.now = renamed.now
    assert "1 alert is withdrawn" in site.act(f"releases/{latest['id']}/undo", author="Ana").json["message"]
    assert "Ana undid a release" in site.text(f"/releases/{latest['id']}")
    renamed.run(minutes=1)
    assert [message["forenote"]["kind"] for message in hook.take()[-2:]] == ["correction", "notice"]
    assert all(site.text(path) for path in ("/releases", page, "/activity"))


def test_a_viewer_sees_a_hold_but_cannot_decide(renamed):
    site = visit(renamed, login=LOGINS)
    site.log_in("vic")
    (hold,) = site.client.get("/api/v1/releases").json["held"]
    assert "Discard" not in site.text(f"/releases/{hold['id']}")
    assert site.act(f"releases/{hold['id']}/accept").status_code == 403
    assert site.client.get("/releases/0123456789").status_code == 404
