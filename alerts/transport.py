"""Apprise's requests, held to the rules of Forenote's own.

Apprise calls `requests` in each of its plugins, trusts certifi alone, follows any redirect and reports only success
or failure. It takes no session, so the one place to change that is the adapter that `requests` gives each new one.
That is swapped only while a message is on its way, and other threads get the usual adapter even then.
"""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from datetime import UTC, datetime
from http import HTTPStatus
from io import BytesIO
from typing import Any
from urllib.parse import quote, unquote, urljoin

import requests
from requests.adapters import HTTPAdapter

from forenote.alerts.failures import NotDelivered, quoted
from forenote.core.phrases import gettext
from forenote.ingest.http import SystemTrust, explained, refusal

_KEEP_THE_BODY = (HTTPStatus.TEMPORARY_REDIRECT, HTTPStatus.PERMANENT_REDIRECT)
_REASONS = ("error_description", "description", "message", "error", "detail")
"""Where services put their words in a JSON reply. The rest of a reply may repeat the message."""
_SHORTEST_SECRET = 3


class Watch:
    """The faults of one thread's requests, in words without a secret."""

    def __init__(self, url: str, mark: bytes | None) -> None:
        self.faults: list[NotDelivered] = []
        self._url, self._mark = url, mark

    def carries_message(self, body: bytes) -> bool:
        return self._mark is not None and self._mark in body

    def words_of(self, request: requests.PreparedRequest, response: requests.Response) -> str:
        said: object = response.text if response.headers.get("Content-Type", "").startswith("text/plain") else None
        with suppress(ValueError):
            said = response.json()
        while isinstance(said, dict):
            said = next((said[key] for key in _REASONS if said.get(key)), None)
        # Any piece of an address may be a token.
        given = [self._url.partition("://")[2], request.path_url, str(request.headers.get("Authorization", ""))]
        pieces = {piece for text in given for piece in re.split(r"[/:@?&= ]", text) if len(piece) >= _SHORTEST_SECRET}
        secrets = {form for piece in pieces for form in (piece, unquote(piece), quote(unquote(piece), safe=""))}
        return quoted(said, secrets) if isinstance(said, str) else ""


_watch: ContextVar[Watch | None] = ContextVar("watch", default=None)


class _Swap:
    """Of the adapter, for as long as any thread needs it."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0
        self._usual: Any = HTTPAdapter

    def __enter__(self) -> None:
        with self._lock:
            if not self._users:
                self._usual = vars(requests.sessions)["HTTPAdapter"]
                vars(requests.sessions)["HTTPAdapter"] = self._adapter
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                vars(requests.sessions)["HTTPAdapter"] = self._usual

    def _adapter(self, **settings: Any) -> Any:
        return _Watching(watch) if (watch := _watch.get()) else self._usual(**settings)


_swap = _Swap()


@contextmanager
def watched(url: str, mark: bytes | None = None) -> Iterator[list[NotDelivered]]:
    """Gives the faults of the requests that this thread makes within the block.

    `url` is the channel's. A request whose body has `mark` carries the message, where others only log in or look up.
    """
    token = _watch.set(watch := Watch(url, mark))
    try:
        with _swap:
            yield watch.faults
    finally:
        _watch.reset(token)


class _Watching(SystemTrust):
    def __init__(self, watch: Watch) -> None:
        super().__init__()
        self._watch = watch

    def send(self, request: requests.PreparedRequest, *args: Any, **kwargs: Any) -> requests.Response:
        body = request.body.encode() if isinstance(request.body, str) else request.body
        body, sent = body if isinstance(body, bytes) else b"", request.copy()
        # How far it was read tells a reply that was lost from a connection that was never made.
        stream = BytesIO(body)
        sent.body = stream if body else request.body  # type: ignore[assignment]
        try:
            response = super().send(sent, *args, **kwargs)
            _ = response.content  # Or a reply that breaks off would fail outside this watch.
        except requests.RequestException as error:
            if self._watch.carries_message(body) and stream.tell() == len(body):
                fault = NotDelivered(
                    gettext("its server got the whole message, but did not confirm it"), unconfirmed=True
                )
            else:
                fault = NotDelivered(
                    str(explained(gettext("its server"), error))
                )  # A token may stand in the host's place.
            self._watch.faults.append(fault)
            raise
        status, address = response.status_code, request.url or ""
        if response.is_redirect and request.body:
            target = urljoin(address, response.headers["Location"])
            # After a 301, 302 or 303, the message would be dropped and the empty request would pass for a success.
            if status not in _KEEP_THE_BODY or (address.startswith("https:") and not target.startswith("https:")):
                cause = gettext(
                    "it answered HTTP %(status)s, a redirect: put the new address in the channel's URL", status=status
                )
                raise self._ending(NotDelivered(cause, status))
        if status >= HTTPStatus.BAD_REQUEST:
            said = self._watch.words_of(request, response)
            fault = NotDelivered(
                gettext('it answered HTTP %(status)s "%(said)s"', status=status, said=said)
                if said
                else gettext("it answered HTTP %(status)s", status=status),
                status,
                pause=refusal("", response, datetime.now(UTC)).pause if "Retry-After" in response.headers else None,
                # A gateway says so when it has passed the request on, and heard nothing.
                unconfirmed=status == HTTPStatus.GATEWAY_TIMEOUT and self._watch.carries_message(body),
            )
            if fault.pause is not None:  # Some plugins would sleep through it, however long, and others ignore it.
                raise self._ending(fault)
            self._watch.faults.append(fault)
        return response

    def _ending(self, fault: NotDelivered) -> requests.RequestException:
        self._watch.faults.append(fault)
        return requests.RequestException(str(fault))
