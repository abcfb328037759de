"""A query against an agency's own database. Its result is read as a table, and nothing is ever committed."""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from datetime import timedelta
from pathlib import Path, PurePath
from typing import Any
from urllib.parse import quote

from pydantic import Field
from sqlalchemy import URL, Connection, NullPool, create_engine, exc, make_url

from forenote.core import phrases
from forenote.core.errors import InputError, SettingsError
from forenote.core.phrases import gettext
from forenote.core.secrets import SecretUrl
from forenote.core.settings import Duration
from forenote.ingest.files import read_rows
from forenote.ingest.reading import Reading
from forenote.ingest.sources.base import Poll, Source
from forenote.ingest.sources.readings import has_changed, running_as_partial
from forenote.ingest.tables.options import TableOptions

MAX_ROWS = 2_000_000
CONNECT_SECONDS = 15


class SqlSource(Source, SecretUrl, TableOptions):
    complete = True

    every: Duration = timedelta(hours=1)
    query: str = Field(min_length=1)
    timeout: Duration = Field(timedelta(minutes=2), gt=timedelta(0))
    """For the query, on PostgreSQL and SQLite."""

    def hosts(self) -> list[str]:
        with suppress(SettingsError):
            return [host for host in [self._url(Path()).host] if host]
        return []

    def poll(self, poll: Poll) -> Iterator[Reading]:
        with self._connect(poll.folder) as connection:  # leaving it rolls back
            header, rows = self._run(connection)
        if not rows:
            raise InputError(gettext("the query gave no rows"))
        reading = read_rows(
            [header, *rows],
            gettext("the query's result"),
            self.table_options(),
            self.name,
            loaded_before=bool(poll.memory),
            today=poll.today,
        )
        reading = running_as_partial(reading, poll.local_now)
        if has_changed(poll.memory, reading):
            yield reading

    def _url(self, folder: Path) -> URL:
        text = self.reveal(folder, gettext('source "%(name)s"', name=self.name))
        with suppress(exc.ArgumentError, ValueError):
            url = make_url(text)
            # With a stray @, part of the password would pass for the host.
            if "@" not in f"{url.host}{url.database}" or url.get_backend_name() == "sqlite":
                return url
        raise SettingsError(
            gettext("the URL should read postgresql://user:password@host/database, with any @ in it as %%40")
        )

    def _connect(self, folder: Path) -> Connection:
        url, options = self._url(folder), dict[str, object]()
        if url.get_backend_name() == "sqlite":
            file = (folder / (url.database or "")).resolve()
            url = url.set(database=sqlite_uri(file), query={"mode": "ro", "uri": "true"})
        elif url.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
            url = url.set(drivername="postgresql+psycopg")
            options = {"connect_timeout": CONNECT_SECONDS, "client_encoding": "utf8"}
        try:
            return create_engine(url, poolclass=NullPool, connect_args=options).connect()
        except (exc.NoSuchModuleError, ImportError):
            raise SettingsError(
                gettext("the driver for this kind of database is not installed beside Forenote")
            ) from None
        except (exc.SQLAlchemyError, ValueError, TypeError):
            # A driver's own words can repeat any part of the URL.
            raise InputError(
                gettext("no connection to the database: check its address or file, name and login")
            ) from None

    def _run(self, connection: Connection) -> tuple[list[str], Sequence[Sequence[Any]]]:
        seconds = self.timeout.total_seconds()
        try:
            if connection.dialect.name == "postgresql":
                connection.exec_driver_sql("SET TRANSACTION READ ONLY")
                connection.exec_driver_sql(f"SET LOCAL statement_timeout = {min(int(seconds * 1000) + 1, 10**9)}")
            elif connection.dialect.name == "sqlite" and (driver := connection.connection.driver_connection):
                deadline = time.monotonic() + seconds
                driver.set_progress_handler(lambda: time.monotonic() > deadline, 100_000)
            # As written: a % or : in the query is no parameter.
            options = {"no_parameters": True, "stream_results": True}
            with connection.exec_driver_sql(self.query, execution_options=options) as result:
                header, rows = list(result.keys()), result.fetchmany(MAX_ROWS + 1)
        except exc.DBAPIError as error:
            cause = str(error.orig).partition("\n")[0][:300]
            raise InputError(
                gettext(
                    "the query failed: %(what)s",
                    what=gettext("it ran out of time") if cause == "interrupted" else cause,
                )
            ) from None
        except exc.SQLAlchemyError:
            raise InputError(gettext("the query gives no table: write one SELECT")) from None
        if len(rows) > MAX_ROWS:
            raise InputError(
                gettext(
                    "the query gives more than %(max_rows)s rows: sum them with GROUP BY",
                    max_rows=phrases.number(MAX_ROWS),
                )
            )
        return header, rows


def sqlite_uri(file: PurePath) -> str:
    """SQLite takes no host, so a Windows share goes into the path: file:////server/share/intake.db."""
    path = quote(file.as_posix(), safe="/:")
    return f"file://{'' if path.startswith('/') else '/'}{path}"
