"""UK small boat arrivals: history from the weekly workbook, and the latest days from the daily page."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from typing import Any, ClassVar

from forenote.core.errors import InputError
from forenote.core.phrases import gettext
from forenote.core.settings import Duration
from forenote.ingest.http import Client, host_of
from forenote.ingest.publishers import uk
from forenote.ingest.reading import Reading
from forenote.ingest.sources.base import Poll
from forenote.ingest.sources.readings import has_changed, merged, running_as_partial
from forenote.ingest.sources.web import Address, ApiSource, gather
from forenote.ingest.tables.options import TableOptions

_PUBLICATION = "migrants-detected-crossing-the-english-channel-in-small-boats"


class SmallBoatsSource(ApiSource):
    whole: ClassVar[bool] = False

    every: Duration = timedelta(hours=3)
    delay: Duration | None = timedelta(days=3)
    base_url: Address = f"https://www.gov.uk/api/content/government/publications/{_PUBLICATION}"
    assets_url: Address = "https://assets.publishing.service.gov.uk/"
    """Where the workbook is kept. A link to anywhere else is not followed."""

    def fetch(self, poll: Poll, http: Client) -> Iterator[Reading]:
        """Either half is published though the other fails. Where both have a day, the page is the newer."""
        notes: dict[str, Any] = {}
        readings, fault = gather((self._workbook, self._page), lambda read: read(poll, http, notes))
        poll.memory.update(notes)
        if news := [reading for reading in readings if reading]:
            yield merged(news)
        if fault:
            raise fault

    def _workbook(self, poll: Poll, http: Client, notes: dict[str, Any]) -> Reading | None:
        link, version = uk.workbook_link(http.fetch(self.base_url).body)
        if version == poll.memory.get("workbook"):
            return None
        if host_of(link) not in self.hosts():
            raise InputError(
                gettext(
                    'the workbook has moved to %(host)s: set "assets_url"',
                    host=host_of(link) or gettext("a bad address"),
                )
            )
        reading = uk.parse_book(http.fetch(link).body, self.name, TableOptions())
        # Forgetting the page has it read again, so that the workbook does not undo the page's revisions.
        notes.update(workbook=version, workbook_ends=int(reading.observations.period.max()), page=None)
        return replace(reading, notes=())

    def _page(self, poll: Poll, http: Client, notes: dict[str, Any]) -> Reading | None:
        page = http.fetch(self.url(f"{_PUBLICATION}-last-7-days")).body
        reading = running_as_partial(uk.parse(page, self.name, TableOptions()), poll.now)
        known = poll.memory | notes
        last = int(reading.observations.period.max())
        if last < known.get("workbook_ends", last) or not has_changed(known, reading, "page"):
            return None
        notes["page"] = known["page"]
        return replace(reading, notes=())
