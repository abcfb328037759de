import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import text

from forenote.core.errors import StoreError
from forenote.core.periods import Frequency
from forenote.core.records import Series
from forenote.store.database import Store
from forenote.store.tables import schema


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
