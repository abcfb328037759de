"""GDELT 2.0 events, collected every quarter of an hour and published a whole day at a time.

Days are read newest first, so that a backfill never delays today's news. File names follow from the time, so catching
up and backfilling are the same walk, and neither needs GDELT's list of all files.
"""

import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, ClassVar, Literal, Self

from pydantic import Field, TypeAdapter

from forenote.core import periods, phrases
from forenote.core.errors import ForenoteError, InputError
from forenote.core.phrases import gettext
from forenote.core.records import NO_FIGURES, Observations
from forenote.core.settings import Duration
from forenote.ingest.http import Client, FetchError
from forenote.ingest.publishers import gdelt, gdelt_day
from forenote.ingest.publishers.gdelt_day import Stream
from forenote.ingest.reading import Link, Reading
from forenote.ingest.sources.base import Poll
from forenote.ingest.sources.web import Address, ApiSource, Country

SLOT = timedelta(minutes=15)
FIRST_WHOLE_DAY = periods.parse("2015-02-19")
PATIENCE = timedelta(hours=3)
"""A file can answer 404 for an hour after it is listed. It is given up once GDELT is this far past it."""
STALLED = timedelta(hours=12)
TRIES = 3
"""Polls in which a broken file is asked for before it is given up. An absent one is given up at once."""
DAYS_A_POLL = 31
MOST_OPEN = 4
"""Days that may wait for late files at once, since each is kept in the memory."""
MEGABYTES_A_STREAM = 9.5
"""A day."""
MAX_ZIP = 20_000_000

_FILES = {
    "english": ("lastupdate.txt", "export.CSV.zip"),
    "translated": ("lastupdate-translation.txt", "translation.export.CSV.zip"),
}


@dataclass
class OpenDay:
    """What has been read of a day that is not complete yet."""

    day: int
    streams: dict[str, Stream] = field(default_factory=dict)
    failures: dict[str, int] = field(default_factory=dict)


@dataclass
class Cursor:
    day: int
    """The first day that has not been put among those `waiting`."""
    waiting: list[int] = field(default_factory=list)
    open: list[OpenDay] = field(default_factory=list)
    countries: list[str] = field(default_factory=list)
    """Those seen so far. From then on, a whole day without an event is a zero."""

    @classmethod
    def restore(cls, saved: dict[str, Any]) -> Self:
        """A copy, so that the memory changes only when the cursor is put back."""
        # A cursor that was stored while days were read oldest first is itself the one open day.
        return TypeAdapter(cls).validate_python({"open": [saved] if "streams" in saved else []} | saved)


class GdeltSource(ApiSource):
    context: ClassVar[bool] = True

    every: Duration = SLOT
    delay: Duration | None = timedelta(days=1)
    base_url: Address = "https://data.gdeltproject.org/gdeltv2/"
    countries: tuple[Country, ...] = ()
    """Without any, all."""
    streams: tuple[Literal["english", "translated"], ...] = Field(("english", "translated"), min_length=1)
    backfill: Duration = Field(timedelta(days=90), ge=timedelta(days=1), le=timedelta(days=5000))
    """How far back to start, and the most that is caught up after a break. A day is about 20 MB."""
    budget: Duration = Field(timedelta(minutes=2), gt=timedelta(0))
    """How long one poll may download before other sources have their turn."""

    def backfill_cost(self) -> tuple[int, float]:
        """Requests and gigabytes."""
        days = self.backfill.days * len(self.streams)
        return days * gdelt.SLOTS_A_DAY, days * MEGABYTES_A_STREAM / 1000

    def remembered_settings(self) -> dict[str, Any]:
        """The same files come over HTTP and HTTPS, so that change must not start a backfill again."""
        return super().remembered_settings() | {"base_url": self.base_url.replace("https://", "http://")}

    def fetch(self, poll: Poll, http: Client) -> Iterator[Reading]:
        listed = {name: gdelt.newest_slot(http.fetch(self.url(_FILES[name][0])).body) for name in self.streams}
        newest: dict[str, datetime] = {name: min(slot, poll.now + SLOT) for name, slot in listed.items()}
        if poll.dry_run:
            found = {name: self._recent_events(http, name, slot) for name, slot in newest.items()}
            notes = tuple(
                gettext("The newest %(name)s file holds %(count)s events.", name=name, count=phrases.number(count))
                for name, count in found.items()
            )
            yield Reading(NO_FIGURES, notes=notes, credit=gdelt.CREDIT)
        else:
            yield from self._collect(poll, http, newest)
        for name, slot in newest.items():
            if poll.now - slot > STALLED:
                raise InputError(
                    gettext(
                        "GDELT's %(name)s stream has had no new file since %(slot)s UTC",
                        name=name,
                        slot=format(slot, "%Y-%m-%d %H:%M"),
                    )
                )

    def _collect(self, poll: Poll, http: Client, newest: dict[str, datetime]) -> Iterator[Reading]:
        today = periods.from_date(poll.now.astimezone(UTC).date())
        first = max(today - self.backfill.days, FIRST_WHOLE_DAY)
        cursor = Cursor.restore(poll.memory.get("cursor", {"day": first}))
        # Days after today were added while the clock was ahead.
        due = {*cursor.waiting, *range(max(cursor.day, first), today + 1)}
        cursor.day, cursor.waiting = today + 1, sorted((day for day in due if first <= day <= today), reverse=True)
        begun = {open_day.day: open_day for open_day in cursor.open if open_day.day in cursor.waiting}
        deadline = time.monotonic() + self.budget.total_seconds()
        tables: list[Observations] = []
        links: list[Link] = []
        notes: list[str] = []
        fault = None
        try:
            for day in [day for day in cursor.waiting if _start(day) <= max(newest.values())][:DAYS_A_POLL]:
                if day not in begun and sum(other > day for other in begun) >= MOST_OPEN:
                    continue
                if day < today and cursor.waiting[-1] < today - 1:
                    poll.progress(f"reading {periods.to_date(day)}, {len(cursor.waiting) - 1} days left")
                if self._read_day(poll, http, begun.setdefault(day, OpenDay(day)), newest, deadline):
                    cursor.waiting.remove(day)
                    read = begun.pop(day).streams
                    cursor.countries = sorted(
                        {*self.countries, *cursor.countries, *gdelt_day.countries_in(read.values())}
                    )
                    if gdelt_day.enough(read.values()):
                        tables.append(gdelt_day.indices(self.name, day, read.values(), cursor.countries))
                        links += gdelt_day.top_links(day, read.values())
                    else:
                        came = phrases.listed(f"{len(stream.read)} {name}" for name, stream in read.items())
                        notes.append(
                            gettext(
                                "%(day)s is missing: %(came)s files came, of 96 each.",
                                day=periods.to_date(day),
                                came=came,
                            )
                        )
                if time.monotonic() > deadline:
                    break
        except ForenoteError as error:
            fault = error
        cursor.open = list(begun.values())
        poll.memory["cursor"] = asdict(cursor)
        if tables or notes:
            yield Reading(Observations.concat(tables), notes=tuple(notes), credit=gdelt.CREDIT, links=tuple(links))
        if fault:
            raise fault
        if cursor.waiting and _start(cursor.waiting[-1] + 1) + PATIENCE < max(newest.values()):
            poll.again_in(timedelta(seconds=10))

    def _read_day(self, poll: Poll, http: Client, day: OpenDay, newest: dict[str, datetime], deadline: float) -> bool:
        """Read the files of the day that are due. True once every one has been read or given up."""
        # Measured by GDELT's own progress, so that nothing is given up while it stands still.
        overdue = max(newest.values()) - PATIENCE
        failed: list[tuple[str, int, int]] = []
        for name in newest:
            stream = day.streams.setdefault(name, Stream())
            for slot in stream.waiting():
                at = _start(day.day) + slot * SLOT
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
            day.failures[key] = day.failures.get(key, 0) + tries
            if day.failures[key] >= TRIES:
                day.streams[name].lost.append(slot)
        return not any(stream.waiting() for stream in day.streams.values())

    def _file(self, http: Client, stream: str, at: datetime) -> bytes:
        """One slot's events, or nothing if the file is not there."""
        url = self.url(f"{at.astimezone(UTC).strftime(gdelt.STAMP)}.{_FILES[stream][1]}")
        reply = http.fetch(url, expect=(404,), limit=MAX_ZIP, attempts=2)
        return b"" if reply.status == 404 else gdelt.unzip(reply.body)

    def _recent_events(self, http: Client, stream: str, newest: datetime) -> int:
        """How many events the newest file that can be found holds."""
        for hours in range(3):
            if count := sum(1 for _ in gdelt.events(self._file(http, stream, newest - timedelta(hours=hours)))):
                return count
        raise InputError(
            gettext(
                'GDELT lists new %(stream)s event files, but none of them is there: check "base_url"', stream=stream
            )
        )


def _start(day: int) -> datetime:
    return datetime.fromtimestamp(day * 86_400, UTC)
