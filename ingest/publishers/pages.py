"""Web pages: their links and their tables."""

import warnings
from contextlib import suppress
from urllib.parse import urljoin

from bs4 import BeautifulSoup, ParserRejectedMarkup, UnusualUsageWarning

from forenote.core.errors import InputError

MAX_PAGE = 5_000_000


def soup(page: bytes) -> BeautifulSoup:
    if len(page) > MAX_PAGE:
        raise InputError(f"the page is larger than the limit of {MAX_PAGE / 1e6:g} MB")
    with warnings.catch_warnings(action="ignore", category=UnusualUsageWarning):
        try:
            return BeautifulSoup(page.decode("utf-8", "replace"), "html.parser")
        except ParserRejectedMarkup:
            raise InputError("the page is not valid HTML") from None


def links_in(page: bytes, address: str) -> list[str]:
    """The whole address of each link, in the page's order."""
    links = []
    for link in soup(page).find_all("a", href=True):
        with suppress(ValueError):
            links.append(urljoin(address, str(link["href"]).strip()))
    return links
