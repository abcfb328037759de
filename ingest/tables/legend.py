"""Footnotes which say that a mark, such as `--`, stands for a count that is withheld."""

import re
from collections.abc import Iterable, Sequence

import numpy as np

from forenote.ingest.tables.counts import as_text
from forenote.ingest.tables.grid import CellGrid, CellKind, Codes

_WITHHELD = re.compile(
    r"suppress|withh[eo]ld|confiden[tcz]|privacy|disclosure|redact|masked|anonym|data protection|geheim|datenschutz"
    r"|secret|segreto|riservat|vertrouwelijk|\b(fewer|less) than (\d{1,2}|three|five|ten)\b(?![.,]\d| ?%| per ?cent)"
    r"|\b(from|between|of) 1 ?(to|and|[-–]) ?\d\d?\b",
    re.IGNORECASE,
)
_OPEN, _CLOSE = "[\"'“\u2018„«(]", "[\"'”’“»)]"
_SYMBOL = rf"{_OPEN}?(?:[-–—.:/*#~_]{{1,3}}|\[\w\]|[xX]){_CLOSE}?"
_NEXT_ENTRY = re.compile(rf"[;|]|(?<=\w)\.\s|,\s(?={_SYMBOL}\s)|\s(?=\S{{1,4}} ?= )")
"""A legend may explain several marks in one line."""
_BLANK = re.compile(r"\b(blanks?|empty|leere?|vides?)\b", re.IGNORECASE)
_DASH = re.compile(r"\b(dash|dashes|hyphens?)\b", re.IGNORECASE)
_MOST_LINES = 50


def withholding_notes(grid: CellGrid, table_rows: Codes | None = None) -> tuple[str, ...]:
    """The sentences that speak of withholding, outside the table's rows as a spreadsheet numbers them."""
    texts = np.flatnonzero(grid.kinds == CellKind.TEXT).tolist()
    telling = [code for code in texts if _WITHHELD.search(as_text(grid.cells[code]))]
    if not telling:
        return ()
    has_note = np.asarray(np.isin(grid.codes, telling).any(axis=1))
    if table_rows is not None:
        has_note[table_rows - 1] = False
    lines = (" ".join(filter(None, map(as_text, grid.row(row)))) for row in np.flatnonzero(has_note)[-_MOST_LINES:])
    return tuple(entry.strip() for line in lines for entry in _NEXT_ENTRY.split(line) if _WITHHELD.search(entry))


def withheld_marks(notes: Sequence[str], cells: Iterable[str]) -> list[str]:
    """Those of the cells that the notes explain."""
    return [cell for cell in cells if len(cell) <= 4 and any(_explains(note, cell) for note in notes)]


def _explains(note: str, mark: str) -> bool:
    """A dash or a letter also occurs in prose, so it must stand where a legend puts its marks."""
    if not mark:
        return bool(_BLANK.search(note))
    if mark in ("-", "–", "—") and _DASH.search(note) and "double" not in note.lower():
        return True
    own = re.escape(mark)
    before = r"(?<!\S)" if len(mark) > 1 and not mark.isalpha() else r"(^|: |\b(as|by|with|symbol|als|durch|mit|par) )"
    return bool(re.search(rf"{_OPEN}{own}{_CLOSE}|{before}{own}(?=[.,:]?(\s|$))|(?<!\S){own} ?=", note))
