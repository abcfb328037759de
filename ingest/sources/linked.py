"""Frontex's workbook and US Customs and Border Protection's file, each found through the page that links to it."""

from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from functools import partial
from http import HTTPStatus

from pydantic import Field

from forenote.core.phrases import gettext
from forenote.core.settings import Duration
from forenote.ingest.files import file_bytes
from forenote.ingest.http import Client, FetchError, host_of
from forenote.ingest.publishers import cbp, frontex
from forenote.ingest.reading import Reading
from forenote.ingest.sources.base import Poll
from forenote.ingest.sources.folder import find_files
from forenote.ingest.sources.readings import has_changed
from forenote.ingest.sources.web import Address, WebSource, download_if_changed
from forenote.ingest.tables.loading import unpack
from forenote.ingest.tables.options import Columns, TableOptions

# The nationwide page has a file by area and one by state. Only the first has the borders.
_LINKS = (r"encounters[^/]*-aor[^/]*\.csv($|\?)", r"encounters[^/]*\.csv($|\?)")


class _LinkedSource(WebSource):
    every: Duration = timedelta(hours=12)
    page_url: Address
    path: str | None = Field(None, min_length=1)
    """A downloaded file, or a folder or pattern whose newest file is read, in place of the publisher's site."""

    def hosts(self) -> list[str]:
        return [] if self.path else super().hosts()

    def read(
        self, poll: Poll, http: Client, patterns: Sequence[str], what: str, parse: Callable[[bytes], Reading]
    ) -> Iterator[Reading]:
        if self.path:
            newest = find_files(poll.folder, self.path)[-1]
            if has_changed(poll.memory, reading := parse(unpack(file_bytes(newest), newest.name))):
                yield reading
            return
        try:
            yield from download_if_changed(poll, http, self.first_link(http, self.page_url, patterns, what), parse)
        except FetchError as error:
            if error.status != HTTPStatus.FORBIDDEN:
                raise
            raise FetchError(
                gettext(
                    "%(host)s answered HTTP 403: it refuses programs, at least from this network. If that lasts, "
                    'download %(what)s from its page in a browser, and give this source path = "the downloaded '
                    'file"',
                    host=host_of(self.page_url),
                    what=what,
                ),
                error.status,
            ) from None


class FrontexSource(_LinkedSource):
    delay: Duration | None = timedelta(days=45)
    page_url: Address = "https://www.frontex.europa.eu/what-we-do/monitoring-and-risk-analysis/migratory-map/"
    by: Columns = (frontex.ROUTE, frontex.NATIONALITY)

    def fetch(self, poll: Poll, http: Client) -> Iterator[Reading]:
        parse = partial(frontex.parse_book, dataset=self.name, options=TableOptions(by=self.by), with_totals=True)
        # The name varies. One that speaks of detections is preferred, in case the page gains another workbook.
        patterns = (r"(detection|IBC|EUROSUR)[^/]*\.xlsx($|\?)", r"\.xlsx($|\?)")
        yield from self.read(poll, http, patterns, gettext("a workbook"), parse)


class CbpSource(_LinkedSource):
    delay: Duration | None = timedelta(days=30)
    page_url: Address = "https://www.cbp.gov/document/stats/southwest-land-border-encounters"
    by: Columns | None = None
    """By default, the column of citizenship."""

    def fetch(self, poll: Poll, http: Client) -> Iterator[Reading]:
        parse = partial(cbp.parse, dataset=self.name, options=TableOptions(by=self.by), live=True)
        yield from self.read(poll, http, _LINKS, gettext("a CSV file of encounters"), parse)
