"""A document as a PDF. Its font comes with matplotlib, and has Latin, Greek, Cyrillic, Arabic and Hebrew letters."""

import io
import re
from collections.abc import Iterator
from pathlib import Path

import matplotlib
from fpdf import FPDF, FontFace
from matplotlib import font_manager
from matplotlib.ft2font import FT2Font

from forenote.reports.document import Document, Heading, Paragraph, Picture, Table
from forenote.reports.language import _

MISSING = "[?]"
_FONTS = Path(matplotlib.get_data_path()) / "fonts" / "ttf"
_FACES = {"": _FONTS / "DejaVuSans.ttf", "B": _FONTS / "DejaVuSans-Bold.ttf"}
_INK, _SOFT, _BLUE, _LINE, _SHADE = "#1c2733", "#566573", "#1f4e79", "#dde3e9", "#eef2f6"
_PARAGRAPHS = {"body": (9.5, _INK), "note": (7.5, _SOFT), "comment": (9.5, _BLUE)}
_ROW = 5.6
"""The height of a table's row of one line, in millimetres."""
_FIRST_SHAPED = "\u0590"
_NOT_SHAPED = re.compile("[\u2000-\u22ff]")
"""Dashes and signs. Other letters from `_FIRST_SHAPED` on may join, or run from the right."""


class _Pages(FPDF):
    def footer(self) -> None:
        self.set_y(-12)
        self.set_font("text", "", 7.5)
        self.set_text_color(_SOFT)
        self.cell(0, text=f"{self.title} · {self.page_no()}", align="R")


def pdf(document: Document) -> bytes:
    """Other scripts take a font of this computer. Letters that none has are replaced, and the first page says so."""
    file = _Pages(format="A4")
    file.set_margins(18, 18)
    file.set_auto_page_break(True, 18)
    file.set_title(document.title)
    file.alias_nb_pages("")  # It would replace {nb} in a label.
    letters = set("".join(_texts(document))) - {"\n"}
    lacking = _add_fonts(file, letters)
    if any(letter >= _FIRST_SHAPED and not _NOT_SHAPED.match(letter) for letter in letters):
        file.set_text_shaping(True, direction="ltr")
    unprintable = re.compile(f"[{re.escape(''.join(lacking))}]+") if lacking else None

    def printable(text: str) -> str:
        return unprintable.sub(MISSING, text) if unprintable else text

    def write(text: str, size: float, colour: str, style: str = "") -> None:
        file.set_font("text", style, size)
        file.set_text_color(colour)
        file.multi_cell(0, size / 2, printable(text), align="L", new_x="LMARGIN", new_y="NEXT")
        file.ln(2)

    file.add_page()
    write(document.title, 18, _INK, "B")
    if lacking:
        write(_lacking_note(), 7.5, _INK, "B")
    for at, block in enumerate(document.blocks):
        follows_heading = at and isinstance(document.blocks[at - 1], Heading)
        if not follows_heading and (getattr(block, "new_page", False) or file.will_page_break(_room(document, at))):
            file.add_page()
        match block:
            case Heading():
                file.ln(2)
                file.start_section(block.text, block.level - 1)
                write(block.text, 13 if block.level == 1 else 10, _BLUE, "B")
            case Paragraph():
                write(block.text, *_PARAGRAPHS[block.style])
            case Picture():
                file.image(io.BytesIO(block.png), w=file.epw, alt_text=block.description)
                file.ln(2)
            case Table():
                _table(file, [[*map(printable, row)] for row in (block.heads, *block.rows)], block.has_total)
    return bytes(file.output())


def _lacking_note() -> str:
    text = _(
        "No font on the computer that made this PDF has the letters of some labels, so %(sign)s stands in for them. "
        "The workbook, and the report as a Word or HTML file, have them in full."
    )
    return text % {"sign": MISSING}


def _texts(document: Document) -> Iterator[str]:
    yield document.title
    for block in document.blocks:
        if isinstance(block, Table):
            yield from (cell for row in (block.heads, *block.rows) for cell in row)
        elif not isinstance(block, Picture):
            yield block.text


def _add_fonts(file: FPDF, letters: set[str]) -> set[str]:
    """Gives the letters that no font has."""
    for style, path in _FACES.items():
        file.add_font("text", style, path)
    lacking, fallbacks = set().union(*(_lacking(str(path), letters) for path in _FACES.values())), list[str]()
    for other in sorted(font_manager.findSystemFonts()) if lacking else ():
        if lacking and (still := _lacking(other, lacking)) != lacking and "lastresort" not in other.casefold():
            file.add_font(name := f"other{len(fallbacks)}", "", other)
            lacking, fallbacks = still, [*fallbacks, name]
    file.set_fallback_fonts(fallbacks, exact_match=False)
    return lacking


def _lacking(font: str, letters: set[str]) -> set[str]:
    try:
        known = FT2Font(font).get_charmap()
    except (OSError, RuntimeError):  # A computer may have any broken font.
        return letters
    return {letter for letter in letters if ord(letter) not in known}


def _room(document: Document, at: int) -> float:
    """What must fit on the page, so that a table stays whole and a heading stays with what follows it."""
    block = document.blocks[at]
    if isinstance(block, Heading):
        return 12 + (_room(document, at + 1) if at + 1 < len(document.blocks) else 0)
    return _ROW * min(len(block.rows) + 3, 16) if isinstance(block, Table) else 10


def _table(file: FPDF, rows: list[list[str]], has_total: bool) -> None:
    file.set_font("text", "B", 7.5)
    file.set_text_color(_INK)
    file.set_draw_color(_LINE)
    # Each column of figures is as wide as its widest figure needs, and the names get the rest.
    widths = [
        max(20, *(file.get_string_width(text) + 3 for text in (*column[0].split(), *column[1:])))
        for column in list(zip(*rows, strict=True))[1:]
    ]
    file.set_font("text", "", 7.5)
    with file.table(
        col_widths=(max(file.epw - sum(widths), 30), *widths),
        text_align=("LEFT", *["RIGHT"] * len(widths)),
        borders_layout="HORIZONTAL_LINES",
        headings_style=FontFace(emphasis="BOLD", fill_color=_SHADE),
        line_height=4,
        padding=(0.8, 1),
    ) as table:
        for number, row in enumerate(rows, 1):
            table.row(row, style=FontFace(emphasis="BOLD") if has_total and number == len(rows) else None)
    file.ln(4)
