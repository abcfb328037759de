"""How a total divides: for each label, the stored series that hold its people. Only labels decide this."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from forenote.core import countries, demographics, vocabulary
from forenote.core.records import Series
from forenote.core.rollups import Rollup


@dataclass(frozen=True)
class Piece:
    name: Series
    """A series with just this label, which gives its name and its country."""
    series: tuple[Series, ...]
    """Its sum, or failing that its parts."""
    parts: tuple[Series, ...]


@dataclass(frozen=True)
class Division:
    column: str
    is_origin: bool
    pieces: Sequence[Piece]
    minors: Sequence[Piece]
    """Those that together count every minor once, if the labels allow it."""
    unaccompanied: Sequence[Piece]


def divisions(total: Rollup, rollups: Sequence[Rollup], reported: Sequence[Series]) -> Iterator[Division]:
    """One for each column that the total sums over. `rollups` and `reported` are those of its source."""
    whole = total.series
    summed = {label[0] for part in total.parts for label in part.labels if label not in whole.labels}
    fixed = {label for label in whole.labels if label[0] not in summed}

    def is_within(series: Series) -> bool:
        alike = (series.indicator, series.frequency, series.measure)
        return alike == (whole.indicator, whole.frequency, whole.measure) and fixed <= set(series.labels)

    sums = {rollup.label: (rollup.series,) for rollup in rollups if rollup.label and is_within(rollup.series)}
    counted = {part.id for part in total.parts}
    # Unaccompanied minors are often among the minors too, and then no part of the total.
    beside = [series for series in reported if series.id not in counted and not series.total and is_within(series)]
    for column in (column for column, _ in whole.labels if column in summed):
        within, others = _by_label(total.parts, column), _by_label(beside, column)
        pieces = {
            label: Piece(replace(own[0], labels=((column, label),)), sums.get((column, label), tuple(own)), tuple(own))
            for label, own in (others | within).items()
        }
        if len(pieces) < 2:
            continue
        people = vocabulary.people_of(column, pieces)
        alone = {label: replace(own, everyone=True) for label, own in people.items() if own.unaccompanied}
        origins = sum(
            own[0].origin is not None and own[0].origin == countries.resolve(label) for label, own in within.items()
        )
        yield Division(
            column,
            vocabulary.ORIGIN.within(column) or 2 * origins > len(within),
            [pieces[label] for label in within],
            [pieces[label] for label in sorted(demographics.minors_among(people, pieces))],
            [pieces[label] for label in sorted(alone.keys() - demographics.counted_twice(alone))],
        )


def _by_label(series: Sequence[Series], column: str) -> dict[str, list[Series]]:
    found = defaultdict(list)
    for member in series:
        if (label := dict(member.labels).get(column)) is not None:
            found[label].append(member)
    return dict(found)
