"""Who may log in, and checking their passwords."""

import hmac
import secrets
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from werkzeug.exceptions import TooManyRequests
from werkzeug.security import check_password_hash, generate_password_hash

from forenote.core.errors import SettingsError
from forenote.core.secrets import read_secret
from forenote.web_settings import Login

SHORTEST_PASSWORD = 10
_ATTEMPTS = 10
_ATTEMPT_WINDOW = timedelta(minutes=1)


@dataclass(frozen=True)
class User:
    name: str
    may_act: bool


def hash_password(password: str) -> str:
    if len(password) < SHORTEST_PASSWORD:
        raise SettingsError(f"A password needs at least {SHORTEST_PASSWORD} characters.")
    return generate_password_hash(password)


class Logins:
    def __init__(self, logins: Sequence[Login], folder: Path) -> None:
        self.users = {one.name: User(one.name, one.role == "analyst") for one in logins}
        self._hashes = {one.name: _hash_of(one, folder) for one in logins}
        # Prometheus and scripts send their password with every request, and hashing it is slow on purpose.
        self._key = secrets.token_bytes()
        self._proven: dict[str, bytes] = {}
        self._failures: Counter[tuple[str, str]] = Counter()
        self._counting_since: datetime | None = None
        self._lock = threading.Lock()

    def check(self, name: str, password: str, address: str, now: datetime) -> User | None:
        """The user, if the password is theirs. After too many wrong ones from an address, it has to wait."""
        with self._lock:
            if self._counting_since is None or now - self._counting_since >= _ATTEMPT_WINDOW:
                self._counting_since = now
                self._failures.clear()
            if self._failures[address, name] >= _ATTEMPTS:
                raise TooManyRequests("Too many wrong passwords. Try again in a minute.", retry_after=60)
        proof = hmac.digest(self._key, password.encode(), "sha256")
        if hmac.compare_digest(proof, self._proven.get(name, b"")):
            return self.users[name]
        # An unknown name takes as long as a known one, so that timing does not tell them apart.
        known = self._hashes.get(name) or next(iter(self._hashes.values()))
        if check_password_hash(known, password) and name in self.users:
            self._proven[name] = proof
            return self.users[name]
        with self._lock:
            self._failures[address, name] += 1
        return None


def _hash_of(login: Login, folder: Path) -> str:
    if login.password_hash:
        return login.password_hash
    owner = f'Login "{login.name}"'
    password = read_secret(owner, "password", folder, env=login.password_env, file=login.password_file, named=True)
    try:
        return hash_password(password)
    except SettingsError as error:
        raise SettingsError(f"{owner}: {error}") from None
