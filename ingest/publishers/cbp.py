"""Encounters by US Customs and Border Protection: four fiscal years a file, and no rows for zeros."""

import re
from datetime import date

from forenote.core import periods
from forenote.core.errors import InputError
from forenote.core.periods import Frequency
from forenote.core.phrases import gettext
from forenote.core.records import Series
from forenote.ingest.publishers.figures import Figures
from forenote.ingest.publishers.formats import MONTHS, first_line, format_of, records
from forenote.ingest.reading import Reading
from forenote.ingest.tables.options import TableOptions

CREDIT = "US Customs and Border Protection"
YEAR, MONTH, COUNT = "Fiscal Year", "Month (abbv)", "Encounter Count"
_GROUPING = "Month Grouping"
"""It changes with each release, so it is no label."""


def matches(data: bytes) -> bool:
    return all(name in first_line(data) for name in (YEAR, MONTH, COUNT))


@format_of("CBP")
def parse(data: bytes, dataset: str, options: TableOptions, *, live: bool = False) -> Reading:
    """For the `live` source: by citizenship unless `by` says otherwise, with totals, and only from a whole file."""
    header, rows = records(data, options)
    year_at, month_at, count_at = (header.index(name) for name in (YEAR, MONTH, COUNT))
    labels = [at for at, name in enumerate(header) if name and name not in (YEAR, MONTH, COUNT, _GROUPING)]
    citizenship = next((name for name in header if name.startswith("Citizenship")), None)
    template = Series(dataset, "Encounters", Frequency.MONTH, place="US")
    figures = Figures(template, CREDIT, [header[at] for at in labels], origin=citizenship, value_names=(COUNT,))
    months = set()
    for where, cells in figures.whole(rows, len(header)):
        year = re.fullmatch(r"(?:FY ?)?(2\d{3})(?:\.0)?( ?\(FYTD\))?", cells[year_at])
        month = MONTHS.get(cells[month_at].upper())
        if not year or not month:
            figures.reject(where, gettext("it names no fiscal year and month"))
            continue
        period = periods.from_date(date(int(year[1]) - (month >= MONTHS["OCT"]), month, 1))
        months.add(period)
        key = tuple(cells[at] for at in labels)
        figures.add_cell(where, key, period, cells[count_at], "provisional" if year[2] else "")
    if live:
        # Sums over part of the rows would be published as revisions. The months are unordered, so a cut leaves holes.
        numbers = periods.ordinal(Frequency.MONTH, sorted(months))
        if figures.rejects or (months and numbers[-1] - numbers[0] >= len(months)):
            fault = figures.rejects[0].in_words if figures.rejects else gettext("months are missing")
            raise InputError(
                gettext("the file is cut off or damaged (%(fault)s), so its sums would be too low", fault=fault)
            )
        if options.by is None and citizenship:
            options = options.model_copy(update={"by": (citizenship,)})
    return figures.reading(options, absent="zero", total_over=citizenship if live else None)
