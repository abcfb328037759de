"""Frontex's workbook and US Customs and Border Protection's file, each found through the page that links to it."""

import json
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from functools import partial
from http import HTTPStatus

from forenote.core.settings import Duration
from forenote.ingest.http import Client, FetchError, host_of
from forenote.ingest.publishers import cbp, frontex
from forenote.ingest.reading import Reading
from forenote.ingest.sources.base import Poll
from forenote.ingest.sources.web import Address, WebSource, download_if_changed
from forenote.ingest.tables.options import Columns, TableOptions

# The nationwide page has a file by area and one by state. Only the first has the borders.
_LINKS = (r"encounters[^/]*-aor[^/]*\.csv($|\?)", r"encounters[^/]*\.csv($|\?)")


class _LinkedSource(WebSource):
    every: Duration = timedelta(hours=12)
    page_url: Address

    def download(
        self,
        poll: Poll,
        http: Client,
        patterns: Sequence[str],
        what: str,
        by: Sequence[str],
        parse: Callable[[bytes], Reading],
    ) -> Iterator[Reading]:
        try:
            yield from download_if_changed(poll, http, self.first_link(http, self.page_url, patterns, what), parse)
        except FetchError as error:
            if error.status != HTTPStatus.FORBIDDEN:
                raise
            raise FetchError(
                f"{host_of(self.page_url)} answered HTTP 403: it refuses programs, at least from this network. If that "
                f"lasts, download {what} from its page in a browser. Keep the name of this source, and give it "
                f'kind = "file", the path of the download and by = {json.dumps(list(by))}',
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
        yield from self.download(poll, http, patterns, "a workbook", self.by, parse)


class CbpSource(_LinkedSource):
    delay: Duration | None = timedelta(days=30)
    page_url: Address = "https://www.cbp.gov/document/stats/southwest-land-border-encounters"
    by: Columns | None = None
    """By default, the column of citizenship."""

    def fetch(self, poll: Poll, http: Client) -> Iterator[Reading]:
        parse = partial(cbp.parse, dataset=self.name, options=TableOptions(by=self.by), live=True)
        by = ("Citizenship Grouping",) if self.by is None else self.by
        yield from self.download(poll, http, _LINKS, "a CSV file of encounters", by, parse)
