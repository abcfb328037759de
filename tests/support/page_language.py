"""Finds the words of a page that no catalogue could translate."""

from bs4 import BeautifulSoup

from forenote.reports.language import available, own_name
from tests.support.language import untranslated

SPOKEN = ("title", "aria-label", "data-label", "placeholder", "alt")


def text_of(html):
    """All that a reader sees or hears, without commands and file names."""
    soup = BeautifulSoup(html, "html.parser")
    for element in soup(["style", "pre", "code"]):
        element.clear()
    spoken = [element[name] for element in soup(True) for name in SPOKEN if element.has_attr(name)]
    return " ".join(" ".join([soup.get_text(" "), *spoken]).split())


def english_in(html, data=""):
    """The words of a page that was made under `Bracketing`, less the names and labels in `data`."""
    return untranslated(text_of(html), f"Forenote {' '.join(map(own_name, available()))} {data}")
