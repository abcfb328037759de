"""What Eurostat's API sends in place of data, at times with HTTP 200."""

import json
import re

from forenote.core.errors import InputError
from forenote.ingest.publishers.formats import format_of


class Deferred(InputError):
    """The data is being prepared. With a ticket it is collected later; without one the request is repeated."""

    def __init__(self, ticket: str | None) -> None:
        super().__init__("Eurostat deferred the request, so this reply holds no data yet: ask again in a few minutes")
        self.ticket = ticket


class TooLarge(InputError):
    def __init__(self) -> None:
        super().__init__("Eurostat refused the request as too big (413 EXTRACTION_TOO_BIG): ask for fewer series")


def element(xml: bytes, name: str) -> str | None:
    """The first text in such an element, under any prefix. These replies are too plain to need an XML parser."""
    found = re.search(rb"<(?:\w+:)?%b>\s*([^<\s][^<]*)<" % name.encode(), xml[:10_000])
    return found[1].decode("utf-8", "replace").strip() if found else None


def is_notice(data: bytes) -> bool:
    head = data[:1000].lstrip()
    if head.startswith(b"<"):
        return b"schemas.xmlsoap.org/soap/envelope" in head
    return bool(re.match(rb'\{\s*"(error|warning)"\s*:\s*\[?\s*\{\s*"status"', head))


@format_of("Eurostat")
def raise_if_notice(data: bytes) -> None:
    if not is_notice(data):
        return
    if data.lstrip().startswith(b"<"):
        if b"queued>" in data:
            ticket = element(data, "id") or ""
            raise Deferred(ticket if re.fullmatch(r"[\w-]{1,100}", ticket) else None)
        label = element(data, "faultstring") or "no reason given"
    else:
        notice = next(iter(json.loads(data).values()))
        label = str((notice[0] if isinstance(notice, list) else notice).get("label", "no reason given"))
    if label.startswith("ASYNCHRONOUS_RESPONSE"):
        raise Deferred(None)
    if label.startswith("EXTRACTION_TOO_BIG"):
        raise TooLarge
    raise InputError(f"Eurostat sent an error in place of data: {' '.join(label.split())[:300]}")
