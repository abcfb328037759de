"""What a series is called in messages, charts and pages."""

from dataclasses import replace

from forenote.core.records import ALL, Series
from forenote.reports.language import _

_NAMELESS = {"", "value", "values", "count", "counts", "n", "number", "total", "obs_value"}


def name_of(series: Series) -> str:
    if not any(value for _column, value in series.labels):
        return series.dataset
    if not series.derived:
        return series.title
    kept = [_spelt_out(series, label) for label in series.labels if label[1] != ALL]
    return _("%(labels)s · total") % {"labels": " · ".join(filter(None, kept))} if any(kept) else _("Total")


def _spelt_out(series: Series, label: tuple[str, str]) -> str:
    """Empty for a code that tells a reader nothing."""
    return replace(series, indicator="", labels=(label,), derived=False).title if label[1] else _("(blank)")


def is_called_total(series: Series) -> bool:
    """By its publisher, or as the sum of a whole source."""
    return name_of(series) in ("Total", _("Total"))


def what_of(series: Series) -> str:
    """What is counted. A column called `value` says less than the source's name does."""
    return series.dataset if series.indicator.casefold() in _NAMELESS else series.indicator


def name_within(part: Series, whole: Series | None) -> str:
    """Its labels alone, and of those only what tells it from the other parts of a sum."""
    shared = set(whole.labels if whole else ())
    own = tuple(label for label in part.labels if label not in shared and not (part.derived and label[1] == ALL))
    return name_of(replace(part, labels=own, derived=False) if any(value for _column, value in own) else part)
