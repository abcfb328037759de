"""One identity for each country, its ISO 3166 alpha-2 code, whatever a publisher calls it.

Names match only as exact aliases, apart from case, accents and punctuation: a near match would join Niger to Nigeria.
"""

import csv
import re
import unicodedata
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from importlib import resources

import pycountry
from babel import Locale

LANGUAGES = (
    *("en", "fr", "de", "es", "it", "pt", "nl", "pl", "el", "sv", "da", "nb", "fi", "cs", "sk", "hu", "ro", "bg"),
    *("hr", "sl", "lt", "lv", "et", "tr", "uk"),
)
"""The languages in which names of countries and months are known."""
_ENDINGS = ("", "n", "i", "an", "ian", "ean", "ese", "ish")
_COUNTRY_ENDINGS = ("", "a", "e", "o", "y", "ia", "as", "os", "ey", "on", "ium", "stan", "istan", "land")
_IRREGULAR = {
    "british": "GB", "burkinabe": "BF", "congolese": "CD CG", "cypriot": "CY", "danish": "DK", "dutch": "NL",
    "filipino": "PH", "finnish": "FI", "french": "FR", "greek": "GR", "irish": "IE", "ivorian": "CI",
    "kosovar": "XK", "malagasy": "MG", "nigerien": "NE",
    "norwegian": "NO", "peruvian": "PE", "polish": "PL", "portuguese": "PT",
    "salvadoran": "SV", "spanish": "ES", "swedish": "SE", "swiss": "CH", "togolese": "TG", "dominican": "DO DM",
}  # fmt: skip


def fold(text: str) -> str:
    """Text without case, accents or punctuation, for comparing spellings."""
    plain = "".join(sign for sign in unicodedata.normalize("NFKD", text.casefold()) if not unicodedata.combining(sign))
    return " ".join(re.findall(r"[^\W_]+", plain.replace("\N{LATIN SMALL LETTER DOTLESS I}", "i")))


@lru_cache(maxsize=65_536)
def resolve(text: str) -> str | None:
    """The code of the country with this name or ISO code, or Eurostat's EL or UK. FIPS codes are never tried.

    Codes count only in capitals, since `no`, `and` and `Per` are words. `NA` is Namibia, and `N/A` is nothing.
    """
    if code := _codes().get(text.strip()):
        return code
    key = _key(text)
    # English comes first, so that most runs never load the other languages.
    return _english().get(key) or (_translated().get(key) if len(key) > 2 else None)


def countries_meant(text: str) -> set[str]:
    """What a name, a code or a nationality such as `Afghans` stands for. It is for searching, and decides no label."""
    word = re.sub(r"(?<!s)s$", "", fold(text))
    if word in _IRREGULAR:
        return set(_IRREGULAR[word].split())
    if code := resolve(text):
        return {code}
    stems = [word.removesuffix(ending) for ending in _ENDINGS if word.endswith(ending)]
    names = (stem + ending for stem in stems if len(stem) > 3 for ending in _COUNTRY_ENDINGS)
    return {code} if (code := next(filter(None, map(resolve, names)), None)) else set()


def name(iso2: str) -> str:
    """The usual English name, or the code itself if it is unknown."""
    return str(Locale("en").territories.get(iso2, iso2))


def from_fips(code: str) -> str | None:
    """The country with this FIPS 10-4 code. Only GDELT uses these, and many mean another country in ISO."""
    return _fips().get(code)


def position(iso2: str) -> tuple[float, float] | None:
    """Rough latitude and longitude of where most people live, for a map."""
    row = _table().get(iso2)
    return (float(row["latitude"]), float(row["longitude"])) if row and row["latitude"] else None


def _key(text: str) -> str:
    words = fold(text.replace("&", " and ")).split()
    return " ".join({"st": "saint", "rep": "republic", "dem": "democratic"}.get(word, word) for word in words)


@cache
def _table() -> dict[str, dict[str, str]]:
    lines = resources.files("forenote.core").joinpath("countries.tsv").read_text("utf-8").splitlines()
    rows = csv.DictReader((line for line in lines if not line.startswith("#")), delimiter="\t", restval="")
    return {row["iso2"]: row for row in rows}


def _aliases() -> Iterator[tuple[str, str]]:
    return ((alias, iso2) for iso2, row in _table().items() for alias in row["aliases"].split("|") if alias)


def _is_code(alias: str) -> bool:
    return alias.isupper() and len(alias) <= 3


@cache
def _fips() -> dict[str, str]:
    return {code: iso2 for iso2, row in _table().items() for code in row["fips"].split()}


@cache
def _codes() -> dict[str, str]:
    return (
        {iso2: iso2 for iso2 in _table()}
        | {country.alpha_3: country.alpha_2 for country in pycountry.countries}
        | {alias: iso2 for alias, iso2 in _aliases() if _is_code(alias)}
    )


def _names_in(language: str) -> Iterator[tuple[str, str]]:
    return ((text, code) for code, text in Locale(language).territories.items() if code in _table())


def _unambiguous(names: Iterable[tuple[str, str]]) -> dict[str, str]:
    """A name that means one country in one language and another in the next means neither."""
    meanings: dict[str, set[str]] = {}
    for text, iso2 in names:
        meanings.setdefault(_key(text), set()).add(iso2)
    return {key: codes.pop() for key, codes in meanings.items() if len(codes) == 1}


@cache
def _english() -> dict[str, str]:
    official = [
        (getattr(country, field), country.alpha_2)
        for country in pycountry.countries
        for field in ("name", "official_name", "common_name")
        if field in dict(country)
    ]
    own = [(alias, iso2) for alias, iso2 in _aliases() if not _is_code(alias)]
    return _unambiguous([*official, *_names_in("en")]) | _unambiguous(own)


@cache
def _translated() -> dict[str, str]:
    return _unambiguous(pair for language in LANGUAGES for pair in _names_in(language))
