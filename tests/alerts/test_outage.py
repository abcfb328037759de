"""A store that is full or away is told without the store."""

import sqlite3
from contextlib import contextmanager
from datetime import timedelta

import pytest
from sqlalchemy import Engine, event

from forenote.core.errors import StoreError
from forenote.service import outage, outage_marks
from forenote.service.loop import Service
from forenote.settings.config import load
from forenote.store import OperationalError
from tests.support.monitor import channel
from tests.support.subjects import titles

BEGUN, ENDED = "Notice: the monitor cannot use its store", "Recovered: the monitor can use its store again"


@contextmanager
def full_disk(table=""):
    """SQLite's own error for a full disk, for each write or only for those to one table."""

    def refuse(connection, cursor, statement, *_):
        if statement.startswith(("INSERT", "UPDATE", "DELETE")) and table in statement:
            cursor.execute("PRAGMA max_page_count = 1")
            try:
                cursor.execute("CREATE TABLE filler AS SELECT zeroblob(10000000)")
            finally:
                cursor.execute("PRAGMA max_page_count = 1000000")

    event.listen(Engine, "before_cursor_execute", refuse)
    try:
        yield
    finally:
        event.remove(Engine, "before_cursor_execute", refuse)


@contextmanager
def serving(monitor):
    monitor.stop()
    config = load(monitor.folder)
    with config.open_store() as store, Service(config, store, lambda: monitor.now) as service:

        def minutes(count):
            for _ in range(count):
                monitor.now += timedelta(minutes=1)
                for _ in range(2):
                    try:
                        service.tick()
                    except OperationalError as error:  # As `run` does.
                        service.parts.outage.failed(error)
                    service.settle()
                    service.parts.outage._tasks.join(60)

        yield minutes


@pytest.mark.parametrize("table", ["", "observations"], ids=["no write fits", "only small writes fit"])
def test_a_full_disk_is_told_at_once_and_once_and_the_rise_follows(start, hook, mail, other, table, monkeypatch):
    monkeypatch.setattr("forenote.service.tasks.REST_SECONDS", 0)
    alerts_only = channel("press", other.url) + '[[route]]\nchannels = "press"\nkinds = "alert"\n'
    monitor = start(channel("mail", mail.url) + alerts_only)
    with serving(monitor) as minutes:
        minutes(1)
        with full_disk(table):
            monitor.add_week(Syria=900)
            minutes(1)
            (notice,) = hook.take()
            assert notice["title"] == mail.mails[0][1]["Subject"] == BEGUN
            assert "is full" in notice["message"] and notice["forenote"]["begun"][0]["kind"] == "store"
            minutes(8)
            assert hook.take() == []
            assert "unable to use the store" in outage_marks.status_lines(monitor.folder, monitor.now.tzinfo)[0]
        minutes(12)
    assert sorted(title.split(",")[0] for title in titles(hook)) == [ENDED, "Severe: Syria"]
    assert len(other.take()) == 1 and not outage_marks.status_lines(monitor.folder, monitor.now.tzinfo)


def test_scheduled_runs_tell_it_once_between_them_and_again_if_nobody_took_it(start, hook):
    monitor, hook.status = start(cron=True), 500
    with full_disk():
        for _ in range(3):
            with pytest.raises(StoreError, match="is full"):
                monitor.run(hours=1)
            hook.status = 200
    assert titles(hook) == [BEGUN]
    assert monitor.run(hours=1) == monitor.run(hours=1) == []
    assert titles(hook) == [ENDED]


def test_a_store_that_cannot_be_opened_is_told_too(start, hook, monkeypatch):
    monitor = start(cron=True)
    error = sqlite3.OperationalError("disk I/O error")
    error.sqlite_errorcode = sqlite3.SQLITE_IOERR_SHMSIZE

    def fail(*_, **__):
        raise error

    monkeypatch.setattr(sqlite3.dbapi2, "connect", fail)
    for _ in range(2):
        with pytest.raises(StoreError, match="full or failing"):
            outage.open_store(load(monitor.folder))
    assert titles(hook) == [BEGUN]


def test_postgresql_is_told_only_when_it_stays_away(start, hook, postgres_server, postgres_url):
    monitor = start(f'[database]\nurl = "{postgres_url}"')
    with serving(monitor) as minutes:
        for away, expected in ((1, []), (3, [BEGUN, ENDED])):
            minutes(1)
            postgres_server.stop()
            try:
                minutes(away)
            finally:
                postgres_server.start()
            minutes(4)
            assert titles(hook) == expected
