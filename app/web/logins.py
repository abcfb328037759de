"""Who may log in, and checking their passwords."""

import hashlib
import hmac
import json
import logging
import secrets
import threading
import tomllib
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import Path

from werkzeug.exceptions import TooManyRequests
from werkzeug.security import check_password_hash, generate_password_hash

from forenote.core import phrases
from forenote.core.errors import SettingsError
from forenote.core.phrases import gettext
from forenote.core.secrets import read_secret
from forenote.core.selection import Match
from forenote.reports.language import _
from forenote.settings.web import Login, WebSettings

SHORTEST_PASSWORD = 10
_ATTEMPTS = 10
_ATTEMPT_WINDOW = timedelta(minutes=1)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class User:
    """With another role or password it is another user, to whom the old sessions do not belong."""

    name: str
    role: str
    password_hash: str = field(repr=False)
    match: Match | None = field(hash=False)
    identity: str = field(repr=False)
    """A digest of all this that is the same after a restart, which the hash of a password from a file is not."""

    @property
    def may_act(self) -> bool:
        return self.role in ("analyst", "admin")

    @property
    def is_admin(self) -> bool:
        return self.role == "admin"


def hash_password(password: str) -> str:
    if len(password) < SHORTEST_PASSWORD:
        raise SettingsError(
            gettext("A password needs at least %(shortest_password)s characters.", shortest_password=SHORTEST_PASSWORD)
        )
    return generate_password_hash(password)


class Logins:
    """It follows the settings file at `path`, so that a changed or removed login needs no restart."""

    def __init__(self, logins: Sequence[Login], path: Path) -> None:
        self._path, self._lock = path, threading.Lock()
        self._hashed = lru_cache(maxsize=1024)(hash_password)
        self._logins, self._text = logins, b""
        self._in_file = self._read(logins)
        self._users = {login.name: self._user(login) for login in logins}
        self.required = bool(logins)
        """It stays true when the last login is removed, or that would open the page to everyone."""
        # Prometheus and scripts send their password with every request, and hashing it is slow on purpose.
        self._key = secrets.token_bytes()
        self._proven: dict[User, bytes] = {}
        self._failures: Counter[tuple[str, str]] = Counter()
        self._counting_since: datetime | None = None

    def refresh(self) -> list[str]:
        """Take up changes to the logins and their password files. Gives the names that have changed or gone."""
        with self._lock:
            if (in_file := self._read(self._in_file)) != self._in_file:
                self._logins = self._in_file = in_file
            users = {}
            for login in self._logins:
                with suppress(SettingsError):  # Without a usable password, nobody can be this user.
                    users[login.name] = self._user(login)
            changed = [name for name, user in self._users.items() if users.get(name) != user]
            self._users, self.required = users, self.required or bool(self._logins)
        return changed

    def named(self, name: str) -> User | None:
        return self._users.get(name)

    def names(self, role: str) -> list[str]:
        return [name for name, user in self._users.items() if user.role == role]

    def check(self, name: str, password: str, address: str, now: datetime) -> User | None:
        """The user, if the password is theirs. After too many wrong ones from an address, it has to wait."""
        with self._lock:
            if self._counting_since is None or now - self._counting_since >= _ATTEMPT_WINDOW:
                self._counting_since = now
                self._failures.clear()
            if self._failures[address, name] >= _ATTEMPTS:
                raise TooManyRequests(_("Too many wrong passwords. Try again in a minute."), retry_after=60)
        user, proof = self._users.get(name), hmac.digest(self._key, password.encode(), "sha256")
        if user and hmac.compare_digest(proof, self._proven.get(user, b"")):
            return user
        # An unknown name takes as long as a known one, so that timing does not tell them apart.
        compared = user or next(iter(self._users.values()), None)
        if compared and check_password_hash(compared.password_hash, password) and user:
            self._proven[user] = proof
            return user
        with self._lock:
            self._failures[address, name] += 1
        return None

    def _read(self, before: Sequence[Login]) -> Sequence[Login]:
        """The file's logins. A file that is being saved, or that holds a mistake, leaves them as they were."""
        try:
            text = self._path.read_bytes()
            if text.strip() and text != self._text:
                self._text = text
                return WebSettings.model_validate(tomllib.loads(text.decode("utf-8-sig")).get("web", {})).login
        except OSError:
            pass
        except ValueError:
            log.warning("%s holds a mistake, so the logins stay as they were. Run `forenote check`.", self._path.name)
        return before

    def _user(self, login: Login) -> User:
        owner, folder = gettext('Login "%(login)s"', login=login.name), self._path.parent
        secret = login.password_hash or read_secret(
            owner, "password", folder, env=login.password_env, file=login.password_file, named=True
        )
        try:
            password_hash = login.password_hash or self._hashed(secret)
        except SettingsError as error:
            raise SettingsError(phrases.about(owner, error)) from None
        parts = json.dumps([login.name, login.role, secret, login.match.root if login.match else None], sort_keys=True)
        return User(login.name, login.role, password_hash, login.match, hashlib.sha256(parts.encode()).hexdigest())
