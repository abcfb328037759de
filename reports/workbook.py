"""Tables as an xlsx workbook, in which text never becomes a formula or a link."""

import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime

_OPTIONS = {"strings_to_formulas": False, "strings_to_urls": False, "remove_timezone": True, "in_memory": True}
_NOT_IN_NAMES, _LONGEST_NAME = re.compile(r"[][:*?/\\]"), 31
"""Excel's rules for the name of a sheet, which a translation may break."""


@dataclass(frozen=True)
class Sheet:
    name: str
    heads: Sequence[str]
    rows: Iterable[Sequence[object]]


def workbook(sheets: Iterable[Sheet]) -> bytes:
    import xlsxwriter

    out = io.BytesIO()
    with xlsxwriter.Workbook(out, _OPTIONS) as book:
        bold = book.add_format({"bold": True})
        formats: dict[type, object] = {date: book.add_format({"num_format": "yyyy-mm-dd"})}
        formats[datetime] = book.add_format({"num_format": "yyyy-mm-dd hh:mm"})
        for sheet in sheets:
            page, last = book.add_worksheet(_NOT_IN_NAMES.sub(" ", sheet.name)[:_LONGEST_NAME].strip("' ")), 0
            page.write_row(0, 0, sheet.heads, bold)
            for last, row in enumerate(sheet.rows, 1):
                for column, cell in enumerate(row):
                    if isinstance(cell, str):
                        page.write_string(last, column, cell)  # `write` would take {=...} for an array formula.
                    else:
                        page.write(last, column, cell, formats.get(type(cell)))
            page.freeze_panes(1, 0)
            page.autofilter(0, 0, last, len(sheet.heads) - 1)
            page.autofit(400)
    return out.getvalue()
