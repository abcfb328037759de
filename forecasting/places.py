"""A table's people by origin and place, whatever its other labels."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from forenote.core import countries, vocabulary
from forenote.core.records import Floats, Ints, Series
from forenote.core.whatif import Node
from forenote.forecasting.features import membership
from forenote.forecasting.panel import Panel
from forenote.ingest.tables import words


def label(series: Series, column: str) -> str:
    return next((text for name, text in series.labels if name == column), "")


def columns_of(series: Sequence[Series]) -> list[str]:
    return list(dict.fromkeys(name for member in series for name, _ in member.labels))


def countries_among(series: Iterable[Series]) -> dict[str, str]:
    """The labels that are known to name countries, each with its code. An office called BY is not Belarus."""
    pairs = {(text, code) for member in series for _, text in member.labels for code in (member.origin, member.place)}
    return {text: code for text, code in pairs if code and countries.resolve(text) == code}


def origin_column(series: Sequence[Series]) -> str:
    """Empty if there is none."""
    return next(filter(vocabulary.ORIGIN.within, columns_of(series)), "")


def place_column(series: Sequence[Series]) -> str:
    """The label column that says where people are counted, or empty if there is none.

    One with several labels comes before one with a single label, and then one whose name says that it holds places.
    """
    ranks = {}
    for column in (column for column in columns_of(series) if not vocabulary.ORIGIN.within(column)):
        labels = {label(member, column) for member in series if not member.total}
        is_named = (words.PLACE | words.SITE).within(column)
        if is_named or not (vocabulary.people_of(column, labels) or vocabulary.holds_measures(column, labels)):
            ranks[column] = (len(labels) > 1, is_named)
    return max(ranks, key=ranks.__getitem__, default="")


@dataclass(frozen=True, eq=False)
class Places:
    panel: Panel
    column: str
    rows: Ints
    """The panel's series that are laid out."""

    @classmethod
    def of(cls, panel: Panel) -> Self:
        """The series of the commonest indicator, without the totals that would count their people twice."""
        indicator = Counter(series.indicator for series in panel.series).most_common(1)[0][0]
        rows = [at for at, series in enumerate(panel.series) if series.indicator == indicator]
        rows = [at for at in rows if not panel.series[at].total] or rows[:1]
        return cls(panel, place_column([panel.series[at] for at in rows]), np.array(rows))

    @cached_property
    def series(self) -> list[Series]:
        return [self.panel.series[row] for row in self.rows.tolist()]

    @cached_property
    def _places(self) -> tuple[list[str], Ints]:
        return _coded([label(series, self.column) for series in self.series])

    @cached_property
    def _origins(self) -> tuple[list[str], Ints]:
        """Without a column of origins, the other labels stand in for them."""
        own = origin_column(self.series)

        def origin(series: Series) -> str:
            others = (text for name, text in series.labels if name != self.column)
            return series.origin or (label(series, own) if own else " · ".join(others))

        return _coded([origin(series) for series in self.series])

    @property
    def names(self) -> list[str]:
        return self._places[0]

    @property
    def origins(self) -> list[str]:
        """A country is its ISO code."""
        return self._origins[0]

    @property
    def place(self) -> Ints:
        """For each of `rows`, its position in `names`."""
        return self._places[1]

    @property
    def origin(self) -> Ints:
        """For each of `rows`, its position in `origins`."""
        return self._origins[1]

    @property
    def nodes(self) -> list[Node]:
        return [Node(self.series[0].dataset, name) for name in self.names]

    @cached_property
    def countries(self) -> list[str | None]:
        """For each place that is a country, its ISO code."""
        known = dict(zip(self.place.tolist(), (series.place for series in self.series), strict=True))
        return [known[at] for at in range(len(self.names))]

    @cached_property
    def counts(self) -> Floats:
        """Origins × places × periods, with NaN where none of its series has a figure."""
        cells, cell = np.unique(self.origin * len(self.names) + self.place, return_inverse=True)
        members, own = membership(cell), self.panel.counts[self.rows]
        counts = np.full((len(self.origins) * len(self.names), len(self.panel.periods)), np.nan)
        summed = members @ self.panel.bridged(self.panel.counts)[self.rows]
        counts[cells] = np.where(members @ np.isfinite(own).astype(np.float64) > 0, summed, np.nan)
        return counts.reshape(len(self.origins), len(self.names), -1)


def _coded(texts: Sequence[str]) -> tuple[list[str], Ints]:
    """Sorted, so that the order of a file's rows changes nothing."""
    position = {text: at for at, text in enumerate(sorted(set(texts)))}
    return list(position), np.array([position[text] for text in texts], np.int64)
