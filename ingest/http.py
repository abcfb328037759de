"""The one way that Forenote reaches the web.

An address may hold a secret anywhere, so errors name the host alone and never repeat a library's message.
"""

import logging
import re
import ssl
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from importlib.metadata import version
from typing import Any
from urllib.parse import urlsplit

import requests
import truststore
import urllib3
from requests.adapters import HTTPAdapter
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from forenote.core.errors import ForenoteError
from forenote.core.phrases import gettext

RATE_LIMIT_PAUSE = timedelta(minutes=15)
LONGEST_PAUSE = timedelta(days=2)

_PASSING = {408, 429, 500, 502, 503, 504}
_PAGE = re.compile(rb"(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*)?<(?:!doctype html|html|head|body)\b", re.IGNORECASE)
_VALIDATORS = {"If-None-Match": "ETag", "If-Modified-Since": "Last-Modified"}
_REMEDIES = {
    401: gettext("check the credentials"),
    403: gettext("it refuses this client or these credentials"),
    404: gettext("check the address"),
    407: gettext("the proxy wants a login; put it in HTTPS_PROXY"),
    429: gettext("it asks for fewer requests"),
}
MAX_BYTES = 100_000_000
"""The most that one reply may hold, after any compression in transit is undone."""
ATTEMPTS = 3
LONGEST_WAIT = timedelta(seconds=20)
"""A server that asks for a longer wait is left alone until a later poll, so that other sources go on."""
TIMEOUTS_PER_DOWNLOAD = 6
"""A download that trickles is given up after this many time-outs' worth of time."""

# urllib3 logs whole addresses.
logging.getLogger("urllib3").setLevel(logging.ERROR)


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
    remedy = _REMEDIES.get(status, gettext("the fault is on its side") if status >= 500 else gettext("no data came"))
    return FetchError(
        gettext("%(host)s answered HTTP %(status)s: %(remedy)s", host=host, status=status, remedy=remedy),
        status,
        passing=status in _PASSING,
        pause=pause,
    )


def require_data(host: str, body: bytes) -> None:
    """An empty reply or a web page is a fault, whatever its status says."""
    if not body.strip():
        raise FetchError(gettext("%(host)s sent an empty reply", host=host), HTTPStatus.OK)
    if _PAGE.match(body[:1000]):
        cause = gettext("it may be down for maintenance, want a login, or be blocked by a proxy")
        raise FetchError(
            gettext("%(host)s sent a web page in place of data: %(cause)s", host=host, cause=cause), HTTPStatus.OK
        )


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
    if isinstance(error, faults.SSLError) and "WRONG_VERSION_NUMBER" in str(error):
        return FetchError(
            gettext("%(host)s does not speak TLS on this port: check the port, and whether it has HTTPS", host=host)
        )
    if isinstance(error, faults.SSLError):
        return FetchError(
            gettext(
                "no trusted connection to %(host)s: its certificate is not accepted. If a proxy re-signs "
                "certificates, have its authority added to the system's certificate store, or name its PEM file "
                "in REQUESTS_CA_BUNDLE",
                host=host,
            )
        )
    if isinstance(error, faults.ProxyError):
        return FetchError(
            gettext("the proxy gave no connection to %(host)s: check HTTPS_PROXY and its login", host=host),
            passing=True,
        )
    if isinstance(error, faults.Timeout | urllib3.exceptions.TimeoutError):
        return FetchError(gettext("%(host)s did not answer in time", host=host), passing=True)
    if isinstance(error, faults.TooManyRedirects):
        return FetchError(gettext("%(host)s redirects in a circle", host=host))
    if isinstance(error, faults.ConnectionError):
        return FetchError(
            gettext("no connection to %(host)s: check the network, the proxy and the firewall", host=host), passing=True
        )
    if isinstance(error, ValueError):
        return FetchError(gettext("an address, a proxy setting or a credential holds characters that cannot be sent"))
    if isinstance(error, urllib3.exceptions.HTTPError):
        return FetchError(gettext("the reply from %(host)s was cut off or garbled", host=host), passing=True)
    return FetchError(
        gettext("the request to %(host)s could not be made: check REQUESTS_CA_BUNDLE, if it is set", host=host)
    )


@dataclass(frozen=True)
class Reply:
    status: int
    body: bytes = field(repr=False)
    url: str = field(repr=False)
    """Where it came from, after redirects."""
    validators: dict[str, str]
    """Headers that make the next request conditional. Remember them once the body has been read well."""

    @property
    def unchanged(self) -> bool:
        return self.status == HTTPStatus.NOT_MODIFIED


def host_of(url: str) -> str:
    """The host, or nothing if the address is malformed: part of a password could then pass for the host."""
    with suppress(ValueError):
        parts = urlsplit(url)
        whole_login = "@" not in parts.path + parts.query + parts.fragment
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return (
                parts.hostname if whole_login or ":" not in parts.netloc.rpartition("@")[2] else gettext("the server")
            )
    return ""


def user_agent(contact: str) -> str:
    about = "; ".join(filter(None, ["early-warning monitor for aggregate asylum and border counts", contact]))
    return f"Forenote/{version('forenote')} ({about}) python-requests/{requests.__version__}"


class SystemTrust(HTTPAdapter):
    """Trusts the operating system's certificates, where IT puts the authority of a re-signing proxy."""

    def __init__(self) -> None:
        super().__init__()
        self._context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

    def build_connection_pool_key_attributes(self, *args: Any, **kwargs: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*args, **kwargs)
        return host, pool if pool["cert_reqs"] == "CERT_NONE" else {**pool, "ssl_context": self._context}


def _drop_redirect_body(response: requests.Response, **_: object) -> None:
    """requests would read it whole, past any cap."""
    if response.is_redirect:
        response.close()


def _worth_waiting_for(error: BaseException) -> bool:
    return isinstance(error, FetchError) and error.passing and (error.pause or timedelta()) <= LONGEST_WAIT


def _wait(state: RetryCallState) -> float:
    pause: timedelta | None = getattr(state.outcome and state.outcome.exception(), "pause", None)
    return wait_exponential()(state) if pause is None else pause.total_seconds()


class Client(requests.Session):
    """One source's connections for one poll. Proxies come from the environment or the system's settings."""

    def __init__(
        self,
        now: datetime,
        timeout: timedelta,
        contact: str = "",
        sleep: Callable[[float], object] = time.sleep,
        credentials: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__()
        self._now, self._timeout, self._sleep = now, timeout.total_seconds(), sleep
        self._credentials = credentials or {}
        self.headers.update({"User-Agent": user_agent(contact), **self._credentials})
        if credentials:
            self.auth = lambda request: request  # or a .netrc entry would replace them
        self.hooks["response"].append(_drop_redirect_body)
        self.max_redirects = 10
        self.mount("https://", SystemTrust())

    def rebuild_auth(self, prepared_request: Any, response: Any) -> None:
        """At a redirect: stay on HTTPS, and leave every credential behind with the host it was meant for."""
        before, after = response.request.url, prepared_request.url
        if before.startswith("https:") and not after.startswith("https:"):
            raise FetchError(
                gettext(
                    "%(host)s redirects from HTTPS to an unprotected address, which is not followed",
                    host=host_of(before),
                )
            )
        if self.should_strip_auth(before, after):  # type: ignore[no-untyped-call]
            for header in ("Authorization", *self._credentials):
                prepared_request.headers.pop(header, None)

    def fetch(
        self,
        url: str,
        params: Mapping[str, str | Sequence[str]] | None = None,
        *,
        method: str = "GET",
        validators: Mapping[str, str] | None = None,
        expect: Sequence[int] = (),
        limit: int = MAX_BYTES,
        attempts: int = ATTEMPTS,
        page: bool = False,
    ) -> Reply:
        """A whole reply with status 200, 304 if `validators` still hold, or one of `expect`. Else FetchError.

        Unless a `page` is wanted, an empty reply or a web page is a fault, whatever its status says.
        """
        host = host_of(url)
        if not host:
            raise FetchError(gettext("the address is not a valid http:// or https:// address"))
        accepted = {200, *expect, *([304] if validators else [])}

        def attempt() -> Reply:
            try:
                follow = HTTPStatus.FOUND not in accepted
                with self.request(
                    method, url, params, headers=validators, timeout=self._timeout, stream=True, allow_redirects=follow
                ) as response:
                    if response.status_code not in accepted:
                        raise refusal(host, response, self._now)
                    body = b"" if response.is_redirect else self._body(host, response, limit)
                    kept = {ask: response.headers[got] for ask, got in _VALIDATORS.items() if got in response.headers}
                    return Reply(response.status_code, body, response.url, kept)
            except (OSError, ValueError, urllib3.exceptions.HTTPError) as error:
                fault = explained(host, error)
            raise fault  # outside the handler, so that no traceback carries the address

        retrying = Retrying(
            sleep=self._sleep,  # type: ignore[arg-type]
            stop=stop_after_attempt(attempts),
            wait=_wait,
            retry=retry_if_exception(_worth_waiting_for),
            reraise=True,
        )
        reply = retrying(attempt)
        if not page and reply.status == HTTPStatus.OK:
            require_data(host, reply.body)
        return reply

    def _body(self, host: str, response: requests.Response, limit: int) -> bytes:
        deadline = time.monotonic() + self._timeout * TIMEOUTS_PER_DOWNLOAD
        too_large = FetchError(
            gettext(
                "the reply from %(host)s is larger than the limit of %(limit)s MB: ask for less",
                host=host,
                limit=format(limit / 1e6, "g"),
            )
        )
        if (response.raw.length_remaining or 0) > limit:
            raise too_large
        body = bytearray()
        while chunk := response.raw.read1(1 << 16, decode_content=True):
            body += chunk
            if len(body) > limit:
                raise too_large
            if time.monotonic() > deadline:
                raise FetchError(gettext('%(host)s sends too slowly: raise "timeout" if the line is slow', host=host))
        return bytes(body)
