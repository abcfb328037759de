"""The `[web]` section of the settings."""

import ipaddress
import socket
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, field_validator, model_validator

from forenote.core.phrases import gettext
from forenote.core.selection import Match
from forenote.core.settings import Settings
from forenote.reports.language import Language

_EVERY_ADDRESS = ("0.0.0.0", "::")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class Login(Settings):
    name: str = Field(pattern=r"^\w[\w .@'-]{0,63}$")
    role: Literal["viewer", "analyst", "admin", "entry", "expert"] = "viewer"
    """An analyst acts, and an administrator also changes the settings. The last two see only their form or rounds."""
    match: Match | None = None
    """The series that a login for entry may give counts for."""
    language: Language | None = None
    """By default the browser's, or else the unit's."""
    password_hash: str | None = Field(
        None, pattern=r"^(scrypt:\d+:\d+:\d+|pbkdf2:sha256:\d+)\$\w+\$[0-9a-f]+$", repr=False
    )
    """As `forenote password` prints it."""
    password_env: str | None = None
    password_file: str | None = None

    @model_validator(mode="after")
    def _one_password(self) -> Self:
        if sum(way is not None for way in (self.password_hash, self.password_env, self.password_file)) != 1:
            raise ValueError(
                gettext("give one of password_hash (from `forenote password`), password_env and password_file")
            )
        return self

    @model_validator(mode="after")
    def _match_for_entry(self) -> Self:
        if (self.role == "entry") != (self.match is not None):
            raise ValueError(gettext('role = "entry" and a match, such as { post = "North" }, go together'))
        return self


class WebSettings(Settings):
    enabled: bool = True
    """Whether `forenote run` serves the page, and alerts link to it."""
    host: str = Field("127.0.0.1", min_length=1)
    port: int = Field(8470, ge=0, le=65535)
    url: str | None = None
    """The address that people open, where it is not the host and port above: behind a proxy, say."""
    allowed_hosts: tuple[str, ...] = ()
    """Further names by which this server is reached. A request for any other name is refused."""
    metrics_series: int = Field(200, ge=0, le=5000)
    """How many series have their latest figure and range in /metrics."""
    folders: tuple[Annotated[str, Field(min_length=1)], ...] = ()
    """Where the tables may lie that an administrator adds by their path. The page cannot change this."""
    login: tuple[Login, ...] = ()

    @field_validator("url")
    @classmethod
    def _plain_address(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or set(url) & set('@?# \t\r\n<>"'):
            raise ValueError(
                gettext('write an address such as "https://forenote.example.org", with no login or query in it')
            )
        return url.rstrip("/")

    @field_validator("login")
    @classmethod
    def _distinct_names(cls, logins: tuple[Login, ...]) -> tuple[Login, ...]:
        if len({login.name for login in logins}) < len(logins):
            raise ValueError(gettext("two logins have the same name"))
        return logins

    @property
    def host_name(self) -> str:
        return socket.gethostname().lower() if self.host in _EVERY_ADDRESS else self.host.lower()

    @property
    def address(self) -> str:
        """Where people find the page, with no slash at the end."""
        name = self.host_name
        return self.url or f"http://{f'[{name}]' if ':' in name else name}:{self.port}"

    @property
    def names(self) -> set[str]:
        """What a request's Host header may say, besides loopback."""
        return {self.host_name, urlsplit(self.address).hostname or "", *(name.lower() for name in self.allowed_hosts)}

    @property
    def is_private(self) -> bool:
        """Only this machine can reach the page. A public name means that a proxy passes others on to it."""
        return is_loopback(self.host) and all(is_loopback(name) for name in self.names)

    def link(self, path: str = "/") -> str | None:
        """For a message. None where no page is served."""
        return f"{self.address}{path}" if self.enabled or self.url else None
