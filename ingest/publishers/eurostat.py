"""Eurostat's tables as JSON-stat, SDMX-CSV, TSV, or the CSV of its retired data browser.

Dimensions are read by name, since their names and order have changed. An absent cell is unreported, never zero.
At times the API sends a notice in place of data, even with HTTP 200.
"""

import json
import math
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime
from functools import lru_cache
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from forenote.core import periods, phrases
from forenote.core.errors import InputError
from forenote.core.periods import Frequency
from forenote.core.phrases import gettext
from forenote.core.records import Measure, Series, Status
from forenote.ingest.publishers.figures import Figures
from forenote.ingest.publishers.formats import CELL, Place, Where, first_line, format_of, records
from forenote.ingest.reading import Reading
from forenote.ingest.tables.counts import quoted
from forenote.ingest.tables.dates import is_year, parse_period
from forenote.ingest.tables.measure_words import named_measure
from forenote.ingest.tables.options import TableOptions
from forenote.ingest.tables.regularity import long_step

INDICATORS = {
    "migr_asyappctzm": "Asylum applicants",
    "migr_asyappctza": "Asylum applicants",
    "migr_asydcfstq": "First-instance decisions",
    "migr_asydcfsta": "First-instance decisions",
    "migr_asytpfm": "Decisions granting temporary protection",
    "migr_asytpsm": "Beneficiaries of temporary protection",
}
FREQUENCIES = {"M": Frequency.MONTH, "Q": Frequency.QUARTER, "A": Frequency.YEAR}
_STOCKS = re.compile(r"migr_(asypen|asytps|resvalid|resvas|reslong|pop\d)|demo_pjan", re.IGNORECASE)
"""Pending applications, people under temporary protection, valid permits and populations."""
_PERCENT_UNIT = re.compile(r"PC(_\w+)?|Percentage.*")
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
        super().__init__(gettext("Eurostat's reply holds no figures: it answers so to a code that it does not know"))


class Deferred(InputError):
    """The data is being prepared. With a ticket it is collected later; without one the request is repeated."""

    def __init__(self, ticket: str | None) -> None:
        super().__init__(
            gettext("Eurostat deferred the request, so this reply holds no data yet: ask again in a few minutes")
        )
        self.ticket = ticket


class TooLarge(InputError):
    def __init__(self) -> None:
        super().__init__(
            gettext("Eurostat refused the request as too big (413 EXTRACTION_TOO_BIG): ask for fewer series")
        )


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
        label = element(data, "faultstring") or gettext("no reason given")
    else:
        notice = next(iter(json.loads(data).values()))
        label = str((notice[0] if isinstance(notice, list) else notice).get("label", gettext("no reason given")))
    if label.startswith("ASYNCHRONOUS_RESPONSE"):
        raise Deferred(None)
    if label.startswith("EXTRACTION_TOO_BIG"):
        raise TooLarge
    raise InputError(gettext("Eurostat sent an error in place of data: %(names)s", names=" ".join(label.split())[:300]))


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
    if (units := figures.labels_under("unit")) and all(map(_PERCENT_UNIT.fullmatch, units)):
        figures.template = replace(figures.template, measure=Measure.RATE)
    return figures.reading(options)


@format_of("Eurostat")
def structure(data: bytes) -> tuple[str, list[str], Frequency]:
    """From any JSON-stat reply: when the table last changed, its dimensions as in an SDMX key, and its frequency."""
    raise_if_notice(data)
    reply = json.loads(data)
    codes = reply["dimension"].get("freq", {}).get("category", {}).get("index", ())
    frequency = next((frequency for code, frequency in FREQUENCIES.items() if code in codes), Frequency.MONTH)
    return str(reply["updated"]), [str(name) for name in reply["id"] if name != "time"], frequency


def _figures(dataset: str, table: str, dimensions: Sequence[str], times: Iterable[str], title: str = "") -> Figures:
    """The indicator depends on the dimensions first, so that every format of one table gives the same series."""
    named, frequency = {name.lower(): name for name in dimensions}, _frequency(times)
    # A download that does not name its table is most often saved under that name.
    is_stock = _STOCKS.search(table or dataset) or named_measure(title) is Measure.STOCK
    if not table and named.keys() & {"applicant", "asyl_app"}:
        table = "migr_asyappctza" if frequency is Frequency.YEAR else "migr_asyappctzm"
    table = table.lower().partition("$")[0]
    measure = Measure.STOCK if is_stock else Measure.FLOW
    template = Series(dataset, INDICATORS.get(table, table or "Persons"), frequency, measure=measure)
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


def _frequency(times: Iterable[str]) -> Frequency:
    """The shortest that the table has. A spreadsheet or R turns each period into its first day."""
    found = [own for text in set(times) if (own := _written(text))]
    if len(days := [day for day, span in found if span is Frequency.DAY]) > 2:
        return long_step(np.array(days)) or Frequency.MONTH
    spans = {Frequency.MONTH if span is Frequency.DAY else span for _, span in found}
    return next((frequency for frequency in FREQUENCIES.values() if frequency in spans), Frequency.MONTH)


@lru_cache(maxsize=1024)
def _written(text: str) -> tuple[int, Frequency] | None:
    return (periods.parse(text[:4]), Frequency.YEAR) if is_year(text) else parse_period(text)


@lru_cache(maxsize=1024)
def _period(text: str, frequency: Frequency) -> int | None:
    period, span = _written(text) or (0, None)
    return period if span in (frequency, Frequency.DAY) and periods.after(frequency, period, 0) == period else None


@lru_cache(maxsize=1024)
def _words(flags: str) -> str:
    """`bp`, `p|C` or, in an export with labels, the words themselves."""
    parts = [part.strip().partition(":")[0].lower() for part in flags.split("|")]
    words = [
        word for part in parts for word in ([FLAGS.get(c, f"flag {c}") for c in part] if len(part) < 5 else [part])
    ]
    return ", ".join(dict.fromkeys(words))[:100]


def _add(figures: Figures, where: Where, key: tuple[str, ...], time: str, value: object, flags: str) -> None:
    flag = _words(flags)
    frequency = figures.template.frequency
    fits = figures.dimensions[:1] != ["freq"] or FREQUENCIES.get(key[0][:1]) is frequency
    if (period := _period(time, frequency)) is None or not fits:
        figures.reject(
            where,
            gettext(
                "%(cell)s is not a %(unit)s: a table is read by month, quarter or year",
                cell=quoted(time[:20]),
                unit=phrases.unit(frequency),
            ),
        )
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
        raise InputError(gettext("the dimensions of this JSON-stat reply do not match its sizes"))
    time, size = names.index("time"), math.prod(reply["size"])
    table, title = reply.get("extension", {}).get("id", ""), str(reply.get("label", "")).partition(" by ")[0]
    figures = _figures(dataset, table, names[:time] + names[time + 1 :], map(str, codes[time]), title)
    figures.published_at = datetime.strptime(reply["updated"], "%Y-%m-%dT%H:%M:%S%z")
    values, flags = _sparse(reply["value"]), _sparse(reply.get("status") or {})
    for cell in sorted(values.keys() | flags.keys()):
        if not 0 <= cell < size:
            raise InputError(gettext("cell %(cell)s lies outside the dimensions of this JSON-stat reply", cell=cell))
        key, rest = [], cell
        for dimension in reversed(codes):
            rest, at = divmod(rest, len(dimension))
            key.append(str(dimension[at]))
        key.reverse()
        period = key.pop(time)
        _add(figures, Place(CELL, cell), tuple(key), period, values.get(cell), flags.get(cell, ""))
    return figures


def _sparse(cells: dict[str, Any] | list[Any]) -> dict[int, Any]:
    pairs = cells.items() if isinstance(cells, dict) else enumerate(cells)
    return {int(at): cell for at, cell in pairs if cell is not None}


def _tsv(data: bytes, dataset: str, table: str, options: TableOptions) -> Figures:
    # Every cell ends in a space or a flag, so a file that ends in a digit has been cut within a figure.
    whole = data.rpartition(b"\t")[0] if data[-1:].isdigit() else data
    header, rows = records(b"sep=\t\n" + whole.removeprefix(BOM_UTF8), options, first_row=0)
    dimensions = header[0].partition("\\")[0].split(",")
    figures = _figures(dataset, table, dimensions, header[1:])
    for where, cells in figures.whole(rows, len(header)):
        key = tuple(cells[0].split(","))
        if len(key) != len(dimensions):
            figures.reject(
                where,
                gettext(
                    "its key has %(count)s parts, not %(other_count)s", count=len(key), other_count=len(dimensions)
                ),
            )
            continue
        for period, cell in zip(header[1:], cells[1:], strict=True):
            value, _, flags = cell.partition(" ")
            _add(figures, where, key, period, value, flags)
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
    listed = list(rows)
    times = (cells[time] for _, cells in listed if len(cells) == len(header))
    figures = _figures(dataset, table, [header[at] for at in columns], times)
    if stamp:
        brussels = ZoneInfo("Europe/Brussels")
        figures.published_at = datetime.strptime(stamp[0].decode(), "%d/%m/%y %H:%M:%S").replace(tzinfo=brussels)
    for where, cells in figures.whole(iter(listed), len(header)):
        key = tuple(cells[at].partition(":")[0] for at in columns)  # `SY:Syria` where codes and labels were asked for
        _add(figures, where, key, cells[time], cells[value], "|".join(cells[at] for at in flagged))
    return figures
