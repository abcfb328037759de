"""Finds the words of a page that no catalogue could translate."""

import inspect
import re
import sys
from functools import wraps

from bs4 import BeautifulSoup
from jinja2 import Environment

from forenote.actions.analyst import ActionResult, Analyst
from forenote.actions.entering import HandEntry
from forenote.actions.releases.deciding import ReleaseReview
from forenote.reports.language import available, own_name
from tests.support.language import untranslated

WORDED_ELSEWHERE = re.compile(
    r"forenote\.(reports\.(reasons|sentences|words|titles|releases|plans|forecast_words|no_alert|upstream)"
    r"|actions\..*|evaluation\..*|store\.sources)"
)
"""Pages show what these modules' functions return, and do not word it themselves."""
READY_MADE = {
    *("reason", "detail", "subject", "text", "about", "covers", "notes", "findings", "latest", "basis", "where"),
    *("summary", "question", "FITTED", "TITLES"),
}
"""The same holds for attributes of these names, whose text comes from the store or from those modules."""
SPOKEN = ("title", "aria-label", "data-label", "placeholder", "alt")


def text_of(html):
    """All that a reader sees or hears, without commands and file names."""
    soup = BeautifulSoup(html, "html.parser")
    for element in soup(["style", "pre", "code"]):
        element.clear()
    spoken = [element[name] for element in soup(True) for name in SPOKEN if element.has_attr(name)]
    return " ".join(" ".join([soup.get_text(" "), *spoken]).split())


class PageLanguage:
    """Notes the ready-made texts that go into pages from now on, so as to allow for exactly those."""

    def __init__(self, monkeypatch):
        self._ready_made = set()
        modules = [module for name, module in sys.modules.items() if name.startswith("forenote.")]
        for holder in (*modules, Analyst, ReleaseReview, HandEntry):
            for key, value in list(vars(holder).items()):
                if inspect.isfunction(value) and WORDED_ELSEWHERE.fullmatch(value.__module__):
                    monkeypatch.setattr(holder, key, self._noting(value))
        look_up = Environment.getattr

        def attribute(environment, holder, name):
            value = look_up(environment, holder, name)
            return self._note(value) if name in READY_MADE else value

        monkeypatch.setattr(Environment, "getattr", attribute)

    def untranslated(self, html, data=""):
        text = text_of(html)
        for phrase in sorted((phrase for phrase in self._ready_made if phrase in text), key=len, reverse=True):
            text = re.sub(rf"(?<!\w){re.escape(phrase)}(?!\w)", " ", text)
        return untranslated(text, f"Forenote {' '.join(map(own_name, available()))} {data}")

    def _noting(self, function):
        return wraps(function)(lambda *given, **named: self._note(function(*given, **named)))

    def _note(self, value):
        if type(value) is str and value.strip():  # Neither an enum's value nor markup from a template.
            text = " ".join(value.split())
            self._ready_made.add(text)
            if ": " in text and "⟦" not in text:  # The entry form shows a stored text without the source's name.
                self._ready_made.add(text.partition(": ")[2])
        elif isinstance(value, ActionResult):
            self._note(value.message)
        elif isinstance(value, tuple | list | dict):
            for item in value.values() if isinstance(value, dict) else value:
                self._note(item)
        return value
