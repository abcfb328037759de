"""Opening a store, and its transactions."""

import re
import sqlite3
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path, PurePath
from typing import Any, Self

from sqlalchemy import URL, Connection, Engine, create_engine, event, exc, func, inspect, make_url, select, text

from forenote.core.errors import StoreError
from forenote.core.phrases import gettext
from forenote.store.write_queue import WriteQueue

AWAY = (exc.OperationalError, exc.InterfaceError, exc.TimeoutError)
"""The errors of a database that is away, locked or full."""

SILENCE_SECONDS = 40
"""Both ends give up a connection to PostgreSQL whose other end has been silent this long, which frees its locks."""

_MIGRATIONS = Path(__file__).with_name("migrations")
_MIGRATION_LOCK = 0x466F7265
_QUEUE_SECONDS = 600
"""For this process's other writers. One transaction of a very large first load can take minutes."""
_SQLITE_WAIT_SECONDS = 60
"""For another process. Ctrl+C cannot end this wait."""
_CLOSE_SECONDS = 5
"""For a checkpoint. It may be queued behind a long write, and nothing is lost without it."""
_POSTGRESQL_WRITERS = 8
"""Of the pool's 15 connections. Writers that wait for a lock must leave some to readers."""
_LOGGED_ROWS = 1000
_SQLITE_PRAGMAS = (
    "page_size = 2048",  # It holds only for a new file. A new period rewrites two pages of every series.
    "journal_mode = WAL",
    "journal_size_limit = 300000000",
)
_WAL_RESET_MENDED = ((3, 44, 6), (3, 50, 7), (3, 51, 3))
"""Before these, a checkpoint beside a write can lose commits. The first two mend only their own branch."""
_REFUSALS = (
    "authentication failed",
    "no password supplied",
    "does not exist",
    "pg_hba.conf",
    "permission denied",
    "not permitted to log in",
)
"""What PostgreSQL will say again at the next try. A failed connection has no code, only words."""
_DISK_FULL = "53100"
_NOT_ALLOWED = ("42501", "3F000")
"""PostgreSQL's codes for a missing right, and for a login that may use no schema."""
_MOUNTS = Path("/proc/self/mounts")
_NETWORK_FILE_SYSTEMS = (
    "nfs",
    "nfs4",
    "cifs",
    "smb3",
    "smbfs",
    "afs",
    "ceph",
    "fuse.sshfs",
    "fuse.glusterfs",
    "fuse.rclone",
)


class StoreUnavailable(exc.OperationalError, StoreError):
    """A store that is away, locked or full, which may pass. It is caught as the database's error or as Forenote's."""

    def __init__(self, message: str, is_full: bool = False) -> None:
        super().__init__(None, None, StoreError(message))
        self.is_full = is_full

    def __str__(self) -> str:
        return str(self.orig)


class Store:
    """Open a SQLite file or a PostgreSQL URL, and create or migrate its tables."""

    def __init__(self, location: Path | str) -> None:
        url = _url(location)
        self.is_sqlite = url.get_backend_name() == "sqlite"
        self.name = str(url.database) if self.is_sqlite else f"PostgreSQL database {url.database}"
        """For messages: it holds no secret."""
        self.engine = _sqlite(url) if self.is_sqlite else _postgresql(url)
        self.on_failure: Callable[[Exception], None] = lambda _: None
        """Hears of each write that found the store away, locked or full, in the writer's thread."""
        self._writers = WriteQueue(1 if self.is_sqlite else _POSTGRESQL_WRITERS)
        self._logged, self._moving = 0, threading.Thread()
        try:
            self._migrate()
        except StoreError:
            self.close()
            raise
        except exc.DBAPIError as error:
            self.close()
            if getattr(error.orig, "sqlstate", None) in _NOT_ALLOWED:
                raise StoreError(
                    f'The login "{url.username}" may not create or change tables in the {self.name}, as the first '
                    "start and each upgrade must. Use the login that owns the tables. For a new database, have an "
                    f'administrator run there: GRANT USAGE, CREATE ON SCHEMA public TO "{url.username}";'
                ) from None
            cause = str(error.orig).splitlines()[0]
            cause = cause.replace(url.password, "***") if url.password else cause
            message = gettext("%(store)s cannot be opened: %(cause)s", store=self.name, cause=cause)
            if self.is_sqlite:
                raise self._unavailable(error) or StoreError(message) from None
            passing = isinstance(error, AWAY) and not any(refusal in str(error.orig) for refusal in _REFUSALS)
            raise (StoreUnavailable if passing else StoreError)(message) from None

    @contextmanager
    def write(self) -> Iterator[Connection]:
        """A transaction that commits at the end of the block. On SQLite it holds the one write lock throughout."""
        try:
            with self._writer() as connection:
                driver: Any = connection.connection.driver_connection
                before = driver.total_changes if self.is_sqlite else 0
                with connection.begin():
                    yield connection
                if self.is_sqlite:
                    self._logged += driver.total_changes - before
                if self._logged > _LOGGED_ROWS and not self._moving.is_alive():
                    self._logged = 0
                    self._moving = threading.Thread(target=self._move_log, name="sqlite log", daemon=True)
                    self._moving.start()
        except (*AWAY, sqlite3.OperationalError) as error:
            unavailable = self._unavailable(error)
            if unavailable or not self.is_sqlite:
                self.on_failure(unavailable or error)
            if unavailable and unavailable is not error:
                raise unavailable from error
            raise

    @contextmanager
    def read(self) -> Iterator[Connection]:
        """A snapshot. It never waits for a writer."""
        with self.engine.connect() as connection:
            yield connection if self.is_sqlite else connection.execution_options(isolation_level="REPEATABLE READ")

    def close(self) -> None:
        if self._moving.is_alive():
            self._moving.join(_CLOSE_SECONDS)
        self.engine.dispose()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _writer(self) -> Iterator[Connection]:
        with self._writers.turn(_QUEUE_SECONDS) as admitted:
            if not admitted:
                raise StoreUnavailable(
                    gettext("%(store)s has been busy with other writes for too long. Try again later.", store=self.name)
                )
            with self.engine.connect().execution_options(writes=True) as connection:
                yield connection

    def _unavailable(self, error: Exception) -> StoreUnavailable | None:
        """In words and with the remedy, where the driver's code says what is wrong."""
        if isinstance(error, StoreUnavailable):
            return error
        cause = getattr(error, "orig", error)
        code = getattr(cause, "sqlite_errorcode", 0) & 0xFF
        if code == sqlite3.SQLITE_FULL or getattr(cause, "sqlstate", None) == _DISK_FULL:
            return StoreUnavailable(
                gettext("The disk of %(store)s is full. Free some space.", store=self.name), is_full=True
            )
        if code == sqlite3.SQLITE_IOERR:
            return StoreUnavailable(
                gettext("The disk of %(store)s is full or failing. Check it.", store=self.name), is_full=True
            )
        if code == sqlite3.SQLITE_BUSY:
            return StoreUnavailable(
                gettext("Another program keeps %(store)s locked. Let it finish, or close it.", store=self.name)
            )
        if code == sqlite3.SQLITE_READONLY:
            return StoreUnavailable(
                gettext("%(store)s cannot be written. Check the rights to it and to its folder.", store=self.name)
            )
        return None

    def _move_log(self) -> None:
        """A commit is safe once it is in SQLite's log. Moving it into the file takes as long again, and can wait."""
        with suppress(exc.DBAPIError, sqlite3.Error), ExitStack() as stack:
            if not checkpoints_beside_writers():
                # A transaction that writes nothing keeps out every writer, in this process and in others. SQLite's
                # own FULL checkpoint would not do: when it cannot get that lock, it goes on without.
                stack.enter_context(stack.enter_context(self._writer()).begin())
            driver: Any = stack.enter_context(self.engine.connect()).connection.driver_connection
            driver.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()

    def _migrate(self) -> None:
        known = revisions()
        with self.read() as connection:
            is_new = not inspect(connection).has_table("alembic_version")
            current = None if is_new else connection.scalar(text("SELECT version_num FROM alembic_version"))
            encoding = self.is_sqlite or connection.scalar(select(func.current_setting("server_encoding")))
        if current == known[-1]:
            return
        if not (current or self.is_sqlite or encoding in ("UTF8", "SQL_ASCII")):
            raise StoreError(
                f"The {self.name} is in {encoding}, which lacks many letters. Create it with ENCODING 'UTF8'."
            )
        if current and current not in known:
            raise StoreError(f"{self.name} was written by a newer Forenote (format {current}). Upgrade Forenote.")
        from alembic import command
        from alembic.config import Config

        from forenote.store import views

        config = Config()
        config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
        with self.write() as connection:
            if not self.is_sqlite:
                connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
            if not self.is_sqlite:
                views.install(connection)
        if self.is_sqlite and current:
            self._give_back_space()

    def _give_back_space(self) -> None:
        """A migration that rewrites a table leaves the old one's pages in the file. If this fails, they are reused."""
        with suppress(sqlite3.Error), self._writer() as connection:
            driver: Any = connection.connection.driver_connection
            free, pages = (driver.execute(f"PRAGMA {name}_count").fetchone()[0] for name in ("freelist", "page"))
            if free > pages / 4:
                driver.execute("VACUUM")
        self._move_log()


def revisions() -> list[str]:
    """The oldest first. They are read from the files' names, since Alembic is slow to import."""
    return sorted(path.name[1:5] for path in (_MIGRATIONS / "versions").glob("r[0-9]*.py"))


def checkpoints_beside_writers() -> bool:
    version = sqlite3.sqlite_version_info
    return version >= _WAL_RESET_MENDED[-1] or any(
        fix[:2] == version[:2] and version >= fix for fix in _WAL_RESET_MENDED
    )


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


def is_on_network_share(path: PurePath, mounts: str) -> bool:
    """`path` is resolved, which on Windows turns a mapped drive into its share. `mounts` is Linux's table of them."""
    if path.drive:
        return path.drive.startswith("\\\\") and not path.drive.endswith(":")
    rows = (line.split() for line in mounts.splitlines())
    kinds = {PurePath(re.sub(r"\\(\d{3})", lambda code: chr(int(code[1], 8)), row[1])): row[2] for row in rows}
    return next((kinds[place] for place in path.parents if place in kinds), "") in _NETWORK_FILE_SYSTEMS


def _postgresql(url: URL) -> Engine:
    step = max(SILENCE_SECONDS // 8, 1)
    keepalives = {"keepalives_idle": SILENCE_SECONDS - 3 * step, "keepalives_interval": step, "keepalives_count": 3}
    timeout = {"tcp_user_timeout": SILENCE_SECONDS * 1000}
    defaults = {"connect_timeout": 10, **keepalives, **timeout}
    arguments = {key: value for key, value in defaults.items() if key not in url.query} | {"client_encoding": "utf8"}
    engine = create_engine(url, pool_pre_ping=True, hide_parameters=True, connect_args=arguments)

    @event.listens_for(engine, "connect")
    def prepare(connection: Any, _: object) -> None:
        # It is the server that must notice a dead host, and by its own default it waits over two hours.
        settings: dict[str, float] = {f"tcp_{name}": value for name, value in keepalives.items()}
        settings |= timeout
        settings["random_page_cost"] = 1.1  # Or it reads a whole small table to find a few keys, which are in memory.
        settings["jit"] = 0  # Compiling a statement takes longer than any of Forenote's runs.
        connection.execute("; ".join(f"SET {name} = {value}" for name, value in settings.items()))
        connection.commit()

    return engine


def _sqlite(url: URL) -> Engine:
    path = Path(url.database or "").resolve()
    if is_on_network_share(path, _MOUNTS.read_text("utf-8", "replace") if _MOUNTS.exists() else ""):
        raise StoreError(
            f"{path} is on a network share, where SQLite can lose or damage data. Move it, if it exists, to a local "
            'disk, and name it under [database], as in url = "sqlite:///C:/Forenote/forenote.db". The settings and '
            "source files may stay on the share. Several computers need PostgreSQL."
        )
    pool = {"pool_use_lifo": True, "max_overflow": -1}  # A connection is only a file handle, so nobody waits for one.
    engine = create_engine(url, hide_parameters=True, connect_args={"timeout": _SQLITE_WAIT_SECONDS}, **pool)
    # For a writer that never pauses. SQLite runs it after the commit, when the next writer may have begun.
    automatic = f"wal_autocheckpoint = {100_000 if checkpoints_beside_writers() else 0}"

    @event.listens_for(engine, "connect")
    def prepare(connection: Any, _: object) -> None:
        connection.isolation_level = None  # `begin` below starts transactions, not the driver.
        for pragma in (*_SQLITE_PRAGMAS, automatic):
            connection.execute(f"PRAGMA {pragma}")

    @event.listens_for(engine, "begin")
    def begin(connection: Connection) -> None:
        writes = connection.get_execution_options().get("writes")
        # Changed pages that do not fit in the cache are written several times.
        connection.exec_driver_sql(f"PRAGMA cache_size = -{128_000 if writes else 32_000}")
        # A reader that later writes would fail at once if another had written meanwhile, so writers queue first.
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")

    return engine
