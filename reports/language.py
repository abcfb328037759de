"""Text for people, in the language in force.

Give `_` and `ngettext` whole sentences with named places, so that a translation can order them as it needs:

>>> ngettext("%(count)s alert is withdrawn.", "%(count)s alerts are withdrawn.", 2) % {"count": 2}
'2 alerts are withdrawn.'

Templates have the same functions, and `{% trans %}`. `python make.py catalogue` gathers every text for translators.
"""

import re
from collections import UserDict
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache, lru_cache, wraps
from gettext import NullTranslations, c2py
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar, cast

from babel import Locale
from pydantic import AfterValidator

from forenote.core.errors import InputError

if TYPE_CHECKING:
    from jinja2 import Environment

_Wording = TypeVar("_Wording", bound=Callable[..., str])

ENGLISH = "en"
CATALOGUES = Path(__file__).with_name("catalogues")

_UNTRANSLATED = NullTranslations()
_in_force: ContextVar[NullTranslations] = ContextVar("language", default=_UNTRANSLATED)


class _Sentence(str):
    """A translation with places. Once they are filled, the words that meet there are mended."""

    def __mod__(self, places: Any) -> str:
        return _mended(super().__mod__(places))


class _Catalogue(NullTranslations):
    """One .po file. An entry that is empty, fuzzy or asks for an unknown place stays English, and costs no alert."""

    def __init__(self, code: str) -> None:
        from babel.messages.pofile import read_po

        super().__init__()
        with (CATALOGUES / f"{code}.po").open("rb") as file:
            entries = read_po(file, locale=code)
        self.code, self._form = code, c2py(entries.plural_expr)
        self._texts: dict[tuple[str | None, str], tuple[str, ...]] = {}
        for entry in entries:
            english, own = _forms(entry.id), _forms(entry.string or "")
            if entry.id and all(own) and not entry.fuzzy and _places(own) <= _places(english):
                self._texts[entry.context, english[0]] = tuple(
                    _Sentence(form) if "%(" in form else form for form in own
                )
        self._texts["locale", ENGLISH] = (code,)
        # Translators: Words that change where they meet, as in "de le=du; für Woche vom=für die Woche vom".
        listed = self.pgettext("words that meet", "none")
        self.mends = dict(pair.strip().split("=") for pair in listed.split(";") if pair.count("=") == 1)
        self.meeting = re.compile(rf"\b(?:{'|'.join(map(re.escape, self.mends))})\b")

    def gettext(self, message: str) -> str:
        return self._texts.get((None, message), (message,))[0]

    def pgettext(self, context: str, message: str) -> str:
        return self._texts.get((context, message), (message,))[0]

    def ngettext(self, msgid1: str, msgid2: str, n: int) -> str:
        forms = self._texts.get((None, msgid1))
        return forms[min(self._form(int(n)), len(forms) - 1)] if forms else super().ngettext(msgid1, msgid2, n)


def _mended(text: str) -> str:
    """A place such as a week is worded alone, so it cannot know the article that its sentence needs."""
    catalogue = _in_force.get()
    if not (isinstance(catalogue, _Catalogue) and catalogue.mends):
        return text
    return type(text)(catalogue.meeting.sub(lambda found: catalogue.mends[found[0]], text))


def _forms(text: str | tuple[str, ...] | list[str]) -> tuple[str, ...]:
    return (text,) if isinstance(text, str) else tuple(text)


def _places(forms: tuple[str, ...]) -> set[str]:
    """With a lone percent sign, which would break a text that has none in English."""
    return {place for form in forms for place in re.findall(r"%(?:\(\w+\)\w)?", form.replace("%%", ""))}


@cache
def available() -> tuple[str, ...]:
    return (ENGLISH, *sorted(path.stem for path in CATALOGUES.glob("*.po")))


def own_name(code: str) -> str:
    """`Deutsch`, which those who need it can read in any list."""
    name = Locale.parse(code).get_display_name() or code
    return name[0].upper() + name[1:]


def _unknown(code: str) -> str:
    return f'There is no language "{code}". The languages are: {", ".join(available())}.'


def _setting(code: str) -> str:
    if code not in available():
        raise ValueError(_unknown(code))
    return code


Language = Annotated[str, AfterValidator(_setting)]
"""A key of the settings."""


@cache
def _catalogue(code: str) -> NullTranslations:
    if code not in available():
        raise InputError(_unknown(code))
    return _UNTRANSLATED if code == ENGLISH else _Catalogue(code)


def in_force() -> str:
    """The code of the language."""
    return getattr(_in_force.get(), "code", ENGLISH)


def is_english() -> bool:
    """No catalogue is in force."""
    return _in_force.get() is _UNTRANSLATED


def speaking(code: str) -> AbstractContextManager[None]:
    """Within the block, this thread words everything in that language."""
    return nullcontext() if code == in_force() else translated(_catalogue(code))


@contextmanager
def translated(catalogue: NullTranslations) -> Iterator[None]:
    """Like `speaking`, with any catalogue."""
    token = _in_force.set(catalogue)
    try:
        yield
    finally:
        _in_force.reset(token)


def remembered(word: _Wording) -> _Wording:
    """For wording that a replay asks for thousands of times. It is cached for each language."""
    known = lru_cache(maxsize=4096)(lambda _catalogue, *facts: word(*facts))
    return cast(_Wording, wraps(word)(lambda *facts: known(_in_force.get(), *facts)))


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


class _TemplatesByLanguage(UserDict[Any, Any]):
    """Jinja works out constant expressions, and the tables of an imported file, only once for each template."""

    def get(self, key: Any, default: Any = None) -> Any:
        return self.data.get((in_force(), key), default)

    def __setitem__(self, key: Any, template: Any) -> None:
        self.data[in_force(), key] = template


def install(environment: "Environment", worded: Callable[[Any], Any] = lambda value: value) -> None:
    """`worded` is applied to what fills each place."""

    def finishing(translate: Callable[..., str]) -> Callable[..., str]:
        @wraps(translate)
        def call(*given: Any, **places: Any) -> str:
            return _mended(translate(*given, **{place: worded(value) for place, value in places.items()}))

        return call

    environment.cache = _TemplatesByLanguage()
    environment.add_extension("jinja2.ext.i18n")
    environment.policies["ext.i18n.trimmed"] = True
    environment.install_gettext_callables(_, ngettext, newstyle=True, pgettext=pgettext)  # type: ignore[attr-defined]
    functions: dict[str, Any] = environment.globals
    functions |= {key: finishing(functions[key]) for key in ("gettext", "ngettext", "pgettext")}
