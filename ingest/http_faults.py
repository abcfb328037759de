"""What went wrong with a request, in words that name the host and a remedy, and never the address."""

import re
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from http import HTTPStatus

import requests
import urllib3

from forenote.core.errors import ForenoteError

RATE_LIMIT_PAUSE = timedelta(minutes=15)
LONGEST_PAUSE = timedelta(days=2)

_PASSING = {408, 429, 500, 502, 503, 504}
_PAGE = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html|head|body)\b", re.IGNORECASE)
_REMEDIES = {
    401: "check the credentials",
    403: "it refuses this client or these credentials",
    404: "check the address",
    407: "the proxy wants a login; put it in HTTPS_PROXY",
    429: "it asks for fewer requests",
}


class FetchError(ForenoteError):
    """A request that failed. `passing` faults may be gone at the next try; `pause` is how long the server wants."""

    def __init__(
        self, message: str, status: int | None = None, *, passing: bool = False, pause: timedelta | None = None
    ) -> None:
        super().__init__(message)
        self.status, self.passing, self.pause = status, passing, pause


def refusal(host: str, response: requests.Response, now: datetime) -> FetchError:
    status = response.status_code
    pause = _retry_after(response.headers.get("Retry-After", ""), now) if status in _PASSING else None
    if pause is None and status == HTTPStatus.TOO_MANY_REQUESTS:
        pause = RATE_LIMIT_PAUSE
    remedy = _REMEDIES.get(status, "the fault is on its side" if status >= 500 else "no data came")
    return FetchError(f"{host} answered HTTP {status}: {remedy}", status, passing=status in _PASSING, pause=pause)


def require_data(host: str, body: bytes) -> None:
    """An empty reply or a web page is a fault, whatever its status says."""
    if not body.strip():
        raise FetchError(f"{host} sent an empty reply", HTTPStatus.OK)
    if _PAGE.match(body[:1000]):
        cause = "it may be down for maintenance, want a login, or be blocked by a proxy"
        raise FetchError(f"{host} sent a web page in place of data: {cause}", HTTPStatus.OK)


def _retry_after(text: str, now: datetime) -> timedelta | None:
    try:
        seconds: float = int(text)
    except ValueError:
        try:
            then = parsedate_to_datetime(text)
        except (ValueError, OverflowError):
            return None
        seconds = (then.replace(tzinfo=then.tzinfo or UTC) - now).total_seconds()
    return timedelta(seconds=min(max(seconds, 0), LONGEST_PAUSE.total_seconds()))


def explained(host: str, error: Exception) -> FetchError:
    faults = requests.exceptions
    if isinstance(error, faults.SSLError):
        return FetchError(
            f"no trusted connection to {host}: if a proxy re-signs certificates, have its authority added to the "
            "system's certificate store, or name its PEM file in REQUESTS_CA_BUNDLE"
        )
    if isinstance(error, faults.ProxyError):
        return FetchError(f"the proxy gave no connection to {host}: check HTTPS_PROXY and its login", passing=True)
    if isinstance(error, faults.Timeout | urllib3.exceptions.TimeoutError):
        return FetchError(f"{host} did not answer in time", passing=True)
    if isinstance(error, faults.TooManyRedirects):
        return FetchError(f"{host} redirects in a circle")
    if isinstance(error, faults.ConnectionError):
        return FetchError(f"no connection to {host}: check the network, the proxy and the firewall", passing=True)
    if isinstance(error, ValueError):
        return FetchError("an address, a proxy setting or a credential holds characters that cannot be sent")
    if isinstance(error, urllib3.exceptions.HTTPError):
        return FetchError(f"the reply from {host} was cut off or garbled", passing=True)
    return FetchError(f"the request to {host} could not be made: check REQUESTS_CA_BUNDLE, if it is set")
