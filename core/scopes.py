"""A release's scope: the series and periods that it speaks for. Inside it, what the release lacks is gone."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

import numpy as np
from numpy.typing import NDArray

from forenote.core.flows import Span
from forenote.core.records import Bools, Observations

Cell = tuple[str, int]
"""A series' id and a period."""

ALL_TIME: Span = (-(1 << 30), 1 << 30)

Window = Sequence[Span]
"""Stretches of days, in order and apart from each other."""


def within(days: NDArray[np.integer], window: Window) -> Bools:
    inside = np.zeros(len(days), bool)
    for start, stop in window:
        inside |= (days >= start) & (days <= stop)
    return inside


class Extent(StrEnum):
    """Whose earlier figures a release takes the place of. The values are stored."""

    TABLE = "table"
    """All of its source."""
    FILE = "file"
    """The earlier versions of one file of a folder."""
    CELLS = "cells"
    """Only the cells that it carries, as with an entry."""


@dataclass(frozen=True)
class Scope:
    extent: Extent = Extent.CELLS
    span: Span | None = None
    """The days within which what it lacks is gone. None where it withdraws nothing, as when it was cut off."""
    spared: tuple[Cell, ...] = ()
    """Cells in the span that it says nothing of, such as one that could not be read."""
    replaces: tuple[str, ...] = ()
    """The ids of the series that its source no longer carries from the span on."""
    begins: dict[str, tuple[int, float]] = field(default_factory=dict)
    """For each series that had people before its records begin: its first period, and how many people a period the
    sums lack before that. The number is zero if other series counted those people."""
    zeros: bool = False
    """A series that is absent from one file of a folder counted nobody then."""


def retirements(scopes: Iterable[Scope]) -> dict[str, int]:
    """For each series that these replace, the earliest scope first, the period from which it is no longer carried."""
    return {key: scope.span[0] for scope in scopes if scope.span for key in scope.replaces}


class Coverage:
    """What the scopes of some releases speak for together. Add them from the latest back."""

    def __init__(self, window: Window = (ALL_TIME,)) -> None:
        """All outside the window counts as spoken for."""
        self._open = list(window)
        self._spared: set[Cell] = set()

    def add(self, scope: Scope) -> None:
        if scope.span is None:
            return
        first, last = scope.span
        spared = {cell for cell in scope.spared if cell in self._spared or self._is_open(cell[1], cell[1])}
        self._spared = spared | {cell for cell in self._spared if not first <= cell[1] <= last}
        ends = (((start, min(stop, first - 1)), (max(start, last + 1), stop)) for start, stop in self._open)
        self._open = [(start, stop) for both in ends for start, stop in both if start <= stop]

    def gaps(self) -> Iterator[Span]:
        """The stretches of days in which some cell is not spoken for."""
        yield from self._open
        yield from ((day, day) for day in sorted({day for _, day in self._spared}))

    def has_gap_in(self, first: int, last: int) -> bool:
        return self._is_open(first, last) or any(first <= day <= last for _, day in self._spared)

    def leaves(self, figures: Observations) -> Bools:
        """Which of these earlier figures still count."""
        left = within(figures.period, self._open)
        return left | figures.among(self._spared) if self._spared else left

    def _is_open(self, first: int, last: int) -> bool:
        return any(start <= last and first <= stop for start, stop in self._open)
