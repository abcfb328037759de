"""One time series of UNHCR's Operational Data Portal."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import timedelta
from typing import Literal

from pydantic import Field

from forenote.core import phrases
from forenote.core.errors import InputError
from forenote.core.phrases import gettext
from forenote.core.records import Measure
from forenote.core.settings import Duration
from forenote.ingest.http import Client
from forenote.ingest.publishers import unhcr
from forenote.ingest.reading import Reading
from forenote.ingest.sources.base import Poll
from forenote.ingest.sources.readings import has_changed
from forenote.ingest.sources.web import Address, Country, WebSource
from forenote.ingest.tables.options import TableOptions


class UnhcrSource(WebSource):
    """The numbers are those in the address behind a chart's JSON button on the portal."""

    delay: Duration | None = timedelta(days=21)
    base_url: Address = "https://data.unhcr.org/population/get/timeseries"
    sv_id: int
    population_group: tuple[int, ...] = Field(min_length=1)
    geo_id: int | None = None
    widget_id: int | None = None
    frequency: Literal["day", "month"] = "month"
    indicator: str = Field("Arrivals", min_length=1)
    measure: Measure = Measure.FLOW
    """The portal also charts populations, which are stocks."""
    place: Country | None = None
    origin: Country | None = None
    absent: Literal["zero", "missing"] = "missing"
    """Some of the portal's daily series leave out days without arrivals, and others days without a report."""

    def fetch(self, poll: Poll, http: Client) -> Iterator[Reading]:
        numbers = {"widget_id": self.widget_id, "sv_id": self.sv_id, "geo_id": self.geo_id}
        params = {name: str(number) for name, number in numbers.items() if number is not None}
        params["population_group"] = ",".join(map(str, self.population_group))
        reply = http.fetch(self.base_url, params | {"frequency": self.frequency, "fromDate": "1900-01-01"})
        try:
            options = TableOptions(absent=self.absent, measure=self.measure)
            reading = unhcr.parse(reply.body, self.name, options, today=poll.now.date())
        except InputError as error:
            raise InputError(
                gettext(
                    "%(error)s. The portal renumbers its charts: copy sv_id and widget_id from the chart's JSON button",
                    error=error,
                )
            ) from None
        (series,) = reading.observations.series
        if series.frequency != self.frequency:
            raise InputError(
                gettext(
                    'the portal sent figures by %(unit)s: set "frequency" to that', unit=phrases.unit(series.frequency)
                )
            )
        series = replace(series, indicator=self.indicator, place=self.place or series.place, origin=self.origin)
        reading = replace(reading, observations=reading.observations.renamed([series]))
        if has_changed(poll.memory, reading):
            yield reading
