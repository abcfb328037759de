"""Daily views of Wikipedia articles, an open stand-in for search interest."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from typing import ClassVar
from urllib.parse import quote

from pydantic import Field

from forenote.core import periods
from forenote.core.errors import InputError
from forenote.core.phrases import gettext
from forenote.core.settings import Duration, Settings
from forenote.ingest.http import Client
from forenote.ingest.publishers import wikimedia
from forenote.ingest.reading import Reading
from forenote.ingest.sources.base import Poll
from forenote.ingest.sources.readings import has_changed, merged
from forenote.ingest.sources.web import Address, ApiSource, Country, gather
from forenote.ingest.tables.options import TableOptions

FIRST_DAY = date(2015, 7, 1)
OVERLAP = timedelta(days=30)
"""Asked for again each time, so that a 404 cannot just mean that yesterday is not loaded yet."""


class Article(Settings):
    project: str = Field(pattern=r"^[a-z-]+\.[a-z.]+$")
    """Such as `uk.wikipedia`."""
    title: str = Field(min_length=1, max_length=255)
    country: Country | None = None
    """Whose readers the language stands for."""


class WikimediaSource(ApiSource):
    context: ClassVar[bool] = True

    every: Duration = timedelta(hours=12)
    delay: Duration | None = timedelta(days=2)
    base_url: Address = "https://wikimedia.org/api/rest_v1/metrics/pageviews/"
    articles: tuple[Article, ...] = Field(min_length=1, max_length=100)
    backfill: Duration = Field(timedelta(days=3 * 365), ge=OVERLAP, le=timedelta(days=20_000))

    def fetch(self, poll: Poll, http: Client) -> Iterator[Reading]:
        last_days: dict[str, str] = dict(poll.memory.get("last_days", {}))
        yesterday = poll.now.date() - timedelta(days=1)

        def read(article: Article) -> Reading:
            last = last_days.get(_key(article), str(yesterday) if poll.dry_run else None)
            first = date.fromisoformat(last) - OVERLAP if last else yesterday - self.backfill
            reading = self._views(http, article, max(first, FIRST_DAY), yesterday)
            last_days[_key(article)] = str(periods.to_date(reading.observations.period.max()))
            return reading

        # Those furthest behind go first, so that a limit on requests does not always cut off the same ones.
        behind = [article for article in self.articles if last_days.get(_key(article), "") < str(yesterday)]
        readings, fault = gather(sorted(behind, key=lambda article: last_days.get(_key(article), "")), read)
        poll.memory["last_days"] = last_days
        if readings and has_changed(poll.memory, reading := merged(readings)):
            yield reading
        if fault:
            raise fault

    def _views(self, http: Client, article: Article, first: date, last: date) -> Reading:
        title = quote(article.title.replace(" ", "_"), safe="")
        path = f"per-article/{article.project}/all-access/user/{title}/daily/{first:%Y%m%d}/{last:%Y%m%d}"
        reply = http.fetch(self.url(path), expect=(404,))
        if reply.status == 404:
            raise InputError(
                gettext(
                    'Wikimedia has no views of "%(title)s" on %(project)s: check the exact title',
                    title=article.title,
                    project=article.project,
                )
            )
        reading = wikimedia.parse(reply.body, self.name, TableOptions())
        series = [replace(member, origin=article.country) for member in reading.observations.series]
        return replace(reading, observations=reading.observations.renamed(series), notes=())


def _key(article: Article) -> str:
    return f"{article.project} {article.title}"
