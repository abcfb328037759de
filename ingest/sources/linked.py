"""Frontex's workbook and US Customs and Border Protection's file, each found through the page that links to it."""

from collections.abc import Iterator
from datetime import timedelta
from functools import partial

from forenote.core.settings import Duration
from forenote.ingest.http import Client
from forenote.ingest.publishers import cbp, frontex
from forenote.ingest.reading import Reading
from forenote.ingest.sources.base import Poll
from forenote.ingest.sources.web import Address, WebSource, download_if_changed
from forenote.ingest.tables.options import Columns, TableOptions

# The nationwide page has a file by area and one by state. Only the first has the borders.
_LINKS = (r"encounters[^/]*-aor[^/]*\.csv($|\?)", r"encounters[^/]*\.csv($|\?)")


class FrontexSource(WebSource):
    every: Duration = timedelta(hours=12)
    delay: Duration | None = timedelta(days=45)
    page_url: Address = "https://www.frontex.europa.eu/what-we-do/monitoring-and-risk-analysis/migratory-map/"
    by: Columns = (frontex.ROUTE, frontex.NATIONALITY)

    def fetch(self, poll: Poll, http: Client) -> Iterator[Reading]:
        parse = partial(frontex.parse_book, dataset=self.name, options=TableOptions(by=self.by), with_totals=True)
        # The name varies. One that speaks of detections is preferred, in case the page gains another workbook.
        patterns = (r"(detection|IBC|EUROSUR)[^/]*\.xlsx($|\?)", r"\.xlsx($|\?)")
        yield from download_if_changed(poll, http, self.first_link(http, self.page_url, patterns, "a workbook"), parse)


class CbpSource(WebSource):
    every: Duration = timedelta(hours=12)
    delay: Duration | None = timedelta(days=30)
    page_url: Address = "https://www.cbp.gov/document/stats/southwest-land-border-encounters"
    by: Columns | None = None
    """By default, the column of citizenship."""

    def fetch(self, poll: Poll, http: Client) -> Iterator[Reading]:
        link = self.first_link(http, self.page_url, _LINKS, "a CSV file of encounters")
        parse = partial(cbp.parse, dataset=self.name, options=TableOptions(by=self.by), live=True)
        yield from download_if_changed(poll, http, link, parse)
