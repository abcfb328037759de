"""Who is logged in. The store keeps it, so that a restart logs nobody out."""

import hashlib
import hmac
import logging
import secrets
import threading
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timedelta

from forenote.store import Connection
from forenote.store import sessions as stored
from forenote.store.database import AWAY, Store
from forenote.store.sessions import Session
from forenote.web.logins import User

IDLE_LIMIT = timedelta(hours=12)
_NOTED_EVERY = timedelta(minutes=1)
"""How often the use of a session is written down."""
_WAIT_SECONDS = 1.0
"""For a login or logout to reach the store. A large load can keep other writers out for minutes."""

log = logging.getLogger(__name__)


class Sessions:
    """A change holds in this process at once, and a thread stores it as soon as the store lets it."""

    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.RLock()
        self._writes: list[Callable[[Connection], None]] = []
        self._unwritten: dict[str, Session | None] = {}
        """What the writes will leave behind. None is a session that has ended."""
        self._writer: threading.Thread | None = None

    def start(self, user: User, now: datetime) -> str:
        """Gives the key, which only the browser keeps."""
        key = secrets.token_urlsafe()
        session = Session(_id(key), user.name, _seal(key, user), now)
        self._change({session.id: session}, lambda connection: stored.add(connection, session, now - IDLE_LIMIT))
        return key

    def resume(self, key: str, user_named: Callable[[str], User | None], now: datetime) -> User | None:
        with self._lock:
            if (session := self._find(_id(key))) is None:
                return None
            user = user_named(session.name)
            if user and hmac.compare_digest(session.seal, _seal(key, user)) and now - session.used < IDLE_LIMIT:
                if now - session.used >= _NOTED_EVERY:
                    used = replace(session, used=now)
                    self._change({used.id: used}, lambda connection: stored.touch(connection, used), wait=0)
                return user
        self.end(key)
        return None

    def end(self, key: str) -> None:
        self._change({_id(key): None}, lambda connection: stored.end(connection, _id(key)))

    def end_all_of(self, name: str) -> None:
        """A changed login fails its sessions' seals. This keeps them ended should the change be taken back."""
        with self._lock:
            theirs = [session.id for session in self._unwritten.values() if session and session.name == name]
        self._change(dict.fromkeys(theirs), lambda connection: stored.end_all_of(connection, name))

    def settle(self, seconds: float = _WAIT_SECONDS) -> None:
        """Have the waiting changes stored, and wait this long for it at most."""
        with self._lock:
            if self._writes and self._writer is None:
                self._writer = threading.Thread(target=self._write, name="sessions", daemon=True)
                self._writer.start()
            writer = self._writer
        if writer and seconds:
            writer.join(seconds)

    def _find(self, session_id: str) -> Session | None:
        if session_id in self._unwritten:
            return self._unwritten[session_id]
        with self._store.read() as connection:
            return stored.by_id(connection, session_id)

    def _change(
        self, outcome: dict[str, Session | None], write: Callable[[Connection], None], wait: float = _WAIT_SECONDS
    ) -> None:
        with self._lock:
            self._unwritten |= outcome
            self._writes.append(write)
        self.settle(wait)

    def _write(self) -> None:
        while True:
            with self._lock:
                if not (writes := list(self._writes)):
                    self._unwritten, self._writer = {}, None
                    return
            try:
                with self._store.write() as connection:
                    for write in writes:
                        write(connection)
            except AWAY:
                log.warning("The store cannot take the page's sessions now. They are kept until it can.")
                self._writer = None
                return
            with self._lock:
                del self._writes[: len(writes)]


def _id(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


def _seal(key: str, user: User) -> str:
    return hmac.new(key.encode(), user.identity.encode(), "sha256").hexdigest()
