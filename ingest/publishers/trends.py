"""Google Trends: its CSV exports in any interface language, and the replies of its chart widget."""

import json
import math
import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

from forenote.core import countries, periods
from forenote.core.errors import InputError
from forenote.core.periods import Frequency
from forenote.core.phrases import gettext
from forenote.core.records import Role, Series, Status
from forenote.ingest.publishers.figures import Figures
from forenote.ingest.publishers.formats import Where, days_in, format_of, records
from forenote.ingest.reading import Reading
from forenote.ingest.tables.options import TableOptions

CREDIT = "Google Trends"
INDICATOR = "search interest"
BELOW_ONE = "below 1"
"""The flag of a cell that reads `<1`."""

GUARD = b")]}'"
"""Google puts this before each JSON reply."""
_BOM = rb"(?:\xef\xbb\xbf)?"
# The words are in the interface's language, so only the shape can be relied on.
_TITLE = re.compile(r"[:\N{FULLWIDTH COLON}]")
_TERM_IN_LINE = re.compile(r"^[^\d,;\t]+[,;\t].*[:\N{FULLWIDTH COLON}] ?[(\N{FULLWIDTH LEFT PARENTHESIS}]\D")
_ABOVE_100 = re.compile(rb'[,;\t]"?(10[1-9]|1[1-9]\d|[2-9]\d\d|\d{4})')
_EXPLORE_2026 = re.compile(
    _BOM + rb'"[^"\r\n]+"(,"[^"\r\n]+")+(\r?\n"\d{4}-\d\d-\d\d"(,"?(100|\d\d?|<\D{0,3}1)"?)+)+\s*'
)
_TERM = re.compile(r"(.*?)\s*[:\N{FULLWIDTH COLON}] ?\((.+)\)")
_LARGEST_EXPORT = 200_000

Point = tuple[Where, int, Sequence[object]]
"""Where it stands, its period, and a cell for each term."""


def matches(data: bytes) -> bool:
    if len(data) > _LARGEST_EXPORT:
        return data.startswith(GUARD)
    # The export of 2026 has no title. Only its header and its scale tell it from a table of counts.
    scaled = re.match(_BOM + rb'"Time",', data) and _EXPLORE_2026.fullmatch(data) and re.search(rb',"?100\b', data)
    return bool(data.startswith(GUARD) or (_header_line(data) and not _ABOVE_100.search(data)) or scaled)


@format_of("Google Trends")
def parse(data: bytes, dataset: str, options: TableOptions) -> Reading:
    if data.startswith(GUARD):
        return parse_timeline(data, dataset, None, options)
    above = _header_line(data)
    header, rows = records(b"".join(data.splitlines(keepends=True)[above:]), options, first_row=above + 1)
    named = [_TERM.fullmatch(name) if above else None for name in header[1:]]
    if above and not all(named):
        raise InputError(gettext("this Google Trends export has columns that were added or moved: download it again"))
    terms = [(found[1], found[2]) if found else (name, "") for found, name in zip(named, header[1:], strict=True)]
    body = list(rows)
    if any(re.search(r"\dT\d", cells[0]) for _, cells in body):
        raise InputError(gettext("this Google Trends export is by the hour: export more than a week"))
    points: list[Point] = []
    for (where, cells), day in zip(body, days_in([cells[0] for _, cells in body], options), strict=True):
        if day is None or len(cells) != len(header):
            raise InputError(gettext("%(where)s of this Google Trends export has no date, or is cut off", where=where))
        points.append((where, day, cells[1:]))
    return _reading(dataset, terms, points, options, last_is_running=True)


@format_of("Google Trends")
def timeline_request(explore: bytes) -> dict[str, str]:
    """From the reply to the first call, the parameters of the second."""
    widget = {widget["id"]: widget for widget in _body(explore)["widgets"]}["TIMESERIES"]
    return {"req": json.dumps(widget["request"]), "token": str(widget["token"])}


@format_of("Google Trends")
def parse_timeline(
    data: bytes, dataset: str, terms: Sequence[tuple[str, str]] | None, options: TableOptions
) -> Reading:
    """The reply names no terms. Unless they are given, with their regions, they are numbered."""
    timeline = _body(data).get("default", {}).get("timelineData")
    if timeline is None:
        raise InputError(
            gettext("this Google Trends reply holds no figures: they come from the call widgetdata/multiline")
        )
    if not timeline:
        raise InputError(gettext("Google Trends has too few searches for this term and country"))
    points: list[Point] = []
    for number, point in enumerate(timeline, 1):
        shown = zip(point["value"], point["formattedValue"], strict=True)
        cells = [text if "<" in text else value for value, text in shown]
        points.append((gettext("point %(number)s", number=number), int(point["time"]) // 86_400, cells))
    terms = terms or [(str(number + 1), "") for number in range(len(points[0][2]))]
    return _reading(dataset, terms, points, options, last_is_running=bool(timeline[-1].get("isPartial")))


def _header_line(data: bytes) -> int:
    """How many lines stand above a header like `Week,term: (Country)` that follows one like `Category: All`, or 0."""
    lines = [line.decode("utf-8", "replace")[:1000] for line in data[:5000].splitlines()[:10]]
    header = next((at for at, line in enumerate(lines) if _TERM_IN_LINE.search(line)), 0)
    return header if any(_TITLE.search(line) for line in lines[:header]) else 0


def _body(data: bytes) -> Any:
    if not data.startswith(GUARD):
        raise InputError(gettext("Google Trends sent a page in place of data: it may be refusing this client"))
    return json.loads(data[data.index(b"{") :])


def _frequency(days: Sequence[int]) -> Frequency:
    steps = {later - earlier for earlier, later in pairwise(days)}
    if steps in ({1}, {7}):
        return Frequency.DAY if steps == {1} else Frequency.WEEK
    if steps and steps <= {28, 29, 30, 31} and all(periods.to_date(day).day == 1 for day in days):
        return Frequency.MONTH
    raise InputError(gettext("the dates of this Google Trends export are not a run of days, weeks or months"))


def _reading(
    dataset: str, terms: Sequence[tuple[str, str]], points: list[Point], options: TableOptions, *, last_is_running: bool
) -> Reading:
    template = Series(dataset, INDICATOR, _frequency(sorted(day for _, day, _ in points)), role=Role.SEARCH)
    located = any(region for _, region in terms)
    figures = Figures(template, CREDIT, ("term", "region") if located else ("term",), origin="region")
    if options.by is not None and len(options.by) < len(figures.dimensions):
        raise InputError(gettext("search interest cannot be summed: leave out --by"))
    for where, period, cells in points:
        for (term, region), cell in zip(terms, cells, strict=True):
            key = (term, region) if located else (term,)
            if str(cell).startswith("<"):
                figures.add(where, key, period, math.nan, Status.WITHHELD, BELOW_ONE)
            else:
                figures.add_cell(where, key, period, cell)
    if last_is_running and (last := figures.last_period()) is not None:
        figures.mark_partial(since=last)
        figures.notes.append(
            gettext("The last period counts as partial, since Google Trends includes the running one.")
        )
    if not any(countries.resolve(region) for _, region in terms):
        figures.notes.append(gettext('No country is named. A source of kind "trends" takes one as "country".'))
    return figures.reading(options)
