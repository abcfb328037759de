"""One cell as a count: its number or its reason for having none, and the publisher's flag."""

import math
import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from forenote.core.errors import InputError
from forenote.core.phrases import gettext
from forenote.core.records import MAX_VALUE, Status

Cell = str | float
"""Text without outer spaces, or a number that a workbook or database stored as one."""
Thousands = Literal[",", ".", "none"]

FLAGS = {
    "b": "break in series",
    "c": "confidential",
    "d": "definition differs",
    "e": "estimated",
    "p": "provisional",
    "r": "revised",
    "s": "estimated",
    "u": "low reliability",
}

_MISSING = re.compile(
    r"|[-\u2010-\u2015−.:/?_]{1,3}|: ?[a-z]{1,3}|\[[xz]\]|#?n[./]? ?[acd]\.?|nan|null|none|k\. ?a\.|no data"
    r"|not (available|applicable|collected|reported)|missing|pending|tbc"
)
_WITHHELD = re.compile(r"(<=?|≤|less than|fewer than) ?\d{1,3}|[01] ?[-–] ?[2-9]|\*{1,3}|x|c|\[c\]|: ?c|suppressed")
_NUMBER = re.compile(
    r"(?P<number>[-+−]?(?:\d[\d .,'’]{0,30})?[.,]?\d(?:e[-+]?\d{1,3})?)"
    r"(?: ?[*†]{1,3}| (?P<bare>[bdeprsu]{1,3})| ?[(\[](?P<bracketed>[bdeprsu]{1,3})[)\]]| ?\[(?:note )?\d{1,2}\])?"
)
_PERCENT = re.compile(r"([-+−]?\d{1,4}(?:[.,]\d+)?) ?%(.{0,10})|% ?(\d{1,3}(?:[.,]\d+)?)")
_EITHER = re.compile(r"[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(
    r"(?P<whole>[1-9]\d{0,2}(?P<mark>[ .,'’])\d{3}(?:(?P=mark)\d{3})*)(?P<rest>(?!(?P=mark))[.,]\d+)?"
)


class Count(NamedTuple):
    value: float
    status: Status
    flag: str = ""


def is_mark(cell: str) -> bool:
    """It stands in for a figure, as `:` and `<5` do."""
    return bool(_MISSING.fullmatch(cell.lower()) or _WITHHELD.fullmatch(cell.lower()))


def is_number(cell: str) -> bool:
    match = _NUMBER.fullmatch(cell.lower())
    return match is not None and _number(match["number"], "none") is not None


def is_percent(cell: Cell) -> bool:
    return isinstance(cell, str) and "%" in cell and is_number(_without_percent_sign(cell))


def parse_rate(cell: Cell) -> Count:
    """The number as it is written, with or without a percent sign. Raises ValueError."""
    try:
        return parse_count(_without_percent_sign(cell) if isinstance(cell, str) else cell)
    except ValueError:
        if str(cell).upper() == "#DIV/0!":  # None out of none.
            return Count(math.nan, Status.MISSING)
        raise ValueError(gettext("%(cell)s is not a rate", cell=quoted(cell))) from None


def _without_percent_sign(text: str) -> str:
    match = _PERCENT.fullmatch(text)
    return (match[3] or match[1] + match[2]) if match else text


def parse_count(cell: Cell, thousands: Thousands = "none") -> Count:
    """`thousands` decides what `1.234` and `1,234` mean. Raises ValueError, with the reason in a user's words."""
    if isinstance(cell, float):
        return Count(math.nan, Status.MISSING) if math.isnan(cell) else _checked(cell, "")
    if cell.isdecimal():
        return _checked(float(cell), "")
    text = cell.strip().lower()
    if _WITHHELD.fullmatch(text):
        return Count(math.nan, Status.WITHHELD)
    if _MISSING.fullmatch(text):
        return Count(math.nan, Status.MISSING)
    match = _NUMBER.fullmatch(text)
    value = _number(match["number"], thousands) if match else None
    if match is None or value is None:
        raise ValueError(gettext("%(cell)s is not a count", cell=quoted(cell)))
    return _checked(value, ", ".join(FLAGS[letter] for letter in match["bare"] or match["bracketed"] or ""))


def thousands_mark(cells: Iterable[Cell], name: str) -> Thousands:
    """The mark that these cells put between thousands. Counts are whole, so `1.234` is 1234 unless others differ."""
    matches = (_NUMBER.fullmatch(cell.lower()) for cell in cells if isinstance(cell, str) and not cell.isdecimal())
    numbers = [match["number"] for match in matches if match]
    either = [number for number in numbers if _EITHER.fullmatch(number)]
    grouping: list[Thousands] = []
    for mark in (",", "."):
        marked = [number for number in numbers if mark in number]
        unsure = [number for number in either if mark in number]
        grouped = sum(_groups(number, mark) for number in marked) - len(unsure)
        decimal = len(marked) - len(unsure) - grouped
        # A database writes 12 as 12.000, and a table of round thousands looks the same.
        padded = len(unsure) > 1 and all(number.endswith("000") for number in unsure)
        if grouped > decimal or (unsure and not decimal and not padded):
            grouping.append("," if mark == "," else ".")
        elif unsure and decimal < len(unsure):
            raise _ambiguous(name, unsure[0], mark)
    if len(grouping) > 1 and either:
        raise _ambiguous(name, either[0], either[0][-4])
    return grouping[0] if len(grouping) == 1 else "none"


def quoted(cell: Cell) -> str:
    """A cell as a message shows it."""
    text = as_text(cell)
    return f'"{text if len(text) <= 40 else text[:39] + "…"}"'


def as_text(cell: Cell) -> str:
    return cell if isinstance(cell, str) else f"{cell:.15g}"


def _groups(number: str, mark: str) -> bool:
    match = _GROUPED.fullmatch(number)
    return match is not None and match["mark"] == mark


def _number(text: str, thousands: Thousands) -> float | None:
    unsigned = text.lstrip("+-−")
    grouped = _GROUPED.fullmatch(unsigned)
    if grouped and (not _EITHER.fullmatch(unsigned) or grouped["mark"] == thousands):
        unsigned = grouped["whole"].replace(grouped["mark"], "") + (grouped["rest"] or "")
    elif thousands in unsigned:
        return None
    try:
        value = float(unsigned.replace(",", "."))
    except ValueError:
        return None
    return -value if text[0] in "-−" else value


def _checked(value: float, flag: str) -> Count:
    if value < 0:
        raise ValueError(gettext("%(value)s is negative, and a count cannot be", value=format(value, ".15g")))
    if value > MAX_VALUE:
        raise ValueError(gettext("%(value)s is too large to be a count of people", value=format(value, ".15g")))
    return Count(abs(value), Status.OK, flag)


def _ambiguous(name: str, number: str, mark: str) -> InputError:
    plain = number.replace(mark, "")
    return InputError(
        gettext(
            '"%(number)s" could be %(plain)s or a number with decimals, and the other cells do not settle it.',
            number=number,
            plain=plain,
        ),
        name,
        gettext('Give --thousands "%(mark)s" if "%(mark)s" stands between thousands, or --thousands none.', mark=mark),
        [{"thousands": mark}, {"thousands": "none"}],
    )
