"""Google Trends: its CSV exports, and an opt-in, unofficial client that asks little and stops when refused."""

import json
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from typing import ClassVar, Literal

from pydantic import Field

from forenote.core import countries
from forenote.core.phrases import gettext
from forenote.core.records import Series
from forenote.core.settings import Duration
from forenote.ingest import rescaling
from forenote.ingest.http import Client, FetchError
from forenote.ingest.publishers import trends
from forenote.ingest.reading import Reading
from forenote.ingest.sources.base import Poll
from forenote.ingest.sources.file import FileSource
from forenote.ingest.sources.readings import merged
from forenote.ingest.sources.web import Address, ApiSource, Country, gather
from forenote.ingest.tables.options import TableOptions

TOPICS = {"refugee": "/m/0ccld", "travel visa": "/m/01wtrk", "passport": "/m/05sv1", "immigration": "/m/0cbx95"}
"""A topic counts searches in every language."""
STOP = timedelta(days=1)
FRESH = timedelta(days=1)
SERIES_A_POLL = 4
_REFUSALS = (302, 403, 429)
_WINDOWS = {"week": "today 5-y", "day": "today 3-m"}


class TrendsSource(FileSource):
    context: ClassVar[bool] = True

    kind: Literal["trends"] = "trends"  # type: ignore[assignment]
    country: Country | None = None
    """For exports that name no country, or only a region of one."""

    def _described(self, series: Series) -> Series:
        series = super()._described(series)
        return replace(series, origin=series.origin or self.country)


class TrendsClientSource(ApiSource):
    context: ClassVar[bool] = True
    lasting = (rescaling.MEMORY_KEY, "asked", "pause")

    every: Duration = Field(timedelta(hours=2), ge=timedelta(minutes=30))
    delay: Duration | None = timedelta(days=7)
    base_url: Address = "https://trends.google.com/"
    terms: tuple[str, ...] = Field(min_length=1, max_length=10)
    """Names of the topics above, topic ids, or search words."""
    countries: tuple[Country, ...] = Field(min_length=1, max_length=30)
    frequency: Literal["week", "day"] = "week"

    def fetch(self, poll: Poll, http: Client) -> Iterator[Reading]:
        pairs = {f"{country} {term}": (term, country) for country in self.countries for term in self.terms}
        asked = {key: when for key, when in poll.memory.get("asked", {}).items() if key in pairs}
        due = [key for key in pairs if key not in asked or datetime.fromisoformat(asked[key]) + FRESH <= poll.now]
        if not due:
            return

        def read(key: str) -> Reading:
            asked[key] = poll.now.isoformat()
            return self.interest(http, *pairs[key])

        self._call(http, "", {}, page=True)  # for a cookie
        turn = sorted(due, key=lambda key: asked.get(key, ""))[: 1 if poll.dry_run else SERIES_A_POLL]
        readings, fault = gather(turn, read)
        poll.memory["asked"] = asked
        if readings and len((reading := rescaling.continued(merged(readings), poll.memory)).observations):
            yield reading
        if fault:
            raise fault

    def interest(self, http: Client, term: str, country: str) -> Reading:
        """One term on a scale of its own. Another provider, such as the official API, would replace this alone."""
        item = {"keyword": TOPICS.get(term.lower(), term), "time": _WINDOWS[self.frequency], "geo": country}
        request = json.dumps({"comparisonItem": [item], "category": 0, "property": ""})
        explore = self._call(http, "trends/api/explore", {"req": request}, method="POST")
        timeline = self._call(http, "trends/api/widgetdata/multiline", trends.timeline_request(explore))
        reading = trends.parse_timeline(timeline, self.name, [(term, countries.name(country))], TableOptions())
        return replace(reading, notes=())

    def _call(self, http: Client, path: str, params: dict[str, str], method: str = "GET", page: bool = False) -> bytes:
        url, query = self.url(path), {"hl": "en-US", "tz": "0", **params}
        expect = (403, 404, 429) if page else _REFUSALS
        reply = http.fetch(url, query, method=method, expect=expect, attempts=1, page=True)
        if reply.status in _REFUSALS or not (page or reply.body.startswith(trends.GUARD)):
            raise FetchError(
                gettext("Google Trends refuses this client; its CSV exports still work"), reply.status, pause=STOP
            )
        return reply.body
