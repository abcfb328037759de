"""A request to an outside monitor, which raises the alarm when the requests stop."""

from datetime import datetime, timedelta

EVERY = timedelta(minutes=5)
_TIMEOUT = timedelta(seconds=10)


def beat(url: str, now: datetime) -> None:
    from forenote.ingest.http import Client

    with Client(now, _TIMEOUT) as http:
        http.fetch(url, expect=(201, 202, 204), attempts=1, page=True)
