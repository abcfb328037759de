import json
from pathlib import Path

import numpy as np
import pytest
from alembic import command
from alembic.autogenerate import compare_metadata
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from numpy.testing import assert_array_equal
from sqlalchemy import create_engine, select, text

from forenote.core.errors import StoreError
from forenote.core.periods import Frequency
from forenote.core.records import Frame, Release, Series
from forenote.detectors.rules import same_rules
from forenote.store import bulk, migrations, verdicts
from forenote.store.database import Store
from forenote.store.figures import versions
from forenote.store.tables import schema
from forenote.streams import runner
from tests.support.deployment import START
from tests.support.judging import MONTH, figures, steady


def test_the_migrations_give_the_schema(store):
    with store.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), schema()) == []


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


def test_the_view_of_statistics_reads_arrays_and_objects_alike(postgres_url):
    table = figures(MONTH, steady(100, 30))
    with Store(postgres_url) as store, store.write() as connection:
        runner.apply_frame(connection, Frame(Release("r", "test", START, 1), 0, table), same_rules(), START)
        stored = verdicts.load(connection, table.series).statistics
        view = text("SELECT detector, statistic FROM report_statistics ORDER BY detector, period")
        before = connection.execute(view).all()
        assert_array_equal(
            np.array([row[1] for row in before], float), np.ravel([stored[one] for one in sorted(stored)])
        )
        for period, cell in connection.execute(text("SELECT period, statistics FROM verdicts")).all():
            assert cell.startswith("[")
            named = {"period": period, "cell": json.dumps(verdicts.statistics_of(cell))}
            connection.execute(text("UPDATE verdicts SET statistics = :cell WHERE period = :period"), named)
        assert connection.execute(view).all() == before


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
        assert connection.scalars(select(bulk.listed(connection, names).c.value)).all() == names
