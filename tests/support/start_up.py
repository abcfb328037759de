"""What a process of Forenote does once as it starts, the tests would do thousands of times. They share it instead.

Each test still has its own store and application. Processes that a test starts share nothing.
"""

import gc
import shutil
import sqlite3
from functools import cache
from pathlib import Path

import pytest
from flask import Flask
from jinja2 import BytecodeCache
from sqlalchemy import create_engine, event, make_url
from sqlalchemy.util import LRUCache

from forenote.alerts import channels
from forenote.reports.words import locale_name
from forenote.store import database
from forenote.store.database import Store

MIGRATING = ("tests/store/test_database.py", "tests/store/test_installations.py", "tests/app/cli/")
"""In these, every new store goes through the migrations."""


def pytest_collection_finish():
    """Or the collector walks the libraries' million objects again and again."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def shared_start_up():
    statements = CompiledStatements()

    def sharing_engine(*arguments, **options):
        engine = create_engine(*arguments, **options)
        engine.update_execution_options(compiled_cache=statements)
        event.listen(engine, "connect", _never_wait_for_the_disk)
        return engine

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(database, "create_engine", sharing_engine)
        patch.setattr(Flask, "jinja_options", Flask.jinja_options | {"bytecode_cache": CompiledTemplates()})
        patch.setattr(channels, "_fingerprint", cache(channels._fingerprint))  # A hash that is slow on purpose.
        yield


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    Store(path := tmp_path_factory.mktemp("store") / "empty.db").close()
    return path


@pytest.fixture(autouse=True)
def copied_stores(request, empty_store):
    """A new SQLite store begins as a copy of one that has been through the migrations."""
    open_store = Store.__init__

    def copying(store, location, *arguments, **options):
        is_url = isinstance(location, str) and location.startswith("sqlite:///")
        path = Path(make_url(location).database) if is_url else location
        if isinstance(path, Path) and path.parent.is_dir() and not path.exists():
            shutil.copyfile(empty_store, path)
        open_store(store, location, *arguments, **options)

    with pytest.MonkeyPatch.context() as patch:
        if not request.node.nodeid.startswith(MIGRATING):
            patch.setattr(Store, "__init__", copying)
        yield


def _never_wait_for_the_disk(connection, _):
    """That guards only against a power cut. The tests' PostgreSQL does not wait either."""
    if isinstance(connection, sqlite3.Connection):
        connection.execute("PRAGMA synchronous = OFF")


class CompiledStatements:
    """SQLAlchemy keeps them for each engine, whose dialect comes first in the key. These are for each kind of it."""

    def __init__(self):
        self._compiled = LRUCache(3000)

    def get(self, key):
        return self._compiled.get((type(key[0]), *key[1:]))

    def __setitem__(self, key, compiled):
        self._compiled[type(key[0]), *key[1:]] = compiled


class CompiledTemplates(BytecodeCache):
    """By language too, because Jinja works out constant expressions as it compiles."""

    def __init__(self):
        self._compiled = {}

    def load_bytecode(self, bucket):
        bucket.code = self._compiled.get((bucket.key, bucket.checksum, locale_name()))

    def dump_bytecode(self, bucket):
        self._compiled[bucket.key, bucket.checksum, locale_name()] = bucket.code
