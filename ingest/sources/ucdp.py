"""Deaths in armed conflict: UCDP's yearly dataset, and its monthly candidate events for the time since."""

import re
from collections.abc import Iterator, Mapping
from datetime import date, datetime, timedelta
from http import HTTPStatus
from typing import Any, ClassVar, Literal
from urllib.parse import urljoin

import pandas as pd
from pydantic import Field

from forenote.core import countries, periods
from forenote.core.errors import InputError
from forenote.core.periods import Frequency
from forenote.core.phrases import gettext
from forenote.core.settings import Duration
from forenote.ingest.http import Client, host_of
from forenote.ingest.publishers import ucdp
from forenote.ingest.publishers.formats import links_in
from forenote.ingest.reading import Reading
from forenote.ingest.sources.base import Poll
from forenote.ingest.sources.readings import has_changed
from forenote.ingest.sources.web import Address, Country, WebSource

RECHECK = timedelta(days=7)
"""The candidates are read again after this long, in case one was corrected under its old name."""
LONGEST_GAP = 36
"""The most months of candidates that are asked for."""
_YEARLY = re.compile(r"/ged(\d\d)(\d)-csv\.zip$", re.IGNORECASE)
_CANDIDATES = re.compile(r"/GEDEvent_v(\d\d)_(?:0|(01_\1))_(0?[1-9]|1[0-2])\.csv$", re.IGNORECASE)
"""One month, as in v26_0_9, or a year up to that month, as in v26_01_26_06."""


def _month(year: int, month: int) -> int:
    return (year - periods.EPOCH.year) * 12 + month - 1


def _first_day(month: int) -> date:
    return periods.to_date(periods.after(Frequency.MONTH, 0, month))


class UcdpSource(WebSource):
    context: ClassVar[bool] = True

    every: Duration = timedelta(days=1)
    delay: Duration | None = timedelta(days=35)
    timeout: Duration = Field(timedelta(minutes=2), gt=timedelta(0))
    page_url: Address = "https://ucdp.uu.se/downloads/"
    countries: tuple[Country, ...] = ()
    """Without any, all."""
    violence: tuple[Literal["state-based", "non-state", "one-sided"], ...] = Field(("state-based",), min_length=1)
    since: int = Field(2005, ge=1989, le=2099)
    """The first year."""

    def fetch(self, poll: Poll, http: Client) -> Iterator[Reading]:
        page = http.fetch(self.page_url, page=True)
        links = [link for link in links_in(page.body, page.url) if host_of(link) in (host_of(page.url), *self.hosts())]
        yearly = {(int(name[1]), int(name[2])): link for link in links if (name := _YEARLY.search(link))}
        candidates = {
            (_month(2000 + int(name[1]), int(name[3])), bool(name[2])): link
            for link in links
            if (name := _CANDIDATES.search(link))
        }
        if not (yearly and candidates):
            what = gettext("candidate events") if yearly else gettext("the yearly dataset of events")
            raise InputError(
                gettext(
                    'the page at %(host)s has no link to %(what)s: if it has moved, set "page_url"',
                    host=host_of(self.page_url),
                    what=what,
                )
            )
        newest = max(candidates)[0]
        if poll.dry_run:
            found = ucdp.events(http.fetch(candidates[min(key for key in candidates if key[0] == newest)]).body)
            yield self._reading(ucdp.deaths_in([found], self.violence, [newest]), {newest: "provisional"})
            return
        names, last = sorted([yearly[max(yearly)], *candidates.values()]), poll.memory.get("read")
        if last and last["names"] == names and abs(poll.now - datetime.fromisoformat(last["at"])) < RECHECK:
            return
        # The dataset of a year ends with the year before.
        final = range(_month(self.since, 1), _month(2000 + max(yearly)[0], 1))
        deaths = self._yearly(poll, http, yearly[max(yearly)], final)
        wanted = range(max(final.start, final.stop, newest + 1 - LONGEST_GAP), newest + 1)
        files, covered = _candidates(http, candidates, wanted)
        for country, months in (ucdp.deaths_in(files, self.violence, covered) if files else {}).items():
            deaths.setdefault(country, {}).update(months)
        # A country whose only event was withdrawn must get its zero.
        deaths |= {country: {} for country in poll.memory.get("countries", ()) if country not in deaths}
        lacking = [f"{_first_day(month):%Y-%m}" for month in wanted if month not in covered]
        notes = (
            [gettext("UCDP has no file for %(names)s, so those deaths are unknown.", names=", ".join(lacking))]
            if lacking
            else []
        )
        reading = self._reading(deaths, dict.fromkeys(final, "") | dict.fromkeys(covered, "provisional"), *notes)
        poll.memory.update(read={"names": names, "at": poll.now.isoformat()}, countries=sorted(deaths))
        if has_changed(poll.memory, reading):
            yield reading

    def _yearly(self, poll: Poll, http: Client, url: str, months: range) -> ucdp.Deaths:
        """It is large, so its sums are remembered until there is a new one."""
        kept: dict[str, Any] = poll.memory.get("yearly", {})
        if kept.get("name") != (name := url.rpartition("/")[2]):
            poll.progress(f"downloading {name}")
            deaths = ucdp.deaths_in([ucdp.events(http.fetch(url).body)], self.violence, months)
            kept = {"name": name, "deaths": {country: [*map(list, own.items())] for country, own in deaths.items()}}
            poll.memory["yearly"] = kept
        return {country: dict(pairs) for country, pairs in kept["deaths"].items()}

    def _reading(self, deaths: ucdp.Deaths, flags: Mapping[int, str], *notes: str) -> Reading:
        if self.countries:
            deaths = {name: deaths.get(name, {}) for name in map(countries.name, self.countries)}
        return ucdp.reading(self.name, deaths, flags, notes)


def _candidates(
    http: Client, listed: Mapping[tuple[int, bool], str], wanted: range
) -> tuple[list[pd.DataFrame], set[int]]:
    """The files for these months, oldest first, and the months that they cover.

    The page lists only the latest files. The others keep their names, and lie beside them.
    """
    files: list[pd.DataFrame] = []
    covered: set[int] = set()
    for month in reversed(wanted):
        day = _first_day(month)
        names = {True: f"GEDEvent_v{day:%y_01_%y_%m}.csv", False: f"GEDEvent_v{day:%y}_0_{day.month}.csv"}
        for is_cumulative, name in names.items():
            url = listed.get((month, is_cumulative))
            if month in covered or (is_cumulative and not url and day.month != Frequency.MONTH.per_year):
                continue
            reply = http.fetch(url or urljoin(listed[max(listed)], name), expect=() if url else [HTTPStatus.NOT_FOUND])
            if reply.status == HTTPStatus.OK:
                files.insert(0, ucdp.events(reply.body))
                covered.update(range(max(_month(day.year, 1), wanted.start) if is_cumulative else month, month + 1))
    return files, covered
