"""Frontex's workbook of detections at the external borders: routes and nationalities down, months across."""

import re
from datetime import date, timedelta

from forenote.core import periods
from forenote.core.errors import InputError
from forenote.core.periods import Frequency
from forenote.core.phrases import gettext
from forenote.core.records import Series
from forenote.ingest.publishers.figures import Figures
from forenote.ingest.publishers.formats import MONTHS, ROW, Place, format_of, sheet
from forenote.ingest.reading import Reading
from forenote.ingest.tables.options import TableOptions

CREDIT = "Frontex, detections of illegal border-crossings"
SHEET = "Detections_of_IBC"
ROUTE, BORDER, NATIONALITY = "Route", "Border type or inland", "Nationality"
_FORMER_NAMES = {"BorderLocation": BORDER, "NationalityLong": NATIONALITY}
_EXCEL_EPOCH = date(1899, 12, 30)


@format_of("Frontex")
def parse_book(data: bytes, dataset: str, options: TableOptions, *, with_totals: bool = False) -> Reading:
    if (options.sheet or SHEET).casefold() != SHEET.casefold():
        raise InputError(gettext("Frontex's figures are on the sheet %(sheet)s", sheet=SHEET))
    rows = enumerate(sheet(data, SHEET).rows(), 1)
    header = next((cells for _, cells in rows if any(_month(cell) is not None for cell in cells)), [])
    months = {at: month for at, cell in enumerate(header) if (month := _month(cell)) is not None}
    labels = [at for at in range(min(months, default=0)) if header[at]]
    names = [_FORMER_NAMES.get(name := str(header[at]).strip(), name) for at in labels]
    if NATIONALITY not in names:
        raise InputError(
            gettext("sheet %(sheet)s has no row of nationality and months: its layout has changed", sheet=SHEET)
        )
    body = [(number, cells) for number, cells in rows if any(cells[at] != "" for at in months)]
    # Months that are laid out ahead of their figures would read as a fall to zero.
    last = max((month for at, month in months.items() if any(_counts(cells[at]) for _, cells in body)), default=0)
    template = Series(dataset, "Detections", Frequency.MONTH)
    figures = Figures(template, CREDIT, names, origin=NATIONALITY, totals=("(?i)(grand )?total|",))
    for number, cells in body:
        key = tuple(str(cells[at]) for at in labels)
        for at, month in months.items():
            if month <= last:
                figures.add_cell(Place(ROW, number), key, month, cells[at])
    figures.notes.append(gettext("Frontex counts detections, not people: one person may be detected more than once."))
    return figures.reading(options, total_over=NATIONALITY if with_totals else None)


def _counts(cell: object) -> bool:
    return bool(re.search("[1-9]", str(cell)))


def _month(cell: object) -> int | None:
    """`JAN2009`, a date, or a date's serial number as in the workbooks of 2018."""
    if isinstance(cell, float) and 36_000 < cell < 80_000:
        cell = str(_EXCEL_EPOCH + timedelta(days=cell))
    if re.fullmatch(r"2\d{3}-\d\d(-\d\d)?", str(cell)):
        return periods.parse(str(cell)[:7])
    found = re.fullmatch(r"([A-Z]{3})[ -]?(2\d{3})", str(cell).strip().upper())
    return periods.from_date(date(int(found[2]), MONTHS[found[1]], 1)) if found and found[1] in MONTHS else None
