"""Apprise's requests, held to the rules of Forenote's own.

Apprise calls `requests` in each of its plugins, trusts certifi alone, follows any redirect and reports only success
or failure. The one place to change that for all of them is the adapter that `requests` gives each new session.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from http import HTTPStatus
from typing import Any
from urllib.parse import urljoin

import requests
from requests.adapters import HTTPAdapter

from forenote.ingest.http import FetchError, SystemTrust, explained

_KEEP_THE_BODY = (HTTPStatus.TEMPORARY_REDIRECT, HTTPStatus.PERMANENT_REDIRECT)
_faults: ContextVar[list[FetchError] | None] = ContextVar("faults", default=None)


@contextmanager
def watched() -> Iterator[list[FetchError]]:
    """Gives the faults of the requests that this thread makes within the block, in words without a secret."""
    faults: list[FetchError] = []
    token = _faults.set(faults)
    try:
        yield faults
    finally:
        _faults.reset(token)


class _Watching(SystemTrust):
    def __init__(self, faults: list[FetchError]) -> None:
        super().__init__()
        self._faults = faults

    def send(self, request: requests.PreparedRequest, *args: Any, **kwargs: Any) -> requests.Response:
        try:
            response = super().send(request, *args, **kwargs)
        except requests.RequestException as error:
            self._faults.append(explained("its server", error))  # In many URLs, a token stands in the host's place.
            raise
        status, address = response.status_code, request.url or ""
        if response.is_redirect and request.body:
            unprotected = address.startswith("https:") and not urljoin(
                address, response.headers["Location"]
            ).startswith("https:")
            # After a 301, 302 or 303, the message would be dropped and the empty request would pass for a success.
            if status not in _KEEP_THE_BODY or unprotected:
                cause = f"it answered HTTP {status}, a redirect: put the new address in the channel's URL"
                self._faults.append(FetchError(cause, status))
                response.close()
                raise requests.RequestException(cause)
        if status >= HTTPStatus.BAD_REQUEST:
            self._faults.append(FetchError(f"it answered HTTP {status}", status))
        return response


def _adapter(**settings: Any) -> HTTPAdapter:
    """Outside `watched`, the rest of the program gets the usual one."""
    faults = _faults.get()
    return HTTPAdapter(**settings) if faults is None else _Watching(faults)


requests.sessions.HTTPAdapter = _adapter  # type: ignore[assignment]
