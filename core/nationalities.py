"""From `Syrian` or `Afghans` to the country, for searching. It never decides which country a label means."""

import re

from forenote.core import countries

_ENDINGS = ("", "n", "i", "an", "ian", "ean", "ese", "ish")
_COUNTRY_ENDINGS = ("", "a", "e", "o", "y", "ia", "as", "os", "ey", "on", "ium", "stan", "istan", "land")
_IRREGULAR = {
    "british": "GB", "burkinabe": "BF", "congolese": "CD CG", "cypriot": "CY", "danish": "DK", "dutch": "NL",
    "filipino": "PH", "finnish": "FI", "french": "FR", "greek": "GR", "irish": "IE", "ivorian": "CI",
    "kosovar": "XK", "malagasy": "MG", "nigerien": "NE",
    "norwegian": "NO", "peruvian": "PE", "polish": "PL", "portuguese": "PT",
    "salvadoran": "SV", "spanish": "ES", "swedish": "SE", "swiss": "CH", "togolese": "TG", "dominican": "DO DM",
}  # fmt: skip


def countries_meant(text: str) -> set[str]:
    """The codes of the countries that a name, a code or an English nationality stands for."""
    word = re.sub(r"(?<!s)s$", "", countries.fold(text))
    if word in _IRREGULAR:
        return set(_IRREGULAR[word].split())
    if code := countries.resolve(text):
        return {code}
    stems = [word.removesuffix(ending) for ending in _ENDINGS if word.endswith(ending)]
    names = (stem + ending for stem in stems if len(stem) > 3 for ending in _COUNTRY_ENDINGS)
    return {code} if (code := next(filter(None, map(countries.resolve, names)), None)) else set()
