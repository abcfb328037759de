"""A request to an outside monitor, which raises the alarm when the requests stop."""

from datetime import datetime, timedelta

from forenote.core.errors import SettingsError
from forenote.ingest.http import Client, host_of
from forenote.settings.config import Config

EVERY = timedelta(minutes=5)
_TIMEOUT = timedelta(seconds=10)


def address(config: Config) -> str | None:
    url = config.heartbeat.reveal(config.folder, "[heartbeat]") if config.heartbeat else None
    if url and not host_of(url):
        raise SettingsError("[heartbeat]: write a whole address that starts with http:// or https://")
    return url


def beat(url: str, now: datetime) -> None:
    with Client(now, _TIMEOUT) as http:
        http.fetch(url, expect=(201, 202, 204), attempts=1, page=True)
