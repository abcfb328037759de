"""What the sources that use HTTP have in common."""

import hashlib
import re
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import AfterValidator, Field

from forenote.core import countries, phrases
from forenote.core.errors import ForenoteError, InputError
from forenote.core.phrases import gettext
from forenote.core.records import digest
from forenote.core.settings import Duration
from forenote.ingest.http import LONGEST_PAUSE, Client, FetchError, host_of
from forenote.ingest.publishers.formats import links_in
from forenote.ingest.reading import Reading
from forenote.ingest.sources.base import Poll, Source

Part = TypeVar("Part")
Result = TypeVar("Result")


def _address(text: str) -> str:
    if not host_of(text):
        raise ValueError(gettext("write a whole address that starts with http:// or https://"))
    return text


def _country(text: str) -> str:
    if code := countries.resolve(text):
        return code
    raise ValueError(gettext("not a country: write its name, or its ISO code in capitals"))


Address = Annotated[str, AfterValidator(_address)]
Country = Annotated[str, AfterValidator(_country)]
"""A name or code in the settings, held as ISO 3166 alpha-2."""


class WebSource(Source):
    """Gives `fetch` a client, keeps the pauses that servers ask for, and starts afresh when the settings change."""

    lasting: ClassVar[tuple[str, ...]] = ()
    """Keys of the memory that outlast a change of settings."""

    timeout: Duration = Field(timedelta(seconds=30), gt=timedelta(0))
    contact: str = Field("", pattern=r"^[ -'*-~]{0,100}$")
    """A mail or web address at which the publisher can reach you. It goes into the User-Agent."""

    @abstractmethod
    def fetch(self, poll: Poll, http: Client) -> Iterator[Reading]:
        """Yield each new release, or nothing."""

    def credentials(self, poll: Poll) -> dict[str, str]:
        """Headers that go with every request."""
        return {}

    def hosts(self) -> list[str]:
        addresses = (value for key, value in self if key.endswith("url") and isinstance(value, str))
        return list(dict.fromkeys(map(host_of, addresses)))

    def remembered_settings(self) -> dict[str, Any]:
        """When these change, the memory starts afresh."""
        return self.model_dump(mode="json", exclude={*WebSource.model_fields, "budget"})

    def poll(self, poll: Poll) -> Iterator[Reading]:
        memory = poll.memory
        settings = digest(self.remembered_settings())
        if memory.get("settings") != settings:
            for key in set(memory) - set(self.lasting):
                del memory[key]
            memory["settings"] = settings
        # A pause beyond LONGEST_PAUSE was stored while the clock was ahead, and is ignored.
        if (
            "pause" in memory
            and poll.now < datetime.fromisoformat(memory["pause"]["until"]) <= poll.now + LONGEST_PAUSE
        ):
            raise FetchError(phrases.of(memory["pause"]["cause"], memory["pause"].get("facts")))
        memory.pop("pause", None)
        try:
            with Client(poll.now, self.timeout, self.contact, poll.sleep, self.credentials(poll)) as http:
                yield from self.fetch(poll, http)
        except FetchError as error:
            if not error.pause:
                raise
            until = (poll.now + error.pause).astimezone(UTC)
            cause = gettext(
                "%(error)s; it is left alone until %(until)s UTC", error=error, until=format(until, "%Y-%m-%d %H:%M")
            )
            memory["pause"] = {"until": until.isoformat(), "cause": cause, "facts": phrases.facts_of(cause)}
            raise FetchError(cause, error.status) from None

    def first_link(self, http: Client, page_url: str, patterns: Sequence[str], what: str) -> str:
        """The first link on a page that matches the first pattern that any does, and stays with the page's host."""
        page = http.fetch(page_url, page=True)
        links = [link for link in links_in(page.body, page.url) if host_of(link) in (host_of(page.url), *self.hosts())]
        for pattern in patterns:
            if found := next((link for link in links if re.search(pattern, link, re.IGNORECASE)), None):
                return found
        raise InputError(
            gettext(
                'the page at %(host)s has no link to %(what)s: if it has moved, set "page_url"',
                host=host_of(page_url),
                what=what,
            )
        )


class ApiSource(WebSource):
    base_url: Address

    def url(self, path: str) -> str:
        return f"{self.base_url.rstrip('/')}/{path}"


def download_if_changed(poll: Poll, http: Client, url: str, parse: Callable[[bytes], Reading]) -> Iterator[Reading]:
    """Read a file, unless the server or the file's content says that it is the one read last."""
    known, address = poll.memory.get("download", {}), digest(url.rpartition("@")[2])  # without any login
    reply = http.fetch(url, validators=known.get("validators") if known.get("address") == address else None)
    if reply.unchanged:
        return
    content = hashlib.sha256(reply.body).hexdigest()
    reading = None if content == known.get("content") else parse(reply.body)
    poll.memory["download"] = {"address": address, "content": content, "validators": reply.validators}
    if reading is not None:
        yield reading


def gather(parts: Iterable[Part], read: Callable[[Part], Result]) -> tuple[list[Result], ForenoteError | None]:
    """Read what can be read, and give the first fault, to raise once that is published.

    A server that is out of reach or wants a pause ends the round, since the other parts would fare the same.
    """
    results: list[Result] = []
    faults: list[ForenoteError] = []
    for part in parts:
        try:
            results.append(read(part))
        except ForenoteError as error:
            if isinstance(error, FetchError) and (error.pause or (faults and error.passing)):
                return results, error
            faults.append(error)
    return results, faults[0] if faults else None
