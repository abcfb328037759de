"""UCDP's files of events, as deaths by country and month. Their other columns can name people, and are never read."""

import io
import zipfile
import zlib
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import IO

import numpy as np
import pandas as pd

from forenote.core import countries, periods, phrases
from forenote.core.errors import InputError
from forenote.core.periods import Frequency
from forenote.core.phrases import gettext
from forenote.core.records import Observations, Role, Series
from forenote.ingest.publishers.formats import first_line, format_of
from forenote.ingest.reading import Reading
from forenote.ingest.tables.options import TableOptions

CREDIT = "Uppsala Conflict Data Program (UCDP), CC BY 4.0"
INDICATOR = "deaths in armed conflict"
VIOLENCE = {"state-based": 1, "non-state": 2, "one-sided": 3}
USUAL_VIOLENCE = ("state-based",)
"""The watchlist's rule was measured on these."""
MAX_UNPACKED = 1_000_000_000

Deaths = dict[str, dict[int, int]]
"""By country's name and month's number, without the zeros."""

_MONTH = Frequency.MONTH
_NEEDED = ("id", "type_of_violence", "country", "date_start", "date_end", "best")
_REGION = "adm_1"
_PALESTINE = ("Gaza Strip", "West Bank")
"""UCDP files these under Israel, while counts of people name Palestine."""
_MONTHS = range(periods.number(_MONTH, periods.parse("1989-01")), periods.number(_MONTH, periods.parse("2100-01")))
_STRAY = 0.05
"""A month with under this share of the busiest month's events lies outside a file of candidates."""


def matches(data: bytes) -> bool:
    with suppress(InputError, zipfile.BadZipFile, zlib.error, OSError, EOFError, RuntimeError, ValueError):
        header = first_line(_opened(data).read(20_000)).replace('"', "").split(",")
        return set(_NEEDED) <= set(header)
    return False


def _opened(data: bytes) -> IO[bytes]:
    """The yearly dataset is a zip that holds one CSV file."""
    if not data.startswith(b"PK\x03\x04"):
        return io.BytesIO(data)
    archive = zipfile.ZipFile(io.BytesIO(data))
    tables = [member for member in archive.infolist() if member.filename.lower().endswith(".csv")]
    if not tables:
        raise InputError(gettext("the zip file holds no CSV file"))
    table = max(tables, key=lambda member: member.file_size)
    if table.file_size > MAX_UNPACKED:
        raise InputError(
            gettext(
                "the zip file unpacks to more than the limit of %(limit)s MB",
                limit=phrases.number(MAX_UNPACKED // 10**6),
            )
        )
    return archive.open(table)


@format_of("UCDP")
def events(data: bytes) -> pd.DataFrame:
    """By id: each event's country, kind of violence, first and last day, and deaths.

    One unreadable row refuses the file, since a sum without it would pass for a true one.
    """
    try:
        rows = pd.read_csv(
            _opened(data),
            usecols=lambda name: name in (*_NEEDED, _REGION),
            dtype=str,
            na_filter=False,
            encoding_errors="replace",
        )
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise InputError(gettext("the zip file is damaged or incomplete")) from None
    start, end = (rows[name].str[:10].to_numpy("datetime64[D]").astype(np.int64) for name in ("date_start", "date_end"))
    deaths, months = rows["best"].astype(float).to_numpy(), periods.ordinal(_MONTH, [start.min(), end.max()])
    if not (all(month in _MONTHS for month in months.tolist()) and (end >= start).all() and (deaths >= 0).all()):
        raise ValueError(gettext("an event's dates or deaths are impossible"))
    country = rows["country"]
    if _REGION in rows:
        country = country.mask(rows[_REGION].isin(_PALESTINE), "Palestine")
    names = {text: countries.name(code) if (code := countries.resolve(text)) else text for text in country.unique()}
    columns = {"country": country.map(names), "violence": rows["type_of_violence"].astype(int)}
    return pd.DataFrame(columns | {"start": start, "end": end, "deaths": deaths}).set_axis(rows["id"])


def deaths_in(files: Sequence[pd.DataFrame], violence: Collection[str], months: Collection[int]) -> Deaths:
    """Of two files with the same event, the later counts. An event that spans months is spread over its days."""
    found = pd.concat(files)
    found = found[~found.index.duplicated(keep="last") & found["violence"].isin([VIOLENCE[name] for name in violence])]
    start, end = found["start"].to_numpy(), found["end"].to_numpy()
    first = periods.ordinal(_MONTH, start)
    spans = periods.ordinal(_MONTH, end) - first + 1
    event = np.repeat(np.arange(len(found)), spans)
    month = first[event] + np.arange(len(event)) - (np.cumsum(spans) - spans)[event]
    opens, closes = periods.shift(_MONTH, 0, month), periods.shift(_MONTH, 0, month + 1)
    share = (np.minimum(end[event] + 1, closes) - np.maximum(start[event], opens)) / (end - start + 1)[event]
    parts = pd.Series(found["deaths"].to_numpy()[event] * share)
    sums = parts.groupby([found["country"].to_numpy()[event], month]).sum().round()
    deaths: Deaths = {}
    for (country, number), count in zip(sums.index, sums.tolist(), strict=True):
        if count and number in months:
            deaths.setdefault(country, {})[int(number)] = int(count)
    return deaths


def reading(dataset: str, deaths: Deaths, flags: Mapping[int, str], notes: Sequence[str] = ()) -> Reading:
    """`flags` has every month that the files cover. In those, a country without an event has a zero."""
    names, months = sorted(deaths), sorted(flags)
    series = [
        Series(dataset, INDICATOR, _MONTH, (("country", name),), Role.EVENT, origin=countries.resolve(name))
        for name in names
    ]
    table = Observations.build(
        series,
        np.repeat(np.arange(len(names)), len(months)),
        np.tile(periods.shift(_MONTH, 0, months), len(names)),
        [deaths[name].get(month, 0) for name in names for month in months],
        flag=[flags[month] for month in months] * len(names),
    )
    return Reading(table, notes=tuple(notes), credit=CREDIT)


def parse(data: bytes, dataset: str, options: TableOptions) -> Reading:
    """A downloaded file, which does not say which months it covers."""
    found = events(data)
    months, counts = np.unique(periods.ordinal(_MONTH, found["end"]), return_counts=True)
    if np.ptp(months) <= _MONTH.per_year:
        months = months[counts >= _STRAY * counts.max()]
    covered = range(months[0], months[-1] + 1)
    if not (deaths := deaths_in([found], USUAL_VIOLENCE, covered)):
        raise InputError(gettext("it holds no deaths in state-based conflict"))
    note = gettext(
        "%(count)s events. The deaths in state-based conflict were added up by country and month.",
        count=phrases.number(len(found)),
    )
    return reading(dataset, deaths, dict.fromkeys(covered, ""), [note])
