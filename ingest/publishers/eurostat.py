"""Eurostat's monthly tables as JSON-stat, SDMX-CSV, TSV, or the CSV of its retired data browser.

Dimensions are read by name, since their names and order have changed. An absent cell is unreported, never zero.
At times the API sends a notice in place of data, even with HTTP 200.
"""

import json
import math
import re
from codecs import BOM_UTF8
from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

from forenote.core import periods
from forenote.core.errors import InputError
from forenote.core.periods import Frequency
from forenote.core.records import Series, Status
from forenote.ingest.publishers.figures import Figures
from forenote.ingest.publishers.formats import first_line, format_of, records
from forenote.ingest.reading import Reading
from forenote.ingest.tables.dates import parse_period
from forenote.ingest.tables.options import TableOptions

INDICATORS = {
    "migr_asyappctzm": "Asylum applicants",
    "migr_asytpfm": "Decisions granting temporary protection",
    "migr_asytpsm": "Beneficiaries of temporary protection",
}
FLAGS = {
    "b": "break in time series",
    "c": "confidential",
    "d": "definition differs",
    "e": "estimated",
    "f": "forecast",
    "i": "imputed",
    "m": "missing",
    "n": "not significant",
    "p": "provisional",
    "r": "revised",
    "s": "Eurostat estimate",
    "u": "low reliability",
    "z": "not applicable",
}
_TOTALS = (
    r"TOTAL|T|Total|ASY_APP|Asylum applicant",
    r"(EXT_)?EU28|European Union.*28.*|Extra-EU.?28.*",
    r"(EXT_)?E[UA]\d\d.*|E[UA]|EFTA|European Union.*|Extra-EU.*|Euro area.*",
    r"Y_LT18|Less than 18 years",
)
"""Values that sum others of their dimension, the widest first."""
_BROWSER_HEAD = re.compile(
    r'(?=.*\bTIME\b)(?=.*\bGEO\b)(?=.*\b(CITIZEN|UNIT)\b).*[,;]"?Value"?([,;]"?Flag and Footnotes"?)?'
)
_NO_DIMENSION = re.compile(r"DATAFLOW|LAST UPDATE|STRUCTURE.*|ACTION|TIME_PERIOD|OBS_.*|CONF_STATUS|")
_TSV_HEAD = re.compile(r"[\w,]+\\(TIME_PERIOD|time)\s")


class NoData(InputError):
    def __init__(self) -> None:
        super().__init__("Eurostat's reply holds no figures: it answers so to a code that it does not know")


class Deferred(InputError):
    """The data is being prepared. With a ticket it is collected later; without one the request is repeated."""

    def __init__(self, ticket: str | None) -> None:
        super().__init__("Eurostat deferred the request, so this reply holds no data yet: ask again in a few minutes")
        self.ticket = ticket


class TooLarge(InputError):
    def __init__(self) -> None:
        super().__init__("Eurostat refused the request as too big (413 EXTRACTION_TOO_BIG): ask for fewer series")


def element(xml: bytes, name: str) -> str | None:
    """The first text in such an element, under any prefix. These replies are too plain to need an XML parser."""
    found = re.search(rb"<(?:\w+:)?%b>\s*([^<\s][^<]*)<" % name.encode(), xml[:10_000])
    return found[1].decode("utf-8", "replace").strip() if found else None


def _is_notice(data: bytes) -> bool:
    head = data[:1000].lstrip()
    if head.startswith(b"<"):
        return b"schemas.xmlsoap.org/soap/envelope" in head
    return bool(re.match(rb'\{\s*"(error|warning)"\s*:\s*\[?\s*\{\s*"status"', head))


@format_of("Eurostat")
def raise_if_notice(data: bytes) -> None:
    if not _is_notice(data):
        return
    if data.lstrip().startswith(b"<"):
        if b"queued>" in data:
            ticket = element(data, "id") or ""
            raise Deferred(ticket if re.fullmatch(r"[\w-]{1,100}", ticket) else None)
        label = element(data, "faultstring") or "no reason given"
    else:
        notice = next(iter(json.loads(data).values()))
        label = str((notice[0] if isinstance(notice, list) else notice).get("label", "no reason given"))
    if label.startswith("ASYNCHRONOUS_RESPONSE"):
        raise Deferred(None)
    if label.startswith("EXTRACTION_TOO_BIG"):
        raise TooLarge
    raise InputError(f"Eurostat sent an error in place of data: {' '.join(label.split())[:300]}")


def matches(data: bytes) -> bool:
    head = first_line(data)
    if head.startswith("{") and re.search(rb'"class"\s*:\s*"dataset"', data[:2000]):
        return b'"ESTAT"' in data[:2000] + data[-20_000:]
    sdmx = "TIME_PERIOD" in head and "OBS_VALUE" in head and b"ESTAT:" in data[:4000]
    return bool(sdmx or _TSV_HEAD.match(head) or _BROWSER_HEAD.fullmatch(head) or _is_notice(data))


@format_of("Eurostat")
def parse(data: bytes, dataset: str, options: TableOptions, *, table: str = "") -> Reading:
    """`table` is for a TSV file, which does not name its own."""
    raise_if_notice(data)
    head = first_line(data)
    if _TSV_HEAD.match(head):
        figures = _tsv(data, dataset, table, options)
    else:
        figures = _json_stat(data, dataset) if head.startswith("{") else _csv(data, dataset, options)
    if not figures.has_numbers() and not figures.rejects:
        raise NoData
    return figures.reading(options)


@format_of("Eurostat")
def structure(data: bytes) -> tuple[str, list[str]]:
    """From any JSON-stat reply: when the table last changed, and its dimensions in the order of an SDMX key."""
    raise_if_notice(data)
    reply = json.loads(data)
    return str(reply["updated"]), [str(name) for name in reply["id"] if name != "time"]


def _figures(dataset: str, table: str, dimensions: Sequence[str]) -> Figures:
    """The indicator depends on the dimensions first, so that every format of one table gives the same series."""
    named = {name.lower(): name for name in dimensions}
    if not table and named.keys() & {"applicant", "asyl_app"}:
        table = "migr_asyappctzm"
    table = table.lower().partition("$")[0]
    template = Series(dataset, INDICATORS.get(table, table or "Persons"), Frequency.MONTH)
    credit = f"Eurostat, table {table}" if table else "Eurostat"
    return Figures(
        template,
        credit,
        dimensions,
        origin=named.get("citizen"),
        place=named.get("geo"),
        totals=_TOTALS,
        value_names=("OBS_VALUE", "Value", "values"),
    )


@lru_cache(maxsize=1024)
def _month(text: str) -> int | None:
    period, frequency = parse_period(text) or (0, None)
    # A spreadsheet turns a month into its first day.
    return period if frequency and periods.to_date(period).day == 1 and frequency is not Frequency.WEEK else None


@lru_cache(maxsize=1024)
def _words(flags: str) -> str:
    """`bp`, `p|C` or, in an export with labels, the words themselves."""
    parts = [part.strip().partition(":")[0].lower() for part in flags.split("|")]
    words = [
        word for part in parts for word in ([FLAGS.get(c, f"flag {c}") for c in part] if len(part) < 5 else [part])
    ]
    return ", ".join(dict.fromkeys(words))[:100]


def _add(figures: Figures, where: str, key: tuple[str, ...], month: str, value: object, flags: str) -> None:
    flag = _words(flags)
    monthly = figures.dimensions[:1] != ["freq"] or key[0].startswith("M")
    if (period := _month(month)) is None or not monthly:
        figures.reject(where, f'"{month[:20]}" is not a month, and only monthly tables can be watched')
    elif "confidential" in flag and value in (None, "", ":"):
        figures.add(where, key, period, math.nan, Status.WITHHELD, flag)
    else:
        figures.add_cell(where, key, period, value, flag)


def _json_stat(data: bytes, dataset: str) -> Figures:
    reply = json.loads(data)
    names: list[str] = reply["id"]
    codes = []
    for name in names:
        index = reply["dimension"][name]["category"]["index"]
        codes.append(sorted(index, key=index.__getitem__) if isinstance(index, dict) else list(index))
    if [len(dimension) for dimension in codes] != reply["size"]:
        raise InputError("the dimensions of this JSON-stat reply do not match its sizes")
    time, size = names.index("time"), math.prod(reply["size"])
    figures = _figures(dataset, reply.get("extension", {}).get("id", ""), names[:time] + names[time + 1 :])
    figures.published_at = datetime.strptime(reply["updated"], "%Y-%m-%dT%H:%M:%S%z")
    values, flags = _sparse(reply["value"]), _sparse(reply.get("status") or {})
    for cell in sorted(values.keys() | flags.keys()):
        if not 0 <= cell < size:
            raise InputError(f"cell {cell} lies outside the dimensions of this JSON-stat reply")
        key, rest = [], cell
        for dimension in reversed(codes):
            rest, at = divmod(rest, len(dimension))
            key.append(str(dimension[at]))
        key.reverse()
        month = key.pop(time)
        _add(figures, f"cell {cell}", tuple(key), month, values.get(cell), flags.get(cell, ""))
    return figures


def _sparse(cells: dict[str, Any] | list[Any]) -> dict[int, Any]:
    pairs = cells.items() if isinstance(cells, dict) else enumerate(cells)
    return {int(at): cell for at, cell in pairs if cell is not None}


def _tsv(data: bytes, dataset: str, table: str, options: TableOptions) -> Figures:
    # Every cell ends in a space or a flag, so a file that ends in a digit has been cut within a figure.
    whole = data.rpartition(b"\t")[0] if data[-1:].isdigit() else data
    header, rows = records(b"sep=\t\n" + whole.removeprefix(BOM_UTF8), options, first_row=0)
    dimensions = header[0].partition("\\")[0].split(",")
    figures = _figures(dataset, table, dimensions)
    for where, cells in figures.whole(rows, len(header)):
        key = tuple(cells[0].split(","))
        if len(key) != len(dimensions):
            figures.reject(where, f"its key has {len(key)} parts, not {len(dimensions)}")
            continue
        for month, cell in zip(header[1:], cells[1:], strict=True):
            value, _, flags = cell.partition(" ")
            _add(figures, where, key, month, value, flags)
    return figures


def _csv(data: bytes, dataset: str, options: TableOptions) -> Figures:
    header, rows = records(data, options)
    table, stamp = "", None
    if "OBS_VALUE" in header:
        time, value = header.index("TIME_PERIOD"), header.index("OBS_VALUE")
        columns = [at for at, name in enumerate(header) if not _NO_DIMENSION.fullmatch(name)]
        if "STRUCTURE_NAME" in header:  # Each column of codes, named in small letters, is followed by one of words.
            columns = [at for at in columns if re.fullmatch(r"[a-z][a-z0-9_]*", header[at])]
        if found := re.search(rb"ESTAT:([\w$]+)", data[:4000]):
            table = found[1].decode()
        stamp = re.search(rb"\d\d/\d\d/\d\d \d\d:\d\d:\d\d", data[:4000])
    else:
        time, value = header.index("TIME"), header.index("Value")
        columns = [at for at in range(value) if at != time]
    flagged = [at for at, name in enumerate(header) if name in ("OBS_FLAG", "CONF_STATUS", "Flag and Footnotes")]
    figures = _figures(dataset, table, [header[at] for at in columns])
    if stamp:
        brussels = ZoneInfo("Europe/Brussels")
        figures.published_at = datetime.strptime(stamp[0].decode(), "%d/%m/%y %H:%M:%S").replace(tzinfo=brussels)
    for where, cells in figures.whole(rows, len(header)):
        key = tuple(cells[at].partition(":")[0] for at in columns)  # `SY:Syria` where codes and labels were asked for
        _add(figures, where, key, cells[time], cells[value], "|".join(cells[at] for at in flagged))
    return figures
