"""Stores that released versions wrote."""

import csv
from pathlib import Path

from alembic import command
from alembic.config import Config
from sqlalchemy import MetaData, create_engine, insert, select

from forenote.store import database, series


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def copy_to_postgresql(file, url, revision):
    old, new = create_engine(f"sqlite:///{file}"), create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
    with old.connect() as source, new.begin() as target:
        config = Config(attributes={"connection": target})
        config.set_main_option("script_location", str(Path(database.__file__).with_name("migrations")))
        command.upgrade(config, revision)
        theirs, ours = MetaData(), MetaData()
        theirs.reflect(source)
        ours.reflect(target)
        for name in theirs.tables.keys() - {"alembic_version"}:
            if stored := source.execute(select(theirs.tables[name])).mappings().all():
                target.execute(insert(ours.tables[name]), stored)
    old.dispose()
    new.dispose()


def assert_same_export(monitor, written_at, exported, folder):
    """Later columns, and rows about derived sums, may have been added."""
    monitor.command("export", "--as-of", written_at.isoformat(), "--out", str(folder))
    derived = {one.id for one in monitor.read(series.find) if one.derived}
    for path in exported.iterdir():
        before, now = (
            [row for row in rows(file) if row.get("series_id") not in derived] for file in (path, folder / path.name)
        )
        columns = before[0] if before else ()
        assert [{column: row[column] for column in columns} for row in now] == before, path.name
