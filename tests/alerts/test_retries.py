"""Chat and webhooks that ask for a pause, lose their reply, or say why they refuse."""

import json
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest
import requests
from apprise.plugins.discord import NotifyDiscord

from forenote.alerts import channels
from forenote.alerts.failures import NotDelivered
from forenote.alerts.settings import Channel
from forenote.service.loop import Service
from forenote.settings.config import load
from forenote.store import outbox
from forenote.store.messages import Content
from tests.support.channels import Webhook
from tests.support.monitor import channel
from tests.support.subjects import titles

CONTENT = Content("alert", "Subject", "Text", "First\n\nSource: Office")
MESSAGE_ID = "4885e9272c504f3d"


def failure_of(url):
    (target,) = channels.targets([Channel(name="chat", url=url)], None)
    with pytest.raises(NotDelivered) as caught:
        target.send(MESSAGE_ID, CONTENT, datetime(2024, 3, 12, tzinfo=UTC))
    return caught.value


@pytest.mark.parametrize(("status", "seconds"), [(429, 45), (429, 7200), (503, 600)])
def test_no_run_tries_before_the_time_that_the_server_asked_for(start, hook, status, seconds):
    monitor = start(cron=True)
    hook.status, hook.headers = status, {"Retry-After": str(seconds)}
    monitor.week(Syria=310)
    hook.status, monitor.weeks["Iraq"][-1] = 200, 250
    monitor.write()
    monitor.run(seconds=seconds - 1)
    assert (hook.refused, hook.requests) == (1, [])
    assert monitor.run(seconds=1) == [] and len(hook.take()) == 2


def test_a_short_pause_is_waited_out_within_the_run(start, hook):
    monitor = start(cron=True)
    hook.status, hook.headers = lambda request: 200 if hook.refused else 429, {"Retry-After": "1"}
    assert monitor.week(Syria=310) == []
    assert (hook.refused, len(hook.take())) == (1, 1)


def test_a_pause_may_be_a_date_and_no_plugin_sleeps_through_it(hook, monkeypatch):
    monkeypatch.setattr(NotifyDiscord, "notify_url", f"http://{hook.host}/discord")
    hook.status, hook.headers = 429, {"Retry-After": format_datetime(datetime.now(UTC) + timedelta(hours=2))}
    failure = failure_of(f"discord://{'1' * 24}/{'t' * 64}")
    assert timedelta(hours=1) < failure.pause <= timedelta(hours=2) and hook.refused == 1


@pytest.mark.parametrize("once", [True, False])
def test_a_channel_that_takes_the_message_at_the_next_start_is_not_called_dead(start, hook, other, once):
    monitor, other.status = start(channel("chat", other.url)), 429
    monitor.add_week(Syria=310)
    monitor.stop()
    config = load(monitor.folder)

    def serve(rounds):
        with config.open_store() as store, Service(config, store, lambda: monitor.now) as service:
            for _ in range(rounds):
                monitor.now += timedelta(seconds=30)
                service.tick()
                service.settle()

    serve(7)
    assert monitor.read(outbox.pending)[0].attempts >= 3
    other.status, monitor.now = 200, monitor.now + timedelta(hours=1)
    assert (monitor.once() if once else serve(3)) in ([], None)
    assert titles(other) == titles(hook) == ["Warning: Syria, applications above the usual level"]


def test_only_a_request_that_carried_the_message_can_be_unconfirmed(hook):
    hook.hangs_up = lambda request: True
    assert failure_of(hook.url).unconfirmed
    assert not failure_of(f"matrix://user:word@{hook.host}/!r:localhost?discovery=no").unconfirmed
    assert not failure_of(f"jsons://{hook.host}/").unconfirmed
    hook.hangs_up, hook.status = lambda request: False, 504
    assert failure_of(hook.url).unconfirmed
    hook.status = 500
    assert not failure_of(hook.url).unconfirmed


@pytest.mark.parametrize(
    ("reply", "kind", "said"),
    [
        ("channel_not_found", "text/plain", ' "channel_not_found"'),
        (json.dumps({"error": {"code": 1, "message": "No\nsuch room"}}), "application/json", ' "No such room"'),
        ("Cannot POST /Zq9%2Fsecret?key=hunter2", "text/plain", ' "Cannot POST /***?***=***"'),
        ("Token 0123456789abcdef0123456789abcdef expired", "text/plain", ' "Token *** expired"'),
        ("<html>Sorry</html>", "text/html", ""),
    ],
)
def test_a_refusal_has_the_servers_words_without_any_piece_of_the_url(reply, kind, said):
    with Webhook(reply=lambda request: reply.encode()) as server:
        server.status, server.headers = 404, {"Content-Type": kind}
        assert str(failure_of(f"json://{server.host}/Zq9%2Fsecret?key=hunter2")) == f"it answered HTTP 404{said}"


def test_importing_changes_nothing_in_requests_or_in_apprises_log():
    script = """
import logging, requests
before = dict(vars(requests.sessions))
import forenote.service.loop
assert vars(requests.sessions) == before and logging.getLogger("apprise").propagate
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


def test_sending_changes_requests_for_no_other_thread_and_not_for_long(hook):
    seen, hook.status = [], 500
    hook.on_request = lambda request: seen.append(type(requests.Session().get_adapter("https://")))
    failure_of(hook.url)
    assert seen == [requests.adapters.HTTPAdapter] == [requests.sessions.HTTPAdapter]
