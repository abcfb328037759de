"""The Home Office's small boat arrivals: the weekly workbook, and the page of the last seven days."""

import json
import re
import statistics
from dataclasses import dataclass
from datetime import date, datetime

from forenote.core import periods
from forenote.core.errors import InputError
from forenote.core.periods import Frequency
from forenote.core.phrases import gettext
from forenote.core.records import Observations, Series
from forenote.ingest.publishers.figures import Figures
from forenote.ingest.publishers.formats import MONTHS, format_of, sheet, soup
from forenote.ingest.reading import Reading, Reject
from forenote.ingest.tables.options import TableOptions

CREDIT = "UK Home Office, under the Open Government Licence v3.0"
ARRIVALS = "Migrants arrived"
DAILY = "SB_01"
SHEETS = {DAILY: Frequency.DAY, "SB_02": Frequency.WEEK}
_SPREADSHEET = "application/vnd.oasis.opendocument.spreadsheet"
_FIRST_COLUMNS = ["Date", ARRIVALS, "Boats arrived"]
"""Taken for granted when the page has lost its header row."""
_DAYS_FROM_STAMP = 60


@dataclass(frozen=True)
class _DayRow:
    where: str
    period: int
    cells: dict[str, object]


def matches(data: bytes) -> bool:
    return data[:1000].lstrip()[:1] in (b"<", b"{") and b"migrants-detected-crossing-the-english-channel" in data


@format_of("the Home Office")
def workbook_link(publication: bytes) -> tuple[str, str]:
    """From the content API's reply: the workbook's address, and a text that changes when the workbook does."""
    reply = json.loads(publication)
    for attachment in reply["details"]["attachments"]:
        if attachment.get("content_type") == _SPREADSHEET:
            return str(attachment["url"]), f"{attachment['url']} {attachment.get('file_size')}"
    raise InputError(gettext("the Home Office's publication no longer lists a spreadsheet"))


@format_of("the Home Office")
def parse_book(data: bytes, dataset: str, options: TableOptions) -> Reading:
    name = (options.sheet or DAILY).upper()
    if name not in SHEETS:
        raise InputError(
            gettext(
                'there are no figures on a sheet "%(sheet)s": choose SB_01 (days) or SB_02 (weeks)', sheet=options.sheet
            )
        )
    header: list[str] = []
    rows, rejects = [], []
    for number, cells in enumerate(sheet(data, name).rows(), 1):
        if not header:
            header = [str(cell) for cell in cells] if ARRIVALS in cells else []
        elif re.match(r"\d{4}-\d\d-\d\d", day := str(cells[0])):
            first_day = periods.parse(day[:10]) - (SHEETS[name].days - 1)  # a week is dated by its last day
            rows.append(
                _DayRow(gettext("row %(number)s", number=number), first_day, dict(zip(header, cells, strict=True)))
            )
        elif any(cell != "" for cell in cells[1:]):
            rejects.append(Reject(gettext("row %(number)s", number=number), gettext("it has no date")))
    if not header:
        raise InputError(
            gettext('sheet %(name)s has no column "%(arrivals)s": its layout has changed', name=name, arrivals=ARRIVALS)
        )
    return _reading(dataset, SHEETS[name], header, rows, rejects, options)


@format_of("the Home Office")
def parse(data: bytes, dataset: str, options: TableOptions) -> Reading:
    """The public page, or the content API's reply for it."""
    if data.lstrip().startswith(b"{"):
        reply = json.loads(data)
        page, stamp = soup(reply["details"]["body"].encode()), reply.get("public_updated_at")
    else:
        page = soup(data)
        meta = page.find("meta", attrs={"name": "govuk:public-updated-at"})
        stamp = meta.get("content") if meta else None
    # When the page is broken, some or all of the table comes as raw Markdown in a paragraph.
    lines = [line for text in page.find_all("p") for line in text.get_text().splitlines() if line.count("|") > 2]
    table = [[cell.strip("# \xa0") for cell in line.strip().strip("|").split("|")] for line in lines]
    for row in page.table.find_all("tr") if page.table else ():
        table.append([cell.get_text(" ", strip=True) for cell in row.find_all(["th", "td"])])
    header = next((cells for cells in table if cells and cells[0].lower() == "date"), _FIRST_COLUMNS)
    rows = [
        _DayRow(gettext('the row "%(cells)s"', cells=cells[0]), day, dict(zip(header, cells, strict=False)))
        for cells in table
        if cells and (day := _day(cells[0])) is not None
    ]
    if not rows:
        if "legacy page" in page.get_text():
            raise InputError(gettext("this GOV.UK page is retired and holds no table of daily arrivals"))
        raise InputError(gettext("this GOV.UK page holds no table of daily arrivals"))
    updated = periods.from_date(datetime.fromisoformat(str(stamp))) if stamp else None
    rows, rejects = _in_sequence(rows, updated)
    return _reading(dataset, Frequency.DAY, header, rows, rejects, options)


def _day(text: str) -> int | None:
    found = re.fullmatch(r"(\d{1,2})\s+([A-Za-z]{3})[a-z]*\s+(\d{4})", text)
    try:
        return periods.from_date(date(int(found[3]), MONTHS[found[2].upper()], int(found[1]))) if found else None
    except (KeyError, ValueError):
        return None


def _in_sequence(rows: list[_DayRow], updated: int | None) -> tuple[list[_DayRow], list[Reject]]:
    """Set aside days that stray from the rest. A mistyped year would otherwise overwrite last year's figure."""
    near = [row.period for row in rows if updated is None or abs(row.period - updated) <= _DAYS_FROM_STAMP]
    if not near:
        raise InputError(
            gettext("the dates on the page are months away from the day it was updated: a year is mistyped")
        )
    middle = statistics.median_low(near)
    kept = [row for row in rows if abs(row.period - middle) <= max(len(rows), 7)]
    strays = [row for row in rows if abs(row.period - middle) > max(len(rows), 7)]
    return kept, [
        Reject(row.where, gettext("its date is far from the other days, and probably mistyped")) for row in strays
    ]


def _reading(
    dataset: str,
    frequency: Frequency,
    header: list[str],
    rows: list[_DayRow],
    rejects: list[Reject],
    options: TableOptions,
) -> Reading:
    counts = [name for name in header[1:] if name and name != "Notes"]
    tables = []
    for wanted in options.value or (ARRIVALS,):
        column = next((name for name in counts if name.casefold() == wanted.casefold()), None)
        if column is None:
            raise InputError(
                gettext(
                    'there is no column "%(wanted)s": the counts are %(names)s', wanted=wanted, names=", ".join(counts)
                )
            )
        figures = Figures(Series(dataset, column, frequency, place="GB"), CREDIT)
        for row in rows:
            remark = str(row.cells.get("Notes") or "").strip().lower()[:100]
            if column in row.cells:
                figures.add_cell(row.where, (), row.period, row.cells[column], remark)
            else:
                figures.reject(row.where, gettext("it is cut off"))
        reading = figures.reading(options.model_copy(update={"value": ()}))
        tables.append(reading.observations)
        rejects += reading.rejects
    others = ", ".join(name for name in counts if name != ARRIVALS)
    notes = (
        ()
        if options.value
        else (
            gettext('Read "%(arrivals)s". With --value you can choose: %(others)s.', arrivals=ARRIVALS, others=others),
        )
    )
    return Reading(Observations.concat(tables), tuple(rejects), notes, CREDIT)
