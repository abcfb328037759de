import re
from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

import pytest

from forenote.store import messages
from tests.support import web

BAD_FILTERS = (
    "episodes?state=x",
    "episodes?level=x&direction=y",
    "episodes?from=soon",
    "series?show=x",
    "series?limit=x",
)


def unacknowledged(site):
    return site.client.get("/api/v1/status").json["open"]["unacknowledged"]


def test_acknowledging_a_sum_covers_the_episodes_within_it(site):
    def handled():
        return {row["title"] for row in site.rows("episodes", state="open", sums="with") if row["handled"]}

    ids = {row["title"]: row["id"] for row in site.rows("episodes", state="open", sums="with")}
    answer = site.act(f"episodes/{ids['Syria · total']}/acknowledge", author="Ana").json["message"]
    assert "with 1 open episode of its parts" in answer and handled() == {"Syria · total", "Syria · North"}
    site.act(f"episodes/{ids['Total']}/acknowledge", author="Bo")
    assert handled() == {row["title"] for row in site.rows("episodes", state="open", sums="with", direction="up")}
    assert site.rise["handled_by"] == "Ana"


def test_acknowledging_records_who_and_shows_to_colleagues(site):
    assert site.act(f"episodes/{site.rise['id']}/acknowledge", author="Ana", reason="Seen").status_code == 200
    assert (site.rise["handled"], site.rise["handled_by"]) == ("acknowledged", "Ana")
    assert unacknowledged(site) == 1
    assert "Acknowledged Syria · North (applications) Ana 5 Mar 2024, 10:00 Seen" in site.text("/activity")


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
    assert site.rows("silences")[0]["covers"] == "Syria · North (applications)"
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
        ("episodes/{id}/false-alarm", {"leave_out": True}, "Give a reason"),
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


@pytest.mark.parametrize("body", ["[]", "{", '{"reason": ["a"], "author": {}}'])
def test_an_error_names_no_internal_type(site, body):
    path = f"/api/v1/episodes/{site.rise['id']}/acknowledge"
    response = site.client.post(path, data=body, content_type="application/json")
    assert response.status_code == 400
    for error in (response.json["error"], *(site.client.get(f"/api/v1/{one}").json["error"] for one in BAD_FILTERS)):
        assert not re.search(r"Form|instance|enum|literal|Standing|Level\b|\[|function", error), error


def test_every_action_sent_twice_at_once_is_done_once_and_says_so(either_store, site):
    rise, (held,) = site.rise, [row["id"] for row in site.rows("messages") if row["state"] == "held"]
    episode, series = f"episodes/{rise['id']}", f"series/{rise['series_id']}"

    def twice(path, **fields):
        def send(_):
            client = site.client.application.test_client()
            return client.post(f"/api/v1/{path}", json={"author": "Ana", "reason": "Backlog"} | fields).json

        before = len(site.rows("actions"))
        with ThreadPoolExecutor() as pool:
            repeat, first = sorted(pool.map(send, range(2)), key=lambda answer: answer["changed"])
        assert first["changed"] and not repeat["changed"] and "Nothing has changed" in repeat["message"], path
        assert len(site.rows("actions")) == before + 1
        return first

    twice(f"messages/{held}/approve")
    for action in ("acknowledge", "false-alarm", "undo-false-alarm"):
        twice(f"{episode}/{action}", version=site.rise["version"])
    twice(f"silences/{twice(f'{series}/silence', until='2024-03-08')['id']}/lift")
    for action in ("leave-out", "put-back"):
        twice(f"{series}/{action}", period="2024-02-26")


def test_an_older_tab_overwrites_nothing(site):
    seen = site.rise
    path, old = f"episodes/{seen['id']}", {"author": "Ana", "reason": "Seen", "version": seen["version"]}
    site.act(f"{path}/false-alarm", author="Bo", reason="A backlog")
    for refused in (site.act(f"{path}/{one}", **old) for one in ("acknowledge", "false-alarm", "undo-false-alarm")):
        assert refused.status_code == 409 and 'Bo has marked it as a false alarm: "A backlog"' in refused.json["error"]
    assert site.act(f"{path}/acknowledge", author="Ana").status_code == 409
    assert "Bo has marked it" in site.command("ack", seen["id"], "--by", "Ana")
    assert (site.rise["handled"], site.rise["handled_by"]) == ("marked as a false alarm", "Bo")


def test_an_older_tab_does_not_leave_out_what_a_colleague_has_put_back(site):
    path = f"/series/{site.rise['series_id']}"
    version = re.findall(r'name="version" value="(\w+)"', site.client.get(path).text)[-1]
    old = {"author": "Ana", "reason": "Backlog", "period": "2024-02-19", "version": version, "next": path}
    assert "✓ Left out 2024-02-19" in site.text(site.submit(f"{path}/leave-out", path, **old).location)
    site.act(f"{path[1:]}/put-back", author="Bo", period="2024-02-19")
    answer = site.text(site.submit(f"{path}/leave-out", path, **old).location)
    assert "✕ Since you saw this series, Bo put back in the baseline: 2024-02-19" in answer
    assert site.rows("exclusions") == []


def test_a_false_alarm_can_be_undone_and_then_waits_to_be_acknowledged(site):
    key = site.rise["id"]
    assert "not marked" in site.command("false-alarm", key, "--undo")
    site.command("false-alarm", key, "--reason", "A backlog")
    assert unacknowledged(site) == 1
    assert "no longer marked" in site.command("false-alarm", key, "--undo")
    assert site.rise["handled"] is None and unacknowledged(site) == 2
    assert "Acknowledged" in site.command("ack", key)
    assert "already acknowledged" in site.command("ack", key)


def test_a_false_alarm_with_its_periods_left_out_keeps_its_mark_and_lists_them(site):
    rise, fields = site.rise, {"author": "Ana", "reason": "Backlog", "leave_out": True}
    first, repeat = (site.act(f"episodes/{rise['id']}/false-alarm", version=rise["version"], **fields) for _ in "12")
    assert "Left out 2024-02-26." in first.json["message"] and not repeat.json["changed"]
    now = site.client.get(f"/api/v1/episodes/{rise['id']}").json
    assert (now["state"], now["handled"]) == ("retracted", "marked as a false alarm")
    assert "Still left out" in site.act(f"episodes/{rise['id']}/undo-false-alarm", author="Ana").json["message"]


def test_leaving_out_and_putting_back_keeps_the_acknowledgement(site):
    rise = site.rise
    site.act(f"episodes/{rise['id']}/acknowledge", author="Ana")
    for action in ("leave-out", "put-back"):
        site.act(f"series/{rise['series_id']}/{action}", author="Bo", reason="Backlog", period="2024-02-26")
    assert site.rise["alert"] != rise["alert"] and site.rise["handled_by"] == "Ana"


def test_an_answer_claims_only_what_happened(site):
    key = web.series("Türkiye", "North").id

    def answer(action, **fields):
        return site.act(f"series/{key}/{action}", author="Ana", reason="Strike", **fields).json["message"]

    assert answer("put-back", period="2022-01-10") == "Not left out: 2022-01-10. Nothing has changed."
    assert answer("leave-out", period="2022-01-10") == "Left out 2022-01-10. No alert has changed."
    assert "Left out 2022-01-03 and 2022-01-17 to 2022-01-24." in answer(
        "leave-out", period="2022-01-03", to="2022-01-24"
    )
    assert "Already left out" in site.command("exclude", key, "--period", "2022-01-10", "--reason", "Strike")
    assert "Not left out" in site.command("exclude", key, "--period", "2023-01-10", "--undo")
    assert len(site.rows("actions")) == 2


def test_periods_left_out_are_listed_however_old_and_to_viewers_too(site, guarded):
    key = web.series("Türkiye", "North").id
    site.act(f"series/{key}/leave-out", author="Ana", reason="Strike", period="2022-01-10")
    guarded.log_in("vic")
    for path in (f"/series/{key}?span=3m", "/activity"):
        assert "week of 10 Jan 2022 Ana 5 Mar 2024, 10:00 Strike" in guarded.text(path)


def test_a_doubted_figure_is_confirmed_once_and_only_as_it_was_seen(site):
    one = web.series("Syria", "South")
    site.publish(one, [9000])
    path, fields = f"series/{one.id}/confirm", {"author": "Ana", "period": "2024-02-26"}
    for page in (f"/series/{one.id}", f"/episodes/{site.rise['id']}"):
        assert "9,000 (week of 26 Feb 2024) is far beyond" in site.text(page)
    assert site.act(path, value=90_000, **fields).status_code == 409
    assert site.act(path, value=9000, **fields).json["message"].startswith("Confirmed 9,000 for 2024-02-26.")
    assert (
        "Confirm the figure" not in site.text(f"/series/{one.id}") and "possible data error" not in site.rise["flags"]
    )
    assert not site.act(path, value=9000, **fields).json["changed"]
    site.publish(one, [9500])
    assert "Confirmed 9,500 for 2024-02-26" in site.command("confirm", one.id)
    assert "No figure is doubted. Nothing has changed." in site.command("confirm", one.id)
