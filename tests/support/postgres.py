"""A real PostgreSQL cluster on loopback, one for the whole test session."""

import os
import secrets
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import Self

import pytest

from forenote.store.database import Store
from forenote.streams.kafka.broker import free_port
from tests.support.needs import unavailable

HOW = "PostgreSQL's server is not installed. On Debian or Ubuntu: apt install postgresql"


def programs() -> Path | None:
    """The folder of initdb and its neighbours, or None."""
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    found = debian[-1] if debian else shutil.which("initdb")
    return Path(found).resolve().parent if found else None


class Postgres:
    """Its superuser is `forenote`, with a random password. `durable` keeps fsync on, as a benchmark must."""

    def __init__(self, durable: bool = False) -> None:
        if (found := programs()) is None:
            raise RuntimeError(HOW)
        self.bin, self.port, self.password = found, free_port(), secrets.token_hex(12)
        self.folder = Path(tempfile.mkdtemp(prefix="forenote-postgres-"))
        self._data = self.folder / "data"
        self._user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None  # It refuses to run as root.
        password = self.folder / "password"
        password.write_text(self.password, "utf-8")
        if self._user:
            shutil.chown(self.folder, self._user)
            shutil.chown(password, self._user)
        login = ("--username=forenote", f"--pwfile={password}", "--auth=scram-sha-256")
        self._run("initdb", *login, "--no-sync", "--encoding=UTF8", "--locale=C")
        with (self._data / "postgresql.conf").open("a", encoding="utf-8") as file:
            file.write(f"port={self.port}\nlisten_addresses='127.0.0.1'\nunix_socket_directories=''\n")
            file.write(f"fsync={'on' if durable else 'off'}\n")

    def start(self) -> None:
        self._run("pg_ctl", "start", "--wait", "--timeout=120", "--log", self.folder / "log")

    def stop(self) -> None:
        """As in a crash: the next start recovers from the write-ahead log."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def url(self, database: str) -> str:
        return f"postgresql://forenote:{self.password}@127.0.0.1:{self.port}/{database}"

    def execute(self, statement: str, database: str = "postgres") -> None:
        import psycopg

        with psycopg.connect(self.url(database), autocommit=True) as connection:
            connection.execute(statement)

    def new_database(self, template: str = "template1") -> str:
        """The URL of an empty database, or of a copy of `template`."""
        name = f"test_{secrets.token_hex(6)}"
        self.execute(f"CREATE DATABASE {name} TEMPLATE {template}")
        return self.url(name)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        if (self._data / "postmaster.pid").exists():
            self.stop()
        shutil.rmtree(self.folder, ignore_errors=True)

    def _run(self, program: str, *arguments: str | Path) -> None:
        command = [self.bin / program, "--pgdata", self._data, *arguments]
        subprocess.run(command, user=self._user, cwd=self.folder, check=True, stdout=subprocess.DEVNULL)


@pytest.fixture(scope="session")
def postgres_server():
    """A test that stops it must start it again."""
    if programs() is None:
        unavailable(HOW)
    with Postgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres_server):
    """The URL of a fresh, empty database."""
    return postgres_server.new_database()


@pytest.fixture(scope="session")
def migrated_database(postgres_server):
    Store(url := postgres_server.new_database()).close()
    return url.rpartition("/")[2]


@pytest.fixture
def postgres_store_url(postgres_server, migrated_database):
    """The URL of a fresh database that has a store's tables already, which saves their migrations."""
    return postgres_server.new_database(migrated_database)
