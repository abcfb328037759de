"""From SQLite to PostgreSQL."""

from datetime import datetime

import pytest
from click.testing import CliRunner
from sqlalchemy import insert, update

from forenote.cli import main
from forenote.detectors.rules import same_rules
from forenote.reports.reasons import reason
from forenote.store import rollups
from forenote.store.database import Store
from forenote.store.leadership import Leadership
from forenote.store.tables import Instant, schema
from forenote.streams.publishing import InProcess
from forenote.streams.runner import Runner
from tests.support.deployment import CALM, START, decided, rows, weekly

SAMPLES = {int: 7, float: 0.1 + 0.2, bool: True, str: "Tür\tki\\ye\n\\N", bytes: b"\0\\\xff", datetime: START}


def publish(store, table):
    InProcess(store, Runner(same_rules(), reason), lambda: START).publish("applications", START, table)


def sample_row(table):
    def sample(column):
        return START if isinstance(column.type, Instant) else SAMPLES.get(column.type.python_type, [["ü", 1.5, None]])

    return {column.name: sample(column) for column in table.columns}


@pytest.fixture
def source(tmp_path, postgres_url):
    (tmp_path / "forenote.toml").write_text(f'[database]\nurl = "{postgres_url}"\n', "utf-8")
    with Store(tmp_path / "forenote.db") as store:
        publish(store, weekly("SY", [*CALM, 900]))
        yield store


@pytest.fixture
def target(postgres_url):
    with Store(postgres_url) as store:
        yield store


def migrate(folder, *options):
    return CliRunner().invoke(main, ["migrate", "--config", str(folder), *options])


def test_every_table_arrives_and_the_monitor_goes_on_where_it_was(source, target, tmp_path):
    tables = schema().tables
    with source.write() as connection:
        for table in tables.values():
            connection.execute(insert(table), sample_row(table))
    done = migrate(tmp_path)
    assert done.exit_code == 0, done.output
    assert {name: rows(target, name) for name in tables} == {name: rows(source, name) for name in tables}
    for store in (source, target):
        with store.write() as connection:
            rollups.save_settings(connection, "{}")
        publish(store, weekly("SY", [104], first=len(CALM)))
    assert decided(target) == decided(source)
    assert "retracted" in {one["kind"] for one in rows(target, "events")}
    with target.write() as connection:
        for table in tables.values():
            if (column := table.autoincrement_column) is not None:
                row = {key: value for key, value in sample_row(table).items() if key != column.name}
                assert connection.scalar(insert(table).returning(column), row) == SAMPLES[int] + 1


def test_a_database_in_use_is_left_alone(source, target, tmp_path):
    publish(target, weekly("AF", CALM))
    before = decided(target)
    assert "is in use already" in migrate(tmp_path).output
    assert decided(target) == before


def test_a_failure_half_way_copies_nothing(source, target, tmp_path):
    with source.write() as connection:
        connection.execute(update(schema().tables["series"]).values(title="S\0Y"))
    assert "The table series cannot be copied" in migrate(tmp_path).output
    assert not any(decided(target).values())


def test_a_running_service_a_missing_file_and_missing_settings_are_named(source, tmp_path):
    lead = Leadership(source)
    assert "Stop it first" in migrate(tmp_path).output
    lead.release()
    assert "There is no" in migrate(tmp_path, "--from", str(tmp_path / "other.db")).output
    assert not (tmp_path / "other.db").exists()
    (tmp_path / "forenote.toml").write_text("", "utf-8")
    assert "[database] section" in migrate(tmp_path).output
