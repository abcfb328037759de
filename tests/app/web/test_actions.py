from datetime import date, timedelta

import pytest

from forenote.store import messages
from tests.support import web


def test_acknowledging_records_who_and_shows_to_colleagues(site):
    assert site.act(f"episodes/{site.rise['id']}/acknowledge", author="Ana", reason="Seen").status_code == 200
    assert (site.rise["handled"], site.rise["handled_by"]) == ("acknowledged", "Ana")
    assert "1 not yet acknowledged" in site.text("/")
    assert "Acknowledged Syria · North Ana 5 Mar 2024, 10:00 Seen" in site.text("/activity")


def test_an_escalation_that_the_analyst_has_not_seen_is_not_acknowledged(site):
    seen = site.rise
    site.publish(web.series("Syria", "North"), [1000, 1100, 1200, 5000], last=date(2024, 3, 25))
    assert (site.rise["id"], site.rise["kind"]) == (seen["id"], "escalated")
    assert site.act(f"episodes/{seen['id']}/acknowledge", author="Ana", alert=seen["alert"]).status_code == 409
    assert site.rise["handled"] is None


def test_a_silence_lasts_to_the_end_of_its_local_day_and_can_be_lifted(site):
    path, fields = f"series/{site.rise['series_id']}/silence", {"author": "Ana", "reason": "Backlog"}
    made = site.act(path, until="2024-03-08", label="office", **fields).json["id"]
    assert site.rise["silenced_until"] == "2024-03-08T22:59:59+00:00"
    assert site.rows("silences")[0]["covers"] == "source = applications, office = North"
    assert [row["title"] for row in site.rows("episodes") if row["silenced_until"]] == ["Syria · North"]
    assert site.act(f"silences/{made}/lift", author="Bo").status_code == 200
    assert site.rows("silences") == []
    site.act(path, until="2024-03-05", **fields)
    assert site.rows("silences")[0]["covers"] == "Syria · North"
    site.now += timedelta(days=1)
    assert site.rise["silenced_until"] is None


def test_a_held_message_is_decided_once(site):
    with site.store.write() as connection:
        content = messages.Content("alert", "Another", "Text", "Chat")
        messages.add(connection, content, {"director": "director"}, [], True, site.now)
    first, second = (row["id"] for row in site.rows("messages") if row["state"] == "held")
    assert site.act(f"messages/{first}/approve", author="Ana").status_code == 200
    assert site.act(f"messages/{second}/decline", author="Ana", reason="Old news").status_code == 200
    assert site.act(f"messages/{second}/approve", author="Bo").status_code == 400
    decided = {row["id"]: (row["decided_by"], row["channels"]) for row in site.rows("messages")}
    assert decided[first] == ("Ana", {"director": "pending"})
    assert decided[second] == ("Ana", {"director": "dropped"})
    assert len(site.rows("actions")) == 2


def test_leaving_a_week_out_withdraws_its_alert_and_can_be_undone(site):
    rise, fields = site.rise, {"author": "Ana", "period": "2024-02-26"}
    assert site.act(f"series/{rise['series_id']}/leave-out", reason="Backlog", **fields).status_code == 200
    assert site.client.get(f"/api/v1/episodes/{rise['id']}").json["state"] == "retracted"
    assert "left out by an analyst" in site.text(f"/episodes/{rise['id']}")
    assert "Put back" in site.text(f"/series/{rise['series_id']}")
    assert site.act(f"series/{rise['series_id']}/put-back", **fields).status_code == 200
    assert site.rise["series_id"] == rise["series_id"]


@pytest.mark.parametrize(
    ("path", "fields", "says"),
    [
        ("episodes/{id}/acknowledge", {"author": " "}, "Give your name"),
        ("episodes/{id}/false-alarm", {}, "Give a reason"),
        ("episodes/{id}/acknowledge", {"reason": "x" * 2000}, "at most 1000"),
        ("episodes/{id}/acknowledge", {"reason": 7}, "reason"),
        ("episodes/{id}/acknowledge", {"reason": "\ud800"}, "reason"),
        ("series/{series_id}/silence", {"reason": "r"}, "until"),
        ("series/{series_id}/silence", {"reason": "r", "until": "2024-03-04"}, "in the future"),
        ("series/{series_id}/silence", {"reason": "r", "until": "9999-12-31"}, "within a year"),
        ("series/{series_id}/silence", {"reason": "r", "until": "2024-03-08", "label": "x"}, "origin, office"),
        ("series/{series_id}/leave-out", {"reason": "r", "period": "2024-02-27"}, "no figure for that period"),
    ],
)
def test_a_bad_action_says_why_and_records_nothing(site, path, fields, says):
    response = site.act(path.format(**site.rise), **{"author": "Ana"} | fields)
    assert response.status_code == 400 and says in response.json["error"]
    assert site.rows("actions") == []
