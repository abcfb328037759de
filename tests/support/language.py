"""A made-up language that brackets each text, which shows the words that no catalogue could translate."""

import re
from gettext import NullTranslations


class Bracketing(NullTranslations):
    def gettext(self, message):
        return f"⟦{message}⟧"

    def ngettext(self, singular, plural, n):
        return self.gettext(singular if n == 1 else plural)

    def pgettext(self, context, message):
        return self.gettext(message)


def untranslated(text, data=""):
    """The words outside all brackets, less those of `data`: labels, names and whatever else users gave."""
    while (shorter := re.sub(r"⟦[^⟦⟧]*⟧", " ", text)) != text:
        text = shorter
    words = r"(?<![\w-])[^\W\d_]{2,}(?![\w-])"
    return set(re.findall(words, re.sub(r"\S+://\S+", " ", text))) - set(re.findall(words, data))
