"""One order of work, for a service that keeps running and for `run --once`. All figures are simulated."""

import threading
from datetime import timedelta

import pytest

from forenote.forecasting.refresh import Refresher
from forenote.service.loop import Service
from forenote.service.polling import Poller
from forenote.store import forecasts, series
from tests.support.channels import Webhook
from tests.support.kafka import wait_until
from tests.support.monitor import NO_FORECASTS, SOURCE, Monitor, channel
from tests.support.subjects import gist

either_way = pytest.mark.parametrize("cron", [False, True], ids=["running", "once"])


def issued_at(connection):
    latest = forecasts.latest(connection, [found.id for found in series.find(connection)])
    return max((forecast.issued_at for forecast in latest.values()), default=None)


@either_way
def test_the_alert_goes_after_its_outlook_and_the_digest_after_the_forecasts(start, hook, cron):
    monitor, fresh = start(digest=True, cron=cron), []
    hook.on_request = lambda request: fresh.append(monitor.read(issued_at) == monitor.now)
    monitor.week(Syria=310)
    assert [message["forenote"]["kind"] for message in hook.take()] == ["alert", "digest"]
    assert fresh == [True, True]


@either_way
@pytest.mark.parametrize("trouble", ["fails", "is slow"])
def test_an_alert_goes_without_an_outlook_that_fails_or_is_slow(start, hook, cron, trouble, monkeypatch, caplog):
    monitor, fresh, sent = start(cron=cron), [], threading.Event()
    hook.on_request = lambda request: (fresh.append(monitor.read(issued_at) == monitor.now), sent.set())
    if trouble == "is slow":
        monkeypatch.setattr("forenote.service.loop.OUTLOOK_SECONDS", 0)
        monkeypatch.setattr(Refresher, "outlooks", lambda *_: sent.wait(60))
    else:
        monkeypatch.setattr(Refresher, "outlooks", lambda *_: 1 / 0)
    assert monitor.week(Syria=310) == []
    assert [message["forenote"]["kind"] for message in hook.take()] == ["alert"]
    assert not fresh[0] and "go without an outlook" in caplog.text
    assert monitor.read(issued_at) == monitor.now


@either_way
def test_without_forecasts_the_digest_still_waits_for_the_polls(start, hook, cron):
    start(NO_FORECASTS, digest=True, cron=cron).week(Syria=310)
    alert, digest = hook.take()
    assert alert["forenote"]["kind"] == "alert"
    assert "in the week of 4 March 2024, a record; 2 new" in digest["title"]


def test_a_poll_that_ends_within_a_tick_is_still_part_of_the_first_summary(tmp_path, hook, monkeypatch):
    monitor = Monitor(tmp_path, SOURCE.replace('name = "applications"', 'name = "copy"') + channel("duty", hook.url))
    monitor.weeks["Mali"][-3:] = [600, 640, 620]
    monitor.write()
    poll, notify, go_on = Poller.poll, Service._notify, threading.Event()

    def late_poll(poller):
        if poller.source.name == "copy":
            go_on.wait(60)
        poll(poller)

    def slow_notify(service, ended):
        if "source applications" in ended:
            go_on.set()
            service.settle()
        notify(service, ended)

    monkeypatch.setattr(Poller, "poll", late_poll)
    monkeypatch.setattr(Service, "_notify", slow_notify)
    assert monitor.run() == []
    assert [gist(message) for message in hook.take()] == ["Now watching: 2 episodes are already open"]


def test_once_tries_a_failing_channel_once_though_the_digest_follows(start, other):
    monitor, other.status = start(channel("chat", other.url), cron=True), 503
    monitor.week(Syria=310)
    for attempts in range(2, 6):
        assert monitor.run(hours=1) == ["Channel chat: it answered HTTP 503. It will be tried again."]
        assert other.refused == attempts


def test_a_channel_that_hangs_holds_up_the_forecasts_for_a_minute_only(start, hook, monkeypatch):
    monkeypatch.setattr(Refresher, "outlooks", lambda *_: None)
    monitor, reached, release = start(), threading.Event(), threading.Event()
    hook.on_request = lambda request: (reached.set(), release.wait(60))
    try:
        monitor.add_week(Syria=310)
        wait_until(lambda: monitor.service.tick() and reached.is_set(), "the alert")
        assert monitor.read(issued_at) != monitor.now
        monitor.now += timedelta(minutes=1)
        wait_until(lambda: monitor.service.tick() and monitor.read(issued_at) == monitor.now, "the forecasts")
    finally:
        release.set()


def test_once_polls_each_source_once_and_ends_though_a_poll_hangs(start, hook):
    monitor, release = start(cron=True), threading.Event()

    def hang(request):
        wait_until(lambda: hook.requests, "the other source's alert")
        monitor.now += timedelta(minutes=16)
        release.wait(60)

    with Webhook() as publisher, pytest.MonkeyPatch.context() as patch:
        publisher.on_request = hang
        patch.setattr("forenote.service.loop.STOP_SECONDS", 0)
        slow = f'[[source]]\nname = "slow"\nkind = "url"\nurl = "http://{publisher.host}/table.csv"\ntimeout = "60s"\n'
        monitor.configure(slow + channel("duty", hook.url))
        try:
            assert monitor.week(Syria=310) == ["Source slow: it has not answered for 15 minutes"]
        finally:
            release.set()
        assert len(publisher.requests) == 1
    assert [message["forenote"]["kind"] for message in hook.take()] == ["alert", "notice"]
