"""US Customs and Border Protection's monthly file of encounters, found through the page that links to it."""

from collections.abc import Iterator
from datetime import timedelta
from functools import partial

from forenote.core.settings import Duration
from forenote.ingest.http import Client
from forenote.ingest.publishers import cbp
from forenote.ingest.reading import Reading
from forenote.ingest.sources.base import Poll
from forenote.ingest.sources.web import Address, WebSource, download_if_changed
from forenote.ingest.tables.options import Columns, TableOptions

# The nationwide page has a file by area and one by state. Only the first has the borders.
_LINKS = (r"encounters[^/]*-aor[^/]*\.csv($|\?)", r"encounters[^/]*\.csv($|\?)")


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
