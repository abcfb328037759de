"""Publishers' codes as words. A label keeps its code, which is its identity, and only titles show the word."""

import re
from functools import lru_cache

from forenote.core import countries, vocabulary

_ORIGINS = {
    "unspecified": "OOO XXX NSP",
    "unspecified sub-Saharan": "OOS",
    "stateless": "STL STLS STA XXA",
    "unknown": "UNK UKN",
    "various": "VAR",
    "other": "OTH",
    "recognised non-citizens": "RNC",
    "refugees": "XXB XXC",
    "UK overseas territories": "UK_OCT",
    "all citizenships": "TOTAL",
}
_APPLICANTS = {"first-time applicants": "FRST NASY_APP", "repeat applicants": "SSEQ", "all applicants": "TOTAL ASY_APP"}
_BY_COLUMN = {
    "sex": {"": "T TOTAL", "male": "M", "female": "F", "sex unknown": "UNK"},
    "age": {"": "TOTAL", "age unknown": "UNK"},
    "applicant": _APPLICANTS,
    "asyl app": _APPLICANTS,
    "geo": {"all countries": "TOTAL"},
    "unit": {"": "PER"},
    "freq": {"": "M W D"},
    "demographic": {"people in families": "FMUA", "unaccompanied children": "UAC"},
}
_AGES = {r"Y_LT(\d+)": r"under \1", r"Y_GE(\d+)": r"\1 or over", r"Y(\d+)-(\d+)": r"aged \1 to \2"}
_UNION = {r"EU(\d\d)_\d{4}": r"EU\1", r"EXT_EU(\d\d)(_\d{4})?": r"outside the EU\1"}


@lru_cache(maxsize=65_536)
def in_words(column: str, label: str) -> str:
    """Empty for a code that tells a reader nothing, such as both sexes or all ages.

    A code means something only under its own kind of column: elsewhere `STL` can be an office, and `M` a size.
    """
    if not label.isupper():
        return label
    of_origin = vocabulary.ORIGIN.within(column)
    for word, codes in (_ORIGINS if of_origin else _BY_COLUMN.get(vocabulary.plain(column), {})).items():
        if label in codes.split():
            return word
    for pattern, word in (_AGES | _UNION).items():
        if match := re.fullmatch(pattern, label):
            return match.expand(word)
    country = countries.resolve(label) if of_origin and len(label) <= 3 else None
    return countries.name(country) if country else label
