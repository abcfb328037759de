"""Opening a store, and its transactions."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, func, make_url, select

from forenote.core.errors import StoreError

_MIGRATION_LOCK = 0x466F7265
_SQLITE_WAIT_SECONDS = 60


class Store:
    """Open a SQLite file or a PostgreSQL URL, and create or migrate its tables."""

    def __init__(self, location: Path | str) -> None:
        url = _url(location)
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.name = str(url.database) if self.is_sqlite else f"PostgreSQL database {url.database}"
        """For messages: it holds no secret."""
        self.engine = _sqlite(url) if self.is_sqlite else _postgresql(url)
        try:
            self._migrate()
        except exc.DBAPIError as error:
            self.close()
            cause = str(error.orig).splitlines()[0]
            cause = cause.replace(url.password, "***") if url.password else cause
            raise StoreError(f"{self.name} cannot be opened: {cause}") from None

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that commits at the end of the block. On SQLite it holds the one write lock throughout."""
        with self.engine.connect().execution_options(writes=True) as connection, connection.begin():
            yield connection

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A snapshot. It never waits for a writer."""
        with self.engine.connect() as connection:
            yield connection if self.is_sqlite else connection.execution_options(isolation_level="REPEATABLE READ")

    def close(self) -> None:
        self.engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _migrate(self) -> None:
        config = Config()
        config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
        scripts = ScriptDirectory.from_config(config)
        with self.read() as connection:
            current = MigrationContext.configure(connection).get_current_revision()
        if current == scripts.get_current_head():
            return
        if current and current not in {script.revision for script in scripts.walk_revisions()}:
            raise StoreError(f"{self.name} was written by a newer Forenote (format {current}). Upgrade Forenote.")
        with self.write() as connection:
            if not self.is_sqlite:
                connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            config.attributes["connection"] = connection
            command.upgrade(config, "head")


def _url(location: Path | str) -> URL:
    if isinstance(location, Path):
        return URL.create("sqlite", database=str(location))
    try:
        url = make_url(location)
    except (exc.ArgumentError, ValueError):
        url = None
    # An unescaped @ in a password would put the rest of it in the host name, and so in error messages.
    if url is None or url.get_backend_name() not in ("sqlite", "postgresql", "postgres") or "@" in (url.host or ""):
        raise StoreError(
            "The database URL must read postgresql://USER:PASSWORD@HOST/NAME, with @ in a password as %40."
        )
    return url if url.get_backend_name() == "sqlite" else url.set(drivername="postgresql+psycopg")


def _postgresql(url: URL) -> Engine:
    return create_engine(url, pool_pre_ping=True, hide_parameters=True, connect_args={"connect_timeout": 10})


def _sqlite(url: URL) -> Engine:
    engine = create_engine(url, hide_parameters=True, connect_args={"timeout": _SQLITE_WAIT_SECONDS})

    @event.listens_for(engine, "connect")
    def prepare(connection: Any, _: object) -> None:
        connection.isolation_level = None  # `begin` below starts transactions, not the driver.
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA cache_size = -32000")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        # A reader that later writes would fail at once if another had written meanwhile, so writers queue first.
        connection.exec_driver_sql("BEGIN IMMEDIATE" if connection.get_execution_options().get("writes") else "BEGIN")

    return engine
