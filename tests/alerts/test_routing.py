"""Routes, approval, silences, acknowledgements and context."""

import re
from datetime import timedelta

from forenote.store import messages, series
from tests.support.monitor import NO_DIGEST, channel, save
from tests.support.subjects import titles


def heard(hook):
    """Each message's events, or its kind if it has none."""
    return [
        [(event["labels"].get("origin"), event["kind"]) for event in data.get("events", ())] or data["kind"]
        for data in (message["forenote"] for message in hook.take())
    ]


def route(hook, keys):
    return channel("other", hook.url) + f'[[route]]\nchannels = ["other"]\n{keys}\n'


def test_a_route_chooses_by_label_under_any_name_of_a_country(start, hook, other):
    start(route(other, 'match = {origin = "SY"}')).week(Syria=310, Iraq=220)
    assert heard(other) == [[("Syria", "opened")]]
    assert heard(hook) == [[("Syria", "opened"), ("Iraq", "opened")]]


def test_a_route_for_severe_rises_hears_of_one_when_it_becomes_severe(start, other):
    monitor = start(route(other, 'level = "severe"'))
    monitor.week(Syria=260)
    assert heard(other) == []
    monitor.week(Syria=1000)
    assert heard(other) == [[("Syria", "escalated")]]


def test_a_route_chooses_by_kind(start, hook, other):
    monitor = start(route(other, 'kinds = ["digest"]'), digest=True)
    monitor.week(Syria=310)
    assert heard(other) == ["digest"]
    assert heard(hook) == [[("Syria", "opened")], "digest"]


def test_a_narrow_routes_digest_holds_its_own_series_alone(start, other):
    start(route(other, 'match = {origin = "Iraq"}\nkinds = "digest"'), digest=True).week(Syria=310, Iraq=220)
    (digest,) = other.take()
    assert "Iraq" in digest["message"]
    assert "Syria" not in digest["message"]


def test_a_correction_goes_to_those_who_got_the_alert_whatever_the_routes_say_now(start, hook, other):
    monitor = start(route(other, 'match = {origin = "Iraq"}'))
    monitor.week(Syria=310)
    hook.take()
    swapped = '[[route]]\nchannels = "duty"\nmatch = {origin = "Iraq"}\n'
    monitor.configure(channel("duty", hook.url) + channel("other", other.url) + swapped)
    monitor.revise("Syria", 118)
    assert heard(hook) == [[("Syria", "retracted")]]
    assert heard(other) == []


def test_a_held_message_goes_only_once_approved(start, hook, other):
    monitor = start(route(other, "approve = true"))
    monitor.week(Syria=310)
    assert (heard(hook), heard(other)) == ([[("Syria", "opened")]], [])
    listing = monitor.command("approve")
    assert "310 in the week" in listing
    message = re.search(r"==== (\w+), to other", listing)[1]
    monitor.command("approve", message[:8], "--by", "Head of unit")
    monitor.run()
    assert heard(other) == [[("Syria", "opened")]]
    assert "Approved already" in monitor.command("approve", message)
    assert "approved by Head of unit" in monitor.command("approve", message, "--decline", fails=True)


def test_approvers_are_told_that_a_message_waits_and_a_declined_one_has_no_sequel(start, hook, other):
    # A digest would wait for approval too.
    monitor = start(NO_DIGEST + route(other, "approve = true") + '[[route]]\nchannels = "duty"\nkinds = "notice"\n')
    monitor.week(Syria=310)
    assert [message["title"] for message in hook.take()] == ["Notice: 1 message waits for approval"]
    monitor.command("approve", monitor.read(messages.held)[0].id, "--decline", "--reason", "backlog")
    monitor.revise("Syria", 118)
    assert (heard(other), monitor.read(messages.held)) == ([], [])


def test_a_held_alert_that_is_retracted_can_no_longer_be_approved(start, other):
    # A digest would wait for approval too.
    monitor = start(NO_DIGEST + route(other, "approve = true"))
    monitor.week(Syria=310)
    monitor.revise("Syria", 118)
    assert "No message waits" in monitor.command("approve")
    assert [one.state for one in monitor.read(messages.find)].count("withdrawn") == 1
    assert heard(other) == []


def test_acknowledging_stops_reminders_only(start, hook):
    monitor = start('[alerts]\nremind = "1d"')
    monitor.week(Syria=310)
    monitor.run(hours=23)
    monitor.run(hours=2)
    assert [message["forenote"]["kind"] for message in hook.take()] == ["alert", "reminder"]
    monitor.command("ack", "Syria", "--by", "Duty analyst")
    assert "acknowledged by Duty analyst" in monitor.command("status")
    monitor.run(days=2)
    assert heard(hook) == []
    monitor.week(Syria=1100)
    assert heard(hook) == [[("Syria", "escalated")]]
    assert "acknowledged" not in monitor.command("status")


def test_reminders_come_to_an_end(start, hook):
    monitor = start('[alerts]\nremind = "1h"\nreminders = 2')
    monitor.week(Syria=310)
    for _ in range(4):
        monitor.run(hours=2)
    assert len(hook.take()) == 3


def test_a_silence_needs_a_reason_an_expiry_and_a_series_that_exists(start):
    monitor = start()
    assert "--reason" in monitor.command("silence", "Syria", "--until", "friday", fails=True)
    assert "--until" in monitor.command("silence", "Syria", "--reason", "backlog", fails=True)
    assert "in the future" in monitor.command("silence", "Syria", "--until", "2020-01-01", "--reason", "x", fails=True)
    said = monitor.command("silence", "origin=Syira", "--until", "3d", "--reason", "backlog", fails=True)
    assert 'did you mean origin = "Syria"' in said
    assert "until 8 March 2024, 23:59" in monitor.command(
        "silence", "Syria", "--until", "friday", "--reason", "backlog"
    )
    assert "backlog" in monitor.command("silence")


def test_a_rise_that_outlasts_its_silence_is_told_then(start, hook):
    monitor = start()
    monitor.command("silence", "origin=Syria", "origin=Mali", "--until", "10d", "--reason", "backlog")
    monitor.week(Syria=310, Iraq=220, Mali=500)
    assert heard(hook) == [[("Iraq", "opened")]]
    monitor.revise("Mali", 200)
    monitor.run(days=2)
    assert heard(hook) == []
    monitor.run(days=2)
    monitor.run(days=1)
    assert heard(hook) == [[("Syria", "opened")]]


def test_a_silence_hides_no_end_of_what_was_told(start, hook):
    monitor = start()
    monitor.week(Syria=310)
    monitor.command("silence", "Syria", "--until", "20w", "--reason", "known")
    for value in (1100, *[120, 121, 119] * 3):
        monitor.week(Syria=value)
    assert heard(hook) == [[("Syria", "opened")], [("Syria", "closed")]]


def test_lifting_a_silence_releases_what_it_held(start, hook):
    monitor = start()
    silence = monitor.command("silence", "Syria", "--until", "20w", "--reason", "known").split()[-1]
    monitor.week(Syria=310)
    monitor.command("silence", "--lift", silence)
    monitor.run()
    assert heard(hook) == [[("Syria", "opened")]]


def searches(monitor, last):
    values = [50 + week % 3 for week in range(len(monitor.weeks["Syria"]) - len(last))] + last
    rows = (f"{monitor.first + timedelta(weeks=week)},Syria,{value}\n" for week, value in enumerate(values))
    save(monitor.folder / "searches.csv", "week,country,passport searches\n" + "".join(rows))


SEARCHES = (
    '[[source]]\nname = "searches"\nkind = "file"\npath = "searches.csv"\nrole = "search"\ncredit = "Search Co"\n'
)


def test_context_is_a_quiet_watch_in_the_digest_and_shows_in_a_related_alert(start, hook, other):
    monitor = start(digest=True)
    monitor.configure(SEARCHES + channel("duty", hook.url) + route(other, 'level = "watch"\nkinds = "alert"'))
    searches(monitor, [])
    monitor.run()
    monitor.add_week()
    searches(monitor, [250])
    monitor.run()
    (digest,) = hook.take()
    assert "Watch: news and searches: Syria" in digest["message"]
    assert heard(other) == []

    monitor.add_week(Syria=310, Iraq=220)
    searches(monitor, [250, 260])
    monitor.run()
    text = hook.take()[0]["message"]
    assert "Context: Syria, passport searches (searches): higher than usual from the week of 4 March 2024" in text
    assert text.count("Context") == 1
    assert "Asylum Office; Search Co" in text


def test_a_watch_from_long_ago_is_no_context(start, hook):
    monitor = start()
    monitor.configure(SEARCHES + channel("duty", hook.url))
    searches(monitor, [250] * 3 + [51] * 30)
    monitor.run()
    monitor.week(Syria=310)
    assert "Context" not in hook.take()[-1]["message"]


def test_a_leading_drivers_watch_goes_to_routes_that_ask_for_watches(start, hook, other, monkeypatch):
    monitor = start()
    monitor.configure(SEARCHES + channel("duty", hook.url) + route(other, 'level = "watch"'))
    searches(monitor, [])
    monitor.run()
    every = {one.id for one in monitor.read(series.find)}
    monkeypatch.setattr("forenote.store.forecasts.leading_drivers", lambda connection: every)
    monitor.add_week()
    searches(monitor, [250])
    monitor.run()
    assert titles(other) == ["Watch: Syria, passport searches above the usual level"]
    assert heard(hook) == []
