"""A document as a Word file, with real headings and tables."""

import io
import zlib
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import docx
from docx.document import Document as WordFile
from docx.enum.style import WD_STYLE_TYPE
from docx.enum.text import WD_ALIGN_PARAGRAPH
from docx.oxml import OxmlElement
from docx.oxml.ns import qn
from docx.shared import Emu, Mm, Pt

from forenote.core.errors import InputError
from forenote.core.phrases import gettext
from forenote.reports.document import Document, Heading, Paragraph, Picture, Table

_CELL, _GRID = "Report Table Text", "Table Grid"
_PARAGRAPHS = {"body": None, "note": "Report Note", "comment": "Report Comment"}
_STYLES = {
    "Title": (22, 0, 8), "Heading 1": (14, 16, 4), "Heading 2": (11, 10, 4),
    "Report Note": (8.5, 4, 6), "Report Comment": (10.5, 6, 6), _CELL: (8.5, 2, 2),
}  # fmt: skip
"""Size, and space before and after, in points. They are used where a template has no style of that name."""
_LONGEST, _PADDING = 30, 5
"""In letters."""


_LARGEST_TEMPLATE = 100_000_000
"""In bytes, unpacked."""


def word(document: Document, template: Path | None = None) -> bytes:
    """A template keeps its styles, margins, header, footer and text. The document follows that text."""
    file = _opened(template) if template else _blank()
    _add_styles(file)
    section = file.sections[-1]
    width = (section.page_width or Mm(210)) - (section.left_margin or 0) - (section.right_margin or 0)
    file.core_properties.title = document.title
    file.add_paragraph(document.title, "Title")
    for block in document.blocks:
        match block:
            case Heading():
                heading = file.add_paragraph(block.text, f"Heading {block.level}")
                heading.paragraph_format.page_break_before = block.new_page or None
            case Paragraph():
                file.add_paragraph(block.text, _PARAGRAPHS[block.style])
            case Picture():
                shape = file.add_picture(io.BytesIO(block.png), Emu(width))
                file.paragraphs[-1].paragraph_format.space_before = Pt(10)
                shape._inline.docPr.set("descr", block.description)
            case Table():
                _add_table(file, block, width)
    out = io.BytesIO()
    file.save(out)
    return out.getvalue()


def _blank() -> WordFile:
    file = docx.Document()
    section = file.sections[0]
    section.page_width, section.page_height = Mm(210), Mm(297)
    section.left_margin = section.right_margin = section.top_margin = section.bottom_margin = Mm(18)
    file.styles["Normal"].font.name, file.styles["Normal"].font.size = "Calibri", Pt(10.5)
    file.core_properties.author = file.core_properties.comments = ""
    return file


def _opened(template: Path) -> WordFile:
    """python-docx refuses a .dotx, which differs from a .docx only in the type that it declares."""
    copy = io.BytesIO()
    try:
        with ZipFile(template) as given, ZipFile(copy, "w") as changed:
            if sum(member.file_size for member in given.infolist()) > _LARGEST_TEMPLATE:
                raise InputError(gettext("This template is too large. Take its pictures out."), template.name)
            for name in given.namelist():
                content = given.read(name)
                if name == "[Content_Types].xml":
                    content = content.replace(b"wordprocessingml.template.main", b"wordprocessingml.document.main")
                changed.writestr(name, content)
        return docx.Document(copy)
    except FileNotFoundError:
        raise InputError(gettext("There is no template %(path)s.", path=template)) from None
    except (BadZipFile, KeyError, ValueError, SyntaxError, RuntimeError, zlib.error):
        raise InputError(
            gettext("%(name)s is no Word file. Save it as .docx or .dotx, without macros.", name=template.name)
        ) from None


def _add_styles(file: WordFile) -> None:
    for name, (size, before, after) in _STYLES.items():
        if name in file.styles:
            continue
        is_heading = not name.startswith("Report")
        style = file.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH, builtin=is_heading)
        style.base_style = file.styles.default(WD_STYLE_TYPE.PARAGRAPH)
        style.font.size, style.font.bold, style.font.italic = Pt(size), is_heading, name == _PARAGRAPHS["comment"]
        layout = style.paragraph_format
        layout.space_before, layout.space_after, layout.keep_with_next = Pt(before), Pt(after), is_heading


def _add_table(file: WordFile, table: Table, width: int) -> None:
    made = file.add_table(0, len(table.heads))
    if _GRID in file.styles:
        made.style = _GRID
    made.autofit = False
    # Each column is as wide as its longest text needs, and a long name wraps.
    needs = [
        min(max(map(len, [*head.split(), *cells])), _LONGEST) + _PADDING
        for head, *cells in zip(table.heads, *table.rows, strict=True)
    ]
    for column, need in zip(made.columns, needs, strict=True):
        column.width = Emu(width * need // sum(needs))
    for number, texts in enumerate([table.heads, *table.rows]):
        row, is_last = made.add_row(), number == len(table.rows)
        if not number:
            row._tr.get_or_add_trPr().append(OxmlElement("w:tblHeader"))
        for at, (cell, text) in enumerate(zip(row.cells, texts, strict=True)):
            paragraph = cell.paragraphs[0]
            paragraph.style, paragraph.paragraph_format.keep_with_next = _CELL, not is_last
            paragraph.alignment = WD_ALIGN_PARAGRAPH.RIGHT if at else WD_ALIGN_PARAGRAPH.LEFT
            paragraph.add_run(text).bold = not number or (is_last and table.has_total)
            if not number:
                cell._tc.get_or_add_tcPr().append(OxmlElement("w:shd", {qn("w:val"): "clear", qn("w:fill"): "EEF2F6"}))
