"""UNHCR's Operational Data Portal, as JSON or CSV, and its retired export of monthly asylum applications."""

import json
import re
from collections.abc import Mapping
from datetime import date, timedelta
from typing import Any

from forenote.core import countries, periods
from forenote.core.periods import Frequency
from forenote.core.phrases import gettext
from forenote.core.records import Series
from forenote.ingest.publishers.figures import Figures
from forenote.ingest.publishers.formats import MONTHS, Where, days_in, first_line, format_of, records, rows_of
from forenote.ingest.reading import Reading
from forenote.ingest.tables.options import TableOptions

CREDIT = "UNHCR, Operational Data Portal"
SETTLING = timedelta(days=14)
"""The portal is updated about weekly, so a month that has just ended may still lack its last days."""
_PORTAL_COLUMNS = {"data_date", "unix_timestamp", "month", "year", "individuals"}
_APPLICATIONS_ROW = re.compile(
    r'("[^"]+"|[^,"]+),("[^"]+"|[^,"]+),(19|20)\d\d,'
    r"(January|February|March|April|May|June|July|August|September|October|November|December),(\d+|\*)"
)


def matches(data: bytes) -> bool:
    head = first_line(data)
    if head.startswith("{"):
        return b'"timeseries"' in data[:20_000]
    columns = set(re.split("[,;]", head.replace('"', "")))
    # Anyone might head a table `year,month,individuals`, so the portal's own marks must be there too.
    marked = b"sep=" in data[:10] or "unix_timestamp" in columns or "data_date" in columns
    portal = marked and "individuals" in columns and columns <= _PORTAL_COLUMNS
    return portal or bool(_APPLICATIONS_ROW.fullmatch(head))


@format_of("UNHCR")
def parse(data: bytes, dataset: str, options: TableOptions, *, today: date | None = None) -> Reading:
    """The running month comes unmarked. Without `today` there is no telling, so the last month counts as partial."""
    head = first_line(data)
    if _APPLICATIONS_ROW.fullmatch(head):
        return _applications(data, dataset, options)
    place = None
    rows: list[tuple[Where, Mapping[str, Any]]]
    if head.startswith("{"):
        body = json.loads(data)["data"] or {}
        rows = [
            (gettext("entry %(number)s", number=number), row)
            for number, row in enumerate(body.get("timeseries") or [], 1)
        ]
        if isinstance(area := body.get("geoMasterId"), dict):
            place = countries.resolve(str(area.get("name")))
        daily = any("data_date" in row for _, row in rows)
    else:
        header, lines = records(data, options)
        rows = [
            (where, dict(zip(header, cells, strict=True)) if len(cells) == len(header) else {})
            for where, cells in lines
        ]
        daily = "data_date" in header
    frequency = Frequency.DAY if daily else Frequency.MONTH
    figures = Figures(Series(dataset, "individuals", frequency, place=place), CREDIT)
    dates = [str(row.get("data_date") if daily else f"{row.get('year')}-{row.get('month')}") for _, row in rows]
    for (where, row), day in zip(
        rows, days_in([text.replace(".0-", "-").removesuffix(".0") for text in dates], options), strict=True
    ):
        if day is None or "individuals" not in row:
            figures.reject(where, gettext("it lacks a valid date or a count"))
        else:
            figures.add_cell(where, (), day, row["individuals"])
    last = figures.last_period()
    if daily and today:
        figures.mark_partial(since=periods.from_date(today))
    elif not daily and last is not None and not _settled(last, today):
        figures.mark_partial(since=last)
        figures.notes.append(gettext("The last month counts as partial: the portal includes the running one."))
    return figures.reading(options)


def _settled(month: int, today: date | None) -> bool:
    return today is not None and today >= periods.to_date(periods.after(Frequency.MONTH, month)) + SETTLING


def _applications(data: bytes, dataset: str, options: TableOptions) -> Reading:
    template = Series(dataset, "Asylum applications", Frequency.MONTH)
    figures = Figures(template, "UNHCR", ("destination", "origin"), origin="origin", place="destination")
    for where, (destination, origin, year, month, count) in figures.whole(rows_of(data, options), 5):
        if re.fullmatch(r"(19|20)\d\d", year) and month[:3].upper() in MONTHS:
            period = periods.from_date(date(int(year), MONTHS[month[:3].upper()], 1))
            figures.add_cell(where, (destination, origin), period, count)
        else:
            figures.reject(where, gettext("it names no year and month"))
    return figures.reading(options, absent="zero")
