"""GDELT 2.0 events, collected every quarter of an hour and published a whole day at a time.

The cursor is the one day being collected. File names follow from the time, so catching up and backfilling are the
same walk, and neither needs GDELT's list of all files.
"""

import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, ClassVar, Literal, Self

from pydantic import Field

from forenote.core import periods
from forenote.core.errors import ForenoteError, InputError
from forenote.core.records import Observations
from forenote.core.settings import Duration
from forenote.ingest.http import Client, FetchError
from forenote.ingest.publishers import gdelt, gdelt_day
from forenote.ingest.publishers.gdelt_day import Stream
from forenote.ingest.reading import Link, Reading
from forenote.ingest.sources.base import Poll
from forenote.ingest.sources.web import Address, Country, WebSource

SLOT = timedelta(minutes=15)
FIRST_WHOLE_DAY = periods.parse("2015-02-19")
PATIENCE = timedelta(hours=3)
"""A file can answer 404 for an hour after it is listed. It is given up once GDELT is this far past it."""
STALLED = timedelta(hours=12)
TRIES = 3
"""Polls in which a broken file is asked for before it is given up. An absent one is given up at once."""
DAYS_A_POLL = 31
MAX_ZIP = 20_000_000

_FILES = {
    "english": ("lastupdate.txt", "export.CSV.zip"),
    "translated": ("lastupdate-translation.txt", "translation.export.CSV.zip"),
}


@dataclass
class Cursor:
    day: int
    streams: dict[str, Stream] = field(default_factory=dict)
    failures: dict[str, int] = field(default_factory=dict)
    countries: list[str] = field(default_factory=list)
    """Those seen so far. From then on, a whole day without an event is a zero."""

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> Self:
        """A copy, so that the memory changes only when the cursor is put back."""
        copy = asdict(cls(**saved))
        return cls(**{**copy, "streams": {name: Stream(**one) for name, one in copy["streams"].items()}})


class GdeltSource(WebSource):
    context: ClassVar[bool] = True

    every: Duration = SLOT
    delay: Duration | None = timedelta(days=1)
    base_url: Address = "http://data.gdeltproject.org/gdeltv2/"
    countries: tuple[Country, ...] = ()
    """Without any, all."""
    streams: tuple[Literal["english", "translated"], ...] = Field(("english", "translated"), min_length=1)
    backfill: Duration = Field(timedelta(days=90), ge=timedelta(days=1), le=timedelta(days=5000))
    """How far back to start, and the most that is caught up after a break. A day is about 20 MB."""
    budget: Duration = Field(timedelta(minutes=2), gt=timedelta(0))
    """How long one poll may download before other sources have their turn."""

    def fetch(self, poll: Poll, http: Client) -> Iterator[Reading]:
        listed = {name: gdelt.newest_slot(http.fetch(self._url(_FILES[name][0])).body) for name in self.streams}
        newest: dict[str, datetime] = {name: min(slot, poll.now + SLOT) for name, slot in listed.items()}
        if poll.trial:
            found = {name: self._recent_events(http, name, slot) for name, slot in newest.items()}
            notes = tuple(f"The newest {name} file holds {count:,} events." for name, count in found.items())
            yield Reading(Observations.concat([]), notes=notes, credit=gdelt.CREDIT)
        else:
            yield from self._collect(poll, http, newest)
        for name, slot in newest.items():
            if poll.now - slot > STALLED:
                raise InputError(f"GDELT's {name} stream has had no new file since {slot:%Y-%m-%d %H:%M} UTC")

    def _collect(self, poll: Poll, http: Client, newest: dict[str, datetime]) -> Iterator[Reading]:
        today = periods.from_date(poll.now.astimezone(UTC).date())
        first = max(today - self.backfill.days, FIRST_WHOLE_DAY)
        cursor = Cursor.restore(poll.memory.get("cursor", {"day": first}))
        if cursor.day < first:
            cursor = Cursor(first, countries=cursor.countries)
        deadline = time.monotonic() + self.budget.total_seconds()
        tables: list[Observations] = []
        links: list[Link] = []
        notes: list[str] = []
        fault = None
        try:
            for _ in range(DAYS_A_POLL):
                if cursor.day < today - 1:
                    poll.progress(f"reading {periods.to_date(cursor.day)}, {today - cursor.day} days left")
                if not self._read_day(poll, http, cursor, newest, deadline):
                    break
                streams = cursor.streams.values()
                seen = sorted({*self.countries, *cursor.countries, *gdelt_day.countries_in(streams)})
                if gdelt_day.enough(streams):
                    tables.append(gdelt_day.indices(self.name, cursor.day, streams, seen))
                    links += gdelt_day.top_links(cursor.day, streams)
                else:
                    came = " and ".join(f"{len(one.read)} {name}" for name, one in cursor.streams.items())
                    notes.append(f"{periods.to_date(cursor.day)} is missing: {came} files came, of 96 each.")
                cursor = Cursor(cursor.day + 1, countries=seen)
        except ForenoteError as error:
            fault = error
        poll.memory["cursor"] = asdict(cursor)
        if tables or notes:
            yield Reading(Observations.concat(tables), notes=tuple(notes), credit=gdelt.CREDIT, links=tuple(links))
        if fault:
            raise fault
        if _start(cursor.day + 1) + PATIENCE < max(newest.values()):
            poll.again_in(timedelta(seconds=10))

    def _read_day(self, poll: Poll, http: Client, cursor: Cursor, newest: dict[str, datetime], deadline: float) -> bool:
        """Read the files of the cursor's day that are due. True once every one has been read or given up."""
        # Measured by GDELT's own progress, so that nothing is given up while it stands still.
        overdue = max(newest.values()) - PATIENCE
        failed: list[tuple[str, int, int]] = []
        for name in newest:
            stream = cursor.streams.setdefault(name, Stream())
            for slot in stream.waiting():
                at = _start(cursor.day) + slot * SLOT
                if at > max(newest[name], overdue):
                    break
                try:
                    came, tries = stream.add(slot, gdelt.events(self._file(http, name, at)), self.countries), TRIES
                except ForenoteError as error:
                    if isinstance(error, FetchError) and error.pause:
                        raise
                    came, tries = False, 1
                if not came and at <= overdue:
                    if not failed:  # If new files fail too, the fault is general and no file is to blame.
                        self._recent_events(http, *max(newest.items(), key=lambda pair: pair[1]))
                    failed.append((name, slot, tries))
                poll.sleep(0)  # lets the service stop
                if time.monotonic() > deadline:
                    break
        for name, slot, tries in failed:
            key = f"{name} {slot}"
            cursor.failures[key] = cursor.failures.get(key, 0) + tries
            if cursor.failures[key] >= TRIES:
                cursor.streams[name].lost.append(slot)
        return not any(stream.waiting() for stream in cursor.streams.values())

    def _file(self, http: Client, stream: str, at: datetime) -> bytes:
        """One slot's events, or nothing if the file is not there."""
        url = self._url(f"{at.astimezone(UTC).strftime(gdelt.STAMP)}.{_FILES[stream][1]}")
        reply = http.fetch(url, expect=(404,), limit=MAX_ZIP, attempts=2)
        return b"" if reply.status == 404 else gdelt.unzip(reply.body)

    def _recent_events(self, http: Client, stream: str, newest: datetime) -> int:
        """How many events the newest file that can be found holds."""
        for hours in range(3):
            if count := sum(1 for _ in gdelt.events(self._file(http, stream, newest - timedelta(hours=hours)))):
                return count
        raise InputError(f'GDELT lists new {stream} event files, but none of them is there: check "base_url"')

    def _url(self, file: str) -> str:
        return f"{self.base_url.rstrip('/')}/{file}"


def _start(day: int) -> datetime:
    return datetime.fromtimestamp(day * 86_400, UTC)
