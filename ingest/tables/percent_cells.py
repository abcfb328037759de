"""Which cells a workbook shows as percentages. It stores 70% as 0.7, and the library that reads it drops the format."""

import io
import re
import zipfile
from collections import defaultdict
from contextlib import suppress
from xml.etree import ElementTree
from xml.parsers import expat

Places = dict[str, list[tuple[int, int]]]
"""By sheet, the row and column of each such cell, counted from 0."""

_BUILT_IN = {"9", "10"}
_LITERAL = re.compile(r'"[^"]*"|\\.')
_CELL = re.compile(rb"<(?:\w+:)?c ([^>]{0,200})(?<!/)>")
_STYLE, _ADDRESS = re.compile(rb'\bs="(\d+)"'), re.compile(rb'\br="([A-Z]{1,3})(\d{1,8})"')


def percent_cells(data: bytes) -> Places:
    """Of an xlsx or ods file whose size has been checked. An xls file has none that can be found."""
    with suppress(zipfile.BadZipFile, KeyError, ElementTree.ParseError), zipfile.ZipFile(io.BytesIO(data)) as archive:
        return _in_ods(archive.read("content.xml")) if "content.xml" in archive.namelist() else _in_xlsx(archive)
    return {}


def column_number(letters: bytes) -> int:
    """From 1 for `A`."""
    return sum((letter - ord("A") + 1) * 26**at for at, letter in enumerate(reversed(letters)))


def _in_xlsx(archive: zipfile.ZipFile) -> Places:
    def part(name: str) -> ElementTree.Element:
        return ElementTree.fromstring(archive.read(f"xl/{name}"))

    styles = part("styles.xml")
    codes = {own.get("numFmtId"): own.get("formatCode", "") for own in styles.iterfind("{*}numFmts/{*}numFmt")}
    formats = _BUILT_IN | {key for key, code in codes.items() if "%" in _LITERAL.sub("", code)}
    wanted = {
        b"%d" % at for at, own in enumerate(styles.iterfind("{*}cellXfs/{*}xf")) if own.get("numFmtId") in formats
    }
    if not wanted:
        return {}
    files = {link.get("Id"): link.get("Target", "") for link in part("_rels/workbook.xml.rels")}
    found: Places = defaultdict(list)
    for sheet in part("workbook.xml").iterfind("{*}sheets/{*}sheet"):
        link = next((value for key, value in sheet.items() if key.endswith("}id")), None)
        for cell in _CELL.finditer(archive.read(f"xl/{files[link].removeprefix('/xl/')}")):
            if (style := _STYLE.search(cell[1])) and style[1] in wanted and (address := _ADDRESS.search(cell[1])):
                found[sheet.get("name", "")].append((int(address[2]) - 1, column_number(address[1]) - 1))
    return found


def _in_ods(content: bytes) -> Places:
    found: Places = defaultdict(list)
    sheet, rows, columns = "", range(0), range(0)

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal sheet, rows, columns
        if tag in ("table:table-cell", "table:covered-table-cell"):
            columns = range(columns.stop, columns.stop + int(attributes.get("table:number-columns-repeated", 1)))
            if attributes.get("office:value-type") == "percentage":
                found[sheet] += [(row, column) for row in rows for column in columns]
        elif tag == "table:table-row":
            rows, columns = range(rows.stop, rows.stop + int(attributes.get("table:number-rows-repeated", 1))), range(0)
        elif tag == "table:table":
            sheet, rows = attributes.get("table:name", ""), range(0)

    if b'value-type="percentage"' in content:
        parser = expat.ParserCreate()
        parser.StartElementHandler = start
        parser.Parse(content, True)
    return found
