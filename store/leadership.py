"""Only one service at a time works on a store. The operating system or the database frees the lock after a crash."""

from pathlib import Path

from filelock import FileLock, Timeout
from sqlalchemy import Connection, exc, func, select

from forenote.core.errors import StoreError
from forenote.store.database import Store

_ADVISORY_KEY = 0x466F7267


class Leadership:
    """On SQLite a second copy is refused. On PostgreSQL it stands by, and takes over when the first one stops."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._file: FileLock | None = None
        self._session: Connection | None = None
        if store.is_sqlite:
            self._file = FileLock(f"{Path(store.name).resolve()}.lock", thread_local=False)
            try:
                self._file.acquire(blocking=False)
            except Timeout:
                raise StoreError(f"Another `forenote run` is already using {store.name}. Stop it first.") from None

    def held(self) -> bool:
        """Ask before each round: a lost connection loses the lock."""
        if self._file:
            return True
        try:
            if self._session:
                return self._session.scalar(select(1)) == 1
            self._session = self._store.engine.connect().execution_options(isolation_level="AUTOCOMMIT")
            if self._session.scalar(select(func.pg_try_advisory_lock(_ADVISORY_KEY))):
                return True
            self._session.close()
            self._session = None
        except exc.DBAPIError:
            self.release()
            raise
        return False

    def release(self) -> None:
        if self._file:
            self._file.release()
        if self._session:
            self._session.invalidate()  # Back in the pool, it would keep the lock.
            self._session.close()
            self._session = None
