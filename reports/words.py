"""Numbers, dates and users' text as people read them."""

import re
import unicodedata

_JOINERS = "\u200c\u200d"  # Persian and other scripts need them.


def plain(value: object) -> str:
    """One line, without the invisible characters that could reorder or hide text."""
    text = re.sub(r"\s+", " ", str(value))
    return "".join(sign for sign in text if unicodedata.category(sign) not in ("Cc", "Cf") or sign in _JOINERS)
