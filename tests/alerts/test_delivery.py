"""The outbox, and the service as a process."""

import os
import random
import re
import signal
import subprocess
import sys
import threading
import time
from datetime import timedelta
from itertools import groupby

import pytest

from forenote.core.errors import StoreError
from forenote.service.loop import Service
from forenote.settings.config import load
from forenote.store import messages, outbox, sources
from forenote.store.messages import Content
from tests.support.channels import Webhook
from tests.support.kafka import wait_until
from tests.support.monitor import Monitor, channel
from tests.support.subjects import titles


def test_only_the_failed_channel_is_retried_with_back_off_across_restarts(start, hook, other):
    monitor, other.status = start(channel("chat", other.url), cron=True), 503
    assert monitor.week(Syria=310) == ["Channel chat: it answered HTTP 503. It will be tried again."]
    for _ in range(8):
        monitor.run()
    assert other.refused == 5
    assert titles(hook) == ["Warning: Syria, applications above the usual level", "Notice: chat takes no messages"]
    assert "HTTP 503" in monitor.command("status")

    other.status = 200
    monitor.revise("Syria", 118)
    assert [title.split(":")[0] for title in titles(other)] == ["Warning", "Correction"]
    assert titles(hook) == ["Correction: Syria, applications, alert withdrawn", "Recovered: chat takes messages again."]


def queue(folder, count, now):
    with load(folder).open_store() as store, store.write() as connection:
        notes = (Content("notice", f"Number {number}", "text", "text") for number in range(count))
        return [messages.add(connection, note, {"duty": "duty"}, (), False, now) for note in notes]


def test_a_message_that_is_always_refused_does_not_block_the_rest_for_ever(start, hook):
    monitor = start()
    refused, taken = queue(monitor.folder, 2, monitor.now)
    hook.refuses = lambda request: refused.encode() in request.body
    for _ in range(10):
        monitor.run(hours=1)
    assert [message["forenote"]["id"] for message in hook.take()] == [taken]
    assert [one.message_id for one in monitor.read(outbox.pending)] == [refused]


def forenote_run(folder, *options):
    return subprocess.Popen([sys.executable, "-m", "forenote", "run", *options], cwd=folder, stderr=subprocess.PIPE)


def test_random_kills_in_delivery_lose_nothing_and_repeat_at_most_the_one_in_flight(start, hook):
    monitor, chance, kills = start(cron=True), random.Random(4), int(os.environ.get("FORENOTE_KILLS", 3))
    queued = queue(monitor.folder, 12 * kills + 20, monitor.now)
    for _ in range(kills):
        reached, goal = threading.Event(), len(hook.requests) + chance.randint(1, 6)
        hook.on_request = lambda request, reached=reached, goal=goal: len(hook.requests) >= goal and reached.set()
        with forenote_run(monitor.folder, "--once") as process:
            assert reached.wait(120)
            time.sleep(chance.choice([0, chance.uniform(0, 0.01)]))
            process.kill()
    assert monitor.run() == []
    ids = [message["forenote"]["id"] for message in hook.take() if message["title"].startswith("Number")]
    assert [one for one, _ in groupby(ids)] == queued
    assert len(ids) - len(queued) <= kills


def test_a_store_that_cannot_record_a_delivery_causes_no_flood(start, hook, monkeypatch):
    monitor = start()
    queue(monitor.folder, 1, monitor.now)
    monkeypatch.setattr("forenote.service.tasks.REST_SECONDS", 0)
    monitor.stop()
    config = load(monitor.folder)
    with config.open_store() as store, Service(config, store, lambda: monitor.now) as service:
        with monkeypatch.context() as patch:
            patch.setattr("forenote.store.outbox.sent", lambda *_: 1 / 0)
            assert service.once()
        assert service.once() == []
    assert (len(hook.take()), monitor.read(outbox.pending)) == (1, [])


def test_a_crash_while_messages_are_being_worded_loses_no_alert(start, hook, monkeypatch):
    monitor = start()
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr("forenote.store.messages.add", lambda *_: 1 / 0)
        monitor.week(Syria=310)
    monitor.run()
    assert len(hook.take()) == 1


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no SIGTERM to send")
@pytest.mark.usefixtures("digests_apart")
def test_the_service_follows_its_file_refuses_a_second_copy_and_stops_cleanly(tmp_path, hook, other):
    settings = f'every = "0.2s"\n[heartbeat]\nurl = "http://{other.host}/ping"\n[web]\nport = 0\n'
    monitor = Monitor(tmp_path, settings + channel("duty", hook.url))
    with forenote_run(tmp_path) as process:
        try:
            wait_until(lambda: other.requests, "the heartbeat")
            wait_until(lambda: monitor.read(sources.state, "applications").loaded_at, "the first load")
            with pytest.raises(StoreError, match="Another `forenote run`"):
                monitor.run()
            monitor.command("backup", tmp_path / "copy.db")
            monitor.add_week(Syria=310)
            wait_until(lambda: hook.requests, "the alert")
        finally:
            process.send_signal(signal.SIGTERM)
        assert process.wait(30) == 0
        assert b"Stopped." in process.stderr.read()
    assert len(hook.take()) == 1


def test_a_hanging_source_and_a_hanging_channel_delay_no_other_alert(start, hook, other):
    monitor, release = start(), threading.Event()
    with Webhook() as publisher:
        publisher.on_request = other.on_request = lambda request: release.wait(60)
        slow = f'[[source]]\nname = "slow"\nkind = "url"\nurl = "http://{publisher.host}/table.csv"\ntimeout = "60s"\n'
        monitor.configure(slow + channel("stuck", other.url) + channel("duty", hook.url))
        monitor.stop()
        config = load(monitor.folder)
        with config.open_store() as store, Service(config, store, lambda: monitor.now) as service:
            try:
                monitor.add_week(Syria=310)
                wait_until(lambda: service.tick() and hook.requests and other.requests, "the first alert")
                monitor.add_week(Syria=310, Iraq=300)
                wait_until(lambda: service.tick() and len(hook.requests) == 3, "the second alert and the notice")
            finally:
                release.set()
    named = [re.search("Iraq|Syria|source slow is failing", one["title"])[0] for one in hook.take()]
    assert sorted(named) == ["Iraq", "Syria", "source slow is failing"]


def test_a_running_service_retries_a_passing_fault_without_a_notice(start, hook):
    monitor = start()
    monitor.stop()
    config = load(monitor.folder)
    with config.open_store() as store, Service(config, store, lambda: monitor.now) as service:

        def minutes(count):
            for _ in range(count):
                monitor.now += timedelta(minutes=1)
                for _ in range(2):
                    service.tick()
                    service.settle()

        (monitor.folder / "applications.csv").unlink()
        minutes(3)
        monitor.write()
        minutes(2)
        assert hook.take() == []
        (monitor.folder / "applications.csv").unlink()
        minutes(13)
    assert titles(hook) == ["Notice: source applications is failing"]


def test_the_heartbeat_stops_when_no_channel_is_left_to_say_so(start, hook, other):
    monitor = start(f'[heartbeat]\nurl = "http://{other.host}/ping"', cron=True)
    assert [request.path for request in other.requests] == ["/ping"]
    hook.status = 500
    monitor.week(Syria=310)
    for _ in range(4):
        monitor.run(hours=1)
    assert len(other.requests) == 3
