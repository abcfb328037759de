"""Eurostat's tables. One cell is asked for at each poll, and the rest only when the table has changed."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, model_validator

from forenote.core import countries, periods
from forenote.core.errors import InputError
from forenote.core.periods import Frequency
from forenote.core.phrases import gettext
from forenote.core.records import Measure
from forenote.core.settings import Duration
from forenote.ingest.http import Client
from forenote.ingest.publishers import eurostat
from forenote.ingest.publishers.eurostat import Deferred, TooLarge, element, raise_if_notice
from forenote.ingest.reading import Reading
from forenote.ingest.sources.base import Poll
from forenote.ingest.sources.readings import merged
from forenote.ingest.sources.web import Address, ApiSource
from forenote.ingest.tables.options import TableOptions

ASK_AGAIN = timedelta(minutes=2)
LONGEST_DEFERRAL = timedelta(hours=12)
MOST_HALVINGS = 3
_NOTICES = (400, 404, 413)
"""Statuses whose body says what is wrong."""
_EVERYONE = {"unit": "PER", "sex": "T", "age": "TOTAL"}
_FILTERS = {
    **dict.fromkeys(("migr_asyappctzm", "migr_asyappctza"), _EVERYONE | {"applicant": "FRST"}),
    **dict.fromkeys(("migr_asydcfstq", "migr_asydcfsta"), _EVERYONE | {"decision": "TOTAL"}),
    **dict.fromkeys(("migr_asytpfm", "migr_asytpsm"), _EVERYONE),
}


def _code(text: str) -> str:
    """Eurostat answers an unknown code with silence, so countries are put into its spelling here."""
    if country := countries.resolve(text):
        return {"GR": "EL", "GB": "UK"}.get(country, country)
    if text.isascii() and text.replace("_", "").isalnum() and text.isupper() and len(text) > 2:
        return text
    raise ValueError(gettext('write a country, or one of Eurostat\'s codes such as "TOTAL" or "EU27_2020"'))


Code = Annotated[str, AfterValidator(_code)]
Word = Annotated[str, Field(pattern=r"^[\w-]+$")]


class EurostatSource(ApiSource):
    delay: Duration | None = timedelta(days=75)
    base_url: Address = "https://ec.europa.eu/eurostat/api/dissemination/"
    table: Word = "migr_asyappctzm"
    citizens: tuple[Code, ...] = ("TOTAL",)
    """An empty list means all."""
    destinations: tuple[Code, ...] = ()
    filters: dict[Word, Word] | None = None
    """One code for each other dimension. By default all persons, and of asylum applicants the first-time ones."""
    since: str = Field("2014-01", pattern=r"^(19|20)\d\d(-(0[1-9]|1[0-2]|Q[1-4]))?$")
    measure: Measure | None = None
    """For a table whose measure Forenote does not know."""
    format: Literal["json-stat", "sdmx-csv", "tsv"] = "json-stat"

    @model_validator(mode="before")
    @classmethod
    def _delay_of_months_only(cls, given: Any) -> Any:
        """The codes of monthly tables end in m. Quarters and years take longer, and get their calendar's delay."""
        monthly = not isinstance(given, dict) or str(given.get("table", "m")).endswith("m")
        return given if monthly else {"delay": None, **given}

    def fetch(self, poll: Poll, http: Client) -> Iterator[Reading]:
        fixed = _FILTERS.get(self.table, {}) if self.filters is None else self.filters
        chosen = {name: [code] for name, code in fixed.items()}
        chosen |= {"citizen": list(self.citizens), "geo": list(self.destinations)}
        try:
            one_cell = {name: codes[:1] for name, codes in chosen.items()} | {"citizen": ["TOTAL"], "geo": ["DE"]}
            reply = self._json(http, one_cell | {"lastTimePeriod": ["1"]})
            updated, dimensions, frequency = eurostat.structure(reply)
            if updated == poll.memory.get("updated"):
                return
            ends = periods.parse(self.since), periods.from_date(poll.now.date())
            first, last = (periods.after(frequency, day, 0) for day in ends)
            reading = merged(self._span(poll, http, chosen, dimensions, frequency, first, last, 0))
        except Deferred:
            since = datetime.fromisoformat(poll.memory.setdefault("deferred", poll.now.isoformat()))
            if poll.dry_run:
                raise
            if poll.now - since > LONGEST_DEFERRAL:
                raise InputError(gettext("Eurostat has kept deferring this request: ask for fewer series")) from None
            poll.progress("Eurostat is still preparing the figures")
            poll.again_in(ASK_AGAIN)
            return
        if not len(reading.observations):
            raise eurostat.NoData
        for key in ("deferred", "tickets"):
            poll.memory.pop(key, None)
        poll.memory["updated"] = updated
        yield merged([reading], self._unanswered(reading))

    def _span(
        self,
        poll: Poll,
        http: Client,
        chosen: dict[str, list[str]],
        dimensions: Sequence[str],
        frequency: Frequency,
        first: int,
        last: int,
        halvings: int,
    ) -> list[Reading]:
        """The figures of a span of periods, which is halved while Eurostat finds it too large."""
        span = periods.label(frequency, first), periods.label(frequency, last)
        try:
            if self.format == "json-stat":
                data = self._json(http, chosen | {"sinceTimePeriod": [span[0]], "untilTimePeriod": [span[1]]})
            else:
                key = ".".join("+".join(chosen.get(name, [])) for name in dimensions)
                data = self._sdmx(poll, http, key, *span)
            # Dimensions that are fixed are no labels, so that a series outlives their renaming.
            free = tuple(name for name in dimensions if name in ("citizen", "geo") or name not in {*chosen, "freq"})
            return [eurostat.parse(data, self.name, TableOptions(by=free, measure=self.measure), table=self.table)]
        except eurostat.NoData:
            return []
        except TooLarge:
            steps = periods.number(frequency, last) - periods.number(frequency, first)
            if halvings == MOST_HALVINGS or steps < 1:
                raise
        middle = periods.after(frequency, first, steps // 2)
        halves = (first, middle), (periods.after(frequency, middle), last)
        return [
            part
            for half in halves
            for part in self._span(poll, http, chosen, dimensions, frequency, *half, halvings + 1)
        ]

    def _json(self, http: Client, query: dict[str, list[str]]) -> bytes:
        params = {"format": ["JSON"], "lang": ["EN"], **query}
        return self._get(http, f"statistics/1.0/data/{self.table}", params)

    def _sdmx(self, poll: Poll, http: Client, key: str, first: str, last: str) -> bytes:
        tickets: dict[str, str] = poll.memory.setdefault("tickets", {})
        span = f"{first} {last}"
        if ticket := tickets.get(span):
            status = element(http.fetch(self.url(f"1.0/async/status/{ticket}"), expect=_NOTICES).body, "status")
            if status in ("SUBMITTED", "PROCESSING"):
                raise Deferred(ticket)
            if status == "AVAILABLE":
                return self._get(http, f"1.0/async/data/{ticket}", {})
            del tickets[span]  # expired or forgotten, so ask anew
        params = {"format": [self.format.upper()], "compressed": ["false"], "startPeriod": [first], "endPeriod": [last]}
        try:
            return self._get(http, f"sdmx/2.1/data/{self.table}/{key}", params)
        except Deferred as deferred:
            if deferred.ticket:
                tickets[span] = deferred.ticket
            raise

    def _get(self, http: Client, path: str, params: dict[str, list[str]]) -> bytes:
        reply = http.fetch(self.url(path), params, expect=_NOTICES)
        raise_if_notice(reply.body)
        if reply.status == 413:
            raise TooLarge
        if reply.status != 200:
            raise InputError(
                gettext('Eurostat answered HTTP %(status)s: check "base_url" and "table"', status=reply.status)
            )
        return reply.body

    def _unanswered(self, reading: Reading) -> list[str]:
        came = {label for series in reading.observations.series for label in series.labels}
        notes = []
        for name, codes in (("citizen", self.citizens), ("geo", self.destinations)):
            if absent := [code for code in codes if (name, code) not in came]:
                notes.append(
                    gettext("Eurostat has no figures for %(name)s %(names)s.", name=name, names=", ".join(absent))
                )
        return notes
