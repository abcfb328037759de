"""CSV exports of Google Trends that colleagues save into a folder."""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar, Literal

from forenote.ingest.reading import Reading
from forenote.ingest.sources.base import Poll
from forenote.ingest.sources.file import FileSource
from forenote.ingest.sources.web import Country


class TrendsSource(FileSource):
    context: ClassVar[bool] = True

    kind: Literal["trends"] = "trends"  # type: ignore[assignment]
    country: Country | None = None
    """For exports that name no country, or only a region of one."""

    def poll(self, poll: Poll) -> Iterator[Reading]:
        for reading in super().poll(poll):
            table = reading.observations
            series = tuple(replace(one, origin=one.origin or self.country) for one in table.series)
            yield replace(reading, observations=replace(table, series=series))
