"""Any table at an address, read as a file would be."""

import ipaddress
from base64 import b64encode
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Self

from pydantic import Field, model_validator

from forenote.core.errors import SettingsError
from forenote.core.phrases import gettext
from forenote.core.secrets import SecretUrl, read_secret
from forenote.core.settings import Duration
from forenote.ingest import rescaling
from forenote.ingest.files import read_bytes
from forenote.ingest.http import Client, host_of
from forenote.ingest.reading import Reading
from forenote.ingest.sources.base import Poll
from forenote.ingest.sources.readings import FileReading, SourceTable, TextEnd, running_as_partial
from forenote.ingest.sources.web import WebSource, download_if_changed
from forenote.ingest.tables.options import TableOptions

Variable = Annotated[str, Field(pattern=r"^[A-Za-z_]\w*$")]


class UrlSource(WebSource, SecretUrl, TableOptions):
    lasting = (rescaling.MEMORY_KEY,)

    every: Duration = timedelta(hours=1)
    username: str | None = None
    password_env: Variable | None = None
    token_env: Variable | None = None
    token_header: str | None = Field(None, pattern=r"^[A-Za-z][\w-]*$")
    """The header that carries the token as it is. Without it, the token is sent as `Authorization: Bearer`."""

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.url and not host_of(self.url.get_secret_value()):
            raise ValueError(gettext("url: write a whole address that starts with http:// or https://"))
        if (self.username is None) != (self.password_env is None):
            raise ValueError(gettext("give username and password_env together"))
        if self.username and self.token_env and not self.token_header:
            raise ValueError(gettext("give either a username or a token"))
        return self

    def hosts(self) -> list[str]:
        with suppress(SettingsError):
            return [host for host in [host_of(self._address(Path()))] if host]
        return []

    def credentials(self, poll: Poll) -> dict[str, str]:
        headers, owner = {}, gettext('source "%(name)s"', name=self.name)
        if self.password_env:
            login = f"{self.username}:{read_secret(owner, 'password', env=self.password_env)}"
            headers["Authorization"] = f"Basic {b64encode(login.encode()).decode()}"
        if self.token_env:
            token = read_secret(owner, "token", env=self.token_env).strip()
            headers[self.token_header or "Authorization"] = token if self.token_header else f"Bearer {token}"
        address = self._address(poll.folder)
        has_login = "@" in address.removeprefix("http://").partition("/")[0]
        if (headers or has_login) and address.lower().startswith("http:") and not _is_local(host_of(address)):
            raise SettingsError(gettext("credentials are sent only over HTTPS: change the address to https://"))
        return headers

    def fetch(self, poll: Poll, http: Client) -> Iterator[Reading]:
        address = self._address(poll.folder)

        def parse(data: bytes) -> Reading:
            name, known = gettext("the table at %(host)s", host=host_of(address)), "download" in poll.memory
            reading = read_bytes(data, name, self.table_options(), self.name, loaded_before=known, today=poll.today)
            reading = replace(reading, credit=reading.credit or host_of(address))
            reading = rescaling.continued(running_as_partial(reading, poll.local_now), poll.memory)
            table = SourceTable.of("", reading, end=TextEnd.of(data, self.count_rows))
            return FileReading(**vars(reading), tables=(table,))

        yield from download_if_changed(poll, http, address, parse)

    def _address(self, folder: Path) -> str:
        return self.reveal(folder, gettext('source "%(name)s"', name=self.name))


def _is_local(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
