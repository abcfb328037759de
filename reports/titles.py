"""What a series is called in messages, charts and pages."""

from dataclasses import replace

from forenote.core.records import ALL, Series

_NAMELESS = {"", "value", "values", "count", "counts", "n", "number", "total", "obs_value"}


def name_of(series: Series) -> str:
    return series.title if any(value for _, value in series.labels) else series.dataset


def what_of(series: Series) -> str:
    """What is counted. A column called `value` says less than the source's name does."""
    return series.dataset if series.indicator.casefold() in _NAMELESS else series.indicator


def name_within(part: Series, whole: Series | None) -> str:
    """Its labels alone, and of those only what tells it from the other parts of a sum."""
    shared = set(whole.labels if whole else ())
    own = tuple(label for label in part.labels if label not in shared and not (part.derived and label[1] == ALL))
    return name_of(replace(part, labels=own, derived=False) if any(value for _, value in own) else part)
