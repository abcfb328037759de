"""One row holds a figure and its verdict, in both databases, and earlier stores come over to that whole."""

import json
import sqlite3
import tarfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import psycopg
import pytest
from numpy.testing import assert_array_equal
from sqlalchemy import text

from forenote.core.periods import Frequency
from forenote.core.records import Measure, Observations, Series, Status
from forenote.core.verdicts import Verdicts
from forenote.store import figures, series, verdicts
from forenote.store.database import Store
from forenote.store.figures import Addition
from forenote.store.tables.monitor import USUAL_DETECTORS
from tests.support.deployment import START, rows
from tests.support.released import copy_to_postgresql

RATE = Series("test", "granted", Frequency.DAY, measure=Measure.RATE)


def awkward_verdicts(size):
    """Unknown and huge numbers, texts of several lengths, and a detector of another package."""
    chance = np.random.default_rng(0)

    def column(scale):
        return np.where(chance.random(size) < 0.2, np.nan, chance.normal(size=size) * scale)

    flags = chance.choice(["", "p", "provisoire, estimé", "Λέσβος \\ '"], size)
    table = Observations.build([RATE], [0] * size, range(size), column(100), flag=flags, base=column(1e9))
    statistics = {name: column(10.0 ** (2 * at)) for at, name in enumerate([*USUAL_DETECTORS, "theirs"])}
    return Verdicts(table, column(1e10), column(1), column(1), chance.integers(0, 16, size), statistics)


@pytest.mark.parametrize("stored_first", [0, 70, 123])
def test_figures_and_verdicts_come_back_as_given_whether_written_together_or_apart(store, stored_first):
    judged = awkward_verdicts(123)
    table = judged.observations
    early, late = (
        Addition(table.take(part), START, np.array([2])) for part in np.split(np.arange(123), [stored_first])
    )
    with store.write() as connection:
        series.save(connection, [RATE])
        figures.add(connection, [Addition(replace(table, value=table.value + 1), START, np.array([1])), early])
        verdicts.save(connection, [(judged, table.period < 120)], [late])
        current, read = figures.as_of(connection, [RATE]), verdicts.load(connection, [RATE])
        if not store.is_sqlite:
            view = "SELECT statistic FROM report_statistics WHERE detector = :name ORDER BY period"
            for name, column in read.statistics.items():
                assert_array_equal(np.array(connection.scalars(text(view), {"name": name}).all(), float), column)
    assert current.repeats(table, table.locate(current)).all() and len(current) == 123
    assert_array_equal(read.observations.value, table.value[:120])
    assert_array_equal(read.observations.base, table.base[:120])
    assert_array_equal(read.note, judged.note[:120])
    for name in ("expected", "low", "high"):
        assert_array_equal(getattr(read, name), getattr(judged, name)[:120].round(2))
    assert list(read.statistics) == list(judged.statistics)
    for name, column in judged.statistics.items():
        assert_array_equal(read.statistics[name], column[:120].round(3))


def test_series_numbers_sort_as_their_ids_do():
    ids = ["0" * 16, "7" + "f" * 15, "8" + "0" * 15, "f" * 16]
    assert series.numbers(ids).tolist() == [-(2**63), -1, 0, 2**63 - 1]


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_a_released_stores_versions_and_verdicts_all_come_over(request, tmp_path, database):
    with tarfile.open(Path(__file__).parents[1] / "app/releases/released/monitor.tar.xz") as archive:
        archive.extractall(tmp_path)
    location = tmp_path / "forenote.db"
    with closing(sqlite3.connect(location)) as old, old:
        named = json.dumps(dict.fromkeys(USUAL_DETECTORS, -1.234) | {"ewma": None, "theirs": 2.5})
        old.execute("UPDATE verdicts SET statistics = ? WHERE period % 5 = 0", [named])
        versions = old.execute("SELECT series_id, period, serial, value, status, flag FROM observations").fetchall()
        judged = old.execute("SELECT * FROM verdicts").fetchall()
    assert len(versions) > len(judged) > 500 and any(row[4] == Status.MISSING for row in versions)
    if database == "postgresql":
        copy_to_postgresql(location, location := request.getfixturevalue("postgres_url"), "0014")
        with psycopg.connect(location) as connection:
            connection.execute("CREATE VIEW own_view AS SELECT count(*) AS figures FROM report_all_figures")
    with Store(location) as store:
        if database == "sqlite":
            with store.read() as connection:
                assert connection.scalar(text("PRAGMA freelist_count")) == 0
        ids = {row["number"]: row["id"] for row in rows(store, "series")}
        said = ("period", "serial", "value", "status", "flag")
        assert {(ids[row["series_number"]], *map(row.get, said)) for row in rows(store, "observations")} == {*versions}
        now = {(ids[row["series_number"]], row["period"]): row for row in rows(store, "verdicts")}
        if database == "postgresql":
            with store.read() as connection:
                assert connection.scalar(text("SELECT figures FROM own_view")) == len(judged)
    assert len(now) == len(judged)
    for key, period, *cells, statistics in judged:
        row, before = now[key, period], json.loads(statistics)
        assert [row[name] for name in ("value", "status", "expected", "low", "high", "note")] == cells
        after = {name: row[name] for name in USUAL_DETECTORS} | json.loads(row["other_statistics"] or "{}")
        assert after == (before if isinstance(before, dict) else dict(zip(USUAL_DETECTORS, before, strict=True)))
