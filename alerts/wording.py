"""From templates to a message. A folder of the user's own can replace any of them."""

import re
from collections.abc import Mapping
from functools import cache
from importlib import resources
from pathlib import Path
from typing import TYPE_CHECKING

from markupsafe import Markup

from forenote.core.errors import SettingsError
from forenote.reports import captions, language
from forenote.reports.words import day, locale_name, number, plain, visible
from forenote.store.messages import Content

if TYPE_CHECKING:
    from jinja2.sandbox import SandboxedEnvironment

CHART_ID = "chart@forenote"
LONGEST_SUBJECT = 180


class Address(str):
    """A link to Forenote's own page. In chat, every other address is defused."""


def inert(text: str) -> str:
    """A zero-width space ends mentions, commands, emoji codes and links without changing what people read."""
    return re.sub(r"(@(?!\u200b)|<(?=[!@#/a-zA-Z])|:(?=[/a-zA-Z_+-])|\](?=\()|(?<=www)(?=\.))", "\\1\u200b", text)


def _for_text(value: object) -> object:
    """In HTML, a translated sentence is markup, and has users' labels within it."""
    return Markup(visible(str(value))) if isinstance(value, Markup) else plain(value)


def _for_chat(value: object) -> object:
    return value if isinstance(value, Address) else inert(plain(value))


@cache
def _environment(folder: Path | None, ending: str, locale: str) -> "SandboxedEnvironment":
    """One for each language, because Jinja works out the tables of an imported file only once."""
    from jinja2 import BaseLoader, ChoiceLoader, FileSystemLoader, PackageLoader, StrictUndefined
    from jinja2.sandbox import SandboxedEnvironment

    loaders: list[BaseLoader] = [FileSystemLoader(folder, encoding="utf-8-sig")] if folder else []
    environment = SandboxedEnvironment(
        loader=ChoiceLoader([*loaders, PackageLoader("forenote.alerts", "templates/messages")]),
        autoescape=ending == "html",  # By form, not by file: the shared phrases are escaped in HTML too.
        finalize=_for_chat if ending == "chat" else _for_text,
        undefined=StrictUndefined,
        auto_reload=False,  # An upgrade on disk must not hand new templates to running code.
        trim_blocks=True,
        lstrip_blocks=True,
    )
    language.install(environment)
    environment.filters |= {"date": day, "flags": captions.flags, "number": number}
    return environment


def render(template: str, kind: str, values: Mapping[str, object], folder: Path | None) -> Content:
    """`template` is alert, beds, digest, notice, outage or watch. The first line of its .txt file is the subject."""
    forms = {}
    for ending in ("txt", "chat", "html"):
        name = f"{template}.{ending}"
        try:
            environment = _environment(folder, ending, locale_name())
            forms[ending] = environment.get_template(name).render(values, kind=kind).strip()
        except Exception as error:  # A user's template can raise anything.
            if folder is None:
                raise
            line = f", line {error.lineno}" if hasattr(error, "lineno") else ""
            raise SettingsError(f"template {folder / name}{line}: {error}") from None
    subject, _, text = forms["txt"].partition("\n")
    subject = subject if len(subject) <= LONGEST_SUBJECT else subject[: LONGEST_SUBJECT - 1] + "…"
    return Content(kind, plain(subject), text.strip(), forms["chat"], forms["html"])


def built_in() -> dict[str, str]:
    """Each template's text by its file name, for users to edit."""
    folder = resources.files("forenote.alerts").joinpath("templates", "messages")
    return {file.name: file.read_text("utf-8") for file in folder.iterdir() if file.is_file()}
