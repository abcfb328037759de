"""Counts that people type or paste into the web page. The settings list every series, so no text can get in."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import product
from typing import Annotated, Self

from pydantic import Field, StringConstraints, model_validator

from forenote.core import countries, periods, phrases
from forenote.core.periods import Frequency
from forenote.core.records import ALL, Measure, Series, Status
from forenote.ingest.reading import Reading
from forenote.ingest.sources.base import Poll, Source
from forenote.ingest.tables import counts
from forenote.ingest.tables.labels import describe

MOST_SERIES = 1000
_HIGHEST_RATE = 1000
"""An occupancy rate can pass 100%."""


Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
Cells = dict[tuple[Series, int], float]
"""Counts by series and period. NaN withdraws a figure."""


class EntrySource(Source):
    whole = False

    frequency: Frequency
    indicator: Name = "count"
    measure: Measure = Measure.FLOW
    labels: dict[Name, Annotated[tuple[Name, ...], Field(min_length=1)]] = Field(default_factory=dict)
    """Each column's values. Every combination is a series."""

    @model_validator(mode="after")
    def _usable_labels(self) -> Self:
        if math.prod(map(len, self.labels.values())) > MOST_SERIES:
            raise ValueError(
                phrases.gettext(
                    "its labels make more than %(most_series)s series", most_series=phrases.number(MOST_SERIES)
                )
            )
        for column, values in self.labels.items():
            if len(set(map(label_key, values))) < len(values):
                raise ValueError(phrases.gettext('two labels under "%(column)s" mean the same', column=column))
            if label_key(ALL) in map(label_key, values):
                raise ValueError(
                    phrases.gettext(
                        'leave "%(all)s" out of "%(column)s": Forenote adds up the sums itself', all=ALL, column=column
                    )
                )
        return self

    @cached_property
    def series(self) -> list[Series]:
        combinations = (tuple(zip(self.labels, values, strict=True)) for values in product(*self.labels.values()))
        named = (
            Series(self.name, self.indicator, self.frequency, labels, measure=self.measure) for labels in combinations
        )
        return describe(list(named))

    def poll(self, poll: Poll) -> Iterator[Reading]:
        """An entry is stored when it is made."""
        return iter(())

    def declared(self) -> Sequence[Series]:
        return self.series

    def period_of(self, day: int) -> int:
        if self.frequency.months:
            return periods.after(self.frequency, day, 0)
        return day - (day - periods.MONDAY) % self.frequency.days


def typed_count(text: str) -> float:
    """Counts are whole, so `1.234` and `1,234` are both 1234. Raises ValueError, which never repeats the text."""
    try:
        count = counts.parse_count(" ".join(text.split()), "." if "." in text else ",")
    except ValueError:
        count = None
    if count is None or count.status is not Status.OK or count.value % 1:
        raise ValueError(phrases.gettext("write a whole number of people, 0 or more"))
    return count.value


def typed_figure(text: str, measure: Measure) -> float:
    """A count, or for a rate a percentage such as `70,5 %`. Raises ValueError, which never repeats the text."""
    if measure is not Measure.RATE:
        return typed_count(text)
    try:
        rate = counts.parse_rate(" ".join(text.split()))
    except ValueError:
        rate = None
    if rate is None or rate.status is not Status.OK or rate.value > _HIGHEST_RATE:
        raise ValueError(phrases.gettext("write a percentage, such as 70.5"))
    return rate.value


def label_key(label: str) -> str:
    """The same for two spellings of one label."""
    return countries.resolve(label) or " ".join(label.casefold().split())
