import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psycopg
import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Text, create_engine, event, literal, select, text, union_all

from forenote.core.errors import StoreError
from forenote.core.metrics import Metrics
from forenote.core.periods import Frequency
from forenote.core.records import Series
from forenote.detectors.rules import same_rules
from forenote.reports.reasons import reason
from forenote.store import OperationalError, bulk, database, migrations, write_queue
from forenote.store.database import Store
from forenote.store.figures import versions
from forenote.store.tables import schema
from forenote.streams.kafka.broker import free_port
from forenote.streams.kafka.settings import KafkaSettings
from forenote.streams.kafka.worker import Worker
from forenote.streams.runner import Runner
from tests.support.kafka import wait_until


def test_the_migrations_give_the_schema(store):
    with store.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema()) == []


def test_the_files_names_give_the_revisions():
    scripts = ScriptDirectory(Path(migrations.__file__).parent)
    assert [script.revision for script in scripts.walk_revisions()] == database.revisions()[::-1]


def test_series_ids_never_change():
    labels = (("origin", "Türkiye"), ("office", "North"))
    ids = {Series("applications", "count", Frequency.WEEK, order).id for order in (labels, labels[::-1])}
    assert ids == {"d8224b40571ede48"}


def test_a_store_of_a_newer_version_is_refused(tmp_path):
    with Store(tmp_path / "a.db") as store, store.write() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(StoreError, match="newer Forenote"):
        Store(tmp_path / "a.db")


def test_another_kind_of_file_is_refused_and_left_alone(tmp_path):
    path = tmp_path / "a.db"
    path.write_text("date,count\n" * 100)
    with pytest.raises(StoreError, match="cannot be opened"):
        Store(path)
    assert path.read_text() == "date,count\n" * 100


@pytest.mark.parametrize(
    "url", ["postgresql://user:hun@ter2@127.0.0.1/db", "mysql://user:hunter2@127.0.0.1/db", "hunter2"]
)
def test_a_malformed_url_is_not_repeated(url):
    with pytest.raises(StoreError, match="must read") as caught:
        Store(url)
    assert "ter2" not in str(caught.value)


def test_versions_that_the_released_format_ordered_by_time_keep_their_order(tmp_path):
    """There, a release that arrived late had the highest serial."""
    one, path = Series("test", "count", Frequency.DAY), tmp_path / "a.db"
    engine, config = create_engine(f"sqlite:///{path}"), Config()
    config.set_main_option("script_location", str(Path(migrations.__file__).parent))
    with engine.begin() as connection:
        config.attributes["connection"] = connection
        command.upgrade(config, "0005")
        for serial, known_at in enumerate((10, 30, 20), 1):
            connection.exec_driver_sql(
                f"INSERT INTO observations VALUES ('{one.id}', 5, {serial}, {known_at}, {known_at}, 0, '')"
            )
    engine.dispose()
    with Store(path) as store, store.read() as connection:
        assert [version.value for version in versions(connection, one.id)] == [10, 20, 30]


def test_a_list_of_ids_may_hold_any_text(store):
    names = ['a"b', "a\\b", "a\nb", "a,b", "{a}", "NULL", "Türkiye", ""]
    with store.read() as connection:
        given = union_all(*(select(literal(name, Text).label("name")) for name in names)).subquery().c.name
        for chosen in (names, *([name] for name in names)):
            found = connection.scalars(select(given).where(bulk.among(connection, given, chosen))).all()
            assert sorted(found) == sorted(chosen)


def write_rows(connection, count):
    connection.exec_driver_sql("CREATE TABLE IF NOT EXISTS filler (text TEXT)")
    connection.execute(text("INSERT INTO filler VALUES (:text)"), [{"text": "x" * 100}] * count)


def test_readers_get_through_while_many_writers_queue_and_those_go_in_order(store):
    order = []

    def write(number):
        with store.write() as connection:
            connection.execute(text("UPDATE alembic_version SET version_num = version_num"))
            order.append(number)

    with ThreadPoolExecutor(20) as pool:
        with store.write() as connection:
            connection.execute(text("UPDATE alembic_version SET version_num = version_num"))
            writes = []
            for number in range(20):
                writes.append(pool.submit(write, number))
                while len(store._writers) < number + 2:
                    time.sleep(0.001)
            with store.read() as reading:
                assert reading.scalar(text("SELECT count(*) FROM series")) == 0
        assert [done.result() for done in writes] == [None] * 20
    assert (order if store.is_sqlite else sorted(order)) == list(range(20))


def test_a_writer_that_never_pauses_lets_another_process_in(tmp_path, monkeypatch):
    monkeypatch.setattr(write_queue, "BREAK_EVERY_SECONDS", 0.3)
    # Two stores share nothing but the file, as two processes do.
    with Store(tmp_path / "a.db") as loading, Store(tmp_path / "a.db") as analyst, ThreadPoolExecutor(1) as pool:

        def acknowledge():
            with analyst.write() as connection:
                write_rows(connection, 1)

        waiting = None
        for _ in range(200):
            with loading.write():
                waiting = waiting or pool.submit(acknowledge)
                time.sleep(0.05)
                if waiting.done():
                    break
        assert waiting.done() and waiting.result() is None


def test_a_store_that_stays_locked_says_so_in_words(tmp_path, monkeypatch):
    monkeypatch.setattr(database, "_QUEUE_SECONDS", 0.01)
    monkeypatch.setattr(database, "_SQLITE_WAIT_SECONDS", 0.01)
    with Store(tmp_path / "a.db") as store, Store(tmp_path / "a.db") as other, store.write():
        for second, said in ((other, "Another program keeps .*a.db locked"), (store, "busy with other writes")):
            with pytest.raises(StoreError, match=said) as caught, second.write():
                pass
            assert isinstance(caught.value, OperationalError) and "BEGIN" not in str(caught.value)


@pytest.mark.parametrize(
    ("version", "mended"),
    [("3.40.1", False), ("3.44.6", True), ("3.45.3", False), ("3.50.7", True), ("3.51.2", False), ("3.53.0", True)],
)
def test_an_old_sqlite_checkpoints_only_while_nobody_can_write(tmp_path, monkeypatch, version, mended):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", tuple(map(int, version.split("."))))
    path, could_write = tmp_path / "a.db", []

    def try_to_write(statement):
        if "wal_checkpoint" in statement:
            with closing(sqlite3.connect(path, timeout=0)) as other:
                try:
                    could_write.append(bool(other.execute("BEGIN IMMEDIATE")))
                except sqlite3.OperationalError:
                    could_write.append(False)

    with Store(path) as store:
        event.listen(store.engine, "checkout", lambda driver, *_: driver.set_trace_callback(try_to_write))
        with store.write() as connection:
            assert bool(connection.exec_driver_sql("PRAGMA wal_autocheckpoint").scalar()) == mended
            write_rows(connection, 5000)
        store._moving.join()
        assert could_write == [mended]
        assert path.stat().st_size > 500_000, "the log was moved into the file"


def test_a_worker_waits_until_postgresql_has_room_for_it(postgres_url, tmp_path, caplog):
    opened, settings = [], KafkaSettings(bootstrap=f"127.0.0.1:{free_port()}")

    def open_store():
        opened.append(Store(postgres_url))
        worker.stop()
        return opened[0]

    worker = Worker(settings, tmp_path, open_store, Runner(same_rules(), reason), Metrics())
    with ThreadPoolExecutor(1) as pool, ExitStack() as at_the_end:
        at_the_end.callback(worker.stop)
        with ExitStack() as others:
            with suppress(psycopg.OperationalError):
                while True:
                    others.enter_context(psycopg.connect(postgres_url))
            running = pool.submit(worker.run)
            wait_until(lambda: "too many clients" in caplog.text or running.done(), "the worker to wait")
        assert running.result() is None and len(opened) == 1
