"""What a series is called in messages, charts and pages."""

import re
from collections.abc import Collection
from dataclasses import replace

from forenote.core import country_labels
from forenote.core.records import ALL, Series
from forenote.reports.language import N_, _, is_english
from forenote.reports.words import country_label

_NAMELESS = {"", "value", "values", "count", "counts", "n", "number", "total", "obs_value"}
_OWN_WORDS = {
    *(N_("Total"), N_("total"), N_("(blank)"), N_("(none)"), N_("Minors"), N_("Unaccompanied minors")),
    *(N_("unspecified"), N_("unspecified sub-Saharan"), N_("stateless"), N_("unknown"), N_("various"), N_("other")),
    *(N_("recognised non-citizens"), N_("refugees"), N_("UK overseas territories"), N_("all citizenships")),
    *(N_("first-time applicants"), N_("repeat applicants"), N_("all applicants"), N_("all countries")),
    *(N_("male"), N_("female"), N_("sex unknown"), N_("age unknown")),
    *(N_("people in families"), N_("unaccompanied children")),
}
"""What `Series.title` calls derived sums and publishers' codes."""
_OWN_PATTERNS = {
    re.compile(r"under (?P<age>\d+)"): N_("under %(age)s"),
    re.compile(r"(?P<age>\d+) or over"): N_("%(age)s or over"),
    re.compile(r"aged (?P<youngest>\d+) to (?P<oldest>\d+)"): N_("aged %(youngest)s to %(oldest)s"),
    re.compile(r"outside the EU(?P<members>\d\d)"): N_("outside the EU%(members)s"),
}


_COLUMNS = {
    "origin": N_("origin"),
    "citizen": N_("citizenship"),
    "Nationality": N_("nationality"),
    "place": N_("place"),
    "destination": N_("destination"),
    "geo": N_("reporting country"),
    "country": N_("country"),
    "sex": N_("sex"),
    "age": N_("age"),
    "applicant": N_("type of applicant"),
    "asyl_app": N_("type of applicant"),
    "measure": N_("measure"),
    "Border type or inland": N_("border type or inland"),
}
"""The columns that Forenote's own readers of publishers name."""
_INDICATORS = {
    *(N_("Asylum applicants"), N_("Asylum applications"), N_("First-instance decisions"), N_("Migrants arrived")),
    *(N_("Decisions granting temporary protection"), N_("Beneficiaries of temporary protection")),
    *(N_("search interest"), N_("deaths in armed conflict")),
    N_("news events, weighted by severity, per 100,000 of all events"),
}
"""What they say is counted."""


def column_name(column: str) -> str:
    """In English it stays as it is, since settings and files name it so. So does a user's own in any language."""
    return _(_COLUMNS[column]) if column in _COLUMNS and not is_english() else column


def indicator_name(indicator: str) -> str:
    return _(indicator) if indicator in _INDICATORS else indicator


def title_of(series: Series) -> str:
    return series.title if is_english() else in_language(series.title, country_labels.positions(series, series.title))


def in_language(title: str, countries: Collection[int] = ()) -> str:
    """A title, which files and the store hold in English. `countries` says which of its parts are countries."""
    return " · ".join(_word(word, at in countries) for at, word in enumerate(title.split(" · ")))


def _word(word: str, is_country: bool) -> str:
    if word in _OWN_WORDS or word in _INDICATORS:
        return _(word)
    for pattern, text in _OWN_PATTERNS.items():
        if found := pattern.fullmatch(word):
            return _(text) % found.groupdict()
    return country_label(word) if is_country else word


def name_of(series: Series) -> str:
    if not any(value for _column, value in series.labels):
        return series.dataset
    if not series.derived:
        return title_of(series)
    kept = [_spelt_out(series, label) for label in series.labels if label[1] != ALL]
    return _("%(labels)s · total") % {"labels": " · ".join(filter(None, kept))} if any(kept) else _("Total")


def _spelt_out(series: Series, label: tuple[str, str]) -> str:
    """Empty for a code that tells a reader nothing."""
    return title_of(replace(series, indicator="", labels=(label,), derived=False)) if label[1] else _("(blank)")


def is_called_total(series: Series) -> bool:
    """By its publisher, or as the sum of a whole source."""
    return name_of(series) in ("Total", _("Total"))


def what_of(series: Series) -> str:
    """What is counted. A column called `value` says less than the source's name does."""
    return series.dataset if series.indicator.casefold() in _NAMELESS else indicator_name(series.indicator)


def name_within(part: Series, whole: Series | None) -> str:
    """Its labels alone, and of those only what tells it from the other parts of a sum."""
    shared = set(whole.labels if whole else ())
    own = tuple(label for label in part.labels if label not in shared and not (part.derived and label[1] == ALL))
    return name_of(replace(part, labels=own, derived=False) if any(value for _column, value in own) else part)
