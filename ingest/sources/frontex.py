"""Frontex's monthly workbook, found through the page that links to it."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta

from forenote.core.records import Series
from forenote.core.settings import Duration
from forenote.ingest.http import Client
from forenote.ingest.publishers import frontex
from forenote.ingest.reading import Reading
from forenote.ingest.sources.base import Poll
from forenote.ingest.sources.web import Address, WebSource, download_if_changed
from forenote.ingest.tables.options import Columns, TableOptions


class FrontexSource(WebSource):
    lasting = ("spellings",)

    every: Duration = timedelta(hours=12)
    delay: Duration | None = timedelta(days=45)
    page_url: Address = "https://www.frontex.europa.eu/what-we-do/monitoring-and-risk-analysis/migratory-map/"
    by: Columns = (frontex.ROUTE, frontex.NATIONALITY)

    def fetch(self, poll: Poll, http: Client) -> Iterator[Reading]:
        def parse(data: bytes) -> Reading:
            reading = frontex.parse_book(data, self.name, TableOptions(by=self.by), with_totals=True)
            spellings = poll.memory.setdefault("spellings", {})
            series = [_as_first_spelt(one, spellings) for one in reading.observations.series]
            return replace(reading, observations=reading.observations.renamed(series))

        # The name varies. One that speaks of detections is preferred, in case the page gains another workbook.
        patterns = (r"(detection|IBC|EUROSUR)[^/]*\.xlsx($|\?)", r"\.xlsx($|\?)")
        yield from download_if_changed(poll, http, self.first_link(http, self.page_url, patterns, "a workbook"), parse)


def _as_first_spelt(series: Series, spellings: dict[str, str]) -> Series:
    """When Turkey becomes Türkiye, its series go on."""
    labels = dict(series.labels)
    if series.origin:
        labels[frontex.NATIONALITY] = spellings.setdefault(series.origin, labels[frontex.NATIONALITY])
    return replace(series, labels=tuple(labels.items()))
