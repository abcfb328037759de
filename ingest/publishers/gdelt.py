"""GDELT's event files: tab-separated, without header or quoting, one zip for each quarter of an hour."""

import io
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from datetime import UTC, datetime
from typing import NamedTuple

from forenote.core import countries, periods
from forenote.core.errors import InputError
from forenote.core.periods import Frequency
from forenote.core.phrases import gettext
from forenote.core.records import Role, Series, Status
from forenote.ingest.publishers.cameo import classify
from forenote.ingest.publishers.figures import Figures
from forenote.ingest.publishers.formats import format_of
from forenote.ingest.reading import Reading
from forenote.ingest.tables.options import TableOptions

CREDIT = "The GDELT Project, https://www.gdeltproject.org/"
MAX_UNZIPPED = 200_000_000
SLOTS_A_DAY = 96
STAMP = "%Y%m%d%H%M%S"

_CODE, _MENTIONS = 26, 31
_COUNTRY = {61: 53, 58: 51}
"""Where ActionGeo_CountryCode is, by the number of columns: version 2.0, and the daily files of 1.0."""
_FIRST_ROW = re.compile(rb"\d{1,12}\t\d{8}\t\d{6}\t\d{4}\t\d{4}\.\d+\t")
_LIST_LINE = re.compile(rb"^\d+ [0-9a-f]{32} \S+/(\d{14})\.(?:translation\.)?export\.CSV\.zip\s*$", re.MULTILINE)


class NewsEvent(NamedTuple):
    added: str
    """DATEADDED. The supposed day of the event can lie years back, so counting by it would rewrite the past."""
    country: str | None
    code: str
    mentions: int
    url: str


def unzip(data: bytes) -> bytes:
    """The one file in a zip. The zip's own checksum is used, since GDELT's lists sometimes give a wrong one."""
    try:
        with zipfile.ZipFile(io.BytesIO(data)) as archive:
            member = archive.infolist()[0]
            if member.file_size > MAX_UNZIPPED or member.compress_type > zipfile.ZIP_DEFLATED:
                raise InputError(
                    gettext(
                        "not a GDELT zip, or one that holds more than %(limit)s MB",
                        limit=format(MAX_UNZIPPED / 1e6, "g"),
                    )
                )
            with archive.open(member) as file:
                return file.read(member.file_size + 1)
    except (zipfile.BadZipFile, zlib.error, EOFError, IndexError, ValueError, RuntimeError):
        raise InputError(gettext("not a whole zip file: it is cut off, or an error page came in its place")) from None


def events(text: bytes) -> Iterator[NewsEvent]:
    """The events of an unzipped file. Odd lines are skipped, but a file made of them is refused."""
    good = bad = 0
    for line in io.BytesIO(text):
        cells = line.decode("utf-8", "replace").rstrip("\r\n").split("\t")
        at = _COUNTRY.get(len(cells))
        if at is None or not cells[_MENTIONS].isdecimal() or len(cells[_MENTIONS]) > 9:
            bad += bool(line.strip())
            continue
        good += 1
        yield NewsEvent(cells[-2], countries.from_fips(cells[at]), cells[_CODE], int(cells[_MENTIONS]), cells[-1])
    if bad * 10 > good:
        raise InputError(
            gettext(
                "%(bad)s of %(number)s lines are not GDELT events of 61 columns: the format has changed",
                bad=bad,
                number=good + bad,
            )
        )


def newest_slot(listing: bytes) -> datetime:
    """The time of the event file that `lastupdate.txt` names."""
    try:
        return datetime.strptime(max(_LIST_LINE.findall(listing)).decode(), STAMP).replace(tzinfo=UTC)
    except ValueError:
        raise InputError(
            gettext("GDELT's list of new files names no event file: an error page came in its place")
        ) from None


def matches(data: bytes) -> bool:
    if data.startswith(b"PK\x03\x04"):  # the first member's name follows a header of 30 bytes
        return bool(re.match(rb"\d{8,14}\.(translation\.)?export\.CSV", data[30:80], re.IGNORECASE))
    return bool(_FIRST_ROW.match(data) or _LIST_LINE.match(data[:300]))


@format_of("GDELT")
def parse(data: bytes, dataset: str, options: TableOptions) -> Reading:
    """One downloaded file, as counts. Shares need a whole day of both streams, which the `gdelt` source collects."""
    if _LIST_LINE.match(data[:300]):
        raise InputError(gettext("this is GDELT's list of files, and holds no events: download a file that it names"))
    counts: Counter[tuple[str, str | None, str]] = Counter()
    stamps: dict[str, set[str]] = {}
    for event in events(unzip(data) if data.startswith(b"PK") else data):
        day = event.added[:8]
        stamps.setdefault(day, set()).add(event.added)
        counts[day, event.country, "all"] += 1
        if kind := classify(event.code):
            counts[day, event.country, kind[0]] += 1
    template = Series(dataset, "events", Frequency.DAY, role=Role.EVENT)
    figures = Figures(template, CREDIT, ("country", "group"), origin="country", totals=("all",))
    for (day, country, group), count in counts.items():
        whole = day in stamps[day] or len(stamps[day]) >= SLOTS_A_DAY
        key = (countries.name(country) if country else "Unknown", group)
        figures.add(
            gettext("day %(day)s", day=day), key, periods.parse(day), count, Status.OK if whole else Status.PARTIAL
        )
    figures.notes.append(
        gettext('Events are counted by the day they were added. The source kind "gdelt" makes daily indices.')
    )
    return figures.reading(options)
