"""Text for people, in the language in force.

Give `_` and `ngettext` whole sentences with named places, so that a translation can order them as it needs:

>>> ngettext("%(count)s alert is withdrawn.", "%(count)s alerts are withdrawn.", 2) % {"count": 2}
'2 alerts are withdrawn.'

Templates have the same functions, and `{% trans %}`. `python make.py catalogue` gathers every text for translators.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from gettext import NullTranslations

from jinja2 import Environment

_ENGLISH = NullTranslations()
_in_force: ContextVar[NullTranslations] = ContextVar("language", default=_ENGLISH)


@contextmanager
def translated(catalogue: NullTranslations) -> Iterator[None]:
    """For this thread, within the block."""
    token = _in_force.set(catalogue)
    try:
        yield
    finally:
        _in_force.reset(token)


def _(text: str) -> str:
    return _in_force.get().gettext(text)


def ngettext(singular: str, plural: str, count: int) -> str:
    return _in_force.get().ngettext(singular, plural, count)


def pgettext(context: str, text: str) -> str:
    """For a word that has several meanings."""
    return _in_force.get().pgettext(context, text)


def N_(text: str) -> str:
    """Marks a text in a table of the module, which is given to `_` when it is used."""
    return text


def install(environment: Environment) -> None:
    environment.add_extension("jinja2.ext.i18n")
    environment.policies["ext.i18n.trimmed"] = True
    environment.install_gettext_callables(_, ngettext, newstyle=True, pgettext=pgettext)  # type: ignore[attr-defined]
