"""All that the baseline and the detectors remember: named slots of plain numbers, the same size for every series."""

from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from forenote.core.records import Floats, Ints
from forenote.detectors.rolling import Rolling

_EXACT_DEPTH = 64


class Memory:
    """The state of many series during one step.

    New periods come as a matrix with a row for each series, of which the first `lengths` columns are real. What
    lies to their right is padding. It needs no mask, because no computation looks ahead, and each series' state
    is taken at its own length.
    """

    def __init__(self, lengths: Ints, saved: Sequence[bytes] = (), layout: np.dtype[np.void] | None = None) -> None:
        """`saved` holds each series' earlier `dump`, or no bytes for a new series. `layout` is that of the dump."""
        self.lengths, self._width = lengths, int(lengths.min()) if len(lengths) else 0
        self._known = np.array([bool(dump) for dump in saved] or [False] * len(lengths))
        self._saved = np.frombuffer(b"".join(saved), layout) if self._known.any() else None
        self._slots: dict[str, NDArray[Any]] = {}
        self._prefix = ""

    def within(self, owner: str) -> Self:
        """The same memory, with names that cannot clash with those of another owner."""
        scoped = copy(self)
        scoped._prefix = f"{self._prefix}{owner}: "
        return scoped

    def slot(self, name: str, initial: Sequence[float] | Floats, dtype: str = "<f8") -> NDArray[Any]:
        """A row of numbers for each series. What the caller leaves in it is remembered."""
        return self._keep(name, self._recall(name, np.asarray(initial, dtype)).copy())

    def _recall(self, name: str, initial: NDArray[Any]) -> NDArray[Any]:
        """The saved rows, or `initial` for a new series. The caller must not write to them."""
        if self._saved is not None and len(self._saved) == len(self.lengths):
            return self._saved[self._prefix + name]
        rows = np.tile(initial, (len(self.lengths), 1))
        if self._saved is not None:
            rows[self._known] = self._saved[self._prefix + name]
        return rows

    def _keep(self, name: str, rows: NDArray[Any]) -> NDArray[Any]:
        if self._slots.setdefault(self._prefix + name, rows) is not rows:
            raise ValueError(f'the slot "{name}" is taken')
        return rows

    def last(self, values: Floats) -> Floats:
        """Each series' value at its last new period, as a column."""
        if self._width == values.shape[1]:
            return values[:, -1:]
        return np.take_along_axis(values, self.lengths[:, None] - 1, axis=1)

    def rolling(self, name: str, values: Floats, depth: int) -> Rolling:
        """`values` with the `depth` periods before them. Long ones are rounded to single precision."""
        unknown = np.full(depth, np.nan, "<f8" if depth <= _EXACT_DEPTH else "<f4")
        joined = np.concatenate([self._recall(name, unknown), values], axis=1, dtype=unknown.dtype)
        if self._width == values.shape[1]:
            self._keep(name, joined[:, -depth:])
        else:
            self._keep(name, np.take_along_axis(joined, self.lengths[:, None] + np.arange(depth), axis=1))
        return Rolling(joined, depth)

    def lagged(self, name: str, values: Floats, lag: int) -> Floats:
        """What stood `lag` periods earlier."""
        return self.rolling(name, values, lag).at(lag)

    def highest(self, name: str, values: Floats) -> Floats:
        """The highest of all earlier values. NaN before the first."""
        slot = self.slot(name, [np.nan])
        running = np.fmax.accumulate(np.concatenate([slot, values], axis=1), axis=1)
        slot[:] = self.last(running[:, 1:])
        return running[:, :-1]

    def fading(self, name: str, values: Floats, decay: float) -> Floats:
        """The running sum in which each earlier value weighs `decay` times less. NaN adds nothing."""
        return self.all_fading({name: values}, decay)[0]

    def all_fading(self, named: Mapping[str, Floats], decay: float) -> list[Floats]:
        """Several such sums in one pass over the periods, which costs little more than one."""
        slots, values = [self.slot(name, [0.0]) for name in named], np.concatenate(list(named.values()))
        sums, before = np.where(np.isnan(values), 0, values).T.copy(), np.concatenate(slots)[:, 0]
        for column in sums:  # scipy's lfilter does the same, but takes a second to import.
            column += decay * before
            before = column
        found = np.split(np.ascontiguousarray(sums.T), len(slots))
        for slot, own in zip(slots, found, strict=True):
            slot[:] = self.last(own)
        return found

    def fading_mean(self, name: str, values: Floats, decay: float, prior: float | Floats, weight: float) -> Floats:
        """The fading mean of the known values, and of `weight` imagined ones that equal `prior`."""
        count, total = self.all_fading({f"{name} count": (~np.isnan(values)).astype(np.float64), name: values}, decay)
        return (total + prior * weight) / (count + weight)

    @property
    def layout(self) -> np.dtype[np.void]:
        """The name, type and size of each slot of a dump. It depends only on the frequency and the rules."""
        return np.dtype([(name, slot.dtype, slot.shape[1:]) for name, slot in self._slots.items()])

    def dump(self) -> list[bytes]:
        records = np.empty(len(self.lengths), self.layout)
        for name, slot in self._slots.items():
            records[name] = slot
        return list(records.view(f"V{records.itemsize}").tolist())
