"""Releases that others store: workers on Kafka, loose messages, and two services on one PostgreSQL."""

import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pandas as pd
import pytest

from forenote.alerts import channels, notifier
from forenote.alerts.notifier import Moment
from forenote.core.records import Frame, Observations, Release
from forenote.service import assembly
from forenote.service.loop import Service
from forenote.settings.config import load
from forenote.store import figures, messages, series
from tests.support.kafka import Workers
from tests.support.monitor import NO_DIGEST, Monitor, channel
from tests.support.needs import unavailable


class Worker:
    """Stores frames as a worker does, and runs the notifier beside them."""

    def __init__(self, monitor):
        self.monitor, self.config = monitor, load(monitor.folder)
        self.store = self.config.open_store()
        self.messaging = assembly.messaging(self.config, channels.targets(self.config.channels, monitor.folder))
        monitor.now += timedelta(days=7)

    def rise(self, origin, release, index, frames):
        with self.store.write() as connection:
            (one,) = [one for one in series.find(connection) if one.title == origin]
            week = int(figures.as_of(connection, [one]).period[-1]) + 7
            frame = Frame(
                Release(release, "applications", self.monitor.now, frames), index, Observations.of(one, [week], [700])
            )
            self.config.runner().apply_and_sum(connection, frame, self.monitor.now)

    def notify(self, **later):
        """How many events each message so far has."""
        self.monitor.now += timedelta(**later)
        with self.store.write() as connection:
            notifier.notify(connection, self.messaging, Moment(self.monitor.now, workers=True))
            return [messages.content(connection, one.id).data["count"] for one in messages.find(connection)]


@pytest.fixture
def worker(start):
    made = Worker(start(NO_DIGEST))  # It counts the events of every stored message.
    yield made
    made.store.close()


def test_a_release_is_told_when_its_last_frame_is_stored(worker):
    worker.rise("Syria", "r", 0, frames=2)
    assert worker.notify(minutes=2) == []
    worker.rise("Iraq", "r", 1, frames=2)
    assert worker.notify() == [2]


def test_a_release_that_never_completes_is_told_after_five_minutes(worker):
    worker.rise("Syria", "r", 0, frames=2)
    assert worker.notify(minutes=4) == []
    assert worker.notify(minutes=1) == [1]


def test_loose_messages_are_told_together_after_a_quiet_interval(worker):
    worker.rise("Syria", "a", 0, frames=0)
    assert worker.notify(seconds=20) == []
    worker.rise("Iraq", "b", 0, frames=0)
    assert worker.notify(seconds=20) == []
    assert worker.notify(seconds=10) == [2]


def on_postgres(start, postgres_url, more="", **options):
    return start(f'[database]\nurl = "{postgres_url}"\n{more}', **options)


def test_notifiers_that_race_on_postgresql_queue_one_message(start, postgres_url):
    worker = Worker(on_postgres(start, postgres_url, NO_DIGEST))  # It counts the events of every stored message.
    worker.rise("Syria", "r", 0, frames=1)
    with worker.store, ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda _: worker.notify(), range(4))) == [[1]] * 4


def test_a_second_service_on_postgresql_stands_by_and_takes_over(start, postgres_url, hook):
    monitor = on_postgres(start, postgres_url)
    monitor.stop()
    config = load(monitor.folder)
    with config.open_store() as store, Service(config, store, lambda: monitor.now) as second:
        with Service(config, store, lambda: monitor.now) as first:
            monitor.add_week(Syria=310)
            first.once()
            assert not second.tick()
        monitor.add_week(Syria=310, Iraq=300)
        second.once()
    assert [message["forenote"]["events"][0]["labels"]["origin"] for message in hook.take()] == ["Syria", "Iraq"]


def test_the_analysts_commands_work_on_postgresql(start, postgres_url, hook, tmp_path):
    monitor = on_postgres(start, postgres_url, digest=True)
    monitor.week(Syria=310, Iraq=9000)
    monitor.revise("Iraq", 80)
    assert [message["forenote"]["kind"] for message in hook.take()] == ["alert", "digest", "correction"]
    monitor.command("ack", "Syria")
    monitor.command("silence", "Mali", "--until", "1d", "--reason", "moving office")
    assert "moving office" in monitor.command("status")
    assert "9,000" in monitor.command("explain", "Iraq")
    monitor.command("export", "--out", tmp_path / "audit")
    events = pd.read_csv(tmp_path / "audit/events.csv", sep=None, engine="python", encoding="utf-8-sig")
    assert events.query("series != 'Total'").kind.tolist() == ["opened", "opened", "retracted"]
    if not shutil.which("pg_dump"):
        unavailable("pg_dump is not on the PATH: install postgresql-client")
    monitor.command("backup", tmp_path / "copy.dump")
    listing = subprocess.run(["pg_restore", "--list", tmp_path / "copy.dump"], capture_output=True, check=True)
    assert b"TABLE DATA public outbox" in listing.stdout


@pytest.mark.usefixtures("digests_apart")
def test_the_same_messages_come_through_kafka(tmp_path, hook, postgres_url, kafka_address, kafka_prefix, monkeypatch):
    kafka = f'[kafka]\nbootstrap = "{kafka_address}"\nprefix = "{kafka_prefix}"\nsession_timeout = "3s"\n'
    monitor = Monitor(tmp_path, f'{kafka}[database]\nurl = "{postgres_url}"\n' + channel("duty", hook.url), cron=True)
    # The workers stamp frames by the real clock, and the notifier waits for a release whose last frame is recent.
    monkeypatch.setattr(Monitor, "now", property(lambda _: datetime.now(UTC), lambda *_: None), raising=False)
    with monkeypatch.context() as patch:
        patch.setattr("forenote.service.polling.WORKERS_WAIT_SECONDS", 0.2)
        assert "is `forenote worker` running?" in monitor.run()[0]
    assert [message["forenote"]["kind"] for message in hook.take()] == ["notice"]
    with Workers(tmp_path / "forenote.toml"):
        assert monitor.run() == []
        monitor.week(Syria=310, Iraq=300, Mali=600)
        monitor.run()
        monitor.revise("Syria", 118)
    assert [(one["forenote"]["kind"], one["forenote"].get("count")) for one in hook.take()] == [
        ("notice", None),
        ("alert", 3),
        ("correction", 1),
    ]
