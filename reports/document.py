"""A document that HTML, Word and PDF can all hold. Its texts are plain, and no writer takes any of them for markup."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass

from forenote.reports import words
from forenote.reports.pages import render


@dataclass(frozen=True)
class Heading:
    text: str
    level: int = 1
    new_page: bool = False


@dataclass(frozen=True)
class Paragraph:
    text: str
    style: str = "body"
    """Or `note` for small print, or `comment` for an analyst's words."""


@dataclass(frozen=True)
class Table:
    """The first column names the row, and the others are set to the right."""

    heads: Sequence[str]
    rows: Sequence[Sequence[str]]
    has_total: bool = False
    """Its last row is the total."""


@dataclass(frozen=True)
class Picture:
    png: bytes
    description: str


Block = Heading | Paragraph | Table | Picture


@dataclass(frozen=True)
class Document:
    title: str
    blocks: Sequence[Block]


def html(document: Document) -> str:
    """One file that opens offline."""
    blocks = [(type(block).__name__, block) for block in document.blocks]
    language = words.locale_name().replace("_", "-")
    return render("document.html", title=document.title, blocks=blocks, language=language, encoded=_encoded)


def _encoded(picture: Picture) -> str:
    return base64.b64encode(picture.png).decode()
