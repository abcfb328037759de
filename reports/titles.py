"""What a series is called in messages, charts and pages."""

from forenote.core.records import Series

_NAMELESS = {"", "value", "values", "count", "counts", "n", "number", "total", "obs_value"}


def name_of(series: Series) -> str:
    return series.title if any(value for _, value in series.labels) else series.dataset


def what_of(series: Series) -> str:
    """What is counted. A column called `value` says less than the source's name does."""
    return series.dataset if series.indicator.casefold() in _NAMELESS else series.indicator
