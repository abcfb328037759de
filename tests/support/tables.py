"""Small tables for tests, and a reading as a plain dictionary."""

import io
from datetime import date, timedelta

import openpyxl
import pandas as pd
import xlwt

from forenote.core import periods
from forenote.core.records import Status
from forenote.ingest.files import read_bytes
from forenote.ingest.tables.options import TableOptions


def read(content, **options):
    data = content.encode() if isinstance(content, str) else content
    return read_bytes(data, "counts.csv", TableOptions(**options))


def figures(reading):
    """{(label, ..., period): value}. Any status but ok is given as its name, with the value if there is one."""
    table = getattr(reading, "observations", reading)
    found = {}
    for row, period, value, code in zip(table.row, table.period, table.value.tolist(), table.status, strict=True):
        series, status = table.series[row], Status(code)
        key = (*(label for _, label in series.labels), periods.label(series.frequency, period))
        unknown = status in (Status.MISSING, Status.WITHHELD)
        found[key] = value if status is Status.OK else status.text if unknown else (status.text, value)
    return found


def rejected(reading):
    return [reject.where for reject in reading.rejects]


def lines(*rows):
    return "".join(f"{row}\n" for row in rows)


def days(count, start=date(2024, 1, 1), step=1):
    return [start + timedelta(at * step) for at in range(count)]


def workbook(sheets, ending="xlsx"):
    """The bytes of a workbook, from {title: rows}."""
    out = io.BytesIO()
    if ending == "xlsx":
        book = openpyxl.Workbook()
        book.remove(book.active)
        for title, rows in sheets.items():
            sheet = book.create_sheet(title)
            for row in rows:
                sheet.append(row)
        book.save(out)
    elif ending == "xls":
        book, as_date = xlwt.Workbook(), xlwt.easyxf(num_format_str="DD/MM/YYYY")
        for title, rows in sheets.items():
            sheet = book.add_sheet(title)
            for down, row in enumerate(rows):
                for along, cell in enumerate(row):
                    sheet.write(down, along, cell, *([as_date] if isinstance(cell, date) else []))
        book.save(out)
    else:
        with pd.ExcelWriter(out, engine="odf") as writer:
            for title, rows in sheets.items():
                pd.DataFrame([dict(enumerate(row)) for row in rows], dtype=object).to_excel(
                    writer, sheet_name=title, header=False, index=False
                )
    return out.getvalue()
